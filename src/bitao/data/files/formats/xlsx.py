"""What only the XML of a sheet shows: how far its cells reach, and which formulas were never worked out."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from bitao.data.files.formats.source import BLOCK

MAX_CELLS = 100_000_000
# A sheet is held as a full grid. Past this size, one in so many of its cells must be filled.
_SMALL_GRID, _EMPTIEST = 2_000_000, 50
_CELL = rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>\s*'
_FILLED = re.compile(_CELL + rb"<(?!/)")
_FORMULA = re.compile(_CELL + rb"<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v\b[^>/]*>([^<]*))?")
_ROW_END = re.compile(rb".*</(?:\w+:)?row>", re.DOTALL)


@dataclass
class Outline:
    # Why the sheet is too large to read, if it is.
    excess: str = ""
    # In each column that has one, the first formula without a saved value.
    unsaved: dict[int, str] = field(default_factory=dict)


def outline_of(path: Path, name: str) -> Outline:
    """Of a workbook in another format than xlsx, nothing is known."""
    if not zipfile.is_zipfile(path):
        return Outline()
    with zipfile.ZipFile(path) as archive:
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
            return Outline()
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (sheet, *_) = (sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
        key = next((value for attribute, value in sheet.items() if attribute.endswith("}id")), None)
        target = next((link.get("Target", "") for link in links if link.get("Id") == key), "")
        member = "xl/" + target.removeprefix("/").removeprefix("xl/")
        if member not in archive.namelist():
            return Outline()
        with archive.open(member) as xml:
            return _scan(xml, book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None)


def _scan(xml: IO[bytes], is_stale: bool) -> Outline:
    """In a workbook that `is_stale`, a writer that cannot calculate may have saved 0 for every formula."""
    filled, lowest, widest = 0, (0, b""), (0, b"")
    unsaved, zeros = dict[int, str](), dict[int, str]()
    for block in _whole_rows(xml):
        if not (cells := _FILLED.findall(block)):
            continue
        filled += len(cells)
        lowest = max(lowest, (int(cells[-1][1]), b"".join(cells[-1])))
        widest = max(widest, *((_position(column) + 1, column + row) for column, row in dict(cells).items()))
        for found in _FORMULA.finditer(block) if b"<f" in block or b":f" in block else ():
            position, cell, value = _position(found[1]), (found[1] + found[2]).decode(), found[3]
            if not value and b't="str"' not in found[0]:  # Only text can be saved as empty.
                unsaved.setdefault(position, cell)
            zeros.setdefault(position, cell)
            is_stale = is_stale and value == b"0"
    grid = lowest[0] * widest[0]
    reach = " and ".join(dict.fromkeys(cell.decode() for _, cell in (lowest, widest)))
    excess = ""
    if grid > MAX_CELLS:
        excess = f"it reaches to cell {reach}, past the limit of {MAX_CELLS:,} cells."
    elif grid > max(_SMALL_GRID, _EMPTIEST * filled):
        excess = f"it reaches to cell {reach}, though only {filled:,} cells are filled."
    advice = " Delete the stray cells, or save the table as CSV."
    return Outline(excess and excess + advice, zeros if is_stale else unsaved)


def _whole_rows(xml: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while block := xml.read(BLOCK):
        rows = _ROW_END.match(rest := rest + block)
        without_rows = len(rest) if len(rest) > 16 * BLOCK else 0
        end = rows.end() if rows else without_rows
        yield rest[:end]
        rest = rest[end:]


@cache
def _position(letters: bytes) -> int:
    return sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1])) - 1
