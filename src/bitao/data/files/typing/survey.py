"""What the text columns of a file hold, and which decimal mark their numbers have."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from bitao.data.files.formats.cells import Cells
from bitao.data.files.typing.numbers import (
    CODE,
    CURRENCY,
    NUMBER,
    literal,
    matches_sql,
    narrow_sql,
    value_sql,
)
from bitao.data.files.typing.spellings import means_no_number
from bitao.errors import DataError, Option
from bitao.formatting import shown
from bitao.model.levels import TRUTH_VALUES, fold

# More distinct words than this cannot be a numeric column's few spellings of a missing value.
MAX_WORDS = 100
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Word:
    """A cell's text that is not a number."""

    text: str
    rows: int
    first_id: int


@dataclass
class Survey:
    """One column that is held as text. A `first_` entry is a row's id, or None if there is no such cell."""

    position: int
    present: int
    numbers: int
    # Numbers that can be read with one decimal mark only, and those like 1,234 that have two readings.
    first_only: dict[str, int | None]
    first_doubtful: dict[str, int | None]
    first_code: int | None
    first_dressed: int | None
    # In order of first appearance, up to MAX_WORDS.
    words: list[Word] = field(default_factory=list)

    def missing_words(self, declared: Collection[str] = ()) -> list[Word]:
        """The words that stand for a missing value, if this is a column of numbers."""
        folded = set(map(fold, declared))
        return [word for word in self.words if means_no_number(word.text) or fold(word.text) in folded]

    def strays(self, declared: Collection[str] = ()) -> list[Word]:
        missing = self.missing_words(declared)
        return [word for word in self.words if word not in missing]


def survey(cells: Cells, positions: Collection[int]) -> dict[int, Survey]:
    return {position: _survey(cells, position) for position in positions if position not in cells.numeric}


def _survey(cells: Cells, position: int) -> Survey:
    # Each distinct text is looked at once.
    distinct = (
        f"SELECT c{position} AS text, count(*) AS n, min(rowid) AS id FROM cells "
        f"WHERE c{position} IS NOT NULL GROUP BY text"
    )
    point, comma = (matches_sql("t", NUMBER[mark]) for mark in ".,")
    judged = (
        f"SELECT *, {point} AS p, {comma} AS c FROM (SELECT *, {narrow_sql('text')} AS t FROM ({distinct}))"
    )
    conditions = (
        "p AND NOT c",
        "c AND NOT p",
        "p AND c AND contains(t, '.')",
        "p AND c AND contains(t, ',')",
        matches_sql("t", CODE),
        f"(p OR c) AND regexp_matches(t, {literal(f'%|{CURRENCY}')})",
    )
    select = ", ".join(f"min(id) FILTER ({condition})" for condition in conditions)
    present, numbers, *ids, words = cells.query(
        f"SELECT coalesce(sum(n), 0), coalesce(sum(n) FILTER (p OR c), 0), {select}, "
        f"arg_min((text, n, id), id, {MAX_WORDS}) FILTER (NOT (p OR c)) FROM ({judged})"
    )[0]
    only, doubtful = {".": ids[0], ",": ids[1]}, {".": ids[2], ",": ids[3]}
    return Survey(position, present, numbers, only, doubtful, ids[4], ids[5], [Word(*w) for w in words or ()])


def missing_spellings(
    cells: Cells, surveys: Mapping[int, Survey], position: int, declared: Collection[str] = ()
) -> list[str]:
    """The words that stood for a missing value in a column of numbers."""
    words = cells.numeric.get(position)
    if words is None:
        words = tuple(word.text for word in surveys[position].missing_words(declared))
    return sorted({word.strip() for word in words} - {""})


def numbers_sql(cells: Cells, surveys: Mapping[int, Survey], positions: Collection[int]) -> dict[int, str]:
    """For columns of numbers, the SQL that gives their values. Any word but true and false is missing."""
    surveyed = [surveys[position] for position in positions if position not in cells.numeric]
    written = [one for one in surveyed if one.position not in cells.stored_as_numbers]
    shown_marks = {mark for one in written for mark, first in one.first_only.items() if first is not None}
    shown_marks |= cells.marks_shown
    sql = {position: f"c{position}" for position in positions}
    for one in surveyed:
        mark, cell = _decimal_mark(cells, one, shown_marks), f"c{one.position}"
        value = value_sql(cell, mark)
        if one.first_dressed is not None:
            _refuse_mixed_units(cells, one, value)
        words = "".join(
            f"WHEN {cell} = {literal(word.text)} THEN {TRUTH_VALUES.get(fold(word.text), 'NULL')} "
            for word in one.words
        )
        sql[one.position] = f"CAST(CASE {words}ELSE {value} END AS DOUBLE)" if words else value
    return sql


def _decimal_mark(cells: Cells, column: Survey, shown_marks: set[str]) -> str:
    """The user's word settles it; then the column's own numbers; then the rest of the file."""

    def quote(row_id: int | None) -> str:
        assert row_id is not None
        return f"{shown(cells.cell(column.position, row_id))} in row {cells.number(row_id)}"

    name, given = shown(cells.names.label(column.position)), cells.options.decimal_mark
    only = {mark: first for mark, first in column.first_only.items() if first is not None}
    if given is not None and cells.native_type(column.position) not in (None, "VARCHAR"):
        return "."  # Parquet's own numbers, carried as text.
    if given is not None:
        other = "," if given == "." else "."
        if other in only:
            raise DataError(
                f"Column {name} has {quote(only[other])}, which does not fit ", _decimal(given), "."
            )
        return given
    doubtful = {mark: first for mark, first in column.first_doubtful.items() if first is not None}
    is_stored = column.position in cells.stored_as_numbers
    if is_stored and "." in doubtful:
        only.setdefault(".", doubtful.pop("."))
    if len(only) == 2:
        advice = ["Pass ", _decimal(","), " if the comma is one."] if is_stored else ["Use one of them."]
        raise DataError(
            f"Column {name} mixes decimal marks: {quote(only['.'])}, {quote(only[','])}. ", *advice
        )
    if only or not doubtful:
        return next(iter(only), ".")
    if len(shown_marks) == 1:
        (mark,) = shown_marks
        for grouping in doubtful.keys() - {mark}:
            cells.notices.append(
                f"Column {name}: took the {_MARK_NAMES[grouping]} of {quote(doubtful[grouping])} to mark "
                f"thousands, since other columns have a decimal {_MARK_NAMES[mark]}."
            )
        return mark
    if not shown_marks and cells.presumes_point and "," not in doubtful:
        return "."
    mark = "," if "," in doubtful else "."
    if doubtful.keys() == {","} and {"$", "£"} & set(cells.cell(column.position, doubtful[","])):
        return "."  # Nobody means $1,234 as a dollar and a bit.
    raise DataError(
        f"Column {name} has {quote(doubtful[mark])}, which can be read in two ways. Pass ",
        _decimal("," if mark == "." else "."),
        f" if the {_MARK_NAMES[mark]} marks thousands, or ",
        _decimal(mark),
        " if it is the decimal mark.",
    )


def _decimal(mark: str) -> Option:
    return Option("decimal", _MARK_NAMES[mark])


def _refuse_mixed_units(cells: Cells, column: Survey, value: str) -> None:
    """Dollars beside euros, or 12 beside 12%, are not on one scale."""
    cell = f"c{column.position}"
    sign = f"regexp_extract({narrow_sql(cell)}, {literal(f'%|{CURRENCY}')})"
    first_with = dict(cells.query(f"SELECT {sign} AS s, min(rowid) FROM cells WHERE {sign} <> '' GROUP BY s"))
    for word in column.words:
        first_with = {sign: first for sign, first in first_with.items() if first != word.first_id}
    if "%" in first_with:
        (bare,) = cells.query(f"SELECT min(rowid) FROM cells WHERE {sign} = '' AND abs({value}) > 1")[0]
        first_with |= {} if bare is None or not _is_number(column, bare) else {"": bare}
    if len(first_with) > 1:
        one, other = (
            f"{shown(cells.cell(column.position, first))} in row {cells.number(first)}"
            for first in sorted(first_with.values())[:2]
        )
        name = shown(cells.names.label(column.position))
        raise DataError(f"Column {name} mixes units: {one}, {other}. Put all of it in one unit.")


def _is_number(column: Survey, row_id: int) -> bool:
    return all(word.first_id != row_id for word in column.words)


def refuse_word(cells: Cells, position: int, word: Word, *advice: str | Option) -> NoReturn:
    """Name the row where a column of numbers holds a word."""
    number = int(cells.number(word.first_id))
    place = f"Column {shown(cells.names.label(position))}, row {number}"
    if fold(word.text).lstrip("+-") in ("inf", "infinity", "∞"):
        raise DataError(f"{place}: infinity is not a usable value.")
    may_be_header = number == 1 and word.rows == 1 and cells.n_rows > 1
    units = (" If that row holds units or more of the header, pass ", Option("skip_row", 1), ".")
    skip = units if may_be_header else ()
    raise DataError(f"{place}: expected a number, got the text {shown(word.text)}.", *skip, *advice)
