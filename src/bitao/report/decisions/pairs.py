"""A split on two numbers: its rows as dots or as a density, its line, and a histogram of its sum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import counted, number_text
from bitao.model.splits import Line
from bitao.report.decisions.counts import FEWEST_IN_A_CELL, omissions
from bitao.report.decisions.hexagons import hexagons
from bitao.report.decisions.histograms import over_axis
from bitao.report.decisions.panels import Detail, Panel
from bitao.report.decisions.polygons import excess, line_and_sides
from bitao.report.decisions.ranges import pair_axes, sum_axis
from bitao.report.fitted_words import FittedWording
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import OTHER
from bitao.report.graphics.marks import ChartMark, Dots, Points
from bitao.report.scene import Scene

_LAYERS = 6
# Two names of so many pixels, and the weight between them, fit under an enlarged plot.
_NAME_WIDTH = 110


def pair_plot(scene: Scene, node: int, detail: Detail) -> Chart:
    split, rows = scene.model.tree.nodes[node], scene.rows_at(node)
    # A pair has the same axes wherever it appears, so that its plots can be compared.
    features = sorted(split.features)
    points = scene.encoded[rows[:, None], features]
    present = ~np.isnan(points).any(axis=1)
    axes = pair_axes(scene, node, rows[present])
    inside = ((points >= [axis.low for axis in axes]) & (points <= [axis.high for axis in axes])).all(axis=1)
    colours, key = scene.legend.at(node)
    drawn = axes, points[inside], scene.groups[rows[inside]], colours
    if scene.density:
        marks, withheld = hexagons(split, *drawn, scene.legend.is_scale, detail)
        notes = omissions(withheld=withheld)
    else:
        marks, notes = _scatter(lambda points: excess(points, split, features) < 0, *drawn, detail)
    notes += omissions(missing=int((~present).sum()), beyond=int((present & ~inside).sum()))
    under, over = line_and_sides(scene.model, node, axes, scene.legend.shades(node, colours), marks)
    return Chart(axes[0], axes[1], under + marks + over, key if len(rows) else [], notes)


def sum_chart(scene: Scene, node: int, detail: Detail) -> Chart | None:
    """A histogram of a pair's sum or ratio, which parts the sides even where the rows hug the line."""
    pair, rows = scene.model.tree.nodes[node], scene.rows_at(node)
    if not isinstance(pair, Line) or len(pair.features) < 2:
        return None
    first, second = scene.encoded[rows[:, None], pair.features].T
    wording = FittedWording(scene.wording, _NAME_WIDTH, 12.5)
    names = [wording.column(scene.model.schema.names[feature]) for feature in pair.features]
    if scene.wording.is_ratio(pair.side(True, scene.model.schema)):
        with np.errstate(all="ignore"):
            sums = np.where(second > 0, first / second, np.nan)
        threshold, title = -pair.w2, " / ".join(names)
    else:
        sums, threshold, weight = pair.w1 * pair.project(first, second), pair.threshold, pair.w1 * pair.w2
        factor = "" if abs(weight) == 1 else f"{number_text(abs(weight))}*"
        title = f"{names[0]} {'-' if weight < 0 else '+'} {factor}{names[1]}"
    if (~np.isnan(sums)).sum() < (2 * FEWEST_IN_A_CELL if scene.density else 1):
        return None
    split = Line(0, w1=pair.w1, threshold=threshold)
    x = sum_axis(scene, split, title, sums[~np.isnan(sums)])
    chart = over_axis(scene, node, [Panel(split, rows)], [sums], x, detail, (x.low, x.high))
    return replace(chart, y=replace(chart.y, title="", names=("",)))


def _sample(groups: NDArray[np.intp], most: int, rng: np.random.Generator) -> tuple[NDArray[np.intp], bool]:
    """Rows in random order, and whether a rare group was given more than its share to keep it in sight."""
    counts = np.bincount(groups)
    fair = counts * min(1, most / max(len(groups), 1))
    wanted = np.maximum(np.rint(fair).astype(int), np.minimum(counts, most // (10 * max(len(counts), 1))))
    picked = [rng.choice(np.flatnonzero(groups == group), n, replace=False) for group, n in enumerate(wanted)]
    return rng.permutation(np.concatenate([np.empty(0, np.intp), *picked])), bool((wanted > fair + 1).any())


def _scatter(
    goes_left: Callable[[Points], NDArray[np.bool_]],
    axes: list[Axis],
    points: Points,
    groups: NDArray[np.intp],
    colours: tuple[str, ...],
    detail: Detail,
) -> tuple[list[ChartMark], list[str]]:
    rng = np.random.default_rng(0)
    shown, boosted = _sample(groups, detail.dots, rng)
    notes = []
    if len(shown) < len(points):
        sample = f"A sample of {counted(len(shown), 'row')}"
        notes.append(f"{sample}, with rare colours favoured." if boosted else f"{sample}.")
    points, paint = points[shown], np.array(colours)[groups[shown]]
    if len(np.unique(points, axis=0)) < 0.85 * len(points):
        points = _spread(goes_left, axes, points, rng)
        notes.append("Tied rows are spread a little, never across the line.")
    diameter = detail.diameter * np.clip((600 / max(len(points), 1)) ** 0.22, 0.9, 1.6)
    # Colours take turns, so that the last does not bury the others; the unnamed classes lie beneath.
    layer = np.where(paint == OTHER, -1, np.arange(len(points)) % _LAYERS)
    marks: list[ChartMark] = [
        Dots(points[chosen], colour, diameter, 0.55 if colour == OTHER else 0.8)
        for turn in range(-1, _LAYERS)
        for colour in dict.fromkeys(colours)
        if (chosen := (layer == turn) & (paint == colour)).any()
    ]
    return marks, notes


def _spread(
    goes_left: Callable[[Points], NDArray[np.bool_]],
    axes: list[Axis],
    points: Points,
    rng: np.random.Generator,
) -> Points:
    """Points moved by less than half the usual step between values, so that ties do not hide each other."""
    low, high = np.array([[axis.low, axis.high] for axis in axes]).T
    steps = [
        np.median(np.diff(np.unique([*values, end])))
        for values, end in zip(points.T, 2 * high - low, strict=True)
    ]
    reach = np.minimum(0.38 * np.array(steps), 0.035 * (high - low))
    left, spread = goes_left(points), points
    for _ in range(3):
        moved = (points + reach * rng.uniform(-1, 1, points.shape)).clip(low, high)
        spread = np.where((goes_left(moved) == left)[:, None], moved, spread)
    return spread
