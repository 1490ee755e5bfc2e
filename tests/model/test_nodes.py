"""Each kind of node means the same in its own code, its steps and its file."""

import json
import pickle
from decimal import Decimal

import numpy as np
import pytest

from bitao.faces import loads
from bitao.model.decimals import printed_threshold, stored_threshold
from bitao.model.splits import Case, Cases, LevelSet, Line, lines_of
from bitao.model.stand_ins import stood_in
from bitao.model.steps import steps, walk_depth
from bitao.model.storage.modelfile import dumps
from support.trees import MIXED, meets, numeric_schema, random_encoded, random_model

NAN = np.nan


def test_a_case_chooses_the_threshold_and_gaps_take_one_side():
    node = Cases((Case(LevelSet(0, (1,)), Line(1, threshold=45)), Case(None, Line(1, threshold=30))))
    rows = np.array([[1, 44], [1, 45], [0, 29], [2, 30], [-1, 0], [NAN, 0], [0, NAN]])
    assert node.goes_left(rows).tolist() == [True, False, True, False, False, False, False]
    assert Cases(node.cases, missing_left=True).goes_left(rows)[4:].all()


def test_with_a_stand_in_the_known_value_decides():
    line = Line(0, 1, 1.0, 5.0, 70.0, missing_left=True, stand_ins=(None, 2.0))
    rows = np.array([[59, NAN], [60, NAN], [NAN, 99], [NAN, NAN]])
    assert line.goes_left(rows).tolist() == [True, False, True, True]
    cases = (Case(LevelSet(0, (1,)), Line(1, threshold=45)), Case(None, Line(1, threshold=30)))
    rows = np.array([[NAN, 44], [-1, 44], [-1, 45], [1, NAN], [0, NAN], [NAN, NAN]])
    assert Cases(cases, stand_ins=(1.0, 40.0)).goes_left(rows).tolist() == [
        True,
        True,
        False,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_sides_alternatives_hold_for_its_rows_to_the_bit(seed):
    tree = random_model(seed, 25, cases=0.4, stand_ins=0.7).tree
    for node in (tree.nodes[index] for index in tree.decision_nodes):
        blocks = [random_encoded(np.random.default_rng(seed), MIXED, 200, gaps=0.3)]
        for line in (line for line in lines_of(node) if line.feature2 < 0):
            for edge in (line.threshold, np.nextafter(line.threshold, -np.inf)):
                blocks.append(blocks[0].copy())
                blocks[-1][:, line.feature1] = line.w1 * edge
        rows = np.vstack(blocks)
        for left in (True, False):
            ways = node.side(left, MIXED).alternatives()
            met = sum(
                (np.all([meets(part, rows) for part in way], axis=0) for way in ways), np.zeros(len(rows))
            )
            assert ((met > 0) == (node.goes_left(rows) == left)).all()


@pytest.mark.parametrize("seed", range(10))
def test_steps_lead_to_the_same_leaves(seed):
    tree = random_model(seed, 25, cases=0.5).tree
    table, encoded = steps(tree, MIXED), random_encoded(np.random.default_rng(seed), MIXED, 300, gaps=0.2)
    for row, leaf in zip(encoded.tolist(), tree.apply(encoded), strict=True):
        at = 0
        for _ in range(walk_depth(table)):
            step = table[at]
            x, y = map(stood_in, (row[step.feature1], row[step.feature2]), step.stand_ins)
            at = (
                step.taken
                if step.w1 * x + step.w2 * y < step.threshold or x in step.levels
                else step.otherwise
            )
        assert tree.leaf_number[at] == leaf


@pytest.mark.parametrize("seed", range(10))
def test_only_cases_need_format_2_and_only_stand_ins_format_3(seed):
    model = random_model(seed, 12, cases=0.5 * (seed % 3 > 0), stand_ins=0.7 * (seed % 3 == 2))
    assert json.loads(dumps(model))["format_version"] == 1 + seed % 3
    assert loads(dumps(model)).tree.nodes == pickle.loads(pickle.dumps(model)).tree.nodes == model.tree.nodes


@pytest.mark.parametrize("size", [1e-6, 1.0, 3e4, 1e9, 1e300])
@pytest.mark.parametrize("short", [0.0, 59.0, -733.5, 0.00048, 1.2e7, -1.0, 100.0, 1e-300, 58.90575])
def test_a_stored_threshold_prints_as_the_short_one(short, size):
    stored = stored_threshold(short, size)
    assert stored < short
    assert printed_threshold(stored) == short
    assert printed_threshold(short) == short


def test_a_row_on_a_printed_line_goes_where_decimal_arithmetic_sends_it():
    rng, plainly_wrong = np.random.default_rng(0), 0
    for _ in range(200):
        weight = Decimal(int(rng.integers(-99, 100)) or 1).scaleb(int(rng.integers(-3, 2)))
        threshold = Decimal(int(rng.integers(-999, 1000)) * int(rng.integers(2))).scaleb(
            int(rng.integers(-2, 3))
        )
        ys = [Decimal(int(cents)) / 100 for cents in rng.integers(-(10**7), 10**7, 30)]
        rows = [(threshold - weight * y + Decimal(off) / 10**4, y) for y in ys for off in (-1, 0, 1)]
        encoded, plain = np.array(rows, float), Line(0, 1, 1.0, float(weight), float(threshold))
        line = plain.stated(*np.abs(encoded).max(axis=0))
        truth = [x + weight * y < threshold for x, y in rows]
        assert line.goes_left(encoded).tolist() == truth
        assert line.side(True, numeric_schema(2)).text(numeric_schema(2)) == plain.side(
            True, numeric_schema(2)
        ).text(numeric_schema(2))
        plainly_wrong += plain.goes_left(encoded).tolist() != truth
    assert plainly_wrong > 100
