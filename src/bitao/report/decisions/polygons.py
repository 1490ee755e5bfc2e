"""The part of a plot that lies on each side of a line, and where each side's name goes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bitao.model.ensemble import Ensemble
from bitao.model.splits import Line, Node
from bitao.report.decisions.panels import side_name
from bitao.report.graphics.chart import Axis
from bitao.report.graphics.colours import INK, MUTED
from bitao.report.graphics.marks import Area, ChartMark, Points, Stroke, Text

# Half the width and height of a side's name, as shares of a small plot.
_NAME_REACH = np.array([0.08, 0.05])


def line_and_sides(
    model: Ensemble, node: int, axes: list[Axis], shades: list[str], rows: list[ChartMark]
) -> tuple[list[ChartMark], list[ChartMark]]:
    """What goes under the rows of a pair's plot, and what goes over them."""
    split, whole = model.tree.nodes[node], rectangle(*axes)
    features = sorted(split.features)
    region = reachable(model, node, features, whole)
    under: list[ChartMark] = []
    over: list[ChartMark] = []
    ends, throughout = boundary(region, split, features), boundary(whole, split, features)
    if len(throughout) > 1 and not np.array_equal(ends, throughout):
        over.append(Stroke(throughout, MUTED, 0.8, dashed=True))
    if len(ends) > 1:
        over.append(Stroke(ends, INK, 1.6))
    origin, size = whole[0], whole[2] - whole[0]
    inked = [(mark.points.reshape(-1, 2) - origin) / size for mark in rows if not isinstance(mark, Text)]
    sides = {left: _clipped(region, split, features, left) for left in (True, False)}
    sides = {left: (polygon - origin) / size for left, polygon in sides.items() if len(polygon) > 2}
    taken = np.empty((0, 2))
    for left in sorted(sides, key=lambda left: len(_places_in(sides[left]))):
        under.append(Area((origin + size * sides[left])[None], shades[not left]))
        middle, places = sides[left].mean(axis=0), _places_in(sides[left])
        places = places[~_covered(places, taken, 2.2).astype(bool)]
        if len(places):
            hidden = _covered(places, np.vstack([np.empty((0, 2)), *inked]), 1.3)
            place = places[np.argmin(hidden + np.hypot(*(places - middle).T))]
            over.append(side_name(left, *(origin + size * place)))
        else:
            # A side too thin for its name is pointed at, from towards the middle of the plot.
            way = np.where(middle < 0.5, 1, -1)
            tip = middle + way * [0.07, 0.13]
            tip[1] += 0.15 * way[1] * _covered(tip[None], taken, 2.2)[0]
            over.append(Stroke(origin + size * np.array([middle, tip]), INK, 0.8))
            x, y = origin + size * tip
            over.append(side_name(left, x, y, "start" if way[0] > 0 else "end"))
            place = tip + way * [_NAME_REACH[0], 0]
        taken = place[None]
    return under, over


def _places_in(polygon: Points) -> Points:
    """Where a side's name fits in a polygon of the unit square, whose corners run anticlockwise."""
    places = np.array([[x, y] for y in np.linspace(0.93, 0.07, 12) for x in np.linspace(0.09, 0.91, 15)])
    corners = places[:, None] + _NAME_REACH * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    along, offsets = np.roll(polygon, -1, axis=0) - polygon, corners[..., None, :] - polygon
    turns = along[:, 0] * offsets[..., 1] - along[:, 1] * offsets[..., 0]
    return places[turns.min(axis=(1, 2)) >= -1e-12] if np.ptp(polygon, axis=0).all() else places[:0]


def _covered(places: Points, points: Points, margin: float) -> NDArray[np.intp]:
    """How many points a name would cover at each place."""
    return (np.abs(places[:, None] - points) < margin * _NAME_REACH).all(axis=2).sum(axis=1)


def rectangle(x: Axis, y: Axis) -> Points:
    return np.array([[x.low, y.low], [x.high, y.low], [x.high, y.high], [x.low, y.high]])


def _walk(polygon: Points, over: NDArray[np.float64]) -> list[tuple[NDArray[np.float64], bool]]:
    """The corners where `over` is not positive, and the crossings of its zero, each flagged if on it."""
    found = []
    for here in range(len(polygon)):
        there = (here + 1) % len(polygon)
        if over[here] <= 0:
            found.append((polygon[here], over[here] == 0))
        if np.sign(over[here]) * np.sign(over[there]) < 0:
            share = over[here] / (over[here] - over[there])
            found.append((polygon[here] + share * (polygon[there] - polygon[here]), True))
    return found


def excess(points: Points, split: Node, features: Sequence[int]) -> NDArray[np.float64]:
    """How far over a line's threshold points lie, whose coordinates are `features`. Below zero is left."""
    assert isinstance(split, Line)
    x, y = (points[:, features.index(feature)] for feature in (split.features[0], split.features[-1]))
    return split.project(x, y) - split.threshold


def _clipped(polygon: Points, split: Node, features: Sequence[int], left: bool) -> Points:
    """The part of a convex polygon that a split sends to one side."""
    over = excess(polygon, split, features)
    return np.array([point for point, _ in _walk(polygon, over if left else -over)]).reshape(-1, 2)


def boundary(polygon: Points, split: Node, features: Sequence[int]) -> Points:
    """The ends of a split's line inside a convex polygon; none if it passes outside."""
    walk = _walk(polygon, excess(polygon, split, features))
    return np.array([point for point, on_line in walk if on_line]).reshape(-1, 2)


def reachable(model: Ensemble, node: int, features: Sequence[int], polygon: Points) -> Points:
    """The part of a node's plot that is left by the lines above it on the same features."""
    for above, left in model.tree.path_to(node):
        split = model.tree.nodes[above]
        if isinstance(split, Line) and set(split.features) <= set(features):
            polygon = _clipped(polygon, split, features, left)
    return polygon
