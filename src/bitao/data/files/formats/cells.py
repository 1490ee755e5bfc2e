"""A file's cells in the DuckDB view `cells`, from which columns are fetched whole or a batch at a time.

Column `c<position>` holds numbers where every cell is a plain one, and otherwise the cell's text. `rowid` is
a row's place in the file, and never changes.
"""

import glob
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn
from bitao.data.files.formats.header import Names
from bitao.data.files.options import ReadOptions
from bitao.data.files.typing.numbers import literal
from bitao.errors import DataError, Message

_MANY_ROWS = 50_000
_MOST_NUMBERED_LEVELS = 10_000
# The engine works on 2,048 rows at a time, so long cells need more than any fixed share of memory.
_MOST_DOUBLINGS = 7

Result = TypeVar("Result")


def path_sql(path: Path) -> str:
    """A path as DuckDB's readers take it, which would expand the brackets in `report [old].csv`."""
    return literal(glob.escape(str(path.absolute())))


class Cells(ABC):
    """The columns asked for with `load`."""

    # Whether 1.234 is a decimal when nothing else in the file shows the mark.
    presumes_point = True

    def __init__(self, names: Names, options: ReadOptions, scratch: Path) -> None:
        self.names, self.options = names, options
        self.notices: list[str | Message] = []
        # The most that the engine may hold, or None when the table is to be held whole.
        self._memory: int | None = None
        # A private database. It spills into the scratch folder, and fetches nothing from anywhere.
        spill = str(scratch / "spill")
        self.connection = duckdb.connect(
            config={"temp_directory": spill, "autoinstall_known_extensions": False}
        )
        # Looking for common subexpressions takes time by the square of the number of columns.
        self.query("SET enable_progress_bar = false; SET disabled_optimizers = 'common_subexpressions'")
        # The loaded columns that are held as numbers, each with the spellings of a missing value that it had.
        self.numeric: dict[int, tuple[str, ...]] = {}
        # The decimal marks that the first rows leave no doubt about, in any column.
        self.marks_shown: set[str] = set()
        # Columns that the file stores as numbers, so that any point in their text is one that we wrote.
        self.stored_as_numbers: Collection[int] = ()
        # The rows in the file, which until they are loaded may be too high; and those that are data.
        self.n_ids = self.n_rows = 0
        self.n_bytes = 0
        # The cells that a row may have, with any beyond the last name.
        self.width = len(names.names)
        # Whether `load` may leave the rows in their file, to be read again by every query.
        self.in_place = False
        self._loaded: list[int] = []
        self._text: set[int] = set()
        self._conditions = ["true"]
        # Empty rows, which have no number.
        self._unnumbered: NDArray[np.int64] = np.empty(0, np.int64)
        # The levels of the columns that DuckDB has numbered.
        self._levels: dict[str, list[str]] = {}

    def bound_memory(self, columns: int, n_bytes: int = 0) -> None:
        """Hold a fixed amount in memory, however many rows there are. Each thread needs its own share."""
        share = (48 + 3 * columns) << 20
        self._memory = max(2 * share, n_bytes)
        ((cores,),) = self.query("SELECT current_setting('threads')")
        self.query(f"SET threads = {min(cores, self._memory // share)}; SET memory_limit = '{self._memory}B'")

    @abstractmethod
    def _fill(self) -> None:
        """Make the view `loaded`, holding as text the columns in `_text`, and set `n_ids`."""

    def load(self, positions: Iterable[int], as_text: Collection[int] = ()) -> None:
        """A file's own floats stay numbers even if named in `as_text`, since they have no spelling."""
        self._loaded, self._text = sorted(set(positions)), set(as_text)
        self._fill()
        self.n_rows = self.n_ids
        self._show()

    def _show(self) -> None:
        self.query(f"CREATE OR REPLACE TEMP VIEW cells AS FROM loaded WHERE {' AND '.join(self._conditions)}")

    def keep(self, condition: str) -> int:
        """Drop the other rows, and return how many they were."""
        ((dropped,),) = self.query(f"SELECT count(*) FROM cells WHERE NOT ({condition})")
        if dropped:
            self._conditions.append(f"({condition})")
            self.n_rows -= dropped
            self._show()
        return int(dropped)

    @contextmanager
    def only(self, condition: str) -> Iterator[None]:
        """For a while, `cells` is a copy of these rows."""
        self.query(f"CREATE TABLE chosen AS FROM cells WHERE {condition}")
        self.query("CREATE OR REPLACE TEMP VIEW cells AS FROM chosen")
        yield
        self._show()
        self.query("DROP TABLE chosen")

    def check_rows(self, label: int | None = None, known: Collection[str] = ()) -> int:
        """Drop rows that are not data, and those whose `label` cell is empty. Return how many of those.

        A row is not taken for more of the header on account of the `known` words.
        """
        numbered = self.n_ids - len(self._unnumbered)
        if max(self.options.skip_rows, default=0) > numbered:
            raise DataError(f"There is no row {max(self.options.skip_rows)} to skip in {self.names.source}.")
        if self.options.skip_rows:
            self.keep(f"rowid NOT IN ({', '.join(str(self._id(row)) for row in self.options.skip_rows)})")
        if self.options.skip_footer:
            self.keep(f"rowid < {self._id(max(numbered - self.options.skip_footer, 0) + 1)}")
        self._check_shape()
        unlabelled = 0 if label is None else self.keep(f"c{label} IS NOT NULL")
        self._check_ends(known)
        return unlabelled

    def _check_shape(self) -> None:  # noqa: B027
        """Refuse rows whose cells cannot be matched to columns."""

    def _check_ends(self, known: Collection[str]) -> None:  # noqa: B027
        """Refuse units, totals and notes that would pass for data."""

    def number(self, ids: Any) -> Any:
        """The number by which a user knows each row: data rows count from 1."""
        return ids + 1 - (np.searchsorted(self._unnumbered, ids) if len(self._unnumbered) else 0)

    def _id(self, number: int) -> int:
        # Before the unnumbered row at index k stand `id - k` numbered ones.
        before = self._unnumbered - np.arange(len(self._unnumbered))
        return number - 1 + int(np.searchsorted(before, number - 1, side="right"))

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self._with_room(lambda: self.connection.execute(sql).fetchall())

    def _arrays(self, sql: str) -> dict[str, Any]:
        return self._with_room(lambda: self.connection.sql(sql).fetchnumpy())

    def _with_room(self, work: Callable[[], Result]) -> Result:
        for _ in range(_MOST_DOUBLINGS if self._memory else 0):
            try:
                return work()
            except duckdb.OutOfMemoryException:
                self._memory = 2 * (self._memory or 0)
                self.connection.execute(f"SET memory_limit = '{self._memory}B'").fetchall()
        return work()

    def ids(self, condition: str) -> NDArray[np.int64]:
        return np.asarray(self._arrays(f"SELECT rowid AS id FROM cells WHERE {condition}")["id"], np.int64)

    def cell(self, position: int, row_id: int) -> str:
        return str(self.query(f"SELECT c{position} FROM cells WHERE rowid = {row_id}")[0][0])

    def fetch(
        self, expressions: Mapping[Any, str], ids: range | None = None
    ) -> tuple[dict[Any, Column], NDArray[np.int64]]:
        """Each expression as floats or as text, and the rows' numbers."""
        texts = {f"c{position}" for position in self._loaded if position not in self.numeric}
        asked = list(dict.fromkeys(expressions.values()))
        coded = {
            sql: f"coalesce(enum_code({sql}::{sql}_levels)::INTEGER, -1)"
            for sql in asked
            if sql in texts and self.n_ids > _MANY_ROWS and self._numbered(sql)
        }
        select = "".join(f", {coded.get(sql, sql)} AS v{index}" for index, sql in enumerate(asked))
        where = "" if ids is None else f" WHERE rowid >= {ids.start} AND rowid < {ids.stop}"
        arrays = self._arrays(f"SELECT rowid AS id{select} FROM cells{where}")
        found = np.asarray(arrays["id"], np.int64)
        columns: dict[str, Column] = {}
        for index, sql in enumerate(asked):
            array = arrays.pop(f"v{index}")
            if sql in coded:
                columns[sql] = TextColumn(np.asarray(array), self._levels[sql])
            else:
                columns[sql] = text_column(array) if sql in texts else _floats(array)
        return {key: columns[sql] for key, sql in expressions.items()}, self.number(found)

    def _numbered(self, column: str) -> bool:
        """Have DuckDB number a column's texts, if they are few, to spare a Python string for each row."""
        if column not in self._levels:
            distinct = f"SELECT DISTINCT {column} FROM cells WHERE {column} IS NOT NULL"
            small = f"SELECT approx_count_distinct({column}) <= {_MOST_NUMBERED_LEVELS} FROM cells"
            self._levels[column] = []
            if self.query(small)[0][0]:
                self.query(f"CREATE TYPE {column}_levels AS ENUM ({distinct} ORDER BY {column})")
                self._levels[column] = list(self.query(f"SELECT enum_range(NULL::{column}_levels)")[0][0])
        return bool(self._levels[column])

    def repeats_itself(self, position: int) -> bool:
        """Whether a column's first cells hold few different texts."""
        return False

    def native_type(self, position: int) -> str | None:
        """The type that the file itself gives a column, if it has types."""
        return None

    def order(self, position: int) -> tuple[str, ...] | None:
        """The order that the file itself gives a column's levels."""
        return None

    def is_stored(self, position: int) -> bool:
        """Whether the file holds a column in a type of its own, which `carry` can give unchanged."""
        return False

    def carry(self, kept: Mapping[str, int], size: int) -> Iterator[Any]:
        """Arrow tables of stored columns: one for each `size` rows."""
        raise NotImplementedError

    def as_text(self, column: Any) -> TextColumn:
        """A carried column as CSV has it."""
        raise NotImplementedError

    def close(self) -> None:
        self.connection.close()


def _floats(array: Any) -> NDArray[Any]:
    """Single floats stay so, since their codes and levels are matched as such."""
    return np.ma.filled(array if array.dtype == np.float32 else array.astype(np.float64, copy=False), np.nan)


def text_column(array: Any) -> TextColumn:
    """A column of text as DuckDB gives it to NumPy."""
    present = ~np.ma.getmaskarray(array)
    texts = np.ma.getdata(array)[present].tolist()
    code_of = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    codes = np.full(len(array), -1, np.int32)
    codes[present] = np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts))
    return TextColumn(codes, list(code_of))
