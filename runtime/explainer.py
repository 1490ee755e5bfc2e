"""Explanations with their reasons and counterfactuals: one route for Python, the command line and HTTP."""

import math
from collections.abc import Callable
from typing import Any

from bitao.explanation.narrator import Narrator
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes, ReasonTable
from bitao.explanation.results import Explanation, Row, read_row
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble
from bitao.runtime.counterfactuals.goal import Goal as Goal
from bitao.runtime.counterfactuals.search import Search


class Explainer:
    """Explains any number of rows in one way, and searches for changes while there are `seconds_left`."""

    def __init__(
        self,
        narrator: Narrator,
        goal: Goal,
        reasons: ReasonTable | None,
        seconds_left: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._narrator, self._reasons, self._answer_of = narrator, reasons, narrator.model.prediction_index_of
        self.search = Search(narrator, goal, seconds_left)

    def __call__(self, row: Row) -> Explanation:
        leaves, answer = self._narrator.model.leaves_of(row.encoded), self._answer_of(row.encoded)
        reasons = self._reasons.for_row(row.encoded, leaves) if self._reasons else []
        return self._narrator.explanation(row, answer, reasons, *self.search.find(row, answer))


def explain_row(
    model: Ensemble,
    row: Any,
    goal: Goal,
    reasons: int = 0,
    codes: ReasonCodes | None = None,
    labels: Labels | None = None,
) -> Explanation:
    """One row of a user's, in any form."""
    table = Outputs(model, False, reasons, codes if reasons else None, labels).reason_table
    return Explainer(Narrator(model, labels), goal, table)(read_row(model, row))
