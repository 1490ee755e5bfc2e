"""The fastest route from rows to leaves, for any number of rows.

A few rows walk in plain Python, which has no cost to set up. Big batches go to the numba kernel.
Those in between use the reference walk in NumPy, until a big batch has paid for the kernel.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns
from bitao.errors import DataError
from bitao.model.schema import UNSEEN, Feature, Schema
from bitao.model.stand_ins import as_numbers
from bitao.model.steps import steps
from bitao.model.tree import Tree, leaves_in

if TYPE_CHECKING:
    from bitao.model.kernel import CompiledTrees

FEW_ROWS = 64
_FEW_RECORDS = 16
# Loading numba takes a good part of a second, which smaller batches should never wait for.
MANY_ROWS = 100_000
# An installation for serving has none.
_HAS_NUMBA = find_spec("numba") is not None


def _is_plain(feature: Feature) -> bool:
    """Whether a finite number is already what the tree sees."""
    return feature.is_numeric and not feature.missing_numbers


def _plain_steps(tree: Tree, schema: Schema) -> list[Any]:
    """The tree's steps as plain tuples, with each leaf as its number."""
    table: list[Any] = []
    for step in steps(tree, schema):
        line = float(step.w1), float(step.w2), float(step.threshold)
        onward = step.taken, step.otherwise, as_numbers(step.stand_ins)
        table.append((step.feature1, step.feature2, *line, frozenset(step.levels), *onward))
    for leaf, node in enumerate(tree.leaf_nodes):
        table[node] = leaf
    return table


class Predictor:
    """Gives the `[rows, trees]` leaves of `leaves_in(trees, schema.encode(X))`, and its errors."""

    def __init__(self, schema: Schema, trees: Sequence[Tree]) -> None:
        self._schema, self._trees = schema, trees
        self._used = tuple(sorted({feature for tree in trees for feature in tree.used_features}))
        self._features = [(index, schema[index]) for index in self._used]
        self._least_compiled: float = MANY_ROWS if _HAS_NUMBA else math.inf
        self._reads_floats = all(_is_plain(feature) for _, feature in self._features)

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaves of each row of a user's table."""
        # A shortcut gives up on anything amiss, and leaves it to the schema to say what and where.
        leaves = self._apply_floats(X) if self._is_encoded(X) else self._apply_records(X)
        if leaves is not None:
            return leaves
        columns = self._schema.select(X, self._used)
        leaves = self._apply_columns(columns) if self._compiles(columns.n_rows) else None
        return self.apply_encoded(self._schema.encode(columns, self._used)) if leaves is None else leaves

    def apply_encoded(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        """The leaves of each row that the schema has encoded."""
        if encoded.shape[1:] != (len(self._schema),):
            raise DataError(f"Expected encoded rows of {len(self._schema)} values, got {encoded.shape}.")
        leaves = self._apply_floats(encoded)
        if leaves is None and self._compiles(len(encoded)):
            leaves = self._compiled.apply_columns({i: encoded[:, i] for i in self._used}, len(encoded))
        return leaves_in(self._trees, encoded) if leaves is None else leaves

    def leaves(self, row: Sequence[float] | Mapping[int, float]) -> list[int]:
        """The leaf in each tree of one encoded row, of which only the used features are read."""
        return self._walk((row,))

    def _walk(self, rows: Iterable[Any]) -> list[int]:
        """The leaves of each row in turn, in one flat list."""
        leaves, tables = [], self._steps
        for row in rows:
            for table in tables:
                step = table[0]
                while type(step) is tuple:
                    first, second, w1, w2, bound, levels, taken, otherwise, stand_ins = step
                    if levels:
                        step = table[taken if row[first] in levels else otherwise]
                    elif (total := w1 * row[first] + w2 * row[second]) < bound:
                        step = table[taken]
                    elif total >= bound:
                        step = table[otherwise]
                    else:
                        x, y = row[first], row[second]
                        total = w1 * (x if x == x else stand_ins[0]) + w2 * (y if y == y else stand_ins[1])
                        step = table[taken if total < bound else otherwise]
                leaves.append(step)
        return leaves

    @cached_property
    def _steps(self) -> list[list[Any]]:
        return [_plain_steps(tree, self._schema) for tree in self._trees]

    @cached_property
    def _compiled(self) -> "CompiledTrees":
        from bitao.model.kernel import CompiledTrees

        self._least_compiled = FEW_ROWS + 1
        return CompiledTrees(self._trees, self._schema)

    def _walk_each(self, rows: Sequence[Any]) -> NDArray[np.int32]:
        return np.array(self._walk(rows), np.int32).reshape(len(rows), len(self._trees))

    def _compiles(self, n_rows: int) -> bool:
        return n_rows >= self._least_compiled

    def _is_encoded(self, X: Any) -> bool:
        return (
            self._reads_floats
            and type(X) in (np.ndarray, np.memmap)
            and X.dtype in (np.float64, np.float32)
            and X.shape[1:] == (len(self._schema),)
        )

    def _apply_floats(self, rows: NDArray[Any]) -> NDArray[np.int32] | None:
        """The leaves of a float array, read in place."""
        if len(rows) <= FEW_ROWS:
            listed = rows.tolist()
            if any(math.isinf(row[index]) for row in listed for index in self._used):
                return None
            return self._walk_each(listed)
        if rows.flags.c_contiguous and self._compiles(len(rows)):
            return self._compiled.apply_matrix(rows)
        return None

    def _apply_columns(self, columns: Columns) -> NDArray[np.int32] | None:
        """The leaves of a big table, without making a matrix of it."""
        encoded = {}
        for index, feature in self._features:
            column = columns.by_name[feature.name]
            if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and _is_plain(feature):
                encoded[index] = column
            else:
                encoded[index] = feature.encode(column)
        return self._compiled.apply_columns(encoded, columns.n_rows)

    def _apply_records(self, X: Any) -> NDArray[np.int32] | None:
        """The leaves of a few records, which would take longer to turn into columns than to walk."""
        pandas = sys.modules.get("pandas")
        if pandas and type(X) is pandas.DataFrame and 0 < len(X) <= _FEW_RECORDS and X.columns.is_unique:
            if any(feature.missing_numbers for _, feature in self._features):
                return None  # As Python's floats, single ones would no longer match a code.
            names = X.columns.tolist()
            X = [dict(zip(names, values, strict=True)) for values in X.to_numpy(object).tolist()]
        if type(X) is not list or not 0 < len(X) <= _FEW_RECORDS or any(type(row) is not dict for row in X):
            return None
        try:
            rows = [
                {i: feature.encode_value(row[feature.name]) for i, feature in self._features} for row in X
            ]
        except (KeyError, DataError):
            return None
        if any(row[i] == UNSEEN and not feature.is_numeric for row in rows for i, feature in self._features):
            return None  # It may be a slip of the pen, which the schema normalises.
        return self._walk_each(rows)
