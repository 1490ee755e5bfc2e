"""Which steps of each path of a single tree count against its rows, and by how much.

A node's risk is the mean over its training rows, and a step weighs what it adds to that.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitao.model.conditions import Condition
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.tree import Tree


class Charge(NamedTuple):
    """The steps of one path on one feature or pair, which together counted against its rows."""

    rise: float
    # Those that counted, the most important first; and all of them.
    against: list[Condition]
    steps: list[Condition]


# By leaf.
Charges = list[list[Charge]]


class _PathStep(NamedTuple):
    node: int
    child: int
    side: Condition
    rise: float


def charges_of(model: Ensemble, towards_event: bool = True) -> Charges:
    """The steps that raised the risk; or, if not `towards_event`, those that lowered it."""
    return list(_risk_raised(model, 1 if towards_event else -1))


def _paths(tree: Tree, schema: Schema, level: list[float]) -> Iterator[list[_PathStep]]:
    """The steps to each leaf."""
    for leaf_node in tree.leaf_nodes.tolist():
        steps = []
        for node, left in tree.path_to(leaf_node):
            child = int((tree.left if left else tree.right)[node])
            steps.append(
                _PathStep(node, child, tree.nodes[node].side(left, schema), level[child] - level[node])
            )
        yield steps


def _risk_raised(model: Ensemble, sign: int) -> Iterator[list[Charge]]:
    """Steps on the same features are netted, and count if together they raised the risk."""
    tree = model.tree
    # A trace of weight keeps the mean defined over leaves without real rows.
    rows = np.maximum(model.statistics.rows[tree.leaf_nodes], 1e-9)
    risk = sign * tree.sum_up(rows * model.risks) / tree.sum_up(rows)
    tolerance = 1e-12 * float(np.abs(risk).max())
    is_event = (model.predictions.prediction == model.target.event) & model.is_classifier
    cleared = tree.sum_up((is_event != (sign > 0)).astype(np.int64))
    for path in _paths(tree, model.schema, risk.tolist()):
        groups: dict[frozenset[int], list[_PathStep]] = {}
        for step in path:
            groups.setdefault(frozenset(step.side.features), []).append(step)
        charges = []
        for steps in groups.values():
            if (total := sum(step.rise for step in steps)) > tolerance:
                against = [step.side for step in sorted(steps, key=lambda one: -one.rise) if step.rise > 0]
                charges.append(Charge(total, against, [step.side for step in steps]))
        # Under a low cut-off, a flagged leaf can be safer than all above it. Then what counted is the step
        # that left the last unflagged leaf behind.
        yield charges or [
            Charge(0.0, [step.side], [step.side])
            for step in path
            if cleared[step.node] and not cleared[step.child]
        ]
