"""Where suggestions must lead, and what they may do to each column on the way."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError, Option
from bitao.formatting import shown
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature, Schema
from bitao.runtime.counterfactuals.polytope import FAR, Coordinate

MAX_COUNTERFACTUALS = 20
_ANYWHERE = (-math.inf, math.inf)


@dataclass(frozen=True)
class Goal:
    """The arguments of a model's `explain`, which describes them."""

    counterfactuals: int = 3
    fixed: Collection[str] = ()
    wanted: Any = None
    at_least: float | None = None
    at_most: float | None = None
    only_up: Collection[str] = ()
    only_down: Collection[str] = ()
    within: Mapping[str, Sequence[Any]] | None = None

    def __post_init__(self) -> None:
        if not 0 <= (count := self.counterfactuals) <= MAX_COUNTERFACTUALS:
            raise BitaoError(
                f"The number of counterfactuals must be from 0 to {MAX_COUNTERFACTUALS}, not {count}."
            )

    @property
    def is_specific(self) -> bool:
        return (self.wanted, self.at_least, self.at_most) != (None, None, None)

    def welcomes(self, model: Ensemble) -> NDArray[np.bool_]:
        """Which of a model's predictions are of the wanted class, and within the bounds."""
        target, table = model.target, model.predictions
        welcome, subject = np.ones(len(table.prediction), bool), target.event
        if self.wanted is not None:
            if target.classes is None:
                raise BitaoError("A regression has no classes. Give a lower or an upper bound on its value.")
            subject = target.class_index(self.wanted)
            welcome = table.prediction == subject
        for bound, meets in ((self.at_least, np.greater_equal), (self.at_most, np.less_equal)):
            if bound is None:
                continue
            if model.is_classifier and subject is None:
                raise BitaoError("Say which class's probability is meant, with ", Option("wanted"), ".")
            if (model.is_classifier or model.statistics.survival) and not 0 <= bound <= 1:
                raise BitaoError(f"{bound} is not a probability, from 0 to 1.")
            if not math.isfinite(bound):
                raise BitaoError(f"{bound} is not a number.")
            shares = table.probabilities
            welcome &= meets(table.prediction if shares is None else shares[:, subject], bound)
        return welcome


def read_ranges(texts: Iterable[str], schema: Schema) -> dict[str, tuple[str, str]]:
    """`within`, as a command or a query gives it. Names and levels may hold `=` and `..` themselves."""
    ranges: dict[str, tuple[str, str]] = {}
    for text in texts:
        named = [feature for feature in schema if text.startswith(f"{feature.name}=")]
        feature = max(named, key=lambda one: len(one.name), default=Feature(text.partition("=")[0]))
        span = text[len(feature.name) + 1 :]
        low, dots, high = span.partition("..")
        for level in feature.levels or ():
            if span.startswith(f"{level}..") and span[len(level) + 2 :] in feature.codes:
                low, high = level, span[len(level) + 2 :]
        if not feature.name or not dots or feature.name in ranges:
            advice = (
                f" takes COLUMN=LOW..HIGH, once a column, and either end may be left out; not {shown(text)}."
            )
            raise BitaoError(Option("within"), advice)
        ranges[feature.name] = low, high
    return ranges


class Room:
    """The values that each column may be given, and what the change costs.

    A number's change costs its size in standard deviations, and another level costs 1, or 1 a step if they
    have an order. Supplying a missing number costs 1, plus its distance from the value in range nearest to
    zero. Nothing is ever made missing.
    """

    def __init__(self, model: Ensemble, goal: Goal) -> None:
        self._schema, self._seen = model.schema, model.statistics.columns
        self._fixed = self._indices(goal.fixed)
        self._only_up, self._only_down = self._indices(goal.only_up), self._indices(goal.only_down)
        within = {self._schema.index(name): ends for name, ends in (goal.within or {}).items()}
        for index in sorted(self._only_up | self._only_down | within.keys()):
            if not (feature := self._schema[index]).is_numeric and not feature.ordered:
                advice = f"The levels of {feature.name!r} have no order, so it has no direction or range. "
                raise BitaoError(advice + "To keep it as it is, use ", Option("fixed"), ".")
        self._within = {index: _range(self._schema[index], ends) for index, ends in within.items()}

    def _indices(self, names: Collection[str]) -> set[int]:
        return set(map(self._schema.index, [names] if isinstance(names, str) else names))

    @property
    def words(self) -> str:
        """The changes that are allowed, as in "No change ... gives another outcome"."""
        if self._only_up or self._only_down or self._within:
            return "that the limits allow"
        return "to the columns that are not fixed" if self._fixed else "to this row"

    def _limits(self, index: int, value: float) -> tuple[float, float]:
        """A missing value has no direction, so it may be given any value in range."""
        low, high = self._within.get(index, _ANYWHERE)
        if value >= (-math.inf if self._schema[index].is_numeric else 0):
            low = max(low, value) if index in self._only_up else low
            high = min(high, value) if index in self._only_down else high
        return low, high

    def options(self, index: int, value: float) -> list[Coordinate]:
        """All that a feature may do, which is to stay or to change, with the cheapest first."""
        is_numeric = self._schema[index].is_numeric
        stay = Coordinate(value, value, value, self._seen[index].std or 1.0, is_level=not is_numeric)
        if index in self._fixed:
            return [stay]
        if not is_numeric:
            return [stay, *self._levels(index, value)]
        moves = self._numbers(index, value)
        if not math.isnan(value):
            if any(move.allows(value) for move in moves):
                return sorted(moves, key=Coordinate.least_cost)
            # A value that is out of range, a code or not whole may stay, though it could not be suggested.
            moves = _cut_at(value, moves)
        near = (
            move if move.least_cost() < FAR else replace(move, start=move.nearest, fee=FAR) for move in moves
        )
        return [stay, *sorted(near, key=Coordinate.least_cost)]

    def _numbers(self, index: int, value: float) -> list[Coordinate]:
        """The range of training, within the limits, and without the numbers that are codes."""
        feature, seen, is_missing = self._schema[index], self._seen[index], math.isnan(value)
        if seen.minimum is None or seen.maximum is None:
            return []
        start = min(max(0.0, seen.minimum), seen.maximum) if is_missing else value
        axis = Coordinate(start, seen.minimum, seen.maximum, seen.std or 1.0, seen.whole, float(is_missing))
        moves = [inside] if (inside := axis.within(*self._limits(index, value))) else []
        for code in (*feature.missing_numbers, *feature.special_numbers):
            moves = _cut_at(code, moves)
        return moves

    def _levels(self, index: int, code: float) -> list[Coordinate]:
        """The other levels: the cheapest first, and then the commonest."""
        rows, (low, high) = self._seen[index].level_rows, self._limits(index, code)
        by_steps = self._schema[index].ordered and code >= 0
        others = sorted(
            (abs(other - code) if by_steps else 1.0, -n_rows, float(other))
            for other, n_rows in enumerate(rows)
            if n_rows and other != code and low <= other <= high
        )
        return [Coordinate(other, other, other, fee=fee, is_level=True) for fee, _, other in others]


def _cut_at(value: float, moves: list[Coordinate]) -> list[Coordinate]:
    sides = (-math.inf, math.nextafter(value, -math.inf)), (math.nextafter(value, math.inf), math.inf)
    return [part for move in moves for side in sides if (part := move.within(*side))]


def _range(feature: Feature, ends: Any) -> tuple[float, float]:
    """The ends as the tree sees them. None and empty text leave an end open."""
    try:
        if isinstance(ends, str) or not isinstance(ends, Collection) or len(ends) != 2:
            raise DataError("expected its lowest and its highest value")
        low, high = (
            open_end if end is None or end in ("", open_end) else _end(feature, end)
            for end, open_end in zip(ends, _ANYWHERE, strict=True)
        )
        if low > high:
            raise DataError("its first end lies above its second")
    except DataError as error:
        raise BitaoError(f"The range of {feature.name!r} in ", Option("within"), f": {error}.") from None
    return low, high


def _end(feature: Feature, end: Any) -> float:
    code = feature.encode_value(end)
    if not code >= (-math.inf if feature.is_numeric else 0):
        raise DataError(f"{end!r} is not one of its values")
    return code
