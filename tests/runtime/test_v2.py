"""The Open Inference Protocol, byte by byte. test_clients.py speaks it through the real clients."""

import json
import struct

import numpy as np
import pytest

from bitao.runtime import create_app
from bitao.runtime.service.tensors import NUMBER_TYPES
from support.served import LEAVES, LOANS, ROWS
from support.trees import numeric_schema, random_model

INFER = "/v2/models/loans/infer"
LENGTH = "Inference-Header-Content-Length"


def column(name, **changes):
    datatype = "BYTES" if name == "job" else "FP64"
    return {"name": name, "datatype": datatype, "shape": [4], "data": [row[name] for row in ROWS]} | changes


def inputs(**debt):
    return [column("job"), column("income"), column("debt") | debt]


def outputs(reply):
    assert reply.status_code == 200, reply.text
    return {output["name"]: output["data"] for output in reply.json["outputs"]}


def post_binary(client, document, raw):
    head = json.dumps(document).encode()
    return client.post(INFER, data=head + raw, headers={LENGTH: len(head)})


def test_the_reply_matches_the_metadata(model_path):
    client = create_app(model_path, reasons=1).test_client()
    reply = client.post(INFER, json={"id": "7", "model_name": "loans", "inputs": inputs()})
    assert (reply.json["id"], reply.json["model_version"]) == ("7", LOANS.fingerprint)
    assert outputs(reply) == {
        "prediction": ["bad", "good", "good", "bad"],
        "leaf": LEAVES,
        "probabilities": LOANS.predict_proba(ROWS).ravel().tolist(),
        "rule": [LOANS.rules()[leaf].text for leaf in LEAVES],
        "reason_1": ["".join(reasons) for reasons in LOANS.reasons(ROWS, 1)],
    }
    metadata = client.get("/v2/models/loans").json
    assert [entry["name"] for entry in metadata["inputs"]] == LOANS.feature_names
    for given, promised in zip(reply.json["outputs"], metadata["outputs"], strict=True):
        assert given == promised | {"shape": [4, *promised["shape"][1:]], "data": given["data"]}


def test_a_column_may_have_the_shape_n_by_1_flat_or_nested(client):
    for data in ([row["debt"] for row in ROWS], [[row["debt"]] for row in ROWS]):
        assert (
            outputs(client.post(INFER, json={"inputs": inputs(shape=[4.0, 1], data=data)}))["leaf"] == LEAVES
        )


@pytest.mark.parametrize("classes", [(1, 2, 3), (False, True), (0.5, 1.5), None])
def test_one_binary_matrix_in_and_typed_binary_out(tmp_path, classes):
    model = random_model(0, 20, numeric_schema(3), classes)
    model.save(tmp_path / "loans.json")
    rows = np.random.default_rng(0).normal(0, 10, (50, 3)).astype("<f4")
    matrix = {"name": "X", "datatype": "FP32", "shape": [50, 3], "parameters": {"binary_data_size": 600}}
    asked = [{"name": "leaf"}, {"name": "prediction", "parameters": {"binary_data": True}}]
    reply = post_binary(
        create_app(tmp_path).test_client(), {"inputs": [matrix], "outputs": asked}, rows.tobytes()
    )
    split = int(reply.headers[LENGTH])
    assert json.loads(reply.data[:split])["outputs"][0]["data"] == model.apply(rows).tolist()
    assert reply.data[split:] == model.predict(rows).tobytes()


@pytest.mark.parametrize("datatype", NUMBER_TYPES)
def test_binary_numbers_of_every_type_are_read(client, datatype):
    debts = np.array([0, 1, 1, 0] if datatype == "BOOL" else [90, 90, 10, 90], NUMBER_TYPES[datatype])
    document = {"inputs": inputs(datatype=datatype, parameters={"binary_data_size": debts.nbytes})}
    leaves = outputs(post_binary(client, document, debts.tobytes()))["leaf"]
    assert leaves == ([0, 0, 0, 2] if datatype == "BOOL" else LEAVES)


def test_a_version_pins_the_fingerprint(client):
    pinned = f"/v2/models/loans/versions/{LOANS.fingerprint[:12]}"
    assert outputs(client.post(f"{pinned}/infer", json={"inputs": inputs()}))["leaf"] == LEAVES
    assert client.get(f"{pinned}/ready").json == {"name": "loans", "ready": True}
    assert (
        client.post("/v2/models/loans/versions/0123456789ab/infer", json={"inputs": inputs()}).status_code
        == 404
    )


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "Expected `object`, got `array`"),
        ({}, "missing required field `inputs`"),
        ({"inputs": []}, "no inputs"),
        ({"inputs": inputs(name="dept")}, "input 'debt', which is absent. Did you mean 'dept'"),
        ({"inputs": inputs(name="job")}, "Two inputs are named 'job'"),
        ({"inputs": inputs(datatype=["FP64"])}, "at `$.inputs[2].datatype`"),
        ({"inputs": inputs(shape=[-4])}, ">= 0 - at `$.inputs[2].shape[0]`"),
        ({"inputs": inputs(shape=[5])}, "has 4 values, but its shape [5] needs 5"),
        ({"inputs": inputs(shape=[1], data=[1])}, "'debt' has 1 rows, but 'job' has 4"),
        ({"inputs": inputs(shape=[4, 2], data=[1] * 8)}, "shape [N] for each column"),
        ({"inputs": inputs(data=[[1], [2, 3], [4], []])}, "rows of different lengths"),
        ({"inputs": inputs(data=[1, 2, "x", 4])}, "Column 'debt', row 3"),
        ({"inputs": inputs(parameters={"binary_data_size": 32})}, "does not fit the 0 bytes left"),
        ({"inputs": inputs(), "outputs": [{"name": "score"}]}, "no output 'score'"),
    ],
)
def test_a_bad_request_is_told_its_cause(client, document, message):
    reply = client.post(INFER, json=document)
    assert reply.status_code == 400
    assert message in reply.json["error"]


@pytest.mark.parametrize(
    ("datatype", "raw", "size", "message"),
    [
        ("FP64", bytes(31), 31, "middle of a FP64 value"),
        ("FP64", bytes(40), 32, "8 bytes that belong to no input"),
        ("BYTES", struct.pack("<I", 9) + b"1", 5, "middle of a BYTES value"),
        ("BYTES", bytes(6), 6, "middle of a BYTES value"),
        ("BYTES", struct.pack("<I", 1) + b"\xff", 5, "not UTF-8"),
    ],
)
def test_damaged_binary_data_is_refused(client, datatype, raw, size, message):
    document = {"inputs": inputs(datatype=datatype, parameters={"binary_data_size": size})}
    assert message in post_binary(client, document, raw).json["error"]


def test_a_shape_past_the_limit_is_refused_unread(client):
    assert client.post(INFER, json={"inputs": inputs(shape=[10**15])}).status_code == 413
    assert LENGTH in client.post(INFER, json={"inputs": inputs()}, headers={LENGTH: "9999"}).json["error"]
