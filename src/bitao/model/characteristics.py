"""A scorecard as a list of characteristics: each of its trees, as bins of which exactly one applies."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import name_text, number_text
from bitao.model.bin_trees import LeafGroup, leaf_groups, ratio_bounds, ratio_of
from bitao.model.conditions import Bounds, Condition, conjunction
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.statistics import Statistics
from bitao.model.tree import Tree, conditions_to


@dataclass(frozen=True, kw_only=True, repr=False)
class Bin(LeafGroup):
    """One line of a scorecard, with the training rows that it applied to.

    `rate` is their share of events, mean, events for each unit of exposure, or risk by the horizon. It is
    None where there were no rows.
    """

    text: str
    points: int
    rows: int
    rate: float | None

    def __repr__(self) -> str:
        return f"Bin(text={self.text!r}, points={self.points}, rows={self.rows}, rate={self.rate})"


@dataclass(frozen=True)
class Characteristic:
    """A column, a ratio or a pair, and its bins. Only two classes give it an information value."""

    name: str
    features: tuple[str, ...]
    bins: tuple[Bin, ...]
    information_value: float | None
    # Whether it is the first feature divided by the second.
    is_ratio: bool = False

    @property
    def points_range(self) -> tuple[int, int]:
        """The fewest points that it gives, and the most."""
        return min(one.points for one in self.bins), max(one.points for one in self.bins)

    @property
    def has_missing_bin(self) -> bool:
        """Whether one bin takes every row that lacks any of its features."""
        return len(self.bins[-1].missing_in) == len(self.features)

    @property
    def n_tests(self) -> int:
        """Its boundaries, and at least one. The bins of missing values and of special codes come on top."""
        return max(sum(one.is_ordinary or not self.has_missing_bin for one in self.bins) - 1, 1)

    @property
    def bin_of_leaf(self) -> NDArray[np.intp]:
        """For each leaf of its tree, the place of that leaf's bin."""
        places = {leaf: place for place, one in enumerate(self.bins) for leaf in one.leaves}
        return np.array([places[leaf] for leaf in range(len(places))], np.intp)


def characteristics_of(model: Ensemble) -> list[Characteristic]:
    """One for each tree, in order. No two have the same name."""
    found, times_named = [], Counter[str]()
    for tree, points, statistics in zip(model.trees, model.leaf_values, model.tree_statistics, strict=True):
        ratio = ratio_of(tree)
        mentioned = dict.fromkeys(feature for node in tree.nodes for feature in node.features)
        features = tuple(model.schema.names[feature] for feature in ratio or mentioned)
        name = first_name = (" / " if ratio else " & ").join(features) or "constant"
        while times_named[name]:
            times_named[first_name] += 1
            name = f"{first_name} ({times_named[first_name]})"
        times_named[name] = 1
        bins = tuple(
            Bin(
                **vars(group),
                text=_text(group, tree, model.schema, ratio),
                points=int(points[group.leaves[0]]),
                rows=int(statistics.rows[tree.leaf_nodes[list(group.leaves)]].sum()),
                rate=_rate(statistics, tree.leaf_nodes[list(group.leaves)], model.target.event),
            )
            for group in _groups(tree, model.schema, points)
        )
        value = _information_value(statistics, tree, bins)
        found.append(Characteristic(name, features, bins, value, is_ratio=ratio is not None))
    return found


def count_tests(model: Ensemble) -> int:
    """A model's size in conditions: a tree's splits, or the boundaries between a scorecard's bins."""
    return model.n_splits if model.is_single_tree else sum(one.n_tests for one in characteristics_of(model))


def contributions(model: Ensemble, leaves: NDArray[np.int32]) -> NDArray[np.int64]:
    """The points of `[rows, trees]` leaves. With `model.base`, each row adds up to its total."""
    points = np.empty(leaves.shape, np.int64)
    for index, values in enumerate(model.leaf_values):
        points[:, index] = values.take(leaves[:, index])
    return points


def range_text(bounds: Bounds, subject: str) -> str:
    """`1 <= subject < 2`, for the bounds of one feature."""
    if bounds.high == math.inf:
        return f"{subject} >= {number_text(bounds.low)}"
    lower = f"{number_text(bounds.low)} <= " if bounds.low > -math.inf else ""
    return f"{lower}{subject} < {number_text(bounds.high)}"


def _groups(tree: Tree, schema: Schema, points: NDArray[np.int64]) -> Iterator[LeafGroup]:
    """A file may give different points to leaves that would be one bin. Each is then a bin of its own."""
    for group in leaf_groups(tree, schema):
        if not np.ptp(points[list(group.leaves)]):
            yield group
            continue
        for leaf in group.leaves:
            conditions = conditions_to(tree, schema, int(tree.leaf_nodes[leaf]))
            yield replace(group, leaves=(leaf,), conditions=tuple(conditions), missing_in=())


def _text(group: LeafGroup, tree: Tree, schema: Schema, ratio: tuple[int, int] | None) -> str:
    def names(features: tuple[int, ...]) -> list[str]:
        return [name_text(schema.names[feature]) for feature in features]

    if group.missing_in:
        return f"{' or '.join(names(group.missing_in))} is missing"
    if group.special_code is not None:
        code_split = tree.nodes[tree.parent[tree.leaf_nodes[group.leaves[0]]]]
        return f"{names(code_split.features)[0]} = {number_text(group.special_code)}"
    if ratio and any(isinstance(condition, Bounds) for condition in group.conditions):
        return range_text(ratio_bounds(group), " / ".join(names(ratio)))
    return conjunction([_condition_text(condition, schema) for condition in group.conditions])


def _condition_text(condition: Condition, schema: Schema) -> str:
    """`x > 38`, where a rule has `-x < -38`."""
    if not isinstance(condition, Bounds) or condition.weights != (-1.0,) or condition.missing:
        return condition.text(schema)
    if condition.truth(schema) is not None:
        return condition.text(schema)
    name, low, high = condition.expression(schema)[1:], 0.0 - condition.high, 0.0 - condition.low
    if high == math.inf:
        return f"{name} > {number_text(low)}"
    return f"{f'{number_text(low)} < ' if low > -math.inf else ''}{name} <= {number_text(high)}"


def _rate(statistics: Statistics, nodes: NDArray[np.int32], event: int | None) -> float | None:
    sizes = (statistics.rows if statistics.exposure is None else statistics.exposure)[nodes]
    nodes, sizes = nodes[sizes > 0], sizes[sizes > 0]
    if not len(nodes):
        return None
    rates = [statistics.estimate(node, event).value or 0.0 for node in nodes.tolist()]
    return float(np.dot(rates, sizes / sizes.sum()))


def _information_value(statistics: Statistics, tree: Tree, bins: tuple[Bin, ...]) -> float | None:
    if statistics.class_rows is None:
        return None
    by_leaf = statistics.class_rows[tree.leaf_nodes]
    counts = np.array([by_leaf[list(one.leaves)].sum(axis=0) for one in bins if one.rows]).reshape(-1, 2)
    # A bin that lacks a class is given half a row of it, as is usual, so that the value is finite.
    first, second = (np.maximum(counts, 0.5) / np.maximum(counts.sum(axis=0), 1)).T
    return float((first - second) @ np.log(first / second))
