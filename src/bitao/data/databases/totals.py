"""What can be asked of a table that stays where it is. `compiler/engines/table.py` answers in SQL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from bitao.model.ensemble import Ensemble
from bitao.model.links import RateLink, StepLink

ColumnKind = Literal["number", "boolean", "text", "date", "other"]
# The name, which no column has, under which `Table.draw` gives each row's chance of being drawn.
CHANCE = "\0chance"


class Term:
    """A double for each row, missing if any part is. Terms combine by + - * / ** and `abs`."""

    def __add__(self, other: Term | float) -> Term:
        return Operation("+", (self, other))

    def __sub__(self, other: Term | float) -> Term:
        return Operation("-", (self, other))

    def __mul__(self, other: Term | float) -> Term:
        return Operation("*", (self, other))

    def __truediv__(self, other: Term | float) -> Term:
        """Missing where the divisor is zero."""
        return Operation("/", (self, other))

    def __pow__(self, power: float) -> Term:
        return Operation("power", (self, power))

    def __abs__(self) -> Term:
        return Operation("abs", (self,))

    def floor(self) -> Term:
        return Operation("floor", (self,))

    def log(self) -> Term:
        """Missing unless the term is positive."""
        return Operation("log", (self,))


@dataclass(frozen=True)
class Operation(Term):
    operator: str
    parts: tuple[Term | float, ...]


@dataclass(frozen=True)
class Number(Term):
    """Any column as a number. NULL, NaN and text that is no number are missing, and so are the `codes`."""

    column: str
    codes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Length(Term):
    """The length of any column's text."""

    column: str


@dataclass(frozen=True)
class Encoded(Term):
    """A feature as `Schema.encode` gives it: its number, or its level's code with -1 for unseen."""

    feature: int


@dataclass(frozen=True)
class LeafNumber(Term):
    """The number of the leaf that the row reaches in one of the model's trees."""

    tree: int = 0


@dataclass(frozen=True)
class PerLeaf(Term):
    """`values[leaf]`. A scorecard's points are the sum of one of these for each tree, and its base."""

    values: tuple[float, ...]
    tree: int = 0


@dataclass(frozen=True)
class BinNumber(Term):
    """How many of the rising `edges` are at most the term: `np.searchsorted(edges, term, "right")`."""

    term: Term
    edges: tuple[float, ...]


@dataclass(frozen=True)
class Value:
    """A key: a column's own values, with text told apart byte for byte."""

    column: str


@dataclass(frozen=True)
class Month:
    """A key: a column of dates or times, as `2026-01`."""

    column: str


Key = Term | Value | Month


@dataclass(frozen=True)
class GroupTotals:
    """An entry for each combination of keys that occurs, in rising order.

    A key that is a term is doubles with NaN for missing, and any other is objects with None.
    Rows where a term is missing are left out of its sum, least and most, which are NaN if no row is left.
    """

    keys: tuple[NDArray[Any], ...]
    rows: NDArray[np.int64]
    sums: dict[str, NDArray[np.float64]]
    least: dict[str, NDArray[np.float64]]
    most: dict[str, NDArray[np.float64]]

    def take(self, cells: NDArray[Any], keys: slice = slice(None)) -> GroupTotals:
        parts = (
            {name: own[cells] for name, own in part.items()} for part in (self.sums, self.least, self.most)
        )
        return GroupTotals(tuple(key[cells] for key in self.keys[keys]), self.rows[cells], *parts)


class Table(Protocol):
    """A table that is only read. Every failure is a `BitaoError` without a password."""

    @property
    def columns(self) -> Mapping[str, ColumnKind]: ...

    def totals(
        self,
        model: Ensemble | None,
        *groupings: Sequence[Key],
        sums: Mapping[str, Term] | None = None,
        ranges: Mapping[str, Term] | None = None,
    ) -> list[GroupTotals]:
        """The cells of each grouping, in one pass where the engine can. `ranges` gives `least` and `most`."""

    def draw(
        self,
        columns: Sequence[str],
        share: float = 1.0,
        *,
        seed: int = 0,
        by: str | None = None,
        shares: Mapping[Any, float] | None = None,
    ) -> Iterator[dict[str, NDArray[Any]]]:
        """Batches of rows, each kept with the chance `shares[its value of by]`, or else `share`.

        With `by`, that chance comes too, as `CHANCE`: a driver may spell a value otherwise than its key.
        Numbers come as doubles with NaN, or as int64 where all are whole; all else as objects with None.
        """


def period_key(table: Table, column: str) -> Key:
    """A column to compare the values of. Dates count by month."""
    kinds = {name.casefold(): kind for name, kind in table.columns.items()}
    return Month(column) if kinds.get(column.casefold()) == "date" else Value(column)


def prediction_index_term(model: Ensemble) -> Term:
    """As `Ensemble.prediction_index`."""
    if model.is_single_tree:  # Its leaves are worth their own numbers, so there is nothing to add up.
        return LeafNumber()
    # A term even where there is no tree.
    start: Term = Operation("-", (float(model.base), float(model.lowest_total)))
    return sum((PerLeaf(tuple(map(float, own)), tree) for tree, own in enumerate(model.leaf_values)), start)


def prediction_term(model: Ensemble) -> Term:
    """The value that a regression predicts."""
    total = prediction_index_term(model) + float(model.lowest_total)
    if isinstance(model.link, RateLink):
        return Operation("power", (model.link.factor, total)) * model.link.at_zero
    if not isinstance(model.link, StepLink):
        return PerLeaf(tuple(model.predictions.prediction.tolist()))
    numerator, denominator = model.link.fraction
    return total * numerator / denominator
