"""The nearest point of a polytope, by the sum of scaled changes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Bounds, Plain

# Beyond this standard deviation one unit is too small to matter, and rounding does as well as branching.
_COARSE_SPREAD = 1e4
_MOST_ROUNDINGS = 256
# The most that it costs to bring a value into range. Beside a greater cost, others would be lost to rounding.
FAR = 1e6
# In standard deviations: a change that is not worth asking anyone for, where another can do its part.
_TRIFLE = 0.01
_SOLVER_OPTIONS: dict[str, bool | int | float] = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_max_nodes": 10_000,
    # HiGHS's warm-up heuristic takes five times as long as these small programs do.
    "mip_heuristic_run_feasibility_jump": False,
}

Point = dict[int, float]
Vector = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Coordinate:
    """One encoded value: where it starts, the closed interval that it must end in, and the cost of moving.

    A level is an interval of one point, and so is a value that stays as it is, even if it is missing.
    """

    start: float
    low: float
    high: float
    spread: float = 1.0
    whole: bool = False
    # The cost before any moving: of another level, or of supplying a missing number.
    fee: float = 0.0
    is_level: bool = False

    @property
    def nearest(self) -> float:
        return min(max(self.start, self.low), self.high)

    def has_moved(self, value: float) -> bool:
        return abs(value - self.start) > 0  # Not `!=`, which is true of a missing value that stays.

    def cost(self, value: float) -> float:
        return self.fee + abs(value - self.start) / self.spread if self.has_moved(value) else self.fee

    def least_cost(self) -> float:
        return self.cost(self.nearest)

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
        if low > high:
            return None
        return Coordinate(self.start, low, high, self.spread, self.whole, self.fee)

    def meeting(self, condition: Plain) -> "Coordinate | None":
        """What is left of it under a condition on this one feature."""
        if not (isinstance(condition, Bounds) and self.low < self.high):
            return self if condition.holds(self.low) else None
        low, high = condition.low, math.nextafter(condition.high, -math.inf)
        return self.within(low, high) if condition.weights[0] > 0 else self.within(-high, -low)


def _total(line: Bounds, point: Mapping[int, float]) -> float:
    return sum(weight * point[feature] for feature, weight in zip(line.features, line.weights, strict=True))


def corner(axes: Mapping[int, Coordinate]) -> Point:
    """The nearest point if the lines are ignored."""
    return {feature: axis.nearest for feature, axis in axes.items()}


def cost(axes: Mapping[int, Coordinate], point: Point) -> float:
    return sum(axis.cost(point[feature]) for feature, axis in axes.items())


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
    solved = _minimise(np.tile(unit / spread, 2), room, np.tile(whole, 2), matrix, low, high)
    if solved is None:
        return None
    steps = np.subtract(solved[: len(features)], solved[len(features) :])
    moved = origin + unit * np.where(whole | (np.abs(steps) < 1e-9), np.rint(steps), steps)
    inside = np.clip(moved, [axis.low for axis in moving], [axis.high for axis in moving])
    return start | dict(zip(features, inside.tolist(), strict=True))


def _minimise(
    costs: Vector, most: Vector, whole: NDArray[np.bool_], matrix: Vector, low: Vector, high: Vector
) -> list[float] | None:
    """The cheapest `x` from 0 to `most` with `low <= matrix @ x <= high`, or None if there is none."""
    import highspy

    highs, columns = highspy.Highs(), np.arange(len(costs))
    for name, value in _SOLVER_OPTIONS.items():
        highs.setOptionValue(name, value)
    highs.addVars(len(costs), np.zeros(len(costs)), most)
    highs.changeColsCost(len(costs), columns, costs)
    for column in columns[whole]:
        highs.changeColIntegrality(column, highspy.HighsVarType.kInteger)
    for weights, least, greatest in zip(matrix, low, high, strict=True):
        used = np.flatnonzero(weights)
        highs.addRow(least, greatest, len(used), used, weights[used])
    highs.run()
    solution, is_infeasible = highs.getSolution(), highs.getModelStatus().name == "kInfeasible"
    return list(solution.col_value) if solution.value_valid and not is_infeasible else None


def tidied(
    axes: Mapping[int, Coordinate], lines: Sequence[Bounds], point: Point, accepts: Callable[[Point], bool]
) -> Point | None:
    """An accepted point close by, with short numbers, and with no trifling change that others can spare."""
    short = _shortened(axes, _from_round_ends(axes, lines, point), accepts) or _shortened(
        axes, point, accepts
    )
    moved = [feature for feature, axis in axes.items() if short and axis.has_moved(short[feature])]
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


def _from_round_ends(axes: Mapping[int, Coordinate], lines: Sequence[Bounds], point: Point) -> Point:
    """A point whose values at the ends of their intervals are round, with the others moved to suit them."""
    held = {}
    for feature, axis in axes.items():
        if axis.has_moved(value := point[feature]) and value in (axis.low, axis.high):
            rounded = next(iter(_roundings(axis, value, 0)), value)
            held[feature] = replace(axis, low=rounded, high=rounded)
    if all(axis.low == point[feature] for feature, axis in held.items()):
        return point
    other = next(solutions({**axes, **held}, lines), point)
    return other if cost(axes, other) < cost(axes, point) + _TRIFLE * len(held) else point


def _shortened(
    axes: Mapping[int, Coordinate], point: Point, accepts: Callable[[Point], bool]
) -> Point | None:
    """An accepted point close by, with short numbers: 1251, not 1250.5000001.

    Rounding starts at a hundredth of each axis's spread or finer, and adds digits until one is accepted.
    """
    moved = [feature for feature, axis in axes.items() if axis.has_moved(point[feature])]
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
