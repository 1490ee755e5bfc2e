"""Whether risks can be taken at their word, and what acting on them would gain."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from bitao.evaluation.measures.base import Figures
from bitao.evaluation.sample import Figure, WeightedSample
from bitao.intervals import Estimate, Z
from bitao.results.evaluation import NetBenefit

# Close together where risks are low, as those of screening are.
THRESHOLDS = (0.005, *(at / 100 for at in (*range(1, 10), *range(10, 100, 5))))
_NEWTON_STEPS = 50


def risk_figures(sample: WeightedSample, risk: NDArray[np.float64], is_event: NDArray[np.bool_]) -> Figures:
    limits = np.minimum(risk, 1 - risk).min() ** 2, np.maximum(risk, 1 - risk).max() ** 2
    slope, intercept = _calibration_line(sample, risk, is_event)
    brier = sample.mean((risk - is_event) ** 2, limits)
    return {"brier": brier, "calibration_slope": slope, "calibration_intercept": intercept}


def _calibration_line(
    sample: WeightedSample, risk: NDArray[np.float64], is_event: NDArray[np.bool_]
) -> tuple[Figure, Figure]:
    """The slope of the true log odds on the predicted; and their shift when the slope is held at 1."""
    odds, ones = logit(np.clip(risk, 1e-12, 1 - 1e-12)), np.ones(len(risk))
    events, others = (odds[side & (sample.weight > 0)] for side in (is_event, ~is_event))
    if not len(events) or not len(others):
        return Figure(), Figure()
    shift = _last_coefficient(sample, ones[:, None], odds, is_event)
    # Where one cut parts the classes, the best slope is infinite.
    if events.min() >= others.max() or others.min() >= events.max():
        return Figure(), shift
    return _last_coefficient(sample, np.column_stack([ones, odds]), 0 * odds, is_event), shift


def _last_coefficient(
    sample: WeightedSample,
    columns: NDArray[np.float64],
    offset: NDArray[np.float64],
    is_event: NDArray[np.bool_],
) -> Figure:
    """Of a logistic regression, by Newton's method. Wald's interval takes the larger of two variances."""
    share, signs = sample.weight / sample.weight.sum(), np.where(is_event, 1.0, -1.0)

    def likelihood(coefficients: NDArray[np.float64]) -> float:
        return float(share @ log_expit(signs * (offset + columns @ coefficients)))

    found = np.zeros(columns.shape[1])
    for _ in range(_NEWTON_STEPS):
        fitted = expit(offset + columns @ found)
        inverse = np.linalg.pinv(columns.T * (share * fitted * (1 - fitted)) @ columns)
        step = inverse @ (columns.T @ (share * (is_event - fitted)))
        if np.abs(step).max() < 1e-10:
            break
        reached = likelihood(found)
        while likelihood(found + step) < reached - 1e-14:
            step /= 2
        found += step
    else:
        return Figure()
    lever = columns @ inverse[-1] / sample.weight.sum()
    influence = lever * (is_event - fitted)
    expected = sample.products[:, 0, 0] @ (lever**2 * fitted * (1 - fitted))
    reach = max(sample.reach(influence), Z * float(np.sqrt(expected)))
    return Figure(Estimate(found[-1], found[-1] - reach, found[-1] + reach), influence)


def decision_curve(
    sample: WeightedSample, risk: NDArray[np.float64], is_event: NDArray[np.bool_]
) -> tuple[NetBenefit, ...]:
    """For each row: the events caught from a threshold of risk, less the false alarms times its odds."""
    curve = []
    for threshold in THRESHOLDS:
        harm, treated = threshold / (1 - threshold), risk >= threshold
        gain = np.where(is_event, 1.0, -harm)
        benefit = sample.mean(gain * treated, (-harm, 1.0) if treated.any() else (0.0, 0.0)).estimate
        curve.append(NetBenefit(threshold, benefit, sample.average(gain)))
    return tuple(curve)
