"""The set of rows that reaches each node, and which leaves meet as one feature rises.

A row whose one feature rises passes through a chain of leaves, each meeting the next on the line of their
lowest common ancestor. So a tree's effect is monotone exactly when every two leaves that meet are in order.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from bitao.explanation.inequalities import Inequality, combined, inequality, is_feasible
from bitao.model.bin_trees import is_at_special_code
from bitao.model.conditions import Condition, Levels, Plain, Presence
from bitao.model.schema import Schema
from bitao.model.splits import Line, lines_of
from bitao.model.tree import Tree


class Region(NamedTuple):
    """What a path demands. Sets are bit masks."""

    # The features that must be present, and those that must be missing.
    present: int
    absent: int
    # For each categorical feature, the levels allowed if it is present. The bit after the last is "unseen".
    levels: dict[int, int]
    # Each inequality holds if all the features in its mask are present.
    limits: tuple[tuple[int, Inequality], ...]
    # Of each of these sets of regions, a row must lie in one.
    choices: tuple[tuple["Region", ...], ...] = ()

    def __and__(self, other: "Region") -> "Region":
        levels = self.levels or other.levels
        if self.levels and other.levels:
            levels = self.levels | {f: codes & self.levels.get(f, -1) for f, codes in other.levels.items()}
        present, absent = self.present | other.present, self.absent | other.absent
        return Region(present, absent, levels, self.limits + other.limits, self.choices + other.choices)

    def with_limits(self, change: Callable[[Inequality], Inequality]) -> "Region":
        limits = tuple((features, change(limit)) for features, limit in self.limits)
        choices = tuple(tuple(one.with_limits(change) for one in choice) for choice in self.choices)
        return Region(self.present, self.absent, self.levels, limits, choices)

    def system(self, present: int) -> list[Inequality] | None:
        """The inequalities left when just these features are present; None if that cannot be."""
        if present & self.absent or any(present >> f & 1 for f, codes in self.levels.items() if not codes):
            return None
        return [limit for features, limit in self.limits if not features & ~present]

    def pieces(self) -> Iterator["Region"]:
        """Regions without choices that together make up this one. None is empty."""
        if (region := self._narrowed()) is None or not region._is_feasible():
            return
        if not region.choices:
            yield region
            return
        # Settling the narrowest choice first finds a contradiction before the choices multiply.
        settled = region._replace(choices=())
        narrowest, *others = sorted(
            (tuple(one for one in choice if (settled & one)._is_feasible()) for choice in region.choices),
            key=len,
        )
        for one in narrowest:
            yield from (settled & one)._replace(choices=tuple(others)).pieces()

    def _is_feasible(self) -> bool:
        """Choices aside. A feature that may be missing is best so, since that lifts its limits."""
        system = self.system(self.present)
        return system is not None and is_feasible(system)

    def _narrowed(self) -> "Region | None":
        """Without the options that disagree on what is missing, and with each choice of one option made."""
        region = self
        while True:
            choices = [
                tuple(
                    one for one in choice if not (one.present & region.absent or one.absent & region.present)
                )
                for choice in region.choices
            ]
            if not all(choices):
                return None
            made = [choice[0] for choice in choices if len(choice) == 1]
            region = reduce(and_, made, region._replace(choices=tuple(c for c in choices if len(c) > 1)))
            if not made:
                return region

    def any_piece(self) -> "Region | None":
        """One of its pieces, with as few missing values as can be had quickly; None if it is empty."""
        # Most regions hold a row with all its values, and asking for one spares the choices of stand-ins.
        if self.choices and (
            whole := next(self._replace(present=self.present | ~self.absent).pieces(), None)
        ):
            return whole
        return next(self.pieces(), None)

    def is_empty(self) -> bool:
        return self.any_piece() is None

    def needs_missing_value(self) -> bool:
        """Whether no row of the region has a value in every feature."""
        return next(self._replace(present=-1).pieces(), None) is None


EVERYWHERE = Region(0, 0, {}, ())


def region_of(condition: Condition, schema: Schema) -> Region:
    """The rows that meet a condition."""
    options = [reduce(and_, (_plain(part, schema) for part in parts)) for parts in condition.alternatives()]
    return options[0] if len(options) == 1 else EVERYWHERE._replace(choices=(tuple(options),))


def _plain(condition: Plain, schema: Schema) -> Region:
    features = sum(1 << int(feature) for feature in condition.features)
    present, first = 0 if condition.missing else features, int(condition.features[0])
    if isinstance(condition, Presence):
        return Region(present, features if condition.missing else 0, {}, ())
    if isinstance(condition, Levels):
        unseen = condition.unseen << len(schema[first].levels or ())
        return Region(present, 0, {first: unseen | sum(1 << int(code) for code in condition.codes)}, ())
    limits = [
        inequality(condition.features, [sign * w for w in condition.weights], sign * end, strict=sign > 0)
        for sign, end in ((-1.0, condition.low), (1.0, condition.high))
        if math.isfinite(end)
    ]
    return Region(present, 0, {}, tuple((features, limit) for limit in limits))


class Regions:
    """A tree's regions, worked out as they are needed and then remembered."""

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self.tree, self.schema = tree, schema
        self.parent, self.right, self.leaf = (
            tree.parent.tolist(),
            tree.right.tolist(),
            tree.leaf_number.tolist(),
        )
        self._steps: dict[int, Region] = {}
        self._borders: dict[tuple[int, Line, int], Border] = {}

    def step(self, node: int) -> Region:
        """What a node's parent demands of the rows that it sends there."""
        if node not in self._steps:
            parent = self.parent[node]
            condition = self.tree.nodes[parent].side(node == parent + 1, self.schema)
            self._steps[node] = region_of(condition, self.schema)
        return self._steps[node]

    def region(self, node: int) -> Region:
        region = EVERYWHERE
        while node > 0:
            region, node = self.step(node) & region, self.parent[node]
        return region

    def disorders(self, values: Sequence[float], directions: dict[int, int]) -> Iterator[tuple[int, int]]:
        """Pairs of leaves that meet, of which the first should be no higher than the second, and is."""
        for _, under, over, order in self.disordered_nodes(values, directions):
            first, second = (under, over)[::order]
            yield self.leaf[first], self.leaf[second]

    def disordered_nodes(
        self, values: Sequence[float], directions: dict[int, int]
    ) -> Iterator[tuple["Border", int, int, int]]:
        """The same as a border, the nodes under and over it, and 1 if `over` should be the higher, or -1."""
        least, most = self._extremes(values)
        for fork, line, feature, weight in self._crossings(directions):
            children = fork + 1, self.right[fork]
            # The left of a node's own line is its left child. A line within a split can lead either way.
            pending = [children] if line is self.tree.nodes[fork] else [children, children[::-1]]
            order = 1 if (weight > 0) == (directions[feature] > 0) else -1
            while pending:
                under, over = pending.pop()
                first, second = (under, over)[::order]
                if most[first] <= least[second] or not self._border(fork, line, feature).meets(under, over):
                    continue
                if self.leaf[first] >= 0 and self.leaf[second] >= 0:
                    yield self._border(fork, line, feature), under, over, order
                    continue
                if self.leaf[first] < 0 and most[first] - least[first] >= most[second] - least[second]:
                    halves = [(first + 1, second), (self.right[first], second)]
                else:
                    halves = [(first, second + 1), (first, self.right[second])]
                pending += [(pair[::order][0], pair[::order][1]) for pair in halves]

    def _crossings(self, features: Container[int]) -> Iterator[tuple[int, Line, int, float]]:
        for fork, node in enumerate(self.tree.nodes):
            for line in lines_of(node):
                for feature, weight in zip(line.features, line.weights, strict=True):
                    if feature in features and not is_at_special_code(line, self.schema):
                        yield fork, line, feature, weight

    def _border(self, fork: int, line: Line, feature: int) -> "Border":
        if (fork, line, feature) not in self._borders:
            self._borders[fork, line, feature] = Border(self, fork, line, feature)
        return self._borders[fork, line, feature]

    def _extremes(self, values: Sequence[float]) -> tuple[list[float], list[float]]:
        """The least and the greatest value below each node."""
        least, most = ([values[leaf] for leaf in self.leaf] for _ in range(2))
        for node in reversed(self.tree.decision_nodes.tolist()):
            least[node] = min(least[node + 1], least[self.right[node]])
            most[node] = max(most[node + 1], most[self.right[node]])
        return least, most


class Border:
    """A line of one node, the fork, as it is crossed by changing one feature.

    Two nodes meet if a point on the line reaches one, and reaches the other after the smallest nudge of the
    feature to under the line. The line fixes the feature, which is thus substituted away.
    """

    def __init__(self, regions: Regions, fork: int, line: Line, feature: int) -> None:
        self._regions, self._feature = regions, feature
        at_most, at_least = (
            inequality(line.features, [sign * w for w in line.weights], sign * line.threshold, strict=False)
            for sign in (1.0, -1.0)
        )
        self._nudge = -1 if at_most.coefficient(feature) > 0 else 1
        self._upper, self._lower = (at_most, at_least) if self._nudge < 0 else (at_least, at_most)
        above = regions.region(fork) & Region(sum(1 << feature for feature in line.features), 0, {}, ())
        self._on_line = {(fork, nudged): self.restrict(above, nudged) for nudged in (True, False)}
        self._met: dict[tuple[int, int], bool] = {}

    def meets(self, under: int, over: int) -> bool:
        if (under, over) not in self._met:
            self._met[under, over] = not self.between(under, over).is_empty()
        return self._met[under, over]

    def rising(self, under: int, over: int) -> tuple[int, int]:
        """The two sides in the order in which a rising feature meets them."""
        return (under, over) if self._nudge < 0 else (over, under)

    def between(self, under: int, over: int) -> Region:
        """The points of the line at which two nodes meet."""
        return self._reach(under, True) & self._reach(over, False)

    def _reach(self, node: int, nudged: bool) -> Region:
        # The search goes downwards, so the parent is known by now.
        if (node, nudged) not in self._on_line:
            step = self.restrict(self._regions.step(node), nudged)
            self._on_line[node, nudged] = self._on_line[self._regions.parent[node], nudged] & step
        return self._on_line[node, nudged]

    def restrict(self, region: Region, nudged: bool) -> Region:
        """The points of the line that lie in a region, as they are or after the nudge."""

        def substituted(limit: Inequality) -> Inequality:
            weight = limit.coefficient(self._feature)
            if not weight:
                return limit
            if nudged:  # On its own line, the point passes only if the nudge takes it inwards.
                limit = limit._replace(strict=weight * self._nudge > 0)
            upper, lower = (limit, self._lower) if weight > 0 else (self._upper, limit)
            return combined(upper, lower, self._feature)

        return region.with_limits(substituted)
