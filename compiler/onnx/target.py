"""ONNX, as `bitao export` and `bitao verify` know it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bitao.compiler.target import Export, ExportTarget, Flag

if TYPE_CHECKING:
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


class OnnxInputs(StrEnum):
    all = "all"
    used = "used"


class OnnxTarget(ExportTarget):
    name, position, suffix = "onnx", 1, ".onnx"
    flags = (
        Flag("--packed", "ONNX: take one matrix as input, and not named columns."),
        Flag("--inputs", "ONNX: make inputs for all features, or only the used ones.", OnnxInputs, parse=str),
    )
    stamped: ClassVar = {"packed": bool}
    trials: ClassVar = {"onnx": {}, "onnx-packed": {"packed": True}}
    default_trials = ("onnx", "onnx-packed")

    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        from bitao.compiler.onnx.export import to_onnx

        return Export(to_onnx(model, **options).SerializeToString(), path)

    def running(self, artefact: Artefact, server: object) -> AbstractContextManager[Runner]:
        from bitao.compiler.onnx.runner import running

        return running(artefact)


TARGET = OnnxTarget()
