"""The model file's JSON Schema, from its records.

python -m bitao.model.storage.json_schema > docs/model.schema.json
"""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from bitao.model.history import History
from bitao.model.records.base import ModelPart
from bitao.model.storage.modelfile import FORMAT_VERSION, ModelFile


def schema_text() -> str:
    """With a line for each key, so that a change to the format is easy to review."""
    (_, history), definitions = msgspec.json.schema_components([ModelFile, History])
    for record in _descendants(ModelPart):
        if record.forms:
            definitions[record.__name__]["oneOf"] = [_only(form, record.forms) for form in record.forms]
    for definition in definitions.values():
        del definition["title"]
        for key in definition["properties"].values():  # Versions of msgspec put null first or last.
            key.get("anyOf", []).sort(key=lambda choice: choice.get("type") == "null")
    whole = definitions.pop(ModelFile.__name__)
    whole["properties"]["provenance"] = history
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"bitao model, formats 1 to {FORMAT_VERSION}",
    }
    return _laid_out(heading | whole | {"$defs": definitions}) + "\n"


def _descendants(record: type[ModelPart]) -> Iterator[type[ModelPart]]:
    for child in record.__subclasses__():
        yield child
        yield from _descendants(child)


def _only(form: tuple[str, ...], forms: tuple[tuple[str, ...], ...]) -> dict[str, Any]:
    others = {key: False for other in forms for key in other if key not in form}
    return {"required": form, "properties": others}


def _laid_out(value: Any, indent: str = "") -> str:
    line = json.dumps(value)
    if not isinstance(value, dict) or len(indent) >= 8 or len(line) < 80:
        return line
    inner = indent + "  "
    lines = (f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    print(schema_text(), end="")
