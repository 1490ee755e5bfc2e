"""The nearest points of a tree's leaves.

A leaf is a polytope in the numbers, times a set of levels for each text column; or several such, where its
path has cases. They are tried in the order of a cheap lower bound on their distance, so few need the solver.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

from bitao.model.conditions import Bounds, Condition, Plain, Presence, merge
from bitao.model.ensemble import Ensemble
from bitao.model.tree import conditions_to
from bitao.runtime.counterfactuals import polytope
from bitao.runtime.counterfactuals.goal import Room
from bitao.runtime.counterfactuals.polytope import Coordinate, Point
from bitao.runtime.counterfactuals.solver import GaveUp

_MOST_REGIONS = 400
# Dividing a leaf by its cases needs no solver, and takes about this share of the time.
_DIVIDING = 0.05


@dataclass(frozen=True)
class _Region:
    """What one leaf asks of one row. Until its cases are chosen, only its plain conditions are counted."""

    leaf: int
    conditions: Sequence[Condition]
    levels: Point
    axes: dict[int, Coordinate]
    lines: list[Bounds]
    # The cost of the new levels and of supplying values.
    fee: float
    # Values that may stay as they are, but can move only onto the axis given here.
    strays: dict[int, Coordinate]


class LeafFinder:
    def __init__(self, model: Ensemble, check_time: Callable[[], float]) -> None:
        self._model, self._check_time = model, check_time
        tree = model.tree
        self._conditions = cache(lambda leaf: conditions_to(tree, model.schema, int(tree.leaf_nodes[leaf])))

    def nearest_first(
        self, values: Mapping[int, float], leaves: Iterable[int], room: Room
    ) -> Iterator[Point]:
        """The changes that lead into each of these leaves, by rising distance."""
        self._check_time()
        asked = {leaf: self._conditions(leaf) for leaf in leaves}
        return _RowSearch(self._model, room, values).nearest_first(asked, self._check_time)


class _RowSearch:
    def __init__(self, model: Ensemble, room: Room, values: Mapping[int, float]) -> None:
        self._model, self._room, self._values = model, room, values

    def nearest_first(
        self, asked: Mapping[int, Sequence[Condition]], check_time: Callable[[], float]
    ) -> Iterator[Point]:
        queue: list[tuple[float, int, _Region, Point | None]] = []
        ticket, work, offered = count(), 0.0, set()

        def enqueue(region: _Region | None) -> None:
            bound = region.fee + polytope.least_cost(region.axes, region.lines) if region else math.inf
            if region and bound < math.inf:
                heapq.heappush(queue, (bound, next(ticket), region, None))

        for leaf, conditions in asked.items():
            enqueue(self._region(leaf, conditions))
        while queue:
            *_, region, changes = heapq.heappop(queue)
            if (key := tuple(region.conditions)) in offered:
                continue
            if changes is not None:
                offered.add(key)
                yield changes
                continue
            check_time()
            choice = next((one for one in region.conditions if not isinstance(one, Plain)), None)
            if (work := work + (_DIVIDING if choice else 1)) > _MOST_REGIONS:
                raise GaveUp(f"after {_MOST_REGIONS} regions")
            if choice:
                rest = [one for one in region.conditions if one is not choice]
                for case in choice.alternatives():
                    enqueue(self._region(region.leaf, merge([*rest, *case])))
            elif changes := self._solve(region, enqueue):
                heapq.heappush(
                    queue, (self._room.distance(self._values, changes), next(ticket), region, changes)
                )

    def _solve(self, region: _Region, enqueue: Callable[[_Region], None]) -> Point | None:
        """The changes to the region's nearest point; or None, having queued any parts to divide it in."""
        values = self._values
        settled = {**values, **region.levels}

        def arrives(point: Point) -> bool:
            if any(value in self._model.schema[index].missing_numbers for index, value in point.items()):
                return False
            return self._model.prediction_index_of(settled | point) == region.leaf

        for point in polytope.solutions(region.axes, region.lines):
            strays = {f: axis for f, axis in region.strays.items() if point[f] != axis.start}
            for feature, axis in strays.items():
                if not axis.allows(point[feature]):
                    rest = {other: stray for other, stray in region.strays.items() if other != feature}
                    down, up = axis.within(-math.inf, axis.start), axis.within(axis.start, math.inf)
                    for part in filter(None, (down, self._room.staying(feature, axis.start), up)):
                        enqueue(replace(region, axes=region.axes | {feature: part}, strays=rest))
                    return None
            staying = {f: self._room.staying(f, values[f]) for f in region.strays}
            if (
                tidy := polytope.tidied(region.axes | staying | strays, region.lines, point, arrives)
            ) is not None:
                return {index: new for index, new in (region.levels | tidy).items() if new != values[index]}
        return None

    def _region(self, leaf: int, asked: Sequence[Condition]) -> _Region | None:
        """None when the row plainly cannot get there."""
        conditions, values = [one for one in asked if isinstance(one, Plain)], self._values
        gaps = {f for condition in conditions for f in condition.features if math.isnan(values[f])}
        # Supplying any other gap would only add to the cost, and to the conditions that bind.
        supplied = gaps & {f for condition in conditions if not condition.missing for f in condition.features}
        gaps -= supplied
        binding = [condition for condition in conditions if gaps.isdisjoint(condition.features)]
        if any(isinstance(condition, Presence) and condition.missing for condition in binding):
            return None
        levels: Point = {}
        axes, strays, fee = {}, {}, 0.0
        for index in dict.fromkeys(f for condition in binding for f in condition.features):
            own, value = [condition for condition in binding if condition.features == (index,)], values[index]
            if self._model.schema[index].is_numeric:
                stay, move = self._axes(index, value, own)
                if stay and move:
                    low, high = min(move.low, stay.low), max(move.high, stay.high)
                    axes[index], strays[index] = replace(move, low=low, high=high, whole=False), move
                elif only := stay or move:
                    axes[index] = only
                else:
                    return None
                fee += index in supplied
            elif not _has_level(own, value):
                level = next((one for one in self._room.levels(index, value) if _has_level(own, one)), None)
                if level is None:
                    return None
                levels[index], fee = float(level), fee + self._room.cost(index, value, level)
        lines = [c for c in binding if isinstance(c, Bounds) and len(c.features) == 2]
        return _Region(leaf, asked, levels, axes, lines, fee, strays)

    def _axes(
        self, index: int, value: float, own: list[Plain]
    ) -> tuple[Coordinate | None, Coordinate | None]:
        """Where a number may be: its own value if that is no part of the second, and where it may move to."""
        low, high = polytope.interval(own)
        move = (anywhere := self._room.numbers(index, value)) and anywhere.within(low, high)
        is_apart = low <= value <= high and not (move and move.allows(value))
        return self._room.staying(index, value) if is_apart else None, move


def _has_level(conditions: list[Plain], code: float) -> bool:
    return code == code and all(condition.holds(code) for condition in conditions)
