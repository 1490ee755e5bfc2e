"""A tree in training, with the value and the loss that each node would have as a leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bitao.model.splits import Kind
from bitao.trainer.search import _kernels
from bitao.trainer.search.records import LEAF, Nodes


def compact(nodes: Nodes, stops: NDArray[np.uint8] | None = None) -> tuple[Nodes, NDArray[np.int32]]:
    """The reachable nodes in preorder; and rows of each one's old number, depth and end of subtree."""
    stops = np.zeros(len(nodes), np.uint8) if stops is None else stops
    source, left, right, depth, past = _kernels.preorder(nodes, stops)
    kept = nodes.take(source)
    kept["left"], kept["right"] = left, right
    kept[left < 0] = LEAF
    return kept, np.array([source, depth, past])


@dataclass(frozen=True, eq=False)
class WorkingTree:
    """Every array has an entry for each node, in preorder."""

    nodes: Nodes
    depth: NDArray[np.int32]
    # The first node after each one's subtree.
    past: NDArray[np.int32]
    weight: NDArray[np.float64]
    # [nodes, classes] probabilities, or one column of standardised values.
    values: NDArray[np.float64]
    own_loss: NDArray[np.float64]

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.nodes["left"] < 0

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2

    @cached_property
    def n_bivariate(self) -> int:
        return int(np.count_nonzero(self.nodes["feature2"] >= 0))

    @property
    def n_univariate(self) -> int:
        return self.n_leaves - 1 - self.n_bivariate

    @cached_property
    def loss(self) -> float:
        return float(self.own_loss[self.is_leaf].sum())

    @cached_property
    def is_free_line(self) -> NDArray[np.bool_]:
        """A line on two features that is no ratio, which is the hardest kind of split to read."""
        nodes = self.nodes
        return (nodes["kind"] == Kind.LINE) & (nodes["feature2"] >= 0) & (nodes["threshold"] != 0)

    def objective(self, lambda_: float, bivariate_cost: float, line_penalty: float) -> float:
        """The paper's E, and what the free lines pay."""
        phi = self.n_univariate + bivariate_cost * self.n_bivariate
        return self.loss + lambda_ * phi + line_penalty * np.count_nonzero(self.is_free_line)

    def pruned(
        self, lambda_: float, bivariate_cost: float, line_penalty: float, max_leaves: int
    ) -> "WorkingTree":
        """The subtree with the least E."""
        return self.cut(
            _kernels.best_subtree(
                self.nodes, self.own_loss, lambda_, bivariate_cost, line_penalty, max_leaves
            )
        )

    def cut(self, stops: NDArray[np.uint8]) -> "WorkingTree":
        """The tree with leaves in place of the marked nodes."""
        if not stops[~self.is_leaf].any():
            return self
        nodes, (source, depth, past) = compact(self.nodes, stops)
        return WorkingTree(
            nodes, depth, past, self.weight[source], self.values[source], self.own_loss[source]
        )
