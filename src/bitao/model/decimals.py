"""A pair's threshold as it prints, and as it is stored.

In doubles, a row that lies exactly on `amount - 0.8*price < 0` comes out a rounding error to either side.
A calculator says that it is not below the line. So the threshold is stored an offset under the printed one:
far more than rounding, and far less than any difference between values that people write down.
"""

import math
from functools import lru_cache

# The offset is a power of two, which is how it is known again: no number that anyone writes lies just that
# far under a short one. It is this share of the larger term, some 30 times what rounding can do.
_OFFSET = 2.0**-46
_MOST_DIGITS = 9


def _widest_offset(printed: float) -> float:
    return max(2.0**-13, abs(printed) * 2.0**-40)


def stored_threshold(printed: float, size: float) -> float:
    """The threshold to store, for terms of up to about this size."""
    wanted = min(max(size, abs(printed), 1e-280) * _OFFSET * 2, _widest_offset(printed))
    offset = 2.0 ** math.floor(math.log2(wanted))
    while (stored := printed - offset) < printed:
        if printed_threshold(stored) == printed:
            return stored
        offset /= 2
    return printed  # It has too many digits to leave room for an offset.


def printed_threshold(stored: float) -> float:
    """The short number that a stored threshold lies an offset under, or else the threshold itself."""
    short = _short_number_above(stored)
    return stored if short is None else short


@lru_cache(maxsize=4096)
def _short_number_above(stored: float) -> float | None:
    for short in (0.0, *(float(f"{stored:.{digits}e}") for digits in range(_MOST_DIGITS))):
        if 0 < short - stored < math.inf:
            offset = 2.0 ** min(round(math.log2(short - stored)), 1023)
            if short - offset == stored and abs(short) * _OFFSET <= offset <= _widest_offset(short):
                return short
    return None
