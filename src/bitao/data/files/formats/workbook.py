"""A sheet of a workbook as CSV, so that both take one road from there."""

import csv
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from bitao.data.files.formats.header import SEARCHED_ROWS
from bitao.data.files.formats.xlsx import Outline, outline_of
from bitao.data.files.options import ReadOptions
from bitao.data.files.typing.spellings import name_key
from bitao.errors import DataError, Message, Option, suggest
from bitao.formatting import number_text, shown_list
from bitao.model.levels import fold


@dataclass(frozen=True)
class Worksheet:
    """What the CSV of a sheet cannot show."""

    place: str
    # The columns that hold true numbers with a fraction, and not only text that looks like them.
    with_fractions: set[int]
    # In each column that has one, the first formula without a saved value.
    unsaved: dict[int, str]
    notices: list[str | Message]

    def require_saved(self, positions: Iterable[int]) -> None:
        for position in positions:
            if position in self.unsaved:
                raise DataError(
                    f"Cell {self.unsaved[position]} of {self.place} is a formula without a saved value. "
                    "Open the workbook in a spreadsheet, have it recalculate, and save it."
                )


def sheet_to_csv(
    path: Path, copy: Path, expected: Collection[str], source: str, options: ReadOptions
) -> Worksheet:
    """Write the wanted sheet to `copy`, row for row."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        outline = cache(lambda name: outline_of(path, name))
        name = _choose(book, outline, expected, source, options.sheet)
        place = f"the sheet {name!r} of {source}"
        if excess := outline(name).excess:
            raise DataError(f"Cannot read {place}: {excess}")
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except PasswordError:
        raise DataError(f"Cannot read {source}: it is protected by a password.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError):
        raise DataError(f"Cannot read {source}: it is a damaged workbook, or a zip of other files.") from None
    mark = options.decimal_mark or "."
    with copy.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerows([_text(cell, mark) for cell in row] for row in rows)
    chosen_for_user = options.sheet is None and len(book.sheet_names) > 1
    fractions = {p for row in rows for p, cell in enumerate(row) if isinstance(cell, float) and cell % 1}
    return Worksheet(place, fractions, outline(name).unsaved, [f"Read {place}."] if chosen_for_user else [])


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        return number_text(cell).replace(".", mark)
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _choose(
    book: CalamineWorkbook,
    outline: Callable[[str], Outline],
    expected: Collection[str],
    source: str,
    asked: str | None,
) -> str:
    """The sheet asked for, or else the only one that holds the expected columns."""
    names = book.sheet_names
    if asked is not None:
        for name in names:
            if fold(name) == fold(asked):
                return name
        if asked.isdecimal() and 1 <= int(asked) <= len(names):
            return names[int(asked) - 1]
        hint = suggest(asked, names) or f" Its sheets are {shown_list(names, 12)}."
        raise DataError(f"There is no sheet {asked!r} in {source}.{hint}")
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ] or names
    if len(visible) == 1:
        return visible[0]
    keys = set(map(name_key, expected))
    vast = [name for name in visible if outline(name).excess]
    heads = {
        name: [] if name in vast else book.get_sheet_by_name(name).to_python(nrows=SEARCHED_ROWS)
        for name in visible
    }
    fits = {name: _fit(head, keys) for name, head in heads.items()}
    best = [name for name in visible if fits[name] == max(fits.values())]
    has_cells, n_found, _ = fits[best[0]]
    if vast and n_found < max(len(keys) / 2, 1):
        return vast[0]  # The table may be there, and that sheet's fault is then the one to tell.
    if len(best) > 1 and has_cells and expected and not n_found:
        wanted = next(iter(expected))
        texts = {cell for head in heads.values() for row in head for cell in row if isinstance(cell, str)}
        hint = suggest(wanted, texts)
        advice = (hint,) if hint else (f" Pick one of {shown_list(best)} with ", Option("sheet"), ".")
        raise DataError(
            f"No sheet of {source} has a column {wanted!r} in its first {SEARCHED_ROWS} rows.", *advice
        )
    if len(best) > 1 and has_cells:
        what = f"The sheets {shown_list(best)} of {source} could each be the table."
        raise DataError(f"{what} Pick one with ", Option("sheet"), ".")
    return best[0]


def _fit(rows: list[list[Any]], keys: set[str]) -> tuple[bool, int, bool]:
    """Whether a sheet has cells, how many names one row holds, and whether that is its first full row."""
    matches = [len(keys.intersection(name_key(str(cell)) for cell in row)) for row in rows]
    filled = [sum(cell != "" for cell in row) for row in rows]
    if not any(filled):
        return False, 0, False
    # A data dictionary names the same columns, but down the side.
    above = filled[: matches.index(max(matches))]
    return True, max(matches), all(count < max(filled) for count in above)
