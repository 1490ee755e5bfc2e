"""The C file under real compilers."""

import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

from bitao import BitaoError
from bitao.compiler import to_c, to_c_header
from bitao.explanation.outputs import Outputs
from bitao.model.schema import Feature, Schema
from bitao.model.splits import IsMissing, LevelSet
from support.exports import AWKWARD, AWKWARD_SCHEMA, assert_passed, stump, trial_of
from support.needs import need
from support.trees import numeric_schema, random_model, random_scorecard

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Wshadow", "-Wfloat-equal", "-Werror"]
IS_X86 = platform.machine() == "x86_64"
MODEL, PLAIN = random_model(1, 30, cases=0.2), random_model(2, 20, numeric_schema(4))
LONG_NAMES = Schema(tuple(Feature(letter * 3000 + "é") for letter in "abc"))


@pytest.fixture(params=["gcc", pytest.param("clang", marks=pytest.mark.slow)])
def compiler(request):
    need(shutil.which(request.param), request.param)
    return request.param


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def verified(model, monkeypatch, compiler, flags):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("CFLAGS", flags)
    return trial_of(model).fresh("c", Outputs(model, reasons=2))


@pytest.mark.parametrize(
    ("model", "reasons"),
    [
        (random_model(0, 20, cases=0.3), 2),
        (random_scorecard(0), 2),
        (random_scorecard(0, 0, classes=None), 1),
        (random_model(0, 0), 0),
        (random_model(0, 0, classes=None), 1),
        (random_model(0, 5, numeric_schema(3), classes=None, missing_nodes=False), 0),
        (random_model(0, 30, AWKWARD_SCHEMA, classes=tuple(sorted(AWKWARD))), 0),
        (random_model(0, 3, LONG_NAMES), 1),
        (stump(Feature("x", ("a", "b")), LevelSet(0, levels=(0, 1), missing_left=True)), 0),
        (random_model(0, 9, Schema(tuple(map(Feature, ["a b", "a_b", "a_b_1", "é", "3", "NAN"])))), 0),
    ],
)
@pytest.mark.slow
def test_no_warning_as_c_or_as_cpp(compiler, model, reasons, tmp_path):
    source = tmp_path / "model.c"
    source.write_bytes(to_c(model, reasons=reasons).encode())
    run(compiler, "-std=c99", "-O2", *STRICT, "-c", source, "-o", tmp_path / "model.o")
    run(compiler, "-x", "c++", "-std=c++11", *STRICT, "-fsyntax-only", source)


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-O3 -march=native -ffp-contract=fast",
        "-O3 -march=native -funsafe-math-optimizations -fno-signed-zeros",
        "-O1 -std=c99 -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error",
    ],
)
@pytest.mark.slow
def test_exact_under_any_optimisation(compiler, flags, monkeypatch):
    assert_passed(verified(PLAIN if "unsafe" in flags else MODEL, monkeypatch, compiler, flags))
    if "unsafe" in flags:
        assert np.float64(sys.float_info.min) / 4 * 4 == sys.float_info.min, (
            "this process flushes tiny numbers"
        )


@pytest.mark.parametrize("flags", ["-O2 -fno-honor-nans", "-O3 -march=native -ffast-math -fhonor-infinities"])
@pytest.mark.parametrize(
    "model", [MODEL, PLAIN, stump(Feature("x"), IsMissing(0))], ids=["mixed", "plain", "gap"]
)
@pytest.mark.slow
def test_exact_when_clang_is_told_that_there_is_no_nan(model, flags, monkeypatch):
    need(shutil.which("clang"), "clang")
    assert_passed(verified(model, monkeypatch, "clang", flags))


@pytest.mark.parametrize("flags", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_is_refused_with_the_reason(compiler, flags, monkeypatch):
    result = verified(random_model(1), monkeypatch, compiler, flags)
    assert (result.status, "Fast math drops NaN" in result.note) == ("failed", True)


@pytest.mark.skipif(not IS_X86, reason="flags of x86")
@pytest.mark.parametrize(
    ("flags", "reason"),
    [("-mfpmath=387", "Extended precision"), ("-fsingle-precision-constant", "needs_double_constants")],
)
@pytest.mark.slow
def test_other_precisions_are_refused_with_the_reason(flags, reason, monkeypatch):
    need(shutil.which("gcc"), "gcc")
    assert reason in verified(random_model(1), monkeypatch, "gcc", flags).note


def test_two_models_link_into_one_cpp_program(tmp_path):
    need(shutil.which("gcc") and shutil.which("g++"), "gcc and g++")
    models = {"risk": random_model(1), "price": random_model(2, classes=None)}
    for prefix, model in models.items():
        (tmp_path / f"{prefix}.c").write_text(to_c(model, prefix=prefix))
        (tmp_path / f"{prefix}.h").write_text(to_c_header(model, prefix=prefix))
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "risk.h"
        #include "price.h"
        int main() {
            const double x[RISK_N_FEATURES] = {
                RISK_MISSING, 2.5, risk_level(RISK_X_job, "Fixed"), 7, risk_level(RISK_X_stage, "V"), -1};
            const char *verdict = risk_class_names[risk_predict(x)];
            std::printf("%s %.17g %s", verdict, price_predict(x), PRICE_FINGERPRINT);
        }
    """)
    run("gcc", "-c", "risk.c", "price.c", cwd=tmp_path)
    run("g++", *STRICT, "main.cpp", "risk.o", "price.o", "-o", "main", cwd=tmp_path)
    row = [[None, 2.5, "Fixed", 7, "V", -1]]
    risk, price = (model.predict(row)[0] for model in models.values())
    assert run(tmp_path / "main") == f"{risk} {price:.17g} {models['price'].fingerprint}"
    if shutil.which("nm"):
        assert set(run("nm", "-u", "-j", "risk.o", cwd=tmp_path).split()) <= {"strcmp", "__stack_chk_fail"}


def test_it_reads_like_the_rules():
    assert "model_sum(model_or(x, MODEL_X_age, " in to_c(random_model(1, 6, stand_ins=1))
    source = to_c(random_model(1, 6, stand_ins=0))
    assert "/* node 2: income - 1.68*debt < -5.75 */" in source
    assert "&& model_sum(x[MODEL_X_age], 0.132, x[MODEL_X_debt]) < -3.779) {" in source


@pytest.mark.parametrize("prefix", ["", "2x", "a-b", "é", "a\n"])
def test_a_prefix_must_be_a_c_name(prefix):
    with pytest.raises(BitaoError, match="prefix"):
        to_c(random_model(0), prefix=prefix)


def test_a_level_with_nul_is_refused():
    with pytest.raises(BitaoError, match="NUL"):
        to_c(stump(Feature("x", ("a\0b", "a")), LevelSet(0, levels=(0,))))
