"""A column of true and false is spoken of as true and false."""

import re

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bitao
from bitao.explanation.wording.parsing import parse_rule
from bitao.report import html_report
from bitao.runtime import create_app
from support.cli import bitao as run

AS_A_NUMBER = re.compile(r"arrears (?:[<>=]+|&[lg]t;=?|from|too|counts as) (?:\d|high|low)")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    income, arrears = rng.normal(100, 20, 600).round(), rng.random(600) < 0.3
    is_bad = rng.logistic(size=600) < 4 * arrears - 2 - 2 * (income > 110)
    return pd.DataFrame({"income": income, "arrears": arrears, "status": np.where(is_bad, "bad", "good")})


@pytest.fixture(scope="module", params=["tree", "scorecard"])
def model(request, rows):
    common = {"pos_label": "bad", "denoise": False, "n_jobs": 1, "random_state": 0}
    tree = bitao.BivariateTreeClassifier(alpha=0, max_leaves=3, pairs=[], **common)
    estimator = tree if request.param == "tree" else bitao.ScorecardClassifier(**common)
    return estimator.fit(rows[["income", "arrears"]], rows.status).model_


def test_rules_reasons_and_pages(model, rows):
    told = model.explain({"income": 90, "arrears": True}, reasons=2)
    texts = str(model.rules()), str(told), told.reasons[0], html_report(model, rows, rows.status)
    for text in texts:
        assert "arrears = true" in text
        assert not AS_A_NUMBER.search(text)
    (change,) = told.counterfactuals[0].changes
    assert str(change) == "arrears from true to false"
    found = bitao.monitor(model, rows.assign(arrears=True))
    assert re.search("arrears, (true|false): from", str(found))


def test_the_service(model, tmp_path):
    model.save(tmp_path / "loans.json")
    client = create_app(tmp_path / "loans.json").test_client()
    assert [one.get("boolean") for one in client.get("/v1/models/loans").json["features"]] == [None, True]
    reply = client.post("/v1/models/loans:explain", json={"instances": [{"income": 90, "arrears": "true"}]})
    (told,) = reply.json["explanations"]
    assert told["counterfactuals"][0]["changes"][0]["suggested"] is False
    assert not AS_A_NUMBER.search(reply.text)


def test_what_is_printed_can_be_typed(model):
    for text, expected in {"= true": True, "!= True": False, "= false or missing": False}.items():
        (condition,) = parse_rule(f"arrears {text}", model.schema)
        assert condition.truth(model.schema) is expected


@pytest.mark.parametrize("source", ["csv", "parquet", "table"])
def test_every_source_records_it(rows, tmp_path, source):
    rows = rows.assign(arrears=rows.arrears.astype("boolean").mask(rows.index < 5), flag=rows.index % 2)
    data = [path := tmp_path / f"rows.{source}"]
    if source == "table":
        with duckdb.connect(path) as database:
            database.from_arrow(pa.table(rows)).create("loans")
        data = ["--database", f"duckdb:///{path}", "--table", "loans"]
    else:
        getattr(rows, f"to_{source}")(path, index=False)
    quick = "--algorithm", "cart", "--alpha", 0, "--max-leaves", 2, "--holdout", 0, "--jobs", 1
    assert run("train", *data, "--target", "status", *quick, "-o", tmp_path / "m.json").code == 0
    assert [one.name for one in bitao.load(tmp_path / "m.json").schema if one.boolean] == ["arrears"]
