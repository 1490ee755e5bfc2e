"""The exports that `verify` runs: fresh ones, and a user's files. Their stamps say how to run them."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from bitao.compiler.engines.base import Database
from bitao.compiler.stamp import read_stamp
from bitao.compiler.targets import TARGETS, TRIALS
from bitao.compiler.verification.artefacts import Artefact, Runner
from bitao.errors import BitaoError, Option
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble

_STAMPED = {"fingerprint": str, "rule": bool, "reasons": int, "reason_codes": bool}


def export(name: str, outputs: Outputs) -> Artefact:
    """What `bitao export` writes by default for one of verify's targets, or for a server's engine."""
    target, options = TRIALS.get(name) or (TARGETS["sql"], {"dialect": name})
    model, codes, labels = outputs.model, outputs.reason_codes, outputs.labels
    exported = target.export(
        model,
        None,
        rule=outputs.rule,
        reasons=outputs.reasons,
        reason_codes=codes,
        labels=labels,
        contributions=outputs.contributions,
        **options,
    )
    return artefact_of(exported.content, model, codes, name, labels)


def read_export(
    path: str | os.PathLike[str], model: Ensemble, reason_codes: ReasonCodes | None, labels: Labels | None
) -> Artefact:
    try:
        return artefact_of(Path(path).read_bytes(), model, reason_codes, str(path), labels)
    except OSError as error:
        raise BitaoError(f"Cannot read the export {path}: {error.strerror}.") from None


def artefact_of(
    content: bytes, model: Ensemble, reason_codes: ReasonCodes | None, name: str, labels: Labels | None = None
) -> Artefact:
    stamp = read_stamp(content) or {}
    target = TARGETS.get(str(stamp.get("target")))
    if not target or not all(isinstance(stamp.get(k), t) for k, t in {**_STAMPED, **target.stamped}.items()):
        raise BitaoError(f"{name} is not an export of bitao, or its bitao-export line was changed.")
    for option, given in (("reason_codes", reason_codes), ("labels", labels)):
        if stamp.get(option) and not given:
            raise BitaoError(f"{name} has its own wording: give the same ", Option(option), " here.")
    # An export of another model is never run, and its options may not suit this one.
    if stamp["fingerprint"] != model.fingerprint:
        return Artefact(content, stamp, Outputs(model))
    codes = reason_codes if stamp["reasons"] else None
    outputs = Outputs(model, stamp["rule"], stamp["reasons"], codes, labels, bool(stamp.get("contributions")))
    return Artefact(content, stamp, outputs)


def running(artefact: Artefact, server: Database | None = None) -> AbstractContextManager[Runner]:
    return TARGETS[artefact.stamp["target"]].running(artefact, server)
