"""Whether predictions can be taken at their word, and what acting on them would gain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from bitao.evaluation.bundles import Bundles, Task
from bitao.evaluation.sample import Figure, Sample, linear
from bitao.intervals import Estimate, Z
from bitao.model.bins import BINS
from bitao.results.evaluation import CalibrationBin, NetBenefit

# Close together where risks are low, as those of screening are.
THRESHOLDS = (0.005, *(at / 100 for at in (*range(1, 10), *range(10, 100, 5))))
_NEWTON_STEPS = 50


class AtHorizon(NamedTuple):
    """Rows whose fate is known stand, by their weight's `factor`, for those lost to follow-up before it."""

    factor: NDArray[np.float64]
    is_event: NDArray[np.bool_]


def at_horizon(bundles: Bundles, horizon: float) -> AtHorizon | None:
    """Inverse chances of not being censored, under which the rate is Kaplan and Meier's. None if unknown."""
    assert bundles.duration is not None
    assert bundles.label is not None
    seen, weight = bundles.label == 1, bundles.sample.weight
    times, rank = np.unique(bundles.duration, return_inverse=True)
    lost, leaving = np.bincount(rank, weight * ~seen), np.bincount(rank, weight)
    if times[-1] < horizon and lost[-1] > 0:
        return None
    # At one time, events come before losses.
    after = np.append(leaving[::-1].cumsum()[-2::-1], 0.0)
    kept = np.append(1.0, (after[:-1] / (after + lost)[:-1]).cumprod())
    is_known = seen | (bundles.duration >= horizon)
    chance = kept[np.minimum(rank, np.searchsorted(times, horizon))]
    return AtHorizon(is_known / chance, seen & (bundles.duration <= horizon))


def predicted(task: Task, bundles: Bundles) -> NDArray[np.float64]:
    """What calibration speaks of: the event's probability, the predicted class's, or the number."""
    if bundles.probabilities is None:
        return bundles.prediction
    rated = bundles.prediction if task.target.event is None else task.target.event
    return bundles.probabilities[np.arange(len(bundles.sample)), rated]


def mean_predicted(task: Task, bundles: Bundles) -> float | None:
    sample = bundles.sample
    mass = sample.each(bundles.terms["exposure"]) if "exposure" in bundles.terms else sample.weight
    return float(mass / mass.sum() @ predicted(task, bundles)) if mass.any() else None


def observed(task: Task, bundles: Bundles, rated: int | None = None) -> Estimate:
    """The counterpart of `predicted`; or the rate of the class `rated`."""
    sample = bundles.sample
    if task.horizon is not None:
        known = at_horizon(bundles, task.horizon)
        return Estimate() if known is None else sample.times(known.factor).rate(known.is_event).estimate
    if task.power is not None:
        return sample.ratio(bundles.terms["actual"], bundles.terms["exposure"]).estimate
    if task.target.classes is None:
        actual = sample.spread(bundles.prediction / bundles.unit) - bundles.terms["error"]
        return linear(sample.mean(actual), bundles.unit).estimate
    assert bundles.label is not None
    rated = task.target.event if rated is None else rated
    return sample.rate(bundles.label == (bundles.prediction if rated is None else rated)).estimate


def in_bins(task: Task, bundles: Bundles) -> tuple[CalibrationBin, ...]:
    """Bins of about equal size. Equal predictions stay together, so a bin is made of whole leaves."""
    values, rank = np.unique(predicted(task, bundles), return_inverse=True)
    rows = np.bincount(rank, bundles.sample.rows)
    middles = (rows.cumsum() - rows / 2) / rows.sum()
    parts = bundles.split(rank if len(values) <= BINS else (middles * BINS).astype(np.intp)[rank]).values()
    return tuple(
        CalibrationBin(int(part.sample.rows.sum()), mean, observed(task, part))
        for part in parts
        if (mean := mean_predicted(task, part)) is not None
    )


def line(sample: Sample, risk: NDArray[np.float64], is_event: NDArray[np.bool_]) -> tuple[Figure, Figure]:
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
    sample: Sample, columns: NDArray[np.float64], offset: NDArray[np.float64], is_event: NDArray[np.bool_]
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


def decision_curve(task: Task, bundles: Bundles) -> tuple[NetBenefit, ...]:
    """For each row: the events caught from a threshold of risk, less the false alarms times its odds."""
    assert bundles.label is not None
    sample, is_event, risk = bundles.sample, bundles.label == task.target.event, predicted(task, bundles)
    if task.horizon is not None and (known := at_horizon(bundles, task.horizon)) is not None:
        sample, is_event = sample.times(known.factor), known.is_event
    elif task.target.event is None:
        return ()
    curve = []
    for threshold in THRESHOLDS:
        harm, treated = threshold / (1 - threshold), risk >= threshold
        gain = np.where(is_event, 1.0, -harm)
        benefit = sample.mean(gain * treated, (-harm, 1.0) if treated.any() else (0.0, 0.0)).estimate
        curve.append(NetBenefit(threshold, benefit, sample.average(gain)))
    return tuple(curve)
