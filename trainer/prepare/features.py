"""Deciding each training column's type, levels and missing codes."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns, TextColumn, is_null, label_text
from bitao.data.lookalikes import doubt_about
from bitao.data.missing_codes import (
    EVERY_COLUMN,
    code_notices,
    declared_codes,
    likely_codes,
    warn_of_coded_times,
)
from bitao.data.outcome import Outcome
from bitao.errors import BitaoError, BitaoWarning, DataError, Option, suggest
from bitao.model.levels import fold
from bitao.model.schema import Feature, Schema, as_level, as_text_column

MAX_ORDERED_LEVELS = 256
_WHOLE: tuple[Any, ...] = (int, np.integer, Decimal)


def column_name(key: str | int, names: Sequence[str], argument: str) -> str:
    """The column that an argument refers to, by name or else by position."""
    if label_text(key) in names:
        return label_text(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and 0 <= key < len(names):
        return names[key]
    if isinstance(key, str) and key.isdecimal() and int(key) < len(names):
        return names[int(key)]  # JSON, where arguments are recorded, has only text for keys.
    raise BitaoError(
        Option(argument), f" names the column {key!r}, which is not there.{suggest(str(key), names)}"
    )


def column_names(keys: Any, names: Sequence[str], argument: str) -> list[str]:
    """Those of an argument that takes one column, several or None."""
    if keys is None:
        return []
    return [column_name(key, names, argument) for key in ([keys] if isinstance(keys, str | int) else keys)]


def infer_schema(
    columns: Columns,
    *,
    categorical: Iterable[str | int] | None,
    ordinal: Mapping[str | int, Sequence[Any]] | None,
    missing: Mapping[str | int, Any] | None,
    fold_levels: bool,
    outcome: Outcome,
) -> tuple[Schema, Columns]:
    """The schema, and the same columns with their text already made into levels."""
    names = list(columns.by_name)
    declared = set(columns.categories) | _declared_categories(categorical, names)
    orders = {column_name(key, names, "ordinal_features"): order for key, order in (ordinal or {}).items()}
    others = (EVERY_COLUMN, outcome.target.name)
    codes = {
        key if key in others else column_name(key, names, "missing_values"): found
        for key, found in (missing or {}).items()
    }
    features, converted = [], {}
    for name, column in columns.by_name.items():
        missing_texts = [text for code in declared_codes(codes, name) if (text := as_level(code))]
        try:
            is_told = name in declared or name in orders
            if is_told or _holds_long_codes(name, column) or _holds_text(column, missing_texts):
                column = as_text_column(column)
                order = (
                    orders[name]
                    if name in orders
                    else _usable_order(name, columns.orders.get(name), missing_texts, fold_levels)
                )
                features.append(categorical_feature(name, column, order, missing_texts, fold_levels))
            else:
                is_boolean = name in columns.booleans or _holds_booleans(column)
                features.append(replace(_numeric(name, column, missing_texts), boolean=is_boolean))
        except DataError as error:
            raise DataError(f"Column {name!r}: ", *error.parts, ".") from None
        if columns.named and not columns.examined and not features[-1].ordered:
            _warn_of_doubt(features[-1], column, is_told)
        converted[name] = column
    warn_of_coded_times(outcome)
    if not columns.examined:
        _warn_of_codes(features if columns.named else [], converted, outcome)
    return Schema(tuple(features)), replace(columns, by_name=converted)


def _warn_of_codes(features: Sequence[Feature], by_name: Mapping[str, Column], outcome: Outcome) -> None:
    suspects = {
        feature.name: likely_codes(column, feature.missing_numbers)
        for feature in features
        if not isinstance(column := by_name[feature.name], TextColumn) and column.dtype.kind in "iuf"
    }
    if outcome.is_number:
        suspects[outcome.target.name] = likely_codes(outcome.y)
    elif (classes := np.array(outcome.target.classes or [""])).dtype.kind in "if":
        suspects[outcome.target.name] = likely_codes(classes[outcome.y])
    for notice in code_notices(suspects, "missing_values"):
        warnings.warn(BitaoWarning(*notice.parts), stacklevel=3)


def _warn_of_doubt(feature: Feature, column: Column, is_told: bool) -> None:
    is_readable = isinstance(column, TextColumn) or column.dtype.kind in "iuf"
    as_missing: tuple[float | str, ...] = (*feature.missing_numbers, *feature.missing_texts)
    doubt = doubt_about(feature.name, column, as_missing) if is_readable else None
    if doubt is None or (is_told and doubt.remedy == "missing"):
        return
    advice: dict[str, list[str | Option]] = {
        "drop": [" Drop it, or turn it into a span of time."],
        "categorical": [" If it is, name it in ", Option("categorical_features"), "."],
        "ordinal": [" Give the order in ", Option("ordinal_features"), "."],
        "missing": [
            " Replace each such text with a null, or with a number such as half the detection limit."
        ],
    }
    warnings.warn(BitaoWarning(doubt.text, *advice[doubt.remedy]), stacklevel=2)


def _holds_long_codes(name: str, column: Column) -> bool:
    """Whether doubles would alter a column's whole numbers, and these are no count of nanoseconds."""
    if isinstance(column, TextColumn) or column.dtype.kind not in "iuO":
        return False
    if column.dtype == object:
        long = [
            int(value)
            for value in _other_than_text(column)
            if isinstance(value, _WHOLE) and value == value and 2**53 < abs(value) < 1e300
        ]
    else:
        long = column[(column > 2**53) | (column.astype(np.float64) < -(2.0**53))].tolist()
    distinct = set(long)
    is_merged = len(set(map(float, distinct))) < len(distinct)
    if not is_merged and (2 * len(distinct) > len(long) or all(float(code) == code for code in distinct)):
        return False
    warnings.warn(
        f"{name!r} has whole numbers too long for a double, and is taken as levels.", BitaoWarning, 2
    )
    return True


def _usable_order(
    name: str, order: Sequence[Any] | None, missing_texts: list[str], fold_levels: bool
) -> list[str] | None:
    """The order that a column's type declares, without its missing values."""
    if order is None:
        return None
    key = fold if fold_levels else str
    as_missing = {"", *map(key, missing_texts)}
    levels = {key(text): text for text in map(as_level, order) if text and key(text) not in as_missing}
    if len(levels) > MAX_ORDERED_LEVELS:
        message = f"{name!r} has over {MAX_ORDERED_LEVELS} ordered levels, and is taken as unordered."
        warnings.warn(message, BitaoWarning, stacklevel=2)
        return None
    return list(levels.values()) or None


def _declared_categories(categorical: Any, names: list[str]) -> set[str]:
    if categorical is None or (isinstance(categorical, str) and categorical == "from_dtype"):
        return set()
    keys: list[Any] = [categorical] if isinstance(categorical, str) else list(categorical)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(names):
            raise BitaoError(
                Option("categorical_features"), f" has {len(keys)} flags for {len(names)} columns."
            )
        keys = np.flatnonzero(keys).tolist()
    return {column_name(key, names, "categorical_features") for key in keys}


def _holds_booleans(column: Column) -> bool:
    if isinstance(column, TextColumn) or column.dtype.kind not in "bO":
        return False
    if column.dtype == bool:
        return True
    present = (isinstance(value, bool | np.bool_) for value in column if not is_null(value))
    return next(present, False) and all(present)


def _holds_text(column: Column, missing_texts: list[str]) -> bool:
    if isinstance(column, TextColumn) or column.dtype.kind in "UT":
        return True
    if column.dtype != object:
        return False
    blanks = {"", *missing_texts}
    is_text = (isinstance(value, str) and value.strip() not in blanks for value in column)
    if (row := next((row for row, found in enumerate(is_text) if found), None)) is None:
        return False
    n_numbers = sum(isinstance(value, int | float) and value == value for value in _other_than_text(column))
    if n_numbers > 1 and n_numbers > 1 + sum(is_text):  # One stray word must not turn numbers into levels.
        raise DataError(
            f"row {row + 1} holds the text {column[row]!r} among numbers. List it in ",
            Option("missing_values"),
            ", or the column in ",
            Option("categorical_features"),
        )
    return True


def _other_than_text(column: NDArray[Any]) -> list[Any]:
    """A quick pass that leaves few values of a text column to be looked at."""
    return [value for value in column.tolist() if type(value) is not str]


def _numeric(name: str, column: Column, missing_texts: list[str]) -> Feature:
    numbers, texts = set(), set()
    for text in missing_texts:
        try:
            number = float(text)
        except ValueError:
            number = np.nan
        if np.isfinite(number):
            numbers.add(number)
        else:
            texts.add(text)
    if numbers and isinstance(column, np.ndarray) and column.dtype.kind == "f":
        # A code as single floats hold it is stored too, so that exports know it.
        with np.errstate(over="ignore"):
            narrow = column.dtype.type if column.dtype.itemsize < 8 else np.float32
            twins = {float(narrow(code)) for code in numbers if code % 1 or column.dtype.itemsize < 8}
        numbers |= {twin for twin in twins if np.isfinite(twin) and (column == twin).any()}
    return Feature(name, missing_numbers=tuple(sorted(numbers)), missing_texts=tuple(sorted(texts)))


def categorical_feature(
    name: str, column: TextColumn, order: Sequence[Any] | None, missing_texts: list[str], fold_levels: bool
) -> Feature:
    key = fold if fold_levels else str
    rows: Counter[str] = Counter()
    counts = column.counts()
    for text, count in zip(column.values, counts.tolist(), strict=True):
        rows[text] += count
    missing_keys = {"", *map(key, missing_texts)}
    as_missing = {text for text in +rows if key(text) in missing_keys} | set(missing_texts)
    # The commonest spelling names a level, and the commonest levels come first.
    groups: dict[str, list[str]] = {}
    for text in sorted((+rows).keys() - as_missing, key=lambda text: (-rows[text], text)):
        groups.setdefault(key(text), []).append(text)
    if merged := [texts for texts in groups.values() if len(texts) > 1]:
        shown = "; ".join(" and ".join(map(repr, texts[:3])) for texts in merged[:3])
        warnings.warn(f"In {name!r}, these are taken as one level: {shown}.", BitaoWarning, stacklevel=2)
    if len(groups) > max(100, 0.9 * len(column)):
        message = (
            f"{name!r} differs in nearly every row, like an identifier, which a model cannot learn from."
        )
        warnings.warn(message, BitaoWarning, stacklevel=2)
    if order is None:
        named = (_named(texts) if fold_levels else texts for texts in groups.values())
        ranked = sorted(named, key=lambda texts: (-sum(rows[text] for text in texts), texts[0]))
    else:
        ranked = _in_order(groups, {key(level): level for level in map(as_level, order) if level}, len(order))
    taken = as_missing | {text for texts in ranked for text in texts}
    spellings = []
    for level, *others in ranked:
        texts = (level, *others)
        cased = {case(text) for text in texts for case in (str.lower, str.upper, str.title) if fold_levels}
        extra = {text for text in cased - taken if key(text) == key(level)}
        spellings.append(tuple(sorted({*others, *extra} - {level})))
    return Feature(
        name,
        tuple(texts[0] for texts in ranked),
        tuple(spellings) if any(spellings) else (),
        ordered=order is not None,
        missing_texts=tuple(sorted(as_missing - {""})),
    )


def _named(spellings: list[str]) -> list[str]:
    """The spellings of a level, led by its name: the commonest, without outer spaces and composed."""
    return list(dict.fromkeys([unicodedata.normalize("NFC", spellings[0].strip()), *spellings]))


def _in_order(seen: dict[str, list[str]], declared: dict[str, str], n_declared: int) -> list[list[str]]:
    if len(declared) != n_declared:
        raise DataError("its order must list each level once, and none that is empty")
    if n_declared > MAX_ORDERED_LEVELS:
        raise DataError(f"its order has {n_declared} levels, and the limit is {MAX_ORDERED_LEVELS}")
    for key, texts in seen.items():
        if key not in declared:
            raise DataError(f"the level {texts[0]!r} is not in its order, {list(declared.values())}")
    return [[level, *seen.get(key, [])] for key, level in declared.items()]
