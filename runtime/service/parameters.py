"""The options of a V1 request, from its query string or from `parameters` in its body."""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from flask import Request
from msgspec import Meta, Struct

from bitao.errors import DataError, Message, Option, suggest
from bitao.explanation.reasons import MAX_REASONS
from bitao.model.target import ClassLabel
from bitao.runtime.counterfactuals.goal import MAX_COUNTERFACTUALS, Goal
from bitao.runtime.service.settings import MAX_COLUMNS

Options = TypeVar("Options", bound=Struct)

Texts = Annotated[tuple[str, ...], Meta(max_length=MAX_COLUMNS)]
Position = Annotated[int, Meta(ge=1, le=10**9)]
Reasons = Annotated[
    Annotated[int, Meta(ge=0, le=MAX_REASONS)] | None,
    Meta(description="How many reasons to give, the most important first."),
]
RangeEnd = str | float | None
# People type .5, which JSON's grammar lacks.
_BARE_POINT = re.compile(r"^(-?)(\.\d+)$")


class PredictOptions(Struct, frozen=True, forbid_unknown_fields=True):
    reasons: Reasons = None
    rule: Annotated[bool, Meta(description="Add each row's rule.")] = False
    contributions: Annotated[bool, Meta(description="Add a scorecard's points by characteristic.")] = False


class ExplainOptions(Struct, frozen=True, forbid_unknown_fields=True):
    reasons: Reasons = None
    counterfactuals: Annotated[
        int, Meta(ge=0, le=MAX_COUNTERFACTUALS, description="How many changes to suggest, at most.")
    ] = Goal.counterfactuals
    fixed: Annotated[Texts, Meta(description="Columns that cannot change.")] = ()
    only_up: Annotated[Texts, Meta(description="Columns that can only rise.")] = ()
    only_down: Annotated[Texts, Meta(description="Columns that can only fall.")] = ()
    within: Annotated[
        Texts | dict[str, tuple[RangeEnd, RangeEnd]],
        Meta(
            description='Ranges for changed values: COLUMN=LOW..HIGH, or in a body {"COLUMN": [LOW, HIGH]}.'
        ),
    ] = ()
    wanted: Annotated[ClassLabel | None, Meta(description="The class that changes should lead to.")] = None
    at_least: Annotated[float | None, Meta(description="The least value or probability to lead to.")] = None
    at_most: Annotated[float | None, Meta(description="The greatest value or probability to lead to.")] = None


class CsvReading(Struct, frozen=True):
    encoding: Annotated[str | None, Meta(description="CSV: if not UTF-8, UTF-16 or cp1252.")] = None
    delimiter: Annotated[str | None, Meta(description="CSV: what separates the cells.")] = None
    decimal: Annotated[str | None, Meta(description="CSV: the decimal mark, point or comma.")] = None
    header_row: Annotated[Position | None, Meta(description="CSV: the row with the column names.")] = None
    skip_row: Annotated[tuple[Position, ...], Meta(description="CSV: data rows to leave out.")] = ()
    skip_footer: Annotated[
        Annotated[int, Meta(ge=0, le=10**9)] | None, Meta(description="CSV: how many last rows to leave out.")
    ] = None
    pad_rows: Annotated[bool, Meta(description="CSV: read the cells that a short row lacks as missing.")] = (
        False
    )
    rename_duplicates: Annotated[bool, Meta(description="CSV: call a second column of one name NAME_2.")] = (
        False
    )


class CsvWriting(Struct, frozen=True):
    keep: Annotated[Texts, Meta(description="CSV: columns to carry into the reply, or * for all.")] = ()
    raw: Annotated[
        bool, Meta(description="CSV: put no apostrophe before text that looks like a formula.")
    ] = False


class PictureOptions(Struct, frozen=True):
    leaf: Annotated[
        Annotated[int, Meta(ge=0, le=10**9)] | None, Meta(description="The leaf of a tree whose path is lit.")
    ] = None
    width: Annotated[
        Annotated[int, Meta(ge=300, le=10_000)] | None, Meta(description="The width to fit, in pixels.")
    ] = None


def spelled(message: str | Message) -> str:
    """A message with the options that it points to as query parameters."""

    def spell(option: Option) -> str:
        value = "..." if option.value is ... else str(option.value).lower()
        return f"?{option.name}={value}"

    return message if isinstance(message, str) else message.spelled(spell)


class GivenOptions:
    """The options that a request gives. One that no `kind` has is refused: a slip in `fixed` must be seen."""

    def __init__(self, request: Request, *kinds: type[Struct], in_body: Any = None) -> None:
        if not isinstance(in_body, dict | None):
            raise DataError("The 'parameters' must be an object.")
        self._given: dict[str, Any] = _in_query(request) | (in_body or {})
        for name in self._given:
            if not any(name in kind.__struct_fields__ for kind in kinds):
                known = [name for kind in kinds for name in kind.__struct_fields__]
                hint = suggest(name, known) or f" This request takes {', '.join(known)}."
                raise DataError(f"There is no parameter {name[:60]!r}.{hint}")

    def read(self, kind: type[Options]) -> Options:
        defaults = kind()
        if not self._given:
            return defaults
        given = {
            name: _shaped(name, value, takes_many=getattr(defaults, name) == ())
            for name in kind.__struct_fields__
            if (value := self._given.get(name)) is not None
        }
        try:
            return msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            fault, _, place = str(error).partition(" - at `$.")
            raise DataError(f"The parameter {place.rstrip('`')!r} cannot be used. {fault}.") from None


def _in_query(request: Request) -> dict[str, list[str]]:
    if not request.query_string:
        return {}
    try:
        return {name.replace("-", "_"): values for name, values in request.args.lists()}
    except UnicodeDecodeError:
        raise DataError("The query string is not UTF-8.") from None


def _shaped(name: str, value: Any, takes_many: bool) -> Any:
    """A query gives a list for every option, and a body may give one value for a list."""
    if takes_many:
        return value if isinstance(value, list | dict) else [value]
    if isinstance(value, list):
        if len(value) != 1:
            raise DataError(f"The parameter {name!r} takes one value.")
        [value] = value
    return _BARE_POINT.sub(r"\g<1>0\2", value) if isinstance(value, str) else value
