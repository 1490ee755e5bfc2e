"""Reading a file for training: the one time that the kind of each column is decided."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns, TextColumn, holds_codes
from bitao.data.files.formats.cells import Cells
from bitao.data.files.formats.header import Names
from bitao.data.files.formats.opening import open_cells, require_rows, scratch_folder
from bitao.data.files.large import (
    Bounded,
    DrawnSample,
    copy_of_table,
    drawing_sql,
    show_all_rows,
    thinned_counts,
)
from bitao.data.files.options import ReadOptions, Source
from bitao.data.files.sides import SideColumns, refuse_rows
from bitao.data.files.typed_table import TypedTable
from bitao.data.files.typing import kinds
from bitao.data.files.typing.labels import (
    Task,
    classes_as_written,
    merge_spellings,
    settle_task,
)
from bitao.data.files.typing.numbers import literal
from bitao.data.files.typing.spellings import missing_among
from bitao.data.files.typing.survey import missing_spellings, numbers_sql, refuse_word, survey
from bitao.data.lookalikes import doubt_about
from bitao.data.missing_codes import EVERY_COLUMN, as_code, code_notices, likely_codes
from bitao.errors import DataError, Message, Option
from bitao.formatting import counted, shown, shown_list
from bitao.model.levels import TRUTH_VALUES, fold
from bitao.model.schema import as_text_column

_REMEDIES = {
    "drop": "To leave it out",
    "categorical": "If they are codes",
    "ordinal": "To cut it in order",
    "missing": "To keep the numbers, and let a condition send those rows to either side",
}
_MOST_SPELLED_OUT = 40


def read_training(
    source: Source | Bounded,
    target: str,
    options: ReadOptions | None = None,
    *,
    task: Task | None = None,
    drop: Collection[str] = (),
    use: Collection[str] = (),
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    missing: Mapping[str, Sequence[str]] | None = None,
    **roles: str | None,
) -> TypedTable:
    """Read and type a table. The arguments are those of `bitao.trainer.open_data`.

    Of a `Bounded` source, only a sample is read if not all fits.
    """
    bounded = source if isinstance(source, Bounded) else None
    file: Source = bounded.source if bounded else source  # type: ignore[assignment]
    with ExitStack() as stack:
        stored, n_all, repeats = None, 0, None
        if bounded and hasattr(file, "totals"):
            stored, file = file, stack.enter_context(scratch_folder()) / "table.parquet"
            n_all, repeats = copy_of_table(bounded, target, drop, file)
        cells = stack.enter_context(open_cells(file, [target], options, bounded.name if bounded else ""))
        if bounded and stored:  # Its SQL will need the names as they are, with any stray space.
            cells.names = Names(tuple(bounded.source.columns), cells.names.source)
        names = cells.names

        def find(asked: Collection[str], option: str) -> set[int]:
            return {names.require(name, Option(option)) for name in names.split(asked)}

        label, sides = names.require(target, Option("target")), SideColumns(names, roles)
        dropped = find(drop, "drop")
        if label in dropped or label in sides.positions:
            raise DataError(f"Column {shown(names.label(label))} is the target, and can have no other role.")
        reader = _ColumnTyper(cells, label, sides, find(categorical, "categorical"), find(numeric, "numeric"))
        for name, codes in (missing or {}).items():
            is_every = name == EVERY_COLUMN
            for position in range(len(names.names)) if is_every else [names.require(name, Option("missing"))]:
                reader.declared.setdefault(position, []).extend(codes)
        size = None
        if (
            bounded
            and not stored
            and "count" not in sides.roles
            and (size := bounded.sample_size(cells.n_ids, len(names.names) - len(dropped), cells.n_bytes))
        ):
            bounded.announce(cells.n_ids)
            cells.bound_memory(len(names.names), bounded.spare_bytes // 2)
            cells.in_place = True
        reader.load(task, dropped, find(use, "use"))
        if bounded and size:
            table = reader.read_sample(size, bounded.seed)
            bounded.stack.push(stack.pop_all())
        elif bounded and "count" in sides.roles:
            table = reader.read_counts(bounded)
            bounded.stack.push(stack.pop_all())
        elif repeats is not None:
            table = reader.read(is_sample=True)
            table = reader.as_sample(table, n_all, repeats[table.numbers - 1], stored)
        else:
            table = reader.read()
        return table


class _Loaded(NamedTuple):
    """What was asked for and what loading found. Columns are known by their positions."""

    task: Task | None
    features: list[int]
    # Why each of the others is not a feature.
    left_out: dict[int, str]
    # Those that the user wants although they would be skipped.
    used: set[int]
    unlabelled_rows: int


class _ColumnTyper:
    def __init__(
        self, cells: Cells, label: int, sides: SideColumns, categorical: set[int], numeric: set[int]
    ) -> None:
        self.cells, self.label, self.sides = cells, label, sides
        self.categorical, self.numeric = categorical, numeric
        self.declared: dict[int, list[str]] = {}
        self.notices = cells.notices
        # For each line of a table of counts, how many of its rows are in a sample.
        self._drawn: NDArray[np.int64] | None = None
        for position in categorical & numeric:
            raise DataError(
                f"Column {self._shown(position)} cannot be both ",
                Option("categorical"),
                " and ",
                Option("numeric"),
                ".",
            )

    def _shown(self, position: int) -> str:
        return shown(self.cells.names.label(position))

    def load(self, task: Task | None, dropped: set[int], used: set[int]) -> None:
        cells, names, label = self.cells, self.cells.names, self.label
        left_out = {p: f"the {role}" for role, p in self.sides.roles.items() if p not in used}
        left_out |= dict.fromkeys(dropped, "dropped")
        features = [p for p in range(len(names.names)) if p != label and p not in left_out]
        for position in features:
            names.find(names.label(position))  # Refuses two columns of one name.
        if task == "regression":
            self.numeric.add(label)

        # Classes keep their spelling, even when they are numbers.
        is_spelled = task == "classification" or (task is None and cells.repeats_itself(label))
        as_text = {*self.categorical, *self.sides.as_text, *([label] if is_spelled else [])}
        cells.load([*features, label, *self.sides.positions], as_text)
        unlabelled = cells.check_rows(label, {text for texts in self.declared.values() for text in texts})
        if not unlabelled:
            require_rows(cells)
        self._loaded = _Loaded(task, features, left_out, used, unlabelled)

    def read_sample(self, size: int, seed: int) -> TypedTable:
        cells = self.cells
        if not cells.n_rows:
            return self.read()
        condition, repeats = drawing_sql(cells, self.label, size, seed)
        with cells.only(condition):
            table = self.read(is_sample=True)
            fetched, numbers = cells.fetch({"repeats": repeats})
        show_all_rows(cells, self._all_rows_sql(table))
        kept = np.asarray(fetched["repeats"])[np.isin(numbers, table.numbers)]
        return self.as_sample(table, cells.n_rows, kept, cells.connection)

    def read_counts(self, bounded: Bounded) -> TypedTable:
        """A table of counts as its rows written out; or a sample of those, if they do not fit."""
        cells, sides = self.cells, self.sides
        numbers_of = numbers_sql(
            cells, surveys := survey(cells, sides.positions), sides.numeric(cells, surveys)
        )
        fetched, numbers = cells.fetch({"label": f"c{self.label}", **sides.sql(numbers_of)})
        counts = sides.values(fetched, numbers, None)["count"]
        n_all, n_columns = int(counts.sum()), len(self._loaded.features) + 1
        if n_all >= 2**53 or (size := bounded.sample_size(n_all, n_columns)) is None:
            return self.read()
        bounded.announce(n_all)
        labels = as_text_column(fetched["label"]).codes + 1
        self._drawn, repeats = thinned_counts(labels, counts.astype(np.int64), size, bounded.seed)
        table = self.read(is_sample=True)
        show_all_rows(cells, self._all_rows_sql(table))
        return self.as_sample(
            table, n_all, repeats[np.searchsorted(numbers, table.numbers)], cells.connection
        )

    def as_sample(self, table: TypedTable, n_all: int, repeats: NDArray[np.float64], rows: Any) -> TypedTable:
        names = {role: self.sides.names[role] for role in self.sides.amounts}
        # A tiny class keeps the rows that it was given. Hundreds of rare amounts would shift every mean.
        whole = np.maximum(repeats, 1) if table.task == "classification" else repeats
        weights = {} if (whole == 1).all() else {"weight": whole * table.sides.get("weight", 1)}
        sample, notices = (
            DrawnSample(n_all, repeats, rows, names),
            list({str(one): one for one in self.notices}.values()),
        )
        return replace(table, sample=sample, sides=table.sides | weights, notices=notices)

    def _all_rows_sql(self, table: TypedTable) -> dict[str, str]:
        """Each column of all rows, read as the sample's was. Numbers that are text are checked first."""
        cells, label = self.cells, self.label
        typed = {p: table.columns.by_name.get(cells.names.label(p)) for p in self._loaded.features}
        typed[label] = table.target
        numeric = [p for p, column in typed.items() if isinstance(column, np.ndarray)]
        self.numeric |= {*numeric, *self.sides.amounts.values()}
        numeric = list(dict.fromkeys([*numeric, *self.sides.amounts.values()]))
        self.surveys = survey(cells, numeric)
        for position in numeric:
            self._holds_numbers(position)
        sql = {p: f"c{p}" for p, column in typed.items() if column is not None}
        sql |= numbers_sql(cells, self.surveys, numeric)
        is_number = label in numeric or label in cells.numeric
        if codes := [
            literal(str(code)) for code in self._label_codes if isinstance(code, float) or not is_number
        ]:
            sql[label] = f"CASE WHEN {sql[label]} NOT IN ({', '.join(codes)}) THEN {sql[label]} END"
        return {cells.names.label(position): own for position, own in sql.items()}

    def read(self, is_sample: bool = False) -> TypedTable:
        """The notices on a sample count no rows of it: the last pass counts those of the whole table."""
        cells, names, label = self.cells, self.cells.names, self.label
        task, features, left_out, used, unlabelled = self._loaded
        fetched, numbers = self._fetch([*features, label])
        labels = self._labels(fetched[label])
        present = labels.codes >= 0 if isinstance(labels, TextColumn) else ~np.isnan(labels)
        if not present.any():
            raise DataError(f"No row of {names.source} has a value for {self._shown(label)}.")
        if not present.all():
            fetched = {key: column[present] for key, column in fetched.items()}
            labels, numbers = labels[present], numbers[present]
        if is_sample and not cells.in_place:  # These cells are not the whole table's.
            unlabelled = 0
        if unlabelled := unlabelled + (0 if is_sample else int((~present).sum())):
            self.notices.append(
                f"Skipped {counted(unlabelled, 'row')} without a value for {self._shown(label)}."
            )
        if not isinstance(labels, TextColumn):
            self._refuse_infinity(label, labels, numbers)
        were_numbers = not isinstance(labels, TextColumn)
        task, labels = settle_task(names.label(label), labels, task, self._is_truth(label), self.notices)
        if (
            task == "classification"
            and were_numbers
            and isinstance(written := fetched["written"], TextColumn)
        ):
            labels = classes_as_written(names.label(label), labels, written, self.notices)

        by_name, missing_values, orders = {}, {}, {}
        if label in self.declared:
            missing_values[names.label(label)] = list(map(as_code, self.declared[label]))
        for position in features:
            name, column = names.label(position), fetched[position]
            if position in self.categorical and isinstance(column, TextColumn):
                column = kinds.without_points(column)
            missing_codes = self._missing_codes(position, column)
            why = self._unusable(position, column, missing_codes, numbers)
            if why is not None and (why == "empty" or position not in used | self.categorical | self.numeric):
                if names.names[position] or why != "empty":
                    left_out[position] = why
                if why == "an identifier" and isinstance(column, TextColumn):
                    self._doubt(position, column, missing_codes, ["missing"])
                continue
            if not isinstance(column, TextColumn):
                self._refuse_infinity(position, column, numbers)
            self._remark(position, column, missing_codes, position in used)
            if (order := cells.order(position)) and isinstance(column, TextColumn):
                orders[name] = order
            by_name[name] = column
            if missing_codes:
                missing_values[name] = missing_codes
        skipped = {names.label(position): left_out[position] for position in sorted(left_out)}
        if not by_name:
            reasons = "".join(f" {shown(name)}: {why}." for name, why in list(skipped.items())[:10])
            advice = (" To keep one anyway, name it in ", Option("use"), ".") if skipped else ()
            raise DataError(f"There is no column to learn from in {names.source}.{reasons}", *advice)
        suspects = {
            name: likely_codes(column, missing_values.get(name, ()))
            for name, column in (by_name | {names.label(label): labels}).items()
            if not isinstance(column, TextColumn) and column.dtype != bool
        }
        self.notices += code_notices(suspects, "missing", are_all_rows=not is_sample)
        sides = self.sides.values(fetched, numbers, labels)
        self.sides.refuse_codes(sides, numbers, self.declared)
        booleans = frozenset(names.label(position) for position in features if self._is_truth(position))
        columns = Columns(by_name, len(numbers), booleans=booleans, orders=orders, examined=True)
        account = missing_values, skipped, self.notices, numbers
        return TypedTable(
            columns, labels, names.label(label), task, *account, sides, self.sides.names, cells.options
        )

    def _fetch(self, positions: list[int]) -> tuple[dict[Any, Column], NDArray[np.int64]]:
        cells = self.cells
        self.surveys = survey(cells, {*positions, *self.sides.positions} - self.categorical)
        numeric = [position for position in positions if self._holds_numbers(position)]
        numeric += [position for position in self.categorical if position in cells.numeric]
        numbers = numbers_sql(cells, self.surveys, [*numeric, *self.sides.numeric(cells, self.surveys)])
        sql: dict[Any, str] = {p: numbers[p] if p in numeric else f"c{p}" for p in positions}
        sql |= {"written": f"c{self.label}", **self.sides.sql(numbers)}
        fetched, row_numbers = self.sides.written_out(*cells.fetch(sql), self._drawn)
        return fetched | {
            p: as_text_column(fetched[p]) for p in positions if p in self.categorical
        }, row_numbers

    def _holds_numbers(self, position: int) -> bool:
        if position in self.categorical or position not in self.surveys:
            return position not in self.categorical
        column, declared = self.surveys[position], self.declared.get(position, [])
        name, strays = self.cells.names.label(position), column.strays(declared)
        words = [word.text[:60].strip() for word in strays[:1]]
        as_missing = (" If it means a missing value, pass ", Option("missing", {name: words}), ".")
        if position in self.numeric:
            for word in strays:
                if fold(word.text) not in TRUTH_VALUES:
                    refuse_word(self.cells, position, word, *as_missing)
            return True
        advice = (*as_missing, " If the column holds levels, pass ", Option("categorical", [name]), ".")
        return kinds.holds_numbers(self.cells, column, declared, advice) and column.first_code is None

    def _is_truth(self, position: int) -> bool:
        return position in self.surveys and not self.surveys[position].numbers

    def _labels(self, column: Column) -> Column:
        self._label_codes = missing_codes = self._missing_codes(self.label, column)
        if isinstance(column, TextColumn):
            return merge_spellings(
                self.cells.names.label(self.label),
                column,
                set(map(str, missing_codes)),
                self.label in self.categorical,
                self.notices,
            )
        return np.where(
            holds_codes(column, [code for code in missing_codes if isinstance(code, float)]), np.nan, column
        )

    def _missing_codes(self, position: int, column: Column) -> list[str | float]:
        """The codes and spellings that mean a missing value in this column."""
        declared = self.declared.get(position, [])
        if isinstance(column, TextColumn):
            folded = {as_code(fold(code)) for code in declared}
            respelled = [text for text in column.values if as_code(fold(text)) in folded] if declared else []
            return list(dict.fromkeys([*declared, *respelled, *sorted(missing_among(column.values))]))
        spelled = missing_spellings(self.cells, self.surveys, position, declared)
        return list(dict.fromkeys([*map(as_code, declared), *spelled]))

    def _unusable(
        self, position: int, column: Column, missing_codes: list[str | float], numbers: NDArray[np.int64]
    ) -> str | None:
        name = self.cells.names.names[position] or "index"
        if self.cells.native_type(position) == "INTERVAL":
            return "durations, which have no unit"
        if not isinstance(column, TextColumn):
            return kinds.unusable_numbers(name, column, None if position else numbers)
        if position not in self.categorical and (example := kinds.unit_in_cells(name, column)):
            raise DataError(
                f"Column {self._shown(position)} has a unit typed beside its numbers, as in {example}. "
                "Move the unit to the header, or name the column in ",
                Option("drop"),
                " or ",
                Option("categorical"),
                ".",
            )
        is_stored_whole = position in self.cells.stored_as_numbers or position in self.categorical
        if (self.cells.native_type(position) or "").endswith(("]", ")", "BLOB")) and not is_stored_whole:
            return "lists or binary data"
        return kinds.unusable_levels(name, column, set(map(str, missing_codes)))

    def _remark(self, position: int, column: Column, missing_codes: list[str | float], is_used: bool) -> None:
        """Say what was decided about a feature that the user might not expect."""
        name, declared = self._shown(position), set(map(fold, self.declared.get(position, [])))
        if found := [
            code for code in missing_codes if isinstance(code, str) and fold(code) not in {"", *declared}
        ]:
            self.notices.append(f"Column {name}: took {shown_list(found)} as missing.")
        is_told = is_used or position in self.categorical | self.numeric or self.cells.order(position)
        if not is_told and self._doubt(position, column, missing_codes):
            return
        if not isinstance(column, TextColumn):
            return
        surveyed = self.surveys.get(position)
        if surveyed is None or 2 * surveyed.numbers < surveyed.present:
            return
        if strays := surveyed.strays(declared):
            self.notices.append(
                Message(
                    f"Column {name} has {shown_list(word.text for word in strays)} among its numbers, "
                    "so all are levels. To keep the numbers, declare the words with ",
                    Option("missing"),
                    ".",
                )
            )
        elif surveyed.first_code is not None:
            code = shown(self.cells.cell(position, surveyed.first_code))
            self.notices.append(
                Message(
                    f"Column {name} holds codes such as {code}. For numbers, name it in ",
                    Option("numeric"),
                    ".",
                )
            )

    def _doubt(
        self,
        position: int,
        column: Column,
        missing_codes: list[str | float],
        remedies: Collection[str] = _REMEDIES,
    ) -> bool:
        """Note a column that is not what it seems, with the option that settles it."""
        name = self.cells.names.label(position)
        doubt = doubt_about(name, column, missing_codes)
        if doubt is None or doubt.remedy not in remedies:
            return False
        values = list(doubt.values) if 0 < len(doubt.values) <= _MOST_SPELLED_OUT else ["A", "B", "..."]
        option = Option(
            "ordinal_features" if doubt.remedy == "ordinal" else doubt.remedy,
            {name: values} if doubt.remedy in ("ordinal", "missing") else [name],
        )
        self.notices.append(Message(f"{doubt.text} {_REMEDIES[doubt.remedy]}, pass ", option, "."))
        return True

    def _refuse_infinity(self, position: int, values: NDArray[Any], numbers: NDArray[np.int64]) -> None:
        name = self.cells.names.label(position)
        refuse_rows(name, numbers, np.isinf(values), "infinity is not a usable value")
