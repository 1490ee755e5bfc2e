"""The target column of a training file: its task, and its classes or values."""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn
from bitao.data.classes import MAX_CLASSES
from bitao.data.files.typing.numbers import is_number_text
from bitao.errors import DataError, Message, Option
from bitao.formatting import number_text, shown, shown_list
from bitao.model.levels import loosely
from bitao.model.schema import as_text_column
from bitao.model.target import class_text

Task = Literal["classification", "regression"]

# A target of whole numbers with more different values than this is taken for a quantity.
_MOST_NUMBERED_CLASSES = 12
_IS_CODE = re.compile(r"\d+(?:\.\d+)?").fullmatch


def merge_spellings(
    name: str, column: TextColumn, missing: set[str], as_written: bool, notices: list[str | Message]
) -> TextColumn:
    """One class for spellings that are slips of each other, named as the commonest of them.

    With `as_written`, numbers are codes, and 250.1 is not 250.10.
    """
    rows = column.counts()
    codes = np.full(len(column.values) + 1, -1, np.int32)
    code_of: dict[str, int] = {}
    classes: list[str] = []
    merged = []
    for index in np.argsort(-rows, kind="stable"):
        if rows[index] and (text := column.values[index]) not in missing:
            codes[index] = code_of.setdefault(
                text.strip() if as_written and is_number_text(text) else loosely(text), len(classes)
            )
            if codes[index] == len(classes):
                classes.append(text.strip())
            elif text.strip() != classes[codes[index]]:
                merged.append(f"{shown(text)} as {shown(classes[codes[index]])}")
    if merged:
        first = [*merged[:5], "..."] if len(merged) > 5 else merged
        notices.append(f"Column {shown(name)}: read {', '.join(first)}.")
    return TextColumn(codes[column.codes], classes)


def settle_task(
    name: str, labels: Column, asked: Task | None, is_truth: bool, notices: list[str | Message]
) -> tuple[Task, Column]:
    """The task, and the labels in the type that its classes or values should have."""
    if not isinstance(labels, TextColumn):
        distinct = np.unique(labels)
        whole = bool((distinct == np.rint(distinct)).all() and np.abs(distinct).max() < 2**53)
        few = whole and len(distinct) <= min(_MOST_NUMBERED_CLASSES, len(labels) / 2)
        if asked == "regression" or (asked is None and not few and len(distinct) > 2):
            if len(distinct) == 1:
                value = number_text(distinct[0])
                raise DataError(f"Every row has {value} for {shown(name)}, so there is nothing to learn.")
            return "regression", labels
        if asked is None and len(distinct) > 2:
            notices.append(
                Message(
                    f"Took the {len(distinct)} whole numbers of {shown(name)} as classes. "
                    "If they measure a quantity, pass ",
                    Option("task", "regression"),
                    ".",
                )
            )
        # Only whole numbers and text can be classes.
        labels = labels.astype(bool if is_truth else np.int64) if whole else as_text_column(labels)
    _check_classes(name, count_classes(labels), notices)
    return "classification", labels


def classes_as_written(
    name: str, labels: Column, written: TextColumn, notices: list[str | Message]
) -> Column:
    """Classes that were read as numbers, where their spelling in the file says more."""
    pairs = np.unique(written.codes, return_index=True)
    numbers = as_text_column(labels[pairs[1]]).to_objects()
    spellings: dict[str, dict[str, None]] = {}
    for number, code in zip(numbers, pairs[0], strict=True):
        spellings.setdefault(number, {})[written.values[code].strip()] = None
    rivals = next((list(texts) for texts in spellings.values() if len(texts) > 1), None)
    is_whole = not isinstance(labels, TextColumn)
    if rivals and is_whole and labels.dtype != bool:  # type: ignore[union-attr]
        what = f"Column {shown(name)}: took {shown_list(rivals)} as one class."
        notices.append(
            Message(what, " If they are different codes, pass ", Option("categorical", [name]), ".")
        )
    if is_whole or not all(_IS_CODE(text) for texts in spellings.values() for text in texts):
        return labels
    if rivals:
        notices.append(
            f"Column {shown(name)}: took {shown_list(rivals)} as different classes, as they are written."
        )
    return merge_spellings(name, written, set(), True, notices)


def count_classes(labels: Column, weight: NDArray[np.float64] | None = None) -> dict[str, int]:
    if isinstance(labels, TextColumn):
        rows = np.bincount(labels.codes, weight, len(labels.values))
        return dict(sorted(zip(labels.values, map(round, rows.tolist()), strict=True)))
    distinct, codes = np.unique(labels, return_inverse=True)
    return dict(
        zip(map(class_text, distinct.tolist()), map(round, np.bincount(codes, weight).tolist()), strict=True)
    )


def _check_classes(name: str, class_rows: dict[str, int], notices: list[str | Message]) -> None:
    classes, n_rows = list(class_rows), sum(class_rows.values())
    if len(classes) == 1:
        raise DataError(
            f"Every row has the class {shown(classes[0])} for {shown(name)}. "
            "A tree needs at least two classes to tell apart."
        )
    if len(classes) > min(MAX_CLASSES, max(n_rows / 2, 20)):
        raise DataError(
            f"Column {shown(name)} has {len(classes):,} different values in {n_rows:,} rows, "
            f"such as {shown_list(classes[:3])}: too many to be classes. Is it the right ",
            Option("target"),
            "?",
        )
    lone = [text for text, count in class_rows.items() if count == 1]
    if lone and n_rows >= 20:
        notices.append(
            f"Column {shown(name)} has {shown_list(lone)} in one row only. Is that a typo, or a class?"
        )
