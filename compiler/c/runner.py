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
from string import Template

import numpy as np

from bitao.compiler.c.source import LANES, total_functions
from bitao.compiler.verification.artefacts import IN_A_BATCH, Artefact, OutputColumns, Rejected, Runner
from bitao.compiler.verification.probes import Probes
from bitao.errors import BitaoError
from bitao.explanation.outputs import Outputs

_HARNESS = Template("""
#include "export.c"

/* For each row: the total, a value or the probabilities, and the class, the rule and the reasons. */
void bitao_predict_all(const double *x, size_t n, int32_t *leaves, double *numbers, const char **texts)
{
    for (size_t row = 0; row < n; row++, x += $n_features) {
        *leaves++ = ${p}_$total(x);
#if $n_classes
        for (int k = 0; k < $n_classes; k++) *numbers++ = ${p}_proba(x)[k];
        *texts++ = ${p}_class_names[${p}_predict(x)];
#else
        *numbers++ = ${p}_predict(x);
#endif
#if $rule
        *texts++ = ${p}_rule(x);
#endif
#if $n_reasons
        for (int32_t rank = 1; rank <= $n_reasons; rank++) *texts++ = ${p}_reason(x, rank);
#endif
    }
}
""")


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
    outputs, prefix = artefact.outputs, artefact.stamp["prefix"]
    model, command = outputs.model, _c_command()
    sizes = {"n_features": len(model.schema), "n_classes": len(model.classes or ())}
    sizes |= {"n_reasons": outputs.reasons, "rule": int(outputs.rule)}
    with tempfile.TemporaryDirectory(prefix="bitao-", ignore_cleanup_errors=True) as folder:
        harness, library = Path(folder, "harness.c"), Path(folder, "harness.so")
        harness.with_name("export.c").write_bytes(artefact.content)
        total = total_functions(outputs)[0]
        harness.write_text(_HARNESS.substitute(sizes, p=prefix, total=total))
        # Linking with a fast-math flag adds start-up code that makes this whole process flush tiny numbers.
        linker = [part for part in command if not _FAST_MATH.fullmatch(part)]
        compiled = str(harness.with_suffix(".o"))
        for step in (
            [*command, "-fPIC", "-c", str(harness), "-o", compiled],
            [*linker, "-shared", compiled, "-o", str(library)],
        ):
            built = subprocess.run(step, capture_output=True, errors="replace")
            if built.returncode:
                lines = built.stderr.replace(folder + os.sep, "").splitlines()
                raise Rejected(next((line for line in lines if "error" in line), built.stderr.strip()))
        banner = subprocess.run([*command, "--version"], capture_output=True, errors="replace").stdout
        try:
            loaded = ctypes.CDLL(str(library))
        except OSError as error:
            raise BitaoError(f"The compiled C cannot be loaded here: {error}") from None
        flags = " ".join(part for part in command if part.startswith("-"))
        version = f"{banner.partition(chr(10))[0]} {flags}".strip()
        yield Runner(version, lambda sample: _outputs_of(loaded, prefix, outputs, sample))


def _outputs_of(library: ctypes.CDLL, prefix: str, outputs: Outputs, sample: Probes) -> OutputColumns:
    model, n_rows = outputs.model, len(sample)
    level = library[f"{prefix}_level"]
    level.argtypes, level.restype = (ctypes.c_int32, ctypes.c_char_p), ctypes.c_double
    rows = sample.matrix(model, lambda index, text: level(index, None if text is None else text.encode()))

    number_names = outputs.probability_names or ["prediction"]
    text_names = ["prediction", *outputs.text_names] if model.is_classifier else outputs.text_names
    leaves, numbers = np.empty(n_rows, np.int32), np.empty((n_rows, len(number_names)))
    pointers = np.empty((n_rows, len(text_names)), np.uintp)
    library.bitao_predict_all(
        rows.ctypes, ctypes.c_size_t(n_rows), leaves.ctypes, numbers.ctypes, pointers.ctypes
    )
    # A batch's last few rows go one by one, so spare rows follow the real ones.
    padded = np.concatenate([rows, rows[:1].repeat(LANES, axis=0)])
    batch = np.empty(len(padded), np.int32)
    library[f"{prefix}_{total_functions(outputs)[1]}"](
        padded.ctypes, ctypes.c_size_t(len(padded)), batch.ctypes
    )

    distinct, places = np.unique(pointers.ravel(), return_inverse=True)
    strings = np.array([ctypes.string_at(int(p)).decode(errors="replace") for p in distinct], object)
    results: OutputColumns = {outputs.key_name: leaves, IN_A_BATCH.format(outputs.key_name): batch[:n_rows]}
    results |= zip(number_names, numbers.T, strict=True)
    results |= zip(text_names, strings[places].reshape(pointers.shape).T, strict=True)
    if model.classes is not None:
        labels = dict(zip(model.target.class_texts, model.classes, strict=True))
        results["prediction"] = np.array([labels.get(text, text) for text in results["prediction"]], object)
    return results
