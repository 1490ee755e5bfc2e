"""Reading a file for a model. The model says what each column is; only the separators are the file's."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns, TextColumn
from bitao.data.dataset import Dataset
from bitao.data.files.formats.cells import Cells
from bitao.data.files.formats.opening import open_cells, require_rows
from bitao.data.files.options import ReadOptions, Source
from bitao.data.files.sides import SideColumns, dataset_of
from bitao.data.files.typing.spellings import is_missing
from bitao.data.files.typing.survey import (
    MAX_WORDS,
    Survey,
    missing_spellings,
    numbers_sql,
    refuse_word,
    survey,
)
from bitao.data.missing_codes import as_code, holds_declared, target_codes
from bitao.data.outcome import outcome_of
from bitao.data.roles import LABEL_ROLES, REMEMBERED_ROLES, ColumnChoice, RowSource, column_names
from bitao.errors import DataError, Message
from bitao.formatting import counted, shown, shown_list
from bitao.model.ensemble import Ensemble
from bitao.model.levels import TRUTH_VALUES, fold, means_missing
from bitao.model.schema import Feature, as_level, as_text_column
from bitao.model.statistics import blank_rows_notices, new_missing_notices

_BATCH_CELLS = 1_000_000
# Below the size at which a model would stop to start numba.
_BATCH_ROWS = 65_536
_BATCH_BYTES = 16 * 2**20
# With less memory than this for each column, its own few too, DuckDB reads a file on one thread.
_COLUMN_BYTES, _MOST_BYTES = 16 * 2**20, 512 * 2**20


@dataclass(frozen=True)
class FileRows:
    """Rows of a file, under the model's own column names."""

    columns: Columns
    # Each row's number in the file: data rows count from 1.
    numbers: NDArray[np.int64]
    # Classes as the model spells them, or floats.
    target: Column | None = None
    # Carried columns, exactly as the file has them: text, unless they were asked for typed.
    kept: dict[str, Any] = field(default_factory=dict)
    notices: list[str | Message] = field(default_factory=list)
    # The side columns that were asked for, by role.
    sides: dict[str, Any] = field(default_factory=dict)
    # The same rows with their outcome, if that was read.
    dataset: Dataset | None = None

    @property
    def by(self) -> TextColumn | None:
        return self.sides.get("by")


def read_for_model(
    source: Source,
    model: Ensemble,
    options: ReadOptions | None = None,
    *,
    labelled: bool | Literal["optional"] = False,
    all_features: bool = False,
    raw: bool = False,
    keep: Sequence[str] = (),
    target: str | None = None,
    roles: tuple[str, ...] = (),
    **given: ColumnChoice,
) -> FileRows:
    """Read all rows of a file for a model.

    Only the features that the tree tests are read, unless `all_features` asks for the others too; those may
    be absent. `labelled` reads the target as well, and drops the rows without one. `raw` leaves levels as
    they are spelled. `target` and the others name columns: weight, count, group, by, exposure and duration.
    Labelled rows bring those of training unasked, and others bring only these `roles`.
    """
    target = target or model.target.name
    with open_cells(source, [*model.feature_names, target], options) as cells:
        label = None
        if labelled is True:
            label = cells.names.require(target, ", which should hold the true answers", model.feature_names)
        elif labelled:
            label = cells.names.find(target, model.feature_names)
        if label is None:  # These only complete a label.
            given |= dict.fromkeys(LABEL_ROLES)
        file = RowSource(lambda name: cells.names.find(name) is not None, lambda: cells.n_ids)
        names = column_names(model, file, given, roles if label is None else REMEMBERED_ROLES)
        outcome = outcome_of(model).with_roles_settled()
        if label is not None:
            outcome.check_roles(names.get("exposure"), names.get("duration"))
        sides = SideColumns(cells.names, names)
        stream = RowStream(cells, model, keep, label=label, sides=sides, all_features=all_features, raw=raw)
        (rows,) = stream.batches(cells.n_ids)
        if not rows.columns.n_rows:
            raise DataError(f"No row of {cells.names.source} has a value for {shown(target)}.")
        rows = replace(rows, notices=stream.notices)
    if rows.target is None:
        return rows
    names = {"target": target} | sides.names
    return replace(
        rows, dataset=dataset_of(rows.columns, outcome, rows.target, rows.sides, names, rows.numbers)
    )


@contextmanager
def stream_for_model(
    source: Source,
    model: Ensemble,
    options: ReadOptions | None = None,
    *,
    keep: Sequence[str] = (),
    typed: bool = False,
    admit: Callable[[int, int], None] | None = None,
) -> Iterator["RowStream"]:
    """Open a file for scoring in constant memory. Its cells are checked before the first batch is given.

    With `typed`, the columns kept from Parquet come as Arrow's, and not as text. `admit` is told the
    lines and the columns before the rows are parsed, so that it can refuse them.
    """
    with open_cells(source, model.feature_names, options) as cells:
        if admit:
            admit(cells.n_ids, cells.width)
        width = (
            len(cells.names.names) if "*" in keep else len(model.used_features) + len(cells.names.split(keep))
        )
        cells.bound_memory(width, min((width + 4) * _COLUMN_BYTES, _MOST_BYTES))
        yield RowStream(cells, model, keep, typed=typed)


class RowStream:
    """Iterate for the rows in order, a batch at a time. `notices` is complete once all have been read."""

    def __init__(
        self,
        cells: Cells,
        model: Ensemble,
        keep: Sequence[str],
        *,
        label: int | None = None,
        sides: SideColumns | None = None,
        all_features: bool = False,
        raw: bool = False,
        typed: bool = False,
    ) -> None:
        self._cells, self._model, self._label, self._typed = cells, model, label, typed
        self._sides = sides = sides or SideColumns(cells.names, {})
        self._features = _find_features(cells, model, all_features)
        self._kept = _find_kept(cells, keep)
        self.kept_names = list(self._kept)
        self._carried = {name: p for name, p in self._kept.items() if cells.is_stored(p)}
        copied = [position for name, position in self._kept.items() if name not in self._carried]
        read = {feature: p for feature, p in self._features.items() if p is not None}
        numeric = {p: feature for feature, p in read.items() if feature.is_numeric}
        as_text = [p for p in read.values() if p not in numeric] + [*copied, *sides.as_text]
        if label is not None and (model.is_classifier or model.statistics.survival is not None):
            as_text.append(label)
        elif label is not None:
            words = (code for code in map(as_code, target_codes(model)) if isinstance(code, str))
            numeric[label] = Feature(model.target.name, missing_texts=tuple(words))

        cells.load([*numeric, *as_text, *sides.positions], as_text)
        self._unlabelled = cells.check_rows(
            label, {text for feature in model.schema for text in feature.codes}
        )
        if not self._unlabelled:
            require_rows(cells)
        self.n_rows = cells.n_rows
        surveys = survey(cells, [*numeric, *sides.positions])
        self._missing_notices = _check_numbers(cells, surveys, numeric)
        numbers = numbers_sql(cells, surveys, [*numeric, *sides.numeric(cells, surveys)])
        _refuse_infinity(cells, {position: numbers[position] for position in numeric})

        self._sql: dict[Any, str] = {p: numbers[p] for p in numeric} | sides.sql(numbers)
        self._sql |= {("text", position): f"c{position}" for position in as_text}
        # A model lists no levels of a column that it does not use, so an edit takes their order from here.
        unlisted = {f.name: cells.order(p) for f, p in read.items() if f.ordered and not f.levels}
        self._orders = {name: order for name, order in unlisted.items() if order}
        self._n_missing = dict.fromkeys(model.used_indices, 0)
        self._blank = 0
        self._normalisers = {f: f.normaliser() for f in read if not f.is_numeric and not raw}

    @property
    def notices(self) -> list[str | Message]:
        notices = [*blank_rows_notices(self._blank), *self._cells.notices, *self._missing_notices]
        if self._unlabelled:
            what = counted(self._unlabelled, "row")
            notices.append(f"Skipped {what} without a value for {shown(self._model.target.name)}.")
        notices += new_missing_notices(self._model.schema, self._model.statistics, self._n_missing)
        return notices + [
            notice for normaliser in self._normalisers.values() for notice in normaliser.notices()
        ]

    def __iter__(self) -> Iterator[FileRows]:
        cells = self._cells
        size = min(max(_BATCH_CELLS // (len(self._sql) + len(self._model.schema)), 2048), _BATCH_ROWS)
        size = min(size, _BATCH_BYTES * cells.n_ids // max(cells.n_bytes, 1) + 1)
        return _one_ahead(self.batches(size))

    def batches(self, size: int) -> Iterator[FileRows]:
        carried = self._cells.carry(self._carried, size) if self._carried else repeat(None)
        for start, stored in zip(range(0, self._cells.n_ids, size), carried, strict=False):
            yield self._rows(range(start, start + size), stored)

    def _rows(self, ids: range, stored: Any) -> FileRows:
        fetched, numbers = self._sides.written_out(*self._cells.fetch(self._sql, ids))
        target = None
        if self._label is not None:
            target = self._labels(fetched, numbers)
            present = target.codes >= 0 if isinstance(target, TextColumn) else ~np.isnan(target)
            if not present.all():
                self._unlabelled += int((~present).sum())
                fetched = {key: column[present] for key, column in fetched.items()}
                target, numbers = target[present], numbers[present]
        by_name = {f.name: self._feature(f, p, fetched, len(numbers)) for f, p in self._features.items()}
        is_blank = np.full(len(numbers), bool(self._n_missing))
        for index in self._n_missing:
            feature = self._model.schema[index]
            missing = is_missing(
                by_name[feature.name], ["", *feature.missing_texts, *feature.missing_numbers]
            )
            self._n_missing[index] += int(np.count_nonzero(missing))
            is_blank &= missing
        self._blank += int(np.count_nonzero(is_blank))
        if stored is not None and len(stored) != len(numbers):
            stored = stored.take(numbers - 1 - ids.start)
        kept = {
            name: _text(fetched, position)
            if name not in self._carried
            else stored[name]
            if self._typed
            else self._cells.as_text(stored[name])
            for name, position in self._kept.items()
        }
        sides = self._sides.values(fetched, numbers, target)
        return FileRows(
            Columns(by_name, len(numbers), orders=self._orders), numbers, target, kept, sides=sides
        )

    def _feature(
        self, feature: Feature, position: int | None, fetched: dict[Any, Column], n_rows: int
    ) -> Column:
        if position is None:
            return np.full(n_rows, np.nan) if feature.is_numeric else TextColumn(np.full(n_rows, -1), [])
        if feature.is_numeric:
            return fetched[position]
        column = _text(fetched, position, feature)
        return self._normalisers[feature].normalise(column) if feature in self._normalisers else column

    def _labels(self, fetched: dict[Any, Column], numbers: NDArray[np.int64]) -> Column:
        assert self._label is not None
        target, codes = self._model.target, target_codes(self._model)
        if self._model.statistics.survival is not None:
            marks = _text(fetched, self._label)
            missing = is_missing(marks, [text for text in marks.values if means_missing(text)])
            missing |= holds_declared(marks, codes)
            return TextColumn(np.where(missing, -1, marks.codes), marks.values)
        if target.classes is None:
            values = np.asarray(fetched[self._label])
            return np.where(holds_declared(values, codes), np.nan, values)
        classes = target.as_feature
        labels = _text(fetched, self._label, classes)
        labels = TextColumn(np.where(holds_declared(labels, codes), -1, labels.codes), labels.values)
        labels = classes.normaliser().normalise(labels)
        encoded = classes.encode(labels)
        if (encoded < 0).any():
            row = (encoded < 0).argmax()
            raise DataError(
                f"Column {shown(target.name)}, row {numbers[row]}: {shown(labels.values[labels.codes[row]])} "
                f"is not one of the model's classes, {shown_list(target.class_texts, 12)}."
            )
        return TextColumn(np.nan_to_num(encoded, nan=-1).astype(np.int32), target.class_texts)


def _one_ahead(batches: Iterator[FileRows]) -> Iterator[FileRows]:
    """DuckDB fetches the next batch while the caller scores this one."""
    with ThreadPoolExecutor(1) as pool:
        rows = next(batches, None)
        while rows is not None:
            coming = pool.submit(next, batches, None)
            yield rows
            rows = coming.result()


def _text(fetched: dict[Any, Column], position: int, feature: Feature | None = None) -> TextColumn:
    """A file's own floats are the levels that Python would make of them."""
    return as_text_column(fetched["text", position], feature.level_of if feature else as_level)


def _find_features(cells: Cells, model: Ensemble, all_features: bool) -> dict[Feature, int | None]:
    names, used = set(model.feature_names), set(model.used_features)
    found: dict[Feature, int | None] = {}
    for feature in model.schema:
        if feature.name in used:
            found[feature] = cells.names.require(feature.name, ", and the model needs it", names)
        elif all_features:
            found[feature] = cells.names.find(feature.name, names)
    positions = Counter(position for position in found.values() if position is not None)
    for position, count in positions.items():
        if count > 1:
            rivals = shown_list(feature.name for feature in found if found[feature] == position)
            raise DataError(
                f"Column {shown(cells.names.label(position))} could be any of {rivals}. Rename it."
            )
    return found


def _find_kept(cells: Cells, keep: Sequence[str]) -> dict[str, int]:
    names = cells.names
    asked = [name for name in names.names if name] if "*" in keep else names.split(keep)
    positions = [names.require(name, " to keep") for name in asked]
    return {names.label(position): position for position in positions}


def _check_numbers(cells: Cells, surveys: dict[int, Survey], numeric: dict[int, Feature]) -> list[str]:
    """Refuse the first stray word, and note spellings of a missing value that the model never saw."""
    strays, notices = [], []
    for position, feature in numeric.items():
        if new := [text for text in missing_spellings(cells, surveys, position) if text not in feature.codes]:
            notices.append(f"Column {shown(feature.name)}: took {shown_list(new)} as missing.")
        if (column := surveys.get(position)) is None:
            continue
        words = [w for w in column.strays(feature.missing_texts) if fold(w.text) not in TRUTH_VALUES]
        if len(column.words) == MAX_WORDS:
            words.append(column.words[-1])
        strays += [(word.first_id, position, word) for word in words[:1]]
    if strays:
        refuse_word(cells, *min(strays)[1:])
    return notices


def _refuse_infinity(cells: Cells, numbers: dict[int, str]) -> None:
    if numbers:
        firsts = ", ".join(f"min(rowid) FILTER (isinf({sql}))" for sql in numbers.values())
        for position, first in zip(numbers, cells.query(f"SELECT {firsts} FROM cells")[0], strict=True):
            if first is not None:
                place = f"Column {shown(cells.names.label(position))}, row {cells.number(first)}"
                raise DataError(f"{place}: infinity is not a usable value.")
