"""What a row weighs. Smoothing and the penalties for noise count rows, so the scale of weights matters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Outcome
from bitao.errors import BitaoError, Option


def weight_unit(weight: NDArray[np.float64]) -> float:
    """What counts as one row: whole-number weights are repeats, and others are relative to their mean."""
    positive = weight[weight > 0]
    most = positive.max()
    are_repeats = most < 2**53 and (positive == np.rint(positive)).all()
    return float(positive.min() if are_repeats else most * (positive / most).mean())


def as_evidence(factors: NDArray[np.float64], class_totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Class weights scaled so that the rows add up to their effective number: weight is no evidence."""
    factors = factors / factors.max()
    return factors * (factors @ class_totals) / (factors**2 @ class_totals)


def weigh_classes(class_weight: Any, outcome: Outcome, weight: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's weight, multiplied by its class's if it has one."""
    target, labels = outcome.target, outcome.y
    if target.classes is None:
        return weight
    totals = np.bincount(labels, weight, len(target.class_texts)).astype(float)
    factors = np.ones(len(totals))
    if class_weight == "balanced":
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=factors, where=totals > 0)
    elif isinstance(class_weight, Mapping):
        for label, factor in class_weight.items():
            factors[target.class_index(label)] = factor
    elif class_weight is not None:
        raise BitaoError(Option("class_weight"), f" must be 'balanced' or a mapping, not {class_weight!r}.")
    if not (np.isfinite(factors).all() and (factors >= 0).all() and (factors * totals).any()):
        raise BitaoError("Each class weight must be a number from 0, and one must be above 0.")
    return weight * as_evidence(factors, totals)[labels]
