"""From a draft to a model: its leaves, its counts of real rows, its cut-off, and how it was made."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.faces import Model
from bitao.model.statistics import Statistics, count_nodes
from bitao.model.tree import Tree
from bitao.trainer.losses.leaves import fitted_leaves, weighted_medians
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.readable import readable_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.select import cutoff as cutoffs
from bitao.trainer.select.validation import Validation
from bitao.trainer.study import Study


def finish(
    study: Study, problem: Problem, draft: WorkingTree, validation: Validation | None, **record: Any
) -> Model:
    """`record` joins what the model's provenance says of its training."""
    settings, given, rows = problem.settings, study.given, study.given.rows
    tree = readable_tree(problem, draft)
    # Taught rows follow the real ones, so the real ones keep their numbers.
    reached = tree.leaf_number[problem.kernels.reach(draft.nodes, np.arange(len(rows.y), dtype=np.int32))]
    reached = reached if given.place is None else reached[given.place]
    values = draft.values[draft.is_leaf] * rows.unit + rows.centre
    if settings.loss == "absolute" and settings.teacher is None:
        values = weighted_medians(tree, reached, given.labels, given.weight)[:, None]
    weight = draft.weight[draft.is_leaf]
    leaves = fitted_leaves(tree, settings.schema, settings.target, values, weight, settings.directions)
    model = Model.of_tree(settings.schema, tree, settings.target, leaves, _statistics(study, tree, reached))
    training = {
        "rows": int(model.statistics.rows[0]),
        "loss": settings.loss,
        **record,
        "smoothing": problem.loss.smoothing,
        "weight_unit": study.weight_unit,
        "least_leaf": settings.min_samples_leaf,
    }
    if study.denoised:
        training["denoising"] = study.denoised.recipe.to_dict()
    if validation is not None and study.wants_cutoff:
        assert model.statistics.class_weight is not None
        events = model.statistics.class_weight[tree.leaf_nodes, settings.target.event]
        held = validation.held_out(draft.n_leaves)
        found = cutoffs.choose_cutoff(held, model.risks, events, study.cutoff, study.min_sensitivity)
        model, training["cutoff"] = cutoffs.with_cutoff(model, found.value), asdict(found)
    return replace(model, provenance=study.provenance | {"training": training})


def _statistics(study: Study, tree: Tree, reached: NDArray[np.int32]) -> Statistics:
    given, settings = study.given, study.settings
    counted = slice(None) if given.weight.all() else given.weight > 0
    y, weight, *exposure = (part[counted] for part in given.amounts or (given.labels, given.weight))
    rows = (reached[counted], y, weight, exposure[0] if exposure else None)
    return count_nodes(study.columns, tree, settings.target, *rows, are_counts=settings.loss == "poisson")
