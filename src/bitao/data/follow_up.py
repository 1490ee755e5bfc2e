"""The two columns of a survival outcome: whether the event was seen, and how long the row was followed."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn, as_column, to_columns
from bitao.errors import BitaoWarning, DataError, Option
from bitao.formatting import shown_list
from bitao.model.schema import Feature, as_level, as_text_column

_YES_OR_NO = dict.fromkeys(("1", "1.0", "true"), "yes") | dict.fromkeys(("0", "0.0", "false"), "no")


def read_follow_up(
    y: Any, event: Any = None, censored: tuple[str, ...] | None = None
) -> tuple[NDArray[np.bool_], NDArray[np.float64], tuple[str, ...]]:
    """Whether each row had the event, for how long it was followed, and the values that mean no event.

    `y` is a record array, a table, or a tuple of two columns: the event, then the time. `event` is the value
    that marks an event, for a column that does not say yes or no. If the `censored` values are known
    from training, any other is refused.
    """
    (event_name, marks), (time_name, times) = follow_up_columns(y).items()
    duration = Feature(time_name).encode(as_column(times, time_name))
    is_event, censored = _events(as_text_column(marks), event_name, event, censored)
    if not (duration >= 0).all():
        raise DataError(
            f"Row {np.argmin(duration >= 0) + 1} has a missing or negative time in {time_name!r}."
        )
    return is_event, duration, censored


def event_text(event: Any) -> str | None:
    """The value that marks an event, unless it is a way to say yes."""
    text = as_level(event) if not isinstance(event, bool | np.bool_) else str(event).lower()
    return None if not text or _meaning(text) == "yes" else text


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


def _meaning(text: str) -> str:
    folded = text.strip().casefold()
    return _YES_OR_NO.get(folded, folded)


def _events(
    marks: TextColumn, name: str, event: Any, censored: tuple[str, ...] | None
) -> tuple[NDArray[np.bool_], tuple[str, ...]]:
    meanings = np.array([_meaning(text) for text in (*marks.values, "")])[marks.codes]
    if (meanings == "").any():
        raise DataError(f"Row {np.argmax(meanings == '') + 1} has no value for {name!r}.")

    def first_of(rows: NDArray[np.bool_]) -> str:
        return f"Row {rows.argmax() + 1} has {marks.values[marks.codes[rows.argmax()]]!r} for {name!r}"

    own = _meaning(event_text(event) or "yes")
    is_event, opposite = meanings == own, {"yes": ["no"], "no": ["yes"]}.get(own, [])
    if censored is not None:
        if (unknown := ~np.isin(meanings, [own, *opposite, *map(_meaning, censored)])).any():
            others = f", and {shown_list(censored)} meant none" if censored else ""
            raise DataError(
                f"{first_of(unknown)}, which training never saw. "
                f"The event was {own if event is None else event!r}{others}. Write it as one of those."
            )
        return is_event, censored
    if event is None and (unclear := ~np.isin(meanings, ("yes", "no"))).any():
        raise DataError(
            f"{first_of(unclear)}, which must say yes or no, or 1 or 0. Give the event before the time, "
            "or name the value that marks an event with ",
            Option("pos_label"),
            ".",
        )
    seen = sorted((marks.values[code].strip() for code in np.unique(marks.codes[~is_event])), reverse=True)
    censored = tuple(sorted({_meaning(text): text for text in seen}.values()))
    if len(censored) > 1:
        message = (
            f"Only {event!r} is an event in {name!r}. Each of {shown_list(censored)} is taken as censored."
        )
        warnings.warn(message, BitaoWarning, stacklevel=6)
    return is_event, censored
