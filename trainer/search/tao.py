"""Tree alternating optimisation: lower E = loss + lambda * sum of phi, one node at a time."""

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.search.problem import Problem
from bitao.trainer.search.records import Nodes
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning.search import MAX_PASSES


class TaoPass:
    """What the nodes of one pass share. kernels/tao.pxi explains the fields."""

    def __init__(self, problem: Problem, tree: WorkingTree, lambda_: float) -> None:
        self.lambda_, self.significance = lambda_, problem.significance
        self.bivariate_cost = problem.settings.bivariate_cost
        self.rows, self.leaf, self.start = problem.grouped(tree)
        self.loss_terms, self.risk = problem.loss.loss_terms(tree.values), tree.values[:, -1].copy()
        self.penalty, self.leaf_size = np.zeros(len(tree.nodes)), np.zeros(2 * len(tree.nodes))
        self.other_leaf, self.went_left = np.empty_like(self.leaf), np.empty(len(self.leaf), np.uint8)
        self.preference, self.traits = np.empty(len(self.leaf)), problem.settings.traits
        self.stated: NDArray[np.float64] | None = None
        self.reviews = False
        self.slack = self.ratio_slack = 0.0

    def over(self, problem: Problem, tree: WorkingTree, only: NDArray[np.intp] | None = None) -> Nodes:
        """The tree's nodes after a visit to each decision node, or `only` to some, deepest level first."""
        nodes, decisions = tree.nodes.copy(), np.flatnonzero(~tree.is_leaf) if only is None else only
        for depth in reversed(range(tree.depth[decisions].max(initial=-1) + 1)):
            problem.kernels.optimise_level(decisions[tree.depth[decisions] == depth], nodes, tree.past, self)
        return nodes


def tao_pass(problem: Problem, tree: WorkingTree, lambda_: float) -> WorkingTree:
    """Optimise each decision node, and then the leaves."""
    nodes = TaoPass(problem, tree, lambda_).over(problem, tree)
    return problem.prune(problem.assess(nodes), lambda_, tree.n_leaves)


def tao(problem: Problem, tree: WorkingTree, lambda_: float, tolerance: float = 1e-9) -> WorkingTree:
    """TaoPass over the tree while E falls by a share `tolerance` of itself, or of what the tree explains."""
    for _ in range(MAX_PASSES):
        before, passed = problem.objective(tree, lambda_), tao_pass(problem, tree, lambda_)
        after = problem.objective(passed, lambda_)
        # Smoothed leaves are not exact minimisers, so a pass can cost a little. It is then undone.
        if after <= before * (1 + 1e-12):
            tree = passed
        if before - after <= tolerance * min(before, abs(problem.stump.loss - before)):
            break
    return tree
