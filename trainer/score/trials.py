"""Held-out rows answered by the folds' models and by baselines, and measured side by side."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns
from bitao.data.outcome import Outcome
from bitao.evaluation.measures import Figures, figures_of
from bitao.evaluation.sample import WeightedSample
from bitao.evaluation.scored import ScoredRows
from bitao.intervals import Estimate, Z
from bitao.model.ensemble import Ensemble
from bitao.model.target import Predictions, Target
from bitao.trainer.score.baselines import Baseline, Examples, Truth, width
from bitao.trainer.select.cutoff import HeldOut, choose_cutoff, standings
from bitao.trainer.select.folds import Fold, baseline_folds
from bitao.trainer.tuning import score as tuning

_SIGNED = {"r2", "bias", "gini", "deviance_explained", "calibration_slope", "calibration_intercept"}
_UNBOUNDED = {
    "rmse",
    "mae",
    "bias",
    "log_loss",
    "deviance",
    "actual_to_expected",
    "calibration_slope",
    "calibration_intercept",
}


@dataclass(frozen=True, eq=False)
class Trial:
    """The saved `model`, and rows cut into folds."""

    model: Ensemble
    task: Outcome
    examples: Examples
    folds: list[Fold]

    @cached_property
    def held(self) -> NDArray[np.intp]:
        return np.concatenate([held for _, held in self.folds])

    @cached_property
    def sample(self) -> WeightedSample:
        truth = self.examples.truth[self.held]
        return WeightedSample.of_rows(truth.relative_weight, truth.groups)

    @cached_property
    def baseline_rows(self) -> int:
        """The most rows that a baseline learns from."""
        return max(tuning.BASELINE_CELLS // width(self.model.schema), tuning.FEWEST_BASELINE_ROWS)

    def pooled(self, answers: Sequence[Predictions]) -> ScoredRows:
        """Each fold's answers to its held-out rows, as one set."""
        parts = ([getattr(one, name) for one in answers] for name in ("prediction", "probabilities"))
        joined = Predictions(*(None if part[0] is None else np.concatenate(part) for part in parts))  # type: ignore[arg-type]
        folds = np.repeat(np.arange(len(answers)), [len(held) for _, held in self.folds])
        return replace(self.examples.truth[self.held].scored(self.task, joined), folds=folds)

    def stand_ins(
        self, others: Sequence[Ensemble], columns: Columns
    ) -> tuple[list[Predictions], dict[str, float]]:
        """The held-out answers of the folds' models; and for each measure, the doubt that they stand in well.

        That doubt is how far they are from the saved model over all rows. A fold's model flatters itself
        more on its own rows, by just what it loses on the rest.
        """
        task, event = self.task, self.task.target.event
        rows = some(np.flatnonzero(self.examples.truth.relative_weight), tuning.MOST_ROWS_COMPARED)
        truth, compared = self.examples.truth[rows], columns.take(rows)
        saved = self.answers(self.model, compared)
        ours = figures_of(truth.scored(task, saved))
        answers, gaps = [], {key: list[float]() for key in ours}
        for other, (fitted, held) in zip(others, self.folds, strict=True):
            own, given = self.answers(other, compared), self.answers(other, columns.take(held))
            if event is not None:
                seen = np.isin(rows, fitted)
                target = replace(
                    task.target, cutoff=_like(saved.take(seen), own.take(seen), truth[seen], event)
                )
                own, given = _decided(own, target), _decided(given, target)
            answers.append(given)
            for key, figure in figures_of(truth.scored(task, own)).items():
                if (theirs := figure.estimate.value) is not None and (
                    value := ours[key].estimate.value
                ) is not None:
                    gaps[key].append(value - theirs)
        return answers, {key: Z * math.hypot(*gap) / math.sqrt(len(gap)) for key, gap in gaps.items() if gap}

    def answers(self, model: Ensemble, columns: Columns) -> Predictions:
        """A model's answers, among the saved one's classes: a fold may lack a rare one."""
        given = model.predictions.take(model.prediction_index(model.apply(columns)))
        if given.probabilities is None:
            return given
        places = np.array([self.task.target.class_index(name) for name in model.target.class_texts])
        probabilities = np.zeros((columns.n_rows, len(self.task.target.class_texts)))
        probabilities[:, places] = given.probabilities
        return Predictions(places[given.prediction], probabilities)

    def of_baseline(
        self, learner: Baseline, key: str, min_sensitivity: float | None
    ) -> tuple[Baseline, Figures]:
        """The learner with its setting chosen on the first fold's training rows, and its figures."""
        examples, first = self.examples, some(self.folds[0][0], self.baseline_rows)
        tuned_on = examples[some(first, tuning.MOST_ROWS_TUNED_ON)]
        n_folds = 3 if len(tuned_on) < tuning.FEW_ROWS_TUNED_ON else 1
        learner = learner.tuned(
            tuned_on, key, baseline_folds(tuned_on.truth.y, tuned_on.truth.groups, n_folds)
        )
        folds = [(some(fitted, self.baseline_rows), held) for fitted, held in self.folds]
        fits = [learner.fit(examples[fitted]) for fitted, _ in folds]
        answers = [fit(examples.encoded[held]) for fit, (_, held) in zip(fits, folds, strict=True)]
        if min_sensitivity is not None:
            truth = examples.truth[first]
            within = baseline_folds(truth.y, truth.groups, n_folds) if len(folds) == 1 else []
            inner = [(first[fitted], first[held]) for fitted, held in within]
            fits += [learner.fit(examples[fitted]) for fitted, _ in inner]
            seen = [self._standing(fit, fold) for fit, fold in zip(fits, folds + inner, strict=True)]
            for index, (one, (risk, events, _)) in enumerate(zip(answers, seen, strict=False)):
                # A fold's own held-out rows have no say in its cut-off.
                others = [held for _, _, held in seen[:index] + seen[index + 1 :]]
                held = HeldOut(*(np.concatenate(parts, axis=-1) for parts in zip(*others, strict=True)))
                target = replace(
                    self.task.target, cutoff=choose_cutoff(held, risk, events, None, min_sensitivity).value
                )
                answers[index] = _decided(one, target)
        return learner, figures_of(self.pooled(answers))

    def _standing(self, fit: Callable[[Any], Any], fold: Fold) -> tuple[Any, Any, tuple[Any, ...]]:
        """A baseline's risks and events in training, and how its held-out rows stand among them."""
        fitted, held = (self.examples[rows] for rows in fold)
        risk, held_risk = (
            fit(part.encoded).probabilities[:, self.task.target.event] for part in (fitted, held)
        )
        events, is_event = (
            fitted.weight * (fitted.truth.y == self.task.target.event),
            held.truth.y == self.task.target.event,
        )
        return (
            risk,
            events,
            (standings(risk, events, held_risk, is_event), is_event, held.weight, np.ones(len(held))),
        )


def some(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _decided(answers: Predictions, target: Target) -> Predictions:
    assert answers.probabilities is not None
    return Predictions(target.decide(answers.probabilities), answers.probabilities)


def _like(saved: Predictions, own: Predictions, truth: Truth, event: int) -> float:
    """The cut-off at which a fold's model flags most nearly the saved one's shares of each class.

    The same probability would not do: a leaf just over it in one tree is just under it in another.
    """
    assert own.probabilities is not None
    risks, rank = np.unique(-own.probabilities[:, event], return_inverse=True)
    distance = np.zeros(len(risks) + 1)
    for side in (truth.y == event, truth.y != event):
        shares = truth.relative_weight * side / (truth.relative_weight @ side or 1)
        distance += np.abs(
            np.append(0, np.bincount(rank, shares).cumsum()) - shares @ (saved.prediction == event)
        )
    return float(np.concatenate([[math.inf], -risks[:-1], [-math.inf]])[distance.argmin()])


def widened(key: str, estimate: Estimate, reach: float, is_difference: bool = False) -> Estimate:
    """With another, independent, source of doubt."""
    if estimate.value is None or estimate.low is None or estimate.high is None or not reach:
        return estimate
    low = estimate.value - math.hypot(estimate.value - estimate.low, reach)
    high = estimate.value + math.hypot(estimate.high - estimate.value, reach)
    low = low if is_difference or key in _SIGNED else max(low, 0.0)
    return Estimate(estimate.value, low, high if key in _UNBOUNDED else min(high, 1.0))
