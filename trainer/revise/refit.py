"""New leaves from new rows, under the same splits."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bitao.data.databases.dataset import LabelledRows
from bitao.data.dataset import Dataset
from bitao.errors import BitaoWarning, DataError
from bitao.evaluation.priors import PriorChoice, prior_shares
from bitao.formatting import counted, level_text, listed, number_text, percent_text
from bitao.model.characteristics import characteristics_of
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.trainer.revise.cutoff import target_with_cutoff
from bitao.trainer.revise.intercept import with_new_level
from bitao.trainer.revise.leaves import MOST_LISTED, renewed
from bitao.trainer.revise.revision import Revision, revision
from bitao.trainer.revise.totals import LeafTotals, column_summaries, leaf_totals


def refit(
    model: Ensemble,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    exposure: Any = None,
    prior: PriorChoice = None,
    cutoff: float | None = None,
    intercept_only: bool = False,
) -> Revision:
    """Renew every leaf, or a scorecard's points, from these rows. Splits, constraints and cut-off stay.

    `prior` corrects a case-control sample: it is the event's share of the population, or a mapping from
    classes to their shares. The model's own prior holds unless this is False. `cutoff` also sets a new
    cut-off, which `edit` does alone.
    With `intercept_only`, only the level of risk moves, and rows rank as they did.
    `sample_weight`, `counts` and `exposure` are as in `bitao.evaluate`.
    """
    model = ensemble_of(model)
    sides = {"sample_weight": sample_weight, "counts": counts, "exposure": exposure}
    data = Dataset.for_model(model, X, y, all_features=True, **sides)
    return refit_dataset(model, data, prior=prior, cutoff=cutoff, intercept_only=intercept_only)


def refit_dataset(
    model: Ensemble,
    data: LabelledRows,
    *,
    prior: PriorChoice = None,
    cutoff: float | None = None,
    intercept_only: bool = False,
) -> Revision:
    """As `refit`, for rows in memory or in a database."""
    target, totals = target_with_cutoff(model, cutoff), leaf_totals(model, data, prior_shares(model, prior))
    if cutoff is None and (cutoff := _cutoff_under_prior(totals)) is not None:
        target = replace(target, cutoff=cutoff)
    if absent := totals.absent_classes:
        if len(absent) == len(target.class_texts) - 1:
            raise DataError(f"The rows are all of one class, and none is {absent[0]!r}.")
        names = listed(map(level_text, absent), MOST_LISTED)
        warnings.warn(
            f"No row is of {names}, which the new model never predicts.", BitaoWarning, stacklevel=3
        )
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # The totals have said it all.
        columns = column_summaries(model, data, model.used_indices)
    if intercept_only:
        (new, done), notes = with_new_level(totals, target, columns), list[str]()
    else:
        new, notes = renewed(totals, target, columns)
        what = counted(model.tree.n_leaves, "leaf") if model.is_single_tree else "the points"
        done = f"Renewed {what} from {counted(totals.n_rows, 'row')}."
        notes = [*_changed_points(model, new), *notes]
    return revision("refit", data, totals, new, [done, *_changes(totals, cutoff), *notes])


def _changes(totals: LeafTotals, cutoff: float | None) -> list[str]:
    model, changes = totals.parent, []
    if totals.prior is not None:
        shares = zip(model.target.class_texts, totals.prior.tolist(), strict=True)
        population = listed(
            (f"{percent_text(share)} {level_text(name)}" for name, share in shares), MOST_LISTED
        )
        changes.append(f"Corrected the probabilities to a population of {population}.")
    if cutoff is not None:
        changes.append(f"Set the cut-off to {number_text(cutoff)}.")
    return changes


def _cutoff_under_prior(totals: LeafTotals) -> float | None:
    """A cut-off that was chosen for a sensitivity keeps it only by moving with the odds."""
    model, event, cutoff = totals.parent, totals.parent.target.event, totals.parent.target.cutoff
    is_chosen = model.history.training.cutoff and model.history.arguments.get("min_sensitivity")
    if totals.prior is None or event is None or cutoff is None or not is_chosen:
        return None
    assert model.statistics.class_weight is not None
    lift = totals.prior / model.statistics.class_weight[0]
    return float(f"{cutoff * lift[event] / (cutoff * lift[event] + (1 - cutoff) * lift[1 - event]):.4g}")


def _changed_points(old: Ensemble, new: Ensemble) -> Iterator[str]:
    if old.is_single_tree:
        return
    if old.base != new.base:
        yield f"The start goes from {old.base} to {new.base}."
    for one, points in zip(characteristics_of(old), new.leaf_values, strict=True):
        now = [(own, points[own.leaves[0]]) for own in one.bins]
        if moved := [f"{own.points} to {value} for {own.text}" for own, value in now if own.points != value]:
            yield f"Points of {one.name}: {'; '.join(moved)}."
