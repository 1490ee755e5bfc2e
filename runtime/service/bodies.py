"""Reading a request's body within the limits."""

import codecs
import gzip
import io
import json
import re
import zlib
from contextlib import suppress
from typing import TypeVar
from wsgiref.types import WSGIEnvironment

import msgspec
from flask import Request
from werkzeug.exceptions import (
    ClientDisconnected,
    LengthRequired,
    RequestEntityTooLarge,
    UnsupportedMediaType,
)
from werkzeug.sansio.utils import get_content_length

from bitao.errors import DataError
from bitao.runtime.service.settings import MAX_NESTING

Document = TypeVar("Document")

GZIP_MAGIC = b"\x1f\x8b"
starts_as_json = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]").match
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")


def stated_length(environ: WSGIEnvironment) -> int | None:
    """The Content-Length, unless the body comes in chunks."""
    return get_content_length(environ.get("CONTENT_LENGTH"), environ.get("HTTP_TRANSFER_ENCODING"))


def read_body(request: Request, limit: int) -> bytes:
    """The whole body, as it was sent."""
    length = stated_length(request.environ)
    if length is None:
        if request.environ.get("SERVER_SOFTWARE") == "Granian":
            raise LengthRequired("Send a Content-Length: this server cannot tell whether chunks are cut off.")
        request.max_content_length = limit + 1  # Werkzeug cuts at its limit, so one byte more must show.
    elif length > limit:
        raise _too_large(limit)
    try:
        body = request.get_data()
    except (ClientDisconnected, OSError):
        raise DataError("The body is cut off, or its chunks are broken. No row was answered.") from None
    if len(body) < (length or 0):
        raise DataError(f"The body ended after {len(body):,} of its {length:,} bytes.")
    if len(body) > limit:
        raise _too_large(limit)
    return body


def is_plain_json(body: bytes | bytearray, environ: WSGIEnvironment) -> bool:
    """Whether a body is neither packed nor CSV, so that its size says how much work it is."""
    is_declared = "HTTP_CONTENT_ENCODING" in environ or "csv" in environ.get("CONTENT_TYPE", "").lower()
    return not is_declared and bool(starts_as_json(body))


def unpacked(body: bytes, content_encoding: str | None, limit: int) -> bytes:
    encoding = (content_encoding or "identity").strip().lower()
    if encoding != "identity" or body.startswith(GZIP_MAGIC):
        body = _unpack(body, encoding, limit + 1)
        if len(body) > limit:
            raise _too_large(limit, " once unpacked")
    return body


def _too_large(limit: int, state: str = "") -> RequestEntityTooLarge:
    return RequestEntityTooLarge(f"The body is over the limit of {limit:,} bytes{state}. Send it in parts.")


def _unpack(body: bytes, encoding: str, most: int) -> bytes:
    try:
        if encoding in ("gzip", "x-gzip", "identity"):
            return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most)
        if encoding != "deflate":
            raise UnsupportedMediaType(f"The Content-Encoding may be gzip or deflate, not {encoding[:40]!r}.")
        inflater = zlib.decompressobj()
        unpacked = inflater.decompress(body, most)
        if len(unpacked) < most and (not inflater.eof or inflater.unused_data):
            raise EOFError
        return unpacked
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError("The body's compressed data is cut off or damaged.") from None


def require_at_most(count: int, limit: int, what: str = "rows", advice: str = "Send it in parts.") -> None:
    if count > limit:
        raise RequestEntityTooLarge(f"The request has more than {limit:,} {what}. {advice}")


def parse_json(
    body: bytes, max_rows: int, decoder: "msgspec.json.Decoder[Document]", advice: str = ""
) -> Document:
    """JSON in UTF-8, in which NaN may stand for a missing value."""
    body = body.removeprefix(codecs.BOM_UTF8)
    _check_structure(body, max_rows)
    with suppress(msgspec.DecodeError, UnicodeError):
        return decoder.decode(body)
    try:
        # Python's clients write NaN, which only Python's own parser reads.
        document = json.loads(body.decode())
        msgspec.json.encode(document)  # Refuses what could not be sent back, such as half a surrogate pair.
    except ValueError as error:
        raise DataError(f"The body is not valid JSON in UTF-8: {error}.{advice}") from None
    try:
        return msgspec.convert(document, decoder.type, strict=False)
    except msgspec.ValidationError as error:
        fault, at, place = str(error).rpartition(" - at ")
        raise DataError(f"The body does not follow the protocol. {fault[:200]}{at}{place[:200]}.") from None


def _check_structure(body: bytes, max_rows: int) -> None:
    """Judge the size and the depth from the brackets alone, before any object is built."""
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = body.translate(_AS_SQUARE, _ALL_BUT_STRUCTURE).replace(b'""', b"")
    # What is left of a string is its own brackets, between quotes.
    brackets = b"".join(marks.split(b'"')[::2])
    # An empty list is two bytes to send, and thirty times that to hold.
    require_at_most(len(brackets) // 2, 4 * max_rows + 100_000, "JSON lists and objects")
    for _ in range(MAX_NESTING):
        if not (brackets := brackets.replace(b"[]", b"")):  # Each pass peels off the innermost level.
            return
    if b"[]" in brackets or b"[" * MAX_NESTING in brackets:
        raise DataError(f"The JSON is nested more than {MAX_NESTING} levels deep.")
