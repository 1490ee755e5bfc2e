"""What the plots of all kinds of split have in common."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.model.splits import Node
from bitao.report.graphics.marks import Text


class Detail(NamedTuple):
    """How much a plot has room for."""

    dots: int
    diameter: float
    hexagons: int
    bins: int
    levels: int
    numbered: bool


SMALL = Detail(dots=700, diameter=2.6, hexagons=15, bins=22, levels=8, numbered=False)
LARGE = Detail(dots=2000, diameter=3.4, hexagons=22, bins=32, levels=14, numbered=True)


class Panel(NamedTuple):
    """A split on one feature, and the scene's rows that are put to it: all of a node's, or one case's."""

    split: Node
    rows: NDArray[np.intp]
    name: str = ""
    # The feature that chose the case.
    title: str = ""


def side_name(left: bool, x: float, y: float, anchor: Literal["start", "middle", "end"] = "middle") -> Text:
    nudge = {"start": 3.0, "middle": 0.0, "end": -3.0}[anchor]
    return Text(x, y, "true" if left else "false", anchor=anchor, bold=True, halo=True, nudge=(nudge, 0.0))
