"""Marks on matplotlib axes. Matplotlib is an extra, so it is imported only when something is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from bitao.errors import BitaoError
from bitao.report.graphics.chart import Chart
from bitao.report.graphics.colours import BORDER, GRID, INK, MUTED, PAPER
from bitao.report.graphics.lettering import FONTS, shortened, visible
from bitao.report.graphics.marks import Area, Dots, Mark, Picture, RoundedBox, Stroke, Text, flatten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
_OWN_FONT = "DejaVu Sans"
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Hiragino Sans", "Arial Unicode MS")


def new_axes(width: float, height: float, layout: str = "constrained") -> Axes:
    """Axes in a new figure of so many pixels."""
    if find_spec("matplotlib") is None:
        raise BitaoError("Plots need matplotlib: install it, or bitao[plot]. tree_svg needs nothing more.")
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH), layout=layout)[1]


@cache
def _families() -> list[str]:
    from matplotlib.font_manager import fontManager

    return [name for name in (*FONTS, _OWN_FONT, *_OTHER_SCRIPTS) if name in fontManager.get_font_names()]


def lettering(size: float, colour: str = INK, bold: bool = False) -> dict[str, Any]:
    """The properties of text that is `size` pixels high. A dollar sign in it starts no formula."""
    # Matplotlib's own font is wider than those for which text was fitted.
    narrowing = 0.84 if _families()[0] == _OWN_FONT else 1.0
    return {
        "fontfamily": _families(),
        "fontsize": size * narrowing * _POINTS_PER_PIXEL,
        "fontweight": "bold" if bold else "normal",
        "color": colour,
        "parse_math": False,
        "usetex": False,
    }


def draw_picture(ax: Axes, picture: Picture) -> None:
    room = ax.get_window_extent()
    scale = min(room.width / picture.width, room.height / picture.height) * _PIXELS_PER_INCH / ax.figure.dpi
    ax.set(xlim=(0, picture.width), ylim=(picture.height, 0), aspect="equal")
    ax.set_axis_off()
    _draw(ax, picture.marks, scale)


def draw_chart(ax: Axes, chart: Chart, title: str) -> None:
    from matplotlib.patches import Patch

    ax.set(
        xscale="log" if chart.x.log else "linear",
        xlim=(chart.x.low, chart.x.high),
        ylim=(chart.y.low, chart.y.high),
    )
    _draw(ax, chart.marks, 1.25)
    for axis, drawn in ((chart.x, ax.xaxis), (chart.y, ax.yaxis)):
        ticks = axis.ticks(8)
        labels = [visible(shortened(text, 170, 12)) for _, text in ticks]
        drawn.set_ticks([place for place, _ in ticks], labels, **lettering(12, MUTED))
        drawn.set_label_text(visible(shortened(axis.title, 340, 13)), **lettering(13))
    ax.set_title(title, loc="left", **lettering(14, bold=True))
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(BORDER)
    ax.tick_params(which="both", color=BORDER)
    if chart.grid:
        ax.grid(axis="y", color=GRID)
        ax.set_axisbelow(True)
    if chart.key:
        patches = [Patch(color=colour) for colour, _ in chart.key]
        place: dict[str, Any] = {} if chart.grid else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        # Matplotlib would drop a name that starts with an underscore, and read one with dollars as a formula.
        legend = ax.legend(
            patches, ["key"] * len(patches), edgecolor=PAPER, framealpha=0.9, handlelength=0.8, **place
        )
        for text, (_, meaning) in zip(legend.get_texts(), chart.key, strict=True):
            text.set(text=visible(shortened(meaning, 280 if chart.grid else 140, 12)), **lettering(12))
    if chart.notes:
        below: dict[str, Any] = {
            "xycoords": ("axes fraction", ax.xaxis.label),
            "xytext": (0, -4),
            "textcoords": "offset points",
        }
        ax.annotate("\n".join(chart.notes), (0, 0), va="top", **below, **lettering(11, MUTED))


def _draw(ax: Axes, marks: Sequence[Mark], scale: float) -> None:
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import FancyBboxPatch
    from matplotlib.patheffects import withStroke

    style: dict[str, Any]
    points = scale * _POINTS_PER_PIXEL
    for order, (mark, x, y, opacity) in enumerate(flatten(marks)):
        # Marks keep their order, and all stay beneath the axes' frame and whatever the user adds.
        common: dict[str, Any] = {
            "alpha": opacity * getattr(mark, "opacity", 1),
            "zorder": 0.6 + order * 1e-6,
        }
        shift = np.array([x, y])
        match mark:
            case Area():
                shapes = list(mark.points + shift)
                ax.add_collection(PolyCollection(shapes, facecolor=mark.colour, linewidth=0, **common), False)
            case Stroke():
                style = {"linewidth": mark.width * points, "linestyle": "--" if mark.dashed else "-"}
                ax.plot(*(mark.points + shift).T, color=mark.colour, solid_capstyle="butt", **style, **common)
            case Dots():
                style = {"markersize": mark.diameter * points, "markeredgewidth": 0, "linestyle": "none"}
                ax.plot(*(mark.points + shift).T, color=mark.colour, marker="o", **style, **common)
            case RoundedBox():
                style = {"facecolor": mark.fill, "edgecolor": mark.border, "linewidth": points}
                corner, rounding = (mark.x + x, mark.y + y), f"round,pad=0,rounding_size={mark.radius}"
                ax.add_patch(FancyBboxPatch(corner, mark.width, mark.height, rounding, **style, **common))
            case Text():
                ax.annotate(
                    visible(mark.text),
                    (mark.x + x, mark.y + y),
                    (mark.nudge[0] * points, -mark.nudge[1] * points),
                    textcoords="offset points",
                    annotation_clip=False,
                    ha={"start": "left", "middle": "center", "end": "right"}[mark.anchor],
                    va="center_baseline",
                    rotation=90 * mark.upright,
                    rotation_mode="anchor",
                    path_effects=[withStroke(linewidth=3 * points, foreground=PAPER)] if mark.halo else [],
                    **lettering(mark.size * scale, mark.colour, mark.bold),
                    **common,
                )
