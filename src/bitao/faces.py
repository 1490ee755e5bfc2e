"""The public faces of a model, which add to an `Ensemble` what the layers above it can do."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao import explanation, pickles
from bitao.model.characteristics import Characteristic, characteristics_of, contributions, count_tests
from bitao.model.ensemble import Ensemble
from bitao.model.storage import modelfile
from bitao.model.target import ClassLabel


class Face(Ensemble):
    """What `Model` and `Scorecard` both offer. What is slow to import waits for its first use."""

    def reasons(
        self,
        X: Any,
        count: int,
        *,
        reason_codes: explanation.ReasonCodes | None = None,
        labels: explanation.Labels | None = None,
    ) -> list[list[str]]:
        """For each row, up to `count` things that counted against it, the most important first."""
        table, encoded = explanation.reason_table(self, count, reason_codes, labels), self.encode(X)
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
        reason_codes: explanation.ReasonCodes | None = None,
        labels: explanation.Labels | None = None,
    ) -> explanation.Explanation:
        """Why one row gets its prediction, and the smallest changes that would give it another.

        `row` is a record, a pandas Series, a flat array or a table of one row. Up to `counterfactuals`
        suggestions leave the columns in `fixed` alone, move those in `only_up` and `only_down` that way
        only, and keep new values `within` a column's `(low, high)`, where None is no limit. They lead to any
        other prediction, unless a class is `wanted`, or `at_least` and `at_most` bound the value or the
        probability (of the wanted class, or else of the event). The rest are as in the method `reasons`.
        """
        from bitao.runtime.counterfactuals.goal import Goal
        from bitao.runtime.explainer import explain_row

        goal = Goal(counterfactuals, fixed, wanted, at_least, at_most, only_up, only_down, within)
        narrator = explanation.Narrator(self, labels) if labels else self._narrator
        return explain_row(narrator, row, goal, reasons, reason_codes)

    @cached_property
    def _narrator(self) -> explanation.Narrator:
        return explanation.Narrator(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all."""
        modelfile.save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.model, (modelfile.dumps(self),)

    def _repr_html_(self) -> str:
        from bitao.report.images import notebook_html

        return notebook_html(self)


class Model(Face):
    """A bivariate tree with all that it needs to predict. It never changes once made."""

    @property
    def n_leaves(self) -> int:
        return self.tree.n_leaves

    def rules(self, *, labels: explanation.Labels | None = None) -> explanation.Rules:
        """One rule for each leaf."""
        return explanation.Rules(self, labels) if labels else self._rules

    @cached_property
    def _rules(self) -> explanation.Rules:
        return explanation.Rules(self)

    def __repr__(self) -> str:
        return f"<bitao.Model {self.rules().headline()}>"


class Scorecard(Face):
    """A few characteristics, whose bins have whole points to be added up. It never changes once made."""

    @property
    def n_tests(self) -> int:
        """What `max_tests` counts: the boundaries between bins."""
        return count_tests(self)

    @cached_property
    def characteristics(self) -> list[Characteristic]:
        """Each has a `name`, its `features`, and `bins` of which exactly one applies to a row."""
        return characteristics_of(self)

    def contributions(self, X: Any) -> NDArray[np.int64]:
        """`[rows, characteristics]` whole points. With `base`, each row adds up to its total."""
        return contributions(self, self.apply(X))

    def points(self, X: Any) -> NDArray[np.int64]:
        """Each row's total, just as a sum by hand from the printed table gives it."""
        return self.total_of(self.apply(X))

    def rules(self, *, labels: explanation.Labels | None = None) -> explanation.PointsTable:
        """The table of points."""
        return explanation.PointsTable(self, labels)

    def __repr__(self) -> str:
        return f"<bitao.Scorecard {self.rules().headline()}>"


def face_of(model: Ensemble) -> Model | Scorecard:
    """The same model, as users get it."""
    if isinstance(model, Model | Scorecard):
        return model
    face = Model if model.is_single_tree else Scorecard
    return face(*(getattr(model, field.name) for field in fields(model)))


def load(path: str | os.PathLike[str]) -> Model | Scorecard:
    """Open a saved model, checking all of it first."""
    return face_of(modelfile.load(path))


def loads(content: bytes | str) -> Model | Scorecard:
    return face_of(modelfile.loads(content))
