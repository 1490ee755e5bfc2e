"""A model with the rows that its pictures show, and the words for both."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Columns
from bitao.data.dataset import Dataset
from bitao.data.outcome import RateOutcome, outcome_of
from bitao.errors import DataError
from bitao.explanation.listing import listing_of
from bitao.explanation.wording.evidence import Evidence
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.people import Wording
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.report.legend import Legend


class Scene:
    """Rows that have no labels are coloured by the model's prediction.

    Whatever draws a node needs a scene of one tree, which `of_tree` gives for any model.
    """

    def __init__(
        self,
        model: Ensemble,
        rows: Dataset | Columns | None = None,
        density: bool = True,
        labels: Labels | None = None,
    ) -> None:
        self.model, self.rows, self.listing = model, rows, listing_of(model, labels)
        self.wording, self.evidence = self.listing.wording, self.listing.evidence
        self.density, self.has_rows, self.labelled = density, rows is not None, isinstance(rows, Dataset)
        columns = rows.columns if isinstance(rows, Dataset) else rows
        self.encoded = np.empty((0, len(model.schema))) if columns is None else model.encode(columns)
        if self.has_rows and not len(self.encoded):
            raise DataError("There are no rows to draw.")
        # The reference walk, since the compiled one takes longer to load than a picture takes to draw.
        leaves = np.array([tree.apply(self.encoded) for tree in model.trees], np.int32)
        self._leaves = leaves.reshape(len(model.trees), len(self.encoded)).T
        self._by_leaf: tuple[NDArray[np.intp], NDArray[np.intp]] | None = None
        self.legend = Legend(self.evidence, self.labelled)
        self.groups = self.legend.groups(self._figures(rows))

    @classmethod
    def of(
        cls, source: Any, X: Any = None, y: Any = None, density: bool = True, labels: Labels | None = None
    ) -> Self:
        """From the arguments of a function that draws, which takes no exposure."""
        model = ensemble_of(source)
        columns = columns_of(model, X, y)
        if columns is None or y is None:
            return cls(model, columns, density, labels)
        if isinstance(outcome := outcome_of(model), RateOutcome):
            outcome = replace(outcome, needs_exposure=False)
        return cls(model, Dataset(columns, outcome.read(y)), density, labels)

    def _figures(self, rows: Dataset | Columns | None) -> NDArray[Any]:
        """What each row is coloured by."""
        if not isinstance(rows, Dataset):
            return self.model.predictions.prediction[self.model.prediction_index(self._leaves)]
        y, exposure = rows.outcome.y, rows.outcome.exposure
        return y if exposure is None else y / np.where(exposure > 0, exposure, 1)

    def of_tree(self, index: int) -> Self:
        """The same rows and colours, at one of the model's trees."""
        scene = copy.copy(self)
        scene.model, scene._leaves, scene._by_leaf = self.model.parts[index], self._leaves[:, [index]], None
        scene.evidence = Evidence(Wording(scene.model, self.wording.labels))
        scene.legend = self.legend.of_tree(scene.model)
        return scene

    @property
    def subject(self) -> str:
        """What is predicted, as a title."""
        evidence = self.evidence
        return (
            evidence.subject if evidence.horizon else evidence.per_exposure(self.name(self.model.target.name))
        )

    @property
    def time_title(self) -> str:
        return self.name(self.model.history.training.duration or "time")

    def name(self, column: str) -> str:
        """A column's label with its unit, or else its name: unquoted, since it stands alone."""
        return self.wording.title(column) if column in self.wording.labels else column

    def names(self, columns: Iterable[str]) -> list[str]:
        return [self.name(column) for column in columns]

    def axis_title(self, feature: int) -> str:
        return self.name(self.model.schema.names[feature])

    def leaves_below(self, node: int) -> range:
        tree = self.model.tree
        below = tree.subtree(node)
        return range(*np.searchsorted(tree.leaf_nodes, [below.start, below.stop]).tolist())

    def rows_at(self, node: int) -> NDArray[np.intp]:
        if self._by_leaf is None:
            order = np.argsort(self._leaves[:, 0], kind="stable")
            self._by_leaf = (
                order,
                np.searchsorted(self._leaves[order, 0], range(self.model.tree.n_leaves + 1)),
            )
        (order, starts), below = self._by_leaf, self.leaves_below(node)
        return order[starts[below.start] : starts[below.stop]]


def columns_of(model: Ensemble, X: Any, y: Any) -> Columns | None:
    if X is None and y is not None:
        raise DataError("There are labels but no rows: give X as well as y.")
    return None if X is None else model.schema.select(X, model.used_indices)
