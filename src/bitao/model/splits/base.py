"""What every kind of node must provide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Condition
from bitao.model.schema import Schema
from bitao.model.stand_ins import NO_STAND_INS, StandIns


class Kind(IntEnum):
    """The number of each kind in a tree's arrays."""

    LEAF = 0
    LINE = 1
    LEVELS = 2
    MISSING = 3
    CASES = 4


@dataclass(frozen=True)
class WalkStep:
    """Go to step `taken` when `w1*x + w2*y < threshold` or x is one of `levels`, and else to `otherwise`.

    A missing number first gives way to its stand-in, which only a step on two features can have. Without
    one it meets neither, so `otherwise` is its side. A leaf leads to itself.
    """

    otherwise: int
    taken: int
    feature1: int
    feature2: int
    w1: float = 0.0
    w2: float = 0.0
    threshold: float = 0.0
    levels: tuple[int, ...] = ()
    stand_ins: StandIns = NO_STAND_INS


class Node:
    """A split or a leaf, apart from its place in a tree."""

    kind: ClassVar[Kind]

    # A kind that has no use for one of these keeps the default.
    feature1: int = -1
    feature2: int = -1
    w1: float = 1.0
    w2: float = 0.0
    threshold: float = 0.0
    levels: tuple[int, ...] = ()
    # The side for a missing value or an unseen level that has no stand-in.
    missing_left: bool = False
    stand_ins: StandIns = NO_STAND_INS

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(int(feature) for feature in (self.feature1, self.feature2) if feature >= 0)

    def takes_missing(self, left: bool) -> bool:
        """Whether a side is the one for missing values. Where both features have stand-ins, neither is."""
        return self.missing_left == left and None in self.stand_ins

    def goes_left(self, encoded: NDArray[np.float64], rows: Any = slice(None)) -> NDArray[np.bool_]:
        """Which of the chosen encoded rows go left. Every other implementation follows this to the bit."""
        raise NotImplementedError

    def side(self, left: bool, schema: Schema) -> Condition:
        """The condition that holds for exactly the rows sent to one side. Words and regions come from it."""
        raise NotImplementedError

    def parts(self) -> Sequence[Node]:
        """The plain splits that this one is made of."""
        return [self]

    def steps(self, schema: Schema, left: int, right: int, spare: int) -> list[WalkStep]:
        """The node as branch-free steps. The walk enters at the first; the rest are numbered from `spare`."""
        raise NotImplementedError

    def renumbered(self, old: Schema, new: Schema) -> Node:
        """The same split, for a table whose features and levels have other positions."""
        return self


@dataclass(frozen=True)
class Leaf(Node):
    kind = Kind.LEAF
