"""Denoising, and the sizes and leaves that go with it."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from bitao import BitaoError, BivariateTreeClassifier, BivariateTreeRegressor
from bitao.trainer.jobs import Job
from bitao.trainer.teach.smooth import SmoothModel
from support.tables import applicants, slanted

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def many_small_effects(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    return X, rng.random(n_rows) < 1 / (1 + np.exp(2 - X[:, :5] @ [0.8, 0.6, 0.5, 0.4, 0.3]))


def training_of(estimator):
    return estimator.model_.provenance["training"]


def study_of(X, y, weight=None, **arguments):
    estimator = BivariateTreeClassifier(denoise=True, random_state=0, **arguments)
    return estimator._context(estimator.dataset(X, y, weight))


@pytest.fixture(scope="module")
def denoised():
    return BivariateTreeClassifier(random_state=0).fit(*many_small_effects(0, 600))


def test_denoised_trees_rank_better():
    fresh, truth = many_small_effects(99, 20_000)

    def auc(seed, denoise):
        tree = BivariateTreeClassifier(max_leaves=8, denoise=denoise, random_state=0)
        return roc_auc_score(truth, tree.fit(*many_small_effects(seed, 500)).predict_proba(fresh)[:, 1])

    assert np.mean([auc(seed, "auto") - auc(seed, False) for seed in range(3)]) > 0.03


def test_counts_are_of_real_rows_and_probabilities_stay_near_them(denoised):
    (X, y), model = many_small_effects(0, 600), denoised.model_
    rows, events = (np.bincount(model.apply(X), values) for values in (None, y))
    assert "denoising" in training_of(denoised)
    assert model.statistics.class_rows[model.tree.leaf_nodes, 1].tolist() == events.tolist()
    assert rows.min() >= 5
    assert (np.abs(model.risks - events / rows) < 1.5 / np.sqrt(rows)).all()


def test_the_size_is_steady_and_the_path_agrees(denoised):
    X, y = many_small_effects(0, 600)
    sizes = [BivariateTreeClassifier(random_state=seed).fit(X, y).model_.n_leaves for seed in (1, 2, 3)]
    assert 8 <= min(sizes) <= max(sizes) <= 1.7 * min(sizes)
    assert denoised.path(X, y).best.leaves == pytest.approx(denoised.model_.n_leaves, rel=0.3)


def test_a_copy_of_the_same_size_chooses_nothing_again(denoised):
    stages = set()
    copy = denoised.sized_as(denoised.model_)
    copy.fit(*many_small_effects(1, 500), progress=lambda stage, *_: stages.add(stage))
    assert copy.model_.n_leaves == denoised.model_.n_leaves
    assert training_of(copy)["denoising"] == training_of(denoised)["denoising"]
    assert "Cross-validating" not in stages


def test_a_folds_smooth_model_never_sees_its_held_out_labels():
    X, y = many_small_effects(0, 400)
    context = study_of(X, y, cv=KFold(4))
    recipe, held = context.denoised.recipe, context.folds[0][1]
    flipped = y.copy()
    flipped[held] ^= True

    def answers(context, labels):
        mixed = context.denoised.held_out(0).y[context.given.place]
        return mixed - recipe.label_share * labels

    blind = BivariateTreeClassifier(denoise=recipe, cutoff=0.5, cv=KFold(4), random_state=0)
    assert answers(blind._context(blind.dataset(X, flipped)), flipped) == pytest.approx(
        answers(context, y), abs=1e-6
    )


def test_the_smooth_model_follows_the_weights():
    X, y = many_small_effects(0, 400)
    for weights, sign in (([1, 0.05], 1), ([0.05, 1], -1)):
        rows = study_of(np.vstack([X, X + 0.001]), np.r_[y, ~y], np.repeat(weights, 400)).denoised.rows()
        assert sign * np.corrcoef(rows.X[:, 0], rows.y)[0, 1] > 0.2


@pytest.mark.parametrize(("event", "sign"), [(True, -1), (False, 1)])
def test_each_member_obeys_a_monotone_constraint(event, sign):
    rng = np.random.default_rng(0)
    grid = np.array([(a, b) for b in range(8) for a in range(20)], float)
    X = np.tile(grid, (6, 1))
    y = rng.random(len(X)) < 0.5 + 0.25 * np.sin(X[:, 0] / 3) + 0.03 * (X[:, 1] - 4)
    context = study_of(X, y, monotonic_cst={0: -1}, pos_label=event)
    smooth = SmoothModel(context.given.rows, context.settings)
    for score in smooth.scores(context.denoised.recipe, smooth.weight, Job(1)):
        rises = sign * np.diff(score[context.given.place[: len(grid)]].reshape(8, 20))
        assert rises.min() > -1e-12
        assert np.ptp(score) > 0.05


@pytest.mark.parametrize("arguments", [{"loss": "zero_one"}, {"algorithm": "cart"}, {"denoise": False}])
def test_the_papers_settings_are_not_denoised(arguments):
    tree = BivariateTreeClassifier(alpha=0, max_leaves=3, **arguments).fit(*many_small_effects(0, 300))
    assert "denoising" not in training_of(tree)
    assert training_of(tree)["least_leaf"] == 1


def test_a_table_that_a_plain_tree_fits_best_is_left_to_it():
    assert "denoising" not in training_of(BivariateTreeClassifier(random_state=0).fit(*slanted(0, 1000)))


def test_what_cannot_be_denoised_is_refused():
    with pytest.raises(BitaoError, match="denoise=True needs two classes"):
        BivariateTreeClassifier(denoise=True).fit(np.eye(3), [0, 1, 2])


def test_a_pure_node_is_not_split():
    X = np.sign(np.random.default_rng(0).normal(size=(200, 3)))
    assert BivariateTreeClassifier(denoise=True, random_state=0).fit(X, X[:, 0] > 0).model_.n_leaves == 2


def test_heavy_tails_give_neither_one_leaf_nor_leaves_of_outliers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, 6))
    mean = np.exp(0.5 * X[:, 0] + 0.3 * X[:, 1])
    tree = BivariateTreeRegressor(random_state=0).fit(X[:4000], mean[:4000] * rng.lognormal(-2, 2, 4000))
    assert np.bincount(tree.apply(X[:4000])).min() >= 50
    assert tree.score(X[4000:], mean[4000:]) > 0.45


def test_extremes_that_can_be_predicted_keep_their_small_leaf():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = X[:, 1] + rng.normal(size=1000) + 100 * (X[:, 0] > 2.3)
    assert BivariateTreeRegressor(max_leaves=4, random_state=0).fit(X, y).score(X, y) > 0.95


def test_class_weights_buy_no_tiny_leaves():
    rng = np.random.default_rng(0)
    x = rng.random((1000, 1))
    y = rng.random(1000) < np.where(x[:, 0] > 0.8, 0.08, 0.005)
    tree = BivariateTreeClassifier(class_weight="balanced", random_state=0).fit(x, y)
    assert tree.model_.n_leaves <= 6
    assert np.bincount(tree.apply(x)).min() >= 5


def test_with_no_cap_the_tree_is_readable_and_says_what_a_larger_would_gain():
    X = np.random.default_rng(0).random((3000, 2))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    readable = BivariateTreeRegressor(algorithm="cart", random_state=0).fit(X, y)
    larger = training_of(readable)["larger"]
    assert larger["leaves"] > 2 * readable.model_.n_leaves
    allowed = BivariateTreeRegressor(algorithm="cart", max_leaves=larger["leaves"], random_state=0).fit(X, y)
    assert readable.model_.n_leaves < 100 < allowed.model_.n_leaves
    assert "larger" not in training_of(allowed)
    assert 1 - (1 - allowed.score(X, y)) / (1 - readable.score(X, y)) == pytest.approx(
        larger["gain"], abs=0.2
    )


def test_copied_rows_buy_no_leaves():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.random((100, 3)), (4, 1)), np.tile(rng.random(100) < 0.5, 4)
    assert BivariateTreeClassifier(random_state=0).fit(X, y).model_.n_leaves <= 3


def test_a_prohibitive_cost_gives_no_pair():
    model = (
        BivariateTreeClassifier(bivariate_cost=1e9, max_leaves=8, random_state=0)
        .fit(*applicants(0, 500))
        .model_
    )
    assert {len(node.features) for node in model.tree.nodes} == {0, 1}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_one_true_test_gets_no_splits_from_the_smooth_model(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 6))
    y = rng.random(4000) < np.where(X[:, 0] > 0.5, 0.45, 0.12)
    model = BivariateTreeClassifier(random_state=seed, cutoff=0.3).fit(X, y).model_
    assert (model.n_leaves, model.used_features) == (2, ["x0"])
