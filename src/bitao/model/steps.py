"""A tree as a table of like steps, which the batch kernel, C and ONNX all walk without branching."""

from collections.abc import Sequence

from bitao.model.schema import Schema
from bitao.model.splits import WalkStep
from bitao.model.tree import Tree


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
