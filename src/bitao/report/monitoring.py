"""The monitor's page: what moved, and how it went from one period to the next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bitao.errors import BitaoError
from bitao.evaluation.results import Monitoring
from bitao.explanation.wording.monitoring import shift_title
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import HIGH, INK, LOW
from bitao.report.graphics.lettering import shortened
from bitao.report.graphics.marks import ChartMark, Dots, Stroke, boxes
from bitao.report.templating import render
from bitao.results.monitoring import Period, Shift

MOST_THINGS = 60
_MOST_BINS = 10
_LEAST_DRAWN = 0.001


class Thing(NamedTuple):
    """One thing that was tested, as it stood where it moved most."""

    shift: Shift
    period: Period
    # The largest index, overall or in any period.
    largest: float
    trend: Chart | None
    # (label, share in training, share now), for the bins that changed most.
    bins: list[tuple[str, float, float]]


def monitor_page(result: Monitoring, *, title: str | None = None) -> str:
    """What `bitao.monitor` found, as one self-contained page."""
    if not isinstance(result, Monitoring):
        raise BitaoError(f"Expected the result of bitao.monitor, got {type(result).__name__}.")
    periods = result.periods
    by_period = [{(shift.kind, shift.name): shift for shift in period.shifts} for period in periods]
    things = [
        _thing(result, shift, [shifts.get((shift.kind, shift.name)) for shifts in by_period])
        for shift in result.overall.shifts
    ]
    things.sort(key=lambda thing: (not thing.shift.drifted, -thing.largest))
    # Most columns have no missing values or new levels, and a chart of each would bury what moved.
    drawn = [thing for thing in things if thing.shift.drifted or thing.largest >= _LEAST_DRAWN][:MOST_THINGS]
    series: dict[str, tuple[list[float | None], bool]] = {
        "Mean predicted risk" if result.is_risk else "Mean prediction": (
            [p.predicted for p in periods],
            result.is_risk,
        ),
        "Share flagged": ([period.flagged for period in periods], True),
        "Rows": ([period.rows for period in periods], False),
    }
    alarms = [period.drifted for period in periods]
    trends = {
        name: _trend(result, values, alarms, Axis(0, 0, percent=percent), bars=name == "Rows")
        for name, (values, percent) in series.items()
        if any(value is not None for value in values)
    }
    return render(
        "monitor.html",
        title=title or "Does the data still look like training?",
        fingerprint=result.fingerprint,
        result=result,
        things=drawn,
        undrawn=[shift_title(thing.shift) for thing in things[len(drawn) :]],
        trends=trends,
    )


def _thing(result: Monitoring, overall: Shift, shifts: list[Shift | None]) -> Thing:
    alarms = [
        (shift, period)
        for shift, period in zip(shifts, result.periods, strict=True)
        if shift and shift.drifted
    ]
    shift, period = max(alarms, key=lambda alarm: alarm[0].psi, default=(overall, result.overall))
    changes = np.abs(np.subtract(shift.now, shift.training))
    shown = sorted(np.argsort(-changes, kind="stable")[:_MOST_BINS])
    bins = [(shift.labels[index], shift.training[index], shift.now[index]) for index in shown]
    largest = max(one.psi for one in (overall, *shifts) if one)
    if not result.periods:
        return Thing(shift, period, largest, None, bins)
    sizes, raised = (
        [one.psi if one else None for one in shifts],
        [bool(one and one.drifted) for one in shifts],
    )
    trend = _trend(result, sizes, raised, Axis(0, 1.5 * result.threshold, "stability index"), bars=True)
    line = Stroke(
        np.array([[trend.x.low, result.threshold], [trend.x.high, result.threshold]]), INK, dashed=True
    )
    return Thing(shift, period, largest, replace(trend, marks=[*trend.marks, line]), bins)


def _trend(result: Monitoring, figures: list[float | None], alarms: list[bool], y: Axis, bars: bool) -> Chart:
    """A figure for each period, orange where there is an alarm. The axis `y` grows to hold them."""
    names, values = [period.name for period in result.periods], np.array(figures, np.float64)
    points, known = np.column_stack([np.arange(len(names)), values]), ~np.isnan(values)
    marks: list[ChartMark] = []
    # Months and numbers have an order, and only then does a line between them mean anything.
    if not bars and (ordered := known & [name[:1].isdigit() for name in names]).sum() > 1:
        marks.append(Stroke(points[ordered], LOW, 1.5))
    for colour, some in ((LOW, known & ~np.array(alarms)), (HIGH, known & alarms)):
        if some.any():
            across, up = points[some].T
            marks.append(
                boxes(across - 0.38, 0, across + 0.38, up, colour) if bars else Dots(points[some], colour, 7)
            )
    ticks = tuple(
        (place, shortened(name, max(250 / len(names) - 4, 50), 12)) for place, name in enumerate(names)
    )
    low, high = 1.08 * values[known].min(initial=0), max(y.high, 1.08 * values[known].max(initial=0))
    x = Axis(-0.6, len(names) - 0.4, result.by or "", marked=ticks)
    return Chart(x, replace(y, low=low, high=high if high > low else 1), marks, grid=True)
