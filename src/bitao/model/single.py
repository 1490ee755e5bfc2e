"""A fitted tree: the meeting point of the trainer, the compiler and the runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.explanation.rules import Rules
from bitao.explanation.wording.labels import Labels
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.schema import Schema
from bitao.model.statistics import Statistics, importances
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Model(Ensemble):
    """A bivariate tree with all that it needs to answer. It never changes once made."""

    schema: Schema
    tree: Tree
    target: Target
    leaves: Predictions
    statistics: Statistics
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def n_leaves(self) -> int:
        return self.tree.n_leaves

    @property
    def trees(self) -> tuple[Tree, ...]:
        return (self.tree,)

    @property
    def tree_statistics(self) -> tuple[Statistics, ...]:
        return (self.statistics,)

    @property
    def predictions(self) -> Predictions:
        return self.leaves

    @property
    def lowest_total(self) -> int:
        return 0

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self)

    def prediction_index(self, leaves: NDArray[np.int32]) -> NDArray[np.int32]:
        return leaves

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row reaches."""
        return self._predictors[0].apply(X)

    def apply_encoded(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        return self._predictors[0].apply_encoded(encoded)

    def leaf_of(self, encoded_row: Sequence[float] | Mapping[int, float]) -> int:
        """As `apply_encoded`, for one row in a plain list."""
        return self._predictors[0].leaf(encoded_row)

    def rules(self, *, labels: Labels | None = None) -> Rules:
        """One rule for each leaf."""
        return Rules(self, labels) if labels else self._rules

    def importances(self) -> dict[str, float]:
        """Each feature's share of the fall in impurity over the training rows."""
        return dict(zip(self.schema.names, importances(self.tree, self.statistics).tolist(), strict=True))

    def __repr__(self) -> str:
        size = f"{counted(self.n_leaves, 'leaf')}, depth {self.tree.max_depth}"
        return f"<bitao.Model of {self.target.name!r}: {size}, fingerprint {self.fingerprint[:12]}>"


def unpickled(text: str) -> Ensemble:
    """A pickle holds the model's file and the name of this function, so all else is free to move."""
    from bitao.model.storage.modelfile import loads

    return loads(text)


def model_of(source: Any, what: str = "This") -> Model:
    """A single tree, given as itself or as the estimator that holds it. `what` is what needs one."""
    model = ensemble_of(source)
    if not isinstance(model, Model):
        raise BitaoError(f"{what} applies to a single tree, and this model is a scorecard.")
    return model
