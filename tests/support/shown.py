"""The output that a page shows after an example: whether it is true, and how to make it so."""

import doctest
import re
from difflib import SequenceMatcher

LEFT_OUT = re.compile(r"^\.\.\.\n", re.MULTILINE)


def agrees(shown, real):
    return doctest.OutputChecker().check_output(shown, real, doctest.ELLIPSIS)


def refreshed(shown, real):
    """The real output, with the same parts left out as in `shown`.

    A part that follows a line of `...` starts at the line most like its old first line. A part that comes
    before one keeps its number of paragraphs if it ends with a blank line, and otherwise its number of lines.
    """
    lines, parts = real.splitlines(keepends=True), LEFT_OUT.split(shown)
    for number, part in enumerate(parts):
        if not (old := part.splitlines(keepends=True)):
            continue
        if number and lines:
            lines = lines[lines.index(max(lines, key=lambda line: _likeness(old[0], line))) :]
        length = len(lines) if number == len(parts) - 1 else _length(old, lines)
        parts[number], lines = "".join(lines[:length]), lines[length:]
    return "...\n".join(parts)


def _likeness(one, other):
    return SequenceMatcher(None, one, other).ratio()


def _length(old, lines):
    if old[-1] != "\n":
        return len(old)
    ends = [number for number, line in enumerate(lines, 1) if line == "\n"][: old.count("\n")]
    return ends[-1] if ends else len(lines)
