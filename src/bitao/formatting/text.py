"""Names, levels, lists and paragraphs as text."""

import json
import re
import textwrap
from collections.abc import Iterable

from bitao.formatting.numbers import number_text

KEYWORDS = frozenset({"if", "and", "or", "in", "is", "not", "missing", "present", "unseen", "always"})
_PAGE_WIDTH = 96
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*(?: [\w.]+)*")
_PLAIN_LEVEL = re.compile(r"\w[\w.\-]*(?: \w[\w.\-]*)*")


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


def class_name(text: str) -> str:
    """A class in a sentence. Beside a figure or a condition, a bare `1` or `true` would be misread."""
    return text if text.lstrip('"')[:1].isalpha() and text not in ("true", "false") else f"class {text}"


def value_text(value: float | str | None) -> str:
    """A row's value: a number, true or false, a level, or missing."""
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return level_text(value)
    return number_text(value) if isinstance(value, float) else str(value)


def listed(words: Iterable[str], most: int | None = None) -> str:
    """`a`, `a and b`, `a, b and 7 more`: at most `most` items, of which the count of the rest is one."""
    items = list(words)
    if most is not None and len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def shown(text: str) -> str:
    """A cell as a message quotes it."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def shown_list(texts: Iterable[str], most: int = 5) -> str:
    """`'a', 'b' and 7 more`."""
    texts = list(texts)
    first = ", ".join(map(shown, texts[:most]))
    return first if len(texts) <= most else f"{first} and {len(texts) - most:,} more"


def capitalised(text: str) -> str:
    """As `str.capitalize`, but it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def sentences(*texts: str | None) -> str:
    """Those that are not empty, in a row."""
    return " ".join(filter(None, texts))


def paragraphs(*texts: str | None) -> str:
    """Those that are not empty, each from a new line, wrapped for a terminal."""
    return "\n".join(textwrap.fill(text, _PAGE_WIDTH, break_on_hyphens=False) for text in texts if text)
