"""The cells of delimited text, and the rows in it that are not data."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import IntEnum
from itertools import compress, takewhile
from pathlib import Path
from typing import NoReturn

import duckdb
import numpy as np

from bitao.data.files.formats.body import END, MAX_LINE, body_in_place, copy_body, head_lines
from bitao.data.files.formats.captions import captions
from bitao.data.files.formats.cells import Cells, path_sql
from bitao.data.files.formats.header import (
    SEARCHED_ROWS,
    Header,
    column_names,
    find_header,
    rows_above_notice,
)
from bitao.data.files.formats.source import open_text
from bitao.data.files.formats.workbook import Worksheet
from bitao.data.files.options import ReadOptions
from bitao.data.files.typing.numbers import literal
from bitao.data.files.typing.sampling import guess
from bitao.errors import DataError, Message, Option
from bitao.formatting import counted, shown

_SAMPLE_ROWS, _CAPTION_CELLS = 200, 4
# More faulty rows than this are a habit of the file, not slips to be skipped one by one.
_FEW_ROWS, _LONGEST_FOOTER = 3, 20
# What DuckDB raises for the text of a file, as opposed to the disk, the memory or a signal.
_FAULTS = (duckdb.Error, duckdb.InvalidInputException, duckdb.ConversionException)
_IS_TOTAL = re.compile(
    r"(?i)\s*(?:(?:grand |sub-? ?)?totals?(?:[ :(].*)?|.* total|sum|average|mean|summe|gesamt(?:summe)?"
    r"|totale|totaal|suma|итого|合計|合计|总计|합계):?\s*"
).fullmatch


class Shape(IntEnum):
    DATA = 0
    EMPTY = 1  # Or the fence that closes a table copied from Markdown.
    HEADER = 2  # Files that were joined end to end repeat it.
    OPEN_QUOTE = 3
    SHORT = 4
    LONG = 5
    NOTE = 6


class DelimitedCells(Cells):
    def __init__(
        self,
        path: Path,
        expected: Collection[str],
        source: str,
        options: ReadOptions,
        scratch: Path,
        sheet: Worksheet | None = None,
    ) -> None:
        self._sheet = sheet
        encoding, delimiter = ("utf-8", ",") if sheet else (options.encoding, options.delimiter_character)
        in_place = body_in_place(path, source) if encoding is None else None
        with open_text(path, "ascii" if in_place else encoding) as text:
            try:
                lines = head_lines(text, source, (options.header_row or SEARCHED_ROWS) + _SAMPLE_ROWS)
                self._header = header = find_header(lines, expected, source, options, delimiter)
                self._body = (in_place if header.n_lines == 1 else None) or copy_body(
                    lines, header.n_lines, text, scratch / "body.csv", source
                )
            except UnicodeError:
                raise DataError(
                    f"Cannot read {source} as {text.encoding}. Name its encoding with ",
                    Option("encoding"),
                    ", such as cp1251 or shift_jis, or save it as UTF-8.",
                ) from None
        super().__init__(column_names(header.cells, source, options), options, scratch)
        self.n_ids, self.n_bytes, self.width = self._body.n_lines, self._body.n_bytes, header.width
        self.presumes_point = header.delimiter == "," and sheet is None
        if sheet is not None:
            self.stored_as_numbers, self.notices = sheet.with_fractions, sheet.notices
        if header.rows_above and options.header_row is None:
            self.notices.append(rows_above_notice(header, source))
        if encoding is None and text.encoding == "cp1252":
            self.notices.append(
                Message(
                    f"Read {source} as Western Windows text. If letters look wrong, pass ",
                    Option("encoding"),
                    ".",
                )
            )
        self._guesses = [guess(header.sample, position) for position in range(len(header.cells))]
        typed = self.stored_as_numbers
        self.marks_shown = {one.mark for p, one in enumerate(self._guesses) if one.mark and p not in typed}

    def repeats_itself(self, position: int) -> bool:
        texts = [row[position] for row in self._header.sample if position < len(row)]
        return len(set(texts)) <= max(len(texts) / 2, 12)

    def load(self, positions: Iterable[int], as_text: Collection[int] = ()) -> None:
        # DuckDB skips quickly over a column that no query names. So a row is first judged by the cells
        # that are read anyway, and by all of them only in a file where some row then looks odd.
        header, wanted = self._header, set(positions)
        ends = range(min(_CAPTION_CELLS, header.width)), range(header.n_named - 1, header.width + 1)
        self._judged: Collection[int] = wanted.union(*ends)
        super().load(wanted, as_text)

    def _has_odd_rows(self) -> bool:
        odd = f"shape IN ({Shape.EMPTY}, {Shape.HEADER}, {Shape.NOTE})"
        return bool(self.query(f"SELECT 1 FROM stored WHERE {odd} AND rowid < {self.n_ids} LIMIT 1"))

    def _fill(self) -> None:
        if self._sheet is not None:
            self._sheet.require_saved(self._loaded)
        allowed = ("", self.options.decimal_mark) if self.options.decimal_mark else ("", ".", ",")
        guesses = {
            position: self._guesses[position] for position in self._loaded if position not in self._text
        }
        bare = {position: one for position, one in guesses.items() if one.is_bare and one.mark in allowed}
        self.numeric = {position: one.missing_texts for position, one in bare.items()}
        fields = {p: bare[p].sql(f"f{p}") if p in bare else f"nullif(f{p}, '')" for p in self._loaded}
        select = "".join(f", {sql} AS c{position}" for position, sql in fields.items())
        shape = _shape(self._header, self.options.pad_rows, self._judged)
        self._read(f"{shape} AS shape, {_caption(self._header)} AS caption{select}")
        if len(self._judged) <= self._header.width and self._has_odd_rows():
            self._judged = range(self._header.width + 1)
            self._fill()
        elif bare:
            checks = ", ".join(f"bool_or(NOT isfinite(c{position}))" for position in bare)
            wrong = self.query(f"SELECT {checks} FROM loaded WHERE shape IN ({Shape.DATA}, {Shape.NOTE})")[0]
            if any(wrong):
                self._text.update(compress(bare, wrong))
                self._fill()

    def _read(self, select: str) -> None:
        # With a line break inside a cell, the file cannot be cut into parts.
        if not any(self._parses(select, parallel) for parallel in (True, False)):
            raise DataError(self._first_fault())
        self.n_ids = self.query("SELECT count(*) FROM stored")[0][0] - self._body.is_copy
        if self._body.is_copy and self.query(f"SELECT caption FROM stored WHERE rowid = {self.n_ids}") != [
            (END,)
        ]:
            raise DataError(f"A quote is never closed, near row {self.n_ids + 2} of {self.names.source}.")
        rows = f"SELECT rowid AS rowid, * FROM stored WHERE rowid < {self.n_ids}"
        self.query(f"CREATE OR REPLACE TEMP VIEW loaded AS {rows}")

    def _parses(self, select: str, parallel: bool) -> bool:
        rows = self._rows_sql(f"parallel = {parallel}")
        try:
            self.query(f"CREATE OR REPLACE TABLE stored AS SELECT {select} FROM {rows}")
        except duckdb.Error as error:
            if type(error) not in _FAULTS or error.__cause__:
                raise
            return False
        return True

    def _rows_sql(self, settings: str) -> str:
        header = self._header
        # One spare column shows a row that is too long, and NULL one that is too short. With a single
        # column, a blank line is a missing value, which DuckDB skips unless it is told of no other.
        is_single = header.width == 1
        columns = ", ".join(f"'f{position}': 'VARCHAR'" for position in range(header.width + (not is_single)))
        padding = "" if is_single else "null_padding = true, nullstr = chr(13), "
        return (
            f"read_csv({path_sql(self._body.path)}, columns = {{{columns}}}, header = false, "
            f"skip = {int(not self._body.is_copy)}, "
            f"delim = {literal(header.delimiter)}, quote = '\"', escape = '\"', new_line = '\\n', "
            f"auto_detect = false, hive_partitioning = false, {padding}max_line_size = {MAX_LINE}, "
            f"buffer_size = {4 * MAX_LINE}, {settings})"
        )

    def _first_fault(self) -> str:
        rows = self._rows_sql("parallel = false, store_rejects = true, rejects_limit = 1")
        too_long = f"is longer than {MAX_LINE >> 20} MB, or has a quote that is never closed."
        with suppress(duckdb.InvalidInputException):
            self.query(f"SELECT count(COLUMNS(*)) FROM {rows}")
            for line, kind in self.query("SELECT line, error_type FROM reject_errors"):
                place = f"Line {line + self._header.n_lines * self._body.is_copy} of {self.names.source}"
                if kind == "TOO MANY COLUMNS":
                    cells = f"more cells than the header's {self._header.n_named}"
                    return f"{place} has {cells}. {self._quoting_advice()}"
                if kind == "LINE SIZE OVER MAXIMUM":
                    return f"{place} {too_long}"
                return f'{place} has a stray or unclosed quote. Inside a quoted cell, write " as "".'
        return f"A row of {self.names.source} {too_long}"

    def _quoting_advice(self) -> str:
        if {len(row) for row in self._header.sample[:20]} == {len(self._header.cells) + 1}:
            return "If the rows start with their names, as R writes them, give that column a name too."
        return f"A cell that holds {self._header.delimiter!r} must be in quotes."

    def check_rows(self, label: int | None = None, known: Collection[str] = ()) -> int:
        unnumbered = f"shape IN ({Shape.EMPTY}, {Shape.HEADER})"
        if self._header.width == 1:
            ((last,),) = self.query("SELECT coalesce(max(rowid), -1) FROM cells WHERE trim(caption) <> ''")
            unnumbered = f"rowid > {last}"
        self._unnumbered = self.ids(unnumbered)
        if len(self._unnumbered):
            what = counted(self.keep(f"NOT {unnumbered}"), "row")
            self.notices.append(f"Skipped {what} of {self.names.source}, empty or repeating the header.")
        return super().check_rows(label, known)

    def _check_shape(self) -> None:
        first_row = self._header.sample[0] if self._header.sample else []
        is_ruled = len(first_row) > 1 and all(set(cell.strip()) == {"-"} for cell in first_row)
        if is_ruled and 1 not in self.options.skip_rows:
            raise DataError(
                f"Row 1 of {self.names.source} is only dashes. To leave it out, pass ",
                Option("skip_row", 1),
                ".",
            )
        faulty = f"shape BETWEEN {Shape.OPEN_QUOTE} AND {Shape.LONG}"
        first, shape, count = self.query(
            f"SELECT min(rowid), arg_min(shape, rowid), count(*) FROM cells WHERE {faulty}"
        )[0]
        if not count:
            return
        number, last = int(self.number(first)), int(self.number(self.n_ids)) - 1
        place = f"Row {number} of {self.names.source}"
        if shape == Shape.OPEN_QUOTE:
            raise DataError(f"{place} opens a quote that is never closed.")
        cells = f"cells than the header's {self._header.n_named}"
        cells += f" ({counted(count, 'row')} do not fit)." if count > 1 else "."
        if shape == Shape.LONG:
            advice = f"{self._quoting_advice()} To leave the row out, pass "
            raise DataError(f"{place} has more {cells} {advice}", Option("skip_row", number), ".")
        is_footer = last - number + 1 == count < min(last, _LONGEST_FOOTER)
        skip = Option("skip_footer", count) if is_footer else Option("skip_row", number)
        pad = ("If rows leave off their empty last cells, pass ", Option("pad_rows", True), ".")
        doubt = "Is it a note, is the file cut off, or is a quote never closed? "
        leave = (doubt, "To leave it out, pass ", skip, ". ") if is_footer or count <= _FEW_ROWS else ()
        raise DataError(f"{place} has fewer {cells} ", *leave, *pad)

    def _check_ends(self, known: Collection[str]) -> None:
        self._check_captions(known)
        if self.options.skip_footer == 0 or self.n_rows < 2:
            return
        if self.options.skip_footer is None:
            self._refuse_footer()
        # Spreadsheets call a subtotal `Subtotal`, or `North Total`.
        subtotals = self.query(
            "SELECT min(rowid) AS id, caption FROM cells WHERE contains(caption, 'otal') GROUP BY caption "
            "HAVING regexp_matches(caption, '^(?i)sub-? ?total') "
            "OR (ends_with(caption, ' Total') AND count(*) = 1) ORDER BY id LIMIT 1"
        )
        for first, caption in subtotals:
            number = int(self.number(first))
            self._refuse_total(
                number, f"looks like a subtotal ({shown(caption)})", Option("skip_row", number)
            )

    def _check_captions(self, known: Collection[str]) -> None:
        found = [one for one in captions(self._header, known) if one.number not in self.options.skip_rows]
        if not found:
            return
        scored = set(self.number(self.ids(f"rowid <= {self._id(found[-1].number)}")).tolist())
        first = next((one for one in found if one.number in scored), found[0])
        what = (
            f"Column {shown(self.names.label(first.position))}, row {first.number}: {shown(first.text)} "
            "and the rest of that row look like units or more of the header"
        )
        skips = [
            part for one in found if one.number in scored for part in (" ", Option("skip_row", one.number))
        ]
        if not skips:
            self.notices.append(f"{what}. The names are those of the row above.")
        elif self.options.header_row is None:
            own = Option("header_row", self._header.row_number)
            raise DataError(f"{what}. To leave that out, pass", *skips, "; if it is data, ", own, ".")
        else:
            self.notices.append(
                Message(f"{what}, but are read as data. To leave that out, pass", *skips, ".")
            )

    def _refuse_total(self, number: int, what: str, skip: Option) -> NoReturn:
        place = f"Row {number} of {self.names.source}"
        raise DataError(
            f"{place} {what}. Pass ",
            skip,
            " to leave it out, or ",
            Option("skip_footer", 0),
            " if it is data.",
        )

    def _refuse_footer(self) -> None:
        earliest = self.n_rows - 10  # No row's id is below its place among those that are left.
        tail = self.query(
            f"SELECT rowid, shape, caption FROM cells WHERE rowid >= {earliest} ORDER BY rowid DESC LIMIT 10"
        )
        footer = list(takewhile(lambda row: row[1] == Shape.NOTE or self._is_total(row[2]), tail))
        if 0 < len(footer) < len(tail):
            first, what = footer[-1][0], f"looks like a total or a note ({shown(footer[-1][2])})"
        elif self._last_row_is_sum(tail[0][0]):
            first, what = tail[0][0], "holds the sums of the rows above"
        else:
            return
        number, last = int(self.number(first)), int(self.number(self.n_ids)) - 1
        self._refuse_total(number, what, Option("skip_footer", last - number + 1))

    def _is_total(self, caption: str) -> bool:
        """A word like `Total` that starts other rows too is a level."""
        alike = f"SELECT count(*) FROM cells WHERE caption = {literal(caption)}"
        return bool(_IS_TOTAL(caption[:200])) and self.query(alike)[0][0] == 1

    def _last_row_is_sum(self, last: int) -> bool:
        """Whether two or more columns end in the sum of their other cells, as no real rows do."""
        numbers = [f"TRY_CAST(c{position} AS DOUBLE)" for position in self._loaded]
        if len(numbers) < 2 or self.n_rows < 6:
            return False
        ends = self.query(f"SELECT {', '.join(numbers)} FROM cells WHERE rowid = {last}")[0]
        # A sum is larger than the first cells, which spares nearly every file the pass over all rows.
        firsts = np.array(self.query(f"SELECT {', '.join(numbers)} FROM cells LIMIT 5"), float)
        large = np.flatnonzero(np.abs(np.array(ends, float)) > np.abs(np.nansum(firsts, axis=0)) * 0.999)
        large = large[(np.nan_to_num(firsts[:, large]) != 0).sum(axis=0) >= 3]
        if len(large) < 2:
            return False
        totals = ", ".join(f"sum({numbers[index]})" for index in large)
        sums = np.array(self.query(f"SELECT {totals} FROM cells WHERE rowid < {last}")[0], float)
        return int(np.isclose(sums, np.array(ends, float)[large], rtol=1e-9, atol=0).sum()) >= 2


def _shape(header: Header, pad_rows: bool, judged: Collection[int]) -> str:
    """The SQL that tells a row's Shape from the `judged` cells. With fewer, more rows seem not to be data."""
    if header.width == 1:
        return f"{Shape.DATA}"
    fields = [f"f{position}" for position in range(header.width + 1)]
    named = [(field, cell) for field, cell in zip(fields, header.cells, strict=False) if cell.strip()]
    seen = [field for position, field in enumerate(fields) if position in judged]
    joined = f"trim(concat({', '.join(seen)}), ' \t\u00a0')"
    beyond = f"trim(concat({', '.join(fields[len(header.cells) :])}))"
    repeats = " AND ".join(
        f"ends_with({field}, {literal(name)})" for field, name in named[:20] if field in seen
    )
    # Each has a cheap test that nearly all rows fail, and a dearer one for the others.
    tests = {
        Shape.OPEN_QUOTE: ("f0 IS NULL", "true"),
        Shape.EMPTY: ("f0 < '!' OR f0 IN ('\u00a0', '```')", f"{joined} IN ('', '```')"),
        Shape.SHORT: (f"{named[-1][0]} IS NULL", "true"),
        Shape.LONG: (f"f{len(header.cells)} IS NOT NULL", f"{fields[-1]} IS NOT NULL OR {beyond} <> ''"),
    }
    if pad_rows:
        del tests[Shape.SHORT]
    if len(named) > 1:
        tests[Shape.HEADER] = (f"ends_with({named[1][0]}, {literal(named[1][1])})", repeats or "true")
    if len(named) > 2:
        tests[Shape.NOTE] = (
            "f1 = '' OR f1 IS NULL",
            f"regexp_matches(f0, '[^ ][ :]+[^ ]') AND {joined} = trim(f0)",
        )
    whens = (f"WHEN CASE WHEN {cheap} THEN {dear} END THEN {shape}" for shape, (cheap, dear) in tests.items())
    return f"CAST(CASE {' '.join(whens)} ELSE {Shape.DATA} END AS TINYINT)"


def _caption(header: Header) -> str:
    """The SQL for a row's first filled cell, where a total says what it is."""
    fields = (f"nullif(f{position}, '')" for position in range(min(header.width, _CAPTION_CELLS)))
    return f"coalesce({', '.join(fields)}, '')"
