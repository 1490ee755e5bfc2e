"""What a number looks like in a cell, as patterns that both DuckDB and Python can run."""

import re
from functools import cache

_SPACES = " \t\n\u00a0\u202f\u2009\u3000"
_SPACE = f"[{_SPACES}]*"
_MINUS = "-\u2212\u2013"
CURRENCY = (
    "(?:(?:US|[RCA])?[$]|[€£¥￥₹₩₽₺₪₫₱฿円]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł|Kč)"
)
_WIDE, _NARROW = "０１２３４５６７８９．，－＋％", "0123456789.,-+%"

# Digits that name something, and do not count it.
CODE = f"{_SPACE}(?:0[0-9]+|[0-9]{{16,}}){_SPACE}"


def _digits(mark: str) -> str:
    """Unsigned digits whose decimal mark is `mark`, grouped in thousands or not at all."""
    other = "," if mark == "." else "."
    separators = (f"[{other}]", "[ \u00a0\u202f\u2009]", "['’]")
    grouped = [f"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+" for separator in separators]
    if mark == ".":
        grouped.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores.
    bare = f"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"
    return f"(?:{bare}|(?:{'|'.join(grouped)})(?:[{mark}][0-9]+)?)"


def _dressed(mark: str) -> str:
    """A number with its sign, percent or currency, or in an accountant's brackets."""
    digits, sign = _digits(mark), f"[{_MINUS}+]"
    money = f"{CURRENCY}{_SPACE}"
    unsigned = f"(?:{money}{digits}|{digits}(?:{_SPACE}(?:%|{CURRENCY}))?)"
    forms = f"{sign}?{unsigned}|{money}{sign}{digits}|[(]{unsigned}[)]|{money}[(]{digits}[)]"
    return f"{_SPACE}(?:{forms}){_SPACE}"


NUMBER = {mark: _dressed(mark) for mark in ".,"}
_IS_PLAIN = {mark: re.compile(f"-?[0-9]+(?:[{mark}][0-9]+)?").fullmatch for mark in ".,"}
# These patterns take longer to compile than a small file takes to read, so plain cells do without them.
_compiled = cache(re.compile)
_HAS_DIGIT = re.compile("[0-9]").search


def reads_with(mark: str, text: str) -> bool:
    """Whether the text is a number with this decimal mark."""
    return bool(_IS_PLAIN[mark](text) or (_HAS_DIGIT(text) and _compiled(NUMBER[mark]).fullmatch(text)))


def is_number_text(text: str) -> bool:
    return reads_with(".", text) or reads_with(",", text)


def literal(text: str) -> str:
    """Text as an SQL constant."""
    return "'" + text.replace("'", "''") + "'"


def matches_sql(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


def narrow_sql(cell: str) -> str:
    """The cell with full-width digits and signs made ordinary."""
    narrowed = f"translate({cell}, '{_WIDE}', '{_NARROW}')"
    return f"CASE WHEN strlen({cell}) = length({cell}) THEN {cell} ELSE {narrowed} END"


def value_sql(cell: str, mark: str) -> str:
    """The number in a cell that is known to hold one, or else NULL when it has no digit."""
    body = f"regexp_extract({narrow_sql(cell)}, {literal(f'[{mark}]?[0-9](?:.*[0-9])?')})"
    digits = f"replace(regexp_replace({body}, '[^0-9eE+{mark}-]', '', 'g'), ',', '.')"
    # Moving the point in the text gives the double nearest to 0.123 for 12.3%; dividing would not.
    size = (
        f"CASE WHEN regexp_matches({cell}, '[%％]') "
        f"THEN coalesce(TRY_CAST({digits} || 'e-2' AS DOUBLE), TRY_CAST({digits} AS DOUBLE) / 100) "
        f"ELSE TRY_CAST({digits} AS DOUBLE) END"
    )
    sign = f"CASE WHEN regexp_matches({cell}, '^[^0-9０-９]*[{_MINUS}－(]') THEN -1 ELSE 1 END"
    quick = cell if mark == "." else f"replace(replace({cell}, '.', ''), ',', '.')"
    return f"coalesce(TRY_CAST({quick} AS DOUBLE), {sign} * {size})"
