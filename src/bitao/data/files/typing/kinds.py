"""What kind of column a training file holds: numbers, levels, or something a tree should not learn from."""

import re
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from bitao.columns import TextColumn
from bitao.data.files.formats.cells import Cells
from bitao.data.files.typing.numbers import NUMBER
from bitao.data.files.typing.survey import MAX_WORDS, Survey, refuse_word
from bitao.data.lookalikes import (
    ENOUGH_ROWS,
    FEW_NUMBERS,
    LEAST_DATE,
    are_dates,
    dates_in,
    names_a_code,
    names_an_identifier,
    words_of,
)
from bitao.errors import Option
from bitao.formatting import shown
from bitao.model.levels import TRUTH_VALUES, fold, means_missing

# Nitric oxide, a price index, a key in music, a row of seats.
_MAY_NAME_A_QUANTITY = re.compile(r"(?i)no|index|idx|key|row").fullmatch
_IS_WHOLE_WITH_POINT = re.compile(r"-?\d+\.0").fullmatch
_IS_MASKED = re.compile(r"\d{2,}[xX*#?_]{2,}|\d{3,}[xX*#?_]").fullmatch
_WITH_UNIT = re.compile(rf"(?:{NUMBER['.']}|{NUMBER[',']})([^\d\s.,+-][^\d]{{0,11}})").fullmatch


def holds_numbers(
    cells: Cells, column: Survey, declared: Collection[str], advice: Sequence[str | Option]
) -> bool:
    """Whether a column is of numbers. One that is, but for a few words, is refused with `advice`."""
    strays = column.strays(declared)
    if not strays:
        return column.numbers > 0
    if not column.numbers:
        return all(fold(word.text) in TRUTH_VALUES for word in strays)
    stray_rows = column.present - column.numbers - sum(word.rows for word in column.missing_words(declared))
    if stray_rows > column.numbers:
        return False
    # References such as ticket numbers have letters in a good part of their cells, and each differs.
    if len(strays) > FEW_NUMBERS and stray_rows > column.numbers / 10:
        return False
    (distinct,) = cells.query(f"SELECT count(DISTINCT c{column.position}) FROM cells")[0]
    few_numbers = distinct - len(column.words) <= FEW_NUMBERS and len(column.words) < MAX_WORDS
    recurring = few_numbers and stray_rows > max(1, column.numbers / 100)
    is_code = column.first_code is not None or names_a_code(words_of(cells.names.label(column.position)))
    if not recurring and (not is_code or stray_rows == 1):
        refuse_word(cells, column.position, strays[0], *advice)
    return False


def unusable_numbers(name: str, values: NDArray[np.float64], numbers: NDArray[np.int64] | None) -> str | None:
    """Why a column of numbers should be left out, if it should. The first comes with the rows' `numbers`."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        return "empty"
    if low == high:
        return None if np.isnan(values).any() else "constant"
    if low < LEAST_DATE and not names_an_identifier(name) and numbers is None:
        return None
    present = values[~np.isnan(values)]
    if dates_in(name, present) == "surely":
        return "dates"
    if not (present[:1000] == np.rint(present[:1000])).all():
        return None
    if names_an_identifier(name) and (distinct := len(np.unique(present))) > min(len(present) / 2, 100):
        is_serial = distinct > 0.95 * len(present) or bool((np.diff(present) >= 0).all())
        if is_serial or not _MAY_NAME_A_QUANTITY(name):
            return "an identifier"
    is_judged = numbers is not None and len(values) >= ENOUGH_ROWS
    counts_rows = is_judged and any((values + start == numbers).all() for start in (0, 1))
    return "the row's number" if counts_rows else None


def unusable_levels(name: str, column: TextColumn, missing: Collection[str]) -> str | None:
    """Why a column of text should be left out, if it should."""
    rows = column.counts()
    levels = [text for text, count in zip(column.values, rows, strict=True) if count and text not in missing]
    n_missing = sum(rows[column.values.index(text)] for text in missing if text in column.values)
    present, sample = int(rows.sum() - n_missing), levels[:1000]
    if not levels:
        return "empty"
    if present == len(column) and len(set(map(fold, sample))) == 1:
        return "constant"
    if are_dates(sample):
        return "dates"
    mostly_distinct = present >= ENOUGH_ROWS and len(levels) > present / 2
    if mostly_distinct and np.median([len(text.split()) for text in sample]) >= 3:
        return "free text"
    if mostly_distinct or (names_an_identifier(name) and len(levels) > min(max(present / 2, 5), 100)):
        return "an identifier"
    return None


def without_points(column: TextColumn) -> TextColumn:
    """Whole numbers that a frame with nulls wrote as `3.0`, as the levels that Python would make of them."""
    if not all(_IS_WHOLE_WITH_POINT(text) or means_missing(text) for text in column.values):
        return column
    return TextColumn(column.codes, [text.removesuffix(".0") for text in column.values])


def unit_in_cells(name: str, column: TextColumn) -> str | None:
    """A cell such as `800 kg`, if the column has many different numbers, all with a unit beside them."""
    sample = column.values[:200]
    if (
        names_a_code(words_of(name))
        or len({len(text) for text in sample if _IS_MASKED(text)}) == 1
        or are_dates(sample)
    ):
        return None
    units = [found[1].strip() for found in map(_WITH_UNIT, sample) if found]
    if len(units) > max(FEW_NUMBERS, 0.9 * len(sample)) and len(set(units)) <= 2:
        return shown(next(filter(_WITH_UNIT, sample)))
    return None
