"""Held-out rows predicted by the folds' models and by baselines, and measured side by side."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns
from bitao.data.dataset import Dataset
from bitao.evaluation.measures import Figures, figures_of
from bitao.evaluation.sample import WeightedSample
from bitao.evaluation.scored import ScoredRows
from bitao.evaluation.scoring import score_rows
from bitao.intervals import Estimate, Z
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.target import Predictions, Target
from bitao.trainer.score.baselines import Baseline, width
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
    # Its outcome has the model's event, cut-off and horizon. Its columns are left out, as takes are many.
    data: Dataset
    # For baselines: the columns as `schema` encodes them, and the weights with those of the classes.
    schema: Schema
    encoded: NDArray[np.float64]
    fit_weight: NDArray[np.float64]
    folds: list[Fold]

    @property
    def target(self) -> Target:
        return self.data.outcome.target

    @cached_property
    def held(self) -> Dataset:
        return self.data.take(np.concatenate([held for _, held in self.folds]))

    @cached_property
    def sample(self) -> WeightedSample:
        return WeightedSample.of_rows(self.held.relative_weight, self.held.groups)

    @cached_property
    def baseline_rows(self) -> int:
        """The most rows that a baseline learns from."""
        return max(tuning.BASELINE_CELLS // width(self.model.schema), tuning.FEWEST_BASELINE_ROWS)

    def pooled(self, by_fold: Sequence[Predictions]) -> ScoredRows:
        """Each fold's predictions for its held-out rows, as one set."""
        parts = ([getattr(one, name) for one in by_fold] for name in ("prediction", "probabilities"))
        joined = Predictions(*(None if part[0] is None else np.concatenate(part) for part in parts))  # type: ignore[arg-type]
        folds = np.repeat(np.arange(len(by_fold)), [len(held) for _, held in self.folds])
        return replace(score_rows(self.held, joined), folds=folds)

    def stand_ins(
        self, others: Sequence[Ensemble], columns: Columns
    ) -> tuple[list[Predictions], dict[str, float]]:
        """The folds' held-out predictions; and for each measure, the doubt that their models stand in well.

        That doubt is how far they are from the saved model over all rows. A fold's model flatters itself
        more on its own rows, by just what it loses on the rest.
        """
        rows = some(np.flatnonzero(self.data.relative_weight), tuning.MOST_ROWS_COMPARED)
        data, compared = self.data.take(rows), columns.take(rows)
        saved = self.predict(self.model, compared)
        ours = figures_of(score_rows(data, saved))
        by_fold, differences = [], {key: list[float]() for key in ours}
        for other, (fitted, held) in zip(others, self.folds, strict=True):
            own, given = self.predict(other, compared), self.predict(other, columns.take(held))
            if self.target.event is not None:
                seen = np.isin(rows, fitted)
                cutoff = _matching_cutoff(saved.take(seen), own.take(seen), data.take(seen))
                own, given = self._at_cutoff(own, cutoff), self._at_cutoff(given, cutoff)
            by_fold.append(given)
            for key, figure in figures_of(score_rows(data, own)).items():
                theirs = figure.estimate.value
                if theirs is not None and (value := ours[key].estimate.value) is not None:
                    differences[key].append(value - theirs)
        return by_fold, {
            key: Z * math.hypot(*found) / math.sqrt(len(found)) for key, found in differences.items() if found
        }

    def predict(self, model: Ensemble, columns: Columns) -> Predictions:
        """A model's predictions, among the saved one's classes: a fold may lack a rare one."""
        given = model.predictions.take(model.prediction_index(model.apply(columns)))
        if given.probabilities is None:
            return given
        places = np.array([self.target.class_index(name) for name in model.target.class_texts])
        probabilities = np.zeros((columns.n_rows, len(self.target.class_texts)))
        probabilities[:, places] = given.probabilities
        return Predictions(places[given.prediction], probabilities)

    def of_baseline(
        self, learner: Baseline, key: str, min_sensitivity: float | None
    ) -> tuple[Baseline, Figures]:
        """The learner with its setting chosen on the first fold's training rows, and its figures."""
        first = some(self.folds[0][0], self.baseline_rows)
        tuned_on = some(first, tuning.MOST_ROWS_TUNED_ON)
        n_folds = 3 if len(tuned_on) < tuning.FEW_ROWS_TUNED_ON else 1
        learner = self._tuned(learner, key, self._folds_within(tuned_on, n_folds))
        folds = [(some(fitted, self.baseline_rows), held) for fitted, held in self.folds]
        fits = [self._fit(learner, fitted) for fitted, _ in folds]
        by_fold = [fit(held) for fit, (_, held) in zip(fits, folds, strict=True)]
        if min_sensitivity is not None:
            inner = self._folds_within(first, n_folds) if len(folds) == 1 else []
            fits += [self._fit(learner, fitted) for fitted, _ in inner]
            seen = [self._standing(fit, fold) for fit, fold in zip(fits, folds + inner, strict=True)]
            for index, (one, (risk, events, _)) in enumerate(zip(by_fold, seen, strict=False)):
                # A fold's own held-out rows have no say in its cut-off.
                others = [held for _, _, held in seen[:index] + seen[index + 1 :]]
                held = HeldOut(*(np.concatenate(parts, axis=-1) for parts in zip(*others, strict=True)))
                cutoff = choose_cutoff(held, risk, events, None, min_sensitivity).value
                by_fold[index] = self._at_cutoff(one, cutoff)
        return learner, figures_of(self.pooled(by_fold))

    def _folds_within(self, rows: NDArray[Any], n_folds: int) -> list[Fold]:
        return [(rows[fitted], rows[held]) for fitted, held in baseline_folds(self.data.take(rows), n_folds)]

    def _fit(self, learner: Baseline, rows: NDArray[Any]) -> Callable[[NDArray[Any]], Predictions]:
        """Learn from the rows of these numbers, and return what predicts those of others."""
        predict = learner.fit(self.encoded[rows], self.data.outcome.take(rows), self.fit_weight[rows])
        return lambda others: predict(self.encoded[others])

    def _tuned(self, learner: Baseline, key: str, folds: Sequence[Fold]) -> Baseline:
        """With the setting that has the highest measure `key` on these folds. It stops when that falls."""
        best, reached = replace(learner, setting=learner.settings[0]), -np.inf
        for setting in learner.settings if len(learner.settings) > 1 else ():
            tried, found = replace(learner, setting=setting), 0.0
            for fitted, held in folds:
                scored = score_rows(self.data.take(held), self._fit(tried, fitted)(held))
                found += figures_of(scored)[key].estimate.value or 0.0
            if found < reached - len(folds) * tuning.CLEAR_LEAD:
                break
            if found > reached:
                best, reached = tried, found
        return best

    def _standing(self, fit: Callable[[Any], Any], fold: Fold) -> tuple[Any, Any, tuple[Any, ...]]:
        """A baseline's risks and events in training, and how its held-out rows stand among them."""
        (fitted, held), is_event = fold, self.data.outcome.y == self.target.event
        risk, held_risk = (fit(rows).probabilities[:, self.target.event] for rows in fold)
        events = self.fit_weight[fitted] * is_event[fitted]
        standing = standings(risk, events, held_risk, is_event[held])
        return risk, events, (standing, is_event[held], self.fit_weight[held], np.ones(len(held)))

    def _at_cutoff(self, predictions: Predictions, cutoff: float | None) -> Predictions:
        assert predictions.probabilities is not None
        return replace(self.target, cutoff=cutoff).predictions(predictions.probabilities)


def some(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _matching_cutoff(saved: Predictions, own: Predictions, data: Dataset) -> float:
    """The cut-off at which a fold's model flags most nearly the saved one's shares of each class.

    The same probability would not do: a leaf just over it in one tree is just under it in another.
    """
    assert own.probabilities is not None
    y, event, weight = data.outcome.y, data.outcome.target.event, data.relative_weight
    risks, rank = np.unique(-own.probabilities[:, event], return_inverse=True)
    distance = np.zeros(len(risks) + 1)
    for side in (y == event, y != event):
        shares = weight * side / (weight @ side or 1)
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
