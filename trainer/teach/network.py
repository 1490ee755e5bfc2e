"""A small neural network for the default teacher. It sees the slanted boundaries that forests miss."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neural_network import MLPClassifier

from bitao.trainer.tuning.teach import BATCH, FEWEST_EPOCHS, MOST_BATCHES, MOST_EPOCHS


class Network(ClassifierMixin, BaseEstimator):
    """Trained for a fixed number of steps, on rows drawn by their weights."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(
        self, X: NDArray[np.float64], y: NDArray[Any], sample_weight: NDArray[np.float64] | None = None
    ) -> Self:
        rng = np.random.default_rng(self.random_state)
        chances = None if sample_weight is None else sample_weight / sample_weight.sum()
        batch, compressed = min(BATCH, len(X)), _compressed(X)
        self.classes_ = np.unique(y)
        self.layers_ = MLPClassifier(
            (128, 64), alpha=0.01, batch_size=batch, learning_rate_init=3e-3, random_state=self.random_state
        )
        for _ in range(int(np.clip(MOST_BATCHES * batch // len(X), FEWEST_EPOCHS, MOST_EPOCHS))):
            drawn = rng.permutation(len(X)) if chances is None else rng.choice(len(X), len(X), p=chances)
            self.layers_.partial_fit(compressed[drawn], y[drawn], classes=self.classes_)
        return self

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float32]:
        # In parts, because the hidden layers are wider than most tables.
        parts = np.array_split(X, len(X) // 50_000 + 1)
        return np.concatenate([self.layers_.predict_proba(_compressed(part)) for part in parts])


def _compressed(standardised: NDArray[np.float64]) -> NDArray[np.float32]:
    """Long tails are compressed."""
    return np.arcsinh(standardised).astype(np.float32)
