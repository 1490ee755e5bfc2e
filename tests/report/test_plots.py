"""A decision's plot shows exactly what the decision does."""

import numpy as np
import pytest

from bitao.model.links import OddsLink
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Case, Cases, Leaf, LevelSet, Line
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.report.decisions.enlarged import decisions
from bitao.report.decisions.pairs import sum_chart
from bitao.report.decisions.panels import LARGE
from bitao.report.decisions.plots import decision_chart
from bitao.report.graphics.chart import Axis
from bitao.report.graphics.colours import CLASSES, HIGH, LOW, OTHER, channels
from bitao.report.graphics.marks import Area, Dots, Stroke, Text
from bitao.report.scene import Scene
from support.pictures import counted_model, loans, random_case
from support.trees import counted_scorecard, numeric_schema

TWO = Target("status", ("bad", "good"), 0)


def dotted(*case):
    return Scene.of(*case, density=False)


def marks_of(chart, kind):
    return [mark for mark in chart.marks if isinstance(mark, kind)]


def dots_of(chart):
    return np.vstack([np.empty((0, 2)), *(mark.points for mark in marks_of(chart, Dots))])


def bars_of(chart):
    return np.vstack([mark.points for mark in marks_of(chart, Area) if mark.colour in (LOW, HIGH)])


def excess(model, node, chart, points):
    """How far points of a chart lie over a node's threshold, reading the axes as a person would."""
    test = model.tree.nodes[node]
    by_title = {chart.x.title: points[..., 0], chart.y.title: points[..., 1]}
    x, y = (by_title[model.feature_names[feature]] for feature in (test.features[0], test.features[-1]))
    return test.project(x, y) - test.threshold


def stump(test, encoded, y, schema=None):
    schema = schema or numeric_schema(encoded.shape[1])
    return counted_model(schema, Tree([test, Leaf(), Leaf()]), TWO, encoded, y)


@pytest.mark.parametrize("with_rows", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_the_line_is_the_test_and_each_side_is_named_rightly(seed, with_rows):
    model, X, y = random_case(seed, schema=numeric_schema(3), missing_nodes=False)
    scene = dotted(model, X, y) if with_rows else Scene(model)
    assert marks_of(decision_chart(scene, 0, LARGE), Stroke)
    for node in model.tree.decision_nodes:
        chart = decision_chart(scene, node, LARGE)
        leaders = {tuple(line.points[1]): line.points[0] for line in marks_of(chart, Stroke)}
        for line in marks_of(chart, Stroke):
            if line.width > 1 or line.dashed:
                assert excess(model, node, chart, line.points) == pytest.approx(0, abs=1e-9)
        for name in marks_of(chart, Text):
            meant = leaders.get((name.x, name.y), np.array([name.x, name.y]))
            assert (excess(model, node, chart, meant) < 0) == (name.text == "true")


@pytest.mark.parametrize(
    "test", [Line(0, threshold=0.01), Line(0, 1, 1, 1, 0.2), Line(1, 0, -1, -0.02, -0.99)]
)
def test_a_thin_side_is_named_too(test):
    encoded = np.random.default_rng(0).uniform(size=(500, 2))
    scene = dotted(*stump(test, encoded, np.arange(500) % 2))
    for chart in filter(None, [decision_chart(scene, 0, LARGE), sum_chart(scene, 0, LARGE)]):
        assert sorted(name.text for name in marks_of(chart, Text)) == ["false", "true"]


JOBS = Schema((Feature("home", ("own", "rent", "other")), Feature("age"), Feature("job", ("a", "b", "c"))))


def by_cases(*tests):
    """A node that has one test for renters and another for the rest, and rows whose class is their side."""
    rng = np.random.default_rng(0)
    encoded = np.column_stack(
        [rng.integers(3, size=900), rng.integers(18, 70, 900), rng.integers(3, size=900)]
    )
    encoded = np.where(np.arange(900)[:, None] < 7, np.nan, encoded)
    test = Cases((Case(LevelSet(0, (1,)), tests[0]), Case(None, tests[1])))
    chart = decision_chart(dotted(*stump(test, encoded, test.goes_left(encoded).astype(int), JOBS)), 0, LARGE)
    passing, failing = (
        np.vstack([area.points for area in marks_of(chart, Area) if area.colour == c]) for c in (LOW, HIGH)
    )
    assert chart.notes[0] == "Not drawn: 7 rows with a missing value."
    return chart, passing.mean(axis=1), failing.mean(axis=1)


def test_each_case_has_its_histogram_and_its_threshold():
    chart, passing, failing = by_cases(Line(1, threshold=45), Line(1, threshold=30))
    assert (chart.x.title, chart.y.title, chart.y.names) == ("age", "home", ("own, other", "rent"))
    assert [line.points[0].tolist() for line in marks_of(chart, Stroke)[:2]] == [[44.5, 0.5], [29.5, -0.5]]
    for middles, passes in ((passing, True), (failing, False)):
        assert ((middles[:, 0] < np.where(middles[:, 1] > 0.5, 44.5, 29.5)) == passes).all()


def test_a_case_that_goes_wholly_one_way_has_one_side():
    chart, _, failing = by_cases(Line(1, threshold=np.inf), Line(1, threshold=30))
    assert [name.text for name in marks_of(chart, Text)] == ["true", "true", "false"]
    assert (failing[:, 1] < 0.5).all()


def test_two_columns_of_levels_make_a_grid():
    chart, passing, failing = by_cases(LevelSet(2, (0, 2)), LevelSet(2, (2,)))
    assert (chart.x.names, chart.y.names[::-1]) == (("rent", "own, other"), ("c", "a", "b"))
    assert sorted(passing.round().tolist()) == [[0, 1], [0, 2], [1, 2]]
    assert sorted(failing.round().tolist()) == [[0, 0], [1, 0], [1, 1]]
    for name in marks_of(chart, Text):
        assert ([name.x - 0.5, name.y] in passing.round().tolist()) == (name.text == "true")


@pytest.mark.parametrize("seed", range(4))
def test_every_row_is_a_dot_or_is_counted_in_a_note(seed):
    model, X, y = random_case(seed)
    scene = dotted(model, X, y)
    for node in np.flatnonzero(
        np.array([node.feature2 >= 0 for node in model.tree.nodes]) & (model.statistics.rows > 0)
    ):
        chart = decision_chart(scene, node, LARGE)
        noted = sum(int(word) for note in chart.notes for word in note.split() if word.isdigit())
        assert len(dots_of(chart)) + noted == model.statistics.rows[node]


def test_spreading_ties_never_moves_a_row_across_the_line():
    encoded = np.random.default_rng(0).integers(0, 8, (1500, 2)).astype(float)
    test = Line(1, 0, 1.0, -0.7, 1.01)
    model, X, y = stump(test, encoded, test.goes_left(encoded).astype(int))
    chart = decision_chart(dotted(model, X, y), 0, LARGE)
    assert len(np.unique(dots_of(chart), axis=0)) > 1450
    for dots in marks_of(chart, Dots):
        assert ((excess(model, 0, chart, dots.points) < 0) == (dots.colour == LOW)).all()


@pytest.mark.parametrize("w1", [1.0, -1.0])
@pytest.mark.parametrize(("step", "cut"), [(1, 40.5), (1, 40.0), (0.25, 10.25), (0.25, 10.3)])
def test_no_bar_of_a_histogram_holds_rows_of_both_sides(w1, step, cut):
    encoded = step * np.arange(100.0)[:, None]
    test = Line(0, w1=w1, threshold=w1 * cut)
    model, X, y = stump(test, encoded, test.goes_left(encoded).astype(int))
    bars = bars_of(decision_chart(dotted(model, X, y), 0, LARGE))
    assert (bars[:, 0, 1] == 0).all()  # Nothing is stacked, since the class is the side.
    assert bars[:, 2, 1].sum() == 100


def test_the_histogram_of_a_sum_parts_rows_that_hug_the_line():
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 1000, 500)
    encoded = np.column_stack([along, along + rng.uniform(-1, 1, 500)])
    test = Line(0, 1, 1.0, -1.0, 0.3)
    model, X, y = stump(test, encoded, test.goes_left(encoded).astype(int))
    chart = sum_chart(dotted(model, X, y), 0, LARGE)
    bars = bars_of(chart)
    assert (chart.x.title, round(chart.x.high)) == ("x0 - x1", 1)
    assert bars[bars[:, 1, 0] < 0.3, 2, 1].sum() == model.statistics.rows[1]
    assert bars[bars[:, 0, 0] > 0.3, 2, 1].sum() == model.statistics.rows[2]


def test_a_ratio_has_a_histogram_of_the_ratio():
    encoded = np.random.default_rng(0).uniform(100, 200, (500, 2))
    test = Line(0, 1, 1.0, -0.8, 0.0)
    chart = sum_chart(dotted(*stump(test, encoded, test.goes_left(encoded).astype(int))), 0, LARGE)
    assert (chart.x.title, marks_of(chart, Stroke)[0].points[0, 0]) == ("x0 / x1", 0.8)
    assert next(area.points for area in marks_of(chart, Area) if area.colour == LOW)[..., 0].max() < 0.8


def test_a_scorecard_s_plot_gives_the_points_of_each_side():
    encoded, y = np.arange(100.0)[:, None], np.arange(100) % 2
    model = stump(Line(0, threshold=80), encoded, y)[0]
    parts = [model.tree], TWO, [np.array([0, -30])], 600, OddsLink(), model.statistics.columns
    scene = dotted(counted_scorecard(model.schema, *parts, encoded, y), encoded)
    (decision,) = decisions(scene, scene.listing.splits())
    assert (decision.question, [side.outcome for side in decision.sides]) == (
        "x0 < 80",
        ["0 points", "-30 points"],
    )
    assert {name.text: name.x < 80 for name in marks_of(decision.chart, Text)} == {
        "true": True,
        "false": False,
    }


def test_an_earlier_test_leaves_part_of_a_plot_unshaded():
    tests = [Line(0, 1, 1.0, 1.0, 0.0), Line(0, 1, 1.0, -1.0, 0.0)]
    encoded = np.random.default_rng(0).normal(size=(400, 2))
    tree = Tree([*tests, Leaf(), Leaf(), Leaf()])
    model, X, y = counted_model(numeric_schema(2), tree, TWO, encoded, np.arange(400) % 2)
    sides = marks_of(decision_chart(dotted(model, X, y), 1, LARGE), Area)
    assert len(sides) == 2
    assert all((side.points.sum(axis=-1) < 1e-9).all() for side in sides)


def test_levels_that_pass_stand_above_those_that_fail():
    schema = Schema((Feature("job", ("fixed", "freelance", "part time")),))
    encoded = np.repeat([0, 1, 2, np.nan], [50, 20, 30, 7])[:, None]
    model, X, y = stump(LevelSet(0, levels=(1, 2)), encoded, np.arange(107) % 2, schema)
    chart = decision_chart(dotted(model, X, y), 0, LARGE)
    assert chart.y.names[::-1] == ("part time", "freelance", "fixed", "(missing)")
    assert marks_of(chart, Stroke)[0].points[0, 1] == 1.5
    assert [label.text for label in marks_of(chart, Text)] == ["7", "50", "20", "30", "false", "true"]


def test_hundreds_of_levels_are_pooled_and_no_row_is_lost():
    schema = Schema((Feature("town", tuple(f"town {index}" for index in range(300))),))
    test = LevelSet(0, levels=tuple(range(0, 300, 3)))
    model, X, y = stump(test, np.arange(3000.0)[:, None] % 300, np.arange(3000) % 2, schema)
    chart = decision_chart(dotted(model, X, y), 0, LARGE)
    bars = bars_of(chart)
    assert len(chart.y.names) == LARGE.levels
    assert (bars[:, 1, 0] - bars[:, 0, 0]).sum() == 3000


def test_a_rare_class_stays_in_a_sample_and_the_plot_says_so():
    encoded = np.random.default_rng(0).uniform(size=(100_000, 2))
    model, X, y = stump(Line(0, 1, 1.0, 1.0, 1.0), encoded, (np.arange(100_000) >= 20).astype(int))
    chart = decision_chart(dotted(model, X, y), 0, LARGE)
    assert sum(len(dots.points) for dots in marks_of(chart, Dots) if dots.colour == HIGH) == 20
    assert "rare colours favoured" in chart.notes[0]


def test_one_wild_value_does_not_squeeze_the_rest():
    model, X, y = loans()
    X["price"][0] = 1e9
    chart = decision_chart(dotted(model, X, y), 0, LARGE)
    assert chart.y.high < 1200
    assert chart.notes == ["Beyond the axes: 1 row."]


def test_a_side_made_of_outliers_is_still_in_view():
    encoded = np.random.default_rng(0).uniform(size=(1000, 2))
    encoded[:10, 0] += 500
    model, X, y = stump(Line(0, 1, 1.0, 1.0, 100.0), encoded, np.arange(1000) % 2)
    assert (dots_of(decision_chart(dotted(model, X, y), 0, LARGE))[:, 0] > 500).sum() == 10


def test_among_many_classes_a_plot_never_gives_two_the_same_colour():
    model, X, y = random_case(0, 30, classes=tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), n_rows=3000)
    scene = dotted(model, X, y)
    for node in model.tree.decision_nodes:
        colours, key = scene.legend.at(node)
        named = {colour: name for colour, name in key if colour != OTHER}
        assert [(c, name) for c, name in zip(colours, model.classes, strict=True) if c != OTHER] == list(
            named.items()
        )


# Machado, Oliveira and Fernandes (2009), at full severity, in linear RGB.
BLINDNESS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}


@pytest.mark.parametrize("kind", BLINDNESS)
def test_colour_blind_readers_can_tell_the_classes_apart(kind):
    linear = (np.array([channels(colour) for colour in CLASSES]) / 255) ** 2.2
    seen = 255 * (linear @ np.array(BLINDNESS[kind]).T).clip(0, 1) ** (1 / 2.2)
    distances = np.linalg.norm(seen[:, None] - seen, axis=2)
    assert distances[np.triu_indices(len(CLASSES), 1)].min() > 35


@pytest.mark.parametrize(
    ("axis", "texts"),
    [
        (Axis(-0.01, 0.32), ["0", "0.1", "0.2", "0.3"]),
        (Axis(-100, 16000), ["0", "5k", "10k", "15k"]),
        (Axis(1999.4, 2002.6, whole=True), ["2000", "2001", "2002"]),
        (Axis(0.9, 60, log=True), ["1", "2", "5", "10", "20", "50"]),
    ],
)
def test_ticks_are_round(axis, texts):
    assert [text for _, text in axis.ticks(5)] == texts
