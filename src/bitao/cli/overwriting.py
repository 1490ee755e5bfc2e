"""No command writes over a file that it reads, whichever argument names that file."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from bitao.atomic import check_writable
from bitao.cli.headings import HeadedCommand
from bitao.errors import BitaoError

_OUTPUTS = ("output", "header")
# Any other parameter that the help page shows as a file is read.
_TAKES_A_FILE = re.compile("FILE|MODEL|DATA|START").search


class CheckedCommand(HeadedCommand):
    """Checks its outputs before the work starts: a slip must cost neither an input nor a long run."""

    takes_folder = False

    def invoke(self, ctx: Any) -> Any:
        for output in filter(None, map(ctx.params.get, _OUTPUTS)):
            if str(output) != "-":
                if not self.takes_folder:
                    check_writable(output)
                refuse_overwriting(ctx, Path(output))
        return super().invoke(ctx)


class FolderCommand(CheckedCommand):
    """Its output may be a folder, which need not exist yet."""

    takes_folder = True


def refuse_overwriting(context: Any, output: Path) -> None:
    """Refuse an output that is among the inputs of the command that is running."""
    if output.is_file() and any(_reads(source, output) for source in _inputs(context)):
        raise BitaoError(f"Cannot write {output}: this command reads it. Choose another name.")


def _inputs(context: Any) -> Iterator[str]:
    for parameter in context.command.params:
        given = context.params.get(parameter.name)
        if not given or parameter.name in _OUTPUTS:
            continue
        if parameter.name == "database":  # A file of its own, or those of its keys and certificates.
            address, _, options = given.partition("?")
            yield unquote(address.partition(":///")[2])
            yield from (value for _, value in parse_qsl(options) if os.path.isfile(value))
        elif _TAKES_A_FILE(parameter.metavar or ""):
            yield from map(str, given if isinstance(given, list | tuple) else [given])


def _reads(source: str, output: Path) -> bool:
    """Whether reading the source reads this file: by a name, in a folder, or from standard input."""
    if os.path.isdir(source):
        return output.resolve().is_relative_to(Path(source).resolve())
    try:
        return os.path.samestat(os.stat(sys.stdin.fileno() if source == "-" else source), output.stat())
    except (OSError, ValueError, AttributeError):  # There is no such file, or no standard input.
        return False
