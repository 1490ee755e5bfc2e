"""A tree in the two shapes that targets start from: chained branches to read, and a table to walk."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from math import inf

from bitao.errors import BitaoError
from bitao.model.conditions import Bounds, Condition, Levels, Plain, Presence, without_stand_in
from bitao.model.schema import Schema
from bitao.model.splits import Leaf, WalkStep
from bitao.model.stand_ins import NO_STAND_INS
from bitao.model.steps import steps
from bitao.model.tree import Tree


class Logic(ABC):
    """How a target writes a condition. Unknown values without a stand-in fail `compare` and `is_in`."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        """The line's total, with its stand-ins, is under the bound, or else at least that."""

    @abstractmethod
    def is_in(self, feature: int, codes: Collection[int]) -> str: ...

    @abstractmethod
    def is_present(self, feature: int) -> str: ...

    @abstractmethod
    def negated(self, written: str) -> str: ...

    @abstractmethod
    def joined(self, conditions: Sequence[str], every: bool) -> str:
        """Every one of two or more conditions holds, or else any."""

    def is_missing(self, feature: int) -> str:
        return self.negated(self.is_present(feature))

    def all_of(self, conditions: Sequence[str]) -> str:
        return conditions[0] if len(conditions) == 1 else self.joined(conditions, True)

    def any_of(self, conditions: Sequence[str]) -> str:
        return conditions[0] if len(conditions) == 1 else self.joined(conditions, False)

    def holds(self, condition: Condition) -> str:
        if isinstance(condition, Bounds):
            return self._plain(condition)
        ways = [self.all_of([self._plain(part) for part in parts]) for parts in condition.alternatives()]
        return self.any_of(ways or [self.is_in(condition.features[0], ())])

    def _plain(self, condition: Plain) -> str:
        feature = condition.features[0]
        if isinstance(condition, Presence):
            return self.is_missing(feature) if condition.missing else self.is_present(feature)
        if isinstance(condition, Bounds):
            ends = [(False, condition.low), (True, condition.high)]
            parts = [self.compare(condition, below, end) for below, end in ends if abs(end) < inf]
            known, takes_missing = self.all_of(parts or [*map(self.is_present, condition.features)]), False
        elif isinstance(condition, Levels) and condition.unseen:
            others = set(range(len(self.schema[feature].levels or ()))) - condition.codes
            known, takes_missing = self.negated(self.is_in(feature, others)), True
        elif isinstance(condition, Levels):
            known, takes_missing = self.is_in(feature, condition.codes), False
        else:
            raise BitaoError(f"No export can write a condition of the kind {type(condition).__name__}.")
        if condition.missing == takes_missing:
            return known
        if takes_missing:
            return self.all_of([known, self.is_present(feature)])
        return self.any_of([known, *map(self.is_missing, sorted(without_stand_in(condition)))])


@dataclass(frozen=True)
class Branch:
    """The rows that meet `condition` at `node` go on to `then`.

    `known` is the side that takes no missing value.
    """

    node: int
    condition: Condition
    known: Condition
    then: "Chain"

    def written(self, logic: Logic) -> str:
        written = logic.holds(self.known)
        return logic.negated(written) if self.condition.missing else written


@dataclass(frozen=True)
class Chain:
    """A row takes the first branch that it meets, and ends in `leaf` if it meets none."""

    branches: tuple[Branch, ...]
    leaf: int
    nesting: int


def chained(tree: Tree, schema: Schema) -> Chain:
    """The tree with the shallower child of each node nested, and the other continuing the chain.

    Nesting is then at most log2(leaves) however deep the tree is, so emitters may recurse.
    """
    chains: dict[int, Chain] = {}
    for index in reversed(range(tree.n_nodes)):
        node = tree.nodes[index]
        if isinstance(node, Leaf):
            chains[index] = Chain((), int(tree.leaf_number[index]), 0)
            continue
        left, right = chains.pop(int(tree.left[index])), chains.pop(int(tree.right[index]))
        # On a tie, nest the side that missing values do not take: it needs no negation.
        nest_left = not node.missing_left if left.nesting == right.nesting else left.nesting < right.nesting
        inner, rest = (left, right) if nest_left else (right, left)
        known_left = nest_left != node.takes_missing(nest_left)
        branch = Branch(index, node.side(nest_left, schema), node.side(known_left, schema), inner)
        chains[index] = Chain((branch, *rest.branches), rest.leaf, max(inner.nesting + 1, rest.nesting))
    return chains[0]


class Walk:
    """A tree's steps as states: first its splits, those farthest from a leaf leading, and then its leaves.

    So a walk starts in state 0 and only goes forward, and leaf `k` is state `n_splits + k`.
    """

    def __init__(self, tree: Tree, schema: Schema) -> None:
        table, leaves = steps(tree, schema), tree.leaf_nodes.tolist()
        onward = {at: {step.otherwise, step.taken} - {at} for at, step in enumerate(table)}
        height: dict[int, int] = {}
        for at in TopologicalSorter(onward).static_order():
            height[at] = 1 + max((height[to] for to in onward[at]), default=-1)
        order = sorted((at for at in onward if height[at]), key=lambda at: -height[at]) + leaves
        state = {at: number for number, at in enumerate(order)}
        self.steps = [
            replace(table[at], otherwise=state[table[at].otherwise], taken=state[table[at].taken])
            for at in order
        ]
        # The most steps from each state to a leaf.
        self.heights = [height[at] for at in order]
        self.depth, self.n_splits, self._schema = self.heights[0], len(order) - len(leaves), schema

    @property
    def has_stand_ins(self) -> bool:
        return any(step.stand_ins != NO_STAND_INS for step in self.steps)

    def ways(self, step: WalkStep) -> list[int]:
        """The next state by way: a line's is whether the total is below, and a set's is the code plus one."""
        if not step.levels:
            return [step.otherwise, step.taken]
        codes, taken = range(-1, len(self._schema[step.feature1].levels or ())), set(step.levels)
        return [step.taken if code in taken else step.otherwise for code in codes]


def condition_of(step: WalkStep) -> Plain:
    """What a row must meet to go to `step.taken`."""
    if step.levels:
        return Levels((step.feature1,), frozenset(step.levels))
    if not step.w1:
        # With no weights the total is zero, unless a value is missing.
        return (
            Presence((step.feature1,), False) if step.threshold > 0 else Levels((step.feature1,), frozenset())
        )
    size = 1 + bool(step.w2)
    features, weights = (step.feature1, step.feature2)[:size], (step.w1, step.w2)[:size]
    return Bounds(features, weights, high=step.threshold, stand_ins=step.stand_ins)
