"""Other builds of the kernels: under the sanitizers, without OpenMP, and for other instruction sets."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import need

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
WORKOUT = [sys.executable, str(ROOT / "tests/support/kernel_workout.py")]


def output_of(command, cwd=None, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def build_serial(folder, flags):
    command = [sys.executable, "setup.py", "-q", "build_ext", "-b", folder, "-t", folder / "objects"]
    flags += " -DBITAO_NO_DISPATCH"
    output_of(command, ROOT, BITAO_OPENMP="0", CC="gcc", CXX="g++", BITAO_FLAGS=flags, LDFLAGS=flags)
    (library,) = folder.rglob("_kernels*.so")
    assert b"libgomp" not in library.read_bytes()
    return library


@pytest.fixture(scope="module")
def fingerprints():
    need(sys.platform == "linux" and shutil.which("g++"), "g++ on Linux")
    found = output_of(WORKOUT).split()
    assert len(set(found)) == 9
    return found


def test_the_sanitizers_find_nothing_and_plain_code_gives_the_same_trees(tmp_path, fingerprints):
    runtimes = [
        output_of(["g++", f"-print-file-name={name}"]).strip() for name in ("libasan.so", "libstdc++.so")
    ]
    need(Path(runtimes[0]).is_absolute(), "AddressSanitizer")
    flags = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    library = build_serial(tmp_path, f"-Og {flags}")
    assert b"__asan_report" in library.read_bytes()
    found = output_of([*WORKOUT, str(library)], LD_PRELOAD=" ".join(runtimes), ASAN_OPTIONS="detect_leaks=0")
    assert found.split() == fingerprints


def test_avx2_with_fused_multiply_add_gives_the_same_trees(tmp_path, fingerprints):
    if " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    assert output_of([*WORKOUT, str(build_serial(tmp_path, "-mavx2 -mfma"))]).split() == fingerprints
