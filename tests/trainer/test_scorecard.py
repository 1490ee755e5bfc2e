import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from bitao import BitaoError, BitaoWarning, BivariateTreeClassifier, ScorecardClassifier, ScorecardRegressor
from bitao.faces import loads
from bitao.model.splits import Line
from bitao.model.storage.modelfile import dumps
from bitao.model.tree import leaves_in
from bitao.trainer import edit, refit
from bitao.trainer.losses import LOSSES
from bitao.trainer.scorecard.points import fit_effects
from bitao.trainer.tuning import scorecard as tuning

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def loans(seed, n_rows=2000, shift=0.0):
    """Many small effects, one of them of a level and one with gaps."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(50, 12, (n_rows, 6)).round(1), columns=["income", "debt", *"abcd"])
    X["job"] = rng.choice(["fixed", "freelance", "none"], n_rows)
    score = (X.debt - X.income + X.a / 2 - X.b / 2 + X.c / 2 - 25) / 16 + (X.job == "none") - 1.5 + shift
    X.loc[rng.random(n_rows) < 0.05, "a"] = np.nan
    return X, np.where(rng.random(n_rows) < expit(score), "bad", "good"), score.to_numpy()


X, Y, SCORE = loans(0)
NEW_X, NEW_Y, NEW_SCORE = loans(1, 20_000)


def card_of(y=Y, sample_weight=None, **options):
    options = {"pos_label": "bad", "random_state": 0, "max_tests": 6, "n_jobs": 1} | options
    return ScorecardClassifier(**options).fit(X, y, sample_weight).model_


def tests_of(card):
    return [tree.nodes[node] for tree in card.trees for node in tree.decision_nodes]


tests_of.__test__ = False


@pytest.fixture(scope="module")
def card():
    return card_of(max_tests=15)


def test_it_adds_up_small_effects_better_than_a_tree_of_as_many_tests(card):
    tree = BivariateTreeClassifier(max_leaves=16, random_state=0).fit(X, Y)
    ours, trees, best = (
        roc_auc_score(NEW_Y == "bad", risk)
        for risk in (-card.points(NEW_X), tree.predict_proba(NEW_X)[:, 0], NEW_SCORE)
    )
    assert len(card.trees) > 3
    assert card.n_tests <= 15
    assert trees < ours > best - 0.025
    assert card.predict_proba(X)[:, 0].mean() == pytest.approx((Y == "bad").mean(), abs=0.005)
    assert pickle.loads(pickle.dumps(card)).fingerprint == card.fingerprint


def test_the_printed_points_are_the_model(card):
    table, leaves = card.rules(), card.apply(X)
    total = np.full(len(X), table.start)
    for line in table:
        tree = card.trees[line.tree]
        total += line.points * np.isin(leaves[:, line.tree], tree.leaf_number[tree.subtree(line.node)])
    assert total.tolist() == card.points(X).tolist()
    assert table.start == card.base


@pytest.mark.parametrize("event", ["bad", "good"])
def test_points_are_on_the_lenders_scale(event):
    card = card_of(pos_label=event, base_score=300, base_odds=4, points_to_double=50)
    risk = card.predict_proba(X)[:, card.classes.index(event)]
    assert (1 - risk) / risk == pytest.approx(4 * 2 ** ((card.points(X) - 300) / 50))
    assert risk.mean() == pytest.approx((event == Y).mean(), abs=0.005)
    assert roc_auc_score(event == Y, risk) > 0.75


def test_leaf_values_are_those_of_a_logistic_regression_on_the_leaves(card, monkeypatch):
    monkeypatch.setattr(tuning, "RIDGE", 1e-9)
    leaves, ones = leaves_in(card.trees, card.encode(NEW_X)), np.ones(len(NEW_Y))
    effects = fit_effects(
        LOSSES["log"], card.trees, card.schema, {}, leaves, (NEW_Y == "bad") * 1.0, ones, ones
    )
    design = pd.get_dummies(pd.DataFrame(leaves).astype(str), drop_first=True)
    reference = LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-9).fit(design, NEW_Y == "bad")
    ours = sum(values[reached] for values, reached in zip(effects.values, leaves.T, strict=True))
    assert np.ptp(ours - reference.decision_function(design)) < 1e-3


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_a_sum_of_steps_is_found_with_no_spare_test(unit):
    y = 10 + 3 * (X.income < 45) - 2 * (X.job == "none") + (X.debt >= 60) * (4 + 5 * (X.d < 50))
    card = ScorecardRegressor(random_state=0).fit(X, y * unit).model_
    assert card.n_tests == 4
    assert card.predict(X) / unit == pytest.approx(y, abs=0.11)
    assert f"{card.link.step:e}"[:8] in ("1.000000", "2.000000", "5.000000")


@pytest.mark.parametrize("seed", range(2))
def test_noise_gets_hardly_any_test(seed):
    rng = np.random.default_rng(seed)
    assert card_of(rng.permutation(Y), max_tests=15).n_tests <= 1
    assert ScorecardRegressor(random_state=0).fit(X, rng.normal(size=len(X))).model_.n_tests <= 1


def test_a_constant_target_is_its_own_answer():
    with pytest.warns(BitaoWarning, match="No test did better than luck"):
        card = ScorecardRegressor().fit(X, np.full(len(X), 12.5)).model_
    assert loads(dumps(card)).predict(X[:2]).tolist() == [12.5, 12.5]


def test_no_two_tests_say_nearly_the_same_thing():
    twins = X.assign(again=X.income + np.random.default_rng(0).normal(0, 0.2, len(X)))
    card = (
        ScorecardRegressor(max_tests=20, max_depth=1, denoise=False, random_state=0).fit(twins, SCORE).model_
    )
    alike = np.corrcoef(card.apply(twins).T) - np.eye(len(card.trees))
    assert len(card.trees) == 20
    assert np.abs(alike).max() < 0.97


def test_pairs_pay_their_price_and_obey_the_choices():
    assert any(len(test.features) == 2 for test in tests_of(card_of()))
    assert all(len(test.features) == 1 for test in tests_of(card_of(bivariate_cost=1e9)))
    chosen = card_of(pairs=[], ratios=[("debt", "income")])
    pairs = [test for test in tests_of(chosen) if len(test.features) == 2]
    assert {frozenset(test.features) for test in pairs} == {frozenset((0, 1))}
    assert all(isinstance(test, Line) and test.printed_threshold == 0 for test in pairs)


@pytest.mark.parametrize("seed", range(3))
def test_directions_hold_after_training_and_refitting(seed):
    rng = np.random.default_rng(seed)
    # Random directions, so that the data often pulls the other way.
    ways = {
        name: int(rng.choice([-1, 1])) for name in rng.choice(["income", "debt", "a", "b"], 3, False).tolist()
    }
    later = loans(seed + 9, 150)
    if seed % 2:
        card, y = (
            ScorecardRegressor(max_tests=7, monotonic_cst=ways, random_state=0).fit(X, SCORE).model_,
            -later[2],
        )
    else:
        card, y = (
            card_of(max_tests=7, monotonic_cst=ways, pos_label=("bad", "good")[seed % 4 // 2]),
            later[1],
        )
    for one in (card, refit(card, later[0], y).model):
        for name, way in ways.items():
            moved = [X[:300].assign(**{name: value}) for value in np.linspace(0, 100, 41)]
            points = one.points(pd.concat(moved)).reshape(41, -1)
            assert (np.diff(points, axis=0) * way * one.link.risk_sign >= 0).all()


def test_a_required_sensitivity_holds_on_new_rows():
    card = card_of(min_sensitivity=0.8, max_tests=4, cv=3)
    assert 0.78 < (card.predict(NEW_X)[NEW_Y == "bad"] == "bad").mean() < 0.88
    assert card.history.training.cutoff.sensitivity >= 0.8
    fixed = card_of(cutoff=0.1, max_tests=2, cv=2, denoise=False)
    assert (fixed.predict(X) == "bad").tolist() == (fixed.predict_proba(X)[:, 0] >= 0.1).tolist()


def test_weights_are_repeats_and_threads_change_nothing():
    repeats = np.random.default_rng(0).integers(0, 3, len(X))
    options = {"max_tests": 5, "denoise": False, "min_samples_leaf": 2, "random_state": 0}
    weighted = ScorecardRegressor(**options).fit(X, SCORE, repeats)
    repeated = ScorecardRegressor(**options).fit(X.loc[X.index.repeat(repeats)], SCORE.repeat(repeats))
    # A threshold may be shortened past a few other rows.
    assert np.isclose(weighted.predict(X), repeated.predict(X), atol=0.05).mean() > 0.98
    assert dumps(card_of(n_jobs=1)) == dumps(card_of(n_jobs=2))


def test_a_table_too_long_to_search_is_sampled_and_counted_whole(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 1500)
    card = ScorecardClassifier(max_tests=8, random_state=0).fit(NEW_X[:8000], NEW_Y[:8000]).model_
    assert card.statistics.rows[0] == 8000
    assert roc_auc_score(Y == "good", -card.points(X)) > roc_auc_score(Y == "bad", SCORE) - 0.05


def test_a_refit_keeps_the_tests_and_renews_the_points(card):
    later, y, _ = loans(2, 6000, shift=1.0)
    revision = refit(card, later, y, cutoff=0.3)
    new = loads(dumps(revision.model))
    assert [tree.nodes for tree in new.trees] == [tree.nodes for tree in card.trees]
    assert new.predict_proba(later)[:, 0].mean() == pytest.approx((y == "bad").mean(), abs=0.005)
    assert revision.changed == (new.predict(later) != card.predict(later)).sum() > 0
    assert (new.history.parent, new.statistics.rows[0]) == (card.fingerprint, 6000)
    assert refit(card, X, Y).model.fingerprint == card.fingerprint


def test_a_prior_recovers_the_population_from_a_case_control_sample(card):
    sample = np.repeat(np.arange(len(NEW_Y)), np.where(NEW_Y == "bad", 4, 1))
    corrected = refit(card, NEW_X.iloc[sample], NEW_Y[sample], prior=(NEW_Y == "bad").mean()).model
    assert np.abs(corrected.points(X) - refit(card, NEW_X, NEW_Y).model.points(X)).mean() < 2


def test_what_cannot_be_done_is_said(card):
    for attempt, message in [
        (lambda: card_of(np.digitize(SCORE, [-2, 0]), pos_label=None), "has 3 classes"),
        (lambda: card_of(max_tests=0), "max_tests must be a whole number from 1"),
        (lambda: card_of(base_odds=-1), "base_odds must be"),
        (lambda: card_of(points_to_double=10_000), "Lower points_to_double"),
        (lambda: edit(card, X, Y, prune=0), "is a scorecard"),
    ]:
        with pytest.raises(BitaoError, match=message):
            attempt()


@pytest.mark.parametrize("kind", [ScorecardClassifier, ScorecardRegressor])
def test_it_is_a_scikit_learn_estimator(kind):
    check_estimator(kind(max_tests=3, denoise=False, n_jobs=1))
