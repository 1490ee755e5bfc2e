"""The classes that a column of labels holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import TextColumn, is_interval, is_null
from bitao.errors import DataError
from bitao.model.schema import is_number
from bitao.model.target import ClassLabel, customary_event

MAX_CLASSES = 1000


def likely_event(classes: Sequence[str], weight: NDArray[Any]) -> int:
    """Of two classes: the one that says yes, or else the rarer, or else the last."""
    if (event := customary_event(classes)) is not None:
        return event
    return 0 if weight[0] < weight[1] * (1 - 1e-9) else 1


def find_classes(y: Any, name: str) -> tuple[tuple[ClassLabel, ...], NDArray[np.int32]]:
    """The classes in sorted order, and each row's index among them."""
    if not isinstance(y, TextColumn):
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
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
