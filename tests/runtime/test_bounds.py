"""A request costs memory and time by its own size, and a damaged one gets one of our own errors."""

import copy
import gzip
import json
import random
import tracemalloc
import unicodedata
from itertools import pairwise

import numpy as np
import pytest

from bitao.data.files.formats.cells import Cells
from bitao.model.levels import fold
from bitao.model.splits import Leaf, Line
from bitao.model.tree import Tree
from bitao.runtime import create_app
from bitao.runtime.service import tensors, v1
from bitao.runtime.service.parameters import CsvReading, CsvWriting, ExplainOptions, PredictOptions
from support.served import LOANS, ROW, ROWS
from support.trees import model_of, numeric_schema

STUMP = Tree([Line(0), Leaf(), Leaf()])


def bodies(n_rows):
    """The same rows of one column, for each route."""
    tensor = {"name": "x0", "datatype": "FP64", "shape": [n_rows], "data": [1] * n_rows}
    return [
        ("/v1/models/m:predict", json.dumps([{"x0": 1}] * n_rows)),
        ("/v1/models/m:predict", "x0\n" + "1\n" * n_rows),
        ("/v2/models/m/infer", json.dumps({"inputs": [tensor]})),
    ]


def client_of(model, folder):
    model.save(folder / "m.json")
    return create_app(folder).test_client()


def with_peak(client, path, body):
    tracemalloc.start()
    try:
        return client.post(path, data=body), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_follow_the_models_width(tmp_path):
    client = client_of(model_of(numeric_schema(2000), STUMP, encoded=np.eye(2000)[:20]), tmp_path)
    for (path, few), (_, many) in zip(bodies(1), bodies(10_000), strict=True):
        client.post(path, data=few)
        reply, peak = with_peak(client, path, many)
        assert reply.status_code == 200
        assert peak < 50e6  # The full rows would take 160 MB.


def test_a_reply_past_its_limit_is_refused_before_it_is_made(tmp_path):
    client = client_of(model_of(numeric_schema(1), STUMP, tuple(range(1000))), tmp_path)
    for (path, few), (_, many) in zip(bodies(100), bodies(20_000), strict=True):
        assert client.post(path, data=few).status_code == 200
        reply, peak = with_peak(client, path, many)
        assert (reply.status_code, peak < 20e6) == (413, True)
        assert "as a reply may hold" in reply.json["error"]
    assert client.post("/v1/models/m:explain?counterfactuals=0", json=[{"x0": 1}] * 10_000).status_code == 413
    only_leaves = json.loads(many) | {"outputs": [{"name": "leaf"}]}
    assert client.post(path, json=only_leaves).status_code == 200


def test_rows_past_the_time_for_searching_are_explained_and_say_so(client, monkeypatch):
    monkeypatch.setattr(v1, "SEARCH_SECONDS", 0)
    reply = client.post("/v1/models/loans:explain", json=[ROW] * 2).json
    assert "the last 2 rows unfinished" in reply["notices"][0]
    for explanation in reply["explanations"]:
        assert (explanation["leaf"], explanation["counterfactuals"]) == (2, [])
        assert "time for it was up" in explanation["notes"][0]


PREDICT = "/v1/models/loans:predict"
MARKS = "a" + "\u0301" * 40_000 + "\u0316" * 40_000


def wide(n_spare, n_rows=3):
    header = ",".join(["income,debt,job", *(f"c{at}" for at in range(n_spare))])
    return header + ("\n100,90,fixed" + ",1" * n_spare) * n_rows + "\n"


@pytest.mark.parametrize(
    ("query", "body", "status", "message"),
    [
        ("keep=*", wide(2002), 413, "more than 2,004 columns"),
        ("", "income,debt,job\n" + ("1,2,fixed" + "," * 3000 + "\n") * 3, 413, "more than 2,004 columns"),
        ("", "income,debt,job\n" + ("1,2,fixed" + "," * 30_000 + "\n") * 3, 400, "the limit is 20,000"),
        ("pad_rows=1", wide(1000) + "1,2,fixed\n" * 1000, 413, "cells, most of them absent"),
        ("", wide(1000) + ",\n" * 1000, 413, "cells, most of them absent"),
        ("encoding=punycode", wide(1), 400, "not a known encoding"),
    ],
    ids=["columns", "unnamed", "very many unnamed", "padded", "empty rows", "codec"],
)
def test_a_table_far_larger_than_its_bytes_is_refused_unparsed(
    client, monkeypatch, query, body, status, message
):
    monkeypatch.delattr(Cells, "load")
    reply = client.post(f"{PREDICT}?{query}", data=body)
    assert (reply.status_code, message in reply.json["error"]) == (status, True)


def test_a_wide_table_within_the_limit_is_carried_whole(client):
    assert client.post(f"{PREDICT}?keep=*", data=wide(300)).text.splitlines()[1].count(",1") == 301


def test_too_many_tensors_or_names_are_refused(client, monkeypatch):
    monkeypatch.setattr(tensors, "MAX_COLUMNS", 2)
    assert client.post("/v2/models/loans/infer", json={"inputs": COLUMNS}).status_code == 413
    body = {"instances": [ROW], "parameters": {"fixed": ["debt"] * 50_001}}
    assert "length <= 50000" in client.post("/v1/models/loans:explain", json=body).json["error"]


@pytest.mark.parametrize("text", [MARKS, MARKS[39_000:41_000], "a" + "\u0301\uff9e" * 2000], ids=len)
def test_python_is_never_left_to_sort_a_long_run_of_marks(client, monkeypatch, text):
    normalize = unicodedata.normalize

    def checked(form, given):
        marks = [unicodedata.combining(one) for one in given]
        assert len(given) <= 64 or not any(first > second > 0 for first, second in pairwise(marks))
        return normalize(form, given)

    monkeypatch.setattr(unicodedata, "normalize", checked)
    table = "income,debt,job,{}\n{},90,{},1\n".format
    assert client.post(PREDICT, json=ROW | {"job": text}).json["predictions"][0]["leaf"] == 2
    assert client.post(PREDICT, data=table("x", 100, text)).status_code == 200
    assert client.post(PREDICT, data=table(text, 100, "fixed")).status_code == 200
    assert "expected a number" in client.post(PREDICT, data=table("x", text, "fixed")).json["error"]


def test_long_texts_are_normalised_as_python_would():
    rng = random.Random(0)
    for _ in range(100):
        text = "".join(rng.choices("aÉ한ᅡᆫß\u0301\u0316\u0345\u0f73\u0323ǻ", k=rng.randrange(60, 300)))
        assert fold(text) == unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def test_an_explanation_quotes_only_the_start_of_a_long_level(client):
    reply = client.post("/v1/models/loans:explain", json=ROW | {"job": "x" * 1_000_000})
    assert (reply.status_code, len(reply.data) < 20_000) == (200, True)


def test_chunks_are_refused_on_a_server_that_would_hide_their_end(client):
    server = {"SERVER_SOFTWARE": "Granian", "HTTP_TRANSFER_ENCODING": "chunked"}
    assert client.post("/v1/models/loans:predict", json=ROW, environ_overrides=server).status_code == 411


ODD = [None, True, 0, -1, 0.5, 2**31, 2**64, 10**400, 1e308, -1e308, 5e-324, float("nan"), float("inf")]
ODD += ["", " ", "x", "-1", "1e999", "²", "\0", "\ud800", "*", "debt", "debt=1..2", "job=..", "x" * 5000]
ODD += [[], [[]], [None], ["debt", 1], [0, 2**62], {}, {"": {}}, {"name": "leaf"}]


def places(document, path=()):
    yield path
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield from places(document[key], (*path, key))


def damaged(document, path, value):
    if not path:
        return value
    document = copy.copy(document)
    if value is ... and len(path) == 1:
        del document[path[0]]
    else:
        document[path[0]] = damaged(document[path[0]], path[1:], value)
    return document


def assert_ours(reply, request):
    assert reply.status_code in (200, 400, 404, 411, 413, 415), ascii(request)[:400]
    assert reply.status_code == 200 or reply.json["error"]


GOAL = {"fixed": ["job"], "only_up": ["income"], "within": ["debt=0..50"], "wanted": "good", "at_least": 0.5}
COLUMNS = [
    {"name": name, "datatype": "BYTES" if name == "job" else "FP64", "shape": [1], "data": [ROW[name]]}
    for name in LOANS.used_features
]
MATRIX = {"name": "X", "datatype": "FP64", "shape": [1, 4], "data": [list(ROW.values())], "parameters": {}}
OUTPUTS = [{"name": "prediction", "parameters": {"binary_data": True}}]
DOCUMENTS = [
    (
        "/v1/models/loans:predict",
        {"instances": [ROW, list(ROW.values())], "parameters": {"reasons": 1, "rule": True}},
    ),
    ("/v1/models/loans:explain", {"instances": [ROW], "parameters": GOAL | {"counterfactuals": 1}}),
    ("/v2/models/loans/infer", {"id": "7", "inputs": COLUMNS[1:] + COLUMNS[:1], "outputs": OUTPUTS}),
    ("/v2/models/loans/infer", {"inputs": [MATRIX], "parameters": {"binary_data_output": True}}),
]


@pytest.mark.parametrize(("path", "document"), DOCUMENTS)
def test_each_part_of_a_document_may_be_damaged(client, path, document):
    assert client.post(path, json=document).status_code == 200
    for place in places(document):
        for value in ODD + [...] * bool(place):
            body = json.dumps(damaged(document, place, value))
            assert_ours(client.post(path, data=body), body)


def test_each_parameter_and_header_may_be_damaged(client):
    rng, table = random.Random(0), "income,debt,job\n100,90,fixed\n"
    texts = [text for text in map(str, ODD) if text.isprintable()] + ["utf-7", "idna", "hex", '"', "gzip, br"]
    for route, known, body in [
        ("predict", PredictOptions.__struct_fields__, json.dumps(ROW)),
        ("explain", ExplainOptions.__struct_fields__, json.dumps(ROW)),
        ("predict", CsvReading.__struct_fields__ + CsvWriting.__struct_fields__, table),
    ]:
        for name in known:
            for text in rng.sample(texts, 6) if body == table else texts:
                query = {name: text}
                assert_ours(client.post(f"/v1/models/loans:{route}", query_string=query, data=body), query)
    headers = [
        "Content-Type",
        "Content-Encoding",
        "Accept-Encoding",
        "Host",
        "Inference-Header-Content-Length",
    ]
    for path, document in DOCUMENTS[::2]:
        for name in headers:
            for text in texts:
                odd = {
                    f"HTTP_{name.upper().replace('-', '_')}".replace(
                        "HTTP_CONTENT_TYPE", "CONTENT_TYPE"
                    ): text
                }
                assert_ours(client.post(path, json=document, environ_overrides=odd), odd)
    for text in texts:
        for path in ("/v1/models/{}", "/v1/models/loans/tree.svg?leaf={}", "/v2/models/loans/versions/{}"):
            assert_ours(client.get(path.format(text)), text)


@pytest.mark.parametrize("form", ["json", "gzip", "csv", "binary"])
def test_any_bytes_of_a_body_may_be_damaged(client, form):
    rng, path, headers = random.Random(0), "/v1/models/loans:predict", {}
    whole = json.dumps(ROWS).encode()
    if form == "gzip":
        whole = gzip.compress(whole)
    elif form == "csv":
        whole = b'income,debt,job\n100,90,"part time"\n1,2.5,fixed\n'
    elif form == "binary":
        raw = [np.float64(90).tobytes(), np.float64(100).tobytes(), b"\5\0\0\0fixed"]
        inputs = [
            one | {"parameters": {"binary_data_size": len(part)}}
            for one, part in zip(COLUMNS, raw, strict=True)
        ]
        head = json.dumps({"inputs": inputs}).encode()
        path, whole = "/v2/models/loans/infer", head + b"".join(raw)
        headers = {"Inference-Header-Content-Length": len(head)}
    assert client.post(path, data=whole, headers=headers).status_code == 200
    for _ in range(30 if form == "csv" else 300):
        at = rng.randrange(len(whole))
        body = whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :], whole[at + 3 :], whole])
        assert_ours(client.post(path, data=body, headers=headers), body)
