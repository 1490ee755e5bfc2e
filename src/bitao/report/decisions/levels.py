"""Bars for a split on levels or on a missing value: one panel, or one for each case."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Levels
from bitao.model.schema import UNSEEN
from bitao.model.splits import IsMissing
from bitao.model.tree import conditions_to
from bitao.report.decisions.counts import Tally, disclosed, omissions, tally
from bitao.report.decisions.panels import Detail, Panel, side_name
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import INK, MUTED, PAPER
from bitao.report.graphics.marks import ChartMark, Text, boxes, segment
from bitao.report.scene import Scene


class Bar(NamedTuple):
    name: str
    # For each panel: whether the level goes left, and its rows of each colour.
    left: tuple[bool, ...]
    counts: NDArray[np.intp]


def level_bars(scene: Scene, node: int, panels: list[Panel], detail: Detail) -> Chart:
    """A bar for each level that comes here. Those that meet the condition stand above those that fail it."""
    colours, key = scene.legend.at(node)
    shades, has_rows = scene.legend.shades(node, colours), any(len(panel.rows) for panel in panels)
    if has_rows or len(panels) > 1:
        found, bars = _by_level(scene, panels, colours, has_rows)
    else:
        found, bars = _by_side(scene, node, colours)
    bars = _pooled(bars, detail.levels)[::-1]
    places, half = np.arange(len(bars)), min(0.36, 0.07 * len(bars))
    numbered = detail.numbered and len(panels) == 1 and not found.withheld
    reach = (1.55 if numbered else 1.4) * max(*(bar.counts.sum(axis=1).max() for bar in bars), 1)
    # Several panels are each one unit wide, so that the axis can name them.
    width, x = reach, Axis(0, reach, "rows" if has_rows else "training rows", whole=True)
    if len(panels) > 1:
        width, x = 1, Axis(-0.5, len(panels) - 0.5, panels[0].title, names=tuple(p.name for p in panels))
    under: list[ChartMark] = []
    over: list[ChartMark] = []
    for index in range(len(panels)):
        start, end = x.low + index * width, x.low + (index + 1) * width
        stacks = np.array([bar.counts[index] for bar in bars])
        ends = start + stacks.cumsum(axis=1) * width / reach
        for left, members in groupby(range(len(bars)), lambda place: bars[place].left[index]):  # noqa: B023
            run = places[list(members)]
            under.append(boxes(start, run[0] - 0.5, end, run[-1] + 0.5, shades[not left]))
            if run[0]:
                over.append(segment(start, run[0] - 0.5, end, run[0] - 0.5, INK, 1.6))
            over.append(side_name(left, end, run[ends[run, -1].argmin()], "end"))
        for paint, colour in enumerate(found.colours):
            if (some := stacks[:, paint] > 0).any():
                begins, middle = (ends - stacks * width / reach)[some, paint], places[some]
                under.append(boxes(begins, middle - half, ends[some, paint], middle + half, colour))
        if index:
            over.append(segment(start, -0.5, start, len(bars) - 0.5, PAPER, 2))
    if numbered:
        totals = [(int(bar.counts.sum()), place) for place, bar in enumerate(bars) if bar.counts.any()]
        over[:0] = [Text(n, y, f"{n:,}", colour=MUTED, anchor="start", nudge=(3.0, 0.0)) for n, y in totals]
    title = scene.axis_title(panels[0].split.feature1) if len(panels) > 1 else ""
    y = Axis(-0.5, len(bars) - 0.5, title, names=tuple(bar.name for bar in bars))
    missing = len(scene.rows_at(node)) - sum(len(panel.rows) for panel in panels)
    return Chart(x, y, under + over, key, omissions(missing=missing, withheld=found.withheld))


def _by_level(
    scene: Scene, panels: list[Panel], colours: tuple[str, ...], has_rows: bool
) -> tuple[Tally, list[Bar]]:
    index = panels[0].split.feature1
    feature, rows = scene.model.schema[index], np.concatenate([panel.rows for panel in panels])
    values, levels = scene.encoded[rows, index], feature.levels or ()
    if isinstance(panels[0].split, IsMissing):
        names, codes, cells = ["missing", "present"], [np.nan, 0], np.where(np.isnan(values), 0, 1)
    else:
        names, codes = [*levels, "(unseen)", "(missing)"], [*range(len(levels)), UNSEEN, np.nan]
        cells = np.select([np.isnan(values), values == UNSEEN], [len(levels) + 1, len(levels)], values)
    cells = cells.astype(np.intp) * len(panels) + np.repeat(range(len(panels)), [len(p.rows) for p in panels])
    found = disclosed(scene, tally(cells, len(names) * len(panels), scene.groups[rows], colours))
    counts = found.counts.reshape(len(names), len(panels), -1)
    probe = np.broadcast_to(np.array(codes, np.float64)[:, None], (len(codes), index + 1))
    left = np.transpose([panel.split.goes_left(probe) for panel in panels]).tolist()
    shown = np.flatnonzero(counts.any(axis=(1, 2))) if has_rows else range(len(levels))
    bars = [Bar(names[cell], tuple(left[cell]), counts[cell]) for cell in shown]
    for side in {True, False} - {side for bar in bars for side in bar.left}:
        bars.append(Bar("(none)", (side,) * len(panels), 0 * counts[0]))
    return found, bars if feature.ordered else sorted(bars, key=lambda bar: -bar.counts.sum())


def _by_side(scene: Scene, node: int, colours: tuple[str, ...]) -> tuple[Tally, list[Bar]]:
    """The model counts its training rows by side, not by level."""
    model, tree = scene.model, scene.model.tree
    split, children = tree.nodes[node], [tree.left[node], tree.right[node]]
    if model.statistics.class_rows is None:
        found = Tally(
            [scene.legend.node_colour(n) for n in children], np.diag(model.statistics.rows[children])
        )
    else:
        groups = np.arange(len(colours))
        membership = tally(groups, len(groups), groups, colours)
        found = Tally(membership.colours, model.statistics.class_rows[children] @ membership.counts)
    found = disclosed(scene, found)
    names = ["missing", "present"]
    if not isinstance(split, IsMissing):
        levels = model.schema[split.feature1].levels or ()
        for index, child in enumerate(children):
            conditions = conditions_to(tree, model.schema, child)
            codes = [c.codes for c in conditions if isinstance(c, Levels) and c.features == split.features]
            names[index] = ", ".join(levels[code] for some in codes for code in sorted(some)) or "(missing)"
    return found, [Bar(names[side], (not side,), found.counts[None, side]) for side in (0, 1)]


def _pooled(bars: list[Bar], most: int) -> list[Bar]:
    """Bars that go the same ways stand together. Where there are too many, the smallest of each are one."""
    alike = defaultdict(list)
    for bar in bars:
        alike[bar.left].append(bar)
    room = next(
        (n for n in range(most, 1, -1) if sum(min(len(some), n) for some in alike.values()) <= most), 1
    )
    pooled = []
    for left, some in sorted(alike.items(), key=lambda item: item[0], reverse=True):
        if len(some) > room:
            rest = some[room - 1 :]
            name = f"({len(rest)} {'others' if room > 1 else 'levels'})"
            some = [*some[: room - 1], Bar(name, left, np.sum([bar.counts for bar in rest], axis=0))]
        pooled += some
    return pooled
