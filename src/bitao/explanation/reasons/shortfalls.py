"""How far each leaf of a scorecard falls short of its tree's training mean, and for which columns."""

from typing import NamedTuple

import numpy as np

from bitao.explanation.reasons.table import PARTS_OF_A_POINT
from bitao.model.bin_trees import leaf_groups, missing_first
from bitao.model.conditions import Presence
from bitao.model.ensemble import Ensemble
from bitao.model.links import StepLink


class Shortfall(NamedTuple):
    """`points` is negative for a leaf that is better than the mean. `features` are one column, or a pair."""

    points: float
    features: tuple[int, ...]


def adverse_sign(model: Ensemble) -> int:
    """1 if more points count against a row, and -1 if fewer do. Where there is no risk, points are a gain."""
    return -1 if isinstance(model.link, StepLink) else model.link.risk_sign


def shortfalls_of(model: Ensemble, sign: int) -> list[list[Shortfall]]:
    """By tree and leaf. `sign` is 1 if more points count against a row."""
    merits = [-sign * values for values in model.leaf_values]
    means = []
    for tree, statistics, own in zip(model.trees, model.tree_statistics, merits, strict=True):
        # A trace of weight keeps the mean defined over leaves without rows.
        rows = np.maximum(statistics.rows[tree.leaf_nodes], 1e-9)
        means.append(tree.sum_up(rows * own) / tree.sum_up(rows))
    baselines = _baselines(
        model, sign, [_neutral(model, at, merits[at], own[0]) for at, own in enumerate(means)]
    )
    return [
        [
            Shortfall(baseline - merit, _subject(model, index, leaf, means[index], merit < baseline))
            for leaf, merit in enumerate(merits[index].tolist())
        ]
        for index, baseline in enumerate(baselines)
    ]


def _neutral(model: Ensemble, index: int, merits: np.ndarray, mean: float) -> float:
    """The mean, or else the points of a neutral missing value, which only rounding has put below it."""
    last = leaf_groups(model.trees[index], model.schema)[-1]
    missing = float(merits[last.leaves[0]])
    return missing if last.missing_in and merits.min() < missing < mean <= missing + 0.5 else mean


def _baselines(model: Ensemble, sign: int, means: list[float]) -> list[float]:
    """The means, unless the cut-off flags a row that reaches every one of them.

    Then each moves the same share of the way to its tree's best, until every flagged row falls short of one.
    """
    merits, event = [-sign * values for values in model.leaf_values], model.target.event
    is_flagged = (model.predictions.prediction == event) & (
        event is not None and sign == model.link.risk_sign
    )
    for share in np.linspace(0, 1, 21):
        baselines = [
            round((mean + share * (own.max() - mean)) * PARTS_OF_A_POINT) / PARTS_OF_A_POINT
            for mean, own in zip(means, merits, strict=True)
        ]
        worst = sum(own[own >= baseline].min() for own, baseline in zip(merits, baselines, strict=True))
        if is_flagged.all() or not is_flagged[model.base - sign * worst - model.lowest_total]:
            break
    return baselines


def _subject(model: Ensemble, index: int, leaf: int, means: np.ndarray, is_short: bool) -> tuple[int, ...]:
    """A characteristic's columns. A tree of format 2 may read many, so there the weightiest step's stand."""
    tree = model.trees[index]
    if len(columns := missing_first(tree)) == len(tree.used_features) <= 2:
        return columns
    weights = {}
    for node, left in tree.path_to(int(tree.leaf_nodes[leaf])):
        side = tree.nodes[node].side(left, model.schema)
        fall = means[node] - means[(tree.left if left else tree.right)[node]]
        weight = fall if is_short else -fall
        # Merely having a value is nobody's fault.
        is_telling = not isinstance(side, Presence) or side.missing
        weights[is_telling and weight > 0, is_telling, weight] = side.features
    return weights[max(weights)] if weights else ()
