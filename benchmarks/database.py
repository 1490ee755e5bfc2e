"""`monitor` inside PostgreSQL and Spark, against the same engine's time for the scoring query.

The table has eight numbers, two texts and a month, and the tree has 16 leaves and tests all ten features.
Scoring is timed twice: keeping its answers in a new table, as a nightly job does, and with every answer
computed but only added up, which is the least that it can cost. Needs the extra `ci`.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import record

from bitao.compiler import to_sql
from bitao.compiler.engines.base import Database
from bitao.compiler.engines.table import SqlTable
from bitao.evaluation.monitoring import monitor_table
from bitao.faces import Model
from bitao.model.schema import Feature, Schema

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.servers import absent, connected
from support.trees import numeric_schema, random_model

ENGINES = ("postgresql", "spark")
LEVELS = ("fixed", "freelance", "part time", "retired")
SCHEMA = Schema((*numeric_schema(8), Feature("job", LEVELS), Feature("home", LEVELS)))


def tree_of_all_features() -> Model:
    models = (random_model(seed, 15, SCHEMA, missing_nodes=False) for seed in count())
    return next(model for model in models if len(model.used_features) == len(SCHEMA))


def rows_query(numbers: str) -> str:
    """The same in PostgreSQL and DuckDB. `numbers` is a table of the rows' numbers, `i`."""
    amounts = (f"floor((random() + random() - 1) * 2500) / 100 AS x{at}" for at in range(8))
    texts = (
        f"(ARRAY{list(LEVELS)})[CAST(floor(random() * 4) AS INT) + 1] AS {name}" for name in ("job", "home")
    )
    month = "DATE '2026-01-01' + CAST(i % 365 AS INT) AS opened"
    return f"SELECT i AS id, {', '.join([*amounts, *texts, month])} FROM {numbers}"


def load(database: Database, n_rows: int, folder: Path) -> None:
    rows = rows_query(f"generate_series(1, {n_rows}) numbers(i)")
    if database.engine == "postgresql":
        database.connection.commit()
        database.connection.autocommit = True
        for statement in (f"CREATE UNLOGGED TABLE loans AS {rows}", "VACUUM ANALYZE loans", "SET jit = off"):
            database.connection.execute(statement)
    else:
        duckdb.sql(rows).write_parquet(str(folder / "loans.parquet"))
        database.execute(
            f"CREATE TEMPORARY VIEW loans USING parquet OPTIONS (path '{folder / 'loans.parquet'}')"
        )


def best_seconds(job: Callable[[], Any], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def measure(engine: str, n_rows: int, repeats: int) -> list[str]:
    model = tree_of_all_features()
    query = to_sql(model, dialect=engine, table="loans", keep="id")
    with tempfile.TemporaryDirectory() as folder, connected(engine, java_options="") as database:
        load(database, n_rows, Path(folder))

        def keep() -> None:
            if engine == "spark":
                database.connection.sql(query).write.mode("overwrite").parquet(f"{folder}/scored")
            else:
                database.connection.execute(f"CREATE UNLOGGED TABLE scored AS {query}; DROP TABLE scored")

        added = f"SELECT SUM(leaf), MAX(prediction), SUM(p_bad), SUM(p_good) FROM ({query}) q"
        scoring = np.array([best_seconds(job, repeats) for job in (keep, lambda: database.execute(added))])
        table, cells = SqlTable(database, "loans"), []
        for by in (None, "opened"):
            seconds = best_seconds(lambda by=by: monitor_table(model, table, by=by), repeats)  # type: ignore[misc]
            cells.append(f"{seconds:.1f} s ({', '.join(f'{ratio:.1f}' for ratio in seconds / scoring)})")
        return [database.version, *(f"{seconds:.1f} s" for seconds in scoring), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", choices=ENGINES, help="Print this, saving nothing.")
    given = parser.parse_args()
    engines = [engine for engine in ENGINES if given.only in (None, engine) and not absent(engine)]
    # The first run in Java is spent compiling.
    lines = [measure(engine, given.rows, 1 + (engine == "spark")) for engine in engines]
    table = record.table(["Engine", "Scoring, kept", "Scoring, only summed", "`monitor`", "By month"], lines)
    method = (
        f"`python benchmarks/database.py`. {given.rows:,} rows, and 16 leaves that test ten features. "
        "In brackets is the time over that of each kind of scoring."
    )
    if given.only:
        print(table)
    else:
        record.save("database", f"## In the database\n\n{method}\n\n{table}")


if __name__ == "__main__":
    main()
