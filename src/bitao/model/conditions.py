"""What one side of a node asks of a row, how several such demands merge, and how they print."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bitao.formatting import level_text, name_text, number_text, value_text
from bitao.model.decimals import printed_threshold
from bitao.model.schema import UNSEEN, Feature, Schema
from bitao.model.stand_ins import NO_STAND_INS, StandIns, first_reaching

# An "else" or an "or" outside quoted names, sets of levels and brackets.
_LOOSE = re.compile(r'(?>"(?:[^"\\]|\\.)*"|\{(?:"(?:[^"\\]|\\.)*"|[^"}])*\}|\([^()"]*\)|.)*?(?:, else | or )')


class _Plain:
    def alternatives(self) -> list[list[Plain]]:
        """The condition holds when all in one of these lists do. They are plain, with no stand-ins."""
        assert isinstance(self, Plain)
        return [[self]]


@dataclass(frozen=True)
class Bounds(_Plain):
    """`low <= w1*x + w2*y < high`; or, when `missing`, a value that has no stand-in is missing."""

    features: tuple[int, ...]
    weights: tuple[float, ...]
    low: float = -math.inf
    high: float = math.inf
    missing: bool = False
    stand_ins: StandIns = NO_STAND_INS

    def alternatives(self) -> list[list[Plain]]:
        if self.stand_ins == NO_STAND_INS:
            return [[self]]
        found: list[list[Plain]] = [[replace(self, missing=False, stand_ins=NO_STAND_INS)]]
        for at, feature in enumerate(self.features):
            absent = Presence((feature,), True)
            if self.stand_ins[at] is None:
                found += [[absent]] if self.missing else []
            elif (other := self.without(at)).low < other.high:
                found.append([absent, other])
        x, y = self.stand_ins
        if x is not None and y is not None and self.low <= self._total(x, y) < self.high:
            found.append([Presence((feature,), True) for feature in self.features])
        return found

    def without(self, at: int) -> Bounds:
        """What is asked, to the bit, of the other value when the one at this place is stood in for."""
        stand_in, sign = self.stand_ins[at], math.copysign(1.0, self.weights[1 - at])
        assert stand_in is not None

        def total(signed: float) -> float:
            return self._total(sign * signed, stand_in) if at else self._total(stand_in, sign * signed)

        ends = (first_reaching(total, end) for end in (self.low, self.high))
        return Bounds((self.features[1 - at],), (sign,), *ends)  # type: ignore[arg-type]

    def _total(self, x: float, y: float) -> float:
        return self.weights[0] * x + self.weights[1] * y

    def holds(self, x: Any) -> Any:
        """For a condition on one feature: whether an encoded value meets it, or which of an array do."""
        total = self.weights[0] * x
        return ((self.low <= total) & (total < self.high)) | ((x != x) & self.missing)

    def expression(self, schema: Schema) -> str:
        first, *second = (name_text(schema.names[feature]) for feature in self.features)
        text = first if self.weights[0] > 0 else f"-{first}"
        if second:
            size = abs(self.weights[1])
            term = second[0] if size == 1 else f"{number_text(size)}*{second[0]}"
            text += f" {'-' if self.weights[1] < 0 else '+'} {term}"
        return text

    @property
    def printed_ends(self) -> tuple[float, float]:
        if len(self.features) == 1:
            return self.low, self.high
        return printed_threshold(self.low), printed_threshold(self.high)

    def truth(self, schema: Schema) -> bool | None:
        """Of a column of true and false: the one value that meets this, if just one does."""
        if len(self.features) > 1 or not schema[self.features[0]].boolean:
            return None
        return None if self.holds(0.0) == self.holds(1.0) else bool(self.holds(1.0))

    def text(self, schema: Schema) -> str:
        text, (low, high) = self.expression(schema), self.printed_ends
        if (truth := self.truth(schema)) is not None:
            text = f"{name_text(schema.names[self.features[0]])} = {value_text(truth)}"
        elif high == math.inf:
            text += f" >= {number_text(low)}"
        else:
            text += f" < {number_text(high)}"
            if low > -math.inf:
                text = f"{number_text(low)} <= {text}"
        text += stand_ins_text(stand_ins_of(self), schema)
        return f"{text} or missing" if self.missing else text


@dataclass(frozen=True)
class Levels(_Plain):
    """The level is one of `codes`; or is missing, or unseen, where those are allowed."""

    features: tuple[int]
    codes: frozenset[int]
    missing: bool = False
    unseen: bool = False
    stand_ins: ClassVar = NO_STAND_INS

    def holds(self, x: Any) -> Any:
        inside = np.isin(x, list(self.codes)) if isinstance(x, np.ndarray) else x in self.codes
        return inside | ((x == UNSEEN) & self.unseen) | ((x != x) & self.missing)

    def text(self, schema: Schema) -> str:
        feature = schema[self.features[0]]
        levels = feature.levels or ()
        inside = [level for code, level in enumerate(levels) if code in self.codes]
        outside = [level for code, level in enumerate(levels) if code not in self.codes]
        # Naming the other levels covers unseen ones without a word for them.
        negated = self.unseen and (feature.partial or len(outside) <= len(inside) + 1)
        listed = [level_text(level) for level in (outside if negated else inside)]
        if len(listed) == 1:
            text = f"{name_text(feature.name)} {'!=' if negated else '='} {listed[0]}"
        else:
            text = f"{name_text(feature.name)} {'not in' if negated else 'in'} {{{', '.join(listed)}}}"
        if self.unseen and not negated:
            text += " or unseen"
        return f"{text} or missing" if self.missing else text


@dataclass(frozen=True)
class Presence(_Plain):
    """The value is missing, or it is present. An unseen level is present."""

    features: tuple[int]
    missing: bool
    stand_ins: ClassVar = NO_STAND_INS

    def holds(self, x: Any) -> Any:
        return (x != x) == self.missing

    def text(self, schema: Schema) -> str:
        return f"{name_text(schema.names[self.features[0]])} is {'missing' if self.missing else 'present'}"


Plain = Bounds | Levels | Presence


@dataclass(frozen=True)
class ByCase:
    """The row is in one of the cases, and meets that case's condition on the second feature.

    Or, when `missing`, a value that has no stand-in is missing or an unseen level.
    """

    features: tuple[int, int]
    cases: tuple[tuple[Bounds | Levels, Bounds | Levels], ...]
    missing: bool = False
    stand_ins: StandIns = NO_STAND_INS

    def alternatives(self) -> list[list[Plain]]:
        found: list[list[Plain]] = []
        for case in self.cases:
            when, then = map(with_stand_in, case, self.stand_ins)
            if isinstance(then, Bounds) and (then.low, then.high) == (-math.inf, math.inf):
                found.append([when] if then.missing else [when, Presence((self.features[1],), False)])
            elif then.codes if isinstance(then, Levels) else then.low < then.high:
                found.append([when, then])
        for part, stand_in in zip(self.cases[0], self.stand_ins, strict=True):
            if self.missing and stand_in is None:
                only, is_level = (part.features[0],), isinstance(part, Levels)
                found.append([Levels(only, frozenset(), True, True) if is_level else Presence(only, True)])
        return found

    @property
    def has_levels(self) -> bool:
        return any(isinstance(part, Levels) for part in self.cases[0])

    def text(self, schema: Schema) -> str:
        thens = [verdict(then, schema) or then.text(schema) for _, then in self.cases]
        clauses = [
            f"{then} if {when.text(schema)}" for then, (when, _) in zip(thens, self.cases, strict=True)
        ]
        text = ", ".join([*clauses[:-1], f"else {thens[-1]}"]) + stand_ins_text(stand_ins_of(self), schema)
        if not self.missing:
            return text
        return f"{text}, or unseen or missing" if self.has_levels else f"{text}, or missing"


Condition = Plain | ByCase


def stand_ins_of(condition: Condition) -> dict[int, float]:
    """By feature, for those that have one."""
    pairs = zip(condition.features, condition.stand_ins, strict=False)
    return {feature: stand_in for feature, stand_in in pairs if stand_in is not None}


def without_stand_in(condition: Condition) -> set[int]:
    """The features of which `missing` speaks."""
    return set(condition.features) - stand_ins_of(condition).keys()


def for_known_values(condition: Condition) -> Condition:
    """Without what it says of missing values, unless that is all that it says."""
    if isinstance(condition, Presence):
        return condition
    if isinstance(condition, Levels):
        return replace(condition, missing=False)
    return replace(condition, missing=False, stand_ins=NO_STAND_INS)


def with_stand_in(part: Bounds | Levels, stand_in: float | None) -> Bounds | Levels:
    """A condition on one feature, which also takes the unknown values if their stand-in meets it."""
    if stand_in is None or not part.holds(stand_in):
        return part
    return (
        replace(part, missing=True, unseen=True) if isinstance(part, Levels) else replace(part, missing=True)
    )


def stand_in_text(feature: Feature, stand_in: float) -> str:
    return value_text(feature.decode_value(stand_in))


def stand_ins_text(
    stand_ins: Mapping[int, float], schema: Schema, name: Callable[[str], str] = name_text
) -> str:
    """` [missing score = 2]`, to follow a condition."""
    said = [f"{name(schema.names[f])} = {stand_in_text(schema[f], one)}" for f, one in stand_ins.items()]
    return f" [missing {', '.join(said)}]" if said else ""


def verdict(condition: Bounds | Levels, schema: Schema) -> str | None:
    """`always` or `never`, for a condition that every known value meets, or none."""
    if isinstance(condition, Levels):
        n_levels = len(schema[condition.features[0]].levels or ())
        return {0: "never", n_levels: "always"}.get(len(condition.codes))
    if condition.low >= condition.high:
        return "never"
    return "always" if (condition.low, condition.high) == (-math.inf, math.inf) else None


def opposite(condition: Bounds | Levels, schema: Schema) -> Bounds | Levels:
    """The known values that fail a condition with at most one threshold."""
    if isinstance(condition, Levels):
        every = frozenset(range(len(schema[condition.features[0]].levels or ())))
        return Levels(condition.features, every - condition.codes)
    if condition.high == math.inf:
        return replace(condition, low=-math.inf, high=condition.low, missing=False)
    return replace(condition, low=condition.high, high=math.inf, missing=False)


def merge(conditions: Sequence[Condition]) -> list[Condition]:
    """Fewer conditions that hold for the same rows, in the order of first mention."""
    merged: dict[object, Condition] = {}
    for new in conditions:
        key: object = (new.features, new.weights, new.stand_ins) if isinstance(new, Bounds) else new
        key = new.features if isinstance(new, Levels) else key
        old = merged.get(key)
        if isinstance(old, Bounds) and isinstance(new, Bounds):
            low, high = max(old.low, new.low), min(old.high, new.high)
            new = replace(new, low=low, high=high, missing=old.missing and new.missing)
        elif isinstance(old, Levels) and isinstance(new, Levels):
            new = Levels(
                new.features, old.codes & new.codes, old.missing and new.missing, old.unseen and new.unseen
            )
        merged[key] = new
    return _settle_missing(list(merged.values()))


def _settle_missing(conditions: list[Condition]) -> list[Condition]:
    """Drop what is said twice about missing values."""
    present = {f for condition in conditions if not condition.missing for f in without_stand_in(condition)}
    absent = {c.features[0] for c in conditions if isinstance(c, Presence) and c.missing}
    settled: list[Condition] = []
    for condition in conditions:
        if isinstance(condition, Presence):
            settled.append(condition)
        elif present >= without_stand_in(condition) and not isinstance(condition, ByCase):
            settled.append(replace(condition, missing=False))
        elif not (condition.missing and absent & without_stand_in(condition)):
            settled.append(condition)
    implied = {
        f for c in settled if not isinstance(c, Presence) and not c.missing for f in without_stand_in(c)
    }
    return [c for c in settled if not isinstance(c, Presence) or c.missing or c.features[0] not in implied]


def conjunction(texts: list[str] | tuple[str, ...]) -> str:
    """Printed conditions as one rule."""
    if len(texts) == 1:
        return texts[0]
    return " and ".join(f"({text})" if _LOOSE.match(text) else text for text in texts) or "always"
