"""The columns that stand beside the features: each row's weight, group, time, exposure and so on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns, TextColumn
from bitao.data.counts import written_out
from bitao.data.dataset import Dataset, read_weights
from bitao.data.files.formats.cells import Cells
from bitao.data.files.formats.header import Names
from bitao.data.files.typing.numbers import literal
from bitao.data.files.typing.spellings import missing_among
from bitao.data.files.typing.survey import Survey, refuse_word
from bitao.data.outcome import Outcome
from bitao.errors import DataError
from bitao.model.levels import fold, shown
from bitao.model.schema import as_text_column

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAY_FIRST = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%y", "%d.%m.%Y"]
_MONTH_FIRST = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"]
_ONE_READING = ["%Y-%m", "%Y/%m", "%m/%Y", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%d%b%Y", "%b-%Y"]
_ONE_READING += ["%b %Y", "%B %Y", "%b %d, %Y", "%B %d, %Y"]


_AMOUNTS = {"weight": "a weight", "count": "a count", "exposure": "an exposure", "duration": "a duration"}


class SideColumns:
    """Where a file has the side columns that were asked for. Their roles are named as their flags are."""

    def __init__(self, names: Names, asked: Mapping[str, str | None]) -> None:
        self.roles = {role: names.require(n, f" for --{role}") for role, n in asked.items() if n is not None}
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
            if role in (*_AMOUNTS, "time") and not strays:
                found.append(position)
        return found

    def sql(self, cells: Cells, numbers: dict[int, str]) -> dict[str, str]:
        """What to fetch, given the SQL of the numeric columns."""
        return {
            role: f"c{position}"
            if role in ("group", "by")
            else numbers.get(position) or _seconds_sql(cells, position)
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

    def values(
        self, fetched: dict[Any, Column], numbers: NDArray[np.int64], target: Column | None
    ) -> dict[str, Any]:
        """Each role's column, checked: codes for groups, seconds for dates, and the file's text for `by`."""
        found: dict[str, Any] = {}
        for role, name in self.names.items():
            column = as_text_column(fetched[role]) if role == "by" else fetched[role]
            values = (
                _group_codes(column) if isinstance(column, TextColumn) else column.astype(float, copy=False)
            )
            if role == "by":
                assert isinstance(column, TextColumn)
                found[role] = TextColumn(np.where(np.isnan(values), -1, column.codes), column.values)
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


def _seconds_sql(cells: Cells, position: int) -> str:
    """Dates as seconds. Days and months are told apart by the whole column, never cell by cell."""
    cell, name = f"trim(c{position})", shown(cells.names.label(position))
    quarter = f"regexp_replace({cell}, '^([0-9]{{4}})[ -]?[Qq]([1-4])$', '\\1-0\\2')"

    def reading(days: list[str]) -> str:
        formats = ", ".join(literal(day + clock) for day in days for clock in _CLOCKS)
        iso = f"CASE WHEN regexp_matches({cell}, '^[0-9]{{4}}[-/]') THEN TRY_CAST({cell} AS TIMESTAMPTZ) END"
        others = f"try_strptime({quarter}, [{formats}, {', '.join(map(literal, _ONE_READING))}])"
        return f"coalesce(epoch({iso}), epoch({others}))"

    readings = [reading(_DAY_FIRST), reading(_MONTH_FIRST)]
    unread = ", ".join(f"min(rowid) FILTER ({seconds} IS NULL)" for seconds in readings)
    *firsts, differing = cells.query(
        f"SELECT {unread}, min(rowid) FILTER ({' <> '.join(readings)}) FROM cells WHERE {cell} <> ''"
    )[0]
    if None not in firsts:
        text, number = shown(cells.cell(position, max(firsts))), cells.number(max(firsts))
        raise DataError(f"Column {name}, row {number}: {text} is not a date like 2024-12-31.")
    if firsts == [None, None] and differing is not None:
        text, number = shown(cells.cell(position, differing)), cells.number(differing)
        raise DataError(
            f"Column {name}, row {number}: in {text} either the day or the month may come first. "
            "Write the dates like 2024-12-31."
        )
    return readings[firsts.index(None)]
