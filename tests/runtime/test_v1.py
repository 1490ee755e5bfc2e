"""KServe V1, plain records and CSV."""

import csv
import gzip
import io
import json
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bitao import BitaoError
from bitao.explanation.files import read_reason_codes
from bitao.model.splits import Leaf, Line
from bitao.model.tree import Tree
from bitao.runtime import create_app
from support.cli import bitao
from support.served import LEAVES, LOANS, ROW, ROWS
from support.trees import MIXED, decoded, model_of, numeric_schema, random_encoded, random_model

PREDICT, EXPLAIN = "/v1/models/loans:predict", "/v1/models/loans:explain"
CSV = pd.DataFrame(ROWS).to_csv(index=False)


def leaves(reply):
    assert reply.status_code == 200, reply.text
    if reply.mimetype == "text/csv":
        return [int(row["leaf"]) for row in csv.DictReader(io.StringIO(reply.text))]
    return [answer["leaf"] for answer in reply.json["predictions"]]


def refusal(reply, status=400):
    assert (reply.status_code, reply.content_type) == (status, "application/json")
    return reply.json["error"]


def test_a_prediction_names_the_models_fingerprint(client):
    reply = client.post(PREDICT, json={"instances": [ROW]})
    answer = {"prediction": "bad", "leaf": 2, "probabilities": {"bad": 0.8, "good": 0.2}}
    assert reply.json == {"predictions": [answer], "fingerprint": LOANS.fingerprint}
    assert reply.headers["Bitao-Fingerprint"] == LOANS.fingerprint


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(ROWS),
        json.dumps({"instances": [list(row.values()) for row in ROWS]}),
        json.dumps([dict(reversed(row.items())) | {"age": "unused", "extra": [{}]} for row in ROWS]),
        json.dumps([{name: row[name] for name in LOANS.used_features} for row in ROWS]),
        json.dumps([{name: str(value or "") for name, value in row.items()} for row in ROWS]),
        json.dumps({"instances": ROWS, "parameters": {"reasons": 1.0}}),
        json.dumps(ROWS).replace("null", "NaN"),
        json.dumps(ROWS).replace('"income": null', '"income": -999'),
        "\ufeff \n" + json.dumps(ROWS),
        gzip.compress(json.dumps(ROWS).encode()),
        CSV,
        "Loans of May\r\n\r\n" + CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        CSV.encode("utf-16"),
        gzip.compress(CSV.encode()),
    ],
    ids=lambda body: ascii(body)[:24],
)
@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded"])
def test_every_form_of_the_rows_gets_the_same_leaves(client, body, content_type):
    assert leaves(client.post(PREDICT, data=body, content_type=content_type)) == LEAVES


def test_one_record_or_none_will_do(client):
    assert leaves(client.post(PREDICT, json=ROW)) == [2]
    assert leaves(client.post(PREDICT, json={"instances": []})) == []


@pytest.mark.parametrize("classes", [("bad", "good"), (3, 5, 8), (False, True), None])
def test_python_json_csv_and_the_command_line_agree(tmp_path, classes):
    model = random_model(2, 50, classes=classes)
    model.save(tmp_path / "loans.json")
    frame = pd.DataFrame(decoded(MIXED, random_encoded(np.random.default_rng(1), MIXED, 500)))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    client = create_app(tmp_path).test_client()
    answers = client.post(PREDICT, data=json.dumps(frame.to_dict("records"))).json["predictions"]
    assert [answer["leaf"] for answer in answers] == model.tree.apply(model.encode(frame)).tolist()
    assert [answer["prediction"] for answer in answers] == model.predict(frame).tolist()
    reply = client.post(PREDICT, data=(tmp_path / "rows.csv").read_bytes(), content_type="text/csv")
    assert reply.text == bitao("predict", tmp_path / "loans.json", tmp_path / "rows.csv").out
    explained = client.post(EXPLAIN, data=frame[:3].to_csv(index=False)).json["explanations"]
    assert (
        explained == client.post(EXPLAIN, data=json.dumps(frame[:3].to_dict("records"))).json["explanations"]
    )
    assert explained[2] == model.explain(frame.iloc[2]).to_dict()
    printed = bitao("explain", tmp_path / "loans.json", tmp_path / "rows.csv", "--row", 3, "--format", "json")
    assert json.loads(printed.out) == explained[2]


def test_spellings_are_mended_alike_in_json_and_csv_and_the_reply_says_so(client):
    rows = [ROW | {"job": job} for job in (" FIXED", "N/A", "pilot")]
    reply = client.post(PREDICT, json=rows)
    table = client.post(PREDICT, data=pd.DataFrame(rows).to_csv(index=False))
    assert leaves(reply) == leaves(table) == [1, 2, 2]
    for *_, mended, unseen in (reply.json["notices"], json.loads(table.headers["Bitao-Notices"])):
        assert "FIXED' as 'fixed', 'N/A' as missing" in mended
        assert "never saw ('pilot')" in unseen


def test_a_gap_where_training_saw_none_is_noticed_alike_in_json_and_csv(client):
    rows = [ROW, ROW | {"debt": None}, ROW | {"debt": None, "age": None}]
    table = client.post(PREDICT, data=pd.DataFrame(rows).to_csv(index=False))
    notices = [
        "Training saw no missing values in 'debt' (2 rows). "
        "Those rows still get a prediction. `bitao rules` shows how a missing value is treated."
    ]
    assert client.post(PREDICT, json=rows).json["notices"] == notices
    assert json.loads(table.headers["Bitao-Notices"]) == notices


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "body is empty"),
        ('{"instances": [', "not valid JSON"),
        (b'{"job": "\xff"}', "not valid JSON in UTF-8"),
        ('{"job": "\\ud800", "debt": 1, "income": 1}', "not valid JSON"),
        (f"```json\n{json.dumps(ROWS)}\n```\n", "not valid JSON in UTF-8: Expecting value: line 1"),
        ('{"instances": {}}', "a list under 'instances'"),
        ("[5]", "Row 1 must be an object"),
        ("[[1, 2]]", "Row 1 has 2 values, but the model has 4"),
        (
            [ROW, {"income": 1, "Debt": 2, "job": "fixed"}],
            "'debt', which is absent from row 2. Did you mean 'Debt'",
        ),
        ([ROW, ROW | {"debt": "1,5"}], "Column 'debt', row 2: expected a number, got the text '1,5'"),
        ([ROW | {"debt": float("inf")}], "Column 'debt', row 1: infinity"),
        (json.dumps(ROW).replace("90", "1e999"), "Column 'debt', row 1: infinity"),
        ([ROW | {"job": ["fixed"]}], "Column 'job', row 1: expected text or a number, got list"),
        ({"instances": [ROW], "parameters": {"rules": True}}, "no parameter 'rules'. Did you mean 'rule'"),
        (
            {"instances": [ROW], "parameters": {"reasons": 21}},
            "'reasons' cannot be used. Expected `int` <= 20",
        ),
        ("[" * 100_000, "nested more than 32 levels"),
        (gzip.compress(b"[]")[:-3], "cut off or damaged"),
        ("income,job\n1,fixed\n", "'debt'"),
        ("income,debt,job\n1,much,fixed\n", "Column 'debt', row 1"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_request_is_told_its_cause(client, body, message):
    data = body if isinstance(body, str | bytes) else json.dumps(body)
    assert message in refusal(client.post(PREDICT, data=data))


def test_wrong_addresses_get_json(client):
    assert "Did you mean 'loans'" in refusal(client.post("/v1/models/loan:predict", json=ROW), 404)
    assert "no route GET /v3" in refusal(client.get("/v3"), 404)
    assert refusal(client.get(PREDICT), 405)
    assert "POST" in client.get(PREDICT).headers["Allow"]


def test_nesting_is_limited_and_brackets_in_text_do_not_count(client):
    for depth, status in ((31, 200), (32, 400)):
        nested = json.loads("[" * depth + "]" * depth)
        assert client.post(PREDICT, json=ROW | {"note": nested}).status_code == status
    assert leaves(client.post(PREDICT, json=[ROW | {"note": '\\"[{' * 50 + "\\"}] * 40)) == [2] * 40


def test_an_ambiguous_csv_is_settled_by_a_query_parameter(client):
    body = "income;debt;job\n100;1,234;freelance\n"
    assert "?decimal=" in refusal(client.post(PREDICT, data=body))
    assert leaves(client.post(f"{PREDICT}?decimal=comma", data=body)) == [0]
    assert leaves(client.post(f"{PREDICT}?decimal=point", data=body)) == [2]


def test_a_csv_sent_in_a_wrong_way_is_not_misread(client):
    assert "--data-binary, not -d" in refusal(client.post(PREDICT, data=CSV.replace("\n", "")))
    assert "not a form" in refusal(
        client.post(PREDICT, data={"file": (io.BytesIO(CSV.encode()), "a.csv")}), 415
    )
    assert "Content-Type: text/csv" in refusal(client.post(PREDICT, data="[id],debt\n1,2\n"))


def test_the_declared_charset_is_used(client):
    body = "name,income,debt,job\nЖанна,100,90,fixed\n".encode("cp1251")
    assert (
        "Жанна,1,"
        in client.post(f"{PREDICT}?keep=name", data=body, content_type="text/csv; charset=cp1251").text
    )


def test_kept_columns_stay_text(client):
    body = "id,leaf,income,debt,job\n=1+1,x,100,90,fixed\n007,y,100,90,fixed\n"
    lines = client.post(f"{PREDICT}?keep=id", data=body).text.splitlines()
    assert lines == ["id,leaf,prediction,p_bad,p_good", "'=1+1,1,good,0.25,0.75", "007,1,good,0.25,0.75"]
    assert "'leaf' cannot be kept" in refusal(client.post(f"{PREDICT}?keep=leaf", data=body))


def test_limits_on_bytes_and_rows(model_path):
    client = create_app(model_path, max_bytes=1000, max_rows=3).test_client()
    full = json.dumps(ROW).encode().ljust(1000)
    assert leaves(client.post(PREDICT, data=full)) == [2]
    assert "1,000 bytes" in refusal(client.post(PREDICT, data=full + b" "), 413)
    for encoding, pack in (("gzip", gzip.compress), ("deflate", zlib.compress)):
        headers = {"Content-Encoding": encoding}
        assert leaves(client.post(PREDICT, data=pack(full), headers=headers)) == [2]
        assert "once unpacked" in refusal(client.post(PREDICT, data=pack(full + b" "), headers=headers), 413)
    for route in (PREDICT, EXPLAIN):
        for body in (json.dumps(ROWS), CSV):
            assert "more than 3 rows" in refusal(client.post(route, data=body), 413)
    assert refusal(client.post(PREDICT, data=gzip.compress(gzip.compress(CSV.encode()))), 415)
    assert refusal(client.post(PREDICT, data=full, headers={"Content-Encoding": "br"}), 415)


def test_counterfactuals_lower_the_limit_on_rows(client):
    assert "more than 1,000 rows to explain" in refusal(client.post(EXPLAIN, json=[ROW] * 1001), 413)
    assert len(client.post(f"{EXPLAIN}?counterfactuals=0", json=[ROW] * 1001).json["explanations"]) == 1001


def test_long_replies_are_compressed_for_those_who_ask(client):
    packed = client.post(PREDICT, json=ROWS * 20, headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(packed.data) == client.post(PREDICT, json=ROWS * 20).data
    assert client.post(PREDICT, json=ROWS * 20, headers={"Accept-Encoding": "gzip;q=0"}).json


def test_the_caller_can_fix_columns(client):
    expected = [LOANS.explain(ROW, fixed=["debt", "job"]).to_dict()]
    assert expected[0]["counterfactuals"][0]["changes"] == [
        {"feature": "income", "current": 100, "suggested": 130}
    ]
    assert client.post(f"{EXPLAIN}?fixed=debt&fixed=job", json=ROW).json["explanations"] == expected
    body = {"instances": [ROW], "parameters": {"fixed": ["debt", "job"]}}
    assert client.post(EXPLAIN, json=body).json["explanations"] == expected
    assert "Did you mean 'debt'" in refusal(client.post(f"{EXPLAIN}?fixed=dept", json=ROW))


def test_limits_on_changes_are_the_same_on_every_route(client, model_path):
    expected = LOANS.explain(
        ROW, fixed="job", only_up="debt", only_down="age", within={"income": (150, None)}
    )
    assert [option.changes[0].suggested for option in expected.counterfactuals] == [150]
    limits = ["fixed=job", "only-up=debt", "only-down=age", "within=income=150.."]
    assert client.post(f"{EXPLAIN}?{'&'.join(limits)}", json=ROW).json["explanations"] == [expected.to_dict()]
    flags = [f"--{limit}" for limit in limits]
    assert bitao("explain", model_path, "-", "--row=1", *flags, stdin=CSV.encode()).out == f"{expected}\n"
    assert "?within=... takes COLUMN=LOW..HIGH" in refusal(client.post(f"{EXPLAIN}?within=income", json=ROW))


def test_an_option_may_be_typed_in_any_usual_way(client):
    expected = [LOANS.explain(ROW, at_most=0.2, fixed=["debt"], counterfactuals=1).to_dict()]
    for query, in_body in [
        ("at_most=.2&fixed=debt&counterfactuals=1.0", None),
        ("", {"at_most": "0.2", "fixed": "debt", "counterfactuals": [1], "wanted": None}),
    ]:
        reply = client.post(f"{EXPLAIN}?{query}", json={"instances": [ROW], "parameters": in_body})
        assert reply.json["explanations"] == expected
    assert "takes one value" in refusal(client.post(f"{EXPLAIN}?wanted=good&wanted=bad", json=ROW))


def test_a_row_without_values_and_a_doubtful_number_are_noticed(client):
    rows = [ROW | {"income": True, "debt": "18.000"}, dict.fromkeys(ROW)]
    blank, income, debt, *_ = client.post(PREDICT, json=rows).json["notices"]
    assert blank.startswith("Every value that the model uses is missing in 1 row")
    assert "read 'True' as 1" in income
    assert "read '18.000' as 18" in debt


def test_an_unseen_level_is_named_once_however_it_is_spelled(client):
    [notice] = client.post(PREDICT, json=[ROW | {"job": job} for job in ("café", "cafe\u0301")]).json[
        "notices"
    ]
    assert "2 rows with a level that training never saw ('café')" in notice


def test_a_point_that_may_mark_thousands_is_noticed_in_a_column_of_amounts_with_cents(tmp_path):
    encoded = np.array([[0.25, 0.25], [17_000.5, 9.5]])
    model_of(numeric_schema(2), Tree([Line(0, 1, 1.0, 1.0, 9.0), Leaf(), Leaf()]), encoded=encoded).save(
        tmp_path / "loans.json"
    )
    [notice] = (
        create_app(tmp_path).test_client().post(PREDICT, json={"x0": "18.000", "x1": "1.250"}).json["notices"]
    )
    assert "'x0': read '18.000' as 18" in notice


def test_a_model_that_can_give_no_reasons_is_served_without(model_path, caplog):
    random_model(0, classes=(1, 2, 3)).save(model_path.with_name("three.json"))
    client, row = create_app(model_path.parent, reasons=2).test_client(), dict.fromkeys(MIXED.names)
    assert "three is served without reasons" in caplog.text
    assert "reasons" in client.post(PREDICT, json=ROW).json["predictions"][0]
    assert "reasons" not in client.post("/v1/models/three:predict", json=row).json["predictions"][0]
    assert "more than two classes" in refusal(client.post("/v1/models/three:predict?reasons=1", json=row))


def test_reasons_are_the_same_on_every_route(model_path, tmp_path):
    codes = tmp_path / "codes.csv"
    codes.write_text("feature,code,text\ndebt,R1,Too much debt\nincome,R2,Low income\njob,R3,Unsteady work\n")
    client = create_app(model_path, reasons=2, reason_codes=codes).test_client()
    expected = LOANS.reasons(ROWS, 2, reason_codes=read_reason_codes(codes, LOANS))
    assert expected[::3] == [
        ["R1: Too much debt", "R3: Unsteady work"],
        ["R2: income not supplied", "R3: job not supplied"],
    ]
    assert [answer["reasons"] for answer in client.post(PREDICT, json=ROWS).json["predictions"]] == expected
    assert [answer["reasons"] for answer in client.post(EXPLAIN, json=ROWS).json["explanations"]] == expected
    table = csv.DictReader(io.StringIO(client.post(PREDICT, data=CSV).text))
    assert [[row[name] for name in ("reason_1", "reason_2") if row[name]] for row in table] == expected
    assert client.post(f"{PREDICT}?reasons=1", json=ROW).json["predictions"][0]["reasons"] == expected[0][:1]
    printed = bitao(
        "explain", model_path, "-", "--row=4", "--reasons=2", "--reason-codes", codes, stdin=CSV.encode()
    )
    assert "Reasons for bad\n  1. R2: income not supplied\n  2. R3: job not supplied\n" in printed.out


def test_labels_reach_explanations_the_description_and_the_picture(model_path, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("feature,label,unit\ndebt,Amount owed,EUR\n")
    client = create_app(model_path, labels=labels).test_client()
    [explanation] = client.post(EXPLAIN, json=ROW).json["explanations"]
    assert "Amount owed from 90 to 75 EUR" in explanation["text"]
    printed = bitao("explain", model_path, "-", "--row=1", "--labels", labels, stdin=CSV.encode())
    assert printed.out == explanation["text"] + "\n"
    debt = client.get("/v1/models/loans").json["features"][1]
    assert (debt["name"], debt["label"], debt["unit"]) == ("debt", "Amount owed", "EUR")
    assert "Amount owed" in client.get("/v1/models/loans/tree.svg?leaf=1&width=360").text


def test_reasons_need_a_named_event(model_path):
    replace(LOANS, provenance={"arguments": {"pos_label": None}}).save(model_path)
    with pytest.raises(BitaoError, match="--event"):
        create_app(model_path, reasons=1)
    assert "--event" in refusal(create_app(model_path).test_client().post(f"{PREDICT}?reasons=1", json=ROW))


def test_a_model_describes_itself(client):
    assert client.get("/v1/models").json == {"models": ["loans"]}
    status = client.get("/v1/models/loans").json
    assert (status["ready"], status["classes"], status["event"]) == (True, ["bad", "good"], "bad")
    assert [f["name"] for f in status["features"] if f["required"]] == ["income", "debt", "job"]
    rules = client.get("/v1/models/loans/rules").json["rules"]
    assert [rule["text"] for rule in rules] == [rule.text for rule in LOANS.rules()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "4 rows: choose one with --row"),
        (("--row", 5), "the last data row is 4"),
        (("--row=1", "--fixed=x"), "'x'"),
    ],
)
def test_the_explain_command_names_a_mistake(model_path, arguments, message):
    run = bitao("explain", model_path, "-", *arguments, stdin=CSV.encode())
    assert (run.code, run.out) == (1, "")
    assert message in run.err
