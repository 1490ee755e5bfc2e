"""`bitao predict`, and how `bitao explain` finds its row."""

import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bitao.data.files import csv_text
from bitao.explanation.reasons import ReasonCode
from support.cli import bitao
from support.trees import MIXED, decoded, random_encoded, random_model, random_scorecard

MODEL = random_model(1, 12)
X = decoded(MIXED, random_encoded(np.random.default_rng(5), MIXED, 200))
IDS = [f"{row:04}" for row in range(200)]
TABLE = csv_text(["id", *X], zip(IDS, *(column.tolist() for column in X.values()), strict=True))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("m.json")
    (tmp_path / "t.csv").write_text(TABLE)


def columns(text, **dialect):
    header, *rows = csv.reader(io.StringIO(text), **dialect)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.mark.parametrize("classes", [("bad", "good"), (1, 2, 3), (False, True), None])
def test_answers_are_the_models_to_the_bit(classes):
    model = random_model(1, 12, classes=classes)
    model.save("m.json")
    out = columns(bitao("predict", "m.json", "-", stdin=gzip.compress(TABLE.encode())).out)
    assert list(out) == ["leaf", "prediction", *(f"p_{name}" for name in model.target.class_texts)]
    assert list(map(int, out["leaf"])) == model.apply(X).tolist()
    read = str if classes == ("bad", "good") else json.loads
    assert list(map(read, out["prediction"])) == model.predict(X).tolist()
    if classes:
        assert np.array(list(out.values())[2:], float).T.tolist() == model.predict_proba(X).tolist()


def test_a_scorecard_gives_points():
    (card := random_scorecard(1, 4)).save("m.json")
    out = columns(bitao("predict", "m.json", "t.csv", "--reasons", 1).out)
    assert list(out) == ["points", "prediction", "p_bad", "p_good", "reason_1"]
    assert list(map(int, out["points"])) == card.points(X).tolist()
    assert list(map(float, out["p_good"])) == card.predict_proba(X)[:, 1].tolist()
    assert "Ask for --reasons" in bitao("predict", "m.json", "t.csv", "--rule").err


@pytest.mark.filterwarnings("ignore:.* both ways")
def test_kept_columns_rules_and_reasons(tmp_path):
    (tmp_path / "codes.csv").write_text("feature,code,text,missing_text\nincome,R1,Low income,No income\n")
    command = "predict m.json t.csv --keep ID,job --rule --reasons 2 --reason-codes codes.csv --raw"
    run = bitao(*command.split())
    out = columns(run.out)
    assert list(out) == ["id", "job", "leaf", "prediction", "p_bad", "p_good", "rule", "reason_1", "reason_2"]
    assert out["id"] == IDS
    assert out["rule"] == [MODEL.rules()[leaf].text for leaf in MODEL.apply(X)]
    reasons = [list(filter(None, pair)) for pair in zip(out["reason_1"], out["reason_2"], strict=True)]
    assert reasons == MODEL.reasons(
        X, 2, reason_codes={"income": ReasonCode("R1", "Low income", "No income")}
    )
    assert "R1: No income" in run.out


def test_formulas_are_escaped_and_counted(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.replace("0000,", "=1+1,", 1).replace("0001,", "-7,", 1))
    run = bitao("predict", "m.json", "t.csv", "--keep", "id")
    assert columns(run.out)["id"][:2] == ["'=1+1", "-7"]
    assert "apostrophe before 1 cell" in run.err


def test_the_files_name_sets_its_format(tmp_path):
    expected = columns(bitao("predict", "m.json", "t.csv").out)
    for name in ("o.csv", "o.tsv.gz", "o.parquet"):
        run = bitao("predict", "m.json", "t.csv", "-o", name)
        assert (run.code, run.out) == (0, "")
    assert columns((tmp_path / "o.csv").read_text()) == expected
    assert columns(gzip.decompress((tmp_path / "o.tsv.gz").read_bytes()).decode(), delimiter="\t") == expected
    assert pl.read_parquet("o.parquet").equals(pl.read_csv("o.csv"))


WIDE = "1234567890123456789012345678901234567890.12"
# Each stored value, and its text in CSV.
CARRIED = {
    "wide": (pa.scalar(Decimal(WIDE), pa.decimal256(50, 2)), WIDE),
    "empty": (pa.scalar(""), ""),
    "none": (pa.scalar(None, pa.string()), ""),
    "wait": (pa.scalar(90, pa.duration("s")), "90s"),
    "day": (pa.scalar(datetime.date(2024, 2, 29)), "2024-02-29"),
    "when": (pa.scalar(1_700_000_000_123_456_789, pa.timestamp("ns", "Asia/Tokyo")), None),
    "single": (pa.scalar(0.1, pa.float32()), "0.1"),
    "long": (pa.scalar(2**64 - 1, pa.uint64()), str(2**64 - 1)),
    "tags": (pa.scalar(["a, b", None]), None),
    "bytes": (pa.scalar(b"\xff\0"), None),
}


def test_parquet_columns_are_carried_unchanged(monkeypatch):
    monkeypatch.setattr("bitao.data.files.scoring._BATCH_ROWS", 64)
    carried = {name: pa.repeat(value, 200) for name, (value, _) in CARRIED.items()}
    table = pa.table({"id": pa.array(IDS).dictionary_encode(), **X, **carried})
    pq.write_table(table, "t.parquet", row_group_size=90)
    command = ("predict", "m.json", "t.parquet", "--keep", "*", "--skip-row", 70)
    assert bitao(*command, "-o", "o.parquet").code == 0
    rows, written = np.delete(np.arange(200), 69), pq.read_table("o.parquet")
    assert written.select(table.column_names).schema.equals(pq.read_schema("t.parquet"))
    assert written.select(list(CARRIED)).equals(pq.read_table("t.parquet").select(list(CARRIED)).take(rows))
    assert written["leaf"].to_pylist() == MODEL.apply(X)[rows].tolist()
    out = columns(bitao(*command).out)
    assert out["id"] == written["id"].to_pylist() == [IDS[row] for row in rows]
    assert all(text in (None, out[name][0]) for name, (_, text) in CARRIED.items())


def test_a_folder_of_parquet_is_one_table(tmp_path):
    table = pa.table({"id": IDS, **X})
    for year, part in {2023: table[:120], 2024: table[120:]}.items():
        (folder := tmp_path / "parts" / f"year={year}").mkdir(parents=True)
        pq.write_table(part, folder / "part-0")
    (tmp_path / "parts" / "_SUCCESS").write_text("done")
    out = columns(bitao("predict", "m.json", "parts", "--keep", "year,id").out)
    assert (out["year"][119:121], out["id"]) == (["2023", "2024"], IDS)
    assert list(map(int, out["leaf"])) == MODEL.apply(X).tolist()
    pq.write_table(table.drop_columns("id"), folder / "part-1")
    assert "has 'id'" in bitao("predict", "m.json", "parts").err
    (tmp_path / "parts" / "_delta_log").mkdir()
    assert "deleted rows" in bitao("predict", "m.json", "parts").err


def test_long_cells_are_no_want_of_memory(tmp_path):
    header, *lines = TABLE.splitlines()
    with open("long.csv", "w") as file:
        file.writelines(
            [f"{header},note\n", *(f"{line},{row}{'x' * 50_000}\n" for row, line in enumerate(lines * 11))]
        )
    assert bitao("predict", "m.json", "long.csv", "--keep", "note", "-o", "o.parquet").code == 0
    assert pq.read_table("o.parquet", columns=["leaf"])["leaf"].to_pylist() == MODEL.apply(X).tolist() * 11
    (tmp_path / "long.csv").unlink()


def test_the_file_behind_standard_input_is_not_overwritten(tmp_path):
    with open("t.csv") as data:
        command = [
            sys.executable,
            "-c",
            "from bitao.cli import main; main()",
            "predict",
            "m.json",
            "-",
            "-o",
            "t.csv",
        ]
        done = subprocess.run(command, stdin=data, capture_output=True, text=True)
    assert "this command reads it" in done.stderr
    assert (tmp_path / "t.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("m.json late.csv -o o.csv", "row 201: expected a number"),
        ("m.json late.csv", "row 201: expected a number"),
        ("m.json tt.csv -o o.csv", "no file tt.csv. Did you mean 't.csv'"),
        ("cut.json t.csv -o o.csv", "cut.json"),
        ("t.csv m.json -o o.csv", "t.csv"),
        ("m.json t.csv -o t.csv", "this command reads it"),
        ("m.json t.csv -o absent/o.csv", "does not exist"),
        ("m.json t.csv -o cut.json", "read-only"),
        ("m.json t.csv -o o.xlsx", "CSV or Parquet"),
        ("m.json t.csv --format parquet", "name one with -o"),
        ("m.json t.csv --keep idd -o o.csv", "Did you mean 'id'"),
        ("m.json clash.csv --keep leaf -o o.csv", "Cannot keep the column 'Leaf'"),
        ("m.json t.csv --reason-codes t.csv", "Add --reasons"),
        ("m.json t.csv --reasons 99 -o o.csv", "from 1 to 20"),
        ("guessed.json t.csv --reasons 2", "--event"),
        ("m.json t.csv --decimal semicolon", "point or comma"),
        ("m.json t.csv --encoding klingon", "not a known encoding"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(command, message, tmp_path):
    (tmp_path / "late.csv").write_text(TABLE + "x,lots,lots,fixed,lots,I,lots\n")
    (tmp_path / "clash.csv").write_text(TABLE.replace("id", "Leaf", 1))
    (tmp_path / "cut.json").write_text((tmp_path / "m.json").read_text()[:500])
    (tmp_path / "cut.json").chmod(0o444)
    (tmp_path / "o.csv").write_text("yesterday's")
    replace(MODEL, provenance={"arguments": {"pos_label": None}}).save("guessed.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = bitao("predict", *command.split())
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_explain_finds_a_row_by_its_id_and_takes_names_as_train_does():
    first, second = MODEL.used_features[:2]
    by_number = bitao("explain", "m.json", "t.csv", "--row", 8, "--fixed", first, "--fixed", second)
    by_id = bitao("explain", "m.json", "t.csv", "--where", "ID=0007", "--fixed", f"{first.upper()},{second}")
    assert (by_id.code, by_id.out) == (0, by_number.out)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("id=7", "No row has '7' in the column 'id'"),
        ("job=fixed", "rows have 'fixed'"),
        ("0007", "COLUMN=VALUE"),
        ("id,job=0007", "one column"),
        ("loan=1", "no column 'loan'"),
    ],
)
def test_explain_never_guesses_the_row(where, message):
    run = bitao("explain", "m.json", "t.csv", "--where", where)
    assert (run.code, run.out) == (1, "")
    assert message in run.err
