"""C that takes doubles.

    /* node 0: age < 45 */
    if (model_has(x, MODEL_X_age) && x[MODEL_X_age] < 45.0) return 0;
    return 1;

Batches are scored from a table instead, with several rows in flight.
"""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.c.writer import CWriter
from bitao.compiler.verification.probes import Probes
from bitao.model.conditions import Bounds, without_stand_in

# The rows of a batch that walk side by side.
LANES = 16


class DoubleWriter(CWriter):
    """No value is compared before its bits have shown that it is present.

    A compiler may be told to assume that there is no NaN, and may not say so.
    """

    number_type, folder, lanes = "double", "doubles", LANES

    @cached_property
    def n_missing_codes(self) -> int:
        return max((len(self.schema[f].missing_numbers) for f in self.program.model.used_indices), default=0)

    @cached_property
    def walks_sets(self) -> bool:
        return any(step.levels for walk in self.program.walks for step in walk.steps)

    @cached_property
    def walks_stand_ins(self) -> bool:
        return any(walk.has_stand_ins for walk in self.program.walks)

    @property
    def prefetched_lines(self) -> int:
        """The cache lines to ask for at each level, so that a later block arrives as this one is walked."""
        per_level = math.ceil(LANES * len(self.schema) / 8 / sum(walk.depth for walk in self.program.walks))
        # Most of a very wide row is never read.
        return per_level if per_level <= 2 * LANES else 0

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(float(value))
        return f"{self.prefix.upper()}_MISSING" if math.isnan(value) else "HUGE_VAL"

    def trial_rows(self, sample: Probes) -> tuple[Probes, NDArray[np.float64]]:
        return sample, sample.coded(self.program.model)

    def is_present(self, feature: int) -> str:
        return f"{self.prefix}_has(x, {self.feature_constants[feature]})"

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        first, *second = map(self._number, line.features, line.stand_ins)
        total = first if line.weights[0] > 0 else f"-{first}"
        if second:
            total = f"{self.prefix}_sum({total}, {self.number(line.weights[1])}, {second[0]})"
        written = f"{total} {'<' if below else '>='} {self.number(bound)}"
        return " && ".join([*map(self.is_present, sorted(without_stand_in(line))), written])

    def _number(self, feature: int, stand_in: float | None) -> str:
        if stand_in is None:
            return self.value(feature)
        return f"{self.prefix}_or(x, {self.feature_constants[feature]}, {self.number(stand_in)})"

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        start, size = self.set_of(codes)
        # The empty set, too, must use `x` and the function, or a compiler warns of them.
        ending = f"&& {self.prefix}_is_in({self.value(feature)}, {start}, {size})" if codes else "< 0"
        return f"{self.is_present(feature)} {ending}"
