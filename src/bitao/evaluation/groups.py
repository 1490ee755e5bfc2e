"""The measures for each value of a column, such as a month or a protected group."""

import calendar
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from bitao.columns import Columns, TextColumn, is_null
from bitao.data.dates import read_dates
from bitao.errors import DataError, Option, suggest
from bitao.evaluation.measures import measures_of
from bitao.evaluation.sample import linear
from bitao.evaluation.scored import ScoredRows
from bitao.formatting import counted
from bitao.intervals import Estimate
from bitao.model.levels import fold, means_missing
from bitao.model.schema import as_level, as_text_column, is_number
from bitao.model.target import class_text
from bitao.results.evaluation import GroupFigures

MOST_GROUPS = 1000
MISSING = "(missing)"
# A smaller group would often be the least flagged by chance alone.
FEWEST_IN_REFERENCE = 30
# These set one class against another, or events against the rest.
_OF_EVERY_CLASS = ("auc", "gini", "ks", "c_index", "balanced_accuracy", "calibration_slope")
_MONTHS = [name.casefold() for names in (calendar.month_name, calendar.month_abbr) for name in names[1:]]

_TIME_UNITS = {"date", "day", "week", "month", "quarter", "year", "period"}


def grouping(X: Any, by: Any, n_rows: int) -> tuple[str, TextColumn]:
    """The name and the groups of `by`, which is a column of `X` or a value for each row."""
    name, values = getattr(by, "name", None), by
    if isinstance(by, str):
        name, values = by, column_of(X, by, "group by")
    if not isinstance(values, TextColumn):
        values = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if np.shape(values.codes if isinstance(values, TextColumn) else values) != (n_rows,):
        raise DataError(
            Option("by"), f" must name a column, or give a value for each of {counted(n_rows, 'row')}."
        )
    name = name if isinstance(name, str) and name else "group"
    return name, named_groups(name, values)


def column_of(X: Any, name: str, purpose: str) -> Any:
    if isinstance(X, list | tuple) and X and isinstance(X[0], dict) and name in X[0]:
        return [record.get(name) for record in X]
    X = X.by_name if isinstance(X, Columns) else X
    names = list(X if isinstance(X, dict) else getattr(X, "column_names", getattr(X, "columns", ())))
    if name not in names:
        raise DataError(f"There is no column {name!r} to {purpose}.{suggest(name, map(str, names))}")
    return X[name]


def named_groups(name: str, values: Any, rows: NDArray[np.int64] | None = None) -> TextColumn:
    """Values as groups in their natural order. Dates count by month, and spellings of one value are one."""
    if not isinstance(values, TextColumn) and values.dtype.kind == "M":
        values = values.astype("datetime64[M]").astype(str)
    column = as_text_column(values, _text)
    counts = np.bincount(column.codes + 1, rows, len(column.values) + 1).tolist()
    texts = [MISSING, *_group_names(name, column.values)]
    commonest: dict[str, str] = {}
    for count, text in sorted(zip(counts, texts, strict=True), key=lambda pair: (-pair[0], pair[1])):
        if count:
            commonest.setdefault(fold(text), text)
    if len(commonest) > MOST_GROUPS:
        raise DataError(
            f"{name!r} has {len(commonest):,} values, and at most {MOST_GROUPS:,} can be compared. "
            "Put numbers in bands, and write dates like 2024-12-31."
        )
    names = sorted(commonest.values(), key=_natural)
    place = {fold(text): index for index, text in enumerate(names)}
    return TextColumn(np.array([place.get(fold(text), 0) for text in texts])[column.codes + 1], names)


def are_times(name: str, groups: Sequence[str]) -> bool:
    """Whether groups are dates, months or quarters; or numbers, in a column such as `week`."""
    is_named = not _TIME_UNITS.isdisjoint(re.findall(r"[a-z]+", name.casefold()))

    def is_time(text: str) -> bool:
        words = set(re.findall(r"[^\W\d_]+", text.casefold()))
        if words - {*_MONTHS, *_TIME_UNITS, "q", "h", "w"}:
            return False
        has_year = re.search(r"(?<!\d)(19|20)\d\d(\d\d)?(?!\d)", text)
        return bool(is_named or has_year or words - {"q", "h", "w"})

    return all(is_time(text) for text in groups if text != MISSING)


def _text(value: Any) -> str | None:
    if is_null(value):
        return None
    if isinstance(value, bool | np.bool_):
        return class_text(bool(value))
    return as_level(value) if is_number(value) else str(value)


def _group_names(name: str, values: Sequence[str]) -> list[str]:
    texts = [
        MISSING if means_missing(text) else re.sub(r"^(-?\d+)\.0$", r"\1", text.strip()) for text in values
    ]
    days = [moment and moment.day for moment in read_dates(name, texts)]
    # Among codes and numbers, a few may look like dates.
    if len(days) - days.count(None) <= (len(texts) - texts.count(MISSING)) / 2:
        return texts
    return [day.isoformat()[:7] if day else text for text, day in zip(texts, days, strict=True)]


def _natural(text: str) -> tuple[Any, ...]:
    """Numbers by size and months by the calendar, with any year first."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return 0, float(text), text
    words = re.findall(r"\d{1,18}|[^\W\d]+", text.casefold())
    parts = [
        (0, int(w), "")
        if w.isdecimal()
        else (0, _MONTHS.index(w) % 12 + 1, "")
        if w in _MONTHS
        else (1, 0, w)
        for w in words
    ]
    return 1 + (text == MISSING), sorted(parts, key=lambda part: not 1900 <= part[1] <= 2200), text


def of_groups(scored: ScoredRows) -> tuple[tuple[GroupFigures, ...], str | None]:
    """Each group's figures; and with two classes, the least flagged group, which the ratios refer to."""
    assert scored.by is not None
    parts = scored.split(scored.by.codes).items()
    groups = []
    for code, part in parts:
        figures = _of_group(part)
        rests_on = {key: rows for key, rows in _rests_on(part).items() if key in figures}
        groups.append(GroupFigures(scored.by.values[code], int(part.sample.rows.sum()), figures, rests_on))
    if scored.task.target.event is None:
        return tuple(groups), None
    large = [one for one in groups if one.rows >= FEWEST_IN_REFERENCE and one.name != MISSING] or groups
    least, most = (pick(large, key=lambda one: one.measures["flagged"].value or 0.0) for pick in (min, max))

    def with_ratios(one: GroupFigures) -> GroupFigures:
        ratios = {
            "flagged_ratio": _ratio(one, least, "flagged"),
            "unflagged_ratio": _ratio(one, least, "unflagged"),
            "ratio_to_most_flagged": _ratio(one, most, "flagged"),
        }
        others = {"flagged_ratio": least, "unflagged_ratio": least, "ratio_to_most_flagged": most}
        return replace(
            one,
            measures={"flagged": one.measures["flagged"]} | ratios | one.measures,
            rests_on=one.rests_on | {key: min(one.rows, other.rows) for key, other in others.items()},
        )

    return tuple(map(with_ratios, groups)), least.name


def _of_group(scored: ScoredRows) -> dict[str, Estimate]:
    measures = measures_of(task := scored.task)
    figures, own = measures.figures(scored), {}
    if task.target.event is not None:
        flagged = scored.prediction == task.target.event
        own = {"flagged": scored.sample.rate(flagged), "unflagged": scored.sample.rate(~flagged)}
        for key, right in (("false_positive_rate", "specificity"), ("false_negative_rate", "sensitivity")):
            own[key] = linear(figures[right], -1, 1)
    kind = "mean" if task.is_number else "rate"
    return (
        {key: figure.estimate for key, figure in own.items()}
        | {f"predicted_{kind}": Estimate(measures.mean_predicted(scored))}
        | {f"observed_{kind}": measures.observed(scored)}
        | {key: figure.estimate for key, figure in figures.items()}
    )


def _rests_on(scored: ScoredRows) -> dict[str, int]:
    if (fewest := scored.fewest_of_a_kind()) is None:
        return {}
    found = dict.fromkeys(_OF_EVERY_CLASS, fewest)
    if (event := scored.task.target.event) is not None:
        is_event, is_flagged = scored.label == event, scored.prediction == event
        among = {
            **dict.fromkeys(("sensitivity", "false_negative_rate"), is_event),
            **dict.fromkeys(("specificity", "false_positive_rate"), ~is_event),
            "ppv": is_flagged,
            "npv": ~is_flagged,
        }
        found |= {key: int(scored.sample.rows[some].sum()) for key, some in among.items()}
    return found


def _ratio(group: GroupFigures, reference: GroupFigures, key: str) -> Estimate:
    """Of two independent rates, from their own intervals (Donner and Zou's method)."""
    if group is reference:
        return Estimate(1.0)
    (a, a_low, a_high), (b, b_low, b_high) = (
        [part or 0.0 for part in one.measures[key].to_dict().values()] for one in (group, reference)
    )
    if not b:
        return Estimate()

    def least(a: float, a_end: float, b: float, b_end: float) -> float:
        """The root of (a - r b)^2 = (a - a_end)^2 + r^2 (b - b_end)^2 that lies under a / b."""
        top, bottom = a_end * (2 * a - a_end), b_end * (2 * b - b_end)
        return top / (a * b + math.sqrt(max((a * b) ** 2 - top * bottom, 0.0))) if top > 0 else 0.0

    inverse = least(b, b_low, a, a_high)
    return Estimate(a / b, least(a, a_low, b, b_high), 1 / inverse if inverse else None)
