"""A frame's columns are found by their names, and keep what their types say."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from bitao import BitaoWarning, BivariateTreeClassifier
from bitao.columns import warn_if_misaligned

VALUES = np.random.default_rng(0).random((90, 3))
Y = VALUES[:, 0] > 0.5
THIRDS = np.arange(90) % 3


def fit(X, y=Y, **arguments):
    return BivariateTreeClassifier(algorithm="cart", alpha=0, max_leaves=4, n_jobs=1, **arguments).fit(X, y)


@pytest.mark.parametrize(
    "labels",
    [
        pd.MultiIndex.from_tuples([("pay", 1), ("pay", 2), ("age", 1)]),
        *([0, 1, 2], [2, 0, 1], [1, 2, 3], [0.5, 1.5, 2.5], ["a", 1, None], [b"a", b"b", b"c"]),
        pd.date_range("2020", periods=3),
    ],
    ids=str,
)
def test_labels_of_any_type_are_names(labels):
    X = pd.DataFrame(VALUES, columns=labels)
    estimator = fit(X)
    tables = [X.iloc[:, order] for order in ([0, 1, 2], [2, 1, 0], [1, 2, 0])]
    for table in [*tables, *(one[:3] for one in tables), VALUES]:
        assert_array_equal(estimator.predict(table), Y[: len(table)])
        assert_array_equal(estimator.model_.predict(table), Y[: len(table)])


def test_labels_that_only_count_are_positions_unless_they_are_all_the_models_names():
    model = fit(pd.DataFrame(VALUES, columns=[1, 2, 3])).model_
    assert_array_equal(model.predict(pd.DataFrame(VALUES)), Y)
    assert_array_equal(model.predict(pd.DataFrame(np.c_[1 - Y, VALUES])), Y)


def test_a_model_fitted_on_an_array_knows_its_own_names_and_else_counts():
    estimator = fit(VALUES)
    for table in (
        pd.DataFrame(VALUES[:, ::-1], columns=["x2", "x1", "x0"]),
        pd.DataFrame(VALUES, columns=["x1", "x2", "x3"]),
        pd.DataFrame(VALUES, columns=[1, 2, 3]),
    ):
        assert_array_equal(estimator.predict(table), Y)


def test_records_and_record_arrays_go_by_name():
    model = fit([dict(enumerate(row, 5)) for row in VALUES.tolist()]).model_
    assert_array_equal(model.predict([{6: 0, 5: value} for value in VALUES[:, 0]]), Y)
    assert_array_equal(model.predict(np.rec.fromarrays(VALUES.T[::-1], names="7,6,5")), Y)


@pytest.mark.parametrize(
    ("first", "second", "warns"),
    [
        ([2, 0, 1], [0, 1, 2], True),
        ([5, 9, 7], [4, 8, 6], True),
        ([5, 9, 7], [0, 1, 2], False),
        ("abc", "abc", False),
    ],
)
def test_indexes_that_pair_the_rows_otherwise_are_pointed_out(first, second, warns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_if_misaligned(X=pd.DataFrame(index=list(first)), weight=None, y=pd.Series(0, list(second)))
    assert len(caught) == warns


ORDER = ["slow", "steady", "brisk", "quick"]
PACES = np.array(ORDER)[np.array([0, 1, 3])[THIRDS]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame({"pace": pd.Categorical(PACES, ORDER, ordered=True)}),
        lambda: {"pace": pd.Categorical(PACES, ORDER, ordered=True)},
        lambda: pl.DataFrame({"pace": pl.Series(PACES, dtype=pl.Enum(ORDER))}),
        lambda: pa.table({"pace": pd.Categorical(PACES, ORDER, ordered=True)}),
        lambda: pa.table({"pace": pd.Categorical(PACES, ORDER, ordered=True)}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
)
def test_an_ordered_category_keeps_its_order(make):
    (feature,) = fit(make(), THIRDS == 2).model_.schema
    assert (feature.ordered, list(feature.levels)) == (True, ORDER)


@pytest.mark.parametrize("as_type", [lambda bands: bands, lambda bands: bands.astype("interval[float64]")])
def test_intervals_are_ordered_levels(as_type):
    bands = pd.cut(pd.Series(np.where(THIRDS == 1, np.nan, VALUES[:, 0] * 20)), [-1, 3, 10, 20])
    model = fit(pd.DataFrame({"band": as_type(bands)}), Y & (THIRDS != 1)).model_
    assert model.schema[0].ordered
    with warnings.catch_warnings(action="ignore"):
        asked = [pd.Interval(10, 20), pd.Interval(10.0, 20.0), "(10, 20]", pd.Interval(3, 10)]
        assert model.encode({"band": asked}).ravel().tolist() == [2, 2, 2, 1]


@pytest.mark.parametrize("trained", [np.float32, np.float64])
@pytest.mark.parametrize("scored", [np.float32, np.float64])
@pytest.mark.filterwarnings("ignore:Every leaf")
def test_single_floats_match_the_decimals_of_their_codes(trained, scored):
    X = pd.DataFrame(
        {"v": np.array([-999.9, 99_999_999, 1])[THIRDS], "rate": np.array([0.1, 0.2, 0.3])[THIRDS]}
    )
    schema = fit(
        X.astype(trained), missing_values={"v": [-999.9, 99_999_999]}, categorical_features=["rate"]
    ).model_.schema
    assert schema[1].levels == ("0.1", "0.2", "0.3")
    assert_array_equal(schema.encode(X[:3].astype(scored)), [[np.nan, 0], [np.nan, 1], [1, 2]])
    assert (float(np.float32(-999.9)) in schema[0].missing_numbers) == (trained is np.float32)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_long_codes_are_levels_but_nanoseconds_are_numbers(make):
    columns = {"card": (2**62 + THIRDS).tolist(), "x": (10**18 + 7777 * np.arange(90) ** 2 + 1).tolist()}
    with pytest.warns(BitaoWarning) as caught:
        estimator = fit(make(columns), THIRDS == 1)
    assert "'card' has whole numbers too long" in str(caught[0].message)
    assert [feature.is_numeric for feature in estimator.model_.schema] == [False, True]
    assert_array_equal(estimator.predict(make(columns)), THIRDS == 1)


def test_python_too_hears_of_a_column_that_is_not_what_it_seems():
    X = {"age": np.array(["18-24", "25-64", "65+"])[THIRDS]}
    with pytest.warns(BitaoWarning, match="'age' has levels with an order.* ordinal_features"):
        fit(X, THIRDS == 1)
