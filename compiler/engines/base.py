"""What a connection to any SQL engine can do. Rows only ever go into a temporary table."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.engines.url import DatabaseUrl
from bitao.compiler.sql.columns import qualified, quoted
from bitao.compiler.sql.dialects import DIALECTS
from bitao.compiler.verification.artefacts import OutputColumns, Rejected
from bitao.data.databases.totals import ColumnKind
from bitao.errors import BitaoError

SCRATCH_TABLE = "bitao_verify_rows"
BATCH_ROWS = 50_000
CONNECT_SECONDS = 10

Result = tuple[list[str], Sequence[Sequence[Any]]]


def driver(module: str, requirement: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise BitaoError(f"The driver is not installed: pip install '{requirement}'") from None


def place_of(title: str, url: DatabaseUrl | None) -> str:
    return f"{title} at {url.place}" if url else title


def message_of(error: Exception, url: DatabaseUrl | None) -> str:
    """A driver's error in one line, without the password."""
    text = url.without_secrets(str(error)) if url else str(error)
    # Engines go on to quote the query, or their plan for it.
    return (
        " ".join(re.split(r"\n\s*LINE \d|;\n|\nJVM stacktrace", text)[0].split())[:400]
        or type(error).__name__
    )


class Database(ABC):
    """Subclasses set `connection`, which follows the DB-API unless they override `execute`."""

    connection: Any
    number_type, text_type = "DOUBLE", "TEXT"
    # The type of 32-bit floats, where its driver gives them as the decimals that they print as.
    printed_single_type: str | None = None
    version_query = "SELECT version()"
    drop = f"DROP TABLE {SCRATCH_TABLE}"
    # Gives a row for each column of the table {0}, starting with its name and type.
    describe = "DESCRIBE SELECT * FROM {0}"
    # Whether a column may hold text whatever its type.
    mixes_types = False

    def __init__(self, engine: str, url: DatabaseUrl | None) -> None:
        self.engine, self.dialect, self.url = engine, DIALECTS[engine], url
        self.connect(url)
        self.version = (
            f"{self.dialect.title} {self.execute(self.version_query)[1][0][0].split()[0].split('-')[0]}"
        )

    @abstractmethod
    def connect(self, url: DatabaseUrl | None) -> None:
        """Reach the server, or start the engine in this process when there is no URL."""

    @abstractmethod
    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        """Fill the scratch table, with every double exact."""

    @abstractmethod
    def lots(self, seed: int) -> str:
        """Get ready to draw, and give the start of a filter: a seeded number from 0 to 1 for each row."""

    def only_read(self) -> None:  # noqa: B027
        """Set the session up for reading large tables, and have it refuse any write where it can."""

    @property
    def place(self) -> str:
        return place_of(self.dialect.title, self.url)

    def message(self, error: Exception) -> str:
        return message_of(error, self.url)

    def column_types(self, table: Sequence[str]) -> dict[str, str]:
        return {
            row[0]: str(row[1])
            for row in self.execute(self.describe.format(qualified(self.dialect, table)))[1]
        }

    def column(self, sql: str, type_name: str) -> str:
        """A column, as the engine is to compute with it."""
        return sql

    def fetched(self, sql: str, type_name: str, kind: ColumnKind) -> str:
        """A column as it is drawn. The engine writes the text, since Python lacks some types and dates."""
        return sql if kind in ("number", "boolean") else self.dialect.text.format(sql)

    def streaming_cursor(self) -> Any:
        return self.connection.cursor()

    def batches(self, sql: str) -> Iterator[Sequence[Any]]:
        """A query's columns, some rows at a time."""
        with closing(self.streaming_cursor()) as cursor:
            cursor.execute(sql)
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield list(zip(*rows, strict=True))

    def execute(self, sql: str) -> Result:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return ([c[0] for c in cursor.description], cursor.fetchall()) if cursor.description else ([], [])

    def create(self, names: list[str], types: list[str]) -> None:
        columns = (f"{quoted(self.dialect, name)} {kind}" for name, kind in zip(names, types, strict=True))
        self.execute(f"CREATE TEMPORARY TABLE {SCRATCH_TABLE} ({', '.join(columns)})")

    def close(self) -> None:
        with suppress(Exception):  # The connection may be lost, which has been told already.
            self.connection.close()

    def speaks(self, dialect: str) -> bool:
        return dialect == self.engine

    @contextmanager
    def holding(self, columns: Mapping[str, NDArray[Any]]) -> Iterator[None]:
        """Keep columns of doubles or text in the scratch table. Every other NaN is stored as NULL."""
        names, types, lists = list(columns), [], []
        for column in columns.values():
            values = column.astype(object)
            if column.dtype != object:
                values[np.flatnonzero(np.isnan(column))[::2]] = None
            number_type = (column.dtype == np.float32 and self.printed_single_type) or self.number_type
            types.append(self.text_type if column.dtype == object else number_type)
            lists.append(values.tolist())
        self.create(names, types)
        try:
            self.insert(names, types, lists)
            yield
        finally:
            # If the connection is lost, so is the table; the first error is the one to tell.
            with suppress(Exception):
                self.execute(self.drop)

    def as_singles(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """What a program fetches from a column of 32-bit floats that holds these."""
        columns: dict[str, NDArray[Any]] = {
            "place": np.arange(len(values), dtype=float),
            "x": values.astype(np.float32),
        }
        return self.query_rows(f"SELECT x FROM {SCRATCH_TABLE} ORDER BY place", columns)["x"].astype(float)

    def query_rows(self, sql: str, columns: Mapping[str, NDArray[Any]]) -> OutputColumns:
        """Run a query over the scratch table, whose rows come back in the order that they went in."""
        try:
            with self.holding(columns):
                names, rows = self.execute(sql)
        except BitaoError:
            raise
        except Exception as error:  # Drivers share no base class.
            raise Rejected(self.message(error)) from None
        return {name: np.array([row[at] for row in rows], object) for at, name in enumerate(names)}
