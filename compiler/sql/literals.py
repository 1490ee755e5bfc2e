"""Doubles and strings, written so that each engine reads back exactly what was meant."""

import re
from collections.abc import Callable
from decimal import Decimal

from bitao.formatting import number_text

_CONTROL = r"\x00-\x1f\x7f"


def exponent_double(value: float) -> str:
    """`0.1e0`: without an exponent, most engines read a decimal."""
    text = number_text(value)
    return text if "e" in text else f"{text}e0"


def cast_double(template: str) -> Callable[[float], str]:
    return lambda value: template.format(number_text(value))


def ratio_double(value: float) -> str:
    """`(42.0/100)`. SQLite misreads some decimals, but whole numbers and one division are exact."""
    numerator, denominator = Decimal(repr(value)).as_integer_ratio()
    power = next((10**digits for digits in range(19) if 10**digits % denominator == 0), 0)
    if power and abs(whole := numerator * power // denominator) < 2**53:
        exact = f"{whole}.0" if power == 1 else f"({whole}.0/{power})"
        return exact if power <= 10**6 else f"{exact} /* {value!r} */"
    numerator, denominator = value.as_integer_ratio()
    spare = max(abs(numerator).bit_length() - 53, 0)
    operator, bits = ("*", spare) if spare else ("/", denominator.bit_length() - 1)
    factors = "".join(f"{operator}{2 ** min(62, bits - done)}" for done in range(0, bits, 62))
    return f"(CAST({numerator >> spare} AS REAL){factors}) /* {value!r} */"


def plain_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def spliced_string(character: str, *, join: str = " || ", prefix: str = "") -> Callable[[str], str]:
    """A standard string, with some characters spliced in by number.

    Editors and shells alter control characters, and tools such as dbt take a backslash for an escape.
    """

    def write(text: str) -> str:
        parts = re.findall(rf"([{_CONTROL}\\])|([^{_CONTROL}\\]+)", text) or [("", "")]
        pieces = [character.format(ord(code)) if code else prefix + plain_string(run) for code, run in parts]
        return pieces[0] if len(pieces) == 1 else f"({join.join(pieces)})"

    return write


standard_string = spliced_string("chr({})")


def escaped_string(escape: str) -> Callable[[str], str]:
    """A string in which a backslash escapes. Spark replaces `${name}` even inside one."""

    def write(text: str) -> str:
        text = re.sub(r"['\\]", r"\\\g<0>", text)
        return "'" + re.sub(rf"[{_CONTROL}]|\$(?={{)", lambda found: escape.format(ord(found[0])), text) + "'"

    return write


def postgresql_string(text: str) -> str:
    """Means the same whatever `standard_conforming_strings` is."""
    if not re.search(rf"[{_CONTROL}\\]", text):
        return plain_string(text)
    return "E" + re.sub(rf"[{_CONTROL}\\]", lambda found: f"\\x{ord(found[0]):02x}", plain_string(text))


def mysql_string(text: str) -> str:
    """Means the same whatever the connection's character set and NO_BACKSLASH_ESCAPES are."""
    if re.search(rf"[{_CONTROL}\\]", text):
        return f"_utf8mb4 x'{text.encode().hex()}'"
    return plain_string(text) if text.isascii() else f"_utf8mb4{plain_string(text)}"
