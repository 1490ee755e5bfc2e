"""From trees and labelled rows to whole points, for training and refitting alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, Option
from bitao.model.ensemble import add_points
from bitao.model.links import MAX_POINTS, MAX_POINTS_RANGE, OddsLink, StepLink
from bitao.model.schema import Schema
from bitao.model.tree import Tree
from bitao.trainer.jobs import one_blas_thread
from bitao.trainer.losses.loss import Loss, Reals
from bitao.trainer.scorecard.sums import Approximation, Sum, TreeTerm, leaf_order
from bitao.trainer.tuning import scorecard as tuning

Points = list[NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
class Effects:
    """What each leaf adds to the log odds or to the value. In each tree the commonest path adds nothing."""

    loss: Loss
    values: list[Reals]
    orders: list[list[tuple[int, int]]]
    # The cells of rows, whose mean prediction must be `mean`.
    leaves: NDArray[np.int32]
    weight: Reals
    mean: float
    # The standard deviation of the cells' values.
    spread: float
    shift: float = 0.0

    def shifted(self, score: float) -> "Effects":
        return replace(self, shift=score)

    def in_points(self, scale: OddsLink | StepLink | None) -> tuple[Points, int, OddsLink | StepLink]:
        """Each leaf's points and the base. A step is chosen if none is given, and widened if it must be."""
        if isinstance(scale, OddsLink):
            per_point = -math.log(2) / scale.points_to_double
            found = self._rounded(per_point, -math.log(scale.base_odds) - per_point * scale.base_score)
            if found is None:
                limits = f"{MAX_POINTS_RANGE:,} apart, or beyond {MAX_POINTS:,}"
                raise BitaoError(
                    f"On this scale the totals would be over {limits}. Lower ",
                    Option("points_to_double"),
                    ".",
                )
            return *found, scale
        first = (
            scale.step if scale else max(self.spread / tuning.STEPS_PER_SPREAD, abs(self.mean) * 1e-8) or 1.0
        )
        return next(
            (*found, StepLink(step)) for step in _short_steps(first) if (found := self._rounded(step, 0.0))
        )

    def _rounded(self, per_point: float, at_zero: float) -> tuple[Points, int] | None:
        """None if the totals are past what a scorecard holds."""
        points = [np.rint(values / per_point) for values in self.values]
        if not (reach := sum(np.ptp(own) for own in points)) < MAX_POINTS_RANGE:
            return None
        for own, order in zip(points, self.orders, strict=True):
            # Leaves that a constraint made equal may differ in their last bits, and so round apart.
            while broken := [(low, high) for low, high in order if (own[low] - own[high]) * per_point > 0]:
                own[broken[0][1]] = own[broken[0][0]]
        added = add_points(points, 0, self.leaves)
        base = (self._constant(added * per_point) + self.shift - at_zero) / per_point
        return (
            ([own.astype(np.int64) for own in points], round(base))
            if abs(base) + reach < MAX_POINTS
            else None
        )

    def _constant(self, scores: Reals) -> float:
        """What to add to every score, for the mean prediction to be right."""
        low, high = self.loss.link(self.mean) - scores.max(), self.loss.link(self.mean) - scores.min()
        for _ in range(30):
            middle = low / 2 + high / 2
            is_low = np.average(self.loss.mean(scores + middle), weights=self.weight) < self.mean
            low, high = (middle, high) if is_low else (low, middle)
        return float(low / 2 + high / 2)


def fit_effects(
    loss: Loss,
    trees: Sequence[Tree],
    schema: Schema,
    directions: dict[int, int],
    leaves: NDArray[np.int32],
    y: Reals,
    weight: Reals,
    rows: NDArray[Any],
) -> Effects:
    """`leaves` is `[cells, trees]`, and `y` each cell's share of events or its mean value."""
    mean = float(np.average(y, weights=weight))
    cell = np.zeros(len(y), np.int64)
    for tree, reached in zip(trees, leaves.T, strict=True):
        cell = cell * tree.n_leaves + reached
        if cell.max() > 2**40:
            cell = np.unique(cell, return_inverse=True)[1]
    _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
    rows, weight, total = (
        np.bincount(cell, part).astype(np.float64) for part in (rows, weight, weight * (y - mean))
    )
    leaves = leaves[first]
    offset = total / np.maximum(weight, 1e-300)
    largest = float(np.abs(offset).max()) or 1.0
    spread = math.sqrt(np.average((offset / largest) ** 2, weights=weight)) * largest * bool(trees)
    # Log odds have a scale of their own, and values get one, so that no tolerance has a unit.
    centre, unit = (0.0, 1.0) if loss.name == "log" else (mean, spread or 1.0)
    orders = [leaf_order(tree, schema, directions) for tree in trees]
    terms = [
        TreeTerm(tree.right, tree.leaf_nodes[reached], weight, order)
        for tree, reached, order in zip(trees, leaves.T, orders, strict=True)
    ]
    with one_blas_thread():
        found = Sum.of(Approximation.flat(loss, (mean - centre + offset) / unit, weight), terms).converged()
    values = []
    for tree, term, reached in zip(trees, terms, leaves.T, strict=True):
        own = found.leaf_values(term) * unit
        values.append(own - own[_commonest_leaf(tree, np.bincount(reached, rows, tree.n_leaves))])
    return Effects(loss, values, orders, leaves, weight, mean, spread)


def _commonest_leaf(tree: Tree, leaf_rows: NDArray[Any]) -> int:
    """The leaf reached by always taking the side with more rows, as the table of points does."""
    rows, node = tree.sum_up(leaf_rows), 0
    while tree.left[node] >= 0:
        node = max(tree.left[node], tree.right[node], key=rows.__getitem__)
    return int(tree.leaf_number[node])


def _short_steps(near: float) -> Iterator[float]:
    """1, 2 and 5 times the powers of ten, rising from the last that is not above `near`."""
    steps = (
        float(f"{digit}e{power}") for power in count(math.floor(math.log10(near)) - 1) for digit in (1, 2, 5)
    )
    return (step for step, above in pairwise(steps) if above > near)
