"""Files without a header, and those whose header has no cell for the rows' names."""

import numpy as np
import pytest

from bitao.data.files import ReadOptions, read_training
from support.messages import refused

RNG = np.random.default_rng(0)
ROWS = [
    [f"{2 + x:.2f}", job, str(int(x > 0.5))]
    for x, job in zip(RNG.random(40), RNG.choice(["a", "b"], 40), strict=True)
]


def text(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows).encode()


@pytest.mark.parametrize("target", ["1", "0", "y"])
def test_a_first_row_of_data_is_never_taken_for_names(target):
    with refused("no header .* --header-row 0"):
        read_training(text(ROWS), target)


@pytest.mark.parametrize("options", [None, ReadOptions(header_row=0)])
def test_every_row_of_a_file_without_a_header_is_read(options):
    table = read_training(text(ROWS, ";"), "column_3", options)
    assert table.columns.by_name["column_1"].tolist() == [float(row[0]) for row in ROWS]


@pytest.mark.parametrize("names", [["0", "1", "2"], ["2019", "2021", "2024"], ["2.5", "2.7", "y"]])
def test_numbers_may_be_names(names):
    rows = [[x, x[::-1], y] for x, _, y in ROWS]
    assert read_training(text([names, *rows]), names[2]).columns.n_rows == 40


@pytest.mark.parametrize(
    ("quote", "delimiter", "name"),
    [('"', ",", "{}"), ('"', " ", "car {}"), ("", "\t", "g{}"), ("", ",", "{}")],
)
def test_row_names_as_r_writes_them(quote, delimiter, name):
    rows = [[quote + name.format(number) + quote, *row] for number, row in enumerate(ROWS, 1)]
    table = read_training(text([[quote + one + quote for one in ("x", "job", "y")], *rows], delimiter), "y")
    assert (list(table.columns.by_name), list(table.skipped)) == (["x", "job"], ["column_1"])
    assert table.columns.by_name["x"].tolist() == [float(row[0]) for row in ROWS]


def test_a_comma_in_every_row_is_not_taken_for_row_names():
    rows = [[str(number), "Smith, J", y] for number, (*_, y) in enumerate(ROWS, 1)]
    with refused("more cells"):
        read_training(text([["id", "name", "y"], *rows]), "y")


def test_a_table_in_a_markdown_fence():
    assert read_training(text([["```csv"], ["x", "job", "y"], *ROWS, ["```"]]), "y").columns.n_rows == 40
