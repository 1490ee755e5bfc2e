"""A split keeps its second or third number only if the real labels bear it out.

A smooth model adds up small effects, so on denoised labels a slanted line, or another threshold for each
case, always gains a little.
"""

from collections.abc import Iterator

import numpy as np

from bitao.trainer.search.problem import Problem
from bitao.trainer.search.records import CUT_CASES, Nodes, with_cases_merged
from bitao.trainer.search.tao import TaoPass
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning import search as tuning


def plainer(problem: Problem, real: Problem, tree: WorkingTree, noise: float) -> WorkingTree:
    """`problem` has the denoised labels. `noise` is the loss that a unit of log likelihood comes to."""
    without_lines = problem.varied(line_penalty=tuning.PROHIBITIVE_COST * problem.stump.loss)
    real_loss = real.assess(tree.nodes).loss
    # From the last node up, so that a split whose sides swap renumbers none that are still to come.
    for index in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        if tree.is_free_line[index]:
            forms = [TaoPass(without_lines, tree, 0.0).over(without_lines, tree, np.array([index]))]
            evidence = tuning.REAL_LINE_EVIDENCE
        else:
            forms, evidence = list(_with_a_threshold_fewer(tree.nodes, index)), tuning.REAL_CASE_EVIDENCE
        rivals = [rival for rival in map(problem.assess, forms) if _is_allowed(problem, rival, tree)]
        if rivals:
            rival = min(rivals, key=lambda rival: rival.loss)
            if (rival_loss := real.assess(rival.nodes).loss) < real_loss + evidence * noise:
                tree, real_loss = rival, rival_loss
    return tree


def _with_a_threshold_fewer(nodes: Nodes, index: int) -> Iterator[Nodes]:
    """One case takes the next threshold up or down; past the last, its rows all go one way."""
    cuts = nodes["cuts"][index, : 2 + bool(nodes["cases"][index, 1])]
    if nodes["kind"][index] != CUT_CASES or np.isfinite(cuts).sum() < 2:
        return
    steps = np.unique([-np.inf, *cuts, np.inf])
    for case in np.flatnonzero(np.isfinite(cuts)):
        for cut in steps[np.searchsorted(steps, cuts[case]) + np.array([-1, 1])]:
            if (np.delete(cuts, case) != cut).any():
                changed = nodes.copy()
                changed["cuts"][index, case] = cut
                yield with_cases_merged(changed)


def _is_allowed(problem: Problem, rival: WorkingTree, tree: WorkingTree) -> bool:
    settings, leaves = problem.settings, rival.is_leaf
    return (
        rival.n_leaves == tree.n_leaves
        and rival.weight[leaves].min() >= settings.min_weight_leaf
        and problem.real_rows(rival)[leaves].min() >= settings.min_samples_leaf
    )
