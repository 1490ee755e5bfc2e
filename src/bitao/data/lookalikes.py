"""Columns that are not what they seem: dates, codes, bands with an order, and numbers cut off at a limit."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn
from bitao.formatting import shown, shown_list
from bitao.model.levels import fold

# With fewer rows, any column may happen to look like anything.
ENOUGH_ROWS = 20
# Counts such as 0, 1, 2, "3+" are levels; a column with more different numbers than this is not.
FEW_NUMBERS = 12
# No way of writing a day as one number gives less.
LEAST_DATE = 10_000
_SAMPLE, _MOST_BANDS = 2000, 256
# Regions and branches are numbered 1, 2, 3. More whole numbers in a row than this are a count.
_MOST_NUMBERED = 100

_MONTHS = """january february march april may june july august september october november december januar
    jänner februar märz mrz mai juni juli oktober dezember janvier février fevrier mars avril juin juillet
    août aout décembre enero marzo abril mayo agosto septiembre diciembre gennaio maggio giugno luglio
    settembre ottobre fevereiro outubro maart mrt mei"""
_MONTH_WORDS = {name[:length] for name in _MONTHS.split() for length in range(3, len(name) + 1)}
_IS_DATE_WORD = re.compile(
    r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|de|[ap]m?|[tzqhmw]|wk|fy|date|utc|[a-z]{2,3}t"
    r"|[年月日時分秒년월일]"
).fullmatch
_YEAR = r"(?:19|20)\d\d"
_DAY = r"\d{4}([-/.]) ?\d\d?\1 ?\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
_PERIOD = (
    rf"{_YEAR}[-/](?:0\d|1[012])|\d\d?[-/]{_YEAR}|{_YEAR}[-/ ]?(?:[qhmw]|wk) ?\d\d?(?:-\d)?|fy ?\d\d.*"
    rf"|(?:q[1-4]|[1-4]q|h[12])(?:[-/' ]+(?:fy)?\d\d|[-/ ]*(?:fy)?{_YEAR})|[1-4]q\d\d|[0-3]\d[0-3]\d{_YEAR}"
)
_STARTS_AS_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:\.?$|[ t:_,z+]|-\d\d[.:])|(?:{_PERIOD})$"
    rf"|{_YEAR}[01]\d[0-3]\d[t _]\d|\d{{4}}[年년]|\d\d?:\d\d(?:$|[: ap])|/date\(\d"
).match
_NAMES_A_DATE = re.compile(r"(?<!\bto )\b(?:date|dt|dob|datetime|timestamp|datum|fecha)$|^date\b").search
_HINTS_AT_A_DATE = re.compile(
    r"\b(?:at|on|d|ts|time|day|month|epoch|created|updated|opened|closed|issued|born|birth|start|end)$"
).search
_NAMES_A_MOMENT = re.compile(r"\b(?:at|on|created|updated|opened|closed|issued|born|birth)$").search
names_a_code = re.compile(
    r"(?<!\bof )\b(?:zip|(?:zip|post|pin)?code|postal|plz|cep|cd|id|phone"
    r"|fips|naics|sic|nace|mcc|icd|dx|drg|cpt)$"
).search
names_an_identifier = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key)$|^id[\W_]|^(?:index|idx|row|no|nr|#)\.?$|^unnamed: |^__index_level"
    r"|^(?:row|account|acct|customer|client|patient|loan|case|order|record|serial)[\W_]?(?:id|no|nr|num|number)\.?$)"
    r"|[a-z](?:Id|ID)$"
).search

_AMOUNT = r"(\d{1,3}(?:,\d{3})+|\d+(?:[.,]\d+)?|inf\b)(k\b|m\b)?"
_AMOUNTS = re.compile(rf"((?:^|(?<=[ (\[<>=]))-)?{_AMOUNT}")
_IS_PLAIN = re.compile(r"\s*[+-]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?\s*", re.I).fullmatch
_BELOW = re.compile(r"^[<≤]|\b(?:under|below|less|fewer|up to|younger)\b").search
_ABOVE = re.compile(r"^[>≥]|\d ?k?\+|\b(?:over|above|more|older|plus)\b").search
_IS_LIMIT = re.compile(
    r"[<>≤≥]=? ?(?:[\d.,]+|l?lo[dq]|u?lo[dq]|dl)\b.*|nd|bdl|blq|blod|not detected|trace"
).fullmatch
_SCALES = [
    "none,minimal,very low,low,mild,mid,med,middle,medium,moderate,high,severe,very high",
    "very bad,very poor,bad,poor,fair,average,good,very good,excellent",
    "never,rarely,seldom,occasionally,sometimes,often,usually,always",
    "strongly disagree,disagree,somewhat disagree,neutral,neither agree nor disagree,"
    "somewhat agree,agree,strongly agree",
    "very dissatisfied,dissatisfied,neutral,satisfied,very satisfied",
    "xs,s,small,m,medium,l,large,xl,xxl",
    "0,i,ia,ib,ii,iia,iib,iii,iiia,iiib,iiic,iv,v",
    "aaa,aa+,aa,aa-,a+,a,a-,bbb+,bbb,bbb-,bb+,bb,bb-,b+,b,b-,ccc,cc,c,d,e,f,g",
]
_NAMES_A_GRADE = re.compile(r"\b(?:grade|rating)$").search


class Doubt(NamedTuple):
    """What a column seems to be, and which setting settles that, with which of its values."""

    text: str
    remedy: Literal["drop", "categorical", "ordinal", "missing"]
    values: Sequence[str] = ()


def words_of(name: str) -> str:
    """`zipCode5` and `ZIP_CODE` as `zip code`. `cd4` and `d1` are words of their own."""
    return " ".join(re.findall(r"c?d\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def doubt_about(name: str, column: Column, missing_codes: Collection[str | float] = ()) -> Doubt | None:
    """`missing_codes` are the column's codes for a missing value."""
    if isinstance(column, TextColumn):
        used = np.flatnonzero(column.counts())[:_SAMPLE]
        levels = [
            text for index in used if (text := column.values[index]).strip() and text not in missing_codes
        ]
        doubt = _about_levels(words_of(name), levels)
    else:
        values = column[:: len(column) // _SAMPLE + 1].astype(np.float64)
        codes = [code for code in missing_codes if not isinstance(code, str)]
        doubt = _about_numbers(name, values[np.isfinite(values) & ~np.isin(values, codes)])
    return doubt and doubt._replace(text=f"Column {shown(name)} {doubt.text}")


def _about_levels(name: str, levels: list[str]) -> Doubt | None:
    if len(levels) > 1 and are_dates(levels):
        return Doubt(
            f"holds dates such as {shown(levels[0])}, and each is taken as a level of its own.", "drop"
        )
    words = [text for text in levels if not _IS_PLAIN(text)]
    numbers, limits = len(levels) - len(words), [text for text in words if _IS_LIMIT(fold(text))]
    if (numbers > FEW_NUMBERS and 0 < len(words) <= FEW_NUMBERS) or (
        numbers > 2 and 2 * len(limits) > len(words)
    ):
        what = f"{shown_list(limits)}, like a detection limit," if limits else shown_list(words)
        return Doubt(
            f"has {what} among its numbers, so every number is a level of its own.", "missing", words
        )
    order = _in_scale(name, levels) or _in_bands(levels) if 2 < len(levels) <= _MOST_BANDS else None
    if order is None:
        return None
    others = [text for text in levels if order and text not in order]
    aside = (
        f" Outside that order are {shown_list(others)}: place them, or declare them as missing."
        if others
        else ""
    )
    examples = shown_list((order or levels)[:3])
    return Doubt(
        f"has levels with an order ({examples}), but is taken as unordered.{aside}", "ordinal", order
    )


def _about_numbers(name: str, values: NDArray[np.float64]) -> Doubt | None:
    distinct = np.unique(values)
    if len(distinct) < 3:
        return None
    if dates_in(name, values):
        return Doubt("looks like dates, but is taken as a number. Later rows will be out of range.", "drop")
    is_whole, is_long = (distinct % 1 == 0).all(), distinct[0] >= 10_000 and distinct[-1] < 100_000
    # Amounts that recur this often are round.
    like_postcodes = is_long and 5 <= len(distinct) <= len(values) / 4 and (distinct % 5 == 0).mean() < 0.5
    if (names_a_code(words_of(name)) and _are_like_codes(values, distinct)) or (is_whole and like_postcodes):
        return Doubt("looks like codes, but is taken as a quantity.", "categorical")
    return None


def _are_like_codes(values: NDArray[np.float64], distinct: NDArray[np.float64]) -> bool:
    """Codes are all of one length, or they recur and lie apart. Counts and measures fill their range."""
    if distinct[0] < 0:
        return False
    if distinct[0] >= 1000 and distinct[-1] < 10 * 10 ** math.floor(math.log10(distinct[0])):
        return bool((distinct % 1 == 0).all())
    is_dense = len(distinct) > _MOST_NUMBERED and np.median(np.diff(distinct)) <= 1
    return len(distinct) <= len(values) / 4 and not is_dense


def are_dates(texts: Sequence[str]) -> bool:
    """Whether nearly all are dates or times, as any common tool writes them."""
    n_dates, months = 0, set()
    for text in texts[:1000]:
        key = fold(text[:60])
        numbers = re.findall(r"\d+", key)
        words = [
            word for word in re.findall(r"[^\W\d_]+", key) if word in _MONTH_WORDS or not _IS_DATE_WORD(word)
        ]
        if len(words) == 1 and words[0] in _MONTH_WORDS and numbers:
            n_dates += 1
            # Alone, `Gen 2` or `Set 1` is no month.
            months |= {words[0], "" if len("".join(numbers)) > 3 else words[0]}
        elif (not words and _STARTS_AS_DATE(key)) or key in ("infinity", "-infinity"):
            n_dates += 1
    return n_dates >= 0.9 * len(texts[:1000]) and len(months) != 1


def dates_in(name: str, values: NDArray[Any]) -> Literal["surely", "perhaps"] | None:
    """Whether these numbers, none of them missing, are dates: as digits, or counted in days or seconds."""
    low, high, name = float(values.min()), float(values.max()), words_of(name)
    is_named, is_hinted = _NAMES_A_DATE(name), _HINTS_AT_A_DATE(name)
    in_days = (
        low >= LEAST_DATE and high <= 75_000
    )  # From 1900 in spreadsheets, and from 1960 in SAS and Stata.
    in_seconds = any(low >= 5e8 * unit and high <= 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    if (is_named and in_days) or (in_seconds and (is_named or is_hinted)):
        return "surely"
    if len(values) < ENOUGH_ROWS or low < LEAST_DATE or high > 1e19:
        return None
    is_whole = bool((values[:1000] % 1 == 0).all())
    if is_whole and high < 1e15 and _spell_dates(values[:: len(values) // _SAMPLE + 1].astype(np.int64)):
        return "surely"
    in_this_century = is_whole and low >= 36_526 and high <= 50_000 and (values[:1000] % 10 == 0).mean() < 0.5
    if in_this_century and _NAMES_A_MOMENT(name):
        return "surely"
    return "perhaps" if (in_days and is_hinted) or in_this_century or (in_seconds and is_whole) else None


def _spell_dates(digits: NDArray[np.int64]) -> bool:
    def are(year: Any, month: Any, day: Any = 1, days: int = 31) -> bool:
        return bool(
            np.all(
                (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 0) & (day <= days)
            )
        )

    days = (digits // clock for clock in (1, 10**4, 10**6))
    front, middle, year = digits // 10**6, digits // 10**4 % 100, digits % 10**4
    return (
        any(are(day // 10**4, day // 100 % 100, day % 100) for day in days)
        or are(digits // 100, digits % 100)
        or (are(digits // 1000, 1, digits % 1000, 366) and bool((digits % 1000).all()))
        or are(year, middle, front)
        or (are(year, front, middle) and bool(middle.all()))
    )


def _in_scale(name: str, levels: list[str]) -> list[str] | None:
    keys = {
        text: fold(text).replace("_", " ").removeprefix("stage ").removeprefix("grade ") for text in levels
    }
    if _NAMES_A_GRADE(name) and all(re.fullmatch(r"[a-g][1-9]", key) for key in keys.values()):
        return sorted(levels, key=keys.__getitem__)
    # Letters are a scale only if the name says so.
    for scale in (text.split(",") for text in _SCALES[: None if _NAMES_A_GRADE(name) else -1]):
        placed = [text for text in levels if keys[text] in scale]
        if len(placed) >= max(3, len(levels) - 1):
            return sorted(placed, key=lambda text: scale.index(keys[text]))
    return None


def _in_bands(levels: list[str]) -> list[str] | None:
    """Bands from the lowest up; none of them if they overlap, as in different units; None if not bands."""
    ends = {text: found for text in levels if (found := _ends(fold(text)))}
    if len(ends) < max(3, len(levels) - 2):
        return None
    order = sorted(ends, key=ends.__getitem__)
    n_ranges = sum(low < high for low, high in ends.values())
    # `1 year`, `2 years`: a number that leads the same word.
    units = {re.sub(r"^[\d.,]+ |s$", "", fold(text)) for text in ends}
    is_counted = len(units) == 1 and all(re.match(r"[\d.,]+ \w", text) for text in ends)
    is_open = any(math.inf in map(abs, pair) for pair in ends.values())
    if all(ends[one][1] <= ends[other][0] for one, other in pairwise(order)):
        return order if is_open or is_counted or 2 * n_ranges >= len(ends) else None
    has_units = any(re.search(r"\d ?[a-z]{3}", fold(text)) for text in ends)
    return [] if has_units and 2 * n_ranges >= len(ends) and len(levels) <= 2 * FEW_NUMBERS else None


def _ends(text: str) -> tuple[float, float] | None:
    text = text.replace(",", ", ") if text[0] in "[(" and ", " not in text else text
    numbers = []
    for minus, digits, size in _AMOUNTS.findall(text.replace(" - ", "-")):
        digits = digits.replace(",", "" if re.fullmatch(r"\d{1,3}(,\d{3})+", digits) else ".")
        numbers.append((float(minus + digits), {"k": 1e3, "m": 1e6}.get(size)))
    if not 1 <= len(numbers) <= 2:
        return None
    (low, low_size), (high, high_size) = numbers[0], numbers[-1]
    # In `10-20k`, both ends are thousands.
    low, high = low * (low_size or (high_size if low < high else 1) or 1), high * (high_size or 1)
    if len(numbers) == 2:
        return (low, high) if low <= high else None
    return (-math.inf, high) if _BELOW(text) else (low, math.inf) if _ABOVE(text) else (low, high)
