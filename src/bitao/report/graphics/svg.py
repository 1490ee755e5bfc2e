"""Marks as SVG that can stand alone or inside any page: no script, style sheet, id or link."""

from html import escape
from typing import Any

import numpy as np

from bitao.report.graphics.colours import PAPER
from bitao.report.graphics.lettering import FONTS, displayed
from bitao.report.graphics.marks import Area, Dots, Group, Mark, Picture, Points, RoundedBox, Stroke, Text


def to_svg(picture: Picture) -> str:
    size = {"width": round(picture.width), "height": round(picture.height)}
    attributes = {
        "xmlns": "http://www.w3.org/2000/svg",
        **size,
        "viewBox": f"0 0 {size['width']} {size['height']}",
        "font-family": ", ".join((*FONTS, "sans-serif")),
        "text-anchor": "middle",
        "stroke-linejoin": "round",
        "role": "group",
        "aria-label": picture.description,
    }
    return _element("svg", attributes, "".join(map(_draw, picture.marks)))


def _element(tag: str, attributes: dict[str, Any], content: str = "") -> str:
    written = "".join(f' {name}="{_text(value)}"' for name, value in attributes.items() if value is not None)
    return f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>"


def _text(value: str | float) -> str:
    return escape(displayed(value)) if isinstance(value, str) else f"{round(value, 2):g}"


def _outline(points: Points) -> str:
    return "M" + " ".join(f"{value:g}" for value in points.round(1).ravel().tolist())


def _unless_opaque(opacity: float) -> float | None:
    return opacity if opacity < 1 else None


def _draw(mark: Mark) -> str:
    match mark:
        case Area():
            outlines = "".join(f"{_outline(polygon)}z" for polygon in mark.points)
            return _element(
                "path", {"d": outlines, "fill": mark.colour, "opacity": _unless_opaque(mark.opacity)}
            )
        case Stroke():
            stroke = {"stroke": mark.colour, "stroke-width": mark.width}
            dashes = "4 3" if mark.dashed else None
            return _element(
                "path", {"d": _outline(mark.points), "fill": "none", **stroke, "stroke-dasharray": dashes}
            )
        case Dots():
            return _dots(mark)
        case Text():
            return _label(mark)
        case RoundedBox():
            box = {"x": mark.x, "y": mark.y, "width": mark.width, "height": mark.height, "rx": mark.radius}
            return _element("rect", {**box, "fill": mark.fill, "stroke": mark.border})
        case Group():
            shift = f"translate({mark.x:.1f} {mark.y:.1f})" if mark.x or mark.y else None
            attributes = {**mark.attributes, "transform": shift, "opacity": _unless_opaque(mark.opacity)}
            tooltip = _element("title", {}, _text(mark.tooltip)) if mark.tooltip else ""
            return _element("g", attributes, tooltip + "".join(map(_draw, mark.marks)))


def _dots(dots: Dots) -> str:
    # A stroke of no length with round ends is a dot, in a fifth of the bytes of a <circle>.
    places = np.unique(dots.points.round(1), axis=0).tolist()
    attributes = {
        "d": "".join(f"M{x:g} {y:g}h0" for x, y in places),
        "stroke": dots.colour,
        "stroke-width": dots.diameter,
        "stroke-linecap": "round",
        "stroke-opacity": _unless_opaque(dots.opacity),
    }
    return _element("path", attributes)


def _label(label: Text) -> str:
    x, y = label.x + label.nudge[0], label.y + label.nudge[1]
    attributes = {
        "x": x,
        "y": y + 0.35 * label.size,
        "font-size": label.size,
        "fill": label.colour,
        "text-anchor": None if label.anchor == "middle" else label.anchor,
        "font-weight": "bold" if label.bold else None,
        "transform": f"rotate(-90 {x:.1f} {y:.1f})" if label.upright else None,
    }
    if label.halo:
        attributes |= {"stroke": PAPER, "stroke-width": 3, "paint-order": "stroke"}
    return _element("text", attributes, _text(label.text))
