"""The table of a model's reasons, and the one rule by which every target picks a row's own from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Bounds, Plain

# Conditions without stand-ins, all of which must hold. The empty gate always does.
Gate = tuple[Plain, ...]
# A scorecard's rises are whole numbers of these parts, so that they add up exactly on every target.
PARTS_OF_A_POINT = 1024


@dataclass(frozen=True)
class Reason:
    """It applies to a row of its leaf if one of its gates holds, and has the text of the first that does."""

    # Reasons with one subject are about the same feature or pair, and a row is given only one of them.
    subject: int
    features: tuple[int, ...]
    # How much its splits raised a tree's risk, or the points by which it fell short. A negative rise has no
    # text, and only offsets the others of its subject.
    rise: float
    wordings: tuple[tuple[Gate, str], ...]


@dataclass(frozen=True)
class ReasonTable:
    """A row's subjects rank by the sum of their rises that apply, and then by number.

    Each has the text of its largest rise, and of the first of those. One whose sum is negative is left out,
    as is one whose rises cancel. A tree's leaf lists each subject once and in order, so there a row is simply
    given the first `count` that apply.
    """

    count: int
    # [tree][leaf]
    by_leaf: tuple[tuple[tuple[Reason, ...], ...], ...]
    # Given after the others, by a model that predicts the event for every row. Otherwise empty.
    always: str = ""
    # What these are reasons for: `bad`, or `a lower price`.
    purpose: str = ""
    # For a scorecard, 1 if more points count against a row, and -1 if fewer do.
    sign: int = 0

    def for_row(self, row: Sequence[float] | Mapping[int, float], leaves: Sequence[int]) -> list[str]:
        """The reasons of one encoded row, given its leaf in each tree."""
        totals: dict[int, float] = defaultdict(float)
        largest: dict[int, tuple[float, str]] = {}
        for reasons, leaf in zip(self.by_leaf, leaves, strict=True):
            for reason in reasons[leaf]:
                for gate, text in reason.wordings:
                    if all(_meets(part, [row[feature] for feature in part.features]) for part in gate):
                        totals[reason.subject] += reason.rise
                        if reason.rise > largest.get(reason.subject, (-np.inf,))[0]:
                            largest[reason.subject] = reason.rise, text
                        break
        ranked = sorted(totals, key=lambda subject: (-totals[subject], subject))
        texts = [largest[subject][1] for subject in ranked if totals[subject] > 0 or not self.sign]
        if self.always:
            texts.append(self.always)
        return texts[: self.count]

    def for_rows(self, encoded: NDArray[np.float64], leaves: NDArray[np.int32]) -> NDArray[np.object_]:
        """`[rows, count]` texts, empty where a row has fewer reasons. `leaves` is what `apply` gave."""
        texts = np.full((len(encoded), self.count), "", object)
        leaves = leaves.reshape(len(encoded), len(self.by_leaf))
        for members in _alike(self._keys(encoded, leaves)):
            own = self.for_row(encoded[members[0]].tolist(), leaves[members[0]].tolist())
            texts[members, : len(own)] = own
        return texts

    def _keys(self, encoded: NDArray[np.float64], leaves: NDArray[np.int32]) -> list[NDArray[Any]]:
        """Rows that agree in all of these have the same reasons: each leaf, and its gates that hold."""
        keys: list[NDArray[Any]] = []
        for by_leaf, reached in zip(self.by_leaf, leaves.T, strict=True):
            chosen = np.zeros((max(map(len, by_leaf)), len(encoded)), np.int16)
            for rows in _alike([reached]):
                for rank, reason in enumerate(by_leaf[reached[rows[0]]]):
                    for number, (gate, _) in reversed(list(enumerate(reason.wordings, 1))):
                        met = [_meets(part, [encoded[rows, f] for f in part.features]) for part in gate]
                        chosen[rank, rows[np.all(met, axis=0)] if met else rows] = number
            keys += [reached, *chosen]
        return keys or [np.zeros(len(encoded))]


def reachable(wordings: dict[Gate, str]) -> tuple[tuple[Gate, str], ...]:
    """Nothing gets past a gate that always holds."""
    listed = tuple(wordings.items())
    return listed[: list(wordings).index(()) + 1] if () in wordings else listed


def _meets(part: Plain, values: Sequence[Any]) -> Any:
    """Whether encoded values meet a condition, or which of some arrays do."""
    if not isinstance(part, Bounds) or len(values) == 1:
        return part.holds(values[0])
    with np.errstate(over="ignore", invalid="ignore"):
        total = part.weights[0] * values[0] + part.weights[1] * values[1]
    return replace(part, weights=(1.0,)).holds(total)


def _alike(keys: list[NDArray[Any]]) -> list[NDArray[np.intp]]:
    """The rows in groups that agree in every key."""
    order = np.lexsort(keys)
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []
