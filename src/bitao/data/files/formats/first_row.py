"""What a table's first row is, judged by the rows below it."""

from collections.abc import Sequence
from itertools import pairwise

from bitao.data.files.typing.numbers import is_number_text
from bitao.data.files.typing.spellings import means_no_number
from bitao.data.lookalikes import names_an_identifier

Row = Sequence[str]
# In a column with so few, a word that is none of them is the column's name.
_FEW_WORDS = 3


def is_data(first: Row, below: Sequence[Row]) -> bool:
    """Whether a row that was taken for the header is like the others in every column."""
    cells, below = [cell.strip() for cell in first], [row for row in below if row != first]
    if len(below) < 2 or cells in ([str(start + n) for n in range(len(cells))] for start in (0, 1)):
        return False  # pandas numbers the columns that have no names.
    alike = unlike = 0
    for position, cell in enumerate(cells):
        if means_no_number(cell):
            continue
        column = [row[position].strip() for row in below if position < len(row)]
        column = [text for text in column if not means_no_number(text)]
        if column and all(map(is_number_text, column)):
            if not is_number_text(cell):
                return False
            is_near = _is_near(cell, column)  # Years and wavelengths make names too.
            alike, unlike = alike + is_near, unlike + (not is_near)
        elif cell in column:
            alike += 1
        elif len(set(column)) <= min(_FEW_WORDS, len(column) / 4):
            return False
        elif not any(map(str.isdigit, cell)):
            unlike += 1
    return alike > unlike


def _is_near(cell: str, column: Sequence[str]) -> bool:
    try:
        number, *others = (float(text.replace(",", ".")) for text in (cell, *column))
    except ValueError:  # Nobody names a column by an amount of money.
        return True
    low, high = min(others), max(others)
    return 2 * low - high <= number <= 2 * high - low


def has_row_names(header: Row, below: Sequence[Row], are_cells_whole: bool) -> bool:
    """Whether each row starts with a name that the header has no cell for, as R's `write.table` does it.

    Unless quotes or the delimiter show that `are_cells_whole`, a comma in some cell could be the cause.
    """
    if {len(row) for row in below} != {len(header) + 1} or not any(row[-1].strip() for row in below):
        return False
    names = [row[0] for row in below]
    if len(set(names)) < len(names) or names_an_identifier(header[0].strip()):
        return False
    is_numbered = all(map(str.isdecimal, names)) and all(int(a) + 1 == int(b) for a, b in pairwise(names))
    return are_cells_whole or (is_numbered and names[0] == "1" and len(names) > 2)
