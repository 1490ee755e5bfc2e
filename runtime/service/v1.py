"""The routes of KServe's V1 protocol, which also take plain records and CSV."""

import re
import time
from dataclasses import fields
from typing import Any

import orjson
from flask import Response
from werkzeug.exceptions import ClientDisconnected, UnsupportedMediaType

from bitao.errors import DataError
from bitao.explanation.outputs import Outputs
from bitao.explanation.points import PointsTable
from bitao.formatting import counted
from bitao.runtime.counterfactuals.goal import Goal, read_ranges
from bitao.runtime.explainer import Explainer
from bitao.runtime.service.batch import Batch
from bitao.runtime.service.bodies import parse_json, require_at_most, starts_as_json
from bitao.runtime.service.call import Call
from bitao.runtime.service.parameters import (
    CSV_READING,
    CSV_WRITING,
    EXPLAIN,
    PREDICT,
    drawing,
    read_parameters,
)
from bitao.runtime.service.replies import json_reply
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import (
    MAX_EXPLAINED_ROWS,
    MAX_SEARCHED_ROWS,
    SEARCH_SECONDS,
    ServiceOptions,
)

# JSON under a comment or in a Markdown fence is best told that it is broken JSON.
_JSON_FURTHER_DOWN = re.compile(rb'(?:.*\n){1,3}[\s\[]{0,99}\{\s*"').match
_IF_CSV = " For CSV, send Content-Type: text/csv."
_PREDICT_CSV = PREDICT | CSV_READING | CSV_WRITING
_GOAL = {field.name for field in fields(Goal)}


def models(call: Call) -> Response:
    return json_reply({"models": list(call.service.catalogue.current())})


def model(call: Call, name: str) -> Response:
    served = call.find(name)
    return _reply(
        served,
        {"name": name, "ready": True, "stale": name in call.service.catalogue.stale} | _description(served),
    )


def rules(call: Call, name: str) -> Response:
    served = call.find(name)
    table = served.narrator.rules
    start = {"start": table.start, "notes": table.notes()} if isinstance(table, PointsTable) else {}
    return _reply(served, start | {"rules": [rule.to_dict() for rule in table]})


def picture(call: Call, name: str) -> Response:
    from bitao.report import tree_svg

    served = call.find(name)
    options = read_parameters(call.request, drawing(served))
    svg = tree_svg(served.model, labels=served.labels, **options)
    return Response(svg, content_type="image/svg+xml")


def predict(call: Call, name: str) -> Response:
    served = call.find(name)
    with call.body() as body:
        if _is_csv(call, body):
            from bitao.runtime.service import csvbody

            return csvbody.predict(call, body, read_parameters(call.request, _PREDICT_CSV))
        records, in_body = _records(parse_json(body, call.settings.max_rows, _IF_CSV), served)
        options = read_parameters(call.request, PREDICT, in_body)
        outputs = served.outputs(options.get("rule", False), options.get("reasons", served.n_reasons))
        call.require_room(len(records), served.answer_bytes(outputs))
        batch = Batch(served, records, outputs.reason_table)
        call.record(batch)
        return _reply(served, {"predictions": _answers(served, batch, outputs)}, batch.notices)


def explain(call: Call, name: str) -> Response:
    served, settings = call.find(name), call.settings
    with call.body() as body:
        if _is_csv(call, body):
            from bitao.runtime.service import csvbody

            options = read_parameters(call.request, EXPLAIN | CSV_READING)
            batch = csvbody.read_batch(call, body, options, _most_explained(settings, options))
        else:
            records, in_body = _records(parse_json(body, settings.max_rows, _IF_CSV), served)
            options = read_parameters(call.request, EXPLAIN, in_body)
            require_at_most(len(records), _most_explained(settings, options), "rows to explain")
            batch = Batch(served, records)
        explanations = _explanations(call, batch, options)
        call.record(batch)
        return _reply(served, {"explanations": explanations}, batch.notices)


def _explanations(call: Call, batch: Batch, options: dict[str, Any]) -> list[orjson.Fragment]:
    """Each row's explanation, within the request's time for searching and the reply's size."""
    served, deadline = call.served, time.monotonic() + SEARCH_SECONDS
    asked: dict[str, Any] = options | {"within": read_ranges(options.get("within", ()))}
    goal = Goal(**{name: value for name, value in asked.items() if name in _GOAL})
    reasons = served.outputs(False, options.get("reasons", served.n_reasons)).reason_table
    explainer = Explainer(
        served.narrator, goal, reasons, lambda: 0 if call.client_left else deadline - time.monotonic()
    )
    explanations, size = [], 0
    for row in batch.rows():
        if call.client_left:
            raise ClientDisconnected("The client has left.")
        written = orjson.dumps(explainer(row).to_dict())
        explanations.append(orjson.Fragment(written))
        size += len(written)
        call.require_room(len(batch.answers), size // max(len(explanations), len(batch.answers) // 10))
    if late := explainer.search.n_late:
        batch.notices.append(
            f"A request may search for changes for {SEARCH_SECONDS} seconds, which left the last "
            f"{counted(late, 'row')} unfinished. Send those again, in smaller requests."
        )
    return explanations


def _most_explained(settings: ServiceOptions, options: dict[str, Any]) -> int:
    searches = options.get("counterfactuals", Goal.counterfactuals) > 0
    return min(settings.max_rows, MAX_SEARCHED_ROWS if searches else MAX_EXPLAINED_ROWS)


def _is_csv(call: Call, body: bytes) -> bool:
    """By the Content-Type where it names either; curl's default does not, and then the body decides."""
    if not body or body.isspace():
        raise DataError('The body is empty. Send JSON, such as {"instances": [{"column": 1}]}, or CSV.')
    declared = (call.request.content_type or "").lower()
    if declared.startswith("multipart/"):
        raise UnsupportedMediaType("Send the file itself as the body, not a form: curl --data-binary @FILE.")
    return "json" not in declared and (
        "csv" in declared or not (starts_as_json(body) or _JSON_FURTHER_DOWN(body))
    )


def _records(document: Any, served: Served) -> tuple[list[Any], Any]:
    """The rows and the parameters of `{"instances": [...]}`, a list of rows, or one record."""
    if isinstance(document, list):
        return document, None
    if not isinstance(document, dict):
        raise DataError('The body must be {"instances": [rows]}, a list of rows, or one record.')
    if isinstance(document.get("instances"), list):
        return document["instances"], document.get("parameters")
    if document.keys().isdisjoint(served.model.schema.names) and document.keys() & {"instances", "inputs"}:
        raise DataError(
            "The rows must be a list under 'instances'. V2's 'inputs' go to /v2/models/NAME/infer."
        )
    if "parameters" in served.model.schema.names:
        return [document], None
    return [document], document.get("parameters")


def _answers(served: Served, batch: Batch, outputs: Outputs) -> list[dict[str, Any]]:
    answers = list(map(served.answer, batch.answers))
    if outputs.rule:
        answers = [answer | {"rule": outputs.rule_texts[answer["leaf"]]} for answer in answers]
    if batch.reasons:
        pairs = zip(answers, batch.reasons, strict=True)
        answers = [answer | {"reasons": reasons} for answer, reasons in pairs]
    return answers


def _reply(served: Served, document: dict[str, Any], notices: list[str] | None = None) -> Response:
    document["fingerprint"] = served.fingerprint
    if notices:
        document["notices"] = notices
    return json_reply(document)


def _description(served: Served) -> dict[str, Any]:
    """All that a client needs to ask for a row, and to make sense of the answer."""
    model, target, survival = served.model, served.model.target, served.model.statistics.survival
    n_leaves, used, features = sum(tree.n_leaves for tree in model.trees), set(model.used_features), []
    for feature, seen in zip(model.schema, model.statistics.columns, strict=True):
        label, unit = served.narrator.wording.labels.get(feature.name, (feature.name, ""))
        entry: dict[str, Any] = {
            "name": feature.name,
            "label": label,
            "unit": unit,
            "required": feature.name in used,
        }
        if feature.levels is None:
            entry |= {
                "type": "numeric",
                "minimum": seen.minimum,
                "maximum": seen.maximum,
                "whole": seen.whole,
            }
        else:
            entry |= {"type": "ordinal" if feature.ordered else "categorical", "levels": feature.levels}
        features.append(entry | {"missing_codes": [*feature.missing_numbers, *feature.missing_texts]})
    return {
        "kind": "tree" if served.is_tree else "scorecard",
        "target": target.name,
        "subject": served.narrator.rules.evidence.subject,
        "classes": model.classes,
        "event": None if target.event is None or target.classes is None else target.classes[target.event],
        "cutoff": target.cutoff,
        "horizon": survival.horizon if survival else None,
        "reasons": None if served.why_no_reasons else served.n_reasons,
        "why_no_reasons": served.why_no_reasons,
        "leaves": n_leaves,
        "tests": n_leaves - len(model.trees),
        "features": features,
    }
