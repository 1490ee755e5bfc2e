"""A tree under its monotone constraints.

The search already turns each line the right way, but leaves in different branches can still be out of order.
"""

from dataclasses import replace

import numpy as np

from bitao.trainer.losses.leaves import fitted_leaves
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.readable import readable_tree
from bitao.trainer.search.working_tree import WorkingTree


def monotone(problem: Problem, working: WorkingTree) -> WorkingTree:
    """The tree with its leaves put in order, at their true loss. Siblings that become equal merge."""
    settings, leaves = problem.settings, working.is_leaf
    if not settings.directions:
        return working
    tree, values = readable_tree(problem, working), working.values.copy()
    fitted = fitted_leaves(
        tree, settings.schema, settings.target, values[leaves], working.weight[leaves], settings.directions
    )
    values[leaves] = fitted.prediction[:, None] if fitted.probabilities is None else fitted.probabilities
    rows, own_loss = problem.active, working.own_loss.copy()
    losses = problem.rows.weight[rows] * problem.row_losses(replace(working, values=values), rows)
    own_loss[leaves] = np.bincount(problem.kernels.reach(working.nodes, rows), losses, len(leaves))[leaves]
    stops = leaves.astype(np.uint8)
    for node in tree.decision_nodes[::-1]:
        left, right = tree.left[node], tree.right[node]
        if stops[left] and stops[right] and (values[left] == values[right]).all():
            stops[node], values[node], own_loss[node] = True, values[left], own_loss[left] + own_loss[right]
    return replace(working, values=values, own_loss=own_loss).cut(stops)
