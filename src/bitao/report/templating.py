"""Filling a page's template, so that all of a user's text stays text."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from bitao.explanation.wording import comparison, evaluation, monitoring, stability
from bitao.formatting import (
    capitalised,
    counted,
    difference_text,
    figure_text,
    grouped,
    interval_text,
    level_text,
    listed,
    number_text,
    percent_text,
    rounded_text,
)
from bitao.report.graphics import colours
from bitao.report.graphics.chart import Chart, framed
from bitao.report.graphics.lettering import displayed
from bitao.report.graphics.marks import Picture
from bitao.report.graphics.svg import to_svg
from bitao.version import __version__


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def _chart_svg(chart: Chart, width: int, height: int, description: str) -> Markup:
    return Markup(to_svg(Picture(width, height, framed(chart, width, height, 12), description)))


def _shown(value: Any) -> Any:
    return displayed(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bitao.report"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    style, script = (
        (files("bitao.report") / "templates" / name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    environment.filters |= {
        "svg": lambda picture: Markup(to_svg(picture)),
        "chart": _chart_svg,
        "capitalised": capitalised,
        "commas": "{:,}".format,
        "counted": counted,
        "grouped": grouped,
        "level": level_text,
        "listed": listed,
        "number": number_text,
        "percent": percent_text,
        "rounded": rounded_text,
    }
    environment.globals |= {
        "style": Markup(style),
        "script": Markup(script),
        # The page's policy lets this one script run, and nothing load.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": __version__,
        "colours": colours,
        "comparison_words": comparison,
        "evaluation_words": evaluation,
        "monitoring_words": monitoring,
        "stability_words": stability,
        "figure_text": figure_text,
        "interval_text": interval_text,
        "difference_text": difference_text,
    }
    return environment
