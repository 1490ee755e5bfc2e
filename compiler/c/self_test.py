"""`verify`'s rows in a form small enough for a device: each row as its changes from the one before."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.program import Program
from bitao.compiler.verification.comparing import expected_outputs
from bitao.compiler.verification.probes import Probes, probes
from bitao.explanation.outputs import Outputs

# In integers these take 15 KB, which leaves half of an Arduino Uno's flash.
MOST_ENTRIES = 3000


class SelfTest:
    """An entry sets the input `features[i]` to `values[i]`. Past the last feature, it is the row's total."""

    def __init__(
        self, program: Program, trial_rows: Callable[[Probes], tuple[Probes, NDArray[np.float64]]]
    ) -> None:
        model = program.model
        sample, inputs = trial_rows(probes(model))
        totals = expected_outputs(Outputs(model), sample)[program.outputs.key_name]
        # A row in each leaf comes first, then any others for which there is room.
        firsts = [np.unique(tree.apply(sample.encoded), return_index=True)[1] for tree in program.trees]
        order = list(
            dict.fromkeys([*np.concatenate(firsts), *np.random.default_rng(0).permutation(len(sample))])
        )
        while len((entries := _entries(inputs, totals, sorted(order)))[0]) > MOST_ENTRIES and len(order) > 1:
            order = order[: len(order) * 9 // 10]
        self.n_rows = len(order)
        self.features, self.values = (column.tolist() for column in entries)


def _entries(
    inputs: NDArray[np.float64], totals: NDArray[np.int64], rows: list[int]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    table = np.column_stack([inputs[rows], totals[rows]])
    before = np.vstack([np.full(table.shape[1], np.nan), table[:-1]])
    changed = (table != before) & ~(np.isnan(table) & np.isnan(before))
    changed[:, -1] = True
    return np.nonzero(changed)[1], table[changed]
