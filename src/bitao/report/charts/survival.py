"""A leaf's Kaplan-Meier curve, with its band and its numbers at risk."""

import math

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import rounded_text
from bitao.model.survival import Survival
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import BORDER, INK, LOW, MUTED, OTHER
from bitao.report.graphics.marks import ChartMark, Stroke, Text, band, segment

_MOST_TICKS = 5
# The numbers at risk have a strip of their own under the curve's zero.
_STRIP = 0.17


def survival_chart(survival: Survival, node: int, time_title: str) -> Chart:
    """The share still free of the event, beside that of all rows. A curve ends when nobody is followed."""
    times, last = survival.times, survival.times[-1]

    def steps(of: int) -> list[NDArray[np.float64]]:
        *parts, at_risk = survival.curve(of)
        # The time by which the last row has left still shows the last fall.
        n = min(np.count_nonzero(at_risk) + 1, len(times))
        return [np.repeat(times[:n], 2)[1:], *(np.repeat(part[:n], 2)[:-1] for part in parts)]

    (across, share, low, high), overall = steps(node), np.column_stack(steps(0)[:2])
    x = Axis(-0.07 * last, 1.07 * last, time_title)
    marks: list[ChartMark] = [
        segment(x.low, 0, x.high, 0, BORDER),
        Stroke(overall, OTHER, 1.5),
        band(across, low, high, LOW),
        Stroke(np.array([[survival.horizon, 0], [survival.horizon, 1]]), MUTED, dashed=True),
        Stroke(np.column_stack([across, share]), LOW, 2),
        Text(x.low, -_STRIP / 2, "at risk", colour=INK, anchor="end", nudge=(-5.0, 0.0)),
    ]
    # Ticks halve or double the horizon, so that they fall on times whose numbers at risk were kept.
    step = survival.horizon * 2.0 ** math.ceil(math.log2(last / survival.horizon / (_MOST_TICKS - 0.5)))
    ticks = np.flatnonzero(np.isclose(times / step, np.rint(times / step)))[:_MOST_TICKS]
    at_risk = survival.curve(node).at_risk
    marks += [Text(times[tick], -_STRIP / 2, f"{at_risk[tick]:,}") for tick in ticks]
    marked = tuple((times[tick], rounded_text(times[tick], 5)) for tick in ticks)
    y = Axis(-_STRIP, 1.02, "free of the event", marked=tuple((n / 4, f"{25 * n}%") for n in range(5)))
    return Chart(Axis(x.low, x.high, x.title, marked=marked), y, marks, grid=True)
