"""Why one row got its prediction, as the objects that callers are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal

import numpy as np

from bitao.columns import Columns, TextColumn
from bitao.errors import DataError
from bitao.formatting import name_text, value_text
from bitao.model.ensemble import Ensemble
from bitao.model.schema import UNSEEN, Schema, as_level
from bitao.model.target import ClassLabel, class_text

# A number, true or false, a level, or None for missing.
Value = bool | float | str | None


@dataclass(frozen=True)
class Step:
    """One node of the path, as the condition that the row met; or a scorecard's bin that applies to it.

    `text` is in the grammar that programs read; `words` and `detail`, the row's part in it, are for people.
    `total` is the row's side of the inequality, and `margin` its distance from the threshold, in the unit
    of the first feature compared. Both are None when no numbers were. A scorecard's steps have `points`.
    `decided_by` is `stand_in` where a value was missing or unseen, and counted as its stand-in.
    """

    node: int
    text: str
    values: dict[str, Value]
    decided_by: Literal["value", "missing", "unseen", "stand_in"] = "value"
    total: float | None = None
    margin: float | None = None
    words: str = ""
    detail: str = ""
    tree: int = 0
    points: int | None = None

    def __str__(self) -> str:
        return f"{self.words}  ({self.detail})"


@dataclass(frozen=True)
class Change:
    feature: str
    current: Value
    suggested: Value

    def __str__(self) -> str:
        return f"{name_text(self.feature)} from {value_text(self.current)} to {value_text(self.suggested)}"


@dataclass(frozen=True, kw_only=True)
class Counterfactual:
    """Changes that together lead to another outcome. `distance` is their size, in standard deviations."""

    changes: tuple[Change, ...]
    distance: float
    leaf: int | None = None
    points: int | None = None
    prediction: ClassLabel
    probabilities: dict[str, float] | None
    text: str


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """A row's prediction and its grounds. Printing it gives them as text.

    A tree gives a `leaf` and its `rule`. A scorecard gives `points`: `start`, and those of the conditions.
    `rows`, `class_rows` and `rate` count the training rows of the leaf, or of the band of points.
    `interval` is the 95% interval of that rate or, without classes, of those rows' mean, rate or risk.
    `reasons` count towards `reasons_for`, such as the event. `support` counts towards the other class, if
    that is predicted.
    `warning` is the first of the notes, where that must be read before the prediction.
    """

    prediction: ClassLabel
    leaf: int | None = None
    points: int | None = None
    start: int | None = None
    probabilities: dict[str, float] | None
    rule: str | None = None
    rule_words: str | None = None
    conditions: tuple[Step, ...]
    rows: int
    class_rows: dict[str, int] | None = None
    rate_class: str | None = None
    rate: float | None
    interval: tuple[float, float] | None
    summary: str
    notes: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    reasons_for: str | None = None
    support: tuple[str, ...] = ()
    counterfactuals: tuple[Counterfactual, ...] = ()
    warning: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The form that the service sends: strict JSON, with the printed form under `text`."""
        return _plain(self) | {"text": str(self)}

    def _sum(self) -> list[str]:
        """A scorecard's points, to be added by hand."""
        lines = [(str(self.start), "Start")]
        lines += [(f"{step.points:+}" if step.points else "0", str(step)) for step in self.conditions]
        lines.append((str(self.points), "Total"))
        width = max(len(points) for points, _ in lines)
        return [f"{points:>{width}}  {words}" for points, words in lines]

    def __str__(self) -> str:
        path = [f"{number}. {step}" for number, step in enumerate(self.conditions, 1)]
        sections = ({"Path": path} if self.points is None else {"Points": self._sum()}) | {
            f"In favour of {class_text(self.prediction)}": [
                f"{rank}. {words}" for rank, words in enumerate(self.support, 1)
            ],
            f"Reasons for {self.reasons_for}": [
                f"{number}. {reason}" for number, reason in enumerate(self.reasons, 1)
            ],
            "What would change it": [f"- {option.text}" for option in self.counterfactuals],
            "Notes": [f"- {note}" for note in self.notes if note != self.warning],
        }
        blocks = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
        head = f"{self.summary}\nRule: {self.rule_words}" if self.rule_words else self.summary
        return "\n\n".join(filter(None, [self.warning, head, *blocks]))

    __repr__ = __str__


def _plain(part: Any) -> Any:
    """As `asdict`, with lists for tuples, and without its deep copy of every number."""
    if is_dataclass(part):
        return {name: _plain(value) for name, value in vars(part).items()}
    if isinstance(part, tuple):
        return list(map(_plain, part))
    return dict(part) if isinstance(part, dict) else part


@dataclass(frozen=True)
class Row:
    """One encoded row, with the text of its unseen levels, which encoding loses."""

    # By feature; only the used ones need be there.
    encoded: Mapping[int, float]
    unseen: Mapping[int, str] = field(default_factory=dict)

    def value(self, schema: Schema, index: int) -> Value:
        return self.unseen.get(index) or schema[index].decode_value(self.encoded[index])


def read_row(model: Ensemble, row: Any) -> Row:
    """A record, a pandas Series, a flat list of values, or any table of one row."""
    columns = model.schema.select(_as_table(row), model.used_indices)
    if columns.n_rows != 1:
        raise DataError(f"An explanation is of one row, and this table has {columns.n_rows:,}.")
    encoded = model.encode(columns)[0].tolist()
    unseen = {}
    for index, feature in enumerate(model.schema):
        if not feature.is_numeric and encoded[index] == UNSEEN:
            column = columns.by_name[feature.name]
            cells = column.to_objects() if isinstance(column, TextColumn) else column.astype(object)
            unseen[index] = as_level(cells[0]) or ""
    return Row(dict(enumerate(encoded)), unseen)


def _as_table(row: Any) -> Any:
    if isinstance(row, Columns):
        return row
    if hasattr(row, "keys") and getattr(row, "ndim", 1) == 1:
        if list(row.keys()) == list(range(len(row))):
            return [[value for _, value in row.items()]]
        is_record = any(np.ndim(value) == 0 for _, value in row.items())
        return [dict(row.items())] if is_record else row
    if isinstance(row, list | tuple | np.ndarray) and len(row) and not isinstance(row[0], Mapping):
        return [list(row)] if np.ndim(row[0]) == 0 else row
    return row
