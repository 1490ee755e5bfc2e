"""The line in every export that says which model it is and how it was written."""

import json
import re
from typing import Any

from bitao.version import __version__

MARK = "bitao-export"
WRITTEN_BY = "Written by bitao: export it again, do not edit it."


def stamp(fingerprint: str, target: str, **options: Any) -> str:
    """One line of JSON that is safe inside a comment of any target. No option may hold a mapping."""
    record = {"version": __version__, "fingerprint": fingerprint, "target": target, **options}
    return re.sub(r"[*?$]|(?<!^)\{", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(record))


def read_stamp(content: bytes) -> dict[str, Any] | None:
    """The stamp of an exported file, whether text or ONNX; None when it has none."""
    # In ONNX, a few bytes of field number and length lie between the key and its value.
    found = re.search(MARK.encode() + rb'.{1,4}?(\{"version": [ -~]*)', content, re.DOTALL)
    try:
        return json.JSONDecoder().raw_decode(found[1].decode())[0] if found else None
    except ValueError:
        return None
