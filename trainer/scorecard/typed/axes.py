"""The values of a column or a ratio, in cells that no typed bin divides, and the splits between cells."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.formatting import level_text, name_text, number_text
from bitao.model.bin_trees import level_groups
from bitao.model.conditions import Levels
from bitao.model.schema import UNSEEN, Schema
from bitao.model.splits import Line, Node
from bitao.model.statistics import ColumnSummary
from bitao.trainer.scorecard.typed.grammar import Clause, NumberClause, Subject

# A tree in preorder, with the position of a typed bin in the place of each leaf.
Sketch = list[Node | int]
Mask = NDArray[np.bool_]

_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


class BinAxis:
    """`stand_for` has, for each cell that bins may leave out, the cells to borrow a bin from, best first."""

    subject: Subject
    size: int
    stand_for: dict[int, list[int]]

    def holds(self, clause: Clause) -> Mask:
        raise NotImplementedError

    def text(self, cells: Sequence[int]) -> str:
        """The first of these cells, with those that adjoin it."""
        raise NotImplementedError

    def sketch(self, branches: Sequence[Sketch]) -> Sketch:
        """The splits that lead each cell to its branch."""
        raise NotImplementedError


class LevelAxis(BinAxis):
    """A cell for each level, and a last for unseen levels, which unless claimed go with the commonest."""

    def __init__(self, feature: int, schema: Schema, column: ColumnSummary) -> None:
        self.subject, self._feature = (feature,), schema[feature]
        self.size = len(self._feature.levels or ()) + 1
        commonest = int(np.argmax(column.level_rows or [0]))
        self.stand_for = {self.size - 1: [commonest]}

    def holds(self, clause: Clause) -> Mask:
        assert isinstance(clause, Levels)
        return clause.holds(np.append(np.arange(self.size - 1.0), UNSEEN))

    def text(self, cells: Sequence[int]) -> str:
        level = [*map(level_text, self._feature.levels or ()), "an unseen level"][cells[0]]
        return f"{name_text(self._feature.name)} = {level}"

    def sketch(self, branches: Sequence[Sketch]) -> Sketch:
        distinct = [own for at, own in enumerate(branches) if own not in branches[:at]]
        distinct.sort(key=lambda own: min(node for node in own if isinstance(node, int)))
        groups = [[at for at, one in enumerate(branches[:-1]) if one == own] for own in distinct]
        splits = level_groups(self.subject[0], groups, distinct.index(branches[-1]))
        parts = zip(splits, distinct, strict=False)
        return [node for split, branch in parts for node in (split, *branch)] + distinct[-1]


class NumberAxis(BinAxis):
    """Odd cells are the numbers that the bins name, and even cells the stretches between them."""

    def __init__(
        self,
        subject: Subject,
        clauses: Sequence[NumberClause],
        schema: Schema,
        columns: Sequence[ColumnSummary],
    ) -> None:
        self.subject, self._columns = subject, [columns[feature] for feature in subject]
        self._name = " / ".join(name_text(schema.names[feature]) for feature in subject)
        self._special = schema[subject[0]].special_numbers if len(subject) == 1 else ()
        self._marks = sorted({clause.number for clause in clauses})
        self.size = 2 * len(self._marks) + 1
        self.stand_for = {
            2 * at: [cell for cell in (2 * at - 1, 2 * at + 1) if 0 <= cell < self.size]
            for at, ends in enumerate(pairwise([-math.inf, *self._marks, math.inf]))
            if self._is_void(*ends)
        }

    def _is_void(self, low: float, high: float) -> bool:
        """Whether the column's kind rules the stretch out: no fraction of a count, no amount under 0."""
        first = self._columns[0]
        if high <= 0 and all((column.minimum or 0) >= 0 for column in self._columns):
            return True
        if len(self.subject) == 2 or not first.whole:
            return False
        return (first.is_flag and low >= 1) or (math.isfinite(high - low) and math.floor(low) + 1 >= high)

    def holds(self, clause: Clause) -> Mask:
        assert isinstance(clause, NumberClause)
        return _COMPARE[clause.symbol](np.arange(self.size), 2 * self._marks.index(clause.number) + 1)

    def text(self, cells: Sequence[int]) -> str:
        first = last = cells[0]
        while last + 1 in cells:
            last += 1
        low = "" if first == 0 else number_text(self._marks[(first - 1) // 2])
        high = "" if last == self.size - 1 else number_text(self._marks[last // 2])
        if low == high:
            return f"{self._name} = {low}" if low else f"any {self._name}"
        if not high:
            return f"{self._name} {'>=' if first % 2 else '>'} {low}"
        lower = f"{low} {'<=' if first % 2 else '<'} " if low else ""
        return f"{lower}{self._name} {'<=' if last % 2 else '<'} {high}"

    def sketch(self, branches: Sequence[Sketch], codes: dict[float, Sketch] | None = None) -> Sketch:
        """`codes` has the branch of each special code."""
        cuts = [cell for cell in range(1, self.size) if branches[cell] != branches[cell - 1]]
        ends = [-math.inf, *(self._marks[(cell - 1) // 2] for cell in cuts), math.inf]
        if clash := set(ends) & set(self._special):
            raise BitaoError(f"{number_text(min(clash))} is a special code of {self._name}, so no boundary.")
        *lower, found = (
            self._with_codes(branches[cell], {c: own for c, own in (codes or {}).items() if low < c < high})
            for cell, (low, high) in zip([0, *cuts], pairwise(ends), strict=True)
        )
        for cell, mark, below in reversed(list(zip(cuts, ends[1:], lower, strict=False))):
            # A split is "less than", so one that keeps its number below has the sides the other way round.
            if cell % 2:
                found = [self._line(mark), *below, *found]
            elif len(self.subject) == 1:
                found = [replace(self._line(0.0 - mark), w1=-1.0), *found, *below]
            else:
                raise BitaoError("write a ratio's bins with < and >=, as in 0.5 <= amount / price < 0.8.")
        return found

    def _line(self, mark: float) -> Line:
        if len(self.subject) == 1:
            return Line(self.subject[0], threshold=mark)
        if mark <= 0:
            raise BitaoError("a ratio's boundaries must be above 0.")
        above, below = self.subject
        return Line(above, below, 1.0, -mark).stated(*(column.largest for column in self._columns))

    def _with_codes(self, branch: Sketch, codes: dict[float, Sketch]) -> Sketch:
        """In the shape that `bin_trees.ranges` gives."""
        found = branch
        for code in sorted(codes, reverse=True):
            above = Line(self.subject[0], w1=-1.0, threshold=0.0 - code)
            found = [self._line(code), *branch, above, *found, *codes[code]]
        return found

    def cell_of(self, number: float) -> int:
        below = sum(mark < number for mark in self._marks)
        return 2 * below + (number in self._marks)
