"""The models in service, kept in step with their files."""

import logging
import threading
import time
from pathlib import Path

import msgspec

from bitao.errors import BitaoError
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import ServiceOptions

CHECK_SECONDS = 1.0
log = logging.getLogger("bitao")


class Catalogue:
    """Models by name. Files are looked at when a request comes, at most once a second.

    So there is no thread to lose in a fork, and the other requests go on while one of them loads a file.
    """

    def __init__(self, settings: ServiceOptions) -> None:
        self.settings = settings
        self._folders = [path for path in settings.paths if path.is_dir()]
        self._files = [path for path in settings.paths if path not in self._folders]
        self._stamps: dict[Path, object] = {}
        self._paths: dict[str, Path] = {}
        self._lock = threading.Lock()
        self._models: dict[str, Served] = {}
        # The names whose file cannot be used as it now is.
        self.stale: frozenset[str] = frozenset()
        for path in self._listed():
            try:
                self._load(path)
            except BitaoError as error:
                # One bad file in a folder must not keep the others from coming back after a restart.
                if path in self._files or path.stem in self._models:
                    raise
                self._complain(path, error)
        if not self._models:
            places = ", ".join(map(str, self._folders))
            raise BitaoError(f"There is no usable model in {places}." if places else "Name a model to serve.")
        first, *_ = models = self._models.values()
        if settings.reasons and all(served.model.event_is_guessed for served in models):
            raise BitaoError(f"Cannot give reasons for {first.name}. {first.why_no_reasons}")
        self._next_check = time.monotonic() + CHECK_SECONDS

    @property
    def is_ready(self) -> bool:
        """Whether every model answers, if only in the version before its file broke."""
        return bool(models := self.current()) and models.keys() >= self.stale

    def current(self) -> dict[str, Served]:
        """The models now in service. The mapping is replaced on a change, never altered."""
        if time.monotonic() >= self._next_check and self._lock.acquire(blocking=False):
            try:
                self._refresh()
            finally:
                self._next_check = time.monotonic() + CHECK_SECONDS
                self._lock.release()
        return self._models

    def _listed(self) -> list[Path]:
        found = [path for folder in self._folders for path in sorted(folder.glob("[!.]*.json"))]
        return list(dict.fromkeys([*self._files, *found]))

    def _refresh(self) -> None:
        listed = self._listed()
        for path in self._stamps.keys() - set(listed):
            # Some tools delete a file before they write the new one, so it must be gone at two checks.
            if self._stamps[path] is not None:
                self._stamps[path] = None
            elif path.parent.is_dir():
                self._withdraw(path)
        for path in listed:
            if path not in self._stamps or self._stamps[path] != _stamp(path):
                try:
                    served = self._load(path)
                    log.info("Loaded %s, fingerprint %s.", served.name, served.fingerprint[:12])
                except BitaoError as error:
                    self._complain(path, error)

    def _load(self, path: Path) -> Served:
        # Stamped before it is read, so that a file still being written is read again.
        self._stamps[path] = _stamp(path)
        name = path.stem
        if ":" in name or not name.isprintable():
            raise BitaoError(f"Cannot serve {str(path)!r}: a model's name must be printable, with no colon.")
        if self._paths.get(name, path) != path:
            raise BitaoError(f"{self._paths[name]} and {path} would both be called {name!r}. Rename one.")
        served = Served(path, self.settings)
        if self.settings.reasons and served.why_no_reasons:
            log.warning("%s is served without reasons. %s", name, served.why_no_reasons)
        self._paths[name], self._models = path, self._models | {name: served}
        self.stale -= {name}
        return served

    def _withdraw(self, path: Path) -> None:
        del self._stamps[path]
        if self._paths.get(name := path.stem, path) == path:
            self.stale -= {name}
            if self._paths.pop(name, None):
                self._models = {other: served for other, served in self._models.items() if other != name}
                log.info("Withdrew %s, whose file is gone.", name)

    def _complain(self, path: Path, error: BitaoError) -> None:
        old = self._models.get(path.stem)
        if path.stem.isprintable() and self._paths.get(path.stem, path) == path:
            is_model = old or not _is_other_json(path)
            self.stale = self.stale | {path.stem} if is_model else self.stale - {path.stem}
        outcome = f"Still serving fingerprint {old.fingerprint[:12]}." if old else "It is not served."
        log.warning("%s %s", error, outcome)


def _is_other_json(path: Path) -> bool:
    """Whether a file is whole, and no model of ours: a folder may hold another tool's settings."""
    try:
        document = msgspec.json.decode(path.read_bytes())
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return False
    return not (isinstance(document, dict) and document.keys() & {"format_version", "fingerprint"})


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
