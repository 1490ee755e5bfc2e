"""A tree's leaves, or a scorecard's points, fitted anew."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Reals
from bitao.errors import BitaoWarning
from bitao.formatting import listed, number_text
from bitao.model.ensemble import Ensemble
from bitao.model.links import OddsLink, StepLink
from bitao.model.statistics import ColumnSummary
from bitao.model.target import Predictions, Target
from bitao.trainer.losses.hazards import check_follow_up, survival_leaves
from bitao.trainer.losses.leaves import fitted_leaves, leaf_values
from bitao.trainer.revise.totals import LeafTotals, loss_of
from bitao.trainer.scorecard.points import fit_effects

MOST_LISTED = 9


def renewed(
    totals: LeafTotals,
    target: Target,
    columns: tuple[ColumnSummary, ...],
    old_leaf: NDArray[np.intp] | None = None,
) -> tuple[Ensemble, list[str]]:
    """The model of `totals.trees` under its parent's link, and what else had to be done.

    A single tree's leaves are fitted apart, so one with an `old_leaf` from 0 keeps that leaf's prediction.
    Points are only right in their sum, so all of them are fitted together.
    """
    if isinstance(link := totals.parent.link, OddsLink | StepLink):
        return _with_new_points(totals, link, target, columns)
    return _with_new_leaves(totals, target, columns, old_leaf)


def _with_new_leaves(
    totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...], old_leaf: NDArray[np.intp] | None
) -> tuple[Ensemble, list[str]]:
    parent, outcome, loss = totals.parent, totals.outcome, loss_of(totals.parent)
    (tree,), reached = totals.trees, totals.leaves[:, 0]
    statistics = totals.counted.statistics(columns, tree, target, reached)
    statistics = replace(statistics, unknown=parent.statistics.unknown)
    if outcome.duration is None:
        values = leaf_values(loss, tree, target, reached, totals.fitted, outcome.y if len(outcome) else None)
        # Rates are pooled by their exposure, so that they still predict the events that were seen.
        exposed = totals.fitted.sums.get("we", totals.fitted.weight)
        weight = np.bincount(reached, exposed, tree.n_leaves).astype(np.float64)
    else:
        assert outcome.horizon is not None
        follow_up = outcome.y, outcome.duration, outcome.horizon
        check_follow_up(*follow_up, (target.name, outcome.duration_name or "time"), are_rows=False)
        values, curves = survival_leaves(loss, tree, reached, totals.fitted, *follow_up)
        statistics, weight = replace(statistics, survival=curves), statistics.weight[tree.leaf_nodes]
    old_leaf = np.full(tree.n_leaves, -1) if old_leaf is None else old_leaf
    kept = old_leaf >= 0

    def ordered(values: Reals) -> Predictions:
        return fitted_leaves(tree, parent.schema, target, values, weight, _directions(parent))

    if (lift := totals.lift) is None:
        start = values
    else:
        # Bayes' rule: sampling by class multiplied all odds by one factor. Pooling first keeps it one.
        start = _lifted(values if kept.any() else _leaf_table(ordered(values)), lift)
        values = _lifted(values, lift)
    values[kept] = start[kept] = _leaf_table(parent.predictions)[old_leaf[kept]]
    predictions = ordered(start)
    model = Ensemble.of_tree(parent.schema, tree, target, predictions, statistics, parent.provenance)
    if len(empty := np.flatnonzero(~kept & (statistics.rows[tree.leaf_nodes] == 0))):
        message = f"No row reaches {_leaf_list(empty)}, so the prediction there is that of the node above."
        warnings.warn(message, BitaoWarning, stacklevel=5)
    pooled = np.flatnonzero(~np.isclose(_leaf_table(predictions), values, rtol=1e-12, atol=1e-15).all(axis=1))
    return model, [f"Pooled {_leaf_list(pooled)} to keep the monotone effects."] if len(pooled) else []


def _with_new_points(
    totals: LeafTotals, link: OddsLink | StepLink, target: Target, columns: tuple[ColumnSummary, ...]
) -> tuple[Ensemble, list[str]]:
    parent, trees, leaves, fitted = totals.parent, totals.trees, totals.leaves, totals.fitted
    if fitted.classes is None:
        y = fitted.centre + fitted.sums["wy"] / np.maximum(fitted.weight, 1e-300)
    else:
        y = (fitted.classes == target.event).astype(np.float64)
    effects = fit_effects(
        loss_of(parent), trees, parent.schema, _directions(parent), leaves, y, fitted.weight, fitted.rows
    )
    if totals.lift is not None:
        # Sampling by class moved every row's log odds by the same amount.
        event = target.event or 0
        effects = effects.shifted(np.log(totals.lift[event] / totals.lift[1 - event]))
    points, base, new_link = effects.in_points(link)
    card = Ensemble.of_totals(
        parent.schema, trees, target, points, base, new_link, columns, leaves, totals.counted
    )
    notes = []
    if isinstance(new_link, StepLink) and new_link != link:
        notes.append(f"Widened the step to {number_text(new_link.step)}, to hold the new values.")
    return replace(card, provenance=parent.provenance), notes


def _directions(model: Ensemble) -> dict[int, int]:
    return {model.schema.index(name): way for name, way in model.monotonic_cst.items()}


def _lifted(probabilities: Reals, lift: Reals) -> Reals:
    return probabilities * lift / (probabilities @ lift)[:, None]


def _leaf_table(leaves: Predictions) -> Reals:
    return leaves.prediction[:, None] if leaves.probabilities is None else leaves.probabilities


def _leaf_list(leaves: NDArray[Any]) -> str:
    return f"{'leaf' if len(leaves) == 1 else 'leaves'} {listed(map(str, leaves), MOST_LISTED)}"
