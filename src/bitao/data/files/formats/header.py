"""Where a table starts in a file, what separates its cells, and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_high

from bitao.data.files.formats.first_row import has_row_names, is_data
from bitao.data.files.options import ReadOptions
from bitao.data.files.typing.numbers import is_number_text
from bitao.data.files.typing.spellings import name_key, tidy_name
from bitao.errors import DataError, Option, suggest
from bitao.formatting import counted, shown, shown_list

MAX_COLUMNS = 20_000
# The header is looked for in this many rows, unless --header-row says where it is.
SEARCHED_ROWS = 100
_DELIMITERS = ",;\t|"
_R_HEADER = re.compile(r'"[^"]*"(?: "[^"]*")+\s*')
_IS_NAMELESS = re.compile(r"column_\d+").fullmatch
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.I)


@dataclass(frozen=True)
class Names:
    """A table's column names. A column without one has the empty name."""

    names: tuple[str, ...]
    source: str

    @cached_property
    def _positions_by_key(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position in range(len(self.names)):
            positions.setdefault(name_key(self.label(position)), []).append(position)
        return positions

    def label(self, position: int) -> str:
        return self.names[position] or f"column_{position + 1}"

    def find(self, name: str, others: Collection[str] = ()) -> int | None:
        """The column of this name; or else the one, not among `others`, that differs in case or spacing."""
        near = self._positions_by_key.get(name_key(name), [])
        exact = [position for position in near if self.label(position) == name]
        exact = exact or [position for position in near if self.label(position) == tidy_name(name)]
        found = exact or [position for position in near if self.names[position] not in others]
        if len(found) > 1:
            raise DataError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {self.source} are both named {shown(name)}. "
                "Rename one, or pass ",
                Option("rename_duplicates", True),
                f" to call the second {shown(name + '_2')}.",
            )
        return found[0] if found else None

    def split(self, asked: Collection[str]) -> list[str]:
        """`a,b` as two names, unless a column is called that."""
        return [one for name in asked for one in (name.split(",") if self.find(name) is None else [name])]

    def require(self, name: str, purpose: str | Option, others: Collection[str] = ()) -> int:
        """The column of this name. `purpose` is the option that names it, or the end of the message."""
        position = self.find(name, others)
        if position is None:
            named = [known for known in self.names if known]
            hint = suggest(name, set(named) - set(others)) or f" Its columns are {shown_list(named, 12)}."
            if 2 * sum(map(is_number_text, named)) >= len(named) > 0:
                hint += " If that is a row of data, put a row of column names above it."
            ending = (" for ", purpose) if isinstance(purpose, Option) else (purpose,)
            raise DataError(f"There is no column {shown(name)} in {self.source}", *ending, f".{hint}")
        return position


def _require_width(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise DataError(f"There are {n_columns:,} columns in {source}; the limit is {MAX_COLUMNS:,}.")


def column_names(cells: Sequence[str], source: str, options: ReadOptions) -> Names:
    _require_width(len(cells), source)
    names = [tidy_name(cell) for cell in cells]
    if options.rename_duplicates:
        taken, seen = set(map(name_key, names)), Counter[str]()
        for position, name in enumerate(names):
            key = name_key(name)
            seen[key] += 1
            if name and seen[key] > 1:
                while name_key(f"{name}_{seen[key]}") in taken:
                    seen[key] += 1
                names[position] = f"{name}_{seen[key]}"
    return Names(tuple(names), source)


@dataclass(frozen=True)
class Header:
    """The head of a text file, read with one delimiter."""

    delimiter: str
    cells: list[str]
    rows_above: int
    # The header's place among all rows, from 1.
    row_number: int
    # The lines of the file up to the header's end.
    n_lines: int
    # The first rows of data, without the empty ones.
    sample: list[list[str]]
    matches: int

    @cached_property
    def n_named(self) -> int:
        """The columns up to the last one with a name."""
        return max((position + 1 for position, cell in enumerate(self.cells) if cell.strip()), default=0)

    @cached_property
    def width(self) -> int:
        """The most cells that a row may have: the header's, or more if most rows end in a delimiter."""
        padded = Counter(len(row) for row in self.sample if not _filled(row[len(self.cells) :]))
        usual = [length for length, rows in padded.items() if 2 * rows > len(self.sample)]
        return max([len(self.cells), *usual])

    @property
    def fit(self) -> tuple[int, bool, float, int]:
        """How well the delimiter reads the file; the greater the better."""
        even = sum(self.n_named <= len(row) <= self.width for row in self.sample) / max(len(self.sample), 1)
        return self.matches, self.n_named > 1 and (even > 0.5 or not self.sample), even, self.n_named


def find_header(
    lines: list[str], expected: Collection[str], source: str, options: ReadOptions, delimiter: str | None
) -> Header:
    """The header is the first full row that holds the most of the `expected` names."""
    keys = set(map(name_key, expected))
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    if hint and hint[1].isascii():
        lines, delimiter = ["\n", *lines[1:]], delimiter or hint[1]
    if lines and _R_HEADER.fullmatch(lines[0]):
        delimiter = delimiter or " "
    # The first stands for all that the lines lack, each of which would read them as one column.
    head = "".join(lines)
    tried = (
        delimiter
        or [one for one in _DELIMITERS if one in head] + [one for one in _DELIMITERS if one not in head][:1]
    )
    readings = (
        _read_head(lines, one, keys, options.header_row) for one in sorted(tried, key=_DELIMITERS.find)
    )
    header = max(filter(None, readings), key=lambda reading: reading.fit, default=None)
    if header is None:
        if options.header_row:
            raise DataError(f"Row {options.header_row} of {source} is empty, so it is not the header.")
        if len(lines) > SEARCHED_ROWS:
            raise DataError(
                f"There is no header in the first rows of {source}. Say where with ",
                Option("header_row"),
                ".",
            )
        raise DataError(f"There is no table in {source}: it is empty.")
    if not header.matches and header.cells[0].lstrip().startswith(("{", "<")):
        raise DataError(f"Cannot read {source}: it looks like JSON or markup, not a table.")
    _require_width(header.width, source)
    if options.header_row is None and header.matches < 2 and is_data(header.cells, header.sample):
        if expected and all(map(_IS_NAMELESS, expected)):
            return find_header(lines, expected, source, replace(options, header_row=0), header.delimiter)
        raise DataError(
            f"There seems to be no header in {source}: row {header.row_number} "
            f"({shown_list(header.cells, 4)}) looks like data. Put a row of column names above it, or pass ",
            Option("header_row", 0),
            " to call the columns column_1, column_2 and so on. If those are the names, pass ",
            Option("header_row", header.row_number),
            ".",
        )
    return header


def rows_above_notice(header: Header, source: str) -> str:
    return f"Skipped {counted(header.rows_above, 'row')} above the header of {source}."


def _filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _read_head(lines: list[str], delimiter: str, keys: set[str], header_row: int | None) -> Header | None:
    rows, ends = [], []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # A cell too long for this parser only ends the sample.
    filled = [_filled(row) for row in rows]
    if header_row == 0:
        if not (sample := [row for row, count in zip(rows, filled, strict=True) if count]):
            return None
        return Header(delimiter, [f"column_{n + 1}" for n in range(len(sample[0]))], 0, 0, 0, sample, 0)
    if header_row is None:
        # Titles and export details are much emptier than the rows of the table at the sample's end.
        usual = median_high([count for count in filled if count][-20:] or [0])
        candidates = [index for index, count in enumerate(filled[:SEARCHED_ROWS]) if 2 * count > usual]
    else:
        candidates = [header_row - 1] if any(filled[header_row - 1 : header_row]) else []
    if not candidates:
        return None
    matches = {}
    for index in candidates:
        matches[index] = _matches(rows[index], keys)
        if matches[index] == len(keys):
            break
    best = max(matches, key=matches.__getitem__)
    sample = [row for row, count in zip(rows[best + 1 :], filled[best + 1 :], strict=True) if count]
    is_quoted = "".join(lines[ends[best] : ends[best] + 1]).startswith('"')
    cells = (
        ["", *rows[best]]
        if has_row_names(rows[best], sample, is_quoted or delimiter in " \t")
        else rows[best]
    )
    return Header(
        delimiter, cells, sum(map(bool, filled[:best])), best + 1, ends[best], sample, matches[best]
    )


def _matches(row: Sequence[str], keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, set(row))))
