import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from bitao import (
    BitaoError,
    BitaoWarning,
    BivariateTreeClassifier,
    ScorecardClassifier,
    ScorecardRegressor,
    SurvivalScorecard,
)
from bitao.explanation.effects import violations
from bitao.faces import loads
from bitao.model.storage.modelfile import dumps
from bitao.trainer import refit
from bitao.trainer.tuning import scorecard as tuning

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def loans(seed, n_rows=2000, shift=0.0):
    """Many small effects, one of them of a level and one with missing values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(50, 12, (n_rows, 6)).round(1).clip(1), columns=["income", "debt", *"abcd"])
    X["job"] = rng.choice(["fixed", "freelance", "none"], n_rows)
    score = (X.debt - X.income + X.a / 2 - X.b / 2 + X.c / 2 - 25) / 16 + (X.job == "none") - 1.5 + shift
    X.loc[rng.random(n_rows) < 0.05, "a"] = np.nan
    return X, labels(score, rng), score.to_numpy()


def labels(score, rng=None):
    return np.where((rng or np.random.default_rng(5)).random(len(score)) < expit(score), "bad", "good")


X, Y, SCORE = loans(0)
NEW_X, NEW_Y, NEW_SCORE = loans(1, 20_000)


def card_of(y=Y, sample_weight=None, X=X, **options):
    options = {"pos_label": "bad", "random_state": 0, "n_jobs": 1} | options
    return ScorecardClassifier(**options).fit(X, y, sample_weight).model_


def by_name(card):
    return {one.name: one for one in card.characteristics}


def pairs_of(card):
    return [one for one in card.characteristics if len(one.features) == 2]


def ordinary_points(characteristic):
    return [one.points for one in characteristic.bins if one.is_ordinary]


@pytest.fixture(scope="module")
def card():
    return card_of()


def test_it_adds_up_small_effects_better_than_a_tree(card):
    tree = BivariateTreeClassifier(max_leaves=16, random_state=0).fit(X, Y)
    ours, trees, best = (
        roc_auc_score(NEW_Y == "bad", risk)
        for risk in (-card.points(NEW_X), tree.predict_proba(NEW_X)[:, 0], NEW_SCORE)
    )
    assert trees < ours > best - 0.015
    assert card.predict_proba(X)[:, 0].mean() == pytest.approx((Y == "bad").mean(), abs=0.005)
    assert pickle.loads(pickle.dumps(card)).fingerprint == card.fingerprint


def test_its_bins_are_large_and_do_not_zigzag(card):
    assert by_name(card).keys() - {"d"} == {"income", "debt", "a", "b", "c", "job"}
    for name, one in by_name(card).items():
        *ordinary, missing = one.bins
        assert min(own.rows for own in ordinary) >= 30
        assert (missing.text, missing.points) == (f"{name} is missing", 0)
        assert len(set(np.sign(np.diff(ordinary_points(one))))) == 1


def test_a_steep_slope_is_not_cut_into_slivers_but_a_narrow_peak_is_kept(monkeypatch):
    x = np.random.default_rng(0).integers(0, 100, 6000)

    def thinnest(score):
        (one,) = card_of(labels(score), X=pd.DataFrame({"x": x})).characteristics
        return min(own.rows for own in one.bins if own.is_ordinary) / len(x)

    slope, peak = 3 * expit((x - 50) / 4) - 2, 3.0 * (x // 3 == 20) - 2
    assert thinnest(slope) >= 0.04 > thinnest(peak)
    monkeypatch.setattr(tuning, "THIN_BINS", 0)
    assert thinnest(slope) < 0.04


def test_a_clear_trough_is_kept():
    points = ordinary_points(by_name(card_of(labels(SCORE + ((X.d - 50) / 12) ** 2)))["d"])
    assert points[0] + 20 < max(points) > points[-1] + 20


def test_points_run_against_their_own_event_rates_only_on_clear_evidence(monkeypatch):
    # It rises with debt, and so with risk; but beside debt, more of it is safer.
    rows = X.assign(d=X.debt + (X.d - 50) / 2)
    slight, strong = (labels(SCORE - (X.d - 50) / scale) for scale in (40, 12))
    assert "d" not in by_name(card_of(slight, X=rows))
    kept = by_name(card_of(strong, X=rows))["d"].bins[:-1]
    assert kept[0].points < kept[-1].points
    assert kept[0].rate < kept[-1].rate
    notes = (" ".join(card_of(y, X=rows).rules().notes()) for y in (strong, slight))
    assert ["The points of d run against" in text for text in notes] == [True, False]
    monkeypatch.setattr(tuning, "CLEAR_REVERSAL", 0)
    assert "d" in by_name(card_of(slight, X=rows))


@pytest.mark.parametrize("event", ["bad", "good"])
def test_points_are_on_the_lenders_scale(event):
    card = card_of(pos_label=event, base_score=300, base_odds=4, points_to_double=50)
    risk = card.predict_proba(X)[:, card.classes.index(event)]
    assert (1 - risk) / risk == pytest.approx(4 * 2 ** ((card.points(X) - 300) / 50))
    assert risk.mean() == pytest.approx((event == Y).mean(), abs=0.005)
    assert roc_auc_score(event == Y, risk) > 0.75


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_a_sum_of_steps_is_found_with_no_spare_bin(unit):
    y = 10 + 3 * (X.income < 44.3) - 2 * (X.job == "none") + 4 * (X.debt >= 60)
    card = ScorecardRegressor(random_state=0).fit(X, y * unit).model_
    assert card.n_tests == 3
    assert card.predict(X) / unit == pytest.approx(y, abs=0.11)
    assert f"{card.link.step:e}"[:8] in ("1.000000", "2.000000", "5.000000")


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_characteristic(seed):
    rng = np.random.default_rng(seed)
    assert not card_of(rng.permutation(Y)).characteristics
    assert not ScorecardRegressor(random_state=0).fit(X, rng.normal(size=len(X))).model_.characteristics


def test_a_constant_target_is_its_own_prediction():
    with pytest.warns(BitaoWarning, match="No column did better than chance"):
        card = ScorecardRegressor().fit(X, np.full(len(X), 12.5)).model_
    assert loads(dumps(card)).predict(X[:2]).tolist() == [12.5, 12.5]


def test_a_copy_of_a_column_is_left_out():
    card = card_of(X=X.assign(again=X.income * 2))
    assert len({"income", "again"} & set(card.used_features)) == 1


def test_effects_that_only_add_get_no_pair():
    assert not any(pairs_of(card_of(y, X=X)) for X, y, _ in map(loans, range(2, 7)))


@pytest.mark.parametrize("seed", range(3))
def test_many_levels_are_not_sorted_into_a_pair_by_chance(seed):
    rng = np.random.default_rng(seed)
    town = rng.integers(0, 60, 6000)
    rows = NEW_X[:6000].assign(town=np.char.add("t", town.astype(str)))
    assert not pairs_of(card_of(labels(NEW_SCORE[:6000] + rng.normal(0, 0.5, 60)[town], rng), X=rows))


RATIO = labels(2.5 * (X.debt / X.income > 1.2) + (X.b - 50) / 20 - 2)
CASES = labels(np.where(X.job == "none", 1, -1) * (X.d - 50) / 12 + (X.b - 50) / 20)


def test_a_true_ratio_or_interaction_is_found():
    (ratio,), (pair,) = pairs_of(card_of(RATIO)), pairs_of(card_of(CASES))
    assert ratio.is_ratio
    assert set(ratio.features) == {"debt", "income"}
    assert pair.name == "job & d"


def test_a_short_card_has_room_for_two_true_ratios():
    y = labels(3.0 * (X.debt / X.income > 1.2) + 3 * (X.c / X.d > 1.2) - 3)
    assert len(pairs_of(card_of(y, max_characteristics=4))) == 2


def test_pairs_obey_the_choices():
    for options in ({"bivariate_cost": 1e9}, {"pairs": []}, {"unpaired": ["debt", "d"]}):
        assert not pairs_of(card_of(RATIO, **options)) + pairs_of(card_of(CASES, **options))
    assert not pairs_of(card_of(CASES, pair_levels=False)) + pairs_of(card_of(CASES, max_depth=1))
    assert [one.name for one in pairs_of(card_of(RATIO, pairs=[], ratios=[("debt", "income")]))] == [
        "debt / income"
    ]


def test_a_short_score_has_ratios_but_other_pairs_only_if_asked():
    assert pairs_of(card_of(RATIO, max_points=20))
    assert not pairs_of(card_of(CASES, max_points=20))
    assert pairs_of(card_of(CASES, max_points=20, pairs=[("job", "d")]))


def test_a_column_is_in_at_most_two_characteristics():
    y = (X.d - 50) * ((X.job == "none") + np.sign(X.b - 50) + np.sign(X.c - 50) + 2)
    card = ScorecardRegressor(random_state=0).fit(X, y).model_
    assert sum("d" in one.features for one in card.characteristics) == 2


def test_the_modeller_sets_the_size_and_requires_a_column():
    card = card_of(max_characteristics=3, required_features=["d"])
    assert by_name(card).keys() == {"income", "debt", "d"}
    assert [card_of(max_tests=most).n_tests for most in (1, 6, 15)] == [1, 6, 15]
    assert (
        min(own.rows for one in card_of(min_samples_leaf=400).characteristics for own in one.bins[:-1]) >= 400
    )


def test_missing_is_evidence_only_where_that_is_clear():
    few = X.assign(c=X.c.mask((np.arange(len(X)) < 25) & (Y == "bad")))
    assert few.c.isna().sum() < 10
    assert by_name(card_of(X=few))["c"].bins[-1].points == 0
    telling = labels(SCORE + 2 * X.a.isna())
    assert by_name(card_of(telling))["a"].bins[-1].points < -30
    never = card_of(telling, learn_missing=False)
    assert [by_name(one)["a"].bins[-1].points for one in (never, refit(never, X, telling).model)] == [0, 0]


def test_a_neutral_missing_value_is_no_reason(card):
    assert card.reasons([dict.fromkeys(X)], 4) == [[]]


def test_special_codes_are_bins_outside_the_direction():
    code = np.random.default_rng(0).choice([np.nan, -7, 999], len(X), p=[0.8, 0.1, 0.1])
    y = labels(np.select([code == -7, code == 999], [1, -4], SCORE))
    coded = X.assign(debt=np.where(np.isnan(code), X.debt, code))
    card = loads(
        dumps(card_of(y, X=coded, special_values={"debt": [-7, -8, 999]}, monotonic_cst={"debt": 1}))
    )
    for one in (card, refit(card, coded, y).model):
        points = {own.text: own.points for own in by_name(one)["debt"].bins}
        assert points["debt = -7"] < -40 < points["debt = -8"] == 0 < 40 < points["debt = 999"]
        assert (np.diff(ordinary_points(by_name(one)["debt"])) < 0).all()
        assert not violations(one)


@pytest.mark.parametrize("way", [1, -1])
def test_ordered_levels_can_be_held_monotone(way):
    order = ["fixed", "none", "freelance"]
    card = card_of(ordinal_features={"job": order}, monotonic_cst={"job": way}, required_features=["job"])
    for one in (loads(dumps(card)), refit(card, NEW_X, NEW_Y).model):
        points = one.points(pd.concat([X[:1].assign(job=level) for level in order]))
        assert (np.diff(points) * way <= 0).all()
        assert np.ptp(points) > 5
        assert not violations(one)


@pytest.mark.parametrize("seed", range(4))
def test_directions_hold_after_training_and_refitting(seed):
    rng = np.random.default_rng(seed)
    # Random directions, so that the data often pulls the other way.
    ways = {
        name: int(rng.choice([-1, 1])) for name in rng.choice(["income", "debt", "a", "d"], 3, False).tolist()
    }
    later = loans(seed + 9, 150)
    if seed % 2:
        y = SCORE + 3 * (X.debt > X.income) + (X.job == "none") * (X.d - 50) / 5
        card, y = ScorecardRegressor(monotonic_cst=ways, random_state=0).fit(X, y).model_, -later[2]
    else:
        card, y = card_of(monotonic_cst=ways, pos_label=("bad", "good")[seed // 2]), later[1]
    for one in (card, refit(card, later[0], y).model):
        for name, way in ways.items():
            moved = [X[:300].assign(**{name: value}) for value in np.linspace(-10, 100, 45)]
            points = one.points(pd.concat(moved)).reshape(45, -1)
            assert (np.diff(points, axis=0) * way * one.link.risk_sign >= 0).all()


def test_twenty_points_are_nearly_as_good_as_many(card):
    small = card_of(max_points=20)
    assert small.totals.start == 0 < small.totals[-1] <= 20
    assert all(
        one.points_range[0] == 0 and np.diff(ordinary_points(one)).all() for one in small.characteristics
    )
    assert small.predict_proba(X)[:, 0].mean() == pytest.approx((Y == "bad").mean(), abs=1e-5)
    few, many = (roc_auc_score(NEW_Y == "bad", one.predict_proba(NEW_X)[:, 0]) for one in (small, card))
    assert few > many - 0.01
    assert refit(small, NEW_X, NEW_Y).model.totals[-1] <= 20


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_card_of_rates_predicts_what_was_seen(loss):
    rng = np.random.default_rng(0)
    years = pd.Series(rng.uniform(0.1, 2, len(X)), name="years")
    claims = rng.poisson(np.exp(SCORE / 2) * years)
    card = loads(dumps(ScorecardRegressor(loss=loss, random_state=0).fit(X, claims, exposure=years).model_))
    assert card.predict(X) @ years == pytest.approx(claims.sum(), rel=1e-4)
    assert np.corrcoef(np.log(card.predict(NEW_X)), NEW_SCORE)[0, 1] > 0.9
    doubled = refit(card, X, 2 * claims, exposure=years).model
    assert doubled.predict(X) @ years == pytest.approx(2 * claims.sum(), rel=1e-4)


@pytest.mark.parametrize("max_points", [None, 15])
def test_a_survival_card_gives_the_risk_by_the_horizon(max_points):
    death, leaving = np.random.default_rng(0).exponential([np.exp(-SCORE / 2), np.full(len(X), 4)])
    y = death < leaving, np.minimum(death, leaving)
    estimator = SurvivalScorecard(horizon=2, max_points=max_points, random_state=0).fit(X, y)
    card, true = pickle.loads(pickle.dumps(estimator)).model_, -np.expm1(-2 * np.exp(NEW_SCORE / 2))
    for one in (card, refit(card, X, y).model):
        assert np.abs(one.predict(NEW_X) - true).mean() < 0.07
    assert estimator.score(X, y) > 0.66


def test_a_required_sensitivity_holds_on_new_rows():
    card = card_of(min_sensitivity=0.8, cv=3)
    assert 0.78 < (card.predict(NEW_X)[NEW_Y == "bad"] == "bad").mean() < 0.88
    assert card.history.training.cutoff.sensitivity >= 0.8
    fixed = card_of(cutoff=0.1, max_tests=2, cv=2, denoise=False)
    assert (fixed.predict(X) == "bad").tolist() == (fixed.predict_proba(X)[:, 0] >= 0.1).tolist()


def test_weights_are_repeats_and_neither_threads_nor_order_change_anything(card):
    repeats = np.random.default_rng(0).integers(0, 3, len(X))
    repeated = card_of(Y.repeat(repeats), X=X.loc[X.index.repeat(repeats)])
    assert card_of(sample_weight=repeats).points(X).tolist() == repeated.points(X).tolist()
    assert dumps(card) == dumps(card_of(n_jobs=2))
    assert card_of(Y[::-1], X=X[::-1]).points(X).tolist() == card.points(X).tolist()


def test_the_weights_of_a_drawn_sample_are_no_evidence():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 12))).add_prefix("noise")
    estimator = ScorecardClassifier(pos_label="bad", random_state=0, n_jobs=1)
    weight = np.where(np.arange(len(X)) % 2, 30, 1)
    data = estimator.dataset(pd.concat([X, noise], axis=1), Y, weight)
    as_repeats, as_drawn = (
        len(set(noise) & set(estimator.fit_dataset(one).model_.used_features))
        for one in (data, replace(data, is_drawn=True))
    )
    assert as_repeats > 3 > as_drawn


def test_a_long_table_is_sampled_and_a_wide_one_screened(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 1500)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(8000, 40))).add_prefix("noise")
    card = card_of(NEW_Y[:8000], X=pd.concat([noise, NEW_X[:8000]], axis=1), max_characteristics=6)
    assert card.statistics.rows[0] == 8000
    assert set(card.used_features) <= set(X)
    assert roc_auc_score(Y == "bad", -card.points(X)) > roc_auc_score(Y == "bad", SCORE) - 0.02


def test_a_refit_keeps_the_bins_and_renews_the_points(card):
    later, y, _ = loans(2, 6000, shift=1.0)
    revision = refit(card, later, y, cutoff=0.3)
    new = loads(dumps(revision.model))
    assert [tree.nodes for tree in new.trees] == [tree.nodes for tree in card.trees]
    assert new.predict_proba(later)[:, 0].mean() == pytest.approx((y == "bad").mean(), abs=0.005)
    was, now = (by_name(one)["job"].bins[0] for one in (card, new))
    assert (f"{was.points} to {now.points} for {was.text}" in str(revision)) == (was.points != now.points)
    assert f"The start goes from {card.base} to {new.base}." in revision.changes
    assert revision.changed == (new.predict(later) != card.predict(later)).sum() > 0
    assert (new.history.parent, new.statistics.rows[0]) == (card.fingerprint, 6000)
    assert np.corrcoef(refit(card, X, Y).model.points(X), card.points(X))[0, 1] > 0.98


def test_a_refit_turns_the_points_round_only_on_clear_evidence(card):
    later, y, _ = loans(3, 400)
    assert (np.diff(ordinary_points(by_name(refit(card, later, y).model)["debt"])) <= 0).all()
    points = ordinary_points(by_name(refit(card, later.assign(debt=100 - later.debt), y).model)["debt"])
    assert points[-1] > points[0] + 30


def test_a_prior_recovers_the_population_from_a_case_control_sample(card):
    sample = np.repeat(np.arange(len(NEW_Y)), np.where(NEW_Y == "bad", 4, 1))
    corrected = refit(card, NEW_X.iloc[sample], NEW_Y[sample], prior=(NEW_Y == "bad").mean()).model
    assert np.abs(corrected.points(X) - refit(card, NEW_X, NEW_Y).model.points(X)).mean() < 2


def test_what_cannot_be_done_is_said():
    for attempt, message in [
        (lambda: card_of(np.digitize(SCORE, [-2, 0]), pos_label=None), "has 3 classes"),
        (lambda: card_of(max_tests=0), "max_tests must be a whole number from 1"),
        (lambda: card_of(base_odds=-1), "base_odds must be"),
        (lambda: card_of(points_to_double=10_000), "Lower points_to_double"),
        (lambda: card_of(max_points=20, base_score=500), "leave out base_score"),
        (lambda: card_of(required_features=["incom"]), "'incom', which is not there.*income"),
        (
            lambda: card_of(required_features=["a", "b"], max_characteristics=1),
            "more than max_characteristics",
        ),
        (lambda: card_of(special_values={"job": [1]}), "only a number can have special codes"),
        (lambda: card_of(special_values={"a": ["x"]}), "special code of 'a': expected a number"),
        (lambda: card_of(special_values={"a": [1]}, missing_values={"a": [1]}), "both special and missing"),
        (lambda: card_of(monotonic_cst={"job": 1}), "order of its levels"),
    ]:
        with pytest.raises(BitaoError, match=message):
            attempt()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [ScorecardClassifier, ScorecardRegressor])
def test_it_is_a_scikit_learn_estimator(kind):
    check_estimator(kind(n_jobs=1))
