"""The best whole points within a small budget. So few are too coarse to be had by rounding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import without_constant
from bitao.trainer.scorecard.effects import Effects
from bitao.trainer.tuning import scorecard as tuning


def points_within(effects: Effects, max_points: int) -> Reals:
    """Points that rise with risk, whose ranges add up to at most `max_points`.

    The worth of a point is fitted afterwards, so the best points are those that correlate most with the
    effects. They are found by local search from several roundings. Neutral bins are left to follow the rest.
    """
    search = _PointsSearch(effects, max_points)
    reach = search.ranges(effects.values).sum()
    starts = [np.zeros(effects.design.size)]
    if reach > 0:
        starts += [search.rounded(effects.values * (max_points / reach * more)) for more in tuning.STRETCHES]
    return max(map(search.improved, starts), key=search.worth)


class _PointsSearch:
    def __init__(self, effects: Effects, max_points: int) -> None:
        self._effects, self._max_points, self._spans = effects, max_points, effects.design.spans
        self._is_free = ~effects.is_neutral
        following = np.diag(self._is_free * 1.0)
        for layout, span in zip(effects.layouts, self._spans, strict=True):
            following[span, span] += np.outer(effects.is_neutral[span], layout.shares)
        self._gram = following.T @ without_constant(effects.gram) @ following
        self._moment = self._gram @ effects.values

    def ranges(self, points: Reals) -> Reals:
        return np.array([np.ptp(points[span][self._is_free[span]]) for span in self._spans])

    def worth(self, points: Reals) -> float:
        return float(_explained(points @ self._moment, points @ self._gram @ points))

    def rounded(self, values: Reals) -> Reals:
        """Rounding up from each tree's least value keeps every order. The cheapest points then go."""
        points = np.zeros(len(values))
        for span in self._spans:
            points[span] = np.rint(values[span] - values[span][self._is_free[span]].min() + 1e-9)
        while self.ranges(points).sum() > self._max_points:
            moves, _, widening = self._moves(points)
            points = max(points + moves[widening < 0], key=self.worth)
        return points

    def improved(self, points: Reals) -> Reals:
        """Make the best move, or the best two in different trees, for as long as that gains."""
        while True:
            moves, tree, widening = self._moves(points)
            moved = moves @ self._gram
            along, across = moves @ self._moment, moved @ moves.T
            squares = 2 * moved @ points + across.diagonal()
            worth = _explained(
                points @ self._moment + np.add.outer(along, along),
                points @ self._gram @ points + np.add.outer(squares, squares) + 2 * across,
            )
            spare = self._max_points - self.ranges(points).sum()
            worth[(np.add.outer(widening, widening) > spare) | np.equal.outer(tree, tree)] = 0
            first, second = np.unravel_index(worth.argmax(), worth.shape)
            if worth[first, second] <= self.worth(points) * (1 + 1e-7):
                return points
            points = points + moves[first] + moves[second]

    def _moves(self, points: Reals) -> tuple[Reals, NDArray[np.intp], Reals]:
        """Doing nothing, and each step of one bin or of all above some value; its tree; its cost in range."""
        moves, trees, widenings = [np.zeros((1, len(points)))], [-1], [0.0]
        for index, (layout, span) in enumerate(zip(self._effects.layouts, self._spans, strict=True)):
            own, is_free = points[span], self._is_free[span]
            above = own >= np.unique(own[is_free])[1:, None]
            steps = np.vstack([np.eye(len(own))[is_free], above & is_free])
            steps = np.vstack([steps, -steps])
            low, high = np.array(layout.order, np.intp).reshape(-1, 2).T
            steps = steps[((own + steps)[:, low] <= (own + steps)[:, high]).all(axis=1)]
            moves.append(np.zeros((len(steps), len(points))))
            moves[-1][:, span] = steps
            trees += [index] * len(steps)
            widenings += (np.ptp((own + steps)[:, is_free], axis=1) - np.ptp(own[is_free])).tolist()
        return np.vstack(moves), np.array(trees), np.array(widenings)


def _explained(product: Any, square: Any) -> Any:
    return np.maximum(product, 0) ** 2 / np.maximum(square, 1e-9)
