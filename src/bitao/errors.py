"""The errors that a user can cause, and help with wording them."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A setting that a message points to, by its name in Python, and perhaps with a value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Message(Exception):
    """Text and options in turn: `BitaoError("Name it with ", Option("pos_label"), ".")`.

    It prints with Python's names. The command line and the service spell the options in their own ways.
    """

    def __init__(self, *parts: str | Option) -> None:
        self.parts = parts
        super().__init__(self.spelled(str))

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]

    def spelled(self, spell: Callable[[Option], str]) -> str:
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in self.parts)


class BitaoError(Message, ValueError):
    """A mistake that the user can correct. The message names the cause."""


class DataError(BitaoError):
    """A table or a value that cannot be used."""


class ModelFileError(BitaoError):
    """A model file that is cut off, edited or from a newer format."""


class BitaoWarning(Message, UserWarning):
    """Something was decided for the user, who should know."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, offering the nearest known name; empty when none is near."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold()[:200], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
