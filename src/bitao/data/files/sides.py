"""The columns that stand beside the features: each row's weight, group, time, exposure and so on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns, TextColumn
from bitao.data.counts import written_out
from bitao.data.dataset import Dataset, read_weights
from bitao.data.dates import seconds_of
from bitao.data.files.formats.cells import Cells
from bitao.data.files.formats.header import Names
from bitao.data.files.typing.spellings import missing_among
from bitao.data.files.typing.survey import Survey, refuse_word
from bitao.data.missing_codes import holds_declared
from bitao.data.outcome import Outcome
from bitao.errors import DataError, Option
from bitao.formatting import shown
from bitao.model.levels import fold
from bitao.model.schema import as_text_column

_AMOUNTS = {"weight": "a weight", "count": "a count", "exposure": "an exposure", "duration": "a duration"}


class SideColumns:
    """Where a file has the side columns that were asked for. Their roles are named as their flags are."""

    def __init__(self, names: Names, asked: Mapping[str, str | None]) -> None:
        self.roles = {role: names.require(n, Option(role)) for role, n in asked.items() if n is not None}
        self.names = {role: names.label(position) for role, position in self.roles.items()}
        self.positions = list(self.roles.values())
        self.amounts = {role: position for role, position in self.roles.items() if role in _AMOUNTS}
        self.as_text = [position for role, position in self.roles.items() if role == "by"]

    def numeric(self, cells: Cells, surveys: dict[int, Survey]) -> list[int]:
        """Those to be read as numbers."""
        found = []
        for role, position in self.roles.items():
            strays = surveys[position].strays() if position in surveys else []
            if role in _AMOUNTS and strays:
                refuse_word(cells, position, strays[0])
            if role == "against" and strays:
                refuse_word(cells, position, strays[0], " Give an old score, or its grades, as numbers.")
            if role in (*_AMOUNTS, "against", "time") and not strays:
                found.append(position)
        return found

    def sql(self, numbers: dict[int, str]) -> dict[str, str]:
        """What to fetch, given the SQL of the numeric columns."""
        return {
            role: f"c{position}" if role in ("group", "by") else numbers.get(position, f"c{position}")
            for role, position in self.roles.items()
        }

    def written_out(
        self, fetched: dict[Any, Column], numbers: NDArray[np.int64], drawn: Any = None
    ) -> tuple[dict[Any, Column], NDArray[np.int64]]:
        """The rows of a table of counts, each as many times as it stands for, or was `drawn`."""
        if "count" not in self.roles:
            return fetched, numbers
        counts = self.values(fetched, numbers, None)["count"] if drawn is None else drawn
        rows = written_out(counts, len(fetched), self.names["count"])
        return {key: column[rows] for key, column in fetched.items()}, numbers[rows]

    def refuse_codes(
        self, values: Mapping[str, Any], numbers: NDArray[np.int64], declared: Mapping[int, list[str]]
    ) -> None:
        """No row can do without its weight, exposure or duration, so a code there must not pass for one."""
        for role in (role for role in self.amounts if role != "count"):
            if (is_coded := holds_declared(values[role], declared.get(self.roles[role], ()))).any():
                raise DataError(
                    f"Column {shown(self.names[role])}, row {numbers[is_coded.argmax()]}: the {role} is a "
                    "code for a missing value. Leave such rows out or, if it is real, give ",
                    Option("missing"),
                    " only the columns that use the code.",
                )

    def values(
        self, fetched: dict[Any, Column], numbers: NDArray[np.int64], target: Column | None
    ) -> dict[str, Any]:
        """Each role's column, checked: codes for groups, seconds for dates, and the file's text for `by`."""
        found: dict[str, Any] = {}
        for role, name in self.names.items():
            column = as_text_column(fetched[role]) if role == "by" else fetched[role]
            if role == "time" and isinstance(column, TextColumn):
                column = _seconds(name, column, numbers)
            values = (
                _group_codes(column) if isinstance(column, TextColumn) else column.astype(float, copy=False)
            )
            if role == "by":
                assert isinstance(column, TextColumn)
                found[role] = TextColumn(np.where(np.isnan(values), -1, column.codes), column.values)
                continue
            if role == "against":  # An old score may be missing, or negative.
                found[role] = np.where(np.isfinite(values), values, np.nan)
                continue
            need = f"{_AMOUNTS[role]} of 0 or more" if role in _AMOUNTS else f"a {role}"
            unusable = ~np.isfinite(values) | ((values < 0) & (role in _AMOUNTS))
            refuse_rows(name, numbers, unusable, f"every row needs {need}")
            if role == "count":
                refuse_rows(name, numbers, values != np.rint(values), "a count must be a whole number")
            if role == "exposure" and isinstance(target, np.ndarray):
                refuse_rows(name, numbers, (values == 0) & (target > 0), "there are events, but no exposure")
            found[role] = np.unique(values, return_inverse=True)[1] if role == "group" else values
        return found


def dataset_of(
    columns: Columns,
    outcome: Outcome,
    target: Column,
    sides: Mapping[str, Any],
    names: Mapping[str, str],
    numbers: NDArray[np.int64],
) -> Dataset:
    """A file's rows, with `target` read as this outcome. `sides` are by role, and so are their `names`."""
    if outcome.power is not None and isinstance(target, np.ndarray):
        refuse_rows(names["target"], numbers, target < 0, "a count or an amount cannot be negative")
    outcome.check_roles(sides.get("exposure"), sides.get("duration"))
    y = {names["target"]: target, names["duration"]: sides["duration"]} if "duration" in sides else target
    named = outcome.named(exposure=names.get("exposure"), duration=names.get("duration"))
    return Dataset(
        columns,
        named.read(y, sides.get("exposure")),
        weight=read_weights(sides.get("weight"), columns.n_rows),
        groups=sides.get("group"),
        time=sides.get("time"),
        by=sides.get("by"),
        line=numbers if "count" in sides else None,
        side_names={role: name for role, name in names.items() if role not in ("target", *named.names)},
    )


def refuse_rows(name: str, numbers: NDArray[np.int64], faulty: NDArray[np.bool_], fault: str) -> None:
    """Name the first faulty row of a column, if there is one."""
    if count := int(faulty.sum()):
        others = f" That goes for {count:,} rows." if count > 1 else ""
        raise DataError(f"Column {shown(name)}, row {numbers[faulty.argmax()]}: {fault}.{others}")


def _group_codes(column: TextColumn) -> NDArray[np.float64]:
    code_of: dict[str, int] = {}
    missing = missing_among(column.values)
    codes = [
        np.nan if text in missing else code_of.setdefault(fold(text), len(code_of)) for text in column.values
    ]
    return np.array([*codes, np.nan])[column.codes]


def _seconds(name: str, column: TextColumn, numbers: NDArray[np.int64]) -> NDArray[np.float64]:
    known = seconds_of(name, column.values, lambda code: numbers[np.argmax(column.codes == code)])
    seconds = np.array([*known, np.nan])[column.codes]
    if (unread := np.isnan(seconds) & (column.codes >= 0)).any():
        text = shown(column.values[column.codes[unread.argmax()]])
        refuse_rows(name, numbers, unread, f"{text} is not a date like 2024-12-31")
    return seconds
