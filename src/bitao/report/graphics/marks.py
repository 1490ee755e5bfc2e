"""What every picture is made of. SVG and matplotlib each draw these, and decide nothing else.

Positions are in pixels with y downwards, or in a chart's own units. Sizes are always in pixels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bitao.report.graphics.colours import INK

Points = NDArray[np.float64]  # [n, 2]


@dataclass(frozen=True)
class Area:
    """Polygons of one colour, as `[polygons, corners, 2]`."""

    points: NDArray[np.float64]
    colour: str
    opacity: float = 1.0


@dataclass(frozen=True)
class Stroke:
    points: Points
    colour: str = INK
    width: float = 1.0
    dashed: bool = False


@dataclass(frozen=True)
class Dots:
    points: Points
    colour: str
    diameter: float
    opacity: float = 1.0


@dataclass(frozen=True)
class Text:
    """One line of text, whose middle height is at `y`. A halo keeps it readable over other marks."""

    x: float
    y: float
    text: str
    size: float = 11.0
    colour: str = INK
    anchor: Literal["start", "middle", "end"] = "middle"
    bold: bool = False
    upright: bool = False
    halo: bool = False
    nudge: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class RoundedBox:
    """A rounded box, in pixels."""

    x: float
    y: float
    width: float
    height: float
    fill: str
    border: str = "none"
    radius: float = 6.0


@dataclass(frozen=True)
class Group:
    """Marks that move and fade together. A page's script finds them by `attributes`."""

    marks: Sequence["Mark"]
    x: float = 0.0
    y: float = 0.0
    opacity: float = 1.0
    tooltip: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)


ChartMark = Area | Stroke | Dots | Text
Mark = ChartMark | RoundedBox | Group


@dataclass(frozen=True)
class Picture:
    width: float
    height: float
    marks: Sequence[Mark]
    description: str


def boxes(left: Any, top: Any, right: Any, bottom: Any, colour: str) -> Area:
    """Rectangles of one colour. Each side is a number or an array."""
    x0, y0, x1, y1 = np.broadcast_arrays(*np.atleast_1d(left, top, right, bottom))
    corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float64)
    return Area(corners.transpose(2, 0, 1), colour)


def segment(x0: float, y0: float, x1: float, y1: float, colour: str = INK, width: float = 1.0) -> Stroke:
    return Stroke(np.array([[x0, y0], [x1, y1]], np.float64), colour, width)


def band(x: Any, low: Any, high: Any, colour: str) -> Area:
    """A pale strip between two curves."""
    return Area(np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])[None], colour, 0.15)


def flatten(
    marks: Sequence[Mark], x: float = 0.0, y: float = 0.0, opacity: float = 1.0
) -> Iterator[tuple[ChartMark | RoundedBox, float, float, float]]:
    """Each mark in drawing order, with the shift and the opacity of the groups around it."""
    for mark in marks:
        if isinstance(mark, Group):
            yield from flatten(mark.marks, x + mark.x, y + mark.y, opacity * mark.opacity)
        else:
            yield mark, x, y, opacity
