"""What the measures need of a model: its task, its answers, and the parts that rows fall into."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.totals import Leaf, PerLeaf, Term
from bitao.evaluation.bundles import Task
from bitao.explanation.points import PointsTable
from bitao.intervals import Estimate
from bitao.model.ensemble import Ensemble
from bitao.model.links import StepLink
from bitao.model.losses import LOSS_KINDS
from bitao.model.target import Predictions


def task_of(model: Ensemble) -> Task:
    if (survival := model.statistics.survival) is not None:
        return Task(model.target, horizon=survival.horizon)
    kind = LOSS_KINDS.get(model.history.training.loss or "")
    return Task(model.target, kind.power if kind and kind.task == "regression" else None)


class Segments:
    """A tree's leaves. A row's key is the place of its answer among the model's."""

    kind: Literal["leaves", "bands"] = "leaves"

    def __init__(self, model: Ensemble) -> None:
        self.model, self.nodes = model, model.trees[0].leaf_nodes

    @property
    def training_rows(self) -> NDArray[np.int64]:
        return self.model.statistics.rows[self.nodes]

    @property
    def names(self) -> list[str]:
        return [f"leaf {number}" for number in range(len(self.nodes))]

    @property
    def by_risk(self) -> NDArray[np.intp]:
        """The segments in the order of their risk or value; none, with more than two classes."""
        if self.model.is_classifier and self.model.target.event is None:
            return np.arange(0)
        return np.argsort(self.model.risks, kind="stable")

    def keys(self, encoded: NDArray[np.float64]) -> NDArray[np.int64]:
        return self.model.trees[0].apply(encoded).astype(np.int64)

    def key_term(self) -> Term:
        return Leaf()

    def prediction_term(self) -> Term:
        return PerLeaf(tuple(self.model.predictions.prediction.tolist()))

    def of(self, keys: NDArray[Any]) -> NDArray[np.intp]:
        return keys.astype(np.intp)

    def answers(self, keys: NDArray[Any]) -> Predictions:
        return self.model.predictions.take(keys)

    def rated(self, segment: int) -> int | None:
        """The class whose rate speaks for a segment: the event, or else its answer."""
        if self.model.is_classifier and self.model.target.event is None:
            return int(self.model.predictions.prediction[segment])
        return self.model.target.event

    def in_training(self, segment: int) -> Estimate:
        return self.model.statistics.estimate(int(self.nodes[segment]), self.rated(segment))


class Bands(Segments):
    """A scorecard's bands of points."""

    kind = "bands"
    model: Ensemble

    def __init__(self, model: Ensemble) -> None:
        self.model, self.nodes = model, model.bands.leaf_nodes

    @property
    def names(self) -> list[str]:
        return list(map(PointsTable(self.model, None).band_text, range(len(self.nodes))))

    @property
    def by_risk(self) -> NDArray[np.intp]:
        return np.arange(len(self.nodes))

    def keys(self, encoded: NDArray[np.float64]) -> NDArray[np.int64]:
        leaves = np.array([tree.apply(encoded) for tree in self.model.trees], np.int32)
        return self.model.prediction_index(leaves.reshape(-1, len(encoded)).T)

    def key_term(self) -> Term:
        card = self.model
        first, *others = (
            PerLeaf(tuple(map(float, points)), tree) for tree, points in enumerate(card.leaf_values)
        )
        return sum(others, first + float(card.base - card.lowest_total))

    def prediction_term(self) -> Term:
        assert isinstance(self.model.link, StepLink)
        numerator, denominator = self.model.link.fraction
        return (self.key_term() + float(self.model.lowest_total)) * numerator / denominator

    def of(self, keys: NDArray[Any]) -> NDArray[np.intp]:
        return self.model.band_of(keys + self.model.lowest_total)


def segments_of(model: Ensemble) -> Segments:
    return Bands(model) if not model.is_single_tree else Segments(model)
