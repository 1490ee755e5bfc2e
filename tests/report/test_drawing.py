"""The tree as SVG."""

import re
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

from bitao import BitaoError
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Case, Cases, Leaf, LevelSet, Line
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.report import html_report, tree_svg
from bitao.report.graphics.lettering import displayed, shortened, width_of, wrapped
from bitao.report.images import notebook_html
from bitao.report.scene import Scene
from bitao.report.tree.drawing import Drawing
from bitao.report.tree.layout import DESK, PAPER, PHONE, SPACING, centres
from support.pictures import counted_model, loans, random_case
from support.trees import numeric_schema, random_model, random_scorecard


def groups(svg, kind):
    return [one for one in ElementTree.fromstring(svg).iter() if kind in one.get("class", "").split()]


def words(element):
    return [text.text for text in element.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("lopsided", [False, True])
@pytest.mark.parametrize("n_decisions", [0, 1, 11, 45])
def test_every_node_is_drawn_once_within_the_sheet_and_no_edges_cross(n_decisions, lopsided):
    scene = Scene.of(*random_case(n_decisions, n_decisions, lopsided=lopsided, cases=0.3))
    tree = scene.model.tree
    for sheet in (DESK, PAPER, PHONE):
        drawing, drawn = Drawing(scene, sheet=sheet), []
        for part in drawing.parts:
            middle = centres(part, sheet.width)
            assert drawing.picture(part).height <= sheet.height + 33
            for row in part.rows:
                assert middle[row[0]] - row[0].width / 2 >= -1e-6
                assert middle[row[-1]] + row[-1].width / 2 <= sheet.width + 1e-6
                for left, right in pairwise(row):
                    assert middle[right] - middle[left] >= (left.width + right.width) / 2 + SPACING - 1e-6
                    assert left.source <= right.source
                cards = [slot.node for slot in row if not slot.passing]
                drawn += [node for node in cards if node in part.opened or tree.leaf_number[node] >= 0]
        assert sorted(drawn) == list(range(tree.n_nodes))


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_of_twelve_leaves_is_one_picture(seed):
    assert len(Drawing(Scene.of(*random_case(seed))).parts) == 1


@pytest.mark.parametrize("width", [300, 360, 800])
def test_a_picture_keeps_within_its_width_and_has_the_lit_leaf_however_large_the_tree(width):
    svg = tree_svg(random_model(0, 300), leaf=299, width=width)
    assert int(ElementTree.fromstring(svg).get("width")) <= width
    assert "Leaf 299" in words(groups(svg, "lit")[0])


def test_cards_give_the_exact_test_and_the_leaf_its_interval():
    svg = tree_svg(loans()[0])
    assert words(groups(svg, "decision")[0]) == ["Node 0 · 120 rows", "amount < 0.25 + 0.5*price"]
    assert words(groups(svg, "leaf")[0]) == ["good", "0.0% bad", "0.0–8.8%", "40 rows", "Leaf 0"]


def test_long_names_give_way_to_the_numbers_of_a_test():
    schema = Schema((Feature("a" * 300), Feature("b" * 300), Feature("age")))
    card = "".join(words(groups(tree_svg(replace(loans()[0], schema=schema)), "decision")[0])[1:])
    assert re.fullmatch(r"a+…a+ ?< 0\.25 ?\+ 0\.5\*b+…b+", card)


@pytest.mark.parametrize("by_cases", [False, True])
def test_long_labels_and_many_levels_never_cut_a_condition(by_cases):
    levels = tuple(f"district number {index}" for index in range(40))
    schema = Schema((Feature("town", levels), Feature("age")))
    split = LevelSet(0, tuple(range(0, 40, 2)))
    if by_cases:
        split = Cases((Case(split, Line(1, threshold=45.5)), Case(None, Line(1, threshold=30.5))))
    encoded = np.column_stack([np.arange(80.0) % 40, np.arange(80.0)])
    model = counted_model(schema, Tree([split, Leaf(), Leaf()]), Target(), encoded, np.ones(80))[0]
    labels = {"town": "Where " * 60, "age": ("Old " * 90, "years " * 40)}
    card = "".join(words(groups(tree_svg(model, labels=labels), "decision")[0])).replace(" ", "")
    assert "in{" + ",".join(levels[::2]).replace(" ", "") + "}" in card
    assert not by_cases or re.search(r"<45\.5.*else.*<30\.5", card)
    assert len(card) < 700


def test_only_the_lit_path_is_unfaded():
    model = random_model(3, 59)
    for leaf in (0, 31, 59):
        node = int(model.tree.leaf_nodes[leaf])
        lit = {
            int(one.get("data-node"))
            for one in groups(tree_svg(model, leaf=leaf), "part")
            if not one.get("opacity")
        }
        assert lit == {node, *(above for above, _ in model.tree.path_to(node))}


@pytest.mark.parametrize("lopsided", [False, True])
def test_a_huge_tree_is_drawn_in_part_and_says_where_it_stops(lopsided):
    svg = tree_svg(random_model(0, 400, lopsided=lopsided))
    assert len(svg) < 1_000_000
    assert "See the rules" in svg


def test_a_scorecard_is_drawn_as_its_points():
    card = random_scorecard(0)
    drawn = "".join(filter(None, words(ElementTree.fromstring(tree_svg(card, width=360))))).replace(" ", "")
    for line in card.rules():
        said = card.rules().points_text(line.points) + line.words
        assert said.replace(" ", "") in drawn
    assert ">Start<" in card._repr_html_()
    with pytest.raises(BitaoError, match="no leaf to highlight"):
        tree_svg(card, leaf=0)


def test_the_same_rows_give_the_same_bytes():
    assert html_report(*random_case(0, n_rows=5000)) == html_report(*random_case(0, n_rows=5000))


def test_a_notebook_shows_the_tree_without_script_or_heavy_libraries(tmp_path):
    model = loans()[0]
    assert model._repr_html_() == notebook_html(model)
    assert len(groups(notebook_html(model), "leaf")) == 3
    model.save(tmp_path / "m.json")
    code = "import sys, bitao; bitao.load('m.json')._repr_html_(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert {"matplotlib", "scipy", "sklearn", "duckdb"}.isdisjoint(loaded)


@pytest.mark.filterwarnings("error::RuntimeWarning:bitao.report")
@pytest.mark.parametrize("density", [False, True])
@pytest.mark.parametrize(
    ("centre", "spread", "threshold"),
    [
        (0, 0, 0),
        (5, 0, 9),
        (1.7e18, 1e3, 1.7e18),
        (0, 1e-310, 0),
        (0, 1e300, 1e299),
        (0, 1, 1e300),
        (0, 1, -1e6),
        (np.nan, 0, 1),
    ],
)
def test_extreme_values_give_a_finite_picture(centre, spread, threshold, density):
    encoded = centre + spread * np.random.default_rng(0).normal(size=(200, 2))
    lines = [Line(0, 1, -1.0, 2.5, threshold), Line(0, threshold=threshold)]
    tree = Tree([lines[0], lines[1], Leaf(), Leaf(), lines[1], Leaf(), Leaf()])
    model, X, y = counted_model(numeric_schema(2), tree, Target(), encoded, np.ones(200))
    for page in (html_report(model, X, y, density=density), html_report(model)):
        drawn = "".join(path.partition('"')[0] for path in page.split(' d="')[1:])
        assert set(drawn) <= set("0123456789.- Mhz")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: tree_svg(model, leaf=3), "no leaf 3: they count from 0 to 2"),
        (lambda model, X, y: tree_svg(model, leaf=1.5), "no leaf 1.5"),
        (lambda model, X, y: tree_svg(model, width=20), "from 300 to 10,000 pixels"),
        (lambda model, X, y: tree_svg(X), "Expected a bitao.Model"),
        (lambda model, X, y: tree_svg(model, X, y[1:]), "120 rows but 119 labels"),
        (lambda model, X, y: tree_svg(model, X, np.c_[y, y]), "flat"),
        (lambda model, X, y: tree_svg(model, None, y), "labels but no rows"),
        (lambda model, X, y: tree_svg(model, np.empty((0, 3))), "no rows"),
        (lambda model, X, y: html_report(model, X, trained_on="no"), "only to labelled rows"),
        (lambda model, X, y: html_report(replace(model, provenance={"path": [{}]})), "provenance.path"),
        (lambda model, X, y: html_report(replace(model, provenance={"scores": 3})), "provenance.scores"),
        (lambda model, X, y: html_report(random_model(0, 5000)), "at most 5,000 leaves"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(BitaoError, match=message):
        call(*loans())


def test_wrapping_loses_nothing_and_keeps_a_threshold_with_its_sign():
    test = "housing_median_age_of_the_block + 11.5*median_income_of_households < 76.338"
    for width in range(110, 400, 7):
        lines = wrapped(test, width, 12, 12)
        assert "".join(lines).replace(" ", "") == test.replace(" ", "")
        assert lines[-1].endswith("< 76.338")
        assert max(width_of(line, 12) for line in lines) <= width + 1e-6


def test_shortened_names_keep_their_ends():
    assert shortened("blood pressure at admission, systolic", 120, 12) == "blood press…systolic"


def test_invisible_characters_are_spelled_out():
    assert displayed("a\u202eb\x00\ud800") == r"a\u202eb\x00\ud800"
