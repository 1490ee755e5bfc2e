"""Round numbers and ratios."""

from decimal import Decimal

import numpy as np
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.model.splits import Line, lines_of
from support.tables import applicants, smooth

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
PLAIN = {"alpha": 0, "max_leaves": 2, "denoise": False, "random_state": 0}


def fitted(X, y, **arguments):
    return BivariateTreeClassifier(**PLAIN | arguments).fit(X, y).model_


def lines(model):
    """Those that print: not what is left of a pair once a stand-in takes a value's place."""
    return [
        line for node in model.tree.nodes for line in ([node] if isinstance(node, Line) else lines_of(node))
    ]


def digits(number):
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


def households(seed, n_rows=4000):
    rng = np.random.default_rng(seed)
    income = np.round(rng.lognormal(8, 0.5, n_rows))
    return rng, {"income": income, "debt": np.round(rng.lognormal(7.2, 0.6, n_rows)), "x": rng.random(n_rows)}


def noisy(rng, y, share=0.1):
    return y ^ (rng.random(len(y)) < share)


def test_nearly_all_numbers_are_short_and_the_leaves_keep_their_size():
    found = []
    for seed in range(3):
        model = BivariateTreeRegressor(**PLAIN | {"max_leaves": 16}, min_samples_leaf=25).fit(
            *smooth(seed, 1500)
        )
        assert model.model_.statistics.rows.min() >= 25
        found += lines(model.model_) + lines(fitted(*applicants(seed), max_leaves=16))
    assert np.mean([digits(line.printed_threshold) <= 3 for line in found]) >= 0.9
    assert np.mean([digits(line.w2) <= 2 for line in found if line.feature2 >= 0]) >= 0.9


def test_a_sum_gets_weights_of_one():
    rng = np.random.default_rng(0)
    X = np.round(rng.normal([30, 17], [9, 4], (3000, 2)), 2)
    (line,) = lines(fitted(X, noisy(rng, X.sum(axis=1) > 59, 0.05)))
    assert (line.w2, line.printed_threshold) == (1, 59)


def test_a_sum_that_turns_at_zero_says_so():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 2))
        (line,) = lines(fitted(X, noisy(rng, X.sum(axis=1) > 0, 0.05)))
        assert (line.w2, line.printed_threshold) == (1, 0)


@pytest.mark.parametrize("search", ["fast", "exhaustive"])
def test_whole_numbers_get_whole_thresholds(search):
    rng = np.random.default_rng(1)
    X = rng.poisson([3, 40, 9000], (1500, 3))
    y = noisy(rng, (X[:, 0] < 3) ^ (X[:, 1] > 42) ^ (X[:, 2] > 9050))
    assert all(
        line.threshold % 1 == 0 for line in lines(fitted(X, y, max_leaves=12, pairs=[], search=search))
    )


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_clean_data_loses_no_row(unit):
    x = np.random.default_rng(2).random((20_000, 1)) * unit
    model = fitted(x, x[:, 0] > 0.61803 * unit)
    assert (model.predict(x) == (x[:, 0] > 0.61803 * unit)).all()
    assert digits(lines(model)[0].threshold) <= 5


@pytest.mark.parametrize("ratio", [0.48, 0.05])
def test_a_ratio_is_preferred_where_it_fits(ratio):
    for seed in range(3):
        rng, X = households(seed)
        X["debt"] = np.round(X["debt"] * ratio / 0.48)
        (line,) = lines(fitted(X, noisy(rng, X["debt"] / X["income"] > ratio)))
        assert (line.features, line.printed_threshold) == ((1, 0), 0)
        assert -line.w2 == pytest.approx(ratio, rel=0.03)


def test_a_line_far_from_zero_is_no_ratio():
    rng, X = households(3)
    (line,) = lines(fitted(X, noisy(rng, X["debt"] > 1000 + 0.15 * X["income"])))
    assert line.printed_threshold != 0


@pytest.mark.parametrize("algorithm", ["cart", "tao"])
def test_a_named_pair_is_tested_only_as_that_ratio(algorithm):
    rng, X = households(4)
    X["income"][:40], X["income"][40:60], X["debt"][60:90] = 0, -500, np.nan
    y = noisy(rng, X["debt"] > 600 + 0.3 * X["income"])
    model = fitted(X, y, max_leaves=8, ratios=[("debt", "income")], algorithm=algorithm)
    paired = [line for line in lines(model) if set(line.features) == {0, 1}]
    assert model.tree.nodes[0] in paired
    assert all((line.features, line.printed_threshold) == ((1, 0), 0) for line in paired)
    assert digits(model.tree.nodes[0].w2) <= 2


def test_rows_on_a_line_go_where_a_calculator_sends_them():
    rng = np.random.default_rng(5)
    X = np.round(rng.normal(0, 2, (3000, 3)), 1)
    model = fitted(X, X @ [1, -0.7, 0.3] + rng.normal(0, 0.5, 3000) > 0, max_leaves=8)
    exact, n_on_a_line = np.vectorize(lambda value: Decimal(repr(value)))(X.astype(object)), 0
    for line in lines(model):
        total = exact[:, line.feature1] + Decimal(repr(line.w2)) * exact[:, line.feature2]
        threshold = Decimal(repr(line.printed_threshold))
        n_on_a_line += (total == threshold).sum()
        assert (line.goes_left(X) == (total < threshold)).all()
    assert n_on_a_line > 5
