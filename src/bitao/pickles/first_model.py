"""A model that release 1.0 pickled part by part, as the file of format 1 that it would have saved."""

import json
from typing import Any

from bitao.model.records.fingerprint import fingerprint_of

_KINDS = ("leaf", "line", "levels", "missing")
_CLASS_TYPES = {str: "text", int: "integer", float: "number", bool: "boolean"}
_COLUMN_KEYS = ("missing", "minimum", "maximum", "std", "whole", "level_rows")
_COUNT_KEYS = ("rows", "weight", "class_rows", "class_weight", "mean", "std")


def file_text(
    schema: Any, tree: Any, target: Any, leaves: Any, statistics: Any, provenance: Any, **_: Any
) -> str:
    model = {
        "features": [_feature(feature) for feature in schema.features],
        "target": _target(target),
        "nodes": [_node(tree, index) for index in range(len(tree.nodes))],
        "leaves": [_leaf(leaves, index) for index in range(len(leaves.prediction))],
    }
    columns = [_present(column, *_COLUMN_KEYS) | column.unknown for column in statistics.columns]
    document = {
        "format_version": 1,
        "model": model,
        "statistics": {"columns": columns} | _present(statistics, *_COUNT_KEYS) | statistics.unknown,
        "provenance": provenance,
    }
    document = json.loads(json.dumps(document, default=lambda array: array.tolist()))
    return json.dumps(document | {"fingerprint": fingerprint_of(document["model"])})


def _present(part: Any, *keys: str) -> dict[str, Any]:
    values = {key: getattr(part, key) for key in keys}
    return {key: value for key, value in values.items() if value is not None and not _is_empty(value)}


def _is_empty(value: Any) -> bool:
    return isinstance(value, tuple) and all(item == () for item in value)


def _feature(feature: Any) -> dict[str, Any]:
    entry = {"name": feature.name, "type": "numeric"}
    if feature.levels is not None:
        entry |= {"type": "ordinal" if feature.ordered else "categorical", "levels": feature.levels}
    if feature.missing_numbers:
        entry["missing_numbers"] = [float(number) for number in feature.missing_numbers]
    return entry | _present(feature, "spellings", "missing_texts")


def _target(target: Any) -> dict[str, Any]:
    entry = _present(target, "name", "classes", "event")
    if target.classes is not None:
        entry["class_type"] = _CLASS_TYPES[type(target.classes[0])]
    if target.cutoff is not None:
        entry["cutoff"] = float(target.cutoff)
    return entry


def _node(tree: Any, index: int) -> dict[str, Any]:
    node = tree.nodes[index]
    if (kind := _KINDS[node.kind]) == "leaf":
        return {"kind": kind, "leaf": tree.leaf_number[index]}
    features = [feature for feature in (node.feature1, node.feature2) if feature >= 0]
    own: dict[str, dict[str, Any]] = {
        "line": {
            "weights": [float(node.w1), float(node.w2)][: len(features)],
            "threshold": float(node.threshold),
        },
        "levels": {"levels": sorted(node.levels)},
        "missing": {},
    }
    missing = "left" if node.missing_left else "right"
    links = {"missing": missing, "left": tree.left[index], "right": tree.right[index]}
    return {"kind": kind, "features": features, **own[kind], **links}


def _leaf(leaves: Any, index: int) -> dict[str, Any]:
    return {key: column[index] for key, column in _present(leaves, "prediction", "probabilities").items()}
