"""A column's name in words, and its unit."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

from bitao.errors import BitaoError, BitaoWarning, Option, suggest
from bitao.formatting import shown_list
from bitao.model.ensemble import Ensemble


class Label(NamedTuple):
    name: str
    unit: str = ""


# Keyed by a feature's name, or the target's. A plain string is a name without a unit.
Labels = Mapping[str, Label | tuple[str, str] | str]


def labelled_columns(model: Ensemble) -> list[str]:
    training = model.history.training
    return [*model.schema.names, model.target.name, *filter(None, (training.exposure, training.duration))]


def checked_labels(labels: Labels | None, model: Ensemble) -> dict[str, Label]:
    """Labels for columns that the model lacks are passed over with a warning, unless they look like slips."""
    if not labels:
        return {}
    checked, columns, schema = {}, set(labelled_columns(model)), model.schema
    if strangers := [column for column in labels if column not in columns]:
        for column in strangers:
            if hint := suggest(column, sorted(columns.difference(labels))):
                raise BitaoError(Option("labels"), f": the model has no column {column!r}.{hint}")
        ignored = f"The model has no column {shown_list(map(str, strangers))}, so that label is not used."
        warnings.warn(ignored, BitaoWarning, stacklevel=2)
    for column, given in labels.items():
        if column not in columns:
            continue
        parts = [given] if isinstance(given, str) else given
        if isinstance(parts, Mapping):
            parts = [parts.get("name", parts.get("label", "")), parts.get("unit", "")]
        if not (isinstance(parts, tuple | list) and len(parts) in (1, 2) and {*map(type, parts)} == {str}):
            raise BitaoError(Option("labels"), f" must give {column!r} a name, or a name and a unit.")
        name, *unit = (" ".join(part.split()) for part in parts)
        checked[column] = Label(name or column, *unit)
    shown = [checked.get(column, Label(column)) for column in schema.names]
    for column, label in zip(schema.names, shown, strict=True):
        if column in checked and shown.count(label) > 1:
            raise BitaoError(Option("labels"), f" would have two columns read as {label.name!r}.")
    return checked
