"""The routes of the Open Inference Protocol (KServe V2)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson
from flask import Response

from bitao.errors import DataError, suggest
from bitao.explanation.outputs import Outputs
from bitao.runtime.service.batch import Batch
from bitao.runtime.service.bodies import parse_json
from bitao.runtime.service.call import Call
from bitao.runtime.service.replies import json_reply
from bitao.runtime.service.served import Served
from bitao.runtime.service.tensors import Tensor, pack, parameters_of, read_inputs
from bitao.version import __version__

JSON_LENGTH = "Inference-Header-Content-Length"
_DATATYPES = {"text": "BYTES", "integer": "INT64", "number": "FP64", "boolean": "BOOL"}


def server(call: Call) -> Response:
    return json_reply({"name": "bitao", "version": __version__, "extensions": ["binary_tensor_data"]})


def live(call: Call) -> Response:
    return json_reply({"live": True})


def ready(call: Call) -> Response:
    return _readiness({}, call.service.catalogue.is_ready)


def model_ready(call: Call, name: str, version: str | None = None) -> Response:
    catalogue = call.service.catalogue
    is_unloaded = name not in catalogue.current() and name in catalogue.stale
    return _readiness({"name": name}, not is_unloaded and bool(call.find(name, version)))


def _readiness(subject: dict[str, Any], is_ready: bool) -> Response:
    return json_reply(subject | {"ready": is_ready}, 200 if is_ready else 503)


def model(call: Call, name: str, version: str | None = None) -> Response:
    served = call.find(name, version)
    inputs = [
        {"name": feature.name, "datatype": "FP64" if feature.is_numeric else "BYTES", "shape": [-1]}
        for feature in served.model.schema
    ]
    outputs = [
        {"name": output, "datatype": datatype, "shape": [-1, *width]}
        for output, (datatype, width) in output_types(served).items()
    ]
    identity = {"name": name, "versions": [served.fingerprint], "platform": "bitao_json"}
    return json_reply(identity | {"inputs": inputs, "outputs": outputs})


def infer(call: Call, name: str, version: str | None = None) -> Response:
    served, max_rows = call.find(name, version), call.settings.max_rows
    with call.body() as body:
        split = _json_length(call, body)
        document = parse_json(body[:split], max_rows)
        if not isinstance(document, dict) or not isinstance(document.get("id", ""), str | None):
            raise DataError("The request must be an object with 'inputs', and any 'id' must be text.")
        types = output_types(served)
        as_binary = _asked_outputs(document, types)
        records = _Records(served, read_inputs(document.get("inputs"), memoryview(body)[split:], max_rows))
        asked = served.outputs(served.is_tree and "rule" in as_binary, served.n_reasons)
        is_short = as_binary.keys() <= {"prediction", asked.key_name}
        call.require_room(records.n_rows, 1 if is_short else served.answer_bytes(asked))
        batch = Batch(served, records, asked.reason_table)
        outputs = [
            Tensor(name, types[name][0], [records.n_rows, *types[name][1]], _data(served, batch, asked, name))
            for name in as_binary
        ]
        call.record(batch)
        return _reply(served, document.get("id"), outputs, as_binary, batch.notices)


def output_types(served: Served) -> dict[str, tuple[str, list[int]]]:
    """Each output's datatype, and its shape after the rows. The probabilities come as one matrix."""
    outputs, n_classes = served.outputs(False, served.n_reasons), len(served.model.target.class_texts)
    types: dict[str, tuple[str, list[int]]] = {
        "prediction": (_DATATYPES[outputs.prediction_type], []),
        outputs.key_name: ("INT32", []),
    }
    if n_classes:
        types["probabilities"] = ("FP64", [n_classes])
    for name in ["rule"] * served.is_tree + outputs.reason_names:
        types[name] = ("BYTES", [])
    return types


def _json_length(call: Call, body: bytes) -> int:
    stated = call.request.environ.get("HTTP_INFERENCE_HEADER_CONTENT_LENGTH")
    if stated is None:
        return len(body)
    if not (stated.isdecimal() and len(stated) < 20 and int(stated) <= len(body)):
        raise DataError(f"{JSON_LENGTH} must be a whole number within the body's {len(body):,} bytes.")
    return int(stated)


def _asked_outputs(document: dict[str, Any], known: Iterable[str]) -> dict[str, bool]:
    """The outputs to give, and for each whether in binary."""
    all_binary = bool(parameters_of(document).get("binary_data_output"))
    entries = document.get("outputs")
    if not entries:
        return dict.fromkeys(known, all_binary)
    if not isinstance(entries, list) or any(
        type(e) is not dict or type(e.get("name")) is not str for e in entries
    ):
        raise DataError("The 'outputs' must be a list of objects, each with a 'name'.")
    for entry in entries:
        if entry["name"] not in known:
            raise DataError(f"There is no output {entry['name'][:60]!r}. The outputs are {', '.join(known)}.")
    return {entry["name"]: bool(parameters_of(entry).get("binary_data", all_binary)) for entry in entries}


class _Records:
    """Rows from an input for each column, or from one matrix in the order of the model's features."""

    def __init__(self, served: Served, inputs: list[Tensor]) -> None:
        if not inputs:
            raise DataError("The request has no inputs. Send one for each column.")
        first, names = inputs[0], served.model.schema.names
        self.n_rows, self._first, self._width = first.shape[0], first.data, len(names)
        is_matrix = len(inputs) == 1 and first.shape[1:] == [len(names)] and first.name not in names
        self._used = None if is_matrix else _used_columns(served, inputs)

    def __iter__(self) -> Iterator[Any]:
        if (used := self._used) is None:
            return zip(*[iter(self._first)] * self._width, strict=True)
        return ({name: data[row] for name, data in used} for row in range(self.n_rows))


def _used_columns(served: Served, inputs: list[Tensor]) -> list[tuple[str, Sequence[Any]]]:
    names, first, n_rows = served.model.schema.names, inputs[0], inputs[0].shape[0]
    columns = {}
    for tensor in inputs:
        if tensor.name in columns:
            raise DataError(f"Two inputs are named {tensor.name!r}.")
        if tensor.shape[0] != n_rows:
            raise DataError(
                f"Input {tensor.name!r} has {tensor.shape[0]} rows, but {first.name!r} has {n_rows}."
            )
        if len(tensor.data) != n_rows:
            raise DataError(
                f"Input {tensor.name!r} has the shape {tensor.shape}. Send an input of shape [N] for each "
                f"column, or a single one of shape [N, {len(names)}]."
            )
        columns[tensor.name] = tensor.data
    for _, feature in served.features:
        if feature.name not in columns:
            hint = suggest(feature.name, [name for name in list(columns)[:1000] if name not in names])
            raise DataError(f"The model needs the input {feature.name!r}, which is absent.{hint}")
    return [(feature.name, columns[feature.name]) for _, feature in served.features]


def _data(served: Served, batch: Batch, outputs: Outputs, output: str) -> list[Any]:
    answers = map(served.answer, batch.answers)
    if output in ("prediction", outputs.key_name):
        return [answer[output] for answer in answers]
    if output == "probabilities":
        return [share for answer in answers for share in answer[output].values()]
    if output == "rule":
        return [outputs.rule_texts[leaf] for leaf in batch.answers]
    rank = int(output.removeprefix("reason_"))
    return [texts[rank - 1] if rank <= len(texts) else "" for texts in batch.reasons]


def _reply(
    served: Served,
    request_id: str | None,
    outputs: list[Tensor],
    as_binary: dict[str, bool],
    notices: list[str],
) -> Response:
    entries, packed = [], []
    for tensor in outputs:
        entry: dict[str, Any] = {"name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape}
        if as_binary[tensor.name]:
            packed.append(pack(tensor))
            entry["parameters"] = {"binary_data_size": len(packed[-1])}
        else:
            entry["data"] = tensor.data
        entries.append(entry)
    document: dict[str, Any] = {
        "model_name": served.name,
        "model_version": served.fingerprint,
        "outputs": entries,
    }
    if request_id is not None:
        document["id"] = request_id
    if notices:
        document["parameters"] = {"notices": " ".join(notices)}
    if not packed:
        return json_reply(document)
    head = orjson.dumps(document)
    headers = {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(head))}
    return Response(b"".join([head, *packed]), headers=headers)
