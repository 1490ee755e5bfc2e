"""Means, rates and ratios over cells of rows, with intervals that allow for weights and groups.

A cell is one row, or the rows of a GROUP BY. Each interval comes from the rows' influences on the figure.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from bitao.intervals import Estimate, Z, wilson

# A number for each row: `[cells]` where a cell's rows agree, or else `[cells, terms]`, the factors of
# the terms that were summed. The first term is 1.
Quantity = NDArray[Any]
# With fewer rows on one side of a rate, Wilson's interval reaches too little towards that side.
_FEW = 30


class Figure(NamedTuple):
    """An estimate; and how much a unit of each row's weight moves it, by which two figures are paired."""

    estimate: Estimate = Estimate()
    influence: Quantity | None = None
    # How much too high it may be on average, as the largest of many figures is.
    optimism: float = 0.0


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Rows of one group, such as a patient's visits, are not independent. A cell lies in one group."""

    rows: NDArray[np.int64]
    # `[cells, terms]`: the sums of weight times term.
    sums: NDArray[np.float64]
    # `[cells, terms, terms]`: the sums of squared weight times two terms.
    products: NDArray[np.float64]
    groups: NDArray[np.intp] | None = None

    @classmethod
    def of_rows(cls, weight: NDArray[np.float64], groups: NDArray[np.intp] | None = None) -> WeightedSample:
        return cls(np.ones(len(weight), np.int64), weight[:, None], weight[:, None, None] ** 2, groups)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, kept: NDArray[Any]) -> WeightedSample:
        groups = None if self.groups is None else self.groups[kept]
        return WeightedSample(self.rows[kept], self.sums[kept], self.products[kept], groups)

    @property
    def weight(self) -> NDArray[np.float64]:
        return self.sums[:, 0]

    def times(self, factor: NDArray[np.float64]) -> WeightedSample:
        """With each cell's weights multiplied."""
        factor = factor[:, None]
        return replace(self, sums=self.sums * factor, products=self.products * factor[:, None] ** 2)

    def spread(self, values: Quantity | float) -> Quantity:
        """Any quantity as factors of the terms, so that it can be added to others."""
        if np.ndim(values) == 2:
            return np.asarray(values)
        factors = np.zeros(self.sums.shape)
        factors[:, 0] = values
        return factors

    def each(self, values: Quantity) -> NDArray[np.float64]:
        """Each cell's weighted sum."""
        return self.weight * values if values.ndim == 1 else np.einsum("bt,bt->b", self.sums, values)

    def total(self, values: Quantity) -> float:
        return float(self.each(values).sum())

    def average(self, values: Quantity) -> float:
        return self.total(values) / float(self.weight.sum())

    def step(self, values: Quantity) -> float:
        """The share of a positive total that one row holds: 1 over the effective number of rows."""
        total = self.total(values)
        return self._squares(values / total, values / total) if total > 0 else 1.0

    def covariance(self, first: Quantity, second: Quantity) -> float:
        """Of two figures, given their influences."""
        if self.groups is None:
            return self._squares(first, second)
        return float(np.bincount(self.groups, self.each(first)) @ np.bincount(self.groups, self.each(second)))

    def design_effect(self, influence: Quantity) -> float:
        """How many times a figure's variance is what it would be if the rows were independent."""
        alone = self._squares(influence, influence)
        return max(self.covariance(influence, influence) / alone, 1.0) if alone > 0 else 1.0

    def _squares(self, first: Quantity, second: Quantity) -> float:
        return float(np.einsum("bs,bst,bt->", self.spread(first), self.products, self.spread(second)))

    def reach(self, influence: Quantity, step: float = 0.0) -> float:
        """How far one end of an interval lies, if one more row could move the figure `step` that way.

        A few rows may by chance hold none of the kind that matters most, and then show too little spread.
        """
        units = self.rows.sum() if self.groups is None else np.count_nonzero(np.bincount(self.groups))
        if units < 2:
            return math.inf
        variance = max(self.covariance(influence, influence), 0.0) * units / (units - 1)
        return step + float(stdtrit(units - 1, 0.975)) * math.sqrt(variance + step**2)

    def rate(self, hits: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> Figure:
        """Wilson's interval, on as many independent rows as would be equally informative."""
        among = np.ones(len(self), bool) if among is None else among
        if not (total := self.total(among)) > 0:
            return Figure(Estimate(None, 0.0, 1.0))
        rate, rows = min(self.total(hits & among) / total, 1.0), 1 / self.step(among)
        influence = among * (hits - rate) / total
        if self.groups is not None and 0 < rate < 1:
            rows = min(rows, rate * (1 - rate) * (Z / (self.reach(influence) or 1e-100)) ** 2)
        elif self.groups is not None:
            # Rows that all agree cannot show how alike a group's rows are, so assume the worst.
            rows = 1 / self.covariance(among / total, among / total)
        if not rows:
            return Figure(Estimate(rate, 0.0, 1.0))
        # The margin keeps rounding from deciding a count that is exactly at the limit.
        down, up = (min(0.5 / rows, side) * (side * rows < _FEW - 1e-6) for side in (rate, 1 - rate))
        return Figure(Estimate(rate, wilson(rate - down, rows).low, wilson(rate + up, rows).high), influence)

    def mean(self, values: Quantity, limits: tuple[float, float] | None = None) -> Figure:
        """Student's interval. Given the least and the most that a row can be, it allows for half of each."""
        mean, total = self.average(values), float(self.weight.sum())
        influence = (self.spread(values) - self.spread(mean)) / total
        low, high = limits or (-math.inf, math.inf)
        share = self.step(np.ones(len(self))) / 2
        down, up = (self.reach(influence, share * abs(limit - mean)) for limit in limits or (mean, mean))
        return Figure(Estimate(mean, max(mean - down, low), min(mean + up, high)), influence)

    def skewed_mean(self, values: Quantity, squares: Quantity) -> Figure:
        """Student's interval, reaching further on the side of the longer tail."""
        mean, influence = self.average(values), self.mean(values).influence
        assert influence is not None
        deviation = values - self.spread(mean)
        second = self._squares(deviation, deviation)
        third = self._squares(deviation, squares - 2 * mean * values + self.spread(mean**2))
        tail = (
            2 * self.step(np.ones(len(self))) * third / second
            if second > 1e-12 * self._squares(values, values)
            else 0.0
        )
        down, up = (self.reach(influence, max(step, 0.0)) for step in (-tail, tail))
        return Figure(Estimate(mean, mean - down, mean + up), influence)

    def ratio(self, above: Quantity, below: Quantity, unseen: float = 0.5) -> Figure:
        """Of two positive totals, on the log scale. It allows for so many `unseen` rows more in the first."""
        top, bottom = self.total(above), self.total(below)
        if not (top > 0 and bottom > 0):
            return Figure(Estimate(0.0) if bottom > 0 else Estimate())
        relative, ratio = self.spread(above) / top - self.spread(below) / bottom, top / bottom
        down, up = self.reach(relative, self.step(below) / 2), self.reach(relative, unseen * self.step(above))
        high = ratio * math.exp(up) if up < 100 else None
        return Figure(Estimate(ratio, ratio * math.exp(-down), high), relative * ratio)

    def difference(self, first: Figure, second: Figure) -> Estimate:
        """The first less the second, on the same rows. It allows for half a most telling row more."""
        ours, theirs = first.estimate.value, second.estimate.value
        if ours is None or theirs is None or first.influence is None or second.influence is None:
            return Estimate(None if ours is None or theirs is None else ours - theirs)
        influence = self.spread(first.influence) - self.spread(second.influence)
        largest = float(np.abs(self.each(influence) / self.rows).max())
        reach = largest * self.reach(influence / largest, 0.5) if largest else 0.0
        gap = ours - theirs
        return Estimate(gap, gap - reach - first.optimism, gap + reach + second.optimism)


def linear(figure: Figure, factor: float, offset: float = 0.0) -> Figure:
    """`offset + factor * figure`."""
    value, *ends = (
        None if part is None else offset + factor * part for part in figure.estimate.to_dict().values()
    )
    influence = None if figure.influence is None else factor * figure.influence
    return Figure(Estimate(value, *(ends if factor > 0 else ends[::-1])), influence)


def reweighted(figure: Figure, factor: NDArray[np.float64]) -> Figure:
    """A figure of reweighted rows, with its influence for a unit of their first weight."""
    return figure if figure.influence is None else figure._replace(influence=(figure.influence.T * factor).T)


def root(figure: Figure) -> Figure:
    value, *ends = (None if part is None else math.sqrt(part) for part in figure.estimate.to_dict().values())
    return Figure(
        Estimate(value, *ends),
        figure.influence / (2 * value) if value and figure.influence is not None else None,
    )
