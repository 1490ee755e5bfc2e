"""From the splits that fit best to those that a person reads: round numbers, and a rule for the unknown."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.model.splits import Kind, LevelSet, Line
from bitao.model.tree import Tree
from bitao.trainer.search import _kernels
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.records import feature_types, to_tree, with_cases_merged
from bitao.trainer.search.tao import TaoPass
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning.search import RATIO_EVIDENCE, ROUNDING_EVIDENCE, ROUNDING_SLACK


def rounded(problem: Problem, working: WorkingTree, noise: float = 0.0) -> WorkingTree:
    """The tree with the shortest numbers that its rows cannot tell from the best, and the same leaves.

    `noise` is the loss that a unit of log likelihood comes to, where the labels are denoised and so hide it.
    """
    working = replace(working, nodes=with_cases_merged(working.nodes))
    settings, rounding = problem.settings, TaoPass(problem, working, 0.0)
    rounding.stated = stated = working.nodes["threshold"].copy()
    rounding.slack = max(ROUNDING_SLACK * working.loss / working.n_leaves, ROUNDING_EVIDENCE * noise)
    rounding.ratio_slack = RATIO_EVIDENCE * noise
    # The paper's searches are there to be compared with, and a given tree without TAO is to be kept.
    if settings.search != "fast" or (isinstance(settings.init, Tree) and not settings.use_tao):
        rounding.slack = -1.0
    nodes, largest = rounding.over(problem, working), settings.traits.largest.tolist()
    pairs = np.flatnonzero((nodes["kind"] == Kind.LINE) & (nodes["feature2"] >= 0))
    fields = (nodes[name][pairs].tolist() for name in ("feature1", "feature2", "w2"))
    nodes["threshold"][pairs] = [
        Line(first, second, 1.0, w2, threshold).stated(largest[first], largest[second]).threshold
        for first, second, w2, threshold in zip(*fields, stated[pairs].tolist(), strict=True)
    ]
    return problem.assess(nodes)


def with_missing_reviewed(problem: Problem, working: WorkingTree) -> WorkingTree:
    """The tree with sides for missing values only where the rows that reach them in the end bear them out.

    `problem` has the real labels, whose noise the search may not have seen.
    """
    settings = problem.settings
    if not settings.has_missing.any() or (isinstance(settings.init, Tree) and not settings.use_tao):
        return working
    working = problem.assess(working.nodes)
    review = TaoPass(problem, working, 0.0)
    review.reviews = True
    return problem.assess(review.over(problem, working))


def readable_tree(problem: Problem, working: WorkingTree) -> Tree:
    """The tree's splits. What a node never saw gets a stand-in in a pair, and else takes the larger side."""
    nodes, (rows, _, start), settings = working.nodes.copy(), problem.grouped(working), problem.settings
    node_rows = problem.real_rows(working)
    more_left = node_rows[nodes["left"]] >= node_rows[nodes["right"]]

    def values(index: int, feature: int) -> NDArray[np.float64]:
        return problem.rows.X[rows[start[index] : start[working.past[index]]], feature]

    has_learned = working.is_leaf | (nodes["kind"] == Kind.MISSING)
    for features in (nodes["feature1"], nodes["feature2"]):
        for index in np.flatnonzero((features >= 0) & (settings.has_missing[features] > 0)).tolist():
            has_learned[index] |= np.isnan(values(index, features[index])).any()
    nodes["missing_left"] = np.where(has_learned, nodes["missing_left"], more_left)
    _kernels.add_stand_ins(
        nodes,
        rows,
        start[: len(nodes)],
        start[working.past],
        X=problem.rows.X,
        weight=problem.rows.weight,
        types=feature_types(settings.schema),
        has_missing=settings.has_missing,
        halfway=settings.traits.halfway,
    )
    splits = list(to_tree(nodes, settings.schema).nodes)
    for index, split in enumerate(splits):
        if isinstance(split, LevelSet) and not (feature := settings.schema[split.feature1]).ordered:
            codes = values(index, split.feature1)
            seen = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(feature.levels or ()))
            absent = set(np.flatnonzero(seen == 0).tolist())
            levels = {*split.levels} | absent if more_left[index] else {*split.levels} - absent
            splits[index] = replace(split, levels=tuple(sorted(levels)))
    return Tree(splits)
