"""The smallest changes to a row that would give another outcome, each a real alternative to the others."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bitao.explanation.narrator import Narrator
from bitao.explanation.results import Counterfactual, Row
from bitao.model.ensemble import single_tree_of
from bitao.runtime.counterfactuals.goal import Goal, Room
from bitao.runtime.counterfactuals.leaves import LeafFinder
from bitao.runtime.counterfactuals.points import PointsFinder
from bitao.runtime.counterfactuals.polytope import Point
from bitao.runtime.counterfactuals.solver import GaveUp


class Search:
    """Finds counterfactuals for any number of rows that share a goal, while there are `seconds_left`."""

    def __init__(
        self, narrator: Narrator, goal: Goal, seconds_left: Callable[[], float] = lambda: math.inf
    ) -> None:
        self._narrator, self._goal, self._seconds_left = narrator, goal, seconds_left
        self._model = model = narrator.model
        self._answer_of = model.prediction_index_of
        self._room = Room(model, goal)
        self._welcome = goal.welcomes(model)
        self._finder = (
            PointsFinder(model, self._check_time)
            if not model.is_single_tree
            else LeafFinder(single_tree_of(model), self._check_time)
        )
        # The rows whose search ran out of time.
        self.n_late = 0

    def _check_time(self) -> float:
        if (seconds := self._seconds_left()) <= 0:
            self.n_late += 1
            raise GaveUp("when the request's time for it was up")
        return seconds

    def find(self, row: Row, answer: int) -> tuple[list[Counterfactual], list[str]]:
        """The suggestions, nearest first, and a note if there are none or the search was cut short."""
        goal, values, predictions = self._goal, row.encoded, self._model.predictions.prediction
        if not goal.counterfactuals:
            return [], []
        if goal.is_specific and self._welcome[answer]:
            return [], ["The row already has the outcome asked for."]
        # What counts as the same outcome: all that are asked for, or else those of one prediction.
        outcomes = self._welcome if goal.is_specific else predictions
        found: list[tuple[Point, int]] = []
        notes = []

        def is_new(changes: Point, outcome: Any) -> bool:
            """More of the same, for the same outcome, is no alternative."""
            same = (earlier for earlier, reached in found if outcomes[reached] == outcome)
            return not any(self._moves(values, earlier) <= self._moves(values, changes) for earlier in same)

        others = np.flatnonzero(outcomes != outcomes[answer]).tolist()
        try:
            for changes in self._finder.nearest_first(values, others, self._room):
                outcome = outcomes[self._answer_of({**values, **changes})]
                if not is_new(changes, outcome):
                    continue
                if found and isinstance(self._finder, LeafFinder):
                    # Part of the way to one leaf may be enough for another with the same outcome.
                    alike, room = (
                        np.flatnonzero(outcomes == outcome).tolist(),
                        self._room.short_of(values, changes),
                    )
                    changes = next(self._finder.nearest_first(values, alike, room), changes)
                if is_new(changes, outcome):
                    found.append((changes, self._answer_of({**values, **changes})))
                if len(found) == goal.counterfactuals:
                    break
        except GaveUp as where:
            notes.append(f"The search for changes stopped {where}; there may be others.")
        if not found and not notes:
            sought = "the outcome asked for" if goal.is_specific else "another outcome"
            notes.append(f"No change {self._room.words}, within the range seen in training, gives {sought}.")
        options = (
            self._narrator.counterfactual(row, changes, self._room.distance(values, changes), reached)
            for changes, reached in found
        )
        return sorted(options, key=lambda option: option.distance), notes

    def _moves(self, values: Mapping[int, float], changes: Point) -> set[tuple[int, float]]:
        """Each new level, and each number's direction."""
        schema = self._model.schema
        return {
            (index, new < values[index] if schema[index].is_numeric else new)
            for index, new in changes.items()
        }
