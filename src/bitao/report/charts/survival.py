"""Kaplan-Meier curves, with their bands and numbers at risk."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import rounded_text
from bitao.model.survival import Survival
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import BORDER, CLASSES, INK, LOW, MUTED, OTHER
from bitao.report.graphics.marks import ChartMark, Stroke, Text, band, segment

_MOST_TICKS = 5
# The numbers at risk have a strip of their own under the curve's zero.
_STRIP = 0.17


def survival_chart(survival: Survival, node: int, time_title: str) -> Chart:
    """The share still free of the event, beside that of all rows, and under it the numbers at risk."""
    (across, share, low, high), frame = _steps(survival, node), _frame(survival, time_title, -_STRIP)
    at_risk = dict(zip(survival.times, survival.curve(node).at_risk, strict=True))
    marks: list[ChartMark] = [
        segment(frame.x.low, 0, frame.x.high, 0, BORDER),
        Stroke(np.column_stack(_steps(survival, 0)[:2]), OTHER, 1.5),
        band(across, low, high, LOW),
        *frame.marks,
        Stroke(np.column_stack([across, share]), LOW, 2),
        Text(frame.x.low, -_STRIP / 2, "at risk", colour=INK, anchor="end", nudge=(-5.0, 0.0)),
        *(Text(time, -_STRIP / 2, f"{at_risk[time]:,}") for time, _ in frame.x.marked),
    ]
    return replace(frame, marks=marks)


def curves_chart(survival: Survival, names: Mapping[int, str], time_title: str) -> Chart:
    """The curves of the nodes in `names`, together. There must be a colour for each."""
    frame = _frame(survival, time_title, 0.0)
    bands: list[ChartMark] = []
    lines: list[ChartMark] = []
    for node, colour in zip(names, CLASSES, strict=False):
        across, share, low, high = _steps(survival, node)
        bands.append(band(across, low, high, colour))
        lines.append(Stroke(np.column_stack([across, share]), colour, 2))
    key = list(zip(CLASSES, names.values(), strict=False))
    return replace(frame, marks=[*bands, *frame.marks, *lines], key=key)


def _steps(survival: Survival, node: int) -> list[NDArray[np.float64]]:
    """The times, the curve and the two edges of its band, as staircases that end when nobody is followed."""
    *parts, at_risk = survival.curve(node)
    # The time by which the last row has left still shows the last fall.
    n = min(np.count_nonzero(at_risk) + 1, len(survival.times))
    return [np.repeat(survival.times[:n], 2)[1:], *(np.repeat(part[:n], 2)[:-1] for part in parts)]


def _frame(survival: Survival, time_title: str, floor: float) -> Chart:
    """The axes, and a line at the horizon."""
    times, last = survival.times, survival.times[-1]
    # Ticks halve or double the horizon, so that they fall on times whose numbers at risk were kept.
    step = survival.horizon * 2.0 ** math.ceil(math.log2(last / survival.horizon / (_MOST_TICKS - 0.5)))
    ticks = times[np.isclose(times / step, np.rint(times / step))][:_MOST_TICKS]
    x = Axis(-0.07 * last, 1.07 * last, time_title, marked=tuple((at, rounded_text(at, 5)) for at in ticks))
    y = Axis(floor, 1.02, "free of the event", marked=tuple((n / 4, f"{25 * n}%") for n in range(5)))
    horizon = Stroke(np.array([[survival.horizon, 0], [survival.horizon, 1]]), MUTED, dashed=True)
    return Chart(x, y, [horizon], grid=True)
