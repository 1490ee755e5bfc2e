"""Labelled rows that stay in their database. Only totals come back."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.counted import CountedTable
from bitao.data.databases.totals import (
    BinNumber,
    Encoded,
    GroupTotals,
    Key,
    Number,
    Table,
    Term,
    Value,
    period_key,
)
from bitao.data.dataset import Dataset
from bitao.data.missing_codes import holds_declared, numbers_among, target_codes
from bitao.data.outcome import Outcome, Reals, outcome_of
from bitao.data.roles import REMEMBERED_ROLES, ColumnChoice, RowSource, column_names
from bitao.errors import BitaoWarning, DataError
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble
from bitao.model.levels import fold, means_missing
from bitao.model.schema import as_level
from bitao.model.statistics import ColumnSummary

# The bins of a number's sign. The second edge is the least that every engine takes for a double.
_SIGN_EDGES, _NEGATIVE, _ZERO = (0.0, 1e-300), 0, 1
# The roles of the columns that may be neither missing nor negative.
_AMOUNTS = ("weight", "exposure", "duration")


class LabelledTotals(NamedTuple):
    """An entry for each cell: the rows that share their keys, their group, and any class or time."""

    keys: tuple[NDArray[Any], ...]
    rows: NDArray[np.int64]
    sums: dict[str, Reals]
    # With each cell's class, or its event and time. That of a number has no rows, since they differ.
    outcome: Outcome
    groups: NDArray[np.intp] | None
    by: NDArray[Any] | None


@dataclass(frozen=True, eq=False)
class TableDataset:
    """What `Dataset` is for rows in memory. Rows without a target, or of no weight, are left out."""

    table: Table
    outcome: Outcome
    # The table's column for each role: target, weight, count, exposure, duration, group and by.
    names: Mapping[str, str]
    # What stands for a missing target.
    target_codes: Sequence[Any] = ()

    @classmethod
    def for_model(cls, model: Ensemble, table: Table, **given: ColumnChoice) -> Self:
        table, names = table_for_model(model, table, given, REMEMBERED_ROLES)
        outcome = outcome_of(model).with_roles_settled()
        outcome.check_roles(names.get("exposure"), names.get("duration"))
        return cls(table, outcome, {"target": model.target.name} | names, target_codes(model))

    @property
    def remembered(self) -> dict[str, Any]:
        """As `Dataset.remembered`."""
        names = {role: self.names[role] for role in REMEMBERED_ROLES if role in self.names}
        return {**names, "weight": names["weight"] if self.has_unequal_weights else None}

    @property
    def has_unequal_weights(self) -> bool:
        return "weight" in self.names and self.weight_range.least < self.weight_range.most

    @property
    def y(self) -> Term:
        return Number(self.names["target"], numbers_among(self.target_codes))

    @property
    def exposure(self) -> Term | None:
        """As in memory, the rows of a rate that are given no exposure have one unit."""
        if "exposure" in self.names:
            return Number(self.names["exposure"])
        return None if self.outcome.power is None else self.y * 0.0 + 1.0

    @property
    def weight(self) -> Term | None:
        """Relative to the largest, so that no sum overflows."""
        return Number(self.names["weight"]) / self.weight_range.most if "weight" in self.names else None

    @cached_property
    def weight_range(self) -> "WeightRange":
        return weight_range(self.table, self.names["weight"])

    def totals(self, model: Ensemble, keys: Sequence[Key], sums: Mapping[str, Term]) -> LabelledTotals:
        """One GROUP BY, which also checks that the table holds nothing that a file may not."""
        own = self._own_keys()
        (found,) = self.table.totals(model, [*keys, *own.values()], sums=sums)
        values = dict(zip(own, found.keys[len(keys) :], strict=True))
        kept = self._checked(values, found.rows)
        found, values = found.take(kept), {role: column[kept] for role, column in values.items()}
        if any(np.isinf(part).any() for part in found.sums.values()):
            raise DataError("The table's numbers are so large that their totals overflow. Rescale them.")
        outcome, target = self.outcome, self.names["target"]
        if "duration" in self.names:
            outcome = outcome.read({target: values["label"], self.names["duration"]: values["time"]})
        elif not outcome.is_number:
            outcome = outcome.read(values["label"])
        return LabelledTotals(
            found.keys[: len(keys)],
            found.rows,
            {name: np.nan_to_num(part) for name, part in found.sums.items()},
            outcome,
            _group_codes(values["group"], self.names["group"]) if "group" in values else None,
            values.get("by"),
        )

    def grouped(self, model: Ensemble, *groupings: Sequence[Key], **asked: Any) -> list[GroupTotals]:
        """As `Table.totals`, of the rows that are not left out. The same keys may come in several cells."""
        target = self.names["target"]
        marks: list[Key] = [BinNumber(self.y, ()) if self.outcome.is_number else Value(target)]
        if "weight" in self.names:
            marks.append(_sign(self.names["weight"]))

        def usable(found: GroupTotals) -> GroupTotals:
            kept = self._are_labels(found.keys[0])
            if "weight" in self.names:
                kept &= found.keys[1] > _ZERO
            return found.take(kept, keys=slice(len(marks), None))

        return list(map(usable, self.table.totals(model, *([*marks, *keys] for keys in groupings), **asked)))

    def summaries(self, model: Ensemble, needed: Collection[int]) -> dict[int, ColumnSummary]:
        """Of the `needed` features, and of the others that have values here. Bins and decimals stay."""
        schema, old = model.schema, model.statistics.columns
        there = [i for i, name in enumerate(schema.names) if i in needed or name in self.table.columns]
        sums: dict[str, Term] = {}
        ranges: dict[str, Term] = {}
        for index in (i for i in there if schema[i].is_numeric):
            value = Encoded(index)
            # Centred and scaled by the old range, so that squares neither cancel nor overflow.
            scaled = (value - _middle(old[index])) / (old[index].largest or 1.0)
            sums |= {f"{index}": scaled, f"{index} squared": scaled * scaled}
            ranges |= {f"{index}": value, f"{index} fraction": value - value.floor()}
            if decimals := old[index].decimals:
                shifted = value * 10.0**decimals
                ranges[f"{index} decimals"] = abs(shifted - (shifted + 0.5).floor()) / (abs(shifted) + 1.0)
        (whole,) = self.grouped(model, [], sums=sums, ranges=ranges)
        for index in (i for i in there if schema[i].is_numeric):
            if np.isinf([whole.least[str(index)], whole.most[str(index)]]).any():
                raise DataError(
                    f"Column {schema.names[index]!r} holds infinity, which is not a usable value."
                )
        keys = ([BinNumber(Encoded(i), old[i].cuts) if schema[i].is_numeric else Encoded(i)] for i in there)
        summaries = {}
        for index, found in zip(there, self.grouped(model, *keys), strict=True):
            (codes,), levels = found.keys, schema[index].levels
            if np.isnan(codes).all() and index not in needed:
                continue
            size, known = len(old[index].cuts) + 1 if levels is None else len(levels), codes >= 0
            counts = np.bincount(codes[known].astype(np.intp), found.rows[known], size).astype(int).tolist()
            missing = int(found.rows[np.isnan(codes)].sum())
            if levels is None:
                summaries[index] = _number_summary(old[index], str(index), whole, missing, counts)
            else:
                summaries[index] = ColumnSummary(missing, level_rows=tuple(counts))
        return summaries

    def _own_keys(self) -> dict[str, Key]:
        """The keys that tell the cells' outcomes and groups, and whether their rows are usable."""
        names, is_number = self.names, self.outcome.is_number
        keys: dict[str, Key] = {"label": BinNumber(self.y, _SIGN_EDGES)} if is_number else {}
        keys |= {role: _sign(names[role]) for role in _AMOUNTS if role in names}
        if not is_number:
            keys["label"] = Value(names["target"])
        if "duration" in names:
            keys["time"] = Number(names["duration"])
        if "by" in names:
            keys["by"] = period_key(self.table, names["by"])
        if "group" in names:
            keys["group"] = Value(names["group"])
        return keys

    def _checked(self, values: dict[str, NDArray[Any]], rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which cells have a target and a weight."""
        target, kept = self.names["target"], self._are_labels(values["label"])
        if not kept.any():
            raise DataError(f"No row of the table has a value for {target!r}.")
        if skipped := int(rows[~kept].sum()):
            message = f"Skipped {counted(skipped, 'row')} without a value for {target!r}."
            warnings.warn(message, BitaoWarning, stacklevel=4)
        for fault, cells in self._faults(values).items():
            if n_rows := int(rows[cells & kept].sum()):
                raise DataError(f"The table has {counted(n_rows, 'row')} with {fault}.")
        if "weight" in values and not (kept := kept & (values["weight"] > _ZERO)).any():
            raise DataError(f"No row with a value for {target!r} has a {self.names['weight']!r} above zero.")
        return kept

    def _faults(self, values: dict[str, NDArray[Any]]) -> dict[str, NDArray[np.bool_]]:
        names, target, sign = self.names, self.names["target"], values["label"]
        faults = {
            f"a missing or negative {names[r]!r}": ~(values[r] >= _ZERO) for r in _AMOUNTS if r in names
        }
        if self.outcome.power is None:
            return faults
        faults[f"a negative {target!r}"] = sign == _NEGATIVE
        is_exposed = np.ones(len(sign), bool)
        if "exposure" in names:
            is_exposed = values["exposure"] > _ZERO
            faults[f"a {target!r} above 0, and no {names['exposure']!r}"] = (sign > _ZERO) & ~is_exposed
        if self.outcome.power == 2:
            faults[f"a {target!r} of 0, which needs the tweedie loss"] = (sign == _ZERO) & is_exposed
        return faults

    def _are_labels(self, keys: NDArray[Any]) -> NDArray[np.bool_]:
        """As in a file, text such as NA is no label, unless it is a class."""
        texts, classes = (as_level(key) or "" for key in keys), self.outcome.target.class_texts
        are_labels = np.array([text in classes or not means_missing(text) for text in texts], bool)
        # The keys of a number are only its signs.
        return are_labels if self.outcome.is_number else are_labels & ~holds_declared(keys, self.target_codes)


class WeightRange(NamedTuple):
    """Of the weights above zero."""

    least: float
    most: float
    are_whole: bool
    # The rows whose weight is missing or negative.
    unusable: int


# Labelled rows, wherever they are kept: what every verb that takes a model and rows works on.
LabelledRows = Dataset | TableDataset


def table_for_model(
    model: Ensemble, table: Table, given: Mapping[str, ColumnChoice], roles: tuple[str, ...]
) -> tuple[Table, dict[str, str]]:
    """The table with any counts written out, and the column to read for each role."""
    known = {name.casefold() for name in table.columns}
    source = RowSource(
        lambda name: name.casefold() in known, lambda: int(table.totals(None, [])[0].rows.sum())
    )
    names = column_names(model, source, given, roles)
    return CountedTable(table, names["count"]) if "count" in names else table, names


def weight_range(table: Table, name: str) -> WeightRange:
    weight = Number(name)
    ranges = {"weight": weight, "fraction": weight - weight.floor()}
    (found,) = table.totals(None, [_sign(name)], ranges=ranges)
    if not (positive := found.keys[0] > _ZERO).any():
        raise DataError(f"No row has a {name!r} above zero.")
    least, most = (float(end["weight"][positive][0]) for end in (found.least, found.most))
    unusable = int(found.rows[~(found.keys[0] >= _ZERO)].sum())
    return WeightRange(least, most, not found.most["fraction"][positive][0], unusable)


def _sign(column: str) -> Term:
    return BinNumber(Number(column), _SIGN_EDGES)


def _group_codes(values: NDArray[Any], name: str) -> NDArray[np.intp]:
    texts = [fold(str(value)) for value in values]
    if any(value is None for value in values) or any(map(means_missing, texts)):
        raise DataError(f"Column {name!r} has missing values, and every row needs a group.")
    return np.unique(texts, return_inverse=True)[1]


def _middle(summary: ColumnSummary) -> float:
    return (summary.minimum or 0.0) / 2 + (summary.maximum or 0.0) / 2


def _number_summary(
    old: ColumnSummary, name: str, whole: GroupTotals, missing: int, bin_rows: list[int]
) -> ColumnSummary:
    if not (present := sum(bin_rows)):
        return ColumnSummary(missing)
    mean, square = (float(np.nansum(whole.sums[key])) / present for key in (name, f"{name} squared"))
    is_whole = not np.nanmax(whole.most[f"{name} fraction"])
    has_decimals = old.decimals and not is_whole and np.nanmax(whole.most[f"{name} decimals"]) < 1e-15
    return ColumnSummary(
        missing,
        float(np.nanmin(whole.least[name])),
        float(np.nanmax(whole.most[name])),
        math.sqrt(max(square - mean * mean, 0)) * (old.largest or 1.0),
        is_whole,
        cuts=old.cuts,
        bin_rows=tuple(bin_rows) if old.bin_rows else (),
        decimals=old.decimals if has_decimals else None,
    )
