"""Labelled rows beside their predictions. Rows in memory and totals from a database both come to this."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bitao.columns import TextColumn
from bitao.data.outcome import Outcome
from bitao.evaluation.sample import Quantity, WeightedSample

_SHARED = ("task", "unit", "terms")


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """An entry for each cell: one row, or rows with one prediction and one class or time to the event."""

    # What is predicted. Its own rows are not read.
    task: Outcome
    sample: WeightedSample
    # A class's index, or a number.
    prediction: NDArray[Any]
    probabilities: NDArray[np.float64] | None = None
    # A class's index, or whether the event was seen.
    label: NDArray[Any] | None = None
    duration: NDArray[np.float64] | None = None
    # Errors are in this unit, so that their powers neither overflow nor vanish.
    unit: float = 1.0
    # For numbers: what `Measures.terms` gave.
    terms: dict[str, Quantity] = field(default_factory=dict)
    # The same rows without weights or groups, and the leaf or band that they fall in.
    unweighted: WeightedSample | None = None
    band: NDArray[np.intp] | None = None
    by: TextColumn | None = None
    # Which of several models gave the prediction.
    folds: NDArray[np.intp] | None = None

    def __getitem__(self, kept: NDArray[Any]) -> Self:
        parts = {one.name: getattr(self, one.name) for one in fields(self) if one.name not in _SHARED}
        taken = {name: part[kept] for name, part in parts.items() if part is not None}
        return replace(self, terms={name: term[kept] for name, term in self.terms.items()}, **taken)

    @property
    def fold_codes(self) -> NDArray[np.intp]:
        return np.zeros(len(self.sample), np.intp) if self.folds is None else self.folds

    def fewest_of_a_kind(self) -> int | None:
        """The rows of the rarest class that has any, or the events in time. A ranking rests on these."""
        if self.label is None:
            return None
        rows = np.bincount(self.label.astype(np.intp), self.sample.rows, 2)
        return int(rows[rows > 0].min() if self.duration is None else rows[1])

    def split(self, codes: NDArray[Any]) -> dict[int, Self]:
        """The cells of each code that occurs."""
        order = np.argsort(codes, kind="stable")
        found, firsts = np.unique(codes[order], return_index=True)
        return {int(code): self[part] for code, part in zip(found, np.split(order, firsts[1:]), strict=False)}
