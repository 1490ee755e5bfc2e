"""Rows counted by prediction and by each used feature's bins, in memory or in a database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns, TextColumn
from bitao.data.databases.dataset import LabelledRows, TableDataset
from bitao.data.databases.totals import (
    BinNumber,
    Encoded,
    GroupTotals,
    Key,
    Table,
    Term,
    Value,
    period_key,
    prediction_index_term,
)
from bitao.data.outcome import Reals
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
    """Each array has a line for each period. Without `by` there is one, with no name.

    The bins hold weight, which is 1 for a row that is given none.
    """

    periods: tuple[str, ...]
    rows: NDArray[np.int64]
    squared_weight: Reals
    # The places in `model.predictions` that occur.
    index: NDArray[np.int64]
    by_prediction: Reals
    by_feature: dict[int, Reals]
    # For a number: under, within and over its range in training.
    by_range: dict[int, Reals]

    def effective(self, weight: Reals, periods: Any = slice(None)) -> Reals:
        """Some periods' weight in each bin, as unweighted rows that would be equally informative (Kish)."""
        unit = self.squared_weight[periods].sum() / self.by_prediction[periods].sum()
        return weight[periods].sum(axis=0) / unit

    def by_band(self, model: Ensemble) -> Reals:
        band = bands.of_predictions(model, self.index)
        return np.array([np.bincount(band, own, model.bands.n_leaves) for own in self.by_prediction])


class _Entries(NamedTuple):
    """Values of one thing. A part that is None is 1 for each, or the only period."""

    values: NDArray[Any]
    rows: NDArray[Any] | None = None
    weight: Reals | None = None
    squared_weight: Reals | None = None
    period: NDArray[Any] | None = None


class _Binning(NamedTuple):
    feature: int
    # None for levels.
    cuts: tuple[float, ...] | None
    is_range: bool = False


def range_cuts(summary: ColumnSummary) -> tuple[float, ...]:
    """The cuts between which all the values of training lay."""
    if summary.minimum is None or summary.maximum is None:
        return ()
    return tuple(filter(math.isfinite, (summary.minimum, math.nextafter(summary.maximum, math.inf))))


def cuts_of(summary: ColumnSummary) -> tuple[float, ...]:
    """A model that has no bins still knows each number's range. One value alone has that as its only bin."""
    return summary.cuts or range_cuts(summary)


def in_training(model: Ensemble, feature: int) -> NDArray[np.int64]:
    summary = model.statistics.columns[feature]
    present = max(int(model.band_rows.sum()) - summary.missing, 0)
    if (levels := model.schema[feature].levels) is not None:
        known = summary.level_rows or (0,) * len(levels)
        return np.array([summary.missing, max(present - sum(known), 0), *known])
    n_bins = len(cuts_of(summary)) + 1
    bins = summary.bin_rows if summary.cuts else (0, present, 0)[:n_bins]
    return np.array([summary.missing, 0, *(bins or (0,) * n_bins)])


def count_rows(
    model: Ensemble, columns: Columns, by: TextColumn | None = None, weight: Reals | None = None
) -> BinCounts:
    encoded = model.encode(columns)
    values = [model.prediction_index(leaves_in(model.trees, encoded))]
    for feature, cuts, _ in _binnings(model):
        own = encoded[:, feature]
        if cuts is not None:
            own = np.where(np.isnan(own), np.nan, np.searchsorted(cuts, own, "right"))
        values.append(own)
    share = None if weight is None else weight / weight.max()
    squared, period = None if share is None else share**2, None if by is None else by.codes
    entries = [_Entries(own, None, share, squared, period) for own in values]
    return _counted(model, () if by is None else by.values, entries)


def count_table(
    model: Ensemble, table: Table, by: str | None = None, weight: Term | None = None
) -> BinCounts:
    period = [] if by is None else [period_key(table, by)]
    found = table.totals(model, *([term, *period] for term in _terms(model)), sums=_weight_sums(weight))
    if not found[0].rows.any():
        raise DataError("The table has no rows.")
    if weight is not None:
        found = [own.take(own.sums["weight"] > 0) for own in found]
    entries = list(map(_entries_of, found))
    if by is None:
        return _counted(model, (), entries)
    rows = np.concatenate([own.rows for own in found])
    named = named_groups(by, np.concatenate([own.keys[1] for own in found]), rows)
    periods = np.split(named.codes, np.cumsum([len(own.rows) for own in found])[:-1])
    entries = [own._replace(period=codes) for own, codes in zip(entries, periods, strict=True)]
    return _counted(model, named.values, entries)


def count_labelled(model: Ensemble, data: LabelledRows) -> BinCounts:
    """The rows that have a target and a weight, each counted once."""
    if not isinstance(data, TableDataset):
        return count_rows(model, data.without_weightless_rows().columns)
    return _counted(model, (), list(map(_entries_of, data.grouped(model, *([t] for t in _terms(model))))))


def weigh_labelled(model: Ensemble, data: LabelledRows, lift: Reals | None) -> BinCounts:
    """Those rows by their weights, each multiplied by the `lift` of its class."""
    if not isinstance(data, TableDataset):
        weight = data.relative_weight * (1.0 if lift is None else lift[data.outcome.y])
        return count_rows(model, data.columns, weight=weight)
    label: list[Key] = [] if lift is None else [Value(data.names["target"])]
    found = data.grouped(model, *([term, *label] for term in _terms(model)), sums=_weight_sums(data.weight))

    def lifted(cells: GroupTotals) -> GroupTotals:
        if lift is None:
            return cells
        factor, rows = lift[model.target.encode(cells.keys[1])], cells.rows
        weight, squared = (cells.sums.get(name, rows) for name in ("weight", "squared"))
        return replace(cells, sums={"weight": weight * factor, "squared": squared * factor**2})

    return _counted(model, (), [_entries_of(lifted(own)) for own in found])


def _binnings(model: Ensemble) -> list[_Binning]:
    found = []
    for feature in model.used_indices:
        summary = model.statistics.columns[feature]
        found.append(_Binning(feature, cuts_of(summary) if model.schema[feature].is_numeric else None))
        if summary.cuts:
            found.append(_Binning(feature, range_cuts(summary), is_range=True))
    return found


def _terms(model: Ensemble) -> list[Term]:
    binned = (
        Encoded(own) if cuts is None else BinNumber(Encoded(own), cuts) for own, cuts, _ in _binnings(model)
    )
    return [prediction_index_term(model), *binned]


def _weight_sums(weight: Term | None) -> dict[str, Term]:
    """A row of no weight is missing from all three."""
    return {} if weight is None else {"rows": weight / weight, "weight": weight, "squared": weight * weight}


def _entries_of(cells: GroupTotals) -> _Entries:
    rows = cells.sums.get("rows", cells.rows.astype(np.float64))
    return _Entries(cells.keys[0], rows, cells.sums.get("weight", rows), cells.sums.get("squared", rows))


def _counted(model: Ensemble, periods: Sequence[str], entries: list[_Entries]) -> BinCounts:
    """The first entries are of the predictions, and the others of each binning."""
    n_periods = len(periods) or 1

    def table(own: _Entries, place: NDArray[Any], width: int, amount: Any) -> Reals:
        cells = place.astype(np.intp)
        if own.period is not None:
            cells += own.period.astype(np.intp) * width
        return np.bincount(cells, amount, n_periods * width).reshape(-1, width).astype(np.float64)

    predicted, *binned = entries
    index, place = np.unique(predicted.values, return_inverse=True)
    by_feature, by_range = {}, {}
    for (feature, _, is_range), own in zip(_binnings(model), binned, strict=True):
        bins = np.nan_to_num(own.values + FIRST, nan=MISSING)
        if is_range:
            by_range[feature] = table(own, bins, FIRST + 3, own.weight)[:, FIRST:]
        else:
            by_feature[feature] = table(own, bins, len(in_training(model, feature)), own.weight)
    rows, squared = (
        table(predicted, 0 * place, 1, part)[:, 0] for part in (predicted.rows, predicted.squared_weight)
    )
    by_prediction = table(predicted, place, len(index), predicted.weight)
    return BinCounts(
        tuple(periods),
        rows.astype(np.int64),
        squared,
        index.astype(np.int64),
        by_prediction,
        by_feature,
        by_range,
    )
