"""Whether rows fall into bins as the training rows did."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, rel_entr

# The chance of an alarm when nothing has changed, over all that is tested.
FALSE_ALARMS = 0.05
# By the usual reading of the population stability index, a smaller shift does not matter.
SMALL_SHIFT = 0.1


def psi(training: NDArray[Any], now: NDArray[Any]) -> float:
    """The population stability index. Half a row in each bin keeps it finite where one is empty."""
    new, old = ((rows + 0.5) / (rows + 0.5).sum() for rows in (now, training))
    return float(((new - old) * np.log(new / old)).sum())


def p_value(training: NDArray[Any], now: NDArray[Any], order: Sequence[int] | NDArray[Any] = ()) -> float:
    """How likely so large a difference is, if both are samples of one population.

    Each bin is tested against the rest, and so is each run of the first bins in `order`. The least p-value
    is multiplied by their number. Unlike a chi-squared test over all bins, this holds when bins are thin.
    """
    counts = np.array([training, now], np.float64)
    totals = counts.sum(axis=1, keepdims=True)
    if not totals.all():
        return 1.0
    runs = counts[:, np.asarray(order, np.intp)].cumsum(axis=1)[:, 1:-2]
    filled = counts[:, counts.any(axis=0)]
    inside = np.hstack([filled[:, :1] if filled.shape[1] == 2 else filled, runs])
    # The likelihood ratio of each two-by-two table, with Yates's correction: nearly Fisher's exact test.
    expected = totals * (inside.sum(axis=0) / totals.sum())
    inside -= np.clip(inside - expected, -0.5, 0.5)
    ratio = 2 * (rel_entr(inside, expected) + rel_entr(totals - inside, totals - expected)).sum(axis=0)
    return min(float(chdtrc(1, max(ratio.max(), 0.0))) * len(ratio), 1.0)


def is_alarm(size: float, chance: float, tests: int = 1, threshold: float = SMALL_SHIFT) -> bool:
    return size >= threshold and chance * tests <= FALSE_ALARMS
