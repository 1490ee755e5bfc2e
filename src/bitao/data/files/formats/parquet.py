"""The cells of a Parquet file, or of a folder of them.

DuckDB reads the values. Arrow reads what DuckDB has no type for, and the columns that are only carried.
"""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bitao.columns import TextColumn
from bitao.data.files.formats.cells import Cells, path_sql, text_column
from bitao.data.files.formats.header import Names, column_names
from bitao.data.files.options import ReadOptions
from bitao.errors import DataError
from bitao.formatting import shown_list

_FLOATS = ("FLOAT", "DOUBLE")
_IS_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)").fullmatch
_MAY_BE_LONG = re.compile(r"U?(BIG|HUGE)INT|DECIMAL\(\d+, ?0\)").fullmatch
# Of a table too large to copy, so many rows are searched for long codes.
_SEARCHED_ROWS = 1_000_000


class ParquetCells(Cells):
    def __init__(self, path: Path, source: str, options: ReadOptions, scratch: Path) -> None:
        super().__init__(Names((), source), options, scratch)
        self._paths = _parts(path) if path.is_dir() else [path]
        if not str(path.absolute()).isprintable() and path.is_file():
            self._paths = [Path(shutil.copy(path, scratch / "copy"))]  # DuckDB takes only valid text.
        with self._reading():
            sizes, schemas = [], []
            for file in self._opened():
                sizes.append(file.metadata.num_rows)
                schemas.append(file.schema_arrow)
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                self.n_bytes += sum(group.total_byte_size for group in groups)
            self._schema = self._common(schemas)
            *self._firsts, self.n_ids = accumulate(sizes, initial=0)
            partitioned = path.is_dir() and "=" in str(self._paths[0].parent.relative_to(path))
            self._files = (
                f"read_parquet([{', '.join(map(path_sql, self._paths))}], union_by_name = {path.is_dir()}, "
                f"hive_partitioning = {partitioned}, hive_types_autocast = false)"
            )
            described = self.query(f"DESCRIBE FROM {self._files}")
        self.names = column_names([column[0] for column in described], source, options)
        self._types = [column[1] for column in described]
        self.stored_as_numbers = {position for position, name in enumerate(self._types) if _IS_NUMBER(name)}

    def _opened(self) -> Iterator[Any]:
        for path in self._paths:
            # As nanoseconds, Spark's dates would wrap around past the year 2262.
            with path.open("rb") as file:
                yield pq.ParquetFile(
                    file, coerce_int96_timestamp_unit="us", buffer_size=2**16, pre_buffer=False
                )

    def _common(self, schemas: list[Any]) -> Any:
        for path, schema in zip(self._paths, schemas, strict=True):
            if differing := sorted(set(schema.names) ^ set(schemas[0].names)):
                raise DataError(f"Only one of {self._paths[0]} and {path} has {shown_list(differing)}.")
        try:
            return pa.unify_schemas(schemas, promote_options="permissive") if schemas[1:] else schemas[0]
        except pa.ArrowException as error:
            raise DataError(f"The files of {self.names.source} are not one table. {error}.") from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if (
                error.__cause__
                or getattr(error, "errno", None)
                or isinstance(error, MemoryError | duckdb.OutOfMemoryException)
            ):
                raise  # A signal or the system is to blame, and not the file.
            raise DataError(f"Cannot read {self.names.source}: the Parquet is cut off or damaged.") from None

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with self._reading():
            return super().query(sql)

    def is_stored(self, position: int) -> bool:
        return position < len(self._schema)  # The others are in the names of folders.

    def native_type(self, position: int) -> str:
        is_duration = self.is_stored(position) and pa.types.is_duration(self._schema.types[position])
        return "INTERVAL" if is_duration else str(self._types[position])

    def order(self, position: int) -> tuple[str, ...] | None:
        if not self.is_stored(position) or not getattr(self._schema.types[position], "ordered", False):
            return None
        for batch in self._batches([position], 1):
            return tuple(map(str, batch.column(0).chunk(0).dictionary.to_pylist()))
        return None

    def _fill(self) -> None:
        numeric = [p for p in self._loaded if p in self.stored_as_numbers]
        numeric = [p for p in numeric if p not in self._text or self._types[p] in _FLOATS]
        self.numeric = dict.fromkeys(set(numeric) - self._long_codes(numeric), ())
        select = "".join(f", {self._select(position)} AS c{position}" for position in self._loaded)
        if self.in_place:
            first = f"{self._firsts}[file_index::BIGINT + 1] + " if self._firsts[1:] else ""
            rows = f"SELECT {first}file_row_number AS rowid{select} FROM {self._files}"
        else:
            self.query(f"CREATE TABLE stored AS SELECT false AS shape{select} FROM {self._files}")
            rows = "SELECT rowid AS rowid, * FROM stored"
        self.query(f"CREATE TEMP VIEW loaded AS {rows}")

    def _long_codes(self, numeric: list[int]) -> set[int]:
        """Whole numbers of over 15 digits are held as text, as in a CSV: a double would merge them."""
        whole = [position for position in numeric if _MAY_BE_LONG(self._types[position])]
        if not whole:
            return set()
        sizes = ", ".join(f"abs(#{position + 1}::DOUBLE)" for position in whole)
        limit = f" LIMIT {_SEARCHED_ROWS}" if self.in_place else ""
        rows = f"SELECT {sizes} FROM {self._files}{limit}"
        largest = self.query(f"SELECT max(COLUMNS(*)) FROM ({rows})")[0]
        return {position for position, size in zip(whole, largest, strict=True) if (size or 0) >= 1e15}

    def _select(self, position: int) -> str:
        cell, kind = f"#{position + 1}", self._types[position]
        if not self.is_stored(position):
            cell = f"nullif(CAST({cell} AS VARCHAR), '__HIVE_DEFAULT_PARTITION__')"
        text = f"nullif(CAST({cell} AS VARCHAR), '')"
        if position not in self.numeric:
            return text
        if kind in _FLOATS:
            return f"nullif(CAST({cell} AS {kind}), 'nan'::{kind})"  # DuckDB 1.3 refuses a bare #1 here.
        # Through its text, a decimal becomes the nearest double.
        return f"CAST({text if kind.startswith('DECIMAL') else cell} AS DOUBLE)"

    def _batches(self, positions: list[int], size: int) -> Iterator[Any]:
        schema = pa.schema([self._schema.field(position) for position in positions])
        with self._reading():
            for file in self._opened():
                for batch in file.iter_batches(size, columns=schema.names):
                    yield pa.table(batch).select(schema.names).cast(schema)

    def carry(self, kept: Mapping[str, int], size: int) -> Iterator[Any]:
        waiting: Any = None
        for batch in self._batches(list(kept.values()), size):
            waiting = batch if waiting is None else pa.concat_tables([waiting, batch])
            if len(waiting) >= size:
                yield waiting[:size].rename_columns(list(kept))
                waiting = waiting[size:]
        if waiting:
            yield waiting.rename_columns(list(kept))

    def as_text(self, column: Any) -> TextColumn:
        kind, suffix = column.type, ""
        if pa.types.is_duration(kind):
            column, suffix = column.cast(pa.int64()), kind.unit
        elif pa.types.is_floating(kind):
            column = (column.cast(pa.float32()) if kind == pa.float16() else column).cast(pa.string())
        elif pa.types.is_decimal256(kind):
            column = pa.array(
                [None if value is None else f"{value:f}" for value in column.to_pylist()], pa.string()
            )
        self.connection.register("carried", pa.table({"cell": column}))
        return text_column(self._arrays(f"SELECT cell::VARCHAR || '{suffix}' AS text FROM carried")["text"])


def _parts(folder: Path) -> list[Path]:
    """A folder's Parquet files. Engines begin the names of their other files with a dot or an underscore."""
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise DataError(
            f"{folder} is a Delta or Iceberg table, whose files also hold its deleted rows. "
            "Export it as Parquet, or read it through its engine."
        )
    parts = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(name[0] in "._" and "=" not in name for name in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden and path.stat().st_size:
            with path.open("rb") as file:
                if file.read(4) != b"PAR1":
                    raise DataError(
                        f"Cannot read {folder}: it is a folder, and {path.name} in it is not Parquet."
                    )
            parts.append(path)
    if not parts:
        raise DataError(f"Cannot read {folder}: it is a folder without Parquet files.")
    return parts
