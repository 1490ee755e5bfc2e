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
from bitao.data.roles import was_weighted
from bitao.errors import BitaoWarning, DataError
from bitao.evaluation import bands, shifts
from bitao.evaluation.acceptance import cutoffs
from bitao.evaluation.comparison import compare
from bitao.evaluation.counts import count_labelled, in_training
from bitao.evaluation.groups import grouping, of_groups
from bitao.evaluation.measures import measures_of
from bitao.evaluation.population import (
    band_estimates,
    raw_estimates,
    to_population,
    training_bands,
    training_estimates,
)
from bitao.evaluation.priors import PriorChoice, prior_shares
from bitao.evaluation.results import Evaluation
from bitao.evaluation.rivals import Rival, rival_of
from bitao.evaluation.scored import ScoredRows
from bitao.evaluation.scoring import score_model
from bitao.intervals import Estimate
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
    counts: Any = None,
    prior: PriorChoice = None,
    against: Any = None,
) -> Evaluation:
    """Score a model on labelled rows, and set each leaf beside what it was in training.

    `y` and `exposure` are as the model was fitted to them. Rows that share a value of `groups` are not taken
    for independent, which widens the intervals. `by` is a column of `X`, or a value for each row: the
    measures are then also given for each of its values.
    A model that was trained with `sample_weight`, `counts` or `exposure` needs them here too, unless `X` has
    the same column; False says that these rows have none. The classes are weighted to the `prior` that the
    model was corrected for, unless that is False, for rows that were not sampled by class.
    `against` is what to compare the model with: a column of `X` that holds the old score, a score for each
    row, or another fitted model. The result's `against` then has the paired differences.
    `trained_on` is your word on whether training saw these rows. Without it that is `"unknown"`;
    and whatever you say, it is `"yes"` for rows that are recognised as the training rows.
    """
    model = ensemble_of(model)
    sides = {"sample_weight": sample_weight, "counts": counts, "exposure": exposure, "groups": groups}
    data = labelled_rows(model, X, y, by, **sides)
    rival = rival_of(model, against, X, data.line)
    return evaluate_dataset(model, data, trained_on=trained_on, label=label, prior=prior, against=rival)


def labelled_rows(model: Ensemble, X: Any, y: Any, by: Any = None, **sides: Any) -> Dataset:
    """As `Dataset.for_model`, with `by` as `evaluate` takes it."""
    warn_if_misaligned(X=X, by=by)
    data = Dataset.for_model(model, X, y, **sides)
    if by is None:
        return data
    name, values = grouping(X, by, len(data) if data.line is None else model.schema.select(X, ()).n_rows)
    values = values if data.line is None else values[data.line]
    return replace(data, by=values, side_names={**data.side_names, "by": name})


def evaluate_dataset(
    model: Ensemble,
    data: LabelledRows,
    *,
    trained_on: TrainedOn | None = None,
    label: str = "",
    prior: PriorChoice = None,
    against: Rival | None = None,
) -> Evaluation:
    """As `evaluate`, for rows in memory or in a database."""
    scored, lift = to_population(model, _with_weight(score_model(model, data)), prior)
    warn_of_few_groups(scored.sample.groups)
    is_weighted = data.weight is not None or lift is not None
    found = evaluate_scored(scored, trained_on or "unknown", label, is_weighted, data.names.get("by"))
    if (shares := prior_shares(model, prior)) is not None:
        found = structs.replace(found, prior=tuple(shares.tolist()))
    comparison = None if against is None else compare(model, data, against, prior)
    found = structs.replace(found, cutoffs=cutoffs(model, scored), against=comparison)
    assert scored.unweighted is not None
    raw = replace(scored, sample=scored.unweighted)
    if _are_training_rows(model, data, raw):
        found = structs.replace(found, trained_on="yes")
    # An earlier release's model knows its weighted rows only in raw counts, so like is set beside like.
    compared = raw if was_weighted(model) and model.history.weighted is None else scored
    psi, drifted = _drift(model, compared)
    return structs.replace(found, leaves=_leaf_figures(model, compared), psi=psi, drifted=drifted)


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
        event=scored.task.event_text,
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


def _by_band(model: Ensemble, scored: ScoredRows, amount: NDArray[Any]) -> NDArray[Any]:
    assert scored.band is not None
    return np.bincount(scored.band, amount, model.bands.n_leaves)


def _leaf_figures(model: Ensemble, scored: ScoredRows) -> tuple[LeafFigures, ...]:
    """Each leaf or band, now and in training."""
    assert scored.band is not None
    measures, names, parts = measures_of(scored.task), bands.points_names(model), scored.split(scored.band)
    rows, weight = (_by_band(model, scored, part) for part in (scored.sample.rows, scored.sample.weight))
    training_rows, then = model.band_rows, training_bands(model)

    def figures(band: int, now: Estimate, training: Estimate) -> LeafFigures:
        rated = bands.rated_class(model, band)
        return LeafFigures(
            leaf=band,
            rows=int(rows[band]),
            share=float(weight[band] / weight.sum()),
            training_rows=int(training_rows[band]),
            training_share=float(then[band] / (then.sum() or 1)),
            rate_class=None if rated is None else model.target.class_texts[rated],
            now=now,
            training=training,
            band=names[band] if names else None,
            predicted=measures.mean_predicted(parts[band]) if band in parts else None,
        )

    return tuple(map(figures, range(len(rows)), band_estimates(model, scored), training_estimates(model)))


def _drift(model: Ensemble, scored: ScoredRows) -> tuple[float, bool]:
    """The population stability index of the leaves' shares, and whether it raises the alarm."""
    sample, ones = scored.sample, np.ones(len(scored.sample))
    squared_weight = replace(sample, groups=None).covariance(ones, ones)
    then = training_bands(model)
    now = _by_band(model, scored, sample.weight) * (sample.weight.sum() / squared_weight)
    # Rows of a group come and go together, so they count as fewer.
    design_effect = sample.covariance(ones, ones) / squared_weight
    size = shifts.psi(then, now)
    chance = shifts.p_value(then / design_effect, now / design_effect, bands.in_order(model))
    return size, shifts.is_alarm(size, chance)


def _are_training_rows(model: Ensemble, data: LabelledRows, raw: ScoredRows) -> bool:
    if not np.array_equal(_by_band(model, raw, raw.sample.rows), model.band_rows):
        return False
    # A risk by the horizon is stored with its weights, and is unknown where follow-up is short.
    is_stored_weighted = raw.duration is not None and data.has_unequal_weights
    estimates = band_estimates(model, _with_weight(score_model(model, data)) if is_stored_weighted else raw)
    pairs = [(now.value, then.value) for now, then in zip(estimates, raw_estimates(model), strict=True)]
    now, then = np.array([pair for pair in pairs if None not in pair] or [(0.0, 1.0)], np.float64).T
    if not np.allclose(now, then, rtol=0, atol=1e-9 * np.abs(then).max()):
        return False
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Scoring has said it all.
        by_feature = count_labelled(model, data).by_feature
    return all(np.array_equal(rows[0], in_training(model, index)) for index, rows in by_feature.items())
