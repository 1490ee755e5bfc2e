"""What a node means, and the counts that a tree keeps."""

from fractions import Fraction

import numpy as np
import pytest

from bitao.model.splits import IsMissing, Kind, Leaf, LevelSet, Line
from bitao.model.statistics import impurity_shares
from bitao.model.target import Target
from bitao.model.tree import Tree
from support.trees import MIXED, gather, numeric_schema, random_encoded, random_model

NAN = np.nan


def goes_left(node, *rows):
    return node.goes_left(np.array(rows, float)).tolist()


def test_a_row_on_the_line_goes_right():
    node = Line(0, threshold=0.1)
    assert goes_left(node, [np.nextafter(0.1, 0)], [0.1], [np.nextafter(0.1, 1)]) == [True, False, False]


def test_the_product_is_rounded_before_the_sum():
    x, w2, y = -(0.1 * 3), 0.1, 3.0
    assert Fraction(x) + Fraction(w2) * Fraction(y) < 0  # A fused multiply-add would go left.
    assert goes_left(Line(0, 1, 1.0, w2, 0.0), [x, y]) == [False]


@pytest.mark.parametrize("side", [True, False])
def test_gaps_and_unseen_levels_take_the_named_side(side):
    assert goes_left(Line(0, 1, 1.0, 2.0, missing_left=side), [NAN, 1], [-5, NAN]) == [side] * 2
    assert goes_left(Line(0, missing_left=side), [-5, NAN], [5, NAN]) == [True, False]
    levels = LevelSet(0, levels=(0, 2), missing_left=side)
    assert goes_left(levels, [0], [1], [2], [-1], [NAN]) == [True, False, True, side, side]


def test_an_unseen_level_is_not_missing():
    assert goes_left(IsMissing(0), [NAN], [-1], [0]) == [True, False, False]


def test_nodes_are_numbered_in_preorder():
    test = Line(0)
    tree = Tree([test, test, Leaf(), Leaf(), Leaf()])
    assert (tree.left.tolist(), tree.right.tolist()) == ([1, 2, -1, -1, -1], [4, 3, -1, -1, -1])
    assert tree.leaf_number.tolist() == [-1, -1, 0, 1, 2]
    assert tree.path_to(3) == [(0, True), (1, False)]
    assert tree.subtree(1) == slice(1, 4)
    assert tree.sum_up(np.array([1, 10, 100])).tolist() == [111, 11, 1, 10, 100]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [([], "no nodes"), ([Leaf(), Leaf()], "no parent"), ([Line(0), Leaf()], "lacks a child")],
)
def test_nodes_that_are_no_tree_are_refused(nodes, message):
    with pytest.raises(ValueError, match=message):
        Tree(nodes)


@pytest.mark.parametrize(("size", "lopsided"), [(0, False), (40, False), (1500, True)])
def test_a_batch_reaches_the_leaves_of_a_walk_row_by_row(size, lopsided):
    tree = random_model(0, size, lopsided=lopsided).tree
    encoded = random_encoded(np.random.default_rng(1), MIXED, 100)
    for row, leaf in zip(encoded, tree.apply(encoded), strict=True):
        node = 0
        while tree.kind[node] != Kind.LEAF:
            node = tree.left[node] if tree.nodes[node].goes_left(row[None])[0] else tree.right[node]
        assert tree.leaf_number[node] == leaf


def test_counts_are_those_of_the_rows_below_each_node():
    rng, tree = np.random.default_rng(0), random_model(0).tree
    encoded, weight = random_encoded(rng, MIXED, 300), rng.random(300)
    labels, values = rng.integers(0, 3, 300), rng.normal(1e9, 1, 300)
    classes = gather(MIXED, tree, Target("y", (0, 1, 2)), encoded, labels, weight)
    numbers = gather(MIXED, tree, Target("y"), encoded, values, weight)
    for node in range(tree.n_nodes):
        rows = np.isin(tree.apply(encoded), tree.leaf_number[tree.subtree(node)])
        assert classes.class_rows[node].tolist() == np.bincount(labels[rows], minlength=3).tolist()
        assert classes.class_weight[node] == pytest.approx(np.bincount(labels[rows], weight[rows], 3))
        expected = (values[rows].mean(), values[rows].std()) if rows.any() else (0, 0)
        assert (numbers.mean[node], numbers.std[node]) == pytest.approx(expected, abs=1e-5)
    assert classes.columns[0].maximum == np.nanmax(encoded[:, 0])
    assert sum(classes.columns[2].level_rows) == (encoded[:, 2] >= 0).sum()


@pytest.mark.parametrize("target", [Target("y"), Target("y", (0, 1), 1)])
def test_a_pair_splits_its_importance_and_a_useless_test_has_none(target):
    tree = Tree([Line(0, 1, 1.0, 1.0), Leaf(), Line(2), Leaf(), Leaf()])
    encoded = np.array([[-1.0, 0, 0], [1, 0, -1], [1, 0, 1]])
    statistics = gather(numeric_schema(3), tree, target, encoded, np.array([0, 1, 1]))
    assert impurity_shares(tree, statistics) == pytest.approx([0.5, 0.5, 0])
