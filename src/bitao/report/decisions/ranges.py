"""Which range of its features a decision's plot shows."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.model.ensemble import Ensemble
from bitao.model.splits import Line, Node
from bitao.model.statistics import ColumnSummary
from bitao.report.decisions.counts import FEWEST_IN_A_CELL
from bitao.report.decisions.polygons import boundary, excess, reachable, rectangle
from bitao.report.graphics.chart import Axis, round_step
from bitao.report.scene import Scene

# Larger values are left beyond the axes, so that no difference of two overflows.
LARGEST = 1e150


def pair_axes(scene: Scene, node: int, rows: NDArray[np.intp]) -> list[Axis]:
    """Axes in the schema's order: around the bulk of the rows, and with the line in view."""
    split = scene.model.tree.nodes[node]
    points = scene.encoded[rows[:, None], split.features]
    spans = _reaching(split, _spans(scene, node, split, points))
    return [
        _feature_axis(scene, split.features[i], spans[i], points[:, i]) for i in np.argsort(split.features)
    ]


def number_axis(scene: Scene, node: int, splits: list[Node], values: list[NDArray[np.float64]]) -> Axis:
    """One axis for splits on the same number, each with its own rows' values."""
    spans = []
    for split, own in zip(splits, values, strict=True):
        points = own[~np.isnan(own), None]
        if len(points) or not any(np.isfinite(some).any() for some in values):
            spans.append(_spans(scene, node, split, points)[0])
    span = np.array([[np.min(spans), np.max(spans)]])
    for split in splits:
        span = _reaching(split, span) if math.isfinite(split.threshold) else span
    return _feature_axis(scene, splits[0].feature1, span[0], np.concatenate(values))


def sum_axis(scene: Scene, split: Line, title: str, sums: NDArray[np.float64]) -> Axis:
    """An axis for the values of a pair's weighted sum, given as a split on one feature."""
    span = _spans_of(split, _without_extremes(sums[:, None]) if scene.density else sums[:, None])
    return _axis(title, _reaching(split, span)[0], False, scene.density)


def reachable_span(model: Ensemble, node: int, feature: int, x: Axis) -> tuple[float, float]:
    """The part of an axis that the splits above a node leave to it."""
    across = reachable(model, node, [feature], rectangle(x, Axis(0, 1)))[:, 0]
    if not len(across):
        return x.high, x.low
    ends = np.array([across.min(), across.max()])
    low, high = np.where(x.whole & (ends > x.low) & (ends < x.high), np.ceil(ends) - 0.5, ends).clip(
        x.low, x.high
    )
    return low, high


def bin_edges(axis: Axis, bins: int, through: float | None = None) -> NDArray[np.float64]:
    """Edges of equal bins over an axis. Bins of whole numbers each hold equally many of them."""
    width = (axis.high - axis.low) / bins
    anchor = axis.low if through is None else min(max(through, axis.low), axis.high)
    if axis.whole:
        width, anchor = np.ceil(width), np.ceil(anchor) - 0.5
    steps = np.arange(np.floor((axis.low - anchor) / width), np.ceil((axis.high - anchor) / width) + 1)
    return anchor + width * steps


def bin_of(values: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.searchsorted(edges[1:-1], values, side="right")


def _feature_axis(scene: Scene, feature: int, span: NDArray[np.float64], values: NDArray[np.float64]) -> Axis:
    whole = scene.model.statistics.columns[feature].whole and not (values % 1 > 0).any()
    axis = _axis(scene.axis_title(feature), span, whole, scene.density)
    if not scene.model.schema[feature].boolean:
        return axis
    return replace(
        axis, low=min(axis.low, -0.6), high=max(axis.high, 1.6), marked=((0, "false"), (1, "true"))
    )


def _reaching(split: Node, spans: NDArray[np.float64]) -> NDArray[np.float64]:
    """Spans that meet a split's line. The first feature's weight is 1 or -1, so its span can stretch."""
    weights = np.array([split.w1, split.w2][: len(spans)])
    reach = np.sort(spans * weights[:, None], axis=1).sum(axis=0)
    threshold = np.clip(split.threshold, -LARGEST, LARGEST)
    shortfall = (threshold - np.clip(threshold, *reach)) * split.w1
    spans[0, int(shortfall > 0)] += 1.15 * shortfall
    return spans


def _spans(scene: Scene, node: int, split: Node, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """`[features, 2]` ends that suit these rows, or those of training where these are too few."""
    if len(points) < (2 * FEWEST_IN_A_CELL if scene.density else 1):
        return _training_spans(scene, node, split)
    return _spans_of(split, _without_extremes(points) if scene.density else points)


def _without_extremes(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The furthest few moved in to the next, since the end of an axis would give a lone value away."""
    ranks = [FEWEST_IN_A_CELL - 1, len(points) - FEWEST_IN_A_CELL]
    return points.clip(*np.partition(points, ranks, axis=0)[ranks])


def rough_range(column: ColumnSummary) -> tuple[float, float]:
    """A column's range in training, widened to ends so round that they are no row's own."""
    low, high = np.clip([column.minimum or 0.0, column.maximum or 0.0], -LARGEST, LARGEST).tolist()
    if (high - low) / 4 < 1e-290:
        return low, high
    step = round_step((high - low) / 4)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _spans_of(split: Node, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The bulk of the points, and the middle half of each side: a small side may be all outliers."""
    points = points.clip(-LARGEST, LARGEST)
    left = excess(points, split, split.features) < 0
    middles = [np.quantile(side, [0.25, 0.75], axis=0) for side in (points[left], points[~left]) if len(side)]
    ends = np.vstack([np.transpose([*map(_bulk, points.T)]), *middles])
    return np.stack([ends.min(axis=0), ends.max(axis=0)], axis=1)


def _bulk(values: NDArray[np.float64]) -> tuple[float, float]:
    """The range of the values, less any far tail that would squeeze the rest into a corner."""
    least, low, high, most = np.quantile(values, [0, 0.03, 0.97, 1])
    margin = 0.5 * (high - low) or most - least
    near = values[(values >= low - margin) & (values <= high + margin)]
    return near.min(), near.max()


def _training_spans(scene: Scene, node: int, split: Node) -> NDArray[np.float64]:
    model = scene.model
    columns = [model.statistics.columns[feature] for feature in split.features]
    ranges = [rough_range(one) if scene.density else (one.minimum or 0, one.maximum or 0) for one in columns]
    spans = np.array(ranges, np.float64).clip(-LARGEST, LARGEST)
    region = reachable(model, node, split.features, rectangle(Axis(*spans[0]), Axis(*spans[-1])))
    if len(region):
        spans = np.stack([region.min(axis=0), region.max(axis=0)], axis=1)[: len(columns)]
    ends = boundary(region, split, split.features)
    if len(ends):
        # One extreme row can set a column's range, so stay within a few deviations of the line.
        margin = np.array([3 * (column.std or 0) or np.inf for column in columns])
        spans[:, 0] = np.maximum(spans[:, 0], ends.min(axis=0)[: len(columns)] - margin)
        spans[:, 1] = np.minimum(spans[:, 1], ends.max(axis=0)[: len(columns)] + margin)
    return spans


def _axis(title: str, span: NDArray[np.float64], whole: bool, density: bool) -> Axis:
    low, high = span.tolist()
    # A density's span leaves out the furthest rows, so it gets a wider margin.
    margin = (
        max((0.08 if density else 0.04) * (high - low), 0.6 * whole, 1e-10 * abs(high))
        if high > low
        else abs(low) / 10 + 0.6
    )
    low, high = low - margin, high + max(margin, 1e-290)
    if density and not (whole and high - low < 20):
        # Ends taken from two rows would give those rows' values away.
        step = round_step((high - low) / 40)
        low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    return Axis(low, high, title, whole)
