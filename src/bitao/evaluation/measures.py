"""Each task's measures."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.evaluation import calibration, ranking
from bitao.evaluation.bundles import Bundles, Task
from bitao.evaluation.sample import Figure, Quantity, Sample, linear, root
from bitao.results.evaluation import ClassFigures

Figures = dict[str, Figure]
_TINY = np.finfo(np.float64).eps
# A few large errors make up most of a sum of squares, and most samples lack their share of them.
_UNSEEN_SQUARES = 4


def measures(task: Task, bundles: Bundles) -> Figures:
    if task.horizon is not None:
        return _of_survival(bundles, task.horizon)
    if task.power is not None:
        return _of_rates(bundles, task.power) | _errors(bundles)
    if task.target.classes is None:
        return _errors(bundles) | _of_numbers(bundles)
    if task.target.event is None:
        return _of_many_classes(bundles)
    return _of_two_classes(bundles, task.target.event)


def _of_two_classes(bundles: Bundles, event: int) -> Figures:
    assert bundles.label is not None
    sample, is_event, flagged = bundles.sample, bundles.label == event, bundles.prediction == event
    right = is_event == flagged
    among = {"sensitivity": is_event, "specificity": ~is_event, "ppv": flagged, "npv": ~flagged}
    assert bundles.probabilities is not None
    risk = bundles.probabilities[:, event]
    return {
        "accuracy": sample.rate(right),
        "auc": ranking.area(sample, risk, is_event, ~is_event, bundles.fold_codes),
        **{key: sample.rate(right, rows) for key, rows in among.items()},
        "log_loss": _log_loss(bundles),
        **_of_risks(sample, risk, is_event),
    }


def _of_risks(sample: Sample, risk: NDArray[np.float64], is_event: NDArray[np.bool_]) -> Figures:
    limits = np.minimum(risk, 1 - risk).min() ** 2, np.maximum(risk, 1 - risk).max() ** 2
    slope, intercept = calibration.line(sample, risk, is_event)
    brier = sample.mean((risk - is_event) ** 2, limits)
    return {"brier": brier, "calibration_slope": slope, "calibration_intercept": intercept}


def _log_loss(bundles: Bundles) -> Figure:
    assert bundles.probabilities is not None
    chances = bundles.probabilities
    least, most = -np.log(np.maximum([chances.max(), chances.min()], _TINY))
    of_truth = chances[np.arange(len(chances)), bundles.label]
    return bundles.sample.mean(-np.log(np.maximum(of_truth, _TINY)), (least + 0.0, most))


def _of_many_classes(bundles: Bundles) -> Figures:
    sample, label = bundles.sample, bundles.label
    assert label is not None
    assert bundles.probabilities is not None
    right, evened = label == bundles.prediction, 1 / np.bincount(label, sample.weight)[label]
    balanced = sample.times(evened).rate(right)
    return {
        "accuracy": sample.rate(right),
        "balanced_accuracy": _reweighted(balanced, evened),
        "auc": ranking.mean_area(sample, bundles.probabilities, label, bundles.fold_codes),
        "log_loss": _log_loss(bundles),
    }


def _reweighted(figure: Figure, factor: NDArray[np.float64]) -> Figure:
    """A figure of reweighted rows, with its influence for a unit of their first weight."""
    return figure if figure.influence is None else figure._replace(influence=(figure.influence.T * factor).T)


def of_each_class(bundles: Bundles, names: tuple[str, ...]) -> tuple[ClassFigures, ...]:
    assert bundles.label is not None
    sample, right, found = bundles.sample, bundles.label == bundles.prediction, []
    for index, name in enumerate(names):
        actual, chosen = bundles.label == index, bundles.prediction == index
        rates = (sample[rows].rate(right[rows]).estimate for rows in (actual, chosen))
        found.append(ClassFigures(name, int(sample.rows[actual].sum()), *rates))
    return tuple(found)


def _errors(bundles: Bundles) -> Figures:
    sample, ones, unit = bundles.sample, np.ones(len(bundles.sample)), bundles.unit
    return {
        "rmse": linear(root(sample.ratio(bundles.terms["squared"], ones, _UNSEEN_SQUARES)), unit),
        "mae": linear(sample.ratio(bundles.terms["absolute"], ones, 1), unit),
    }


def _of_numbers(bundles: Bundles) -> Figures:
    sample, error, squared = bundles.sample, bundles.terms["error"], bundles.terms["squared"]
    # A row's distance from the mean is its prediction's distance from that mean, less its error.
    prediction = bundles.prediction / bundles.unit
    offset = prediction - sample.average(prediction) + sample.average(error)
    spread = sample.spread(offset**2) - 2 * offset[:, None] * error + squared
    varies = sample.total(spread) > 1e-13 * sample.total(squared) + 1e-28 * sample.total(prediction**2)
    return {
        "r2": _explained(sample, squared, spread) if varies else Figure(),
        "bias": linear(sample.skewed_mean(error, squared), bundles.unit),
    }


def _explained(sample: Sample, left: Quantity, whole: Quantity) -> Figure:
    return linear(sample.ratio(left, whole), -1, 1)


def _of_rates(bundles: Bundles, power: float) -> Figures:
    sample, rate = bundles.sample, np.maximum(bundles.prediction, 1e-100)
    actual, exposure, own = (bundles.terms[name] for name in ("actual", "exposure", "own"))

    def deviance(mean: Any) -> Quantity:
        if power == 1:
            return 2 * (own - actual * np.log(mean) - actual + exposure * mean)
        if power == 2:
            return 2 * (exposure * np.log(mean) - own + actual / mean - exposure)
        first, second = 1 - power, 2 - power
        return 2 * (own / (first * second) - actual * mean**first / first + exposure * mean**second / second)

    left, overall = deviance(rate[:, None]), sample.total(actual) / (sample.total(exposure) or math.inf)
    area = ranking.area(sample, rate, actual, exposure, bundles.fold_codes)
    return {
        "deviance_explained": _explained(sample, left, deviance(overall)) if overall > 0 else Figure(),
        "gini": linear(area, 2, -1),
        "actual_to_expected": sample.ratio(actual, exposure * rate[:, None]),
        "deviance": sample.ratio(left, exposure, _UNSEEN_SQUARES / 2),
    }


def _of_survival(bundles: Bundles, horizon: float) -> Figures:
    assert bundles.label is not None
    assert bundles.duration is not None
    sample, risk = bundles.sample, bundles.prediction
    found = {
        "c_index": ranking.concordance(sample, risk, bundles.label == 1, bundles.duration, bundles.fold_codes)
    }
    if (known := calibration.at_horizon(bundles, horizon)) is None:
        return found
    standing, is_event = sample.times(known.factor), known.is_event
    expected = _of_risks(standing, risk, is_event) | {"actual_to_expected": standing.ratio(is_event, risk)}
    return found | {key: _reweighted(figure, known.factor) for key, figure in expected.items()}
