"""Stand-ins: what a missing value counts as in a split on two features, so that the known one decides."""

import struct
import sys
from collections.abc import Callable
from math import copysign, inf, nan
from typing import Any

import numpy as np

# For each of a split's two features, a number or a level's code. Where there is none, a row that lacks the
# value takes the split's side for missing values.
StandIns = tuple[float | None, float | None]
NO_STAND_INS: StandIns = (None, None)

_LAST_DOUBLE: int = struct.unpack("<q", struct.pack("<d", sys.float_info.max))[0]


def as_numbers(stand_ins: StandIns) -> tuple[float, ...]:
    """For a table of steps, where a value that has no stand-in is replaced by NaN, and so stays missing."""
    return tuple(nan if stand_in is None else float(stand_in) for stand_in in stand_ins)


def stood_in(values: Any, stand_in: float | None) -> Any:
    """Encoded numbers, with the stand-in for each that is missing."""
    return values if stand_in is None else np.where(np.isnan(values), stand_in, values)


def first_reaching(rising: Callable[[float], float], end: float) -> float:
    """The least double at which a function that never falls is at least `end`; infinite if all or none is."""

    def double(place: int) -> float:
        return copysign(struct.unpack("<d", struct.pack("<q", abs(place)))[0], place)

    low, high = -_LAST_DOUBLE, _LAST_DOUBLE
    if rising(double(low)) >= end:
        return -inf
    if end == inf or rising(double(high)) < end:
        return inf
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if rising(double(middle)) >= end else (middle, high)
    return double(high)
