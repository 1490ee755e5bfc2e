"""What a model predicts, and a table of its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import as_column
from bitao.errors import DataError, suggest
from bitao.formatting import number_text
from bitao.model.schema import UNSEEN, Feature, as_level, as_text_column

ClassLabel = str | int | float | bool
_YES = {"1", "+1", "true", "t", "yes", "y", "positive"}
_NO = {"0", "-1", "false", "f", "no", "n", "negative"}


def class_text(label: ClassLabel) -> str:
    """A class as text, as in the column `p_<class>`."""
    if isinstance(label, bool | np.bool_):
        return "true" if label else "false"
    return number_text(label) if isinstance(label, float) else str(label)


def customary_event(classes: Sequence[str]) -> int | None:
    """Of two classes that say yes and no, the index of the one that says yes."""
    words = [text.strip().casefold().removesuffix(".0") for text in classes]
    return next((own for own in (0, 1) if words[own] in _YES and words[1 - own] in _NO), None)


@dataclass(frozen=True)
class Target:
    """The predicted column. `classes` are sorted and of one type; a regression has none."""

    name: str = "target"
    classes: tuple[ClassLabel, ...] | None = None
    # With two classes: the index of the event, and the probability from which it is predicted.
    event: int | None = None
    cutoff: float | None = None

    @cached_property
    def class_texts(self) -> tuple[str, ...]:
        return tuple(class_text(label) for label in self.classes or ())

    @property
    def has_risk(self) -> bool:
        """Whether predictions have an order: that of a value, or of one event's probability."""
        return self.classes is None or self.event is not None

    @cached_property
    def as_feature(self) -> Feature:
        """The column of true outcomes, read as a feature would be."""
        if self.classes is None:
            return Feature(self.name)
        spellings = tuple((as_level(label) or "",) for label in self.classes)
        return Feature(self.name, self.class_texts, spellings)

    def class_index(self, label: Any) -> int:
        """The position of a class, given as itself or as text."""
        feature = self.as_feature
        text = as_level(label) or ""
        code = feature.codes.get(feature.normalise(text), UNSEEN)
        if not code >= 0:
            known = ", ".join(map(repr, self.class_texts[:20]))
            hint = suggest(text, self.class_texts)
            raise DataError(f"{text!r} is not a class of {self.name!r}, whose classes are {known}.{hint}")
        return int(code)

    def encode(self, labels: Any) -> NDArray[Any]:
        """Labels as class indices, or as numbers for a regression. Missing and unknown ones are refused."""
        column = as_column(labels, self.name)
        if self.classes is None:
            encoded = self.as_feature.encode(column)
        else:
            text = as_text_column(column)
            codes = np.full(len(text.values) + 1, np.nan)
            for code in np.unique(text.codes[text.codes >= 0]):
                codes[code] = self.class_index(text.values[code]) if text.values[code] else np.nan
            encoded = codes[text.codes]
        if np.isnan(encoded).any():
            raise DataError(f"Row {np.isnan(encoded).argmax() + 1} has no value for {self.name!r}.")
        return encoded if self.classes is None else encoded.astype(np.int32)

    def decide(self, probabilities: NDArray[np.float64]) -> NDArray[np.int32]:
        """The class for each row of probabilities: by the cut-off, or else the likeliest, first on a tie."""
        if self.cutoff is None or self.event is None:
            return probabilities.argmax(axis=1).astype(np.int32)
        flagged = probabilities[:, self.event] >= self.cutoff
        return np.where(flagged, self.event, 1 - self.event).astype(np.int32)

    def predictions(self, probabilities: NDArray[np.float64]) -> "Predictions":
        """These probabilities, with the class that each row of them decides."""
        return Predictions(self.decide(probabilities), probabilities)

    def probabilities(self, risk: NDArray[np.float64]) -> NDArray[np.float64]:
        """Those of both classes, given the event's."""
        return np.column_stack([1 - risk, risk] if self.event else [risk, 1 - risk])


@dataclass(frozen=True, eq=False)
class Predictions:
    """A prediction for each leaf, or each total. Both are stored, since a cut-off may set the prediction."""

    # [entries]: a class's index (int32), or the value (float64).
    prediction: NDArray[Any]
    # [entries, classes], or None for a regression.
    probabilities: NDArray[np.float64] | None = None

    def take(self, numbers: NDArray[Any]) -> "Predictions":
        return Predictions(
            self.prediction[numbers], None if self.probabilities is None else self.probabilities[numbers]
        )
