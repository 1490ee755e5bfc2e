"""Columns that give the answer away, such as one filled in after the outcome was known."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn
from bitao.data.files.typed_table import TypedTable
from bitao.errors import Message, Option
from bitao.formatting import shown

_FEWEST_ROWS, _FEWEST_OF_CLASS, _MOST_ROWS = 40, 8, 20_000
# The share of the error of guessing that a column may leave, and still be suspect: with two classes, about
# one row in twenty wrong. No measurement that is made beforehand does so well on a noisy outcome.
_SUSPECT = 0.1
_SUSPECT_IN_NUMBERS = 0.03


def leak_notices(table: TypedTable) -> list[Message]:
    """A warning for each column that alone predicts the target almost perfectly."""
    if table.columns.n_rows < _FEWEST_ROWS or len(table.columns.by_name) < 2:
        return []
    rows = np.random.default_rng(0).permutation(table.columns.n_rows)[:_MOST_ROWS]
    y, gives_away = _values(table.target[rows]), _gives_number
    if table.task == "classification":
        y, gives_away = np.unique(y, return_inverse=True)[1], _gives_class
    return [
        Message(
            f"Column {shown(name)} alone predicts {shown(table.target_name)} almost perfectly. ",
            "If it is not known when the prediction is needed, name it in ",
            Option("drop"),
            ".",
        )
        for name, column in table.columns.by_name.items()
        if gives_away(_values(column[rows]), y, isinstance(column, TextColumn))
    ]


def _values(column: Column) -> NDArray[Any]:
    return column.codes if isinstance(column, TextColumn) else column


def _gives_number(x: NDArray[Any], y: NDArray[Any], is_text: bool) -> bool:
    """Whether each row is answered well by its neighbour in the order of `x`. The rows are shuffled.

    No row answers for itself, so a column of many distinct values gains nothing by them. A few wild errors
    would hide a leak from their mean square, so the largest are left out.
    """
    order, y = np.argsort(x, kind="stable"), y / (np.abs(y).max() or 1.0)
    by_x, by_chance = (np.sort(np.diff(values) ** 2) for values in (y[order], y))
    kept = len(y) - len(y) // 20 - 1
    return any(by_x[:n].sum() < _SUSPECT_IN_NUMBERS * by_chance[:n].sum() for n in (len(y), kept))


def _gives_class(x: NDArray[Any], y: NDArray[Any], is_text: bool) -> bool:
    """Whether the other rows of its level or bin tell a row's class. Rare classes count as much as common."""
    counts = np.bincount(y)
    if np.count_nonzero(is_common := counts >= _FEWEST_OF_CLASS) < 2:
        return False
    x, y = x[is_common[y]], np.unique(y[is_common[y]], return_inverse=True)[1]
    counts = np.bincount(y)
    if not is_text and len(np.unique(x)) > len(counts) + 2:
        x = _bins(x, y, counts)
    bins = np.unique(x, return_inverse=True)[1]
    if (bins.max() + 1) * len(counts) > 20 * _MOST_ROWS:
        return False
    table = np.zeros((bins.max() + 1, len(counts)))
    np.add.at(table, (bins, y), 1)
    shares = table / counts
    second, first = np.sort(shares, axis=1)[:, -2:].T
    # A row is right if its class still leads in its bin without it.
    rival = np.where(shares == first[:, None], second[:, None], first[:, None])
    is_right = (table - 1) / counts > rival
    return bool(1 - (shares * is_right).sum() / len(counts) < _SUSPECT * (1 - 1 / len(counts)))


def _bins(x: NDArray[Any], y: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """Bins with equal shares of the classes, and one for NaN. A class's least value opens a bin too."""
    order = np.argsort(x)
    shares, n_bins = (1 / counts[y[order]]).cumsum(), len(counts) * max(int(np.sqrt(counts.min())), 2)
    edges = x[order][np.searchsorted(shares, np.arange(n_bins) / n_bins * shares[-1])]
    lowest = x[order][np.unique(y[order], return_index=True)[1]]
    return np.where(np.isnan(x), -1, np.searchsorted(np.unique(np.append(edges, lowest)), x, "right"))
