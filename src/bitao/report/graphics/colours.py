"""Colours by role. Classes take Okabe and Ito's colour-blind-safe palette, with purple for its black."""

import numpy as np
from numpy.typing import NDArray

INK = "#1c2430"
MUTED = "#5b6675"
BORDER = "#c9d0d9"
GRID = "#e9ecf0"
WASH = "#fbfcfd"
PAPER = "#ffffff"
OTHER = "#b9c0c9"

LOW = "#0072b2"
HIGH = "#d55e00"
CLASSES = (LOW, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", HIGH, "#4a1d7a", "#e3d534")
# From far below the average to far above it. The middle stays visible on white.
SCALE = ("#08508a", "#1479b8", "#56a5d6", "#9cc3dd", "#c4c2bd", "#f0be8c", "#ea9546", HIGH, "#9c3a00")


def channels(colour: str) -> NDArray[np.float64]:
    return np.array(list(bytes.fromhex(colour[1:])), np.float64)


def blend(start: str, end: str, share: float) -> str:
    mixed = (1 - share) * channels(start) + share * channels(end)
    return f"#{bytes(np.rint(mixed).astype(np.uint8)).hex()}"


def tint(colour: str, strength: float) -> str:
    return blend(PAPER, colour, strength)


def on_scale(position: float) -> str:
    """The colour at a position from -1, the low end of the scale, to 1."""
    place = (min(max(position, -1.0), 1.0) + 1) / 2 * (len(SCALE) - 1)
    below = min(int(place), len(SCALE) - 2)
    return blend(SCALE[below], SCALE[below + 1], place - below)


def ink_on(colour: str) -> str:
    """The colour of text that reads best on a fill."""
    luminance = (channels(colour) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return INK if luminance > 0.28 else PAPER
