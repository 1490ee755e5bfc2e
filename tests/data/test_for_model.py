"""At scoring time the model says what each column is."""

import numpy as np
import polars as pl
import pytest

from bitao.data.files import read_for_model, stream_for_model
from bitao.explanation.files import read_reason_codes
from bitao.explanation.reasons import ReasonCode
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, LevelSet, Line
from bitao.model.tree import Tree
from support.messages import refused
from support.trees import model_of

SCHEMA = Schema(
    (
        Feature("income", missing_numbers=(-999.0,), missing_texts=("refused",)),
        Feature("zip code", ("01234", "7", "NA", "part time")),
        Feature("unused"),
    )
)
TREE = Tree([Line(0, threshold=10.5), Leaf(), LevelSet(1, levels=(0,)), Leaf(), Leaf()])
MODEL = model_of(SCHEMA, TREE)


def read(*lines, header="income,zip code", model=MODEL, **arguments):
    return read_for_model("\n".join([header, *lines]).encode(), model, **arguments)


def test_types_are_never_guessed_again():
    rows = read("007,01234", "-999,7", "refused,NA", "true,1234")
    expected = [[7, 0], [np.nan, 1], [np.nan, 2], [1, -1]]
    np.testing.assert_array_equal(MODEL.encode(rows.columns)[:, :2], expected)


def test_mended_and_unseen_levels_are_counted():
    rows = read("1, PART  TIME", "2,7.0", "3,new", "4,new", "n/a,null", header="Income,ZIP_CODE")
    np.testing.assert_array_equal(MODEL.encode(rows.columns)[:, 1], [3, 1, -1, -1, np.nan])
    blank, gaps, mended, unseen = rows.notices
    assert blank.startswith("Every value that the model uses is missing in 1 row")
    assert gaps == "Column 'income': took 'n/a' as missing."
    assert "3 rows" in mended
    assert "2 rows with a level that training never saw ('new')" in unseen


def test_gaps_that_training_never_saw_are_counted():
    model = model_of(SCHEMA, TREE, encoded=np.ones((20, 3)))
    (notice,) = read(",7", ",7", "3,", model=model).notices
    assert "no missing values in 'income' (2 rows), 'zip code' (1 row)" in notice


def test_carrying_a_parquet_column_does_not_change_its_numbers(tmp_path):
    frame = pl.DataFrame({"income": pl.Series([1.234, 0.1], dtype=pl.Float32), "zip code": [7.0, None]})
    frame.write_parquet(path := tmp_path / "t.parquet")
    rows = read_for_model(path, MODEL, keep=["*"])
    np.testing.assert_array_equal(MODEL.encode(rows.columns), MODEL.encode(frame))
    assert not rows.notices


def test_raw_levels_are_left_as_an_export_would_get_them():
    assert read("1, PART TIME", raw=True).columns.by_name["zip code"].values == [" PART TIME"]


def test_only_the_used_columns_matter():
    header = "unused,income,zip code,other,other"
    assert list(read("junk,1,7,a,b", header=header).columns.by_name) == ["income", "zip code"]
    assert read("5,1,7,a,b", header=header, all_features=True).columns.by_name["unused"].tolist() == [5]
    assert np.isnan(read("1,7", all_features=True).columns.by_name["unused"]).all()


@pytest.mark.parametrize(
    ("lines", "header", "message"),
    [
        (["1,7"], "incom,zip code", "no column 'income' .* the model needs it. Did you mean 'incom'"),
        (
            ["1,7", ",", "lots,7"],
            "income,zip code",
            "'income', row 2: expected a number, got the text 'lots'",
        ),
        (["1,7", "Infinity,7"], "income,zip code", "'income', row 2: infinity"),
        (["1,7", "1e400,7"], "income,zip code", "'income', row 2: infinity"),
        (["1,7,2"], "Income,zip code,INCOME", "both named 'income'"),
        (["a,1,7", "b,2,7", "Total,3,"], "id,income,zip code", "Row 3 .*--skip-footer 1"),
        (["a,1,7", "Source: us,,"], "id,income,zip code", "Row 2 .*--skip-footer 1"),
        (["a,1,7", "Subtotal,1,", "b,2,7"], "id,income,zip code", "Row 2 .* subtotal.*--skip-row 2"),
    ],
)
def test_mistakes_name_their_column_and_row(lines, header, message):
    with refused(message):
        read(*lines, header=header)


@pytest.mark.parametrize(
    ("classes", "cells"),
    [(("bad", "good"), "GOOD bad"), ((0, 1), "1.0 0"), ((False, True), "TRUE 0"), (None, "1 0")],
)
def test_labels_are_matched_to_the_models(classes, cells):
    model, (first, second) = model_of(SCHEMA, TREE, classes), cells.split()
    rows = read(
        f"1,7,{first}",
        "2,7,",
        "3,7,NA",
        f"4,7,{second}",
        header="income,zip code,target",
        model=model,
        labelled=True,
    )
    assert model.target.encode(rows.target).tolist() == [1, 0]
    assert rows.numbers.tolist() == [1, 4]
    assert "Skipped 2 rows without a value for 'target'." in rows.notices


def test_a_column_to_group_by_stays_text_even_as_a_feature():
    rows = read("1.50,7", "NA,7", "2,7", by="Income")
    assert rows.by.to_objects().tolist() == ["1.50", None, "2"]
    np.testing.assert_array_equal(rows.columns.by_name["income"], [1.5, np.nan, 2])


def test_labels_may_be_absent_or_unknown():
    assert read("1,7", labelled="optional").target is None
    with refused("row 2: 'fair' is not one of the model's classes"):
        read("1,7,bad", "2,7,fair", header="income,zip code,target", labelled=True)


def test_batches_keep_the_order_and_add_up_their_notices():
    n_rows = 140_000
    body = "id,income,zip code\n" + "".join(
        f"{row:07},{row},{'new' if row % 2 else 7}\n" for row in range(n_rows)
    )
    with stream_for_model(body.encode(), MODEL, keep=["id"]) as stream:
        batches = list(stream)
    assert len(batches) > 2
    assert np.concatenate([rows.columns.by_name["income"] for rows in batches]).tolist() == list(
        range(n_rows)
    )
    assert batches[-1].kept["id"].to_objects()[-1] == "0139999"
    assert "70,000 rows with a level" in stream.notices[0]


def test_reason_codes():
    table = "Feature;Code;Text;Missing text;owner\n"
    table += "INCOME;01;Income too low;No income given;x\nzip_code;;Area;;y\n"
    assert read_reason_codes(table.encode(), MODEL) == {
        "income": ReasonCode("01", "Income too low", "No income given"),
        "zip code": ReasonCode("", "Area"),
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("feature,text\nincom,Low", "Row 1 .* no feature 'incom'. Did you mean 'income'"),
        ("feature,text\nincome,Low\nIncome,High", "Row 2 .* a second time"),
        ("feature,text\nincome,", "Row 1 .* has no text"),
        ("feature,wording\nincome,Low", "Row 1 .* has no text"),
        ("feature,text,codes\nincome,Low,1", "Did you mean 'code'"),
    ],
)
def test_faulty_reason_codes(table, message):
    with refused(message):
        read_reason_codes(table.encode(), MODEL)


WIDE = "a,b,c,d,e,income,f,zip code,g,h"
WHOLE = "1,2,3,4,5,20,6,7,8,9"


def test_a_row_is_data_if_only_a_column_that_is_not_read_shows_it():
    lookalikes = [",,,,5,,,,,", "a note: see below,,,,,,,,8,"]
    rows = read(WHOLE, lookalikes[0], ",,,,,,,,,", WIDE, WHOLE, lookalikes[1], header=WIDE)
    np.testing.assert_array_equal(rows.columns.by_name["income"], [20, np.nan, 20, np.nan])
    assert any("Skipped 2 rows" in str(notice) for notice in rows.notices)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ('1,2,3,4,"5"x,20,6,7,8,9', "stray or unclosed quote"),
        ('1,2,3,4,5,20,"6,7,8,9', "quote"),
        (WHOLE + ",1,2,3", "more cells"),
        (WHOLE[:-2], "fewer cells"),
    ],
)
def test_a_fault_in_a_column_that_is_not_read_is_still_refused(row, fault):
    with refused(fault):
        read(*[WHOLE] * 300, row, WHOLE, header=WIDE)
