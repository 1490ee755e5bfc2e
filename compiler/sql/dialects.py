"""Each SQL dialect as a record of its differences.

A column's type is unknown when the query is written, so the templates that read one must compile and
be right for integer, decimal, float and text columns alike.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from bitao.compiler.sql import literals
from bitao.errors import BitaoError, suggest


@dataclass(frozen=True)
class Arrays:
    """Constant arrays, whose items an engine finds in constant time."""

    # The array of the items {0}, and item {1} of the array {0}, counted from 1.
    of: str = "[{0}]"
    item: str = "{0}[{1}]"
    most: int | None = None
    # The numbers {0} of the type {1} in one string, which parses far faster than a constant for each.
    from_text: str = ""
    # The result of {depth} times {step}, from a `state` of 1. An engine that works on columns evaluates every
    # branch of a CASE, so from this many leaves a walk is faster.
    fold: str = ""
    walks_from: float = math.inf
    # Whether the walk's arrays are columns of a one-row table, lest the engine build them for every batch.
    joined: bool = False


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    # Whether the tests run it on the real engine. The others are written from their manuals.
    is_run: bool = True

    # A column as a double: NULL for NaN, blanks and other text that is no number.
    number: str
    casts_booleans: bool = True
    # A column as text, and whether it is text already.
    text: str
    is_text: str
    # Whether a column is CHAR(n), where `text` keeps its padding. {equals_any} compares it with each level.
    is_padded: str = ""
    # Text, and a string constant, in a form that compares byte for byte under any collation.
    exact: str = "{0}"
    exact_constant: str = "{0}"
    # Text in lower case and without outer spaces, by no language's own rules.
    folded: str = "LOWER(TRIM({0}))"
    empty_is_null: bool = False

    double: Callable[[float], str] = literals.exponent_double
    string: Callable[[str], str] = literals.standard_string
    false_and_true: tuple[str, str] = ("FALSE", "TRUE")
    not_true: str = "({0}) IS NOT TRUE"
    arrays: Arrays | None = None
    # Ends a subquery that the planner would otherwise copy into each place that uses it.
    barrier: str = ""
    # From this many leaves, reading every column once beats reading at each split only those that it needs.
    reads_once_from: float = math.inf
    ending: str = ""
    advice: str = ""

    # For totals, where there is a quicker way than the standard one: a row for each of the numbers {0}, how
    # many of the rising edges {1} are at most {0}, and the start of a date's month.
    spread: str = ""
    bucket: str = ""
    month: str = ""
    # Whether groupings are quicker each in a query of its own, which reads few columns and can be compiled.
    totals_apart: bool = False

    quotes: str = '""'
    names_take_backslashes: bool = False
    names_ignore_case: bool = True
    # Unquoted names are stored in upper case, so a plain lower-case name is written that way.
    names_fold_up: bool = False
    # A pattern that the engine cannot have in a name.
    bad_name: str = r"^$|\x00"
    bad_column: str = "^$"
    # The bytes of a name beyond which the engine silently cuts it.
    name_bytes: int | None = None

    max_nesting: int | None = None
    max_bytes: int | None = None
    max_view_characters: int | None = None
    max_columns: int | None = None
    max_list: int | None = None


_NUMERIC_TEXT = "'^[[:space:]]*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?[[:space:]]*$'"

_MYSQL = Dialect(
    title="MySQL",
    number=(
        # The first condition is the quick one for numbers; BIT needs the second.
        "CASE WHEN COERCIBILITY({0}) = COERCIBILITY(0) OR CHARSET({0}) = 'binary' THEN "
        # A FLOAT is the decimal that it prints as, 0.7 and not 0.699999988, since drivers fetch it so.
        "IF({0} <> FLOOR({0}) AND {0} = CAST({0} AS FLOAT), "
        "CAST(CAST({0} AS CHAR) AS DOUBLE), CAST({0} AS DOUBLE)) "
        f"WHEN CAST({{0}} AS CHAR) REGEXP {_NUMERIC_TEXT} THEN CAST(CAST({{0}} AS CHAR) AS DOUBLE) END"
    ),
    text="CONVERT({0} USING utf8mb4)",
    is_text="CHARSET({0}) <> 'binary'",
    exact="CAST({0} AS BINARY)",
    string=literals.mysql_string,
    barrier="LIMIT 18446744073709551615",
    quotes="``",
    bad_name=r"^$|\x00|^\s|\s\Z|[\U00010000-\U0010ffff]|^.{65}",
    max_columns=4096,
)

DIALECTS = {
    "sqlite": Dialect(
        title="SQLite",
        number="CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END",
        text="CAST({0} AS TEXT)",
        is_text="typeof({0}) = 'text'",
        exact="{0} COLLATE BINARY",
        double=literals.ratio_double,
        string=literals.spliced_string("char({})"),
        false_and_true=("0", "1"),
        barrier="LIMIT -1 OFFSET 0",
        quotes="``",  # A double-quoted name that matches no column would silently be a string.
        max_nesting=14,
        max_columns=2000,
    ),
    "duckdb": Dialect(
        title="DuckDB",
        number="NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')",
        text="CAST({0} AS VARCHAR)",
        is_text="typeof({0}) = 'VARCHAR' OR typeof({0}) LIKE 'ENUM%'",
        exact='{0} COLLATE "binary"',
        spread="unnest([{0}])",
        month="CAST(date_trunc('month', {0}) AS DATE)",
        arrays=Arrays(
            from_text="CAST('[{0}]' AS {1}[])",
            fold="list_reduce(range(1, {depth} + 2), lambda state, level: {step})",
            walks_from=200,
            joined=True,
        ),
    ),
    "postgresql": Dialect(
        title="PostgreSQL",
        number=(
            # A real is the decimal that it prints as, 0.7 and not 0.699999988, since drivers fetch it so.
            "NULLIF(CASE WHEN pg_typeof(CASE WHEN FALSE THEN {0} END) = CAST('float4' AS regtype) "
            "THEN CAST(CAST({0} AS text) AS float8) "
            # '01' takes the column's type, and equals '1' only as a number. The planner folds this away.
            "WHEN (CASE WHEN FALSE THEN {0} ELSE '01' END) = '1' "
            f'OR CAST({{0}} AS text) COLLATE "C" ~ {_NUMERIC_TEXT} '
            "THEN CAST({0} AS float8) END, 'NaN')"
        ),
        casts_booleans=False,
        text="CAST({0} AS text)",
        is_text="pg_typeof({0}) NOT IN ('float8', 'int4', 'numeric', 'int8', 'float4', 'int2', 'bool')",
        exact='{0} COLLATE "C"',
        folded='LOWER(TRIM({0}) COLLATE "C")',
        double=literals.cast_double("float8 '{}'"),
        string=literals.postgresql_string,
        arrays=Arrays("(ARRAY[{0}])"),
        barrier="OFFSET 0",
        spread="unnest(ARRAY[{0}])",
        month="date_trunc('month', CAST({0} AS timestamp))",
        bucket="width_bucket({0}, ARRAY[{1}])",
        reads_once_from=500,
        advice="A large tree runs much faster after SET jit = off.",
        names_ignore_case=False,
        name_bytes=63,
        max_columns=1664,
    ),
    "mysql": _MYSQL,
    "mariadb": replace(_MYSQL, title="MariaDB"),
    "clickhouse": Dialect(
        title="ClickHouse",
        number=(
            "ifNotFinite(if(match(toTypeName({0}), 'String|Enum'), toFloat64OrNull(trimBoth(toString({0}))), "
            "CAST({0} AS Nullable(Float64))), NULL)"
        ),
        text="toString({0})",
        is_text="match(toTypeName({0}), 'String|Enum')",
        string=literals.escaped_string("\\x{:02x}"),
        not_true="NOT ifNull({0}, 0)",
        spread="arrayJoin([{0}])",
        arrays=Arrays(
            fold="arrayFold((state, level) -> toInt32({step}), range({depth}), toInt32(1))", walks_from=128
        ),
        ending="SETTINGS compile_expressions = 0, precise_float_parsing = 1",
        quotes="``",
        names_take_backslashes=True,
        names_ignore_case=False,
        max_bytes=256 * 1024,
    ),
    "spark": Dialect(
        title="Spark",
        number="nanvl(try_cast({0} AS DOUBLE), NULL)",
        text="CAST({0} AS STRING)",
        is_text="typeof({0}) RLIKE 'string|char'",
        totals_apart=True,
        month="trunc({0}, 'MM')",
        string=literals.escaped_string("\\u{:04x}"),
        # Spark pads a constant that it compares with a CHAR(n) column, and tells the type in no other way.
        is_padded="CASE WHEN typeof({0}) = 'string' AND CAST({0} AS STRING) LIKE '% ' THEN {equals_any} END",
        arrays=Arrays(
            "array({0})",
            "element_at({0}, {1})",
            # Over rows from the driver, Spark would split the text again for every row, but for the subquery.
            from_text="(SELECT CAST(split('{0}', ',') AS ARRAY<{1}>))",
            fold="aggregate(sequence(1, {depth}), 1, (state, level) -> {step})",
            walks_from=128,
            joined=True,
        ),
        quotes="``",
        bad_name=r"^$|\x00|\$\{",
    ),
    "sqlserver": Dialect(
        title="SQL Server",
        is_run=False,
        number="CASE WHEN CAST({0} AS nvarchar(max)) LIKE N'%[0-9]%' THEN TRY_CAST({0} AS float) END",
        text="CAST({0} AS nvarchar(max))",
        # ISNULL gives its constant the column's type. A sql_variant would tell it, but holds no varchar(max).
        is_text="CAST(ISNULL(NULLIF({0}, {0}), ' 0') AS nvarchar(max)) LIKE N' %'",
        is_padded=(
            "CASE WHEN CAST({0} AS nvarchar(max)) + N'.' LIKE N'% .' "
            "THEN CAST(ISNULL(NULLIF({0}, {0}), '0') AS nvarchar(max)) + N'.' END LIKE N'0 %'"
        ),
        # Every collation ignores trailing spaces.
        exact="CAST({0} AS varbinary(max))",
        exact_constant="CAST({0} AS varbinary(max))",
        folded="LOWER(LTRIM(RTRIM({0})) COLLATE Latin1_General_100_BIN2)",
        string=literals.spliced_string("NCHAR({})", join=" + ", prefix="N"),
        false_and_true=("0", "1"),
        not_true="IIF({0}, 1, 0) = 0",
        quotes="[]",
        bad_name=r"^$|\x00|^.{129}",
        max_nesting=10,
        max_columns=4096,
    ),
    "bigquery": Dialect(
        title="BigQuery",
        is_run=False,
        number="IF(IS_NAN(SAFE_CAST({0} AS FLOAT64)), NULL, SAFE_CAST({0} AS FLOAT64))",
        casts_booleans=False,
        text="CAST({0} AS STRING)",
        is_text="TYPEOF({0}) = 'STRING'",
        exact="COLLATE({0}, '')",
        string=literals.escaped_string("\\x{:02x}"),
        arrays=Arrays(item="{0}[ORDINAL({1})]"),
        quotes="``",
        names_take_backslashes=True,
        bad_name=r"^$|[\x00-\x1f`\\]",
        bad_column=r'[!"$()*,./;?@[\]^{}~]|^.{301}',
        max_bytes=1_000_000,
        max_view_characters=256_000,
    ),
    "snowflake": Dialect(
        title="Snowflake",
        is_run=False,
        number=(
            "NULLIF(IFF(IS_VARCHAR(TO_VARIANT({0})), TRY_TO_DOUBLE(TO_VARCHAR({0})), "
            "TO_DOUBLE(TO_VARIANT({0}))), 'NaN'::DOUBLE)"
        ),
        text="TO_VARCHAR({0})",
        is_text="IS_VARCHAR(TO_VARIANT({0}))",
        exact="COLLATE({0}, '')",
        folded="LOWER(TRIM(COLLATE({0}, '')))",
        double=literals.cast_double("'{}'::DOUBLE"),
        string=literals.escaped_string("\\x{:02x}"),
        not_true="NOT COALESCE({0}, FALSE)",
        names_ignore_case=False,
        names_fold_up=True,
        max_bytes=1_000_000,
    ),
    "oracle": Dialect(
        title="Oracle",
        is_run=False,
        number=(
            "NANVL(CASE WHEN NOT REGEXP_LIKE(DUMP({0}), '^Typ=(1|96) ') THEN TO_BINARY_DOUBLE({0}) "
            # Text is converted by the session's decimal mark, which is the one that 1.5 prints with.
            f"WHEN REGEXP_LIKE({{0}}, {_NUMERIC_TEXT}) "
            "THEN TO_BINARY_DOUBLE(REPLACE(TRIM({0}), '.', SUBSTR(TO_CHAR(1.5), 2, 1))) END, "
            "CAST(NULL AS BINARY_DOUBLE))"
        ),
        is_padded="DUMP({0}) LIKE 'Typ=96 %'",
        text="TO_CHAR({0})",
        is_text="REGEXP_LIKE(DUMP({0}), '^Typ=(1|96) ')",
        exact="UTL_I18N.STRING_TO_RAW({0}, 'AL32UTF8')",
        exact_constant="UTL_I18N.STRING_TO_RAW({0}, 'AL32UTF8')",
        empty_is_null=True,
        double=literals.cast_double("TO_BINARY_DOUBLE({})"),
        false_and_true=("0", "1"),
        not_true="CASE WHEN {0} THEN 1 ELSE 0 END = 0",
        names_ignore_case=False,
        names_fold_up=True,
        bad_name=r'^$|[\x00"]|^.{129}',
        max_columns=1000,
        max_list=1000,
    ),
    "trino": Dialect(
        title="Trino",
        number="IF(is_nan(TRY_CAST({0} AS DOUBLE)), NULL, TRY_CAST({0} AS DOUBLE))",
        text="CAST({0} AS VARCHAR)",
        is_text="typeof({0}) LIKE '%char%'",
        not_true="NOT COALESCE({0}, FALSE)",
        is_padded="typeof({0}) LIKE 'char%'",
        arrays=Arrays("ARRAY[{0}]", most=254),  # The most that version 405 takes, and those up to April 2024.
        max_bytes=1_000_000,
    ),
}

# The engines that can run in this process, with no server.
LOCAL_ENGINES = ("sqlite", "duckdb", "clickhouse", "spark")

_OTHER_NAMES = {"postgres": "postgresql", "sqlite3": "sqlite", "mssql": "sqlserver", "tsql": "sqlserver"}


def dialect_name(given: str) -> str:
    """A dialect's key, from its name as people write it."""
    name = given.lower().replace(" ", "")
    name = _OTHER_NAMES.get(name, name)
    if name not in DIALECTS:
        hint = suggest(given, DIALECTS)
        raise BitaoError(f"There is no SQL dialect {given!r}.{hint} The dialects are {', '.join(DIALECTS)}.")
    return name
