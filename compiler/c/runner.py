"""Compiling a C export, and calling it."""

import ctypes
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from numpy.typing import NDArray

from bitao.compiler.c.doubles import LANES
from bitao.compiler.c.integer_rows import whole_rows
from bitao.compiler.c.integers import PROBA_ONE, value_decimals
from bitao.compiler.c.units import MISSING, Units
from bitao.compiler.c.writer import total_functions
from bitao.compiler.ranking import Ranking
from bitao.compiler.verification.artefacts import IN_A_BATCH, Artefact, OutputColumns, Rejected, Runner
from bitao.compiler.verification.probes import Probes
from bitao.errors import BitaoError
from bitao.formatting import counted

_FAST_MATH = re.compile(r"-Ofast|-ffast-math|-funsafe-math-optimizations|-mdaz-ftz")


def _c_command() -> list[str]:
    """The compiler and flags in CC and CFLAGS; by default, flags that invite it to fuse operations."""
    found = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    compiler = shlex.split(os.environ.get("CC", "").strip() or found)
    if not shutil.which(compiler[0]):
        raise BitaoError(f"There is no C compiler {compiler[0]!r}. Install one, or name it in CC.")
    default = "-O3 -march=native" if platform.machine().lower() in ("x86_64", "amd64") else "-O3"
    return [*compiler, *shlex.split(os.environ.get("CFLAGS", default))]


@contextmanager
def running(artefact: Artefact) -> Iterator[Runner]:
    command, model = _c_command(), artefact.outputs.model
    with tempfile.TemporaryDirectory(prefix="bitao-", ignore_cleanup_errors=True) as folder:
        compiled = CompiledModel(artefact, _library(artefact, command, Path(folder)))
        banner = subprocess.run([*command, "--version"], capture_output=True, errors="replace").stdout
        version = " ".join([*banner.splitlines()[:1], *(part for part in command if part.startswith("-"))])
        if artefact.stamp.get("self_test") and (wrong := compiled.function("self_test")()):
            raise Rejected(f"Its own self-test finds {counted(wrong, 'wrong row')}.")
        if (units := compiled.units) is None:
            yield Runner(version, compiled.predict)
        else:
            # Half a unit, and a little for the division.
            tolerance = 0.500001 / compiled.fixed_point
            yield Runner(
                version,
                compiled.predict,
                adapted=lambda rows: whole_rows(model, units, rows)[0],
                ranges=units.ranges,
                tolerance=tolerance,
            )


def _library(artefact: Artefact, command: list[str], folder: Path) -> ctypes.CDLL:
    outputs, stamp = artefact.outputs, artefact.stamp
    harness, library = folder / "harness.c", folder / "harness.so"
    harness.with_name("export.c").write_bytes(artefact.content)
    template = Environment(loader=PackageLoader("bitao.compiler.c")).get_template("harness.c.jinja")
    harness.write_text(
        template.render(
            outputs=outputs,
            p=stamp["prefix"],
            total=total_functions(outputs)[0],
            is_integer="scales" in stamp,
            has_text=stamp.get("text", True),
        )
    )
    # Linking with a fast-math flag adds start-up code that makes this whole process flush tiny numbers.
    linker = [part for part in command if not _FAST_MATH.fullmatch(part)]
    compiled = str(harness.with_suffix(".o"))
    for step in (
        [*command, "-fPIC", "-c", str(harness), "-o", compiled],
        [*linker, "-shared", compiled, "-o", str(library)],
    ):
        built = subprocess.run(step, capture_output=True, errors="replace")
        if built.returncode:
            lines = built.stderr.replace(f"{folder}{os.sep}", "").splitlines()
            raise Rejected(next((line for line in lines if "error" in line), built.stderr.strip()))
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        raise BitaoError(f"The compiled C cannot be loaded here: {error}") from None


class CompiledModel:
    def __init__(self, artefact: Artefact, library: ctypes.CDLL) -> None:
        self._outputs, self._model, self._library = artefact.outputs, artefact.outputs.model, library
        self._prefix, self._has_text = artefact.stamp["prefix"], artefact.stamp.get("text", True)
        scales = artefact.stamp.get("scales")
        self.units = None if scales is None else Units(self._model, dict(scales))
        # What its probabilities or values have been multiplied by.
        self.fixed_point = 1.0
        if self.units:
            self.fixed_point = PROBA_ONE if self._model.is_classifier else 10.0 ** value_decimals(self._model)

    def function(self, name: str) -> Any:
        return self._library[f"{self._prefix}_{name}"]

    def _inputs(self, sample: Probes) -> NDArray[Any]:
        if self._has_text:
            level = self.function("level")
            level.argtypes = ctypes.c_int32, ctypes.c_char_p
            level.restype = ctypes.c_int32 if self.units else ctypes.c_double
            rows = sample.matrix(
                self._model, lambda f, text: level(f, None if text is None else text.encode())
            )
        else:
            rows = sample.coded(self._model)
        if self.units is None:
            return rows
        for feature, scale in self.units.scales.items():
            rows[:, feature] *= float(scale)
        return np.nan_to_num(np.rint(rows), nan=MISSING).astype(np.int32)

    def predict(self, sample: Probes) -> OutputColumns:
        outputs, model, rows, n_rows = self._outputs, self._model, self._inputs(sample), len(sample)
        number_names = outputs.probability_names or ["prediction"]
        text_names = ["prediction", *outputs.text_names] if model.is_classifier else outputs.text_names
        totals, numbers = np.empty(n_rows, np.int32), np.empty((n_rows, len(number_names)))
        texts = np.empty((n_rows, len(text_names)), np.intp)
        parts = np.empty((n_rows, len(outputs.contribution_names)), np.int32)
        self._library.bitao_predict_all(
            rows.ctypes, ctypes.c_size_t(n_rows), totals.ctypes, numbers.ctypes, texts.ctypes, parts.ctypes
        )
        # A batch's last few rows go one by one, so spare rows follow the real ones.
        padded = np.concatenate([rows, rows[:1].repeat(LANES, axis=0)])
        batch = np.empty(len(padded), np.int32)
        self.function(total_functions(outputs)[1])(padded.ctypes, ctypes.c_size_t(len(padded)), batch.ctypes)

        results: OutputColumns = {
            outputs.key_name: totals,
            IN_A_BATCH.format(outputs.key_name): batch[:n_rows],
        }
        results |= zip(outputs.contribution_names, parts.T, strict=True)
        results |= zip(number_names, numbers.T / self.fixed_point, strict=True)
        results |= {name: self._texts(name, own) for name, own in zip(text_names, texts.T, strict=True)}
        if model.classes is not None:
            labels = dict(zip(model.target.class_texts, model.classes, strict=True))
            results["prediction"] = np.array(
                [labels.get(text, text) for text in results["prediction"]], object
            )
        return results

    def _texts(self, output: str, found: NDArray[np.intp]) -> NDArray[np.object_]:
        """From pointers, or from the numbers that stand for texts in a file that has none."""
        distinct, places = np.unique(found, return_inverse=True)
        if self._has_text:
            texts = [ctypes.string_at(pointer).decode(errors="replace") for pointer in distinct.tolist()]
        else:
            table = None if output == "prediction" else self._outputs.reason_table
            known = dict(enumerate(Ranking(table).texts if table else self._model.target.class_texts))
            texts = [known.get(number, str(number)) for number in distinct.tolist()]
        return np.array(texts, object)[places]
