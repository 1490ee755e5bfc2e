"""How numbers, names and levels print."""

import json
import re
from collections.abc import Iterable

KEYWORDS = frozenset({"if", "and", "or", "in", "is", "not", "missing", "present", "unseen", "always"})
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*(?: [\w.]+)*")
_PLAIN_LEVEL = re.compile(r"\w[\w.\-]*(?: \w[\w.\-]*)*")


def number_text(value: float) -> str:
    """The shortest text that reads back as the same double; whole numbers have no point."""
    return repr(float(value) + 0.0).removesuffix(".0")


def _quoted(text: str) -> str:
    # Anything invisible is escaped, so that a name cannot hide text or steer a terminal.
    pieces = (json.dumps(char, ensure_ascii=not char.isprintable())[1:-1] for char in text)
    return f'"{"".join(pieces)}"'


def _plain_or_quoted(text: str, plain: re.Pattern[str]) -> str:
    return text if plain.fullmatch(text) and KEYWORDS.isdisjoint(text.split()) else _quoted(text)


def name_text(name: str) -> str:
    """A column's name in a rule: as it is, or as a JSON string where it could be misread."""
    return _plain_or_quoted(name, _PLAIN_NAME)


def words_text(words: str) -> str:
    """A label or a unit: as it is, unless something in it is invisible."""
    return words if words.isprintable() else _quoted(words)


def level_text(level: str) -> str:
    """A level or a class in a rule: as it is, or as a JSON string where it could be misread."""
    return _plain_or_quoted(level, _PLAIN_LEVEL)


def value_text(value: float | str | None) -> str:
    """A row's value: a number, a level, or missing."""
    if value is None:
        return "missing"
    if isinstance(value, str):
        return level_text(value)
    return number_text(value) if isinstance(value, float) else str(value)


def telling_digits(values: Iterable[float], *, kind: str, least: int, most: int) -> int:
    """The fewest digits of format `kind` at which unequal values, and zero, all print differently."""
    distinct = {0.0, *values}
    for digits in range(least, most):
        if len({f"{value:.{digits}{kind}}" for value in distinct}) == len(distinct):
            return digits
    return most


def rounded_text(value: float, digits: int = 4) -> str:
    """A statistic to so many significant digits, with no exponent for everyday sizes."""
    return number_text(round(value) if 10**digits <= abs(value) < 1e15 else float(f"{value:.{digits}g}"))


def counted(count: int, noun: str) -> str:
    """`1 row`, `4,454 rows`, `12 leaves`."""
    plural = {"leaf": "leaves", "class": "classes"}.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"
