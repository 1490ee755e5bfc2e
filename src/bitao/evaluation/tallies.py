"""Rows counted by answer and by each used feature's bins, in memory or in a database."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import TextColumn
from bitao.data.databases import totals
from bitao.errors import DataError
from bitao.evaluation.groups import named_groups
from bitao.evaluation.segments import Segments
from bitao.model.statistics import ColumnSummary

# A feature's counts begin with these two, and go on with its levels or bins.
MISSING, UNSEEN, FIRST = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Tallies:
    """Counts are `[groups, keys]` and `[groups, bins]`. Without `by` there is one group, with no name."""

    groups: tuple[str, ...]
    keys: NDArray[np.int64]
    by_key: NDArray[np.int64]
    by_feature: dict[int, NDArray[np.int64]]


def cuts_of(summary: ColumnSummary) -> tuple[float, ...]:
    """A model that has no bins still knows each number's range. One value alone has that as its only bin."""
    if summary.cuts or summary.minimum is None or summary.maximum is None:
        return summary.cuts
    return tuple(filter(math.isfinite, (summary.minimum, math.nextafter(summary.maximum, math.inf))))


def in_training(segments: Segments, feature: int) -> NDArray[np.int64]:
    summary, cuts = (
        segments.model.statistics.columns[feature],
        cuts_of(segments.model.statistics.columns[feature]),
    )
    present = max(int(segments.training_rows.sum()) - summary.missing, 0)
    if (levels := segments.model.schema[feature].levels) is not None:
        known = summary.level_rows or (0,) * len(levels)
        return np.array([summary.missing, max(present - sum(known), 0), *known])
    bins = summary.bin_rows if summary.cuts else (0, present, 0)[: len(cuts) + 1]
    return np.array([summary.missing, 0, *(bins or (0,) * (len(cuts) + 1))])


def of_rows(segments: Segments, encoded: NDArray[np.float64], by: TextColumn | None = None) -> Tallies:
    columns: list[NDArray[Any]] = [segments.keys(encoded)]
    for feature in segments.model.used_indices:
        values, summary = encoded[:, feature], segments.model.statistics.columns[feature]
        if segments.model.schema[feature].is_numeric:
            values = np.where(np.isnan(values), np.nan, np.searchsorted(cuts_of(summary), values, "right"))
        columns.append(values)
    group = np.zeros(len(encoded), np.intp) if by is None else by.codes
    return _tallies(segments, () if by is None else tuple(by.values), [(group, one, None) for one in columns])


def of_table(segments: Segments, table: totals.Table, by: str | None = None) -> Tallies:
    model, terms = segments.model, [segments.key_term()]
    for feature in segments.model.used_indices:
        value = totals.Encoded(feature)
        is_numeric = model.schema[feature].is_numeric
        terms.append(totals.Bin(value, cuts_of(model.statistics.columns[feature])) if is_numeric else value)
    found = table.totals(model, *([*group_keys(table, by), term] for term in terms))
    if not found[0].rows.any():
        raise DataError("The table has no rows.")
    rows = np.concatenate([cells.rows for cells in found])
    named = None if by is None else named_groups(by, np.concatenate([cells.keys[0] for cells in found]), rows)
    codes = np.zeros(len(rows), np.intp) if named is None else named.codes
    groups = np.split(codes, np.cumsum([len(cells.rows) for cells in found])[:-1])
    counted = [(group, cells.keys[-1], cells.rows) for group, cells in zip(groups, found, strict=True)]
    return _tallies(segments, () if named is None else tuple(named.values), counted)


def group_keys(table: totals.Table, by: str | None) -> list[totals.Key]:
    if by is None:
        return []
    kinds = {name.casefold(): kind for name, kind in table.columns.items()}
    return [totals.Month(by) if kinds.get(by.casefold()) == "date" else totals.Value(by)]


def _tallies(segments: Segments, groups: tuple[str, ...], counted: list[tuple[Any, Any, Any]]) -> Tallies:
    """`counted` has the group, value and rows of each entry: first by key, and then by each feature."""

    def table(
        group: NDArray[Any], column: NDArray[Any], rows: NDArray[Any] | None, width: int
    ) -> NDArray[np.int64]:
        cells = group.astype(np.intp) * width + column.astype(np.intp)
        return np.bincount(cells, rows, (len(groups) or 1) * width).reshape(-1, width).astype(np.int64)

    (group, key, rows), *others = counted
    keys, place = np.unique(key, return_inverse=True)
    by_feature = {
        feature: table(
            own, np.nan_to_num(values + FIRST, nan=MISSING), times, len(in_training(segments, feature))
        )
        for feature, (own, values, times) in zip(segments.model.used_indices, others, strict=True)
    }
    return Tallies(groups, keys.astype(np.int64), table(group, place, rows, len(keys)), by_feature)
