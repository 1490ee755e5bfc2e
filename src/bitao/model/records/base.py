"""What the records share. Their types check shapes and ranges, and `require` checks what types cannot."""

import re
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from msgspec import UNSET, Meta

from bitao.errors import ModelFileError

T = TypeVar("T")

Size = Annotated[float, Meta(ge=0)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Fingerprint = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


class FilePart(msgspec.Struct, frozen=True, omit_defaults=True):
    """An object in the file. Its keys are written in the order of its fields, and defaults are left out."""

    def given(self) -> dict[str, Any]:
        """The keys that are present, with their values."""
        return {key: value for key, value in msgspec.structs.asdict(self).items() if value is not UNSET}

    def to_dict(self) -> dict[str, Any]:
        """As `json.dumps` takes it."""
        return msgspec.to_builtins(self, enc_hook=_builtin)


def _builtin(value: Any) -> Any:
    """A name may be of a subclass of `str`, and a figure may be NumPy's."""
    return str(value) if isinstance(value, str) else value.item()


class ModelPart(FilePart, frozen=True, forbid_unknown_fields=True):
    """An object that decides predictions, so that a key which is not understood cannot be passed over."""

    # The format that brought each key, where that is not the first.
    since: ClassVar[dict[str, int]] = {}
    # If there are any, the object has the keys of exactly one of these, and no key of another.
    forms: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def check_form(self) -> None:
        keys = {key for form in self.forms for key in form} & self.given().keys()
        choices = "; or ".join(", ".join(form) or "none of these" for form in self.forms)
        require(keys in map(set, self.forms), f"have the keys {choices}")


def lowest_format(value: Any) -> int:
    """The oldest format that can hold this record and all within it."""
    if isinstance(value, ModelPart):
        return max(max(value.since.get(key, 1), lowest_format(item)) for key, item in value.given().items())
    return max(map(lowest_format, value), default=1) if isinstance(value, tuple) else 1


class PartError(ModelFileError):
    """What is wrong with a part of the file. Its place grows as it passes up through `inside`."""

    def __init__(self, complaint: str, place: str = "") -> None:
        super().__init__(f"{place.lstrip('.') or 'the file'} {complaint}.")
        self.complaint, self.place = complaint, place


def require(condition: object, demand: str, key: str = "") -> None:
    """`demand` ends the sentence that begins with the object, or with its `key`, and "must"."""
    if not condition:
        raise PartError(f"must {demand}", f".{key}" if key else "")


def require_length(items: Sized, length: int, key: str) -> None:
    require(len(items) == length, f"have a length of {length}", key)


@contextmanager
def inside(key: str) -> Iterator[None]:
    try:
        yield
    except PartError as error:
        raise PartError(error.complaint, f".{key}{error.place}") from None


def each(key: str, build: Callable[..., T], *lists: Sequence[Any]) -> tuple[T, ...]:
    """Build each entry of the first list, which is under `key`, with its fellows from the other lists."""
    require_length(lists[0], len(lists[-1]), key)
    built = []
    for index, arguments in enumerate(zip(*lists, strict=True)):
        with inside(f"{key}[{index}]"):
            built.append(build(*arguments))
    return tuple(built)


def converted(value: Any, kind: type[T]) -> T:
    """Parsed JSON as a record, or as any other type."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        complaint = f"is not valid: {problem[0].lower()}{problem[1:200].rstrip('.')}"
        if key := re.fullmatch(r"Object (contains unknown|missing required) field `(.{0,80})`", problem):
            is_unknown = key[1] == "contains unknown"
            complaint = f"must {'not have the unknown' if is_unknown else 'have the'} key {key[2]!r}"
        raise PartError(complaint, place.removesuffix("`")) from None
