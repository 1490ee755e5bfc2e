"""The population that training's rows stood for, which is what later rows are compared with."""

import warnings
from dataclasses import replace
from typing import TypeVar

import msgspec
import numpy as np

from bitao.data.databases.dataset import LabelledRows
from bitao.data.outcome import Reals
from bitao.errors import BitaoWarning, ModelFileError
from bitao.evaluation import bands, counts
from bitao.evaluation.measures import measures_of
from bitao.evaluation.priors import PriorChoice, class_lift, prior_shares
from bitao.evaluation.scored import ScoredRows
from bitao.evaluation.scoring import score_model
from bitao.intervals import Estimate, rate_interval
from bitao.model.ensemble import Ensemble
from bitao.model.history import WeightedRows

AnyModel = TypeVar("AnyModel", bound=Ensemble)


def with_weighted_rows(model: AnyModel, data: LabelledRows) -> AnyModel:
    """The model with a record of its rows under their weights and its prior, if it has either."""
    provenance = {key: part for key, part in model.provenance.items() if key != "weighted"}
    if data.has_unequal_weights or model.history.training.prior:
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Training has said it all.
            scored, lift = to_population(model, score_model(model, data), None)
            counted = counts.weigh_labelled(model, data, lift)
        record = WeightedRows(
            tuple(counted.effective(counted.by_band(model)).tolist()),
            band_estimates(model, scored[scored.sample.weight > 0]),
            {
                model.schema.names[i]: tuple(counted.effective(own).tolist())
                for i, own in counted.by_feature.items()
            },
        )
        provenance["weighted"] = msgspec.json.decode(msgspec.json.encode(record))
    return model if provenance == model.provenance else replace(model, provenance=provenance)


def to_population(model: Ensemble, scored: ScoredRows, prior: PriorChoice) -> tuple[ScoredRows, Reals | None]:
    """The rows with each class weighted to its share of the population; and the factor for each class."""
    if (shares := prior_shares(model, prior)) is None:
        return scored, None
    assert scored.label is not None
    lift = class_lift(shares, scored.label, scored.sample.weight)
    return replace(scored, sample=scored.sample.times(lift[scored.label])), lift


def band_estimates(model: Ensemble, scored: ScoredRows) -> tuple[Estimate, ...]:
    """The rate, mean or risk of these rows in each band."""
    assert scored.band is not None
    measures, parts = measures_of(scored.task), scored.split(scored.band)

    def estimate(band: int) -> Estimate:
        rated = bands.rated_class(model, band)
        if band in parts:
            return measures.observed(parts[band], rated)
        return Estimate() if rated is None else rate_interval(0, 0)

    return tuple(map(estimate, range(model.bands.n_leaves)))


def training_estimates(model: Ensemble) -> tuple[Estimate, ...]:
    if (weighted := model.history.weighted) is None:
        return raw_estimates(model)
    _require_length(len(weighted.estimates), model.bands.n_leaves)
    return weighted.estimates


def raw_estimates(model: Ensemble) -> tuple[Estimate, ...]:
    nodes = model.bands.leaf_nodes.tolist()
    return tuple(
        model.statistics.estimate(node, bands.rated_class(model, band)) for band, node in enumerate(nodes)
    )


def training_bands(model: Ensemble) -> Reals:
    """The effective rows in each band."""
    weighted = model.history.weighted
    rows = np.array(model.band_rows if weighted is None else weighted.bands, np.float64)
    _require_length(len(rows), model.bands.n_leaves)
    return rows


def training_bins(model: Ensemble, feature: int) -> Reals:
    """The effective rows in each of a feature's bins."""
    raw, weighted = counts.in_training(model, feature), model.history.weighted
    rows = np.array(
        raw if weighted is None else weighted.features.get(model.schema.names[feature], ()), np.float64
    )
    _require_length(len(rows), len(raw))
    return rows


def _require_length(found: int, expected: int) -> None:
    if found != expected:
        raise ModelFileError("The model's provenance.weighted does not fit its leaves and features.")
