"""The nearest rows with a wanted total, by best-first branch and bound down all trees at once.

A branch has a node in each tree, and the region of rows that reach them all. The branch with the lowest bound
on its cost is divided at one of its nodes, until its nearest row is sure to have a wanted outcome.
Only then is that row solved for. A single tree is the case in which that is a plain descent.
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, count
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Bounds, Levels, Plain, Presence
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.tree import Tree
from bitao.runtime.counterfactuals import polytope
from bitao.runtime.counterfactuals.bounds import Gains, cost_of_crossing, cost_of_gaining
from bitao.runtime.counterfactuals.polytope import Point
from bitao.runtime.counterfactuals.region import Domain, Move, Neighbourhood

UNWANTED = -1
MOST_STEPS = 100_000
# Bounding or dividing a branch is one step, and solving one takes about as long as this many.
_SOLVING_STEPS = 10


class GaveUp(Exception):
    """A search was cut short. The message says where, as in "The search stopped ..."."""


class Outcomes:
    """An outcome for each prediction of a model, or UNWANTED, held as runs of equal ones."""

    def __init__(self, outcomes: NDArray[np.int64]) -> None:
        starts = np.flatnonzero(np.diff(outcomes, prepend=UNWANTED - 1))
        self._starts, self._outcomes = starts.tolist(), outcomes[starts].tolist()

    def _run(self, index: int) -> int:
        return bisect_right(self._starts, index) - 1

    def at(self, index: int) -> int:
        return self._outcomes[self._run(index)]

    def between(self, least: int, most: int) -> set[int]:
        return set(self._outcomes[self._run(least) : self._run(most) + 1])

    def steps_to_wanted(self, index: int) -> tuple[float, float]:
        """How far down and how far up the nearest wanted predictions are from one that is not wanted."""
        run = self._run(index)
        down = index - self._starts[run] + 1 if run else math.inf
        return down, self._starts[run + 1] - index if run + 1 < len(self._starts) else math.inf


class SearchTree:
    """One tree of a sum, with its leaf values counted from the least, so that they add up to an index."""

    def __init__(self, tree: Tree, values: NDArray[np.int64], schema: Schema) -> None:
        self.features, self._tree, self._schema = tree.used_features, tree, schema
        self._right = tree.right.tolist()
        # The least and the greatest value below each node.
        self.least, self.most = ((values - values.min())[tree.leaf_number].tolist() for _ in range(2))
        for node in reversed(tree.decision_nodes.tolist()):
            self.least[node] = min(self.least[node + 1], self.least[self._right[node]])
            self.most[node] = max(self.most[node + 1], self.most[self._right[node]])
        self._ways = cache(self._find_ways)

    def _find_ways(self, node: int) -> list[tuple[int, list[Plain]]]:
        return [
            (child, conditions)
            for child in (node + 1, self._right[node])
            for conditions in self._tree.nodes[node].side(child == node + 1, self._schema).alternatives()
        ]

    def children(self, node: int, region: Neighbourhood) -> Iterator[tuple[int, Neighbourhood]]:
        """The parts of a region that go to each child. A split by cases makes several for one child."""
        for child, conditions in self._ways(node):
            if part := region.meeting(conditions):
                yield child, part

    def leaves(self, node: int, region: Neighbourhood) -> Iterator[tuple[int, Neighbourhood]]:
        """The parts of a region that go to each leaf below a node. Equal leaves may stay together."""
        pending = [(node, region)]
        while pending:
            node, part = pending.pop()
            if self.least[node] < self.most[node]:
                pending += self.children(node, part)
            else:
                yield node, part


class _Prospect(NamedTuple):
    """A tree's value at a region's corner, and how far the tree can lower and raise the total from there."""

    value: int
    down: Gains
    up: Gains
    # Each leaf, with what it leaves of the tree's own features.
    parts: list[tuple[int, Neighbourhood]]


@dataclass(frozen=True, eq=False)
class _Suggestion:
    """One that has been made. Another for its outcome must meet one of the `escapes`, by sparing a change."""

    outcome: int
    escapes: list[Plain]

    def n_escapes(self, row: Mapping[int, float]) -> int:
        return sum(escape.holds(row[escape.features[0]]) for escape in self.escapes)


@dataclass(slots=True)
class _Branch:
    region: Neighbourhood
    nodes: tuple[int, ...]
    # The range of the predictions' indices that can be reached from the nodes.
    least: int
    most: int
    # The suggestions of which the region already meets an escape.
    escaped: frozenset[_Suggestion] = frozenset()
    # Until the bound is whole: the cost of the region alone, and the shares of the moves that it leaves.
    bound_so_far: tuple[float, dict[Move, float]] | None = field(default=None, init=False)
    # The tree that offers most of the points needed, if the bound finds that the corner needs some.
    promising: tuple[SearchTree, _Prospect] | None = field(default=None, init=False)


class RowSearch:
    """The search for one row."""

    def __init__(
        self,
        model: Ensemble,
        trees: Sequence[SearchTree],
        row: Mapping[int, float],
        outcomes: Outcomes,
        check_time: Callable[[], None],
    ) -> None:
        self._model, self._trees, self._row, self._outcomes = model, trees, row, outcomes
        self._check_time = check_time
        # By a lower bound on the cost; or by the cost, for a branch that comes with its solutions.
        self._queue: list[tuple[float, int, _Branch, Iterator[Point] | None]] = []
        self._tickets = count(0, -1)  # Of equals the newest comes first, which finishes a branch soonest.
        self._made: list[_Suggestion] = []
        self._prospect = cache(self._find_prospect)
        self._n_steps = 0

    def nearest_first(self, region: Neighbourhood) -> Iterator[tuple[Point, float]]:
        """Changes within a region and their cost, by rising cost. None does more of an earlier one."""
        roots = (0,) * len(self._trees)
        self._add(_Branch(region, roots, 0, sum(tree.most[0] for tree in self._trees)), 0.0)
        while self._queue:
            self._check_time()
            self._n_steps += 1
            if self._n_steps > MOST_STEPS:
                raise GaveUp(f"after {MOST_STEPS:,} steps")
            cost, _, branch, solutions = heapq.heappop(self._queue)
            if solutions is not None:
                yield from self._offer(branch, solutions, cost)
            elif (bound := self._whole_bound(branch)) > cost:
                self._push(bound, branch)
            # With one escape left there is no choice to put off, and the bound gains by taking it now.
            elif self._made and (repeated := self._repeated(branch, branch.region.corner, most_escapes=1)):
                self._divide_by_escapes(branch, repeated, cost)
            elif not branch.promising and self._is_settled(branch):
                self._solve(branch, cost)
            else:
                self._divide_by_split(branch, cost)

    def _outcome_at(self, row: Mapping[int, float]) -> int:
        return self._outcomes.at(self._model.prediction_index_of(row))

    def _is_settled(self, branch: _Branch) -> bool:
        """Whether the branch has one wanted outcome, and its nearest row is sure to have it."""
        reached, region = self._outcomes.between(branch.least, branch.most), branch.region
        if len(reached - {UNWANTED}) > 1:
            return False
        return UNWANTED not in reached or (
            self._outcome_at(region.corner) != UNWANTED and not region.crossings()
        )

    def _add(self, branch: _Branch, floor: float) -> None:
        """Queue a branch, if it may hold a wanted row. `floor` is its parent's bound."""
        if self._outcomes.between(branch.least, branch.most) == {UNWANTED}:
            return
        if (crossings := branch.region.crossings()) is not None:
            cost, shares = cost_of_crossing(crossings)
            cost += branch.region.corner_cost
            branch.bound_so_far = cost, shares
            self._push(max(cost, floor), branch)

    def _push(self, cost: float, branch: _Branch, solutions: Iterator[Point] | None = None) -> None:
        if cost < math.inf:
            heapq.heappush(self._queue, (cost, next(self._tickets), branch, solutions))

    def _whole_bound(self, branch: _Branch) -> float:
        """With the cost of the points still needed. That takes longest, so it waits for the branch's turn."""
        if branch.bound_so_far is None:
            return 0.0
        (cost, shares), branch.bound_so_far = branch.bound_so_far, None
        return cost + self._cost_of_points(branch, shares)

    def _open_trees(self, branch: _Branch) -> list[tuple[SearchTree, int]]:
        """The trees whose value is not settled yet, with their nodes."""
        pairs = zip(self._trees, branch.nodes, strict=True)
        return [(tree, node) for tree, node in pairs if tree.least[node] < tree.most[node]]

    def _cost_of_points(self, branch: _Branch, shares: Mapping[Move, float]) -> float:
        # Looking at all leaves of the last open tree would cost more than descending it does.
        if len(open_trees := self._open_trees(branch)) < 2:
            return 0.0
        index, domain_of, prospects = branch.least, branch.region.domains.__getitem__, []
        for tree, node in open_trees:
            if (prospect := self._prospect(tree, node, *map(domain_of, tree.features))) is None:
                return 0.0
            index += prospect.value - tree.least[node]
            prospects.append(prospect)
        if self._outcomes.at(index) != UNWANTED:
            return 0.0
        down, up = self._outcomes.steps_to_wanted(index)
        sides = [(down, [one.down for one in prospects]), (up, [one.up for one in prospects])]
        cost, gains = min(((cost_of_gaining(*side, shares), side[1]) for side in sides), key=itemgetter(0))
        offers = [one.most for one in gains]
        best = offers.index(max(offers))
        branch.promising = open_trees[best][0], prospects[best]
        return cost

    @staticmethod
    def _find_prospect(tree: SearchTree, node: int, *domains: Domain) -> _Prospect | None:
        """None where a sum has overflowed, so that the corner seems to be in no leaf or in several."""
        region = Neighbourhood(dict(zip(tree.features, domains, strict=True)))
        parts = list(tree.leaves(node, region))
        demands = ((tree.least[leaf], part.hardest_demand(region)) for leaf, part in parts)
        leaves = [(value, demand) for value, demand in demands if demand is not None]
        if len(at_corner := {value for value, demand in leaves if not demand}) != 1:
            return None
        own = at_corner.pop()
        down, up = (Gains.of((sign * (value - own), demand) for value, demand in leaves) for sign in (-1, 1))
        return _Prospect(own, down, up, parts)

    def _divide_by_split(self, branch: _Branch, floor: float) -> None:
        """Where no tree is promising, at the node whose leaves differ most."""
        if branch.promising:
            # The bound has seen this tree's leaves, and would learn little from the nodes on the way.
            tree, prospect = branch.promising
            parts = [(leaf, branch.region.narrowed_to(part)) for leaf, part in prospect.parts]
        else:
            tree, node = max(self._open_trees(branch), key=lambda at: at[0].most[at[1]] - at[0].least[at[1]])
            parts = list(tree.children(node, branch.region))
        node = branch.nodes[place := self._trees.index(tree)]
        for child, region in parts:
            nodes = (*branch.nodes[:place], child, *branch.nodes[place + 1 :])
            least = branch.least + tree.least[child] - tree.least[node]
            most = branch.most + tree.most[child] - tree.most[node]
            self._add(_Branch(region, nodes, least, most, branch.escaped), floor)

    def _repeated(
        self, branch: _Branch, row: Mapping[int, float], most_escapes: int = 0
    ) -> _Suggestion | None:
        """An earlier suggestion for the branch's outcome, of which this row only does more."""
        for made in self._made:
            if made in branch.escaped or made.n_escapes(row) > most_escapes:
                continue
            if self._outcomes.between(branch.least, branch.most) <= {UNWANTED, made.outcome}:
                return made
        return None

    def _divide_by_escapes(self, branch: _Branch, made: _Suggestion, floor: float) -> None:
        for escape in made.escapes:
            if region := branch.region.meeting([escape]):
                self._add(replace(branch, region=region, escaped=branch.escaped | {made}), floor)

    def _solve(self, branch: _Branch, floor: float) -> None:
        """Queue the branch again with its nearest rows. The solver takes one interval for each number."""
        domains, lines = branch.region.domains, list(branch.region.binding_lines())
        moving = {f for line in lines for f in line.features} if branch.region.crossings() else ()
        if (scattered := next((f for f in moving if len(domains[f].options) > 1), None)) is not None:
            for option in domains[scattered].options:
                region = replace(branch.region, domains={**domains, scattered: Domain([option])})
                self._add(replace(branch, region=region), floor)
            return
        self._n_steps += _SOLVING_STEPS
        axes = {feature: domain.cheapest for feature, domain in domains.items()}
        solutions = polytope.solutions(axes, lines)
        if (nearest := next(solutions, None)) is not None:
            self._push(polytope.cost(axes, nearest), branch, chain([nearest], solutions))

    def _offer(
        self, branch: _Branch, solutions: Iterator[Point], cost: float
    ) -> Iterator[tuple[Point, float]]:
        """The branch's nearest row, unless it repeats a suggestion. The rest is queued again."""
        [outcome] = self._outcomes.between(branch.least, branch.most) - {UNWANTED}
        axes = {feature: domain.cheapest for feature, domain in branch.region.domains.items()}
        lines = list(branch.region.binding_lines())

        def arrives(point: Point) -> bool:
            return self._outcome_at(point) == outcome

        for solution in solutions:
            if not (repeated := self._repeated(branch, solution)):
                if (point := polytope.tidied(axes, lines, solution, arrives)) is None:
                    continue
                if not (repeated := self._repeated(branch, point)):
                    changes = {
                        f: new for f, new in point.items() if new != self._row[f] and not math.isnan(new)
                    }
                    escapes = [self._escape(f, point, branch.region.domains[f]) for f in changes]
                    self._made.append(repeated := _Suggestion(outcome, escapes))
                    yield changes, polytope.cost(axes, point)
            self._divide_by_escapes(branch, repeated, cost)
            return

    def _escape(self, feature: int, point: Point, domain: Domain) -> Plain:
        """The condition that spares a change: a number's direction, or any level that does as well."""
        old, levels = self._row[feature], self._model.schema[feature].levels
        if levels is not None:
            index_of, codes = self._model.prediction_index_of, (option.start for option in domain.options)
            reached = index_of(point)
            alike = {int(code) for code in codes if index_of(point | {feature: code}) == reached}
            return Levels((feature,), frozenset(range(len(levels))) - alike, missing=True, unseen=True)
        if math.isnan(old):
            return Presence((feature,), missing=True)
        if point[feature] < old:
            return Bounds((feature,), (1.0,), low=old)
        return Bounds((feature,), (1.0,), high=math.nextafter(old, math.inf))
