"""`bitao evaluate` and `bitao monitor`, on a file and on the same rows in a database."""

import json
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

from support.cli import bitao
from support.figures import labelled, numbers, rated, timed
from support.trees import MIXED, decoded, random_model, random_scorecard


def of_tree(classes):
    model = random_model(0, 6, classes=classes)
    encoded, y = labelled(model, 500)
    return model, encoded, {"target": np.array(classes)[y] if classes else y}, []


def of_card(classes):
    _, encoded, outcomes, _ = of_tree(classes)
    return random_scorecard(0, 3, classes=classes), encoded, outcomes, []


def of_empty_card():
    _, encoded, outcomes, _ = of_tree(None)
    return random_scorecard(0, 0, classes=None), encoded, outcomes, []


def of_rates(loss):
    model, encoded, y, exposure = rated(loss, 500)
    return model, encoded, {"target": y, "years": exposure}, ["--exposure", "years"]


def of_times():
    model, encoded, seen, time = timed(500, 1)
    return model, encoded, {"target": 1 * seen, "days": time}, ["--duration", "days"]


CASES = {
    "two classes": lambda: of_tree(("bad", "good")),
    "three classes": lambda: of_tree(("a", "b", "c")),
    "numbers": lambda: of_tree(None),
    "scorecard": lambda: of_card(("bad", "good")),
    "scorecard of numbers": lambda: of_card(None),
    "scorecard without a split": of_empty_card,
    "counts": lambda: of_rates("poisson"),
    "amounts": lambda: of_rates("tweedie"),
    "times": of_times,
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Saves a model, and its rows as a file and in two databases."""
    monkeypatch.chdir(tmp_path)

    def store(model, encoded, outcomes):
        row = np.arange(len(encoded))
        sides = {
            "w": row % 4 * 0.5,
            "client": row // 5,
            "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(row % 80, "D"),
        }
        frame = pd.DataFrame(decoded(MIXED, encoded) | outcomes | sides).infer_objects()
        frame["day"], frame["the 'side'"] = (
            frame["day"].dt.date,
            np.array(["x", "X ", "y", None, "y"])[row % 5],
        )
        model.save("m.json")
        frame.to_csv("rows.csv", index=False)
        with duckdb.connect("rows.duckdb") as connection:
            connection.execute("CREATE TABLE loans AS SELECT * FROM frame")
        connection = sqlite3.connect("rows.db")
        frame.astype({"day": str}).to_sql("loans", connection, index=False)
        connection.close()
        return frame

    return store


def figures(*arguments):
    run = bitao(*arguments, "--format", "json")
    assert run.code == 0, run.err
    return numbers(json.loads(run.out))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_a_database_gives_what_a_file_does(case, stored):
    *parts, flags = CASES[case]()
    stored(*parts)
    for url, command, *own in (
        ("duckdb:///rows.duckdb", "evaluate", *flags, "--weight", "w", "--by", "day"),
        ("sqlite:///rows.db", "evaluate", *flags, "--group", "client", "--by", "the 'side'"),
        ("duckdb:///rows.duckdb", "monitor", "--by", "the 'side'"),
        ("sqlite:///rows.db", "monitor", "--by", "day"),
    ):
        in_file = figures(command, "m.json", "rows.csv", *own)
        in_database = figures(command, "m.json", "--database", url, "--table", "loans", *own)
        assert in_database == in_file | {
            k: pytest.approx(v, 1e-6, 1e-9) for k, v in in_file.items() if type(v) is float
        }
    text = bitao("evaluate", "m.json", "rows.csv", *flags, "--by", "day").out
    assert "by day" in text
    assert "2025-03" in text


def test_a_tables_bad_rows_are_named(stored):
    model, encoded, outcomes, _ = of_tree(("bad", "good"))
    stored(model, encoded, {"target": [None, *outcomes["target"][1:]], "minus": np.arange(500) - 3})
    command = "evaluate", "m.json", "--database", "sqlite:///rows.db", "--table", "loans"
    assert "Skipped 1 row without a value for 'target'" in bitao(*command).err
    assert "2 rows with a missing or negative 'minus'" in bitao(*command, "--weight", "minus").err
    assert "is not a class of 'target'" in bitao(*command, "--target", "job").err


def test_monitor_needs_no_labels_and_fails_only_when_asked(stored, tmp_path):
    model, encoded, _, _ = rated("poisson", 500)
    frame = stored(model, encoded, {})
    steady = bitao("monitor", "m.json", "rows.csv", "--fail-on-drift")
    assert (steady.code, steady.out[:18]) == (0, "No drift was found")
    name = model.used_features[0]
    frame.assign(**{name: frame[name].mask(frame["day"].astype(str) >= "2025-03")}).to_csv(
        "rows.csv", index=False
    )
    command = "monitor", "m.json", "rows.csv", "--by", "day"
    assert f"largest in '2025-03'. What moved there: missing values in {name}" in " ".join(
        bitao(*command).out.split()
    )
    assert [
        bitao(*command, "-o", "d.html").code,
        bitao(*command, "-o", "d.json", "--fail-on-drift").code,
    ] == [0, 1]
    assert json.loads((tmp_path / "d.json").read_text())["drifted"] is True
    assert "<svg" in (tmp_path / "d.html").read_text()
    assert "this command reads it" in bitao(*command, "-o", "m.json").err
