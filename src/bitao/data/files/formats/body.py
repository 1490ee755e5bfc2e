"""A text file's first lines, and the rows below its header in the one form that DuckDB gets."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TextIO

import numpy as np

from bitao.errors import DataError, Option

MAX_LINE = 2 * 2**20
# The row that follows the last. A parser that loses it has lost rows, as DuckDB can after an open quote.
END = "\x01end"
# In characters, so that only a block's last line can be too long.
_BLOCK = MAX_LINE // 8


@dataclass
class Body:
    """Rows in UTF-8, each ending in a line feed.

    A copy ends with the row `END`, which is not counted. The file itself starts with its header.
    """

    path: Path
    is_copy: bool
    n_bytes: int = 0
    n_lines: int = 0

    def add(self, block: bytes, n_above: int, source: str) -> None:
        """Count the next block of whole lines."""
        self.n_bytes += len(block)
        self.n_lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if len(block) - block.rfind(b"\n", 0, -1) > MAX_LINE:
            _refuse_long_line(n_above + self.n_lines, source)


def body_in_place(path: Path, source: str) -> Body | None:
    """The lines after the first, if they are in that form already, and without a quote to be left open."""
    if not str(path.absolute()).isprintable():
        return None
    with path.open("rb") as file:
        body, first = Body(path, is_copy=False), file.readline(MAX_LINE)
        if b"\r" in first or b'"' in first:
            return None
        while block := file.read(_BLOCK) + file.readline(MAX_LINE):
            if not (block.isascii() and block.endswith(b"\n")) or any(odd in block for odd in b'\0\r"'):
                return None
            body.add(block, 1, source)
        return body if body.n_lines and first.isascii() else None


def head_lines(text: TextIO, source: str, n_lines: int) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < n_lines and size < MAX_LINE and (line := text.readline(MAX_LINE)):
        if len(line.encode()) >= MAX_LINE:
            _refuse_long_line(len(lines) + 1, source)
        if not lines and line.count("\0") > len(line) / 4:
            raise DataError(
                f"Cannot read {source}: it is not text, or needs ", Option("encoding", "utf-16-le"), "."
            )
        lines.append(line.replace("\0", "") if lines else line.replace("\0", "").removeprefix("\ufeff"))
        size += len(line)
    return lines


def copy_body(lines: list[str], n_above: int, rest: TextIO, path: Path, source: str) -> Body:
    """Write the `lines` already read, but for the first `n_above`, and then the `rest`."""
    body = Body(path, is_copy=True)
    with path.open("wb") as file:
        text = "".join(lines[n_above:])
        while text := text + rest.read(_BLOCK) + rest.readline(MAX_LINE):
            block, text = text.replace("\0", "").encode(), ""  # Fixed-width exports pad with NUL.
            block += b"" if block.endswith(b"\n") else b"\n"
            body.add(block, n_above, source)
            file.write(block)
        file.write(f"{END}\n".encode())
    return body


def _refuse_long_line(number: int, source: str) -> NoReturn:
    raise DataError(f"Line {number} of {source} is longer than {MAX_LINE >> 20} MB.")
