"""Integer C beside emlearn, on a Cortex-M0 under qemu: accuracy, flash and instructions.

Both are fitted to the training rows of one split, of tables whose values are whole numbers. Flash is what
linking a call to `predict` adds to a program at -Os, the compiler's own helpers included. Instructions are
those that the emulator executes for that call, over 200 test rows, each checked against Python. Neither
depends on the machine or its load.

Needs the extra `bench`, and Debian's gcc-arm-none-eabi and qemu-system-arm.
"""

import subprocess
import sys
import tempfile
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import emlearn
import numpy as np
import protocol
import record
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from bitao import BivariateTreeClassifier
from bitao.compiler import to_c

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.boards import MICROBIT, built_for_cortex_m0

TABLES, LEAVES, COUNTED_ROWS = ("pendigits", "letter"), 64, 200
FLAGS = ["model.c", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", f"-I{emlearn.includedir}"]


class Cost(NamedTuple):
    flash: int
    instructions: float


def run(source: str, call: str, kind: str, rows: NDArray[Any], right: NDArray[Any]) -> tuple[Cost, int]:
    """The cost of a whole program that makes the call for each row, and its status: 0 if all were right."""
    table = ", ".join(f"{{{', '.join(map(str, row))}}}" for row in rows.tolist())
    main = f"""
        #include <stdint.h>
        static const {kind} rows[][{rows.shape[1]}] = {{{table}}};
        static const int32_t right[] = {{{", ".join(map(str, right))}}};
        int32_t predict(const {kind} *x);
        int main(void)
        {{
            int32_t wrong = 0;
            for (int row = 0; row < {len(rows)}; row++) wrong |= predict(rows[row]) ^ right[row];
            return wrong;
        }}"""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "main.c").write_text(main)
        (folder / "model.c").write_text(f"{source}\nint32_t predict(const {kind} *x) {{ return {call}; }}")
        program = built_for_cortex_m0(folder, *FLAGS)
        text, data = subprocess.check_output(["arm-none-eabi-size", program]).splitlines()[1].split()[:2]
        logging = ["-singlestep", "-d", "exec,nochain", "-D", folder / "log"]
        status = subprocess.run([*MICROBIT, *logging, "-kernel", program], timeout=600).returncode
        return Cost(int(text) + int(data), (folder / "log").read_bytes().count(b"Trace ") / len(rows)), status


def cost(source: str, call: str, kind: str, rows: NDArray[Any], right: NDArray[Any]) -> Cost:
    rows, right = rows[:COUNTED_ROWS], right[:COUNTED_ROWS]
    whole, status = run(source, call, kind, rows, right)
    assert status == 0, "The device disagrees with Python."
    empty, _ = run("#include <stdint.h>", "0", kind, rows, right)
    return Cost(whole.flash - empty.flash, whole.instructions - empty.instructions)


def lines(folder: Path, name: str) -> list[list[str]]:
    trial = next(protocol.trials(folder, name))
    X, y = trial.X.to_numpy(np.int64), np.unique(trial.y, return_inverse=True)[1]
    fitting, rows = (X[trial.fitting], y[trial.fitting]), X[trial.test]

    def line(title: str, estimator: Any, n_leaves: int, source: str, call: str, kind: str) -> list[str]:
        flash, instructions = cost(source, call, kind, rows, estimator.predict(rows))
        accuracy = estimator.score(rows, y[trial.test])
        return [name, title, f"{n_leaves:,}", f"{accuracy:.1%}", f"{flash:,}", f"{instructions:,.0f}"]

    ours = BivariateTreeClassifier(max_leaves=LEAVES, random_state=0).fit(*fitting)
    n_leaves, call = ours.model_.n_leaves, "model_predict(x)"
    integers = to_c(ours, integer=True, text=False)
    found = [
        line("bitao, integers", ours, n_leaves, integers, call, "int32_t"),
        line(
            "bitao, integers, `MODEL_SMALL`",
            ours,
            n_leaves,
            f"#define MODEL_SMALL\n{integers}",
            call,
            "int32_t",
        ),
        line("bitao, doubles", ours, n_leaves, to_c(ours, text=False), call, "double"),
    ]
    peers = [
        DecisionTreeClassifier(max_leaf_nodes=size, random_state=0).fit(*fitting)
        for size in range(LEAVES, 16 * LEAVES + 1, LEAVES // 4)
    ]
    scores = [peer.score(rows, y[trial.test]) for peer in peers]
    # The smallest tree that is as accurate as ours, or else the most accurate.
    rival = peers[int(np.minimum(scores, ours.score(rows, y[trial.test])).argmax())]
    for peer in (peers[0], rival):
        # emlearn cuts a threshold's fraction off, and asks `<`. So it gets the whole number above.
        whole = deepcopy(peer)
        whole.tree_.threshold[:] = np.floor(peer.tree_.threshold) + 1
        for method in ("inline", "loadable"):
            source = emlearn.convert(whole, method=method).save(name="peer")
            call = f"peer_predict(x, {X.shape[1]})"
            found.append(line(f"emlearn, {method}", peer, peer.get_n_leaves(), source, call, "int16_t"))
    return found


def main() -> None:
    folder = protocol.data_folder(__doc__)
    header = ["Table", "Export", "Leaves", "Accuracy", "Flash, bytes", "Instructions a row"]
    table = record.table(header, [line for name in TABLES for line in lines(folder, name)])
    method = (
        "`python benchmarks/microcontrollers.py --data DIR`. A Cortex-M0 under qemu, with gcc at `-Os`. "
        "Flash is what a call to `predict` adds to a program, and instructions are the mean of 200 test "
        f"rows. emlearn {emlearn.__version__} converts scikit-learn's tree, on 16-bit inputs: first with as "
        "many leaves as ours, then the smallest that is as accurate, or else the most accurate."
    )
    record.save("microcontrollers", f"## Microcontrollers\n\n{method}\n\n{table}")


if __name__ == "__main__":
    main()
