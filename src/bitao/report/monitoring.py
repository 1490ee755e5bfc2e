"""The monitor's page: what moved, and how it went from one period to the next."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bitao.errors import BitaoError
from bitao.evaluation.groups import MISSING
from bitao.evaluation.results import Monitoring
from bitao.explanation.wording.monitoring import shift_title
from bitao.formatting import grouped, percent_text, rounded_text
from bitao.report.graphics.chart import Axis, Chart
from bitao.report.graphics.colours import HIGH, INK, LOW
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
    # The periods in which it raises the alarm, with its index in each.
    alarms: list[tuple[str, float]]


class Series(NamedTuple):
    """A figure for each period."""

    name: str
    values: list[Any]
    is_share: bool

    def text(self, value: float) -> str:
        if isinstance(value, int):
            return f"{value:,}"
        return percent_text(value) if self.is_share else grouped(rounded_text(value))


def monitor_page(result: Monitoring, *, title: str | None = None) -> str:
    """What `bitao.monitor` found, as one self-contained page."""
    if not isinstance(result, Monitoring):
        raise BitaoError(f"Expected the result of bitao.monitor, got {type(result).__name__}.")
    periods = result.periods
    tested = periods if result.periods_are_tested else ()
    by_period = [{(shift.kind, shift.name): shift for shift in period.shifts} for period in tested]
    things = [
        _thing(result, shift, [shifts.get((shift.kind, shift.name)) for shifts in by_period])
        for shift in result.overall.shifts
    ]
    things.sort(key=lambda thing: (not thing.shift.drifted, -thing.largest))
    # Most columns have no missing values or new levels, and a chart of each would bury what moved.
    drawn = [thing for thing in things if thing.shift.drifted or thing.largest >= _LEAST_DRAWN][:MOST_THINGS]
    series, alarms = _series(result), [period.drifted for period in periods]
    # Only times make a trend. Other groups are listed, which leaves room for their whole names.
    trends = {
        one.name: _trend(
            result, one.values, alarms, Axis(0, 0, percent=one.is_share), bars=one.name == "Rows"
        )
        for one in series
        if result.is_by_time
    }
    return render(
        "monitor.html",
        title=title or "Does the data still look like training?",
        fingerprint=result.fingerprint,
        result=result,
        things=drawn,
        undrawn=[shift_title(thing.shift) for thing in things[len(drawn) :]],
        series=series,
        trends=trends,
    )


def _series(result: Monitoring) -> list[Series]:
    periods = result.periods
    name = "Mean predicted risk" if result.is_risk else "Mean prediction"
    found = (
        Series(name, [period.predicted for period in periods], result.is_risk),
        Series("Share flagged", [period.flagged for period in periods], True),
        Series("Rows", [period.rows for period in periods], False),
    )
    return [one for one in found if periods and None not in one.values]


def _thing(result: Monitoring, overall: Shift, shifts: list[Shift | None]) -> Thing:
    alarms = [
        (shift, period)
        for shift, period in zip(shifts, result.periods, strict=False)
        if shift and shift.drifted
    ]
    shift, period = max(alarms, key=lambda alarm: alarm[0].psi, default=(overall, result.overall))
    changes = np.abs(np.subtract(shift.now, shift.training))
    shown = sorted(np.argsort(-changes, kind="stable")[:_MOST_BINS])
    bins = [(shift.labels[index], shift.training[index], shift.now[index]) for index in shown]
    largest = max(one.psi for one in (overall, *shifts) if one)
    raised_in = [(period.name, shift.psi) for shift, period in alarms]
    if not (shifts and result.is_by_time):
        return Thing(shift, period, largest, None, bins, raised_in)
    sizes, raised = (
        [one.psi if one else None for one in shifts],
        [bool(one and one.drifted) for one in shifts],
    )
    trend = _trend(result, sizes, raised, Axis(0, 1.5 * result.threshold, "stability index"), bars=True)
    line = Stroke(
        np.array([[trend.x.low, result.threshold], [trend.x.high, result.threshold]]), INK, dashed=True
    )
    return Thing(shift, period, largest, replace(trend, marks=[*trend.marks, line]), bins, raised_in)


def _trend(result: Monitoring, figures: list[float | None], alarms: list[bool], y: Axis, bars: bool) -> Chart:
    """A figure for each period, orange where there is an alarm. The axis `y` grows to hold them."""
    names, values = [period.name for period in result.periods], np.array(figures, np.float64)
    points, known = np.column_stack([np.arange(len(names)), values]), ~np.isnan(values)
    marks: list[ChartMark] = []
    if not bars and (ordered := known & [name != MISSING for name in names]).sum() > 1:
        marks.append(Stroke(points[ordered], LOW, 1.5))
    for colour, some in ((LOW, known & ~np.array(alarms)), (HIGH, known & alarms)):
        if some.any():
            across, up = points[some].T
            marks.append(
                boxes(across - 0.38, 0, across + 0.38, up, colour) if bars else Dots(points[some], colour, 7)
            )
    low, high = 1.08 * values[known].min(initial=0), max(y.high, 1.08 * values[known].max(initial=0))
    x = Axis(-0.6, len(names) - 0.4, result.by or "", marked=tuple(enumerate(names)))
    return Chart(x, replace(y, low=low, high=high if high > low else 1), marks, grid=True)
