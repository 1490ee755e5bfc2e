"""Totals and samples from a table that stays in its database, against the same rows in memory."""

import json
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import duckdb
import numpy as np
import pandas as pd
import pytest

from bitao import BitaoError, BitaoWarning, evaluate, monitor
from bitao.compiler.engines.base import SCRATCH_TABLE
from bitao.compiler.engines.databases import connect
from bitao.compiler.engines.table import SqlTable, open_table
from bitao.data.databases.dataset import TableDataset
from bitao.data.databases.totals import BinNumber, Encoded, LeafNumber, Month, Number, PerLeaf, Value
from bitao.data.files import read_training
from bitao.data.files.large import Bounded
from bitao.evaluation.evaluation import evaluate_dataset
from bitao.evaluation.monitoring import monitor_table
from support.cli import bitao
from support.servers import PASSWORD
from support.trees import MIXED, decoded, random_encoded, random_model, random_scorecard

MODEL, CARD = random_model(0, 12, cases=0.3), random_scorecard(0, 4)
RANDOM = np.random.default_rng(0)
ENCODED = random_encoded(RANDOM, MIXED, 600)
ROWS = decoded(MIXED, ENCODED) | {
    "target": RANDOM.choice(["bad", "good"], 600).astype(object),
    'it\'s "odd"': RANDOM.choice(np.array(["a", "A", "a ", None], object), 600),
    "w": np.where(RANDOM.random(600) < 0.1, np.nan, RANDOM.integers(0, 5, 600) / 2),
    "id": np.arange(600.0),
}


@contextmanager
def stored(database, rows=ROWS):
    """The rows as a table. The shared connection has to go on writing, so it is not made read-only."""
    with database.holding(rows), pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "only_read", lambda: None)
        yield SqlTable(database, SCRATCH_TABLE)


def same(found, expected):
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(same(found[key], expected[key]) for key in expected)
    if isinstance(expected, list | tuple):
        return len(found) == len(expected) and all(map(same, found, expected))
    return found == (pytest.approx(expected) if isinstance(expected, float) else expected)


def test_totals_are_those_of_the_rows(database):
    w, leaves, worth = ROWS["w"], MODEL.tree.apply(ENCODED), tuple(np.arange(13) / 4)
    term = (abs(Number("w") - PerLeaf(worth)) ** 1.5 + (Number("id") / Number("w")).log()).floor() * -2
    with np.errstate(all="ignore"):
        values = np.floor(abs(w - leaves / 4) ** 1.5 + np.log(ROWS["id"] / w)) * -2
    keys = {
        Value('it\'s "odd"'): ROWS['it\'s "odd"'],
        LeafNumber(): leaves,
        Encoded(2): ENCODED[:, 2],
        BinNumber(Encoded(0), (-5.0, 0.0, 1.5)): np.where(
            np.isnan(ENCODED[:, 0]), np.nan, np.digitize(ENCODED[:, 0], (-5, 0, 1.5))
        ),
        BinNumber(Number("w"), ()): w * 0,
    }
    by, *others = keys
    groupings = [*([by, key] for key in others), [others[2], by, others[0]]]
    with stored(database) as table:
        assert (table.columns["w"], table.columns["job"]) == ("number", "text")
        found = table.totals(MODEL, *groupings, sums={"t": term}, ranges={"t": term})
    for cells, grouping in zip(found, groupings, strict=True):
        grouped = pd.Series(np.where(np.isfinite(values), values, np.nan)).groupby(
            [keys[key] for key in grouping], dropna=False
        )
        assert cells.rows.tolist() == grouped.size().tolist()
        for at, key in enumerate(cells.keys):
            assert [None if pd.isna(v) else v for v in key] == [
                None if pd.isna(v[at]) else v[at] for v in grouped.size().index
            ]
        np.testing.assert_allclose(cells.sums["t"], grouped.sum(min_count=1))
        np.testing.assert_array_equal([cells.least["t"], cells.most["t"]], [grouped.min(), grouped.max()])


def test_monitor_and_evaluate_equal_those_of_the_rows_with_spellings_mended(database):
    rows = ROWS | {"job": np.where(np.arange(600) % 9, ROWS["job"], " Part Time")}
    with (
        stored(database, rows) as table,
        pytest.warns(BitaoWarning, match="corrected the spelling in 67 rows"),
    ):
        found = (
            monitor_table(MODEL, table, by="stage"),
            evaluate_dataset(CARD, TableDataset.for_model(CARD, table, target="target")),
        )
    with pytest.warns(BitaoWarning):
        expected = monitor(MODEL, rows, by="stage"), evaluate(CARD, rows, rows["target"])
    assert same(found[0].to_dict(), expected[0].to_dict())
    assert same(found[1].to_dict()["measures"], expected[1].to_dict()["measures"])


def test_a_sample_is_seeded_and_keeps_each_share(database):
    def drawn(seed):
        batches = list(table.draw(["id", "target", "w"], 0.25, seed=seed, by="target", shares={"bad": 1.0}))
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    with stored(database) as table:
        first, again, other = drawn(1), drawn(1), drawn(2)
    assert first["id"].tolist() == again["id"].tolist() != other["id"].tolist()
    np.testing.assert_array_equal(first["w"], ROWS["w"][first["id"].astype(int)])
    assert (first["target"] == "bad").sum() == (ROWS["target"] == "bad").sum()
    assert 50 < (first["target"] == "good").sum() < 105


def test_a_thinned_class_keeps_its_weight_whatever_its_type(database, tmp_path):
    own = {"sqlite": "TEXT", "clickhouse": "Int64", "spark": "DECIMAL(3, 1)", "duckdb": "DECIMAL(3, 1)"}
    label = f"CAST(CASE WHEN id < 60 THEN 1.1 ELSE 0.1 END AS {own.get(database.engine, 'CHAR(8)')})"
    kind = "VIEW" if database.engine == "spark" else "TABLE"
    with stored(database, {"id": np.arange(6000.0)}), ExitStack() as stack:
        if database.engine == "clickhouse":  # As every server did before version 25.8.
            database.connection.set_client_setting("output_format_json_quote_64bit_integers", 1)
        database.execute(f"CREATE TEMPORARY {kind} labelled AS SELECT id, {label} AS y FROM {SCRATCH_TABLE}")
        stack.callback(database.execute, f"DROP {kind} labelled")
        if database.engine == "clickhouse":
            stack.callback(
                database.connection.set_client_setting, "output_format_json_quote_64bit_integers", 0
            )
        with pytest.warns(BitaoWarning, match="Drawing a sample"):
            typed = read_training(
                Bounded(SqlTable(database, "labelled"), "t", 10**5, 0, stack), "y", use=["id"]
            )
    assert typed.columns.n_rows < 3000
    assert min(typed.class_rows.values()) == pytest.approx(60, rel=0.1)


def test_any_number_of_totals_can_be_asked_for(database):
    terms = {str(n): Number("id") + n for n in range(700)}
    with stored(database) as table:
        (found,) = table.totals(None, [Value("target")], sums=terms, ranges=terms)
    assert [found.most[name].max() for name in terms] == list(range(599, 1299))
    assert found.sums["699"].sum() == 600 * 699 + ROWS["id"].sum()


def test_dates_count_by_month(database):
    kind = "TEXT" if database.engine == "sqlite" else "DATE"
    days = " UNION ALL ".join(
        f"SELECT CAST('2026-{day}' AS {kind}) AS day" for day in ("01-31", "02-01", "02-28")
    )
    what = "VIEW" if database.engine == "spark" else "TABLE"
    database.execute(f"CREATE TEMPORARY {what} days AS {days}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "only_read", lambda: None)
        table = SqlTable(database, "days")
    (cells,) = table.totals(None, [Month("day")])
    assert table.columns == {"day": kind.lower()}
    assert (cells.keys[0].tolist(), cells.rows.tolist()) == (["2026-01", "2026-02"], [1, 2])


def test_what_is_not_there_is_named(database, capfd):
    with stored(database, {"Income": np.zeros(0), "debts": np.zeros(0)}) as table:
        with pytest.raises(BitaoError, match=r"has no column 'debt'\. Did you mean 'debts'"):
            table.totals(MODEL, [Encoded(1)])
        assert table.totals(None, [], sums={"x": Number("debts")})[0].rows.tolist() == []
        with pytest.raises(BitaoError, match=r"(Cannot read|no table) x'; DROP in \w+") as refusal:
            SqlTable(database, ["x'; DROP"])
    assert "\n" not in str(refusal.value)
    assert capfd.readouterr().err == ""


def test_text_that_is_no_number_is_refused_and_not_taken_for_a_gap():
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE t AS SELECT unnest(['1.5', 'NA', 'n/a', '', '-999']) AS income")
        with open_table(connection, "t") as table:
            assert table.totals(MODEL, [Encoded(0)])[0].rows.tolist() == [1, 4]
        connection.execute("INSERT INTO t VALUES ('1,200')")
        with (
            open_table(connection, "t") as table,
            pytest.raises(BitaoError, match="'income' of t holds '1,200'"),
        ):
            table.totals(MODEL, [Encoded(0)])


def test_the_command_gives_from_a_database_what_it_gives_from_a_file(tmp_path):
    frame, paths = pd.DataFrame(ROWS), [tmp_path / name for name in ("card.json", "rows.csv", "rows.db")]
    CARD.save(paths[0])
    frame.to_csv(paths[1], index=False)
    with closing(sqlite3.connect(paths[2])) as connection:
        frame.to_sql("my rows", connection)
    sources = [paths[1]], ["--database", f"sqlite:///{paths[2]}", "--table", "my rows"]
    from_file, from_table = (
        json.loads(bitao("monitor", paths[0], *source, "--format", "json").out) for source in sources
    )
    assert same(from_table, from_file)


@pytest.mark.parametrize("engine", ["postgresql", "mysql", "mariadb"])
def test_a_server_is_only_read_and_each_failure_gets_one_message(engine, reach, request):
    admin, is_postgresql = connect(engine, reach(engine).url), engine == "postgresql"
    request.addfinalizer(admin.close)
    guest = "guest" if is_postgresql else "guest@'127.0.0.1'"
    for statement in (
        "CREATE TABLE secret AS SELECT 1 AS x",
        "CREATE TABLE shown AS SELECT 1 AS x, 2 AS y",
        f"CREATE USER {guest} {'PASSWORD' if is_postgresql else 'IDENTIFIED BY'} '{PASSWORD}'",
        f"GRANT SELECT (x) ON shown TO {guest}",
    ):
        admin.execute(statement)
    admin.connection.commit()
    url = admin.url.text.replace("tester", "guest")
    with (
        pytest.raises(BitaoError, match=r"Cannot read secret in .*denied") as no_rights,
        open_table(url, "secret") as table,
    ):
        table.totals(None, [Value("x")])
    with open_table(url, "shown") as table:
        assert table.totals(None, [Value("x")])[0].keys[0].tolist() == [1]
        own = table._database.execute(
            "SELECT pg_backend_pid()" if is_postgresql else "SELECT CONNECTION_ID()"
        )[1][0][0]
        admin.execute(f"SELECT pg_terminate_backend({own}, 5000)" if is_postgresql else f"KILL {own}")
        with pytest.raises(BitaoError, match="Cannot read shown in") as lost:
            table.totals(None, [Value("x")])
    assert PASSWORD[:4] not in f"{no_rights.value} {lost.value}"
    with open_table(admin.url.text, "shown") as table, pytest.raises(Exception, match=r"(?i)read.only"):
        table._database.execute("DELETE FROM shown")
