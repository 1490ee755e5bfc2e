"""PMML, as `bitao export` and `bitao verify` know it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bitao.compiler.target import OUTPUT_PREFIX, Export, ExportTarget

if TYPE_CHECKING:
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


class PmmlTarget(ExportTarget):
    name, position, suffix = "pmml", 5, ".pmml"
    flags = (OUTPUT_PREFIX,)
    trials: ClassVar = {"pmml": {}}

    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        from bitao.compiler.pmml.export import to_pmml

        return Export(to_pmml(model, **options).encode(), path)

    def running(self, artefact: Artefact, server: object) -> AbstractContextManager[Runner]:
        from bitao.compiler.pmml.runner import running

        return running(artefact)


TARGET = PmmlTarget()
