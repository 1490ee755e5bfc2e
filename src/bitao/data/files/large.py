"""A table of any length for training: how many of its rows fit, and a seeded sample when not all do."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import is_null
from bitao.data.classes import MAX_CLASSES
from bitao.data.databases.totals import CHANCE, BinNumber, Length, Table, Value
from bitao.data.files.formats.cells import Cells
from bitao.data.files.formats.header import Names
from bitao.data.files.typing.numbers import literal
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.formatting import shown

# What the program and its libraries hold before any row. Under that, rows still get a little.
OWN_BYTES, _LEAST_BYTES = 450 * 10**6, 64 * 10**6
# The peak of reading, training and scoring, measured on tables of 5 to 100 columns.
_BYTES_PER_CELL, _BYTES_PER_ROW = 80, 400
# Text beyond what a cell's share covers is held several times over, by the driver, the engine and us.
_SHORT_CELL, _COPIES_OF_TEXT = 16, 8
# More rows than this hardly improve the tests of a tree that can be read, and the search costs by the row.
_USUAL_SAMPLE, _LEAST_SAMPLE, _ROWS_PER_SAMPLED = 100_000, 2_000, 1_000
_PILOT_ROWS = 20_000
# Rows other than those of the commonest label are this share of the sample, if there are so many.
_RARE_SHARE = 1 / 3
# No class may be lost, so each expects at least so many rows.
_LEAST_OF_A_CLASS = 20
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?) ?([kmgt])(i?)b?\s*", re.I)


def bytes_of(text: str) -> int:
    found = _SIZE.fullmatch(text)
    if found is None or not float(found[1]):
        raise BitaoError(Option("memory"), f" is a size with its unit, such as 2GB or 500MB, not {text!r}.")
    unit = (1024 if found[3] else 1000) ** ("kmgt".index(found[2].lower()) + 1)
    return int(min(float(found[1]), 1e9) * unit)


@dataclass(frozen=True)
class Bounded:
    """A file or a database's table, and the memory that training on it may take."""

    # A path, or a `Table`.
    source: Any
    name: str
    memory: int
    seed: int
    # Holds open what the last pass over all rows will need.
    stack: ExitStack

    @property
    def spare_bytes(self) -> int:
        return max(self.memory - OWN_BYTES, min(self.memory, _LEAST_BYTES))

    def announce(self, n_rows: int) -> None:
        size = f"{self.memory / 10**9:.3g} GB" if self.memory >= 10**9 else f"{self.memory / 10**6:.3g} MB"
        message = f"The {n_rows:,} rows of {self.name} do not fit in {size}. Drawing a sample."
        warnings.warn(message, BitaoWarning, stacklevel=2)

    def sample_size(self, n_rows: int, n_columns: int, n_bytes: int = 0) -> int | None:
        """The rows to draw, or None if all fit."""
        length = n_bytes // max(n_rows, 1)
        text = length + _COPIES_OF_TEXT * max(length - _SHORT_CELL * n_columns, 0)
        fitting = self.spare_bytes // (_BYTES_PER_CELL * n_columns + _BYTES_PER_ROW + text)
        if n_rows <= max(fitting, _LEAST_SAMPLE):
            return None
        # The engine has the other half.
        return max(min(fitting // 2, max(_USUAL_SAMPLE, n_rows // _ROWS_PER_SAMPLED)), _LEAST_SAMPLE)


@dataclass(frozen=True)
class DrawnSample:
    """How a training table's rows stand to all of them."""

    n_all: int
    # For each sampled row, how many times as many rows it stands for as one that was not thinned. That is a
    # whole number, except in a class so small that more of it was drawn.
    repeats: NDArray[np.float64]
    # A database's table, or a connection to DuckDB with the view `ALL_ROWS`.
    all_rows: Any
    # The names of the weight, exposure and duration there.
    roles: Mapping[str, str]

    @property
    def stands_for(self) -> NDArray[np.float64]:
        return self.repeats * (self.n_all / self.repeats.sum())


ALL_ROWS = "all_rows"


@dataclass(frozen=True)
class Plan:
    """Each row's chance of being drawn, by its label. The commonest is thinned by a whole factor."""

    share: float
    shares: dict[Any, float]


def plan(
    n_rows: int, size: int, pilot: Callable[[float], Sequence[Any]], count: Callable[[], Mapping[Any, int]]
) -> Plan:
    """`pilot` draws a share of the labels, and `count` counts all of them, which suits only a few values."""
    drawn = pilot(min(1.0, _PILOT_ROWS / n_rows))
    seen = Counter(label for label in drawn if not is_null(label))
    are_few = len(seen) <= min(2 * MAX_CLASSES, max(seen.total() / 10, 2))
    found = count() if are_few else {label: rows * n_rows // len(drawn) for label, rows in seen.items()}
    counts = {label: rows for label, rows in found.items() if not is_null(label)} or {None: n_rows}
    commonest = max(counts, key=lambda label: (counts[label], str(label)))
    total = sum(counts.values())
    others = total - counts[commonest]
    share = min(1.0, max(size / total, _RARE_SHARE * size / max(others, 1)))
    thinning = max(1, math.ceil(counts[commonest] * share / max(size - others * share, 1) - 1e-9))
    rarest = sorted(counts, key=counts.__getitem__)[:MAX_CLASSES] if are_few else []
    shares = {
        one: min(1.0, _LEAST_OF_A_CLASS / counts[one])
        for one in rarest
        if counts[one] * share < _LEAST_OF_A_CLASS
    }
    return Plan(share, shares | {commonest: share / thinning})


def drawing_sql(cells: Cells, label: int, size: int, seed: int) -> tuple[str, str]:
    """The condition that draws the sample from a file's cells, and each row's repeats."""
    cell = f"c{label}"

    def lot(salt: int) -> str:
        return f"hash(rowid + {(2 * seed + salt) % 2**21 << 41}) / {2.0**64}"

    def has(value: Any) -> str:
        return (
            f"{cell} = {literal(value)}"
            if isinstance(value, str)
            else f"{cell}::DOUBLE = '{value!r}'::DOUBLE"
        )

    found = plan(
        cells.n_rows,
        size,
        lambda share: [row[0] for row in cells.query(f"SELECT {cell} FROM cells WHERE {lot(1)} < {share}")],
        lambda: dict(cells.query(f"SELECT {cell}, count(*) FROM cells GROUP BY 1")),
    )
    whens = " ".join(f"WHEN {has(value)} THEN {share:.17e}" for value, share in found.shares.items())
    chance = f"CASE {whens} ELSE {found.share:.17e} END"
    return f"{lot(0)} < {chance}", f"round({found.share:.17e} / {chance}, 9)"


def thinned_counts(
    labels: NDArray[np.integer], counts: NDArray[np.int64], size: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """A sample of the rows that a table of counts stands for: each line's count in it, and its repeats."""
    rng, distinct = np.random.default_rng(seed), range(labels.max() + 1)
    found = plan(
        int(counts.sum()),
        size,
        lambda share: np.repeat(labels, rng.binomial(counts, share)).tolist(),
        lambda: {label: int(rows) for label, rows in enumerate(np.bincount(labels, counts)) if rows},
    )
    chance = np.array([found.shares.get(label, found.share) for label in distinct])[labels]
    return rng.binomial(counts, chance), (found.share / chance).round(9)


def copy_of_table(
    bounded: Bounded, target: str, drop: Collection[str], copy: Path
) -> tuple[int, NDArray[np.float64] | None]:
    """Write a database's rows, or a sample, as Parquet. Return the labelled count, and any repeats."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table: Table = bounded.source
    names, seed = Names(tuple(table.columns), bounded.name), bounded.seed
    label = names.names[names.require(target, Option("target"))]
    dropped = {names.names[names.require(name, Option("drop"))] for name in names.split(drop)} - {label}
    wanted = [name for name in names.names if name not in dropped]
    lengths = {name: Length(name) for name in wanted if table.columns[name] in ("text", "other")}
    (whole,) = table.totals(None, [BinNumber(Length(label), ())], sums=lengths)
    n_rows, n_bytes = int(whole.rows.sum()), int(np.nansum([*whole.sums.values()]))

    def pilot(share: float) -> list[Any]:
        return [
            value for batch in table.draw([label], share, seed=seed + 1) for value in batch[label].tolist()
        ]

    def count() -> dict[Any, int]:
        (cells,) = table.totals(None, [Value(label)])
        return dict(zip(cells.keys[0].tolist(), cells.rows.tolist(), strict=True))

    size = bounded.sample_size(n_rows, len(wanted), n_bytes)
    found = Plan(1.0, {}) if size is None else plan(n_rows, size, pilot, count)
    if size is not None:
        bounded.announce(n_rows)
    parts, repeats = [], []
    for batch in table.draw(wanted, found.share, seed=seed, by=label, shares=found.shares):
        repeats.append((found.share / batch.pop(CHANCE)).round(9))
        parts.append({name: _as_arrow(values, table.columns[name]) for name, values in batch.items()})
    if not sum(map(len, repeats)):
        raise DataError(f"There are no rows in {bounded.name}.")
    n_drawn = sum(map(len, repeats))
    columns = [
        pa.nulls(n_drawn) if name in dropped else _joined([part[name] for part in parts])
        for name in names.names
    ]
    with copy.open("wb") as file:
        pq.write_table(pa.table(columns, names.names), file)
    return int(whole.rows[~np.isnan(whole.keys[0])].sum()), None if size is None else np.concatenate(repeats)


def _as_arrow(values: NDArray[Any], kind: str) -> Any:
    import pyarrow as pa

    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    texts = pa.array([None if value is None else _text(value) for value in values], pa.string())
    return texts.cast(pa.binary()) if kind == "other" else texts


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _joined(arrays: list[Any]) -> Any:
    """Batches of one column, of which some may have come as whole numbers, and some as text."""
    import pyarrow as pa

    types = {array.type for array in arrays}
    common = types.pop() if len(types) == 1 else pa.string() if pa.string() in types else pa.float64()
    return pa.chunked_array([array.cast(common, safe=False) for array in arrays])


def show_all_rows(cells: Cells, columns: Mapping[str, str]) -> None:
    """Make the view `ALL_ROWS`, of these names and their SQL."""
    for name, count in Counter(map(str.lower, columns)).items():
        if count > 1:
            raise DataError(
                f"Two columns differ from {shown(name)} only in case. In a table this large, rename one."
            )
    select = ", ".join(f'{sql} AS "{name.replace(chr(34), 2 * chr(34))}"' for name, sql in columns.items())
    cells.query(f"CREATE TEMP VIEW {ALL_ROWS} AS SELECT {select} FROM cells")
