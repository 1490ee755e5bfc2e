"""An export's bytes and what its stamp says, alike for a fresh one and a user's file; and what runs it."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bitao.compiler.stamp import read_stamp
from bitao.compiler.targets import TARGETS
from bitao.compiler.verification.probes import Probes
from bitao.errors import BitaoError, Option
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble

_STAMPED = {"fingerprint": str, "rule": bool, "reasons": int, "reason_codes": bool}
Answers = dict[str, NDArray[Any]]
# C finds the key in two ways, and both must be right.
IN_A_BATCH = "{} in a batch"


class Rejected(BitaoError):
    """A target would not compile, load or run an export."""


@dataclass(frozen=True)
class Runner:
    """A loaded export. `answer` gives a column for each output."""

    version: str
    answer: Callable[[Probes], Answers]


@contextmanager
def rejecting() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no base class.
        raise Rejected(str(error).strip()) from None


@dataclass(frozen=True)
class Artefact:
    content: bytes
    stamp: dict[str, Any]
    outputs: Outputs

    @classmethod
    def of(
        cls,
        content: bytes,
        model: Ensemble,
        reason_codes: ReasonCodes | None,
        name: str,
        labels: Labels | None = None,
    ) -> "Artefact":
        stamp = read_stamp(content) or {}
        target = TARGETS.get(str(stamp.get("target")))
        if not target or not all(
            isinstance(stamp.get(k), t) for k, t in {**_STAMPED, **target.stamped}.items()
        ):
            raise BitaoError(f"{name} is not an export of bitao, or its bitao-export line was changed.")
        for option, given in (("reason_codes", reason_codes), ("labels", labels)):
            if stamp.get(option) and not given:
                raise BitaoError(f"{name} has its own wording: give the same ", Option(option), " here.")
        # An export of another model is never run, and its options may not suit this one.
        if stamp["fingerprint"] != model.fingerprint:
            return cls(content, stamp, Outputs(model))
        codes = reason_codes if stamp["reasons"] else None
        return cls(content, stamp, Outputs(model, stamp["rule"], stamp["reasons"], codes, labels))

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        model: Ensemble,
        reason_codes: ReasonCodes | None,
        labels: Labels | None,
    ) -> "Artefact":
        try:
            return cls.of(Path(path).read_bytes(), model, reason_codes, str(path), labels)
        except OSError as error:
            raise BitaoError(f"Cannot read the export {path}: {error.strerror}.") from None

    @property
    def output_names(self) -> list[str]:
        return [self.outputs.key_name] if self.stamp.get("form") == "expression" else self.outputs.names

    def running(self, server: object = None) -> AbstractContextManager[Runner]:
        return TARGETS[self.stamp["target"]].running(self, server)
