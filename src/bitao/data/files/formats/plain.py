"""The quick reading of a large text file in which nothing is amiss.

Arrow's parser is strict and reads numbers straight into columns. Whatever it refuses, or would read otherwise
than DuckDB and the survey do, sends the whole file that slower way, where faults get their messages.
"""

import codecs
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from bitao.columns import TextColumn
from bitao.data.files.formats.body import Body, Place
from bitao.data.files.formats.header import Header
from bitao.data.files.typing.sampling import Guess

_QUOTE, _LINE_FEED, _ZERO = b'"\n0'
# So many of the body's blocks are parsed together: 4 MB, beside which Python's share is small.
_BLOCKS_IN_PART = 16
# A double holds any whole number below this. Longer ones are codes.
_LONG = 1e15
_CODED = pa.dictionary(pa.int32(), pa.string())


class PlainReader:
    """Reads a body's parts side by side. `texts` says which to number, and `mark` is the decimal mark."""

    def __init__(
        self,
        body: Body,
        header: Header,
        numbers: Mapping[int, Guess],
        texts: Mapping[int, bool],
        mark: str | None,
    ) -> None:
        self._body, self._header, self._guesses, self._texts, self._mark = body, header, numbers, texts, mark
        self._number_type = pa.int64() if mark is None else pa.float64()
        types = {at: _CODED if is_coded else pa.string() for at, is_coded in texts.items()}
        types |= {at: pa.string() if guess.gaps else self._number_type for at, guess in numbers.items()}
        self._conversion = pyarrow.csv.ConvertOptions(
            column_types={str(position): kind for position, kind in types.items()},
            include_columns=list(map(str, types)),
            null_values=[""],
            decimal_point=mark or ".",
        )
        self.numbers = {position: np.empty(body.n_lines) for position in numbers}

    def read(self) -> dict[int, Any] | None:
        """Arrow's columns, or None. Those of numbers share the memory of `numbers`, with NaN for a gap."""
        if not self.numbers or any(guess.mark not in ("", self._mark) for guess in self._guesses.values()):
            return None
        places = self._body.places
        parts = pairwise([*places[:-1:_BLOCKS_IN_PART], places[-1]])
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            try:
                texts = list(pool.map(self._read_part, parts))
            except pa.ArrowInvalid:
                return None
        columns = {position: pa.chunked_array([part[position] for part in texts]) for position in self._texts}
        return columns | {position: in_arrow(values) for position, values in self.numbers.items()}

    def _read_part(self, ends: tuple[Place, Place]) -> dict[int, Any]:
        """Fill these rows of `numbers`, and return their texts."""
        (start, end), header = ends, self._header
        names = list(map(str, range(header.width)))
        with self._body.path.open("rb") as file:
            file.seek(start.byte)
            part = file.read(end.byte - start.byte)
        table = pyarrow.csv.read_csv(
            pa.BufferReader(part),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(part) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False),
            self._conversion,
        )
        # Arrow drops a byte order mark from the start of whatever it is given.
        is_whole = len(table) == end.line - start.line and not part.startswith(codecs.BOM_UTF8)
        if not is_whole or not _are_plain_lines(b"\n" + part, header, [*self.numbers]):
            raise pa.ArrowInvalid("These are no plain lines.")
        is_blank = np.ones(len(table), bool)
        for position, guess in self._guesses.items():
            column = self._without_words(table[str(position)].combine_chunks(), guess)
            is_blank &= _copy_numbers(column, self.numbers[position][start.line : end.line], guess)
        if is_blank.any():
            raise pa.ArrowInvalid("A row without any number may be empty, or a note.")
        return {position: table[str(position)].combine_chunks() for position in self._texts}

    def _without_words(self, column: Any, guess: Guess) -> Any:
        if not guess.gaps:
            return column
        import pyarrow.compute as pc

        column = pc.if_else(pc.is_in(column, pa.array(["", *guess.gaps])), None, column)
        if self._mark == ",":
            column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
        return column.cast(self._number_type)


def _copy_numbers(column: Any, into: NDArray[np.float64], guess: Guess) -> NDArray[np.bool_] | bool:
    """Returns where the gaps are. Arrow's own conversions to and from NumPy would first import pandas."""
    presence, values = column.buffers()
    into[:] = np.frombuffer(values, np.int64 if column.type == pa.int64() else np.float64, len(into))
    is_gap: NDArray[np.bool_] | bool = False
    if column.null_count:
        is_gap = np.unpackbits(np.frombuffer(presence, np.uint8), count=len(into), bitorder="little") == 0
        into[is_gap] = 0
    if not np.abs(into).max() < (np.inf if guess.mark else _LONG):
        raise pa.ArrowInvalid("This is no plain number.")
    into[is_gap] = np.nan
    return is_gap


def in_arrow(values: NDArray[Any]) -> Any:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _are_plain_lines(block: bytes, header: Header, numbers: list[int]) -> bool:
    """Whether quotes only enclose cells, and no number starts like `007` or `0x1F`."""
    chars, delimiter = np.frombuffer(block, np.uint8), ord(header.delimiter)
    quotes = np.flatnonzero(chars == _QUOTE) if _QUOTE in block else np.empty(0, np.intp)
    outside = chars[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    if len(quotes) % 2 or not ((outside == delimiter) | (outside == _LINE_FEED) | (outside == _QUOTE)).all():
        return False
    starts_cell = (chars[:-1] == delimiter) | (chars[:-1] <= _QUOTE)
    zeros = np.flatnonzero((chars[1:] == _ZERO) & starts_cell)
    after = chars[zeros + 2]
    if not len(zeros := zeros[(after - _ZERO < 10) | (after | 32 == ord("x"))]):
        return True
    ends = np.flatnonzero((chars == delimiter) | (chars == _LINE_FEED))
    ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    return not np.isin((np.searchsorted(ends, zeros, "right") - 1) % header.width, numbers).any()


def as_texts(column: Any) -> TextColumn:
    whole = column.combine_chunks()
    codes: NDArray[Any] = np.from_dlpack(whole.indices)
    values = whole.dictionary.to_pylist()
    if "" in values:
        del values[gap := values.index("")]
        codes = np.where(codes == gap, -1, codes - (codes > gap))
    return TextColumn(codes, values)
