"""The features of a model, and the one place where values are encoded.

An encoded value is a float64: the number itself or a level's index, NaN for missing and -1 for unseen.
"""

import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns, TextColumn, holds_codes, is_interval, is_null, to_columns
from bitao.errors import BitaoWarning, DataError, suggest
from bitao.formatting import number_text
from bitao.model.levels import TRUTH_VALUES, LevelNormaliser, Spellings

UNSEEN = -1.0
_NARROW = (np.float32, np.float16)
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)|nan", re.I | re.ASCII)


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def as_level(value: Any) -> str | None:
    """A value as a level's text, with whole numbers written without a point; None for a null."""
    if isinstance(value, str) or is_interval(value):
        return str(value)
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    if is_number(value):
        if math.isinf(value):
            raise DataError("infinity is not a usable value")
        if math.isnan(value):
            return None
        if isinstance(value, _NARROW) and value % 1:
            return number_text(float(str(value)))  # The decimal that it was made from.
        # Drivers give long codes as decimals, whose last digits a double would lose.
        return str(int(value)) if isinstance(value, Decimal) and value == int(value) else number_text(value)
    if np.isscalar(value) or isinstance(value, Collection) or not is_null(value):
        raise DataError(f"expected text or a number, got {type(value).__name__}")
    return None


def as_text_column(column: Column, level_of: Callable[[Any], str | None] = as_level) -> TextColumn:
    """Any column as levels."""
    if isinstance(column, TextColumn):
        return column
    if column.dtype != object:
        distinct, inverse = np.unique(column, return_inverse=True)
        texts = as_text_column(np.fromiter(distinct, object), level_of)
        return texts[inverse]
    code_of: dict[str | None, int] = {None: -1}
    levels = [value if type(value) is str else level_of(value) for value in column.tolist()]
    for text in dict.fromkeys(levels):
        code_of.setdefault(text, len(code_of) - 1)
    codes = np.fromiter(map(code_of.__getitem__, levels), np.int32, len(column))
    return TextColumn(codes, [text for text in code_of if text is not None])


@dataclass(frozen=True)
class Feature:
    """One input column. It is categorical when `levels` is set, and numeric otherwise."""

    name: str
    levels: tuple[str, ...] | None = None
    # For each level, the other texts that mean it; or empty when no level has any.
    spellings: tuple[tuple[str, ...], ...] = ()
    ordered: bool = False
    missing_numbers: tuple[float, ...] = ()
    missing_texts: tuple[str, ...] = ()
    # Numbers that are codes and not amounts. A scorecard gives each a bin, outside the order of the others.
    special_numbers: tuple[float, ...] = ()
    # Whether training saw more levels than are listed: rare ones, which go wherever an unseen level does.
    partial: bool = False
    # Whether this number was a column of true and false, which are held as 1 and 0.
    boolean: bool = False

    @property
    def is_numeric(self) -> bool:
        return self.levels is None

    @property
    def lists_all_levels(self) -> bool:
        """Whether any other text is new since training. A feature that no split uses lists no level."""
        return self.levels != () and not self.partial

    @cached_property
    def codes(self) -> dict[str, float]:
        """Every text that the feature knows, matched exactly: a level's index, or NaN for missing."""
        known = {level: float(code) for code, level in enumerate(self.levels or ())}
        known |= {text: float(code) for code, texts in enumerate(self.spellings) for text in texts}
        return known | dict.fromkeys(("", *self.missing_texts), math.nan)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.codes, len(self.levels or ()))

    @cached_property
    def levels_by_number(self) -> dict[float, str]:
        """The known text behind each number that a loader may have made of it: 7 of `07`, true of `yes`."""
        rivals: dict[float, list[str]] = {}
        for text in self.codes:
            if _NUMBER.fullmatch(text) and abs(float(text)) < 2**53:
                rivals.setdefault(float(text), []).append(text)
        found = dict(self._spellings.truth_levels)
        for number, texts in rivals.items():
            if number_text(number) in texts:
                found[number] = number_text(number)
            elif len({self.codes[text] for text in texts}) == 1:
                found[number] = texts[0]
        for number, text in list(found.items()):
            if number % 1 and abs(number) < 2**16:
                found.setdefault(float(np.float32(number)), text)  # As a column of single floats holds it.
        return found

    def level_of(self, value: Any) -> str | None:
        """As `as_level`, but a number or a boolean is the level that it was made from."""
        text = as_level(value)
        if text is None or text in self.codes or not is_number(value):
            return text
        return self.levels_by_number.get(float(value if isinstance(value, _NARROW) else text), text)

    def normalise(self, text: str) -> str:
        """The known text that this is a slip of, the empty text if it means missing, or else itself."""
        return text if text in self.codes else self._spellings.normalise(text)

    def normaliser(self) -> LevelNormaliser:
        return LevelNormaliser(self.name, self.codes, self.normalise, self.lists_all_levels)

    def encode_value(self, value: Any) -> float:
        """Encode one value, normalising nothing. The error says what is wrong with it, but not where."""
        if self.levels is not None:
            return self.codes.get(value if type(value) is str else self.level_of(value) or "", UNSEEN)
        if type(value) is float or (type(value) is int and -(2**63) < value < 2**63):
            number = float(value)
        elif isinstance(value, str):
            number = self._read_number(value)
        elif isinstance(value, _NARROW):
            return float(self._encode_at_once(np.array([value]))[0])
        elif is_number(value):
            try:
                number = float(value)
            except OverflowError:
                number = math.inf
        else:
            number = self._read_number(as_level(value) or "")
        if math.isinf(number):
            raise DataError("infinity is not a usable value")
        return math.nan if number in self.missing_numbers else number

    def _read_number(self, text: str) -> float:
        bare = text.strip()
        if text in self.codes or bare in self.codes:
            return math.nan
        if _NUMBER.fullmatch(bare):
            return float(bare)
        if bare.lower() in TRUTH_VALUES:
            return TRUTH_VALUES[bare.lower()]
        raise DataError(f"expected a number, got the text {text[:60]!r}")

    def encode(self, column: Column) -> NDArray[np.float64]:
        """Encode a column. An error names its row.

        Slips in the spelling of a level are normalised with a warning.
        """
        if not isinstance(column, TextColumn) and column.dtype.kind in "mM":
            raise DataError(f"Column {self.name!r} holds dates or times. Turn it into a number, or drop it.")
        try:
            return self._encode_at_once(column)
        except DataError as error:
            values = column.to_objects() if isinstance(column, TextColumn) else column
            # Again value by value, to find the row; the culprit may be in no row, as an unused category.
            encoded = self._encode_each(values)
            if isinstance(column, TextColumn):
                return np.fromiter(encoded, np.float64, len(values))
            list(encoded)
            raise DataError(f"Column {self.name!r}: {error}.") from None

    def _encode_each(self, values: Iterable[Any]) -> Iterator[float]:
        for row, value in enumerate(values, 1):
            try:
                yield self.encode_value(value)
            except DataError as error:
                raise DataError(f"Column {self.name!r}, row {row}: {error}.") from None

    def _encode_at_once(self, column: Column) -> NDArray[np.float64]:
        if isinstance(column, TextColumn) or self.levels is not None:
            text = as_text_column(column, self.level_of)
            if self.levels is not None:
                text = (normaliser := self.normaliser()).normalise(text)
                for notice in normaliser.notices(unseen=False):
                    warnings.warn(notice, BitaoWarning, stacklevel=2)
            return np.array([*map(self.encode_value, text.values), math.nan])[text.codes]
        if column.dtype.kind not in "biuf":
            return np.fromiter(map(self.encode_value, column), np.float64, len(column))
        numbers = column.astype(np.float64, copy=False)
        if np.isinf(numbers).any():
            raise DataError("infinity is not a usable value")
        if self.missing_numbers:
            return np.where(holds_codes(column, self.missing_numbers), np.nan, numbers)
        return numbers

    def decode_value(self, encoded: float) -> bool | float | str | None:
        """The number, truth value or level that an encoded value stands for; None for missing or unseen."""
        if math.isnan(encoded):
            return None
        if self.levels is None:
            return bool(encoded) if self.boolean and encoded in (0, 1) else float(encoded)
        return None if encoded == UNSEEN else self.levels[int(encoded)]


@dataclass(frozen=True)
class Schema:
    """A model's features, in the order of an encoded row."""

    features: tuple[Feature, ...]

    def __len__(self) -> int:
        return len(self.features)

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __getitem__(self, index: int) -> Feature:
        return self.features[index]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise DataError(f"There is no feature {name!r}.{suggest(name, self.names)}")
        return self.names.index(name)

    def select(self, table: Any, used: Sequence[int] | None = None) -> Columns:
        """A table's columns under the features' names. Only those in `used` need be there, and are read."""
        wanted = self.names if used is None else [self.names[index] for index in used]
        columns = to_columns(table, set(wanted), self.names)
        if not columns.named:
            if len(columns.by_name) != len(self):
                raise DataError(
                    f"The rows have {len(columns.by_name)} values, but the model has {len(self)} features."
                )
            return Columns(dict(zip(self.names, columns.by_name.values(), strict=True)), columns.n_rows)
        for name in wanted:
            if name not in columns.by_name:
                hint = suggest(name, columns.by_name.keys() - set(self.names))
                raise DataError(f"The model needs the column {name!r}, which is absent.{hint}")
        return columns

    def encode(self, table: Any, used: Sequence[int] | None = None) -> NDArray[np.float64]:
        """Encode a table as a C-ordered `[rows, features]` matrix.

        Only the features in `used` need be there; the others are not read, and come out as NaN.
        """
        columns = self.select(table, used)
        encoded = np.full((columns.n_rows, len(self)), np.nan)
        for index in range(len(self)) if used is None else used:
            encoded[:, index] = self[index].encode(columns.by_name[self.names[index]])
        return encoded
