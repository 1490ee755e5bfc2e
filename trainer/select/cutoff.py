"""The probability from which the event is predicted, and what it does out of fold.

A tree has few distinct risks, and each fold's differ, so one probability cannot be carried from the folds to
the final model. A required sensitivity is carried as a depth instead: flag the highest risks until they hold
some share of the training events. The folds find the share that is enough for rows not trained on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.errors import DataError
from bitao.trainer.losses.loss import Reals
from bitao.trainer.tuning.score import SENSITIVITY_MARGIN, SPECIFICITY_SPARED
from bitao.trainer.tuning.select import MOST_OVERSHOOT


@dataclass(frozen=True)
class MeasuredCutoff:
    """Out-of-fold figures. Rates are weighted; the rest count rows."""

    value: float
    sensitivity: float
    specificity: float
    events: int
    non_events: int
    caught: int
    cleared: int


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The folds' held-out rows, pooled. `standing` is `[3, rows]`, as `standings` gives it."""

    standing: Reals
    is_event: NDArray[np.bool_]
    weight: Reals
    count: NDArray[Any]

    def __post_init__(self) -> None:
        if self.is_event.all() or not self.is_event.any():
            raise DataError("A cut-off is measured on held-out rows, and those hold only one class.")


class _Needed(NamedTuple):
    """How deep to flag, the risk to reach whatever the depth, and the held-out rows that are then flagged."""

    depth: float
    risk: float
    flagged: NDArray[np.bool_]


def standings(risk: Reals, events: Reals, held_risk: Reals, is_event: NDArray[np.bool_]) -> Reals:
    """For held-out rows: their risk, the share of training events that are riskier, and their depth.

    `risk` and `events` are a model's in training, for each leaf, score or row. The held-out events of one
    risk are spread evenly over the share that it holds, so that a large leaf hides nothing of their depth.
    """
    order = np.argsort(-risk, kind="stable")
    shares = np.append(0.0, events[order].cumsum()) / (events.sum() or 1)
    start, end = (shares[np.searchsorted(-risk[order], -held_risk, side)] for side in ("left", "right"))
    ranked = np.flatnonzero(is_event)[np.argsort(held_risk[is_event], kind="stable")]
    first, past = (np.searchsorted(held_risk[ranked], held_risk[ranked], side) for side in ("left", "right"))
    part = np.full(len(held_risk), 0.5)
    part[ranked] = (np.arange(len(ranked)) - first + 0.5) / (past - first)
    return np.array([held_risk, start, start + part * (end - start)])


def choose_cutoff(
    held: HeldOut, risk: Reals, events: Reals, cutoff: float | None, min_sensitivity: float | None
) -> MeasuredCutoff:
    """The cut-off for a model with these training `risk`s and `events`: the one given, or one deep enough."""
    if min_sensitivity is None:
        return _measured(held, held.standing[0] >= (cutoff or 0), cutoff or 0.0)
    least, aim = (_needed(held, min_sensitivity, margin) for margin in (0.0, SENSITIVITY_MARGIN))
    # A coarse leaf is taken for the margin's sake only if that comes nearer to the aim than leaving it.
    last = _lowest_needed(risk, events, aim.depth)
    short, past = (events[flagged].sum() / events.sum() for flagged in (risk > last, risk >= last))
    if short >= least.depth and aim.depth - short < past - aim.depth:
        last = risk[risk > last].min()
    return _measured(held, aim.flagged, _just_under(risk, risk[risk >= min(last, aim.risk)].min()))


def cutoff_catching(risk: Reals, events: Reals, share: float) -> float:
    """The cut-off that flags this share of the events, and as few rows as it can."""
    return _just_under(risk, _lowest_needed(risk, events, share))


def coarse_leaves(risk: Reals, events: Reals, share: float) -> NDArray[np.bool_]:
    """The last leaves that must be flagged to catch this share of the events, if they overshoot it by far."""
    last = _lowest_needed(risk, events, share)
    return (risk == last) & (events[risk >= last].sum() > (share + MOST_OVERSHOOT) * events.sum())


def _just_under(risk: Reals, last: float) -> float:
    """A short number that flags the risk `last`, and no lower one."""
    below = risk[risk < last].max(initial=-math.inf)
    floors = (math.floor(last * 10**places) / 10**places for places in range(3, 16))
    return float(next((short for short in floors if below < short <= last and short >= 0.99 * last), last))


def enough_to_flag_by(folds: Sequence[HeldOut], min_sensitivity: float) -> int:
    """Of ever smaller trees, the last that clears about as many non-events as the best. Any can flag all."""
    found = [_measured(held, _needed(held, min_sensitivity, 0.0).flagged, 0.0) for held in folds]
    best = max(one.specificity for one in found)
    noise = max(2 * math.sqrt(best * (1 - best) / max(found[0].non_events, 1)), SPECIFICITY_SPARED)
    return max(step for step, one in enumerate(found) if one.specificity >= best - noise)


def _needed(held: HeldOut, sensitivity: float, margin: float) -> _Needed:
    """What catches this share of the held-out events, and `margin` standard errors more."""
    (risk, start, depth), caught = held.standing, held.weight * held.is_event
    effective_events = caught.sum() ** 2 / (caught**2 / np.maximum(held.count, 1e-9)).sum()
    aim = min(sensitivity + margin * math.sqrt(sensitivity * (1 - sensitivity) / effective_events), 1.0)
    needed = max(-_lowest_needed(-depth, caught, aim), sensitivity)
    if needed < 1 - 1e-9:
        return _Needed(needed, math.inf, start <= needed)
    # Too many events lie below all those of training, where only their risk can place them.
    lowest = _lowest_needed(risk, caught, aim)
    return _Needed(1.0, lowest, (start < 1 - 1e-9) | (risk >= lowest))


def _lowest_needed(score: Reals, events: Reals, share: float) -> float:
    """The score down to which one must flag, to catch this share of the events."""
    order = np.argsort(-score, kind="stable")
    caught = events[order].cumsum()
    return float(score[order[np.searchsorted(caught, share * caught[-1] * (1 - 1e-12))]])


def _measured(held: HeldOut, flagged: NDArray[np.bool_], value: float) -> MeasuredCutoff:
    right, sides = flagged == held.is_event, (held.is_event, ~held.is_event)
    rates = [float(np.average(right[side], weights=held.weight[side])) for side in sides]
    counts = [round(held.count[rows].sum()) for rows in (*sides, *(right & side for side in sides))]
    return MeasuredCutoff(float(value), rates[0], rates[1], *counts)
