"""How well a score puts rows in order: the area under the ROC curve, the Gini index and the C-index.

Each is the share of pairs that are in the right order, ties counting half. Scores of different folds come
from different models, so only rows of one fold make a pair.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from bitao.evaluation.sample import Figure, Quantity, WeightedSample
from bitao.intervals import Estimate, wilson

Codes = NDArray[np.intp]
_LORENZ_POINTS = 50


def area(
    sample: WeightedSample, score: NDArray[Any], upper: Quantity, lower: Quantity, folds: Codes
) -> Figure:
    """The chance that a unit of `upper`, such as an event, outscores one of `lower`."""
    places, place = np.unique(folds * len(score) + _ranks(score), return_inverse=True)
    fold_of = places // max(len(score), 1)

    def below_and_all(mass: Quantity) -> tuple[NDArray[Any], NDArray[Any]]:
        at, whole = np.bincount(place, sample.each(mass)), np.bincount(folds, sample.each(mass))
        return (at.cumsum() - at / 2 - (whole.cumsum() - whole)[fold_of])[place], whole[folds]

    (beaten, rivals), (under, uppers) = below_and_all(lower), below_and_all(upper)
    if not (pairs := float(sample.each(upper) @ rivals)) > 0:
        return Figure()
    share = float(sample.each(upper) @ beaten) / pairs
    influence = sample.spread(upper) * (beaten - share * rivals)[:, None]
    influence += sample.spread(lower) * (uppers - under - share * uppers)[:, None]
    return _share_of_pairs(sample, share, influence / pairs, max(sample.step(upper), sample.step(lower)))


def mean_area(
    sample: WeightedSample, scores: NDArray[np.float64], label: NDArray[Any], folds: Codes
) -> Figure:
    """The mean of each class's area against the rest, over the classes that occur."""
    classes = np.unique(label)
    if len(classes) < 2:
        return Figure()
    areas, influence, step = [], np.zeros(sample.sums.shape), 0.0
    for index in classes:
        figure = area(sample, scores[:, index], label == index, label != index, folds)
        if figure.influence is not None and figure.estimate.value is not None:
            areas.append(figure.estimate.value)
            influence, step = influence + figure.influence, max(step, sample.step(label == index))
    if not areas:
        return Figure()
    return _share_of_pairs(sample, float(np.mean(areas)), influence / len(areas), step / len(areas))


def ks_statistic(sample: WeightedSample, score: NDArray[Any], is_event: NDArray[np.bool_]) -> Figure:
    """Kolmogorov and Smirnov's statistic: the most that the classes' shares under one score differ."""
    rank = _ranks(score)
    events, others = (np.bincount(rank, sample.each(side)).cumsum() for side in (is_event, ~is_event))
    if not (events[-1] > 0 and others[-1] > 0):
        return Figure()
    gaps = others / others[-1] - events / events[-1]
    widest = int(np.abs(gaps).round(12).argmax())
    gap, under = abs(float(gaps[widest])), rank <= widest
    influence = np.sign(gaps[widest]) * (
        ~is_event * (under - others[widest] / others[-1]) / others[-1]
        - is_event * (under - events[widest] / events[-1]) / events[-1]
    )
    step = sample.step(is_event) + sample.step(~is_event)
    # The widest of many gaps is too wide, by an amount that shrinks as the rows to the power 2/3.
    optimism = (step * sample.design_effect(influence)) ** (2 / 3) / 2
    reach = sample.reach(influence, step / 2)
    return Figure(Estimate(gap, max(gap - reach - optimism, 0), min(gap + reach, 1)), influence, optimism)


def concordance(
    sample: WeightedSample,
    risk: NDArray[Any],
    is_event: NDArray[np.bool_],
    duration: NDArray[Any],
    folds: Codes,
) -> Figure:
    """Harrell's C: an event is paired with each row that is known to have lasted longer."""
    order, rank, weight = 2 * _ranks(duration) + ~is_event, _ranks(risk), sample.weight
    beaten, rivals = _later_and_lower(folds, order, rank, weight)
    beating, earlier = _later_and_lower(folds, order.max() - order, rank.max() - rank, weight * is_event)
    if not (pairs := sample.total(is_event * rivals)) > 0:
        return Figure()
    share = sample.total(is_event * beaten) / pairs
    influence = is_event * (beaten - share * rivals) + beating - share * earlier
    return _share_of_pairs(sample, share, influence / pairs, sample.step(is_event))


def _later_and_lower(
    folds: Codes, order: Codes, rank: Codes, weight: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each row, the weight of the later rows of its fold that have a lower rank; and of all later ones.

    Two ranks first differ in one bit, so a pass for each bit finds all the lower ones without any pair.
    """
    span = int(order.max()) + 1

    def later(alike: Codes, mass: NDArray[np.float64]) -> NDArray[np.float64]:
        first = (folds * (int(alike.max()) + 1) + alike) * span
        keys, place = np.unique(first + order, return_inverse=True)
        running = np.bincount(place, mass).cumsum()
        return running[np.searchsorted(keys, first + span) - 1] - running[place]

    lower = later(rank, weight) / 2
    for bit in range(int(rank.max()).bit_length()):
        is_set = rank >> bit & 1
        lower += is_set * later(rank >> bit + 1, weight * (1 - is_set))
    return lower, later(np.zeros_like(rank), weight)


def _ranks(values: NDArray[Any]) -> Codes:
    return np.unique(values, return_inverse=True)[1]


def _share_of_pairs(sample: WeightedSample, share: float, influence: Quantity, step: float) -> Figure:
    """DeLong's interval on the logit scale, with part of a row more of the rarer kind at either end.

    A small tree often has all of a few events in one leaf, and their spread alone would then be none.
    """
    share, extra = min(max(share, 0.0), 1.0), step / (1.5 + step)
    if step > 0.51 or not 1e-9 < share < 1 - 1e-9:
        return Figure(wilson(share, 1 / step), influence)

    def end(limit: float) -> float:
        moved = share + extra * (limit - share)
        reach = sample.reach(influence, abs(moved - share)) - abs(moved - share)
        return float(expit(logit(moved) + math.copysign(reach, limit - 0.5) / (moved * (1 - moved))))

    return Figure(Estimate(share, end(0.0), end(1.0)), influence)


def lorenz(
    sample: WeightedSample, score: NDArray[Any], upper: Quantity, lower: Quantity
) -> tuple[tuple[float, float], ...]:
    """From the lowest score up: the running shares of `lower`, and of `upper`."""
    running = np.array([np.bincount(_ranks(score), sample.each(mass)).cumsum() for mass in (lower, upper)])
    if not (running[:, -1] > 0).all():
        return ()
    running /= running[:, -1:]
    kept = np.flatnonzero(np.diff(np.floor(running[0] * _LORENZ_POINTS), prepend=-1))
    shown = running if running.shape[1] <= _LORENZ_POINTS else running[:, kept]
    return ((0.0, 0.0), *((x, y) for x, y in shown.T.tolist()))
