"""Explanations with their reasons and counterfactuals: one route for Python, the command line and HTTP."""

import math
from collections.abc import Callable
from typing import Any

from bitao.explanation.narrator import Narrator
from bitao.explanation.reasons import ReasonCodes, ReasonTable, reason_table
from bitao.explanation.results import Explanation, Row, read_row
from bitao.runtime.counterfactuals.goal import Goal
from bitao.runtime.counterfactuals.search import CounterfactualSearch


class Explainer:
    """Explains any number of rows in one way, and searches for changes while there are `seconds_left`."""

    def __init__(
        self,
        narrator: Narrator,
        goal: Goal,
        reasons: ReasonTable | None,
        seconds_left: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._narrator, self._reasons = narrator, reasons
        self.search = CounterfactualSearch(narrator, goal, seconds_left)

    def __call__(self, row: Row) -> Explanation:
        model = self._narrator.model
        index = model.prediction_index_of(row.encoded)
        reasons, support = [], []
        if self._reasons:
            reasons = self._reasons.for_row(row.encoded, model.leaves_of(row.encoded))
            support = self._narrator.support(row, index)[: self._reasons.count]
        purpose = self._reasons.purpose if self._reasons else None
        return self._narrator.explanation(
            row, index, reasons, *self.search.find(row, index), support, purpose
        )


def explain_row(
    narrator: Narrator, row: Any, goal: Goal, reasons: int = 0, codes: ReasonCodes | None = None
) -> Explanation:
    """One row of a user's, in any form."""
    model = narrator.model
    table = reason_table(model, reasons, codes, narrator.wording.labels) if reasons else None
    return Explainer(narrator, goal, table)(read_row(model, row))
