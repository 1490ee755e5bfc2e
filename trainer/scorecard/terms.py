"""What could become a characteristic: a column, a ratio or a pair, with its rows sorted into fine cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bitao.model import bin_trees
from bitao.model.bin_trees import Branch, chain
from bitao.model.schema import Schema
from bitao.model.splits import Line, Node
from bitao.model.tree import Tree
from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.cuts import awkwardness, even_cuts, sharp_cuts
from bitao.trainer.scorecard.design import Codes, sums_by
from bitao.trainer.tuning import scorecard as tuning


class CardTerm:
    """Its cells are `n_runs` runs of `n_cells`, each binned by itself; then special codes; then missing."""

    features: tuple[int, ...]
    # Each row's cell.
    codes: Codes
    n_cells: int
    n_runs = 1
    n_special = 0
    # A typical value for each cell of a run, or None where they are in no order.
    positions: Reals | None
    # 1 if the risk may only rise along a run, and -1 if it may only fall.
    direction: int

    @property
    def n_ordinary(self) -> int:
        return self.n_runs * self.n_cells

    @property
    def size(self) -> int:
        return self.n_ordinary + self.n_special + 1

    @cached_property
    def cut_costs(self) -> Reals:
        """What a boundary after each cell of a run costs, in bins."""
        return np.ones(self.n_cells - 1)

    def sharpened(self, gradient: Reals, curvature: Reals) -> Self:
        """With more cells, where the residuals jump inside one."""
        return self

    def splits(self, bins: Codes, values: Reals) -> list[Node]:
        """The `chain` that gives each cell of a run its bin. `values` are the bins', from neutral."""
        raise NotImplementedError

    def tree(self, bins: Sequence[Codes], values: Sequence[Reals]) -> Tree:
        """Given the bins of each run."""
        return bin_trees.with_missing_bin(self.features, self._present(bins, values))

    def _present(self, bins: Sequence[Codes], values: Sequence[Reals]) -> Branch:
        return chain(self.splits(bins[0], values[0]))


@dataclass(frozen=True, eq=False)
class Amounts(CardTerm):
    """A number, cut at short decimals."""

    features: tuple[int, ...]
    direction: int
    schema: Schema
    # The distinct ordinary values and their weights. Each row's place is among these, or past them.
    values: Reals
    weight: Reals
    place: Codes
    cuts: Reals

    @classmethod
    def of(cls, x: Reals, weight: Reals, n_cells: int, special: Sequence[float] = (), **fields: Any) -> Self:
        is_ordinary = ~np.isnan(x) & ~np.isin(x, special)
        values, inverse = np.unique(x[is_ordinary], return_inverse=True)
        place = np.full(len(x), len(values) + len(special))
        place[is_ordinary] = inverse
        for index, code in enumerate(sorted(special)):
            place[x == code] = len(values) + index
        weights = sums_by(inverse, weight[is_ordinary])
        found = cls(values=values, weight=weights, place=place, cuts=np.empty(0), **fields)
        return found._with_cuts(even_cuts(values, weights, n_cells))

    def __post_init__(self) -> None:
        n_cells, n_special = len(self.cuts) + 1, len(self._special)
        vars(self).update(n_cells=n_cells, n_special=n_special)

    @property
    def _special(self) -> tuple[float, ...]:
        return self.schema[self.features[0]].special_numbers

    @cached_property
    def _cell_of_value(self) -> Codes:
        return np.searchsorted(self.cuts, self.values, "right")

    @cached_property
    def codes(self) -> Codes:  # type: ignore[override]
        return np.append(self._cell_of_value, range(self.n_cells, self.size)).take(self.place)

    @cached_property
    def positions(self) -> Reals:  # type: ignore[override]
        """Each cell's median, over the largest of them."""
        if not len(self.values):
            return np.zeros(1)
        weight = np.bincount(self._cell_of_value, self.weight, self.n_cells)
        middles = np.searchsorted(self.weight.cumsum(), weight.cumsum() - weight / 2)
        medians = self.values[middles.clip(max=len(self.values) - 1)]
        return medians / (np.abs(medians).max() or 1)

    @property
    def typical(self) -> float:
        return float(self.values[np.searchsorted(self.weight.cumsum(), self.weight.sum() / 2)])

    @cached_property
    def cut_costs(self) -> Reals:
        return 1 + tuning.DIGIT_COST * awkwardness(self.cuts.tolist()).clip(max=3)

    def sharpened(self, gradient: Reals, curvature: Reals) -> Self:
        if len(self.values) <= self.n_cells:
            return self
        sums = (sums_by(self.place, part)[: len(self.values)] for part in (gradient, curvature))
        more = sharp_cuts(self.values, self.cuts, *sums)
        return self._with_cuts(np.append(self.cuts, more)) if len(more) else self

    def _with_cuts(self, cuts: Reals) -> Self:
        """A cut on a special code moves up to the next value. No two may part the same rows."""
        above = np.searchsorted(self.values, cuts)
        cuts = np.where(np.isin(cuts, self._special), self.values[above], cuts)
        return replace(self, cuts=cuts[np.unique(above, return_index=True)[1]])

    def boundaries(self, bins: Codes) -> list[float]:
        return self.cuts[np.flatnonzero(np.diff(bins))].tolist()

    def splits(self, bins: Codes, values: Reals) -> list[Node]:
        return [Line(self.features[0], threshold=cut) for cut in self.boundaries(bins)]

    def _present(self, bins: Sequence[Codes], values: Sequence[Reals]) -> Branch:
        return bin_trees.ranges(self.schema, self.features[0], self.boundaries(bins[0]))


@dataclass(frozen=True, eq=False)
class Ratio(Amounts):
    """The first feature over the second. `largest` has the size of each one's values."""

    largest: tuple[float, float]

    def _with_cuts(self, cuts: Reals) -> Self:
        return super()._with_cuts(cuts[(cuts > 1e-100) & (cuts < 1e100)])

    def _present(self, bins: Sequence[Codes], values: Sequence[Reals]) -> Branch:
        above, below = self.features
        return bin_trees.ratio_ranges(above, below, self.boundaries(bins[0]), self.largest)


@dataclass(frozen=True, eq=False)
class Categories(CardTerm):
    """Levels. Those with too few rows for a cell share the last; in an order, they join the one before."""

    features: tuple[int, ...]
    direction: int
    codes: Codes
    n_cells: int
    positions: Reals | None
    cell_of_level: Codes

    @classmethod
    def of(cls, x: Reals, weight: Reals, schema: Schema, feature: int, direction: int) -> Self:
        n_levels = len(schema[feature].levels or ())
        levels = np.where(x >= 0, x, n_levels).astype(np.intp)
        weights = np.bincount(levels, weight, n_levels + 1)[:-1]
        if schema[feature].ordered:
            cells = ((weights > 0).cumsum() - 1).clip(0)
        else:
            commonest = np.argsort(-weights, kind="stable")[: tuning.MOST_LEVELS]
            own = np.sort(commonest[weights[commonest] >= tuning.LEAST_LEVEL_ROWS])
            cells = np.full(n_levels, len(own))
            cells[own] = range(len(own))
        n_cells = int(cells.max(initial=0)) + 1
        positions = np.arange(float(n_cells)) if schema[feature].ordered else None
        return cls((feature,), direction, np.append(cells, n_cells).take(levels), n_cells, positions, cells)

    def splits(self, bins: Codes, values: Reals) -> list[Node]:
        """A level that training never saw goes with the bin that is nearest to neutral."""
        groups = [np.flatnonzero(bins[self.cell_of_level] == place) for place in range(len(values))]
        return bin_trees.level_groups(self.features[0], groups, int(np.abs(values).argmin()))


class Pair(CardTerm):
    """One column, binned apart within each of a few groups of another."""

    def __init__(self, outer: CardTerm, groups: Codes, group_values: Reals, inner: CardTerm) -> None:
        self._outer_splits, self._inner = outer.splits(groups, group_values), inner
        self.features, self.n_runs = outer.features + inner.features, len(group_values)
        self.n_cells, self.positions, self.direction = inner.n_cells, inner.positions, inner.direction
        is_missing: NDArray[np.bool_] = (outer.codes == outer.n_cells) | (inner.codes == inner.n_cells)
        cells = np.append(groups, 0).take(outer.codes) * inner.n_cells + inner.codes
        self.codes = np.where(is_missing, self.n_ordinary, cells)

    @cached_property
    def cut_costs(self) -> Reals:
        return self._inner.cut_costs

    def _present(self, bins: Sequence[Codes], values: Sequence[Reals]) -> Branch:
        runs = [chain(self._inner.splits(*run)) for run in zip(bins, values, strict=True)]
        return chain(self._outer_splits, runs)


@dataclass(frozen=True, eq=False)
class TermMaker:
    """Makes the terms of some encoded rows."""

    encoded: Reals
    weight: Reals
    schema: Schema
    directions: dict[int, int]

    @cached_property
    def _n_cells(self) -> int:
        return int(np.clip(self.weight.sum() // tuning.ROWS_PER_CELL, *tuning.CELLS))

    def column(self, feature: int) -> CardTerm:
        x, way, own = self.encoded[:, feature].copy(), self.directions.get(feature, 0), self.schema[feature]
        if not own.is_numeric:
            return Categories.of(x, self.weight, self.schema, feature, way)
        fields = {"features": (feature,), "direction": way, "schema": self.schema}
        return Amounts.of(x, self.weight, self._n_cells, own.special_numbers, **fields)

    def can_divide(self, above: int, below: int) -> bool:
        """Not with special codes, nor where the two directions ask opposite things of the ratio."""
        ways = {self.directions.get(above, 0), -self.directions.get(below, 0)}
        return ways != {1, -1} and not (
            self.schema[above].special_numbers or self.schema[below].special_numbers
        )

    def ratio(self, above: int, below: int) -> Ratio:
        """As in the model, which multiplies, a row whose denominator is not positive is past every cut."""
        top, bottom = self.encoded[:, above], self.encoded[:, below]
        with np.errstate(all="ignore"):
            x = np.where(bottom > 0, top / bottom, np.where(top < 0, -1e200, 1e200) + 0 * top * bottom)
        largest = tuple(float(np.nanmax(np.abs(part), initial=0)) for part in (top, bottom))
        way = self.directions.get(above, 0) or -self.directions.get(below, 0)
        fields: dict[str, Any] = {"features": (above, below), "direction": way, "schema": self.schema}
        # Rounded, since 0.3 / 0.1 must not fall short of 3.
        exact = np.round(x.clip(-1e200, 1e200), 12)
        return Ratio.of(exact, self.weight, self._n_cells, largest=largest, **fields)
