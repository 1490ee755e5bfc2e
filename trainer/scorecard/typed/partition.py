"""A typed characteristic as a tree, once it is clear that exactly one of its bins applies to every row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError
from bitao.formatting import name_text, number_text
from bitao.model.schema import Schema
from bitao.model.splits import IsMissing, Leaf
from bitao.model.statistics import ColumnSummary
from bitao.model.tree import Tree
from bitao.trainer.scorecard.typed.axes import BinAxis, LevelAxis, Mask, NumberAxis, Sketch
from bitao.trainer.scorecard.typed.grammar import Clause, NumberClause, ParsedBin, parse_bin, subject_of
from bitao.trainer.scorecard.typed.sheet import TypedCharacteristic

NO_BIN = -1


class TypedTree(NamedTuple):
    typed: TypedCharacteristic
    tree: Tree
    # Each leaf's position in `typed.bins`. Missing values have `NO_BIN` if the file gave them no row.
    bin_of_leaf: NDArray[np.intp]

    @property
    def points(self) -> NDArray[np.float64]:
        """By leaf, with NaN for those that are to be fitted."""
        return np.array([*(one.points for one in self.typed.bins), None], np.float64)[self.bin_of_leaf]


class Partition:
    """The bins of one characteristic."""

    def __init__(self, typed: TypedCharacteristic, schema: Schema, columns: Sequence[ColumnSummary]) -> None:
        self._typed, self._columns = typed, columns
        self._bins = [self._parsed(at, schema) for at in range(len(typed.bins))]
        clauses = [clause for one in self._bins for option in one.options for clause in option]
        self._subjects = list(dict.fromkeys(map(subject_of, clauses)))
        for feature in (f for one in self._bins for f in (*one.present, *one.lacking)):
            if not any(feature in subject for subject in self._subjects):
                self._subjects.append((feature,))
        self._features = [feature for subject in self._subjects for feature in subject]
        if not 1 <= len(self._features) <= 2:
            self._refuse("the bins must all be on one column, one ratio or one pair.")

    def _parsed(self, at: int, schema: Schema) -> ParsedBin:
        try:
            return parse_bin(self._typed.bins[at].text, self._typed.name, schema)
        except BitaoError as error:
            raise DataError(f"Row {self._typed.bins[at].row} of {self._typed.source}. {error}") from None

    def _refuse(self, problem: str, *bins: int) -> NoReturn:
        raise DataError(f"{self._typed.place(*bins)}: {problem}")

    def with_special_codes(self, schema: Schema) -> Schema:
        """A number that has a bin of its own, inside the range of another bin, is a special code."""
        feature, singles = self._features[0], self._singles()
        if not singles:
            return schema
        axis = self._axis(self._subjects[0], self._ranges(), schema)
        assert isinstance(axis, NumberAxis)
        spans = [self._mask(option, [axis]) for _, option in self._ranges()]
        # It must lie strictly inside: one on a range's end is a slip, and is refused as an overlap.
        inside = {
            n for n in singles if (cell := axis.cell_of(n)) % 2 == 0 and any(span[cell] for span in spans)
        }
        codes = tuple(sorted({*schema[feature].special_numbers, *inside}))
        return Schema(
            tuple(
                replace(one, special_numbers=codes) if at == feature else one for at, one in enumerate(schema)
            )
        )

    def _options(self) -> list[tuple[int, list[Clause]]]:
        return [(at, option) for at, one in enumerate(self._bins) for option in one.options]

    def _single(self, option: list[Clause]) -> float | None:
        """The number of an option that is just `x = 3`, in a characteristic of one column."""
        if len(self._features) == len(option) == 1 and isinstance(only := option[0], NumberClause):
            return only.number if only.symbol == "=" else None
        return None

    def _singles(self) -> list[float]:
        return [number for _, option in self._options() if (number := self._single(option)) is not None]

    def _ranges(self) -> list[tuple[int, list[Clause]]]:
        return [(at, option) for at, option in self._options() if self._single(option) is None]

    def _axis(
        self, subject: tuple[int, ...], options: list[tuple[int, list[Clause]]], schema: Schema
    ) -> BinAxis:
        if not schema[subject[0]].is_numeric:
            return LevelAxis(subject[0], schema, self._columns[subject[0]])
        own = [
            c for _, option in options for c in option if isinstance(c, NumberClause) and c.subject == subject
        ]
        return NumberAxis(subject, own, schema, self._columns)

    @staticmethod
    def _mask(option: list[Clause], axes: Sequence[BinAxis]) -> Mask:
        sides = [
            np.all(
                [np.ones(axis.size, bool), *(axis.holds(c) for c in option if subject_of(c) == axis.subject)],
                axis=0,
            )
            for axis in axes
        ]
        return reduce(np.logical_and.outer, sides)

    def tree(self, schema: Schema) -> TypedTree:
        """`schema` must have come through `with_special_codes`."""
        special = schema[self._features[0]].special_numbers if len(self._features) == 1 else ()
        options = [(at, option) for at, option in self._options() if self._single(option) not in special]
        axes = [self._axis(subject, options, schema) for subject in self._subjects]
        owners = self._owners(options, axes)
        try:
            if len(axes) == 2:
                present = min(_nested(axes[0], axes[1], owners), _nested(axes[1], axes[0], owners.T), key=len)
            elif isinstance(axis := axes[0], NumberAxis):
                codes = {code: self._code_owner(code, int(owners[axis.cell_of(code)])) for code in special}
                present = axis.sketch([[owner] for owner in owners.tolist()], codes)
            else:
                present = axis.sketch([[owner] for owner in owners.tolist()])
        except DataError:
            raise
        except BitaoError as error:
            self._refuse(str(error))
        missing: Sketch = [
            node for f in self._features for node in (IsMissing(f), self._missing_owner(f, schema))
        ]
        sketch = missing + present
        bins = [node for node in sketch if isinstance(node, int)]
        for at in set(range(len(self._bins))).difference(bins):
            self._refuse("no value is left for this bin.", at)
        nodes = [Leaf() if isinstance(node, int) else node for node in sketch]
        return TypedTree(self._typed, Tree(nodes), np.array(bins, np.intp))

    def _owners(self, options: list[tuple[int, list[Clause]]], axes: list[BinAxis]) -> NDArray[np.intp]:
        """The bin of each cell."""
        owners, unseen = np.full([axis.size for axis in axes], NO_BIN), np.zeros([a.size for a in axes], bool)
        for number, axis in enumerate(axes):
            np.moveaxis(unseen, number, 0)[-1] |= isinstance(axis, LevelAxis)
        for at, option in options:
            mask = self._mask(option, axes)
            # Two lists of "all but" both take unseen levels. That is no slip, and the first has them.
            if (clash := mask & ~unseen & ~np.isin(owners, (NO_BIN, at))).any():
                other = int(owners[clash][0])
                self._refuse(
                    f"the bins overlap: both take {_text(clash & (owners == other), axes)}.", at, other
                )
            owners[mask & (owners == NO_BIN)] = at
        for at in self._saying("unseen"):
            owners[unseen & (owners == NO_BIN)] = at
        for number, axis in enumerate(axes):
            cells = np.moveaxis(owners, number, 0)
            for cell, lenders in axis.stand_for.items():
                if not (isinstance(axis, LevelAxis) and self._saying("otherwise")):
                    for lender in lenders[: 1 if self._saying("otherwise") else None]:
                        cells[cell] = np.where(cells[cell] == NO_BIN, cells[lender], cells[cell])
        if (rest := self._one_of(self._saying("otherwise"), "all other values")) != NO_BIN:
            owners[owners == NO_BIN] = rest
        if (hole := owners == NO_BIN).any():
            self._refuse(
                f"the bins leave a hole: none takes {_text(hole, axes)}.", *_neighbours(owners, axes)
            )
        return owners

    def _saying(self, word: str) -> list[int]:
        return [at for at, one in enumerate(self._bins) if word in one.words]

    def _one_of(self, claims: Sequence[int], what: str) -> int:
        if len(distinct := sorted(set(claims))) > 1:
            self._refuse(f"the bins overlap: both take {what}.", *distinct[:2])
        return distinct[0] if distinct else NO_BIN

    def _code_owner(self, code: float, in_range: int) -> Sketch:
        """A special code without a row is merged with the range that it lies in."""
        claims = [at for at, option in self._options() if self._single(option) == code]
        return [self._one_of(claims or [in_range], number_text(code))]

    def _missing_owner(self, feature: int, schema: Schema) -> int:
        claims = [
            *self._saying("missing"),
            *(at for at, one in enumerate(self._bins) if feature in one.lacking),
        ]
        text = f"{name_text(schema.names[feature])} is missing"
        owner = self._one_of(claims or self._saying("otherwise"), f"rows where {text}")
        if owner == NO_BIN and self._columns[feature].missing:
            self._refuse(f"the bins leave a hole: some rows lack a value. Add the bin '{text}'.")
        return owner


def _nested(outer: BinAxis, inner: BinAxis, owners: NDArray[np.intp]) -> Sketch:
    return outer.sketch([inner.sketch([[owner] for owner in row]) for row in owners.tolist()])


def _text(cells: Mask, axes: Sequence[BinAxis]) -> str:
    """The first stretch of some cells."""
    first = np.argwhere(cells)[0].tolist()
    lines = (cells[(*first[:at], slice(None), *first[at + 1 :])] for at in range(len(axes)))
    return " and ".join(
        axis.text(np.flatnonzero(line).tolist()) for axis, line in zip(axes, lines, strict=True)
    )


def _neighbours(owners: NDArray[np.intp], axes: Sequence[BinAxis]) -> list[int]:
    """The bins on either side of the first hole in the ranges of one number. Otherwise none."""
    if len(axes) > 1 or isinstance(axes[0], LevelAxis):
        return []
    first = int(np.argmax(owners == NO_BIN))
    return [*owners[:first][-1:].tolist(), *owners[first:][owners[first:] != NO_BIN][:1].tolist()]
