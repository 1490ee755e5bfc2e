"""The three plain splits: a line, a set of levels, and whether a value is missing."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Bounds, Levels, Presence
from bitao.model.decimals import printed_threshold, stored_threshold
from bitao.model.schema import UNSEEN, Schema
from bitao.model.splits.base import Kind, Node, WalkStep
from bitao.model.stand_ins import NO_STAND_INS, StandIns, stood_in


@dataclass(frozen=True)
class Line(Node):
    """Left when `w1*x + w2*y < threshold`. With one feature there is no second term, and no stand-in."""

    kind = Kind.LINE
    feature1: int
    feature2: int = -1
    w1: float = 1.0
    w2: float = 0.0
    threshold: float = 0.0
    missing_left: bool = False
    stand_ins: StandIns = NO_STAND_INS

    def __post_init__(self) -> None:
        vars(self).update(missing_left=self.takes_missing(True))  # So that equal nodes compare equal.

    @property
    def weights(self) -> tuple[float, ...]:
        return (float(self.w1), float(self.w2))[: len(self.features)]

    @property
    def printed_threshold(self) -> float:
        """The threshold as rules give it."""
        return printed_threshold(self.threshold) if self.feature2 >= 0 else self.threshold

    def stated(self, largest1: float, largest2: float) -> Line:
        """This line as a calculator reads its printed form, for values up to about these sizes."""
        if self.feature2 < 0:
            return self
        size = max(abs(self.w1 * largest1), abs(self.w2 * largest2))
        return replace(self, threshold=stored_threshold(self.printed_threshold, size))

    def project(self, x: Any, y: Any) -> Any:
        """The side of the inequality that holds the data: two rounded products and one rounded sum."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.w1 * x if self.feature2 < 0 else self.w1 * x + self.w2 * y

    def goes_left(self, encoded: NDArray[np.float64], rows: Any = slice(None)) -> NDArray[np.bool_]:
        x = encoded[:, self.feature1][rows]
        y = encoded[:, self.feature2][rows] if self.feature2 >= 0 else None
        total = self.project(x, y)
        if not (is_missing := np.isnan(total)).any():
            return total < self.threshold
        if self.stand_ins != NO_STAND_INS:
            is_missing = np.isnan(total := self.project(*map(stood_in, (x, y), self.stand_ins)))
        return np.where(is_missing, self.missing_left, total < self.threshold)

    def side(self, left: bool, schema: Schema) -> Bounds:
        low, high = (-math.inf, self.threshold) if left else (self.threshold, math.inf)
        return Bounds(self.features, self.weights, low, high, self.takes_missing(left), self.stand_ins)

    def without(self, at: int) -> Line:
        """The line that the other feature meets when the stand-in is used for the one at this place."""
        other = Bounds(self.features, self.weights, high=self.threshold, stand_ins=self.stand_ins).without(at)
        return Line(other.features[0], w1=other.weights[0], threshold=other.high)

    def parts(self) -> list[Line]:
        return [self, *(self.without(at) for at in (0, 1) if self.stand_ins[at] is not None)]

    def steps(self, schema: Schema, left: int, right: int, spare: int) -> list[WalkStep]:
        ends = self.features[0], self.features[-1]
        if math.isinf(self.threshold):
            present = left if self.threshold > 0 else right
            missing = left if self.missing_left else right
            return IsMissing(self.feature1).steps(schema, missing, present, spare)
        if self.missing_left:
            # s >= t is -s <= -t, and negation is exact.
            bound = math.nextafter(-self.threshold, math.inf)
            return [WalkStep(left, right, *ends, -self.w1, 0.0 - self.w2, bound, (), self.stand_ins)]
        return [WalkStep(right, left, *ends, self.w1, self.w2, self.threshold, (), self.stand_ins)]

    def renumbered(self, old: Schema, new: Schema) -> Line:
        first, second = [*(new.index(old.names[feature]) for feature in self.features), -1][:2]
        return replace(self, feature1=first, feature2=second)


@dataclass(frozen=True)
class LevelSet(Node):
    """Left when the level is one of `levels`."""

    kind = Kind.LEVELS
    feature1: int
    levels: tuple[int, ...] = ()
    missing_left: bool = False

    def goes_left(self, encoded: NDArray[np.float64], rows: Any = slice(None)) -> NDArray[np.bool_]:
        x = encoded[:, self.feature1][rows]
        return np.where(np.isnan(x) | (x == UNSEEN), self.missing_left, np.isin(x, self.levels))

    def side(self, left: bool, schema: Schema) -> Levels:
        codes, takes_missing = frozenset(self.levels), self.missing_left == left
        others = frozenset(range(len(schema[self.feature1].levels or ()))) - codes
        return Levels((self.feature1,), codes if left else others, takes_missing, takes_missing)

    def steps(self, schema: Schema, left: int, right: int, spare: int) -> list[WalkStep]:
        sides = (left, right) if self.missing_left else (right, left)
        taken = self.side(not self.missing_left, schema).codes
        return [WalkStep(*sides, self.feature1, self.feature1, levels=tuple(sorted(taken)))]

    def renumbered(self, old: Schema, new: Schema) -> LevelSet:
        index = new.index(old.names[self.feature1])
        before, after = old[self.feature1], new[index]
        codes = [after.codes.get((before.levels or ())[code], -1) for code in self.levels]
        if self.missing_left and not after.ordered:  # A level that was unseen keeps its side.
            known = {after.codes.get(level) for level in before.levels or ()}
            codes += [code for code in range(len(after.levels or ())) if code not in known]
        return replace(self, feature1=index, levels=tuple(sorted({int(code) for code in codes if code >= 0})))


@dataclass(frozen=True)
class IsMissing(Node):
    """Left when the value is missing. An unseen level is present."""

    kind = Kind.MISSING
    missing_left = True
    feature1: int

    def goes_left(self, encoded: NDArray[np.float64], rows: Any = slice(None)) -> NDArray[np.bool_]:
        return np.isnan(encoded[:, self.feature1][rows])

    def side(self, left: bool, schema: Schema) -> Presence:
        return Presence((self.feature1,), left)

    def steps(self, schema: Schema, left: int, right: int, spare: int) -> list[WalkStep]:
        return [WalkStep(left, right, self.feature1, self.feature1, threshold=1.0)]  # 0*x < 1 but for NaN.

    def renumbered(self, old: Schema, new: Schema) -> IsMissing:
        return IsMissing(new.index(old.names[self.feature1]))


def lines_of(node: Node) -> list[Line]:
    """The lines across which a row whose numbers move can change its side of a split."""
    return [part for part in node.parts() if isinstance(part, Line) and math.isfinite(part.threshold)]
