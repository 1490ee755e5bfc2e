"""Trees of counts, amounts and times to an event."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import cross_val_score

from bitao import BitaoError, BivariateSurvivalTree, BivariateTreeRegressor
from bitao.explanation.effects import violations
from bitao.faces import loads
from bitao.model.storage.modelfile import dumps
from bitao.model.survival import kaplan_meier
from bitao.trainer import edit, refit, stability

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def policies(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "power": rng.uniform(40, 200, n_rows).round()})
    X["area"] = rng.choice(["town", "country", "island"], n_rows)
    rate = np.where(X.power - 2 * X.age > 40, 0.9, 0.2) * np.where(X.area == "town", 2, 1)
    return rng, X, rate, rng.uniform(0.05, 2, n_rows)


def claims(loss, seed=0):
    rng, X, rate, years = policies(seed)
    rate = rate if loss == "gamma" else rate * (X.area != "island").to_numpy()
    count = rng.poisson(rate * years)
    y = {"poisson": count, "tweedie": rng.gamma(2.0 * count, 0.5), "gamma": rng.gamma(2, rate * years / 2)}
    return X, y[loss], years, rate


def patients(seed, n_rows=3000):
    rng, X, rate, leaving = policies(seed, n_rows)
    time = rng.exponential(1 / rate)
    y = np.rec.fromarrays([time < 2 * leaving, np.minimum(time, 2 * leaving).round(2)], names="died,years")
    return X, y, -np.expm1(-rate)


@pytest.mark.parametrize("denoise", [False, True])
@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_rates_are_found_are_never_zero_and_add_up(loss, denoise):
    X, y, years, rate = claims(loss)
    tree = BivariateTreeRegressor(loss=loss, denoise=denoise, max_leaves=8, random_state=0)
    model = loads(dumps(tree.fit(X, y, exposure=years).model_))
    assert d2_tweedie_score(rate, model.predict(X), power=1) > 0.8
    assert model.predictions.prediction.min() > 0
    assert model.predict(X) @ years == pytest.approx(y.sum())
    by_leaf = pd.DataFrame({"y": y, "years": years}).groupby(model.apply(X)).sum()
    assert model.statistics.events[model.tree.leaf_nodes] == pytest.approx(by_leaf.y)
    assert model.statistics.exposure[model.tree.leaf_nodes] == pytest.approx(by_leaf.years)
    again = refit(model, X, y, exposure=years).model
    assert again.risks == pytest.approx(model.risks, rel=1e-9)


def test_the_unit_of_exposure_only_scales_the_rates_and_every_leaf_has_enough():
    X, y, years, _ = claims("poisson")
    tree = BivariateTreeRegressor(loss="poisson", alpha=0, max_leaves=200, denoise=False, algorithm="cart")
    by_day, by_year = (tree.fit(X, y, exposure=years * unit).model_ for unit in (256, 1))
    assert by_day.predict(X) * 256 == pytest.approx(by_year.predict(X))
    assert by_year.statistics.exposure.min() * y.sum() / years.sum() > 5


def test_directions_and_totals_hold_through_a_refit():
    (X, y, years, _), (later, later_y, later_years, _) = claims("poisson"), claims("poisson", 1)
    tree = BivariateTreeRegressor(
        loss="poisson", monotonic_cst={"age": 1}, alpha=0, max_leaves=12, random_state=0
    )
    model = tree.fit(X, y, exposure=years).model_
    new = refit(model, later, 2 * later_y, exposure=later_years).model
    assert violations(model) == violations(new) == []
    assert model.predict(X) @ years == pytest.approx(y.sum())
    assert new.predict(later) @ later_years == pytest.approx(2 * later_y.sum())
    with pytest.raises(BitaoError, match="give exposure"):
        refit(model, later, later_y)


@pytest.mark.parametrize(
    ("loss", "y", "years", "message"),
    [
        ("poisson", [1, -1, 0], None, "Row 2 has a negative 'claims'"),
        ("poisson", [1, 1, 0], [1, 1, -1], "Row 3 has a missing or negative 'years'"),
        ("poisson", [1, 1, 0], [1, np.nan, 1], "Row 2 has a missing or negative 'years'"),
        ("tweedie", [0, 1, 0], [0, 0, 1], "Row 2 has a 'claims' above 0, and no 'years'"),
        ("poisson", [0, 0, 0], None, "no events: no row has a 'claims'"),
        ("gamma", [1, 0, 2], None, "Row 2 has a 'claims' of 0"),
        ("poisson", [1, 1, 0], [1, 1], "2 values for 3 rows"),
        ("squared", [1, 1, 0], [1, 1, 1], "needs the poisson"),
    ],
)
def test_bad_counts_name_their_column_and_row(loss, y, years, message):
    exposure = None if years is None else pd.Series(years, name="years")
    with pytest.raises(BitaoError, match=message):
        BivariateTreeRegressor(loss=loss).fit(np.eye(3), pd.Series(y, name="claims"), exposure=exposure)


X, FOLLOWED, RISK = patients(0)


@pytest.fixture(scope="module")
def survival():
    return BivariateSurvivalTree(horizon=1, max_leaves=6, random_state=0).fit(X, FOLLOWED)


def test_a_survival_tree_finds_the_risk_by_the_horizon_despite_censoring(survival):
    model = loads(dumps(survival.model_))
    assert model.target.name == "died"
    assert np.abs(model.predict(X) - RISK).mean() < 0.04
    curves, reached = model.statistics.survival, model.apply(X)
    for leaf, node in enumerate(model.tree.leaf_nodes):
        own = FOLLOWED[reached == leaf]
        expected = kaplan_meier(own.years, own.died, np.ones(len(own)), curves.times)
        assert np.array(curves.curve(node)) == pytest.approx(np.array(expected))
        assert curves.risk(node).low <= model.predictions.prediction[leaf] <= curves.risk(node).high
    assert refit(model, X, FOLLOWED).changed == 0


def test_it_is_scored_by_its_concordance(survival):
    reference = pytest.importorskip("sksurv.metrics").concordance_index_censored
    expected = reference(FOLLOWED.died, FOLLOWED.years, survival.predict(X))[0]
    assert survival.score(X, FOLLOWED) == pytest.approx(expected)
    quick = BivariateSurvivalTree(max_leaves=4, alpha=0, denoise=False)
    assert cross_val_score(quick, X, FOLLOWED, cv=2).min() > 0.65
    assert all(0 < step.model.predict(X).max() < 1 for step in quick.path(X[:500], FOLLOWED[:500]))
    assert stability(quick, X[:500], FOLLOWED[:500], n_resamples=2).measure == "c_index"


def test_a_leaf_with_too_little_follow_up_says_so():
    X, y, _ = patients(1, 1500)
    short = (X.area == "town").to_numpy() & (y.years > 0.5)
    y.died[short], y.years[short] = False, 0.5
    model = BivariateSurvivalTree(horizon=1, max_leaves=1).fit(X, y).model_
    model = edit(model, X, y, split={0: "area = town"}).model
    assert sorted(model.statistics.survival.enough[1:]) == [False, True]
    assert str(model.rules()).count("too little follow-up") == 1


def test_a_refit_renews_the_curves(survival):
    later, y, risk = patients(2)
    y.years /= 2
    new = refit(survival, later, y).model
    assert np.abs(new.predict(later) - (1 - (1 - risk) ** 2)).mean() < 0.05
    assert new.statistics.survival.events[0] == y.died.sum()


@pytest.mark.parametrize(
    ("died", "years", "horizon", "message"),
    [
        ([1, 0, 1], [1, 5, 2], 6, "horizon of 6 is past all follow-up.*'years' is 5, in row 2"),
        ([0, 0, 0], [1, 5, 2], 1, "no events: no row has a 'died'"),
        ([1, 0, 1], [1, 5, -2], 1, "Row 3 has a missing or negative time in 'years'"),
        ([1, 0, 1], [1, 5, 2], 0, "horizon must be a time above 0"),
    ],
)
def test_bad_follow_up_names_its_column_and_row(died, years, horizon, message):
    with pytest.raises(BitaoError, match=message):
        BivariateSurvivalTree(horizon=horizon).fit(np.eye(3), pd.DataFrame({"died": died, "years": years}))
