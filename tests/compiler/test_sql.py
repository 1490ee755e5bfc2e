"""The forms of a query, its names, its limits, and the dialects that are not run."""

import math
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import sqlglot

from bitao import BitaoError
from bitao.compiler import to_sql
from bitao.compiler.engines.databases import ENGINES, SCRATCH_TABLE
from bitao.compiler.lowering import Chain, chained
from bitao.compiler.program import Program
from bitao.compiler.sql.columns import quoted
from bitao.compiler.sql.dialects import DIALECTS
from bitao.compiler.sql.literals import ratio_double
from bitao.compiler.sql.trees import Expressions
from bitao.compiler.verification.comparing import expected_outputs
from bitao.compiler.verification.exports import artefact_of
from bitao.explanation.outputs import Outputs
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, Line
from bitao.model.tree import Tree
from support.exports import (
    AWKWARD_LEVELS,
    AWKWARD_SCHEMA,
    assert_agrees,
    assert_passed,
    leaf_for_each_level,
    trial_of,
)
from support.trees import model_of, numeric_schema, random_model, random_scorecard

NOT_RUN = {
    "sqlserver": "tsql",
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "oracle": "oracle",
}


def with_names(*names):
    return random_model(0, 20, Schema(tuple(map(Feature, names))))


def balanced(depth):
    def nodes(depth):
        return (
            [Line(0, threshold=float(depth), missing_left=True), *nodes(depth - 1) * 2] if depth else [Leaf()]
        )

    return model_of(Schema((Feature("x", missing_numbers=(-9.0,)),)), Tree(nodes(depth)))


def test_the_dialects_marked_as_run_are_those_with_an_engine():
    assert {name for name, dialect in DIALECTS.items() if dialect.is_run} == set(ENGINES)
    assert set(DIALECTS) - set(ENGINES) == set(NOT_RUN)


@pytest.mark.filterwarnings("ignore:.*corrected the spelling")
def test_kept_columns_come_first_and_untouched(database):
    model = random_model(0, 20)
    rows = trial_of(model).sample[:50]
    income = np.full(50, -999.0)
    sql = to_sql(
        model, dialect=database.engine, table=SCRATCH_TABLE, keep=["id", "income"], rule=True, reasons=1
    )
    columns = rows.given | {"id": np.arange(50.0), "income": income}
    answers = database.query_rows(sql, columns)
    assert list(answers) == ["id", "income", "leaf", "prediction", "p_bad", "p_good", "rule", "reason_1"]
    assert answers["income"].tolist() == income.tolist()
    assert answers["leaf"].tolist() == model.apply(columns).tolist()


def test_a_view_over_a_table_in_another_schema(database):
    model = random_model(3, 40, Schema((Feature("x"), Feature("y"), Feature("é", AWKWARD_LEVELS))))
    sample, engine = trial_of(model).sample, database.engine
    # Spark keeps tables in files, and has one schema for what lasts only a session.
    schema = "global_temp" if engine == "spark" else "my risk"
    table, view = (f"{quoted(database.dialect, schema)}.{name}" for name in ("loans", "scored"))
    if engine == "spark":
        create, view = "CREATE GLOBAL TEMPORARY VIEW loans", "scored"
    else:
        kind = "DATABASE" if engine == "clickhouse" else "SCHEMA"
        name = quoted(database.dialect, schema)
        database.execute(f"ATTACH ':memory:' AS {name}" if engine == "sqlite" else f"CREATE {kind} {name}")
        create = f"CREATE TABLE {table}" + " ENGINE = Memory" * (engine == "clickhouse")
    name = "scored" if engine == "spark" else f"{schema}.scored"
    sql = to_sql(model, dialect=engine, table=f"{schema}.loans", view=name, reasons=1)
    with database.holding(sample.given):
        database.execute(f"{create} AS SELECT * FROM {SCRATCH_TABLE}")
        database.execute(sql.replace("CREATE VIEW", "CREATE TEMPORARY VIEW") if engine == "spark" else sql)
        rows = database.execute(f"SELECT leaf, p_bad, reason_1 FROM {view}")[1]
    right = expected_outputs(Outputs(model, reasons=1), sample)
    expected = zip(right["leaf"], right["p_bad"], right["reason_1"], strict=True)
    assert list(map(tuple, rows)) == list(expected)


def test_a_filter_on_a_view_uses_the_tables_index():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data (id INTEGER PRIMARY KEY, a, b)")
        connection.execute(to_sql(with_names("a", "b"), dialect="sqlite", form="view", keep="id"))
        plan = connection.execute("EXPLAIN QUERY PLAN SELECT * FROM data_scored WHERE id = 7").fetchall()
    assert "USING INTEGER PRIMARY KEY" in str(plan)


def test_the_bare_expression_finds_the_leaf(database):
    model = random_model(4, 30)
    sql = to_sql(model, dialect=database.engine, form="expression").encode()
    assert_passed(trial_of(model).run("case", artefact_of(sql, model, None, "case"), database))


def test_features_may_be_named_like_outputs_and_subqueries(database, reach):
    model = with_names("leaf", "prediction", "p_bad", "x0_leaf", "inputs", "leaves", "true", "reason_1")
    assert_agrees(database.engine, reach, model, reasons=1)


def test_names_that_differ_only_in_case_work_or_are_refused(database, reach):
    model = with_names("Age", "age")
    if database.engine in ("postgresql", "clickhouse"):
        assert_agrees(database.engine, reach, model)
    else:
        with pytest.raises(BitaoError, match="both 'Age' and 'age'"):
            to_sql(model, dialect=database.engine)


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
@pytest.mark.parametrize("mode", ["NO_BACKSLASH_ESCAPES", "ANSI"])
def test_mysqls_modes_change_nothing(engine, mode, reach):
    database = reach(engine)
    database.execute(f"SET sql_mode = '{mode}', collation_connection = 'utf8mb4_unicode_ci'")
    try:
        assert_agrees(engine, reach, random_model(1, 30, AWKWARD_SCHEMA), rule=True, reasons=1)
    finally:
        database.execute("SET sql_mode = DEFAULT, NAMES utf8mb4")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (random_model(0), {"dialect": "postgress"}, "Did you mean 'postgresql'"),
        (random_model(0), {"keep": ["Leaf"]}, "both 'leaf' and 'Leaf'"),
        (random_model(0), {"keep": ["id", "id"]}, "two columns named 'id'"),
        (random_model(0), {"table": "a..b"}, "not a table's name"),
        (random_model(0), {"form": "expression", "reasons": 1}, "leaf alone"),
        (random_model(0), {"reason_codes": {"job": "Work"}}, "how many reasons to give"),
        (random_model(0, classes=("A", "a")), {}, "both 'p_A' and 'p_a'"),
        (random_model(0, classes=("a", "b", "c")), {"reasons": 1}, "more than two classes"),
        (random_model(0, classes=("a", "b\0")), {}, "cannot have the name"),
        (
            with_names("x" * 63 + "a", "x" * 63 + "b"),
            {"dialect": "postgresql"},
            "PostgreSQL cannot have both",
        ),
        (with_names("😀", "b"), {"dialect": "mysql"}, "MySQL cannot have the name '😀'"),
        (with_names("${a}", "b"), {"dialect": "spark"}, "Spark cannot have the name"),
        *(
            (with_names(f"a{sign}b", "c"), {"dialect": "bigquery"}, "BigQuery cannot have")
            for sign in "(),.*"
        ),
        (
            random_model(0, 1, Schema((Feature("x", ("a" * 300_000, "b" * 300_000)),)), missing_nodes=False),
            {"dialect": "bigquery", "view": "v", "keep": "id"},
            "characters in a view",
        ),
        (random_model(0), {"table": "{{ ref('loans') }}"}, "export to dbt"),
        (random_scorecard(0), {"rule": True}, "no one rule"),
        (balanced(10), {"dialect": "sqlserver"}, "11 levels of nested CASE, and SQL Server allows 10"),
        (
            random_model(0, 20, Schema((Feature("x", tuple(map("t{}".format, range(3000)))),))),
            {"dialect": "oracle"},
            "Oracle allows 1,000",
        ),
    ],
)
def test_what_an_engine_cannot_do_is_refused_by_name(model, options, message):
    with pytest.raises(BitaoError, match=message):
        to_sql(model, **options)


@pytest.mark.parametrize(("form", "depth"), [("select", 13), ("expression", 10)])
def test_the_deepest_nesting_that_is_allowed_runs_on_sqlite(form, depth, monkeypatch):
    def nested(depth):
        """Only the deepest path of a tree that would have thousands of leaves."""
        chain = Chain((), 1, 0)
        for nesting in range(1, depth + 1):
            chain = Chain((replace(branch, then=chain),), 0, nesting)
        monkeypatch.setattr(Program, "chains", [chain])
        return to_sql(model, dialect="sqlite", form=form)

    model = balanced(1)
    (branch,) = chained(model.tree, model.schema).branches
    with pytest.raises(BitaoError, match="SQLite allows"):
        nested(depth + 1)
    sql = nested(depth)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data AS SELECT 99 AS x")
        leaf = connection.execute(sql if form == "select" else f"SELECT\n{sql} FROM data").fetchone()[0]
    assert leaf == 1


@pytest.mark.parametrize("seed", range(5))
def test_nesting_is_logarithmic_in_the_leaves(seed):
    model = random_model(seed, 200, numeric_schema(5), lopsided=seed % 2)
    assert chained(model.tree, model.schema).nesting <= math.log2(model.n_leaves)


def test_sqlite_reads_every_constant_back_exactly():
    rng = np.random.default_rng(0)
    values = [
        5e-324,
        1.7976931348623157e308,
        2.0**53,
        *rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500),
    ]
    values += [float(f"{value:.6g}") for value in rng.normal(size=2000) * 10.0 ** rng.integers(-6, 6, 2000)]
    with closing(sqlite3.connect(":memory:")) as connection:
        assert [
            connection.execute(f"SELECT {ratio_double(float(v))}").fetchone()[0] for v in values
        ] == values


@pytest.mark.parametrize("form", ["select", "view", "expression"])
@pytest.mark.parametrize("dialect", NOT_RUN)
def test_a_dialect_that_is_not_run_parses_and_says_so(dialect, form):
    names = ("it's", "a -- b", "select", "доход", *["x]y", "*/"] * (dialect != "bigquery"))
    features = [Feature(name, missing_numbers=(-9.0,)) for name in names]
    features += [Feature("kind", AWKWARD_LEVELS), Feature("grade", ("1", "2.5"))]
    model = random_model(2, 40, Schema(tuple(features)))
    extras = {} if form == "expression" else {"keep": ["id"], "rule": True, "reasons": 2}
    sql = to_sql(model, dialect=dialect, table="risk.loans", form=form, **extras)
    assert "-- NOT RUN" in sql
    (parsed,) = sqlglot.parse(sql, read=NOT_RUN[dialect])
    assert parsed.key == {"select": "select", "view": "create", "expression": "case"}[form]
    columns = {column.name.lower() for column in parsed.find_all(sqlglot.exp.Column)}
    assert columns >= set(model.used_features)
    strings = {text.name for text in parsed.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
    assert strings >= {"it's", "a -- b; drop", "😀"}
    assert "back\\slash\\" in strings or {"back", "slash"} <= strings


@pytest.mark.parametrize("dialect", NOT_RUN)
def test_a_scorecard_parses_in_a_dialect_that_is_not_run(dialect):
    sql = to_sql(random_scorecard(0, 9), dialect=dialect, reasons=2)
    (parsed,) = sqlglot.parse(sql, read=NOT_RUN[dialect])
    names = [name.lower() for name in parsed.named_selects]
    assert names == ["points", "prediction", "p_bad", "p_good", "reason_1", "reason_2"]


def test_a_scorecards_tables_are_wrapped():
    _, _, _, *query = to_sql(random_scorecard(0, 5), dialect="duckdb").splitlines()
    assert any("'[" in line for line in query)
    assert max(map(len, query)) < 500


def test_trino_gets_no_array_longer_than_it_takes():
    parsed = sqlglot.parse_one(to_sql(random_scorecard(0, 9), dialect="trino"), "trino")
    assert max(len(array.expressions) for array in parsed.find_all(sqlglot.exp.Array)) == 254


@pytest.mark.parametrize("dialect", ["snowflake", "oracle"])
def test_lower_case_names_fold_unless_they_are_exact(dialect):
    model = with_names("income", "Debt")
    for exact, names in ((False, {"INCOME", "Debt", "LOANS"}), (True, {"income", "Debt", "loans"})):
        parsed = sqlglot.parse_one(to_sql(model, dialect=dialect, table="loans", exact_names=exact), dialect)
        stored = {column.name for column in parsed.find_all(sqlglot.exp.Column) if column.table == "source"}
        assert stored | {parsed.find(sqlglot.exp.Table).name} == names


def test_a_kind_of_condition_that_the_exports_lack_is_an_error():
    circle = SimpleNamespace(features=(0,), missing=False)
    condition = SimpleNamespace(alternatives=lambda: [[circle]])
    with pytest.raises(BitaoError, match="No export can write a condition of the kind"):
        Expressions(DIALECTS["duckdb"], numeric_schema(1), {0: "x"}).holds(condition)


def test_a_prefix_sets_the_outputs_apart_from_kept_columns(reach):
    model, database = with_names("leaf", "prediction"), reach("duckdb")
    options = {"table": SCRATCH_TABLE, "keep": ["leaf", "prediction"], "reasons": 1}
    with pytest.raises(BitaoError, match="set outputs apart with output_prefix"):
        to_sql(model, **options)
    trial, sql = trial_of(model, reasons=1), to_sql(model, output_prefix="risk ", **options)
    outputs = ["risk leaf", "risk prediction", "risk p_bad", "risk p_good", "risk reason_1"]
    assert list(database.query_rows(sql, trial.sample.given)) == ["leaf", "prediction", *outputs]
    assert_passed(trial.run("sql", artefact_of(sql.encode(), model, None, "sql")))


def test_oracle_is_never_asked_to_compare_with_the_empty_string():
    sql = to_sql(leaf_for_each_level(Feature("x", ("a", "b"), missing_texts=("?",))), dialect="oracle")
    assert "STRING_TO_RAW('?'" in sql
    assert "STRING_TO_RAW(''" not in sql
