"""The method's promises."""

import numpy as np
import pytest

from bitao import BitaoError, BivariateTreeClassifier, BivariateTreeRegressor
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.start import start_tree
from bitao.trainer.search.tao import tao, tao_pass
from support.tables import applicants, slanted, smooth

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
LOSSES = ["zero_one", "log", "squared", "absolute"]


def estimator_and_data(loss, seed=0, **arguments):
    arguments["denoise"] = False
    if loss in ("zero_one", "log"):
        return BivariateTreeClassifier(loss=loss, random_state=seed, **arguments), applicants(seed, 700)
    return BivariateTreeRegressor(loss=loss, random_state=seed, **arguments), smooth(seed)


def objective(estimator, X, y):
    """E, worked out from the finished model alone."""
    model, loss = estimator.model_, estimator.model_.provenance["training"]["loss"]
    if loss == "log":
        total = -np.log(model.predict_proba(X)[np.arange(len(y)), model.target.encode(y)]).sum()
    elif loss == "zero_one":
        total = (model.predict(X) != y).sum()
    else:
        total = (np.abs(model.predict(X) - y) ** (2 if loss == "squared" else 1)).sum()
    phi = sum((0, 1, estimator.bivariate_cost)[len(node.features)] for node in model.tree.nodes)
    return total + estimator.lambda_ * phi


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("search", ["fast", "exhaustive"])
def test_tao_ends_below_the_greedy_tree(loss, search):
    falls = []
    for seed in range(3):
        arguments = {"alpha": 0.001, "max_leaves": 10, "search": search, "n_orientations": 10}
        estimator, (X, y) = estimator_and_data(loss, seed, **arguments)
        greedy = objective(estimator.set_params(algorithm="cart").fit(X, y), X, y)
        falls.append(1 - objective(estimator.set_params(algorithm="tao").fit(X, y), X, y) / greedy)
    # Round numbers and the last stand-ins come after TAO, and may cost either tree a trace.
    assert min(falls) >= -1e-3
    assert max(falls) > 0


@pytest.mark.parametrize("loss", ["zero_one", "absolute"])
def test_no_pass_raises_the_objective_and_tao_ends_where_none_lowers_it(loss):
    for seed in range(6):
        estimator, (X, y) = estimator_and_data(loss, seed, init="univariate", max_leaves=8, n_jobs=1)
        context = estimator._context(estimator.dataset(X, y))
        problem = Problem(context.given.rows, context.settings, context.job)
        lambda_ = 0.002 * seed * problem.stump.loss
        trees = [start_tree(problem, 0)]
        for _ in range(4):
            trees.append(tao_pass(problem, trees[-1], lambda_))
        values = [problem.objective(tree, lambda_) for tree in trees]
        assert (np.diff(values) <= 1e-9).all()
        assert values[-1] < values[0]
        final = tao(problem, trees[-1], lambda_)
        assert problem.objective(tao_pass(problem, final, lambda_), lambda_) == pytest.approx(
            problem.objective(final, lambda_)
        )


@pytest.mark.parametrize("loss", LOSSES)
def test_caps_hold(loss):
    estimator, (X, y) = estimator_and_data(loss, alpha=0, max_leaves=9, max_depth=4, min_samples_leaf=31)
    model = estimator.fit(X, y).model_
    assert 4 < model.n_leaves <= 9
    assert model.tree.max_depth <= 4
    assert np.bincount(model.apply(X), minlength=model.n_leaves).min() >= 31
    assert max(len(node.features) for node in model.tree.nodes) == 2
    assert (np.bincount(model.apply(X)) == model.statistics.rows[model.tree.leaf_nodes]).all()


def test_a_full_tree_fits_every_row():
    X, y = slanted(0, noise=0.5)
    assert BivariateTreeClassifier(algorithm="cart", alpha=0, loss="zero_one").fit(X, y).score(X, y) == 1


def test_tao_turns_a_univariate_start_or_a_given_model_into_pairs():
    X, y = slanted(0, noise=0)
    common = {"alpha": 0, "max_leaves": 6, "loss": "zero_one"}
    plain = BivariateTreeClassifier(algorithm="cart", init="univariate", **common).fit(X, y)
    assert all(node.feature2 < 0 for node in plain.model_.tree.nodes)
    for init in ("univariate", plain.model_):
        assert BivariateTreeClassifier(init=init, **common).fit(X, y).score(X, y) > plain.score(X, y) + 0.03


def test_a_given_model_is_matched_to_the_table_by_name():
    X, y = applicants(0)
    first = BivariateTreeClassifier(max_leaves=8, alpha=0).fit(X, y).model_
    again = BivariateTreeClassifier(init=first, algorithm="cart", alpha=0).fit(dict(reversed(X.items())), y)
    assert (again.apply(X) == first.apply(X)).all()


def test_only_allowed_pairs_share_a_node():
    X, y = applicants(0, 4000)

    def pairs_used(**arguments):
        model = BivariateTreeClassifier(max_leaves=16, alpha=0, random_state=0, **arguments).fit(X, y).model_
        return {
            frozenset(model.feature_names[f] for f in node.features)
            for node in model.tree.nodes
            if node.feature2 >= 0
        }

    assert pairs_used(pairs=[("price", "amount")]) == {frozenset({"amount", "price"})}
    assert "price" not in set().union(*pairs_used(unpaired=["price"]))


def test_absolute_loss_ignores_outliers():
    X, y = smooth(0, 1500)
    wild = np.where(np.arange(1500) % 50, y, 1e5)
    fitted = BivariateTreeRegressor(loss="absolute", max_leaves=8, alpha=0).fit(X, wild)
    assert np.abs(fitted.predict(X) - y).mean() < 0.3


def test_softmax_weights_still_descend():
    X, y = smooth(0)
    common = {"alpha": 0.002, "max_leaves": 8, "init": "univariate"}
    greedy = objective(BivariateTreeRegressor(algorithm="cart", **common).fit(X, y), X, y)
    assert objective(BivariateTreeRegressor(softmax_weights=True, **common).fit(X, y), X, y) < greedy


def test_augmented_search_is_refused_with_its_size():
    X = np.zeros((4000, 2000))
    with pytest.raises(BitaoError, match=r"115,944,000 projected columns, would need about [\d,.]+ GiB"):
        BivariateTreeClassifier(search="augmented", alpha=0).fit(X, np.arange(4000) % 2)


def test_one_outlier_gets_no_leaf_under_absolute_loss():
    for seed in range(3):
        X, y = smooth(seed, 1000)
        y[0] = 9999
        assert (
            np.abs(BivariateTreeRegressor(loss="absolute", random_state=0).fit(X, y).model_.risks).max() < 3
        )


def test_a_small_clean_leaf_is_not_smoothed_away():
    x = np.arange(400.0)[:, None]
    assert BivariateTreeRegressor().fit(x, 1000.0 * (x[:, 0] > 393)).predict([[399]]) == pytest.approx(
        1000, rel=0.02
    )


def test_a_given_model_is_cut_to_the_limits():
    X, y = slanted(0)
    given = BivariateTreeClassifier(alpha=0, max_leaves=30).fit(X, y).model_
    assert (
        np.bincount(
            BivariateTreeClassifier(init=given, alpha=0, min_samples_leaf=40).fit(X, y).apply(X)
        ).min()
        >= 40
    )
    assert all(
        node.feature2 < 0
        for node in BivariateTreeClassifier(init=given, alpha=0, pairs=[]).fit(X, y).model_.tree.nodes
    )
