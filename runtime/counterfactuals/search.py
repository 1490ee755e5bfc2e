"""The smallest changes to a row that would give another outcome, each a real alternative to the others."""

import math
from collections.abc import Callable
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from bitao.explanation.narrator import Narrator
from bitao.explanation.results import Counterfactual, Row
from bitao.model.ensemble import Ensemble
from bitao.runtime.counterfactuals.branching import UNWANTED, GaveUp, Outcomes, RowSearch, SearchTree
from bitao.runtime.counterfactuals.goal import Goal, Room
from bitao.runtime.counterfactuals.region import Domain, Neighbourhood

# A model never changes, so what is worked out of its trees serves for as long as it lives.
_TREES = WeakKeyDictionary[Ensemble, list[SearchTree]]()


def _trees_of(model: Ensemble) -> list[SearchTree]:
    if model not in _TREES:
        pairs = zip(model.trees, model.leaf_values, strict=True)
        _TREES[model] = [SearchTree(tree, values, model.schema) for tree, values in pairs]
    return _TREES[model]


class CounterfactualSearch:
    """Finds counterfactuals for any number of rows that share a goal, while there are `seconds_left`."""

    def __init__(
        self, narrator: Narrator, goal: Goal, seconds_left: Callable[[], float] = lambda: math.inf
    ) -> None:
        self._narrator, self._goal, self._seconds_left = narrator, goal, seconds_left
        self._model = narrator.model
        self._room, self._welcome = Room(self._model, goal), goal.welcomes(self._model)
        # The rows whose search ran out of time.
        self.n_late = 0

    def _check_time(self) -> None:
        if self._seconds_left() <= 0:
            self.n_late += 1
            raise GaveUp("when the request's time for it was up")

    def _outcomes(self, own: int) -> Outcomes:
        """Each other class is an outcome. All other values count as one, and so do all that are asked for."""
        predictions, is_specific = self._model.predictions.prediction, self._goal.is_specific
        wanted = self._welcome if is_specific else predictions != predictions[own]
        by_class = self._model.is_classifier and not is_specific
        return Outcomes(np.where(wanted, predictions if by_class else 0, UNWANTED))

    def find(self, row: Row, own: int) -> tuple[list[Counterfactual], list[str]]:
        """The suggestions, nearest first, and a note if there are none or the search was cut short.

        `own` is the index of the row's prediction.
        """
        model, goal, values = self._model, self._goal, row.encoded
        if not goal.counterfactuals:
            return [], []
        if goal.is_specific and self._welcome[own]:
            return [], ["The row already has the outcome asked for."]
        found, notes = [], []
        try:
            self._check_time()
            region = Neighbourhood({f: Domain(self._room.options(f, values[f])) for f in model.used_indices})
            search = RowSearch(model, _trees_of(model), values, self._outcomes(own), self._check_time)
            for changes, distance in islice(search.nearest_first(region), goal.counterfactuals):
                reached = model.prediction_index_of({**values, **changes})
                found.append(self._narrator.counterfactual(row, changes, distance, reached))
        except GaveUp as where:
            notes.append(f"The search for changes stopped {where}; there may be others.")
        if not found and not notes:
            sought = "the outcome asked for" if goal.is_specific else "another outcome"
            notes.append(f"No change {self._room.words}, within the range seen in training, gives {sought}.")
        return sorted(found, key=lambda option: option.distance), notes
