"""Opening and saving the JSON model file, which docs/format.md describes."""

import json
import math
import os
from pathlib import Path
from typing import Annotated, Any

import msgspec

from bitao.atomic import write_whole
from bitao.errors import ModelFileError
from bitao.model.ensemble import Ensemble
from bitao.model.records.base import Fingerprint, ModelPart, converted, inside, lowest_format
from bitao.model.records.definition import ModelRecord
from bitao.model.records.statistics import StatisticsRecord
from bitao.model.storage.statistics import statistics_entry, with_statistics

FORMAT_VERSION = 3
MAX_FILE_BYTES = 256 * 2**20


class ModelFile(ModelPart, frozen=True):
    """The shape of a model file. format.md gives the meaning, and the checks that a schema cannot express."""

    format_version: Annotated[int, msgspec.Meta(ge=1, le=FORMAT_VERSION)]
    fingerprint: Fingerprint
    model: ModelRecord
    statistics: StatisticsRecord
    # Kept as it is, and read as a `History`.
    provenance: dict[str, Any]


def load(path: str | os.PathLike[str]) -> Ensemble:
    """Open a saved model, checking all of it first."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}.") from None
    try:
        return loads(content)
    except ModelFileError as error:
        raise ModelFileError(f"Cannot use the model {path}: {error}") from None


def loads(content: bytes | str) -> Ensemble:
    document = _parsed(content)
    file = converted(document, ModelFile)
    with inside("model"):
        definition = file.model.build()
    with inside("statistics"):
        model = with_statistics(definition, file.statistics, document["statistics"], file.provenance)
    model.history  # noqa: B018  Reading it checks it.
    if file.format_version != lowest_format(file.model):
        raise ModelFileError(f"its format_version must be {lowest_format(file.model)}, for what it holds.")
    if file.fingerprint != model.fingerprint:
        raise ModelFileError("it was edited: its contents do not match its fingerprint. Use `bitao edit`.")
    return model


def save(model: Ensemble, path: str | os.PathLike[str]) -> None:
    write_whole(path, dumps(model))


def dumps(model: Ensemble) -> str:
    """The model in the oldest format that can hold it, so that older releases can read it."""
    record = ModelRecord.of(model.definition)
    document = {
        "format_version": lowest_format(record),
        "fingerprint": model.fingerprint,
        "model": record.to_dict(),
        "statistics": statistics_entry(model),
        "provenance": model.provenance,
    }
    return _lay_out(document) + "\n"


def _parsed(content: bytes | str) -> dict[str, Any]:
    """The standard parser is used because it alone can report a key that appears twice."""
    if len(content) > MAX_FILE_BYTES:
        raise ModelFileError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    try:
        document = json.loads(
            content,
            parse_constant=_finite,
            parse_float=_finite,
            parse_int=_whole,
            object_pairs_hook=_without_repeats,
        )
        msgspec.json.encode(document)  # JSON can spell half of a character, which could not be saved again.
    except ModelFileError:
        raise
    except UnicodeEncodeError as error:
        raise ModelFileError(f"the text {error.object[:40]!a} is not valid Unicode.") from None
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"it is cut off, or is not JSON ({error}).") from None
    if not isinstance(document, dict) or type(document.get("format_version")) is not int:
        raise ModelFileError("it is not a bitao model, having no format_version.")
    if not 1 <= document["format_version"] <= FORMAT_VERSION:
        raise ModelFileError(
            f"it has format {document['format_version']}, and this bitao reads formats 1 to {FORMAT_VERSION}."
            " A newer format needs a newer bitao."
        )
    return document


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ModelFileError(f"{text[:40]} is not a finite number.")
    return number


def _whole(text: str) -> int:
    """It may stand for a real number, so it must be in the range of one."""
    _finite(text)
    return int(text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reviewer would read the first of two values, and the parser would keep the last."""
    entry: dict[str, Any] = {}
    for key, value in pairs:
        if key in entry:
            raise ModelFileError(f"one object has the key {key[:40]!r} twice.")
        entry[key] = value
    return entry


def _lay_out(value: Any, depth: int = 0) -> str:
    """JSON with a line for each feature, node and leaf, so that two files compare well."""
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, dict) and value and depth < 2:
        lines = [f"{_lay_out(key)}: {_lay_out(item, depth + 1)}" for key, item in value.items()]
        return "{" + indent + f",{indent}".join(lines) + indent[:-2] + "}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict) and depth == 2:
        return (
            "[" + indent + f",{indent}".join(_lay_out(item, depth + 1) for item in value) + indent[:-2] + "]"
        )
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
