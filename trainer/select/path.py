"""The regularisation path: raise lambda, starting each tree from the last."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.search.problem import Problem
from bitao.trainer.search.tao import tao
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning.select import EVERY_SIZE_UP_TO, GRID_RATIO, STEP_TOLERANCE, TOLERANCE


def settle(problem: Problem, tree: WorkingTree, lambda_: float, tolerance: float = TOLERANCE) -> WorkingTree:
    """The best tree at this lambda that can be reached from a larger one."""
    settings, pruned = problem.settings, problem.prune(tree, lambda_)
    if not settings.use_tao:
        return pruned
    # A pair that is not worth its penalty may be worth one feature's, so TAO sees it before it is cut.
    spared = tree.pruned(lambda_, min(settings.bivariate_cost, 1), 0.0, settings.max_leaves)
    tree = tao(problem, spared, lambda_, tolerance)
    if problem.objective(tree, lambda_) > problem.objective(pruned, lambda_):
        return tao(problem, pruned, lambda_, tolerance)
    return tree


def along(problem: Problem, tree: WorkingTree, lambdas: Iterable[float]) -> Iterator[WorkingTree]:
    holds_until = -np.inf
    for lambda_ in lambdas:
        if lambda_ >= holds_until:
            tree = settle(problem, tree, lambda_, STEP_TOLERANCE)
            holds_until = next_critical(problem, tree) if tree.n_leaves > 1 else np.inf
        yield tree


def pruned_along(problem: Problem, grown: WorkingTree, lambdas: Iterable[float]) -> list[WorkingTree]:
    trees, is_nested = [grown], grown.n_leaves <= problem.settings.max_leaves
    for lambda_ in lambdas:
        tree = problem.prune(trees[-1] if is_nested else grown, lambda_)
        trees.append(trees[-1] if np.array_equal(tree.own_loss, trees[-1].own_loss) else tree)
    return trees[1:]


def alpha_grid(problem: Problem) -> NDArray[np.float64]:
    """Zero, then a log grid from the worth of about half a row up to the one-leaf tree."""
    n_rows = max(int(problem.rows.count.sum()), 2)
    smallest = (0.45 if problem.settings.n_classes else 0.01) / n_rows
    if problem.settings.loss == "zero_one":
        smallest *= problem.stump.weight[0] / problem.stump.loss
    n_steps = int(np.ceil(np.log(1 / smallest) / np.log(GRID_RATIO))) if smallest < 1 else 0
    return np.array([0.0, *GRID_RATIO ** np.arange(-n_steps, 1.0)])


def next_critical(problem: Problem, tree: WorkingTree) -> float:
    """The least lambda at which a subtree folds into a leaf, or TAO drops a feature from a node."""
    decisions = np.flatnonzero(~tree.is_leaf)

    def over_subtrees(per_node: NDArray[Any]) -> NDArray[np.float64]:
        running = np.concatenate([[0.0], per_node.cumsum()])
        return running[tree.past[decisions]] - running[decisions]

    phi = ~tree.is_leaf * np.where(tree.nodes["feature2"] >= 0, problem.settings.bivariate_cost, 1.0)
    paid = tree.own_loss * tree.is_leaf + problem.settings.line_penalty * tree.is_free_line
    critical = (tree.own_loss[decisions] - over_subtrees(paid)) / over_subtrees(phi)
    if problem.settings.use_tao:
        critical = np.minimum(critical, tree.nodes["critical"][decisions])
    return float(critical.min())


def whole_path(problem: Problem, start: WorkingTree) -> list[tuple[float, WorkingTree]]:
    """Each distinct tree from lambda 0 to the single leaf, with the lambda at which it appears."""
    steps = [(0.0, settle(problem, start, 0.0, 1e-9))]
    lambda_, tree = steps[0]
    while tree.n_leaves > 1:
        if problem.settings.loss == "zero_one" or tree.n_leaves <= EVERY_SIZE_UP_TO // 2:
            lambda_, tree = _jump(problem, tree, lambda_)
        else:
            lambda_, tree = _stride(problem, tree, lambda_)
        if (tree.n_leaves, tree.n_bivariate) != (steps[-1][1].n_leaves, steps[-1][1].n_bivariate):
            steps.append((lambda_, tree))
    return steps


def _jump(problem: Problem, tree: WorkingTree, lambda_: float) -> tuple[float, WorkingTree]:
    least = lambda_ * (1.001 if tree.n_leaves <= EVERY_SIZE_UP_TO else 1.05) + 1e-9 * problem.stump.loss
    lambda_ = max(next_critical(problem, tree) * (1 + 1e-9), least)
    return lambda_, settle(problem, tree, lambda_, 1e-9)


def _stride(problem: Problem, tree: WorkingTree, lambda_: float) -> tuple[float, WorkingTree]:
    """A step of a log grid, halved where the tree shrinks fast."""
    base, ratio = max(lambda_, next_critical(problem, tree), 1e-8 * problem.stump.loss), 2.0
    while ratio > 1.01 and problem.prune(tree, base * ratio).n_leaves < 0.8 * tree.n_leaves:
        ratio **= 0.5
    return base * ratio, settle(problem, tree, base * ratio)
