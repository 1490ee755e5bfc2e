"""The bins in which a model remembers a column, so that later rows can be compared with training."""

from itertools import pairwise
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
    starts, ends = (ordered.searchsorted(marks, side).tolist() for side in ("left", "right"))
    n_rows = len(ordered)
    places = {
        *starts,
        *(end for start, end in zip(starts, ends, strict=True) if (end - start) * BINS >= n_rows),
    }
    # A cut may move past a fiftieth of the rows to be short.
    slack, at = n_rows // (5 * BINS), ordered.item
    cuts = sorted(
        {
            _short(at(max(place - 1 - slack, 0)), at(min(place + slack, n_rows - 1)), at(place))
            for place in places - {0, n_rows}
        }
    )
    edges = pairwise([0, *ordered.searchsorted(cuts).tolist(), n_rows])
    return tuple(cuts), tuple(end - start for start, end in edges)


def _short(low: float, high: float, near: float) -> float:
    """The fewest digits of `near` that lie above `low`, and not above `high`."""
    rounded = (float(f"{near:.{digits}g}") for digits in range(1, 17))
    return next((number + 0.0 for number in rounded if low < number <= high), near)
