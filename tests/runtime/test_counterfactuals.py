"""Suggestions are valid, stay within what was seen, and are the nearest there are."""

from itertools import combinations, product

import numpy as np
import pytest

from bitao import BitaoError
from bitao.faces import Model
from bitao.model.schema import Feature, Schema
from bitao.model.splits import IsMissing, Leaf, LevelSet, Line
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from bitao.runtime.counterfactuals import branching
from bitao.runtime.counterfactuals.goal import read_ranges
from support.trees import (
    MIXED,
    decoded,
    gather,
    model_of,
    numeric_schema,
    random_encoded,
    random_model,
    random_tree,
)


def records(schema, encoded):
    columns = decoded(schema, encoded)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def changed(row, option):
    return row | {change.feature: change.suggested for change in option.changes}


def moves(explanation):
    return [{c.feature: c.suggested for c in option.changes} for option in explanation.counterfactuals]


def model_with(nodes, predictions, encoded, schema=None):
    schema, tree = schema or numeric_schema(encoded.shape[1]), Tree(nodes)
    target, labels = Target("y", ("no", "yes"), 1), np.array(predictions, np.int32)
    statistics = gather(schema, tree, target, encoded, labels[tree.apply(encoded)])
    return Model.of_tree(schema, tree, target, Predictions(labels, np.eye(2)[labels]), statistics)


GRID = np.array(list(product(range(11), range(0, 101, 10))), float)


@pytest.mark.parametrize("classes", [("bad", "good"), (1, 2, 3), None])
@pytest.mark.parametrize("seed", range(3))
def test_suggestions_lead_where_they_say(seed, classes, capfd):
    model = random_model(seed, 25, classes=classes, cases=0.15 * seed)
    rng = np.random.default_rng(seed)
    encoded = random_encoded(rng, MIXED, 25, gaps=0.15)
    encoded[:5, [0, 1, 3]] *= 6
    n_found = 0
    for row in records(MIXED, encoded):
        fixed = rng.choice(model.feature_names, rng.integers(3), replace=False).tolist()
        explanation = model.explain(row, fixed=fixed)
        distances = [option.distance for option in explanation.counterfactuals]
        assert distances == pytest.approx(sorted(distances), abs=0.03)
        for option in explanation.counterfactuals:
            n_found += 1
            assert model.tree.apply(model.encode([changed(row, option)])) == [option.leaf]
            assert option.prediction == model.predicted_labels[option.leaf] != explanation.prediction
            for size in range(1, len(option.changes)):
                for part in combinations(option.changes, size):
                    fewer = row | {change.feature: change.suggested for change in part}
                    assert model.predict([fewer])[0] != option.prediction
            for change in option.changes:
                index = MIXED.index(change.feature)
                seen = model.statistics.columns[index]
                assert change.feature not in fixed
                if MIXED[index].is_numeric:
                    assert seen.minimum <= change.suggested <= seen.maximum
                else:
                    assert change.suggested in MIXED[index].levels
    assert n_found > 25
    assert capfd.readouterr() == ("", "")  # The solver must not print into a command's output.


@pytest.mark.parametrize("seed", range(12))
def test_the_first_suggestion_is_the_nearest_of_all_whole_points(seed):
    rng = np.random.default_rng(seed)
    schema = Schema((*numeric_schema(3), Feature("kind", ("a", "b", "c"))))
    everywhere = np.array(list(product(range(9), range(-6, 7), range(20), range(3))), float)
    tree = random_tree(rng, schema, 14, everywhere, missing_nodes=False, cases=0.4 * (seed > 6))
    model = model_of(schema, tree, seed=seed, encoded=everywhere)
    starts = everywhere[rng.choice(len(everywhere), 10)]
    starts[:2, 0] += 0.5
    starts[2:4, 1] += 14
    for start, row in zip(starts, records(schema, starts), strict=True):
        # A value that is not whole, or is out of range, may also stay as it is.
        kept = [np.where(np.arange(4) == index, start, everywhere) for index in (0, 1)]
        points = np.vstack([everywhere, *kept])
        answers = model.predictions.prediction[tree.apply(points)]
        steps = np.abs(points - start)
        distances = (steps[:, :3] / everywhere.std(axis=0)[:3]).sum(axis=1) + (steps[:, 3] > 0)
        distances = distances[answers != model.predictions.prediction[tree.apply(start[None])]]
        found = model.explain(row, counterfactuals=1).counterfactuals
        limited = model.explain(row, counterfactuals=1, only_up="x0", only_down="x1", within={"x2": (5, 12)})
        x0, x1, x2, _ = points[answers != model.predictions.prediction[tree.apply(start[None])]].T
        allowed = (x0 >= start[0]) & (x1 <= start[1]) & ((x2 == start[2]) | (x2 >= 5) & (x2 <= 12))
        nearest = sorted(distances[allowed])[:1]
        assert [option.distance for option in limited.counterfactuals] == pytest.approx(nearest, rel=2e-4)
        assert [option.distance for option in found] == pytest.approx(sorted(distances)[:1], rel=2e-4)
        assert all(float(c.suggested).is_integer() for o in found for c in o.changes if c.feature != "kind")


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e9])
def test_a_line_is_crossed_along_the_cheaper_axis_at_any_scale(size):
    encoded = np.random.default_rng(0).normal(0, [size, 5], (500, 2))
    model = model_with([Line(0, 1, 1.0, 0.1 * size, 0.5 * size), Leaf(), Leaf()], [0, 1], encoded)
    for start, crossing in ((0.0, 0.5), (1.0, 0.5)):
        move, *others = moves(model.explain([start * size, 0.0]))
        assert others == [{"x1": pytest.approx(5 - 10 * start, abs=0.011)}]
        assert move == {"x0": pytest.approx(crossing * size, abs=0.011 * size)}
        assert move["x0"] == float(f"{move['x0']:.3g}")
    assert moves(model.explain([0.0, 0.0], fixed="x0")) == [{"x1": pytest.approx(5, abs=0.011)}]


def test_a_lower_line_may_be_touched_and_an_upper_one_may_not():
    model = model_with([Line(0, 1, 1.0, -1.0, -45.0), Leaf(), Leaf()], [0, 1], GRID)
    assert moves(model.explain([5, 60])) == [{"x1": 50}]
    assert moves(model.explain([5, 50])) == [{"x1": 51}, {"x0": 4}]


def test_both_values_move_when_one_runs_out_of_range():
    model = model_with([Line(0, 1, 1.0, 0.01, 10.555), Leaf(), Leaf()], [0, 1], GRID)
    assert moves(model.explain([2, 0])) == [{"x0": 10, "x1": 56}]
    held = model.explain([2, 0], fixed=["x1"])
    assert not held.counterfactuals
    assert "No change to the columns that are not fixed" in held.notes[0]


def test_a_gap_may_be_supplied_but_is_never_suggested():
    model = model_with([IsMissing(0), Leaf(), Leaf()], [0, 1], GRID + 18)
    assert moves(model.explain([None, 20])) == [{"x0": 18}]
    assert moves(model.explain([20, 20])) == []


@pytest.mark.parametrize("kind", ["missing_numbers", "special_numbers"])
def test_a_code_is_never_suggested_as_a_value(kind):
    schema = Schema((Feature("x0", **{kind: (5.0, 6.0, 7.0)}), Feature("x1")))
    model = model_with([Line(0, threshold=4.5, missing_left=True), Leaf(), Leaf()], [0, 1], GRID, schema)
    assert moves(model.explain([2, 0])) == [{"x0": 8}]


def test_an_ordered_column_moves_to_the_nearest_level():
    schema = Schema((Feature("stage", ("I", "II", "III", "IV"), ordered=True),))
    encoded = np.array([[0.0], [1], [2], [3], [3]])
    model = model_with([LevelSet(0, levels=(0, 1)), Leaf(), Leaf()], [0, 1], encoded, schema)
    assert moves(model.explain(["I"])) == [{"stage": "III"}]


def test_an_ordered_column_takes_a_direction_and_a_range():
    schema = Schema((Feature("stage", ("I", "II", "III", "IV"), ordered=True),))
    model = model_with([LevelSet(0, (1,)), Leaf(), Leaf()], [0, 1], np.arange(4.0)[:, None], schema)
    assert moves(model.explain(["II"], only_up=["stage"])) == [{"stage": "III"}]
    assert moves(model.explain(["II"], within={"stage": ("IV", None)})) == [{"stage": "IV"}]
    held = model.explain(["II"], only_down=["stage"], within={"stage": ("II", None)})
    assert held.notes[0].startswith("No change that the limits allow")


def test_a_range_is_read_though_its_name_and_levels_hold_its_marks():
    schema = Schema((Feature("a"), Feature("a=b", ("<=1", "1..5", ">=6"), ordered=True)))
    assert read_ranges(["a=..2.5", "a=b=<=1..>=6"], schema) == {"a": ("", "2.5"), "a=b": ("<=1", ">=6")}
    for span, ends in [("1..5..", ("1..5", "")), ("..1..5", ("", "1..5")), ("1..5..>=6", ("1..5", ">=6"))]:
        assert read_ranges([f"a=b={span}"], schema) == {"a=b": ends}


def test_a_change_that_only_picks_among_good_leaves_is_left_out():
    encoded = np.array(list(product(range(11), range(0, 28001, 1000))), float)
    nodes = [
        Line(1, threshold=14000),
        Line(0, threshold=5),
        Leaf(),
        Leaf(),
        Line(0, threshold=5),
        Leaf(),
        Leaf(),
    ]
    assert moves(model_with(nodes, [0, 1, 0, 1], encoded).explain([1, 14000])) == [{"x0": 5}]


def test_no_change_goes_further_than_its_outcome_needs():
    nodes = [Line(0, 1, 1.0, -0.019, 3.04), Line(1, threshold=90), Leaf(), Leaf(), Leaf()]
    # The leaf beyond x1 = 90 is good too, but the row is good from x1 = 51 on.
    assert moves(model_with(nodes, [1, 1, 0], GRID).explain([4, 0])) == [{"x0": 3}, {"x1": 51}]


def test_a_trifle_is_not_asked_for_where_a_little_more_of_the_main_change_will_do():
    encoded = np.array(list(product(range(0, 1001, 100), range(0, 28001, 1000))), float)
    model = model_with([Line(0, 1, 1.0, -0.01, 360.005), Leaf(), Leaf()], [0, 1], encoded)
    assert moves(model.explain([100, 14000])) == [{"x0": 501}]


def test_a_value_at_the_end_of_its_interval_is_round_though_a_line_depends_on_it():
    encoded = np.random.default_rng(0).uniform(-30, 30, (500, 2))
    nodes = [Line(0, threshold=0.32), Line(0, 1, 1.0, -0.148, 3.469), Leaf(), Leaf(), Leaf()]
    [move] = moves(model_with(nodes, [0, 1, 0], encoded).explain([1.0, 0.0]))
    assert move == {"x0": 0.3, "x1": -21.5}


def test_more_of_the_same_change_is_not_offered():
    cuts = [Line(0, threshold=2.5), Leaf(), Line(0, threshold=6.5), Leaf(), Leaf()]
    assert moves(model_with(cuts, [0, 1, 1], GRID).explain([0, 0])) == [{"x0": 3}]


def test_levels_that_do_equally_well_are_one_suggestion():
    schema = Schema((Feature("job", tuple("abcde")),))
    nodes = [LevelSet(0, (1, 2)), Leaf(), LevelSet(0, (3,)), Leaf(), Leaf()]
    model = model_with(nodes, [1, 1, 0], np.array([[0.0], [1], [2], [2], [3], [4]]), schema)
    assert sorted(move["job"] for move in moves(model.explain(["a"]))) == ["c", "d"]


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(branching, "MOST_STEPS", 2)
    explanation = model_with([Line(0, threshold=4.5), Leaf(), Leaf()], [0, 1], GRID).explain([2, 0])
    assert explanation.notes == ("The search for changes stopped after 2 steps; there may be others.",)


def test_the_outcome_can_be_named():
    row = dict.fromkeys(MIXED.names, 1.0) | {"job": "fixed", "stage": "I"}
    classifier, regression = random_model(1, 30, classes=("a", "b", "c")), random_model(1, 30, classes=None)
    own = classifier.predict([row])[0]
    other = next(label for label in classifier.classes if label != own)
    assert {option.prediction for option in classifier.explain(row, wanted=other).counterfactuals} == {other}
    assert classifier.explain(row, wanted=own).notes[-1] == "The row already has the outcome asked for."
    floor = regression.predict([row])[0] + 1
    assert min(o.prediction for o in regression.explain(row, at_least=floor).counterfactuals) >= floor
    two = random_model(1, 30)
    ceiling = two.predict_proba([row])[0, 0] - 0.01
    assert max(o.probabilities["bad"] for o in two.explain(row, at_most=ceiling).counterfactuals) <= ceiling


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["incom"]}, "Did you mean 'income'"),
        ({"wanted": "god"}, "Did you mean 'good'"),
        ({"only_up": ["job"]}, "'job' have no order"),
        ({"within": {"age": (60, 20)}}, "first end lies above its second"),
        ({"within": {"age": 60}}, "its lowest and its highest"),
        ({"within": {"age": ("old", None)}}, "expected a number"),
        ({"within": {"stage": ("V", None)}}, "'V' is not one of its values"),
        ({"at_most": 20}, "20 is not a probability"),
        ({"counterfactuals": -1}, "from 0 to 20"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(BitaoError, match=message):
        random_model(0).explain(dict.fromkeys(MIXED.names), **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extreme", [1.7e308, -1.7e308, 1e30, 5e-324])
def test_extreme_values_are_explained(extreme):
    for seed in range(4):
        model = random_model(seed, 20, numeric_schema(3))
        row = dict.fromkeys(model.feature_names, extreme) | {"x1": 1.0}
        for option in model.explain(row).counterfactuals:
            assert model.apply([changed(row, option)]) == [option.leaf]
