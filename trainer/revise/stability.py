"""How much of a model is chance: train again on bootstrap resamples, and see what returns."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import clone

from bitao.columns import Columns, to_columns
from bitao.data.dataset import Dataset, side_values
from bitao.data.outcome import outcome_of
from bitao.errors import BitaoError, BitaoWarning, DataError
from bitao.evaluation import bands
from bitao.evaluation.evaluation import evaluate_dataset
from bitao.evaluation.results import Evaluation, Stability
from bitao.model.characteristics import count_tests
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.results.stability import Recurrence, Spread
from bitao.trainer.base import Estimator, require_estimator
from bitao.trainer.estimators import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.trainer.jobs import one_blas_thread
from bitao.trainer.prepare.weights import weight_unit
from bitao.trainer.revise.refit import refit_dataset
from bitao.trainer.scorecard.estimators import ScorecardClassifier, ScorecardRegressor, SurvivalScorecard
from bitao.trainer.survival import BivariateSurvivalTree

MAX_RESAMPLES = 10_000
_ESTIMATORS: dict[tuple[str, str], type[Estimator]] = {
    ("tree", "classification"): BivariateTreeClassifier,
    ("tree", "regression"): BivariateTreeRegressor,
    ("tree", "survival"): BivariateSurvivalTree,
    ("scorecard", "classification"): ScorecardClassifier,
    ("scorecard", "regression"): ScorecardRegressor,
    ("scorecard", "survival"): SurvivalScorecard,
}


def stability(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_resamples: int = 30,
    model: Ensemble | None = None,
    sample_weight: Any = None,
    counts: Any = None,
    exposure: Any = None,
    groups: Any = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Stability:
    """Fit copies of an estimator on resamples, and report what returns and how often decisions agree.

    They are compared with `model`, or else with the estimator fitted on all rows. Whole `groups` are drawn
    together. `n_jobs` defaults to all cores, and does not change the result. `progress` gets (done, total).
    """
    require_estimator(estimator)
    if model is not None:
        model = ensemble_of(model)
        table = X if to_columns(X, ()).named else model.schema.select(X)
        given = {"weight": sample_weight, "count": counts, "exposure": exposure}
        sides, _ = side_values(model, X, to_columns(table, ()).n_rows, given)
        # These rows are read for the model, so the question of weights or counts is settled.
        sample_weight, exposure = sides["weight"], sides["exposure"]
        counts = False if sides["count"] is None else sides["count"]
        X = _only_features(model, table)
    data = estimator.dataset(X, y, sample_weight, counts=counts, exposure=exposure, groups=groups)
    return stability_of_dataset(
        estimator, model, data, n_resamples=n_resamples, seed=random_state, n_jobs=n_jobs, progress=progress
    )


def stability_of_dataset(
    estimator: Estimator,
    model: Ensemble | None,
    data: Dataset,
    *,
    n_resamples: int,
    seed: int | None,
    n_jobs: int | None,
    progress: Callable[[int, int], None] | None = None,
) -> Stability:
    """As `stability`, for rows that have been read."""
    if not isinstance(n_resamples, int | np.integer) or not 2 <= n_resamples <= MAX_RESAMPLES:
        raise BitaoError(f"The number of resamples must be from 2 to {MAX_RESAMPLES:,}, not {n_resamples!r}.")
    data = data.without_weightless_rows()
    data = replace(data, weight=data.weight_or_ones / weight_unit(data.weight_or_ones))
    model = _fit(estimator, seed, data) if model is None else model
    if not isinstance(estimator, kind := _ESTIMATORS[model.kind, outcome_of(model).task]):
        raise BitaoError(f"This model is made by a {kind.__name__}, and the estimator is not one.")
    _warn_of_absent_features(model, data)
    is_stratified = model.is_classifier and data.groups is None
    strata = data.outcome.strata if is_stratified else np.zeros(len(data), np.intp)
    serial = clone(estimator).set_params(n_jobs=1, verbose=0)
    if (horizon := outcome_of(model).horizon) is not None:
        serial.set_params(horizon=horizon)
    if model.classes is not None and model.target.event is not None:
        serial.set_params(pos_label=model.classes[model.target.event])
    seeds = np.random.default_rng(seed).integers(2**31, size=n_resamples).tolist()
    jobs = (delayed(_resample)(serial, model, own, strata, data) for own in seeds)
    # The kernels release the GIL, and threads neither copy the table nor import scikit-learn again.
    parallel = Parallel(n_jobs or -1, prefer="threads", return_as="generator")
    # Fits that limit BLAS side by side would put back each other's limit, and not the user's.
    with warnings.catch_warnings(action="ignore", category=BitaoWarning), one_blas_thread():
        comparison = _Comparison(model, data)
        for done, (fitted, left_out) in enumerate(parallel(jobs), 1):
            comparison.add(fitted, left_out)
            if progress is not None:
                progress(done, n_resamples)
    return comparison.result()


def estimator_of(model: Ensemble) -> Estimator:
    """An unfitted estimator with the arguments that a model's provenance records."""
    arguments = model.history.arguments
    if not arguments:
        raise BitaoError("This model does not record how it was trained, so it cannot be trained again.")
    if "parent" in model.provenance:
        message = "This model was refitted or edited. The resamples use its original training settings."
        warnings.warn(message, BitaoWarning, stacklevel=2)
    estimator = _ESTIMATORS[model.kind, outcome_of(model).task]()
    known = {key: value for key, value in arguments.items() if key in estimator.get_params(deep=False)}
    for key in ("monotonic_cst", "missing_values", "ordinal_features", "special_values"):
        if isinstance(known.get(key), dict):  # JSON made text of the keys that were positions.
            names = {str(index): name for index, name in enumerate(model.schema.names)}
            names |= {name: name for name in model.schema.names}
            known[key] = {names.get(column, column): value for column, value in known[key].items()}
    return estimator.set_params(**known)


def _only_features(model: Ensemble, X: Any) -> Columns:
    """A column of weights, or any other that training did not see, must not become a feature."""
    columns = to_columns(X, model.feature_names)
    own = {name: column for name, column in columns.by_name.items() if name in model.feature_names}
    return columns if len(own) == len(columns.by_name) else replace(columns, by_name=own, matrix=None)


def _warn_of_absent_features(model: Ensemble, data: Dataset) -> None:
    for feature, summary in zip(model.schema, model.statistics.columns, strict=True):
        column = data.columns.by_name.get(feature.name)
        had_values = summary.missing < model.statistics.rows[0]
        if had_values and (column is None or np.isnan(feature.encode(column)).all()):
            message = f"No row has a value for {feature.name!r}, so no resample can use it."
            warnings.warn(message, BitaoWarning, stacklevel=4)


def _fit(estimator: Estimator, seed: int | None, data: Dataset) -> Ensemble:
    copy = clone(estimator)
    if copy.random_state is None:
        copy.set_params(random_state=seed)
    return copy.fit_dataset(data).model_


def _resample(
    estimator: Estimator, model: Ensemble, seed: int, strata: NDArray[Any], data: Dataset
) -> tuple[Ensemble, NDArray[np.intp]]:
    """A model fitted on one bootstrap draw, and the rows left out. Each class keeps its number of rows."""
    rng, unit = np.random.default_rng(seed), np.arange(len(strata)) if data.groups is None else data.groups
    members = (np.unique(unit[strata == stratum]) for stratum in np.unique(strata))
    drawn = np.concatenate([rng.choice(own, len(own)) for own in members])
    # A row drawn twice gets twice the weight. As two rows, it would leak across the estimator's own folds.
    times = np.bincount(drawn, minlength=unit.max() + 1)[unit]
    rows = replace(data, weight=data.weight_or_ones * times).without_weightless_rows()
    try:
        fitted = _fit(estimator, seed, rows)
        if prior := model.history.training.prior:  # Otherwise the two would decide for different populations.
            fitted = refit_dataset(fitted, rows, prior=prior, cutoff=model.target.cutoff).model
    except DataError as error:
        raise DataError("A resample could not be fitted. ", *error.parts) from None
    return fitted, np.flatnonzero(times == 0)


def _features_in(model: Ensemble, groups: Iterable[tuple[int, ...]]) -> set[tuple[str, ...]]:
    """Each feature of these groups, and each pair that is one."""
    splits = [tuple(sorted(model.schema.names[feature] for feature in group)) for group in groups]
    return {(name,) for names in splits for name in names} | {names for names in splits if len(names) == 2}


def _all_groups(model: Ensemble) -> list[tuple[int, ...]]:
    """The features of each split, and of each characteristic."""
    of_splits = [node.features for tree in model.trees for node in tree.nodes]
    return of_splits if model.is_single_tree else [*of_splits, *(tree.used_features for tree in model.trees)]


def _evaluation(model: Ensemble, data: Dataset) -> Evaluation:
    """On rows that were read for another model, or for an estimator."""
    outcome, own = data.outcome, outcome_of(model)
    y = (
        outcome.y
        if outcome.target.classes is None
        else model.target.encode(np.array(outcome.target.classes)[outcome.y])
    )
    own = replace(own, y=y, exposure=outcome.exposure, duration=outcome.duration)
    return evaluate_dataset(model, replace(data, outcome=own, groups=None))


class _Comparison:
    """The resamples' models so far, against the one that they are compared with."""

    def __init__(self, model: Ensemble, data: Dataset) -> None:
        self.model, self.data = model, data
        self.band = model.band_of(model.total_of(model.apply(data.columns)))
        self.prediction = model.predict(data.columns)
        headline = _evaluation(model, data).headline
        self.measure = "rmse" if headline == "r2" else headline
        self.fits: Counter[tuple[str, ...]] = Counter()
        self.roots: Counter[tuple[str, ...]] = Counter()
        self.leaves: list[float] = []
        self.splits: list[float] = []
        self.agreements: list[float] = []
        self.scores: list[float] = []
        # In each band: the weighted agreement, and the weight.
        self.band_sums = np.zeros((2, model.bands.n_leaves))

    def add(self, fitted: Ensemble, left_out: NDArray[np.intp]) -> None:
        self.fits.update(_features_in(fitted, _all_groups(fitted)))
        self.roots.update(_features_in(fitted, (tree.nodes[0].features for tree in fitted.trees)))
        self.leaves.append(sum(tree.n_leaves for tree in fitted.trees))
        self.splits.append(count_tests(fitted))
        if not len(left_out):
            return
        rows = self.data.take(left_out)
        theirs, ours, weight = fitted.predict(rows.columns), self.prediction[left_out], rows.weight_or_ones
        agreement = theirs == ours if fitted.is_classifier else np.abs(theirs - ours)
        self.agreements.append(float(np.average(agreement, weights=weight)))
        for sums, values in zip(self.band_sums, (agreement * weight, weight), strict=True):
            sums += np.bincount(self.band[left_out], values, len(sums))
        if fitted.classes == self.model.classes:
            score = _evaluation(fitted, rows).measures[self.measure].value
            self.scores += [] if score is None else [score]

    def result(self) -> Stability:
        if not self.scores:
            raise DataError(
                "There are too few rows, or groups, to leave some of each class out of a resample."
            )
        model, own = self.model, _features_in(self.model, _all_groups(self.model))
        ranked = sorted({*own, *self.fits}, key=lambda key: (-self.fits[key], -self.roots[key], key))
        found = [Recurrence(key, self.fits[key], self.roots[key], key in own) for key in ranked]
        return Stability(
            fingerprint=model.fingerprint,
            rows=len(self.data),
            resamples=len(self.leaves),
            is_classifier=model.is_classifier,
            features=tuple(one for one in found if len(one.features) == 1),
            pairs=tuple(one for one in found if len(one.features) == 2),
            leaves=_spread(self.leaves),
            agreement=_spread(self.agreements),
            leaf_agreement=tuple(
                total / weight if weight else None for total, weight in self.band_sums.T.tolist()
            ),
            measure=self.measure,
            score=_spread(self.scores),
            splits=None if model.is_single_tree else _spread(self.splits),
            bands=bands.points_names(model),
        )


def _spread(values: list[float]) -> Spread:
    return Spread(float(np.mean(values)), float(min(values)), float(max(values)))
