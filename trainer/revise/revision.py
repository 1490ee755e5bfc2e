"""What refitting and editing both end in: a model with new leaves, compared with its parent."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoWarning
from bitao.evaluation.results import Evaluation
from bitao.formatting import counted, level_text, percent_text, rounded_text
from bitao.model.target import Target
from bitao.trainer.revise.evidence import Evidence

_LISTED = 8


@dataclass(frozen=True, repr=False)
class Revision:
    """A new model, and how it differs from its parent on the rows that it was made with.

    `changed` counts the rows whose prediction differs. `changes` says in sentences what was done.
    """

    model: Any
    parent: Any
    changes: tuple[str, ...]
    changed: int
    rows: int
    before: Evaluation
    after: Evaluation

    def to_dict(self) -> dict[str, Any]:
        return {
            "fingerprint": self.model.fingerprint,
            "parent": self.parent.fingerprint,
            "changes": list(self.changes),
            "changed": self.changed,
            "rows": self.rows,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
        }

    def __repr__(self) -> str:
        return "\n".join(self.changes)


def revision(
    action: str,
    evidence: Evidence,
    model: Any,
    was: NDArray[Any],
    now: NDArray[Any],
    changes: list[str],
    answers_stay: bool = False,
) -> Revision:
    """Compare a new model with its parent, given what each predicts for each cell."""
    parent, n_rows = evidence.model, evidence.n_rows
    if evidence.has_lost_weights:
        warn("The model was fitted on weighted rows, and these have no weights.")
    if model.is_classifier and np.ptp(now) == 0 < np.ptp(was):
        advice = " Refit with another cut-off if some rows should differ." * (model.target.event is not None)
        warn(f"Every leaf now predicts {model.classes[now[0]]!r}.{advice}")
    changed, sentence = _changed_decisions(model.target, was, now, evidence.counted.rows)
    record = {"action": action, "changes": [*changes, sentence], "rows": n_rows, "changed": changed}
    model = replace(model, provenance=_provenance(evidence, record, answers_stay))
    before, after = (evidence.source.evaluate(one, evidence.lift) for one in (parent, model))
    return Revision(model, parent, (*changes, sentence), changed, n_rows, before, after)


def _changed_decisions(
    target: Target, was: NDArray[Any], now: NDArray[Any], rows: NDArray[np.int64]
) -> tuple[int, str]:
    # The same mean, summed in another order, is no change.
    differs = np.abs(now - was) > (1e-12 * np.abs(was).max() if target.classes is None else 0)
    changed, n_rows = int(rows[differs].sum()), int(rows.sum())
    text = f"{changed:,} of {counted(n_rows, 'prediction' if target.classes is None else 'decision')} changed"
    if not changed:
        return 0, f"{text}."
    text += f" ({percent_text(changed / n_rows)})"
    if target.classes is None:
        distance = np.abs(now - was)[differs]
        mean, most = rounded_text(np.average(distance, weights=rows[differs])), rounded_text(distance.max())
        return changed, f"{text}, by {mean} on average and {most} at most."
    names = [level_text(name) for name in target.class_texts]
    moves, move = np.unique(np.column_stack([was, now])[differs], axis=0, return_inverse=True)
    counts = np.bincount(move.ravel(), rows[differs]).astype(np.int64)
    commonest = np.argsort(-counts, kind="stable")
    moved = listed(f"{counts[i]:,} from {names[moves[i, 0]]} to {names[moves[i, 1]]}" for i in commonest)
    return changed, f"{text}: {moved}."


def _provenance(evidence: Evidence, record: dict[str, Any], answers_stay: bool) -> dict[str, Any]:
    """The parent's, without the figures that were measured on the parent."""
    parent = evidence.model
    kept = {key: value for key, value in parent.provenance.items() if key not in ("scores", "path")}
    stale = (
        "cutoff",
        "prior",
        "weight_unit",
        "sampled_rows",
        "larger",
        *(() if answers_stay else ("denoising",)),
    )
    training = {key: value for key, value in (kept.get("training") or {}).items() if key not in stale}
    training["rows"] = record["rows"]
    if evidence.prior is not None:
        training["prior"] = dict(zip(parent.target.class_texts, evidence.prior.tolist(), strict=True))
    return deepcopy(kept | {"training": training, "parent": parent.fingerprint, "revision": record})


def listed(texts: Iterable[str]) -> str:
    *others, last = items = list(texts)
    if len(items) > _LISTED + 1:
        others, last = items[:_LISTED], f"{len(items) - _LISTED:,} more"
    return f"{', '.join(others)} and {last}" if others else last


def warn(message: str) -> None:
    warnings.warn(message, BitaoWarning, stacklevel=4)
