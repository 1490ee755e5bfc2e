"""Writing XML as plain function calls. An element is its text, in which no user's text breaks a line."""

import re
from collections.abc import Iterable, Mapping
from xml.sax.saxutils import escape

from bitao.errors import BitaoError
from bitao.formatting import number_text
from bitao.model.target import ClassLabel, class_text

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser would turn the white space among these into blanks.
_ENTITIES = {"\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def _escaped(value: ClassLabel) -> str:
    text = number_text(value) if isinstance(value, float) else class_text(value)
    if _NOT_XML.search(text):
        raise BitaoError(f"{text!r} holds a control character, which XML cannot.")
    return escape(text, _ENTITIES)


def _start(tag: str, attributes: Mapping[str, ClassLabel | None]) -> str:
    given = ((name, _escaped(value)) for name, value in attributes.items() if value is not None)
    return " ".join([tag, *('{}="{}"'.format(name, text.replace('"', "&quot;")) for name, text in given)])


def element(tag: str, /, *children: str, **attributes: ClassLabel | None) -> str:
    if not children:
        return f"<{_start(tag, attributes)}/>"
    inside = "\n".join(children).replace("\n", "\n  ")
    return f"<{_start(tag, attributes)}>\n  {inside}\n</{tag}>"


def text_element(tag: str, value: ClassLabel, /, **attributes: ClassLabel | None) -> str:
    return f"<{_start(tag, attributes)}>{_escaped(value)}</{tag}>"


def table(rows: Iterable[Mapping[str, ClassLabel]]) -> str:
    lines = (f"<row>{''.join(text_element(*cell) for cell in row.items())}</row>" for row in rows)
    return element("InlineTable", *lines)


def data_type(values: Iterable[ClassLabel]) -> str:
    """Whole numbers that an engine's 32 bits cannot hold are given as text."""
    values = list(values)
    if type(values[0]) is int and not all(abs(int(value)) < 2**31 for value in values):
        return "string"
    return {bool: "boolean", int: "integer", float: "double", str: "string"}[type(values[0])]


def field(name: str) -> str:
    return element("FieldRef", field=name)


def constant(value: ClassLabel) -> str:
    return text_element("Constant", value, dataType=data_type([value]))


def apply(function: str, *arguments: str) -> str:
    return element("Apply", *arguments, function=function)


def looked_up(
    name: str, values: Mapping[str, ClassLabel] | Mapping[int, ClassLabel], default: str | None = None
) -> str:
    """The value for that of the field `name`."""
    return element(
        "MapValues",
        element("FieldColumnPair", field=name, column="key"),
        table({"key": key, "value": value} for key, value in values.items()),
        outputColumn="value",
        dataType=data_type(values.values()),
        defaultValue=default,
    )
