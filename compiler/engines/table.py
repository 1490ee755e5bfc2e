"""A table that stays in its database: `bitao.data.databases.totals.Table`, answered in SQL."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.engines.base import Database
from bitao.compiler.engines.databases import DuckDb, connect
from bitao.compiler.engines.url import DatabaseUrl
from bitao.compiler.program import Program
from bitao.compiler.sql.columns import name_parts, quoted
from bitao.compiler.sql.layout import case, finished, lines, select
from bitao.compiler.sql.query import from_clause
from bitao.compiler.sql.terms import Misread, Terms, Unknown
from bitao.compiler.sql.totals import Aggregates, Pass, planned
from bitao.compiler.sql.trees import Expressions
from bitao.data.databases.totals import (
    CHANCE,
    BinNumber,
    ColumnKind,
    Encoded,
    GroupTotals,
    Key,
    LeafNumber,
    Operation,
    PerLeaf,
    Term,
)
from bitao.data.files.formats.header import Names
from bitao.errors import BitaoError, BitaoWarning, DataError, suggest
from bitao.formatting import counted, shown, shown_list
from bitao.model.levels import means_missing
from bitao.model.schema import Feature, Schema

# The first pattern that is found in the name of a column's type.
_KINDS: dict[str, ColumnKind] = {
    r"^(array|map|struct|tuple|interval|point|json)|\[\d*\]$": "other",
    r"char|text|string|enum|clob|^set": "text",
    r"bool": "boolean",
    r"date|timestamp": "date",
    r"int|float|double|real|decimal|numeric|^bit|^year": "number",
}
# A column of names or notes has a spelling for every row. Those beyond the commonest stay unseen.
_MOST_SPELLINGS = 10_000
# Of groupings, sums and ranges in one query. Engines limit a query's columns, and the parts of a UNION.
_MOST_AT_ONCE = 250


@contextmanager
def open_table(database: Any, name: str | Sequence[str]) -> Iterator["SqlTable"]:
    """A table or view, to read only. `database` is a URL, or an open connection to DuckDB."""
    if not isinstance(database, str):
        yield SqlTable(DuckDb.around(database), name)
        return
    url = DatabaseUrl.parse(database)
    with closing(connect(url.engine, url)) as opened:
        yield SqlTable(opened, name)


class SqlTable:
    def __init__(self, database: Database, name: str | Sequence[str]) -> None:
        self._database, self._parts = database, name_parts(name)
        self._title = ".".join(self._parts)
        with self._reading():
            database.only_read()
            types = database.column_types(self._parts)
        self._dialect, self._types = database.dialect, types
        self._names = Names(tuple(types), f"the table {self._title}")
        if not types:
            raise BitaoError(f"There is no table {self._title} in {database.place}.")
        self.columns: dict[str, ColumnKind] = {
            column: next((kind for pattern, kind in _KINDS.items() if re.search(pattern, own, re.I)), "other")
            for column, own in types.items()
        }
        # Each feature whose column has been looked through, with the column's spellings added to its own.
        self._respelled: dict[Feature, Feature] = {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except BitaoError:
            raise
        except Exception as error:  # Drivers share no base class.
            said = self._database.message(error)
            raise BitaoError(f"Cannot read {self._title} in {self._database.place}: {said}") from None

    def _own_name(self, name: str) -> str:
        """As in a file, a name matches whatever its case or spacing."""
        if name in self.columns:
            return name
        if (position := self._names.find(name)) is None:
            raise DataError(f"The table {self._title} has no column {name!r}.{suggest(name, self.columns)}")
        return self._names.names[position]

    def _find(self, name: str) -> tuple[str, ColumnKind]:
        own = self._own_name(name)
        column = f"source.{quoted(self._dialect, own)}"
        return self._database.column(column, self._types[own]), self.columns[own]

    def totals(
        self,
        model: Any,
        *groupings: Sequence[Key],
        sums: Mapping[str, Term] | None = None,
        ranges: Mapping[str, Term] | None = None,
    ) -> list[GroupTotals]:
        program = None if model is None else Program(model)
        parts = zip_longest(
            _in_parts([*(sums or {}).items()]), _in_parts([*(ranges or {}).items()]), fillvalue=()
        )
        asked = [Aggregates(dict(added), dict(ranged)) for added, ranged in parts] or [Aggregates({}, {})]
        found: list[GroupTotals] = []
        for some in _in_parts(groupings):
            passes = [self._totals(program, some, aggregates) for aggregates in asked]
            found += map(_side_by_side, zip(*passes, strict=True))
        return found

    def _totals(
        self, program: Program | None, groupings: Sequence[Sequence[Key]], aggregates: Aggregates
    ) -> list[GroupTotals]:
        if program is None:
            return self._cells(None, groupings, aggregates)
        read = {
            f
            for key in (*(k for keys in groupings for k in keys), *aggregates.terms)
            for f in _features(key, program)
        }
        doubted = tuple(
            f
            for f in sorted(read)
            if program.schema[f] not in self._respelled and self._may_be_text(program.schema[f])
        )
        if not doubted:
            return self._cells(program, groupings, aggregates)
        # Most tables are spelled as the model knows, so the same pass says whether this one is.
        terms = Terms(program, self._dialect, self._find)
        beside = [key for key in groupings[0] if not terms.digit(key)]
        *cells, misread = self._cells(program, [*groupings, [*beside, Misread(doubted)]], aggregates)
        schema = program.model.schema
        for index in doubted:
            self._respelled[schema[index]] = (
                self._with_spellings(program, index) if misread.keys[-1].any() else schema[index]
            )
        is_same = all(self._respelled[schema[index]] == schema[index] for index in doubted)
        return cells if is_same else self._cells(program, groupings, aggregates)

    def _may_be_text(self, feature: Feature) -> bool:
        return self._find(feature.name)[1] == "text" or self._database.mixes_types

    def _cells(
        self, program: Program | None, groupings: Sequence[Sequence[Key]], aggregates: Aggregates
    ) -> list[GroupTotals]:
        if program:
            program.schema = Schema(
                tuple(self._respelled.get(feature, feature) for feature in program.model.schema)
            )
        plan = planned(groupings, Terms(program, self._dialect, self._find).digit)
        rows = {
            at: self._run(own, program, aggregates) for at, own in {id(own): own for own, _ in plan}.items()
        }
        return [
            own.cells(rows[id(own)], pack, keys, aggregates)
            for (own, pack), keys in zip(plan, groupings, strict=True)
        ]

    def _run(self, own: Pass, program: Program | None, aggregates: Aggregates) -> Sequence[Sequence[Any]]:
        terms, table = Terms(program, self._dialect, self._find), from_clause(self._dialect, self._parts)
        return self._rows(own.query(terms, aggregates, lambda: terms.source(table), self._dialect))

    def _rows(self, query: str) -> Sequence[Sequence[Any]]:
        with self._reading():
            return self._database.execute(query + self._dialect.ending)[1]

    def _with_spellings(self, program: Program, index: int) -> Feature:
        """The feature, knowing those of the column's spellings that Python would normalise."""
        feature, terms = program.schema[index], Terms(program, self._dialect, self._find)
        texts = select(
            (), {"spelling": terms(Unknown(index))}, terms.source(from_clause(self._dialect, self._parts))
        )
        query = f"SELECT spelling, COUNT(*) FROM ({texts}) texts GROUP BY 1 ORDER BY 2 DESC, 1"
        spellings = [list(own) for own in feature.spellings or [()] * len(feature.levels or ())]
        missing, rows = list[str](), Counter[str]()
        for found, count in self._rows(finished(f"{query} LIMIT {_MOST_SPELLINGS}")):
            text = found.decode(errors="replace") if isinstance(found, bytes) else found
            if text is None or (feature.is_numeric and _is_missing(feature, text)):
                continue
            if feature.is_numeric:
                raise DataError(
                    f"Column {feature.name!r} of {self._title} holds {shown(str(text))}, which the database "
                    "cannot read as a number. Make it a number in a view."
                )
            if (code := feature.codes.get(feature.normalise(text))) is not None:
                (missing if math.isnan(code) else spellings[int(code)]).append(text)
                rows[text] = int(count)
        if not rows:
            return feature
        warnings.warn(
            f"Column {shown(feature.name)}: corrected the spelling in {counted(rows.total(), 'row')} "
            f"({shown_list(rows)}). Exports correct only ASCII case and outer spaces.",
            BitaoWarning,
            stacklevel=3,
        )
        return replace(
            feature, spellings=tuple(map(tuple, spellings)), missing_texts=(*feature.missing_texts, *missing)
        )

    def draw(
        self,
        columns: Sequence[str],
        share: float = 1.0,
        *,
        seed: int = 0,
        by: str | None = None,
        shares: Mapping[Any, float] | None = None,
    ) -> Iterator[dict[str, NDArray[Any]]]:
        dialect, names = self._dialect, [self._own_name(name) for name in columns]
        kinds = {name: self.columns[own] for name, own in zip(columns, names, strict=True)}
        fetched = {
            f"column_{at}": self._database.fetched(self._find(own)[0], self._types[own], self.columns[own])
            for at, own in enumerate(names)
        }
        whens = [
            (self._has(by, value), dialect.double(float(own))) for value, own in (shares or {}).items() if by
        ]
        chance = case(whens, dialect.double(float(share)))
        if by:
            kinds[CHANCE], fetched["chance"] = "number", chance
        with self._reading():
            kept = f"{self._database.lots(seed % 2**31)} < {chance}"
            query = select((), fetched, lines(from_clause(dialect, self._parts), kept))
            for batch in self._database.batches(finished(query)):
                yield {name: _typed(values, kinds[name]) for name, values in zip(kinds, batch, strict=True)}

    def _has(self, name: str, value: Any) -> str:
        """The test for one of the values that `Value(name)` gives."""
        column = Terms(None, self._dialect, self._find).value(name)
        value = (
            value.item()
            if isinstance(value, np.generic)
            else float(value)
            if isinstance(value, Decimal)
            else value
        )
        if value is None:
            return f"{column} IS NULL"
        return f"{column} = {Expressions(self._dialect, Schema(()), {}).constant(value)}"


def _in_parts(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[at : at + _MOST_AT_ONCE] for at in range(0, len(items), _MOST_AT_ONCE)]


def _side_by_side(passes: Sequence[GroupTotals]) -> GroupTotals:
    """One grouping's cells, with the sums and ranges of every pass."""
    first = passes[0]
    if any(len(own.rows) != len(first.rows) for own in passes):
        raise DataError("The table changed while it was being read.")
    sums, least, most = (
        {name: values for own in passes for name, values in getattr(own, part).items()}
        for part in ("sums", "least", "most")
    )
    return GroupTotals(first.keys, first.rows, sums, least, most)


def _features(term: object, program: Program) -> Iterator[int]:
    """The features that a term or a key reads."""
    if isinstance(term, Encoded):
        yield term.feature
    elif isinstance(term, LeafNumber | PerLeaf):
        yield from program.trees[term.tree].used_features
    for part in (
        term.parts if isinstance(term, Operation) else [term.term] if isinstance(term, BinNumber) else ()
    ):
        yield from _features(part, program)


def _is_missing(feature: Feature, value: Any) -> bool:
    try:
        return means_missing(str(value)) or math.isnan(feature.encode_value(value))
    except DataError:
        return False


def _typed(values: Any, kind: ColumnKind) -> NDArray[Any]:
    if kind == "number" and isinstance(values, np.ndarray) and values.dtype != object:
        is_whole = values.dtype.kind == "i" and not np.ma.is_masked(values)
        return np.asarray(values, np.int64) if is_whole else np.ma.filled(values.astype(float), np.nan)
    objects = np.fromiter(values.tolist() if isinstance(values, np.ndarray) else values, object, len(values))
    types = set(map(type, objects))
    if kind != "number" or not types <= {int, float, Decimal, type(None)}:
        return objects
    return objects.astype(np.int64 if types == {int} and np.abs(objects).max() < 2**63 else float)
