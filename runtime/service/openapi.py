"""The API in OpenAPI 3.1, derived from the routes' records, with each loaded model's own columns."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import msgspec

from bitao.formatting import rounded_text
from bitao.model.schema import Feature
from bitao.model.statistics import ColumnSummary
from bitao.runtime.service.call import MODEL, Route
from bitao.runtime.service.records import ErrorReply
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import ServiceOptions
from bitao.version import __version__

Json = dict[str, Any]

_ERRORS = {
    "400": "The request cannot be used.",
    "401": "The token is absent or wrong.",
    "404": "The model is no longer in service.",
    "413": "The request is over a limit.",
    "415": "The body's format or compression is not one that the service reads.",
    "501": "The request needs a library that is not installed.",
    "503": "A model cannot be loaded.",
}
_JSON, _TEXT = "application/json", {"schema": {"type": "string"}}


def describe(routes: Iterable[Route], models: Iterable[Served], settings: ServiceOptions, root: str) -> Json:
    routes, models = [route for route in routes if route.summary], list(models)
    records = [ErrorReply, *(kind for route in routes for kind in route.records)]
    references, schemas = msgspec.json.schema_components(records, ref_template="#/components/schemas/{name}")
    reference_of = dict(zip(records, references, strict=True))
    paths = {}
    for route in routes:
        for served in models if MODEL in route.paths[0] else [None]:
            path = route.paths[0].replace(MODEL, quote(served.name) if served else "")
            paths[path] = {route.method.lower(): _operation(route, served, reference_of, schemas)}
    error = {_JSON: {"schema": reference_of[ErrorReply]}}
    responses = {code: {"description": text, "content": error} for code, text in _ERRORS.items()}
    components: Json = {"schemas": schemas, "responses": responses}
    if settings.token is not None:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    limits = (
        f"A request may hold {settings.max_bytes:,} bytes, once unpacked, and {settings.max_rows:,} rows."
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "bitao", "version": __version__, "description": limits},
        "servers": [{"url": root or "/"}],
        "security": [] if settings.token is None else [{"token": []}],
        "paths": paths,
        "components": components,
    }


def _operation(route: Route, served: Served | None, reference_of: Mapping[Any, Json], schemas: Json) -> Json:
    content: Json = {route.text_type: _TEXT} if route.text_type else {}
    if replies := [reference_of[reply] for reply in route.replies]:
        content = {_JSON: {"schema": {"anyOf": replies} if len(replies) > 1 else replies[0]}} | content
    errors = {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    operation: Json = {
        "summary": route.summary,
        "responses": {"200": {"description": "Done.", "content": content}} | errors,
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for kind in route.options
            for name, schema in schemas[kind.__name__]["properties"].items()
        ],
    }
    if route.is_open:
        operation["security"] = []
    if served and route.method == "POST":
        if route.request:
            body = {_JSON: {"schema": reference_of[route.request], "example": _tensors_of_a_row(served)}}
        else:
            body = {_JSON: {"schema": _rows(served, reference_of[route.options[0]])}, "text/csv": _TEXT}
        operation["requestBody"] = {"required": True, "content": body}
    return operation


def _rows(served: Served, options: Json) -> Json:
    """The three forms in which V1 takes rows. The model's schema is what checks them."""
    model = served.model
    columns = zip(model.schema, model.statistics.columns, strict=True)
    row = {
        "type": "object",
        "properties": {feature.name: _column(feature, seen) for feature, seen in columns},
        "required": model.used_features,
    }
    rows = {"type": "array", "items": row}
    properties = {"instances": rows, "parameters": options}
    return {"anyOf": [{"type": "object", "properties": properties, "required": ["instances"]}, rows, row]}


def _column(feature: Feature, seen: ColumnSummary) -> Json:
    if feature.levels is not None:
        description = "One of the examples. Any other text is an unseen level, and null is missing."
        return {"type": ["string", "null"], "description": description, "examples": list(feature.levels)}
    description = "null is missing."
    if seen.minimum is not None and seen.maximum is not None:
        low, high = rounded_text(seen.minimum, 6), rounded_text(seen.maximum, 6)
        description = f"From {low} to {high} in training. {description}"
    return {"type": ["number", "null"], "description": description}


def _tensors_of_a_row(served: Served) -> Json:
    inputs = [
        {"name": feature.name, "datatype": "FP64" if feature.is_numeric else "BYTES", "shape": [1]}
        | {"data": [feature.levels[0] if feature.levels else served.model.statistics.columns[index].minimum]}
        for index, feature in served.features
    ]
    return {"inputs": inputs}
