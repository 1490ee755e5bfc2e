"""The routes of KServe's V1 protocol, which also take plain records and CSV."""

import re
import time
from typing import Any

import msgspec
from flask import Response
from msgspec.structs import replace
from werkzeug.exceptions import ClientDisconnected, UnsupportedMediaType

from bitao.errors import DataError
from bitao.formatting import counted
from bitao.model.characteristics import count_tests
from bitao.runtime.counterfactuals.goal import Goal, read_ranges
from bitao.runtime.explainer import Explainer
from bitao.runtime.service.batch import Batch
from bitao.runtime.service.bodies import parse_json, require_at_most, starts_as_json
from bitao.runtime.service.call import Call
from bitao.runtime.service.parameters import (
    CsvReading,
    CsvWriting,
    ExplainOptions,
    GivenOptions,
    PictureOptions,
    PredictOptions,
)
from bitao.runtime.service.records import (
    ExplainReply,
    FeatureDescription,
    ModelDescription,
    ModelNames,
    PredictReply,
    RowExplanation,
    RulesReply,
)
from bitao.runtime.service.replies import json_reply
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import MAX_EXPLAINED_ROWS, MAX_SEARCHED_ROWS, SEARCH_SECONDS

# JSON under a comment or in a Markdown fence is best told that it is broken JSON.
_JSON_FURTHER_DOWN = re.compile(rb'(?:.*\n){1,3}[\s\[]{0,99}\{\s*"').match
_ANY_JSON = msgspec.json.Decoder()


def models(call: Call) -> Response:
    return json_reply(ModelNames(list(call.service.catalogue.current())))


def model(call: Call, name: str) -> Response:
    served = call.find(name)
    model, target, survival = served.model, served.model.target, served.model.statistics.survival
    used, evidence = set(model.used_indices), served.narrator.listing.evidence
    description = ModelDescription(
        name=name,
        stale=name in call.service.catalogue.stale,
        kind=model.kind,
        target=target.name,
        subject=evidence.per_exposure(evidence.subject),
        lowest=float(model.predictions.prediction.min()) if model.classes is None else 0.0,
        size=served.narrator.listing.size_text(),
        classes=model.classes,
        event=None if target.event is None or target.classes is None else target.classes[target.event],
        cutoff=target.cutoff,
        horizon=survival.horizon if survival else None,
        reasons=None if served.why_no_reasons else served.n_reasons,
        why_no_reasons=served.why_no_reasons,
        leaves=model.n_splits + len(model.trees),
        tests=count_tests(model),
        features=[_feature(served, index, index in used) for index in range(len(model.schema))],
        fingerprint=served.fingerprint,
    )
    return json_reply(description)


def _feature(served: Served, index: int, is_used: bool) -> FeatureDescription:
    feature, seen = served.model.schema[index], served.model.statistics.columns[index]
    label, unit = served.narrator.wording.labels.get(feature.name, (feature.name, ""))
    codes: list[float | str] = [*feature.missing_numbers, *feature.missing_texts]
    common = FeatureDescription(
        name=feature.name, label=label, unit=unit, required=is_used, type="numeric", missing_codes=codes
    )
    if feature.levels is None:
        return replace(
            common,
            minimum=seen.minimum,
            maximum=seen.maximum,
            whole=seen.whole,
            boolean=feature.boolean or msgspec.UNSET,
        )
    return replace(common, type="ordinal" if feature.ordered else "categorical", levels=feature.levels)


def rules(call: Call, name: str) -> Response:
    served = call.find(name)
    listing = served.narrator.listing
    return json_reply(
        RulesReply(
            start=listing.start, notes=listing.notes(), rules=list(listing), fingerprint=served.fingerprint
        )
    )


def picture(call: Call, name: str) -> Response:
    from bitao.report import tree_svg

    served, options = call.find(name), GivenOptions(call.request, PictureOptions).read(PictureOptions)
    svg = tree_svg(served.model, labels=served.labels, leaf=options.leaf, width=options.width)
    return Response(svg, content_type="image/svg+xml")


def predict(call: Call, name: str) -> Response:
    served = call.find(name)
    with call.body() as body:
        if _is_csv(call, body):
            from bitao.runtime.service import csvbody

            given = GivenOptions(call.request, PredictOptions, CsvReading, CsvWriting)
            return csvbody.predict(call, body, given)
        records, in_body = _records(call, body)
        options = GivenOptions(call.request, PredictOptions, in_body=in_body).read(PredictOptions)
        outputs = served.outputs(options.rule, options.reasons, options.contributions)
        call.require_room(len(records), served.bytes_a_row(outputs))
        batch = Batch(served, records, outputs)
        call.record(batch)
        predictions = list(map(served.prediction, batch.indices))
        if options.rule:
            pairs = zip(predictions, batch.indices, strict=True)
            predictions = [replace(one, rule=served.rule_texts[index]) for one, index in pairs]
        if batch.reasons:
            predictions = [
                replace(one, reasons=own) for one, own in zip(predictions, batch.reasons, strict=True)
            ]
        if options.contributions:
            named = (dict(zip(served.characteristic_names, own, strict=True)) for own in batch.contributions)
            predictions = [
                replace(one, contributions=own) for one, own in zip(predictions, named, strict=True)
            ]
        return json_reply(PredictReply(predictions, served.fingerprint, batch.notices))


def explain(call: Call, name: str) -> Response:
    served = call.find(name)
    with call.body() as body:
        if _is_csv(call, body):
            from bitao.runtime.service import csvbody

            given = GivenOptions(call.request, ExplainOptions, CsvReading)
            options = given.read(ExplainOptions)
            batch = csvbody.read_batch(call, body, given.read(CsvReading), _most_explained(call, options))
        else:
            records, in_body = _records(call, body)
            options = GivenOptions(call.request, ExplainOptions, in_body=in_body).read(ExplainOptions)
            require_at_most(len(records), _most_explained(call, options), "rows to explain")
            batch = Batch(served, records)
        explanations = _explanations(call, batch, options)
        call.record(batch)
        return json_reply(ExplainReply(explanations, served.fingerprint, batch.notices))


def _explanations(call: Call, batch: Batch, options: ExplainOptions) -> list[msgspec.Raw]:
    """Each row's explanation, within the request's time for searching and the reply's size."""
    served, deadline = call.served, time.monotonic() + SEARCH_SECONDS
    asked = msgspec.structs.asdict(options)
    reasons = served.outputs(reasons=asked.pop("reasons")).reason_table
    if not isinstance(options.within, dict):
        asked["within"] = read_ranges(options.within, served.model.schema)
    explainer = Explainer(
        served.narrator,
        Goal(**asked),
        reasons,
        lambda: 0 if call.client_left else deadline - time.monotonic(),
    )
    explanations, size, n_rows = [], 0, len(batch.indices)
    for row in batch.rows():
        if call.client_left:
            raise ClientDisconnected("The client has left.")
        explanation = explainer(row)
        written = msgspec.json.encode(RowExplanation(**vars(explanation), text=str(explanation)))
        explanations.append(msgspec.Raw(written))
        size += len(written)
        call.require_room(n_rows, size // max(len(explanations), n_rows // 10))
    if late := explainer.search.n_late:
        batch.notices.append(
            f"A request may search for changes for {SEARCH_SECONDS} seconds, which left the last "
            f"{counted(late, 'row')} unfinished. Send those again, in smaller requests."
        )
    return explanations


def _most_explained(call: Call, options: ExplainOptions) -> int:
    return min(call.settings.max_rows, MAX_SEARCHED_ROWS if options.counterfactuals else MAX_EXPLAINED_ROWS)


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


def _records(call: Call, body: bytes) -> tuple[list[Any], Any]:
    """The rows and the parameters of `{"instances": [...]}`, a list of rows, or one record."""
    document = parse_json(body, call.settings.max_rows, _ANY_JSON, " For CSV, send Content-Type: text/csv.")
    if isinstance(document, list):
        return document, None
    if not isinstance(document, dict):
        raise DataError('The body must be {"instances": [rows]}, a list of rows, or one record.')
    if isinstance(document.get("instances"), list):
        return document["instances"], document.get("parameters")
    if document.keys().isdisjoint(call.served.model.schema.names) and document.keys() & {
        "instances",
        "inputs",
    }:
        raise DataError(
            "The rows must be a list under 'instances'. V2's 'inputs' go to /v2/models/NAME/infer."
        )
    if "parameters" in call.served.model.schema.names:
        return [document], None
    return [document], document.get("parameters")
