"""A model as one C99 file, in doubles or in integers."""

from collections.abc import Mapping
from typing import Any

from bitao.compiler.c.doubles import DoubleWriter
from bitao.compiler.c.integers import IntegerWriter
from bitao.compiler.c.writer import CWriter
from bitao.compiler.program import Program
from bitao.errors import BitaoError, Option
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import ensemble_of


def to_c(
    model: Any,
    *,
    prefix: str = "model",
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    contributions: bool = False,
    integer: bool = False,
    scales: Mapping[str, float] | None = None,
    text: bool = True,
    self_test: bool = False,
) -> str:
    """One C99 file that needs no library. Every name in it starts with `prefix`.

    With `integer`, an input is an `int32_t`: its value times its scale, so `scales={"temp": 10}` gives `temp`
    in tenths. A scale is by default that of the decimals that training saw. `text=False` leaves out every
    string, and `self_test` adds a function that checks the compiled model on `verify`'s rows.
    """
    program = _program(model, text, reasons, reason_codes, labels, contributions)
    return _writer(program, prefix, integer, scales, text, self_test).render("model.c.jinja")


def to_c_header(
    model: Any,
    *,
    prefix: str = "model",
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    contributions: bool = False,
    integer: bool = False,
    scales: Mapping[str, float] | None = None,
    text: bool = True,
    self_test: bool = False,
) -> str:
    """The declarations of `to_c` with the same options, for C and C++ callers."""
    program = _program(model, text, reasons, reason_codes, labels, contributions)
    return _writer(program, prefix, integer, scales, text, self_test).render("model.h.jinja")


def _program(model: Any, text: bool, *outputs: Any) -> Program:
    # C has a tree's rule unasked.
    return Program(model, text and ensemble_of(model).is_single_tree, *outputs)


def _writer(
    program: Program,
    prefix: str,
    integer: bool,
    scales: Mapping[str, float] | None,
    text: bool,
    self_test: bool,
) -> CWriter:
    if integer:
        return IntegerWriter(program, prefix, text, self_test, scales=scales or {})
    if scales:
        raise BitaoError(
            "Scales are the units of integer inputs, so they need ", Option("integer", True), "."
        )
    return DoubleWriter(program, prefix, text, self_test)
