"""The two columns of a survival outcome: whether the event was seen, and how long the row was followed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn, as_column, to_columns
from bitao.errors import DataError
from bitao.model.schema import Feature, as_level, as_text_column

_YES_OR_NO = dict.fromkeys(("1", "1.0", "true"), "yes") | dict.fromkeys(("0", "0.0", "false"), "no")


def read_follow_up(y: Any, event: Any = None) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Whether each row had the event, and for how long it was followed.

    `y` is a record array, a table, or a tuple of two columns: the event, then the time. `event` is the value
    that marks an event, for a column that does not say yes or no.
    """
    (event_name, marks), (time_name, times) = follow_up_columns(y).items()
    duration = Feature(time_name).encode(as_column(times, time_name))
    is_event = _events(as_text_column(marks), event_name, event)
    if not (duration >= 0).all():
        raise DataError(
            f"Row {np.argmin(duration >= 0) + 1} has a missing or negative time in {time_name!r}."
        )
    return is_event, duration


def follow_up_columns(y: Any) -> dict[str, Column]:
    """The event's column and the time's, by name, as they were given."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        y = {name: y[name] for name in fields}
    elif isinstance(y, tuple) and len(y) == 2:
        names = [getattr(column, "name", None) for column in y]
        are_names = all(name and isinstance(name, str) for name in names) and len(set(names)) == 2
        y = dict(zip(names if are_names else ("event", "time"), y, strict=True))
    is_table = isinstance(y, dict) or hasattr(y, "columns") or np.ndim(y) == 2
    if not is_table or len((table := to_columns(y)).by_name) != 2:
        raise DataError(
            "y must hold two columns: whether the event happened, and the time to it or to leaving."
        )
    return table.by_name if table.named else dict(zip(("event", "time"), table.by_name.values(), strict=True))


def _events(marks: TextColumn, name: str, event: Any) -> NDArray[np.bool_]:
    def meaning(text: str) -> str:
        return _YES_OR_NO.get(text.strip().casefold(), text.strip().casefold())

    meanings = np.array([meaning(text) for text in (*marks.values, "")])[marks.codes]
    if (meanings == "").any():
        raise DataError(f"Row {np.argmax(meanings == '') + 1} has no value for {name!r}.")
    if event is None and (unclear := ~np.isin(meanings, ("yes", "no"))).any():
        found = marks.values[marks.codes[unclear.argmax()]]
        raise DataError(
            f"Row {unclear.argmax() + 1} has {found!r} for {name!r}, which must say yes or no, or 1 or 0. "
            "Give the event before the time, or name the value that marks an event."
        )
    return meanings == meaning("yes" if event is None else as_level(event) or "")
