"""A pair's threshold as it prints, and as it is stored.

In doubles, a row that lies exactly on `amount - 0.8*price < 0` comes out a rounding error to either side.
A calculator says that it is not below the line. So the threshold is stored a hair under the printed one:
far more than rounding, and far less than any difference between values that people write down.
"""

import math

# The hair is a power of two, which is how it is known again: no number that anyone writes lies just that
# far under a short one. It is this share of the larger term, some 30 times what rounding can do.
_HAIR = 2.0**-46
_MOST_DIGITS = 9


def _widest_hair(printed: float) -> float:
    return max(2.0**-13, abs(printed) * 2.0**-40)


def stored_threshold(printed: float, size: float) -> float:
    """The threshold to store, for terms of up to about this size."""
    wanted = min(max(size, abs(printed), 1e-280) * _HAIR * 2, _widest_hair(printed))
    hair = 2.0 ** math.floor(math.log2(wanted))
    while (stored := printed - hair) < printed:
        if printed_threshold(stored) == printed:
            return stored
        hair /= 2
    return printed  # It has too many digits to leave room for a hair.


def printed_threshold(stored: float) -> float:
    """The short number that a stored threshold lies a hair under, or else the threshold itself."""
    for short in (0.0, *(float(f"{stored:.{digits}e}") for digits in range(_MOST_DIGITS))):
        if 0 < short - stored < math.inf:
            hair = 2.0 ** min(round(math.log2(short - stored)), 1023)
            if short - hair == stored and abs(short) * _HAIR <= hair <= _widest_hair(short):
                return short
    return stored
