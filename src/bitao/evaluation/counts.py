"""Rows counted by prediction and by each used feature's bins, in memory or in a database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns, TextColumn
from bitao.data.databases.dataset import LabelledRows, TableDataset
from bitao.data.databases.totals import Bin, Encoded, Table, Term, period_key, prediction_index_term
from bitao.errors import DataError
from bitao.evaluation import bands
from bitao.evaluation.groups import named_groups
from bitao.model.ensemble import Ensemble
from bitao.model.statistics import ColumnSummary
from bitao.model.tree import leaves_in

# A feature's counts begin with these two, and go on with its levels or bins.
MISSING, UNSEEN, FIRST = 0, 1, 2


@dataclass(frozen=True, eq=False)
class BinCounts:
    """Each array of counts has a line for each period. Without `by` there is one, with no name."""

    periods: tuple[str, ...]
    # The places in `model.predictions` that occur.
    index: NDArray[np.int64]
    by_prediction: NDArray[np.int64]
    by_feature: dict[int, NDArray[np.int64]]


class _Entries(NamedTuple):
    """Values of one thing, each for one row unless `rows` says more."""

    values: NDArray[Any]
    rows: NDArray[Any] | None = None
    period: NDArray[Any] | None = None


def cuts_of(summary: ColumnSummary) -> tuple[float, ...]:
    """A model that has no bins still knows each number's range. One value alone has that as its only bin."""
    if summary.cuts or summary.minimum is None or summary.maximum is None:
        return summary.cuts
    return tuple(filter(math.isfinite, (summary.minimum, math.nextafter(summary.maximum, math.inf))))


def in_training(model: Ensemble, feature: int) -> NDArray[np.int64]:
    summary = model.statistics.columns[feature]
    present = max(int(bands.training_rows(model).sum()) - summary.missing, 0)
    if (levels := model.schema[feature].levels) is not None:
        known = summary.level_rows or (0,) * len(levels)
        return np.array([summary.missing, max(present - sum(known), 0), *known])
    n_bins = len(cuts_of(summary)) + 1
    bins = summary.bin_rows if summary.cuts else (0, present, 0)[:n_bins]
    return np.array([summary.missing, 0, *(bins or (0,) * n_bins)])


def count_rows(model: Ensemble, columns: Columns, by: TextColumn | None = None) -> BinCounts:
    encoded = model.encode(columns)
    values = [model.prediction_index(leaves_in(model.trees, encoded))]
    for feature in model.used_indices:
        own = encoded[:, feature]
        if model.schema[feature].is_numeric:
            bins = np.searchsorted(cuts_of(model.statistics.columns[feature]), own, "right")
            own = np.where(np.isnan(own), np.nan, bins)
        values.append(own)
    if by is None:
        return _counted(model, (), [_Entries(own) for own in values])
    return _counted(model, by.values, [_Entries(own, period=by.codes) for own in values])


def count_table(model: Ensemble, table: Table, by: str | None = None) -> BinCounts:
    period = [] if by is None else [period_key(table, by)]
    found = table.totals(model, *([*period, term] for term in _terms(model)))
    if not found[0].rows.any():
        raise DataError("The table has no rows.")
    if by is None:
        return _counted(model, (), [_Entries(own.keys[0], own.rows) for own in found])
    rows = np.concatenate([own.rows for own in found])
    named = named_groups(by, np.concatenate([own.keys[0] for own in found]), rows)
    periods = np.split(named.codes, np.cumsum([len(own.rows) for own in found])[:-1])
    entries = [_Entries(own.keys[1], own.rows, codes) for own, codes in zip(found, periods, strict=True)]
    return _counted(model, named.values, entries)


def count_labelled(model: Ensemble, data: LabelledRows) -> BinCounts:
    """The rows that have a target and a weight."""
    if not isinstance(data, TableDataset):
        return count_rows(model, data.without_weightless_rows().columns)
    found = data.grouped(model, *([term] for term in _terms(model)))
    return _counted(model, (), [_Entries(own.keys[0], own.rows) for own in found])


def _terms(model: Ensemble) -> list[Term]:
    terms = [prediction_index_term(model)]
    for feature in model.used_indices:
        cuts = cuts_of(model.statistics.columns[feature])
        terms.append(Bin(Encoded(feature), cuts) if model.schema[feature].is_numeric else Encoded(feature))
    return terms


def _counted(model: Ensemble, periods: Sequence[str], entries: list[_Entries]) -> BinCounts:
    """The first entries are of the predictions, and the others of each used feature."""

    def table(own: _Entries, place: NDArray[Any], width: int) -> NDArray[np.int64]:
        cells = place.astype(np.intp)
        if own.period is not None:
            cells += own.period.astype(np.intp) * width
        return np.bincount(cells, own.rows, (len(periods) or 1) * width).reshape(-1, width).astype(np.int64)

    predicted, *features = entries
    index, place = np.unique(predicted.values, return_inverse=True)
    by_feature = {
        feature: table(own, np.nan_to_num(own.values + FIRST, nan=MISSING), len(in_training(model, feature)))
        for feature, own in zip(model.used_indices, features, strict=True)
    }
    return BinCounts(tuple(periods), index.astype(np.int64), table(predicted, place, len(index)), by_feature)
