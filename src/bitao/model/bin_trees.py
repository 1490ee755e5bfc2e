"""A characteristic's bins as a tree of ordinary splits, and the way back from any tree to its bins.

Exports therefore need nothing new. The cost is that a bin may have several leaves, which share their points:
a special code cuts in two the range that it lies in, and either column of a pair may be the missing one.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bitao.model.conditions import Bounds, Condition, merge
from bitao.model.schema import Schema
from bitao.model.splits import IsMissing, Leaf, LevelSet, Line, Node
from bitao.model.tree import Tree

# A tree, or a part of one, in preorder.
Branch = list[Node]


def chain(splits: Sequence[Node], branches: Sequence[Branch] | None = None) -> Branch:
    """The first split that sends a row left picks its branch, and the last branch takes the rest.

    Without `branches` each is a leaf.
    """
    *taken, rest = branches or [[Leaf()]] * (len(splits) + 1)
    return [node for split, branch in zip(splits, taken, strict=True) for node in (split, *branch)] + rest


def ranges(schema: Schema, feature: int, cuts: Sequence[float]) -> Branch:
    """The bins of a number between rising cuts, and its special codes. No cut may be one of those."""
    codes, branches = sorted(schema[feature].special_numbers), []
    for low, high in zip([-math.inf, *cuts], [*cuts, math.inf], strict=True):
        branch: Branch = [Leaf()]
        for code in reversed([code for code in codes if low < code < high]):
            is_above = Line(feature, w1=-1.0, threshold=0.0 - code)
            branch = [Line(feature, threshold=code), Leaf(), is_above, *branch, Leaf()]
        branches.append(branch)
    return chain([Line(feature, threshold=cut) for cut in cuts], branches)


def ratio_ranges(above: int, below: int, cuts: Sequence[float], largest: tuple[float, float]) -> Branch:
    """The bins of a ratio between rising cuts above 0. `largest` has the size of each column's values."""
    return chain([Line(above, below, 1.0, -cut).stated(*largest) for cut in cuts])


def level_groups(feature: int, groups: Sequence[Iterable[int]], takes_unseen: int) -> list[Node]:
    """The splits of a `chain` that sorts levels into groups. Unseen levels join the group at that place."""
    return [
        LevelSet(feature, tuple(sorted(map(int, group))), missing_left=place == takes_unseen)
        for place, group in enumerate(groups[:-1])
    ]


def with_missing_bin(features: Sequence[int], present: Branch) -> Tree:
    """The tree of a whole characteristic, given the bins of the rows that have all its values."""
    branches: list[Branch] = [[Leaf()]] * len(features)
    return Tree(chain([IsMissing(feature) for feature in features], [*branches, present]))


@dataclass(frozen=True, kw_only=True)
class LeafGroup:
    """The leaves of one bin, and what its rows have in common: `conditions`, a code, or a missing value."""

    leaves: tuple[int, ...]
    conditions: tuple[Condition, ...] = ()
    special_code: float | None = None
    # The features of which one or more is missing.
    missing_in: tuple[int, ...] = ()

    @property
    def is_ordinary(self) -> bool:
        return self.special_code is None and not self.missing_in


def leaf_groups(tree: Tree, schema: Schema) -> list[LeafGroup]:
    """The ordinary bins from left to right, then each special code, and last any bin of missing values."""
    missing_in = missing_first(tree)
    ordinary: dict[tuple[tuple[int, bool], ...], list[int]] = {}
    special: list[tuple[float, int]] = []
    for leaf, node in list(enumerate(tree.leaf_nodes.tolist()))[len(missing_in) :]:
        path = tree.path_to(node)
        last = tree.nodes[path[-1][0]] if path else Leaf()
        if is_at_special_code(last, schema) and last.w1 < 0 and not path[-1][1]:
            special.append((0.0 - last.threshold, leaf))
        else:
            steps = tuple(step for step in path if not is_at_special_code(tree.nodes[step[0]], schema))
            ordinary.setdefault(steps, []).append(leaf)
    groups = []
    for steps, leaves in ordinary.items():
        conditions = merge([tree.nodes[node].side(left, schema) for node, left in steps])
        groups.append(LeafGroup(leaves=tuple(leaves), conditions=tuple(conditions)))
    groups += [LeafGroup(leaves=(leaf,), special_code=code) for code, leaf in sorted(special)]
    if missing_in:
        groups.append(LeafGroup(leaves=tuple(range(len(missing_in))), missing_in=missing_in))
    return groups


def is_at_special_code(split: Node, schema: Schema) -> bool:
    """Whether a split only sets a special code apart, and so says nothing of the order of values."""
    is_cut = isinstance(split, Line) and split.feature2 < 0
    return is_cut and split.w1 * split.threshold in schema[split.feature1].special_numbers


def ratio_of(tree: Tree) -> tuple[int, int] | None:
    """The numerator and denominator of a tree that `ratio_ranges` could have made."""
    present = tree.nodes[2 * len(missing_first(tree)) :]
    splits = present[:-1:2]
    if len(missing_first(tree)) < 2 or not splits or any(node.features for node in present[1::2]):
        return None
    above, below, cuts = splits[0].feature1, splits[0].feature2, [-split.w2 for split in splits]
    is_ratio = all(
        isinstance(split, Line)
        and (split.features, split.w1, split.printed_threshold) == ((above, below), 1.0, 0.0)
        for split in splits
    )
    return (above, below) if is_ratio and cuts[0] > 0 and cuts == sorted(set(cuts)) else None


def ratio_bounds(group: LeafGroup) -> Bounds:
    """The range of the ratio in an ordinary bin of a ratio's tree, as if it were its first feature."""
    sides = [side for side in group.conditions if isinstance(side, Bounds)]
    low = max((-side.weights[1] for side in sides if side.high == math.inf), default=-math.inf)
    high = min((-side.weights[1] for side in sides if side.high < math.inf), default=math.inf)
    return replace(Bounds(sides[0].features[:1], (1.0,)), low=low, high=high)


def missing_first(tree: Tree) -> tuple[int, ...]:
    """The features whose missing values a tree sets apart before all else, each in one leaf."""
    features: list[int] = []
    for split, left in zip(tree.nodes[::2], tree.nodes[1::2], strict=False):
        if not isinstance(split, IsMissing) or left.features:
            break
        features.append(split.feature1)
    return tuple(features)
