"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bitao.errors import BitaoError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `replacing` could not, or should not, write."""
    target = Path(path)
    if target.is_dir():
        raise BitaoError(f"Cannot write {target}: it is a folder.")
    if target.exists() and not target.is_file():
        return
    # Renaming over a file takes no right to it, and the superuser has every right: so ask its mode too.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise BitaoError(f"Cannot write {target}: it is read-only.")
    folder = target.resolve().parent
    if not folder.is_dir():
        raise BitaoError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BitaoError(f"Cannot write {target}: its folder takes no new file ({error.strerror}).") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    check_writable(target := Path(path))
    if target.exists() and not target.is_file():
        yield target  # A pipe or a device must be written to, not replaced.
        return
    target = target.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes, or text as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
