"""Editing a scorecard: one of its trees changes, and all the points are fitted again."""

import numpy as np
import pandas as pd
import pytest

from bitao import BitaoError, Scorecard, ScorecardClassifier, ScorecardRegressor
from bitao.explanation.effects import violations
from bitao.faces import loads
from bitao.model.storage.modelfile import dumps
from bitao.trainer import edit, refit
from bitao.trainer.revise.nodes import numbered_nodes

pytestmark = pytest.mark.filterwarnings("ignore:Every row now predicts")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(50, 15, (1500, 4)).round(1), columns=["income", "debt", "amount", "age"])
X["job"] = RNG.choice(["fixed", "freelance", "none"], len(X))
VALUE = 2.0 * (X.debt > 60) - 2.0 * (X.income > 45) + 1.5 * (X.job == "none") + RNG.logistic(size=len(X))
OPTIONS = {"max_tests": 6, "denoise": False, "random_state": 0, "monotonic_cst": {"income": -1}}


@pytest.fixture(scope="module", params=["classes", "values"])
def case(request):
    if request.param == "values":
        return ScorecardRegressor(**OPTIONS).fit(X, VALUE).model_, VALUE
    y = np.where(VALUE > 0, "bad", "good")
    return ScorecardClassifier(pos_label="bad", **OPTIONS).fit(X, y).model_, y


def roots(card):
    return [one for one in numbered_nodes(card) if one.parent is None]


def test_pruning_a_root_removes_its_tree_and_refits_the_rest(case):
    card, y = case
    assert len(card.trees) > 1
    revision = edit(card, X, y, prune=roots(card)[1].number)
    new = loads(dumps(revision.model))
    assert isinstance(revision.model, Scorecard)
    assert "Removed 1 tree with no condition left." in revision.changes
    assert [tree.nodes for tree in new.trees] == [tree.nodes for tree in (card.trees[0], *card.trees[2:])]
    assert refit(new, X, y).model.fingerprint == new.fingerprint
    assert revision.changed == (new.predict(X) != card.predict(X)).sum()
    key = revision.after.headline
    assert revision.after.measures[key].value < revision.before.measures[key].value
    assert (new.provenance["parent"], revision.after.trained_on) == (card.fingerprint, "yes")


def test_pruning_every_root_leaves_one_prediction(case):
    card, y = case
    new = loads(dumps(edit(card, X, y, prune=[one.number for one in roots(card)]).model))
    assert (new.n_splits, len(set(new.points(X)))) == (0, 1)
    with pytest.raises(BitaoError, match="no tree"):
        edit(new, X, y, prune=0)


def test_retyping_any_condition_gives_the_points_of_a_refit(case):
    card, y = case
    expected = refit(card, X, y).model.points(X)
    for child in numbered_nodes(card):
        if child.parent is not None:
            new = edit(card, X, y, split={child.parent: child.reached_when}).model
            assert (new.points(X) == expected).all(), child


@pytest.mark.parametrize("condition", ["income < 70", "income - debt < 3", "job = fixed", "age < -5"])
def test_any_node_takes_a_new_condition_and_directions_hold(case, condition):
    card, y = case
    for node in numbered_nodes(card)[::3]:
        revision = edit(card, X, y, split={node.number: condition})
        new = loads(dumps(revision.model))
        assert new.n_splits == card.n_splits + (node.leaf is not None)
        assert f"Node {node.number}, " in revision.changes[0]
        assert violations(new) == []
        assert condition.split()[0] in new.used_features
        assert str(new.rules())


def test_a_rule_names_a_node_unless_two_trees_have_it(case):
    card, y = case
    first, second = (one.number for one in roots(card)[:2])
    one = edit(card, X, y, split={second: "age < 40"}).model
    by_rule, by_number = (
        edit(one, X, y, split={name: "amount < 50"}) for name in ("age < 40", _reached(one))
    )
    assert by_rule.model.fingerprint == by_number.model.fingerprint
    with pytest.raises(BitaoError, match="Name one by its number"):
        edit(edit(one, X, y, split={first: "age < 40"}).model, X, y, prune="age < 40")
    with pytest.raises(BitaoError, match=f"Node {second + 1} lies below node {second}"):
        edit(card, X, y, prune=second, split={second + 1: "age < 40"})


def _reached(card):
    return next(one.number for one in numbered_nodes(card) if one.reached_when == "age < 40")
