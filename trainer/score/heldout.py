"""Fit a model, and give one estimate of how it will do on rows that it has not seen."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from bitao.columns import Columns
from bitao.data.dataset import Dataset, warn_of_few_groups
from bitao.data.outcome import Outcome, Reals, outcome_of
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation.evaluation import evaluate_dataset, evaluate_scored
from bitao.evaluation.measures import Figures, figures_of
from bitao.evaluation.results import Evaluation
from bitao.explanation.listing import listing_of
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.target import Target
from bitao.results.evaluation import TrainedOn
from bitao.trainer.base import require_estimator
from bitao.trainer.context import Progress
from bitao.trainer.jobs import thread_count
from bitao.trainer.prepare.weights import weigh_classes
from bitao.trainer.score import findings
from bitao.trainer.score.baselines import Baseline, Boosting, Cart, Constant, Linear
from bitao.trainer.score.side_by_side import side_by_side
from bitao.trainer.score.trials import Trial, some, widened
from bitao.trainer.select.copies import copies, rows_in_common
from bitao.trainer.select.folds import Fold, score_folds, seed_of
from bitao.trainer.tuning.score import FEWEST_HELD_OUT, MOST_CELLS_SIDE_BY_SIDE, MOST_HELD_OUT, SCORE_FOLDS


@dataclass(frozen=True, repr=False)
class HeldOutScore:
    """The model to keep, which records its score. That is None where too few rows could be held out."""

    model: Ensemble
    evaluation: Evaluation | None = None
    # Each has the `differences` of the model from it.
    baselines: tuple[Evaluation, ...] = ()

    def __repr__(self) -> str:
        if (score := self.evaluation) is None:
            return f"{self.model!r}, with no score"
        return "\n".join([score.source, repr(score), *score.findings])


def held_out_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    groups: Any = None,
    time: Any = None,
    exposure: Any = None,
    holdout: float | None = None,
    refit: bool = True,
    baselines: bool = True,
    progress: Progress | None = None,
) -> HeldOutScore:
    """Fit a copy of the estimator to all rows, and say how that model will do on others.

    Models of its size are made in the same way on folds, and scored on the rows that each left out. No group
    is split, and with `time` (numbers or dates) only later rows are scored. `holdout` is one share of the
    rows to take in place of folds; without `refit`, the model that is kept is the very one that was scored.
    `baselines` sets CART, a linear model and boosting beside it.
    """
    data = require_estimator(estimator).dataset(
        X, y, sample_weight, counts=counts, exposure=exposure, groups=groups, time=time
    )
    return HeldOutScorer(estimator, data, baselines, progress).on_held_out(holdout, refit)


@dataclass(frozen=True)
class HeldOutScorer:
    """Fits copies of an estimator to a dataset and to parts of it, and scores them."""

    estimator: Any
    data: Dataset
    baselines: bool = True
    progress: Progress | None = None
    # What else the reader of the score should know.
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        warn_of_few_groups(self.data.groups)

    def fit(self, data: Dataset) -> Ensemble:
        """The model of a copy of the estimator."""
        return clone(self.estimator).fit_dataset(data, self.progress).model_

    def on_held_out(self, share: float | None = None, refit: bool = True) -> HeldOutScore:
        if share is not None and not (isinstance(share, Real) and 0 <= float(share) < 1):
            raise BitaoError(Option("holdout"), f" must be a share from 0 and under 1, not {share!r}.")
        model = self.fit(self.data) if refit or share == 0 else None
        if model is None:
            # The rows can be encoded only as some model does, and the least of them is enough for that.
            return self._on_folds(self._stump(), share or 1 / SCORE_FOLDS, refit=False)
        try:
            return HeldOutScore(model) if share == 0 else self._on_folds(model, share, refit=True)
        except BitaoError as obstacle:
            warnings.warn(BitaoWarning("There is no score on held-out rows. ", *obstacle.parts), stacklevel=3)
            return HeldOutScore(model)

    def on_test(self, model: Ensemble, test: Dataset, name: str) -> HeldOutScore:
        parts = self.data, test
        encoded = [_encoded(model, part) for part in parts]
        trained_on: TrainedOn = "no"
        if shared := rows_in_common(*encoded):
            trained_on = "yes" if shared == len(test) else "unknown"
            found = f"{shared:,} of the test file's {len(test):,} rows"
            warnings.warn(f"{found} are in the training file, which flatters.", BitaoWarning, stacklevel=3)
        ours = evaluate_dataset(model, test, trained_on=trained_on, label="test file")
        source = f"The score is the saved {model.kind}'s, on {counted(ours.rows, 'row')} of {name}."
        fit_weight = [_fit_weight(model, part) for part in parts]
        held = np.flatnonzero(test.relative_weight)
        fold = np.flatnonzero(fit_weight[0]), len(self.data) + held
        both = _judged_as(model, model.target, _joined(*parts))
        trial = Trial(model, both, model.schema, np.vstack(encoded), np.concatenate(fit_weight), [fold])
        scored = trial.pooled([trial.predict(model, test.columns.take(held))])
        _, baselines = self._fit_others(trial, ours.headline, [])
        ours = structs.replace(ours, source=source)
        return self._beside_baselines(trial, ours, figures_of(scored), baselines, {}, [])

    def _stump(self) -> Ensemble:
        known = self.estimator.get_params(deep=False)
        least: dict[str, Any] = {"max_leaves": 1, "max_tests": 1, "alpha": 0, "denoise": False}
        least |= dict.fromkeys(("teacher", "cutoff", "min_sensitivity", "required_features"))
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):
            estimator = clone(self.estimator).set_params(**{key: least[key] for key in least.keys() & known})
            return estimator.fit_dataset(self.data).model_

    def _on_folds(self, model: Ensemble, share: float | None, refit: bool) -> HeldOutScore:
        rows, schema, target, notes = self.data, model.schema, model.target, []
        encoded, is_kept = _encoded(model, rows), rows.relative_weight > 0
        if rows.groups is None and (equal := copies(encoded, rows.outcome.y)) is not None:
            rows = replace(rows, groups=equal)
            repeats = f"{len(rows) - equal.max() - 1:,} of the {len(rows):,} rows repeat others"
            notes.append(f"{repeats}. Copies were held out together, so that they do not flatter the score.")
        if isinstance(getattr(self.estimator, "teacher", None), FrozenEstimator):
            notes.append(
                "The teacher was fitted beforehand. If it saw the held-out rows, this score flatters."
            )
        folds = [
            (a[is_kept[a]], some(b[is_kept[b]], MOST_HELD_OUT))
            for a, b in score_folds(rows, share, seed_of(self.estimator.random_state))
        ]
        folds = [fold for fold in folds if len(fold[0]) and len(fold[1])]
        if (n_held := sum(len(held) for _, held in folds)) < FEWEST_HELD_OUT:
            raise DataError(f"Only {counted(n_held, 'row')} can be held out.")
        if not refit:
            model = self.fit(rows.take(folds[0][0]))
            target = model.target if model.classes == list(target.classes or ()) else target
        # The saved model's cut-off, on classes that only the held-out rows may have.
        judged = _judged_as(model, replace(target, cutoff=model.target.cutoff), rows)
        trial = Trial(model, judged, schema, encoded, _fit_weight(model, rows), folds)
        # Warnings would speak of models that are not kept.
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):
            by_fold = [trial.predict(model, rows.columns.take(held)) for _, held in folds]
            doubts: dict[str, float] = {}
            scored = trial.pooled(by_fold)
            alike = [partial(self._made_alike, model, rows, fitted) for fitted, _ in folds if refit]
            others, baselines = self._fit_others(
                trial, evaluate_scored(scored, "no", "", False).headline, alike
            )
            if others:
                by_fold, doubts = trial.stand_ins(others, rows.columns)
                scored = trial.pooled(by_fold)
        ours = evaluate_scored(scored, "no", "held out", rows.weight is not None)
        sizes = [listing_of(other).size for other in others]
        ours = structs.replace(ours, source=self._source(model, folds, sizes))
        return self._beside_baselines(trial, ours, figures_of(scored), baselines, doubts, notes)

    def _made_alike(self, model: Ensemble, rows: Dataset, fitted: NDArray[Any], n_jobs: int) -> Ensemble:
        """A model of this one's size for a fold. Its cut-off is set afterwards, to match."""
        estimator = self.estimator.sized_as(model).set_params(n_jobs=n_jobs)
        estimator.set_params(**dict.fromkeys({"cutoff", "min_sensitivity"} & estimator.get_params().keys()))
        if model.classes is not None and model.target.event is not None:
            estimator.set_params(pos_label=model.classes[model.target.event])
        return estimator.fit_dataset(rows.take(fitted)).model_

    def _fit_others(
        self, trial: Trial, key: str, models: Sequence[Callable[[int], Ensemble]]
    ) -> tuple[list[Ensemble], list[tuple[Baseline, Figures]]]:
        """The folds' models, each made on so many threads; and the baselines, tuned for the measure `key`."""
        most_leaves = getattr(self.estimator, "max_leaves", None) or len(trial.folds[0][0]) // 3
        about, sensitivity = _about(trial), getattr(self.estimator, "min_sensitivity", None)
        learners = [Cart(*about, most_leaves), Linear(*about), Boosting(*about)] if self.baselines else []
        n_threads = thread_count(self.estimator.n_jobs)
        n_at_once = n_threads if trial.encoded.size <= MOST_CELLS_SIDE_BY_SIDE else 1
        n_jobs = n_threads // max(min(n_at_once, len(models) + len(learners)), 1)
        baselines = [partial(trial.of_baseline, learner, key, sensitivity) for learner in learners]
        works: list[Callable[[], Any]] = [*(partial(make, n_jobs) for make in models), *baselines]
        # Last first, since boosting takes longest.
        found: list[Any] = side_by_side(works[::-1], n_at_once, partial(self._report, "Scoring"))[::-1]
        return found[: len(models)], found[len(models) :]

    def _source(self, model: Ensemble, folds: list[Fold], sizes: list[int]) -> str:
        n_held, noun = sum(len(held) for _, held in folds), model.kind
        rows = (
            f"all {n_held:,} rows"
            if n_held == len(self.data)
            else f"{n_held:,} of the {len(self.data):,} rows"
        )
        which = "" if self.data.groups is None else ", in whole groups"
        if self.data.time is not None:
            which = (
                ", from later times" if self.data.groups is None else ", from later times and other groups"
            )
        if not sizes:
            return f"The score is the saved {noun}'s, on {rows} that it was not fitted on{which}."
        size = findings.size_text(model, min(sizes), max(sizes))
        if len(folds) == 1:
            return (
                f"The score is from a {noun} of {size}, trained like the saved one but without "
                f"{rows}{which}, and scored on those."
            )
        return (
            f"These scores come from cross-validation: {len(folds)} {noun}s of {size} were trained like "
            f"the saved one. Each was scored on rows that it had not seen{which}. "
            f"Together they were scored on {rows}."
        )

    def _beside_baselines(
        self,
        trial: Trial,
        ours: Evaluation,
        figures: Figures,
        baselines: Sequence[tuple[Baseline, Figures]],
        doubts: dict[str, float],
        notes: list[str],
    ) -> HeldOutScore:
        model, sample = trial.model, trial.sample
        flat = Constant(*_about(trial))
        key = "mae" if flat.is_median else ours.headline
        ours = structs.replace(
            ours, measures={k: widened(k, one, doubts.get(k, 0)) for k, one in ours.measures.items()}
        )

        def compared(learner: Baseline, theirs: Figures) -> Evaluation:
            differences = {
                k: widened(k, sample.difference(figures[k], theirs[k]), doubts.get(k, 0), True)
                for k in theirs
            }
            own = {k: figure.estimate for k, figure in theirs.items()}
            described = ours.trained_on, ours.rows, ours.weighted, ours.target, ours.classes, ours.event
            return Evaluation(learner.name, *described, own, horizon=ours.horizon, differences=differences)

        found, constant = [compared(*baseline) for baseline in baselines], None
        if "r2" in ours.measures:
            constant = compared(*trial.of_baseline(flat, key, None)).differences[key]
        if found and len(trial.folds[0][0]) > trial.baseline_rows:
            notes.append(
                f"To save time, the baselines learned from only {trial.baseline_rows:,} of the rows."
            )
        verdicts = findings.of_usefulness(model, ours, key, constant)
        verdicts += findings.of_baselines(model, found, key, Linear(*_about(trial)).name)
        ours = structs.replace(ours, findings=(*verdicts, *notes, *self.notes))
        scores = [score.to_dict() for score in (ours, *found)]
        return HeldOutScore(model.with_provenance(scores=scores), ours, tuple(found))

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(stage, done, total)


def _about(trial: Trial) -> tuple[Outcome, Schema, bool]:
    """What every baseline is told: the task, the columns, and whether the model predicts a median."""
    return trial.data.outcome, trial.schema, trial.model.history.training.loss == "absolute"


def _encoded(model: Ensemble, data: Dataset) -> Reals:
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Training has said it all.
        return model.schema.encode(data.columns)


def _fit_weight(model: Ensemble, data: Dataset) -> Reals:
    return weigh_classes(model.history.arguments.get("class_weight"), data.outcome, data.relative_weight)


def _judged_as(model: Ensemble, target: Target, data: Dataset) -> Dataset:
    outcome = replace(data.outcome, target=target, horizon=outcome_of(model).horizon)
    return replace(data.without_columns(), outcome=outcome)


def _joined(first: Dataset, second: Dataset) -> Dataset:
    """The outcomes, weights and groups of both, end to end."""
    outcome = first.outcome.followed_by(second.outcome)
    weight = np.append(first.weight_or_ones, second.weight_or_ones)
    groups = None if first.groups is None or second.groups is None else np.append(first.groups, second.groups)
    return Dataset(Columns({}, len(outcome)), outcome, weight, groups)
