"""Every export target: each folder of this package that has a `target.py`."""

from importlib import import_module
from pathlib import Path

from bitao.compiler.target import ExportTarget

_FOUND: list[ExportTarget] = [
    import_module(f"{__package__}.{declaration.parent.name}.target").TARGET
    for declaration in Path(__file__).parent.glob("*/target.py")
]

TARGETS = {target.name: target for target in sorted(_FOUND, key=lambda target: target.position)}
# Targets may share a flag.
FLAGS = {flag.identifier: flag for target in TARGETS.values() for flag in target.flags}
TRIALS = {name: (target, options) for target in TARGETS.values() for name, options in target.trials.items()}
DEFAULT_TRIALS = [name for target in TARGETS.values() for name in target.default_trials]
