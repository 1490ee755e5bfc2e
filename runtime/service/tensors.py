"""The bodies of the Open Inference Protocol, and its tensors in JSON and in the binary extension."""

import math
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType

from bitao.errors import DataError
from bitao.formatting import shown
from bitao.runtime.service.bodies import require_at_most
from bitao.runtime.service.settings import MAX_COLUMNS

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
NUMBER_TYPES = {
    name: np.dtype(name.lower().replace("fp", "float")).newbyteorder("<")
    for name in get_args(Datatype)
    if name != "BYTES"
}
Count = Annotated[int, Meta(ge=0, le=2**62)]
_LENGTH = struct.Struct("<I")


class TensorParameters(Struct, gc=False):
    binary_data_size: Count | None = None


class InputTensor(Struct, gc=False):
    """A column, or a matrix of all the features. `data` is flat or in rows, and absent if sent in binary."""

    name: str
    datatype: Datatype
    shape: Annotated[list[Count], Meta(min_length=1, max_length=2)]
    data: list[Any] | None = None
    parameters: TensorParameters | None = None


class OutputParameters(Struct, gc=False):
    binary_data: bool | None = None


class RequestedOutput(Struct, gc=False):
    name: str
    parameters: OutputParameters | None = None


class InferParameters(Struct, gc=False):
    binary_data_output: bool | None = None


class InferRequest(Struct, gc=False):
    """Without `outputs`, all are given."""

    inputs: list[InputTensor]
    id: str | None = None
    outputs: list[RequestedOutput] | None = None
    parameters: InferParameters | None = None


class TensorMetadata(Struct, gc=False):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Any] | UnsetType = UNSET
    parameters: TensorParameters | UnsetType = UNSET


class ReplyParameters(Struct):
    notices: str


class InferReply(Struct):
    model_name: str
    model_version: str
    outputs: list[OutputTensor]
    id: str | UnsetType = UNSET
    parameters: ReplyParameters | UnsetType = UNSET


class ServerMetadata(Struct):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(Struct):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class Liveness(Struct):
    live: bool


class Readiness(Struct, kw_only=True):
    name: str | UnsetType = UNSET
    ready: bool


def read_values(inputs: list[InputTensor], binary: memoryview, max_rows: int) -> list[Sequence[Any]]:
    """Each input's values, flat and row by row. Those sent in binary take their bytes from it, in turn."""
    require_at_most(len(inputs), MAX_COLUMNS, "inputs", "Leave out those that the model does not use.")
    found = []
    for tensor in inputs:
        require_at_most(tensor.shape[0], max_rows)
        size = None if tensor.parameters is None else tensor.parameters.binary_data_size
        if size is None:
            values: Sequence[Any] = _flat(tensor)
        elif size <= len(binary):
            values, binary = _unpack(tensor, binary[:size]), binary[size:]
        else:
            raise input_error(
                tensor, f"has a binary_data_size that does not fit the {len(binary):,} bytes left"
            )
        if len(values) != (needed := math.prod(tensor.shape)):
            raise input_error(
                tensor, f"has {len(values):,} values, but its shape {tensor.shape} needs {needed:,}"
            )
        found.append(values)
    if binary:
        raise DataError(f"The body ends with {len(binary):,} bytes that belong to no input.")
    return found


def input_error(tensor: InputTensor, what: str) -> DataError:
    return DataError(f"Input {shown(tensor.name)} {what}.")


def _flat(tensor: InputTensor) -> list[Any]:
    if (data := tensor.data) is None:
        raise input_error(tensor, "needs a list as its 'data', or a binary_data_size")
    if not data or type(data[0]) is not list:
        return data
    if any(type(row) is not list or len(row) != len(data[0]) for row in data):
        raise input_error(tensor, "has rows of different lengths")
    return list(chain.from_iterable(data))


def _unpack(tensor: InputTensor, raw: memoryview) -> Sequence[Any]:
    try:
        if tensor.datatype != "BYTES":
            # A view gives Python's numbers one at a time, where a list would take forty bytes for each.
            numbers = np.frombuffer(raw, NUMBER_TYPES[tensor.datatype])
            return numbers.astype("f" if tensor.datatype == "FP16" else numbers.dtype.char).data
        texts, end = [], 0
        while end < len(raw):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(raw, end)[0]
            texts.append(str(raw[start:end], "utf-8"))
        if end == len(raw):
            return texts
    except UnicodeDecodeError:
        raise input_error(tensor, "holds text that is not UTF-8") from None
    except (ValueError, struct.error):
        pass
    raise input_error(tensor, f"has {len(raw):,} bytes, which end in the middle of a {tensor.datatype} value")


def pack(values: list[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.array(values, NUMBER_TYPES[datatype]).tobytes()
    packed = {text: _LENGTH.pack(len(raw := text.encode())) + raw for text in set(values)}
    return b"".join(map(packed.__getitem__, values))
