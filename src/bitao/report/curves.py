"""The curves by which a model is judged, on matplotlib axes."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from bitao.data.dataset import Dataset
from bitao.errors import BitaoError, DataError
from bitao.evaluation.evaluation import evaluate, evaluate_dataset
from bitao.evaluation.priors import PriorChoice
from bitao.explanation.wording.evaluation import caption
from bitao.explanation.wording.evidence import Evidence
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.people import Wording
from bitao.formatting import capitalised, counted, measure_text
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.report.charts.evaluation import calibration_chart, decision_curve, roc_chart
from bitao.report.charts.survival import curves_chart, survival_chart
from bitao.report.graphics.chart import Chart
from bitao.report.graphics.colours import CLASSES
from bitao.report.graphics.lettering import wrapped
from bitao.report.graphics.matplotlib import draw_chart, new_axes
from bitao.report.scene import Scene
from bitao.results.evaluation import EvaluationRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_roc(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve of a model of two classes on labelled rows, with its AUC."""
    model = ensemble_of(model)
    if (event := model.target.event) is None:
        raise BitaoError("A ROC curve needs a model of two classes.")
    data = Dataset.for_model(
        model, X, y, sample_weight=sample_weight, counts=counts
    ).without_weightless_rows()
    if (is_event := data.outcome.y == event).all() or not is_event.any():
        raise DataError("A ROC curve needs rows of both classes, and these are all of one.")
    chart = roc_chart(model.predict_proba(data.columns)[:, event], is_event, data.relative_weight)
    score, evidence = evaluate_dataset(model, data), Evidence(Wording(model, labels))
    auc = measure_text("auc", score.measures["auc"])
    title = f"ROC curve for {evidence.subject} = {evidence.class_text(event)}"
    return _drawn(chart, title, f"AUC {auc}. {capitalised(caption(score))}.", ax)


def plot_calibration(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    exposure: Any = None,
    prior: PriorChoice = None,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what was predicted against what happened: on labelled rows, or else in training's own score."""
    model = ensemble_of(model)
    score = _score(model, X, y, sample_weight=sample_weight, counts=counts, exposure=exposure, prior=prior)
    if (chart := calibration_chart(score, Evidence(Wording(model, labels)).calibration_subject)) is None:
        raise DataError("These rows are too few to show calibration.")
    return _drawn(chart, "Calibration", f"{capitalised(caption(score))}. Bars are 95% intervals.", ax)


def plot_decision_curve(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    prior: PriorChoice = None,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the net benefit of acting from each risk: on labelled rows, or else in training's own score."""
    model = ensemble_of(model)
    if model.target.event is None and model.statistics.survival is None:
        raise BitaoError("A decision curve needs a model of two classes, or of the time to an event.")
    score = _score(model, X, y, sample_weight=sample_weight, counts=counts, prior=prior)
    if (chart := decision_curve(score, Evidence(Wording(model, labels)).calibration_subject)) is None:
        raise DataError("These rows are too few to give a decision curve.")
    return _drawn(chart, "Decision curve", f"{capitalised(caption(score))}. The band is a 95% interval.", ax)


def plot_kaplan_meier(
    model: Any, *, leaf: int | None = None, labels: Labels | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the training rows' curves: of the leaves together, or of one `leaf` with its numbers at risk."""
    scene = Scene.of(model, labels=labels)
    statistics, nodes = scene.model.statistics, scene.model.bands.leaf_nodes.tolist()
    if statistics.survival is None:
        raise BitaoError("Kaplan-Meier curves need a model of the time to an event.")
    note = f"Of the training rows, with 95% bands. The dashed line is at {scene.evidence.horizon}."

    def name(band: int) -> str:
        rows = counted(int(statistics.rows[nodes[band]]), "row")
        return f"{scene.listing.band_noun} {scene.listing.band_text(band)} ({rows})"

    if leaf is None:
        largest = sorted(range(len(nodes)), key=lambda band: -statistics.rows[nodes[band]])[: len(CLASSES)]
        chart = curves_chart(
            statistics.survival, {nodes[n]: name(n) for n in sorted(largest)}, scene.time_title
        )
        if len(largest) < len(nodes):
            note += f" Only the {len(largest)} largest of {len(nodes):,} are drawn."
        return _drawn(chart, "Kaplan-Meier curves", note, ax)
    if not (isinstance(leaf, Integral) and 0 <= int(leaf) < len(nodes)):
        raise BitaoError(f"There is no leaf {leaf!r}: they count from 0 to {len(nodes) - 1}.")
    chart = survival_chart(statistics.survival, nodes[leaf], scene.time_title)
    return _drawn(chart, f"Kaplan-Meier curve of {name(leaf)}", f"{note} The grey curve is of all rows.", ax)


def _score(model: Ensemble, X: Any, y: Any, **sides: Any) -> EvaluationRecord:
    if X is not None and y is not None:
        return evaluate(model, X, y, **sides)
    if any(given is not None for given in (X, y, *sides.values())):
        raise DataError("Give both X and y, or no rows at all for training's own score.")
    if not model.history.scores:
        raise BitaoError("This model has no score from training. Give labelled rows as X and y.")
    return model.history.scores[0]


def _drawn(chart: Chart, title: str, note: str, ax: Axes | None) -> Axes:
    ax = new_axes(520, 480) if ax is None else ax
    draw_chart(
        ax, replace(chart, notes=wrapped(note, 430, 11)), "\n".join(wrapped(title, 430, 14, bold=True))
    )
    return ax
