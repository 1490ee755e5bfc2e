"""Scoring a model against labelled rows, in memory or in a database."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from bitao.columns import warn_if_misaligned
from bitao.data.databases.dataset import LabelledRows
from bitao.data.dataset import Dataset, warn_of_few_groups
from bitao.errors import BitaoWarning, DataError
from bitao.evaluation import bands, counts, shifts
from bitao.evaluation.groups import grouping, of_groups
from bitao.evaluation.measures import measures_of
from bitao.evaluation.results import Evaluation
from bitao.evaluation.scored import ScoredRows
from bitao.evaluation.scoring import score_model
from bitao.intervals import Estimate, rate_interval
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.results.evaluation import LeafFigures, TrainedOn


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
    `trained_on` is your word on whether training saw these rows. Without it that is `"unknown"`;
    and whatever you say, it is `"yes"` for rows that are recognised as the training rows.
    """
    model = ensemble_of(model)
    data = labelled_rows(model, X, y, by, sample_weight=sample_weight, exposure=exposure, groups=groups)
    return evaluate_dataset(model, data, trained_on=trained_on, label=label)


def labelled_rows(model: Ensemble, X: Any, y: Any, by: Any = None, **sides: Any) -> Dataset:
    """As `Dataset.for_model`, with `by` as `evaluate` takes it."""
    warn_if_misaligned(X=X, by=by)
    data = Dataset.for_model(model, X, y, **sides)
    if by is None:
        return data
    name, values = grouping(X, by, len(data))
    return replace(data, by=values, side_names={**data.side_names, "by": name})


def evaluate_dataset(
    model: Ensemble,
    data: LabelledRows,
    *,
    trained_on: TrainedOn | None = None,
    label: str = "",
    class_weight: NDArray[np.float64] | None = None,
) -> Evaluation:
    """As `evaluate`. `class_weight` has a factor for the weights of each class's rows."""
    scored = _with_weight(score_model(model, data))
    warn_of_few_groups(scored.sample.groups)
    if class_weight is not None:
        scored = replace(scored, sample=scored.sample.times(class_weight[scored.label]))
    is_weighted = data.weight is not None or class_weight is not None
    found = evaluate_scored(scored, trained_on or "unknown", label, is_weighted, data.names.get("by"))
    leaves = _leaf_figures(model, scored)
    if _are_training_rows(model, data, leaves):
        found = structs.replace(found, trained_on="yes")
    psi, drifted = _drift(model, scored, leaves)
    return structs.replace(found, leaves=leaves, psi=psi, drifted=drifted)


def evaluate_scored(
    scored: ScoredRows, trained_on: TrainedOn, label: str, weighted: bool, by: str | None = None
) -> Evaluation:
    """Measure predictions from anywhere."""
    scored, target, measures = _with_weight(scored), scored.task.target, measures_of(scored.task)
    groups, reference = ((), None) if scored.by is None else of_groups(scored)
    return Evaluation(
        label=label,
        trained_on=trained_on,
        rows=int(scored.sample.rows.sum()),
        weighted=weighted,
        target=target.name,
        classes=target.class_texts or None,
        event=None if target.event is None else target.class_texts[target.event],
        measures={key: figure.estimate for key, figure in measures.figures(scored).items()},
        calibration=measures.calibration(scored),
        horizon=scored.task.horizon,
        by=by,
        groups=groups,
        reference=reference,
        **measures.details(scored),
    )


def _with_weight(scored: ScoredRows) -> ScoredRows:
    """A row of no weight is in no count, as in training."""
    if not (kept := scored.sample.weight > 0).any():
        raise DataError("Every weight is zero.")
    return scored if kept.all() else scored[kept]


def _leaf_figures(model: Ensemble, scored: ScoredRows) -> tuple[LeafFigures, ...]:
    """Each leaf or band in raw rows, now and in training."""
    assert scored.unweighted is not None
    assert scored.band is not None
    measures, names, then = measures_of(scored.task), bands.points_names(model), bands.training_rows(model)
    parts = replace(scored, sample=scored.unweighted).split(scored.band)
    now = np.bincount(scored.band, scored.sample.rows, len(then))

    def figures(band: int, node: int) -> LeafFigures:
        part, rated = parts.get(band), bands.rated_class(model, band)
        empty = Estimate() if rated is None else rate_interval(0, 0)
        return LeafFigures(
            leaf=band,
            rows=int(now[band]),
            share=float(now[band] / now.sum()),
            training_rows=int(then[band]),
            training_share=float(then[band] / max(then.sum(), 1)),
            rate_class=None if rated is None else model.target.class_texts[rated],
            now=empty if part is None else measures.observed(part, rated),
            training=model.statistics.estimate(node, rated),
            band=names[band] if names else None,
            predicted=None if part is None else measures.mean_predicted(part),
        )

    return tuple(figures(band, node) for band, node in enumerate(model.bands.leaf_nodes.tolist()))


def _drift(model: Ensemble, scored: ScoredRows, leaves: tuple[LeafFigures, ...]) -> tuple[float, bool]:
    """The population stability index of the leaves' shares, and whether it raises the alarm."""
    assert scored.unweighted is not None
    then, now = bands.training_rows(model), np.array([leaf.rows for leaf in leaves])
    design_effect = 1.0
    if scored.sample.groups is not None:  # Rows of a group come and go together, so they count as fewer.
        ones = np.ones(len(scored.sample))
        grouped = replace(scored.unweighted, groups=scored.sample.groups)
        design_effect = grouped.covariance(ones, ones) / now.sum()
    size = shifts.psi(then, now)
    chance = shifts.p_value(then / design_effect, now / design_effect, bands.in_order(model))
    return size, shifts.is_alarm(size, chance)


def _are_training_rows(model: Ensemble, data: LabelledRows, leaves: tuple[LeafFigures, ...]) -> bool:
    if any(leaf.rows != leaf.training_rows for leaf in leaves):
        return False
    # A risk by the horizon is stored with its weights, and is unknown where follow-up is short.
    pairs = [(leaf.now.value, leaf.training.value) for leaf in leaves]
    now, then = np.array([pair for pair in pairs if None not in pair] or [(0.0, 1.0)], np.float64).T
    if not np.allclose(now, then, rtol=0, atol=1e-9 * np.abs(then).max()):
        return False
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Scoring has said it all.
        by_feature = counts.count_labelled(model, data).by_feature
    return all(
        np.array_equal(rows[0], counts.in_training(model, index)) for index, rows in by_feature.items()
    )
