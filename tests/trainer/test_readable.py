"""What the default tree gives a reviewer to read."""

import numpy as np
import pytest
from scipy.special import expit

from bitao import BivariateTreeClassifier
from bitao.model.splits import Line, lines_of
from bitao.trainer.search.plainer import plainer
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.records import CUT_CASES, LEAF, with_cases_merged
from bitao.trainer.search.start import start_tree
from bitao.trainer.select.size import SizeRule

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def households(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    income, debt = rng.lognormal(8, 0.5, n_rows).round(), rng.lognormal(7, 0.6, n_rows).round()
    return rng, {"income": income, "debt": debt, "age": rng.integers(18, 80, n_rows)}


def default(X, y):
    return BivariateTreeClassifier(random_state=0, n_jobs=1).fit(X, y).model_


def is_free_line(node):
    return isinstance(node, Line) and node.feature2 >= 0 and node.printed_threshold != 0


def test_a_blurred_ratio_is_printed_as_one():
    for seed in range(3):
        rng, X = households(seed)
        root = default(X, X["debt"] / X["income"] + rng.normal(0, 0.1, 3000) > 0.4).tree.nodes[0]
        assert (root.features, root.printed_threshold) == ((1, 0), 0)


def test_a_true_line_keeps_its_place_under_noise():
    rng, X = households(0)
    risk = np.where(X["debt"] + X["income"] > 4500, 0.6, 0.25)
    root = default(X, rng.random(3000) < risk).tree.nodes[0]
    assert is_free_line(root)
    assert root.w2 == pytest.approx(1, rel=0.25)


def test_small_effects_beside_a_large_one_get_no_lines_and_whole_thresholds():
    rng, X = households(1)
    X["job"] = rng.choice(["fixed", "casual", "none"], 3000)
    score = 2 * (X["job"] == "none") - X["age"] / 50 + X["debt"] / 8000 - X["income"] / 20_000
    nodes = default(X, rng.random(3000) < expit(score)).tree.nodes
    thresholds = [line.threshold for node in nodes if not is_free_line(node) for line in lines_of(node)[:1]]
    assert not any(map(is_free_line, nodes))
    assert thresholds
    assert all(round(threshold, 6) % 1 == 0 for threshold in thresholds)


@pytest.mark.parametrize("n_rows", [1000, 16_000])
def test_the_size_levels_off_at_the_truth(n_rows):
    rng, X = households(2, n_rows)
    low, high = np.where(X["income"] < 2500, 0.3, 0.05), np.where(X["age"] < 35, 0.8, 0.5)
    assert default(X, rng.random(n_rows) < np.where(X["debt"] / X["income"] > 0.4, high, low)).n_leaves == 4


def test_a_noisy_tables_size_does_not_grow_as_its_error_falls():
    leaves, rule = np.arange(60, 0, -1), SizeRule(0.0, 0.0, 32, is_capped=False, is_noisy=True)
    (size,) = {leaves[rule.choose(0.4 + 0.2 / leaves, leaves, error)] for error in (1e-2, 1e-3, 1e-5)}
    assert 12 <= size <= 17


@pytest.mark.parametrize("real_slope", [0, 1])
def test_a_line_stays_only_if_the_real_labels_bear_it_out(real_slope):
    rng = np.random.default_rng(0)
    X, estimator = rng.normal(size=(1000, 2)), BivariateTreeClassifier(max_leaves=2, denoise=False)

    def problem_with(slope):
        context = estimator._context(estimator.dataset(X, X[:, 0] + 0.5 * slope * X[:, 1] > 0.3))
        return Problem(context.given.rows, context.settings, context.job)

    taught = problem_with(1)
    tree = taught.prune(start_tree(taught, 0), 0)
    assert tree.is_free_line[0]
    assert plainer(taught, problem_with(real_slope), tree, 1.0).is_free_line[0] == bool(real_slope)


@pytest.mark.parametrize(
    ("cuts", "cases", "kept"),
    [([1, 1, 2], [4, 0], [1, 2]), ([1, 2, 1], [2, 0], [1, 2]), ([1, 2, 2], [6, 0], [1, 2])],
)
def test_cases_with_the_same_threshold_are_merged(cuts, cases, kept):
    nodes = LEAF.copy()
    nodes["kind"], nodes["cuts"], nodes["cases"] = CUT_CASES, cuts, [2, 4]
    (merged,) = with_cases_merged(nodes)
    assert (merged["cases"].tolist(), merged["cuts"][:2].tolist()) == (cases, kept)


def test_a_fit_survives_a_callers_strict_floating_point():
    rng, X = households(3, 600)
    y = rng.random(600) < expit(X["debt"] / 500 - X["income"] / 1500)
    with np.errstate(all="raise"):
        assert default(X, y).n_leaves > 2


@pytest.mark.parametrize(("real_shift", "n_features"), [(0, 1), (1, 2)])
def test_a_case_keeps_its_own_threshold_only_if_the_real_labels_bear_it_out(real_shift, n_features):
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=1000), "job": rng.choice(["fixed", "casual"], 1000)}
    estimator = BivariateTreeClassifier(max_leaves=2, denoise=False)

    def problem_with(shift):
        context = estimator._context(estimator.dataset(X, X["x"] > 0.5 * shift * (X["job"] == "fixed")))
        return Problem(context.given.rows, context.settings, context.job)

    taught = problem_with(1)
    tree = taught.prune(start_tree(taught, 0), 0)
    assert tree.nodes["kind"][0] == CUT_CASES
    assert 1 + plainer(taught, problem_with(real_shift), tree, 1.0).n_bivariate == n_features


@pytest.mark.parametrize(("is_noisy", "saving", "n_features"), [(True, 0.7, 1), (True, 2, 2), (False, 2, 1)])
def test_a_cases_threshold_needs_less_evidence_on_noisy_labels(is_noisy, saving, n_features):
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=1000), "job": rng.choice(["fixed", "casual"], 1000)}
    estimator = BivariateTreeClassifier(max_leaves=2, denoise=False)
    context = estimator._context(estimator.dataset(X, X["x"] > 0.5 * (X["job"] == "fixed")))
    problem = Problem(context.given.rows, context.settings, context.job).varied(is_noisy=is_noisy)
    tree = problem.prune(start_tree(problem, 0), 0)
    saved = plainer(problem, problem, tree, problem.stump.loss).loss - tree.loss
    assert 1 + plainer(problem, problem, tree, saved / saving).n_bivariate == n_features
