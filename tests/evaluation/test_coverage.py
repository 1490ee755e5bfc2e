"""The 95% intervals cover the truth. benchmarks/promises.py has the long simulations."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import stats

from bitao.columns import Columns
from bitao.data.dataset import Dataset
from bitao.data.outcome import ClassOutcome, RateOutcome, SurvivalOutcome, ValueOutcome
from bitao.evaluation.groups import _ratio
from bitao.evaluation.measures import figures_of, measures_of
from bitao.evaluation.sample import WeightedSample
from bitao.evaluation.scoring import score_rows
from bitao.model.target import Predictions, Target
from bitao.results.evaluation import GroupFigures


class Truth(NamedTuple):
    y: Any
    exposure: Any = None
    duration: Any = None
    groups: Any = None


def rate(hits, rows):
    counts = np.array([hits, rows - hits])
    return (
        WeightedSample(counts, 1.0 * counts[:, None], 1.0 * counts[:, None, None])
        .rate(np.array([True, False]))
        .estimate
    )


@pytest.mark.parametrize("rows", [3, 10, 25, 60, 200])
def test_a_rate_is_covered_whatever_it_is(rows):
    ends, truths = (
        np.array([(one.low, one.high) for one in (rate(k, rows) for k in range(rows + 1))]),
        np.linspace(0, 1, 2001),
    )
    covers = (ends[:, :1] <= truths) & (truths <= ends[:, 1:])
    assert (stats.binom.pmf(np.arange(rows + 1)[:, None], rows, truths) * covers).sum(axis=0).min() >= 0.93


def test_the_ratio_of_two_groups_rates_is_covered():
    covered = []
    for hits in np.random.default_rng(0).binomial([40, 100], [0.3, 0.1], (400, 2)):
        found = _ratio(
            *(GroupFigures("", n, {"r": rate(k, n)}) for k, n in zip(hits, (40, 100), strict=True)), "r"
        )
        covered.append(found.low < 3 < found.high)
    assert 0.93 <= np.mean(covered) < 1


def test_paired_differences_are_covered():
    rng = np.random.default_rng(0)

    def differences(n_rows):
        a, b = rng.normal(size=(2, n_rows))
        outcome = ClassOutcome(Target("y", (0, 1), 1), 1 * (rng.logistic(size=n_rows) < a + b / 2 - 2))
        data = Dataset(Columns({}, n_rows), outcome)
        risks = (1 / (1 + np.exp(2 - score)) for score in (a.round().clip(-1, 2), (a + b) / 2))
        scored = [score_rows(data, Predictions(outcome.y, np.column_stack([1 - r, r]))) for r in risks]
        ours, theirs = map(measures_of(outcome).ranking, scored)
        return [scored[0].sample.difference(ours[key], theirs[key]) for key in ("auc", "ks")]

    truth, found = differences(100_000), [differences(500) for _ in range(200)]
    for exact, trials in zip(truth, zip(*found, strict=True), strict=True):
        assert 0.93 <= np.mean([one.low <= exact.value <= one.high for one in trials]) < 1


def two_classes(shares, risks):
    def draw(rng, n_rows):
        risk = rng.choice(risks, n_rows, p=shares)
        answers = np.column_stack([1 - risk, risk])
        return Truth(1 * (rng.random(n_rows) < risk)), Predictions(1 * (risk > 0.15), answers)

    return ClassOutcome(Target("y", (0, 1), 1)), draw, round(10 / np.dot(shares, risks))


def three_classes(rng, n_rows):
    answers = np.array([[0.8, 0.15, 0.05], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]])[
        rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    ]
    return Truth((answers.cumsum(axis=1)[:, :-1] < rng.random((n_rows, 1))).sum(axis=1)), Predictions(
        answers.argmax(axis=1), answers
    )


def skewed(rng, n_rows):
    mean = rng.choice([1.0, 2.0, 4.0], n_rows)
    return Truth(mean * rng.exponential(size=n_rows)), Predictions(mean)


def counts(rng, n_rows):
    mean, exposure = rng.choice([0.05, 0.1, 0.3], n_rows, p=[0.5, 0.3, 0.2]), rng.uniform(0.2, 1.8, n_rows)
    return Truth(1.0 * rng.poisson(mean * exposure), exposure=exposure), Predictions(mean)


def times(rng, n_rows):
    hazard, lost = rng.choice([0.05, 0.1, 0.5], n_rows, p=[0.5, 0.3, 0.2]), rng.uniform(0, 3, n_rows)
    event = rng.exponential(1 / hazard)
    return Truth(event < lost, duration=np.minimum(event, lost)), Predictions(1 - np.exp(-1.5 * hazard))


def visits(rng, n_rows):
    """Each patient's four visits agree."""
    truth, answers = two_classes([0.6, 0.4], [0.1, 0.4])[1](rng, n_rows // 4)
    patient = np.arange(n_rows // 4).repeat(4)
    return Truth(truth.y[patient], groups=patient), Predictions(
        answers.prediction[patient], answers.probabilities[patient]
    )


CASES = {
    "nearly all events in one leaf": two_classes([0.85, 0.15], [0.005, 0.3]),
    "a small, risky leaf": two_classes([0.97, 0.03], [0.05, 0.3]),
    "three classes": (ClassOutcome(Target("y", (0, 1, 2))), three_classes, 60),
    "skewed errors": (ValueOutcome(), skewed, 150),
    "counts": (RateOutcome(), counts, 90),
    "times": (SurvivalOutcome(horizon=1.5), times, 55),
    "repeat patients": (ClassOutcome(Target("y", (0, 1), 1)), visits, 200),
}


@pytest.mark.parametrize(("task", "draw", "n_rows"), CASES.values(), ids=CASES)
@pytest.mark.slow
def test_each_measure_is_covered_from_ten_events(task, draw, n_rows):
    rng, trials = np.random.default_rng(0), 200

    def figures(n_rows):
        rows, predictions = draw(rng, n_rows)
        outcome = replace(task, y=rows.y, exposure=rows.exposure, duration=rows.duration)
        data = Dataset(Columns({}, len(outcome)), outcome, groups=rows.groups)
        return {key: one.estimate for key, one in figures_of(score_rows(data, predictions)).items()}

    truth, found = figures(100_000), [figures(n_rows) for _ in range(trials)]
    covered = {
        key: np.mean(
            [one[key].low <= exact.value <= one[key].high for one in found if one[key].high is not None]
        )
        for key, exact in truth.items()
    }
    # One measure in 200 trials may fall three standard errors under 95%. Their mean may not.
    assert min(covered.values()) >= 0.9, covered
    assert 0.93 <= np.mean(list(covered.values())) <= 0.99, covered
