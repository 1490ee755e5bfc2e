"""The first rows below a header that are not data: units, a survey's questions, or more of the names."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from bitao.data.files.formats.header import Header
from bitao.data.files.typing.numbers import is_number_text
from bitao.data.files.typing.spellings import means_no_number
from bitao.model.levels import DASHES, TRUTH_VALUES, fold, loosely

_MOST_ROWS, _MOST_BELOW, _MOST_COLUMNS = 4, 100, 100
_ENOUGH_FOR_LEVELS = 20


class Caption(NamedTuple):
    """Such a row's number, and a cell that shows it."""

    number: int
    position: int
    text: str


def captions(header: Header, known: Collection[str]) -> list[Caption]:
    """The leading rows most of whose cells are unlike the rest of their columns."""
    rows = [row[:_MOST_COLUMNS] for row in header.sample if row != header.cells]
    found = []
    for index, row in enumerate(rows[:_MOST_ROWS]):
        below = rows[_MOST_ROWS if len(rows) >= 2 * _MOST_ROWS else index + 1 :][:_MOST_BELOW]
        filled = {p: text for p, text in enumerate(row[: header.n_named]) if not means_no_number(text)}
        # Among empty cells, a dash that its column has nowhere else says "no unit".
        if not filled and "" in row and len(below) > 1:
            dashes = [p for p, text in enumerate(row[: header.n_named]) if text.strip() in DASHES]
            if dashes and not any(other[p : p + 1] == [row[p]] for other in below for p in dashes):
                found.append(Caption(index + 1, dashes[0], row[dashes[0]]))
        verdicts = {
            p: "fits" if text in known else _verdict(text, [other[p] for other in below if p < len(other)])
            for p, text in filled.items()
        }
        words, levels, fitting = ([p for p in filled if verdicts[p] == v] for v in ("word", "level", "fits"))
        odd = words + levels
        # A word among numbers says much. A rare level may be chance, unless every column has one.
        if 2 * len(odd) >= len(filled) and (
            len(odd) > len(fitting) if words else len(odd) > 1 and not fitting
        ):
            found.append(Caption(index + 1, odd[0], row[odd[0]]))
        elif filled:
            break
    return found


def _verdict(text: str, below: list[str]) -> str:
    """Whether a cell "fits" its column, is a "word" among numbers or a new "level", or cannot be judged."""
    if text in below:
        return "fits"
    counts = Counter(cell for cell in below if not means_no_number(cell))
    numbers = sum(count for cell, count in counts.items() if is_number_text(cell))
    if numbers >= max(0.9 * counts.total(), 2):
        return "fits" if is_number_text(text) or fold(text) in TRUTH_VALUES else "word"
    if counts.total() >= _ENOUGH_FOR_LEVELS and min(counts.values()) > 1:
        return "fits" if loosely(text) in map(loosely, counts) else "level"
    return ""
