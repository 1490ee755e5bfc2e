"""Where suggestions must lead, and what they may do to each column on the way."""

import copy
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError, Option
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature
from bitao.runtime.counterfactuals.polytope import Coordinate, Point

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
        """Which of a model's answers are of the wanted class, and within the bounds."""
        target, answers = model.target, model.predictions
        welcome, subject = np.ones(len(answers.prediction), bool), target.event
        if self.wanted is not None:
            if target.classes is None:
                raise BitaoError(
                    "A regression has no class to want: ask for a value at least or at most so much."
                )
            subject = target.class_index(self.wanted)
            welcome = answers.prediction == subject
        for bound, meets in ((self.at_least, np.greater_equal), (self.at_most, np.less_equal)):
            if bound is None:
                continue
            if model.is_classifier and subject is None:
                raise BitaoError("Say which class's probability is meant, with ", Option("wanted"), ".")
            if (model.is_classifier or model.statistics.survival) and not 0 <= bound <= 1:
                raise BitaoError(f"{bound} is not a probability, from 0 to 1.")
            if not math.isfinite(bound):
                raise BitaoError(f"{bound} is not a number.")
            shares = answers.probabilities
            welcome &= meets(answers.prediction if shares is None else shares[:, subject], bound)
        return welcome


def read_ranges(texts: Iterable[str]) -> dict[str, tuple[str, str]]:
    """`within`, as a command or a query gives it."""
    ranges = {}
    for text in texts:
        name, _, span = text.rpartition("=")
        low, dots, high = span.partition("..")
        if not name or not dots or name in ranges:
            advice = (
                f" takes COLUMN=LOW..HIGH, once a column, and either end may be left out; not {text[:80]!r}."
            )
            raise BitaoError(Option("within"), advice)
        ranges[name] = low, high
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

    def short_of(self, values: Mapping[int, float], changes: Point) -> "Room":
        """The room for these changes, for some of them, or for less of them."""
        room = copy.copy(self)
        room._fixed, room._within = values.keys() - changes.keys(), {}
        for index, new in changes.items():
            near, (low, high) = new, self._limits(index, values[index])
            if axis := self.numbers(index, values[index]):
                near = axis.nearest
            elif self._schema[index].ordered and values[index] >= 0:
                near = min(max(values[index], low), high)
            room._within[index] = min(near, new), max(near, new)
        return room

    def _indices(self, names: Collection[str]) -> set[int]:
        return set(map(self._schema.index, [names] if isinstance(names, str) else names))

    @property
    def words(self) -> str:
        """The changes that are allowed, as in "No change ... gives another outcome"."""
        if self._only_up or self._only_down or self._within:
            return "that the limits allow"
        return "to the columns that are not fixed" if self._fixed else "to this row"

    def _limits(self, index: int, value: float) -> tuple[float, float]:
        """A gap has no direction, so it may be given any value in range."""
        low, high = self._within.get(index, _ANYWHERE)
        if value >= (-math.inf if self._schema[index].is_numeric else 0):
            low = max(low, value) if index in self._only_up else low
            high = min(high, value) if index in self._only_down else high
        return low, high

    def staying(self, index: int, value: float) -> Coordinate:
        return Coordinate(value, value, value, self._seen[index].std or 1.0)

    def centre(self, index: int) -> float:
        seen = self._seen[index]
        return (seen.minimum or 0.0) / 2 + (seen.maximum or 0.0) / 2

    def numbers(self, index: int, value: float) -> Coordinate | None:
        """Where a number may move to. Its own value need not be among these."""
        seen = self._seen[index]
        if seen.minimum is None or seen.maximum is None or index in self._fixed:
            return None
        start = min(max(0.0, seen.minimum), seen.maximum) if math.isnan(value) else value
        axis = Coordinate(start, seen.minimum, seen.maximum, seen.std or 1.0, seen.whole)
        return axis.within(*self._limits(index, value))

    def levels(self, index: int, code: float) -> list[int]:
        """The other levels that a column may be given: the cheapest first, and then the commonest."""
        rows, (low, high) = self._seen[index].level_rows, self._limits(index, code)
        others = [
            other for other in range(len(rows)) if rows[other] and other != code and low <= other <= high
        ]
        others.sort(key=lambda other: (self.cost(index, code, other), -rows[other]))
        return [] if index in self._fixed else others

    def cost(self, index: int, value: float, new: float) -> float:
        if not self._schema[index].is_numeric:
            return abs(new - value) if self._schema[index].ordered and value >= 0 else 1.0
        axis = self.numbers(index, value)
        assert axis is not None
        return math.isnan(value) + axis.cost(new)

    def distance(self, values: Mapping[int, float], changes: Point) -> float:
        return sum(self.cost(index, values[index], new) for index, new in changes.items())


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
