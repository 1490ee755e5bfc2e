"""C in integers: on this machine, on a Cortex-M0 and on an AVR."""

import ctypes
import os
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from bitao import BitaoError
from bitao.compiler import to_c, to_c_header, verify
from bitao.compiler.c.units import LARGEST, MISSING
from bitao.compiler.program import Program
from bitao.compiler.verification.exports import artefact_of
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, Line
from bitao.model.tree import Tree
from support.boards import CORTEX_M0, on_avr, on_cortex_m0
from support.cli import bitao
from support.exports import AWKWARD_SCHEMA, assert_passed, trial_of
from support.needs import need
from support.trees import model_of, numeric_schema, random_model, random_scorecard

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Wshadow", "-Werror"]
TRAPS = "-O1 -fsanitize=undefined -fsanitize-undefined-trap-on-error"
CODES = Schema((Feature("x", missing_numbers=(-1.0, 0.0, 9.5)), Feature("y", missing_numbers=(1e6, 0.001))))


@pytest.fixture(autouse=True)
def _overflow_traps(monkeypatch):
    need(shutil.which("cc"), "a C compiler")
    monkeypatch.setenv("CFLAGS", TRAPS)


def stated(model):
    """With each pair's threshold stored as training stores it."""
    trees = [
        Tree([node.stated(40, 40) if isinstance(node, Line) else node for node in tree.nodes])
        for tree in model.trees
    ]
    return replace(model, trees=tuple(trees))


def one_line(line, rows=((0.0, 0.0), (100.0, 100.0))):
    return model_of(numeric_schema(2), Tree([line, Leaf(), Leaf()]), encoded=np.array(rows))


CASES = {
    "tree": (lambda: random_model(1, 20, cases=0.2, stand_ins=0.7), {"reasons": 2}),
    "three classes": (lambda: random_model(2, 12, numeric_schema(4), classes=(1, 2, 3)), {"text": False}),
    "regression": (
        lambda: random_model(3, 9, classes=None, stand_ins=1.0),
        {"scales": {"income": 16, "age": 0.5}},
    ),
    "wide sums": (lambda: random_model(4, 9, numeric_schema(2)), {"scales": {"x0": 10**7, "x1": 10**6}}),
    "missing codes": (lambda: random_model(15, 12, CODES, stand_ins=0.7), {"reasons": 1}),
    "scorecard": (lambda: random_scorecard(0, 4), {"reasons": 2, "text": False, "contributions": True}),
    "regression scorecard": (lambda: random_scorecard(2, 3, classes=None), {}),
    "no split": (lambda: random_scorecard(3, 0), {"reasons": 1}),
    "awkward names": (lambda: random_model(16, 9, AWKWARD_SCHEMA), {"text": False, "reasons": 1}),
    "beyond every input": (lambda: one_line(Line(0, threshold=1e12)), {}),
}


@cache
def exported(case, **more):
    make, options = CASES[case]
    model = stated(make())
    return model, to_c(model, integer=True, **options | more)


def tried(model, source):
    artefact = artefact_of(source.encode(), model, None, "c")
    return trial_of(model, reasons=artefact.outputs.reasons).run("c", artefact)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("case", CASES)
def test_every_output_is_pythons(case):
    assert_passed(tried(*exported(case, self_test=True)))


@pytest.mark.parametrize("case", ["tree", "wide sums", "missing codes", "scorecard"])
def test_the_table_alone_gives_the_same_outputs(case, monkeypatch):
    monkeypatch.setenv("CFLAGS", f"{TRAPS} -DMODEL_SMALL")
    model, source = exported(case, self_test=True)
    without_branches, n_trees = re.subn(
        r"(?s)(#ifdef MODEL_SMALL.*?#else\n).*?(#endif)", r"\1#error\n\2", source
    )
    assert n_trees
    assert_passed(tried(model, without_branches))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_it_is_freestanding_and_draws_no_warning(case, tmp_path):
    need(shutil.which(CORTEX_M0[0]), CORTEX_M0[0])
    (tmp_path / "m.c").write_text(source := exported(case, self_test=True)[1])
    assert not re.search(r"\b(float|double)\b", source)
    run(*CORTEX_M0, "-std=c99", *STRICT, "-c", "m.c", cwd=tmp_path)
    kinds = {line.split()[1] for line in run("arm-none-eabi-nm", "-P", "m.o", cwd=tmp_path).splitlines()}
    assert kinds <= set("TtRr"), "only code and constants: no call to a library, and no writable data"
    run("cc", "-x", "c++", *STRICT, "-DMODEL_SMALL", "-c", "m.c", cwd=tmp_path)
    run("cc", "-x", "c++", *STRICT, "-fsyntax-only", "m.c", cwd=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("board", [on_cortex_m0, on_avr])
@pytest.mark.parametrize("case", ["tree", "wide sums", "scorecard", "regression scorecard"])
def test_it_is_right_on_a_device(case, board, tmp_path):
    model, source = exported(case, self_test=True, text=False)
    # One row for the tables of predictions and reasons, which the self-test does not read.
    nothing = np.full((1, len(model.schema)), np.nan)
    if model.is_classifier:
        check = f"model_proba(x, 1) != {round(model.predict_proba(nothing)[0, 1] * 2**15)}"
    else:
        check = f"model_predict(x) != {round(model.predict(nothing)[0] * 10)}"
    if count := CASES[case][1].get("reasons"):
        texts = Program(model, reasons=count).ranking.texts
        for rank, text in enumerate(model.reasons(nothing, count)[0], 1):
            numbers = (f"model_reason_number(x, {rank}) != {n}" for n, own in enumerate(texts) if own == text)
            check += f" || ({' && '.join(numbers)})"
    row = ", ".join(["MODEL_MISSING"] * len(model.schema))
    main = f"int main(void) {{ static const int32_t x[] = {{{row}}}; return model_self_test() || {check}; }}"
    (tmp_path / "main.c").write_text(source + main)
    assert board(tmp_path) == 0


@pytest.mark.slow
@pytest.mark.parametrize("board", [on_cortex_m0, on_avr])
def test_the_self_test_notices_a_slip_on_a_device(board, tmp_path):
    source = to_c(one_line(Line(0, 1, 1.0, 0.35, 41.0).stated(100, 100)), integer=True, self_test=True)
    assert "if (20*x[MODEL_X_x0] + 7*x[MODEL_X_x1] < 820) return 0;" in source
    (tmp_path / "main.c").write_text(
        source.replace("< 820", "<= 820") + "int main(void) { return !!model_self_test(); }"
    )
    assert board(tmp_path) == 1


def test_verify_notices_one_unit_in_any_pairs_threshold():
    model = stated(random_model(5, 3, numeric_schema(3), missing_nodes=False))
    source = to_c(model, integer=True)
    found = list(re.finditer(r"\*x\[\w+\] (?:<|>=) (-?\d+)", source))
    assert found
    for step, match in zip([1, -1, 1], found, strict=False):
        slipped = f"{source[: match.start(1)]}{int(match[1]) + step}{source[match.end(1) :]}"
        assert tried(model, slipped).status == "failed"


@pytest.mark.parametrize("weight", ["0.35", "-1234.5", "0.000071"])
def test_any_32_bit_input_follows_the_printed_rule(weight, tmp_path):
    model = one_line(Line(0, 1, -1.0, float(weight), 41.5, missing_left=True).stated(100, 100))
    (tmp_path / "m.c").write_text(to_c(model, integer=True, scales={"x0": 10}))
    run("cc", *TRAPS.split(), "-shared", "-fPIC", "m.c", "-o", "m.so", cwd=tmp_path)
    rng = np.random.default_rng(0)
    sizes = [
        MISSING,
        -LARGEST,
        LARGEST,
        *(sign * 2**n - less for sign in (1, -1) for n in range(31) for less in (0, 1)),
    ]
    rows = [(x, y) for x in sizes for y in sizes]
    for y in (rng.integers(-LARGEST, LARGEST, 3000) >> rng.integers(31, size=3000)).tolist():
        x = int(10 * Fraction(weight) * y) - 415
        rows += [(x + step, y) for step in (-1, 0, 1) if abs(x) < LARGEST]
    inputs, leaves = np.array(rows, np.int32), np.empty(len(rows), np.int32)
    ctypes.CDLL(str(tmp_path / "m.so")).model_leaves(inputs.ctypes, ctypes.c_size_t(len(rows)), leaves.ctypes)
    right = [MISSING not in (x, y) and Fraction(-x, 10) + Fraction(weight) * y >= 41.5 for x, y in rows]
    assert leaves.tolist() == right


def test_python_agrees_on_the_line_up_to_the_stated_range():
    model = one_line(Line(0, 1, 1.0, -0.7, 0.0).stated(100, 100), [(0.1, 0.1), (100.0, 100.0)])
    x_limit, y_limit = map(int, re.findall(r"times 10, from -\d+ to (\d+)", to_c_header(model, integer=True)))
    steps = np.arange(min(x_limit // 7, y_limit // 10) + 1)
    assert 1000 < len(steps) < 10**6
    assert model.apply(np.column_stack([7 * steps / 10, 10 * steps / 10])).all()


def test_64_bits_are_used_only_where_they_must_be():
    assert "int64_t" not in to_c(one_line(Line(0, threshold=3.5)), integer=True)
    narrow, wide = (
        exported(case)[1].partition("int32_t model_leaf(const int32_t *x)\n")[2]
        for case in ("tree", "wide sums")
    )
    assert ("model_times" in narrow, "model_times" in wide) == (False, True)


def test_the_default_unit_keeps_the_decimals_that_training_saw():
    rows = np.array([[1, 0.5, 0.125, np.pi, 5e12, 0.1234567], [70, 10, 3, 200, 1, 143]])
    nodes = [node for feature in range(6) for node in (Line(feature, threshold=2.0), Leaf())]
    header = to_c_header(model_of(numeric_schema(6), Tree([*nodes, Leaf()]), encoded=rows), integer=True)
    times = [f"the value times {scale}" for scale in (10, 1000, 1000, 1e-7, 1000)]
    assert re.findall(r"x\d: (.*), from", header) == ["whole units", *times]
    assert "x5: the value times 1000, from -2147483647 to 2147483647: values of -2147483.647 to " in header


def test_a_star_scales_every_column_that_is_not_named():
    header = to_c_header(one_line(Line(0, 1, 1.0, 0.5, 41.0)), integer=True, scales={"x1": 4, "*": 128})
    assert re.findall(r"x\d: the value times (\d+)", header) == ["128", "4"]


def test_verify_tells_of_rows_that_the_units_cannot_hold(tmp_path):
    model, path = one_line(Line(0, threshold=2.25)), tmp_path / "m.c"
    path.write_text(to_c(model, integer=True, scales={"x0": 10}))
    exact, rounded, large = (
        verify(model, np.array([[1.0, 0], [x, 0], [x, 1e30]]), files=[path]) for x in (2.3, 2.25, -3e8)
    )
    assert (exact.passed, exact.results[0].note) == (True, "")
    assert rounded.passed
    assert "moves 2 rows of the data to another leaf, first row 2." in str(rounded)
    assert not large.passed
    assert "cannot take 2 rows of the data. Row 2 has x0 = -300000000, outside its range of " in str(large)


@pytest.mark.parametrize("integer", [False, True])
def test_no_text_leaves_no_string(integer):
    model = exported("tree")[0]
    source = to_c(model, integer=integer, text=False, self_test=True, reasons=2)
    code = re.sub(
        r'/\*.*?\*/|(#error|#pragma|#define MODEL_FINGERPRINT|__asm__)[^\n]*|extern "C"',
        "",
        source,
        flags=re.DOTALL,
    )
    assert '"' not in code
    assert "#define MODEL_L_job_part_time 2" in source
    assert_passed(tried(model, source))


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        (Line(0, 1, 1.0, 0.1, 5.0), {}, r"Node 0 \(x0 \+ 0.1\*x1 < 5\) .* lie on its line.* `bitao edit`"),
        (Line(0, 1, 1.0, np.pi, 5.0), {}, r"Node 0 .* too many digits"),
        (Line(0, threshold=1.0), {"scales": {"x0": 1e8}}, "x0 reached 100 in training"),
        (Line(0, threshold=1.0), {"scales": {"x0": 0}}, "above 0"),
        (Line(0, threshold=1.0), {"scales": {"x00": 10}}, "Did you mean 'x0'"),
        (Line(0, threshold=1.0), {"scales": {"x0": 10}, "integer": False}, "need integer=True"),
    ],
)
def test_what_cannot_be_exact_is_refused_with_the_way_out(line, options, message):
    with pytest.raises(BitaoError, match=message):
        to_c(one_line(line), **{"integer": True} | options)


def test_rows_on_a_line_are_no_obstacle_where_doubles_are_exact():
    assert verify(one_line(Line(0, 1, 1.0, -0.25, 5.0)), targets=["c-integer"]).passed


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = exported("tree")[0]
    model.save("m.json")
    for scale, message in (
        ("age", "COLUMN=N"),
        ("age=ten", "above 0"),
        ("job=2", "has levels"),
        ("age=1e9", "with --scale."),
    ):
        refused = bitao("export", "m.json", "-o", "m.c", "--header", "m.h", "--integer", "--scale", scale)
        assert (refused.code, message in refused.err, os.listdir()) == (1, True, ["m.json"])
    flags = ["--integer", "--scale", "age=10", "--no-text", "--self-test"]
    assert "debt times 100" in bitao("export", "m.json", "-o", "m.c", "--header", "m.h", *flags).err
    options = {"integer": True, "scales": {"age": 10}, "text": False, "self_test": True}
    assert (Path("m.c").read_text(), Path("m.h").read_text()) == (
        to_c(model, **options),
        to_c_header(model, **options),
    )
    assert bitao("verify", "m.json", "--file", "m.c").code == 0


def test_typing_a_refused_split_again_is_a_way_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).integers(0, 60, (200, 2))
    one_line(Line(0, 1, 1.0, 0.1, 30.0), rows.astype(float)).save("m.json")
    lines = (f"{x},{y},{'bad' if 10 * x + y < 300 else 'good'}" for x, y in rows)
    Path("rows.csv").write_text("\n".join(["x0,x1,target", *lines]))
    assert "bitao edit" in bitao("export", "m.json", "--to", "c", "--integer").err
    assert bitao("edit", "m.json", "rows.csv", "--split", 0, "x0 + 0.1*x1 < 30", "-o", "new.json").code == 0
    assert bitao("verify", "new.json", "--target", "c-integer").code == 0
