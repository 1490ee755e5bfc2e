"""The outcomes that a scorecard is fitted to, and what they say about any scores.

A score is a log of odds, of a rate or of a hazard, or else a standardised value. Gradients and gains are
those of the log likelihood, so one bar for evidence serves every kind of outcome.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bitao.model.statistics import Totals
from bitao.model.target import Target
from bitao.trainer.losses.loss import Loss, Reals
from bitao.trainer.losses.rates import require_events
from bitao.trainer.tuning import scorecard as tuning


@dataclass(frozen=True, eq=False)
class Observed:
    """An entry for each row, or for each cell of rows that share all their bins."""

    loss: Loss
    # The share of events, the mean or the rate, less `centre` and over `unit`.
    y: Reals
    # A weight of 1 counts as one row.
    weight: Reals
    # The weight times any exposure.
    exposed: Reals
    # The standard deviation of `y` within a cell.
    scatter: Reals
    centre: float = 0.0
    unit: float = 1.0
    # What to add to every score, where the rows are a sample by class of the population.
    shift: float = 0.0

    _by_entry: ClassVar[tuple[str, ...]] = ("y", "weight", "exposed", "scatter")

    @staticmethod
    def of(
        loss: Loss,
        totals: Totals,
        target: Target,
        duration: Reals | None = None,
        horizon: float | None = None,
    ) -> "Observed":
        """`totals` are as `Totals.of_rows` makes them."""
        weight, none = totals.weight, np.zeros(len(totals.weight))
        if totals.classes is not None:
            return Observed(loss, (totals.classes == target.event).astype(np.float64), weight, weight, none)
        exposed = totals.sums.get("we", weight)
        y, squares = (totals.sums[name] / np.maximum(exposed, 1e-300) for name in ("wy", "wyy"))
        if duration is not None and horizon is not None:
            times, rank = np.unique(duration, return_inverse=True)
            passed = int(np.searchsorted(times, horizon, "right"))
            return FollowUp(loss, y, weight, weight, none, time_rank=rank, times_passed=passed)
        scatter = np.sqrt(np.maximum(squares - y * y, 0)) * (totals.rows > 1)
        mean = float(np.average(y, weights=exposed))
        if loss.power:
            require_events(y * exposed, target.name)
            relative = exposed * (weight.sum() / exposed.sum())
            return Observed(loss, y / mean, weight, relative, scatter / mean, unit=mean)
        deviation = np.hypot(y - mean, scatter) if np.ptp(y) or scatter.any() else none
        largest = float(deviation.max()) or 1.0
        unit = float(np.sqrt(np.average((deviation / largest) ** 2, weights=weight))) * largest or 1.0
        return Observed(loss, (y - mean) / unit, weight, weight, scatter / unit, totals.centre + mean, unit)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def flat(self) -> Reals:
        """The scores of a model that knows nothing of the rows."""
        return np.full(len(self), self.loss.link(np.average(self.y, weights=self.exposed)))

    def take(self, rows: NDArray[Any] | slice, factor: Any = 1.0) -> Self:
        """Some of the entries, with their weights multiplied."""
        own: dict[str, Any] = {name: getattr(self, name)[rows] for name in self._by_entry}
        return replace(self, **own | {name: own[name] * factor for name in ("weight", "exposed")})

    def noise(self, score: Reals, freedom: float = 0.0) -> float:
        """How many of the loss's units make one of log likelihood, after fitting so many parameters."""
        if self.loss.name == "log":
            return 1.0
        gradient, curvature = self.loss.newton(self.y, score)
        within = self.loss.newton(self.y + self.scatter, score)[0] - gradient
        squares = np.average((gradient**2 + within**2) / curvature, weights=self.exposed)
        return max(float(squares) / max(1 - freedom / self.weight.sum(), 0.1), tuning.LEAST_NOISE)

    def newton(self, score: Reals, noise: float) -> tuple[Reals, Reals]:
        """The gradient of each entry's log likelihood, and its curvature."""
        gradient, curvature = self.loss.newton(self.y, score)
        weight = self.exposed / noise
        return gradient * weight, np.maximum(curvature, 1e-9) * weight

    def shortened(self, step: Reals) -> Reals:
        """A long Newton step overshoots where events are rare. One for squared error is exact."""
        return step if self.loss.name == "squared" else step.clip(-tuning.LONGEST_STEP, tuning.LONGEST_STEP)

    def expected(self, score: Reals) -> "Observed":
        """The same entries, with what these scores predict in place of what happened."""
        return replace(self, y=self.loss.mean(score))

    def level(self, score: Reals) -> float:
        """What to add to every score for the mean prediction to be the observed mean."""
        mean = np.average(self.y, weights=self.exposed)
        if self.loss.name != "log":
            predicted = np.average(self.loss.mean(score), weights=self.exposed)
            return float(self.loss.link(mean) - self.loss.link(predicted))
        distinct, place = np.unique(score, return_inverse=True)
        weight = np.bincount(place, self.exposed)
        low, high = self.flat[0] - distinct[-1], self.flat[0] - distinct[0]
        for _ in range(50):
            middle = low / 2 + high / 2
            is_low = self.loss.mean(distinct + middle) @ weight < mean * weight.sum()
            low, high = (middle, high) if is_low else (low, middle)
        return float(low / 2 + high / 2 + self.shift)


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowUp(Observed):
    """Times to an event, under Cox's model: events are counts, and Breslow's baseline is their exposure."""

    # Each entry's place among the distinct times, and how many of those are within the horizon.
    time_rank: NDArray[np.intp]
    times_passed: int

    _by_entry = (*Observed._by_entry, "time_rank")

    @cached_property
    def flat(self) -> Reals:
        return np.zeros(len(self))

    def noise(self, score: Reals, freedom: float = 0.0) -> float:
        return 2.0  # A deviance is twice a log likelihood.

    def newton(self, score: Reals, noise: float) -> tuple[Reals, Reals]:
        events = self._baseline(score)[self.time_rank + 1] * self.loss.mean(score)
        weight = self.weight * (2 / noise)
        return (self.y - events) * weight, np.maximum(events, 1e-9) * weight

    def expected(self, score: Reals) -> Observed:
        exposed = self.weight * np.maximum(self._baseline(score)[self.time_rank + 1], 1e-9)
        return Observed(self.loss, self.loss.mean(score), self.weight, exposed, self.scatter)

    def level(self, score: Reals) -> float:
        """What to add to every score to make it the log of the cumulative hazard by the horizon."""
        baseline = self._baseline(score)
        # With no event by then, it is as if half of the first had happened.
        return float(np.log(baseline[: self.times_passed + 1][-1] or baseline[baseline > 0][0] / 2))

    def _baseline(self, score: Reals) -> Reals:
        """The cumulative hazard of a score of 0: before the first time, and then by each."""
        events = np.bincount(self.time_rank, self.weight * self.y)
        followed = np.bincount(self.time_rank, self.weight * self.loss.mean(score))[::-1].cumsum()[::-1]
        return np.append(0.0, (events / np.maximum(followed, 1e-300)).cumsum())
