"""A tree's leaves, or a scorecard's points, fitted anew."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Reals
from bitao.errors import BitaoError, BitaoWarning, Option
from bitao.formatting import listed, number_text
from bitao.model.ensemble import Ensemble
from bitao.model.links import StepLink
from bitao.model.statistics import ColumnSummary, Statistics
from bitao.model.target import Predictions, Target
from bitao.trainer.losses.hazards import check_follow_up, survival_leaves
from bitao.trainer.losses.leaves import fitted_leaves, leaf_values
from bitao.trainer.prepare.imputation import imputed
from bitao.trainer.revise.totals import LeafTotals, loss_of
from bitao.trainer.scorecard.fitting import Card, PointsRules, counted, fit_points, shapes_of
from bitao.trainer.scorecard.observed import Observed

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
    if not totals.parent.is_single_tree:
        return _with_new_points(totals, target, columns)
    return _with_new_leaves(totals, target, columns, old_leaf)


def recounted(totals: LeafTotals, columns: tuple[ColumnSummary, ...]) -> Ensemble:
    """The parent, with its own predictions and the statistics of these totals."""
    parent = totals.parent
    if parent.is_single_tree:
        return replace(parent, statistics=_tree_statistics(totals, parent.target, columns))
    card = Card(parent.trees, parent.leaf_values, parent.base, parent.link)
    model = counted(
        card, parent.schema, parent.target, columns, totals.leaves, totals.counted, totals.outcome
    )
    return replace(model, provenance=parent.provenance)


def needs_rows(totals: LeafTotals, columns: tuple[ColumnSummary, ...]) -> bool:
    """Whether totals alone cannot renew the leaves: for a median, or to hide missing values."""
    return totals.parent.history.training.loss == "absolute" or _hides_missing(totals, columns)


def _hides_missing(totals: LeafTotals, columns: tuple[ColumnSummary, ...]) -> bool:
    parent = totals.parent
    if not parent.is_single_tree or parent.history.arguments.get("learn_missing", True):
        return False
    return any(columns[feature].missing for feature in totals.trees[0].used_features)


def _leaves_to_fit(totals: LeafTotals, columns: tuple[ColumnSummary, ...]) -> NDArray[np.int32]:
    """As in training, a tree that must not learn from missing values is fitted to rows that have none."""
    if not _hides_missing(totals, columns):
        return totals.leaves[:, 0]
    if totals.encoded is None:
        raise BitaoError(
            "This tree must not learn from missing values, and a database's totals cannot hide them. "
            "Refit it from a file, or pass ",
            Option("intercept_only", True),
            ".",
        )
    return totals.trees[0].apply(imputed(totals.encoded, totals.fitted.weight > 0, seed=0))


def _tree_statistics(totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...]) -> Statistics:
    (tree,), reached, outcome, curves = totals.trees, totals.leaves[:, 0], totals.outcome, None
    if outcome.duration is not None and outcome.horizon is not None:
        follow_up = outcome.y, outcome.duration, outcome.horizon
        check_follow_up(*follow_up, (target.name, outcome.duration_name or "time"), are_rows=False)
        _, curves = survival_leaves(loss_of(totals.parent), tree, reached, totals.fitted, *follow_up)
    statistics = totals.counted.statistics(columns, tree, target, reached)
    return replace(statistics, unknown=totals.parent.statistics.unknown, survival=curves)


def _with_new_leaves(
    totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...], old_leaf: NDArray[np.intp] | None
) -> tuple[Ensemble, list[str]]:
    parent, outcome, loss = totals.parent, totals.outcome, loss_of(totals.parent)
    (tree,), reached = totals.trees, _leaves_to_fit(totals, columns)
    statistics = _tree_statistics(totals, target, columns)
    if outcome.duration is None:
        y = outcome.y if len(outcome) else None
        values = leaf_values(loss, tree, target, reached, totals.fitted, y, totals.denoised_leaves)
        # Rates are pooled by their exposure, so that they still predict the events that were seen.
        exposed = totals.fitted.sums.get("we", totals.fitted.weight)
        weight = np.bincount(reached, exposed, tree.n_leaves).astype(np.float64)
    else:
        assert outcome.horizon is not None
        values, _ = survival_leaves(
            loss, tree, reached, totals.fitted, outcome.y, outcome.duration, outcome.horizon
        )
        weight = statistics.weight[tree.leaf_nodes]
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


def observed_of(totals: LeafTotals, target: Target) -> Observed:
    """What a scorecard's points are fitted to."""
    outcome = totals.outcome
    if outcome.duration is not None and outcome.horizon is not None:
        names = target.name, outcome.duration_name or "time"
        check_follow_up(outcome.y, outcome.duration, outcome.horizon, names, are_rows=False)
    observed = Observed.of(loss_of(totals.parent), totals.fitted, target, outcome.duration, outcome.horizon)
    if totals.lift is None:
        return observed
    # Sampling by class moved every row's log odds by the same amount.
    event = target.event or 0
    return replace(observed, shift=float(np.log(totals.lift[event] / totals.lift[1 - event])))


def _with_new_points(
    totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...]
) -> tuple[Ensemble, list[str]]:
    parent, leaves = totals.parent, totals.leaves
    orders = shapes_of(parent) if totals.trees is parent.trees else None
    card = fit_points(
        totals.trees, leaves, observed_of(totals, target), PointsRules.of(parent), orders=orders
    )
    model = counted(card, parent.schema, target, columns, leaves, totals.counted, totals.outcome)
    notes = []
    if isinstance(card.link, StepLink) and card.link != parent.link:
        notes.append(f"Raised the value of a point to {number_text(card.link.step)}, to hold the new values.")
    return replace(model, provenance=parent.provenance), notes


def _directions(model: Ensemble) -> dict[int, int]:
    return {model.schema.index(name): way for name, way in model.monotonic_cst.items()}


def _lifted(probabilities: Reals, lift: Reals) -> Reals:
    return probabilities * lift / (probabilities @ lift)[:, None]


def _leaf_table(leaves: Predictions) -> Reals:
    return leaves.prediction[:, None] if leaves.probabilities is None else leaves.probabilities


def _leaf_list(leaves: NDArray[Any]) -> str:
    return f"{'leaf' if len(leaves) == 1 else 'leaves'} {listed(map(str, leaves), MOST_LISTED)}"
