"""Ctrl-C, a closed terminal and `kill` all unwind the stack, so that no scratch file is left behind."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)
]
# In seconds: how soon a signal is sent again, and how long tidying up is left in peace.
_REPEAT, _TIDYING = 0.25, 5.0


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """After a signal, exit with 128 and its number, whatever a library has made of the interruption."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    stop = _Stop()
    with ExitStack() as restore:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                restore.callback(signal.signal, number, signal.signal(number, stop.interrupt))
        restore.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = stop.unraisable
        try:
            yield
        finally:
            stop.end()


class _Stop:
    def __init__(self) -> None:
        self._number: int | None = None
        self._raised_at = 0.0
        self._ended = threading.Event()
        self._repeater = threading.Thread(target=self._repeat, daemon=True)
        self._show_unraisable = sys.unraisablehook

    def interrupt(self, number: int, _frame: Any) -> None:
        if self._number is None:
            self._number = number
            self._repeater.start()
        elif sys.exception() is not None and time.monotonic() < self._raised_at + _TIDYING:
            return  # A terminal that closes sends two signals, and people press Ctrl-C twice.
        if not self._ended.is_set():
            self._raised_at = time.monotonic()
            raise KeyboardInterrupt

    def _repeat(self) -> None:
        """A finaliser, or a callback from C, swallows what is raised in it."""
        while not self._ended.wait(_REPEAT):
            signal.raise_signal(self._number or signal.SIGINT)

    def unraisable(self, failure: Any) -> None:
        if self._number is None:
            self._show_unraisable(failure)

    def end(self) -> None:
        self._ended.set()
        if self._number is not None:
            self._repeater.join()
            raise SystemExit(128 + self._number) from None
