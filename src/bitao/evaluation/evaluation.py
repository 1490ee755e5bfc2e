"""Scoring a model against labelled rows, in memory or in a database."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from bitao.columns import Column, as_column, warn_if_misaligned
from bitao.data.databases.totals import Table
from bitao.data.exposure import checked_exposure
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation import calibration, shifts, tallies
from bitao.evaluation.bundles import Bundles, Task, Truth, of_classes, of_rows
from bitao.evaluation.groups import grouping, of_groups
from bitao.evaluation.measures import measures, of_each_class
from bitao.evaluation.ranking import lorenz
from bitao.evaluation.results import Evaluation
from bitao.evaluation.segments import Segments, segments_of, task_of
from bitao.evaluation.stored import bundles_of_table
from bitao.formatting import counted
from bitao.intervals import Estimate, rate_interval
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.schema import Feature, as_text_column
from bitao.model.survival import read_outcomes
from bitao.results.evaluation import LeafFigures, TrainedOn

# With fewer, a group is more likely a category that was taken for one, such as a region or a sex.
FEW_GROUPS = 10


def evaluate(
    model: Ensemble,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    trained_on: TrainedOn | None = None,
    label: str = "",
    by: Any = None,
    exposure: Any = None,
) -> Evaluation:
    """Score a model on labelled rows, and set each leaf beside what it was in training.

    `y` and `exposure` are as the model was fitted to them. Rows that share a value of `groups` are not taken
    for independent, which widens the intervals. `by` is a column of `X`, or a value for each row: the
    measures are then also given for each of its values.
    `trained_on` is your word on whether training saw these rows. Without it the answer is `"unknown"`;
    and whatever you say, it is `"yes"` for rows that are recognised as the training rows.
    """
    warn_if_misaligned(X=X, y=y, sample_weight=sample_weight, groups=groups, by=by, exposure=exposure)
    model = ensemble_of(model)
    encoded = model.encode(X)
    sides = {"sample_weight": sample_weight, "groups": groups, "exposure": exposure}
    labels = y if model.statistics.survival is not None else model.target.encode(y)
    by = grouping(X, by, len(encoded)) if isinstance(by, str) else by
    return evaluate_encoded(model, encoded, labels, **sides, trained_on=trained_on, label=label, by=by)


def evaluate_encoded(
    model: Ensemble,
    encoded: NDArray[np.float64],
    y: Any,
    *,
    trained_on: TrainedOn | None = None,
    label: str = "",
    by: Any = None,
    **sides: Any,
) -> Evaluation:
    """As `evaluate`, for rows and labels that are already encoded."""
    task, segments = task_of(model), segments_of(model)
    truth, keys = truth_of(model, len(encoded), y, **sides), segments.keys(encoded)
    warn_of_few_groups(truth.groups)
    name, groups = (None, None) if by is None else grouping(None, by, len(keys))
    kept: Any = slice(None)
    if model.is_classifier and truth.groups is None:
        alike = keys if groups is None else (keys - keys.min()) * len(groups.values) + groups.codes
        bundles, kept = of_classes(truth, alike, lambda rows: segments.answers(keys[rows]))
    else:
        bundles = of_rows(task, truth, segments.answers(keys))
    bundles = replace(bundles, segment=segments.of(keys[kept]), by=None if groups is None else groups[kept])
    found = evaluate_bundles(task, bundles, trained_on or "unknown", label, truth.weight is not None, name)
    return _beside_training(found, task, segments, bundles, lambda: tallies.of_rows(segments, encoded))


def evaluate_table(
    model: Ensemble,
    table: Table,
    *,
    target: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    exposure: str | None = None,
    duration: str | None = None,
    by: str | None = None,
    class_weight: NDArray[np.float64] | None = None,
    trained_on: TrainedOn | None = None,
    label: str = "",
) -> Evaluation:
    """As `evaluate`, where the arguments name columns of a table and its database does the work.

    `class_weight` has a factor for each class, by which its rows' weights are multiplied.
    """
    task, segments = task_of(model), segments_of(model)
    _check_sides(model, exposure)
    if (duration is None) != (task.horizon is None):
        raise BitaoError(Option("duration"), " goes with a model of time to an event, and with no other.")
    named = {"weight": weight, "exposure": exposure, "duration": duration}
    columns = {role: name for role, name in named.items() if name is not None}
    bundles = bundles_of_table(task, segments, table, target or model.target.name, columns, by, group)
    warn_of_few_groups(bundles.sample.groups)
    if class_weight is not None:
        bundles = replace(bundles, sample=bundles.sample.times(class_weight[bundles.label]))
    weighted = weight is not None or class_weight is not None
    found = evaluate_bundles(task, bundles, trained_on or "unknown", label, weighted, by)
    return _beside_training(found, task, segments, bundles, lambda: tallies.of_table(segments, table))


def evaluate_bundles(
    task: Task, bundles: Bundles, trained_on: TrainedOn, label: str, weighted: bool, by: str | None = None
) -> Evaluation:
    """Score answers from anywhere."""
    if not (kept := bundles.sample.weight > 0).any():
        raise DataError("Every weight is zero.")
    bundles, target = bundles if kept.all() else bundles[kept], task.target
    sample, classes = bundles.sample, target.class_texts
    figures = {key: figure.estimate for key, figure in measures(task, bundles).items()}
    details: dict[str, Any] = {"calibration": calibration.in_bins(task, bundles), "horizon": task.horizon}
    if bundles.label is not None and classes:
        cells = np.bincount(
            bundles.label.astype(np.intp) * len(classes) + bundles.prediction, sample.rows, len(classes) ** 2
        )
        details["confusion"] = tuple(map(tuple, cells.astype(np.int64).reshape(len(classes), -1).tolist()))
    if len(classes) > 2:
        details["per_class"] = of_each_class(bundles, classes)
    elif not task.is_number:
        details["decision_curve"] = calibration.decision_curve(task, bundles)
    if task.power is not None:
        details["lorenz"] = lorenz(
            sample, bundles.prediction, bundles.terms["actual"], bundles.terms["exposure"]
        )
    if task.horizon is not None and "brier" not in figures:
        details["left_out"] = ("the Brier score and calibration, since no row is followed to the horizon",)
    if by is not None:
        details["groups"], details["reference"] = of_groups(task, bundles)
    about = target.name, classes or None, None if target.event is None else classes[target.event]
    return Evaluation(label, trained_on, int(sample.rows.sum()), weighted, *about, figures, by=by, **details)


def truth_of(
    model: Ensemble, n_rows: int, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
) -> Truth:
    """Encoded labels, or the outcomes of a survival model, with all else that is known of the rows."""
    task, duration = task_of(model), None
    _check_sides(model, exposure)
    if task.horizon is not None:
        y, duration = read_outcomes(y, model.history.arguments.get("pos_label"))
    check_labelled(n_rows, y)
    if task.power is not None:
        exposure = checked_exposure(model.history.training.loss or "", y, model.target.name, exposure)
    return Truth(y, checked_weights(sample_weight, n_rows), group_codes(groups, n_rows), exposure, duration)


def _check_sides(model: Ensemble, exposure: Any) -> None:
    exposed = model.statistics.exposure
    if exposure is not None and task_of(model).power is None:
        raise BitaoError(Option("exposure"), " needs a model with the poisson, gamma or tweedie loss.")
    if exposure is None and exposed is not None and exposed[0] != model.statistics.rows[0]:
        raise BitaoError(
            "This model predicts a rate for each unit of exposure: give ", Option("exposure"), "."
        )


def check_labelled(n_rows: int, y: Column) -> None:
    if len(y) != n_rows:
        raise DataError(f"The data has {counted(n_rows, 'row')} but {counted(len(y), 'label')}.")
    if not n_rows:
        raise DataError("There are no labelled rows.")


def checked_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """One finite weight of zero or more for each row, not all zero."""
    if sample_weight is None:
        return None
    weight = Feature("weight").encode(_one_per_row(sample_weight, n_rows, "weight"))
    if not (weight >= 0).all():
        raise DataError(f"The weight of row {np.argmin(weight >= 0) + 1} is missing or negative.")
    if not weight.any():
        raise DataError("Every weight is zero.")
    return weight


def group_codes(groups: Any, n_rows: int) -> NDArray[np.intp] | None:
    """Groups numbered from 0. A row without a group is a group of its own."""
    if groups is None:
        return None
    column = as_text_column(_one_per_row(groups, n_rows, "group"))
    alone = np.array([*(not text for text in column.values), True])[column.codes]
    return np.unique(np.where(alone, -1 - np.arange(n_rows), column.codes), return_inverse=True)[1]


def warn_of_few_groups(codes: NDArray[Any] | None) -> None:
    if codes is not None and (found := len(np.unique(codes))) < min(FEW_GROUPS, len(codes)):
        message = BitaoWarning(
            Option("groups"),
            f" has only {counted(found, 'group')}, so whatever is held out or measured rests on that few. "
            "It is for many small sets of rows that belong together, such as a patient's visits. "
            "To compare groups, evaluate with ",
            Option("by"),
            ".",
        )
        warnings.warn(message, stacklevel=4)


def _one_per_row(values: Any, n_rows: int, noun: str) -> Any:
    column = as_column(values, noun)
    if len(column) != n_rows:
        raise DataError(f"Expected a flat list of {counted(n_rows, noun)}, one for each row.")
    return column


def _beside_training(
    found: Evaluation, task: Task, segments: Segments, bundles: Bundles, tally: Callable[[], tallies.Tallies]
) -> Evaluation:
    """With each leaf or band in raw rows, now and in training."""
    assert bundles.plain is not None
    assert bundles.segment is not None
    parts, then = replace(bundles, sample=bundles.plain).split(bundles.segment), segments.training_rows
    now = np.bincount(bundles.segment, bundles.plain.rows, len(then)).astype(np.int64)
    leaves = []
    for number, name in enumerate(segments.names):
        part, rated = parts.get(number), segments.rated(number)
        empty = Estimate() if rated is None else rate_interval(0, 0)
        leaves.append(
            LeafFigures(
                number,
                int(now[number]),
                float(now[number] / now.sum()),
                int(then[number]),
                float(then[number] / max(then.sum(), 1)),
                None if rated is None else task.target.class_texts[rated],
                empty if part is None else calibration.observed(task, part, rated),
                segments.in_training(number),
                name if segments.kind == "bands" else None,
                None if part is None else calibration.mean_predicted(task, part),
            )
        )
    if np.array_equal(now, then) and _same_answers(leaves) and _same_columns(segments, tally()):
        found = structs.replace(found, trained_on="yes")
    size = shifts.psi(then, now)
    # Rows of a group come and go together, so they count as fewer.
    sample = replace(bundles.plain, groups=bundles.sample.groups)
    alike = (
        1.0
        if sample.groups is None
        else sample.covariance(np.ones(len(sample)), np.ones(len(sample))) / now.sum()
    )
    drifted = shifts.is_alarm(size, shifts.p_value(then / alike, now / alike, segments.by_risk))
    return structs.replace(found, leaves=tuple(leaves), psi=size, drifted=drifted)


def _same_answers(leaves: list[LeafFigures]) -> bool:
    # A risk by the horizon is stored with its weights, and is unknown where follow-up is short.
    pairs = [(one.now.value, one.training.value) for one in leaves]
    now, then = np.array([pair for pair in pairs if None not in pair] or [(0.0, 1.0)], np.float64).T
    return bool(np.allclose(now, then, rtol=0, atol=1e-9 * np.abs(then).max()))


def _same_columns(segments: Segments, counted: tallies.Tallies) -> bool:
    return all(
        np.array_equal(counts[0], tallies.in_training(segments, feature))
        for feature, counts in counted.by_feature.items()
    )
