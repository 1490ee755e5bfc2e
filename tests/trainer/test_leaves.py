from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.isotonic import isotonic_regression

from bitao.explanation.regions import Regions
from bitao.model.splits import Leaf, Line
from bitao.model.statistics import Totals
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.isotonic import isotonic
from bitao.trainer.losses.leaves import (
    fitted_leaves,
    leaf_values,
    make_monotone,
    weighted_medians,
)
from support.trees import MIXED, numeric_schema, random_encoded, random_model

THREE = Tree([Line(0), Leaf(), Line(0, threshold=1.0), Leaf(), Leaf()])


def projection(values, weight, edges):
    """The same problem through its dual, by non-negative least squares."""
    matrix = np.zeros((len(values), len(edges)))
    for column, (low, high) in enumerate(edges):
        matrix[[low, high], column] = 1, -1
    root = np.sqrt(weight)
    return values - matrix @ nnls(matrix / root[:, None], values * root)[0] / weight


def test_smoothing_draws_each_node_towards_its_parent():
    loss, y = replace(LOSSES["squared"], smoothing=10.0), np.array([1.0, 0, 1]).repeat(2) + [-1e3, 1e3] * 3
    totals = Totals.of_rows(Target(), y, np.array([5.0, 10, 5]).repeat(2), loss=loss.name)
    values = leaf_values(loss, THREE, Target(), np.arange(3).repeat(2), totals)
    right = (10 + 10 * 0.5) / 40
    assert values[:, 0] == pytest.approx([(10 + 10 * 0.5) / 20, 10 * right / 30, (10 + 10 * right) / 20])


@pytest.mark.parametrize("smoothing", [0.0, 3.0])
def test_an_empty_leaf_takes_its_parents_value(smoothing):
    loss, target = replace(LOSSES["log"], smoothing=smoothing), Target("y", ("a", "b"), 1)
    totals = Totals.of_rows(target, np.array([0, 0, 1]), np.array([4.0, 1, 3]), loss=loss.name)
    values = leaf_values(loss, THREE, target, np.array([0, 2, 2]), totals)
    pruned = Tree([Line(0), Leaf(), Leaf()])
    assert values[1] == pytest.approx(leaf_values(loss, pruned, target, np.array([0, 1, 1]), totals)[1])
    assert values.sum(axis=1) == pytest.approx(1)


def test_medians_are_those_of_repeated_rows():
    rng = np.random.default_rng(0)
    for _ in range(30):
        leaves, y, repeats = rng.choice([0, 2], 30), rng.normal(size=30), rng.integers(0, 4, 30)
        expected = [np.median(np.repeat(y, repeats * (leaves == leaf))) for leaf in (0, 2, 2)]
        assert weighted_medians(THREE, leaves, y, repeats / 7) == pytest.approx(expected)


def test_a_chain_is_ordinary_isotonic_regression():
    rng = np.random.default_rng(0)
    values, weight = rng.normal(np.arange(60) / 20), rng.uniform(0.1, 5, 60)
    fitted = isotonic(values.tolist(), weight.tolist(), [(item, item + 1) for item in range(59)])
    assert fitted == pytest.approx(isotonic_regression(values, sample_weight=weight))


def test_any_graph_gets_its_least_squares_projection():
    rng = np.random.default_rng(1)
    for _ in range(100):
        values, weight = rng.normal(size=12), rng.uniform(0.1, 5, 12)
        edges = sorted({tuple(rng.choice(12, 2, replace=False).tolist()) for _ in range(rng.integers(1, 25))})
        fitted = isotonic(values.tolist(), weight.tolist(), edges)
        assert all(fitted[low] <= fitted[high] for low, high in edges)
        assert fitted == pytest.approx(projection(values, weight, edges), abs=1e-8)


def test_a_leaf_without_weight_gives_way():
    fitted = make_monotone(THREE, numeric_schema(1), np.array([0.2, 0.9, 0.4]), np.array([5.0, 0, 5]), {0: 1})
    assert fitted[0] == 0.2
    assert fitted[1] == fitted[2] == pytest.approx(0.4)


@pytest.mark.parametrize("schema", [MIXED, numeric_schema(4)])
@pytest.mark.slow
def test_lazy_pairs_give_the_projection_onto_all_pairs_and_no_row_can_tell_otherwise(schema):
    directions = {0: -1, 3: 1}
    for seed in range(25):
        rng, model = np.random.default_rng(seed), random_model(seed, 20, schema)
        tree, weight = model.tree, rng.uniform(1, 50, model.n_leaves)
        fitted = make_monotone(tree, schema, model.risks, weight, directions)
        regions, order = Regions(tree, schema), np.arange(tree.n_leaves)
        edges = sorted({pair for values in (order, -order) for pair in regions.disorders(values, directions)})
        assert fitted == pytest.approx(projection(model.risks, weight, edges), abs=1e-8)
        assert (make_monotone(tree, schema, fitted, weight, directions) == fitted).all()
        rows = random_encoded(rng, schema, 4000)
        for feature, direction in directions.items():
            low, high = rows.copy(), rows.copy()
            low[:, feature], high[:, feature] = np.sort(rng.normal(0, 15, (2, len(rows))), axis=0)
            assert (direction * (fitted[tree.apply(high)] - fitted[tree.apply(low)]) >= 0).all()


def test_decisions_follow_the_pooled_risk_and_the_cutoff():
    values = np.array([[0.1, 0.9], [0.5, 0.5], [0.2, 0.8]])
    target = Target("y", ("bad", "good"), event=0, cutoff=0.3)
    leaves = fitted_leaves(THREE, numeric_schema(1), target, values, np.ones(3), {0: 1})
    assert leaves.probabilities == pytest.approx(np.array([[0.1, 0.9], [0.35, 0.65], [0.35, 0.65]]))
    assert leaves.prediction.tolist() == [1, 0, 0]
