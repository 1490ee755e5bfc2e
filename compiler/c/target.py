"""C, as `bitao export` and `bitao verify` know it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bitao.compiler.target import Export, ExportTarget, Flag
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


class CTarget(ExportTarget):
    name, position, suffix = "c", 2, ".c"
    flags = (
        Flag("--prefix", "C: what every name starts with. [default: model]", str, "NAME"),
        Flag("--header", "C: also write a header.", Path, "FILE"),
    )
    stamped: ClassVar = {"prefix": str}
    trials: ClassVar = {"c": {}}
    default_trials = ("c",)

    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        from bitao.compiler.c.source import to_c, to_c_header

        options.pop("rule", None)  # C has a tree's rule unasked.
        header = options.pop("header", None)
        if header and path and header.resolve() == path.resolve():
            raise BitaoError("The header needs a file of its own.")
        companions = {header: to_c_header(model, **options).encode()} if header else {}
        return Export(to_c(model, **options).encode(), path, companions)

    def running(self, artefact: Artefact, server: object) -> AbstractContextManager[Runner]:
        from bitao.compiler.c.runner import running

        return running(artefact)


TARGET = CTarget()
