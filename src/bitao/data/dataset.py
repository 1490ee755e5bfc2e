"""Labelled rows, as training, evaluation and the report all take them."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns, TextColumn, as_column, series_name, to_columns, warn_if_misaligned
from bitao.data.counts import ask_if_counts, written_out
from bitao.data.dates import seconds_of
from bitao.data.missing_codes import target_codes, without_target_codes
from bitao.data.outcome import Outcome, Reals, outcome_of
from bitao.data.roles import REMEMBERED_ROLES, RowSource, column_names
from bitao.errors import BitaoWarning, DataError, Option
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature, as_text_column

# With fewer, a group is more likely a category that was taken for one, such as a region or a sex.
FEW_GROUPS = 10
# The fields of a dataset that hold a value for each row, or are None.
_SIDES = ("weight", "groups", "time", "by", "line")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Columns, an outcome, and whatever else is known of each row."""

    columns: Columns
    outcome: Outcome
    weight: Reals | None = None
    # Codes from 0. Rows that share one belong together, as a patient's visits do.
    groups: NDArray[np.intp] | None = None
    # Numbers that sort as the times do.
    time: Reals | None = None
    # The values for which figures are also wanted apart.
    by: TextColumn | None = None
    # In a table of counts that has been written out: the line of it that each row came from.
    line: NDArray[np.integer] | None = None
    # The columns that those came from, where known, under the roles weight, group, time, by and count.
    side_names: Mapping[str, str] = field(default_factory=dict)
    # Why each of its source's other columns is not a feature.
    skipped: Mapping[str, str] = field(default_factory=dict)
    # The rows were drawn from a larger table, so even whole weights are not repeats.
    is_drawn: bool = False

    def __post_init__(self) -> None:
        n_rows, n_labels = self.columns.n_rows, len(self.outcome)
        if n_labels != n_rows:
            raise DataError(
                "Found inconsistent numbers of samples: "
                f"the data has {counted(n_rows, 'row')} but {counted(n_labels, 'label')}."
            )

    @classmethod
    def of(
        cls,
        columns: Columns,
        outcome: Outcome,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        counts: Any = None,
    ) -> Self:
        """From an outcome that has been read, and the other arguments as a user gives them."""
        labelled, n_rows = cls(columns, outcome), columns.n_rows
        if not n_rows:
            raise DataError("There are no labelled rows.")
        sample_weight, counts = (None if values is False else values for values in (sample_weight, counts))
        names = {"group": series_name(groups), "time": series_name(time)}
        if (weight := read_weights(sample_weight, n_rows)) is not None:
            names["weight"] = labelled._own_name(sample_weight) or "sample_weight"
        if counts is not None:
            names["count"] = labelled._own_name(counts) or "counts"
        data = replace(
            labelled,
            weight=weight,
            groups=read_groups(groups, n_rows),
            time=read_times(time, n_rows),
            side_names={role: name for role, name in names.items() if name},
        )
        if counts is None:
            return data
        line = read_counts(counts, columns)
        return replace(data.take(line), line=line)

    @classmethod
    def for_model(
        cls,
        model: Ensemble,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        counts: Any = None,
        exposure: Any = None,
        groups: Any = None,
        all_features: bool = False,
    ) -> Self:
        """Rows for a fitted model: under its names for the features, and with `y` read by its target.

        The features that the model uses must be there. `all_features` adds those others that are usable.
        """
        warn_if_misaligned(
            X=X, y=y, sample_weight=sample_weight, counts=counts, exposure=exposure, groups=groups
        )
        columns = _features(model, X, range(len(model.schema)) if all_features else ())
        given = {"weight": sample_weight, "count": counts, "exposure": exposure}
        sides, names = side_values(model, X, columns.n_rows, given)
        y, labelled = without_target_codes(y, target_codes(model))
        outcome = outcome_of(model).with_roles_settled().read(y, sides["exposure"])
        data = cls.of(columns, outcome, sides["weight"], groups, counts=sides["count"])
        return replace(data, side_names={**data.side_names, **names}).weighing_only(labelled)

    def __len__(self) -> int:
        return self.columns.n_rows

    @property
    def names(self) -> dict[str, str]:
        """The known name of each column that is no feature, by its role."""
        return self.outcome.names | dict(self.side_names)

    @property
    def remembered(self) -> dict[str, Any]:
        """What a model of these rows records, so that later rows are read as these were."""
        record: dict[str, Any] = {role: self.names[role] for role in REMEMBERED_ROLES if role in self.names}
        if not self.has_unequal_weights or "weight" not in record:
            record["weight"] = None
        if self.line is not None:
            record["count_lines"] = len(np.unique(self.line))
        if self.outcome.censored is not None:
            record["censored"] = list(self.outcome.censored)
        return record

    @property
    def has_unequal_weights(self) -> bool:
        return self.weight is not None and bool(np.ptp(self.weight))

    @property
    def weight_or_ones(self) -> Reals:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def relative_weight(self) -> Reals:
        """At most 1. What is so light beside the heaviest that its powers would vanish counts as nothing."""
        weight = self.weight_or_ones
        weight = weight / (weight.max() or 1)
        return np.where(weight > 1e-60, weight, 0.0)

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows picked by an index array or a mask."""
        sides = {name: values[rows] for name in _SIDES if (values := getattr(self, name)) is not None}
        return replace(self, columns=self.columns.take(rows), outcome=self.outcome.take(rows), **sides)

    def weighing_only(self, rows: NDArray[np.bool_] | None) -> Self:
        """With no weight on the other rows, which keep their places for the folds that a user lists."""
        if rows is None:
            return self
        return replace(self, weight=self.weight_or_ones * (rows if self.line is None else rows[self.line]))

    def without_columns(self) -> Self:
        return replace(self, columns=Columns({}, len(self)))

    def without_weightless_rows(self) -> Self:
        return self if self.weight is None or self.weight.all() else self.take(self.weight > 0)

    def ask_if_weights_are_counts(self) -> None:
        if self.weight is not None and "count" not in self.side_names:
            outcome = [part for part in (self.outcome.y, self.outcome.duration) if part is not None]
            ask_if_counts(self.weight, list(self.columns.by_name.values()), outcome, self.names["weight"])

    def _own_name(self, values: Any) -> str | None:
        """A series that was worked out from the target or a feature keeps that name, which is not its own."""
        name = series_name(values)
        if name is None or name == self.outcome.target.name:
            return None
        column = self.columns.by_name.get(name)
        return name if column is None or np.array_equal(np.asarray(column), np.asarray(values)) else None


def side_values(
    model: Ensemble, X: Any, n_rows: int, given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each role's values: those given, none for False, or else the column of `X` that training used.

    The second result has the names of those that were found in `X`.
    """

    def column(name: str) -> Any:
        table = to_columns(X, [name], model.feature_names)
        return table.by_name.get(name) if table.named else None

    source = RowSource(lambda name: column(name) is not None, lambda: n_rows)
    names = column_names(model, source, {}, tuple(role for role in given if given[role] is None))
    values = {role: None if own is False else own for role, own in given.items()}
    return values | {role: column(name) for role, name in names.items()}, names


def read_counts(counts: Any, columns: Columns) -> NDArray[np.intp]:
    """The index of each row, as many times as its count says."""
    name = series_name(counts) or "counts"
    counts = np.full(columns.n_rows, counts) if np.isscalar(counts) else counts
    numbers = Feature(name).encode(_one_per_row(counts, columns.n_rows, "count"))
    return written_out(numbers, len(columns.by_name), name)


def read_weights(sample_weight: Any, n_rows: int) -> Reals | None:
    """One finite weight of zero or more for each row, not all zero."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = Feature("weight").encode(_one_per_row(sample_weight, n_rows, "weight"))
    if not (weight >= 0).all():
        raise DataError(f"The weight of row {np.argmin(weight >= 0) + 1} is missing or negative.")
    if not weight.any():
        raise DataError("Every weight is zero.")
    return weight


def read_groups(groups: Any, n_rows: int) -> NDArray[np.intp] | None:
    """Groups numbered from 0. A row without a group is a group of its own."""
    if groups is None:
        return None
    column = as_text_column(_one_per_row(groups, n_rows, "group"))
    is_alone = np.array([*(not text for text in column.values), True])[column.codes]
    return np.unique(np.where(is_alone, -1 - np.arange(n_rows), column.codes), return_inverse=True)[1]


def read_times(time: Any, n_rows: int) -> Reals | None:
    """Numbers or dates, as numbers in the same order."""
    if time is None:
        return None
    if (array := np.asarray(time)).dtype.kind == "M":
        time = (array - np.datetime64("2000")) / np.timedelta64(1, "s")
    elif array.dtype.kind in "OUT" and array.ndim == 1:  # Text, dates, or times with a zone.
        texts, codes = np.unique(array.astype(str), return_inverse=True)
        if not np.isnan(seconds := np.array(seconds_of("time", texts.tolist()))).all():
            time = seconds[codes]
    numbers = Feature("time").encode(as_column(time, "time"))
    if len(numbers) != n_rows or np.isnan(numbers).any():
        raise DataError(Option("time"), f" must have a value for each of the {counted(n_rows, 'row')}.")
    return numbers


def warn_of_few_groups(codes: NDArray[Any] | None) -> None:
    if codes is not None and (found := len(np.unique(codes))) < min(FEW_GROUPS, len(codes)):
        message = BitaoWarning(
            Option("groups"),
            f" has only {counted(found, 'group')}, which is too few for reliable scores. "
            "It is for many small sets of rows that belong together, such as a patient's visits. "
            "To compare groups, evaluate with ",
            Option("by"),
            ".",
        )
        warnings.warn(message, stacklevel=4)


def _one_per_row(values: Any, n_rows: int, noun: str) -> Any:
    column = as_column(values, noun)
    if len(column) != n_rows:
        raise DataError(f"Expected a flat list of {counted(n_rows, noun)}, one for each row.")
    return column


def _features(model: Ensemble, X: Any, optional: Collection[int]) -> Columns:
    """The features that the model uses, and those of the `optional` ones that are there and can be read."""
    schema = model.schema
    columns = schema.select(X, model.used_indices)
    by_name = {name: columns.by_name[name] for name in model.used_features}
    orders = dict(columns.orders)
    for index in sorted(set(optional) - set(model.used_indices)):
        with suppress(DataError), warnings.catch_warnings(action="ignore", category=BitaoWarning):
            own = schema.select(X, [index])
            column, orders = own.by_name[schema.names[index]], orders | dict(own.orders)
            schema[index].encode(column)
            by_name[schema.names[index]] = column
    return Columns(by_name, columns.n_rows, orders=orders)
