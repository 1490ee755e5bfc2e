"""The C file on other processors, under qemu: AArch64, which fuses freely, and a Cortex-M0, with no FPU."""

import shutil
import subprocess
from functools import cache
from string import Template

import pytest

from bitao.compiler import to_c
from bitao.compiler.c.writer import total_functions
from bitao.compiler.verification.comparing import expected_outputs
from bitao.explanation.outputs import Outputs
from support.boards import on_cortex_m0
from support.exports import trial_of
from support.needs import need
from support.trees import numeric_schema, random_model, random_scorecard

MODELS = {
    "mixed": lambda: random_model(1, 20, cases=0.2),
    "plain": lambda: random_model(2, 12, numeric_schema(4)),
    "card": lambda: random_scorecard(3, 4),
}

# Rows are given by their bits, so that no flag can spoil the gaps before the model sees them.
CHECK = Template("""
#include "$p.c"
static const union { uint64_t bits[$n * $width]; double values[$n * $width]; } ${p}_rows = {{$rows}};
static const struct { int32_t key; uint64_t chance; const char *reason; } ${p}_right[] = {$right};
static int ${p}_wrong(void)
{
    static int32_t batch[$n];
    int wrong = 0;
    ${p}_$batch(${p}_rows.values, $n, batch);
    for (int row = 0; row < $n; row++) {
        const double *x = ${p}_rows.values + row * $width;
        wrong += batch[row] != ${p}_right[row].key || ${p}_$key(x) != ${p}_right[row].key
            || memcmp(${p}_proba(x), &${p}_right[row].chance, 8)
            || strcmp(${p}_reason(x, 1), ${p}_right[row].reason);
    }
    return wrong;
}
""")
MAIN = "int main(void) { return mixed_wrong() + plain_wrong() + card_wrong() ? 1 : 0; }"

CLANG = "clang --target=aarch64-linux-gnu -static"
BUILDS = [
    "aarch64-linux-gnu-gcc -static -O3 -ffp-contract=fast",
    f"{CLANG} -O2 -fno-honor-nans",
    f"{CLANG} -O3 -ffast-math -fhonor-infinities",
    "cortex-m0",
]


@cache
def sources():
    files, checks = {}, []
    for name, make in MODELS.items():
        model = make()
        outputs, sample = Outputs(model, reasons=1), trial_of(model, n_random=50).sample[:1200]
        answers, (key, batch) = expected_outputs(outputs, sample), total_functions(outputs)
        right = zip(answers[key], answers["p_bad"].copy().view("u8"), answers["reason_1"], strict=True)
        files[f"{name}.c"] = to_c(model, prefix=name, reasons=1)
        checks.append(
            CHECK.substitute(
                {"p": name, "n": len(sample), "width": len(model.schema), "key": key, "batch": batch},
                rows=",".join(map(hex, sample.encoded.view("u8").ravel().tolist())),
                right=",".join(
                    f'{{{k}, {bits:#x}, "{text.replace(chr(34), chr(92) + chr(34))}"}}'
                    for k, bits, text in right
                ),
            )
        )
    return files | {"main.c": "".join(checks) + MAIN}


def status(build, files, folder):
    for name, text in files.items():
        (folder / name).write_text(text)
    if build == "cortex-m0":
        return on_cortex_m0(folder)
    command = build.split()
    for program in (command[0], "qemu-aarch64", "aarch64-linux-gnu-gcc"):
        need(shutil.which(program), program)
    subprocess.run([*command, "main.c", "-o", "check"], cwd=folder, check=True)
    return subprocess.run(["qemu-aarch64", folder / "check"], timeout=120).returncode


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.slow
def test_every_answer_is_exact(build, tmp_path):
    assert status(build, sources(), tmp_path) == 0


@pytest.mark.parametrize(
    ("build", "old", "new"),
    [(BUILDS[0], "volatile double", "double"), (BUILDS[3], " < step->t", " <= step->t")],
)
@pytest.mark.slow
def test_a_fused_product_or_a_slip_is_noticed(build, old, new, tmp_path):
    assert status(build, {name: text.replace(old, new) for name, text in sources().items()}, tmp_path) == 1
