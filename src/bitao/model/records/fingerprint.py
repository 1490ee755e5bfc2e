"""The fingerprint of a model: the SHA-256 of the canonical form that docs/format.md gives."""

import hashlib
import json
import struct
from typing import Any


def fingerprint_of(entry: dict[str, Any]) -> str:
    """`entry` is the `model` of a file, with every real number as a float."""
    canonical = json.dumps(_with_bit_patterns(entry), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode("ascii")).hexdigest()


def _with_bit_patterns(value: Any) -> Any:
    """Replace each float by `{"f64": its 16 hex digits}`, since languages print floats differently."""
    if isinstance(value, float):
        return {"f64": struct.pack(">d", value + 0.0).hex()}
    if isinstance(value, dict):
        return {key: _with_bit_patterns(item) for key, item in value.items()}
    return [_with_bit_patterns(item) for item in value] if isinstance(value, list | tuple) else value
