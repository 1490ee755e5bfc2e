"""What a table's target and times look like, where that calls for other options than were given."""

import re

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata, skew

from bitao.columns import TextColumn
from bitao.data.files.typed_table import TypedTable
from bitao.errors import Message, Option
from bitao.formatting import shown

_FEWEST_ROWS, _MOST_ROWS = 40, 100_000
_FOLLOW_UP = re.compile(
    r"follow|fu_?time|surv(?!ey)|(?<![a-z])tte|time_?to|days_?to|duration|tenure|^(os|pfs|dfs|rfs)[_. ]", re.I
)
_ANY_TIME = re.compile(r"time|days|weeks|months|years", re.I)
_EXPOSURE = re.compile(r"expos|(person|policy|patient).?(years|time)|pyears", re.I)
_BIRTH = re.compile(r"birth|born|dob", re.I)
_COUNT = re.compile(r"(?<![a-z])count(?![ry])|claims|visits|events|num(?:ber)?(?![a-z])|^n[_ ]", re.I)
# Years, months and days written as numbers; and seconds since 1970.
_CALENDARS = ((1900, 2100), (190001, 210012), (19000101, np.inf))
# A rank correlation between time and outcome that no drift over the calendar would give.
_TELLING = 0.2
# An exponential distribution is skewed by 2. Well below that, squared error does as well.
_SKEWED = 1.6


def date_notices(table: TypedTable) -> list[Message]:
    """Of a column of dates that was skipped, and could have put the rows in order of time."""
    dates = [name for name, why in table.skipped.items() if why == "dates" and not _BIRTH.search(name)]
    if not dates or "time" in table.sides:
        return []
    what = f"Column {shown(dates[0])} holds dates. If it is the date of each row, pass "
    return [Message(what, Option("time", dates[0]), " to score the model on later rows than it learns from.")]


def time_notices(table: TypedTable) -> list[Message]:
    """Of the column that was given to put the rows in order of time."""
    if "time" not in table.sides:
        return []
    name, time = table.side_names["time"], table.sides["time"]
    low, high = time.min(), time.max()
    if any(first <= low and high <= last for first, last in _CALENDARS) or low < 0:
        return []
    if not _goes_with_outcome(table, time, _TELLING / 2 if _FOLLOW_UP.search(name) else _TELLING):
        return []
    return [
        Message(
            f"The rows were put in order by {shown(name)}, which looks like a follow-up time: how long a row "
            "was watched. Then the rows that lasted longest are held out, and the score misleads. ",
            Option("time"),
            " takes the date of each row. For the time to an event, pass ",
            Option("duration", name),
            " in its place.",
        )
    ]


def loss_notices(table: TypedTable) -> list[Message]:
    """For a table that was given no loss, exposure or duration."""
    if table.columns.n_rows < _FEWEST_ROWS:
        return []
    numbers = {name: one for name, one in table.columns.by_name.items() if not isinstance(one, TextColumn)}
    target = shown(table.target_name)
    for name, column in numbers.items():
        is_named = bool(_FOLLOW_UP.search(name)) or name.casefold() == "time"
        least = _TELLING if is_named else 2 * _TELLING
        if (is_named or _ANY_TIME.search(name)) and _goes_with_outcome(table, column, least, is_early=True):
            return [
                Message(
                    f"If {shown(name)} is how long each row was followed until {target} or until it left, "
                    "it must not be a feature. Pass ",
                    Option("duration", name),
                    " for a survival tree.",
                )
            ]
    y = table.target
    if isinstance(y, TextColumn) or y.dtype.kind not in "iuf" or y.min() < 0 or y.min() == y.max():
        return []
    exposure = next(
        (name for name, own in numbers.items() if _EXPOSURE.search(name) and _is_amount(own)), None
    )
    skewness, is_whole = skew(y / y.max()), bool((y == np.rint(y)).all())
    if table.task == "classification":
        _, rows = np.unique(y, return_counts=True)
        # Classes 0, 1, 2 and so on, each rarer than the last.
        is_count = (
            y.min() == 0
            and (len(rows) > 2 or bool(exposure))
            and (rows[1:] <= rows[:-1] + 1).all()
            and skewness > 1
        )
    else:
        is_count = (
            is_whole
            and skewness > 0.5
            and ((y.min() == 0 and y.mean() < 20) or bool(_COUNT.search(table.target_name)))
        )
    if is_count:
        what, loss = "a count", "poisson"
    elif table.task == "regression" and skewness > _SKEWED:
        what, loss = (
            ("a skewed amount", "gamma") if y.min() > 0 else ("a skewed amount with zeros", "tweedie")
        )
    else:
        return []
    unequal = (", with ", Option("exposure"), " if rows were at risk for unequal times")
    ending = (" and ", Option("exposure", exposure)) if exposure else unequal
    return [Message(f"{target} looks like {what}. For that, pass ", Option("loss", loss), *ending, ".")]


def _is_amount(values: NDArray[np.float64]) -> bool:
    """As an exposure is: known in every row, not negative, and more than a flag."""
    return bool((values >= 0).all()) and not np.isin(values, (0, 1)).all()


def _goes_with_outcome(
    table: TypedTable, times: NDArray[np.float64], least: float = _TELLING, is_early: bool = False
) -> bool:
    """Whether one of two classes comes clearly sooner; with `is_early`, the higher, if they are numbers."""
    labels = table.target.codes if isinstance(table.target, TextColumn) else table.target
    rows = np.flatnonzero(~np.isnan(times))[:: len(times) // _MOST_ROWS + 1]
    classes, y = np.unique(labels[rows], return_inverse=True)
    if len(classes) != 2 or np.ptp(times[rows]) == 0 or times[rows].min() < 0:
        return False
    correlation = np.corrcoef(rankdata(times[rows]), y)[0, 1]
    is_signed = is_early and not isinstance(table.target, TextColumn)
    return bool((-correlation if is_signed else abs(correlation)) > max(least, 3 / np.sqrt(len(rows))))
