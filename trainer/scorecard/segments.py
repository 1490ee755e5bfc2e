"""The best few bins for one histogram, by dynamic programming."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import Codes
from bitao.trainer.tuning import scorecard as tuning


class Segments(NamedTuple):
    # Each cell's bin, and each bin's value.
    bins: Codes
    values: Reals
    # The log likelihood over that of no values at all, less the penalties.
    gain: float

    @property
    def turns(self) -> int:
        return int(np.count_nonzero(np.diff(np.sign(np.diff(self.values)))))


@dataclass(frozen=True, eq=False)
class Histogram:
    """For each cell: the sums of the gradient, of the curvature and of the weight."""

    moment: Reals
    curvature: Reals
    weight: Reals

    @property
    def means(self) -> Reals:
        return self.moment / (self.curvature + 1e-9)

    def take(self, cells: Codes | slice) -> "Histogram":
        return Histogram(self.moment[cells], self.curvature[cells], self.weight[cells])


@dataclass(frozen=True)
class Binner:
    """A bin must have `least_weight`, and gain `penalty` for each unit of the cost of its boundary."""

    least_weight: float
    penalty: float
    most_bins: int
    # More than one bin is wanted, even if it does not pay.
    must_cut: bool = False
    # What a thin bin between two others must gain besides. One at an end is where a rare risk lies.
    thin_penalty: float = 0.0

    def of_levels(self, histogram: Histogram) -> Segments:
        """The best groups of levels are ranges of their means."""
        order = np.argsort(histogram.means, kind="stable")
        found = self.freely(histogram.take(order), np.ones(len(order) - 1))
        return found._replace(bins=found.bins[np.argsort(order)])

    def in_order(self, histogram: Histogram, costs: Reals, direction: int) -> Segments:
        """Without a direction, a turn of the values must clearly pay, and each further one pay more."""
        if direction:
            return self._shaped(histogram, costs, direction, len(histogram.moment))
        free = self.freely(histogram, costs)
        if not free.turns:
            return free
        n_cells = len(histogram.moment)
        shapes = [(1, n_cells), (-1, n_cells)]
        if free.turns > 1:  # One peak, or one trough, at the middle of the highest or the lowest bin.
            ends = ((1, free.values.argmax()), (-1, free.values.argmin()))
            shapes += [(way, int(np.flatnonzero(free.bins == end).mean()) + 1) for way, end in ends]
        options = [free, *(self._shaped(histogram, costs, *shape) for shape in shapes)]
        turn = tuning.CLEAR_TURN + tuning.TURN_BINS * self.penalty
        return max(
            (one._replace(gain=one.gain - turn * one.turns**2) for one in options), key=lambda one: one.gain
        )

    def _shaped(self, histogram: Histogram, costs: Reals, direction: int, turn: int) -> Segments:
        """Values that go one way before the cell `turn`, and the other way from there."""
        means, curvature = histogram.means * direction, histogram.curvature + 1e-9
        fitted = np.concatenate(
            [_rising(means[:turn], curvature[:turn]), -_rising(-means[turn:], curvature[turn:])]
        )
        # Any bins made of whole pools of an isotonic fit are in its order.
        return self.freely(histogram, np.where(np.abs(np.diff(fitted)) > 1e-12, costs, np.inf))

    def freely(self, histogram: Histogram, costs: Reals) -> Segments:
        """In any shape. A boundary of infinite cost is never chosen."""
        allowed = np.flatnonzero(np.isfinite(costs))
        ends = np.concatenate([[0], allowed + 1, [len(costs) + 1]])
        totals = np.zeros((3, len(costs) + 2))
        np.cumsum([histogram.moment, histogram.curvature, histogram.weight], axis=1, out=totals[:, 1:])
        totals = totals[:, ends]
        moment, curvature, weight = totals[:, None, :] - totals[:, :, None]
        gains = np.where(weight >= self.least_weight, moment**2 / (2 * np.abs(curvature) + 1e-9), -np.inf)
        gains[1:-1] -= self.penalty * costs[allowed, None]
        gains[1:-1, 1:-1] -= self.thin_penalty * (weight[1:-1, 1:-1] < tuning.THIN_SHARE * weight[0, -1])
        gains[0, -1] = moment[0, -1] ** 2 / (2 * curvature[0, -1] + 1e-9)
        # For each number of bins: the best gain up to each end, and where the last of those bins starts.
        best, starts = [gains[0]], []
        for _ in range(1, min(self.most_bins, len(ends) - 1)):
            options = best[-1][:, None] + gains
            starts.append(options.argmax(axis=0))
            best.append(options.max(axis=0))
            if best[-1][-1] <= best[-2][-1] and len(best) > 3:
                break
        whole = np.array([one[-1] for one in best])
        first = int(self.must_cut and np.isfinite(whole[1:]).any())
        n_cuts, path = first + int(whole[first:].argmax()), [len(ends) - 1]
        for start in reversed(starts[:n_cuts]):
            path.insert(0, int(start[path[0]]))
        low, high = [0, *path[:-1]], path
        bins = np.repeat(np.arange(len(path)), ends[high] - ends[low])
        return Segments(bins, moment[low, high] / (curvature[low, high] + 1e-9), float(whole[n_cuts]))


def _rising(means: Reals, weight: Reals) -> Reals:
    return isotonic_regression(means, weights=weight).x if len(means) else means
