"""The routes outside both protocols: the page and the metrics."""

from importlib.resources import files

from flask import Response

from bitao.runtime.service.call import Call
from bitao.runtime.service.metrics import CONTENT_TYPE
from bitao.runtime.service.replies import json_reply

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}


def page(call: Call) -> Response:
    # KServe's V1 client asks here whether the server is alive. It uses httpx, and accepts any type.
    is_kserve = call.request.user_agent.string.startswith("python-httpx")
    kinds = ["application/json", "text/html"] if is_kserve else ["text/html", "application/json"]
    wants_json = call.request.accept_mimetypes.best_match(kinds) == "application/json"
    reply = json_reply({"status": "alive"}) if wants_json else asset(call, "html")
    reply.headers["Vary"] = "Accept, User-Agent"
    return reply


def asset(call: Call, kind: str, stem: str = "page") -> Response:
    content = (files("bitao.runtime.service") / "templates" / f"{stem}.{kind}").read_bytes()
    return Response(content, headers={"Content-Security-Policy": _POLICY}, mimetype=_TYPES[kind])


def metrics(call: Call) -> Response:
    return Response(call.service.metrics.exposition(), content_type=CONTENT_TYPE)
