"""A database's table of counts, seen as the rows that it stands for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.totals import CHANCE, BinNumber, ColumnKind, GroupTotals, Key, Number, Table, Term
from bitao.errors import DataError
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble

# Doubles hold every whole number up to this.
_MOST_ROWS = 2**53
# The name of the sum of the counts, which no caller's sum has.
_ROWS = ""


class CountedTable:
    """A `Table` that has each row of another as many times as its `count` says, and not that column."""

    def __init__(self, table: Table, count: str) -> None:
        self._table, self._name, self._count = table, count, Number(count)
        self.columns: Mapping[str, ColumnKind] = {
            name: kind for name, kind in table.columns.items() if name.casefold() != count.casefold()
        }
        fraction = BinNumber(self._count - self._count.floor(), (1e-300,))
        (found,) = table.totals(None, [BinNumber(self._count, (0.0,)), fraction], sums={_ROWS: self._count})
        if n_rows := int(found.rows[(found.keys[0] != 1) | (found.keys[1] != 0)].sum()):
            raise DataError(
                f"The table has {counted(n_rows, 'row')} whose {count!r} is not a whole number from 0."
            )
        if not 0 < found.sums[_ROWS].sum() < _MOST_ROWS:
            raise DataError(f"The counts in {count!r} must add up to between 1 and {_MOST_ROWS:,}.")

    def totals(
        self,
        model: Ensemble | None,
        *groupings: Sequence[Key],
        sums: Mapping[str, Term] | None = None,
        ranges: Mapping[str, Term] | None = None,
    ) -> list[GroupTotals]:
        count = self._count
        # This is missing where the count is zero, which keeps those rows out of the ranges.
        one = count / count
        found = self._table.totals(
            model,
            *groupings,
            sums={name: term * count for name, term in (sums or {}).items()} | {_ROWS: count},
            ranges={name: term * one for name, term in (ranges or {}).items()},
        )
        return [_written_out(cells.take(cells.sums[_ROWS] > 0)) for cells in found]

    def draw(
        self,
        columns: Sequence[str],
        share: float = 1.0,
        *,
        seed: int = 0,
        by: str | None = None,
        shares: Mapping[Any, float] | None = None,
    ) -> Iterator[dict[str, NDArray[Any]]]:
        rng = np.random.default_rng(seed)
        for batch in self._table.draw(list(dict.fromkeys([*columns, self._name, by or self._name]))):
            counts, chance = batch[self._name].astype(np.float64).astype(np.int64), np.array(share)
            if by and shares:
                chance = np.array([shares.get(value, share) for value in batch[by].tolist()])
            rows = np.repeat(np.arange(len(counts)), rng.binomial(counts, chance))
            drawn = {name: batch[name][rows] for name in columns}
            yield drawn | {CHANCE: np.broadcast_to(chance, len(counts))[rows]} if by else drawn


def _written_out(cells: GroupTotals) -> GroupTotals:
    sums = dict(cells.sums)
    rows = np.rint(sums.pop(_ROWS)).astype(np.int64)
    return GroupTotals(cells.keys, rows, sums, cells.least, cells.most)
