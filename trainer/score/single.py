"""The one figure that scikit-learn asks of an estimator."""

import math
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from bitao.data.dataset import Dataset, read_counts, read_weights, side_values
from bitao.data.outcome import outcome_of
from bitao.evaluation.measures import figures_of
from bitao.evaluation.scoring import score_model
from bitao.model.ensemble import Ensemble


def single_score(model: Ensemble, X: Any, y: Any, sample_weight: Any, counts: Any, exposure: Any) -> float:
    columns = model.schema.select(X, model.used_indices)
    given = {"weight": sample_weight, "count": counts, "exposure": exposure}
    sides, _ = side_values(model, X, columns.n_rows, given)
    is_survival = outcome_of(model).task == "survival"
    if is_survival or sides["exposure"] is not None:
        data = Dataset.for_model(model, X, y, sample_weight=sample_weight, counts=counts, exposure=exposure)
        figures = figures_of(score_model(model, data.without_weightless_rows()))
        found = figures["c_index" if is_survival else "deviance_explained"].estimate.value
        return math.nan if found is None else found
    # scikit-learn's own measures, in which a class that a fold never saw is a miss and not a mistake.
    weight = read_weights(sides["weight"], columns.n_rows)
    if sides["count"] is not None:
        repeats = np.bincount(read_counts(sides["count"], columns), minlength=columns.n_rows)
        weight = repeats.astype(np.float64) if weight is None else weight * repeats
    measure = accuracy_score if model.is_classifier else r2_score
    return float(measure(y, model.predict(X), sample_weight=weight))
