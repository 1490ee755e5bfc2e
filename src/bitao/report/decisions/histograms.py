"""Histograms for a threshold on a number: one, or one for each case."""

import math

import numpy as np
from numpy.typing import NDArray

from bitao.report.decisions.counts import Tally, disclosed, omissions, tally
from bitao.report.decisions.panels import Detail, Panel, side_name
from bitao.report.decisions.ranges import bin_edges, bin_of, number_axis, reachable_span
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import INK, MUTED, PAPER
from bitao.report.graphics.marks import ChartMark, boxes, segment
from bitao.report.scene import Scene

# The share of a small plot's width that a side's name needs.
_NAME_WIDTH = 0.19
_HEADROOM = 1.35


def histograms(scene: Scene, node: int, panels: list[Panel], detail: Detail) -> Chart:
    feature = panels[0].split.feature1
    values = [scene.encoded[panel.rows, feature] for panel in panels]
    x = number_axis(scene, node, [panel.split for panel in panels], values)
    return over_axis(scene, node, panels, values, x, detail, reachable_span(scene.model, node, feature, x))


def over_axis(
    scene: Scene,
    node: int,
    panels: list[Panel],
    values: list[NDArray[np.float64]],
    x: Axis,
    detail: Detail,
    span: tuple[float, float],
) -> Chart:
    """Histograms of each panel's `values`, with the two sides shaded within `span`."""
    colours, key = scene.legend.at(node)
    shades = scene.legend.shades(node, colours)
    marks: list[ChartMark] = []
    present = drawn = withheld = 0
    y = Axis(-0.5, len(panels) - 0.5, panels[0].title, names=tuple(panel.name for panel in panels[::-1]))
    for index, (panel, own) in enumerate(zip(panels, values, strict=True)):
        inside = (own >= x.low) & (own <= x.high)
        edges, found = _binned(
            scene, panel, x, own[inside], scene.groups[panel.rows[inside]], colours, detail
        )
        present += int((~np.isnan(own)).sum())
        drawn, withheld = drawn + int(inside.sum()), withheld + found.withheld
        tallest = _HEADROOM * max(found.counts.sum(axis=1).max(), 1)
        floor, height = len(panels) - index - 1.5, 1.0
        if len(panels) == 1 and inside.any():
            floor, height, y = 0, tallest, Axis(0, tallest, "rows", whole=True)
        under, over = _sides(panel, x, span, floor, height, shades)
        marks += [*under, *_bars(found, edges.clip(x.low, x.high), floor, height / tallest), *over]
        if index:
            marks.append(segment(x.low, floor + height, x.high, floor + height, PAPER, 2))
    notes = omissions(missing=len(scene.rows_at(node)) - present, beyond=present - drawn, withheld=withheld)
    if len(panels) > 1 and drawn:
        notes.append("Each histogram has its own vertical scale.")
    return Chart(x, y, marks, key if drawn else [], notes)


def _binned(
    scene: Scene,
    panel: Panel,
    x: Axis,
    values: NDArray[np.float64],
    groups: NDArray[np.intp],
    colours: tuple[str, ...],
    detail: Detail,
) -> tuple[NDArray[np.float64], Tally]:
    # The threshold is an edge, so that no bar holds rows of both sides.
    cut = panel.split.threshold * panel.split.w1
    cut = cut if panel.split.w1 > 0 else math.nextafter(cut, math.inf)
    edges = bin_edges(x, int(np.clip(2 * np.sqrt(len(values)), 8, detail.bins)), cut)
    places = np.arange(len(edges) - 1) - np.searchsorted((edges[:-1] + edges[1:]) / 2, cut)
    return edges, disclosed(scene, tally(bin_of(values, edges), len(places), groups, colours), places)


def _bars(found: Tally, edges: NDArray[np.float64], floor: float, unit: float) -> list[ChartMark]:
    gutter, heights = 0.06 * np.diff(edges), unit * found.counts
    left, right, tops = edges[:-1] + gutter, edges[1:] - gutter, floor + heights.cumsum(axis=1)
    return [
        boxes(left[some], (tops - heights)[some, index], right[some], tops[some, index], colour)
        for index, colour in enumerate(found.colours)
        if (some := found.counts[:, index] > 0).any()
    ]


def _sides(
    panel: Panel, x: Axis, span: tuple[float, float], floor: float, height: float, shades: list[str]
) -> tuple[list[ChartMark], list[ChartMark]]:
    """What goes under the bars, and what goes over them."""
    cut = panel.split.threshold * panel.split.w1
    if x.whole and math.isfinite(cut):
        # Between the last whole number of one side and the first of the other, where the bars part.
        cut = math.ceil(cut) - 0.5 if panel.split.w1 > 0 else math.floor(cut) + 0.5
    top, level, room = floor + height, floor + 0.87 * height, _NAME_WIDTH * (x.high - x.low)
    under: list[ChartMark] = []
    over: list[ChartMark] = [segment(cut, floor, cut, top, INK, 1.6)] if x.low <= cut <= x.high else []
    for way, low, high in ((1, span[0], min(cut, span[1])), (-1, max(cut, span[0]), span[1])):
        if low > high:
            continue
        left, middle = way * panel.split.w1 > 0, (low + high) / 2
        under.append(boxes(low, floor, high, top, shades[not left]))
        # A side's name may run over the white beside it, but not over the line.
        free = (x.low, high) if way > 0 else (low, x.high)
        if free[1] - free[0] >= room:
            over.append(side_name(left, np.clip(middle, free[0] + room / 2, free[1] - room / 2), level))
        else:
            tip = (high if way > 0 else low) + way * room / 4
            over += [
                segment(middle, level, tip, level, MUTED),
                side_name(left, tip, level, "start" if way > 0 else "end"),
            ]
    return under, over
