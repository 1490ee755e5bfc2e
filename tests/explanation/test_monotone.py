import itertools
from dataclasses import replace

import numpy as np
import pytest

from bitao.errors import BitaoError
from bitao.explanation import crossings
from bitao.explanation.effects import effects, find_violation, violations
from bitao.explanation.regions import Regions
from bitao.model.links import LeafLink, StepLink
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Case, Cases, IsMissing, Leaf, LevelSet, Line
from bitao.model.target import Predictions
from bitao.model.tree import Tree
from bitao.report import html_report
from support.trees import MIXED, counted_scorecard, model_of, numeric_schema, random_model, random_scorecard

LEAF = Leaf()


def line(first, threshold, second=-1, w2=0.0, w1=1.0, missing_left=False):
    return Line(first, second, w1, w2, threshold, missing_left)


def regression(nodes, values, schema=None):
    model = model_of(schema or numeric_schema(3), Tree(nodes), classes=None)
    return replace(model, link=LeafLink(Predictions(np.array(values, float))))


def assert_shows(model, violation):
    low, high = violation.rows
    assert low[violation.feature] < high[violation.feature]
    assert {name for name in low if low[name] != high[name]} == {violation.feature}
    leaves = model.apply([low, high])
    assert tuple(model.total_of(leaves)) == violation.totals
    assert tuple(model.risks[model.prediction_index(leaves)]) == violation.risks
    assert np.diff(violation.risks)[0] * violation.direction < 0


def test_right_signs_at_each_node_are_not_enough():
    # The left side's mean is below the right's, yet with x1 high the value falls from 5 to 4.
    model = regression([line(0, 0.0), line(1, 0.0), LEAF, LEAF, LEAF], [0, 5, 4])
    violation = find_violation(model, "x0", 1)
    assert violation.totals == (1, 2)
    assert_shows(model, violation)
    assert "target falls from 5 (leaf 1) to 4 (leaf 2), where x1 = " in str(violation)
    assert [(effect.feature, effect.shape) for effect in effects(model)] == [
        ("x0", "mixed"),
        ("x1", "increasing"),
    ]


def test_leaves_on_opposite_sides_of_a_shared_line_never_meet():
    shared = line(1, 0.3, 2, 0.1)
    nodes = [line(0, 0.0), shared, LEAF, LEAF, shared, LEAF, LEAF]
    assert find_violation(regression(nodes, [0, 10, 1, 11]), "x0", 1) is None
    nodes[4] = replace(shared, threshold=0.3001)
    assert find_violation(regression(nodes, [0, 10, 1, 11]), "x0", 1).totals == (1, 2)


def test_leaves_that_share_a_single_value_do_meet():
    # x1 >= 2 on the left, and -x1 >= -2 on the right.
    nodes = [line(0, 0.0), line(1, 2.0, missing_left=True), LEAF, LEAF, line(1, -2.0, w1=-1.0), LEAF, LEAF]
    model = regression(nodes, [0, 5, 6, 1])
    violation = find_violation(model, "x0", 1)
    assert violation.rows[0]["x1"] == 2
    assert_shows(model, violation)


def test_a_violation_that_needs_a_gap():
    nodes = [line(0, 0.0), line(1, 0.0), LEAF, LEAF, line(1, 0.0, missing_left=True), LEAF, LEAF]
    model = regression(nodes, [0, 10, 1, 11])
    violation = find_violation(model, "x0", 1)
    assert violation.rows[0]["x1"] is None
    assert "x1 is missing" in str(violation)
    assert_shows(model, violation)


def test_a_violation_that_needs_an_unseen_level():
    schema = Schema((Feature("x"), Feature("job", ("a", "unseen"))))
    is_a, gap = LevelSet(1, levels=(0,)), IsMissing(1)
    nodes = [line(0, 0.0), gap, LEAF, is_a, LEAF, LEAF, replace(is_a, missing_left=True), LEAF, LEAF]
    model = regression(nodes, [0, 0, 10, 1, 11], schema)
    violation = find_violation(model, "x", 1)
    assert violation.rows[0]["job"] not in ("a", "unseen", None)
    assert_shows(model, violation)


def test_the_features_own_gap_is_outside_the_promise():
    model = regression([IsMissing(0), LEAF, line(0, 0.0), LEAF, LEAF], [9, 1, 2])
    assert effects(model)[0].shape == "increasing"


def test_a_sliver_without_a_double_still_counts():
    after = float(np.nextafter(1.0, 2))
    above_one, below_next = line(1, -1.0, w1=-1.0), line(1, after)
    model = regression([line(0, 0.0), above_one, LEAF, LEAF, below_next, LEAF, LEAF], [5, 0, 1, 6])
    violation = find_violation(model, "x0", 1)
    assert violation.rows is None
    assert "too narrow" in str(violation)


def test_an_example_avoids_the_missing_codes():
    schema = Schema((Feature("x", missing_numbers=(2.0, 20.0, -20.0, -10.0)),))
    model = regression([line(0, 1.5), LEAF, line(0, 2.5), LEAF, LEAF], [1, 0, 2], schema)
    assert_shows(model, find_violation(model, "x", 1))


def grid_tree(rng, n_decisions):
    """Lines through whole points, so that many coincide or cross at one spot."""
    if n_decisions == 0:
        return [LEAF]
    first, second = rng.permutation(2).tolist()
    sign, other, threshold = (
        float(rng.choice([1, -1])),
        float(rng.choice([1, -1])),
        float(rng.integers(-1, 2)),
    )
    node = line(
        first, threshold, *((second, other) if rng.random() < 0.6 else (-1, 0.0)), sign, rng.random() < 0.5
    )
    if rng.random() < 0.25:
        tests = [line(second, float(rng.choice([-np.inf, -1, 0, 1, np.inf])), w1=other) for _ in range(2)]
        node = Cases(
            (Case(line(first, threshold, w1=sign), tests[0]), Case(None, tests[1])), node.missing_left
        )
    n_left = int(rng.integers(n_decisions))
    return [node, *grid_tree(rng, n_left), *grid_tree(rng, n_decisions - 1 - n_left)]


def test_the_leaves_that_meet_are_exactly_those_that_a_fine_grid_finds():
    # All corners are at halves, so quarters of the other feature and eighths of this one miss nothing.
    grid = np.array(list(itertools.product([np.nan, *np.arange(-4, 4.1, 0.25)], np.arange(-7, 7.1, 0.125))))
    for seed in range(150):
        tree = Tree(grid_tree(np.random.default_rng(seed), 9))
        leaves = tree.apply(grid).reshape(34, -1)
        walked = {(a, b) for a, b in zip(leaves[:, :-1].flat, leaves[:, 1:].flat, strict=True) if a != b}
        regions, order = Regions(tree, numeric_schema(2)), np.arange(tree.n_leaves)
        assert {pair for values in (order, -order) for pair in regions.disorders(values, {1: 1})} == walked


@pytest.mark.parametrize("schema", [MIXED, numeric_schema(3)])
def test_every_violation_in_a_random_model_comes_with_rows_that_show_it(schema):
    shown = 0
    for seed in range(12):
        model = random_model(seed, 14, schema, cases=0.3 * (seed % 2))
        for effect in effects(model):
            for violation in filter(None, (effect.falls, effect.rises)):
                assert_shows(model, violation)
                shown += 1
    assert shown > 40


def scorecard(*trees_and_points, n_features=2):
    trees, points = zip(*((Tree(nodes), np.array(own)) for nodes, own in trees_and_points), strict=True)
    model = regression([LEAF], [0], numeric_schema(n_features))
    encoded = np.random.default_rng(0).normal(size=(50, n_features))
    parts = (model.target, points, 0, StepLink(), model.statistics.columns, encoded, encoded[:, 0])
    return counted_scorecard(model.schema, trees, *parts)


def test_one_tree_can_make_up_for_another_only_on_the_same_line():
    fall = ([line(0, 1.0), LEAF, LEAF], [5, 2])
    assert effects(scorecard(fall, ([line(0, 1.0), LEAF, LEAF], [0, 4])))[0].shape == "increasing"
    assert effects(scorecard(fall, ([line(0, 1.0), LEAF, LEAF], [0, 3])))[0].shape == "flat"
    card = scorecard(fall, ([line(0, 1.5), LEAF, LEAF], [0, 4]), ([line(1, -9.0), LEAF, LEAF], [0, 10]))
    effect = effects(card)[0]
    assert effect.shape == "mixed"
    assert_shows(card, effect.falls)
    assert "falls from 15 (15 points) to 12 (12 points), where the other features are typical." in str(
        effect.falls
    )


def test_a_scorecards_constraint_is_checked_on_the_sum():
    fall, constraints = ([line(0, 1.0), LEAF, LEAF], [5, 2]), {"monotonic": {"x0": 1}}
    for gain, broken in ((3, []), (2, ["x0"])):
        card = scorecard(fall, ([line(0, 1.0), LEAF, LEAF], [0, gain])).with_provenance(
            constraints=constraints
        )
        assert [violation.feature for violation in violations(card)] == broken


def test_a_fall_that_is_made_up_for_at_all_points_but_one_is_found():
    first, second, at_zero = (
        line(0, 0.0),
        line(0, 0.0, 1, 1.0),
        [line(1, 0.0), LEAF, line(1, 0.0, w1=-1.0, missing_left=True)],
    )
    trees = [([one, LEAF, LEAF], [2, 0]) for one in (first, second)]
    for one in (first, second):
        trees.append(([one, LEAF, *at_zero, LEAF, LEAF], [0, 2, 2, 1]))
    card = scorecard(*trees)
    violation = find_violation(card, "x0", 1)
    assert violation.rows[0]["x1"] == 0
    assert_shows(card, violation)


def test_many_trees_that_undo_each_other_are_proved_flat():
    lines = [line(0, float(at), 1, (-1.0) ** at * (1 + at % 5)) for at in range(12)]
    card = scorecard(*(([one, LEAF, LEAF], [0, gain]) for gain in (3, -3) for one in lines))
    assert [effect.shape for effect in effects(card)] == ["flat", "flat"]


def test_a_sum_past_the_limit_is_refused_and_its_report_says_so(monkeypatch):
    # Each pair of trees undoes itself on the same line, so every mixture of their sides must be tried.
    trees = [
        ([line(0, 0.0), LEAF, line(feature, 0.0), LEAF, LEAF], [0, gain, -gain])
        for gain in (1, -1)
        for feature in range(1, 5)
    ]
    card = scorecard(*trees, n_features=5)
    assert {effect.shape for effect in effects(card)} == {"flat"}
    monkeypatch.setattr(crossings, "MOST_INTERSECTIONS", 100)
    with pytest.raises(BitaoError, match=r"effect of 'x0' cannot be checked exactly.*limit of 100 steps"):
        effects(card)
    assert "Directions are left out. The effect of" in html_report(card)


def test_the_effects_of_a_sum_are_exactly_those_that_a_fine_grid_finds():
    grid = np.array(list(itertools.product([np.nan, *np.arange(-4, 4.1, 0.25)], np.arange(-7, 7.1, 0.125))))
    made_up_for = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        nodes, points = grid_tree(rng, 3), rng.integers(0, 4, 4)
        # The second tree nearly undoes the first, so that the verdict hangs on where they change together.
        undoing = (nodes, rng.integers(0, 2, 4) * (rng.random() < 0.5) - points)
        card = scorecard((nodes, points), undoing, (grid_tree(rng, 2), rng.integers(0, 2, 3)))
        moves = np.diff(card.total_of(card.leaves_in(grid)).reshape(34, -1))
        for direction in (1, -1):
            violation = find_violation(card, "x1", direction)
            assert (violation is not None) == (moves * direction < 0).any()
            if violation:
                assert_shows(card, violation)
            else:
                made_up_for += find_violation(card.parts[0], "x1", direction) is not None
    assert made_up_for > 8


@pytest.mark.parametrize("seed", range(3))
def test_every_violation_in_a_random_scorecard_comes_with_rows_that_show_it(seed):
    card = random_scorecard(seed, 6)
    found = [violation for one in effects(card) for violation in (one.falls, one.rises) if violation]
    assert found
    for violation in found:
        assert_shows(card, violation)


def test_violations_are_those_of_the_models_own_constraints():
    model = regression([line(0, 0.0, 1, -2.0), LEAF, LEAF], [0, 1])
    assert violations(model) == []
    model = replace(model, provenance={"constraints": {"monotonic": {"x0": 1, "x1": 1, "x2": -1}}})
    assert [violation.feature for violation in violations(model)] == ["x1"]
    assert [effect.required for effect in effects(model)] == [1, 1]


@pytest.mark.parametrize(
    ("feature", "direction", "classes", "message"),
    [
        ("incom", 1, (0, 1), "Did you mean 'income'"),
        ("job", 1, (0, 1), "holds text"),
        ("age", 0, (0, 1), "1 or -1"),
        ("age", 1, (0, 1, 2), "more than two classes"),
    ],
)
def test_what_has_no_direction_is_refused(feature, direction, classes, message):
    with pytest.raises(BitaoError, match=message):
        find_violation(random_model(0, classes=classes), feature, direction)
