"""A file of points, read into characteristics whose bins are still text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bitao.data.files.options import Source
from bitao.errors import DataError
from bitao.explanation.files import read_rows
from bitao.explanation.points_file import COLUMNS, START, START_BIN
from bitao.formatting import shown
from bitao.model.links import MAX_POINTS

# Far past any card that is read by people.
MOST_ROWS = 2000
# A spreadsheet may show 12 as 12.00. Three zeros could be thousands, so they are not taken.
_WHOLE = re.compile(r"([+-]?) ?([0-9]{1,10})(?:[.,]00?)?").fullmatch


class TypedBin(NamedTuple):
    row: int
    text: str
    # None where they are left to be fitted.
    points: int | None


@dataclass
class TypedCharacteristic:
    source: str
    name: str
    bins: list[TypedBin] = field(default_factory=list)

    def place(self, *bins: int) -> str:
        """`Rows 3 and 4 of card.csv ('age < 30', 'age >= 25')`, by position; or else all its rows."""
        if not bins and len(self.bins) > 1:
            return f"Rows {self.bins[0].row} to {self.bins[-1].row} of {self.source} ({shown(self.name)})"
        own = [self.bins[at] for at in sorted(set(bins) or {0})]
        rows, texts = " and ".join(str(one.row) for one in own), ", ".join(shown(one.text) for one in own)
        return f"{'Row' if len(own) == 1 else 'Rows'} {rows} of {self.source} ({texts})"


class PointsFile(NamedTuple):
    source: str
    characteristics: list[TypedCharacteristic]
    # The row of the points that everyone starts with, if there is one.
    start: TypedBin | None


def read_sheet(path: Source, columns: Sequence[str]) -> PointsFile:
    """A row with no characteristic belongs to the one above. `rows` and `rate` may be left off."""
    source, rows = read_rows(path, COLUMNS, "Files of points", required=COLUMNS[:3], pad_rows=True)
    if len(rows) > MOST_ROWS:
        raise DataError(f"{source} has {len(rows):,} rows, and a scorecard can have {MOST_ROWS:,} bins.")
    found: dict[str, TypedCharacteristic] = {}
    start, above, alike = None, "", Counter(map(str.casefold, columns))
    for number, cells in rows:
        # An apostrophe is how a spreadsheet marks text that is no formula.
        name, text, points = (cell.removeprefix("'").strip() for cell in cells[:3])
        if not (name or text or points):
            continue
        place = f"Row {number} of {source}"
        one = TypedBin(number, text, _points(points, place))
        if name.casefold() == START and text.casefold() in (START_BIN, ""):
            if start is not None:
                raise DataError(f"{place} gives the start a second time.")
            start, above = one, ""
            continue
        if not (above := name or above):
            raise DataError(f"{place} has no characteristic.")
        if not text:
            raise DataError(f"{place} has no bin. To strike a bin, delete its whole row.")
        # Capitals tell two characteristics apart only where they tell two columns apart.
        key = above if alike[above.casefold()] > 1 else above.casefold()
        found.setdefault(key, TypedCharacteristic(source, above)).bins.append(one)
    return PointsFile(source, list(found.values()), start)


def _points(text: str, place: str) -> int | None:
    if not text:
        return None
    whole = _WHOLE(text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-"))
    if whole is None or int(whole[2]) >= MAX_POINTS:
        raise DataError(
            f"{place}: points are a plain whole number, or blank to be fitted, not {shown(text)}. "
            "For half points, double every one."
        )
    return int(whole[1] + whole[2])
