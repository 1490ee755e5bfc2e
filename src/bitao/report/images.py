"""The tree as SVG, by itself and in a notebook."""

from html import escape
from typing import Any

from bitao.errors import BitaoError
from bitao.explanation.points import PointsTable
from bitao.explanation.wording.labels import Labels
from bitao.report.graphics.marks import Picture
from bitao.report.graphics.svg import to_svg
from bitao.report.scene import Scene
from bitao.report.tree.drawing import Drawing
from bitao.report.tree.layout import DESK, Sheet, sheet_of
from bitao.report.tree.points import points_picture


def tree_svg(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    leaf: int | None = None,
    density: bool = True,
    labels: Labels | None = None,
    width: int | None = None,
) -> str:
    """The tree, or a scorecard's table of points, as one self-contained `<svg>` element.

    With rows `X` and their labels `y`, each decision shows the density of the rows that reach it, or with
    `density=False` a dot for each. `leaf` lights the path to one leaf. The cards fit within `width` pixels.
    """
    return to_svg(picture_of(Scene.of(model, X, y, density, labels), leaf, sheet_of(width)))


def picture_of(scene: Scene, leaf: int | None = None, sheet: Sheet = DESK) -> Picture:
    if not isinstance(scene.listing, PointsTable):
        return Drawing(scene, leaf, sheet).whole()
    if leaf is not None:
        raise BitaoError("A scorecard is drawn as its table of points, which has no leaf to highlight.")
    return points_picture(scene.listing, sheet.width)


def notebook_html(model: Any) -> str:
    """How a model shows itself in a notebook. It holds no script, so that it shows in untrusted ones too."""
    scene = Scene.of(model)
    facts = escape(
        f"A {scene.listing.model_noun} {scene.listing.headline()}. Any counts are of the training rows."
    )
    picture = to_svg(picture_of(scene)).replace("<svg ", '<svg style="max-width:100%;height:auto" ', 1)
    return f"<div><p>{facts}</p>{picture}</div>"
