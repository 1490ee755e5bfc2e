"""Labelled rows for a model, and figures made comparable."""

from dataclasses import replace

import numpy as np

from bitao.model.links import LeafLink
from bitao.model.statistics import summarise_column
from bitao.model.survival import count_survival
from bitao.model.target import Predictions
from support.trees import MIXED, count_nodes, random_encoded, random_model


def labelled(model, n_rows, seed=1):
    rng = np.random.default_rng(seed)
    encoded = random_encoded(rng, MIXED, n_rows)
    leaves = model.tree.apply(encoded)
    if not model.is_classifier:
        return encoded, model.predictions.prediction[leaves] + rng.normal(0, 10, n_rows)
    below = model.predictions.probabilities[leaves].cumsum(axis=1)[:, :-1]
    return encoded, (below < rng.random((n_rows, 1))).sum(axis=1)


def numbers(value, place=""):
    """Nested JSON as one flat mapping, which `pytest.approx` can compare."""
    if not isinstance(value, dict | list):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in numbers(item, f"{place}/{name}").items()}


def _regression(n_rows, values):
    rng, model = np.random.default_rng(0), random_model(0, 5, classes=None)
    model = replace(model, link=LeafLink(Predictions(np.array(values))))
    encoded = random_encoded(rng, MIXED, n_rows)
    columns = tuple(summarise_column(feature, encoded[:, i]) for i, feature in enumerate(MIXED))
    return rng, model, encoded, columns, model.tree.apply(encoded)


def rated(loss, n_rows):
    """A model of rates with its training rows, their counts or amounts, and their exposure."""
    rng, model, encoded, columns, leaves = _regression(n_rows, [0.3, 2.0, 0.6, 1.0, 0.1, 1.5])
    exposure = rng.uniform(0.1, 2, n_rows)
    y = rng.poisson(model.predictions.prediction[leaves] * exposure) + 0.5 * (loss == "gamma")
    y = y * (1.0 if loss == "poisson" else rng.exponential(size=n_rows))
    statistics = count_nodes(columns, model.tree, model.target, leaves, y, None, exposure, loss)
    return (
        replace(model, statistics=statistics, provenance={"training": {"loss": loss}}),
        encoded,
        y,
        exposure,
    )


def timed(n_rows, digits=9):
    """A model of the risk by time 1 with its training rows, whether each event was seen, and the times."""
    rng, model, encoded, columns, leaves = _regression(n_rows, [0.3, 0.7, 0.15, 0.5, 0.1, 0.4])
    event, loss = (
        rng.exponential(-1 / np.log1p(-model.predictions.prediction[leaves])),
        rng.uniform(0, 3, n_rows),
    )
    seen, time = event < loss, np.minimum(event, loss).round(digits)
    curves = count_survival(model.tree, leaves, time, seen, np.ones(n_rows), 1.0)
    statistics = replace(count_nodes(columns, model.tree, model.target, leaves, seen * 1.0), survival=curves)
    return (
        replace(model, statistics=statistics, provenance={"training": {"loss": "survival"}}),
        encoded,
        seen,
        time,
    )
