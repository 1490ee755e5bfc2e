import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.metrics import mean_tweedie_deviance

from bitao.trainer.losses import LOSSES, NodeSums
from support.trees import random_model

STUMP = np.array([1, -1, -1], np.int32), np.array([2, -1, -1], np.int32)
RATES = ["poisson", "tweedie", "gamma"]


@pytest.mark.parametrize(("bad", "good"), [(6, 54), (4, 56), (3, 97), (5, 5000), (10, 20)])
def test_smoothing_yields_to_a_pure_leaf(bad, good):
    counts = np.array([[bad, good], [bad, 0], [0, good]], float)
    values, _ = LOSSES["log"].fit(NodeSums(*STUMP, counts.sum(axis=1), counts, None))
    assert 0.5 < values[1, 0] < 1
    assert -2 * bad * np.log(values[1, 0]) <= chi2.ppf(0.95, 1)


@pytest.mark.parametrize("name", RATES)
@pytest.mark.parametrize("seed", range(5))
def test_rates_are_positive_add_up_and_lose_the_true_deviance(name, seed):
    rng, tree, loss = np.random.default_rng(seed), random_model(seed, 12).tree, LOSSES[name]
    leaf, weight = rng.integers(1, tree.n_leaves, 300), rng.uniform(0.1, 2, 300)
    y = rng.gamma(0.5, 1 + leaf) * (name == "gamma" or (leaf > 3) * (rng.random(300) < 0.3))
    parts = (1, y, y * y, loss.saturated(y))
    totals = tree.sum_up(np.column_stack([np.bincount(leaf, weight * p, tree.n_leaves) for p in parts]))
    values, losses = loss.fit(NodeSums(tree.left, tree.right, totals[:, 0].copy(), totals[:, 1:], None))
    node = tree.leaf_nodes[leaf]
    assert (values > 0).all()
    assert weight @ values[node, 0] == pytest.approx(weight @ y)
    expected = (
        mean_tweedie_deviance(y, values[node, 0], sample_weight=weight, power=loss.power) * weight.sum()
    )
    assert losses[tree.leaf_nodes].sum() == pytest.approx(expected)
    assert weight @ loss.row_losses(values, node, y) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["log", "squared", *RATES])
def test_newton_gives_the_derivatives_of_the_loss(name):
    loss, y, score, step = LOSSES[name], np.array([0.1, 0.5, 0.9]), np.array([0.3, -2, 1]), 1e-4
    below, above = (loss.score_losses(y, score + sign * step) for sign in (-1, 1))
    assert loss.newton(y, score)[0] == pytest.approx((below - above) / (2 * step), rel=1e-6)
    below, at, above = (loss.score_losses(y, loss.link(y) + sign * step) for sign in (-1, 0, 1))
    assert loss.newton(y, loss.link(y))[1] == pytest.approx((below - 2 * at + above) / step**2, rel=1e-4)


def test_a_low_rate_is_not_swamped_by_a_parent_many_times_higher():
    sums = np.array([[1e22, 1e42], [1e-4, 2e-10], [1e22, 1e42]])
    values, _ = LOSSES["gamma"].fit(NodeSums(*STUMP, np.array([200.0, 100, 100]), sums, None))
    assert 1e-6 <= values[1, 0] < 2e-6
