"""The nearest point of a polytope, by the sum of scaled changes."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from bitao.model.conditions import Bounds, Plain
from bitao.runtime.counterfactuals.solver import Program

# Beyond this standard deviation one unit is too small to matter, and rounding does as well as branching.
_COARSE_SPREAD = 1e4
_MOST_ROUNDINGS = 256
# In standard deviations: a change that is not worth asking anyone for, where another can do its part.
_TRIFLE = 0.01

Point = dict[int, float]


@dataclass(frozen=True)
class Coordinate:
    """One number: where it starts, the closed interval that it must end in, and the cost of moving."""

    start: float
    low: float
    high: float
    spread: float
    whole: bool = False

    @property
    def nearest(self) -> float:
        return min(max(self.start, self.low), self.high)

    def cost(self, value: float) -> float:
        return abs(value - self.start) / self.spread

    @property
    def is_coarse(self) -> bool:
        """Whether a solver must keep to whole numbers."""
        return self.whole and self.spread < _COARSE_SPREAD

    def allows(self, value: float) -> bool:
        return self.low <= value <= self.high and (not self.whole or value == round(value))

    def within(self, low: float, high: float) -> "Coordinate | None":
        """This axis held to an interval too, or None if nothing is left of it."""
        low, high = max(low, self.low), min(high, self.high)
        if self.whole and low <= high:
            low, high = float(math.ceil(low)), float(math.floor(high))
        return replace(self, low=low, high=high) if low <= high else None


def interval(conditions: Iterable[Plain]) -> tuple[float, float]:
    """The closed interval to which conditions on one number hold it."""
    low, high = -math.inf, math.inf
    for condition in conditions:
        if isinstance(condition, Bounds):
            ends = (condition.low, math.nextafter(condition.high, -math.inf))
            least, most = ends if condition.weights[0] > 0 else (-ends[1], -ends[0])
            low, high = max(low, least), min(high, most)
    return low, high


def _total(line: Bounds, point: Mapping[int, float]) -> float:
    return sum(weight * point[feature] for feature, weight in zip(line.features, line.weights, strict=True))


def corner(axes: Mapping[int, Coordinate]) -> Point:
    """The nearest point if the lines are ignored."""
    return {feature: axis.nearest for feature, axis in axes.items()}


def cost(axes: Mapping[int, Coordinate], point: Point) -> float:
    return sum(axis.cost(point[feature]) for feature, axis in axes.items())


def least_cost(axes: Mapping[int, Coordinate], lines: Sequence[Bounds]) -> float:
    """A lower bound: the cost of the corner, and of crossing the farthest line by its cheaper axis."""
    point, crossing = corner(axes), 0.0
    for line in lines:
        terms = [(axes[feature], weight) for feature, weight in zip(line.features, line.weights, strict=True)]
        ends = [sorted((weight * axis.low, weight * axis.high)) for axis, weight in terms]
        if ends[0][0] + ends[1][0] >= line.high or ends[0][1] + ends[1][1] < line.low:
            return math.inf
        reach = max((abs(weight) * axis.spread for axis, weight in terms if axis.low < axis.high), default=1)
        total = _total(line, point)
        crossing = max(crossing, (line.low - total) / reach, (total - line.high) / reach)
    return cost(axes, point) + crossing


def solutions(axes: Mapping[int, Coordinate], lines: Sequence[Bounds]) -> Iterator[Point]:
    """The nearest point, to a solver's tolerance; then points that keep further clear of the lines."""
    start = corner(axes)
    if all(line.low <= _total(line, start) < line.high for line in lines):
        yield start
        return
    # A point may lie on a lower line, but must stay below an upper one.
    for clearances in ((0.0, 1e-5), (1e-5, 1e-5), (1e-3, 1e-3)):
        point = _solve(axes, lines, start, *clearances)
        if point is None:
            return
        yield point


def _solve(
    axes: Mapping[int, Coordinate], lines: Sequence[Bounds], start: Point, above: float, below: float
) -> Point | None:
    """A linear program in each axis's rise and fall from the corner, whole where they must be."""
    features = list(dict.fromkeys(feature for line in lines for feature in line.features))
    moving = [axes[feature] for feature in features]
    whole = np.array([axis.is_coarse for axis in moving])
    spread = np.array([axis.spread for axis in moving])
    unit = np.where(whole, 1.0, spread)
    origin = np.array([start[feature] for feature in features])
    weights = np.zeros((len(lines), len(features)))
    for row, line in enumerate(lines):
        weights[row, [features.index(feature) for feature in line.features]] = line.weights
    with np.errstate(all="ignore"):  # A value near the largest double leaves no program to solve.
        rise, fall = [axis.high for axis in moving] - origin, origin - [axis.low for axis in moving]
        room = np.append(rise, fall) / np.tile(unit, 2)
        weights *= np.where(rise + fall > 0, unit, 0.0)
        scale = np.abs(weights).max(axis=1)
        scale[scale == 0] = 1.0
        low = np.array([line.low - _total(line, start) for line in lines]) / scale
        high = np.array([line.high - _total(line, start) for line in lines]) / scale
        matrix = np.hstack([weights, -weights]) / scale[:, None]
    if not np.isfinite(matrix).all() or np.isnan([low, high]).any():
        return None
    # A line that the corner already satisfies must not push it away.
    low = np.where(low <= 0, np.minimum(low + above, 0), low + above)
    high = np.where(high > 0, np.maximum(high - below, 0), high - below)
    program = Program()
    for column in zip(np.tile(unit / spread, 2), room, np.tile(whole, 2), strict=True):
        program.variable(*column)
    for terms, *ends in zip(matrix.tolist(), low, high, strict=True):
        program.require(dict(enumerate(terms)), *ends)
    if (solved := program.solve()) is None:
        return None
    steps = np.subtract(solved[: len(features)], solved[len(features) :])
    moved = origin + unit * np.where(whole | (np.abs(steps) < 1e-9), np.rint(steps), steps)
    inside = np.clip(moved, [axis.low for axis in moving], [axis.high for axis in moving])
    return start | dict(zip(features, inside.tolist(), strict=True))


def tidied(
    axes: Mapping[int, Coordinate], lines: Sequence[Bounds], point: Point, accepts: Callable[[Point], bool]
) -> Point | None:
    """An accepted point close by, with short numbers, and with no trifling change that others can spare."""
    short = _shortened(axes, point, accepts)
    moved = [feature for feature, axis in axes.items() if short and short[feature] != axis.start]
    for feature in moved if len(moved) > 1 else ():
        axis = axes[feature]
        if short and axis.cost(short[feature]) < _TRIFLE and (still := axis.within(axis.start, axis.start)):
            fewer = {**axes, feature: still}
            for other in solutions(fewer, lines):
                if cost(axes, other) < cost(axes, short) + _TRIFLE and (
                    tidy := tidied(fewer, lines, other, accepts)
                ):
                    return tidy
    return short


def _shortened(
    axes: Mapping[int, Coordinate], point: Point, accepts: Callable[[Point], bool]
) -> Point | None:
    """An accepted point close by, with short numbers: 1251, not 1250.5000001.

    Rounding starts at a hundredth of each axis's spread or finer, and adds digits until one is accepted.
    """
    moved = [feature for feature, axis in axes.items() if point[feature] != axis.start]
    for extra_digits in range(16):
        choices = [_roundings(axes[feature], point[feature], extra_digits) for feature in moved]
        rounded = (point | dict(zip(moved, values, strict=True)) for values in product(*choices))
        accepted = [candidate for candidate in islice(rounded, _MOST_ROUNDINGS) if accepts(candidate)]
        if accepted:
            return min(accepted, key=lambda candidate: cost(axes, candidate))
    return point if all(axes[f].allows(point[f]) for f in moved) and accepts(point) else None


def _roundings(axis: Coordinate, value: float, extra_digits: int) -> list[float]:
    """The allowed round numbers next to a value, the nearest first."""
    if axis.low == axis.high:
        return [value]
    digits = 0 if axis.whole else 2 - math.floor(math.log10(axis.spread)) + extra_digits
    step = float(f"1e{-digits}")
    near = {round(value + steps * step, digits) + 0.0 for steps in (-1, 0, 1)}
    return sorted(filter(axis.allows, near), key=lambda rounded: abs(rounded - value))
