"""The table of a model's reasons, and the one rule by which every target picks a row's own from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Plain

# Conditions on one feature each, all of which must hold. The empty gate always does.
Gate = tuple[Plain, ...]


@dataclass(frozen=True)
class Reason:
    """It applies to a row of its leaf if one of its gates holds, and has the text of the first that does."""

    # Reasons with one subject are about the same feature or pair, and a row is given only one of them.
    subject: int
    features: tuple[int, ...]
    # How much its splits raised a tree's risk, or the whole points that they cost.
    rise: float
    wordings: tuple[tuple[Gate, str], ...]


@dataclass(frozen=True)
class ReasonTable:
    """A row's subjects rank by the sum of their rises that apply, and then by number.

    Each has the text of its largest rise, and of the first of those. A tree's leaf lists each subject once
    and in order, so there a row is simply given the first `count` that apply.
    """

    count: int
    # [tree][leaf]
    by_leaf: tuple[tuple[tuple[Reason, ...], ...], ...]
    # Given after the others, by a model that predicts the event for every row. Otherwise empty.
    always: str = ""

    def for_row(self, row: Sequence[float] | Mapping[int, float], leaves: Sequence[int]) -> list[str]:
        """The reasons of one encoded row, given its leaf in each tree."""
        totals: dict[int, float] = defaultdict(float)
        largest: dict[int, tuple[float, str]] = {}
        for reasons, leaf in zip(self.by_leaf, leaves, strict=True):
            for reason in reasons[leaf]:
                for gate, text in reason.wordings:
                    if all(part.holds(row[part.features[0]]) for part in gate):
                        totals[reason.subject] += reason.rise
                        if reason.rise > largest.get(reason.subject, (-np.inf,))[0]:
                            largest[reason.subject] = reason.rise, text
                        break
        ranked = sorted(totals, key=lambda subject: (-totals[subject], subject))
        texts = [largest[subject][1] for subject in ranked]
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
                        met = [part.holds(encoded[rows, part.features[0]]) for part in gate]
                        chosen[rank, rows[np.all(met, axis=0)] if met else rows] = number
            keys += [reached, *chosen]
        return keys or [np.zeros(len(encoded))]


def _alike(keys: list[NDArray[Any]]) -> list[NDArray[np.intp]]:
    """The rows in groups that agree in every key."""
    order = np.lexsort(keys)
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []
