"""Where a number may be cut: at short decimals that part its rows evenly, and where its effect jumps."""

from typing import Any

import numpy as np

from bitao.trainer.losses.loss import Reals
from bitao.trainer.tuning import scorecard as tuning

# Multiples of a power of ten, from the roundest.
_STEPS = np.array([1000, 100, 50, 10, 5, 2, 1, 0.5])


def even_cuts(values: Reals, weight: Reals, n_cells: int) -> Reals:
    """For rising, distinct values. One that would fill a cell gets one to itself."""
    if len(values) <= n_cells:
        return roundest(values[:-1], values[1:], values[1:])
    is_heavy, full = np.zeros(len(values), bool), weight.sum() / n_cells
    for _ in range(3):
        is_heavy = weight > full
        full = weight[~is_heavy].sum() / max(n_cells - is_heavy.sum(), n_cells / 2)
    filled = np.where(is_heavy, 1.0, weight / (full or 1)).cumsum()
    edges = np.flatnonzero(is_heavy[:-1] | is_heavy[1:])
    marks = np.arange(1, round(filled[-1]))
    marks = marks[np.abs(marks[:, None] - filled[edges]).min(axis=1, initial=1) > 0.5]
    low, near, high = (
        np.append(edges, np.searchsorted(filled, marks + offset).clip(max=len(values) - 2))
        for offset in (-0.4999, 0, 0.4999)
    )
    return np.unique(roundest(values[low], values[high + 1], values[near + 1]))


def sharp_cuts(values: Reals, cuts: Reals, gradient: Reals, curvature: Reals) -> Reals:
    """New cuts inside the cells where the residuals clearly jump. The sums are by distinct value."""
    cell = np.searchsorted(cuts, values, "right")
    starts = np.searchsorted(cell, np.arange(len(cuts) + 2))
    totals = [np.append(0.0, part.cumsum()) for part in (gradient, curvature)]
    left, on_left = (total[1:] - total[starts[cell]] for total in totals)
    whole, in_all = (total[starts[cell + 1]] - total[starts[cell]] for total in totals)
    share = on_left / in_all.clip(1e-100)
    gains = (left - whole * share) ** 2 / (in_all * share * (1 - share) + tuning.JUMP_RIDGE) / 2
    best = np.maximum.reduceat(gains, np.unique(starts[:-1][starts[:-1] < len(values)]))
    # A steep slope gains in every cell, and is no jump.
    bar = max(tuning.CLEAR_JUMP, 4 * float(np.median(best)) * (len(best) > 2))
    places = []
    for gain in best[best > bar]:
        peak = int(np.argmax(gains == gain))
        near = np.flatnonzero((cell == cell[peak]) & (gains >= gain - tuning.ROUNDING_LOSS))
        places.append((near[0], min(near[-1] + 1, len(values) - 1), peak + 1))
    return roundest(*values[np.array(places, np.intp).reshape(-1, 3).T])


def roundest(low: Reals, high: Reals, near: Reals) -> Reals:
    """For each, the roundest number above `low` and not above `high`; of several, the closest to `near`."""
    low, high, near = (part[:, None] for part in (low, high, near))
    with np.errstate(all="ignore"):
        steps = 10 ** np.floor(np.log10(high - low)) * _STEPS
        first, last = np.floor(low / steps + 1e-9) + 1, np.floor(high / steps + 1e-9)
        options = np.clip(np.rint(near / steps), first, last) * steps
    chosen = options[np.arange(len(options)), (first <= last).argmax(axis=1)]
    short = np.array([float(f"{number:.14g}") + 0.0 for number in chosen.tolist()])
    return np.where((low[:, 0] < short) & (short <= high[:, 0]), short, near[:, 0])


def awkwardness(cuts: Any) -> Reals:
    """How many digits after the first must be read, with a last 5 as half of one."""
    digits = [f"{abs(cut):.14e}".partition("e")[0].replace(".", "").rstrip("0") for cut in cuts]
    return np.array([max(len(own) - 1 - own.endswith("5") / 2, 0) for own in digits])
