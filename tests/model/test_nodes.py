"""Each kind of node means the same in its own code, its steps and its file."""

import json
import pickle
from decimal import Decimal

import numpy as np
import pytest

from bitao.faces import loads
from bitao.model.decimals import printed_threshold, stored_threshold
from bitao.model.splits import Case, Cases, LevelSet, Line
from bitao.model.steps import steps, walk_depth
from bitao.model.storage.modelfile import dumps
from support.trees import MIXED, numeric_schema, random_encoded, random_model

NAN = np.nan


def test_a_case_chooses_the_threshold_and_gaps_take_one_side():
    node = Cases((Case(LevelSet(0, (1,)), Line(1, threshold=45)), Case(None, Line(1, threshold=30))))
    rows = np.array([[1, 44], [1, 45], [0, 29], [2, 30], [-1, 0], [NAN, 0], [0, NAN]])
    assert node.goes_left(rows).tolist() == [True, False, True, False, False, False, False]
    assert Cases(node.cases, missing_left=True).goes_left(rows)[4:].all()


@pytest.mark.parametrize("seed", range(10))
def test_steps_lead_to_the_same_leaves(seed):
    tree = random_model(seed, 25, cases=0.5).tree
    table, encoded = steps(tree, MIXED), random_encoded(np.random.default_rng(seed), MIXED, 300, gaps=0.2)
    for row, leaf in zip(encoded.tolist(), tree.apply(encoded), strict=True):
        at = 0
        for _ in range(walk_depth(table)):
            step = table[at]
            x, y = row[step.feature1], row[step.feature2]
            at = (
                step.taken
                if step.w1 * x + step.w2 * y < step.threshold or x in step.levels
                else step.otherwise
            )
        assert tree.leaf_number[at] == leaf


@pytest.mark.parametrize("seed", range(10))
def test_only_cases_need_format_2(seed):
    model = random_model(seed, 12, cases=0.5 * (seed % 2))
    assert json.loads(dumps(model))["format_version"] == 1 + seed % 2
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
