"""What a user would otherwise fit: scikit-learn's CART, a linear model, and boosting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, linear_model, tree

from bitao.data.outcome import Outcome
from bitao.model.schema import Schema
from bitao.model.survival import risk_sets
from bitao.model.target import Predictions
from bitao.trainer.tuning import score as tuning

Matrix = NDArray[np.float64]
# Gives a probability for each class that it saw, or a mean.
Predict = Callable[[Matrix], Matrix]
# CART takes values within 1e-7 for equal, and sums in 32 bits, so a column is stretched to about this size.
_SPAN = 1e9


@dataclass(frozen=True)
class Baseline:
    """A learner with at most one `setting` to choose. Subclasses say how it sees the columns, and fits."""

    task: Outcome
    schema: Schema
    is_median: bool = False
    most_leaves: int | None = None
    setting: float = 0

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def settings(self) -> Sequence[float]:
        """From the plainest model up."""
        return (0,)

    def _fit(self, encoded: Matrix, y: NDArray[Any], weight: Matrix) -> Predict:
        raise NotImplementedError

    @property
    def power(self) -> float | None:
        return 1.0 if self.task.horizon is not None else self.task.power

    def fit(self, encoded: Matrix, outcome: Outcome, weight: Matrix) -> Callable[[Matrix], Predictions]:
        """Learn from encoded rows, and return what predicts others."""
        kept, target = weight > 0, outcome.target
        encoded, outcome, weight = encoded[kept], outcome.take(kept), weight[kept] / weight[kept].mean()
        if target.classes is not None:
            seen, labels = np.unique(outcome.y, return_inverse=True)
            predict = self._fit(encoded, labels, weight) if len(seen) > 1 else lambda X: np.ones((len(X), 1))

            def classify(others: Matrix) -> Predictions:
                probabilities = np.zeros((len(others), len(target.class_texts)))
                probabilities[:, seen] = predict(others)
                return target.predictions(probabilities)

            return classify
        if self.task.horizon is None:
            mean = self._fit_mean(encoded, outcome.y, weight, outcome.exposure)
            shift = np.median(outcome.y - mean(encoded)) if self.is_median else 0.0
            return lambda others: Predictions(mean(others) + shift)
        # Proportional hazards: the events are Poisson counts, exposed to the cumulative hazard of all rows.
        assert outcome.duration is not None
        times, events, followed = risk_sets(outcome.duration, outcome.y, weight)
        hazard = np.append(0.0, (events / followed).cumsum())
        exposure, by_horizon = (
            hazard[np.searchsorted(times, at, "right")] for at in (outcome.duration, self.task.horizon)
        )
        ratio = self._fit_mean(encoded, outcome.y, weight, exposure)
        return lambda others: Predictions(-np.expm1(-ratio(others) * by_horizon))

    def _fit_mean(self, encoded: Matrix, y: NDArray[Any], weight: Matrix, exposure: Matrix | None) -> Predict:
        """The learner sees a target near 1 in size, so that no penalty or tolerance has a unit."""
        if exposure is not None:
            kept = exposure > 0
            encoded, y, weight = encoded[kept], y[kept] / exposure[kept], (weight * exposure)[kept]
        mean = float(np.average(y, weights=weight))
        centre = mean if self.power is None else 0.0
        if not (unit := float(np.average(np.abs(y - centre), weights=weight))):
            return lambda others: np.full(len(others), mean)
        predict = self._fit(encoded, (y - centre) / unit, weight / weight.mean())
        return lambda others: centre + unit * predict(others)


def width(schema: Schema) -> int:
    """The number of columns, once levels are indicators."""
    return sum(
        1 if f.is_numeric or f.ordered else min(len(f.levels or ()), tuning.INDICATORS) for f in schema
    )


def _preparation(schema: Schema, encoded: Matrix, as_indicators: bool) -> tuple[Predict, NDArray[np.bool_]]:
    """Numbers are brought to one size, and levels cut to the commonest. Also says which are levels."""
    parts: list[Predict] = []
    is_level: list[bool] = []
    for index, feature in enumerate(schema):
        column = encoded[:, index]
        present = column[~np.isnan(column)]
        if feature.levels is not None and not feature.ordered:
            codes, rows = np.unique(np.nan_to_num(column, nan=-2), return_counts=True)
            common = codes[np.argsort(-rows, kind="stable")[: tuning.INDICATORS]]
            parts.append(_of_levels(index, common, as_indicators))
            is_level += [True] * (len(common) if as_indicators else 1)
        elif len(present):
            parts.append(_of_number(index, present))
            is_level.append(False)
    parts = parts or [lambda rows: np.zeros(len(rows))]
    # Column by column in memory, as the learners read it.
    return lambda rows: np.vstack([part(rows) for part in parts], dtype=float).T, np.array(
        is_level or [False]
    )


def _of_levels(index: int, common: Matrix, as_indicators: bool) -> Predict:
    def prepared(encoded: Matrix) -> Matrix:
        matches = np.nan_to_num(encoded[:, index], nan=-2) == common[:, None]
        return matches if as_indicators else np.where(matches.any(axis=0), matches.argmax(axis=0), np.nan)

    return prepared


def _of_number(index: int, present: Matrix) -> Predict:
    low, middle, high = np.quantile(present, [0, 0.5, 1], method="lower")
    spread = max(high / 2 - middle / 2, middle / 2 - low / 2) or 1.0
    return lambda encoded: (np.clip(encoded[:, index], low, high) / 2 - middle / 2) / spread * _SPAN


class Cart(Baseline):
    @property
    def name(self) -> str:
        return f"CART of up to {self.setting:,} leaves"

    @property
    def settings(self) -> Sequence[float]:
        return sorted({min(size, max(self.most_leaves or size, 2)) for size in tuning.CART_SIZES})

    def _fit(self, encoded: Matrix, y: NDArray[Any], weight: Matrix) -> Predict:
        prepare, _ = _preparation(self.schema, encoded, as_indicators=True)
        # Many classes, or few rows, would leave no room for a leaf of each.
        least = min(tuning.BASELINE_LEAF, len(y) // (4 * int(self.setting)) + 1)
        shared = {"max_leaf_nodes": int(self.setting), "min_samples_leaf": least, "random_state": 0}
        if self.task.target.classes is None:
            criterion = "squared_error" if self.power is None else "poisson"
            fitted = tree.DecisionTreeRegressor(criterion=criterion, **shared).fit(
                prepare(encoded), y, weight
            )
            return lambda rows: fitted.predict(prepare(rows))
        fitted = tree.DecisionTreeClassifier(criterion="entropy", **shared).fit(prepare(encoded), y, weight)
        # One more row of the overall mix keeps a pure leaf from claiming certainty.
        shares, rows = fitted.tree_.value[:, 0], fitted.tree_.n_node_samples[:, None]
        smoothed = (shares * rows + shares[0]) / (rows + 1)
        return lambda others: smoothed[fitted.apply(prepare(others))]


class Linear(Baseline):
    @property
    def name(self) -> str:
        if self.task.horizon is not None:
            return "proportional hazards"
        names = {None: "linear", 1.0: "Poisson", 2.0: "gamma"}
        return f"{'logistic' if self.task.target.classes else names.get(self.power, 'Tweedie')} regression"

    @property
    def settings(self) -> Sequence[float]:
        return tuning.PENALTIES

    def _fit(self, encoded: Matrix, y: NDArray[Any], weight: Matrix) -> Predict:
        prepare, is_level = _preparation(self.schema, encoded, as_indicators=True)
        table = prepare(encoded)
        has_missing = np.isnan(table.sum(axis=0))

        def filled(table: Matrix) -> Matrix:
            """A missing value is the median, and a flag."""
            is_missing = np.isnan(table)
            table[is_missing] = 0
            return np.hstack([table, is_missing[:, has_missing]]) if has_missing.any() else table

        table = filled(table)
        is_flag = np.append(is_level, has_missing[has_missing])
        centre, deviation = table.mean(axis=0), table.std(axis=0)
        scale = np.where(is_flag | (deviation == 0), 0.5, deviation)
        table -= centre
        table /= scale

        def standardised(rows: Matrix) -> Matrix:
            return (filled(prepare(rows)) - centre) / scale

        if self.task.target.classes is not None:
            fitted = linear_model.LogisticRegression(C=1 / self.setting).fit(table, y, weight)
            return lambda rows: fitted.predict_proba(standardised(rows))
        if self.power is None:
            fitted = linear_model.Ridge(alpha=self.setting)
        else:
            fitted = linear_model.TweedieRegressor(power=self.power, link="log", alpha=self.setting / len(y))
        fitted.fit(table, y, weight)
        return lambda rows: fitted.predict(standardised(rows))


class Boosting(Baseline):
    @property
    def name(self) -> str:
        return "gradient boosting"

    @property
    def settings(self) -> Sequence[float]:
        return tuple(tuning.BOOSTING_RATES)

    def _fit(self, encoded: Matrix, y: NDArray[Any], weight: Matrix) -> Predict:
        prepare, is_level = _preparation(self.schema, encoded, as_indicators=False)
        n_classes = len(self.task.target.class_texts)
        trees = tuning.BOOSTED_TREES * np.clip(len(y) / tuning.ENOUGH_ROWS, 1, 3)
        rounds = int(np.clip(trees / max(n_classes, 1), tuning.FEWEST_ROUNDS, tuning.MOST_ROUNDS))
        shared = {
            "max_iter": rounds,
            "learning_rate": tuning.BOOSTING_RATES[int(self.setting)] * (tuning.MOST_ROUNDS / rounds) ** 0.7,
            "max_leaf_nodes": int(self.setting),
            "min_samples_leaf": min(tuning.BASELINE_LEAF, len(y) // 10 + 1),
            "l2_regularization": 1.0,
            "categorical_features": is_level,
            "early_stopping": False,
            "random_state": 0,
        }
        given = None if (weight == weight[0]).all() else weight
        if n_classes:
            fitted = ensemble.HistGradientBoostingClassifier(**shared).fit(prepare(encoded), y, given)
            return lambda rows: fitted.predict_proba(prepare(rows))
        losses = {None: "absolute_error" if self.is_median else "squared_error", 2.0: "gamma"}
        fitted = ensemble.HistGradientBoostingRegressor(loss=losses.get(self.power, "poisson"), **shared)
        fitted.fit(prepare(encoded), y, given)
        return lambda rows: fitted.predict(prepare(rows))


class Constant(Baseline):
    """No rule at all, for numbers."""

    @property
    def name(self) -> str:
        return "one prediction for all"

    def _fit(self, encoded: Matrix, y: NDArray[Any], weight: Matrix) -> Predict:
        return lambda rows: np.full(len(rows), np.average(y, weights=weight))
