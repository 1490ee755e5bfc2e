"""A chart in the data's own units, and how it is fitted into a box of pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bitao.formatting import rounded_text
from bitao.report.graphics.colours import BORDER, GRID, MUTED
from bitao.report.graphics.lettering import shortened, width_of, wrapped
from bitao.report.graphics.marks import ChartMark, Mark, Text, segment


@dataclass(frozen=True)
class Axis:
    """`names`, when given, label the positions 0, 1, 2 and so on in place of numbers.

    `marked` gives ticks of one's own, as (place, text).
    """

    low: float
    high: float
    title: str = ""
    whole: bool = False
    log: bool = False
    names: tuple[str, ...] = ()
    marked: tuple[tuple[float, str], ...] = ()
    percent: bool = False

    def share(self, values: Any) -> Any:
        """How far along the axis values lie, from 0 to 1."""
        if self.log:
            return np.log(values / self.low) / math.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        if self.names or self.marked:
            return list(self.marked or enumerate(self.names))
        if self.log:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
            places = [digit * 10.0**power for power in powers for digit in (1, 2, 5)]
            return [(place, f"{place:g}") for place in places if self.low <= place <= self.high]
        step = max(round_step((self.high - self.low) / most), self.whole)
        places = [step * n for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        if self.percent:
            return [(place, f"{rounded_text(100 * place, 12)}%") for place in places]
        return [(place, _tick_text(place, step)) for place in places]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    marks: list[ChartMark]
    # (colour, meaning) for the colours that no legend outside the chart explains.
    key: list[tuple[str, str]] = field(default_factory=list)
    # Sentences on what the chart leaves out.
    notes: list[str] = field(default_factory=list)
    grid: bool = False


def around(values: Sequence[float], title: str, above: float = 0.06) -> Axis:
    """An axis that holds the values, with a margin."""
    low, high = min(values), max(values)
    size = max(high - low, 1e-6 * abs(high)) or 1.0
    return Axis(low - 0.06 * size, high + above * size, title)


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, at any power of ten, that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10, 20) if digit * power >= least)


def _tick_text(place: float, step: float) -> str:
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if place and unit / 2 <= step < 1000 * unit:
            return rounded_text(place / unit, 12) + suffix
    return rounded_text(place, 12)


def framed(chart: Chart, width: float, height: float, size: float) -> list[Mark]:
    """A chart with its axes, in a box whose corner is at the origin. `size` is that of its lettering."""
    top, right = size / 2, width - 5
    names = [wrapped(name, 0.55 * width / len(chart.x.names), size, 2) for name in chart.x.names]
    bottom = height - size * ((1.9 if chart.x.title else 0.6) + 1.2 * max(map(len, names), default=1) - 0.2)
    most_lines = int(np.clip((bottom - top) / (1.25 * size * max(len(chart.y.names), 1)), 1, 3))
    y_ticks = [
        (place, wrapped(text, (0.3 if names or most_lines > 1 else 0.42) * width, size, most_lines))
        for place, text in chart.y.ticks(max(5, int((bottom - top) / 30)))
        if text
    ]
    widest = max((width_of(line, size) for _, lines in y_ticks for line in lines), default=0)
    left = widest + 7 + 1.6 * size * bool(chart.y.title)

    def across(values: Any) -> Any:
        return left + chart.x.share(values) * (right - left)

    def down(values: Any) -> Any:
        return bottom - chart.y.share(values) * (bottom - top)

    marks: list[Mark] = []
    for place, lines in y_ticks:
        first = down(place) - 0.6 * size * (len(lines) - 1)
        marks += [
            Text(left - 5, first + 1.2 * size * n, line, size, MUTED, "end") for n, line in enumerate(lines)
        ]
        if not chart.y.names:
            marks.append(segment(left - 3, down(place), right if chart.grid else left, down(place), GRID))
    for mark in chart.marks:
        if isinstance(mark, Text):
            marks.append(replace(mark, x=across(mark.x), y=down(mark.y), size=size))
        else:
            placed = np.stack([across(mark.points[..., 0]), down(mark.points[..., 1])], axis=-1)
            marks.append(replace(mark, points=placed))
    marks += [segment(left, bottom, right, bottom, BORDER), segment(left, top, left, bottom, BORDER)]
    taken = 0.0
    for place, lines in enumerate(names):
        marks += [
            Text(across(place), bottom + size * (1.2 * n - 0.2), line, size, MUTED)
            for n, line in enumerate(lines, 1)
        ]
    for place, text in [] if names else chart.x.ticks(max(5, int((right - left) / 40))):
        half = width_of(text, size) / 2
        marks.append(segment(across(place), bottom, across(place), bottom + 3, BORDER))
        if across(place) - half >= taken and across(place) + half <= width:
            marks.append(Text(across(place), bottom + size, text, size, MUTED))
            taken = across(place) + half + 6
    if chart.x.title:
        title = shortened(chart.x.title, right - left, size + 0.5)
        marks.append(Text((left + right) / 2, height - 0.65 * size, title, size + 0.5))
    if chart.y.title:
        title = shortened(chart.y.title, bottom - top + size, size + 0.5)
        marks.append(Text(0.7 * size, (top + bottom) / 2, title, size + 0.5, upright=True))
    return marks
