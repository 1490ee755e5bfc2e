"""Python trains on a file or a table as the command line does."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from bitao import (
    BitaoError,
    BitaoWarning,
    BivariateSurvivalTree,
    BivariateTreeClassifier,
    BivariateTreeRegressor,
    ScorecardClassifier,
    load,
)
from bitao.trainer import open_data, train, train_path
from support.cli import bitao

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")

SMALL = {"denoise": False, "random_state": 0, "n_jobs": 1}
TREE = SMALL | {"alpha": 0.0, "max_leaves": 3}
TREE_FLAGS = ("--alpha", 0, "--max-leaves", 3)


def rows(n):
    rng = np.random.default_rng(0)
    x, years = rng.random(n).round(3), rng.integers(1, 9, n) / 2
    claims = rng.poisson(years * np.where(x > 0.6, 0.5, 0.05))
    z = np.where(rng.random(n) < 0.1, -999, rng.integers(0, 50, n))
    return pd.DataFrame(
        {"x": x, "z": z, "years": years, "claims": claims, "y": np.where(claims, "bad", "ok")}
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows(400).to_csv("t.csv", index=False, sep=";")


@pytest.mark.parametrize(
    ("estimator", "columns", "flags"),
    [
        (BivariateTreeClassifier(**TREE), {"target": "y"}, TREE_FLAGS),
        (ScorecardClassifier(max_tests=3, **SMALL), {"target": "y"}, ("--scorecard", "--max-tests", 3)),
        (
            BivariateTreeRegressor(loss="poisson", **TREE),
            {"target": "claims", "exposure": "years"},
            TREE_FLAGS,
        ),
        (
            BivariateSurvivalTree(pos_label="bad", **TREE),
            {"target": "y", "duration": "years"},
            (*TREE_FLAGS, "--event", "bad"),
        ),
    ],
    ids=["tree", "scorecard", "rates", "survival"],
)
def test_python_makes_the_model_that_the_command_does(estimator, columns, flags):
    leak = "claims" if columns["target"] == "y" else "y"
    named = [part for role, name in columns.items() for part in (f"--{role}", name)]
    shared = ("--drop", leak, "--missing", "z=-999", "--no-denoise", "--jobs", 1, "--no-baselines")
    bitao("train", "t.csv", *named, *flags, *shared, "--test", "t.csv", "-o", "m.json")
    with open_data("t.csv", **columns, drop=[leak], missing={"z": [-999]}, delimiter=";") as data:
        model = train(estimator, data, test="t.csv", baselines=False).model
    saved = load("m.json")
    assert model.fingerprint == saved.fingerprint
    assert model.schema[1].missing_numbers == (-999,)
    assert (model.history.training, model.history.skipped) == (saved.history.training, saved.history.skipped)
    assert model.history.scores == saved.history.scores != ()
    assert not hasattr(estimator, "model_")


def test_a_table_larger_than_memory_gets_the_counts_of_all_its_rows():
    whole, estimator = rows(6000), BivariateTreeClassifier(**TREE)
    with closing(sqlite3.connect("t.db")) as database:
        whole.to_sql("loans", database, index=False)
    with (
        pytest.warns(BitaoWarning, match="do not fit"),
        open_data("sqlite:///t.db", "y", table="loans", drop=["claims"], memory="1MB") as data,
    ):
        models = train(estimator, data, holdout=0).model, train_path(estimator, data).best.model
    for model in models:
        assert model.history.training.sampled_rows < 3000
        counted = model.statistics.rows[model.tree.leaf_nodes]
        np.testing.assert_array_equal(counted, np.bincount(model.apply(whole)))


def test_a_weighted_sample_is_scored_on_a_test_file_without_weights():
    rows(6000).to_csv("large.csv", index=False)
    with open_data("large.csv", "y", drop=["claims"], memory="1MB") as data:
        assert "weight" in data.sides
        score = train(BivariateTreeClassifier(**TREE), data, test="t.csv", baselines=False).evaluation
    assert (score.rows, score.weighted) == (400, False)


def test_an_estimator_refuses_columns_and_outcomes_of_another_kind():
    with open_data("t.csv", "y", duration="years") as data, pytest.raises(BitaoError, match="duration needs"):
        train(BivariateTreeClassifier(), data)
    frame = rows(50)
    values = BivariateTreeRegressor().dataset(frame[["x"]], frame.claims)
    with pytest.raises(BitaoError, match="another kind of outcome"):
        BivariateTreeClassifier().fit_dataset(values)


def test_a_part_of_a_dataset_is_fitted_as_those_rows_alone_are():
    frame, estimator = rows(400), BivariateTreeClassifier(**TREE)
    X, y = frame[["x", "z"]], frame.claims.clip(upper=2)
    kept = (y != 1).to_numpy()
    alone = estimator.fit(X[kept], y[kept]).model_
    part = estimator.fit_dataset(estimator.dataset(X, y).take(kept)).model_
    assert (part.classes, part.fingerprint) == ([0, 2], alone.fingerprint)
