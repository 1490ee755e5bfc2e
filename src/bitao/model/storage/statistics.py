"""The `statistics` of a model file: written, and read with checks."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import ModelFileError
from bitao.model.schema import Feature, Schema
from bitao.model.statistics import ColumnSummary, Statistics
from bitao.model.storage.entry import Entry
from bitao.model.survival import Survival
from bitao.model.target import Target
from bitao.model.tree import Tree

_ARRAYS = ("rows", "weight", "class_rows", "class_weight", "mean", "std", "exposure", "events")


def statistics_entry(statistics: Statistics) -> dict[str, Any]:
    part: dict[str, Any] = {"columns": [_column_entry(summary) for summary in statistics.columns]}
    part |= {name: array.tolist() for name in _ARRAYS if (array := getattr(statistics, name)) is not None}
    if statistics.exposure is not None:
        part["are_counts"] = statistics.are_counts
    if statistics.survival is not None:
        part["survival"] = statistics.survival.to_dict()
    return part | statistics.unknown


def _column_entry(summary: ColumnSummary) -> dict[str, Any]:
    entry = asdict(summary)
    unknown = entry.pop("unknown")
    return {key: value for key, value in entry.items() if value not in (None, ())} | unknown


def read_statistics(entry: Entry, schema: Schema, tree: Tree, target: Target) -> Statistics:
    def per_node(key: str, read: Callable[[Entry], Any]) -> NDArray[Any]:
        return np.array(entry[key].each(read, tree.n_nodes))

    features = iter(schema)
    columns = entry["columns"].each(lambda column: _column(column, next(features)), len(schema))
    rows, weight = per_node("rows", Entry.integer), per_node("weight", Entry.size)
    entry["rows"].require(
        (tree.sum_up(rows[tree.leaf_nodes]) == rows).all(), "add up from the leaves to the root"
    )
    if target.classes is None:
        parts: dict[str, Any] = {"mean": per_node("mean", Entry.number), "std": per_node("std", Entry.size)}
        if "exposure" in entry:
            parts |= {key: per_node(key, Entry.size) for key in ("exposure", "events")}
            parts["are_counts"] = entry["are_counts"].truth()
        parts["survival"] = entry.optional("survival", lambda curves: _survival(curves, tree))
        return Statistics(columns, rows, weight, **parts, unknown=entry.unread())
    n_classes = len(target.classes)
    class_rows = per_node("class_rows", lambda node: node.each(Entry.integer, n_classes))
    class_weight = per_node("class_weight", lambda node: node.each(Entry.size, n_classes))
    entry["class_rows"].require((class_rows.sum(axis=1) == rows).all(), "add up to each node's rows")
    entry["class_weight"].require(
        np.allclose(class_weight.sum(axis=1), weight, atol=0), "add up to each node's weight"
    )
    return Statistics(columns, rows, weight, class_rows, class_weight, unknown=entry.unread())


def _survival(entry: Entry, tree: Tree) -> Survival:
    try:
        return Survival.from_dict(entry.value, tree.n_nodes)
    except ValueError as error:
        raise ModelFileError(f"in {entry.place}, {error}.") from None


def _column(entry: Entry, feature: Feature) -> ColumnSummary:
    missing, whole = entry["missing"].integer(), entry["whole"].truth()
    minimum, maximum = (entry.optional(key, Entry.number) for key in ("minimum", "maximum"))
    std = entry.optional("std", Entry.size)
    half_range = 0.0 if minimum is None or maximum is None else maximum / 2 - minimum / 2
    entry.require(half_range >= 0, "have its minimum below its maximum")
    # Distances are measured in this unit. No number of rows can make it so small beside their range.
    entry.require(not std or std >= (1e-10 * half_range or 1e-300), "have a std that fits its range")
    level_rows = entry["level_rows"].each(Entry.integer, len(feature.levels)) if feature.levels else ()
    cuts = entry.optional("cuts", lambda cuts: cuts.each(Entry.number)) or ()
    bin_rows = entry.optional("bin_rows", lambda rows: rows.each(Entry.integer, len(cuts) + 1)) or ()
    entry.require(all(low < high for low, high in pairwise(cuts)), "have rising cuts")
    return ColumnSummary(missing, minimum, maximum, std, whole, level_rows, entry.unread(), cuts, bin_rows)
