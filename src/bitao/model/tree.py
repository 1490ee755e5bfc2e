"""A tree: its nodes in preorder, and the links between them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Condition, merge
from bitao.model.schema import Schema
from bitao.model.splits import Kind, Node


class Tree:
    """Nodes numbered in preorder, and leaves from 0, left to right.

    The order alone fixes the shape, so a tree cannot hold a cycle or a stray index.
    `left`, `right`, `parent` and `leaf_number` hold -1 where there is none.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = tuple(nodes)
        self.kind = np.array([node.kind for node in nodes], np.int8)
        self.left, self.right, self.parent, self.depth = _link(self.nodes)
        self.leaf_nodes = np.flatnonzero(self.kind == Kind.LEAF).astype(np.int32)
        self.decision_nodes = np.flatnonzero(self.kind != Kind.LEAF).astype(np.int32)
        self.leaf_number = np.full(len(nodes), -1, np.int32)
        self.leaf_number[self.leaf_nodes] = np.arange(len(self.leaf_nodes))

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return len(self.leaf_nodes)

    @property
    def max_depth(self) -> int:
        return int(self.depth.max())

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        return tuple(sorted({feature for node in self.nodes for feature in node.features}))

    def path_to(self, node: int) -> list[tuple[int, bool]]:
        """The steps from the root to a node, as (decision node, went left)."""
        steps = []
        while node > 0:
            parent = int(self.parent[node])
            steps.append((parent, node == parent + 1))
            node = parent
        return steps[::-1]

    def subtree(self, node: int) -> slice:
        """The numbers of a node and all below it."""
        last = node
        while self.right[last] >= 0:
            last = int(self.right[last])
        return slice(node, last + 1)

    def sum_up(self, per_leaf: NDArray[Any]) -> NDArray[Any]:
        """For each node, the total of a quantity over the leaves below it."""
        totals = np.zeros((self.n_nodes, *per_leaf.shape[1:]), per_leaf.dtype)
        totals[self.leaf_nodes] = per_leaf
        for depth in range(self.max_depth - 1, -1, -1):
            nodes = self.decision_nodes[self.depth[self.decision_nodes] == depth]
            totals[nodes] = totals[self.left[nodes]] + totals[self.right[nodes]]
        return totals

    def apply(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        """The leaf that each encoded row reaches: the reference for every target."""
        leaves = np.empty(len(encoded), np.int32)
        pending = [(0, np.arange(len(encoded)))]
        while pending:
            node, rows = pending.pop()
            if self.nodes[node].kind == Kind.LEAF:
                leaves[rows] = self.leaf_number[node]
            elif len(rows):
                left = self.nodes[node].goes_left(encoded, rows)
                pending += [(self.left[node], rows.compress(left)), (self.right[node], rows.compress(~left))]
        return leaves


def conditions_to(tree: Tree, schema: Schema, node: int) -> list[Condition]:
    """The merged conditions that hold for exactly the rows that reach a node."""
    return merge([tree.nodes[above].side(left, schema) for above, left in tree.path_to(node)])


def leaves_in(trees: Sequence[Tree], encoded: NDArray[np.float64]) -> NDArray[np.int32]:
    """`[rows, trees]`, by the reference walk."""
    return np.array([tree.apply(encoded) for tree in trees], np.int32).reshape(len(trees), len(encoded)).T


def _link(nodes: Sequence[Node]) -> NDArray[np.int32]:
    """Rows of left child, right child, parent and depth, from the preorder."""
    left, right, parent, depth = ([fill] * len(nodes) for fill in (-1, -1, -1, 0))
    unfinished: list[int] = []
    for index, node in enumerate(nodes):
        if index > 0:
            if not unfinished:
                raise ValueError(f"node {index} has no parent")
            above = parent[index] = unfinished[-1]
            depth[index] = depth[above] + 1
            if left[above] < 0:
                left[above] = index
            else:
                right[unfinished.pop()] = index
        if node.kind != Kind.LEAF:
            unfinished.append(index)
    if unfinished or not nodes:
        raise ValueError(f"node {unfinished[-1]} lacks a child" if nodes else "there are no nodes")
    return np.array([left, right, parent, depth], np.int32)
