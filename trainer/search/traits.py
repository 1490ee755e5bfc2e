"""What the search needs to know of each numeric column's values."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bitao.model.schema import Schema

MOST_DECIMALS = 6
_ROWS_PROBED = 2000


@dataclass(frozen=True, eq=False)
class Traits:
    """Each array has an entry for each feature."""

    # A short number that parts the values of a column that has only two; otherwise NaN.
    halfway: NDArray[np.float64]
    # The unit of the last decimal place that a column is written with, or 0 where it has too many.
    step: NDArray[np.float64]
    lowest: NDArray[np.float64]
    # The greatest magnitude.
    largest: NDArray[np.float64]


def find_traits(schema: Schema, X: NDArray[np.float64], weight: NDArray[np.float64]) -> Traits:
    X = X if weight.all() else X[weight > 0]
    lowest, highest = np.nan_to_num(np.fmin.reduce(X)), np.nan_to_num(np.fmax.reduce(X))
    halfway, step = np.full(len(schema), np.nan), np.zeros(len(schema))
    probes = X[:: len(X) // _ROWS_PROBED + 1]
    is_two_valued = ~((probes > lowest) & (probes < highest)).any(axis=0) & (lowest < highest)
    unwritten = np.flatnonzero([feature.is_numeric for feature in schema])
    for feature in unwritten[is_two_valued[unwritten]].tolist():
        low, high, values = float(lowest[feature]), float(highest[feature]), X[:, feature]
        if not ((values > low) & (values < high)).any():
            halfway[feature] = _short_between(low, high)
    probes = np.where(np.abs(probes) < 1e15, probes, 0)
    for places in range(MOST_DECIMALS + 1):
        fits = (np.round(probes[:, unwritten], places) == probes[:, unwritten]).all(axis=0)
        step[unwritten[fits]], unwritten = 10.0**-places, unwritten[~fits]
    return Traits(halfway, step, lowest, np.maximum(-lowest, highest))


def _short_between(low: float, high: float) -> float:
    """A short number above `low` and at most `high`, near the middle. Between whole numbers it is whole."""
    middle = low / 2 + high / 2
    if low.is_integer() and high.is_integer():
        middle = float(math.ceil(middle))
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((short for short in shortened if low < short <= high), high)
