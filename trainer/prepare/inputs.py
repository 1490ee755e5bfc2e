"""An estimator's X and y, checked and encoded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from bitao.columns import Columns, TextColumn
from bitao.errors import BitaoError, DataError
from bitao.faces import Model
from bitao.model.schema import Feature, Schema
from bitao.model.tree import Tree
from bitao.trainer.memory import require_memory

MAX_FEATURES = 20_000
# Beside the encoded table: labels, weights, orders and TAO's work arrays.
BYTES_PER_ROW = 120


def checked_table(X: Any) -> Any:
    """An array of numbers gets scikit-learn's usual checks. Frames and text are left as they are."""
    if (
        isinstance(X, Columns)
        or type(X) is dict
        or hasattr(X, "columns")
        or (isinstance(X, np.ndarray) and X.dtype.names)
        or (isinstance(X, list) and X and isinstance(X[0], dict))
    ):
        return X
    if not hasattr(X, "toarray"):
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asanyarray(X)
        if np.ma.isMaskedArray(X) or X.dtype.kind in "UT" or (X.dtype == object and _has_text(X)):
            return X
        if X.dtype == object:
            X = X.astype(np.float64)
    return check_array(X, ensure_all_finite=False)


def _has_text(cells: NDArray[Any]) -> bool:
    """Whether a double would not do for some cell: text, an interval, pandas' NA, or a long code."""
    kinds = ("Interval", "NAType")
    return any(
        isinstance(cell, str) or type(cell).__name__ in kinds or (type(cell) is int and abs(cell) > 2**53)
        for cell in cells.flat
    )


def by_position(X: Any, names: Sequence[str]) -> Any:
    """A table for a model that was fitted without names, so that those of a frame count for nothing."""
    labels = getattr(X, "column_names", None) or getattr(X, "columns", None)
    if (
        labels is None
        or set(names) <= set(map(str, labels))
        or not any(isinstance(one, str) for one in labels)
    ):
        return X
    return np.asarray(X)


def flat_labels(y: Any) -> Any:
    """One column of labels or values, with scikit-learn's usual checks."""
    if y is None:
        raise BitaoError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, TextColumn):
        return y
    y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    return y if y.ndim == 1 and y.dtype.kind != "c" else column_or_1d(y, warn=True)


def check_size(columns: Columns) -> None:
    n_rows, n_features = columns.n_rows, len(columns.by_name)
    if not n_rows or not n_features:
        raise DataError(f"The table is empty: it has {n_rows} rows and {n_features} columns to learn from.")
    if n_features > MAX_FEATURES:
        raise DataError(f"The table has {n_features:,} columns, and the limit is {MAX_FEATURES:,}.")
    copied = 8 * n_features if columns.matrix is None else 0
    require_memory(n_rows * (copied + BYTES_PER_ROW) + 20 * n_features**2, f"Training on {n_rows:,} rows")


def encode(columns: Columns, schema: Schema) -> NDArray[np.float64]:
    """The encoded table. A plain float64 array is one already, and is not copied."""
    X = columns.matrix
    if X is None or any(feature != Feature(feature.name) for feature in schema):
        return schema.encode(columns)
    has_infinity = any(np.isinf(X[first : first + 65536]).any() for first in range(0, len(X), 65536))
    return schema.encode(columns) if has_infinity else X


def starting_tree(model: Model, schema: Schema) -> Tree:
    """A given model's tree, with its features and levels renumbered for this table."""
    for name in model.used_features:
        if model.schema[model.schema.index(name)].is_numeric != schema[schema.index(name)].is_numeric:
            raise DataError(f"{name!r} has another type here than in the starting model.")
    return Tree([node.renumbered(model.schema, schema) for node in model.tree.nodes])
