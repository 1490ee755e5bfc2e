"""Laying SQL out in lines and nested queries.

A name may hold a line break of its own, which must never be indented. So until the text is `finished`, the
layout's line breaks are NUL, which no name or string can hold.
"""

from collections.abc import Iterable, Mapping

BREAK = "\0"
_LINE_WIDTH = 90


def lines(*parts: str) -> str:
    return BREAK.join(filter(None, parts))


def indented(*parts: str) -> str:
    return "  " + lines(*parts).replace(BREAK, f"{BREAK}  ")


def listed(items: Iterable[str]) -> str:
    return indented(f",{BREAK}".join(items))


def filled(items: Iterable[str]) -> str:
    """A list in as few lines as hold it, since some engines limit the bytes of a query."""
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) < _LINE_WIDTH:
            rows[-1] += f", {item}"
        else:
            rows.append(item)
    return rows[0] if len(rows) == 1 else f"{BREAK}{listed(rows)}{BREAK}"


def select(passed: Iterable[str], made: Mapping[str, str], source: str) -> str:
    """A SELECT of columns that pass through, and of new ones by name. `source` starts with FROM."""
    return lines("SELECT", listed([*passed, *(f"{value} AS {name}" for name, value in made.items())]), source)


def from_query(query: str, name: str, barrier: str = "") -> str:
    return lines("FROM (", indented(query, barrier), f") {name}")


def case(whens: Iterable[tuple[object, str]], otherwise: str | None, subject: str = "") -> str:
    body = [f"WHEN {when} THEN {then}" for when, then in whens]
    if not body:
        return otherwise or "NULL"
    return lines(f"CASE {subject}".rstrip(), indented(*body, f"ELSE {otherwise}" if otherwise else ""), "END")


def finished(text: str) -> str:
    return text.replace(BREAK, "\n") + "\n"
