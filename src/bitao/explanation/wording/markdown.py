"""Tables in Markdown, in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@:#]", r"\\\g<0>", text)


def code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text[:1] + text[-1:] else ""
    return fence + padding + text.replace("|", "\\|") + padding + fence


def table(rows: Iterable[Sequence[str]], note: str) -> str:
    """Rows whose cells are Markdown already, with a note in plain text under them."""
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{lines}\n\n{escaped(note)}"
