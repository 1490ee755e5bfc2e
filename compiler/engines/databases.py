"""A connection to each SQL engine."""

import json
import math
import random
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from bitao.compiler.engines import tls
from bitao.compiler.engines.base import (
    BATCH_ROWS,
    CONNECT_SECONDS,
    SCRATCH_TABLE,
    Database,
    Result,
    driver,
    message_of,
    place_of,
)
from bitao.compiler.engines.trino import Trino
from bitao.compiler.engines.url import DatabaseUrl
from bitao.compiler.sql.columns import qualified, quoted, string
from bitao.compiler.sql.dialects import DIALECTS
from bitao.data.databases.totals import ColumnKind
from bitao.errors import BitaoError


def _existing_file(url: DatabaseUrl) -> Path:
    if url.host or not Path(url.path).is_file():
        raise BitaoError(
            f"There is no such file. Write {url.engine}:///near.db or {url.engine}:////full/path.db"
        )
    return Path(url.path).resolve()


class Sqlite(Database):
    number_type, mixes_types = "REAL", True
    version_query = "SELECT sqlite_version()"

    def connect(self, url: DatabaseUrl | None) -> None:
        place = f"{_existing_file(url).as_uri()}?mode=ro" if url else ":memory:"
        self.connection = sqlite3.connect(place, uri=True)
        # Python sees Ctrl-C only when it runs, which a long query would never let it.
        self.connection.set_progress_handler(lambda: 0, 10**6)
        # Not every build has these.
        for name, function in (("ln", math.log), ("power", math.pow), ("floor", lambda x: x // 1)):
            self.connection.create_function(
                name, -1, lambda *values, f=function: None if None in values else f(*values)
            )

    def column_types(self, table: Sequence[str]) -> dict[str, str]:
        *schema, name = (quoted(self.dialect, part) for part in table)
        declared = self.execute(f"PRAGMA {'.'.join([*schema, 'table_xinfo'])}({name})")[1]
        found = "SELECT (SELECT typeof({0}) FROM {1} WHERE {0} IS NOT NULL)"
        return {
            column: kind
            or self.execute(found.format(quoted(self.dialect, column), qualified(self.dialect, table)))[1][0][
                0
            ]
            or "text"
            for _, column, kind, *_ in declared
        }

    def fetched(self, sql: str, type_name: str, kind: ColumnKind) -> str:
        return sql

    def lots(self, seed: int) -> str:
        self.connection.create_function("bitao_lot", 0, random.Random(seed).random)
        return "WHERE bitao_lot()"

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        statement = f"INSERT INTO {SCRATCH_TABLE} VALUES ({', '.join('?' * len(names))})"
        with self.connection:
            self.connection.executemany(statement, zip(*columns, strict=True))


class DuckDb(Database):
    @classmethod
    def around(cls, connection: Any) -> "DuckDb":
        """A connection that is open already, and is its owner's to close."""
        database = cls.__new__(cls)
        vars(database).update(engine="duckdb", dialect=DIALECTS["duckdb"], url=None, connection=connection)
        return database

    def connect(self, url: DatabaseUrl | None) -> None:
        import duckdb

        self.connection = duckdb.connect(_existing_file(url), read_only=True) if url else duckdb.connect()
        self.execute("SET enable_progress_bar = false")

    def execute(self, sql: str) -> Result:
        # A cursor would be another connection, with other temporary tables.
        done = self.connection.execute(sql)
        return [column[0] for column in done.description], done.fetchall()

    def batches(self, sql: str) -> Iterator[Sequence[Any]]:
        yield list(self.connection.execute(sql).fetchnumpy().values())

    def lots(self, seed: int) -> str:
        # Its own random numbers depend on which thread reads a row.
        return f"QUALIFY hash(row_number() OVER () + {seed << 32}) / {2.0**64!r}"

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        # DuckDB's readers of Python objects turn NaN into NULL; its reader of JSON does not.
        lists = ", ".join(f"""unnest(from_json(?, '["{kind}"]'))""" for kind in types)
        self.connection.execute(f"INSERT INTO {SCRATCH_TABLE} SELECT {lists}", [*map(json.dumps, columns)])


class PostgreSql(Database):
    number_type, printed_single_type = "float8", "float4"
    version_query = "SHOW server_version"

    def connect(self, url: DatabaseUrl | None) -> None:
        assert url is not None
        psycopg = driver("psycopg", "psycopg[binary]")
        timeout = url.options.get("connect_timeout", CONNECT_SECONDS)
        # One transaction that is never committed keeps to one session, even behind a connection pool.
        self.connection = psycopg.connect(
            url.text,
            connect_timeout=timeout,
            client_encoding="utf8",
            prepare_threshold=None,
            **tls.postgresql_arguments(url),
        )
        for name in ("date", "timestamp", "timestamptz"):  # Python has no date for infinity.
            self.connection.adapters.register_loader(name, import_module("psycopg.types.string").TextLoader)
        self.connection.execute(
            "SELECT set_config(name, CASE name WHEN 'jit' THEN 'off' ELSE '3' END, true) "
            "FROM pg_settings WHERE name IN ('jit', 'extra_float_digits')"
        )

    def execute(self, sql: str) -> Result:
        with self.connection.transaction():  # A savepoint, so that an error spoils nothing else.
            return super().execute(sql)

    def only_read(self) -> None:
        self.connection.execute("SET TRANSACTION READ ONLY; SET LOCAL DateStyle = ISO")

    def column_types(self, table: Sequence[str]) -> dict[str, str]:
        # From the catalogue, since a user may have the right to only some of the columns.
        query = (
            "SELECT attname, CASE typcategory WHEN 'N' THEN 'numeric' WHEN 'B' THEN 'boolean' "
            "WHEN 'S' THEN 'text' WHEN 'E' THEN 'text' WHEN 'V' THEN 'text' "
            "WHEN 'D' THEN typname ELSE '' END "
            "FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid "
            f"WHERE attrelid = {string(self.dialect, qualified(self.dialect, table))}::regclass "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return {row[0]: row[1] for row in self.execute(query)[1]}

    def streaming_cursor(self) -> Any:
        return self.connection.cursor("bitao_rows")

    def lots(self, seed: int) -> str:
        # Otherwise a scan may start wherever another has got to.
        self.connection.execute(f"SET LOCAL synchronize_seqscans = off; SELECT setseed({seed / 2**31})")
        return "WHERE random()"

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        statement = f"COPY {SCRATCH_TABLE} FROM STDIN"
        with self.connection.transaction(), self.connection.cursor().copy(statement) as copy:
            for row in zip(*columns, strict=True):
                copy.write_row(row)


class MySql(Database):
    text_type, printed_single_type = "TEXT CHARACTER SET utf8mb4", "FLOAT"
    drop = f"DROP TEMPORARY TABLE {SCRATCH_TABLE}"
    describe = "DESCRIBE {0}"
    options = ("unix_socket", *tls.MYSQL_OPTIONS)

    def connect(self, url: DatabaseUrl | None) -> None:
        assert url is not None
        pymysql = driver("pymysql", "pymysql[rsa]")
        if not url.path or url.options.keys() - self.options:
            raise BitaoError(f"The URL must name a database, and its options are {', '.join(self.options)}.")
        self.connection = pymysql.connect(
            host=url.host,
            port=url.port or 3306,
            user=url.user,
            password=(url.password or "").encode(),
            database=url.path,
            charset="utf8mb4",
            connect_timeout=CONNECT_SECONDS,
            autocommit=True,
            unix_socket=url.options.get("unix_socket"),
            ssl=tls.mysql_context(url),
        )
        self.dialect = DIALECTS["mariadb" if "MariaDB" in self.connection.get_server_info() else "mysql"]

    def speaks(self, dialect: str) -> bool:
        return ENGINES.get(dialect) is MySql

    def only_read(self) -> None:
        self.execute("SET SESSION TRANSACTION READ ONLY")

    def column(self, sql: str, type_name: str) -> str:
        return f"({sql} + 0)" if type_name.startswith("bit") else sql  # Its driver gives bytes.

    def fetched(self, sql: str, type_name: str, kind: ColumnKind) -> str:
        if type_name.startswith("float"):  # Its text has only six digits, even of a whole number.
            return self.dialect.number.format(sql)
        return sql if kind == "other" else super().fetched(sql, type_name, kind)

    def streaming_cursor(self) -> Any:
        return self.connection.cursor(import_module("pymysql.cursors").SSCursor)

    def lots(self, seed: int) -> str:
        return f"WHERE RAND({seed})"

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        rows = [[None if value != value else value for value in row] for row in zip(*columns, strict=True)]
        with self.connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {SCRATCH_TABLE} VALUES ({', '.join(['%s'] * len(names))})", rows)


class ClickHouse(Database):
    number_type, text_type = "Nullable(Float64)", "Nullable(String)"
    describe = "DESCRIBE TABLE {0}"
    in_order, keeps_order = {"max_threads": 1}, True

    def connect(self, url: DatabaseUrl | None) -> None:
        requirement = "clickhouse-connect" if url else "clickhouse-connect[chdb]"
        client = driver("clickhouse_connect", requirement)
        if url is None:
            driver("chdb", requirement)
            self.connection = client.get_client(interface="chdb")
        else:
            self.connection = client.get_client(
                connect_timeout=CONNECT_SECONDS, **tls.clickhouse_arguments(url)
            )
        # One thread keeps the rows in order. A user who may only read may not change a setting either.
        if self.execute("SELECT getSetting('readonly')")[1][0][0] == 1:
            self.dialect, self.in_order = replace(self.dialect, ending=""), {}

    def only_read(self) -> None:
        self.keeps_order = False

    def batches(self, sql: str) -> Iterator[Sequence[Any]]:
        with self.connection.query_column_block_stream(sql, settings=self.in_order) as blocks:
            yield from blocks

    def lots(self, seed: int) -> str:
        return f"WHERE cityHash64(rowNumberInAllBlocks(), {seed}) / {2.0**64!r}"

    def execute(self, sql: str) -> Result:
        lines = self.connection.raw_query(
            sql, settings=self.in_order if self.keeps_order else {}, fmt="JSONCompactEachRowWithNames"
        ).split(b"\n")
        names, *rows = [json.loads(line) for line in lines if line] or [[]]
        return names, rows

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        self.connection.insert(SCRATCH_TABLE, columns, names, column_type_names=types, column_oriented=True)


class Spark(Database):
    number_type, text_type = "double", "string"
    drop = f"DROP VIEW {SCRATCH_TABLE}"
    describe = "DESCRIBE QUERY SELECT * FROM {0}"

    def connect(self, url: DatabaseUrl | None) -> None:
        self.arrow = driver("pyarrow", "pyspark[connect]")
        sessions = driver("pyspark.sql", "pyspark[connect]").SparkSession
        # It would print each error as well as raise it.
        import_module("pyspark.logger").PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
        if url:
            tls.check_spark(url)
            driver("grpc", "pyspark[connect]")
            self.connection, self.is_ours = sessions.builder.remote(url.text).create(), True
            # By default the client goes on trying for ten minutes.
            from pyspark.sql.connect.client.retries import DefaultPolicy

            self.connection.client.set_retry_policies([DefaultPolicy(max_retries=3)])
            return
        self.is_ours = sessions.getActiveSession() is None
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.sql.shuffle.partitions": "1",
            # It would otherwise leave an empty folder where the user works.
            "spark.sql.warehouse.dir": str(Path(tempfile.gettempdir(), "bitao-spark")),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
        }
        self.connection = sessions.builder.config(map=settings if self.is_ours else {}).getOrCreate()

    def execute(self, sql: str) -> Result:
        table = self.connection.sql(sql).toArrow()
        return table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def only_read(self) -> None:
        # Java never compiles a method of over 8,000 bytes, and by default Spark writes a stage as one.
        self.connection.conf.set("spark.sql.codegen.hugeMethodLimit", "8000")

    def batches(self, sql: str) -> Iterator[Sequence[Any]]:
        for batch in self.connection.sql(sql).toArrow().to_batches(BATCH_ROWS):
            yield [column.to_pylist() for column in batch.columns]

    def lots(self, seed: int) -> str:
        return f"WHERE rand({seed})"

    def create(self, names: list[str], types: list[str]) -> None:
        """A view needs no declaring."""

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        arrays = [self.arrow.array(column, kind) for column, kind in zip(columns, types, strict=True)]
        # Given by position, since Spark would read the names as expressions.
        table = self.arrow.table(arrays, [f"c{at}" for at in range(len(names))])
        self.connection.createDataFrame(table).toDF(*names).createOrReplaceTempView(SCRATCH_TABLE)

    def close(self) -> None:
        if self.is_ours:
            with suppress(Exception):  # As for any other engine.
                self.connection.stop()


ENGINES: dict[str, type[Database]] = {
    "sqlite": Sqlite,
    "duckdb": DuckDb,
    "postgresql": PostgreSql,
    "mysql": MySql,
    "mariadb": MySql,
    "clickhouse": ClickHouse,
    "spark": Spark,
    "trino": Trino,
}


def connect(engine: str, url: DatabaseUrl | None = None) -> Database:
    try:
        return ENGINES[engine](engine, url)
    except Exception as error:  # Drivers share no base class.
        raise BitaoError(
            f"Cannot use {place_of(DIALECTS[engine].title, url)}: {message_of(error, url)}"
        ) from None
