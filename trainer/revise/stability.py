"""How much of a tree is the luck of its rows: refit on bootstrap resamples, and see what returns."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from bitao.columns import Columns, as_column, to_columns, warn_if_misaligned
from bitao.errors import BitaoError, BitaoWarning, DataError
from bitao.evaluation.evaluation import check_labelled, checked_weights, evaluate, group_codes
from bitao.evaluation.results import Stability
from bitao.model.ensemble import Ensemble, single_tree_of
from bitao.model.survival import read_outcomes
from bitao.results.stability import Recurrence, Spread
from bitao.trainer.estimators import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.trainer.prepare.weights import weight_unit
from bitao.trainer.survival import BivariateSurvivalTree

MAX_RESAMPLES = 10_000


def stability(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_resamples: int = 30,
    model: Ensemble | None = None,
    sample_weight: Any = None,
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
    if not isinstance(n_resamples, int | np.integer) or not 2 <= n_resamples <= MAX_RESAMPLES:
        raise BitaoError(f"The number of resamples must be from 2 to {MAX_RESAMPLES:,}, not {n_resamples!r}.")
    if not hasattr(estimator, "path"):
        raise BitaoError("Stability is of a single tree's tests and leaves, so it needs a tree's estimator.")
    warn_if_misaligned(X=X, y=y, sample_weight=sample_weight, exposure=exposure, groups=groups)
    if model is not None and not to_columns(X).named:
        X = model.schema.select(X)
    rows = _Rows.of(estimator, X, y, sample_weight, exposure, groups)
    model = _fit(estimator, random_state, rows) if model is None else single_tree_of(model, "Stability")
    if model.is_classifier != is_classifier(estimator):
        raise BitaoError("The model and the estimator must both be classifiers, or both regressions.")
    is_stratified = model.is_classifier and rows.groups is None
    strata = model.target.encode(rows.labels) if is_stratified else np.zeros(len(rows.weight), np.intp)
    serial = clone(estimator).set_params(n_jobs=1, verbose=0)
    if rows.duration is not None:
        serial.set_params(horizon=model.history.training.horizon)
    seeds = np.random.default_rng(random_state).integers(2**31, size=n_resamples).tolist()
    jobs = (delayed(_resample)(serial, seed, strata, rows) for seed in seeds)
    tally = _Tally(model, rows)
    # The kernels release the GIL, and threads neither copy the table nor import scikit-learn again.
    parallel = Parallel(n_jobs or -1, prefer="threads", return_as="generator")
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):
        for done, (fitted, left_out) in enumerate(parallel(jobs), 1):
            tally.add(fitted, left_out)
            if progress is not None:
                progress(done, n_resamples)
    return tally.result()


def estimator_of(model: Ensemble) -> Any:
    """An unfitted estimator with the arguments that a model's provenance records."""
    arguments = model.history.arguments
    if not arguments:
        raise BitaoError("This model does not record how it was trained, so it cannot be trained again.")
    if "parent" in model.provenance:
        message = "This model was refitted or edited. The resamples are trained as its first ancestor was."
        warnings.warn(message, BitaoWarning, stacklevel=2)
    regressor = BivariateTreeRegressor if model.statistics.survival is None else BivariateSurvivalTree
    estimator = BivariateTreeClassifier() if model.is_classifier else regressor()
    known = {key: value for key, value in arguments.items() if key in estimator.get_params(deep=False)}
    for key in ("monotonic_cst", "missing_values", "ordinal_features"):
        if isinstance(known.get(key), dict):  # JSON made text of the keys that were positions.
            names = {str(index): name for index, name in enumerate(model.schema.names)}
            names |= {name: name for name in model.schema.names}
            known[key] = {names.get(column, column): value for column, value in known[key].items()}
    return estimator.set_params(**known)


class _Rows(NamedTuple):
    columns: Columns
    labels: Any
    duration: Any
    weight: NDArray[np.float64]
    exposure: Any
    groups: Any

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, sample_weight: Any, exposure: Any, groups: Any) -> "_Rows":
        """Those that have weight."""
        columns, labels, duration = to_columns(X), y, None
        if isinstance(estimator, BivariateSurvivalTree):
            is_event, duration = read_outcomes(y, estimator.pos_label)
            # In a form that the estimator reads alike.
            labels = (
                is_event
                if estimator.pos_label is None
                else np.where(is_event, str(estimator.pos_label), "other")
            )
        labels, exposure = (
            as_column(labels, "y"),
            None if exposure is None else as_column(exposure, "exposure"),
        )
        check_labelled(columns.n_rows, labels)
        if exposure is not None and len(exposure) != len(labels):
            raise DataError(f"There are {len(exposure):,} exposures for {len(labels):,} rows.")
        weight, codes = checked_weights(sample_weight, len(labels)), group_codes(groups, len(labels))
        if weight is None:
            return _Rows(columns, labels, duration, np.ones(len(labels)), exposure, codes)
        return _Rows(columns, labels, duration, weight / weight_unit(weight), exposure, codes).take(
            np.flatnonzero(weight)
        )

    def take(self, rows: NDArray[np.intp]) -> "_Rows":
        return _Rows(self.columns.take(rows), *(None if part is None else part[rows] for part in self[1:]))  # type: ignore[arg-type]

    def arguments(self) -> dict[str, Any]:
        """For `fit` and `evaluate` alike."""
        y = self.labels if self.duration is None else (self.labels, self.duration)
        return {"X": self.columns, "y": y, "sample_weight": self.weight, "exposure": self.exposure}


def _fit(estimator: Any, seed: int | None, rows: _Rows) -> Ensemble:
    copy = clone(estimator)
    if copy.random_state is None:
        copy.set_params(random_state=seed)
    return copy.fit(**rows.arguments(), groups=rows.groups).model_


def _resample(
    estimator: Any, seed: int, strata: NDArray[Any], rows: _Rows
) -> tuple[Ensemble, NDArray[np.intp]]:
    """A tree fitted on one bootstrap draw, and the rows left out. Each class keeps its number of rows."""
    rng, unit = np.random.default_rng(seed), np.arange(len(strata)) if rows.groups is None else rows.groups
    members = (np.unique(unit[strata == stratum]) for stratum in np.unique(strata))
    drawn = np.concatenate([rng.choice(own, len(own)) for own in members])
    # A row drawn twice gets twice the weight. As two rows, it would leak across the estimator's own folds.
    times = np.bincount(drawn, minlength=unit.max() + 1)[unit]
    try:
        fitted = _fit(estimator, seed, rows._replace(weight=rows.weight * times).take(np.flatnonzero(times)))
    except DataError as error:
        raise DataError("A resample could not be fitted. ", *error.parts) from None
    return fitted, np.flatnonzero(times == 0)


def _tested(model: Ensemble, nodes: slice = slice(None)) -> set[tuple[str, ...]]:
    """Each feature that these nodes test, and each pair that shares one."""
    tests = [tuple(sorted(model.schema.names[f] for f in node.features)) for node in model.tree.nodes[nodes]]
    return {(name,) for test in tests for name in test} | {test for test in tests if len(test) == 2}


class _Tally:
    def __init__(self, model: Ensemble, rows: _Rows) -> None:
        self.model, self.rows = model, rows
        self.leaf, self.answer = model.apply(rows.columns), model.predict(rows.columns)
        headline = evaluate(model, **rows.arguments()).headline
        self.measure = "rmse" if headline == "r2" else headline
        self.fits: Counter[tuple[str, ...]] = Counter()
        self.roots: Counter[tuple[str, ...]] = Counter()
        self.sizes: list[float] = []
        self.agreements: list[float] = []
        self.scores: list[float] = []
        self.leaf_sums = np.zeros((2, model.tree.n_leaves))

    def add(self, fitted: Ensemble, left_out: NDArray[np.intp]) -> None:
        self.fits.update(_tested(fitted))
        self.roots.update(_tested(fitted, slice(1)))
        self.sizes.append(fitted.tree.n_leaves)
        if not len(left_out):
            return
        rows = self.rows.take(left_out)
        answer, own, weight = fitted.predict(rows.columns), self.answer[left_out], rows.weight
        agreement = answer == own if fitted.is_classifier else np.abs(answer - own)
        self.agreements.append(float(np.average(agreement, weights=weight)))
        for sums, values in zip(self.leaf_sums, (agreement * weight, weight), strict=True):
            sums += np.bincount(self.leaf[left_out], values, len(sums))
        if fitted.classes == self.model.classes:
            score = evaluate(fitted, **rows.arguments()).measures[self.measure].value
            self.scores += [] if score is None else [score]

    def result(self) -> Stability:
        if not self.scores:
            raise DataError(
                "There are too few rows, or groups, to leave some of each class out of a resample."
            )
        own = _tested(self.model)
        ranked = sorted({*own, *self.fits}, key=lambda key: (-self.fits[key], -self.roots[key], key))
        found = [Recurrence(key, self.fits[key], self.roots[key], key in own) for key in ranked]
        return Stability(
            self.model.fingerprint,
            len(self.leaf),
            len(self.sizes),
            self.model.is_classifier,
            tuple(one for one in found if len(one.features) == 1),
            tuple(one for one in found if len(one.features) == 2),
            _spread(self.sizes),
            _spread(self.agreements),
            tuple(total / weight if weight else None for total, weight in self.leaf_sums.T.tolist()),
            self.measure,
            _spread(self.scores),
        )


def _spread(values: list[float]) -> Spread:
    return Spread(float(np.mean(values)), float(min(values)), float(max(values)))
