"""A model with the rows that its pictures show, and the words for both."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.exposure import checked_exposure
from bitao.errors import DataError
from bitao.explanation.listing import listing_of
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.survival import read_outcomes
from bitao.report.legend import Legend


class Scene:
    """Without `X` there are no rows. Without `y`, a row is coloured by the model's answer for it.

    `whole` is a tree or a scorecard, and `model` the one tree that is drawn: for a scorecard, see `of_tree`.
    """

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        density: bool = False,
        labels: Labels | None = None,
        exposure: Any = None,
    ) -> None:
        self.whole = whole = ensemble_of(model)
        self.rules = listing_of(whole, labels)
        self.wording, self.evidence = self.rules.wording, self.rules.evidence
        self.density, self.has_rows, self.labelled = density, X is not None, y is not None
        if X is None and y is not None:
            raise DataError("There are labels but no rows: give X as well as y.")
        self.encoded = np.empty((0, len(whole.schema))) if X is None else whole.encode(X)
        if self.has_rows and not len(self.encoded):
            raise DataError("There are no rows to draw.")
        self.legend = Legend(whole, self.labelled)
        self._leaves = np.array([tree.apply(self.encoded) for tree in whole.trees], np.int32)
        self.y, shown = self._outcomes(y, exposure)
        self.groups = self.legend.groups(shown)
        if whole.is_single_tree:
            self._stage(whole, self._leaves[0])

    def _outcomes(self, y: Any, exposure: Any) -> tuple[Any, NDArray[Any]]:
        """The labels as scoring takes them, and each row's figure to colour it by."""
        whole, n_rows = self.whole, len(self.encoded)
        if y is None:
            leaves = (
                self._leaves[0] if whole.is_single_tree else self._leaves.reshape(len(whole.trees), n_rows).T
            )
            return None, whole.predictions.prediction[whole.prediction_index(leaves)]
        if whole.statistics.survival is not None:
            shown = read_outcomes(y, whole.history.arguments.get("pos_label"))[0]
        elif np.ndim(getattr(y, "codes", y)) != 1:
            raise DataError("y must be one flat column of labels.")
        else:
            y = shown = whole.target.encode(y)
        if len(shown) != n_rows:
            raise DataError(f"There are {n_rows:,} rows but {len(shown):,} labels.")
        amount = (
            checked_exposure(whole.history.training.loss or "", y, whole.target.name, exposure)
            if exposure is not None
            else None
        )
        return y, shown if amount is None else shown / np.where(amount > 0, amount, 1)

    def of_tree(self, index: int, part: Ensemble) -> "Scene":
        """The same rows, at one of a scorecard's trees."""
        scene = copy.copy(self)
        scene.legend = self.legend.of_tree(part)
        scene._stage(part, self._leaves[index])
        return scene

    def _stage(self, model: Ensemble, leaves: NDArray[np.int32]) -> None:
        self.model, tree = model, model.tree
        self._by_leaf = np.argsort(leaves, kind="stable")
        self._starts = np.searchsorted(leaves[self._by_leaf], np.arange(tree.n_leaves + 1))
        self._first_leaf = np.searchsorted(tree.leaf_nodes, np.arange(tree.n_nodes))
        self._leaves_below = tree.sum_up(np.ones(tree.n_leaves, np.intp))

    @property
    def kind(self) -> str:
        """How a node's figure prints: as a `"rate"`, or as a `"mean"`."""
        return "rate" if self.whole.is_classifier or self.whole.statistics.survival else "mean"

    @property
    def subject(self) -> str:
        """What is predicted."""
        return self.evidence.subject if self.whole.statistics.survival else self.name(self.whole.target.name)

    def name(self, column: str) -> str:
        """A column's label with its unit, or else its name: unquoted, since it stands alone."""
        return self.wording.title(column) if column in self.wording.labels else column

    def names(self, columns: Iterable[str]) -> list[str]:
        return [self.name(column) for column in columns]

    def axis_title(self, feature: int) -> str:
        return self.name(self.whole.schema.names[feature])

    def leaves_below(self, node: int) -> range:
        first = int(self._first_leaf[node])
        return range(first, first + int(self._leaves_below[node]))

    def rows_at(self, node: int) -> NDArray[np.intp]:
        below = self.leaves_below(node)
        return self._by_leaf[self._starts[below.start] : self._starts[below.stop]]
