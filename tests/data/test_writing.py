"""Text stays text in the CSV that we write."""

import csv
import io

import numpy as np
import pytest

from bitao.data.files import CsvWriter, csv_text
from bitao.model.schema import as_text_column

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "-income < 3", '=HYPERLINK("a","b")']
HARMLESS = ["-5", "+3.5", "-1,5", "-12%", "-$4", "-1e-9", "-", "a=b", 'say "hi", twice', "two\nlines", "a;b"]


@pytest.mark.parametrize("raw", [False, True])
def test_formulas_are_escaped_and_numbers_never(raw):
    texts = FORMULAS * 2 + HARMLESS
    writer = CsvWriter(file := io.BytesIO(), raw=raw)
    for _ in range(2):
        writer.write({"=name": as_text_column(np.array(texts, object)), "n": np.full(len(texts), -0.1)})
    header, *rows = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    mark = "" if raw else "'"
    assert header == [f"{mark}=name", "n"]
    assert rows == [[mark * (text in FORMULAS) + text, "-0.1"] for text in texts * 2]
    assert writer.escaped == (0 if raw else 1 + 4 * len(FORMULAS))


def test_values_of_every_type():
    assert (
        csv_text(["a"], [[None, float("nan"), True, -3, 2.0, 1 / 3]]) == "a\n,,true,-3,2,0.3333333333333333\n"
    )
