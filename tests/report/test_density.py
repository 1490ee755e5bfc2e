"""By default a picture shows where the rows are, and gives no single row away."""

import numpy as np
import pytest

from bitao.model.schema import Feature, Schema
from bitao.model.splits import Case, Cases, Leaf, LevelSet, Line
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.report import html_report, tree_svg
from bitao.report.decisions.pairs import sum_chart
from bitao.report.decisions.panels import LARGE
from bitao.report.decisions.plots import decision_chart
from bitao.report.graphics.colours import CLASSES, HIGH, LOW, SCALE
from bitao.report.graphics.marks import Area
from bitao.report.scene import Scene
from support.pictures import counted_model, loans, random_case, show, texts
from support.trees import numeric_schema

TWO = Target("status", ("bad", "good"), 0)
PAIR = Line(1, 0, 1.0, -0.7, 0.3)


def stump(split, encoded, y, schema=None, target=TWO):
    schema = schema or numeric_schema(encoded.shape[1])
    return counted_model(schema, Tree([split, Leaf(), Leaf()]), target, encoded, y)


def shapes(chart, *colours):
    return [
        one
        for mark in chart.marks
        if isinstance(mark, Area) and mark.colour in colours
        for one in mark.points
    ]


def noted(chart):
    return sum(int(word) for note in chart.notes for word in note.split() if word.isdigit())


@pytest.mark.parametrize("n_rows", [60, 400, 20_000])
def test_hexagons_keep_to_their_side_and_few_rows_are_lost(n_rows):
    encoded = np.random.default_rng(n_rows).normal([0, 0], [1, 3], size=(n_rows, 2))
    chart = decision_chart(Scene.of(*stump(PAIR, encoded, PAIR.goes_left(encoded).astype(int))), 0, LARGE)
    for colour, left in ((LOW, True), (HIGH, False)):
        assert set(PAIR.goes_left(np.mean(shapes(chart, colour), axis=1))) == {left}
    assert n_rows / 500 < len(shapes(chart, LOW, HIGH)) <= n_rows / 5
    assert noted(chart) <= 20 + n_rows / 100


def test_a_lone_row_is_withheld():
    encoded = np.vstack([np.tile([[0.5, 0.5], [9.5, 9.5]], (50, 1)), [[0.5, 7.5]]])
    chart = decision_chart(
        Scene.of(*stump(Line(0, 1, 1.0, 1.0, 9.0), encoded, 1 * (np.arange(101) < 100))), 0, LARGE
    )
    assert (len(shapes(chart, LOW)), shapes(chart, HIGH)) == (2, [])
    assert chart.notes == ["Not drawn, for privacy: 1 isolated row."]


@pytest.mark.parametrize(
    "split",
    [
        Line(1, threshold=40),
        Line(1, 3, 1, 1, 80),
        LevelSet(0, (1,)),
        Cases((Case(LevelSet(0, (1,)), Line(1, threshold=45)), Case(None, Line(1, threshold=30)))),
        Cases((Case(LevelSet(0, (1,)), LevelSet(2, (0,))), Case(None, LevelSet(2, (1,))))),
    ],
)
def test_a_class_of_four_rows_is_never_drawn(split):
    schema = Schema(
        (Feature("home", tuple("xyz")), Feature("age"), Feature("job", tuple("abc")), Feature("term"))
    )
    encoded = np.random.default_rng(0).integers([0, 18, 0, 18], [3, 70, 3, 70], (2000, 4)).astype(float)
    scene = Scene.of(*stump(split, encoded, (np.arange(2000) >= 4).astype(int), schema))
    for chart in filter(None, [decision_chart(scene, 0, LARGE), sum_chart(scene, 0, LARGE)]):
        assert shapes(chart, LOW)
        assert not shapes(chart, HIGH)


def test_a_histogram_pools_a_rare_class_on_its_own_side():
    encoded = np.random.default_rng(0).uniform(size=(5000, 1))
    is_rare = (np.arange(5000) < 90) & (encoded[:, 0] < 0.5)
    chart = decision_chart(Scene.of(*stump(Line(0, threshold=0.5), encoded, 1 - is_rare)), 0, LARGE)
    bars = np.array(shapes(chart, HIGH))
    assert bars[..., 0].max() < 0.5
    assert np.ptp(bars[..., 1], axis=1).sum() >= is_rare.sum() - 4
    assert np.ptp(np.array(shapes(chart, LOW, HIGH))[..., 1], axis=1).sum() + noted(chart) == pytest.approx(
        5000
    )


def test_a_pool_is_not_spread_over_values_that_no_row_has():
    encoded = np.repeat(np.arange(12.0), 50)[:, None]
    model, X, y = stump(Line(0, threshold=5.5), encoded, (np.arange(600) % 50 > 0).astype(int))
    bars = np.array(shapes(decision_chart(Scene.of(model, X, y), 0, LARGE), HIGH))
    assert -0.5 <= bars[..., 0].min() < bars[..., 0].max() <= 11.5


@pytest.mark.parametrize("split", [PAIR, Line(0, threshold=0.1)])
def test_one_extreme_target_has_no_colour_of_its_own(split):
    encoded = np.random.default_rng(0).normal(size=(300, 2))
    model, X, _ = stump(split, encoded, split.goes_left(encoded) * 1.0, target=Target())
    chart = decision_chart(Scene.of(model, X, np.where(np.arange(300), -9.0, 9.0)), 0, LARGE)
    assert shapes(chart, SCALE[0])
    assert not shapes(chart, *SCALE[3:])


@pytest.mark.parametrize("draw", [tree_svg, html_report])
def test_how_far_out_an_extreme_row_lies_cannot_be_seen(draw):
    encoded = np.random.default_rng(0).normal(size=(300, 2))
    model, X, y = stump(PAIR, encoded, np.arange(300) % 2)
    pages = {draw(model, X | {"x0": np.append(X["x0"][:-1], far)}, y) for far in (4.5, 6.0, 1e6)}
    assert len(pages) == 1


def test_the_extremes_of_training_are_not_printed():
    encoded = np.random.default_rng(0).uniform(2000, 5000, size=(300, 2)).round()
    encoded[:2] = [[1357, 1468], [7531, 8642]]
    tree = Tree([Line(0, 1, 1.0, -1.0, 0.5), Leaf(), Line(0, threshold=4500.5), Leaf(), Leaf()])
    case = counted_model(numeric_schema(2), tree, TWO, encoded, (tree.apply(encoded) != 1).astype(int))
    for page in (show(*case), show(case[0])):
        assert page.select(".witnesses")
        assert not [value for value in ("1357", "1468", "7531", "8642") if value in page.main.text]
    assert "1357 to 7531" in show(*case, density=False).text


def test_a_leaf_or_a_group_of_a_few_rows_has_no_figure():
    model, X, y = loans()
    some = np.r_[:80, 80:82]
    case = model, {name: column[some] for name, column in X.items()}, y[some]
    for density, figure in ((True, "–"), (False, "100.0%")):
        page = show(*case, by=["many"] * 80 + ["few"] * 2, density=density)
        assert texts(page, "#rule-2 .estimate b")[1] == figure
        assert texts(page, ".forest[data-measure=observed_rate] tbody b") == [figure, "37.5%"]


def test_many_rows_and_classes_do_not_make_a_large_file():
    case = random_case(0, 1, tuple("ABCDEFGH"), numeric_schema(2), 100_000, missing_nodes=False)
    assert 100 < len(shapes(decision_chart(Scene.of(*case), 0, LARGE._replace(dots=600)), *CLASSES)) <= 270
