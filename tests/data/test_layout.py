"""Files whose shape is in doubt get a message with the cause, and the flag in it works."""

import gzip
import io
import os
import re
import threading
import zipfile

import pytest

from bitao.data.files import ReadOptions, read_for_model, read_training
from bitao.data.files.formats import source
from support import forms
from support.forms import HEADER, ROWS, text, with_line, workbook
from support.messages import refused
from support.trees import numeric_schema, random_model


@pytest.fixture
def read(tmp_path):
    def read(content, target="status", **options):
        (path := tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training(path, target, ReadOptions(**options))

    return read


def ages(table):
    return table.columns.by_name["age"].tolist()


AGES = [row[3] for row in ROWS]
SUMS = [round(sum(row[0] or 0 for row in ROWS), 2), None, None, sum(AGES), "good"]


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (text() + "Total,,,99,good\n", r"Row 121 .* total .*--skip-footer 1", {"skip_footer": 1}),
        (text(rows=[*ROWS, SUMS]), r"Row 121 .* sums .*--skip-footer 1", {"skip_footer": 1}),
        (
            text() + "\nSource: us\nConfidential\n",
            r"Row 121 .* fewer cells.*--skip-footer 2",
            {"skip_footer": 2},
        ),
        (text() + "123.5,0.2,fi", r"Row 121 .* cut off", {"skip_footer": 1}),
        (
            with_line(3, "1,234.5,0.1,fixed,30,good\n"),
            r"Row 3 .* more cells.*--skip-row 3",
            {"skip_rows": (3,)},
        ),
        (with_line(1, ",,,,\nEUR,%,,years,class\n"), r"row 1: .*'EUR'.*--skip-row 1", {"skip_rows": (1,)}),
        (
            with_line(1, "Your pay,The rate,Your job,Your age,Would you renew\nQID1,QID2,QID3,QID4,QID5\n"),
            "more of the header.* --skip-row 1 --skip-row 2;",
            {"skip_rows": (1, 2)},
        ),
        (
            text([*HEADER, "note"]).replace("\n", ",late\n", 9).replace(",late", "", 1),
            r"Row 9 .*112 rows do not fit\)\. If rows leave off .* --pad-rows",
            {"pad_rows": True},
        ),
        (text().replace("café owner", "Ѓќ").encode("cp1251"), "--encoding", {"encoding": "cp1251"}),
        (with_line(1, "-,-,---,-,-\n"), "only dashes.*--skip-row 1", {"skip_rows": (1,)}),
        (text().encode("utf-16-le"), "--encoding utf-16-le", {"encoding": "utf-16-le"}),
        (text(delimiter=":"), "no column 'status'", {"delimiter": ":"}),
        ("\n" * 400 + text(), "--header-row", {"header_row": 401}),
        (
            text([*HEADER, "rate"], [[*row, row[3] + 1] for row in ROWS]),
            "Columns 2 and 6 .* both named 'rate'.*--rename-duplicates",
            {"rename_duplicates": True},
        ),
        (workbook({"a": [HEADER, *ROWS[:9]], "b": [HEADER, *ROWS]}), "'a', 'b' .*--sheet", {"sheet": "B"}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_the_message_names_the_flag_that_settles_it(read, content, message, options):
    with refused(message):
        read(content)
    assert ages(read(content, **options)) == AGES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        (text(rows=[]), "no rows of data"),
        (text([*HEADER[:4], "statsu"]), "no column 'status' .* Did you mean 'statsu'"),
        (with_line(100, '"9,0.1,fixed,30,good\n'), "quote"),
        (with_line(100, '9,0.1,fixed,30,"good\n'), "quote"),
        (with_line(4, '9,0.1,"fix"ed,30,good\n'), "Line 5 .* quote"),
        (with_line(4, "9,0.1,a,b,c,30,good\n"), "Line 5 .* more cells"),
        ("x" * 3_000_000, "longer than 2 MB"),
        (text() + "x" * 3_000_000 + "\n", "longer than 2 MB"),
        (text() + "1,1,fixed,30," + "x" * 9_000_000, "Line 122 .* longer than 2 MB"),
        (with_line(50, "é" * 9_000_000 + "\n"), "Line 51 .* longer than 2 MB"),
        (text() + '1,1,fixed,30,"' + "x\n" * 4_500_000 + '"\n', "2 MB|never closed"),
        (text().partition("\n")[2], "Put a row of column names above it, or pass --header-row 0"),
        (text(rows=[[index, *row] for index, row in enumerate(ROWS)]), "as R writes them"),
        (b"<stata_dta><header>\x81", "a Stata file"),
        (b"\x72\x02\x01\0\x02\0", "a Stata file"),
        (b"$FL2@(#) IBM", "an SPSS file"),
        (gzip.compress(b"X\n\0\0\0\x03"), "an R data file"),
        (bytes(range(1, 255)), "binary data"),
        ('{"age": 1, "status": "a"}\n' * 3, "JSON"),
        ("<html><table><tr><td>status</td>", "web page"),
        ("% loans\n@RELATION loans\n", "ARFF"),
        (
            workbook({"a": [HEADER, *ROWS, ["=A2*2", *ROWS[0][1:]]]}),
            "Cell A122 .* formula without a saved value",
        ),
        (",".join(f"c{index}" for index in range(20_001)), "limit is 20,000"),
        ('{"status": 1}', "JSON"),
        (b"%PDF-1.7", "PDF"),
        (gzip.compress(text().encode())[:200], "cut off or damaged"),
        (forms.parquet()[:-40], "cut off or damaged"),
        (workbook({"a": [HEADER, *ROWS]})[:900], "damaged workbook"),
        (workbook({"a": []}), "it is empty"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_broken_files(read, content, message):
    with refused(message):
        read(content)


def test_a_total_without_a_target_is_skipped_in_training(read):
    assert ages(read(text() + "Total,,,99,\n")) == AGES


def test_a_dropped_row_of_units_leaves_no_trace(read):
    table = read(with_line(1, "-,-,,-,\n"))
    assert (ages(table), table.missing_values) == (AGES, {})


def test_total_can_be_a_level(read):
    rows = [["Total" if row % 2 else "Partial", row % 7, "ab"[row % 3 > 0]] for row in range(30)]
    assert read(text(["loss", "age", "status"], rows)).columns.n_rows == 30
    rows = [["Partial", *row[1:]] for row in rows[:-1]] + rows[-1:]
    assert read(text(["loss", "age", "status"], rows), skip_footer=0).columns.n_rows == 30


def test_line_breaks_and_quotes_in_cells(read):
    table = read(text().replace("fixed", '"two\r\nlines, ""quoted"""'))
    assert 'two\nlines, "quoted"' in table.columns.by_name["job"].values
    assert ages(table) == AGES


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, encoding):
    content = "job,status\n" + "aaaaaaaaaaaaaaaaaaaa,good\n" * 45_000 + "Vië Nömä-Doçnöbö,bad\n"
    assert read(content.encode(encoding)).columns.by_name["job"].values[-1] == "Vië Nömä-Doçnöbö"


def test_other_encodings_by_name(read):
    assert (
        "Иж"
        in read(text().replace("café owner", "Иж").encode("cp1251"), encoding="cp1251")
        .columns.by_name["job"]
        .values
    )


def test_numbers_and_text_in_one_workbook_column(read):
    book = workbook({"a": [["x", "status"], [1.234, "a"], ["2,5", "b"]]})
    with refused(r"mixes decimal marks.*--decimal comma"):
        read(book)
    assert read(book, decimal="comma").columns.by_name["x"].tolist() == [1.234, 2.5]


def test_a_workbooks_true_numbers_say_nothing_about_those_typed_as_text(read):
    rows = [["x", "true", "other", "status"], ["92.600", 1.234, 1, "a"], ["7", 2.5, 2, "b"]]
    with refused("two ways"):
        read(workbook({"a": rows}))
    rows[2][2] = "0,5"
    columns = read(workbook({"a": rows})).columns.by_name
    assert (columns["x"].tolist(), columns["true"].tolist()) == ([92600, 7], [1.234, 2.5])


def edited(book, old, new, part="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        assert old in source.read(part)
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new) if name == part else source.read(name))
    return file.getvalue()


def test_a_stray_cell_is_refused_only_on_the_sheet_that_is_read(read):
    stray = b'<row r="1048576"><c r="AN1048576"><v>1</v></c></row></sheetData>'
    with refused("sheet 'a' .* reaches to cell AN1048576, though only"):
        read(edited(workbook({"a": [HEADER, *ROWS], "b": [["notes"]]}), b"</sheetData>", stray))
    assert (
        ages(read(edited(workbook({"a": [["notes"]], "b": [HEADER, *ROWS]}), b"</sheetData>", stray))) == AGES
    )
    only_styled = stray.replace(b"><v>1</v></c>", b' s="0"/>')
    assert ages(read(edited(workbook({"a": [HEADER, *ROWS]}), b"</sheetData>", only_styled))) == AGES


def test_formulas_count_by_their_saved_values_unless_those_are_stand_ins(read):
    book = workbook({"a": [HEADER, [*ROWS[0][:3], "=7*7", "bad"], *ROWS[1:]]})
    unsaved = re.search(
        rb"</f><v ?/?>(</v>)?", zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml")
    )[0]
    assert ages(read(edited(book, unsaved, b"</f><v>49</v>")))[0] == 49
    with refused("Cell D2 .* without a saved value"):
        read(edited(book, unsaved, b"</f><v>0</v>"))


@pytest.mark.parametrize("unit", ["kg", "-"])
def test_a_row_of_units_is_not_scored_even_if_the_model_reads_none_of_it(unit):
    model = random_model(0, 2, numeric_schema(1))
    content = f"x0,weight\n,{unit}\n".encode() + b"1,70\n2,80\n" * 3
    with refused(f"'weight', row 1: '{unit}' .* --skip-row 1; if it is data, --header-row 1"):
        read_for_model(content, model)
    assert read_for_model(content, model, ReadOptions(header_row=1)).columns.n_rows == 7


def test_a_survey_of_words_alone_shows_its_questions(read):
    rows = [["Do you rent", "Would you renew"], *[["yes", "no"], ["no", "no"], ["no", "yes"]] * 10]
    with refused("--skip-row 1"):
        read(text(["Q1", "status"], rows))
    assert read(text(["Q1", "status"], [["maybe", "no"], *rows[1:]])).columns.n_rows == 31


def test_an_absent_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "loans.csv").touch()
    with refused(r"Did you mean 'loans\.csv'"):
        read_training(tmp_path / "loan.csv", "status")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[forms.saved("gzip")], daemon=True).start()
    assert ages(read_training(pipe, "status")) == AGES


def test_a_request_holds_only_text_of_a_bounded_size(monkeypatch):
    with refused("must be CSV or TSV"):
        read_training(forms.saved("xlsx"), "status")
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 2**20)
    with refused("unpacks to over 1 MB"):
        read_training(gzip.compress(b"1,2\n" * 2**20), "status")


def test_in_a_file_of_one_column_a_blank_line_is_a_gap():
    model = random_model(0, 2, numeric_schema(1))
    rows = read_for_model(b'x0\n1,5\n\n""\n2\n\n', model)
    assert str(rows.columns.by_name["x0"].tolist()) == "[1.5, nan, nan, 2.0]"


def test_a_mistyped_target_is_not_blamed_on_the_sheets(read):
    with refused(r"No sheet .* has a column 'staus'.*Did you mean 'status'"):
        read(workbook({"notes": [["An extract"]], "loans": [HEADER, *ROWS]}), target="staus")
