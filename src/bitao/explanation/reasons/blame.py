"""Which of a split's features sent a row to the riskier side, and by being too high or too low."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from bitao.explanation.reasons.table import Gate
from bitao.model.conditions import (
    Bounds,
    ByCase,
    Condition,
    Levels,
    Plain,
    Presence,
    opposite,
    stand_ins_of,
    verdict,
    with_stand_in,
    without_stand_in,
)
from bitao.model.schema import Schema
from bitao.model.statistics import ColumnSummary

Way = Literal["high", "low", "level", "missing", "unseen", "present"]


class Blame(NamedTuple):
    """For a row that met the condition and passes the gate, this feature's own value counted."""

    feature: int
    way: Way
    gate: Gate
    # Where the value was missing or unseen, what it counted as.
    stand_in: float | None = None


def blames(condition: Condition, schema: Schema, columns: Sequence[ColumnSummary]) -> list[Blame]:
    """Every row that meets the condition passes the gate of at least one of these."""
    features = condition.features
    if isinstance(condition, Presence):
        return [Blame(features[0], "missing" if condition.missing else "present", ())]
    lacking = [f for f in features if condition.missing and f in without_stand_in(condition)]
    found = [blame for feature in lacking for blame in unknown_blames(feature, schema)]
    if isinstance(condition, ByCase):
        by_value = _in_cases(condition, schema)
    elif isinstance(condition, Bounds) and len(features) == 2:
        by_value = _in_pair(condition, columns)
    else:
        return [*found, Blame(features[0], _way(condition), ())]
    return found + [one for blame in by_value for one in _with_stand_ins(blame, condition, schema)]


def _with_stand_ins(blame: Blame, condition: Condition, schema: Schema) -> Iterator[Blame]:
    """A stand-in counts where that very value would. The row is then told that its own was not known."""
    stand_ins, own, others = stand_ins_of(condition), [], []
    for part in blame.gate:
        if part.features[0] == blame.feature:
            own.append(part)
        elif (stand_in := stand_ins.get(part.features[0])) is None:
            others.append(part)
        elif not isinstance(part, Presence):
            others.append(with_stand_in(part, stand_in))
    if (stand_in := stand_ins.get(blame.feature)) is not None and all(part.holds(stand_in) for part in own):
        for unknown in unknown_blames(blame.feature, schema):
            yield unknown._replace(gate=(*unknown.gate, *others), stand_in=stand_in)
    yield blame._replace(gate=(*own, *others) if stand_ins else blame.gate)


def unknown_blames(feature: int, schema: Schema) -> Iterator[Blame]:
    yield Blame(feature, "missing", (Presence((feature,), True),))
    if not schema[feature].is_numeric:
        yield Blame(feature, "unseen", (Levels((feature,), frozenset(), unseen=True),))


def _way(condition: Bounds | Levels, position: int = 0) -> Way:
    if isinstance(condition, Levels):
        return "level"
    return "high" if (condition.weights[position] > 0) == (condition.high == math.inf) else "low"


def _in_pair(condition: Bounds, columns: Sequence[ColumnSummary]) -> Iterator[Blame]:
    """A value counts if it is worse than that of a reference row, which is typical and passes the split.

    A row that is no worse in either feature would pass too, so one of the two always counts.
    """
    ways, seen = [_way(condition, at) for at in (0, 1)], [columns[feature] for feature in condition.features]
    typical = np.array([column.typical for column in seen])
    best = np.array(
        [(one.minimum if way == "high" else one.maximum) or 0.0 for way, one in zip(ways, seen, strict=True)]
    )
    sign, end = (1, condition.low) if condition.high == math.inf else (-1, condition.high)
    with np.errstate(all="ignore"):
        typical_fails, best_fails = (sign * (row @ condition.weights - end) for row in (typical, best))
        # Where the typical row fails too, the reference moves towards the best values until it just passes.
        share = 0.0 if typical_fails < 0 else 0.01 + 0.99 * typical_fails / (typical_fails - best_fails)
        reference = typical + share * (best - typical)
    present = [Presence((feature,), False) for feature in condition.features if condition.missing]
    if not (best_fails < 0 and np.isfinite(reference).all()):  # No row in training's range could pass.
        yield Blame(condition.features[0], "present", tuple(present))
        return
    for at, (feature, way) in enumerate(zip(condition.features, ways, strict=True)):
        worse = Bounds((feature,), (1.0,), **{"low" if way == "high" else "high": float(reference[at])})  # type: ignore[arg-type]
        yield Blame(feature, way, (worse, *present[1 - at : 2 - at]))


def _in_cases(condition: ByCase, schema: Schema) -> Iterator[Blame]:
    """The second feature counts if its case reads it. The first counts if another case would let it pass."""
    first, second = condition.features
    for when, then in condition.cases:
        outcome = verdict(then, schema)
        if outcome == "always":
            yield Blame(first, _way(when), (when, _known(then)))
        elif outcome is None:
            yield Blame(second, _way(then), (when, then))
            for other_when, other in condition.cases:
                if other_when != when and (theirs := verdict(other, schema)) != "always":
                    passes = opposite(other, schema)
                    yield Blame(first, _way(when), (when, _known(passes) if theirs else passes))


def _known(condition: Bounds | Levels) -> Plain:
    return condition if isinstance(condition, Levels) else Presence((condition.features[0],), False)
