"""Every route to a leaf gives the reference's leaf, and the reference's errors."""

import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bitao import DataError
from bitao.model.predictor import FEW_ROWS, MANY_ROWS
from bitao.model.splits import Kind, Leaf, LevelSet, Line
from bitao.model.tree import Tree
from support.trees import MIXED, decoded, model_of, numeric_schema, random_encoded, random_model

SIZES = [0, 1, FEW_ROWS, FEW_ROWS + 1, MANY_ROWS + 7]


def on_the_lines(model, rng, n_rows):
    """Rows of which each lies on some node's line, or one float to either side of it."""
    rows = random_encoded(rng, model.schema, n_rows)
    lines = [node for node in model.tree.nodes if node.kind == Kind.LINE]
    for offset, node in enumerate(lines):
        chosen = rows[offset :: len(lines)]
        x = (node.threshold - node.w2 * np.nan_to_num(chosen[:, node.feature2])) * node.w1
        chosen[:, node.feature1] = np.nextafter(x, x + rng.integers(-1, 2, len(x)))
    return rows


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize(("seed", "n_decisions"), [(0, 0), (1, 1), (2, 15), (3, 200)])
def test_mixed_rows_reach_the_reference_leaf(seed, n_decisions, n_rows):
    model = random_model(seed, n_decisions, cases=0.3)
    encoded = on_the_lines(model, np.random.default_rng(seed), n_rows)
    expected = model.tree.apply(encoded)
    np.testing.assert_array_equal(model.apply_encoded(encoded), expected, strict=True)
    np.testing.assert_array_equal(model.apply(decoded(MIXED, encoded)), expected, strict=True)


@pytest.mark.parametrize("n_rows", [3, MANY_ROWS])
def test_every_layout_and_number_type_agrees(n_rows):
    model = random_model(4, 40, numeric_schema(5))
    rows = on_the_lines(model, np.random.default_rng(0), n_rows)
    frozen = rows.copy()
    frozen.flags.writeable = False
    forms = [
        rows,
        frozen,
        np.asfortranarray(rows),
        np.repeat(rows, 2, axis=1)[::-1, ::2],
        rows.astype(np.float32),
        rows.astype(">f8"),
        np.nan_to_num(rows).astype(np.int16),
        pd.DataFrame(rows, columns=model.feature_names).assign(note="unused").iloc[:, ::-1],
    ]
    for form in forms:
        np.testing.assert_array_equal(model.apply(form), model.tree.apply(model.encode(form)))


def test_a_few_records_or_frame_rows_agree_with_their_table():
    model = random_model(5, 60)
    frame = pd.DataFrame(decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 200)))
    expected = model.tree.apply(model.encode(frame))
    for table in (frame, frame.convert_dtypes(), frame.astype({"job": "category"})):
        pairs = [table[start : start + 2] for start in range(0, 200, 2)]
        np.testing.assert_array_equal(np.concatenate([model.apply(pair) for pair in pairs]), expected)
    assert [model.apply([record])[0] for record in frame.to_dict("records")] == expected.tolist()
    with pytest.raises(DataError, match="'debt', row 1: expected a number"):
        model.apply(frame[:1].assign(debt="much"))
    with pytest.raises(DataError, match="needs the column 'debt'"):
        model.apply(frame[:1].drop(columns="debt"))


def test_a_chain_of_nodes_is_walked_to_its_end():
    nodes = [Line(0, w1=-1.0, threshold=-step) for step in range(1500)]
    model = model_of(numeric_schema(1), Tree([*nodes, *[Leaf()] * 1501]))
    rows = np.arange(MANY_ROWS, dtype=float)[:, None] % 1600
    np.testing.assert_array_equal(model.apply(rows), model.tree.apply(rows))
    assert model.apply(rows[1599:1600]) == [0]


@pytest.mark.parametrize("n_rows", [1, MANY_ROWS])
def test_declared_codes_in_a_float_array_are_missing(n_rows):
    tree = Tree([Line(0, threshold=0.0), Leaf(), Leaf()])
    assert model_of(MIXED, tree).apply(np.full((n_rows, 6), -999.0)).min() == 1


@pytest.mark.parametrize("n_rows", [5, 500, MANY_ROWS])
def test_infinity_is_refused_in_used_columns_only(n_rows):
    tree = Tree([Line(0), Leaf(), Line(1), Leaf(), Leaf()])
    model = model_of(numeric_schema(3), tree)
    rows = np.full((n_rows, 3), -1.0)
    rows[:, 2] = np.inf
    assert not model.apply(rows).any()
    rows[-2, 1] = -np.inf  # Off this row's own path.
    for form in (rows, pd.DataFrame(rows, columns=model.feature_names)):
        with pytest.raises(DataError, match=f"'x1', row {n_rows - 1}: infinity"):
            model.predict(form)


def test_big_tables_of_the_wrong_shape_are_refused():
    model = random_model(4, 40, numeric_schema(5))
    with pytest.raises(DataError, match="4 values, but the model has 5"):
        model.apply(np.zeros((MANY_ROWS, 4)))
    with pytest.raises(DataError, match="needs the column 'x1'"):
        model.apply({"x0": np.zeros(MANY_ROWS)})
    with pytest.raises(DataError, match="encoded rows of 5 values"):
        model.apply_encoded(np.zeros((MANY_ROWS, 4)))


def test_a_stray_level_code_is_not_used_as_an_index():
    model = model_of(MIXED, Tree([LevelSet(2, levels=(0,)), Leaf(), Leaf()]))
    assert model.apply_encoded(np.full((MANY_ROWS, 6), 1e12)).min() == 1


def test_a_float_array_is_not_copied():
    model = random_model(4, 40, numeric_schema(20))
    rows = np.zeros((MANY_ROWS, 20))
    model.apply(rows)
    tracemalloc.start()
    model.apply(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 20
    assert pickle.loads(pickle.dumps(model)).apply(rows[:1]) == model.apply(rows[:1])


@pytest.mark.slow
def test_numba_is_loaded_for_big_batches_only_and_needs_no_cache(tmp_path):
    random_model(0, 15, numeric_schema(3)).save(tmp_path / "model.json")
    script = f"""
import sys, numpy, bitao
model = bitao.load(sys.argv[1])
small = model.apply(numpy.ones(({MANY_ROWS - 1}, 3)))
assert "numba" not in sys.modules
assert (model.apply(numpy.ones(({MANY_ROWS}, 3))) == small[0]).all()
assert "numba" in sys.modules
"""
    # This locator serves notebooks only, so numba finds nowhere to keep its cache.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.json"], check=True, env=environment)
