"""A split on one feature that depends on another's level: `age >= 45 if married, else age >= 30`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.model.conditions import Bounds, ByCase, Levels
from bitao.model.schema import UNSEEN, Feature, Schema
from bitao.model.splits.base import Kind, Node, WalkStep
from bitao.model.splits.plain import LevelSet, Line
from bitao.model.stand_ins import NO_STAND_INS, StandIns


class Case(NamedTuple):
    """The rows that `when` sends left meet `split`. The last case has no `when`, and takes the rest.

    Each looks at one feature. An infinite threshold sends the whole case one way.
    """

    when: Line | LevelSet | None
    split: Line | LevelSet


@dataclass(frozen=True)
class Cases(Node):
    """The first feature chooses a case, whose split on the second gives the side.

    Levels make any number of cases, and a number makes two. A missing value or an unseen level in either
    feature counts as its stand-in or, if it has none, takes the side of `missing_left`.
    """

    kind = Kind.CASES
    cases: tuple[Case, ...]
    missing_left: bool = False
    stand_ins: StandIns = NO_STAND_INS

    def __post_init__(self) -> None:
        # Only the node says where missing values go, so that equal nodes compare equal.
        vars(self).update(missing_left=self.takes_missing(True))
        first, second = self.stand_ins
        cases = tuple(
            Case(when and _standing_in(when, first, False), _standing_in(split, second, self.missing_left))
            for when, split in self.cases
        )
        assert cases[0].when is not None
        vars(self).update(cases=cases, feature1=cases[0].when.feature1, feature2=cases[0].split.feature1)

    def case_of(self, encoded: NDArray[np.float64], rows: Any = slice(None)) -> NDArray[np.intp]:
        """The case of each chosen row, or -1 where the first feature is unknown and has no stand-in."""
        x = encoded[:, self.feature1][rows]
        unknown = np.isnan(x) | ((x == UNSEEN) & isinstance(self.cases[0].when, LevelSet))
        unknown &= self.stand_ins[0] is None
        chosen = [when.goes_left(encoded, rows) for when, _ in self.cases if when]
        return np.select([unknown, *chosen], range(-1, len(chosen)), len(chosen))

    def goes_left(self, encoded: NDArray[np.float64], rows: Any = slice(None)) -> NDArray[np.bool_]:
        case = self.case_of(encoded, rows)
        sides = [split.goes_left(encoded, rows) for _, split in self.cases]
        return np.select([case == number for number in range(len(sides))], sides, self.missing_left)

    def case_conditions(self, schema: Schema) -> list[Bounds | Levels]:
        """Exactly the known values of each case, the last too."""
        whens = [replace(when, missing_left=False) for when, _ in self.cases if when]
        taken = whens[0]
        if isinstance(taken, LevelSet):
            taken = replace(taken, levels=tuple(code for when in whens for code in when.levels))
        rest = replace(taken, missing_left=True).side(False, schema)
        return [*(when.side(True, schema) for when in whens), rest]

    def side(self, left: bool, schema: Schema) -> ByCase:
        thens = [replace(split, missing_left=not left).side(left, schema) for _, split in self.cases]
        cases = tuple(zip(self.case_conditions(schema), thens, strict=True))
        return ByCase((self.feature1, self.feature2), cases, self.takes_missing(left), self.stand_ins)

    def parts(self) -> list[Line | LevelSet]:
        return list(dict.fromkeys(part for case in self.cases for part in case if part))

    def steps(self, schema: Schema, left: int, right: int, spare: int) -> list[WalkStep]:
        # Each case takes two steps: is the row of this case, and then its split.
        steps: list[WalkStep] = []
        missing_side = left if self.missing_left else right
        for case, own in zip(self.cases, self.case_conditions(schema), strict=True):
            own_step = spare + len(steps)
            if case.when:
                steps += case.when.steps(schema, own_step, own_step + 1, spare)
            elif self.stand_ins[0] is not None:
                pass  # Every row that is left is of the last case.
            elif isinstance(own, Levels):
                steps += LevelSet(self.feature1, tuple(own.codes)).steps(
                    schema, own_step, missing_side, spare
                )
            else:
                rest = Line(self.feature1, w1=own.weights[0], threshold=own.low, missing_left=True)
                steps += rest.steps(schema, missing_side, own_step, spare)
            steps += case.split.steps(schema, left, right, spare)
        return steps

    def renumbered(self, old: Schema, new: Schema) -> Cases:
        cases = (
            Case(when and when.renumbered(old, new), split.renumbered(old, new)) for when, split in self.cases
        )
        first, second = (
            _recoded(stand_in, old[feature], new[new.index(old.names[feature])])
            for feature, stand_in in zip(self.features, self.stand_ins, strict=True)
        )
        return Cases(tuple(cases), self.missing_left, (first, second))


def _standing_in(split: Line | LevelSet, stand_in: float | None, otherwise_left: bool) -> Line | LevelSet:
    """A split on one feature, which sends unknown values the way of their stand-in."""
    if stand_in is None:
        return replace(split, missing_left=otherwise_left)
    is_left = (
        stand_in in split.levels if isinstance(split, LevelSet) else split.w1 * stand_in < split.threshold
    )
    return replace(split, missing_left=bool(is_left))


def _recoded(stand_in: float | None, old: Feature, new: Feature) -> float | None:
    """A level that the other table lacks can stand in for nothing there."""
    if stand_in is None or old.levels is None:
        return stand_in
    code = new.codes.get(old.levels[int(stand_in)], UNSEEN)
    return code if code >= 0 else None
