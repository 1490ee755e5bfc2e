"""The pictures on matplotlib axes."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import msgspec

from bitao.errors import BitaoError
from bitao.explanation.wording.labels import Labels
from bitao.formatting import listed
from bitao.model.ensemble import single_tree_of
from bitao.model.history import PathPoint
from bitao.report.charts.path import path_chart
from bitao.report.decisions.panels import LARGE
from bitao.report.decisions.plots import decision_chart
from bitao.report.fitted_words import FittedWording
from bitao.report.graphics.lettering import wrapped
from bitao.report.graphics.matplotlib import draw_chart, draw_picture, new_axes
from bitao.report.images import picture_of
from bitao.report.scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_tree(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    leaf: int | None = None,
    density: bool = True,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the tree, as `tree_svg` does. A new figure is as large as the tree needs; on `ax` it is scaled."""
    picture = picture_of(Scene.of(model, X, y, density, labels), leaf)
    if ax is None:
        ax = new_axes(picture.width, picture.height, layout="none")
        ax.set_position((0, 0, 1, 1))
    draw_picture(ax, picture)
    return ax


def plot_node(
    model: Any,
    node: int,
    X: Any = None,
    y: Any = None,
    *,
    density: bool = True,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one decision, in its features' own units: the rows that reach it, its line and its two sides."""
    scene = Scene.of(single_tree_of(model, "plot_node"), X, y, density, labels)
    decisions = scene.model.tree.decision_nodes.tolist()
    if not isinstance(node, Integral) or node not in decisions:
        known = (
            f"The decisions are nodes {listed(list(map(str, decisions)), 20)}."
            if decisions
            else "There is none."
        )
        raise BitaoError(f"Node {node!r} is not a decision of this tree. {known}")
    chart = decision_chart(scene, node, LARGE)
    ax = new_axes(600, 460) if ax is None else ax
    key = chart.key or scene.legend.entries()
    condition = FittedWording(scene.wording, 400, 14).question(scene.model.tree.nodes[node])
    title = "\n".join(wrapped(f"Node {node}: {condition}", 440, 14, bold=True))
    draw_chart(ax, replace(chart, key=key), title)
    return ax


def plot_path(source: Any, *, ax: Axes | None = None) -> Axes:
    """Draw size against error, from a model, a fitted estimator or the trainer's path."""
    if hasattr(source, "to_records"):
        steps = msgspec.convert(source.to_records(), list[PathPoint])
        loss = source.best.model.history.training.loss
    else:
        history = single_tree_of(source, "plot_path").history
        steps, loss = list(history.path), history.training.loss
    if not steps:
        raise BitaoError('There is no path to draw. A model keeps one when it is trained with alpha="auto".')
    ax = new_axes(680, 420) if ax is None else ax
    draw_chart(ax, path_chart(steps, loss), "Size against error")
    return ax
