"""Which of a split's features sent a row to the riskier side, and by being too high or too low."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from bitao.explanation.reasons.table import Gate
from bitao.model.conditions import Bounds, ByCase, Condition, Levels, Plain, Presence, opposite, verdict
from bitao.model.schema import Schema
from bitao.model.statistics import ColumnSummary

Way = Literal["high", "low", "level", "missing", "unseen", "present"]


class Blame(NamedTuple):
    """For a row that met the condition and passes the gate, this feature's own value counted."""

    feature: int
    way: Way
    gate: Gate


def blames(condition: Condition, schema: Schema, columns: Sequence[ColumnSummary]) -> list[Blame]:
    """Every row that meets the condition passes the gate of at least one of these."""
    features = condition.features
    if isinstance(condition, Presence):
        return [Blame(features[0], "missing" if condition.missing else "present", ())]
    unknown = (
        [blame for feature in features for blame in _unknown(feature, schema)] if condition.missing else []
    )
    if isinstance(condition, ByCase):
        return [*unknown, *_in_cases(condition, schema)]
    if isinstance(condition, Bounds) and len(features) == 2:
        return [*unknown, *_in_pair(condition, columns)]
    return [*unknown, Blame(features[0], _way(condition), ())]


def _unknown(feature: int, schema: Schema) -> Iterator[Blame]:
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
