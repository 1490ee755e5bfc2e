"""The API in OpenAPI 3.1, with each loaded model's own columns."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from bitao.model.schema import Feature
from bitao.model.statistics import ColumnSummary
from bitao.runtime.service.parameters import CSV_READING, CSV_WRITING, EXPLAIN, PREDICT, Parameter, drawing
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import ServiceOptions
from bitao.runtime.service.tensors import DATATYPES
from bitao.runtime.service.v2 import output_types
from bitao.version import __version__

Json = dict[str, Any]

_TEXT, _WHOLE, _NUMBER, _TRUTH = ({"type": kind} for kind in ("string", "integer", "number", "boolean"))
_VALUE = {"type": ["number", "string", "null"]}
_ERRORS = {
    "400": "The request cannot be used.",
    "401": "The token is absent or wrong.",
    "404": "The model is no longer in service.",
    "413": "The request is over a limit.",
    "415": "The body's format or compression is not one that the service reads.",
    "501": "The request needs a library that is not installed.",
    "503": "A model cannot be loaded.",
}


def _object(properties: Json, optional: Iterable[str] = ()) -> Json:
    required = [name for name in properties if name not in set(optional)]
    return {"type": "object", "properties": properties, "required": required}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _keyed(values: Json) -> Json:
    return {"type": "object", "additionalProperties": values}


def _or_null(schema: Json) -> Json:
    return schema | {"type": [schema["type"], "null"]}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _operation(
    summary: str, reply: Json, body: Json | None = None, query: Mapping[str, Parameter] = {}
) -> Json:
    errors = {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    operation: Json = {
        "summary": summary,
        "responses": {"200": {"description": "Done.", "content": reply}} | errors,
    }
    if query:
        operation["parameters"] = [
            {"name": name, "in": "query", "description": parameter.description, "schema": parameter.schema}
            for name, parameter in query.items()
        ]
    if body is None:
        return {"get": operation}
    return {"post": operation | {"requestBody": {"required": True, "content": body}}}


def describe(models: Iterable[Served], settings: ServiceOptions, root: str) -> Json:
    server = _object({"name": _TEXT, "version": _TEXT, "extensions": _list(_TEXT)})
    paths = {
        "/v1/models": _operation("The models' names", _json(_object({"models": _list(_TEXT)}))),
        "/v2": _operation("The server's name and extensions", _json(server)),
        "/metrics": _operation("Prometheus metrics", {"text/plain": {"schema": _TEXT}}),
    }
    for state in ("live", "ready"):
        paths[f"/v2/health/{state}"] = _operation(
            f"Whether the server is {state}", _json(_object({state: _TRUTH}))
        )
        paths[f"/v2/health/{state}"]["get"]["security"] = []
    for served in models:
        paths |= _v1_paths(served) | _v2_paths(served)
    error = _json(_object({"error": _TEXT}))
    limits = (
        f"A request may hold {settings.max_bytes:,} bytes, once unpacked, and {settings.max_rows:,} rows."
    )
    components: Json = {
        "responses": {code: {"description": text, "content": error} for code, text in _ERRORS.items()}
    }
    if settings.token is not None:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "bitao", "version": __version__, "description": limits},
        "servers": [{"url": root or "/"}],
        "security": [] if settings.token is None else [{"token": []}],
        "paths": paths,
        "components": components,
    }


def _column(feature: Feature, seen: ColumnSummary) -> Json:
    if feature.levels is not None:
        description = "One of the examples. Any other text is an unseen level, and null is missing."
        return _or_null(_TEXT) | {"description": description, "examples": list(feature.levels)}
    span = "" if seen.minimum is None else f"From {seen.minimum:.6g} to {seen.maximum:.6g} in training. "
    return _or_null(_NUMBER) | {"description": f"{span}null is missing."}


def _v1_paths(served: Served) -> Json:
    model, base = served.model, f"/v1/models/{quote(served.name)}"
    columns = {
        f.name: _column(f, seen) for f, seen in zip(model.schema, model.statistics.columns, strict=True)
    }
    row = _object(columns, columns.keys() - set(model.used_features))

    def body(parameters: Mapping[str, Parameter]) -> Json:
        options = {name: parameter.schema for name, parameter in parameters.items()}
        closed = _object(options, options) | {"additionalProperties": False}
        envelope = _object({"instances": _list(row), "parameters": closed}, ["parameters"])
        return _json({"anyOf": [envelope, _list(row), row]}) | {"text/csv": {"schema": _TEXT}}

    def reply(key: str, item: Json) -> Json:
        return _json(_object({key: _list(item), "fingerprint": _TEXT, "notices": _list(_TEXT)}, ["notices"]))

    first = model.lowest_total
    answer = {
        "prediction": _NUMBER if model.classes is None else {"enum": model.classes},
        served.outputs(False, 0).key_name: _WHOLE
        | {"minimum": first, "maximum": first + len(model.predicted_labels) - 1},
        "probabilities": _object(dict.fromkeys(model.target.class_texts, _NUMBER))
        if model.is_classifier
        else {"type": "null"},
    }
    counts = {
        "rows": _WHOLE,
        "class_rows": _or_null(_keyed(_WHOLE)),
        "rate_class": _or_null(_TEXT),
        "rate": _or_null(_NUMBER),
    }
    prediction = _object(answer | {"rule": _TEXT, "reasons": _list(_TEXT)}, ["rule", "reasons"])
    rule = _object(answer | counts | {"node": _WHOLE, "text": _TEXT, "conditions": _list(_TEXT)})
    if not served.is_tree:
        rule = _object(
            dict.fromkeys(("tree", "node", "depth", "points", "rows"), _WHOLE)
            | {"text": _TEXT, "words": _TEXT}
        )
    feature = _object(
        {"name": _TEXT, "type": {"enum": ["numeric", "categorical", "ordinal"]}, "required": _TRUTH}
    )
    status = {
        "name": _TEXT,
        "ready": _TRUTH,
        "stale": _TRUTH,
        "fingerprint": _TEXT,
        "features": _list(feature),
    }
    picture = _operation(
        "A picture of the model", {"image/svg+xml": {"schema": _TEXT}}, query=drawing(served)
    )
    return {
        f"{base}/tree.svg": picture,
        base: _operation("Readiness and columns", _json(_object(status))),
        f"{base}/rules": _operation("A rule for each leaf, or the lines of points", reply("rules", rule)),
        f"{base}:predict": _operation(
            "Answer rows",
            reply("predictions", prediction) | {"text/csv": {"schema": _TEXT}},
            body(PREDICT),
            PREDICT | CSV_READING | CSV_WRITING,
        ),
        f"{base}:explain": _operation(
            "Answer rows, and say why",
            reply("explanations", _explanation(answer, counts)),
            body(EXPLAIN),
            EXPLAIN | CSV_READING,
        ),
    }


def _explanation(answer: Json, counts: Json) -> Json:
    step = {
        "node": _WHOLE,
        "text": _TEXT,
        "values": _keyed(_VALUE),
        "decided_by": {"enum": ["value", "missing", "unseen"]},
        "total": _or_null(_NUMBER),
        "margin": _or_null(_NUMBER),
        "words": _TEXT,
        "tree": _WHOLE,
        "points": _or_null(_WHOLE),
        "detail": _TEXT,
    }
    change = _object({"feature": _TEXT, "current": _VALUE, "suggested": _VALUE})
    counterfactual = answer | {"changes": _list(change), "distance": _NUMBER, "text": _TEXT}
    grounds = {
        "rule": _or_null(_TEXT),
        "rule_words": _or_null(_TEXT),
        "start": _or_null(_WHOLE),
        "conditions": _list(_object(step)),
        "interval": _or_null(_list(_NUMBER)),
        "counterfactuals": _list(_object(counterfactual)),
        "reasons": _list(_TEXT),
        "notes": _list(_TEXT),
        "warning": _or_null(_TEXT),
        "summary": _TEXT,
        "text": _TEXT,
    }
    return _object(answer | counts | grounds)


def _v2_paths(served: Served) -> Json:
    model, base = served.model, f"/v2/models/{quote(served.name)}"
    datatype = {"enum": list(DATATYPES)}
    head = {"name": _TEXT, "datatype": datatype, "shape": _list(_WHOLE)}
    tensor = head | {"data": _list({"type": ["number", "string", "boolean", "null"]})}
    output_name = {"name": {"enum": list(output_types(served))}}
    inputs = _list(_object(tensor | {"name": {"enum": model.feature_names}}))
    one_row = [
        {"name": feature.name, "datatype": "FP64" if feature.is_numeric else "BYTES", "shape": [1]}
        | {"data": [feature.levels[0] if feature.levels else seen.minimum]}
        for feature, seen in zip(model.schema, model.statistics.columns, strict=True)
    ]
    asked = _object(
        {"id": _TEXT, "inputs": inputs, "outputs": _list(_object(output_name))}, ["id", "outputs"]
    )
    answered = {"id": _TEXT, "model_name": _TEXT, "model_version": _TEXT}
    metadata = {"name": _TEXT, "versions": _list(_TEXT), "platform": _TEXT}
    metadata |= dict.fromkeys(("inputs", "outputs"), _list(_object(head)))
    return {
        base: _operation("Inputs and outputs", _json(_object(metadata))),
        f"{base}/ready": _operation(
            "Whether the model is ready", _json(_object({"name": _TEXT, "ready": _TRUTH}))
        ),
        f"{base}/infer": _operation(
            "Answer rows, given as an input for each column",
            _json(_object(answered | {"outputs": _list(_object(tensor | output_name))}, ["id"])),
            _json(asked | {"examples": [{"inputs": one_row}]}),
        ),
    }
