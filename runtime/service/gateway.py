"""The Flask application behind granian's ASGI interface.

Granian's WSGI interface passes a broken body off as a finished one, and never says that a client has left.
Its ASGI interface tells both, but the general adapters from ASGI to WSGI drop the news again.
"""

import asyncio
import io
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from bitao.runtime.service.bodies import is_plain_json, stated_length
from bitao.runtime.service.call import CLIENT_LEFT

Message = dict[str, Any]

# A client that stalls in a long body holds a thread, so there are many. They are started only when needed.
_THREADS = 256
_SHORT_BODY = 4096
_QUICK_ROUTES = (":predict", "/infer")


class Gateway:
    """A short prediction is answered at once, since a thread would cost as much as it does."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application, self._threads = application, ThreadPoolExecutor(_THREADS)

    async def __call__(
        self, scope: Message, receive: Callable[[], Awaitable[Message]], send: Callable[[Message], Any]
    ) -> None:
        environ = _environ(scope)
        length = stated_length(environ)
        is_short = length is not None and length <= _SHORT_BODY
        first: Message = await receive() if is_short else {"more_body": True}
        sent = first.get("body", b"")
        if len(sent) == length and scope["path"].endswith(_QUICK_ROUTES) and is_plain_json(sent, environ):
            environ["wsgi.input"] = io.BytesIO(sent)
            start, content = self._answer(environ)
        else:
            body = _Body(receive, length, first)
            while is_short and not body.has_ended:
                await body.fetch()
            start, content = await self._answer_in_thread(environ, body)
        await send(start)
        await send({"type": "http.response.body", "body": content})

    async def _answer_in_thread(self, environ: WSGIEnvironment, body: "_Body") -> tuple[Message, bytes]:
        environ["wsgi.input"], environ[CLIENT_LEFT] = body, threading.Event()
        watching = asyncio.create_task(body.watch(environ[CLIENT_LEFT]))
        answer = await asyncio.wrap_future(self._threads.submit(self._answer, environ))
        watching.cancel()
        return answer

    def _answer(self, environ: WSGIEnvironment) -> tuple[Message, bytes]:
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
            start["status"] = int(status[:3])
            start["headers"] = [(name.encode(), text.encode("latin-1")) for name, text in headers]

        return start, b"".join(self._application(environ, start_response))


class _Body(io.RawIOBase):
    """A request's body, fetched on the event loop as the application's thread reads it."""

    def __init__(self, receive: Callable[[], Awaitable[Message]], length: int | None, first: Message) -> None:
        self._receive, self._length, self._loop = receive, length, asyncio.get_running_loop()
        self._n_bytes, self._ended, self._fetched = 0, asyncio.Event(), bytearray()
        self._take(first)

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    async def fetch(self) -> None:
        self._take(await self._receive())

    def _take(self, message: Message) -> None:
        self._is_broken = message.get("type") == "http.disconnect"
        self._fetched += (part := message.get("body", b""))
        self._n_bytes += len(part)
        if not message.get("more_body") or self._n_bytes == self._length:
            self._ended.set()

    async def watch(self, left: threading.Event) -> None:
        await self._ended.wait()
        while (await self._receive())["type"] != "http.disconnect":
            pass
        left.set()

    def readinto(self, buffer: Any) -> int:
        while not self._fetched and not self.has_ended:
            asyncio.run_coroutine_threadsafe(self.fetch(), self._loop).result()
        if self._is_broken:
            raise ConnectionError("The body is cut off or broken.")
        count = min(len(buffer), len(self._fetched))
        buffer[:count] = self._fetched[:count]
        del self._fetched[:count]
        return count


def _environ(scope: Message) -> WSGIEnvironment:
    environ = {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
    }
    for name, value in scope["headers"]:
        key, text = _environ_key(name), value.decode("latin-1")
        environ[key] = f"{environ[key]},{text}" if key in environ and key.startswith("HTTP_") else text
    return environ


@lru_cache(maxsize=256)
def _environ_key(header: bytes) -> str:
    key = header.decode().upper().replace("-", "_")
    return key if header in (b"content-type", b"content-length") else f"HTTP_{key}"
