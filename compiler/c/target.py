"""C, as `bitao export` and `bitao verify` know it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bitao.compiler.stamp import read_stamp
from bitao.compiler.target import Export, ExportTarget, Flag
from bitao.errors import BitaoError
from bitao.formatting import name_text, number_text

if TYPE_CHECKING:
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


def _scales(entries: list[str]) -> dict[str, str]:
    scales: dict[str, str] = {}
    for entry in entries:
        name, _, scale = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise BitaoError(f"--scale takes COLUMN=N, such as temp=10 for tenths, not {entry!r}.")
        if scales.setdefault(name, scale) != scale:
            raise BitaoError(f"--scale gives {name!r} two scales.")
    return scales


class CTarget(ExportTarget):
    name, position, suffix = "c", 2, ".c"
    flags = (
        Flag("--prefix", "C: the prefix of every name. [default: model]", str, "NAME"),
        Flag("--header", "C: also write a header.", Path, "FILE"),
        Flag("--integer", "C: integer inputs and no floating point, for microcontrollers."),
        Flag(
            "--scale",
            "Integer C: an input is its value times N, such as temp=10 for tenths, or '*=10' for every "
            "column. Repeatable.",
            list[str],
            "COLUMN=N",
            renamed="scales",
            parse=_scales,
        ),
        Flag("--no-text", "C: leave out all strings, to save space.", renamed="text", parse=not_),
        Flag("--self-test", "C: add a function that checks the model on the device."),
    )
    stamped: ClassVar = {"prefix": str}
    trials: ClassVar = {"c": {}, "c-integer": {"integer": True}}
    default_trials = ("c",)

    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        from bitao.compiler.c.source import to_c, to_c_header
        from bitao.compiler.c.units import EVERY_COLUMN

        # C has a tree's rule unasked.
        if options.pop("rule", False) and not options.get("text", True):
            raise BitaoError(
                "A rule is text, which --no-text leaves out. The leaf's number says which it is."
            )
        header = options.pop("header", None)
        if header and path and header.resolve() == path.resolve():
            raise BitaoError("The header needs a file of its own.")
        companions = {header: to_c_header(model, **options).encode()} if header else {}
        content = to_c(model, **options).encode()
        scales, given = (read_stamp(content) or {}).get("scales", ()), options.get("scales", ())
        chosen = [
            f"{name_text(name)} times {number_text(scale)}"
            for name, scale in scales
            if scale != 1 and name not in given and EVERY_COLUMN not in given
        ]
        notice = f"These inputs are scaled: {', '.join(chosen)}. --scale sets other units."
        return Export(content, path, companions, [notice] if chosen else [])

    def running(self, artefact: Artefact, server: object) -> AbstractContextManager[Runner]:
        from bitao.compiler.c.runner import running

        return running(artefact)


TARGET = CTarget()
