"""One node's split, against brute force and on planted structure."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import xlogy

from bitao import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.model.splits import Kind
from support.tables import slanted

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
STUMP = {"algorithm": "cart", "alpha": 0, "max_depth": 1, "random_state": 0}


def root(X, y, **arguments):
    return BivariateTreeClassifier(**STUMP | {"loss": "log"} | arguments).fit(X, y).model_


def impurity(y, kind):
    if kind == "squared":
        return len(y) * y.var() if len(y) else 0
    counts = np.bincount(y, minlength=1)
    return (
        -xlogy(counts, counts / max(len(y), 1)).sum()
        if kind == "entropy"
        else len(y) - counts @ counts / max(len(y), 1)
    )


def gain(y, left, kind):
    return impurity(y, kind) - impurity(y[left], kind) - impurity(y[~left], kind)


def brute_force(X, y, kind, n_orientations):
    Z = X / X.std(axis=0)
    angles = np.pi * np.arange(n_orientations) / n_orientations
    pairs = combinations(range(X.shape[1]), 2)
    directions = [*Z.T, *(np.cos(a) * Z[:, i] + np.sin(a) * Z[:, j] for i, j in pairs for a in angles)]
    return max(gain(y, values < cut, kind) for values in directions for cut in np.unique(values))


def small_problem(seed, kind):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(90, 3)) * [1, 1000, 0.001]
    signal = X / X.std(axis=0) @ [1, rng.choice([-1, 1]), 0.2] + rng.normal(0, 0.3, 90)
    return X, signal if kind == "squared" else np.digitize(signal, [-0.5, 0.7])


def fitted_gain(X, y, kind, **arguments):
    if kind == "squared":
        model = BivariateTreeRegressor(**STUMP, **arguments).fit(X, y).model_
    else:
        model = root(X, y, criterion=kind, **arguments)
    return gain(y, model.apply(X) == 0, kind)


@pytest.mark.parametrize("kind", ["entropy", "gini", "squared"])
@pytest.mark.parametrize("search", ["fast", "exhaustive", "augmented"])
@pytest.mark.slow
def test_a_search_gains_about_what_brute_force_does(kind, search):
    problems = [small_problem(seed, kind) for seed in range(4)]
    ratios = [
        fitted_gain(X, y, kind, search=search, n_orientations=12) / brute_force(X, y, kind, 12)
        for X, y in problems
    ]
    assert np.mean(ratios) > 0.97
    assert min(ratios) > 0.9


@pytest.mark.parametrize("kind", ["entropy", "gini", "squared"])
def test_the_exhaustive_threshold_on_one_feature_is_the_best(kind):
    for seed in range(5):
        X, y = small_problem(seed, kind)
        assert fitted_gain(X, y, kind, search="exhaustive", pairs=[]) == pytest.approx(
            brute_force(X, y, kind, 0)
        )


def test_a_thin_pair_is_found_among_many_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 200))
    X[:, 150] = X[:, 17] + 0.02 * rng.normal(size=3000)
    y = X[:, 150] > X[:, 17]
    model = root(X, y)
    assert set(model.tree.nodes[0].features) == {17, 150}
    assert (model.predict(X) == y).mean() > 0.99


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9)])
def test_units_do_not_matter(scale, shift):
    X, y = slanted(0, 2000, noise=0)
    X[:, 1] = X[:, 1] * scale + shift
    X[0, 0] = 1e15
    assert BivariateTreeClassifier(max_leaves=4, alpha=0, random_state=0).fit(X, y).score(X, y) > 0.99


def test_one_feature_wins_a_tie():
    X, _ = slanted(0)
    assert root(X, X[:, 2] > 0.3).tree.nodes[0].features == (2,)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_best_set_of_levels_is_found(n_classes):
    rng = np.random.default_rng(1)
    codes = rng.integers(7, size=2000)
    odds = rng.dirichlet(np.ones(n_classes), 7)
    y = (odds[codes].cumsum(axis=1)[:, :-1] < rng.random((2000, 1))).sum(axis=1)
    X = {"level": codes.astype(str)}
    best = max(
        gain(y, np.isin(codes, some), "entropy") for k in (1, 2, 3) for some in combinations(range(7), k)
    )
    assert gain(y, root(X, y).apply(X) == 0, "entropy") == pytest.approx(best)


@pytest.mark.parametrize("algorithm", ["cart", "tao"])
def test_hundreds_of_rare_levels_do_not_win_by_luck(algorithm):
    rng = np.random.default_rng(2)
    X = {"postcode": rng.integers(240, size=1200).astype(str), "x": rng.normal(size=1200)}
    y = rng.random(1200) < np.where(X["x"] > 0, 0.62, 0.38)
    assert root(X, y, algorithm=algorithm).used_features == ["x"]


def test_ordered_levels_are_cut_in_order():
    rng = np.random.default_rng(3)
    stage = rng.choice(["I", "II", "III", "V"], 500)
    y = np.isin(stage, ["I", "V"])
    order = {"stage": ["I", "II", "III", "IV", "V"]}
    assert root({"stage": stage}, y, ordinal_features=order).tree.nodes[0].levels in [(0,), (0, 1, 2)]
    assert (root({"stage": stage}, y).predict({"stage": stage}) == y).all()


@pytest.mark.parametrize("gaps_are_high", [False, True])
def test_missing_values_learn_their_side(gaps_are_high):
    x = np.r_[np.arange(100.0), [np.nan] * 10, [-999] * 10]
    y = np.r_[np.arange(100) >= 70, [gaps_are_high] * 20]
    model = root({"x": x}, y, missing_values={"x": [-999]})
    assert (model.predict({"x": x}) == y).all()
    assert model.tree.nodes[0].threshold == 70


def test_a_node_can_test_missingness_alone():
    x = np.where(np.arange(200) % 4, np.arange(200.0), np.nan)
    assert root({"x": x}, np.isnan(x)).tree.nodes[0].kind == Kind.MISSING


def test_gaps_and_unseen_levels_take_the_larger_side_when_training_had_none():
    for column, stranger in ((np.arange(100.0), np.nan), (np.repeat(["a", "b"], [20, 80]), "c")):
        assert root({"x": column}, np.arange(100) >= 20).predict({"x": [stranger, None]}).all()


@pytest.mark.parametrize("first_event", [3, 40, 900, 960, 990, 998])
def test_a_clean_threshold_is_found_anywhere_in_a_column(first_event):
    x = np.arange(1000.0)[:, None]
    assert root(x, x[:, 0] >= first_event).tree.nodes[0].threshold == first_event


def test_a_rare_corner_is_cut_off_cleanly():
    X = np.random.default_rng(0).random((4000, 3))
    y = X[:, 0] + X[:, 1] > 1.8
    assert ((root(X, y).apply(X) == 1) != y).sum() <= 0.1 * y.sum()


@pytest.mark.parametrize("n_coded", [300, 900, 1300])
def test_an_undeclared_code_does_not_hide_the_threshold(n_coded):
    X = np.random.default_rng(1).normal(size=(3000, 4))
    X[:n_coded, 0] = -999
    assert (root(X, X[:, 0] > 0.5).predict(X) == (X[:, 0] > 0.5)).all()


def test_only_the_feature_whose_missing_values_differ_sends_them_to_a_side_of_their_own():
    X = np.random.default_rng(4).normal(size=(600, 2))
    y = X.sum(axis=1) > 1
    assert not root(X, y).predict([[np.nan, 0], [0, np.nan]]).any()
    X[:40, 0], y[:40] = np.nan, True
    assert root(X, y).predict([[np.nan, 0], [0, np.nan]]).tolist() == [True, False]
