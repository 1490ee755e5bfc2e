"""Charts of a score: ROC, calibration, the decision curve and the Lorenz curve."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.explanation.wording.evaluation import calibration_kind
from bitao.explanation.wording.evidence import Evidence
from bitao.intervals import Estimate
from bitao.report.graphics.chart import Axis, Chart, around
from bitao.report.graphics.colours import HIGH, INK, LOW, MUTED, PAPER
from bitao.report.graphics.marks import ChartMark, Dots, Stroke, band, segment
from bitao.results.evaluation import EvaluationRecord

_DIAGONAL = Stroke(np.array([[0.0, 0.0], [1.0, 1.0]]), MUTED, dashed=True)


def captioned_charts(evaluation: EvaluationRecord, evidence: Evidence) -> list[tuple[Chart, str, str]]:
    """Each chart that the figures allow, with its name and how to read it."""
    subject = evidence.calibration_subject
    censored = "" if evaluation.horizon is None else " The observed risk is Kaplan-Meier's."
    charts = [
        (
            calibration_chart(evaluation, subject),
            "Actual against expected" if evaluation.lorenz else "Calibration",
            f"Each dot is a group of rows with similar predictions. It sets their predicted {subject} "
            f"against what happened. On the dashed line, the two agree.{censored}",
        ),
        (
            decision_curve(evaluation, subject),
            "Decision curve",
            "Suppose that you act on every row whose risk is above a threshold. Net benefit counts the "
            "events that you find, minus a cost for each false alarm (the threshold's odds), per row. "
            "The model is worth using where its curve is above both other lines.",
        ),
        (
            lorenz_chart(evaluation, evidence.exposure or "rows"),
            "Lorenz curve",
            "Rows are ordered from the lowest predicted rate up. The further the curve sags below the "
            "dashed line, the better the model tells low rates from high.",
        ),
    ]
    return [(chart, name, reading) for chart, name, reading in charts if chart]


def roc_chart(risks: NDArray[np.float64], is_event: NDArray[np.bool_], weight: NDArray[np.float64]) -> Chart:
    """The shares of events and of other rows that are flagged, as the cut-off falls through each risk."""
    rank = np.unique(-risks, return_inverse=True)[1]
    flagged = np.transpose([np.bincount(rank, weight * some).cumsum() for some in (~is_event, is_event)])
    points = np.vstack([[0.0, 0.0], flagged / flagged[-1]])
    x = Axis(-0.01, 1.01, "false positive rate (1 - specificity)", percent=True)
    marks: list[ChartMark] = [_DIAGONAL, Stroke(points, LOW, 2)]
    return Chart(x, replace(x, title="true positive rate (sensitivity)"), marks, grid=True)


def calibration_chart(evaluation: EvaluationRecord, subject: str) -> Chart | None:
    """What was predicted against what happened, with an interval for each bin."""
    bins = [one for one in evaluation.calibration if one.observed.value is not None]
    if not bins:
        return None
    points = np.array([[one.predicted, one.observed.value] for one in bins], np.float64)
    reaches = [
        (one.predicted, one.observed.low, one.observed.high)
        for one in bins
        if one.observed.low is not None and one.observed.high is not None
    ]
    x = replace(
        around([*points.ravel(), *np.ravel(reaches)], f"predicted {subject}"),
        percent=calibration_kind(evaluation) == "rate",
    )
    marks: list[ChartMark] = [Stroke(np.array([[x.low] * 2, [x.high] * 2]), MUTED, dashed=True)]
    marks += [segment(place, low, place, high, LOW, 1.5) for place, low, high in reaches]
    marks += [Dots(points, PAPER, 10), Dots(points, LOW, 7.5)]
    return Chart(x, replace(x, title="observed"), marks, grid=True)


def decision_curve(evaluation: EvaluationRecord, subject: str) -> Chart | None:
    curve = [
        (p.threshold, p.model.value, p.model.low, p.model.high, p.everyone) for p in evaluation.decision_curve
    ]
    if len(known := [point for point in curve if None not in point]) < 2:
        return None
    threshold, model, low, high, everyone = np.array(known, np.float64).T
    top = 1.1 * max(high.max(), everyone.max(), 1e-6)
    # Acting on everyone soon loses far more than can be gained, so its line is cut where it leaves the chart.
    y = Axis(max(min(low.min(), -0.15 * top), -0.5 * top), top, "net benefit")
    leaves_at = np.interp(-y.low, -everyone, threshold)
    shown = np.append(threshold[threshold < leaves_at], leaves_at)
    marks: list[ChartMark] = [
        band(threshold, low.clip(y.low), high.clip(y.low), LOW),
        segment(0, 0, threshold[-1], 0, INK),
        Stroke(np.column_stack([shown, np.interp(shown, threshold, everyone).clip(y.low)]), HIGH, 1.5),
        Stroke(np.column_stack([threshold, model.clip(y.low)]), LOW, 2),
    ]
    key = [(LOW, "the model"), (HIGH, "act on all"), (INK, "act on none")]
    return Chart(Axis(0, threshold[-1], f"act from this {subject}", percent=True), y, marks, key, grid=True)


def lorenz_chart(evaluation: EvaluationRecord, exposure: str) -> Chart | None:
    if not evaluation.lorenz:
        return None
    x = Axis(0, 1, f"share of {exposure}", percent=True)
    curve = Stroke(np.array([(0, 0), *evaluation.lorenz], np.float64), LOW, 2)
    return Chart(x, replace(x, title="share of the actual total"), [_DIAGONAL, curve], grid=True)


def bands_chart(evidence: Evidence, training: list[Estimate], fresh: EvaluationRecord | None) -> Chart:
    """What happened in each band of points, in training and on other rows."""
    series = [(LOW, "training", training)]
    if fresh:
        series.append((HIGH, fresh.label, [band.now for band in fresh.leaves]))
    marks: list[ChartMark] = []
    is_rate = evidence.kind == "rate"
    heights = [0.0] if is_rate else []
    for order, (colour, _, estimates) in enumerate(series):
        for band_number, one in enumerate(estimates):
            if one.value is not None:
                place = band_number + 0.24 * order - 0.12 * bool(fresh)
                low, high = (one.value if end is None else end for end in (one.low, one.high))
                marks += [
                    segment(place, low, place, high, colour, 1.5),
                    Dots(np.array([[place, one.value]]), colour, 7),
                ]
                heights += [low, high]
    edges = tuple((place + 0.5, str(cut)) for place, cut in enumerate(evidence.model.band_cuts))
    x = Axis(-0.5, len(training) - 0.5, "points", marked=edges or ((0, "all"),))
    y = replace(around(heights or [0.0], evidence.average_name), percent=is_rate)
    return Chart(x, y, marks, [(colour, name) for colour, name, _ in series], grid=True)
