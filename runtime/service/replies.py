"""What a route answers."""

import gzip
from typing import Any

import msgspec
from flask import Request, Response

_WORTH_COMPRESSING = 1024


def json_reply(document: Any, status: int = 200) -> Response:
    # KServe's client reads an error's text only when the type has no charset.
    return Response(msgspec.json.encode(document), status, content_type="application/json")


def compress(reply: Response, request: Request) -> None:
    """Gzip a long reply for a client that accepts it."""
    if len(body := reply.get_data()) >= _WORTH_COMPRESSING:
        reply.vary.add("Accept-Encoding")
        if request.accept_encodings["gzip"]:
            reply.set_data(gzip.compress(body, compresslevel=1))
            reply.content_encoding = "gzip"
