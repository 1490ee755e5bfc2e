"""A fit that comes to nothing names the real cause, and every kind of model gives the same warnings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import bitao
from bitao import BitaoError, BitaoWarning
from bitao.trainer import held_out_score

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=400).round(2)})
IS_BAD = (X.x + RNG.logistic(size=len(X)) > 1).astype(int)

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def test_a_scale_that_would_round_a_scorecard_to_nothing_is_refused():
    with pytest.raises(BitaoError, match="too fine a scale"):
        bitao.ScorecardRegressor(n_jobs=1).fit(X, 1.7e12 + 1000 * X.x)
    with pytest.raises(BitaoError, match="Raise points_to_double"):
        bitao.ScorecardClassifier(points_to_double=0.1, n_jobs=1).fit(X, IS_BAD)
    y = 1.7e9 + 1000 * X.x
    assert bitao.ScorecardRegressor(n_jobs=1).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 300}, {"monotonic_cst": {"x": -1}}])
def test_an_empty_scorecard_names_the_limit_that_may_have_emptied_it(limit):
    with pytest.warns(BitaoWarning, match=f"The cause may be {next(iter(limit))}"):
        bitao.ScorecardClassifier(**limit, n_jobs=1).fit(X, IS_BAD)


@pytest.mark.parametrize("kind", [bitao.BivariateSurvivalTree, bitao.SurvivalScorecard])
def test_a_horizon_that_few_rows_reach_draws_a_warning(kind):
    years = np.where(X.index < 3, 9.0, RNG.uniform(0.1, 1, len(X)))
    with pytest.warns(BitaoWarning, match="Only 3 rows reached the horizon"):
        kind(horizon=5, n_jobs=1).fit(X, (IS_BAD * (years < 1), years))


def test_a_code_among_numbered_classes_draws_a_warning():
    with pytest.warns(BitaoWarning, match="has -999 in 20 rows"):
        bitao.BivariateTreeClassifier(max_leaves=2, n_jobs=1).fit(X, IS_BAD.mask(X.index < 20, -999))


def test_a_code_among_the_durations_draws_a_warning():
    days = np.where(X.index < 20, 9999, RNG.integers(1, 900, len(X)))
    with pytest.warns(BitaoWarning, match="The duration is 9999 in 20 rows"):
        bitao.BivariateSurvivalTree(max_leaves=2, n_jobs=1).fit(X, (IS_BAD, days))


@pytest.mark.parametrize(
    ("estimator", "holdout", "message"),
    [(DummyClassifier(), None, "one of bitao's estimators"), (bitao.ScorecardClassifier(), "0.2", "a share")],
)
def test_a_held_out_score_names_a_wrong_argument(estimator, holdout, message):
    with pytest.raises(BitaoError, match=message):
        held_out_score(estimator, X, IS_BAD, holdout=holdout)
