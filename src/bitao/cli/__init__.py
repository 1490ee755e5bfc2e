"""The `bitao` command. Its flags are public, and its Python names are not."""

import atexit
import gc
from collections.abc import Sequence

from bitao.cli.signals import ending_on_signals


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    # Python would search every loaded library for garbage as it exits, which after training takes 0.3 s.
    atexit.register(gc.freeze)
    with ending_on_signals():  # Loading takes long enough for a Ctrl-C.
        from bitao.cli.app import run
    run(arguments)
