"""What the routes share, and one request to them."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

from flask import Request, Response
from msgspec import Struct
from werkzeug.exceptions import NotFound

from bitao.errors import suggest
from bitao.runtime.service.batch import Batch
from bitao.runtime.service.bodies import is_plain_json, read_body, require_at_most, unpacked
from bitao.runtime.service.catalogue import Catalogue, log
from bitao.runtime.service.metrics import Metrics
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import ServiceOptions

# In the WSGI environment, where the server can tell: an event that is set once the client has left.
CLIENT_LEFT = "bitao.client_left"
_LARGE_BODY = 2**20
# Stands for a model's name in a route's path.
MODEL = "<model:name>"


class Route(NamedTuple):
    """What answers some paths. One with a `summary` is described in /openapi.json, under its first path."""

    # Takes the call and the path's variables.
    handler: Callable[..., Response]
    paths: list[str]
    summary: str = ""
    # The records that a reply may be, and the media type of one that is not JSON.
    replies: Sequence[Any] = ()
    text_type: str = ""
    method: str = "GET"
    # The record of the body. Without one, a POST takes V1's rows, which may come with the first `options`.
    request: type[Struct] | None = None
    options: Sequence[type[Struct]] = ()
    # Whether it needs no token.
    is_open: bool = False

    @property
    def records(self) -> list[Any]:
        return [*self.replies, *self.options, *filter(None, [self.request])]


class Service:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.metrics = catalogue, Metrics(catalogue)
        # Big jobs take many times their size in memory, and gain nothing from sharing one interpreter.
        self.big_job = threading.BoundedSemaphore(2)


class Call:
    """One request, and the model that it names once that is found."""

    served: Served

    def __init__(self, service: Service, request: Request) -> None:
        self.service, self.request, self.started = service, request, time.perf_counter()
        self.settings: ServiceOptions = service.catalogue.settings

    def find(self, name: str, version: str | None = None) -> Served:
        """A version is the model's fingerprint, or at least 12 digits of it."""
        models = self.service.catalogue.current()
        if name not in models:
            if name in self.service.catalogue.stale:
                raise NotFound(f"The file of {name!r} cannot be loaded. The service's log says why.")
            raise NotFound(f"There is no model {name[:100]!r}.{suggest(name, models)}")
        served = self.served = models[name]
        if version is not None and not (len(version) >= 12 and served.fingerprint.startswith(version)):
            raise NotFound(
                f"The version of {name!r} in service is {served.fingerprint}, not {version[:64]!r}."
            )
        return served

    def body(self) -> AbstractContextManager[bytes]:
        """The body, unpacked. All but a little JSON waits its turn, and holds it until the block ends."""
        body = read_body(self.request, self.settings.max_bytes)
        is_small = len(body) <= _LARGE_BODY and is_plain_json(body, self.request.environ)
        return nullcontext(body) if is_small else self._in_turn(body)

    @contextmanager
    def _in_turn(self, body: bytes) -> Iterator[bytes]:
        with self.service.big_job:
            yield unpacked(body, self.request.content_encoding, self.settings.max_bytes)

    @property
    def client_left(self) -> bool:
        left = self.request.environ.get(CLIENT_LEFT)
        return left is not None and left.is_set()

    def require_room(self, n_rows: int, bytes_a_row: int) -> None:
        """Refuse, before any work, more rows than a request may have or than its reply may hold."""
        require_at_most(n_rows, self.settings.max_rows)
        if n_rows > 1:
            most = max(self.settings.max_reply_bytes // bytes_a_row, 1)
            require_at_most(n_rows, most, "rows, which is as many of these predictions as a reply may hold")

    def record(self, batch: Batch) -> None:
        """Count the rows of a request that has been answered, and log them if that was asked for."""
        rows = {batch.indices[0]: 1} if len(batch.indices) == 1 else Counter(batch.indices)
        self.service.metrics.count_rows(self.served, rows, batch.missing, batch.unseen)
        if self.settings.log_rows:
            self.log_rows(batch)

    def log_rows(self, batch: Batch) -> None:
        served = self.served
        for row, predicted in zip(batch.rows(), batch.indices, strict=True):
            values = {
                feature.name: row.value(served.model.schema, index) for index, feature in served.features
            }
            entry = {"model": served.name, "fingerprint": served.fingerprint, "row": values}
            log.info("%s", json.dumps(entry | served.narrator.prediction_fields(predicted)))
