"""The options of a V1 request, from its query string or from `parameters` in its body."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from flask import Request

from bitao.errors import DataError, Message, Option, suggest
from bitao.explanation.reasons import MAX_REASONS
from bitao.runtime.counterfactuals.goal import MAX_COUNTERFACTUALS
from bitao.runtime.service.served import Served


@dataclass(frozen=True)
class Parameter:
    """`schema` is JSON Schema: it both checks a value and describes it in /openapi.json."""

    description: str
    schema: dict[str, Any]


def _whole(low: int, high: int = 10**9) -> dict[str, Any]:
    return {"type": "integer", "minimum": low, "maximum": high}


_TEXT, _NUMBER, _TRUTH = {"type": "string"}, {"type": "number"}, {"type": "boolean"}
_TEXTS = {"type": "array", "items": _TEXT}
_REASONS = Parameter("How many reasons to give, the weightiest first.", _whole(0, MAX_REASONS))

PREDICT = {"reasons": _REASONS, "rule": Parameter("Add each row's rule.", _TRUTH)}
EXPLAIN = {
    "reasons": _REASONS,
    "counterfactuals": Parameter("How many changes to suggest, at most.", _whole(0, MAX_COUNTERFACTUALS)),
    "fixed": Parameter("Columns that cannot change.", _TEXTS),
    "only_up": Parameter("Columns that can only rise.", _TEXTS),
    "only_down": Parameter("Columns that can only fall.", _TEXTS),
    "within": Parameter("Ranges for changed values, each as COLUMN=LOW..HIGH.", _TEXTS),
    "wanted": Parameter("The class that changes should lead to.", _TEXT),
    "at_least": Parameter("The least value, or probability, that changes should lead to.", _NUMBER),
    "at_most": Parameter("The greatest value, or probability, that changes should lead to.", _NUMBER),
}
CSV_READING = {
    "encoding": Parameter("CSV: the encoding, if not UTF-8, UTF-16 or cp1252.", _TEXT),
    "delimiter": Parameter("CSV: what separates the cells.", _TEXT),
    "decimal": Parameter("CSV: the decimal mark, point or comma.", _TEXT),
    "header_row": Parameter("CSV: the row that holds the column names.", _whole(1)),
    "skip_row": Parameter("CSV: data rows to leave out.", {"type": "array", "items": _whole(1)}),
    "skip_footer": Parameter("CSV: how many of the last rows to leave out.", _whole(0)),
    "pad_rows": Parameter("CSV: read a row that lacks its last cells as having gaps there.", _TRUTH),
    "rename_duplicates": Parameter("CSV: call a second column of one name NAME_2.", _TRUTH),
}
CSV_WRITING = {
    "keep": Parameter("CSV: columns to carry into the reply, or * for all.", _TEXTS),
    "raw": Parameter("CSV: put no apostrophe before text that a spreadsheet would run.", _TRUTH),
}


def drawing(served: Served) -> dict[str, Parameter]:
    """The parameters of a model's picture."""
    leaf = Parameter("The leaf whose path is lit.", _whole(0, len(served.model.predicted_labels) - 1))
    width = Parameter("The width to lay it out for, in pixels.", _whole(300, 10_000))
    return ({"leaf": leaf} if served.is_tree else {}) | {"width": width}


def spelled(message: str | Message) -> str:
    """A message with the options that it points to as query parameters."""

    def spell(option: Option) -> str:
        value = "..." if option.value is ... else str(option.value).lower()
        return f"?{option.name}={value}"

    return message if isinstance(message, str) else message.spelled(spell)


def read_parameters(request: Request, known: Mapping[str, Parameter], in_body: Any = None) -> dict[str, Any]:
    """The options given. An unknown one is refused, since a slip in `fixed` must not go unnoticed."""
    if in_body is None and not request.query_string:
        return {}
    if not isinstance(in_body, dict | None):
        raise DataError("The 'parameters' must be an object.")
    try:
        in_query = {name.replace("-", "_"): values for name, values in request.args.lists()}
    except UnicodeDecodeError:
        raise DataError("The query string is not UTF-8.") from None
    options = {}
    for name, given in (in_query | (in_body or {})).items():
        if name not in known:
            hint = suggest(name, known) or f" This request takes {', '.join(known)}."
            raise DataError(f"There is no parameter {name[:60]!r}.{hint}")
        if given is None:
            continue
        schema, values = known[name].schema, given if isinstance(given, list) else [given]
        if schema["type"] == "array":
            options[name] = [_read(name, schema["items"], value) for value in values]
        elif len(values) == 1:
            options[name] = _read(name, schema, values[0])
        else:
            raise DataError(f"The parameter {name!r} takes one value.")
    return options


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "string": (str, "text"),
    "number": (float, "a number"),
    "integer": (lambda text: int(text.removesuffix(".0")), "a whole number from {minimum} to {maximum:,}"),
    "boolean": (
        lambda text: {"true": True, "1": True, "false": False, "0": False}[text.lower()],
        "true or false",
    ),
}


def _read(name: str, schema: Mapping[str, Any], value: Any) -> Any:
    reader, expected = _READERS[schema["type"]]
    refusal = DataError(f"The parameter {name!r} must be {expected.format_map(schema)}.")
    if not isinstance(value, str | int | float):
        raise refusal
    try:
        result = reader(str(value))
    except (KeyError, ValueError):
        raise refusal from None
    if "minimum" in schema and not schema["minimum"] <= result <= schema["maximum"]:
        raise refusal
    return result
