"""The phase diagram: what kind of tree each penalty on a node, and on a second feature, gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bitao.errors import BitaoError
from bitao.report.graphics.colours import GRID, INK, MUTED, PAPER, SCALE, ink_on
from bitao.report.graphics.matplotlib import lettering, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Quantity = Literal["bivariate", "leaves", "training_loss", "validation_loss"]
_MEANINGS = {
    "bivariate": "share of splits that use two features",
    "leaves": "leaves",
    "training_loss": "loss on rows trained on",
    "validation_loss": "loss on rows not trained on",
}
_MOST_TICKS = 12
_MOST_NUMBERED = (20, 30)


def plot_phase_diagram(diagram: Any, *, colour: Quantity = "bivariate", ax: Axes | None = None) -> Axes:
    """Draw a cell for each `alpha` and `bivariate_cost`, numbered with its tree's leaves.

    `colour` is what the cells' colours show. The tree with the least validation loss is outlined.
    """
    if not all(hasattr(diagram, part) for part in ("alphas", "costs", *_MEANINGS)):
        raise BitaoError(f"Expected the trainer's PhaseDiagram, got {type(diagram).__name__}.")
    if colour not in _MEANINGS:
        raise BitaoError(f"colour must be one of {', '.join(map(repr, _MEANINGS))}, not {colour!r}.")
    if getattr(diagram, colour) is None:
        raise BitaoError("This diagram was made without validation rows, so it has no validation loss.")
    across, up = np.argsort(diagram.alphas), np.argsort(diagram.costs)
    grid = np.ix_(up, across)
    leaves, values = diagram.leaves[grid], getattr(diagram, colour)[grid].astype(np.float64)
    ax = new_axes(820, 460) if ax is None else ax
    from matplotlib import colormaps, colors, patches

    scale: colors.Colormap
    if colour == "bivariate":
        values = np.ma.masked_where(leaves == 1, values / np.maximum(values + diagram.univariate[grid], 1))
        scale, limits = colors.LinearSegmentedColormap.from_list("", SCALE[1:-1]), colors.Normalize(0, 1)
    else:
        scale, limits = colormaps["cividis"], colors.LogNorm() if colour == "leaves" else colors.Normalize()
    cells = ax.pcolormesh(
        np.arange(len(across) + 1) - 0.5,
        np.arange(len(up) + 1) - 0.5,
        values,
        cmap=scale.with_extremes(bad=GRID),
        norm=limits,
        edgecolors=PAPER,
        linewidth=0.5,
    )
    key = ax.figure.colorbar(cells, ax=ax)
    key.set_label(_MEANINGS[colour], **lettering(13))
    key.ax.tick_params(labelsize=8, colors=MUTED)
    key.ax.spines[:].set_visible(False)
    title = "Phase diagram"
    if len(up) <= _MOST_NUMBERED[0] and len(across) <= _MOST_NUMBERED[1]:
        title += ", with each tree's leaves"
        fills = cells.to_rgba(values)
        for (row, column), count in np.ndenumerate(leaves):
            ink = ink_on(colors.to_hex(tuple(fills[row, column])))
            ax.text(column, row, str(count), ha="center", va="center_baseline", **lettering(11, ink))
    if diagram.validation_loss is not None:
        losses = diagram.validation_loss[grid]
        row, column = divmod(int(np.lexsort((leaves.ravel(), losses.ravel()))[0]), len(across))
        for ink, width in ((PAPER, 4.5), (INK, 2)):
            outline: dict[str, Any] = {"fill": False, "edgecolor": ink, "linewidth": width, "clip_on": False}
            ax.add_patch(patches.Rectangle((column - 0.5, row - 0.5), 1, 1, **outline))
        title += "\nThe outlined tree has the least validation loss"
    for axis, penalties, name in (
        (ax.xaxis, diagram.alphas[across], "alpha, the penalty on a node"),
        (ax.yaxis, diagram.costs[up], "bivariate_cost, the factor for two features"),
    ):
        places = range(0, len(penalties), -(-len(penalties) // _MOST_TICKS))
        digits = 2 if axis is ax.xaxis else 3
        axis.set_ticks(places, [f"{penalties[place]:.{digits}g}" for place in places], **lettering(11, MUTED))
        axis.set_label_text(name, **lettering(13))
    ax.set_title(title, loc="left", **lettering(13, bold=True))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax
