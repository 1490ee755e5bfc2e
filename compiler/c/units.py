"""Inputs as whole numbers of a unit, and splits as exact comparisons of those.

The input `k` with the scale `s` stands for the double nearest to `k / s`, which is what Python is given.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from bitao.errors import BitaoError, Option
from bitao.formatting import name_text, number_text
from bitao.model.conditions import Bounds
from bitao.model.ensemble import Ensemble
from bitao.model.splits import lines_of
from bitao.model.statistics import ColumnSummary

MISSING, LARGEST = -(2**31), 2**31 - 1
EVERY_COLUMN = "*"
# A default scale lets values this many times training's largest fit 32 bits.
_HEADROOM = 100
# For a column that had no fixed number of decimals, or too many for that.
_SIGNIFICANT_DIGITS = 6
# The most that one rounding changes a double by, as a share of it, with a little to spare.
_ROUNDING = Fraction(101, 100 * 2**53)


class WholeLine(NamedTuple):
    """`a*x + b*y < c`, in whole numbers."""

    a: int
    b: int
    c: int


class Units:
    """Each feature's scale, and the `limits` within which inputs are proven to go where Python sends them.

    Beyond a limit, the comparisons are still those of the printed rules in exact arithmetic. It is Python
    whose rounding may then move a row that lies exactly on a line.
    """

    def __init__(self, model: Ensemble, scales: Mapping[str, float | str]) -> None:
        self._schema, self._columns = model.schema, model.statistics.columns
        self.scales = {
            f: _default_scale(self._columns[f]) for f in model.used_indices if model.schema[f].is_numeric
        }
        named = dict(scales)
        if EVERY_COLUMN in named:
            self.scales = dict.fromkeys(self.scales, _parsed_scale(EVERY_COLUMN, named.pop(EVERY_COLUMN)))
        for name, scale in named.items():
            if not model.schema[index := model.schema.index(name)].is_numeric:
                raise BitaoError(f"{name_text(name)} has levels, which are given as codes and take no scale.")
            self.scales[index] = _parsed_scale(name, scale)
        for feature in self.scales:
            if self.seen(feature) > LARGEST:
                name, largest = name_text(model.schema.names[feature]), self._columns[feature].largest
                raise BitaoError(
                    f"{name} reached {number_text(largest)} in training, which does not fit 32 bits at a "
                    f"scale of {scale_text(self.scales[feature])}. Give it a smaller one with ",
                    Option("scales"),
                    ".",
                )
        self.limits = dict.fromkeys(self.scales, LARGEST)
        for number, tree in enumerate(model.trees):
            for index, node in enumerate(tree.nodes):
                place = f"Node {index} of tree {number}" if len(model.trees) > 1 else f"Node {index}"
                for line in lines_of(node):
                    if len(line.features) == 2:
                        self._prove(Bounds(line.features, line.weights, high=line.threshold), place)

    def seen(self, feature: int) -> int:
        """The size of the largest input that training saw."""
        return math.ceil(Fraction(self._columns[feature].largest) * self.scales[feature])

    def value(self, feature: int, whole: int) -> float:
        return float(whole / self.scales[feature])

    @property
    def ranges(self) -> dict[int, float]:
        """The limits in the columns' own units."""
        return {feature: self.value(feature, limit) for feature, limit in self.limits.items()}

    def _exactly(self, feature: int, value: float, limit: int) -> int | None:
        whole = round(Fraction(value) * self.scales[feature])
        return whole if abs(whole) <= limit and self.value(feature, whole) == value else None

    def whole(self, feature: int, value: float) -> int | None:
        """The input within the limits that stands for just this value, if there is one."""
        return self._exactly(feature, value, self.limits[feature])

    def missing_codes(self, feature: int) -> list[int]:
        """The inputs, other than MISSING itself, that the model takes for missing."""
        codes = (self._exactly(feature, code, LARGEST) for code in self._schema[feature].missing_numbers)
        return [code for code in codes if code is not None]

    def whole_line(self, features: tuple[int, ...], weights: tuple[float, ...], bound: float) -> WholeLine:
        """What holds for the same inputs as `w1*x + w2*y < bound`."""
        if len(features) == 1:
            # Negation is exact, so only the size of the input matters.
            signed = range(-LARGEST, LARGEST + 1)
            failing = bisect_left(signed, True, key=lambda whole: self.value(features[0], whole) >= bound)
            return WholeLine(int(weights[0]), 0, failing - LARGEST)
        a, b, step = self._whole_weights(features, weights)
        return WholeLine(a, b, math.ceil(Fraction(bound) / step))

    def _whole_weights(
        self, features: tuple[int, ...], weights: tuple[float, ...]
    ) -> tuple[int, int, Fraction]:
        """The smallest whole weights, and the step between the sums that inputs can make."""
        first, second = (Fraction(repr(w)) / self.scales[f] for f, w in zip(features, weights, strict=True))
        step = abs(first) / (second / first).denominator
        return int(first / step), int(second / step), step

    def _prove(self, line: Bounds, place: str) -> None:
        """Narrow the limits until Python's rounding errors cannot carry any sum across the threshold."""
        a, b, step = self._whole_weights(line.features, line.weights)
        c = self.whole_line(line.features, line.weights, line.high).c
        split = f"{place} ({line.text(self._schema)}) cannot be exact in integers"
        if max(abs(a), abs(b)) > LARGEST or abs(c) >= 2**63:
            raise BitaoError(
                f"{split}: its numbers have too many digits for these units. Shorten them with `bitao edit`, "
                "give its columns coarser units with ",
                Option("scales"),
                ", or export doubles.",
            )
        threshold, weight = Fraction(line.high), line.weights[1]
        margin = min(c * step - threshold, threshold - Fraction(math.ulp(line.high)) - (c - 1) * step)
        x_is_exact, y_is_exact = (_is_short_binary(1 / self.scales[f]) for f in line.features)
        weight_is_exact = _is_short_binary(Fraction(repr(weight)))
        product_is_exact = y_is_exact and weight_is_exact
        n_roundings = [x_is_exact, y_is_exact, weight_is_exact, product_is_exact].count(False)
        if not n_roundings and margin >= 0:
            return
        # Near the line, either term is within the threshold of the other. So it is enough to limit one.
        term = margin / (max(n_roundings, 1) * _ROUNDING) - abs(threshold)
        limits = {
            f: math.floor(term * self.scales[f] / abs(Fraction(w)))
            for f, w in zip(line.features, line.weights, strict=True)
        }
        feature = max(limits, key=lambda f: limits[f] / max(self.seen(f), 1))
        if limits[feature] < max(self.seen(feature), 1):
            raise BitaoError(
                f"{split}: some rows lie on its line, where rounding decides their side in Python. "
                "Type the split again with `bitao edit`, or export without --integer."
            )
        self.limits[feature] = min(self.limits[feature], _rounded_down(limits[feature], self.seen(feature)))


def scale_text(scale: Fraction) -> str:
    return number_text(float(scale))


def _is_short_binary(number: Fraction) -> bool:
    """Whether a 32-bit input times this, and times another such number, is still exact as a double."""
    odd_part = abs(number.numerator) // (number.numerator & -number.numerator)
    return number.denominator.bit_count() == 1 and odd_part < 2**11


def _rounded_down(limit: int, least: int) -> int:
    """To two digits, for people to read."""
    return limit if limit >= LARGEST else max(limit - limit % 10 ** max(len(str(limit)) - 2, 0), least)


def _default_scale(column: ColumnSummary) -> Fraction:
    decimals = 0 if column.whole else column.decimals
    if decimals is not None and column.largest * 10**decimals * _HEADROOM <= LARGEST:
        return Fraction(10) ** decimals
    return Fraction(10) ** (_SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(column.largest or 1.0)))


def _parsed_scale(name: str, given: float | str) -> Fraction:
    try:
        scale = Fraction(repr(float(given)))
    except (TypeError, ValueError):
        scale = Fraction(0)
    if not 1e-100 <= scale <= 1e100:
        raise BitaoError(
            f"The scale of {name_text(name)} must be a number above 0, such as 10 for tenths, not {given!r}."
        )
    return scale
