"""The JSON model file and its fingerprint. docs/format.md describes both."""

import hashlib
import json
import math
import os
import struct
from pathlib import Path
from typing import Any

from bitao.atomic import write_whole
from bitao.errors import ModelFileError
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature
from bitao.model.storage.checks import read_model
from bitao.model.storage.nodes import node_entries
from bitao.model.storage.scorecards import scorecard_entries, scorecard_statistics
from bitao.model.storage.statistics import statistics_entry
from bitao.model.target import Target

FORMAT_VERSION = 2
MAX_FILE_BYTES = 256 * 2**20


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
    if len(content) > MAX_FILE_BYTES:
        raise ModelFileError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    try:
        document = json.loads(
            content, parse_constant=_finite, parse_float=_finite, object_pairs_hook=_without_repeats
        )
    except ModelFileError:
        raise
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"it is cut off, or is not JSON ({error}).") from None
    if not isinstance(document, dict) or type(document.get("format_version")) is not int:
        raise ModelFileError("it is not a bitao model, having no format_version.")
    if not 1 <= document["format_version"] <= FORMAT_VERSION:
        raise ModelFileError(
            f"it has format {document['format_version']}, and this bitao reads formats 1 to {FORMAT_VERSION}."
            " A newer format needs a newer bitao."
        )
    model = read_model(document)
    if document["format_version"] != lowest_format(model):
        raise ModelFileError(f"its format_version must be {lowest_format(model)}, for what it holds.")
    if document["fingerprint"] != model.fingerprint:
        raise ModelFileError("it was edited: its contents do not match its fingerprint. Use `bitao edit`.")
    return model


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ModelFileError(f"{text[:40]} is not a finite number.")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reviewer would read the first of two values, and the parser would keep the last."""
    entry: dict[str, Any] = {}
    for key, value in pairs:
        if key in entry:
            raise ModelFileError(f"one object has the key {key[:40]!r} twice.")
        entry[key] = value
    return entry


def save(model: Ensemble, path: str | os.PathLike[str]) -> None:
    write_whole(path, dumps(model))


def lowest_format(model: Ensemble) -> int:
    """A model is saved in the oldest format that can hold it, so that older releases can read it."""
    return max(node.format for node in model.tree.nodes) if model.is_single_tree else 2


def dumps(model: Ensemble) -> str:
    document = {
        "format_version": lowest_format(model),
        "fingerprint": model.fingerprint,
        "model": _model_part(model),
        "statistics": scorecard_statistics(model)
        if not model.is_single_tree
        else statistics_entry(model.statistics),
        "provenance": model.provenance,
    }
    return _lay_out(document) + "\n"


def fingerprint(model: Ensemble) -> str:
    canonical = json.dumps(_with_bit_patterns(_model_part(model)), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode("ascii")).hexdigest()


def _with_bit_patterns(value: Any) -> Any:
    """Replace each float by `{"f64": its 16 hex digits}`, since languages print floats differently."""
    if isinstance(value, float):
        return {"f64": struct.pack(">d", value + 0.0).hex()}
    if isinstance(value, dict):
        return {key: _with_bit_patterns(item) for key, item in value.items()}
    return [_with_bit_patterns(item) for item in value] if isinstance(value, list | tuple) else value


def _lay_out(value: Any, depth: int = 0) -> str:
    """JSON with a line for each feature, node and leaf, so that two files compare well."""
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, dict) and value and depth < 2:
        lines = [f"{_lay_out(key)}: {_lay_out(item, depth + 1)}" for key, item in value.items()]
        return "{" + indent + f",{indent}".join(lines) + indent[:-2] + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict) and depth == 2:
        return (
            "[" + indent + f",{indent}".join(_lay_out(item, depth + 1) for item in value) + indent[:-2] + "]"
        )
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _model_part(model: Ensemble) -> dict[str, Any]:
    part = {
        "features": [_feature_entry(feature) for feature in model.schema],
        "target": _target_entry(model.target),
    }
    if not model.is_single_tree:
        return part | scorecard_entries(model)
    leaves = [{"prediction": prediction} for prediction in model.predictions.prediction.tolist()]
    if model.predictions.probabilities is not None:
        for leaf, probabilities in zip(leaves, model.predictions.probabilities.tolist(), strict=True):
            leaf["probabilities"] = probabilities
    return part | {"nodes": node_entries(model.trees[0]), "leaves": leaves}


def _target_entry(target: Target) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": target.name}
    if target.classes is not None:
        class_types = {str: "text", int: "integer", float: "number", bool: "boolean"}
        entry |= {"class_type": class_types[type(target.classes[0])], "classes": list(target.classes)}
    if target.event is not None:
        entry["event"] = int(target.event)
    if target.cutoff is not None:
        entry["cutoff"] = float(target.cutoff)
    return entry


def _feature_entry(feature: Feature) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": feature.name, "type": "numeric"}
    if feature.levels is not None:
        entry |= {"type": "ordinal" if feature.ordered else "categorical", "levels": list(feature.levels)}
    if any(feature.spellings):
        entry["spellings"] = [list(texts) for texts in feature.spellings]
    if feature.missing_numbers:
        entry["missing_numbers"] = [float(number) for number in feature.missing_numbers]
    if feature.missing_texts:
        entry["missing_texts"] = list(feature.missing_texts)
    return entry
