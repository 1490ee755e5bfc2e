"""Any source, opened as cells."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from bitao.data.files.formats.cells import Cells
from bitao.data.files.formats.delimited import DelimitedCells
from bitao.data.files.formats.source import source_name, unpack
from bitao.data.files.formats.workbook import sheet_to_csv
from bitao.data.files.options import ReadOptions, Source
from bitao.errors import DataError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for DuckDB to work in, whose failures leave as Python's own."""
    with TemporaryDirectory(prefix="bitao-") as folder:
        try:
            yield Path(folder)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.IOException as error:
            raise OSError(str(error).removeprefix("IO Error: ")) from None
        except (duckdb.Error, RuntimeError) as error:
            # DuckDB wraps what a signal's handler raises.
            if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):
                raise error.__cause__ from None
            raise


@contextmanager
def open_cells(
    source: Source, expected: Collection[str], options: ReadOptions | None, name: str = ""
) -> Iterator[Cells]:
    """Find the table that has the `expected` columns. Nothing is loaded yet."""
    options, name = options or ReadOptions(), name or source_name(source)
    with scratch_folder() as scratch:
        path, form = unpack(source, scratch, options)
        cells: Cells
        if form == "parquet":
            from bitao.data.files.formats.parquet import ParquetCells  # Text needs no Arrow.

            cells = ParquetCells(path, name, options, scratch)
        elif form == "workbook":
            sheet = sheet_to_csv(path, scratch / "sheet.csv", expected, name, options)
            cells = DelimitedCells(scratch / "sheet.csv", expected, name, options, scratch, sheet)
        else:
            cells = DelimitedCells(path, expected, name, options, scratch)
        with closing(cells):
            yield cells


def require_rows(cells: Cells) -> None:
    if not cells.n_rows:
        raise DataError(f"The table in {cells.names.source} is empty: it has a header, but no rows of data.")
