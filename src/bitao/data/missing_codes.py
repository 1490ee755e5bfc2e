"""Numbers that stand for a missing value: those that a user declares, and those that look like one."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn, holds_codes
from bitao.data.lookalikes import FEW_NUMBERS
from bitao.data.outcome import Outcome
from bitao.errors import BitaoWarning, DataError, Message, Option
from bitao.formatting import counted, number_text, shown, shown_list
from bitao.model.ensemble import Ensemble
from bitao.model.levels import fold
from bitao.model.schema import as_text_column

# In place of a column's name, this declares codes for every feature and for the target.
EVERY_COLUMN = "*"
_SAMPLE, _FEWEST_ROWS = 20_000, 3
# Surveys have a few codes side by side, such as 997, 998 and 999.
_MOST_CODES = 3


def declared_codes(declared: Mapping[Any, Any] | None, name: Any) -> list[Any]:
    """A column's own codes, and those of every column."""
    found = ((declared or {}).get(key, ()) for key in (name, EVERY_COLUMN))
    return list(dict.fromkeys(code for codes in found for code in ([codes] if np.isscalar(codes) else codes)))


def target_codes(model: Ensemble) -> list[Any]:
    """What stood for a missing target in training, and so does in any later rows."""
    declared = model.history.arguments.get("missing_values")
    if not isinstance(declared, Mapping):
        return []
    is_own = model.target.name not in model.schema.names
    return declared_codes(declared, model.target.name if is_own else EVERY_COLUMN)


def as_code(code: Any) -> str | float:
    """A finite number if it reads as one, and otherwise its text."""
    try:
        number = float(code)
    except (TypeError, ValueError):
        return str(code)
    return number if np.isfinite(number) else str(code)


def numbers_among(codes: Collection[Any]) -> tuple[float, ...]:
    return tuple(code for code in map(as_code, codes) if isinstance(code, float))


def holds_declared(column: Column, codes: Collection[Any]) -> NDArray[np.bool_]:
    """The rows that hold one of the codes, as a number or in any spelling."""
    if not codes:
        return np.zeros(len(column), bool)
    if not isinstance(column, TextColumn) and column.dtype.kind in "iuf":
        return holds_codes(column, numbers_among(codes))
    text, keys = as_text_column(column), {as_code(fold(str(code))) for code in codes}
    return np.array([*(as_code(fold(value)) in keys for value in text.values), False])[text.codes]


def without_target_codes(y: Any, codes: Collection[Any]) -> tuple[Any, NDArray[np.bool_] | None]:
    """`y` with a usable label in place of each code, and the rows that have a target, unless all do."""
    if not codes or isinstance(y, Mapping) or np.ndim(y) != 1:
        return y, None
    labels = np.array(y, object if isinstance(y, list | tuple) else None)
    if labels.dtype.names or not (is_coded := holds_declared(labels, codes)).any():
        return y, None
    if is_coded.all():
        raise DataError("The target is a code for a missing value in every row.")
    message = f"Skipped {counted(int(is_coded.sum()), 'row')} whose target is a code for a missing value."
    warnings.warn(message, BitaoWarning, stacklevel=4)
    usable = labels[~is_coded]
    labels[is_coded] = usable.min() if labels.dtype.kind in "iuf" else usable[0]
    return labels, ~is_coded


def likely_codes(values: NDArray[Any], declared: Collection[str | float] = ()) -> dict[float, int]:
    """The undeclared values that stand alone and far from all others, each with its number of rows."""
    if codes := [code for code in declared if not isinstance(code, str)]:
        values = values[~holds_codes(values, codes)]
    if not len(values):
        return {}
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    sample = np.append(values[:: len(values) // _SAMPLE + 1], ends).astype(np.float64)
    distinct, rows = np.unique(sample[np.isfinite(sample)], return_counts=True)

    def count(code: float) -> int:
        return int(np.count_nonzero(values == code))

    found: dict[float, int] = {}
    # A code at one end would hide one at the other, so the low end is looked at again.
    for sign in (1, -1, 1):
        for codes in _far_below(sign * distinct[::sign], rows[::sign], is_low_end=sign > 0):
            counts = {sign * code + 0.0: count(sign * code) for code in codes}
            if all(n_rows >= _FEWEST_ROWS or _is_nines(code) for code, n_rows in counts.items()):
                found |= counts
                kept = ~np.isin(distinct, list(found))
                distinct, rows = distinct[kept], rows[kept]
                break
    return found


def _far_below(
    distinct: NDArray[np.float64], rows: NDArray[np.intp], is_low_end: bool
) -> Iterator[list[float]]:
    """Each run of the lowest values that lies far below the rest."""
    for n_codes in range(1, min(_MOST_CODES, len(distinct) - 2) + 1):
        codes, rest = distinct[:n_codes].tolist(), distinct[n_codes:]
        distance, span = float(rest[0]) - codes[-1], float(rest[-1]) - float(rest[0])
        is_only_negative = is_low_end and codes[-1] < 0 <= rest[0]
        if codes[-1] - codes[0] > n_codes and not all(map(_is_nines, codes)):
            continue
        if any(map(_is_nines, codes)):
            is_far = distance > span or is_only_negative
        elif len(rest) <= FEW_NUMBERS:
            is_far = span < FEW_NUMBERS and distance > 5 * span
        else:
            # A long tail widens the span, so a value that is common need only be far from the bulk.
            low, high = np.quantile(rest.repeat(rows[n_codes:]), [0.025, 0.975])
            is_common = rows[:n_codes].sum() >= max(rows.sum() / 100, 5)
            is_apart = distance > 10 * np.median(np.diff(rest[:FEW_NUMBERS]))
            is_spike = rows[:n_codes].sum() > 3 * rows[n_codes : n_codes + FEW_NUMBERS].max()
            is_odd = (is_apart and distance > high - low > 0) or (is_only_negative and (is_apart or is_spike))
            is_far = distance > span or (is_common and is_odd)
        if is_far:
            yield codes


def _is_nines(code: float) -> bool:
    return re.fullmatch(r"-?9{2,9}\.0", str(code)) is not None


def code_notices(
    found: Mapping[str, Mapping[float, int]], option: str, are_all_rows: bool = True
) -> list[Message]:
    """A notice for each of the columns' `likely_codes`. `option` is the one that declares a code."""
    notices = []
    for code in dict.fromkeys(code for codes in found.values() for code in codes):
        first, *others = names = [name for name, codes in found.items() if code in codes]
        text = number_text(code)
        if others:
            what = f"Columns {shown_list(names)} have {text}, apart from their other values"
        else:
            rows = f" in {counted(found[first][code], 'row')}" if are_all_rows else ""
            what = f"Column {shown(first)} has {text}{rows}, apart from its other values"
        declared = {EVERY_COLUMN if others else first: [int(code) if code.is_integer() else code]}
        advice = ". It is taken as it stands: if it means a missing value, pass "
        notices.append(Message(what, advice, Option(option, declared), "."))
    return notices


def warn_of_coded_times(outcome: Outcome) -> None:
    """A duration or an exposure cannot be missing, so no option declares a code for one."""
    for role, values in (("duration", outcome.duration), ("exposure", outcome.exposure)):
        for code, n_rows in likely_codes(values).items() if values is not None else ():
            if _is_nines(code):  # The end of a study, or a whole year, stands apart too.
                warnings.warn(
                    f"The {role} is {number_text(code)} in {counted(n_rows, 'row')}, apart from its other "
                    "values. If that means a missing value, correct those rows or leave them out.",
                    BitaoWarning,
                    stacklevel=3,
                )
