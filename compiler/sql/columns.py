"""Naming a database's columns, and reading them as the model's values."""

import csv
import math
import re
from collections.abc import Iterable, Sequence

from bitao.compiler.spellings import level_tables
from bitao.compiler.sql.dialects import Dialect
from bitao.compiler.sql.layout import case
from bitao.errors import BitaoError, Option
from bitao.model.schema import Feature
from bitao.model.statistics import ColumnSummary


def quoted(dialect: Dialect, name: str, is_column: bool = True) -> str:
    forbidden = f"{dialect.bad_name}|{dialect.bad_column}" if is_column else dialect.bad_name
    if re.search(forbidden, name, re.DOTALL):
        raise BitaoError(
            f"{dialect.title} cannot have the name {name!r}. Rename that column, class or table."
        )
    if dialect.names_fold_up and re.fullmatch("[a-z][a-z0-9_]*", name):
        name = name.upper()
    opening, closing = dialect.quotes[0], dialect.quotes[1]
    if dialect.names_take_backslashes:
        name = name.replace("\\", "\\\\")
    return opening + name.replace(closing, closing * 2) + closing


def name_parts(name: str | Sequence[str]) -> list[str]:
    """`schema.table` as its parts. A part with a dot of its own stands in double quotes."""
    try:
        parts = next(csv.reader([name], delimiter=".", strict=True)) if isinstance(name, str) else list(name)
    except csv.Error:
        parts = []
    if not parts or not all(parts):
        raise BitaoError(f'{name!r} is not a table\'s name, such as loans, risk.loans or "v1.2".loans.')
    return parts


def qualified(dialect: Dialect, name: str | Sequence[str]) -> str:
    return ".".join(quoted(dialect, part, is_column=False) for part in name_parts(name))


def name_key(dialect: Dialect, name: str) -> bytes:
    """Equal for two names that the engine takes for the same."""
    spelled = name.lower() if dialect.names_ignore_case else name
    return (quoted(dialect, name) if dialect.names_fold_up else spelled).encode()[: dialect.name_bytes]


def other_columns(dialect: Dialect, kept: Sequence[str], features: Sequence[str]) -> list[str]:
    """What a table of trial rows needs beside the features: the other kept columns, and one at least."""
    taken = {name_key(dialect, name) for name in features}
    others = [name for name in kept if name_key(dialect, name) not in taken]
    return others if others or features else ["unused"]


def refuse_same_names(
    dialect: Dialect, names: Iterable[str], others: Iterable[str], *advice: str | Option
) -> None:
    """Refuse a name that the engine cannot tell from an earlier one, or from one of `others`."""
    seen = {name_key(dialect, name): name for name in others}
    for name in names:
        if (twin := seen.get(name_key(dialect, name))) is not None:
            clash = f"two columns named {name!r}" if twin == name else f"both {twin!r} and {name!r} as names"
            raise BitaoError(f"{dialect.title} cannot have {clash}. ", *advice)
        seen[name_key(dialect, name)] = name


def string(dialect: Dialect, text: str) -> str:
    if "\0" in text:
        raise BitaoError(f"{text!r} holds a NUL character, which SQL text cannot.")
    return dialect.string(text)


def model_value(dialect: Dialect, column: str, feature: Feature, summary: ColumnSummary | None) -> str:
    """A double that is NULL when missing, or text to compare with the constants of `level_constants`."""
    if not feature.is_numeric:
        return _level_key(dialect, column, feature)
    is_flag = summary is not None and summary.is_flag
    value = number_or_truth(dialect, column) if is_flag else dialect.number.format(column)
    for code in feature.missing_numbers:
        value = f"NULLIF({value}, {dialect.double(code)})"
    if codes := [text for text in feature.missing_texts if math.isfinite(_as_float(text))]:
        listed = ", ".join(string(dialect, text) for text in codes)
        is_code = f"({dialect.is_text.format(column)}) AND TRIM({dialect.text.format(column)}) IN ({listed})"
        value = f"CASE WHEN {is_code} THEN NULL ELSE {value} END"
    return value


def _as_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def number_or_truth(dialect: Dialect, column: str) -> str:
    text = dialect.text.format(column)
    number = dialect.number.format(column if dialect.casts_booleans else text)
    one, zero = dialect.double(1.0), dialect.double(0.0)
    return f"CASE LOWER(TRIM({text})) WHEN 'true' THEN {one} WHEN 'false' THEN {zero} ELSE {number} END"


def exact_constant(dialect: Dialect, text: str) -> str:
    return dialect.exact_constant.format(string(dialect, text))


def level_constants(dialect: Dialect, feature: Feature) -> dict[str, float]:
    """Each constant that a feature's `model_value` may equal, with its code."""
    tables, constants = level_tables(feature), {}
    for key, code in tables.by_fold.items():
        if not key and dialect.empty_is_null:
            continue  # A NULL in a list would make its negation unknown.
        # Engines differ in what more they fold, so each does that to the constant as well.
        is_plain = key.isascii() and key.isprintable()
        text = string(dialect, key) if is_plain else dialect.folded.format(string(dialect, key))
        constants[dialect.exact_constant.format(text)] = code
    return constants | {
        exact_constant(dialect, _token(n)): code for n, code in enumerate(tables.exact.values())
    }


def _token(number: int) -> str:
    """Stands for a text that must match exactly. No folded text has capitals."""
    return f"EXACT {number}"


def _level_key(dialect: Dialect, column: str, feature: Feature) -> str:
    key = dialect.folded.format(_level(dialect, column, feature, dialect.text.format(column)))
    if exact := level_tables(feature).exact:
        tokens = ((exact_constant(dialect, text), string(dialect, _token(n))) for n, text in enumerate(exact))
        key = case(tokens, key, exact_level(dialect, column, feature))
    return dialect.exact.format(key)


def exact_level(dialect: Dialect, column: str, feature: Feature) -> str:
    """A column as it is spelled, less the padding of CHAR(n), in a form that compares byte for byte."""
    text = dialect.text.format(column)
    if dialect.is_padded:
        unpadded = (string(dialect, known) for known in feature.codes if not known.endswith(" "))
        equals_any = f"CASE {column} {' '.join(f'WHEN {known} THEN TRUE' for known in unpadded)} END"
        text = case([(dialect.is_padded.format(column, equals_any=equals_any), f"RTRIM({text})")], text)
    return dialect.exact.format(_level(dialect, column, feature, text))


def _level(dialect: Dialect, column: str, feature: Feature, level: str) -> str:
    """`level` if the column is text. Engines print 3.0 and TRUE in many ways, so numbers are looked up."""
    text = dialect.text.format(column)
    if not feature.levels_by_number:
        return level
    known = ((dialect.double(n), string(dialect, known)) for n, known in feature.levels_by_number.items())
    by_number = case(known, f"NULLIF(LOWER({text}), 'nan')", number_or_truth(dialect, column))
    return case([(dialect.is_text.format(column), level)], by_number)
