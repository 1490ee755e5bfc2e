"""Frozen dataclasses as JSON, read back by their annotations."""

import json
import sys
from dataclasses import MISSING, asdict, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_hints = cache(get_type_hints)
_LARGEST = {int: 2**63, float: sys.float_info.max}


def plain(record: Any) -> dict[str, Any]:
    """Lists, numbers and text, with None for what is undefined."""
    return json.loads(json.dumps(asdict(record), allow_nan=False))


def read(kind: type[T], stored: Any, place: str = "it") -> T:
    """What `plain` gave. A `ValueError` names the first part that is not of its type."""
    return _read(kind, stored, place)


def _read(kind: Any, stored: Any, place: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (present,) = (part for part in parts if part is not NoneType)
        return None if stored is None else _read(present, stored, place)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(stored, dict):
        for field in fields(kind):
            if field.name not in stored and field.default is field.default_factory is MISSING:
                raise ValueError(f"{place} has no {field.name}")
        names = (field.name for field in fields(kind) if field.name in stored)
        return kind(**{name: _read(_hints(kind)[name], stored[name], f"{place}.{name}") for name in names})
    if origin is tuple and isinstance(stored, list) and (parts[-1] is ... or len(parts) == len(stored)):
        kinds = parts[:1] * len(stored) if parts[-1] is ... else parts
        return tuple(_read(part, stored[index], f"{place}[{index}]") for index, part in enumerate(kinds))
    if origin is dict and isinstance(stored, dict):
        return {key: _read(parts[1], item, f"{place}.{key}") for key, item in stored.items()}
    if kind in _LARGEST and type(stored) in (int, kind) and abs(stored) <= _LARGEST[kind]:
        return kind(stored)
    if (origin is Literal and stored in parts) or (kind in (str, bool) and type(stored) is kind):
        return stored
    raise ValueError(f"{place} cannot be {stored!r:.40}")
