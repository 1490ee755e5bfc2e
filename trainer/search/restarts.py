"""Getting past TAO's local optima: other starts, and cutting or raising a branch to grow it another way."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.jobs import Job
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.grow import Grower
from bitao.trainer.search.monotone import monotone
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.tao import tao, tao_pass
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning import search as tuned


@dataclass(frozen=True, eq=False)
class Restarts:
    """One search for a lower E. Each attempt has a seed of its own, so their order cannot matter."""

    rows: Rows
    settings: Settings
    lambda_: float
    max_leaves: int

    def rank(self, tree: WorkingTree) -> tuple[float, int]:
        objective = tree.objective(self.lambda_, self.settings.bivariate_cost, self.settings.line_penalty)
        return round(objective, 6), tree.n_leaves

    def fresh_start(self, attempt: int, job: Job) -> WorkingTree:
        problem = Problem(self.rows, self.settings, job, effort=tuned.ROUGH)
        rng = np.random.default_rng([self.settings.seed, attempt]) if attempt else None
        return self._regrow(problem, self._perturbed(problem, attempt, rng), problem.stump)

    def improve(self, tree: WorkingTree, chain: int, n_rounds: int, job: Job) -> WorkingTree:
        problem = Problem(self.rows, self.settings, job, effort=tuned.ROUGH)
        rng = np.random.default_rng([self.settings.seed, chain, 1])
        for turn in range(n_rounds):
            start = (
                tree
                if tree.n_leaves < 3
                else _cut(tree, rng)
                if (turn + chain) % 2
                else _promote(problem, tree, rng)
            )
            perturbed = self._perturbed(problem, turn // 2 + chain, rng)
            tree = min(tree, self._regrow(problem, perturbed, start), key=self.rank)
        return tree

    def _perturbed(self, problem: Problem, turn: int, rng: np.random.Generator | None) -> Problem:
        """The same rows, grown by each impurity in turn and, given `rng`, without most of the pairs."""
        pairable = self.settings.pairable
        if rng is not None:
            kept = rng.integers(0, 256, pairable.shape, np.uint8) < 256 * tuned.KEPT_SHARE
            pairable = pairable & kept & kept.T
        return problem.varied(criterion=("gini", "entropy")[turn % 2], pairable=pairable)

    def _regrow(self, problem: Problem, perturbed: Problem, tree: WorkingTree) -> WorkingTree:
        """Overgrow, and come back to size in two steps, so that TAO improves a branch before it is cut."""
        lambda_, leaves = self.lambda_, self.max_leaves
        tree = Grower(perturbed, tree, lambda_).grow(max(int(tuned.REGROWTH * leaves), leaves + 2))
        tree = problem.prune(tree, lambda_ / 2, max(int(tuned.FIRST_CUT * leaves), leaves + 1))
        tree = problem.prune(tao_pass(problem, tree, lambda_ / 2), lambda_, leaves)
        tree = tao(problem, tree, lambda_, tuned.RESTART_TOLERANCE)
        return monotone(problem, tree)


def _draw_branches(tree: WorkingTree, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Decision nodes below the root, the larger being the likelier."""
    branches = np.flatnonzero(~tree.is_leaf)[1:]
    sizes = tree.past[branches] - branches
    return rng.choice(branches, count, p=sizes / sizes.sum())


def _cut(tree: WorkingTree, rng: np.random.Generator) -> WorkingTree:
    """Without one or two branches."""
    stops = np.zeros(len(tree.nodes), np.uint8)
    stops[_draw_branches(tree, 2, rng)] = True
    return tree.cut(stops)


def _promote(problem: Problem, tree: WorkingTree, rng: np.random.Generator) -> WorkingTree:
    """With a branch in its parent's place, so that growth can repeat the parent's split further down."""
    nodes, (branch,) = tree.nodes.copy(), _draw_branches(tree, 1, rng)
    parent = (nodes["left"] == branch) | (nodes["right"] == branch)
    nodes["left"][parent] = nodes["right"][parent] = branch
    return problem.assess(nodes)


def best_of_restarts(problem: Problem, tree: WorkingTree, lambda_: float, max_leaves: int) -> WorkingTree:
    """A tree whose E is no higher, with at most `max_leaves`, at which TAO has converged."""
    settings, job = problem.settings, problem.job
    search = Restarts(problem.rows, settings, lambda_, max_leaves)
    share = min(1, tuned.FULL_EFFORT_ROWS / len(problem.active))
    share *= min(1, tuned.FULL_EFFORT_LEAVES / max_leaves)
    share *= np.count_nonzero(problem.rows.count) / len(problem.active)  # Synthetic rows take time too.
    n_starts = round(share * (tuned.NOISY_STARTS if settings.is_noisy else tuned.N_STARTS))
    n_rounds = round(share * (tuned.CLASS_ROUNDS if settings.n_classes else tuned.VALUE_ROUNDS))
    found = [job.run(lambda _: monotone(problem, tree))]
    # The paper's searches and starts are offered to be compared with ours, so they get TAO alone.
    if settings.search == "fast" and settings.init == "bivariate" and max_leaves > 1:
        found += job.run_each([partial(search.fresh_start, n) for n in range(n_starts)])
        leaders = sorted(found, key=search.rank)[: tuned.N_CHAINS if n_rounds else 0]
        found += job.run_each([partial(search.improve, best, n, n_rounds) for n, best in enumerate(leaders)])
    best, tolerance = min(found, key=search.rank), tuned.FINAL_TOLERANCE if settings.augments else 1e-9
    return min(
        job.run(lambda _: monotone(problem, tao(problem, best, lambda_, tolerance))), best, key=search.rank
    )
