"""A scorecard's table in plain text."""

import re
from collections.abc import Sequence

# A longer bin goes on over more lines, so that it does not push all the points out.
_WIDEST_BIN = 64


def aligned(rows: Sequence[Sequence[str] | str]) -> str:
    """The first cell of each row to the left, and the others to the right. A bare text stands alone."""
    first, *widths = (
        max(map(len, own)) for own in zip(*(row for row in rows if not isinstance(row, str)), strict=True)
    )
    first, lines = min(first, _WIDEST_BIN), []
    for row in rows:
        if isinstance(row, str):
            lines.append(row)
            continue
        *above, last = _wrapped(row[0])
        lines += [*above, "  ".join([last.ljust(first), *map(str.rjust, row[1:], widths)]).rstrip()]
    return "\n".join(lines)


def _wrapped(words: str) -> list[str]:
    """Broken only between two levels or two conditions."""
    line, *parts = re.split(r"(?<=,) | (?=and |or unseen)", words)
    lines = [line]
    for part in parts:
        if len(lines[-1]) + len(part) < _WIDEST_BIN:
            lines[-1] += f" {part}"
        else:
            lines.append(f"      {part}")
    return lines
