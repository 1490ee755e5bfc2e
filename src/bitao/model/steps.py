"""A tree as a table of like steps, which the batch kernel, C and ONNX all walk without branching."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bitao.model.schema import Schema
    from bitao.model.tree import Tree


@dataclass(frozen=True)
class WalkStep:
    """Go to step `taken` when `w1*x + w2*y < threshold` or x is one of `levels`, and else to `otherwise`.

    A gap meets neither test, so `otherwise` is always its side. A leaf leads to itself.
    """

    otherwise: int
    taken: int
    feature1: int
    feature2: int
    w1: float = 0.0
    w2: float = 0.0
    threshold: float = 0.0
    levels: tuple[int, ...] = ()


def steps(tree: Tree, schema: Schema) -> list[WalkStep]:
    """The first step of each node, under the node's own number; then any further steps that nodes need."""
    any_used = min(tree.used_features, default=0)
    table = [WalkStep(index, index, any_used, any_used) for index in range(tree.n_nodes)]
    for index in tree.decision_nodes.tolist():
        left, right = int(tree.left[index]), int(tree.right[index])
        table[index], *further = tree.nodes[index].steps(schema, left, right, len(table))
        table += further
    return table


def walk_depth(table: Sequence[WalkStep]) -> int:
    """The most steps that a row can take to its leaf."""
    depth, reached = 0, {0}
    while reached := {to for at in reached for to in (table[at].otherwise, table[at].taken) if to != at}:
        depth += 1
    return depth
