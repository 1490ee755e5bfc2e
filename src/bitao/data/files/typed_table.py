"""A table that has been read for training, with the kind of each column decided."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns
from bitao.data.dataset import Dataset
from bitao.data.files.large import (
    DrawnSample,
)
from bitao.data.files.options import ReadOptions
from bitao.data.files.sides import dataset_of
from bitao.data.files.typing.labels import (
    Task,
    count_classes,
)
from bitao.data.files.typing.spellings import is_missing
from bitao.data.outcome import Outcome
from bitao.errors import Message


@dataclass(frozen=True)
class TypedTable:
    """What a source was found to hold. The estimator that is to learn from it makes a `dataset` of it."""

    columns: Columns
    target: Column
    target_name: str
    task: Task
    # Each column's declared codes for a missing value, and the spellings of one that a feature held.
    missing_values: dict[str, list[str | float]]
    # Why each of the other columns is not a feature.
    skipped: dict[str, str]
    notices: list[str | Message]
    # Each row's number in the file: data rows count from 1.
    numbers: NDArray[np.int64]
    # The weight, group, time, exposure and duration that were asked for, and their columns' names.
    sides: dict[str, Any] = field(default_factory=dict)
    side_names: dict[str, str] = field(default_factory=dict)
    options: ReadOptions = field(default_factory=ReadOptions)
    # What casts doubt on any score, and so is kept with it.
    doubts: Sequence[str] = ()
    # Set when these rows are only a sample. The counts below are then estimates for all rows.
    sample: DrawnSample | None = None

    def dataset(self, outcome: Outcome) -> Dataset:
        """These rows, with the target read as this outcome."""
        names, outcome = {"target": self.target_name} | self.side_names, outcome.named(self.target_name)
        data = dataset_of(self.columns, outcome, self.target, self.sides, names, self.numbers)
        return replace(data, skipped=self.skipped, is_drawn=self.sample is not None)

    @property
    def n_all(self) -> int:
        return self.columns.n_rows if self.sample is None else self.sample.n_all

    @property
    def class_rows(self) -> dict[str, int]:
        """The rows of each class, in the classes' sorted order."""
        return count_classes(self.target, self.sample.stands_for if self.sample else None)

    def count_missing(self, name: str) -> int:
        missing_codes = is_missing(self.columns.by_name[name], self.missing_values.get(name, []))
        return (
            int(missing_codes.sum())
            if self.sample is None
            else round(self.sample.stands_for[missing_codes].sum())
        )
