"""What refitting and editing both end in: a model with new leaves, compared with its parent."""

import warnings
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.dataset import LabelledRows
from bitao.errors import BitaoWarning, DataError
from bitao.evaluation.evaluation import evaluate_dataset
from bitao.evaluation.population import with_weighted_rows
from bitao.evaluation.results import Evaluation
from bitao.explanation.listing import listing_of
from bitao.faces import Model, Scorecard, face_of
from bitao.formatting import counted, level_text, listed, number_text, percent_text, rounded_text
from bitao.model.ensemble import Ensemble
from bitao.model.target import Target
from bitao.trainer.listed_levels import without_idle_levels
from bitao.trainer.revise.leaves import MOST_LISTED
from bitao.trainer.revise.totals import LeafTotals

# What a model records of how many each of its rows stood for.
_OF_SIZES = ("weight", "count", "count_lines")


@dataclass(frozen=True, repr=False)
class Revision:
    """A new model, and how it differs from its parent on the rows that it was made with.

    `changed` counts the rows whose prediction differs. `changes` says in sentences what was done.
    """

    model: Model | Scorecard
    parent: Model | Scorecard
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
    data: LabelledRows,
    totals: LeafTotals,
    model: Ensemble,
    changes: list[str],
    is_fitted: bool = True,
) -> Revision:
    """Compare a model of `totals.trees` with its parent. Unless it `is_fitted`, the rows only measure it."""
    parent, n_rows = totals.parent, totals.n_rows
    was = parent.predictions.prediction[totals.parent_index]
    now = model.predictions.prediction[model.prediction_index(totals.leaves)]
    if model.classes is not None and np.ptp(now) == 0 < np.ptp(was):
        message = f"Every {'leaf' if model.is_single_tree else 'row'} now predicts {model.classes[now[0]]!r}."
        if model.target.event is not None:
            message += " Set another cut-off if some rows should differ."
        warnings.warn(message, BitaoWarning, 4)
    changed, sentence = _changed_decisions(model.target, was, now, totals.counted.rows)
    record = {"action": action, "changes": [*changes, sentence], "rows": n_rows, "changed": changed}
    _check_follow_up(parent, model)
    model = without_idle_levels(model)
    if is_fitted:
        model = with_weighted_rows(replace(model, provenance=_provenance(totals, data, record)), data)
    else:
        model = replace(model, provenance=_provenance_of_a_cutoff(parent, record))
    prior = model.history.training.prior or False
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # The totals have said it all.
        before, after = (evaluate_dataset(one, data, prior=prior) for one in (parent, model))
    return Revision(face_of(model), face_of(parent), (*changes, sentence), changed, n_rows, before, after)


def _check_follow_up(parent: Ensemble, model: Ensemble) -> None:
    """Rows that mostly left before the horizon say little of the risk by then."""
    if (survival := model.statistics.survival) is None or parent.statistics.survival is None:
        return
    followed, horizon = survival.at_horizon.at_risk, number_text(survival.horizon)
    if not survival.enough[0] and followed[0] < parent.statistics.survival.at_horizon.at_risk[0]:
        raise DataError(
            f"There is too little follow-up: the horizon of {horizon} is reached by only "
            f"{counted(int(followed[0]), 'row')} of {model.statistics.rows[0]:,}. "
            "Wait for longer follow-up, or train a model with an earlier horizon."
        )
    nodes = model.bands.leaf_nodes
    if len(short := np.flatnonzero(~survival.enough[nodes] & (model.statistics.rows[nodes] > 0))):
        where = f"{listing_of(model).band_noun} {listed(map(str, short), MOST_LISTED)}"
        warnings.warn(
            f"There is too little follow-up to the horizon of {horizon} in {where}.", BitaoWarning, 5
        )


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
    moved = (f"{counts[i]:,} from {names[moves[i, 0]]} to {names[moves[i, 1]]}" for i in commonest)
    return changed, f"{text}: {listed(moved, MOST_LISTED)}."


def _provenance_of_a_cutoff(parent: Ensemble, record: dict[str, Any]) -> dict[str, Any]:
    """The parent's training still holds, but its scores were measured at another cut-off."""
    kept = deepcopy({key: value for key, value in parent.provenance.items() if key != "scores"})
    (kept.get("training") or {}).pop("cutoff", None)
    return kept | {"parent": parent.fingerprint, "revision": record}


def _provenance(totals: LeafTotals, data: LabelledRows, record: dict[str, Any]) -> dict[str, Any]:
    """The parent's, without the figures that were measured on the parent."""
    parent = totals.parent
    kept = {
        key: value for key, value in parent.provenance.items() if key not in ("scores", "path", "weighted")
    }
    stale = {"cutoff", "prior", "weight_unit", "sampled_rows", "larger", "denoising", *_OF_SIZES}
    training = {key: value for key, value in (kept.get("training") or {}).items() if key not in stale}
    training |= {key: value for key, value in data.remembered.items() if key in _OF_SIZES}
    training["rows"] = record["rows"]
    if totals.denoised_leaves is None:
        training.pop("denoised_leaves", None)
    if totals.prior is not None:
        training["prior"] = dict(zip(parent.target.class_texts, totals.prior.tolist(), strict=True))
    return deepcopy(kept | {"training": training, "parent": parent.fingerprint, "revision": record})
