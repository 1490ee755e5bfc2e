"""The nearest row whose total of points is wanted, by one mixed-integer program.

Each column stays or takes one kind of move. Each tree sends a unit of flow to one leaf, down sides whose
conditions must then hold. The program only chooses those: the values come from the polytope that they make,
as a tree's do, and are checked through the predictor.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from bitao.model.conditions import Bounds, Plain
from bitao.model.ensemble import Ensemble
from bitao.runtime.counterfactuals import polytope
from bitao.runtime.counterfactuals.goal import Room
from bitao.runtime.counterfactuals.polytope import Coordinate, Point
from bitao.runtime.counterfactuals.solver import GaveUp, Program

# In standard deviations: how far inside a strict limit a value must be, and the furthest that one can lie.
_CLEARANCE, _FAR = 1e-5, 1e4
_MOST_PROGRAMS = 100


class _Option(NamedTuple):
    """One thing that a column may do: if `chosen`, its value is `axis.nearest + unit * further`."""

    chosen: int
    axis: Coordinate
    further: int | None = None
    unit: float = 1.0

    @property
    def is_gap(self) -> bool:
        return math.isnan(self.axis.start)

    def steps_to(self, value: float) -> float:
        return abs((value - self.axis.nearest) / self.unit)

    @property
    def most(self) -> float:
        return (self.axis.high - self.axis.low) / abs(self.unit)


class PointsFinder:
    def __init__(self, card: Ensemble, check_time: Callable[[], float]) -> None:
        self._card, self._check_time = card, check_time
        self._answer_of = card.prediction_index_of
        # [tree][node]: the ways in which a row can come there from its parent.
        self._ways = [
            {
                node: tree.nodes[parent].side(node == parent + 1, card.schema).alternatives()
                for node, parent in enumerate(tree.parent.tolist())
                if node
            }
            for tree in card.trees
        ]

    def nearest_first(
        self, values: Mapping[int, float], answers: Sequence[int], room: Room
    ) -> Iterator[Point]:
        """Changes that lead to one of these answers, by rising distance. None does more of an earlier one."""
        if not answers:
            return
        self._check_time()
        choices, welcome = _Choices(self._card, room, values, self._ways, answers), set(answers)
        program = choices.program
        for _ in range(_MOST_PROGRAMS):
            solved = program.solve(self._check_time())
            is_proven = program.is_proven
            if solved is not None:
                taken = {
                    f: max(own, key=lambda one: solved[one.chosen]) for f, own in choices.options.items()
                }
                ways = [way for way in choices.conditions if solved[way] > 0.5]
                conditions = [condition for way in ways for condition in choices.conditions[way]]
                if changes := self._changes(values, taken, conditions, welcome):
                    yield changes
                    spent = [taken[index].chosen for index in changes]
                else:  # The choice held only to the solver's tolerance.
                    spent = ways + [option.chosen for option in taken.values()]
                program.require(dict.fromkeys(spent, 1.0), high=len(spent) - 1)
            if not is_proven:
                self._check_time()
                break
            if solved is None:
                return
        raise GaveUp("at the solver's limit")

    def _changes(
        self, values: Mapping[int, float], taken: dict[int, _Option], asked: list[Plain], welcome: set[int]
    ) -> Point | None:
        schema, gaps = self._card.schema, {index for index, option in taken.items() if option.is_gap}
        binding = [one for one in asked if isinstance(one, Bounds) and gaps.isdisjoint(one.features)]
        levels, axes = {}, {}
        for index in taken.keys() - gaps:
            own = polytope.interval(one for one in binding if one.features == (index,))
            if not schema[index].is_numeric:
                levels[index] = taken[index].axis.start
            elif axis := taken[index].axis.within(*own):
                axes[index] = axis
            else:
                return None

        def arrives(point: Point) -> bool:
            if any(value in schema[index].missing_numbers for index, value in point.items()):
                return False
            return self._answer_of({**values, **levels, **point}) in welcome

        lines = [one for one in binding if len(one.features) == 2]
        for point in polytope.solutions(axes, lines):
            if (tidy := polytope.tidied(axes, lines, point, arrives)) is not None:
                return {index: new for index, new in (levels | tidy).items() if new != values[index]}
        return None


class _Choices:
    """The program for one row."""

    def __init__(
        self,
        card: Ensemble,
        room: Room,
        values: Mapping[int, float],
        ways: list[dict[int, list[list[Plain]]]],
        answers: Sequence[int],
    ) -> None:
        self.program = program = Program(mip_feasibility_tolerance=1e-8)
        self._room, self._values = room, values
        # What each way down a tree asks, by its variable.
        self.conditions: dict[int, list[Plain]] = {}
        points: dict[int, float] = {}
        for tree, leaf_values, own in zip(card.trees, card.leaf_values, ways, strict=True):
            arrivals = {0: [program.variable()]}
            program.require({arrivals[0][0]: 1.0}, low=1.0)
            for node, alternatives in own.items():
                arrivals[node] = [program.variable() for _ in alternatives]
                self.conditions |= zip(arrivals[node], alternatives, strict=True)
            for node in tree.decision_nodes.tolist():
                leaving = dict.fromkeys(arrivals[tree.left[node]] + arrivals[tree.right[node]], 1.0)
                program.require(leaving | dict.fromkeys(arrivals[node], -1.0), 0.0, 0.0)
            for node, gained in zip(tree.leaf_nodes.tolist(), leaf_values - leaf_values.min(), strict=True):
                points |= dict.fromkeys(arrivals[node], float(gained))
        self._require_total(points, answers)
        asked = [condition for conditions in self.conditions.values() for condition in conditions]
        self.options = {
            index: self._numbers(index) if card.schema[index].is_numeric else self._levels(index, asked)
            for index in card.used_indices
        }
        for options in self.options.values():
            program.require({option.chosen: 1.0 for option in options}, 1.0, 1.0)
        for way, conditions in self.conditions.items():
            for condition in conditions:
                if isinstance(condition, Bounds) and len(condition.features) == 2:
                    self._require_line(way, condition)
                else:
                    self._require_value(way, condition)

    def _require_total(self, points: dict[int, float], answers: Sequence[int]) -> None:
        """The points above each tree's least add up to an answer's number, in one run of those wanted."""
        runs = [
            [answer for _, answer in run] for _, run in groupby(enumerate(answers), lambda at: at[1] - at[0])
        ]
        picks = {self.program.variable(): run for run in runs}
        self.program.require(dict.fromkeys(picks, 1.0), 1.0, 1.0)
        self.program.require(points | {pick: -run[0] for pick, run in picks.items()}, low=0.0)
        self.program.require(points | {pick: -run[-1] for pick, run in picks.items()}, high=0.0)

    def _staying(self, index: int, value: float, cost: float = 0.0) -> _Option:
        return _Option(self.program.variable(cost), self._room.staying(index, value))

    def _numbers(self, index: int) -> list[_Option]:
        value, program = self._values[index], self.program
        options, move = [self._staying(index, value)], self._room.numbers(index, value)
        for sign in (-1, 1):
            if move and (axis := move.within(*sorted((move.start, sign * math.inf)))):
                chosen = program.variable(min(self._room.cost(index, value, axis.nearest), _FAR))
                unit = 1.0 if axis.is_coarse else axis.spread
                most = (axis.high - axis.low) / unit
                further = program.variable(unit / axis.spread, most, axis.is_coarse)
                program.require({further: 1.0, chosen: -most}, high=0.0)
                options.append(_Option(chosen, axis, further, sign * unit))
        return options

    def _levels(self, index: int, asked: list[Plain]) -> list[_Option]:
        """Of the levels that no test tells apart, only the best is on offer."""
        own, value = [condition for condition in asked if condition.features == (index,)], self._values[index]
        best: dict[tuple[bool, ...], float] = {}
        for code in (value, *map(float, self._room.levels(index, value))):
            best.setdefault(tuple(bool(condition.holds(code)) for condition in own), code)
        stay, *others = best.values()
        moves = (self._staying(index, code, self._room.cost(index, value, code)) for code in others)
        return [self._staying(index, stay), *moves]

    def _require_value(self, way: int, condition: Plain) -> None:
        """If the way is taken, so is an option that meets the condition, as far as that needs and allows."""
        enough = {way: -1.0}
        for option in self.options[condition.features[0]]:
            if option.further is None or not isinstance(condition, Bounds):
                enough[option.chosen] = float(condition.holds(option.axis.nearest))
            elif inside := option.axis.within(*polytope.interval([condition])):
                least, most = sorted(map(option.steps_to, (inside.low, inside.high)))
                clearance = 0 if inside.is_coarse else min(_CLEARANCE, (most - least) / 2)
                enough |= {option.further: 1 / (least + clearance)} if least else {option.chosen: 1.0}
                if most < option.most:
                    slack = option.most - most + clearance
                    self.program.require({option.further: 1.0, way: slack}, high=option.most)
        self.program.require(enough, low=0.0)

    def _require_line(self, way: int, line: Bounds) -> None:
        """One side of a node has one end. It is turned to an upper one, in standard deviations."""
        is_upper = math.isfinite(line.high)
        weights = {f: w if is_upper else -w for f, w in zip(line.features, line.weights, strict=True)}
        scale = max(abs(weight) * self.options[f][0].axis.spread for f, weight in weights.items())
        limit = (line.high if is_upper else -line.low) / scale
        terms: dict[int, float] = defaultdict(float)
        gaps, highest, present = [], 0.0, 0.0
        for index, weight in weights.items():
            centre, tops = self._room.centre(index), [0.0]
            limit -= weight * centre / scale
            for option in self.options[index]:
                if option.is_gap:
                    gaps.append(option.chosen)
                    continue
                terms[option.chosen] = min(max(weight * (option.axis.nearest - centre) / scale, -_FAR), _FAR)
                tops.append(terms[option.chosen])
                if option.further is not None:
                    terms[option.further] = weight * option.unit / scale
                    tops.append(tops[-1] + terms[option.further] * option.most)
            highest += max(tops)
            present += terms[self.options[index][0].chosen]
        if is_upper:  # A row that is just under the line may stay there.
            is_under = not gaps and sum(w * self._values[f] for f, w in weights.items()) < line.high
            limit = max(limit - _CLEARANCE, min(present, limit) if is_under else -math.inf)
        slack = max(highest - limit, 0.0)
        terms[way] = slack
        for gap in gaps:
            terms[gap] = -slack
            if not line.missing:
                self.program.require({way: 1.0, gap: 1.0}, high=1.0)
        self.program.require(terms, high=limit + slack)
