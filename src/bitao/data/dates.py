"""Dates as people write them. Every option that takes a column of dates reads it here."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from typing import NamedTuple

from bitao.errors import DataError
from bitao.formatting import shown

_DAY_FIRST = ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%y", "%d.%m.%Y")
_MONTH_FIRST = ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y")
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%d%b%Y"),
    *("%b %d, %Y", "%B %d, %Y"),
)
_MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b-%Y", "%b %Y", "%B %Y")
_QUARTER = re.compile(r"([12]\d{3})[ -]?[Qq]([1-4])").fullmatch
_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)").fullmatch
# Each format is slow to fail, so they are tried only on these.
_MAY_BE_DATE = re.compile(
    r"(?:[A-Za-z]{3,9}[ -])?\d{1,4}(?:[-/., ]{1,2}\w{1,9}){1,2}|[A-Za-z]{3,9}[ -]\d{4}|\d\d?[A-Za-z]{3}\d{4}"
).fullmatch
_CLOCK = re.compile(
    r"[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
    r" ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
).search


# For a message: the first row that holds the text at some place.
RowOf = Callable[[int], int]


class Moment(NamedTuple):
    # Since 1970, in UTC if the text names a zone.
    seconds: float
    # As it is written; None for a month or a quarter.
    day: date | None


def read_dates(name: str, texts: Sequence[str], row_of: RowOf | None = None) -> list[Moment | None]:
    """None for a text that is no date. The whole column tells days from months, and never one cell."""
    first_day = cache(_first_day)
    parts = [_apart(text.strip()) for text in texts]
    readings = [[first_day(day, order) for day, _ in parts] for order in (_DAY_FIRST, _MONTH_FIRST)]
    unread = [reading.count(None) for reading in readings]
    for at, (one, other) in enumerate(zip(*readings, strict=True)) if unread[0] == unread[1] else ():
        if one != other:
            place = f"Column {shown(name)}, row {row_of(at)}" if row_of else f"Column {shown(name)}"
            raise DataError(
                f"{place}: in {shown(texts[at])} either the day or the month may come first. "
                "Write the dates like 2024-12-31."
            )
    best = readings[unread.index(min(unread))]
    return [
        start and Moment(start.seconds + clock, start.day)
        for start, (_, clock) in zip(best, parts, strict=True)
    ]


def seconds_of(name: str, texts: Sequence[str], row_of: RowOf | None = None) -> list[float]:
    """As `read_dates`, with NaN for a text that is no date."""
    return [math.nan if moment is None else moment.seconds for moment in read_dates(name, texts, row_of)]


def _apart(text: str) -> tuple[str, float]:
    """The text of the day, and the seconds since its midnight."""
    if len(text) > 60 or (clock := _CLOCK(text)) is None:
        return text, 0.0
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    zone = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    minutes = 60 * hour + int(clock["minute"]) + (zone if clock["sign"] == "-" else -zone)
    return text[: clock.start()], 60 * minutes + float(clock["second"] or 0)


def _first_day(text: str, order: Sequence[str]) -> Moment | None:
    if quarter := _QUARTER(text):
        text = f"{quarter[1]}-{3 * int(quarter[2]) - 2}"
    elif digits := _DIGITS(text):
        text = "-".join(digits.groups())
    for form in (*_DAYS, *order, *_MONTHS) if _MAY_BE_DATE(text) else ():
        with suppress(ValueError):
            start = datetime.strptime(text, form).replace(tzinfo=UTC)
            return Moment(start.timestamp(), None if form in _MONTHS else start.date())
    return None
