"""The levels that a model does not know, by name, in rows in memory or in a database."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns, TextColumn
from bitao.data.databases.totals import Encoded, Table, Term, Value, period_key
from bitao.evaluation.counts import UNSEEN, BinCounts
from bitao.evaluation.groups import named_groups
from bitao.model import schema
from bitao.model.ensemble import Ensemble

# For each feature that has any: the rows of each such level, in each period.
UnseenLevels = dict[str, list[Counter[str]]]


def in_rows(model: Ensemble, counted: BinCounts, columns: Columns, by: TextColumn | None) -> UnseenLevels:
    found = {}
    for feature in (model.schema[index] for index in _with_unseen(counted)):
        column = schema.as_text_column(columns.by_name[feature.name], feature.level_of)
        is_new = [feature.normalise(text) not in feature.codes for text in column.values]
        rows = np.array([*is_new, False])[column.codes]
        found[feature.name] = _by_period(counted, column[rows], None if by is None else by[rows])
    return found


def in_table(
    model: Ensemble, counted: BinCounts, table: Table, by: str | None, weight: Term | None
) -> UnseenLevels:
    found, period = {}, [] if by is None else [period_key(table, by)]
    sums = {} if weight is None else {"weight": weight}
    for index in _with_unseen(counted):
        name = model.schema.names[index]
        (cells,) = table.totals(model, [Encoded(index), Value(name), *period], sums=sums)
        cells = cells.take(cells.sums.get("weight", cells.rows) > 0)
        is_new = cells.keys[0] == schema.UNSEEN
        periods = None if by is None else named_groups(by, cells.keys[2], cells.rows)[is_new]
        found[name] = _by_period(
            counted, schema.as_text_column(cells.keys[1][is_new]), periods, cells.rows[is_new]
        )
    return found


def commonest_first(periods: Sequence[Counter[str]]) -> list[str]:
    rows = sum(periods, Counter[str]())
    return sorted(rows, key=lambda level: (-rows[level], level))


def _with_unseen(counted: BinCounts) -> list[int]:
    return [index for index, weight in counted.by_feature.items() if weight[:, UNSEEN].any()]


def _by_period(
    counted: BinCounts, levels: TextColumn, by: TextColumn | None, rows: NDArray[Any] | None = None
) -> list[Counter[str]]:
    found = [Counter[str]() for _ in counted.rows]
    period = np.zeros(len(levels), np.int64) if by is None else by.codes.astype(np.int64)
    cells, place = np.unique(period * len(levels.values) + levels.codes, return_inverse=True)
    for cell, count in zip(cells.tolist(), np.bincount(place, rows).tolist(), strict=True):
        own, code = divmod(cell, len(levels.values))
        found[own][levels.values[code]] += int(count)
    return found
