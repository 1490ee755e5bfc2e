"""Fit a model, and give one estimate of how it will do on rows that it has not seen."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from bitao.data.dataset import Dataset, warn_of_few_groups
from bitao.data.outcome import outcome_of
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation.evaluation import evaluate_dataset, evaluate_scored
from bitao.evaluation.measures import Figures, figures_of
from bitao.evaluation.results import Evaluation
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble
from bitao.results.evaluation import TrainedOn
from bitao.trainer.context import Progress
from bitao.trainer.prepare.weights import weigh_classes
from bitao.trainer.score import findings
from bitao.trainer.score.baselines import Boosting, Cart, Constant, Examples, Linear, Truth
from bitao.trainer.score.trials import Trial, some, widened
from bitao.trainer.select.copies import copies, rows_in_common
from bitao.trainer.select.folds import Fold, score_folds, seed_of
from bitao.trainer.tuning.score import FEWEST_HELD_OUT, MOST_HELD_OUT, SCORE_FOLDS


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
    data = estimator.dataset(X, y, sample_weight, exposure=exposure, groups=groups, time=time)
    return Scoring(estimator, data, baselines, progress).on_held_out(holdout, refit)


@dataclass(frozen=True)
class Scoring:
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
        if share is not None and not 0 <= share < 1:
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
        fitted, held = _examples(model, self.data), _examples(model, test)
        trained_on: TrainedOn = "no"
        if shared := rows_in_common(fitted.encoded, held.encoded):
            trained_on = "yes" if shared == len(test) else "unknown"
            found = f"{shared:,} of the test file's {len(test):,} rows"
            warnings.warn(f"{found} are in the training file, which flatters.", BitaoWarning, stacklevel=3)
        ours = evaluate_dataset(model, test, trained_on=trained_on, label="test file")
        source = f"The score is the saved {findings.noun(model)}'s, on {counted(ours.rows, 'row')} of {name}."
        both = fitted.followed_by(held)
        fold = np.flatnonzero(fitted.weight), len(fitted) + np.flatnonzero(held.truth.relative_weight)
        trial = Trial(model, outcome_of(model), both, [fold])
        scored = trial.pooled([trial.answers(model, test.columns.take(fold[1] - len(fitted)))])
        return self._beside_baselines(trial, structs.replace(ours, source=source), figures_of(scored), {}, [])

    def _stump(self) -> Ensemble:
        known = self.estimator.get_params(deep=False)
        least: dict[str, Any] = {"max_leaves": 1, "max_tests": 1, "alpha": 0, "denoise": False}
        least |= dict.fromkeys(("teacher", "cutoff", "min_sensitivity"))
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):
            estimator = clone(self.estimator).set_params(**{key: least[key] for key in least.keys() & known})
            return estimator.fit_dataset(self.data).model_

    def _on_folds(self, model: Ensemble, share: float | None, refit: bool) -> HeldOutScore:
        rows, examples, notes = self.data, _examples(model, self.data), []
        y, is_kept = examples.truth.y, examples.truth.relative_weight > 0
        if rows.groups is None and (equal := copies(examples.encoded, y)) is not None:
            rows, examples = (
                replace(rows, groups=equal),
                replace(examples, truth=replace(examples.truth, groups=equal)),
            )
            repeats = f"{len(rows) - equal.max() - 1:,} of the {len(rows):,} rows repeat others"
            notes.append(f"{repeats}. Copies were held out together, so that they do not flatter the score.")
        folds = [
            (a[is_kept[a]], some(b[is_kept[b]], MOST_HELD_OUT))
            for a, b in score_folds(rows, share, seed_of(self.estimator.random_state))
        ]
        folds = [fold for fold in folds if len(fold[0]) and len(fold[1])]
        if (n_held := sum(len(held) for _, held in folds)) < FEWEST_HELD_OUT:
            raise DataError(f"Only {counted(n_held, 'row')} can be held out.")
        if not refit:
            model = self.fit(rows.take(folds[0][0]))
        # The saved model's cut-off, on classes that only the held-out rows may have.
        task = outcome_of(model)
        task = replace(task, target=replace(examples.target, cutoff=model.target.cutoff))
        trial = Trial(model, task, examples, folds)
        # Warnings would speak of models that are not kept.
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):
            others = list(self._made_alike(model, rows, folds)) if refit else []
            if others:
                answers, doubts = trial.stand_ins(others, rows.columns)
            else:
                answers, doubts = [trial.answers(model, rows.columns.take(folds[0][1]))], {}
        scored = trial.pooled(answers)
        ours = evaluate_scored(scored, "no", "held out", rows.weight is not None)
        ours = structs.replace(ours, source=self._source(model, folds, list(map(findings.size, others))))
        return self._beside_baselines(trial, ours, figures_of(scored), doubts, notes)

    def _made_alike(self, model: Ensemble, rows: Dataset, folds: list[Fold]) -> Iterator[Ensemble]:
        """A model of this one's size for each fold. Its cut-off is set afterwards, to match."""
        estimator = self.estimator.sized_as(model)
        estimator.set_params(**dict.fromkeys({"cutoff", "min_sensitivity"} & estimator.get_params().keys()))
        for done, (fitted, _) in enumerate(folds):
            self._report("Scoring", done, len(folds))
            yield estimator.fit_dataset(rows.take(fitted)).model_

    def _source(self, model: Ensemble, folds: list[Fold], sizes: list[int]) -> str:
        n_held, noun = sum(len(held) for _, held in folds), findings.noun(model)
        rows = (
            f"all {n_held:,} rows"
            if n_held == len(self.data)
            else f"{n_held:,} of the {len(self.data):,} rows"
        )
        which = "" if self.data.groups is None else ", in whole groups"
        if self.data.time is not None:
            which = ", from later times" + " and other groups" * (self.data.groups is not None)
        if not sizes:
            return f"The score is the saved {noun}'s, on {rows} that it was not fitted on{which}."
        size = findings.size_text(model, min(sizes), max(sizes))
        if len(folds) == 1:
            return (
                f"The score is from a {noun} of {size}, made as the saved one was but without {rows}{which}, "
                "and scored on those."
            )
        return (
            f"The score is from {len(folds)} {noun}s of {size}, each made as the saved one was but without "
            f"a part of the rows{which}, and scored on that part: {rows}, out of fold."
        )

    def _beside_baselines(
        self, trial: Trial, ours: Evaluation, figures: Figures, doubts: dict[str, float], notes: list[str]
    ) -> HeldOutScore:
        model, task, sample = trial.model, trial.task, trial.sample
        is_median = model.history.training.loss == "absolute"
        key, about = "mae" if is_median else ours.headline, (task, trial.examples.schema, is_median)
        ours = structs.replace(
            ours, measures={k: widened(k, one, doubts.get(k, 0)) for k, one in ours.measures.items()}
        )

        def compared(learner: Any) -> Evaluation:
            learner, theirs = trial.of_baseline(
                learner, ours.headline, getattr(self.estimator, "min_sensitivity", None)
            )
            gaps = {
                k: widened(k, sample.difference(figures[k], theirs[k]), doubts.get(k, 0), True)
                for k in theirs
            }
            own = {k: figure.estimate for k, figure in theirs.items()}
            described = ours.trained_on, ours.rows, ours.weighted, ours.target, ours.classes, ours.event
            return Evaluation(learner.name, *described, own, horizon=ours.horizon, differences=gaps)

        learners = [
            Cart(*about, getattr(self.estimator, "max_leaves", None) or len(trial.folds[0][0]) // 3),
            Linear(*about),
            Boosting(*about),
        ]
        found: list[Evaluation] = []
        # One thread gives the same bits on any machine, and is the faster on small tables.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for done, learner in enumerate(learners if self.baselines else ()):
                self._report("Fitting the baselines", done, len(learners))
                found.append(compared(learner))
        constant = compared(Constant(*about)).differences[key] if "r2" in ours.measures else None
        if found and len(trial.folds[0][0]) > trial.baseline_rows:
            notes.append(
                f"To save time, the baselines learned from only {trial.baseline_rows:,} of the rows."
            )
        verdicts = findings.of_usefulness(model, ours, key, constant)
        verdicts += findings.of_baselines(model, found, key, learners[1].name)
        ours = structs.replace(ours, findings=(*verdicts, *notes, *self.notes))
        recorded = model.provenance | {"scores": [score.to_dict() for score in (ours, *found)]}
        return HeldOutScore(replace(model, provenance=recorded), ours, tuple(found))

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(stage, done, total)


def _examples(model: Ensemble, rows: Dataset) -> Examples:
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Training has said it all.
        encoded = model.schema.encode(rows.columns)
    outcome = rows.outcome
    truth = Truth(outcome.y, rows.weight, rows.groups, outcome.exposure, outcome.duration)
    weight = weigh_classes(model.history.arguments.get("class_weight"), outcome, rows.relative_weight)
    return Examples(model.schema, model.target, encoded, truth, weight)
