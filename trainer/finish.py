"""From a working tree to a model: its leaves, its counts of real rows, its cut-off, and how it was made."""

import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoWarning, Option
from bitao.faces import Model
from bitao.formatting import counted
from bitao.model.links import LeafLink
from bitao.model.statistics import Statistics, Totals
from bitao.model.survival import Survival
from bitao.model.tree import Tree
from bitao.trainer.context import TrainingContext
from bitao.trainer.listed_levels import without_idle_levels
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.hazards import survival_leaves
from bitao.trainer.losses.leaves import fitted_leaves, weighted_medians
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.readable import readable_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.select import cutoff as cutoffs
from bitao.trainer.select.validation import Validation


def finish(
    context: TrainingContext,
    problem: Problem,
    working: WorkingTree,
    validation: Validation | None,
    **record: Any,
) -> Model:
    """`record` joins what the model's provenance says of its training."""
    settings, given, rows = problem.settings, context.given, context.given.rows
    tree = readable_tree(problem, working)
    reached = tree.leaf_number[problem.kernels.reach(working.nodes, np.arange(len(rows.y), dtype=np.int32))]
    reached = reached if given.place is None else reached[given.place]
    values = working.values[working.is_leaf] * rows.unit + rows.centre
    if settings.loss == "absolute" and settings.teacher is None:
        values = weighted_medians(tree, reached, given.labels, given.weight)[:, None]
    weight = working.weight[working.is_leaf]
    leaves = fitted_leaves(tree, settings.schema, settings.target, values, weight, settings.directions)
    # Where missing values were hidden from the search, leaves follow its rows, and counts the real ones.
    counted_in = reached if context.learns_missing else tree.apply(given.encoded)
    statistics = _statistics(context, tree, counted_in)
    model = Model.of_tree(settings.schema, tree, settings.target, leaves, statistics)
    training = {
        "rows": int(model.statistics.rows[0]),
        "loss": settings.loss,
        **record,
        "smoothing": problem.loss.smoothing,
        "weight_unit": context.weight_unit,
        "least_leaf": settings.min_samples_leaf,
    }
    if context.denoised:
        training["denoising"] = context.denoised.recipe.to_dict()
    if validation is not None and context.wants_cutoff:
        assert model.statistics.class_weight is not None
        events = model.statistics.class_weight[tree.leaf_nodes, settings.target.event]
        held = validation.held_out(working.n_leaves)
        found = cutoffs.choose_cutoff(held, model.risks, events, context.cutoff, context.min_sensitivity)
        model, training["cutoff"] = model.with_cutoff(found.value), asdict(found)
    if (horizon := context.data.outcome.horizon) is not None:
        model, training["horizon"] = _with_curves(model, context, horizon, reached, counted_in), horizon
    return without_idle_levels(replace(model, provenance=context.provenance(training)))


def _statistics(context: TrainingContext, tree: Tree, reached: NDArray[np.int32]) -> Statistics:
    outcome, weight, settings = context.data.outcome, context.data.weight_or_ones, context.settings
    if not (kept := weight > 0).all():
        outcome, weight, reached = outcome.take(kept), weight[kept], reached[kept]
    y = outcome.y if settings.n_classes else outcome.y.astype(float, copy=False)
    totals = Totals.of_rows(settings.target, y, weight, outcome.exposure, settings.loss)
    return totals.statistics(context.columns, tree, settings.target, reached)


def warn_of_short_follow_up(curves: Survival | None) -> None:
    if curves is not None and not curves.enough[0]:
        few = f"Only {counted(int(curves.at_horizon.at_risk[0]), 'row')} reached the "
        advice = ", too few to show the risk by then. Choose an earlier one."
        warnings.warn(BitaoWarning(few, Option("horizon"), advice), stacklevel=3)


def _with_curves(
    model: Model,
    context: TrainingContext,
    horizon: float,
    reached: NDArray[np.int32],
    counted_in: NDArray[np.int32],
) -> Model:
    """The model of relative hazards as one of risks by the horizon."""
    tree, target, kept = model.tree, model.target, context.data.weight_or_ones > 0
    outcome = context.data.outcome.take(kept)
    assert outcome.duration is not None
    totals = Totals.of_rows(target, outcome.y * 1.0, context.data.weight_or_ones[kept], loss="survival")
    guide = model.predictions.prediction if context.denoised else None
    observed = totals, outcome.y, outcome.duration, horizon, guide
    risks, curves = survival_leaves(LOSSES["survival"], tree, reached[kept], *observed)
    if counted_in is not reached:
        _, curves = survival_leaves(LOSSES["survival"], tree, counted_in[kept], *observed)
    warn_of_short_follow_up(curves)
    weight = model.statistics.weight[tree.leaf_nodes]
    leaves = fitted_leaves(tree, model.schema, target, risks, weight, context.settings.directions)
    return replace(model, link=LeafLink(leaves), statistics=replace(model.statistics, survival=curves))
