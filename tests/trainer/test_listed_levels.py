"""A model keeps, of the text that it was trained on, only what decides a prediction."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bitao
from bitao.compiler import to_c, to_onnx, to_pmml, to_sql, verify
from bitao.faces import face_of
from bitao.model.schema import Feature, Schema
from bitao.model.storage.modelfile import dumps, loads
from bitao.report import html_report
from bitao.runtime import create_app
from bitao.trainer import edit, refit, stability
from bitao.trainer.listed_levels import without_idle_levels
from support.cli import bitao as run
from support.trees import decoded, random_encoded, random_model

RNG = np.random.default_rng(0)
PERSON, X = RNG.integers(0, 150, 900), RNG.normal(size=900).round(2)
FRAME = pd.DataFrame(
    {
        "email": [f"secret{number}" for number in PERSON],
        "grade": pd.Categorical.from_codes(PERSON % 3, ["secret_c", "secret_b", "secret_a"], ordered=True),
        "x": X,
    }
)
Y = pd.Series(np.where(X > 0, "bad", "good"), name="y")
TREE = {"algorithm": "cart", "alpha": 0, "max_leaves": 2, "n_jobs": 1, "random_state": 0}


def fitted(y=Y, frame=FRAME, **sides):
    return bitao.BivariateTreeClassifier(**TREE).fit(frame, y, **sides).model_


def everything_made_of(model, tmp_path):
    model.save(tmp_path / "m.json")
    client = create_app(tmp_path / "m.json").test_client()
    served = [client.get(route).text for route in ("/", "/v1/models/m", "/v2/models/m", "/openapi.json")]
    made = dumps(model), to_c(model), to_sql(model), to_pmml(model), html_report(model, FRAME)
    return " ".join([*served, *map(str, made), str(to_onnx(model, inputs="all"))])


@pytest.mark.parametrize(
    "train",
    [
        fitted,
        lambda: bitao.BivariateTreeRegressor(max_leaves=2, n_jobs=1).path(FRAME, 1.0 * (X > 0)).best.model,
        lambda: bitao.ScorecardClassifier(max_tests=1, n_jobs=1).fit(FRAME, Y).model_,
    ],
    ids=["tree", "path", "scorecard"],
)
def test_the_levels_of_an_unused_column_are_nowhere(train, tmp_path):
    model = train()
    assert model.used_features == ["x"]
    assert "secret" not in everything_made_of(model, tmp_path)


def test_an_edit_takes_the_levels_that_it_needs_from_its_rows(tmp_path):
    model = fitted()
    found = edit(model, FRAME, Y, split={1: "email = secret7", 2: "grade in {secret_c, secret_b}"})
    assert [feature.levels for feature in found.model.schema] == [
        ("secret7",),
        tuple(FRAME["grade"].cat.categories),
        None,
    ]
    assert found.model.history.parent == model.fingerprint
    again = edit(found.model, FRAME, Y, split={3: "email = secret9"}).model
    assert set(again.schema[0].levels) == {"secret7", "secret9"}
    assert (again.apply(FRAME) == 1).tolist() == ((PERSON == 9) & (X <= 0)).tolist()
    assert (again.apply(FRAME) == 1).any()


def test_other_verbs_read_an_unused_column_without_a_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (model := fitted()).save("m.json")
    with warnings.catch_warnings(action="error"):
        assert "secret" not in dumps(refit(model, FRAME, Y).model)
        assert (
            stability(bitao.BivariateTreeClassifier(**TREE), FRAME, Y, n_resamples=2, model=model).rows == 900
        )
    FRAME.assign(y=Y).to_csv("t.csv", index=False)
    for command in ("refit -o n.json", "stability --resamples 2", "monitor --fail-on-drift"):
        verb, *flags = command.split()
        done = run(verb, "m.json", "t.csv", *flags)
        assert (done.code, "secret" in done.err + done.out) == (0, False)


@pytest.mark.parametrize("weight", [None, 1.5 + PERSON % 2])
def test_a_used_column_lists_only_the_rare_levels_that_decide(weight, tmp_path):
    y = np.where(PERSON < 20, "bad", "good")
    model = face_of(loads(dumps(fitted(y, sample_weight=weight))))
    assert set(model.schema[0].levels) == {f"secret{n}" for n in range(20)}
    with warnings.catch_warnings(action="error"):
        assert model.predict(FRAME).tolist() == y.tolist()
    assert "email not in {" in str(model.rules())
    assert not bitao.monitor(model, FRAME, sample_weight=weight).drifted
    assert verify(model, FRAME, targets=["sqlite", "onnx"]).passed


@pytest.mark.parametrize("seed", range(20))
def test_leaving_levels_out_changes_no_leaf(seed):
    many = (Feature(name, tuple(f"{name}{n}" for n in range(70))) for name in "ab")
    schema = Schema((*many, Feature("x")))
    model = random_model(seed, 3, schema, cases=0.5)
    rows = decoded(schema, random_encoded(np.random.default_rng(seed), schema, 500))
    with warnings.catch_warnings(action="ignore"):
        assert loads(dumps(without_idle_levels(model))).apply(rows).tolist() == model.apply(rows).tolist()
