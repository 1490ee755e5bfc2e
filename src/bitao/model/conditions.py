"""What one side of a node asks of a row, how several such demands merge, and how they print."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bitao.formatting import level_text, name_text, number_text
from bitao.model.decimals import printed_threshold
from bitao.model.schema import UNSEEN, Schema

# An "else" outside quoted names and sets of levels.
_ELSE = re.compile(r'(?:"(?:[^"\\]|\\.)*"|\{(?:"(?:[^"\\]|\\.)*"|[^"}])*\}|[^"{])*?, else ')


class _Plain:
    def alternatives(self) -> list[list[Plain]]:
        """The condition holds when all the plain conditions of one of these lists do."""
        assert isinstance(self, Plain)
        return [[self]]


@dataclass(frozen=True)
class Bounds(_Plain):
    """`low <= w1*x + w2*y < high`; or, when `missing`, either value is missing."""

    features: tuple[int, ...]
    weights: tuple[float, ...]
    low: float = -math.inf
    high: float = math.inf
    missing: bool = False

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

    def text(self, schema: Schema) -> str:
        text, (low, high) = self.expression(schema), self.printed_ends
        if high == math.inf:
            text += f" >= {number_text(low)}"
        else:
            text += f" < {number_text(high)}"
            if low > -math.inf:
                text = f"{number_text(low)} <= {text}"
        return f"{text} or missing" if self.missing else text


@dataclass(frozen=True)
class Levels(_Plain):
    """The level is one of `codes`; or is missing, or unseen, where those are allowed."""

    features: tuple[int]
    codes: frozenset[int]
    missing: bool = False
    unseen: bool = False

    def holds(self, x: Any) -> Any:
        inside = np.isin(x, list(self.codes)) if isinstance(x, np.ndarray) else x in self.codes
        return inside | ((x == UNSEEN) & self.unseen) | ((x != x) & self.missing)

    def text(self, schema: Schema) -> str:
        feature = schema[self.features[0]]
        levels = feature.levels or ()
        inside = [level for code, level in enumerate(levels) if code in self.codes]
        outside = [level for code, level in enumerate(levels) if code not in self.codes]
        # Naming the other levels covers unseen ones without a word for them.
        negated = self.unseen and len(outside) <= len(inside) + 1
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

    def holds(self, x: Any) -> Any:
        return (x != x) == self.missing

    def text(self, schema: Schema) -> str:
        return f"{name_text(schema.names[self.features[0]])} is {'missing' if self.missing else 'present'}"


Plain = Bounds | Levels | Presence


@dataclass(frozen=True)
class ByCase:
    """The row is in one of the cases, and meets that case's condition on the second feature.

    Or, when `missing`, either value is missing or an unseen level.
    """

    features: tuple[int, int]
    cases: tuple[tuple[Bounds | Levels, Bounds | Levels], ...]
    missing: bool = False

    def alternatives(self) -> list[list[Plain]]:
        found: list[list[Plain]] = []
        for when, then in self.cases:
            if isinstance(then, Bounds) and (then.low, then.high) == (-math.inf, math.inf):
                found.append([when, Presence((self.features[1],), False)])
            elif then.codes if isinstance(then, Levels) else then.low < then.high:
                found.append([when, then])
        for part in self.cases[0] if self.missing else ():
            only = (part.features[0],)
            found.append(
                [Levels(only, frozenset(), True, True) if isinstance(part, Levels) else Presence(only, True)]
            )
        return found

    @property
    def has_levels(self) -> bool:
        return any(isinstance(part, Levels) for part in self.cases[0])

    def text(self, schema: Schema) -> str:
        thens = [verdict(then, schema) or then.text(schema) for _, then in self.cases]
        clauses = [
            f"{then} if {when.text(schema)}" for then, (when, _) in zip(thens, self.cases, strict=True)
        ]
        text = ", ".join([*clauses[:-1], f"else {thens[-1]}"])
        if not self.missing:
            return text
        return f"{text}, or unseen or missing" if self.has_levels else f"{text}, or missing"


Condition = Plain | ByCase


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
        key: object = (new.features, new.weights) if isinstance(new, Bounds) else new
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
    present = {feature for condition in conditions if not condition.missing for feature in condition.features}
    absent = {c.features[0] for c in conditions if isinstance(c, Presence) and c.missing}
    settled: list[Condition] = []
    for condition in conditions:
        if isinstance(condition, Presence):
            settled.append(condition)
        elif present.issuperset(condition.features) and not isinstance(condition, ByCase):
            settled.append(replace(condition, missing=False))
        elif not (condition.missing and absent.intersection(condition.features)):
            settled.append(condition)
    implied = {f for c in settled if not isinstance(c, Presence) and not c.missing for f in c.features}
    return [c for c in settled if not isinstance(c, Presence) or c.missing or c.features[0] not in implied]


def conjunction(texts: list[str] | tuple[str, ...]) -> str:
    """Printed conditions as one rule."""
    if len(texts) == 1:
        return texts[0]
    loose = [text.endswith((" or missing", " or unseen")) or _ELSE.match(text) for text in texts]
    return (
        " and ".join(f"({text})" if wrap else text for text, wrap in zip(texts, loose, strict=True))
        or "always"
    )
