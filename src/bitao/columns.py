"""Arrays, frames and records as plain named columns."""

import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoWarning, DataError


@dataclass(frozen=True)
class TextColumn:
    """Text stored once for each distinct value: row `i` is `values[codes[i]]`, and code -1 is null."""

    codes: NDArray[np.integer]
    values: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "TextColumn":
        return TextColumn(self.codes[rows], self.values)

    def counts(self) -> NDArray[np.intp]:
        """The rows that hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def to_objects(self) -> NDArray[np.object_]:
        return np.array([*self.values, None], dtype=object)[self.codes]


# Numbers, dictionary-encoded text, or Python objects of any mixture.
Column = NDArray[Any] | TextColumn


@dataclass(frozen=True)
class SourceTable:
    """The user's own frame or array, and which of its rows some columns hold."""

    table: Any
    rows: NDArray[np.intp]


@dataclass(frozen=True)
class Columns:
    """Equally long columns. Those of an array have no names of their own, and count by position."""

    by_name: dict[str, Column]
    n_rows: int
    named: bool = True
    # Columns of numbers that their frame declares to be categories.
    categories: frozenset[str] = frozenset()
    # Columns of 1 and 0 that their file wrote as true and false.
    booleans: frozenset[str] = frozenset()
    # The levels of ordered categories, from the lowest up.
    orders: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # Whether the user has already been told what is doubtful about them.
    examined: bool = False
    # The array of doubles that the columns are views of, if they are. Training then need not copy them.
    matrix: NDArray[np.float64] | None = None
    # Kept only for a fitted model of the user's, which must be asked in the types that it learned from.
    source: SourceTable | None = None

    def take(self, rows: NDArray[Any]) -> "Columns":
        """The rows picked by an index array or a mask."""
        n_rows = int(rows.sum()) if rows.dtype == bool else len(rows)
        picked = {name: column[rows] for name, column in self.by_name.items()}
        source = self.source and SourceTable(self.source.table, self.source.rows[rows])
        return replace(self, by_name=picked, n_rows=n_rows, matrix=None, source=source)


def is_null(value: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def is_interval(value: Any) -> bool:
    """Whether this is one of pandas' intervals, which are levels by their text."""
    return type(value).__name__ == "Interval"


def holds_codes(numbers: NDArray[Any], codes: Collection[float]) -> NDArray[np.bool_]:
    """Which numbers are among the codes. A single float holds the code that it is the nearest to."""
    with np.errstate(over="ignore"):
        return np.isin(numbers, np.array(list(codes), numbers.dtype if numbers.dtype.kind == "f" else float))


def label_text(label: Any) -> str:
    """A column's label, of any type, as its name."""
    if isinstance(label, tuple):
        return str(tuple(part.item() if isinstance(part, np.generic) else part for part in label))
    return str(label)


def series_name(values: Any) -> str | None:
    """The name that a series has, if that is text."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


def warn_if_misaligned(**inputs: Any) -> None:
    """Rows are paired by position, which cannot be meant where pandas' indexes pair them otherwise."""
    indexes = [(name, value.index) for name, value in inputs.items() if hasattr(value, "iloc")]
    for name, index in indexes[1:]:
        first, own = indexes[0]
        if len(index) != len(own) or index.equals(own):
            continue
        # An index that only counts the rows may be a new one, unless the other holds the same numbers.
        only_counts = any(np.array_equal(one, np.arange(len(one))) for one in (index, own))
        if not only_counts or set(index) == set(own):
            advice = "Rows are paired by position: align the two, or reset their indexes."
            warnings.warn(
                f"The indexes of {first!r} and {name!r} differ. {advice}", BitaoWarning, stacklevel=3
            )


def to_columns(table: Any, wanted: Collection[str] | None = None, known: Sequence[str] = ()) -> Columns:
    """Read a frame, a mapping of columns, a list of records or a 2-D array.

    Named columns outside `wanted` keep their name but are left unconverted and empty. `known` are all of a
    model's features, which settle whether a frame's labels that are not text name its columns or count them.
    """
    if isinstance(table, Columns):
        return table
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table, Mapping):
        return _from_mapping(table, wanted)
    if isinstance(table, list | tuple) and table and all(isinstance(row, Mapping) for row in table):
        return _from_records(table, wanted)
    if not isinstance(table, np.ndarray | list | tuple):
        import narwhals as nw

        arrow = sys.modules.get("pyarrow")
        if arrow is not None and isinstance(table, arrow.Table | arrow.RecordBatch):
            _refuse_repeats(table.column_names)
            table = arrow.table(table)  # As a bare array, a batch would count by position.
        named = True
        if (
            hasattr(table, "iloc")
            and table.ndim == 2
            and not all(type(label) is str for label in table.columns)
        ):
            names, named = _names_of(list(table.columns), known)
            table = table.set_axis(names, axis=1)
        _refuse_repeats(table.columns if hasattr(table, "iloc") and table.ndim == 2 else ())
        frame = nw.from_native(table, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise DataError("The table is a lazy frame: collect it first.")
        if isinstance(frame, nw.DataFrame):
            return _from_frame(frame, wanted) if named else replace(_from_frame(frame, None), named=False)
    return _from_array(table)


def _names_of(labels: list[Any], known: Sequence[str]) -> tuple[list[str], bool]:
    """The names of a pandas frame's columns, and whether those are their own."""
    names, counted = list(map(label_text, labels)), [str(position) for position in range(len(labels))]
    unnamed = [f"x{position}" for position in counted]
    if known and set(known) <= set(names):
        return names, True
    if names == counted:
        return unnamed, False
    if not known or list(known) != unnamed or any(isinstance(label, str) for label in labels):
        return names, True
    # The model's columns only had numbers, which these are in another order, or are not at all.
    return ([f"x{name}" for name in names], True) if set(names) == set(counted) else (unnamed, False)


def _refuse_repeats(names: Iterable[Any]) -> None:
    for name, count in Counter(map(label_text, names)).items():
        if count > 1:
            raise DataError(f"Two columns are named {name!r}.")


def as_column(values: Any, name: str) -> Column:
    """A list, an array, a series or a table of one column."""
    if isinstance(values, TextColumn):
        return values
    if not isinstance(values, np.ndarray | list | tuple):
        import narwhals as nw

        series = nw.from_native(values, allow_series=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_series(series, name)
    column = _as_array(values)
    if column.ndim == 2 and column.shape[1] == 1:
        return column[:, 0]
    if column.ndim != 1:
        raise DataError(f"{name!r} must be a flat list of values. For one row, pass a list of one record.")
    return column


def _as_array(values: Any) -> NDArray[Any]:
    array = np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
    return np.where(np.ma.getmaskarray(values), np.array(None), array) if np.ma.isMA(values) else array


def _from_mapping(table: Mapping[Any, Any], wanted: Collection[str] | None) -> Columns:
    _refuse_repeats(table)
    given = {label_text(label): values for label, values in table.items()}
    # With none wanted, the others must tell the number of rows.
    read = {name: values for name, values in given.items() if wanted is None or name in wanted} or given
    warn_if_misaligned(**read)
    by_name = {name: as_column(values, name) for name, values in read.items()}
    lengths = {len(column) for column in by_name.values()}
    if len(lengths) > 1:
        raise DataError(f"The columns differ in length, from {min(lengths)} to {max(lengths)} values.")
    return _declared(dict.fromkeys(given, np.empty(0)) | by_name, lengths.pop() if lengths else 0, read)


def _from_records(records: Sequence[Mapping[str, Any]], wanted: Collection[str] | None) -> Columns:
    by_name: dict[str, Column] = {}
    labels = dict.fromkeys(label for record in records for label in record)
    _refuse_repeats(labels)
    for label in labels:
        name = label_text(label)
        if wanted is not None and name not in wanted:
            by_name[name] = np.empty(0)
            continue
        for number, record in enumerate(records, 1):
            if label not in record:
                raise DataError(f"Row {number} has no column {name!r}. Give None for a missing value.")
        by_name[name] = np.fromiter((record[label] for record in records), object, len(records))
    return Columns(by_name, len(records))


def _from_array(table: Any) -> Columns:
    if hasattr(table, "toarray"):
        raise DataError("Sparse matrices are not supported: pass X.toarray().")
    array = _as_array(table)
    if array.ndim != 2:
        raise DataError(
            f"Expected a table of rows and columns, got an array of shape {array.shape}. "
            "Reshape your data with array.reshape(1, -1) if it is one row."
        )
    by_name: dict[str, Column] = {f"x{index}": array[:, index] for index in range(array.shape[1])}
    is_matrix = array.dtype == np.float64 and array.flags.c_contiguous
    return Columns(by_name, len(array), named=False, matrix=array if is_matrix else None)


def _from_frame(frame: Any, wanted: Collection[str] | None) -> Columns:
    read = {name: frame.get_column(name) for name in frame.columns if wanted is None or name in wanted}
    by_name: dict[str, Column] = {name: _from_series(series, name) for name, series in read.items()}
    natives = {name: series.to_native() for name, series in read.items()}
    return _declared(dict.fromkeys(frame.columns, np.empty(0)) | by_name, len(frame), natives)


def _declared(by_name: dict[str, Column], n_rows: int, natives: Mapping[str, Any]) -> Columns:
    """Columns, with what the types of the series that they came from say of categories."""
    categories, orders = set(), {}
    for name, native in natives.items():
        kind: Any = native.dtype if hasattr(native, "dtype") else getattr(native, "type", None)
        kind = getattr(kind, "pyarrow_dtype", kind)
        family = type(kind).__name__
        if family in ("CategoricalDtype", "DictionaryType", "Categorical", "Enum", "IntervalDtype"):
            categories.add(name)
        if family == "Enum":
            orders[name] = kind.categories.to_list()
        elif family == "IntervalDtype" or (family == "CategoricalDtype" and kind.ordered):
            orders[name] = _categories(getattr(native, "array", native).astype("category"))
        elif family == "DictionaryType" and kind.ordered:
            arrow = sys.modules["pyarrow"]
            orders[name] = arrow.table({"": native})[0].combine_chunks().dictionary.to_pylist()
    return Columns(by_name, n_rows, categories=frozenset(categories), orders=orders)


def _categories(categorical: Any) -> list[Any]:
    return [str(value) if is_interval(value) else value for value in categorical.categories.to_numpy()]


def _from_series(series: Any, name: str) -> NDArray[Any]:
    import narwhals as nw

    dtype, native = series.dtype, series.to_native()
    if dtype.is_temporal():
        raise DataError(f"Column {name!r} holds dates or times. Turn it into a number, or drop it.")
    if type(getattr(native, "dtype", None)).__name__ in ("CategoricalDtype", "IntervalDtype"):
        # Through the categories, since a null would turn their whole numbers into floats.
        categorical = native.array.astype("category")
        return np.fromiter([*_categories(categorical), None], object)[categorical.codes]
    if (dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean) and not _is_bool_with_nulls(series):
        column = series.to_numpy()
        column = series.cast(nw.Float64).to_numpy() if column.dtype == object else column
        # A null makes floats of whole numbers, and a long code would lose its last digits.
        if not (dtype.is_integer() and column.dtype.kind == "f" and (np.abs(column) >= 2**53).any()):
            return column
    return np.fromiter(series.to_list(), object, len(series))


def _is_bool_with_nulls(series: Any) -> bool:
    import narwhals as nw

    return series.dtype == nw.Boolean and series.null_count() > 0
