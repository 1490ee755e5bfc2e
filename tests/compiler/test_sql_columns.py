"""Columns as databases really hold them: any type, any collation, gaps in every form."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from bitao.compiler import to_sql
from bitao.compiler.engines.databases import SCRATCH_TABLE
from bitao.compiler.engines.table import SqlTable
from bitao.compiler.sql.dialects import DIALECTS
from bitao.compiler.verification.probes import probes
from bitao.compiler.verification.proof import ExportTrial
from bitao.data.databases.totals import Month, Number
from bitao.data.files import read_training
from bitao.data.files.large import Bounded
from bitao.errors import DataError
from bitao.explanation.outputs import Outputs
from bitao.model.schema import Feature, Schema
from bitao.model.splits import IsMissing, Leaf, Line
from bitao.model.statistics import ColumnSummary
from bitao.model.tree import Tree
from support.exports import leaf_for_each_level
from support.trees import model_of

TYPES = {
    "integer": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "text": "VARCHAR(40)",
}
TYPES |= {"small": "SMALLINT", "decimal": "DECIMAL(12, 3)", "wide decimal": "DECIMAL(38, 18)"}
OWN_TYPES = {
    "postgresql": {"float": "real", "double": "float8"},
    "spark": {"text": "STRING"},
}
LAX_TEXT = {
    "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["TEXT COLLATE NOCASE.NOACCENT", "ENUM('e', 'E', 'é', 'É', 'e ', 'ss', 'ß', '')"],
    "postgresql": ["text COLLATE lax"],
    "mysql": ["VARCHAR(9) COLLATE utf8mb4_0900_ai_ci", "VARCHAR(9) CHARSET latin1", "TEXT CHARSET utf16"],
    "mariadb": [
        "VARCHAR(9) COLLATE utf8mb4_general_ci",
        "VARCHAR(9) CHARSET latin1",
        "TEXT COLLATE utf8mb4_bin",
    ],
    "clickhouse": ["String", "FixedString(9)"],
    "spark": ["STRING COLLATE UNICODE_CI_AI", "STRING COLLATE UTF8_LCASE_RTRIM"],
}


@contextmanager
def typed_table(database, kind, literals):
    """A table `typed` with a column `id`, and a column `x` of the given type."""
    kind = OWN_TYPES.get(database.engine, {}).get(kind, TYPES.get(kind, kind))
    if database.engine == "spark":
        kind, *collation = kind.partition(" COLLATE")
        rows = ", ".join(f"({at}, CAST({x} AS {kind}))" for at, x in enumerate(literals))
        database.execute(
            f"CREATE TEMPORARY VIEW typed AS SELECT id, x{''.join(collation)} x FROM VALUES {rows} t(id, x)"
        )
    else:
        kind = f"Nullable({kind})" if database.engine == "clickhouse" else kind
        database.execute(f"CREATE TEMPORARY TABLE typed (id INT, x {kind})")
        rows = (f"SELECT {at}, {x}" for at, x in enumerate(literals))
        for row in rows:
            database.execute(f"INSERT INTO typed {row}")
    try:
        yield
    finally:
        database.execute(f"DROP {'VIEW' if database.engine == 'spark' else 'TABLE'} typed")


def leaves_in(database, model, kind, literals):
    """The leaves by the SELECT, after checking that the bare expression agrees."""
    options = {"dialect": database.engine, "table": "typed"}
    with typed_table(database, kind, literals):
        rows = database.execute(to_sql(model, keep=["id"], **options))[1]
        case = to_sql(model, form="expression", **options)
        bare = database.execute(f"SELECT id,\n{case} FROM typed {database.dialect.ending}")[1]
    assert sorted(tuple(row[:2]) for row in rows) == sorted(map(tuple, bare))
    return [row[1] for row in sorted(rows)]


def pinning(values, feature=Feature("x"), summary=None):  # noqa: B008
    """A model in which each of these doubles has a leaf to itself, and gaps reach leaf 0."""
    edges = sorted({float(edge) for value in values for edge in (value, np.nextafter(value, np.inf))})
    nodes = [IsMissing(0), Leaf()]
    nodes += [node for edge in edges for node in (Line(0, threshold=edge), Leaf())]
    model = model_of(Schema((feature,)), Tree([*nodes, Leaf()]))
    return replace(model, statistics=replace(model.statistics, columns=(summary,))) if summary else model


def text(value):
    return "NULL" if value is None else f"'{value}'"


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("integer", [0, -7, 41, 2**53 + 1, 2**62 + 513]),
        ("small", [0, -7, 41]),
        ("decimal", [Decimal(d) for d in ("0.1", "-1250.505", "0.007", "987654321.123", "4.35", "1.118")]),
        (
            "wide decimal",
            [
                Decimal(d)
                for d in (
                    "0.1",
                    "-1250.505",
                    "1.118",
                    "4.35",
                    "77.123456789",
                    "1.14",
                    "98765.4321",
                    "123456.789",
                    "33.33",
                    "8.87",
                    "1234567.89",
                )
            ],
        ),
        ("float", [0.5, -3.25, float(np.float32(0.1))]),
    ],
)
def test_a_number_of_any_type_becomes_the_same_double(database, kind, values):
    if kind == "float" and database.printed_single_type:  # Its driver gives 0.1.
        values = [float(str(np.float32(value))) for value in values]
    model = pinning([float(value) for value in values])
    as_text = database.engine == "clickhouse"  # It would read a bare decimal as a double.
    literals = [text(value) if as_text else str(value) for value in values]
    assert (
        leaves_in(database, model, kind, [*literals, "NULL"]) == model.apply({"x": [*values, None]}).tolist()
    )


def read_for_training(database, kind, literals):
    """A column as `train` gets it, and as the engine counts it."""
    with typed_table(database, kind, literals), ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "only_read", lambda: None)
        table = SqlTable(database, "typed")
        typed = read_training(Bounded(table, "typed", 10**9, 0, stack), "id")
        is_number = isinstance(typed.columns.by_name.get("x"), np.ndarray)
        return typed, table.totals(None, [Number("x") if is_number else Month("x")])[0].keys[0].tolist()


def test_training_gets_the_numbers_that_the_engine_computes_with(database):
    kinds = {"float": ["0.1", "0.7", "1234567", "12345.67"]}
    kinds |= (
        {"BIT(1)": ["b'0'", "b'1'", "b'1'"]} if database.engine in ("postgresql", "mysql", "mariadb") else {}
    )
    for kind, literals in kinds.items():
        typed, computed = read_for_training(database, kind, literals)
        assert np.unique(typed.columns.by_name["x"]).tolist() == computed


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMPTZ"])
def test_an_infinite_date_is_a_date(reach, engine, kind):
    days = [f"CAST('{day}' AS {kind})" for day in ("infinity", "2024-01-15", "-infinity")]
    with pytest.raises(DataError, match="'x': dates"):
        read_for_training(reach(engine), kind, days)


def test_verify_sees_sql_that_reads_32_bit_floats_otherwise_than_their_driver(database, monkeypatch):
    model, engine = pinning([0.7]), database.engine
    trial = ExportTrial(made := probes(model), len(made))
    assert trial.fresh(engine, Outputs(model), database).status == "passed"
    if database.printed_single_type:
        monkeypatch.setitem(
            DIALECTS,
            engine,
            replace(
                DIALECTS[engine],
                number="NULLIF({0} + 0e0, 'NaN')" if engine == "postgresql" else "({0} + 0e0)",
            ),
        )
        found = trial.fresh(engine, Outputs(model), database)
        assert (found.status, found.note) == ("failed", "It differs on columns of 32-bit floats.")


def test_numbers_stored_as_text_are_read_and_blanks_are_never_zero(database):
    model = pinning(
        [0, 5, 10, -2.5, 1500, 0.1], Feature("x", missing_numbers=(-999.0,), missing_texts=("NA", "99"))
    )
    cells = [
        "5",
        "10",
        "0",
        "-2.5",
        "1.5e3",
        "0.1",
        " 5 ",
        "+5",
        "",
        "  ",
        "NA",
        "NaN",
        "-999",
        "-999.0",
        "99",
        None,
    ]
    expected = model.apply({"x": cells}).tolist()
    assert expected[8:] == [0] * 8
    assert leaves_in(database, model, "text", [*map(text, cells), "'12 kg'"]) == [*expected, 0]


def test_a_yes_or_no_feature_may_be_boolean_whole_or_text(database):
    model = pinning([0, 1], summary=ColumnSummary(0, 0.0, 1.0, 0.5, whole=True))
    expected = model.apply({"x": [True, False, None]}).tolist()
    assert leaves_in(database, model, "boolean", ["TRUE", "FALSE", "NULL"]) == expected
    assert leaves_in(database, model, "integer", ["1", "0", "NULL"]) == expected
    assert leaves_in(database, model, "text", ["'True'", "'false'", "''"]) == expected


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("integer", [1, 3, 2**60 + 1, 4, -999]),
        ("double", [1.0, 2.5, 3.0, 4.0, -999.0]),
        ("decimal", [Decimal("1.000"), Decimal("2.500"), Decimal("7.000")]),
        ("boolean", [True, False]),
        ("text", ["1", "1.0", "2.5", "2.50"]),
    ],
)
def test_levels_stored_as_numbers_match_as_in_python(database, kind, values):
    model = leaf_for_each_level(Feature("x", ("0", "1", "2.5", "3", str(2**60 + 1)), missing_texts=("-999",)))
    literals = [text(value) if kind == "text" else str(value) for value in values]
    expected = model.tree.apply(
        np.array([[model.schema[0].encode_value(value)] for value in [*values, None]])
    )
    assert leaves_in(database, model, kind, [*literals, "NULL"]) == expected.tolist()


def test_nan_is_a_missing_level(database):
    model, columns = leaf_for_each_level(Feature("x", ("1", "2"))), {"x": np.array([2, np.nan, np.nan, 5])}
    sql = to_sql(model, dialect=database.engine, table=SCRATCH_TABLE)
    assert database.query_rows(sql, columns)["leaf"].tolist() == [2, 0, 0, 3]


def test_any_usual_spelling_of_yes_and_no_scores_a_boolean_column(database):
    spellings = [("Yes", "No"), ("Y", "N"), ("t", "f"), ("ON", "OFF"), ("TRUE", "FALSE"), ("Y",)]
    models = [leaf_for_each_level(Feature("x", levels)) for levels in spellings]
    cases = ", ".join(
        f"{to_sql(model, dialect=database.engine, form='expression')} AS c{at}"
        for at, model in enumerate(models)
    )
    with typed_table(database, "boolean", ["TRUE", "FALSE", "NULL"]):
        found = database.execute(f"SELECT id, {cases} FROM typed")[1]
    assert sorted(map(list, found)) == [[at, *[leaf] * len(models)] for at, leaf in enumerate([1, 2, 0])]


def test_the_padding_of_char_is_no_part_of_a_level(database, tmp_path):
    model, cells = (
        leaf_for_each_level(Feature("x", ("a", "bc d", "1", "A"))),
        ["'a'", "'bc d'", "'1'", "'b'", "''"],
    )
    if database.engine == "spark":  # Only a real table pads.
        database.execute(f"CREATE TABLE padded (id INT, x CHAR(6)) USING parquet LOCATION '{tmp_path}'")
        database.execute(
            f"INSERT INTO padded VALUES {', '.join(f'({at}, {x})' for at, x in enumerate(cells))}"
        )
        rows = database.execute(to_sql(model, dialect="spark", table="padded", keep=["id", "x"]))[1]
        assert [row[1:3] for row in sorted(rows)] == [
            (x[1:-1].ljust(6), leaf) for x, leaf in zip(cells, [1, 2, 3, 5, 0], strict=True)
        ]
    else:
        assert leaves_in(database, model, "CHAR(6)", cells) == [1, 2, 3, 5, 0]


def test_text_compares_as_in_python_under_any_collation(database):
    if database.engine == "postgresql":
        database.execute(
            "CREATE COLLATION lax (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    folding = leaf_for_each_level(Feature("x", ("e", "é", "É", "ss", "ß")))
    keeping_apart = leaf_for_each_level(Feature("x", ("e", "E", "ss", "ß")))
    cells = [*map(text, ["e", "E", "é", "É", "e ", "ss", "ß", "", None])]
    for kind in LAX_TEXT[database.engine]:
        assert leaves_in(database, folding, kind, cells) == [1, 1, 2, 3, 1, 4, 5, 0, 0], kind
        assert leaves_in(database, keeping_apart, kind, cells) == [1, 2, 5, 5, 5, 3, 4, 0, 0], kind
