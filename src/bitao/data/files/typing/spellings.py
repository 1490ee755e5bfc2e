"""How people spell names, and the absence of a value."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn, holds_codes
from bitao.model.levels import DASHES, INVISIBLE, fold, loosely, means_missing

# Missing among numbers, but a level like any other among words.
_NO_NUMBER = {"none", "missing", "unknown", "undefined", "not available", "n.d.", "..", "...", "(blank)"}


def means_no_number(text: str) -> bool:
    """Whether text in a column of numbers stands for a missing value."""
    return means_missing(text) or fold(text) in _NO_NUMBER


def missing_among(values: Collection[str]) -> set[str]:
    """Those of a text column's distinct values that stand for a missing value."""
    # Few values are short enough to be candidates, and an identifier may have millions.
    missing = {text for text in values if len(text.strip()) <= 10 and means_missing(text)}
    if not missing:
        return missing
    levels = [text.strip() for text in values if text not in missing]
    codes = sum(2 <= len(level) <= 5 and level.isalpha() and level.isupper() for level in levels)
    if codes >= 3 and codes >= 0.9 * len(levels):
        missing.discard("NA")  # Namibia, or North America.
    if "+" in levels:
        missing = {text for text in missing if text.strip() not in DASHES}
    return missing


def is_missing(column: Column, codes: Collection[str | float]) -> NDArray[np.bool_]:
    """The rows that are null, or hold one of these codes for a missing value."""
    if isinstance(column, TextColumn):
        return np.array([*(text in codes for text in column.values), True])[column.codes]
    numbers = [code for code in codes if isinstance(code, float)]
    return np.isnan(column) | holds_codes(column, numbers) if numbers else np.isnan(column)


def name_key(name: str) -> str:
    """What `Loan Amount`, `loan_amount` and ` LOAN  AMOUNT` have in common."""
    return loosely(name.replace("_", " "))


def tidy_name(name: str) -> str:
    """A header cell without padding, line breaks or a byte-order mark."""
    return " ".join(filter(None, map(str.strip, INVISIBLE.sub("", name).split("\n"))))
