"""However a table arrives, its values are encoded the same, or refused with their place named."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bitao.columns import TextColumn, to_columns
from bitao.errors import BitaoWarning, DataError
from bitao.model.schema import Feature, Schema
from bitao.model.target import Target

NAN = np.nan
SCHEMA = Schema(
    (
        Feature("income", missing_numbers=(-999.0,), missing_texts=("NA",)),
        Feature("children"),
        Feature("owner"),
        Feature("job", ("fixed", "None"), (("FIXED",), ()), missing_texts=("?",)),
        Feature("region", ("7", "12")),
    )
)
VALUES = {
    "region": [12, 7, None, 3, 7],
    "job": ["FIXED", "None", None, "other", "?"],
    "owner": [True, False, None, True, False],
    "children": [0, None, 2, 3, 4],
    "income": [0.1, -999.0, None, 1e300, -2.5],
}
ENCODED = [
    [0.1, 0, 1, 0, 1],
    [NAN, NAN, 0, 1, 0],
    [NAN, 2, NAN, NAN, NAN],
    [1e300, 3, 1, -1, -1],
    [-2.5, 4, 0, NAN, 0],
]
ROWS = [[VALUES[name][row] for name in SCHEMA.names] for row in range(5)]
LEVELS = ["job", "region"]


def masked(values):
    filler = next(value for value in values if value is not None)
    return np.ma.array(
        [filler if value is None else value for value in values], mask=[v is None for v in values]
    )


def by_column(frame):
    return {name: frame[name] for name in VALUES}


def nullable():
    return pd.DataFrame(VALUES).convert_dtypes()


FORMS = {
    "lists": lambda: VALUES,
    "records": lambda: [dict(zip(SCHEMA.names, row, strict=True)) for row in ROWS],
    "rows": lambda: ROWS,
    "object array": lambda: np.array(ROWS, dtype=object),
    "masked array": lambda: np.ma.array(
        np.array(ROWS, dtype=object), mask=pd.isna(np.array(ROWS, dtype=object))
    ),
    "masked columns": lambda: {name: masked(values) for name, values in VALUES.items()},
    "pandas": lambda: pd.DataFrame(VALUES, index=[9, 3, 3, 1, 0]),
    "pandas objects": lambda: pd.DataFrame(VALUES, dtype=object),
    "pandas nullable": nullable,
    "pandas on arrow": lambda: pa.table(VALUES).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda: pd.DataFrame(VALUES).astype("category"),
    "pandas nullable categories": lambda: nullable().astype("category"),
    "pandas sparse": lambda: pd.DataFrame(VALUES).astype({"children": pd.SparseDtype(float)}),
    "pandas unnamed": lambda: pd.DataFrame(ROWS),
    "pandas series": lambda: by_column(nullable()),
    "pandas category series": lambda: by_column(pd.DataFrame(VALUES).astype("category")),
    "polars": lambda: pl.DataFrame(VALUES),
    "polars categories": lambda: pl.DataFrame(VALUES).cast({"job": pl.Categorical}),
    "polars enum": lambda: pl.DataFrame(VALUES).cast(
        {"job": pl.Enum(["?", "other", "None", "FIXED", "spare"])}
    ),
    "polars decimal": lambda: pl.DataFrame(VALUES).cast({"children": pl.Decimal(9, 2), "region": pl.UInt8}),
    "polars series": lambda: by_column(pl.DataFrame(VALUES)),
    "polars category series": lambda: by_column(pl.DataFrame(VALUES).cast({"job": pl.Categorical})),
    "arrow": lambda: pa.table(VALUES),
    "arrow chunks": lambda: pa.concat_tables([pa.table(VALUES)[:2], pa.table(VALUES)[2:]]),
    "arrow batch": lambda: pa.record_batch(VALUES),
    "arrow plain arrays": lambda: {
        n: pa.array(v).dictionary_encode() if n in LEVELS else pa.array(v) for n, v in VALUES.items()
    },
    "arrow arrays": lambda: by_column(pa.table(VALUES)),
    "arrow dictionary": lambda: pa.table(
        VALUES | {n: pa.array(VALUES[n]).dictionary_encode() for n in LEVELS}
    ),
    "arrow dictionary arrays": lambda: (
        VALUES | {n: pa.chunked_array([VALUES[n]]).dictionary_encode() for n in LEVELS}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_encodes_alike(form):
    encoded = SCHEMA.encode(FORMS[form]())
    assert_array_equal(encoded, ENCODED)
    assert encoded.flags.c_contiguous


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_no_rows_and_wholly_null_columns(frame):
    assert SCHEMA.encode(frame({name: [] for name in VALUES})).shape == (0, 5)
    assert np.isnan(SCHEMA.encode(frame({name: [None, None] for name in VALUES}))).all()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_columns_that_are_not_used_are_not_read(frame):
    others = {"income": [np.inf, 1.0], "when": [datetime.date(2020, 1, 1)] * 2, "tags": [[1], [2]]}
    encoded = SCHEMA.encode(frame({"children": [1, 2], **others}), used=[1])
    assert_array_equal(encoded, [[NAN, 1, NAN, NAN, NAN], [NAN, 2, NAN, NAN, NAN]])


@pytest.mark.parametrize(
    "frame", [pl.DataFrame, pa.table, lambda values: pd.DataFrame(values, dtype="Int64")]
)
def test_long_codes_beside_a_null_keep_every_digit(frame):
    schema = Schema((Feature("account", (str(2**53), str(2**53 + 1))),))
    assert_array_equal(schema.encode(frame({"account": [2**53 + 1, None, 2**53]})).ravel(), [1, NAN, 0])


@pytest.mark.parametrize(
    ("value", "number"),
    [
        (np.float32(0.1), float(np.float32(0.1))),
        (2**53 + 1, 2.0**53),
        (Decimal("0.1"), 0.1),
        (np.True_, 1.0),
        (" 1.5e3 ", 1500.0),
        ("TRUE", 1.0),
        ("-999", NAN),
        ("NA", NAN),
        ("", NAN),
        (pd.NA, NAN),
    ],
)
def test_numbers_of_any_type_become_doubles(value, number):
    assert_array_equal(SCHEMA[0].encode_value(value), number)


def test_levels_match_exactly_and_whole_numbers_have_no_point():
    assert [SCHEMA[3].encode_value(text) for text in ("fixed", "FIXED", "Fixed", "fixed ")] == [0, 0, -1, -1]
    assert [SCHEMA[4].encode_value(code) for code in (7, 7.0, np.int8(7), "7", "07", 7.5)] == [
        0,
        0,
        0,
        0,
        -1,
        -1,
    ]


def test_mending_finds_one_meaning_or_none():
    feature = Feature("town", ("Zürich", "us", "US"))
    assert [feature.normalise(text) for text in (" ZU\u0308RICH", "Us", "US", "Bern")] == [
        "Zürich",
        "Us",
        "US",
        "Bern",
    ]


def test_python_corrects_spellings_with_a_warning():
    jobs = {"job": ["fixed    ", "Fixed.", "n/a", "other", "None"]}
    with pytest.warns(
        BitaoWarning, match="'job': corrected the spelling in 3 rows, reading 'fixed    ' as 'fixed'"
    ):
        assert_array_equal(SCHEMA.encode(jobs, [3])[:, 3], [0, 0, NAN, -1, 1])
    assert [SCHEMA[3].encode_value(job) for job in jobs["job"]] == [-1, -1, -1, -1, 1]


def test_a_category_that_no_row_has_is_no_fault():
    assert_array_equal(SCHEMA[0].encode(TextColumn(np.array([1, -1]), ["word", "2"])), [2, NAN])


DAYS = np.array(["2020-01-01"] * 5, "datetime64[ns]")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (VALUES | {"income": [1, 2, np.inf, 4, 5]}, "'income', row 3: infinity"),
        (VALUES | {"income": np.array([1, -np.inf, 3, 4, 5])}, "'income', row 2: infinity"),
        (VALUES | {"income": [1, 2, 3, 10**400, 5]}, "row 4: infinity"),
        (VALUES | {"income": [1, 2, 3, 4, "1,5"]}, "row 5: expected a number, got the text '1,5'"),
        (VALUES | {"income": [1, "1_000", 3, 4, 5]}, "row 2: expected a number"),
        (VALUES | {"income": np.ones(5, complex)}, "row 1: expected text or a number"),
        (VALUES | {"job": ["fixed", b"fixed", "", "", ""]}, "'job', row 2: expected text or a number"),
        (VALUES | {"job": ["fixed", {}, "", "", ""]}, "'job', row 2: expected text or a number"),
        (VALUES | {"income": DAYS}, "'income'.* (dates|datetime)"),
        (VALUES | {"income": DAYS - DAYS}, "'income'.* (times|timedelta)"),
        (VALUES | {"region": DAYS}, "'region'.* (dates|datetime)"),
        (pd.DataFrame(VALUES | {"income": DAYS}), "'income' holds dates"),
        (VALUES | {"income": [1]}, "differ in length"),
        (dict.fromkeys(VALUES, 1), "list of one record"),
        (pd.DataFrame(VALUES).rename(columns={"income": "Income"}), "needs the column 'income'.*'Income'"),
        (pd.DataFrame(VALUES).rename(columns={"job": "income"}), "Two columns are named 'income'"),
        (pa.table([[1], [2]], names=["income", "income"]), "Two columns are named 'income'"),
        ([dict.fromkeys(VALUES, 1), {"income": 1}], "Row 2 has no column"),
        (pl.LazyFrame(VALUES), "collect it"),
        (np.zeros((2, 4)), "4 values, but the model has 5"),
        (np.zeros(5), "Reshape"),
        ([[1] * 5, [1] * 4], "Expected a table"),
        ("loans.csv", "Expected a table"),
        (sparse.eye(5).tocsr(), "Sparse"),
    ],
)
def test_what_cannot_be_used_is_named(table, message):
    with pytest.raises(DataError, match=message):
        SCHEMA.encode(table)


def test_taking_rows_keeps_names_and_categories():
    columns = to_columns(pd.DataFrame(VALUES).astype({"region": "category"}))
    for rows in (np.array([0, 3]), np.array([True, False, False, True, False])):
        taken = columns.take(rows)
        assert taken.categories == {"region"}
        assert_array_equal(SCHEMA.encode(taken), np.array(ENCODED)[rows])


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (("bad", "good"), pd.Series(["good", "bad"], dtype="category")),
        (("bad", "good"), pl.Series([" Good", "BAD"])),
        ((0, 1), [1.0, 0.0]),
        ((0, 1), np.array([True, False])),
        ((False, True), ["TRUE", "0"]),
        ((0.5, 2.0), pa.array([2, 0.5])),
        ((0, 1), pd.DataFrame({"y": [1, 0]})),
    ],
)
def test_labels_of_any_type_find_their_class(classes, labels):
    assert Target("y", classes, 1).encode(labels).tolist() == [1, 0]


@pytest.mark.parametrize("classes", [None, (0, 1)])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, None], "Row 2 has no value"),
        (masked([0, None]), "Row 2 has no value"),
        (np.eye(2), "flat"),
        (None, "flat"),
    ],
)
def test_labels_that_are_absent_or_misshapen_are_refused(classes, labels, message):
    with pytest.raises(DataError, match=message):
        Target("y", classes).encode(labels)


def test_the_cutoff_is_inclusive_and_a_tie_goes_to_the_first_class():
    probabilities = np.array([[0.5, 0.5], [0.25, 0.75], [0.2, 0.8]])
    assert Target("y", ("a", "b"), 1).decide(probabilities).tolist() == [0, 1, 1]
    assert Target("y", ("a", "b"), 0, 0.25).decide(probabilities).tolist() == [0, 0, 1]
