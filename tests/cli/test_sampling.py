"""`bitao train` on a database's table, and on more rows than `--memory` holds."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from bitao import load
from support.cli import bitao

N = 12_000
QUICK = ("--algorithm", "cart", "--alpha", 0, "--max-leaves", 4, "--holdout", 0, "--jobs", 1, "-o", "m.json")
DATABASE = ("--database", "sqlite:///t.db", "--table", "loans")
rng = np.random.default_rng(0)
X, JOB = rng.random(N).round(4), rng.choice(["fixed", "free"], N)
FRAME = pd.DataFrame(
    {
        "x": X,
        "z": np.where(rng.random(N) < 0.1, np.nan, rng.random(N).round(4)),
        "job": JOB,
        "y": np.where(rng.random(N) < 0.3 * (X > 0.9) * (JOB == "free"), "bad", "good"),
    }
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, form):
    if form == "database":
        with closing(sqlite3.connect("t.db")) as connection:
            frame.to_sql("loans", connection, index=False)
        return DATABASE
    if form == "folder":
        frame.assign(part=np.arange(len(frame)) * 2 // len(frame)).to_parquet("t", partition_cols=["part"])
        return "t", "--drop", "part"
    getattr(frame, f"to_{form}")(f"t.{form}", index=False)
    return (f"t.{form}",)


def train(*arguments):
    run = bitao("train", *arguments, "--target", "y", *QUICK)
    assert run.code == 0, run.err
    return load("m.json"), run


@pytest.mark.parametrize("form", ["csv", "parquet", "folder", "database"])
def test_tests_come_from_a_sample_with_every_rare_event_and_counts_from_all_rows(form):
    source = saved(FRAME, form)
    model, run = train(*source, "--memory", "1MB")
    assert "12,000 rows" in run.err
    assert 1500 < model.provenance["training"]["sampled_rows"] < 2500
    counts = pd.crosstab(model.apply(FRAME), FRAME["y"]).to_numpy()
    assert model.statistics.class_rows[model.tree.leaf_nodes].tolist() == counts.tolist()
    assert {"x", "job"} <= set(model.used_features)
    assert sorted(model.statistics.columns[2].level_rows) == sorted(FRAME["job"].value_counts())
    z = model.statistics.columns[1]
    assert (z.missing, z.minimum, z.maximum) == (FRAME["z"].isna().sum(), FRAME["z"].min(), FRAME["z"].max())
    assert train(*source, "--memory", "1MB")[0].fingerprint == model.fingerprint


@pytest.mark.parametrize("form", ["csv", "database"])
def test_stored_statistics_are_those_of_all_labelled_rows(form):
    frame = FRAME.assign(y=FRAME["y"].mask(np.arange(N) % 4 == 0), z=FRAME["z"].mask(np.arange(N) == 4, 99.0))
    model, run = train(*saved(frame, form), "--memory", "1MB")
    z, found = frame["z"][frame["y"].notna()], model.statistics.columns[1]
    assert (found.missing, found.maximum, found.decimals) == (z.isna().sum(), z.max(), 4)
    assert found.std == pytest.approx(z.std(ddof=0))
    assert list(found.bin_rows) == np.bincount(np.digitize(z.dropna(), found.cuts)).tolist()
    assert (run.err.count("Skipped"), "Skipped 3,000 rows" in run.err, "9,000 rows, 3" in run.out) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("kind", [("--max-leaves", 3, "--alpha", 0), ("--scorecard", "--max-tests", 2)])
def test_the_model_that_was_scored_has_the_counts_of_all_rows(kind):
    flags = (
        "--target",
        "y",
        "--memory",
        "1MB",
        "--no-refit",
        "--holdout",
        0.3,
        "--no-baselines",
        "--jobs",
        1,
    )
    assert bitao("train", *saved(FRAME, "csv"), *flags, *kind, "-o", "m.json").code == 0
    assert load("m.json").statistics.class_rows[0].tolist() == FRAME["y"].value_counts().sort_index().tolist()
    assert bitao("monitor", "m.json", "t.csv", "--fail-on-drift").code == 0


@pytest.mark.parametrize("form", ["csv", pytest.param("database", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("loss", "middle"), [("squared", np.mean), ("absolute", np.median)])
def test_a_sample_of_whole_amounts_has_the_tables_level(form, loss, middle):
    y = np.random.default_rng(1).exponential(100, N).round()
    source = saved(FRAME.assign(y=y), form)
    flags = "--memory 1MB --no-refit --holdout 0.2 --no-baselines --no-denoise --max-leaves 2 --jobs 1"
    run = bitao("train", *source, "--target", "y", "--loss", loss, *flags.split(), "-o", "m.json")
    assert run.code == 0, run.err
    assert load("m.json").predict(FRAME).mean() == pytest.approx(middle(y), rel=0.1)
    assert load("m.json").statistics.rows[0] == N


def test_a_survival_scorecard_that_was_scored_keeps_its_curves():
    source = saved(FRAME.assign(days=np.arange(N) % 50 + 1), "csv")
    flags = "--scorecard --duration days --event bad --memory 1MB --no-refit --holdout 0.3 --no-baselines"
    assert bitao("train", *source, "--target", "y", *flags.split(), "--jobs", 1, "-o", "m.json").code == 0
    assert load("m.json").statistics.survival.at_horizon.at_risk[0] > N / 3


def test_the_least_leaf_counts_rows_of_the_whole_table():
    model, _ = train(*saved(FRAME, "csv"), "--memory", "1MB", "--min-samples-leaf", 1500)
    rows = np.bincount(model.apply(FRAME))
    assert (len(rows) > 1, rows.min() >= 1500, model.history.arguments["min_samples_leaf"]) == (
        True,
        True,
        1500,
    )


def test_a_cut_off_keeps_its_sensitivity_on_all_rows():
    model, _ = train(*saved(FRAME, "csv"), "--memory", "1MB", "--event", "bad", "--min-sensitivity", 0.8)
    flagged = model.predict(FRAME) == "bad"
    assert flagged[FRAME["y"] == "bad"].mean() >= 0.8 > flagged.mean()
    assert model.history.training.cutoff.value == model.target.cutoff


def test_long_text_counts_against_the_memory():
    frame = FRAME[:4000].assign(notes=[f"note {row} " * 300 for row in range(4000)])
    assert (
        "Drawing a sample"
        not in train(*saved(frame, "database"), "--memory", "20MB", "--drop", "notes")[1].err
    )
    assert "Drawing a sample" in train(*DATABASE, "--memory", "20MB")[1].err


@pytest.mark.slow
def test_a_model_works_on_the_wide_table_with_odd_names_that_it_came_from():
    frame = pd.DataFrame(rng.random((60, 400)).round(2)).add_suffix(" ")
    model, _ = train(*saved(frame.assign(y=np.where(frame["7 "] > 0.5, "bad", "good")), "database"))
    assert model.used_features == ["7 "]
    assert bitao("refit", "m.json", *DATABASE, "-o", "n.json").code == 0


def test_a_table_that_fits_gives_the_model_of_its_file():
    frame = FRAME[:3000]
    assert train(*saved(frame, "database"))[0].fingerprint == train(*saved(frame, "csv"))[0].fingerprint


def test_all_rows_are_read_as_the_sample_was():
    y = np.where(np.arange(N) % 50, 10 * X, -9)
    frame = FRAME.assign(x=[f"${1000 * x:,.2f}" for x in X + 1], y=y, w=np.arange(N) % 3 + 0.5)
    model, _ = train(*saved(frame, "csv"), "--memory", "1MB", "--missing", "y=-9", "--weight", "w")
    assert (model.used_features, model.statistics.rows[0]) == (["x"], (y != -9).sum())
    assert model.statistics.mean[0] == pytest.approx(y[y != -9].mean())


def test_a_class_of_one_row_is_not_lost():
    frame = FRAME.assign(y=np.where(np.arange(N) == 77, 2, X > 0.5))
    assert train(*saved(frame, "parquet"), "--memory", "1MB")[0].classes == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("t.csv", "--memory", "2"), "a size with its unit"),
        (("t.csv", "--memory", "1MB"), "'z', row 9001: expected a number"),
        (("t.csv", *DATABASE), "one of them"),
        (DATABASE[:2], "go together"),
        ((*DATABASE[:3], "absent"), "absent"),
        ((*DATABASE, "--drop", "jbo"), "Did you mean 'job'"),
    ],
)
def test_mistakes_get_one_message_and_leave_no_file(arguments, message, tmp_path):
    saved(FRAME.assign(z=FRAME["z"].astype(object).mask(np.arange(N) == 9000, "lots")), "csv")
    saved(FRAME[:50], "database")
    run = bitao("train", *arguments, "--target", "y", *QUICK)
    assert (run.code, run.err.count("Error:")) == (1, 1)
    assert message in run.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.csv", "t.db"]
