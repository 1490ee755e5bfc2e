"""The bins in which a model remembers a column, so that later rows can be compared with training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Tenths, as is usual for the population stability index.
BINS = 10


def binned(values: NDArray[Any]) -> tuple[tuple[float, ...], tuple[int, ...]]:
    """Short numbers that cut the values into bins of about equal size, and the rows in each.

    A value on a cut lies above it. A value that fills a tenth of the rows gets a bin to itself.
    """
    ordered = np.sort(values)
    if not len(ordered):
        return (), ()
    marks = ordered[np.arange(1, BINS) * len(ordered) // BINS]
    starts, ends = np.searchsorted(ordered, marks), np.searchsorted(ordered, marks, "right")
    places = np.union1d(starts, ends[(ends - starts) * BINS >= len(ordered)])
    places = places[(places > 0) & (places < len(ordered))]
    # A cut may move past a fiftieth of the rows to be short.
    slack = len(ordered) // (5 * BINS)
    lows, highs = np.maximum(places - 1 - slack, 0), np.minimum(places + slack, len(ordered) - 1)
    cuts = np.unique([_short(*three) for three in ordered[np.array([lows, highs, places]).T].tolist()])
    rows = np.diff(np.searchsorted(ordered, cuts), prepend=0, append=len(ordered))
    return tuple(cuts.tolist()), tuple(rows.tolist())


def _short(low: float, high: float, near: float) -> float:
    """The fewest digits of `near` that lie above `low`, and not above `high`."""
    rounded = (float(f"{near:.{digits}g}") for digits in range(1, 17))
    return next((number + 0.0 for number in rounded if low < number <= high), near)
