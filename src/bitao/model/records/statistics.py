"""The `statistics` of a model file. A key that this release does not know is passed over here."""

from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from msgspec import UNSET, Meta, UnsetType

from bitao.model.records.base import FilePart, Probability, Size, inside, require, require_length
from bitao.model.records.definition import Points
from bitao.model.schema import Feature
from bitao.model.statistics import ColumnSummary, Statistics
from bitao.model.survival import Curve, Survival
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.results.record import Count


class ColumnRecord(FilePart, frozen=True, kw_only=True):
    """One feature over the training rows."""

    missing: Count
    minimum: float | UnsetType = UNSET
    maximum: float | UnsetType = UNSET
    std: Size | UnsetType = UNSET
    whole: bool
    level_rows: tuple[Count, ...] = ()
    cuts: tuple[float, ...] = ()
    bin_rows: tuple[Count, ...] = ()
    decimals: Annotated[int, Meta(ge=1, le=9)] | UnsetType = UNSET

    @classmethod
    def of(cls, summary: ColumnSummary) -> Self:
        values = {key: getattr(summary, key) for key in cls.__struct_fields__}
        return cls(**{key: value for key, value in values.items() if value is not None})

    def build(self, feature: Feature) -> ColumnSummary:
        summary = ColumnSummary(**self.given())
        minimum, maximum, std = summary.minimum, summary.maximum, summary.std
        half_range = 0.0 if minimum is None or maximum is None else maximum / 2 - minimum / 2
        require(half_range >= 0, "have its minimum below its maximum")
        # Distances are measured in this unit. No number of rows can make it so small beside their range.
        require(not std or std >= (1e-10 * half_range or 1e-300), "have a std that fits its range")
        require_length(self.level_rows, len(feature.levels or ()), "level_rows")
        require(all(low < high for low, high in pairwise(self.cuts)), "rise", "cuts")
        if self.bin_rows:
            require_length(self.bin_rows, len(self.cuts) + 1, "bin_rows")
        return summary


class CurvesRecord(FilePart, frozen=True):
    """For each node: its events, and at each time its Kaplan-Meier curve, 95% band and rows at risk."""

    horizon: float
    times: list[float]
    events: list[Count]
    survival: list[list[Probability]]
    low: list[list[Probability]]
    high: list[list[Probability]]
    at_risk: list[list[Count]]

    @classmethod
    def of(cls, survival: Survival) -> Self:
        arrays = {"times": survival.times, "events": survival.events, **survival.curves._asdict()}
        return cls(horizon=float(survival.horizon), **{key: array.tolist() for key, array in arrays.items()})

    def build(self, n_nodes: int) -> Survival:
        is_rising = all(earlier < later for earlier, later in pairwise(self.times))
        require(is_rising and self.horizon in self.times, "rise, and include the horizon", "times")
        curves = Curve(*(_array(self, key, n_nodes, len(self.times)) for key in Curve._fields))
        return Survival(self.horizon, np.array(self.times), curves, _array(self, "events", n_nodes))


class CountsRecord(FilePart, frozen=True):
    """The training rows at each node of one tree."""

    rows: list[Count]
    weight: list[Size]
    class_rows: list[list[Count]] | UnsetType = UNSET
    class_weight: list[list[Size]] | UnsetType = UNSET
    mean: list[float] | UnsetType = UNSET
    std: list[Size] | UnsetType = UNSET
    exposure: list[Size] | UnsetType = UNSET
    events: list[Size] | UnsetType = UNSET
    are_counts: bool | UnsetType = UNSET
    survival: CurvesRecord | UnsetType = UNSET

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        values = {key: getattr(statistics, key) for key in cls.__struct_fields__}
        return cls(
            **{key: value.tolist() for key, value in values.items() if isinstance(value, np.ndarray)},
            are_counts=UNSET if statistics.exposure is None else bool(statistics.are_counts),
            survival=UNSET if statistics.survival is None else CurvesRecord.of(statistics.survival),
        )

    def build(self, tree: Tree, target: Target, columns: tuple[ColumnSummary, ...]) -> Statistics:
        rows, weight = (_array(self, key, tree.n_nodes) for key in ("rows", "weight"))
        require(
            (tree.sum_up(rows[tree.leaf_nodes]) == rows).all(), "add up from the leaves to the root", "rows"
        )
        if target.classes is None:
            return Statistics(columns, rows, weight, **self._of_values(tree.n_nodes))
        shape = tree.n_nodes, len(target.classes)
        class_rows, class_weight = (_array(self, key, *shape) for key in ("class_rows", "class_weight"))
        require((class_rows.sum(axis=1) == rows).all(), "add up to each node's rows", "class_rows")
        adds_up = np.allclose(class_weight.sum(axis=1), weight, atol=0)
        require(adds_up, "add up to each node's weight", "class_weight")
        return Statistics(columns, rows, weight, class_rows=class_rows, class_weight=class_weight)

    def _of_values(self, n_nodes: int) -> dict[str, Any]:
        parts = {key: _array(self, key, n_nodes) for key in ("mean", "std")}
        if self.exposure is not UNSET:
            require(self.are_counts is not UNSET, "have the key 'are_counts'")
            parts |= {key: _array(self, key, n_nodes) for key in ("exposure", "events")}
            parts["are_counts"] = self.are_counts
        if self.survival is not UNSET:
            with inside("survival"):
                parts["survival"] = self.survival.build(n_nodes)
        return parts


class StatisticsRecord(CountsRecord, frozen=True, kw_only=True):
    """The training rows: each column, and the counts of a single tree or of a scorecard's bands."""

    columns: tuple[ColumnRecord, ...]
    band_cuts: tuple[Points, ...] | UnsetType = UNSET
    trees: tuple[CountsRecord, ...] | UnsetType = UNSET


def _array(record: FilePart, key: str, n_nodes: int, width: int | None = None) -> Any:
    """The list under `key`, which has for each node a number, or a list of `width` numbers."""
    values = getattr(record, key)
    require(values is not UNSET, f"have the key {key!r}")
    require_length(values, n_nodes, key)
    if width is not None:
        require(all(len(row) == width for row in values), f"have {width} entries for each node", key)
    return np.array(values)
