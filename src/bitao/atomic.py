"""Writing files whole or not at all."""

import os
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from bitao.errors import BitaoError

# Linux follows no more links than this in one path.
_MOST_LINKS = 40


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `replacing` could not, or should not, write."""
    target = Path(path)
    if target.is_dir():
        raise BitaoError(f"Cannot write {target}: it is a folder.")
    if _is_stream(target):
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
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield an open file, which takes the place of `path` only if the block succeeds."""
    check_writable(target := Path(path))
    if _is_stream(target):
        with _open_stream(target) as stream:
            yield stream
        return
    with _scratch_beside(target) as scratch:
        with _filling(scratch, target) as file:
            yield file
        scratch.replace(target.resolve())


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes, or text as UTF-8."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_all(files: Mapping[Path, bytes], *, make_folders: bool = False) -> None:
    """Write every file, or else leave all as they were."""
    if len({path.resolve() for path in files}) < len(files):
        raise BitaoError(f"Two of {', '.join(map(str, files))} are one file. Give each its own name.")
    with ExitStack() as undo_folders, ExitStack() as scratches, ExitStack() as undo:
        for path in files:
            for folder in reversed(path.parents if make_folders else ()):
                if not folder.exists():
                    folder.mkdir()
                    undo_folders.callback(folder.rmdir)
            check_writable(path)
        ready = {}
        for path in (path for path in files if not _is_stream(path)):
            ready[path] = scratch = scratches.enter_context(_scratch_beside(path))
            with _filling(scratch, path) as file:
                file.write(files[path])
        # What a pipe has taken cannot be undone, so it waits until the disk has taken the rest.
        for path in (path for path in files if path not in ready):
            write_whole(path, files[path])
        for path, scratch in ready.items():
            if (target := path.resolve()).exists():
                old = scratches.enter_context(_scratch_beside(target))
                undo.callback(_put_back, old, target)
                target.replace(old)
            else:
                undo.callback(target.unlink, missing_ok=True)
            scratch.replace(target)
        undo.pop_all()
        undo_folders.pop_all()


def _put_back(old: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # It was never moved.
        old.replace(target)


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    scratch = target.resolve().with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _filling(scratch: Path, target: Path) -> Iterator[IO[bytes]]:
    """A new file that only its owner can read until it is whole. Then it gets the target's mode."""
    # An empty file shows the mode that the umask and the folder give to a new one.
    scratch.touch(exist_ok=False)
    mode = stat.S_IMODE((target if target.exists() else scratch).stat().st_mode)
    scratch.unlink()
    with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        yield file
    scratch.chmod(mode)


def _is_stream(path: Path) -> bool:
    """A pipe, a device or a file that the shell has opened is written to, and never replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _open_stream(path: Path) -> IO[bytes]:
    if (descriptor := _descriptor(path)) is None:
        return path.open("wb")
    sys.stdout.flush()
    # Opened by its name, the file behind it would be emptied, or written from its start.
    return open(descriptor, "wb", closefd=False)


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
