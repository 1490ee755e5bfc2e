"""What a tree and a scorecard have in common: the face that the compiler and the runtime work with."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.model.history import History
from bitao.model.schema import Schema
from bitao.model.statistics import Statistics
from bitao.model.target import ClassLabel, Predictions, Target
from bitao.model.tree import Tree

if TYPE_CHECKING:
    from bitao.explanation.points import PointsTable
    from bitao.explanation.reasons import ReasonCodes
    from bitao.explanation.results import Explanation
    from bitao.explanation.rules import Rules
    from bitao.explanation.wording.labels import Labels
    from bitao.runtime.predictor import Predictor


class Ensemble:
    """A fitted model with all that it needs to answer. It never changes once made.

    Methods that take `X` accept a pandas, polars or Arrow frame, a mapping of columns or a list of
    records, all matched by name; or a 2-D array in the order of `feature_names`.

    Each row comes to one of a table of `predictions`: a tree has one for each leaf, and a scorecard one for
    each total of points.
    """

    schema: Schema
    target: Target
    statistics: Statistics
    provenance: dict[str, Any]
    if TYPE_CHECKING:

        @property
        def trees(self) -> tuple[Tree, ...]: ...
        @property
        def tree_statistics(self) -> tuple[Statistics, ...]: ...
        @property
        def predictions(self) -> Predictions: ...
        @property
        def lowest_total(self) -> int:
            """The leaf number or the total of points that the first answer is for."""

    def prediction_index(self, leaves: NDArray[np.int32]) -> NDArray[Any]:
        """Each row's place in `predictions`, given what `apply` gave."""
        raise NotImplementedError

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row reaches; for a scorecard, `[rows, trees]`."""
        return self.apply_encoded(self.encode(X))

    def apply_encoded(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        """As `apply`, for rows that came from `encode`."""
        raise NotImplementedError

    def rules(self, *, labels: Labels | None = None) -> Rules | PointsTable:
        raise NotImplementedError

    def importances(self) -> dict[str, float]:
        raise NotImplementedError

    def leaves_of(self, encoded_row: Sequence[float] | Mapping[int, float]) -> list[int]:
        """One row's leaf in each tree."""
        return [predictor.leaf(encoded_row) for predictor in self._predictors]

    @property
    def feature_names(self) -> list[str]:
        return list(self.schema.names)

    @cached_property
    def used_indices(self) -> tuple[int, ...]:
        return tuple(sorted({feature for tree in self.trees for feature in tree.used_features}))

    @property
    def used_features(self) -> list[str]:
        """The features that some node tests. The others may be absent from `X`."""
        return [self.schema.names[index] for index in self.used_indices]

    @property
    def classes(self) -> list[ClassLabel] | None:
        """The classes in sorted order, or None for a regression."""
        return None if self.target.classes is None else list(self.target.classes)

    @property
    def is_classifier(self) -> bool:
        return self.target.classes is not None

    @cached_property
    def history(self) -> History:
        """How the model was made: `provenance`, with types."""
        return History.of(self.provenance, self.schema, self.target)

    @property
    def monotonic_cst(self) -> dict[str, int]:
        """The direction, 1 or -1, that training was asked to hold for each constrained feature."""
        return {name: int(direction) for name, direction in self.history.constraints.monotonic.items()}

    @property
    def event_is_guessed(self) -> bool:
        """Whether there are two classes, and training took the last for the event without being told."""
        return self.target.event is not None and self.history.arguments.get("pos_label", "unknown") is None

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of all that decides an answer."""
        from bitao.model.storage.modelfile import fingerprint

        return fingerprint(self)

    @cached_property
    def predicted_labels(self) -> tuple[ClassLabel, ...]:
        """Each answer's prediction as a plain Python value: its class or its number."""
        stored = self.predictions.prediction.tolist()
        return tuple(stored if self.target.classes is None else (self.target.classes[i] for i in stored))

    @property
    def risks(self) -> NDArray[np.float64]:
        """What directions and reasons speak of in each answer: the event's probability, or the value."""
        if self.predictions.probabilities is None:
            return self.predictions.prediction
        if self.target.event is None:
            raise BitaoError(
                "Risk is the probability of one event, and this model has more than two classes."
            )
        return self.predictions.probabilities[:, self.target.event]

    @cached_property
    def _predictions(self) -> NDArray[Any]:
        if self.target.classes is None:
            return self.predictions.prediction
        is_text = isinstance(self.target.classes[0], str)
        return np.array(self.target.classes, dtype=object if is_text else None)[self.predictions.prediction]

    @cached_property
    def _predictors(self) -> tuple[Predictor, ...]:
        from bitao.runtime.predictor import Predictor

        return tuple(Predictor(self.schema, tree) for tree in self.trees)

    def encode(self, X: Any) -> NDArray[np.float64]:
        """`X` as the model sees it: numbers and level codes, with NaN for missing and for unused features."""
        return self.schema.encode(X, self.used_indices)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value."""
        return self._predictions.take(self.prediction_index(self.apply(X)))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """`[rows, classes]` probabilities, in the order of `classes`."""
        if self.predictions.probabilities is None:
            raise BitaoError("A regression model has no probabilities.")
        return self.predictions.probabilities.take(self.prediction_index(self.apply(X)), axis=0)

    def reasons(
        self, X: Any, count: int, *, reason_codes: ReasonCodes | None = None, labels: Labels | None = None
    ) -> list[list[str]]:
        """For each row, up to `count` things that counted against it, the weightiest first."""
        from bitao.explanation.reasons import reason_table

        table, encoded = reason_table(self, count, reason_codes, labels), self.encode(X)
        texts = table.for_rows(encoded, self.apply_encoded(encoded))
        return [[text for text in row if text] for row in texts.tolist()]

    def explain(
        self,
        row: Any,
        *,
        counterfactuals: int = 3,
        fixed: Collection[str] = (),
        only_up: Collection[str] = (),
        only_down: Collection[str] = (),
        within: Mapping[str, Sequence[Any]] | None = None,
        wanted: ClassLabel | None = None,
        at_least: float | None = None,
        at_most: float | None = None,
        reasons: int = 0,
        reason_codes: ReasonCodes | None = None,
        labels: Labels | None = None,
    ) -> Explanation:
        """Why one row gets its answer, and the smallest changes that would give it another.

        `row` is a record, a pandas Series, a flat array or a table of one row. Up to `counterfactuals`
        suggestions leave the columns in `fixed` alone, move those in `only_up` and `only_down` that way
        only, and keep new values `within` a column's `(low, high)`, where None is no limit. They lead to any
        other prediction, unless a class is `wanted`, or `at_least` and `at_most` bound the value or the
        probability (of the wanted class, or else of the event). The rest are as in the method `reasons`.
        """
        from bitao.runtime.explainer import Goal, explain_row

        goal = Goal(counterfactuals, fixed, wanted, at_least, at_most, only_up, only_down, within)
        return explain_row(self, row, goal, reasons, reason_codes, labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all."""
        from bitao.model.storage.modelfile import save

        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        from bitao.model.single import unpickled
        from bitao.model.storage.modelfile import dumps

        return unpickled, (dumps(self),)

    def _repr_html_(self) -> str:
        from bitao.report import notebook_html

        return notebook_html(self)


def ensemble_of(source: Any) -> Ensemble:
    """A tree or a scorecard, given as itself or as the estimator that holds it."""
    model = getattr(source, "model_", source)
    if not isinstance(model, Ensemble):
        raise BitaoError(f"Expected a bitao.Model or a fitted estimator, got {type(source).__name__}.")
    return model
