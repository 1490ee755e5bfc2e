"""What a file's first rows suggest about its columns of numbers. A wrong guess only costs time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bitao.data.files.typing.numbers import literal, reads_with
from bitao.data.files.typing.spellings import means_no_number

# Longer whole numbers, and those with a leading zero, are codes.
_WHOLE = "-?(?:0|[1-9][0-9]{0,14})"
_IS_BARE = {
    "": re.compile(_WHOLE).fullmatch,
    **{mark: re.compile(f"{_WHOLE}(?:[{mark}][0-9]+)?(?:[eE][+-]?[0-9]+)?").fullmatch for mark in ".,"},
}


@dataclass(frozen=True)
class Guess:
    """One column's first cells."""

    # The one decimal mark that reads all of them as numbers; empty if both do, and None if neither does.
    mark: str | None
    # Whether they need no more than a cast: no sign of currency, no thousands, no code.
    is_bare: bool = False
    missing_texts: tuple[str, ...] = ()

    def sql(self, field: str) -> str:
        """The field as a double, with NaN for a cell that belies the guess."""
        # DuckDB's cast would also take 1_000, +-1 and 007. These tests cost far less than a pattern.
        doubts = [f"{field} < '-'", f"{field} BETWEEN '00' AND '0:'", f"contains({field}, '_')"]
        if self.mark != ".":
            doubts.append(f"contains({field}, '.')")
        if not self.mark:
            doubts.append(f"strlen({field}) > 15")
        digits = f"replace({field}, ',', '.')" if self.mark == "," else field
        missing = " OR ".join(f"{field} = {literal(text)}" for text in ("", *self.missing_texts))
        return (
            f"CASE WHEN {field} IS NULL OR {missing} THEN NULL WHEN {' OR '.join(doubts)} THEN 'nan'::DOUBLE "
            f"ELSE coalesce(TRY_CAST({digits} AS DOUBLE), 'nan'::DOUBLE) END"
        )


def guess(sample: Sequence[Sequence[str]], position: int) -> Guess:
    cells = [row[position] for row in sample if position < len(row) and row[position]]
    # The first row may be one of units, which is dropped with whatever it holds.
    missing = {cell for cell in set(cells[1:]) if not cell[-1].isdigit() and means_no_number(cell)}
    numbers = set(cells) - missing
    marks = [mark for mark in ".," if all(reads_with(mark, text) for text in numbers)]
    if not marks or (missing and not numbers):
        return Guess(None)
    mark = marks[0] if len(marks) == 1 else ""
    return Guess(mark, all(map(_IS_BARE[mark], numbers)), tuple(sorted(missing)))
