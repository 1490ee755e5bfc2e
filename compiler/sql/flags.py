"""The flags that SQL shares with dbt."""

import csv
from operator import not_

from bitao.compiler.sql.dialects import DIALECTS, dialect_name
from bitao.compiler.target import OUTPUT_PREFIX, Flag


def _kept(entries: list[str]) -> list[str]:
    """`a,b` as two names, as `predict` takes it. No table is at hand, so a name with a comma needs quotes."""
    return [
        name
        for entry in entries
        for name in (next(csv.reader([entry], skipinitialspace=True)) if "," in entry else [entry])
    ]


def _dialects(is_run: bool) -> str:
    return ", ".join(name for name, dialect in DIALECTS.items() if dialect.is_run == is_run)


QUERY_FLAGS = (
    Flag(
        "--dialect",
        f"SQL: {_dialects(True)}; or, never run on a server: {_dialects(False)}. [default: duckdb]",
        str,
        "NAME",
    ),
    Flag(
        "--table",
        "SQL: the table, or SCHEMA.TABLE. dbt: a model, or SOURCE.TABLE. [default: data]",
        str,
        "NAME",
    ),
    Flag("--keep", "SQL: pass a column through. Repeatable.", list[str], "COLUMN", parse=_kept),
    OUTPUT_PREFIX,
    Flag(
        "--ignore-limits",
        "SQL: write the query even if it exceeds the dialect's usual limits.",
        renamed="check_limits",
        parse=not_,
    ),
    Flag("--exact-names", "Snowflake, Oracle: keep lower-case names, as pandas creates them."),
)


def dialect_notices(name: str | None) -> list[str]:
    if name is None or (dialect := DIALECTS[dialect_name(name)]).is_run:
        return []
    return [
        f"The {dialect.title} dialect follows its manual and has never been run on a server. "
        "Compare its predictions with those of `bitao predict`."
    ]
