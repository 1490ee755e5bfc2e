"""The columns beside the features that a model remembers from training, and that later rows must bring."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from msgspec import UNSET

from bitao.data.outcome import RateOutcome, outcome_of
from bitao.errors import DataError, Option
from bitao.model.ensemble import Ensemble

# A column's name; None for that of training; or False for none.
ColumnChoice = str | Literal[False] | None
# The roles that say how many each row stands for, and those that complete a label.
SIZE_ROLES, LABEL_ROLES = ("weight", "count"), ("exposure", "duration")
REMEMBERED_ROLES = SIZE_ROLES + LABEL_ROLES
# For each role that can be done without: its argument, why it is needed, and what its absence would mean.
_NEEDS = {
    "weight": ("sample_weight", "was trained on weighted rows", "all weigh the same"),
    "count": ("counts", "was trained on a table of counts", "stand for one each"),
    "exposure": ("exposure", "predicts a rate for each unit of exposure", "have one unit each"),
}


class RowSource(NamedTuple):
    """What must be known of a frame, a file or a table to find a model's columns in it."""

    has_column: Callable[[str], bool]
    count_rows: Callable[[], int]


def column_names(
    model: Ensemble, source: RowSource, given: Mapping[str, ColumnChoice], roles: tuple[str, ...]
) -> dict[str, str]:
    """The column to read for each role: the one given or, for these `roles`, else that of training."""
    names = {role: name for role, name in given.items() if name}
    for role in roles:
        if given.get(role) is None and (name := remembered_column(model, source, role)):
            names[role] = name
    return names


def remembered_column(model: Ensemble, source: RowSource, role: str) -> str | None:
    """The name that this role's column had in training. One that is needed and absent is refused."""
    name = getattr(model.history.training, role) or None
    if role not in _NEEDS or (name and source.has_column(name)):
        return name
    if not _is_needed(model, source, role):
        return None
    argument, reason, meaning = _NEEDS[role]
    absent = f", and there is no column {name!r} here" if name and name != argument else ""
    raise DataError(
        f"This model {reason}{absent}: give ",
        Option(argument),
        f". If these rows {meaning}, pass ",
        Option(argument, False),
        ".",
    )


def was_weighted(model: Ensemble) -> bool:
    """Whether the user gave its rows weights. An earlier release's model shows that only in its counts."""
    history = model.history
    if history.training.weight is not UNSET:
        return history.training.weight is not None
    if history.arguments.get("class_weight") or history.training.prior:
        return False
    weight, rows = model.statistics.weight, model.statistics.rows
    return not np.allclose(weight / (weight[0] or 1), rows / (rows[0] or 1))


def _is_needed(model: Ensemble, source: RowSource, role: str) -> bool:
    training = model.history.training
    if role == "weight":
        return was_weighted(model)
    if role == "count":
        # A table far longer than training's counts is not another of those.
        lines = training.count_lines
        return training.count is not None and (lines is None or source.count_rows() <= 2 * lines)
    return isinstance(outcome := outcome_of(model), RateOutcome) and outcome.needs_exposure
