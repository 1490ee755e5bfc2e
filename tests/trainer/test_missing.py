"""What training makes of missing values: stand-ins, sides of their own, and splits on their absence."""

import numpy as np
import pandas as pd
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor, ScorecardClassifier
from bitao.explanation.effects import violations
from bitao.model.splits import Cases, IsMissing
from bitao.trainer import edit

NAN = np.nan


def tree(X, y, **arguments):
    return BivariateTreeClassifier(alpha=0, random_state=0, n_jobs=1, **arguments).fit(X, y)


def ages_and_scores(rng, n=2000):
    X = pd.DataFrame({"age": rng.uniform(20, 95, n).round(), "score": rng.uniform(0, 4, n).round(1)})
    return X, (X.age + 5 * X.score > 70).to_numpy()


def stand_ins(model, node=0):
    split = model.tree.nodes[node]
    return {model.schema.names[f]: one for f, one in zip(split.features, split.stand_ins, strict=True)}


@pytest.mark.parametrize("share", [0, 0.15])
def test_the_known_value_of_a_line_decides(share):
    X, y = ages_and_scores(rng := np.random.default_rng(0))
    model = tree(X.mask(rng.random(X.shape) < share), y, max_leaves=2).model_
    assert model.predict({"age": [25, 55, 65, 92], "score": [NAN] * 4}).tolist() == [False, False, True, True]
    assert stand_ins(model)["score"] == pytest.approx(2, abs=0.4)
    question, *rest = model.rules().format("tree").splitlines()
    assert ("[missing" in question) == (share > 0)
    assert ("score = 2" in " ".join(rest[-2:]) and "seldom or never" in " ".join(rest)) == (share == 0)


def test_the_known_value_of_a_split_by_cases_decides():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"home": rng.choice(["own", "rent"], 2000, p=[0.7, 0.3]), "age": rng.integers(18, 70, 2000)}
    )
    model = tree(X, X.age >= np.where(X.home == "own", 30, 55), max_leaves=2).model_
    assert isinstance(model.tree.nodes[0], Cases)
    rows = {"home": [None, None, "boat", "own", "rent"], "age": [25, 40, 40, NAN, NAN]}
    assert model.predict(rows).tolist() == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("node", "typed", "expected"),
    [
        (0, "age + 5*score < 71", {"age": "kept", "score": "kept"}),
        (0, "age + 5*score < 71 [missing score = 3]", {"age": "kept", "score": 3}),
        (0, "age + 5*score < 71 or missing", {"age": None, "score": None}),
        (1, "age < 30 or score < 1, with neither missing", {"age": None, "score": None}),
        (1, "age + 10*score < 60", {"age": pytest.approx(40, abs=3), "score": pytest.approx(2, abs=0.4)}),
        (1, "age < 55 and score < 1", {"age": pytest.approx(37, abs=17), "score": pytest.approx(2, abs=1)}),
    ],
)
def test_a_typed_pair_has_stand_ins_unless_it_says_where_missing_values_go(node, typed, expected):
    X, y = ages_and_scores(np.random.default_rng(0))
    model = tree(X, y, max_leaves=2).model_
    kept = {name: stand_ins(model)[name] for name, one in expected.items() if one == "kept"}
    assert stand_ins(edit(model, X, y, split={node: typed}).model, node) == expected | kept


def test_many_rows_that_clearly_differ_keep_a_side_of_their_own():
    X, y = ages_and_scores(rng := np.random.default_rng(0))
    lacks = rng.random(len(X)) < 0.03
    X = X.assign(score=X.score * 2)
    y = (X.age + 8 * X.score > 90) | lacks
    model = tree(X.assign(score=X.score.mask(lacks)), y, max_leaves=2).model_
    assert stand_ins(model)["score"] is None
    assert model.predict({"age": [25, NAN, NAN], "score": [NAN, 0, 8]}).tolist() == [True, False, True]
    assert "or score is missing" in model.rules().format("tree")


@pytest.mark.parametrize("make", [BivariateTreeClassifier, ScorecardClassifier])
@pytest.mark.parametrize("n_missing", [1, 5])
def test_a_handful_of_labels_makes_no_rule(make, n_missing):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 100, 1500).round(), "z": rng.normal(size=1500).round(2)})
    y = rng.random(len(X)) < np.where(X.x > 80, 0.65, 0.05)
    X.loc[: n_missing - 1, "x"], y[:n_missing] = NAN, True
    model = make(random_state=0, n_jobs=1).fit(X, y).model_
    assert model.predict_proba({"x": [NAN], "z": [0]})[0, 1] < 0.25


def test_a_split_that_is_about_missing_values_says_so():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"value": rng.lognormal(11, 0.5, 3000).round(), "dti": rng.normal(34, 6, 3000).round(1)})
    X = X.mask(rng.random(X.shape) < [0.05, 0.2])
    y = rng.random(len(X)) < np.where(X.isna().any(axis=1) | (X.dti >= 43), 0.8, 0.05)
    model = BivariateTreeClassifier(random_state=0, n_jobs=1).fit(X, y).model_
    splits = [node for node in model.tree.nodes if node.features]
    assert IsMissing(0) in splits
    assert all(len(split.features) == 1 for split in splits)


@pytest.mark.parametrize("make", [BivariateTreeClassifier, ScorecardClassifier])
def test_without_learning_from_them_missing_values_are_no_evidence(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"test": rng.normal(size=1500).round(2), "age": rng.integers(20, 90, 1500)})
    X["ward"] = rng.choice(["a", "b", "c"], len(X))
    lacks = rng.random(len(X)) < 0.3
    y = rng.random(len(X)) < 0.05 + 0.5 * lacks + 0.3 * (X.age > 60)
    blanked = X.assign(test=X.test.mask(lacks), ward=X.ward.mask(lacks))

    def rise(**arguments):
        fitted = make(random_state=0, n_jobs=1, **arguments).fit(blanked, y)
        assert fitted.model_.statistics.columns[0].missing == lacks.sum()
        with_values, without = (fitted.predict_proba(rows)[lacks, 1].mean() for rows in (X, blanked))
        return without - with_values

    assert rise() > 0.4
    assert abs(rise(learn_missing=False)) < 0.03


def test_a_direction_holds_where_another_column_is_missing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3)).round(2)
    y = X[:, 0] + np.abs(X[:, 1] + X[:, 0]) - X[:, 2] * X[:, 1] + rng.normal(0, 0.3, len(X))
    fitted = BivariateTreeRegressor(max_leaves=10, alpha=0, monotonic_cst=[1, 0, 0], random_state=0).fit(X, y)
    assert fitted.model_.has_stand_ins
    assert not violations(fitted.model_)
    for others in np.where(rng.random((60, 2)) < 0.5, NAN, X[:60, 1:]):
        rising = np.column_stack([np.linspace(-4, 4, 200), np.tile(others, (200, 1))])
        assert (np.diff(fitted.predict(rising)) >= 0).all()
