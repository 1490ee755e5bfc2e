"""`bitao export` and `bitao verify`, as a user types them."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import bitao as package
from bitao.compiler import to_c, to_c_header, to_onnx, to_sql
from support.cli import bitao
from support.trees import decoded, random_encoded, random_model, random_scorecard

MODEL = random_model(5, 40)
TABLE = "income,debt,job,age,stage,loan amount\n1.5,2,fixed,3,I,4\nNA,-7,?,1,IV,0\n-999,1,{job},2,V,\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("m.json")


def test_each_target_writes_what_python_gives():
    assert bitao("export", "m.json", "-o", "m.onnx", "--packed", "--rule").code == 0
    assert Path("m.onnx").read_bytes() == to_onnx(MODEL, packed=True, rule=True).SerializeToString()
    assert bitao("export", "m.json", "--to", "c", "-o", "m.c", "--header", "m.h", "--prefix", "p").code == 0
    assert Path("m.c").read_text() == to_c(MODEL, prefix="p")
    assert Path("m.h").read_text() == to_c_header(MODEL, prefix="p")
    printed = bitao(
        "export", "m.json", "--to", "sql", "--dialect", "Postgres", "--table", "a.b", "--keep", "id"
    )
    assert printed.out == to_sql(MODEL, dialect="postgresql", table="a.b", keep=["id"])


@pytest.mark.slow
def test_exports_are_stamped_and_the_same_bytes_in_any_process():
    script = (
        "import bitao, bitao.compiler as c, sys; m = bitao.load('m.json'); sys.stdout.buffer.write("
        "c.to_onnx(m, reasons=2).SerializeToString() + "
        "(c.to_c(m, reasons=2) + c.to_sql(m, reasons=2)).encode())"
    )
    parts = [to_onnx(MODEL, reasons=2).SerializeToString()]
    parts += [export(MODEL, reasons=2).encode() for export in (to_c, to_sql)]
    other = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert other == b"".join(parts)
    stamp = f'"version": "{package.__version__}", "fingerprint": "{MODEL.fingerprint}"'
    assert all(stamp.encode() in part for part in parts)


def test_contributions_add_up_to_the_points():
    (card := random_scorecard(4, 3, cases=0)).save("card.json")
    rows = decoded(card.schema, random_encoded(np.random.default_rng(0), card.schema, 50))
    query = bitao("export", "card.json", "--to", "sql", "--contributions").out
    found = duckdb.connect().register("data", pd.DataFrame(rows)).sql(query).df()
    assert list(found)[-3:] == [f"points_{one.name}" for one in card.characteristics]
    assert found.iloc[:, -3:].to_numpy().tolist() == card.contributions(rows).tolist()
    assert (card.base + found.iloc[:, -3:].sum(axis=1)).tolist() == found["points"].tolist()


def test_a_dialect_that_is_not_run_says_so():
    assert "never been run" in bitao("export", "m.json", "--to", "sql", "--dialect", "snowflake").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export m.json -o out", "--to onnx"),
        ("export m.json --to c --dialect sqlite -o out", "--dialect is for --to sql"),
        ("export m.json --to sql --dialect sqllite -o out", "Did you mean 'sqlite'"),
        ("export m.json --to c -o m.json", "this command reads it"),
        ("export m.json --to c -o nowhere/out --header out", "does not exist"),
        ("export m.json --to onnx --packed --inputs used -o out", "all features"),
        ("export m.json --to c --contributions -o out", "this model is a tree"),
        ("export m.json --to c --reasons 99 -o out", "from 1 to 20"),
        ("verify m.json --target onx", "Did you mean 'onnx'"),
        ("verify m.json --target mysql", "give --database mysql://"),
        ("verify m.json --file m.json", "not an export of bitao"),
        ("verify m.json --file absent.c", "Cannot read the export absent.c"),
        ("verify m.json --database oracle://db", "must start with"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(arguments, message):
    run = bitao(*arguments.split())
    assert (run.code, run.out, message in run.err) == (1, "", True)
    assert os.listdir() == ["m.json"]


@pytest.mark.slow
def test_verify_gives_a_record_of_data_and_reasons():
    Path("codes.csv").write_text("feature,code,text,missing_text\nincome,R1,Low income,No income\n")
    wording = ("--reasons", 2, "--reason-codes", "codes.csv")
    run = bitao(
        "verify", "m.json", "-", "--format", "json", *wording, stdin=TABLE.format(job="FIXED").encode()
    )
    record = json.loads(run.out)
    assert (run.code, record["passed"], record["data_rows"]) == (0, True, 3)
    assert (record["fingerprint"], record["results"][0]["outputs"][-1]) == (MODEL.fingerprint, "reason_2")

    bitao("export", "m.json", "-o", "m.sql", *wording)
    assert "R1: No income" in Path("m.sql").read_text()
    assert record["results"][-1]["sha256"] == hashlib.sha256(Path("m.sql").read_bytes()).hexdigest()
    assert bitao("verify", "m.json", "--file", "m.sql", "--reason-codes", "codes.csv").code == 0


def test_an_edited_file_fails_with_the_row_and_the_node():
    sql = to_sql(MODEL, dialect="sqlite")
    Path("m.sql").write_text(sql.replace(" < ", " <= "))
    run = bitao("verify", "m.json", "--file", "m.sql")
    assert (run.code, "The paths part at node" in run.out, run.out.endswith("FAILED.\n")) == (1, True, True)


def test_kept_columns_may_be_listed_with_commas():
    printed = bitao("export", "m.json", "--to", "sql", "--keep", 'id, "a, b"', "--keep", "c")
    assert printed.out == to_sql(MODEL, keep=["id", "a, b", "c"])
