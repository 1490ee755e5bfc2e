"""Running the application on granian."""

import asyncio
import errno
import gc
import ipaddress
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import Any

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from bitao.errors import BitaoError
from bitao.runtime.service.app import Application
from bitao.runtime.service.catalogue import Catalogue, log
from bitao.runtime.service.gateway import Gateway
from bitao.runtime.service.metrics import share_counts
from bitao.runtime.service.settings import TOKEN_VARIABLE, ServiceOptions

# Requests in flight get this long after SIGTERM: within the 30 seconds that Kubernetes allows.
GRACE_SECONDS = 20
_LOGGING = {
    "formatters": {
        "timed": {"format": "%(asctime)s %(levelname)s %(message)s", "datefmt": "%Y-%m-%dT%H:%M:%S%z"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "INFO", "propagate": False} for name in ("bitao", "_granian")
    },
}
# Made first in the parent, where a bad model is one message. Forked workers inherit it.
_catalogue = cache(Catalogue)


class _Forgetful(dict[int, float]):
    """Granian's record of when it replaced each worker. It gives up on a second death within seconds."""

    def __setitem__(self, worker: int, when: float) -> None:
        time.sleep(0.2)  # So that a worker which cannot start does not take a whole core.


def serve(settings: ServiceOptions, host: str, port: int, workers: int) -> None:
    """Answer requests until SIGTERM or Ctrl-C. Port 0 is any free one."""
    address, port = free_address(host, port)
    server = Granian(
        "bitao",
        address=address,
        port=port,
        interface=Interfaces.ASGINL,
        workers=workers,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=GRACE_SECONDS,
        log_level=LogLevels.error,
        log_dictconfig=_LOGGING,
    )
    server.respawned_wrks = _Forgetful()
    models = _catalogue(settings).current()
    warn_if_exposed(address, settings.token)
    for name, served in models.items():
        log.info("Loaded %s, fingerprint %s.", name, served.fingerprint[:12])
    log.info("Serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
    with TemporaryDirectory(prefix="bitao-metrics-") if workers > 1 else nullcontext() as metrics_folder:
        loader: Callable[..., Any] = partial(_start_worker, settings, metrics_folder)
        server.serve(target_loader=loader, wrap_loader=False)


def _start_worker(settings: ServiceOptions, metrics_folder: str | None) -> Callable[..., Any]:
    # Until its loop runs, a worker would miss the signal that ends it.
    watcher = threading.Thread(target=_end_with_parent, args=[metrics_folder], daemon=True)
    asyncio.get_event_loop().call_soon(watcher.start)
    if metrics_folder:
        share_counts(metrics_folder)
    gateway = Gateway(Application(_catalogue(settings)))
    # What has been loaded stays for good, so the collector need not look at it again.
    gc.freeze()
    return gateway


def _end_with_parent(metrics_folder: str | None) -> None:
    """A parent that is killed cannot stop its workers, which would keep the port."""
    parent = multiprocessing.parent_process()
    if parent is None:  # Without the GIL, granian's workers are threads.
        return
    parent.join()
    if metrics_folder:
        shutil.rmtree(metrics_folder, ignore_errors=True)
    if sys.platform != "win32":
        signal.alarm(GRACE_SECONDS)  # The kernel ends even a worker that hangs as Python exits.
    os.kill(os.getpid(), signal.SIGTERM)


def warn_if_exposed(address: str, token: str | None) -> None:
    if token is None and not ipaddress.ip_address(address).is_loopback:
        advice = f"Set {TOKEN_VARIABLE} or --token-file."
        log.warning(
            "Anyone who can reach %s can query these models and read their rules. %s", address, advice
        )


def free_address(host: str, port: int) -> tuple[str, int]:
    """The address and port to listen on, once both are seen to be free.

    Granian binds with SO_REUSEPORT, and would silently share a port with an earlier server.
    """
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        with socket.create_server(address, family=family) as probe:
            return probe.getsockname()[:2]
    except (socket.gaierror, UnicodeError):
        raise BitaoError(f"Cannot listen on {host!r}: it is not a known host name or address.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BitaoError(f"Port {port} on {host} is in use. Choose another with --port.") from None
        raise BitaoError(f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}.") from None
