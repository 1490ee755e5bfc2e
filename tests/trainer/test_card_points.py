"""Bins as trees, and the points that are fitted to given trees."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from bitao.data.outcome import SurvivalOutcome
from bitao.faces import face_of, loads
from bitao.model.bin_trees import chain, level_groups, ranges, ratio_ranges, with_missing_bin
from bitao.model.links import HazardLink, OddsLink, RateLink, RiskLink
from bitao.model.schema import Feature, Schema
from bitao.model.statistics import Totals, summarise_column
from bitao.model.storage.modelfile import dumps
from bitao.model.target import Target
from bitao.model.tree import leaves_in
from bitao.trainer.losses import LOSSES
from bitao.trainer.scorecard.fitting import PointsRules, counted, fit_points
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.tuning import scorecard as tuning
from tests.support.trees import random_scorecard

N = 6000
SCHEMA = Schema(
    (Feature("months", special_numbers=(-7.0, 0.0)), Feature("job", ("a", "b", "c")), *map(Feature, "xy"))
)
TREES = (
    with_missing_bin([0], ranges(SCHEMA, 0, [-2, 6])),
    with_missing_bin([1], chain(level_groups(1, [[1], [0, 2]], takes_unseen=1))),
    with_missing_bin([2, 3], ratio_ranges(2, 3, [0.5, 1.5], (10, 10))),
)
TWO = Target("bad", (0, 1), 1)
rng = np.random.default_rng(0)
ENCODED = np.column_stack([rng.integers(-9, 14, N), rng.integers(0, 3, N), *rng.uniform(1, 9, (2, N))])
ENCODED[rng.random((N, 4)) < [0.05, 0, 0.05, 0.05]] = np.nan
MONTHS, JOB, RATIO = ENCODED[:, 0], ENCODED[:, 1], ENCODED[:, 2] / ENCODED[:, 3]
SCORE = (MONTHS >= 6) + 2.0 * (MONTHS == -7) + 2 * np.isnan(MONTHS) - (JOB == 1) - 1.5
SCORE += np.nan_to_num(np.clip(RATIO, 0, 2) - 1.1)
Y, LEAVES = (rng.random(N) < expit(SCORE)).astype(int), leaves_in(TREES, ENCODED)
ROWS = {name: ENCODED[:, at] for at, name in enumerate(SCHEMA.names)} | {
    "job": np.array([*"abc"])[JOB.astype(int)]
}


def fitted(y=Y, loss="log", exposure=None, follow_up=None, typed=None, **rules):
    target = TWO if loss == "log" else Target()
    totals = Totals.of_rows(target, y, np.ones(N), exposure, loss)
    times = (follow_up.duration, follow_up.horizon) if follow_up else ()
    observed = Observed.of(LOSSES[loss], totals, target, *times)
    card = fit_points(TREES, LEAVES, observed, PointsRules(SCHEMA, **rules), typed=typed)
    columns = tuple(map(summarise_column, SCHEMA, ENCODED.T))
    return loads(dumps(counted(card, SCHEMA, target, columns, LEAVES, totals, follow_up)))


def points_of(card):
    return {one.text: one.points for characteristic in card.characteristics for one in characteristic.bins}


def test_each_special_code_and_missing_has_a_bin():
    card = fitted()
    assert [one.name for one in card.characteristics] == ["months", "job", "x / y"]
    assert list(points_of(card)) == [
        *("months < -2", "-2 <= months < 6", "months >= 6", "months = -7", "months = 0", "months is missing"),
        *("job = b", "job != b", "job is missing"),
        *("x / y < 0.5", "0.5 <= x / y < 1.5", "x / y >= 1.5", "x or y is missing"),
    ]
    low, *_, special, _, _ = card.characteristics[0].bins
    assert low.rows == ((MONTHS < -2) & (MONTHS != -7)).sum()
    assert special.rate == pytest.approx(Y[MONTHS == -7].mean())
    assert card.characteristics[1].bins[-1].rate is None
    shares = np.array(
        [[(Y[rows] == k).sum() / (k == Y).sum() for k in (0, 1)] for rows in (JOB == 1, JOB != 1)]
    )
    expected = (shares[:, 0] - shares[:, 1]) @ np.log(shares[:, 0] / shares[:, 1])
    assert card.characteristics[1].information_value == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_any_sum_of_trees_is_a_list_of_characteristics(seed):
    card = face_of(random_scorecard(seed, n_trees=9))
    assert len({one.name for one in card.characteristics}) == 9
    for one, points in zip(card.characteristics, card.leaf_values, strict=True):
        assert sum(own.rows for own in one.bins) == 1000
        assert [one.bins[place].points for place in one.bin_of_leaf] == points.tolist()
        assert one.points_range == (points.min(), points.max())


def test_contributions_add_up_to_the_total():
    card = fitted()
    parts = card.contributions(ROWS)
    assert (parts.sum(axis=1) + card.base == card.points(ROWS)).all()
    assert set(parts[MONTHS == -7, 0]) == {points_of(card)["months = -7"]}


def test_missing_is_neutral_without_clear_evidence():
    learned, never = points_of(fitted()), points_of(fitted(learn_missing=False))
    assert learned["months is missing"] < -30
    assert learned["x or y is missing"] == learned["job is missing"] == never["months is missing"] == 0
    assert never["months = -7"] < -30


def test_a_direction_leaves_special_codes_free():
    points = points_of(fitted(directions={0: -1}))
    assert points["months < -2"] == points["-2 <= months < 6"] == points["months >= 6"]
    assert points["months = -7"] < points["months < -2"] - 30


def test_points_are_those_of_a_regression_on_the_bins(monkeypatch):
    monkeypatch.setattr(tuning, "BIN_DEVIATION", 100)
    monkeypatch.setattr(tuning, "CLEAR_APART", 0)
    card = fitted(scale=OddsLink(points_to_double=1000))
    parts = zip(card.characteristics, LEAVES.T, strict=True)
    design = np.hstack([np.eye(len(one.bins))[one.bin_of_leaf[leaves]] for one, leaves in parts])
    logistic = LogisticRegression(C=1e5, solver="newton-cholesky", tol=1e-9).fit(design, Y)
    assert card.predict_proba(ROWS) == pytest.approx(logistic.predict_proba(design), abs=1e-3)

    exposure = np.random.default_rng(1).uniform(0.1, 2, N)
    claims = np.random.default_rng(2).poisson(np.exp(SCORE) * exposure) * 1.0
    card = fitted(claims, "poisson", exposure)
    poisson = PoissonRegressor(alpha=1e-8, solver="newton-cholesky").fit(design, claims / exposure, exposure)
    assert isinstance(card.link, RateLink)
    assert card.predict(ROWS) == pytest.approx(poisson.predict(design), rel=0.02)
    assert card.predict(ROWS) @ exposure == pytest.approx(claims.sum(), rel=1e-4)


def test_a_survival_card_gives_the_risk_by_the_horizon():
    death, leaving = np.random.default_rng(3).exponential([np.exp(-SCORE), np.full(N, 4)])
    is_event = death < leaving
    outcome = SurvivalOutcome(y=is_event, duration=np.minimum(death, leaving), horizon=2.0)
    card = fitted(is_event * 1.0, "survival", follow_up=outcome)
    assert isinstance(card.link, HazardLink)
    assert np.abs(card.predict(ROWS) + np.expm1(-2 * np.exp(SCORE))).mean() < 0.05
    assert card.characteristics[1].bins[0].rate == pytest.approx((death[JOB == 1] < 2).mean(), abs=0.02)


def test_typed_points_stay_and_the_rest_make_up_for_them():
    typed = [np.full(tree.n_leaves, np.nan) for tree in TREES]
    typed[1][1], typed[2][:] = 100, [3, 3, 9, 5, 1]
    card, free = fitted(typed=typed), points_of(fitted())
    points = points_of(card)
    assert card.leaf_values[2].tolist() == [3, 3, 9, 5, 1]
    assert points["job = b"] == 100
    assert points["job != b"] == pytest.approx(100 + free["job != b"] - free["job = b"], abs=3)
    assert card.predict_proba(ROWS)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.005)


@pytest.mark.parametrize("budget", [1, 4, 20])
def test_few_points_rise_with_risk_from_zero(budget):
    card = fitted(max_points=budget)
    assert isinstance(card.link, RiskLink)
    assert card.totals.start == 0 < card.totals[-1] <= budget
    assert (np.diff(card.risks) > 0).all()
    assert card.predict_proba(ROWS)[:, 1].mean() == pytest.approx(Y.mean(), abs=1e-5)
