"""A model's cut-off, changed with nothing else."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from bitao.data.dataset import Dataset
from bitao.errors import BitaoError, Option
from bitao.evaluation.priors import PriorChoice, prior_shares
from bitao.formatting import level_text, number_text
from bitao.model.ensemble import Ensemble
from bitao.model.target import Target
from bitao.trainer.revise.revision import Revision, revision
from bitao.trainer.revise.totals import leaf_totals
from bitao.trainer.scorecard.cuts import roundest


def edit_cutoff(
    model: Ensemble, data: Dataset, cutoff: float | None, total: int | None, prior: PriorChoice
) -> Revision:
    """The cut-off is a probability, or else a scorecard's `total`. The rows only measure its effect."""
    if cutoff is not None and total is not None:
        raise BitaoError("Give ", Option("cutoff"), " or ", Option("cutoff_points"), ", not both.")
    target = target_with_cutoff(model, cutoff if total is None else _cutoff_at(model, total))
    assert target.cutoff is not None
    new = model.with_cutoff(target.cutoff)
    changes = [f"Set the cut-off to {number_text(target.cutoff)}. No probability changed."]
    if total is not None:
        label = target.class_texts[new.predictions.prediction[total - new.lowest_total]]
        changes.append(f"Totals of {total} or more now predict {level_text(label)}.")
    totals = leaf_totals(model, data, prior_shares(model, prior))
    return revision("edit", data, totals, new, changes, is_fitted=False)


def target_with_cutoff(model: Ensemble, cutoff: float | None) -> Target:
    target = model.target
    if cutoff is None:
        return target
    if target.event is None:
        raise BitaoError("A cut-off needs a model of two classes.")
    if model.event_is_unclear:
        raise BitaoError(
            "A cut-off is the probability of one class, and this model names none. Train it with ",
            Option("pos_label"),
            ".",
        )
    if not isinstance(cutoff, Real) or not 0 <= cutoff <= 1:
        raise BitaoError(f"The cut-off is a probability from 0 to 1, not {cutoff!r}.")
    return replace(target, cutoff=float(cutoff))


def _cutoff_at(model: Ensemble, total: int) -> float:
    """A short probability that parts this total from the one below it."""
    if model.is_single_tree or model.target.event is None:
        raise BitaoError(Option("cutoff_points"), " takes a scorecard of two classes.")
    first, last = model.totals.start + 1, model.totals[-1]
    if not isinstance(total, Integral) or not first <= total <= last:
        raise BitaoError(
            Option("cutoff_points"), f" must be a whole number from {first} to {last}, not {total!r}."
        )
    place = total - model.lowest_total
    low, high = np.sort(model.risks[place - 1 : place + 1])[:, None]
    if low[0] == high[0]:
        raise BitaoError(
            f"The risks at {total - 1} and {total} points are too alike for a cut-off to part them."
        )
    return float(roundest(low, high, high)[0])
