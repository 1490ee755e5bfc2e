"""Every route of the service, under its name in the metrics."""

from functools import partial

from flask import Response

from bitao.explanation.points import PointsLine
from bitao.explanation.rules import Rule
from bitao.runtime.service import records, site, tensors, v1, v2
from bitao.runtime.service.call import MODEL, Call, Route
from bitao.runtime.service.openapi import describe
from bitao.runtime.service.parameters import (
    CsvReading,
    CsvWriting,
    ExplainOptions,
    PictureOptions,
    PredictOptions,
)
from bitao.runtime.service.replies import json_reply

_V1, _V2 = f"/v1/models/{MODEL}", f"/v2/models/{MODEL}"
_VERSION = f"{_V2}/versions/<version>"


def _openapi(call: Call) -> Response:
    models = call.service.catalogue.current().values()
    return json_reply(describe(ROUTES.values(), models, call.settings, call.request.root_path))


ROUTES = {
    # The page is the same for every model, and asks for the token itself.
    "page": Route(site.page, ["/"], is_open=True),
    "asset": Route(site.asset, ["/page.<any(js, css):kind>"], is_open=True),
    "form": Route(partial(site.asset, kind="js"), ["/<any(form, numbers):stem>.js"], is_open=True),
    "openapi": Route(_openapi, ["/openapi.json"]),
    "metrics": Route(site.metrics, ["/metrics"], "Prometheus metrics", text_type="text/plain"),
    "models": Route(v1.models, ["/v1/models"], "The models' names", [records.ModelNames]),
    "model": Route(v1.model, [_V1], "Readiness and columns", [records.ModelDescription]),
    "rules": Route(
        v1.rules,
        [f"{_V1}/rules"],
        "A rule for each leaf, or the lines of points",
        [records.RulesReply[Rule], records.RulesReply[PointsLine]],
    ),
    "picture": Route(
        v1.picture,
        [f"{_V1}/tree.svg"],
        "A picture of the model",
        text_type="image/svg+xml",
        options=[PictureOptions],
    ),
    "predict": Route(
        v1.predict,
        [f"{_V1}:predict"],
        "Predict rows",
        [records.PredictReply],
        text_type="text/csv",
        method="POST",
        options=[PredictOptions, CsvReading, CsvWriting],
    ),
    "explain": Route(
        v1.explain,
        [f"{_V1}:explain"],
        "Predict rows, and say why",
        [records.ExplainReply[records.RowExplanation]],
        method="POST",
        options=[ExplainOptions, CsvReading],
    ),
    "server": Route(v2.server, ["/v2"], "The server's name and extensions", [tensors.ServerMetadata]),
    # Probes cannot send a token.
    "live": Route(v2.live, ["/v2/health/live"], "Whether the server runs", [tensors.Liveness], is_open=True),
    "ready": Route(
        v2.ready, ["/v2/health/ready"], "Whether every model is ready", [tensors.Readiness], is_open=True
    ),
    "metadata": Route(v2.model, [_V2, _VERSION], "Inputs and outputs", [tensors.ModelMetadata]),
    "model_ready": Route(
        v2.model_ready,
        [f"{_V2}/ready", f"{_VERSION}/ready"],
        "Whether the model is ready",
        [tensors.Readiness],
    ),
    "infer": Route(
        v2.infer,
        [f"{_V2}/infer", f"{_VERSION}/infer"],
        "Predict rows, given as an input for each column",
        [tensors.InferReply],
        method="POST",
        request=tensors.InferRequest,
    ),
}
