"""GROUP BY queries around a model's own SQL, which bring back nothing but totals.

Keys with few values, such as a leaf or a bin, are the digits of one whole number. Several groupings share a
number while it stays small, and each row is counted under each number. So one pass serves them all.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.sql.dialects import Dialect
from bitao.compiler.sql.layout import BREAK, case, finished, from_query, lines, select
from bitao.data.databases.totals import GroupTotals, Key, Month, Term

_MOST_SHARED = 256
_MOST_CODES = 2**30


@dataclass(frozen=True)
class Digit:
    """A key whose values are missing, or among the `size` whole numbers from `lowest`."""

    lowest: int
    size: int


@dataclass
class Pass:
    """One query: its open keys, and its packs of digits."""

    open_keys: tuple[Key, ...]
    packs: list[dict[Key, Digit]] = field(default_factory=list)

    def add(self, digits: dict[Key, Digit]) -> int:
        """The number of a pack that holds these digits."""
        for number, pack in enumerate(self.packs):
            if _n_codes(pack | digits) <= max(_MOST_SHARED, _n_codes(pack)):
                pack |= digits
                return number
        self.packs.append(dict(digits))
        return len(self.packs) - 1

    def _places(self, number: int) -> Iterator[tuple[Key, Digit, int]]:
        """What each digit counts for. The lowest place is the pack's own number."""
        place = len(self.packs)
        for key, digit in self.packs[number].items():
            yield key, digit, place
            place *= digit.size + 1

    def query(
        self, sql: Callable[[Key], str], aggregates: "Aggregates", source: Callable[[], str], dialect: Dialect
    ) -> str:
        """`source` gives the FROM clause, once `sql` has seen every key."""
        made = {f"key_{at}": sql(key) for at, key in enumerate(self.open_keys)}
        keys = [*made, "code"]
        made |= {f"term_{at}": sql(term) for at, term in enumerate(aggregates.terms)}
        codes = [
            " + ".join(
                [str(n), *(f"COALESCE({sql(k)} + {1 - d.lowest}, 0) * {p}" for k, d, p in self._places(n))]
            )
            for n in range(len(self.packs))
        ]
        names = [f"code_{number}" for number in range(len(codes))]
        rows = from_query(select((), made | dict(zip(names, codes, strict=True)), source()), "terms")

        def grouped(code: str, rows: str) -> str:
            coded = from_query(select(made, {"code": code}, rows), "codes")
            return select(
                [*keys, "COUNT(*)", *aggregates.expressions()],
                {},
                lines(coded, f"GROUP BY {', '.join(keys)}"),
            )

        if len(codes) == 1 or dialect.totals_apart:
            return finished(f"{BREAK}UNION ALL{BREAK}".join(grouped(name, rows) for name in names))
        if dialect.spread:
            as_array = ", ".join(f"CAST({name} AS INT)" for name in names)
            return finished(grouped(dialect.spread.format(as_array), rows))
        packs = " UNION ALL ".join(f"SELECT {n} AS pack" for n in range(len(codes)))
        return finished(grouped(case(enumerate(names), None, "pack"), f"{rows} CROSS JOIN ({packs}) packs"))

    def cells(
        self, rows: Sequence[Sequence[Any]], number: int, keys: Sequence[Key], aggregates: "Aggregates"
    ) -> GroupTotals:
        """One grouping's cells, from the query's rows."""
        n_open = len(self.open_keys)
        own = [row for row in rows if int(row[n_open]) % len(self.packs) == number]
        totals = np.array([row[n_open:] for row in own], float).reshape(
            len(own), 2 + len(aggregates.expressions())
        )
        columns = {key: _column(key, [row[at] for row in own]) for at, key in enumerate(self.open_keys)}
        for key, digit, place in self._places(number):
            value = totals[:, 0] // place % (digit.size + 1)
            columns[key] = np.where(value > 0, value - 1 + digit.lowest, np.nan)
        ranks = np.array([_ranks(columns[key]) for key in keys] or [np.zeros(len(own), int)])
        order = np.lexsort(ranks[::-1])
        starts = np.flatnonzero(np.diff(ranks[:, order], prepend=-1).any(axis=0))
        counts = np.add.reduceat(totals[order, 1].astype(np.int64), starts)
        return GroupTotals(
            tuple(columns[key][order[starts]] for key in keys),
            counts,
            *aggregates.merged(totals[order, 2:], starts),
        )


class Aggregates:
    def __init__(self, sums: Mapping[str, Term], ranges: Mapping[str, Term]) -> None:
        self._asked = {"SUM": sums, "MIN": ranges, "MAX": ranges}
        self.terms = list(dict.fromkeys([*sums.values(), *ranges.values()]))

    def expressions(self) -> list[str]:
        return [
            f"{function}(term_{self.terms.index(term)})"
            for function, terms in self._asked.items()
            for term in terms.values()
        ]

    def merged(
        self, totals: NDArray[np.float64], starts: NDArray[np.intp]
    ) -> Iterator[dict[str, NDArray[np.float64]]]:
        """The sums, least and most of runs of rows."""
        columns = iter(totals.T)
        merges: tuple[Any, ...] = (_sums, np.fmin.reduceat, np.fmax.reduceat)
        for terms, merge in zip(self._asked.values(), merges, strict=True):
            yield {name: merge(next(columns), starts) for name in terms}


def planned(
    groupings: Sequence[Sequence[Key]], digit_of: Callable[[Key], Digit | None]
) -> list[tuple[Pass, int]]:
    """The pass and the pack of each grouping."""
    passes: dict[tuple[Key, ...], Pass] = {}
    plan = []
    for keys in groupings:
        digits = {key: digit for key in keys if (digit := digit_of(key))}
        if _n_codes(digits) * len(groupings) > _MOST_CODES:
            digits = {}
        open_keys = tuple(dict.fromkeys(key for key in keys if key not in digits))
        own = passes.setdefault(open_keys, Pass(open_keys))
        plan.append((own, own.add(digits)))
    return plan


def _n_codes(digits: Mapping[Key, Digit]) -> int:
    return math.prod(digit.size + 1 for digit in digits.values())


def _sums(values: NDArray[np.float64], starts: NDArray[np.intp]) -> NDArray[np.float64]:
    present = ~np.isnan(values)
    return np.where(
        np.logical_or.reduceat(present, starts), np.add.reduceat(np.where(present, values, 0), starts), np.nan
    )


def _column(key: Key, values: list[Any]) -> NDArray[Any]:
    if isinstance(key, Term):
        return np.array(values, float)
    if isinstance(key, Month):
        values = [value and re.sub(r"^(\d{4}-\d\d)-.*", r"\1", str(value)) for value in values]
    # MySQL gives exact text as bytes.
    plain = (v.decode(errors="replace") if isinstance(v, bytes) else v if v == v else None for v in values)
    return np.fromiter(plain, object, len(values))


def _ranks(column: NDArray[Any]) -> NDArray[np.intp]:
    """Each value's place in rising order, with missing last. SQLite mixes numbers and text in one column."""
    if column.dtype != object:
        return np.unique(column, return_inverse=True)[1]
    ordered = sorted(set(column), key=lambda value: (value is None, isinstance(value, str), value))
    return np.fromiter(map({value: at for at, value in enumerate(ordered)}.get, column), np.intp, len(column))
