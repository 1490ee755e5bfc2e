"""Tables of counts, in which a row stands for many identical ones. They are read as if written out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn
from bitao.errors import DataError, Option
from bitao.model.schema import as_text_column

# Written out, a larger table would take gigabytes. A database adds up counts of any size.
MOST_ROWS, MOST_CELLS = 20_000_000, 200_000_000
# Whole weights that are lighter than this on average lose little by being taken for sampling weights.
_HEAVY = 10
# So few rows cannot show whether their values would repeat in a sample.
_FEW_ROWS = 50


def written_out(counts: NDArray[np.float64], n_columns: int, name: str) -> NDArray[np.intp]:
    """Each row's index, as many times as its count says."""
    if (faulty := ~(counts >= 0) | (counts != np.rint(counts))).any():
        raise DataError(
            f"Row {faulty.argmax() + 1} has {counts[faulty.argmax()]:g} for {name!r}, and a count must be a "
            "whole number from 0. For sampling weights, use ",
            Option("sample_weight"),
            ".",
        )
    if not counts.any():
        raise DataError(f"Every count in {name!r} is zero.")
    most = max(min(MOST_ROWS, MOST_CELLS // max(n_columns, 1)), len(counts))
    if counts.max() > most or counts.sum() > most:
        raise DataError(
            f"The counts in {name!r} add up to more than {most:,} rows, the most that are held in memory. "
            "Read them from a database's table, which may have any number."
        )
    return np.repeat(np.arange(len(counts)), counts.astype(np.intp))


def ask_if_counts(weight: NDArray[np.float64], features: list[Column], outcome: list[Any], name: str) -> None:
    """Refuse weights that may be counts: heavy and whole, on rows that a sample would have repeated."""
    n_rows = len(weight)
    if (weight != np.rint(weight)).any() or weight.max() > 2**53 or weight.mean() < _HEAVY:
        return
    coinciding_pairs, row = n_rows * (n_rows - 1) / 2, np.zeros(n_rows, np.intp)
    for place, column in enumerate([*features, *outcome]):
        codes = _codes(column)
        if place < len(features):
            sizes = np.bincount(codes)
            coinciding_pairs *= (sizes * (sizes - 1.0)).sum() / max(n_rows * (n_rows - 1), 1)
        if n_rows > _FEW_ROWS and coinciding_pairs < 1:
            return
        row = _codes(row * (codes.max() + 1) + codes)
    if row.max() + 1 == n_rows:
        raise DataError(
            f"{name!r} holds whole numbers, and no two of the {n_rows:,} rows are alike. If they count "
            f"{weight.sum():,.0f} rows in all, give them as ",
            Option("counts"),
            " in place of ",
            Option("sample_weight"),
            ". If they are sampling weights, add ",
            Option("counts", False),
            ".",
        )


def _codes(column: Column) -> NDArray[np.intp]:
    if isinstance(column, TextColumn) or column.dtype.kind not in "biuf":
        column = as_text_column(column).codes
    return np.unique(column, return_inverse=True)[1]
