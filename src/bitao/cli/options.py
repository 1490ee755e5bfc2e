"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bitao.cli.headings import Heading
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.databases.totals import Table
    from bitao.data.files import ReadOptions


class Format(StrEnum):
    text = "text"
    json = "json"


_DATA = typer.Argument(
    metavar="DATA",
    help="A CSV, TSV, xlsx or Parquet file, a folder of Parquet, or - for standard input.",
    show_default=False,
)

Raw = Annotated[
    bool, typer.Option("--raw", help="In CSV, do not escape text that a spreadsheet would run as a formula.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.", show_default=False)]
DataPath = Annotated[Path, _DATA]
OptionalDataPath = Annotated[Path | None, _DATA]
OutputPath = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
]
Memory = Annotated[
    str | None,
    Heading.READING.option(
        "SIZE", "A limit such as 2GB. A larger table is sampled. Default: the free memory.", "--memory"
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="Text for people, or JSON for programs.")]


def _read_options(
    *,
    sheet: Annotated[
        str | None, Heading.READING.option("NAME", "The sheet of a workbook, by name or number.")
    ] = None,
    encoding: Annotated[
        str | None, Heading.READING.option("NAME", "The encoding, if not UTF-8, UTF-16 or cp1252.")
    ] = None,
    delimiter: Annotated[
        str | None, Heading.READING.option("CHAR", "What separates the cells, such as ';' or tab.")
    ] = None,
    decimal: Annotated[
        str | None,
        Heading.READING.option("point|comma", "The decimal mark, if a number like 1,234 is ambiguous."),
    ] = None,
    header_row: Annotated[
        int | None,
        Heading.READING.option(
            "N", "The row that holds the column names, or 0 if there is no header.", min=0
        ),
    ] = None,
    skip_row: Annotated[
        list[int] | None,
        Heading.READING.option("N", "Leave out data row N, such as a row of units. Repeatable.", min=1),
    ] = None,
    skip_footer: Annotated[
        int | None, Heading.READING.option("N", "Leave out the last N rows, such as totals.", min=0)
    ] = None,
    rename_duplicates: Annotated[
        bool,
        Heading.READING.option(
            None, "If two columns share a name, call the second NAME_2.", "--rename-duplicates"
        ),
    ] = False,
    pad_rows: Annotated[
        bool,
        Heading.READING.option(None, "Where a row lacks its last cells, take them as missing.", "--pad-rows"),
    ] = False,
) -> "ReadOptions":
    from bitao.data.files import ReadOptions

    return ReadOptions(
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        header_row=header_row,
        skip_rows=tuple(skip_row or ()),
        skip_footer=skip_footer,
        rename_duplicates=rename_duplicates,
        pad_rows=pad_rows,
    )


def option_group(
    name: str, build: Callable[..., Any]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that gives a command the options of `build`, and passes what it builds as `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            built = build(**{option: given.pop(option) for option in shared})
            command(**given, **{name: built})

        own = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != name
        ]
        # Typer passes all by name, and gives the arguments their order in this list.
        parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*own, *shared.values())]
        # Typer reads both the signature and the annotations.
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        del run.__wrapped__
        return run

    return decorate


@dataclass(frozen=True)
class StoredTable:
    """A table in a database, given in place of DATA."""

    url: str = field(repr=False)
    name: str

    def __str__(self) -> str:
        return f"the table {self.name}"

    def opened(self) -> "AbstractContextManager[Table]":
        from bitao.compiler.engines.table import open_table

        return open_table(self.url, self.name)


def _data(
    data: OptionalDataPath = None,
    *,
    database: Annotated[
        str | None, Heading.READING.option("URL", "Read --table from this database, in place of DATA.")
    ] = None,
    table: Annotated[
        str | None, Heading.READING.option("NAME", "A table or view of --database, such as risk.loans.")
    ] = None,
) -> Path | StoredTable:
    if database is None and table is None:
        if data is None:
            raise typer.BadParameter("name a file, or pass --database URL --table NAME.", param_hint="DATA")
        return data
    if data is not None:
        raise BitaoError("The rows come either from DATA, or from --database and --table. Give one of them.")
    if database is None or table is None:
        raise BitaoError("--database URL and --table NAME go together. Pass both.")
    return StoredTable(database, table)


reads_tables = option_group("reading", _read_options)
takes_data = option_group("data", _data)


def column_choice(flag: str, name: str | None, is_declined: bool) -> str | Literal[False] | None:
    """What `--FLAG COLUMN` and `--no-FLAG` say together."""
    if name is not None and is_declined:
        raise BitaoError(f"Pass --{flag} or --no-{flag}, not both.")
    return False if is_declined else name
