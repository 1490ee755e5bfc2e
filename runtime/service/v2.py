"""The routes of the Open Inference Protocol (KServe V2)."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
from flask import Response

from bitao.errors import DataError, suggest
from bitao.formatting import shown
from bitao.runtime.service.batch import Batch
from bitao.runtime.service.bodies import parse_json
from bitao.runtime.service.call import Call
from bitao.runtime.service.replies import json_reply
from bitao.runtime.service.served import Served
from bitao.runtime.service.tensors import (
    InferReply,
    InferRequest,
    InputTensor,
    Liveness,
    ModelMetadata,
    OutputTensor,
    Readiness,
    ReplyParameters,
    ServerMetadata,
    TensorMetadata,
    TensorParameters,
    input_error,
    pack,
    read_values,
)
from bitao.version import __version__

JSON_LENGTH = "Inference-Header-Content-Length"
_REQUESTS = msgspec.json.Decoder(InferRequest, strict=False)


def server(call: Call) -> Response:
    return json_reply(ServerMetadata("bitao", __version__, ["binary_tensor_data"]))


def live(call: Call) -> Response:
    return json_reply(Liveness(True))


def ready(call: Call) -> Response:
    return _readiness(Readiness(ready=call.service.catalogue.is_ready))


def model_ready(call: Call, name: str, version: str | None = None) -> Response:
    catalogue = call.service.catalogue
    is_unloaded = name not in catalogue.current() and name in catalogue.stale
    return _readiness(Readiness(name=name, ready=not is_unloaded and bool(call.find(name, version))))


def _readiness(readiness: Readiness) -> Response:
    return json_reply(readiness, 200 if readiness.ready else 503)


def model(call: Call, name: str, version: str | None = None) -> Response:
    served = call.find(name, version)
    inputs = [
        TensorMetadata(feature.name, "FP64" if feature.is_numeric else "BYTES", [-1])
        for feature in served.model.schema
    ]
    outputs = list(served.output_tensors.values())
    return json_reply(ModelMetadata(name, [served.fingerprint], "bitao_json", inputs, outputs))


def infer(call: Call, name: str, version: str | None = None) -> Response:
    served, max_rows = call.find(name, version), call.settings.max_rows
    with call.body() as body:
        split = _json_length(call, body)
        request = parse_json(body[:split], max_rows, _REQUESTS)
        in_binary = _asked_outputs(request, served.output_tensors)
        values = read_values(request.inputs, memoryview(body)[split:], max_rows)
        records = _TensorRows(served, request.inputs, values)
        outputs = served.outputs("rule" in in_binary, contributions="contributions" in in_binary)
        is_short = in_binary.keys() <= {"prediction", served.model.link.total_name}
        call.require_room(records.n_rows, 1 if is_short else served.bytes_a_row(outputs))
        batch = Batch(served, records, outputs)
        call.record(batch)
        return _reply(served, batch, in_binary, request.id)


def _json_length(call: Call, body: bytes) -> int:
    stated = call.request.environ.get("HTTP_INFERENCE_HEADER_CONTENT_LENGTH")
    if stated is None:
        return len(body)
    if not (stated.isdecimal() and len(stated) < 20 and int(stated) <= len(body)):
        raise DataError(f"{JSON_LENGTH} must be a whole number within the body's {len(body):,} bytes.")
    return int(stated)


def _asked_outputs(request: InferRequest, known: Collection[str]) -> dict[str, bool]:
    """The outputs to give, and for each whether in binary."""
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    if not request.outputs:
        return dict.fromkeys(known, all_binary)
    asked = {}
    for output in request.outputs:
        if output.name not in known:
            raise DataError(f"There is no output {shown(output.name)}. The outputs are {', '.join(known)}.")
        own = output.parameters.binary_data if output.parameters else None
        asked[output.name] = all_binary if own is None else own
    return asked


class _TensorRows:
    """Rows from an input for each column, or from one matrix in the order of the model's features."""

    def __init__(self, served: Served, inputs: list[InputTensor], values: list[Sequence[Any]]) -> None:
        if not inputs:
            raise DataError("The request has no inputs. Send one for each column.")
        first, names = inputs[0], served.model.schema.names
        self.n_rows, self._first, self._width = first.shape[0], values[0], len(names)
        is_matrix = len(inputs) == 1 and first.shape[1:] == [len(names)] and first.name not in names
        self._used = None if is_matrix else _used_columns(served, inputs, values)

    def __iter__(self) -> Iterator[Any]:
        if (used := self._used) is None:
            return zip(*[iter(self._first)] * self._width, strict=True)
        return ({name: data[row] for name, data in used} for row in range(self.n_rows))


def _used_columns(
    served: Served, inputs: list[InputTensor], values: list[Sequence[Any]]
) -> list[tuple[str, Sequence[Any]]]:
    names, first, n_rows = served.model.schema.names, inputs[0], inputs[0].shape[0]
    columns = {}
    for tensor, own in zip(inputs, values, strict=True):
        if tensor.name in columns:
            raise DataError(f"Two inputs are named {shown(tensor.name)}.")
        if tensor.shape[0] != n_rows:
            raise input_error(tensor, f"has {tensor.shape[0]} rows, but {shown(first.name)} has {n_rows}")
        if len(own) != n_rows:
            advice = f"Send an input of shape [N] for each column, or a single one of shape [N, {len(names)}]"
            raise input_error(tensor, f"has the shape {tensor.shape}. {advice}")
        columns[tensor.name] = own
    for _, feature in served.features:
        if feature.name not in columns:
            hint = suggest(feature.name, [name for name in list(columns)[:1000] if name not in names])
            raise DataError(f"The model needs the input {feature.name!r}, which is absent.{hint}")
    return [(feature.name, columns[feature.name]) for _, feature in served.features]


def _values(served: Served, batch: Batch, output: str) -> list[Any]:
    predictions = map(served.prediction, batch.indices)
    if output == "probabilities":
        return [share for one in predictions for share in (one.probabilities or {}).values()]
    if output == "contributions":
        return [points for own in batch.contributions for points in own]
    if output == "rule":
        return [served.rule_texts[index] for index in batch.indices]
    if output.startswith("reason_"):
        rank = int(output.removeprefix("reason_"))
        return [texts[rank - 1] if rank <= len(texts) else "" for texts in batch.reasons]
    return [getattr(one, output) for one in predictions]


def _reply(served: Served, batch: Batch, in_binary: dict[str, bool], request_id: str | None) -> Response:
    reply, packed = InferReply(served.name, served.fingerprint, []), []
    for name, is_binary in in_binary.items():
        promised, values = served.output_tensors[name], _values(served, batch, name)
        tensor = OutputTensor(name, promised.datatype, [len(batch.indices), *promised.shape[1:]])
        if is_binary:
            packed.append(pack(values, tensor.datatype))
            tensor.parameters = TensorParameters(len(packed[-1]))
        else:
            tensor.data = values
        reply.outputs.append(tensor)
    if request_id is not None:
        reply.id = request_id
    if batch.notices:
        reply.parameters = ReplyParameters(" ".join(batch.notices))
    if not packed:
        return json_reply(reply)
    head = msgspec.json.encode(reply)
    headers = {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(head))}
    return Response(b"".join([head, *packed]), headers=headers)
