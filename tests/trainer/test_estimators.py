"""The estimators as scikit-learn citizens, and what they refuse."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bitao
import bitao.compiler
from bitao import BitaoError, BitaoWarning, BivariateTreeClassifier, BivariateTreeRegressor
from support.tables import applicants, slanted, smooth

SMALL = {"max_leaves": 6, "alpha": 0, "algorithm": "cart", "random_state": 0}


@pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
@parametrize_with_checks([BivariateTreeClassifier(), BivariateTreeRegressor()])
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipelines_grid_search_pickle_and_files(tmp_path):
    X, y = slanted(0)
    pipeline = make_pipeline(StandardScaler(), BivariateTreeClassifier(alpha=0, denoise=False))
    search = GridSearchCV(pipeline, {"bivariatetreeclassifier__max_leaves": [2, 4]}, cv=3).fit(X, y)
    fitted = search.best_estimator_[-1]
    assert fitted.max_leaves == 4
    assert pickle.loads(pickle.dumps(fitted)).model_.fingerprint == fitted.model_.fingerprint
    fitted.model_.save(tmp_path / "model.json")
    assert (bitao.load(tmp_path / "model.json").predict_proba(X) == fitted.predict_proba(X)).all()


def test_importances_and_decision_path():
    X, y = slanted(0, 2000, noise=0)
    fitted = BivariateTreeClassifier(**SMALL | {"max_leaves": 4, "algorithm": "tao"}).fit(X, y)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert fitted.feature_importances_[4] == 0
    assert (fitted.decision_path(X).toarray().sum(axis=0) == fitted.model_.statistics.rows).all()


def test_every_kind_of_frame_gives_the_same_model():
    X, y = applicants(0)
    X["owner"] = X["age"] > 40
    lists = {
        name: [None if value != value else value for value in column.tolist()] for name, column in X.items()
    }
    tables = [
        X,
        pd.DataFrame(X),
        pd.DataFrame(X).convert_dtypes(),
        pd.DataFrame(X).astype({"job": "category"}),
        pl.DataFrame(lists),
        pl.DataFrame(lists).cast({"job": pl.Categorical}),
        pa.table(lists),
        pd.DataFrame(lists).to_dict("records"),
    ]
    assert len({BivariateTreeClassifier(**SMALL).fit(table, y).model_.fingerprint for table in tables}) == 1


def test_spellings_become_one_level_unless_asked_not_to():
    X, y = {"answer": ["yes", "Yes ", "yes", "no", "NO", "no"] * 5}, [1, 1, 1, 0, 0, 0] * 5
    with pytest.warns(BitaoWarning, match="'yes' and 'Yes '"):
        model = BivariateTreeClassifier(**SMALL).fit(X, y).model_
    assert model.schema[0].levels == ("no", "yes")
    assert model.predict({"answer": ["YES", "No", "Yes "]}).tolist() == [1, 0, 1]
    assert len(BivariateTreeClassifier(fold_levels=False, **SMALL).fit(X, y).model_.schema[0].levels) == 4


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_targets_unit_does_not_matter(scale):
    (X, y), (fresh, truth) = smooth(0, 800), smooth(1, 3000)
    scores = [
        BivariateTreeRegressor(random_state=0).fit(X, y * s).score(fresh, truth * s) for s in (1, scale)
    ]
    assert scores[0] > 0.9
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_leaves": 0}, "max_leaves must be a whole number from 1"),
        ({"n_orientations": 10**12}, "n_orientations must be at most 3,600"),
        ({"alpha": -1}, "alpha must be 'auto' or a number"),
        ({"loss": "squared"}, "loss must be 'auto' or 'zero_one' or 'log'"),
        ({"pos_label": "bda"}, "'bda' is not a class"),
        ({"cutoff": 0.2, "min_sensitivity": 0.9}, "not both"),
        ({"monotonic_cst": {"incom": 1}}, "Did you mean 'income'"),
        ({"monotonic_cst": {"job": 1}}, "'job' is a text column"),
        ({"monotonic_cst": {"amount": 1, 0: -1}}, "both to increase and to decrease"),
        ({"pairs": [("amount", "job")], "pair_levels": False}, "'job' is a text column"),
        ({"ratios": [("amount", "job")]}, "only numbers can form a ratio"),
        ({"denoise": "yes"}, "denoise must be 'auto', True or False"),
        ({"pairs": [("amount", "price")], "unpaired": ["price"]}, "both in a pair and unpaired"),
        ({"ordinal_features": {"job": ["fixed", "freelance"]}}, "'part time' is not in its order"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(BitaoError, match=message):
        BivariateTreeClassifier(**arguments).fit(*applicants(0, 200))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ({"x": []}, [], "The table is empty"),
        ({"x": [1, 2]}, ["a", "a"], "one class only"),
        ({"x": [1, np.inf]}, [0, 1], "'x', row 2: infinity"),
        (np.array([[1.0], [-np.inf]]), [0, 1], "'x0', row 2: infinity"),
        ({"x": [1, 2, 3]}, ["a", None, "b"], "Row 2 has no usable value"),
        ({"x": [1, 2, 3]}, ["a", np.nan, "b"], "Row 2 has no usable value"),
        ({"x": [1.5, 2.5, "oops"]}, [0, 1, 1], "row 3 holds the text 'oops' among numbers"),
    ],
)
def test_a_wrong_table_is_named(X, y, message):
    with pytest.raises(BitaoError, match=message):
        BivariateTreeClassifier().fit(X, y)


def test_a_job_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(BitaoError, match=r"would need about [\d,.]+ GiB"):
        BivariateTreeClassifier().fit({f"x{n}": np.broadcast_to(0.0, 10**9) for n in range(1000)}, [0])


def test_an_identifier_gets_a_warning():
    X, y = applicants(0, 300)
    with pytest.warns(BitaoWarning, match="'id' differs in nearly every row"):
        BivariateTreeClassifier(**SMALL).fit(X | {"id": [f"L{row}" for row in range(300)]}, y)


def test_a_fitted_estimator_stands_for_its_model():
    X, y = applicants(0, 300)
    fitted = BivariateTreeClassifier(**SMALL).fit(X, y)
    assert bitao.compiler.to_sql(fitted) == bitao.compiler.to_sql(fitted.model_)
    assert bitao.evaluate(fitted, X, y).rows == 300
    with pytest.raises(BitaoError, match="a fitted estimator"):
        bitao.compiler.to_c(BivariateTreeClassifier())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_prices_and_values_give_a_tree():
    X, y = smooth(0, 60)
    assert BivariateTreeRegressor(alpha=1e308).fit(X, y * 1e149).model_.n_leaves == 1
    for scale in (1e-200, 1e200, 4e307):
        taught = BivariateTreeRegressor(teacher=Ridge(), **SMALL).fit(X * scale, y * 1e149)
        assert taught.score(X * scale, y * 1e149) > 0.5


@pytest.mark.filterwarnings("ignore:Every leaf")
def test_a_wrapper_that_recodes_the_classes_is_named():
    X, y = slanted(0, 40)

    def vote(classes, event):
        VotingClassifier([("tree", BivariateTreeClassifier(pos_label=event, **SMALL))]).fit(
            X, np.array(classes)[y]
        )

    for classes, event in ((["bad", "good"], "bad"), ([1, 2], 2)):
        with pytest.raises(BitaoError, match="recodes the classes as 0 and 1"):
            vote(classes, event)
    with pytest.warns(BitaoWarning, match="pos_label='1' is text"):
        vote(["1", "2"], "1")
