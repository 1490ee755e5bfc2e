"""A split keeps its second or third number only if the real labels bear it out.

A smooth model adds up small effects, so on denoised labels a slanted line, or another threshold for each
case, always gains a little.
"""

from collections.abc import Iterator

import numpy as np

from bitao.model.schema import Schema
from bitao.model.splits import Kind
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
        while True:
            if tree.is_free_line[index]:
                forms = [TaoPass(without_lines, tree, 0.0).over(without_lines, tree, np.array([index]))]
            else:
                forms = list(_with_a_threshold_fewer(tree.nodes, index, problem.settings.schema))
            rivals = [one for one in map(problem.assess, forms) if _is_allowed(problem, one, tree, index)]
            rival = min(rivals, key=lambda one: one.loss, default=None)
            if rival is None:
                break
            rival_loss = real.assess(rival.nodes).loss
            if _is_borne_out(problem, tree, index, rival_loss - real_loss, rival.loss - tree.loss, noise):
                break
            tree, real_loss = rival, rival_loss
    return tree


def _is_borne_out(
    problem: Problem, tree: WorkingTree, index: int, on_real: float, on_denoised: float, noise: float
) -> bool:
    """Given the loss that a split saves over its plainer rival, on each kind of label."""
    if tree.is_free_line[index] or not problem.settings.is_noisy:
        return on_real >= tuning.REAL_EVIDENCE * noise
    return (
        on_real >= tuning.NOISY_CASE_EVIDENCE * noise and on_denoised >= tuning.DENOISED_CASE_EVIDENCE * noise
    )


def _with_a_threshold_fewer(nodes: Nodes, index: int, schema: Schema) -> Iterator[Nodes]:
    """One case takes the next threshold up or down; past the last, its rows all go one way."""
    if nodes["kind"][index] != CUT_CASES:
        return
    nodes, second = with_cases_merged(nodes), nodes["feature2"][index]
    cuts = nodes["cuts"][index, : 2 + bool(nodes["cases"][index, 1])]
    steps = np.unique([-np.inf, *cuts, np.inf])
    for case, place in enumerate(np.searchsorted(steps, cuts)):
        for cut in (*steps[:place][-1:], *steps[place + 1 :][:1]):
            changed, left = nodes.copy(), np.unique([*np.delete(cuts, case), cut])
            changed["cuts"][index, case] = cut
            if not np.isfinite(left).any():
                continue
            if len(left) > 1:
                yield with_cases_merged(changed)
            elif schema[second].is_numeric:
                plain = changed[index]
                plain["kind"], plain["feature1"], plain["feature2"] = Kind.LINE, second, -1
                plain["threshold"], plain["has_stand_in"] = cut, False
                yield changed


def _is_allowed(problem: Problem, rival: WorkingTree, tree: WorkingTree, index: int) -> bool:
    settings, leaves = problem.settings, rival.is_leaf
    return (
        rival.n_leaves == tree.n_leaves
        and not rival.is_free_line[index]
        and rival.weight[leaves].min() >= settings.min_weight_leaf
        and problem.real_rows(rival)[leaves].min() >= settings.min_samples_leaf
    )
