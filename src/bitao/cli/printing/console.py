"""What a command prints: results to standard output, progress and notices to standard error."""

import json
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

from bitao.cli.spelling import as_flag
from bitao.errors import Message

# Control characters other than tab and line feed: a cell's text must not steer the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _inert(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def _aside(text: str) -> None:
    sys.stdout.flush()  # Keeps the order where both streams go to one place.
    print(_inert(text), file=sys.stderr, flush=True)


def error(text: str) -> None:
    _aside(f"Error: {text}")


def notice(text: str | Message) -> None:
    _aside(f"Note: {text if isinstance(text, str) else text.spelled(as_flag)}")


def notices(texts: Iterable[str | Message]) -> None:
    for text in texts:
        notice(text)


def is_file(output: Path | None) -> TypeGuard[Path]:
    """Whether a result goes to a file. Without a name, or with `-`, it goes to standard output."""
    return output is not None and str(output) != "-"


def result(text: str, output: Path | None = None) -> None:
    """Print text, or write it whole to a file."""
    text = text.removesuffix("\n") + "\n"
    if is_file(output):
        from bitao.atomic import write_whole

        write_whole(output, text)
    else:
        sys.stdout.write(_inert(text) if sys.stdout.isatty() else text)


def print_json(document: Any, output: Path | None = None) -> None:
    result(json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False), output)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[int] = ()) -> None:
    result(table_text(header, rows, right=right))


def table_text(header: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[int] = ()) -> str:
    """Aligned columns, those in `right` flush right. No cell is ever wrapped or cut."""
    from rich.cells import cell_len

    lines = [[_inert(cell).replace("\n", " ") for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - cell_len(cell))
        return padding + cell if index in right else cell + padding

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(line)).rstrip() for line in lines)


@contextmanager
def progress(text: str, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Show a spinner and the time taken, on a terminal only. Yields a function that changes its text."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(_inert(text))
        yield lambda new_text: bar.update(task, description=_inert(new_text))
