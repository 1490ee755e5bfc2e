"""What training and refitting ask of a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import boxcox, expit, logit

from bitao.trainer.search import _kernels
from bitao.trainer.tuning.losses import LEAST_EVENTS, MOST_LEAST_SHARE

Reals = NDArray[np.float64]


class NodeSums(NamedTuple):
    """The rows at each node of a tree, in preorder."""

    left: NDArray[np.int32]
    right: NDArray[np.int32]
    weight: Reals
    # [nodes, classes] weights; or the weighted sums of y - centre and its square, and of any `saturated`.
    sums: Reals
    # Each node's median and its loss about it. Totals cannot give them, so they are asked for when needed.
    medians: Callable[[], tuple[Reals, Reals]]
    centre: float = 0.0


def shrunk_probabilities(nodes: NodeSums, strength: float) -> Reals:
    return _kernels.shrink_classes(nodes.left, nodes.right, nodes.sums, nodes.weight, strength)


@dataclass(frozen=True)
class Loss(ABC):
    """A node's `values` are its probability for each class, or one column that holds its value."""

    name: str
    # A node's value is shrunk towards its parent's as if by up to so many more rows.
    smoothing: float
    # TAO moves a split only for a gain of so many standard errors.
    significance: float
    # For rates and amounts, the variance grows as the mean to this power. It is 0 for the others.
    power: float = 0.0
    # Only in the search, under log loss: what a row in the wrong class adds to its loss.
    error_weight: float = 0.0
    # Only for the final probabilities of many classes, in place of `smoothing`. See `shrink_classes`.
    class_shrinkage: float = 0.0

    @property
    def kernel(self) -> str:
        """The kernels' name for the form of the loss."""
        return self.name

    @property
    def unit_power(self) -> float:
        """The loss is in the target's unit to this power."""
        return 2 - self.power

    @abstractmethod
    def fit(self, nodes: NodeSums) -> tuple[Reals, Reals]:
        """Each node's values, and what its rows would lose if it were a leaf."""

    def loss_terms(self, values: Reals) -> Reals:
        """What the kernels need of each node, to give a row's loss there."""
        return values

    def row_losses(self, values: Reals, node: NDArray[np.int32], y: Reals) -> Reals:
        """The unweighted loss of each row, given the node that it reaches."""
        return np.abs(y - values[node, 0]) ** self.unit_power

    def saturated(self, y: Reals) -> Reals | None:
        """The part of each row's loss that no prediction changes, where `loss_terms` leaves it out."""
        return None

    def least_weight(self, y: Reals, weight: Reals) -> float:
        """The least that a leaf of these rows may weigh, whatever its number of rows."""
        return 0.0

    # A sum of effects adds up scores: log odds, logarithms, or the values themselves.

    def link(self, mean: Any) -> Any:
        return mean

    def mean(self, score: Any) -> Any:
        return score

    def score_losses(self, y: Reals, score: Reals) -> Reals:
        return (y - score) ** 2

    def newton(self, y: Reals, score: Reals) -> tuple[Reals, Reals]:
        """The negative gradient of `score_losses`, and its expected curvature."""
        return 2 * (y - score), np.full(len(y), 2.0)


class LogLoss(Loss):
    unit_power = 0

    def fit(self, nodes: NodeSums) -> tuple[Reals, Reals]:
        if self.class_shrinkage:
            values = shrunk_probabilities(nodes, self.class_shrinkage)
        else:
            values = _kernels.smooth(nodes.left, nodes.right, nodes.sums, nodes.weight, self.smoothing, None)
        return values, (nodes.sums * self.loss_terms(values)).sum(axis=1)

    def loss_terms(self, values: Reals) -> Reals:
        terms = -np.log(np.maximum(values, 1e-15))
        return terms + self.error_weight * _is_wrong(values) if self.error_weight else terms

    def row_losses(self, values: Reals, node: NDArray[np.int32], y: Reals) -> Reals:
        loss_terms = self.loss_terms(values)
        if values.shape[1] == 2:  # Denoised, y is the second class's probability.
            return (1 - y) * loss_terms[node, 0] + y * loss_terms[node, 1]
        return loss_terms[node, y.astype(np.intp)]

    def link(self, mean: Any) -> Any:
        return logit(np.clip(mean, 1e-9, 1 - 1e-9))

    def mean(self, score: Any) -> Any:
        return expit(score)

    def score_losses(self, y: Reals, score: Reals) -> Reals:
        return np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score))) - y * score

    def newton(self, y: Reals, score: Reals) -> tuple[Reals, Reals]:
        risk = expit(score)
        return y - risk, risk * (1 - risk)


class ZeroOneLoss(LogLoss):
    def loss_terms(self, values: Reals) -> Reals:
        return _is_wrong(values)


def _is_wrong(values: Reals) -> Reals:
    return (np.arange(values.shape[1]) != values.argmax(axis=1)[:, None]).astype(np.float64)


class AbsoluteLoss(Loss):
    unit_power = 1

    def fit(self, nodes: NodeSums) -> tuple[Reals, Reals]:
        medians, losses = nodes.medians()
        return medians[:, None], losses


class SquaredLoss(Loss):
    def fit(self, nodes: NodeSums) -> tuple[Reals, Reals]:
        (total, squares), weight = nodes.sums.T.copy(), nodes.weight
        values = _kernels.smooth(nodes.left, nodes.right, total[:, None], weight, self.smoothing, squares)
        losses = squares + values[:, 0] * (values[:, 0] * weight - 2 * total)
        return values + nodes.centre, np.maximum(losses, 0)


class TweedieLoss(Loss):
    """The deviance of a target from 0 whose variance grows as its mean to `power`: 1 is Poisson, 2 gamma.

    With an exposure, y is the rate, and the exposure is part of the row's weight.
    """

    kernel = "linear"

    def fit(self, nodes: NodeSums) -> tuple[Reals, Reals]:
        (total, squares, *saturated), weight = nodes.sums.T.copy(), nodes.weight
        rates = _kernels.smooth_rates(nodes.left, nodes.right, total, weight, self.smoothing, squares)
        values = rates[:, None]
        constant, slope = self.loss_terms(values).T
        return values, np.maximum(constant * weight + slope * total + sum(saturated), 0)

    def loss_terms(self, values: Reals) -> Reals:
        """`a` and `b`, where a row's deviance is `a + b*y + saturated(y)`."""
        mean = np.maximum(values, 1e-100)
        return 2 * np.hstack([boxcox(mean, 2 - self.power), -boxcox(mean, 1 - self.power)])

    def saturated(self, y: Reals) -> Reals:
        constant, slope = self.loss_terms(y[:, None]).T
        return -constant - slope * y

    def row_losses(self, values: Reals, node: NDArray[np.int32], y: Reals) -> Reals:
        constant, slope = self.loss_terms(values)[node].T
        return np.maximum(constant + slope * y + self.saturated(y), 0)

    def least_weight(self, y: Reals, weight: Reals) -> float:
        """Enough to expect a few events at the overall rate, with an event as in `smooth_rates`."""
        event = np.average((y / np.average(y, weights=weight) - 1) ** 2, weights=weight)
        return float(min(LEAST_EVENTS * event, MOST_LEAST_SHARE * weight.sum()))

    def link(self, mean: Any) -> Any:
        return np.log(np.maximum(mean, 1e-100))

    def mean(self, score: Any) -> Any:
        return np.exp(np.clip(score, -200, 200))

    def score_losses(self, y: Reals, score: Reals) -> Reals:
        return self.row_losses(self.mean(score)[:, None], np.arange(len(y), dtype=np.int32), y)

    def newton(self, y: Reals, score: Reals) -> tuple[Reals, Reals]:
        mean = self.mean(score)
        slope = 2 * mean ** (1 - self.power)
        return slope * (y - mean), slope * mean
