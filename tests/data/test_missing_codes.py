"""Codes for a missing value: noticed where they stand apart, and obeyed by every verb once declared."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import bitao
from bitao.data.files import read_training
from bitao.data.missing_codes import likely_codes
from support.cli import bitao as run

RNG = np.random.default_rng(0)
N = 400
TEMP, COUNT = RNG.normal(18, 8, N).round(1), RNG.poisson(20, N) * 1.0
SKEWED = np.exp(RNG.normal(5, 1, N)).round()
TREE = {"algorithm": "cart", "alpha": 0, "max_leaves": 3, "n_jobs": 1}


def coded(values, *codes):
    values = values.astype(float)
    for at, code in enumerate(codes):
        values[at::10] = code
    return values


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (TEMP, [-200]),
        (SKEWED, [-200]),
        (SKEWED, [-1]),
        (TEMP, [-200, 850]),
        (COUNT, [997, 998]),
        (COUNT % 5, [88]),
    ],
)
def test_far_values_that_recur_are_found(values, codes):
    assert likely_codes(coded(values, *codes)) == dict.fromkeys(codes, 40)
    assert not likely_codes(coded(values, *codes), list(map(float, codes)))


@pytest.mark.parametrize(
    "values",
    [
        TEMP,
        COUNT - 14,
        SKEWED,
        coded(SKEWED, 0),
        np.minimum(SKEWED, 500),
        np.append(TEMP, 900),
        RNG.choice([36, 60, 360], N),
        COUNT % 2,
    ],
)
def test_ordinary_columns_draw_no_note(values):
    assert not likely_codes(values)


FRAME = pd.DataFrame(
    {"temp": coded(TEMP, 5, -200), "n": coded(COUNT, 20, 21, -200), "y": coded(TEMP.round() + 30, -200)}
)
X, Y = FRAME[["temp", "n"]], FRAME["y"]


def test_python_is_told_its_own_names_and_obeys_a_code_for_every_column():
    with pytest.warns(
        bitao.BitaoWarning, match=r"'temp', 'n'.*'y' have -200.* missing_values=\{'\*': \[-200\]\}"
    ):
        bitao.BivariateTreeRegressor(**TREE).fit(X, Y)
    with pytest.warns(bitao.BitaoWarning, match="Skipped 40 rows"):
        model = bitao.BivariateTreeRegressor(**TREE, missing_values={"*": [-200]}).fit(X, Y).model_
    assert (model.statistics.rows[0], model.statistics.mean[0]) == (360, pytest.approx(Y[Y > -200].mean()))
    assert [feature.missing_numbers for feature in model.schema] == [(-200,)] * 2
    with pytest.warns(bitao.BitaoWarning, match="Skipped 40 rows"):
        assert bitao.evaluate(model, X, Y).rows == 360


def test_a_coded_class_is_no_class():
    y = pd.Series(np.where(Y > -200, Y > 48, -9), name="y")
    with pytest.warns(bitao.BitaoWarning):
        assert bitao.BivariateTreeClassifier(**TREE, missing_values={"y": -9}).fit(X, y).model_.classes == [
            0,
            1,
        ]


@pytest.mark.parametrize("y", [Y, np.where(Y > -200, Y > 48, -200)], ids=["values", "classes"])
def test_every_command_skips_the_rows_whose_target_was_declared_missing(y, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.assign(y=y).to_csv("t.csv", index=False)
    with closing(sqlite3.connect("t.db")) as connection:
        FRAME.assign(y=y).to_sql("t", connection, index=False)
    train = [
        "train",
        "t.csv",
        "--target",
        "y",
        "--algorithm",
        "cart",
        "--alpha",
        "0",
        "--max-leaves",
        "3",
        "--holdout",
        "0",
        "-o",
        "m.json",
    ]
    assert "--missing '*=-200'" in run(*train).err
    assert "--missing" not in run(*train, "--missing", "*=-200").err
    for source in (["t.csv"], ["--database", "sqlite:///t.db", "--table", "t"]):
        assert json.loads(run("evaluate", "m.json", *source, "--format", "json").out)["rows"] == 360


@pytest.mark.parametrize("role", ["weight", "duration"])
@pytest.mark.parametrize("column", ["*", "side"])
def test_a_declared_code_is_no_weight_or_duration(role, column):
    with pytest.raises(bitao.DataError, match=f"row 2: the {role} is a code for a missing value"):
        read_training(b"x,side,y\n1,2,0\n2,999,1\n3,4,0\n", "y", missing={column: ["999"]}, **{role: "side"})
