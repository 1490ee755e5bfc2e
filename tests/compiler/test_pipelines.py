"""Our estimators in skl2onnx, alone and at the end of a pipeline, on onnxruntime."""

from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

import bitao
from bitao.compiler import register_skl2onnx
from support.trees import numeric_schema, random_encoded, random_model

register_skl2onnx()

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)).round(2)
SIGNAL = X[:, 0] - X[:, 1] + 0.3 * RNG.normal(size=300)
X[::9, 1] = np.nan
LABELS = np.where(SIGNAL > 0, "bad", "good")
FOLLOW_UP = np.rec.fromarrays([RNG.random(300) < 0.8, np.exp(-SIGNAL)], names="event,time")
ESTIMATORS = [name for name in bitao.__all__ if hasattr(getattr(bitao, name), "fit")]


def small(name, **options):
    size = {"max_tests": 4} if "Scorecard" in name else {"max_leaves": 4}
    return getattr(bitao, name)(random_state=0, n_jobs=1, **size, **options)


@cache
def pipeline(name):
    y = FOLLOW_UP if "Survival" in name else LABELS if "Classifier" in name else SIGNAL
    return make_pipeline(SimpleImputer(strategy="constant", fill_value=0.5), small(name)).fit(X, y)


def outputs(estimator, rows, **options):
    graph = skl2onnx.to_onnx(estimator, rows[:1], **options)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feeds = (
        {name: rows[[name]].to_numpy() for name in rows} if isinstance(rows, pd.DataFrame) else {"X": rows}
    )
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pipeline_gives_its_own_predictions(name, dtype):
    fitted, rows = pipeline(name), X.astype(dtype)
    if dtype == np.float64:  # onnxruntime's Imputer takes only single floats.
        fitted, rows = make_pipeline(FunctionTransformer().fit(X), fitted[-1]), X
    if "Classifier" not in name:
        ((output, found),) = outputs(fitted, rows).items()
        assert (output, found.dtype) == ("variable", dtype)
        assert found.tolist() == fitted.predict(rows).astype(dtype)[:, None].tolist()
        return
    found = outputs(fitted, rows, options={"zipmap": False})
    assert found["label"].tolist() == fitted.predict(rows).tolist()
    assert found["probabilities"].tolist() == fitted.predict_proba(rows).astype(dtype).tolist()


def test_doubles_work_with_the_default_options():
    fitted = pipeline("BivariateTreeClassifier")[-1]
    zipped = outputs(fitted, X)
    assert zipped["output_label"].tolist() == fitted.predict(X).tolist()
    risks = [by_class["bad"] for by_class in zipped["output_probability"]]
    assert risks == fitted.predict_proba(X)[:, 0].astype(np.float32).tolist()


def test_the_usual_options():
    fitted, rows = pipeline("BivariateTreeClassifier")[-1], X.astype(np.float32)
    zipped = outputs(fitted, rows)
    assert zipped["output_label"].tolist() == fitted.predict(rows).tolist()
    assert zipped["output_probability"][0] == pytest.approx(
        dict(zip(fitted.classes_, fitted.predict_proba(rows)[0], strict=True))
    )
    assert list(outputs(fitted, rows, options={"zipmap": "columns"})) == ["output_label", "sbad", "sgood"]
    found = outputs(
        fitted, rows, options={"zipmap": False, "nocl": True, "decision_leaf": True}, target_opset=13
    )
    assert found["label"].tolist() == (fitted.predict(rows) == "good").tolist()
    assert found["decision_leaf"].ravel().tolist() == fitted.apply(rows).tolist()
    assert outputs(fitted, rows, options={"zipmap": False, "output_class_labels": True})[
        "class_labels"
    ].tolist() == ["bad", "good"]
    with pytest.raises(bitao.BitaoError, match="target_opset of 13"):
        outputs(fitted, rows, target_opset=11)


@pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
@pytest.mark.parametrize("opset", [15, 20])
def test_levels_come_as_text_or_from_an_encoder(opset):
    frame = pd.DataFrame({"x": X[:, 0], "home": RNG.choice(["own", "rent", "other"], 300).astype(object)})
    y, options = (
        (frame["home"] == "own") & (frame["x"] > 0),
        {"options": {"zipmap": False}, "target_opset": opset},
    )
    alone = small("BivariateTreeClassifier").fit(frame, y)
    slips = frame.assign(home=frame["home"].replace({"own": " Own", "other": "boat"}))
    assert outputs(alone, slips, **options)["label"].tolist() == alone.predict(slips).tolist() == y.tolist()
    encoder = make_column_transformer((OrdinalEncoder(), ["home"]), ("passthrough", ["x"]))
    encoded = make_pipeline(encoder, small("BivariateTreeClassifier", categorical_features=[0])).fit(frame, y)
    rows = frame.astype({"x": np.float32})
    assert outputs(encoded, rows, **options)["label"].tolist() == encoded.predict(rows).tolist() == y.tolist()


def test_a_tree_so_deep_that_its_walk_loops(monkeypatch):
    monkeypatch.setattr("bitao.compiler.onnx.walk._MOST_UNROLLED", 1)
    estimator, schema = small("BivariateTreeRegressor").fit(X, SIGNAL), numeric_schema(3)
    estimator.model_ = random_model(0, 150, schema, classes=None, stand_ins=0.5)
    rows = random_encoded(RNG, schema, 300)
    assert "Loop" in {node.op_type for node in skl2onnx.to_onnx(estimator, rows[:1]).graph.node}
    assert outputs(estimator, rows)["variable"].ravel().tolist() == estimator.model_.predict(rows).tolist()
