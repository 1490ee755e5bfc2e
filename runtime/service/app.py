"""The service as a plain WSGI application."""

import hashlib
import hmac
import logging
import os
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from flask import Flask, Request, Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import HTTPException, Unauthorized
from werkzeug.routing import BaseConverter

from bitao.errors import BitaoError
from bitao.runtime.service.call import Call, Route, Service
from bitao.runtime.service.catalogue import Catalogue, log
from bitao.runtime.service.parameters import spelled
from bitao.runtime.service.records import ErrorReply
from bitao.runtime.service.replies import compress, json_reply
from bitao.runtime.service.routes import ROUTES
from bitao.runtime.service.served import needs
from bitao.runtime.service.settings import MAX_BYTES, MAX_ROWS, ServiceOptions, find_token

_CALL = "bitao.call"


def create_app(
    *paths: str | os.PathLike[str],
    token: str | None = None,
    reasons: int = 0,
    reason_codes: str | os.PathLike[str] | None = None,
    labels: str | os.PathLike[str] | None = None,
    max_bytes: int = MAX_BYTES,
    max_rows: int = MAX_ROWS,
    log_rows: bool = False,
) -> Flask:
    """Serve model files, or folders of them, each under its file's stem.

    Callers must send `token`, which defaults to the variable BITAO_TOKEN, as a bearer token. Each prediction
    has up to `reasons` reasons, in the wording of the table `reason_codes`; the table `labels` names the
    columns. `max_bytes` and `max_rows` limit a request. `log_rows` writes
    every row and its prediction to the logger `bitao`.
    """
    settings = ServiceOptions(
        paths=tuple(map(Path, paths)),
        token=find_token(token),
        reasons=reasons,
        reason_codes=None if reason_codes is None else Path(reason_codes),
        labels=None if labels is None else Path(labels),
        max_bytes=max_bytes,
        max_rows=max_rows,
        log_rows=log_rows,
    )
    return Application(Catalogue(settings))


class _ModelName(BaseConverter):
    regex = "[^/:]+"
    part_isolating = True


class Application(Flask):
    """An ordinary Flask application: hooks, signals and settings apply to every request."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__("bitao", static_folder=None, root_path=str(Path(__file__).parent))
        # Flask's logger is the package's own; asking for it adds a handler if nobody has set one up.
        if self.logger.level == logging.NOTSET:
            self.logger.setLevel(logging.INFO)
        self.service = Service(catalogue)
        self.url_map.converters["model"] = _ModelName
        self.url_map.strict_slashes = self.url_map.merge_slashes = False
        for name, route in ROUTES.items():
            view = self._view(name, route)
            for path in route.paths:
                self.add_url_rule(path, name, view, methods=[route.method])
        self._own_views = list(self.view_functions.values())
        for kind in (BitaoError, HTTPException, ModuleNotFoundError):
            self.register_error_handler(kind, self._refuse)

    def _view(self, route_name: str, route: Route) -> Callable[..., Response]:
        def view(**variables: str) -> Response:
            call = self._call()
            if not route.is_open and call.settings.token is not None:
                _check_token(call.request, call.settings.token)
            return _finish(call, route_name, route.handler(call, **variables))

        return view

    def _refuse(self, error: Exception) -> Response:
        return _finish(self._call(), request.endpoint or "unknown", _error_reply(error))

    def _call(self) -> Call:
        """The request in hand, as the same object for its route and for any error of its."""
        asked: Request = request._get_current_object()  # type: ignore[attr-defined]
        return asked.environ.setdefault(_CALL, Call(self.service, asked))

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        # Flask would inspect the view at every request. A user's hooks may still be coroutines.
        return func if func in self._own_views else super().ensure_sync(func)

    def log_exception(self, exc_info: Any) -> None:
        # The exception's own message is left out, since it may quote a row.
        log.error("%s in a request:\n%s", exc_info[0].__name__, "".join(traceback.format_tb(exc_info[2])))


def _finish(call: Call, route: str, reply: Response) -> Response:
    """What happens to every reply, an error's too."""
    asked, served = call.request, getattr(call, "served", None)
    asked.environ.pop(_CALL)  # A cycle would keep the body alive until the collector came round.
    if served:
        reply.headers.add("Bitao-Fingerprint", served.fingerprint)
    compress(reply, asked)
    seconds = time.perf_counter() - call.started
    call.service.metrics.count_request(route, served.name if served else "", reply.status_code, seconds)
    if call.settings.access_log:
        line = f"{asked.method} {quote(asked.path[:200], '/:')}"
        log.info("%s %s %d %.1f ms", asked.remote_addr, line, reply.status_code, seconds * 1e3)
    return reply


def _digest(token: str) -> bytes:
    # Digests are of one length, so that comparing them does not even show the token's.
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _check_token(asked: Request, expected: str) -> None:
    scheme, _, token = asked.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(_digest(token.strip()), _digest(expected)):
        advice = "This service needs its token, in the header 'Authorization: Bearer TOKEN'."
        raise Unauthorized(advice, www_authenticate=WWWAuthenticate("bearer"))


def _error_reply(error: Exception) -> Response:
    if isinstance(error, BitaoError):
        return json_reply(ErrorReply(spelled(error)), 400)
    if isinstance(error, ModuleNotFoundError):
        return json_reply(ErrorReply(f"This request {needs(error)}"), 501)
    assert isinstance(error, HTTPException)
    message = error.description or error.name
    if error.code == 500:
        message = "The service failed on this request. Its log has the details."
    elif error is request.routing_exception and error.code in (404, 405):
        message = f"There is no route {request.method} {request.path[:200]}. /openapi.json lists them."
    reply = json_reply(ErrorReply(message), error.code or 500)
    reply.headers.extend((name, text.strip()) for name, text in error.get_headers() if name != "Content-Type")
    return reply
