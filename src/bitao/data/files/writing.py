"""Writing tables: CSV that is safe to open in a spreadsheet, and Parquet."""

import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np

from bitao.columns import Column, TextColumn
from bitao.data.files.typing.numbers import is_number_text
from bitao.errors import Message, Option
from bitao.formatting import counted, number_text

_STARTS_FORMULA = re.compile(r"[\t\r]|\s*[=@＝＠]|\s*[-+－＋]\s*\S").match
# Semicolons and tabs are quoted too, since they are what some spreadsheets split on.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]').search


class CsvWriter:
    """Writes batches of columns as UTF-8, the header before the first.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, unless `raw`. Numbers never
    do. `escaped` counts those cells.
    """

    def __init__(
        self, file: IO[bytes] | io.BufferedIOBase, *, raw: bool = False, delimiter: str = ","
    ) -> None:
        self._file, self._raw, self._delimiter = file, raw, delimiter
        self._started = False
        self.escaped = 0

    def write(self, columns: Mapping[str, Column], alike: Sequence[str] = ()) -> None:
        """`alike` names neighbouring columns that all follow from the first of them, a whole number."""
        if not self._started:
            self._started = True
            self.write_rows([list(columns)])
        cells = [
            self._joined([columns[one] for one in alike]) if name in alike else self._cells(column)
            for name, column in columns.items()
            if name not in alike[1:]
        ]
        lines = cells[0] if len(cells) == 1 else map(self._delimiter.join, zip(*cells, strict=True))
        self._file.write("\n".join([*lines, ""]).encode())

    def _joined(self, columns: list[Column]) -> list[str]:
        """Each distinct run of cells is formatted once."""
        keys = np.asarray(columns[0])
        rows = np.bincount(keys := keys - (keys.min() if len(keys) else 0))
        examples = np.zeros(len(rows), np.intp)
        examples[keys] = np.arange(len(keys))
        texts, found = np.empty(len(rows), object), np.flatnonzero(rows)
        parts = (column[examples[found]] for column in columns)
        values = [(part.to_objects() if isinstance(part, TextColumn) else part).tolist() for part in parts]
        for key, count, *run in zip(found, rows[found].tolist(), *values, strict=True):
            texts[key] = self._delimiter.join(self._cell(value, count) for value in run)
        return texts[keys].tolist()

    def write_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        lines = (self._delimiter.join(map(self._cell, row)) for row in rows)
        self._file.write("\n".join([*lines, ""]).encode())

    def _cells(self, column: Column) -> list[str]:
        """Each distinct value is formatted once."""
        values: Sequence[Any]
        if isinstance(column, TextColumn):
            values, codes = column.values, column.codes
        elif column.dtype == object:
            return [self._cell(value) for value in column]
        else:
            distinct, codes = np.unique(column, return_inverse=True)
            values = distinct.tolist()
        rows = np.bincount(codes + 1, minlength=len(values) + 1)[1:].tolist()
        texts = np.array([*map(self._cell, values, rows), ""], dtype=object)
        return texts[codes].tolist()

    def _cell(self, value: Any, rows: int = 1) -> str:
        if isinstance(value, str):
            if not self._raw and _STARTS_FORMULA(value) and not is_number_text(value):
                self.escaped += rows
                value = f"'{value}"
            return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES(value) else value
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            return "" if math.isnan(value) else number_text(value)
        return "" if value is None else str(value)

    def notices(self) -> list[Message]:
        if not self.escaped:
            return []
        cells = counted(self.escaped, "cell")
        return [
            Message(
                f"Put an apostrophe before {cells} that a spreadsheet would run; ",
                Option("raw", True),
                " turns this off.",
            )
        ]


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]], *, raw: bool = False) -> str:
    """A small table as CSV, escaped as by `CsvWriter`."""
    file = io.BytesIO()
    CsvWriter(file, raw=raw).write_rows([header, *rows])
    return file.getvalue().decode()


class ParquetWriter:
    """Writes batches of columns. Those that are Arrow's already go as they are."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._writer: Any = None

    def write(self, columns: Mapping[str, Any], alike: Sequence[str] = ()) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.table(
            {
                name: pa.array(column.values, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
                if isinstance(column, TextColumn)
                else column
                for name, column in columns.items()
            }
        )
        self._writer = self._writer or pq.ParquetWriter(self._file, table.schema)
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
