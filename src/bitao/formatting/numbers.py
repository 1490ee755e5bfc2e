"""Numbers as text."""

import re
from collections.abc import Iterable

_THOUSANDS = re.compile(r"(?<![.\d])\d{5,}")
_PLURALS = {"leaf": "leaves", "class": "classes"}


def number_text(value: float) -> str:
    """The shortest text that reads back as the same double; whole numbers have no point."""
    return repr(float(value) + 0.0).removesuffix(".0")


def rounded_text(value: float, digits: int = 4) -> str:
    """A statistic to so many significant digits, with no exponent for everyday sizes."""
    return number_text(round(value) if 10**digits <= abs(value) < 1e15 else float(f"{value:.{digits}g}"))


def percent_text(rate: float, digits: int = 1) -> str:
    """A rate to so many decimals, or to more where it would otherwise read as none or all."""
    while digits < 6 and 0 < min(abs(rate), 1 - rate) < 10.0 ** -(digits + 2):
        digits += 1
    return f"{rate:.{digits}%}"


def grouped(figure: str) -> str:
    """Statistics with commas between their thousands. The numbers of a condition are never grouped."""
    return _THOUSANDS.sub(lambda digits: f"{int(digits[0]):,}", figure)


def telling_digits(values: Iterable[float], *, kind: str, least: int, most: int) -> int:
    """The fewest digits of format `kind` at which unequal values, and zero, all print differently."""
    distinct = {0.0, *values}
    for digits in range(least, most):
        if len({f"{value:.{digits}{kind}}" for value in distinct}) == len(distinct):
            return digits
    return most


def plural(noun: str) -> str:
    return _PLURALS.get(noun, f"{noun}s")


def counted(count: int, noun: str) -> str:
    """`1 row`, `4,454 rows`, `12 leaves`."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"
