"""Fitting a tree's leaves, for training, refitting and editing alike."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.explanation.regions import Regions
from bitao.model.history import DenoisedLeaves
from bitao.model.schema import Schema
from bitao.model.statistics import Totals
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from bitao.trainer.losses.isotonic import isotonic
from bitao.trainer.losses.loss import Loss, NodeSums, Reals
from bitao.trainer.losses.probabilities import keeping_classes, within_chance
from bitao.trainer.losses.rates import require_events
from bitao.trainer.losses.shrinkage import towards_denoised


def leaf_values(
    loss: Loss,
    tree: Tree,
    target: Target,
    leaves: NDArray[np.int32],
    totals: Totals,
    y: NDArray[Any] | None = None,
    denoised: DenoisedLeaves | None = None,
) -> Reals:
    """Each leaf's values, given each cell's leaf. An empty leaf takes those of the node above."""

    def total(values: NDArray[Any]) -> Reals:
        return tree.sum_up(np.bincount(leaves, values, tree.n_leaves).astype(np.float64))

    def medians() -> tuple[Reals, Reals]:
        if y is None:
            raise BitaoError(
                "Under absolute loss a leaf holds its median, which a database's totals cannot give."
            )
        return weighted_medians(tree, leaves, y, totals.weight)[tree.leaf_number], weight

    weight, sums = total(totals.weight), totals.sums
    if totals.classes is not None:
        parts = [totals.weight * (totals.classes == k) for k in range(len(target.class_texts))]
    elif loss.power:
        require_events(sums["wy"], target.name)
        # As in `as_rates`, a row of average exposure keeps its weight.
        per_row = weight[0] / sums["we"].sum()
        weight, parts = total(sums["we"] * per_row), [sums["wy"] * per_row, sums["wyy"] * per_row]
    else:
        parts = [sums["wy"], sums["wyy"]]
    at_nodes = NodeSums(
        tree.left, tree.right, weight, np.column_stack([*map(total, parts)]), medians, totals.centre
    )
    values = loss.fit(at_nodes)[0]
    if denoised is not None:
        filled, unit = weight[tree.leaf_nodes] > 0, denoised.unit
        nodes, own = (
            tree.leaf_nodes[filled],
            structs.replace(denoised, means=tuple(compress(denoised.means, filled))),
        )
        values[nodes] = (
            towards_denoised(loss, values[nodes] / unit, weight[nodes], values[0, -1] / unit, own) * unit
        )
    if loss.class_shrinkage:
        classes = replace(loss, class_shrinkage=0.0).fit(at_nodes)[0].argmax(axis=1)
        values = keeping_classes(values, classes, at_nodes.sums)
    return (values if totals.classes is None else within_chance(values, at_nodes.sums))[tree.leaf_nodes]


def weighted_medians(
    tree: Tree, leaves: NDArray[np.int32], y: NDArray[np.float64], weight: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Each leaf's median, given each row's leaf. An empty leaf takes that of its nearest node with rows."""
    weight = np.ones(len(y)) if weight is None else weight
    order = np.flatnonzero(weight > 0)
    order = order[np.argsort(leaves[order], kind="stable")]
    # Leaves are numbered left to right, so the rows below any node lie together.
    rows = tree.sum_up(np.bincount(leaves[order], minlength=tree.n_leaves))
    own_rows = np.where(tree.leaf_number >= 0, rows, 0)
    start = own_rows.cumsum() - own_rows
    medians: dict[int, float] = {}
    values = np.empty(tree.n_leaves)
    for leaf, node in enumerate(tree.leaf_nodes.tolist()):
        while node > 0 and not rows[node]:
            node = int(tree.parent[node])
        if node not in medians:
            below = order[start[node] : start[node] + rows[node]]
            medians[node] = _median(y[below], weight[below])
        values[leaf] = medians[node]
    return values


def _median(y: NDArray[np.float64], weight: NDArray[np.float64]) -> float:
    order = np.argsort(y)
    reached = weight[order].cumsum()
    # Where half the weight ends at a row, to within rounding, take the midpoint to the next row.
    low, high = y[order[np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))]]
    return float(low / 2 + high / 2)


def make_monotone(
    tree: Tree,
    schema: Schema,
    risk: NDArray[np.float64],
    weight: NDArray[np.float64],
    directions: dict[int, int],
) -> NDArray[np.float64]:
    """The leaf risks nearest to these, by weighted least squares, that follow each feature's direction.

    Only pairs of leaves that are out of order are tested and added, until the exact check finds none.
    """
    regions, given, weights = Regions(tree, schema), risk.tolist(), weight.tolist()
    fitted, edges = given, []
    while disorders := list(regions.disorders(fitted, directions)):
        edges += disorders
        fitted = isotonic(given, weights, edges)
    return np.array(fitted, np.float64)


def fitted_leaves(
    tree: Tree,
    schema: Schema,
    target: Target,
    values: NDArray[np.float64],
    weight: NDArray[np.float64],
    directions: dict[int, int],
) -> Predictions:
    """Leaves from `[leaves, K]` probabilities, or one column of values: made monotone, then decided."""
    if target.classes is None:
        return Predictions(make_monotone(tree, schema, values[:, 0], weight, directions))
    probabilities: NDArray[Any] = np.clip(values, 0.0, 1.0)
    if directions and target.event is not None:
        risk = make_monotone(tree, schema, probabilities[:, target.event], weight, directions)
        probabilities[:, target.event], probabilities[:, 1 - target.event] = risk, 1 - risk
    return target.predictions(probabilities)
