"""The best whole points within a small budget. So few are too coarse to be had by rounding."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import without_constant
from bitao.trainer.scorecard.effects import Effects
from bitao.trainer.tuning import scorecard as tuning


def points_within(effects: Effects, max_points: int) -> list[Reals]:
    """Each tree's points: from 0, rising with risk, and with ranges that add up to at most `max_points`.

    The worth of a point is fitted afterwards, so the best points are those that correlate most with the
    effects. They are found by local search from several roundings.
    """
    search = _PointsSearch(effects, max_points)
    reach = search.reach(effects.values)
    starts = [np.zeros(effects.design.size)]
    if reach > 0:
        starts += [search.rounded(effects.values * (max_points / reach * more)) for more in tuning.STRETCHES]
    return [own - own.min() for own in effects.by_tree(max(map(search.improved, starts), key=search.worth))]


class _Moves(NamedTuple):
    """Changes to the points, each with the tree that it is in and what it adds to that tree's range."""

    steps: Reals
    tree: NDArray[np.intp]
    widening: Reals


class _PointsSearch:
    def __init__(self, effects: Effects, max_points: int) -> None:
        self._effects, self._max_points, self._spans = effects, max_points, effects.design.spans
        self._gram = without_constant(effects.gram)
        self._moment = self._gram @ effects.values
        # Most trees stay as they are from one move to the next.
        self._known: dict[tuple[int, bytes], _Moves] = {}

    def reach(self, points: Reals) -> float:
        return sum(np.ptp(points[span]) for span in self._spans)

    def worth(self, points: Reals) -> float:
        return float(_explained(points @ self._moment, points @ self._gram @ points))

    def rounded(self, values: Reals) -> Reals:
        """Rounding up from each tree's least value keeps every order. The cheapest points then go."""
        points = np.zeros(len(values))
        for index, span in enumerate(self._spans):
            points[span] = self._effects.settled(index, np.rint(values[span] - values[span].min() + 1e-6))
        while self.reach(points) > self._max_points:
            moves = self._moves(points)
            points = max(points + moves.steps[moves.widening < 0], key=self.worth)
        return points

    def improved(self, points: Reals) -> Reals:
        """Make the best move, or the best two in different trees, for as long as that gains."""
        while True:
            steps, tree, widening = self._moves(points)
            moved = steps @ self._gram
            along, across = steps @ self._moment, moved @ steps.T
            squares = 2 * moved @ points + across.diagonal()
            worth = _explained(
                points @ self._moment + np.add.outer(along, along),
                points @ self._gram @ points + np.add.outer(squares, squares) + 2 * across,
            )
            spare = self._max_points - self.reach(points)
            worth[(np.add.outer(widening, widening) > spare) | np.equal.outer(tree, tree)] = 0
            first, second = np.unravel_index(worth.argmax(), worth.shape)
            if worth[first, second] <= self.worth(points) * (1 + 1e-7):
                return points
            points = points + steps[first] + steps[second]

    def _moves(self, points: Reals) -> _Moves:
        """Those of every tree, and doing nothing."""
        moves = [_Moves(np.zeros((1, len(points))), np.array([-1]), np.zeros(1))]
        for index, span in enumerate(self._spans):
            if (key := (index, points[span].tobytes())) not in self._known:
                self._known[key] = self._moves_of(index, points[span])
            moves.append(self._known[key])
        return _Moves(*map(np.concatenate, zip(*moves, strict=True)))

    def _moves_of(self, index: int, own: Reals) -> _Moves:
        """A step of one bin, or of all the bins from some points up; and each rounding of the effects."""
        effects, span = self._effects, self._spans[index]
        steps = np.vstack([np.eye(len(own)), own >= np.unique(own)[1:, None]])
        values = effects.values[span] - effects.values[span].min()
        ranges = np.arange(max(np.ptp(own) - 1, 0), np.ptp(own) + 2)
        sizes = np.add.outer(ranges, [-0.3, 0, 0.3]).reshape(-1, 1).clip(0)
        roundings = np.rint(values / (values.max() or 1) * sizes + 1e-6)
        new = effects.settled(index, np.vstack([own + steps, own - steps, roundings]))
        low, high = np.array(effects.layouts[index].order, np.intp).reshape(-1, 2).T
        new = new[(new[:, low] <= new[:, high]).all(axis=1)]
        new = np.unique(new - new.min(axis=1, keepdims=True), axis=0)
        changes = np.zeros((len(new), effects.design.size))
        changes[:, span] = new - own
        return _Moves(changes, np.full(len(new), index), np.ptp(new, axis=1) - np.ptp(own))


def _explained(product: Any, square: Any) -> Any:
    return np.maximum(product, 0) ** 2 / np.maximum(square, 1e-9)
