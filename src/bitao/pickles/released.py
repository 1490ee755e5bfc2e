"""Opening what releases 1.0 and 1.1 pickled, which names modules and classes as they were then.

A pickle imports each module that it names. Where one has gone, `_Finder` gives a module of stand-ins.
Nothing here knows today's layout: a stand-in turns its old state into JSON, and a public class reads that.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from bitao import pickles

# What each old module held.
_MODULES = {
    "bitao.model": "Model unpickled",
    "bitao.outcome": "Leaves Target",
    "bitao.schema": "Feature Schema",
    "bitao.statistics": "ColumnSummary Statistics",
    "bitao.tree": "Kind Node Tree",
    "bitao.metrics": "",
    "bitao.metrics.drift": "Monitoring Period Shift",
    "bitao.metrics.intervals": "Estimate",
    "bitao.metrics.results": "CalibrationBin ClassFigures Evaluation GroupFigures LeafFigures NetBenefit",
    "bitao.metrics.stability": "Recurrence Spread Stability",
    "bitao.reasons": "",
    "bitao.reasons.codes": "ReasonCode",
    "bitao.wording": "",
    "bitao.wording.labels": "Label",
}
# Pickles also name the estimators, `Revision`, `HeldOutScore` and `PhaseDiagram`, in modules that still hold
# them. If one of those moves, list its old module above, and its name in `_stand_in`.


def install() -> None:
    """Nothing more is imported until a pickle asks. The finder is last, so it sees only failed imports."""
    sys.meta_path.append(_Finder())
    _Finder().exec_module(import_module("bitao.model"))  # Then a module, and now a package.


class _Finder:
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in _MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__)


def _find(module: str, name: str) -> Any:
    if name not in _MODULES[module].split():
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return _stand_in(name)


class _State:
    """A part of something else, which only holds what was pickled."""


@cache
def _stand_in(name: str) -> Any:
    match name:
        case "unpickled":
            return pickles.model
        case "Kind":
            return int
        case "Label":
            return pickles.public(name)
        case "Model":
            return _turning_into(pickles.public(name), _model)
        case "Estimate" | "Evaluation" | "Monitoring" | "ReasonCode" | "Stability":
            return _turning_into(pickles.public(name), partial(_result, pickles.public(name)))
    return _State


def _turning_into(current: type, upgrade: Callable[[dict[str, Any]], Any]) -> type:
    """A pickle makes a blank object before it gives the state, so that object must become the new one."""
    from msgspec.structs import force_setattr

    fields = getattr(current, "__struct_fields__", ())

    class Blank(current):
        def __post_init__(self) -> None:
            """There is nothing to check yet."""

        def __setstate__(self, state: dict[str, Any]) -> None:
            upgraded = upgrade(state)
            for field in fields:
                force_setattr(self, field, getattr(upgraded, field))
            if not fields:
                self.__dict__.update(vars(upgraded))
            vars(object)["__class__"].__set__(self, current)  # A frozen class refuses a plain assignment.

    class StandIn:
        def __new__(cls) -> Any:
            # A msgspec record has no `__new__`, and can only be made with all its fields.
            return Blank(**dict.fromkeys(fields)) if fields else object.__new__(Blank)

    return StandIn


def _result(current: type, state: dict[str, Any]) -> Any:
    """Its fields had the names that they still have in JSON."""
    import msgspec

    def plain(part: Any) -> Any:
        return vars(part) if isinstance(part, _State) else part.tolist()

    return msgspec.convert(msgspec.to_builtins(state, enc_hook=plain), current)


def _model(state: dict[str, Any]) -> Any:
    from bitao.pickles.first_model import file_text

    return pickles.model(file_text(**state))
