"""Numbers as people type them, and the ones that have two readings."""

import numpy as np
import pytest

from bitao.data.files import ReadOptions, read_training
from support.messages import refused


def table_of(cells, delimiter=",", other=None, options=None, **arguments):
    """The cells as column x, beside a column that says nothing about the decimal mark."""
    lines = [["x", "z", "y"]]
    lines += [[cell, other or row % 3, "ab"[row % 2]] for row, cell in enumerate(cells)]
    text = "\n".join(delimiter.join(f'"{cell}"' for cell in line) for line in lines)
    return read_training(text.encode(), "y", options, **arguments)


def numbers(cells, *more, **arguments):
    return table_of(cells, *more, **arguments).columns.by_name["x"].tolist()


@pytest.mark.parametrize(
    "expected",
    [
        {"12%": 0.12, "12.3 %": 0.123, "-0.7%": -0.007, "0": 0, "1e1%": 0.1},
        {"12,5%": 0.125, "-1,25 %": -0.0125},
        {"$1,234": 1234, "-$5": -5, "$-6": -6, "($7)": -7, "$ (8)": -8},
        {"1.234,56 €": 1234.56, "-0,5€": -0.5, "1.000 €": 1000},
        {"EUR 1.5e3": 1500, "2 EUR": 2},
        {"1,234,567": 1234567, "1,234": 1234, "12,34,567.5": 1234567.5},
        {"1.234.567": 1234567, "1.234": 1234},
        {"0,123": 0.123, "1,234": 1.234, ",5": 0.5},
        {"−1.5": -1.5, "+2": 2, " 3 ": 3, ".5": 0.5, "4.": 4, "(12.5)": -12.5},
        {"１２９．５": 129.5, "－３": -3},
        {"1 234.5": 1234.5, "1’000": 1000},
        {"1.234": 1.234, "5.678": 5.678},
        {"true": 1, "FALSE": 0},
    ],
)
def test_dressed_numbers(expected):
    assert numbers(list(expected)) == list(expected.values())


def test_random_numbers_read_back_to_the_bit_in_every_dress():
    rng = np.random.default_rng(0)
    values = [
        float(f"{value:.{rng.integers(1, 17)}g}")
        for value in rng.normal(0, 1, 300) * 10.0 ** rng.integers(-3, 9, 300)
    ]
    to_european = str.maketrans(",.", ".,")
    for dress in (repr, "{:,}".format, "£{:,}".format, "{:.17e}".format):
        assert numbers(map(dress, values)) == values
        assert numbers([dress(value).translate(to_european) for value in values], ";") == values


@pytest.mark.parametrize(
    ("cell", "delimiter"), [("1,234", ","), ("1,234", ";"), ("1.234", ";"), ("1.234", "\t")]
)
def test_two_readings_need_the_flag(cell, delimiter):
    with refused(f"'{cell}' in row 2, .* two ways.*--decimal"):
        numbers(["7", cell], delimiter)
    own, other = ("comma", "point") if "," in cell else ("point", "comma")
    assert numbers(["7", cell], delimiter, options=ReadOptions(decimal=own)) == [7, 1.234]
    assert numbers(["7", cell], delimiter, options=ReadOptions(decimal=other)) == [7, 1234]


def test_another_column_settles_the_mark_and_a_notice_says_so():
    table = table_of(["7", "1.234"], ";", other="0,5", drop=["z"])
    assert table.columns.by_name["x"].tolist() == [7, 1234]
    assert "to mark thousands" in table.notices[0]
    assert numbers(["7", "1,234"], other="0.5") == [7, 1234]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1.5", "2,5"], None, "mixes decimal marks: '1.5' in row 1, '2,5' in row 2"),
        (["1.5", "2"], ReadOptions(decimal="comma"), "'1.5' in row 1, which does not fit --decimal comma"),
        (["1,5", "2"], ReadOptions(decimal="point"), "'1,5' in row 1, which does not fit --decimal point"),
        (["$1", "€2"], None, "mixes units"),
        (["12%", "0.5", "12"], None, "mixes units: '12%' in row 1, '12' in row 3"),
        (["1", "2", "-inf"], None, "row 3: infinity"),
        (["1", "2", "1e999"], None, "row 3: infinity"),
    ],
)
def test_numbers_that_cannot_be_used(cells, options, message):
    with refused(message):
        numbers(cells, options=options)


MANY = [str(row % 97) for row in range(30_000)]


@pytest.mark.parametrize(("late", "value"), [("1.6", 1.6), ("1,6", 1.6), ("2e-3", 0.002), ("NA", np.nan)])
def test_a_late_cell_counts_as_much_as_an_early_one(late, value):
    np.testing.assert_array_equal(numbers([*MANY, late])[-2:], [26, value])


@pytest.mark.parametrize("word", ["about 12", "1_000", "0x1F", "+-1", "1,23,4", "12-3"])
def test_one_stray_word_is_named_with_its_row(word):
    with refused(r"'x', row 401: expected a number.*--missing.*--categorical x"):
        numbers([*MANY[:400], word, "5"])


def test_both_flags_that_the_message_offers_work():
    cells = [*MANY[:400], "refused"]
    table = table_of(cells, missing={"x": ["refused", "5"]})
    assert np.isnan(table.columns.by_name["x"][-1])
    assert table.missing_values == {"x": ["refused", 5.0]}
    assert table_of(cells, categorical=["x"]).columns.by_name["x"].to_objects().tolist() == cells


def test_big_and_small_files_are_fetched_alike():
    levels = ["it's", "b", "", "B "] * 15_001
    assert table_of(levels).columns.by_name["x"].to_objects().tolist() == [level or None for level in levels]
