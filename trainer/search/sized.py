"""The best tree within a number of leaves, in which a pair must still earn its second feature."""

from bitao.trainer.search.grow import Grower
from bitao.trainer.search.problem import Problem
from bitao.trainer.tuning.search import PROHIBITIVE_COST, ROUGH


def pilot(problem: Problem, lambda_: float) -> tuple[int, float]:
    """By a rough greedy tree: the leaves that the rows support, and what a split past the cap would gain.

    A cap stands for that penalty on each split. Without it, any pair would be free at lambda 0.
    """
    cap, rough = problem.settings.max_leaves, problem.varied(effort=ROUGH)
    larger = cap + max(cap // 4, 1)
    grown = Grower(rough, rough.stump, lambda_).grow(larger + cap // 4)
    within, past = (rough.prune(grown, lambda_, leaves) for leaves in (cap, larger))
    return within.n_leaves, max(within.loss - past.loss, 0) / (larger - cap)


def with_pairs_at(problem: Problem, lambda_: float, split_worth: float) -> Problem:
    """The problem in which, at this lambda, a second feature costs what it would at `split_worth`."""
    cost = problem.settings.bivariate_cost
    if not (0 < lambda_ < split_worth and 1 < cost < PROHIBITIVE_COST):
        return problem
    return problem.varied(bivariate_cost=min(1 + (cost - 1) * split_worth / lambda_, PROHIBITIVE_COST - 1))
