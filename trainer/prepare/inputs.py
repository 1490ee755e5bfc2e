"""An estimator's X, y and weights, checked and encoded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from bitao.columns import Columns, TextColumn, is_interval, is_null, to_columns
from bitao.errors import BitaoError, DataError
from bitao.faces import Model
from bitao.model.schema import Feature, Schema, is_number
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.memory import require_memory

MAX_CLASSES = 1000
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
    """Whether a double would not do for some cell: text, an interval, pandas' gap, or a long code."""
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


def training_columns(X: Any) -> Columns:
    columns = to_columns(X)
    n_rows, n_features = columns.n_rows, len(columns.by_name)
    if not n_rows or not n_features:
        raise DataError(f"The table is empty: it has {n_rows} rows and {n_features} columns to learn from.")
    if n_features > MAX_FEATURES:
        raise DataError(f"The table has {n_features:,} columns, and the limit is {MAX_FEATURES:,}.")
    copied = 0 if _is_encoded(X) else 8 * n_features
    require_memory(n_rows * (copied + BYTES_PER_ROW) + 20 * n_features**2, f"Training on {n_rows:,} rows")
    return columns


def _is_encoded(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == np.float64 and X.flags.c_contiguous


def encode(X: Any, columns: Columns, schema: Schema) -> NDArray[np.float64]:
    """The encoded table. A plain float64 array is one already, and is not copied."""
    is_plain = _is_encoded(X) and all(feature == Feature(feature.name) for feature in schema)
    if is_plain and not any(np.isinf(X[first : first + 65536]).any() for first in range(0, len(X), 65536)):
        return X
    return schema.encode(columns)


def read_target(y: Any, name: str | None, n_rows: int, is_classifier: bool) -> tuple[Target, NDArray[Any]]:
    """The target, with the last of two classes as its event, and each row's class index or value."""
    if y is None:
        raise BitaoError("This estimator requires y to be passed, but the target y is None.")
    own_name = getattr(y, "name", None)
    target = Target(name or (own_name if isinstance(own_name, str) and own_name else "target"))
    if not isinstance(y, TextColumn):
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
        y = y if y.ndim == 1 and y.dtype.kind != "c" else column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise DataError(
            f"Found inconsistent numbers of samples: X has {n_rows:,} rows, and y has {len(y):,}."
        )
    if not is_classifier:
        values = target.encode(y)
        if np.abs(values).max() > 1e150:
            raise DataError(f"{target.name!r} has values beyond 1e150, whose squares overflow. Rescale it.")
        return target, values
    classes, labels = _classes(y, target.name)
    return replace(target, classes=classes, event=1 if len(classes) == 2 else None), labels


def _classes(y: NDArray[Any] | TextColumn, name: str) -> tuple[tuple[Any, ...], NDArray[np.int32]]:
    distinct: list[Any]
    if isinstance(y, TextColumn):
        used, codes = np.unique(y.codes, return_inverse=True)
        distinct = [y.values[code] if code >= 0 else None for code in used]
    elif y.dtype == object:
        given = y.tolist()
        seen = {label: code for code, label in enumerate(dict.fromkeys(given))}
        codes = np.fromiter(map(seen.__getitem__, given), np.int32, len(given))
        distinct = [
            label.item() if isinstance(label, np.generic) else str(label) if is_interval(label) else label
            for label in seen
        ]
    else:
        used, codes = np.unique(y, return_inverse=True)
        distinct = used.tolist()
    for code, label in enumerate(distinct):
        if is_null(label) or label == "" or label in (np.inf, -np.inf):
            raise DataError(
                f"Row {(codes == code).argmax() + 1} has no usable value for {name!r}: it is {label!r}."
            )
    if all(map(is_number, distinct)):
        if any(label != int(label) for label in distinct):
            raise DataError(
                f"Unknown label type: {name!r} is continuous. Use a regression, or give classes as text."
            )
        if len({type(label) for label in distinct}) > 1 or type(distinct[0]) not in (int, float, bool):
            distinct = [int(label) for label in distinct]
    elif not all(isinstance(label, str) for label in distinct):
        raise DataError(f"Unknown label type: the classes of {name!r} must be all text or all numbers.")
    classes = tuple(sorted(set(distinct)))
    if len(classes) < 2:
        raise DataError(f"{name!r} has one class only, {classes[0]!r}: there is nothing to tell apart.")
    if len(classes) > MAX_CLASSES:
        raise DataError(f"{name!r} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    return classes, np.array([classes.index(label) for label in distinct], np.int32)[codes]


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    weight = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,):
        raise DataError(f"sample_weight has shape {weight.shape}, and there are {n_rows:,} rows.")
    if not (is_usable := np.isfinite(weight) & (weight >= 0)).all():
        row = is_usable.argmin()
        raise DataError(f"Row {row + 1} has the weight {weight[row]}, and a weight must be a number from 0.")
    if not weight.any():
        raise DataError("Sample weights must contain at least one non-zero number: all weights are zero.")
    return weight


def starting_tree(model: Model, schema: Schema) -> Tree:
    """A given model's tree, with its features and levels renumbered for this table."""
    for name in model.used_features:
        if model.schema[model.schema.index(name)].is_numeric != schema[schema.index(name)].is_numeric:
            raise DataError(f"{name!r} has another type here than in the starting model.")
    return Tree([node.renumbered(model.schema, schema) for node in model.tree.nodes])
