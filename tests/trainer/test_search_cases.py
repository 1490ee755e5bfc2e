"""Tests that pair a level, or a two-valued number, with another feature."""

import numpy as np
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.model.splits import Cases, Line

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
PLAIN = {"alpha": 0, "max_leaves": 2, "denoise": False, "random_state": 0}
STAGES = ["I", "II", "III", "IV", "V"]


def people(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    return rng, {
        "age": rng.integers(18, 80, n_rows).astype(float),
        "income": rng.lognormal(4, 0.5, n_rows),
        "status": rng.choice(["married", "single", "widowed", "parted"], n_rows),
        "region": rng.choice(list("abcdef"), n_rows),
        "stage": rng.choice(STAGES, n_rows),
        "treated": rng.integers(2, size=n_rows),
    }


def fitted(X, y, **arguments):
    return BivariateTreeClassifier(**PLAIN | arguments).fit(X, y).model_


def names(model):
    return [model.feature_names[feature] for feature in model.tree.nodes[0].features]


RULES = {
    "status age": lambda X: X["age"] >= np.where(X["status"] == "married", 45, 30),
    "region age": lambda X: X["age"] >= np.select([X["region"] < "c", X["region"] < "e"], [30, 50], 70),
    "treated age": lambda X: X["age"] >= np.where(X["treated"], 60, 30),
    "status income": lambda X: (X["status"] == "single") & (X["income"] < 60),
    "status region": lambda X: np.isin(X["status"], ["single", "parted"]) ^ np.isin(X["region"], list("adf")),
    "treated region": lambda X: np.where(X["treated"], X["region"] < "c", X["region"] == "e"),
}


@pytest.mark.parametrize("pair", RULES)
@pytest.mark.parametrize("algorithm", ["cart", "tao"])
def test_a_planted_rule_takes_one_node(pair, algorithm):
    X, fresh = people(0)[1], people(1)[1]
    model = fitted(X, RULES[pair](X), algorithm=algorithm)
    assert isinstance(model.tree.nodes[0], Cases)
    assert names(model) == pair.split()
    assert (model.predict(fresh) == RULES[pair](fresh)).mean() > 0.995


def test_it_is_found_in_a_regression_and_among_many_classes():
    rng, X = people(2)
    rule = RULES["status age"](X)
    values = BivariateTreeRegressor(**PLAIN).fit(X, rule + rng.normal(0, 0.3, len(rule))).model_
    classes = fitted(X, 2 * rule + rng.integers(2, size=len(rule)), algorithm="cart")
    for model in (values, classes):
        assert ((model.apply(X) == 1) == rule).mean() > 0.995


def test_tao_turns_a_plain_test_into_cases():
    X = people(3)[1]
    assert names(fitted(X, RULES["status age"](X), init="univariate")) == ["status", "age"]


def test_gaps_in_either_feature_learn_one_side():
    X = people(4)[1]
    y = RULES["status age"](X)
    X["status"] = X["status"].astype(object)
    X["age"][:100], X["status"][100:200], y[:200] = np.nan, None, False
    assert (fitted(X, y).predict(X) == y).all()


def test_ordered_levels_stay_in_order_as_cases_and_as_tests():
    X = people(5)[1]
    rank, order = np.searchsorted(STAGES, X["stage"]), {"stage": STAGES}
    jagged = fitted(X, X["age"] > np.array([25, 70, 30, 60, 65])[rank], ordinal_features=order)
    for when, _ in jagged.tree.nodes[0].cases[:-1]:
        assert (np.diff(when.levels) == 1).all()
    y = rank >= np.where(X["treated"], 4, 2)
    assert (fitted(X, y, ordinal_features=order).predict(X) == y).all()


@pytest.mark.parametrize("algorithm", ["cart", "tao"])
def test_cases_seldom_win_by_luck(algorithm):
    lucky = 0
    for seed in range(12):
        rng, X = people(seed, 800)
        X["postcode"] = rng.integers(50, size=800).astype(str)
        y = rng.random(800) < np.where(X["age"] > 50, 0.7, 0.3)
        lucky += names(fitted(X, y, algorithm=algorithm)) != ["age"]
    assert lucky <= 1


@pytest.mark.parametrize(
    "limit",
    [
        {"pair_levels": False},
        {"unpaired": ["status"]},
        {"pairs": [("region", "age")]},
        {"bivariate_cost": 1e9},
    ],
)
def test_what_may_not_share_a_node_does_not(limit):
    X = people(6)[1]
    model = fitted(X, RULES["status age"](X), max_leaves=6, **limit)
    status = model.feature_names.index("status")
    assert all(node.features == (status,) for node in model.tree.nodes if status in node.features)


def test_a_prohibitive_cost_gives_no_line_either():
    X = people(7)[1]
    model = fitted(X, X["age"] > X["income"], max_leaves=8, bivariate_cost=1e9)
    assert model.n_leaves == 8
    assert all(node.feature2 < 0 for node in model.tree.nodes)


def test_a_two_valued_number_is_in_a_line_only_without_cases():
    X = people(8)[1]
    y = RULES["treated age"](X)
    assert isinstance(fitted(X, y, pair_levels=False).tree.nodes[0], Line)
    (when, untreated), (_, treated) = fitted(X, y).tree.nodes[0].cases
    assert (when.threshold, untreated.threshold, treated.threshold) == (1, 30, 60)


@pytest.mark.parametrize("pair", ["treated age", "treated region"])
@pytest.mark.parametrize("way", [1, -1])
def test_a_constraint_on_the_two_valued_number_holds_in_the_test(pair, way):
    X = people(9)[1]
    model = fitted(X, RULES[pair](X), monotonic_cst={"treated": way})
    low, high = (model.predict_proba(X | {"treated": np.full(3000, value)})[:, 1] for value in (0, 1))
    assert (way * (high - low) >= 0).all()
    assert model.n_leaves == 2
    if (pair, way) == ("treated age", -1):
        assert names(model) == pair.split()


def test_a_model_with_cases_can_be_the_start():
    rng, X = people(10)
    y = sum(rule(X).astype(int) for rule in RULES.values()) + rng.normal(0, 0.2, 3000) > 3
    first = fitted(X, y, max_leaves=12)
    assert sum(isinstance(node, Cases) for node in first.tree.nodes) > 3
    again = fitted(dict(reversed(X.items())), y, init=first, algorithm="cart", max_leaves=12)
    assert (again.apply(X) == first.apply(X)).all()
    assert not any(isinstance(node, Cases) for node in fitted(X, y, init=first, pair_levels=False).tree.nodes)
