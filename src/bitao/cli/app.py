"""The commands put together, and how a run ends: a user's mistake is one message, never a traceback."""

import io
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer

from bitao.cli.overwriting import CheckedCommand
from bitao.cli.printing.console import error, notice
from bitao.cli.signals import ending_on_signals
from bitao.cli.spelling import as_flag
from bitao.errors import BitaoError, BitaoWarning
from bitao.version import __version__

# Each command, in the order of the help page, and the module of `bitao.cli.commands` that has its function.
COMMANDS = {
    "demo": "demo",
    "train": "train",
    "path": "train",
    "predict": "predict",
    "rules": "rules",
    "export": "export",
    "verify": "export",
    "explain": "explain",
    "serve": "serve",
    "evaluate": "evaluate",
    "monitor": "monitor",
    "report": "report",
    "refit": "revise",
    "edit": "revise",
    "stability": "revise",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bitao {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train a small decision tree or a scorecard, read its rules, and run it anywhere.

    \b
    Example:
      bitao demo --data-only
      bitao train loans.csv --target status --event bad --max-leaves 12 -o loans.json
      bitao rules loans.json
    """


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        # Plain help is instant, and takes no bracket for markup.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        command = getattr(import_module(f"bitao.cli.commands.{COMMANDS[name]}"), name)
        app.command(cls=getattr(command, "cls", CheckedCommand))(command)
    return app


def run(arguments: Sequence[str] | None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Results are UTF-8 like the files that we write, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Building every command would take longer than most of them run.
    named = COMMANDS.keys() & (sys.argv[1:] if arguments is None else arguments)[:1]
    try:
        with ending_on_signals(), _warnings_as_notices():
            try:
                typer.main.get_command(build_app(named or COMMANDS)).main(arguments, prog_name="bitao")
            finally:
                _flush_output()
        return
    except BitaoError as mistake:
        error(mistake.spelled(as_flag))
    except BrokenPipeError:
        _discard_output()  # The reader has left, as `head` does.
    except OSError as failure:
        place = "" if failure.filename is None else f"{failure.filename}: "
        error(f"{place}{failure.strerror or failure}.")
    except ModuleNotFoundError as absent:
        error(f"This command needs the library {absent.name}, which is not installed.")
    except MemoryError:
        error("There is not enough memory for this.")
    sys.exit(1)


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()
        raise


def _discard_output() -> None:
    """What cannot be written would fail again with each message, and when Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _warnings_as_notices() -> Iterator[None]:
    """Print each of our warnings once, as a notice with no file name or line of code."""
    show_other, said = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not isinstance(message, BitaoWarning):
            show_other(message, category, *place, **more)
        elif str(message) not in said:
            said.add(str(message))
            notice(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", BitaoWarning)
        warnings.showwarning = show
        yield
