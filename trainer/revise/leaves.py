"""A tree's leaves, or a scorecard's points, fitted anew to the evidence."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.faces import Model, Scorecard
from bitao.formatting import number_text
from bitao.model.ensemble import Ensemble, single_tree_of
from bitao.model.links import OddsLink, StepLink
from bitao.model.statistics import ColumnSummary
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.losses.hazards import check_follow_up, survival_leaves
from bitao.trainer.losses.leaves import fitted_leaves, leaf_values
from bitao.trainer.losses.loss import Reals
from bitao.trainer.revise.evidence import Evidence, directions_of, loss_of
from bitao.trainer.revise.revision import listed, warn
from bitao.trainer.scorecard.points import fit_effects


def renewed_tree(
    evidence: Evidence,
    tree: Tree,
    target: Target,
    columns: tuple[ColumnSummary, ...],
    old_leaf: NDArray[np.intp] | None = None,
) -> tuple[Model, list[str]]:
    """The model, and what else had to be done. A leaf with an `old_leaf` from 0 keeps that one's answer."""
    parent, cells, loss = single_tree_of(evidence.model), evidence.cells, loss_of(evidence.model)
    reached, old_leaf = cells.leaves[:, 0], np.full(tree.n_leaves, -1) if old_leaf is None else old_leaf
    statistics = replace(
        evidence.counted.statistics(columns, tree, target, reached), unknown=parent.statistics.unknown
    )
    weight = statistics.weight[tree.leaf_nodes]
    if cells.duration is None:
        values = leaf_values(loss, tree, target, reached, evidence.fitted, cells.y)
        # Rates are pooled by their exposure, so that they still predict the events that were seen.
        exposed = evidence.counted.sums.get("we", evidence.counted.weight)
        weight = np.bincount(reached, exposed, tree.n_leaves).astype(np.float64)
    else:
        assert cells.y is not None
        assert parent.statistics.survival is not None
        horizon = parent.statistics.survival.horizon
        check_follow_up(
            cells.y,
            cells.duration,
            horizon,
            (target.name, parent.history.training.duration or "time"),
            are_rows=False,
        )
        values, curves = survival_leaves(loss, tree, reached, cells.totals, cells.y, cells.duration, horizon)
        statistics = replace(statistics, survival=curves)
    if evidence.lift is not None:
        # Bayes' rule: sampling by class multiplied every leaf's odds by one factor.
        values = values * evidence.lift / (values @ evidence.lift)[:, None]
    kept = old_leaf >= 0
    values[kept] = _answers(parent)[old_leaf[kept]]
    leaves = fitted_leaves(tree, parent.schema, target, values, weight, directions_of(parent))
    model = Model.of_tree(parent.schema, tree, target, leaves, statistics, parent.provenance)
    if len(empty := np.flatnonzero(~kept & (statistics.rows[tree.leaf_nodes] == 0))):
        warn(f"No row reaches {_leaf_list(empty)}, so the answer there is that of the node above.")
    pooled = np.flatnonzero(~np.isclose(_answers(model), values, rtol=1e-12, atol=1e-15).all(axis=1))
    return model, [f"Pooled {_leaf_list(pooled)} to keep the monotone effects."] if len(pooled) else []


def renewed_scorecard(
    evidence: Evidence, target: Target, columns: tuple[ColumnSummary, ...]
) -> tuple[Scorecard, list[str]]:
    parent, leaves, totals = evidence.model, evidence.cells.leaves, evidence.fitted
    assert isinstance(parent.link, OddsLink | StepLink)
    if totals.classes is None:
        y = totals.centre + totals.sums["wy"] / np.maximum(totals.weight, 1e-300)
    else:
        y = (totals.classes == target.event).astype(np.float64)
    effects = fit_effects(
        loss_of(parent),
        parent.trees,
        parent.schema,
        directions_of(parent),
        leaves,
        y,
        totals.weight,
        totals.rows,
    )
    if evidence.lift is not None:
        # Sampling by class moved every row's log odds by the same amount.
        event = target.event or 0
        effects = effects.shifted(np.log(evidence.lift[event] / evidence.lift[1 - event]))
    points, base, scale = effects.in_points(parent.link)
    card = Scorecard.of_totals(
        parent.schema, parent.trees, target, points, base, scale, columns, leaves, evidence.counted
    )
    notes = (
        [f"Widened the step to {number_text(scale.step)}, to hold the new values."]
        if scale != parent.link and isinstance(scale, StepLink)
        else []
    )
    return replace(card, provenance=parent.provenance), notes


def _answers(model: Ensemble) -> Reals:
    leaves = model.predictions
    return leaves.prediction[:, None] if leaves.probabilities is None else leaves.probabilities


def _leaf_list(leaves: NDArray[Any]) -> str:
    return f"{'leaf' if len(leaves) == 1 else 'leaves'} {listed(map(str, leaves))}"
