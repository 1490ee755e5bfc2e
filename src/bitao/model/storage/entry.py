"""A value in a model file, read with a check."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from bitao.errors import ModelFileError

T = TypeVar("T")


class Entry:
    """A JSON value that knows its place in the file, so that each complaint can name it."""

    def __init__(self, value: Any, place: str) -> None:
        self.value, self.place = value, place
        self._read_keys: set[str] = set()

    def require(self, condition: object, expected: str) -> None:
        if not condition:
            raise ModelFileError(f"{self.place or 'the file'} must {expected}.")

    def __contains__(self, key: str) -> bool:
        self.require(isinstance(self.value, dict), "be an object")
        return key in self.value

    def __getitem__(self, key: str) -> "Entry":
        self.require(key in self, f"have the key {key!r}")
        self._read_keys.add(key)
        return Entry(self.value[key], f"{self.place}.{key}".lstrip("."))

    def optional(self, key: str, read: Callable[["Entry"], T]) -> T | None:
        return read(self[key]) if key in self else None

    def unread(self) -> dict[str, Any]:
        self.require(isinstance(self.value, dict), "be an object")
        return {key: value for key, value in self.value.items() if key not in self._read_keys}

    def refuse_unread(self) -> None:
        for key in self.unread():
            self.require(False, f"not have the unknown key {key!r}")

    def each(self, read: Callable[["Entry"], T], length: int | None = None) -> tuple[T, ...]:
        self.require(isinstance(self.value, list), "be a list")
        self.require(length in (None, len(self.value)), f"have {length} entries")
        return tuple(read(Entry(item, f"{self.place}[{index}]")) for index, item in enumerate(self.value))

    def text(self) -> str:
        self.require(isinstance(self.value, str), "be text")
        self.require(self.value.encode(errors="replace").decode() == self.value, "be valid Unicode")
        return self.value

    def choice(self, *options: str) -> str:
        self.require(self.value in options, f"be one of {', '.join(options)}")
        return self.value

    def truth(self) -> bool:
        self.require(isinstance(self.value, bool), "be true or false")
        return self.value

    def integer(self, low: int = 0, stop: int = 2**63) -> int:
        self.require(
            type(self.value) is int and low <= self.value < stop,
            f"be a whole number from {low} to {stop - 1}",
        )
        return self.value

    def number(self) -> float:
        self.require(
            type(self.value) in (int, float) and abs(self.value) <= sys.float_info.max, "be a finite number"
        )
        return float(self.value)

    def size(self) -> float:
        self.require(self.number() >= 0, "not be negative")
        return float(self.value)

    def probability(self) -> float:
        self.require(0 <= self.number() <= 1, "be from 0 to 1")
        return float(self.value)
