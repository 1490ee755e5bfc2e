"""C that takes 32-bit integers, for processors without floating point.

    if (((uint32_t)x[MODEL_X_temp] | (uint32_t)x[MODEL_X_load]) >> 24) return model_walk(x, 0);
    /* node 0: temp + 0.35*load < 41 */
    if (2*x[MODEL_X_temp] + 7*x[MODEL_X_load] < 820) return 0;
    return 1;

A feature of a pair is checked on first use, to be present and so small that 32 bits hold every sum. A row
that fails starts again in a table of the same splits, which is compact and slow, and works in 64 bits.
Compiled with MODEL_SMALL, every row walks that table, and the branches take no flash.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.c.integer_rows import whole_rows
from bitao.compiler.c.integer_table import StepTable
from bitao.compiler.c.units import LARGEST, Units, WholeLine, scale_text
from bitao.compiler.c.writer import CWriter
from bitao.compiler.lowering import Chain
from bitao.compiler.program import Program
from bitao.compiler.verification.probes import Probes
from bitao.formatting import number_text
from bitao.model.conditions import Bounds
from bitao.model.ensemble import Ensemble
from bitao.model.splits import lines_of
from bitao.model.stand_ins import NO_STAND_INS

# A probability of 1.
PROBA_ONE = 2**15
_MOST_DECIMALS = 9
# No missing value passes a check of this many bits.
_MOST_BITS = 30


def value_decimals(model: Ensemble) -> int:
    """The decimals of a regression's fixed-point values: as many as they have, if those fit 32 bits."""
    values = model.predictions.prediction
    most = min(math.floor(math.log10(LARGEST - 1) - math.log10(np.abs(values).max() or 1.0)), _MOST_DECIMALS)
    return next((n for n in range(most) if (np.round(values, n) == values).all()), most)


class IntegerWriter(CWriter):
    number_type, folder, proba_one = "int32_t", "integers", PROBA_ONE

    def __init__(self, program: Program, *options: Any, scales: Mapping[str, float | str]) -> None:
        super().__init__(program, *options)
        self.units = Units(program.model, scales)
        # For each tree, its lines on two features.
        self._pairs = [
            [line for node in tree.nodes for line in lines_of(node) if len(line.features) == 2]
            for tree in program.trees
        ]
        paired = {tree: program.walks[tree] for tree, pairs in enumerate(self._pairs) if pairs}
        self.table = StepTable(paired, self.units, self.set_of)
        self._bits = self._ordinary_bits()
        # The features that the function being written has checked.
        self._checked: set[int] = set()

    def stamped(self) -> dict[str, Any]:
        scales = [[self.schema.names[f], float(scale)] for f, scale in sorted(self.units.scales.items())]
        return super().stamped() | {"scales": scales}

    def number(self, value: float) -> str:
        return f"{self.prefix.upper()}_MISSING" if math.isnan(value) else str(int(value))

    def trial_rows(self, sample: Probes) -> tuple[Probes, NDArray[np.float64]]:
        return whole_rows(self.program.model, self.units, sample)

    def input_text(self, feature: int) -> str:
        if feature not in self.program.model.used_indices:
            return "not read"
        if feature not in self.units.scales:
            return super().input_text(feature)
        scale, limit = self.units.scales[feature], self.units.limits[feature]
        if scale == 1:
            return f"whole units, from {-limit} to {limit}"
        most = number_text(self.units.ranges[feature])
        return f"the value times {scale_text(scale)}, from {-limit} to {limit}: values of -{most} to {most}"

    # The inputs that 32 bits are enough for

    def _is_signed(self, feature: int) -> bool:
        return (self.program.model.statistics.columns[feature].minimum or 0) < 0

    def _fits(self, features: tuple[int, ...], whole: WholeLine, bits: Mapping[int, int]) -> bool:
        sizes = (2 ** (bits[feature] - self._is_signed(feature)) for feature in features)
        largest_sum = sum(abs(weight) * size for weight, size in zip(whole[:2], sizes, strict=True))
        return max(largest_sum, abs(whole.c)) <= LARGEST

    def _ordinary_bits(self) -> dict[int, int]:
        """The bits that hold training's values of each paired feature, and as many more as the sums allow."""
        lines = [
            (line.features, self.units.whole_line(line.features, line.weights, line.threshold))
            for pairs in self._pairs
            for line in pairs
        ]
        bits = {
            feature: min(max(self.units.seen(feature), 1).bit_length() + self._is_signed(feature), _MOST_BITS)
            for features, _ in lines
            for feature in features
        }
        narrow = [line for line in lines if self._fits(*line, bits)]
        # One width for most features lets one shift check them all.
        for least in range(_MOST_BITS, 0, -1):
            widened = {feature: max(own, least) for feature, own in bits.items()}
            if all(self._fits(*line, widened) for line in narrow):
                return widened
        return bits

    def _is_unusual(self, features: Sequence[int]) -> str:
        by_bits, codes = defaultdict(list), []
        for feature in features:
            bits = self._bits[feature]
            offset = 2 ** (bits - 1) if self._is_signed(feature) else 0
            unsigned = f"(uint32_t){self.value(feature)}"
            by_bits[bits].append(f"({unsigned} + {offset}u)" if offset else unsigned)
            passing = (code for code in self.units.missing_codes(feature) if 0 <= code + offset < 2**bits)
            codes += [f"{self.value(feature)} == {code}" for code in passing]
        return " || ".join([*(f"({' | '.join(terms)}) >> {bits}" for bits, terms in by_bits.items()), *codes])

    def body(self, tree: int) -> Iterator[str]:
        self._checked = {feature for line in self._pairs[tree] for feature in line.features}
        start_again = f"return {self.prefix}_walk(x, {self.table.roots.get(tree)});"
        before = {
            node: f"if ({self._is_unusual(features)}) {start_again}"
            for node, features in _first_reads(self.program.chains[tree], self._checked)
        }
        branches = self.branches(self.program.chains[tree], before)
        if tree in self.table.roots:
            yield from (
                f"#ifdef {self.prefix.upper()}_SMALL",
                f"    {start_again}",
                "#else",
                *branches,
                "#endif",
            )
        else:
            yield from branches
        self._checked = set()

    # Conditions

    def is_present(self, feature: int) -> str:
        codes = self.units.missing_codes(feature) if self.schema[feature].is_numeric else ()
        return " && ".join(f"{self.value(feature)} != {self.number(code)}" for code in (math.nan, *codes))

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        if line.stand_ins != NO_STAND_INS and not self._checked.issuperset(line.features):
            side = replace(
                line, low=-math.inf if below else bound, high=bound if below else math.inf, missing=False
            )
            return self.any_of([self.all_of([*map(self.holds, parts)]) for parts in side.alternatives()])
        a, b, c = whole = self.units.whole_line(line.features, line.weights, bound)
        x, *y = map(self.value, line.features)
        if not y and abs(c) >= LARGEST and c != LARGEST:
            # The threshold lies beyond every input.
            return self.is_present(line.features[0]) if (c > 0) == below else self.is_in(line.features[0], ())
        if not y:
            written = f"{x} {'<' if below else '>='} {c}" if a > 0 else f"{x} {'>' if below else '<='} {-c}"
        elif self._checked.issuperset(line.features) and self._fits(line.features, whole, self._bits):
            total = f"{'-' if a < 0 else ''}{_times(a, x)} {'-' if b < 0 else '+'} {_times(b, y[0])}"
            written = f"{total} {'<' if below else '>='} {c}"
        else:
            total = f"{self.prefix}_times({a}, {x}) + {self.prefix}_times({b}, {y[0]})"
            written = f"{total} {'<' if below else '>='} {c}"
        unchecked = (feature for feature in line.features if feature not in self._checked)
        return " && ".join([*map(self.is_present, unchecked), written])

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        if len(codes) > 1:
            return "{}_is_in({}, {}, {})".format(self.prefix, self.value(feature), *self.set_of(codes))
        # The empty set, too, must use `x`, or a compiler warns of it.
        return f"{self.value(feature)} == {min(codes)}" if codes else f"((void){self.value(feature)}, 0)"

    # Predictions

    @cached_property
    def value_decimals(self) -> int:
        return value_decimals(self.program.model)

    @cached_property
    def predictions(self) -> list[int]:
        """For each total, the class's number or the value in fixed point."""
        model = self.program.model
        scale = 1 if model.is_classifier else 10.0**self.value_decimals
        return np.rint(model.predictions.prediction * scale).astype(np.int64).tolist()

    def prediction_formula(self, place: str) -> str | None:
        """An expression in place of a table, where a cut-off or a fixed step makes one."""
        values = self.predictions
        runs = [(value, len(list(run))) for value, run in groupby(values)]
        if len(runs) == 2:
            return f"{place} < {runs[0][1]} ? {runs[0][0]} : {runs[1][0]}"
        steps = {second - first for first, second in pairwise(values)}
        if len(steps) == 1 and abs(values[-1] - values[0]) <= LARGEST:
            return f"{values[0]} + ({place}) * {steps.pop()}"
        return None

    @property
    def probabilities(self) -> list[list[int]]:
        probabilities = self.program.model.predictions.probabilities
        assert probabilities is not None
        return np.rint(probabilities * PROBA_ONE).astype(int).tolist()


def _first_reads(chain: Chain, unread: set[int]) -> Iterator[tuple[int, list[int]]]:
    """The nodes that are first on their paths to read some of these features. Checks share their loads."""
    for branch in chain.branches:
        if first := sorted(unread.intersection(branch.condition.features)):
            yield branch.node, first
        unread = unread.difference(first)
        yield from _first_reads(branch.then, unread)


def _times(weight: int, value: str) -> str:
    return value if abs(weight) == 1 else f"{abs(weight)}*{value}"
