"""What a user can say about a file where the file itself is ambiguous."""

import codecs
import os
from dataclasses import dataclass

from bitao.errors import DataError, Option

# A path, "-" for standard input, or the bytes of a CSV.
Source = str | os.PathLike[str] | bytes

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DECIMAL_NAMES = {"point": ".", "dot": ".", ".": ".", "comma": ",", ",": ","}
# No file is in these, and they take time by the square of a text's length.
_HOST_NAME_CODECS = ("idna", "punycode")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is the command-line flag of the same name. None leaves the matter to the file."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    # From 1, or 0 if the file has no header.
    header_row: int | None = None
    skip_rows: tuple[int, ...] = ()
    skip_footer: int | None = None
    rename_duplicates: bool = False
    pad_rows: bool = False

    def __post_init__(self) -> None:
        if self.decimal is not None and self.decimal.lower() not in _DECIMAL_NAMES:
            raise DataError(Option("decimal"), f" is point or comma, not {self.decimal!r}.")
        character = self.delimiter_character
        if character is not None and (len(character.encode()) != 1 or character in '"\r\n\0'):
            raise DataError(
                Option("delimiter"), f" is one plain character, or the word tab, not {self.delimiter!r}."
            )
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
                if codecs.lookup(self.encoding).name in _HOST_NAME_CODECS:
                    raise LookupError
            except (LookupError, ValueError):
                raise DataError(
                    f"{self.encoding!r} is not a known encoding. Examples: utf-8, cp1251, shift_jis."
                ) from None
        if min(self.skip_rows, default=1) < 1 or min(self.header_row or 0, self.skip_footer or 0) < 0:
            raise DataError("Rows count from 1, and ", Option("skip_footer"), " cannot be negative.")

    @property
    def decimal_mark(self) -> str | None:
        return None if self.decimal is None else _DECIMAL_NAMES[self.decimal.lower()]

    @property
    def delimiter_character(self) -> str | None:
        if self.delimiter is None:
            return None
        return _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
