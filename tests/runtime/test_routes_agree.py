"""A value gets the same leaf from Python, a request, a file and an export."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from bitao import BitaoWarning
from bitao.compiler import to_sql, verify
from bitao.data.files import read_for_model
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, LevelSet
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.runtime import create_app
from support.trees import model_of


def two_levels_apart(levels):
    """Leaves 0 and 1 are for the first two levels, and leaf 2 is for all else."""
    first, second = (LevelSet(0, levels=(code,)) for code in (0, 1))
    return model_of(Schema((Feature("x", levels),)), Tree([first, Leaf(), second, Leaf(), Leaf()]))


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (("Yes", "No"), [0, 1, 2]),
        (("no", "yes", "maybe"), [1, 0, 2]),
        (("TRUE", "FALSE"), [0, 1, 2]),
        (("false", "true", "unknown"), [1, 0, 2]),
        (("t", "f"), [0, 1, 2]),
        (("1", "0"), [0, 1, 2]),
        (("t", "f", "s"), [2, 2, 2]),
    ],
)
def test_words_that_a_loader_made_booleans_keep_their_levels(tmp_path, levels, expected):
    model, frame = two_levels_apart(levels), pl.DataFrame({"x": [True, False, None]})
    assert_routes_agree(tmp_path, model, frame, expected)
    frame.write_parquet(tmp_path / "rows.parquet")
    assert model.apply(read_for_model(tmp_path / "rows.parquet", model).columns).tolist() == expected


@pytest.mark.parametrize(
    ("levels", "values", "expected"),
    [
        (("01", "02"), [1, 2, 3, None], [0, 1, 2, 2]),
        (("1.50", "2.00"), [1.5, 2.0, 1.0], [0, 1, 2]),
        (("01", "1"), [1], [1]),
        (("01", "001"), [1], [2]),
    ],
)
def test_codes_that_a_loader_made_numbers_keep_their_levels(tmp_path, levels, values, expected):
    assert_routes_agree(tmp_path, two_levels_apart(levels), pl.DataFrame({"x": values}), expected)


def assert_routes_agree(tmp_path, model, frame, expected):
    records, values = frame.to_dicts(), frame["x"].to_list()
    model.save(tmp_path / "m.json")
    client = create_app(tmp_path / "m.json").test_client()
    tensor = {"name": "x", "datatype": "FP64", "shape": [len(values)], "data": values}

    v1 = client.post("/v1/models/m:predict", json=records).json["predictions"]
    v2 = client.post("/v2/models/m/infer", json={"inputs": [tensor], "outputs": [{"name": "leaf"}]}).json
    with duckdb.connect() as database:
        database.register("data", frame.to_arrow())
        from_sql = [row[0] for row in database.sql(to_sql(model)).fetchall()]
    found = {
        "records": model.apply(records),
        "polars": model.apply(frame),
        "pandas": model.apply(pd.DataFrame({"x": pd.array(values)})),
        "floats": model.apply(np.array(values, float)[:, None]),
        "explain": [model.explain(record, counterfactuals=0).leaf for record in records],
        "v1": [answer["leaf"] for answer in v1],
        "v2": v2["outputs"][0]["data"],
        "sql": from_sql,
    }
    assert {route: list(leaves) for route, leaves in found.items()} == dict.fromkeys(found, expected)
    assert verify(model, frame, targets=["onnx", "sqlite"]).passed


def test_python_reads_other_spellings_of_yes_and_warns():
    model, X = two_levels_apart(("yes", "no")), {"x": ["1", "true", True, "yes"]}
    with pytest.warns(BitaoWarning, match="corrected the spelling"):
        assert model.apply(X).tolist() == [0, 0, 0, 0]
    assert [model.schema[0].encode_value(value) for value in X["x"]] == [-1, -1, 0, 0]


def test_labels_that_a_loader_made_booleans_keep_their_classes():
    assert Target("y", ("no", "yes"), 1).encode([True, False]).tolist() == [1, 0]


def test_a_long_code_given_as_a_decimal_keeps_its_digits():
    model = two_levels_apart((str(2**60 + 1), "2.5"))
    assert model.apply({"x": [Decimal(2**60 + 1), Decimal("2.50"), Decimal(2**60)]}).tolist() == [0, 1, 2]
