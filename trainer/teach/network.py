"""A small neural network for the default teacher. It sees the slanted boundaries that forests miss."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neural_network import MLPClassifier

from bitao.trainer.tuning.teach import (
    AVERAGED_SHARE,
    BATCH_ROWS,
    BATCHES_PER_EPOCH,
    FEWEST_EPOCHS,
    LEARNING_RATE,
    MOST_BATCHES,
    MOST_EPOCHS,
)


class Network(ClassifierMixin, BaseEstimator):
    """Trained for a fixed number of steps, on rows drawn by their weights."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(
        self, X: NDArray[np.float64], y: NDArray[Any], sample_weight: NDArray[np.float64] | None = None
    ) -> Self:
        rng = np.random.default_rng(self.random_state)
        chances = None if sample_weight is None else sample_weight / sample_weight.sum()
        batch, compressed = (
            min(int(np.clip(len(X) // BATCHES_PER_EPOCH, *BATCH_ROWS)), len(X)),
            _compressed(X),
        )
        self.classes_ = np.unique(y)
        self.layers_ = MLPClassifier(
            (128, 64),
            alpha=0.01,
            batch_size=batch,
            learning_rate_init=LEARNING_RATE,
            random_state=self.random_state,
        )
        n_epochs, kept = int(np.clip(MOST_BATCHES * batch // len(X), FEWEST_EPOCHS, MOST_EPOCHS)), []
        for epoch in range(n_epochs):
            drawn = rng.permutation(len(X)) if chances is None else rng.choice(len(X), len(X), p=chances)
            self.layers_.partial_fit(compressed[drawn], y[drawn], classes=self.classes_)
            if epoch >= (1 - AVERAGED_SHARE) * n_epochs - 1:
                kept.append([array.copy() for array in self.layers_.coefs_ + self.layers_.intercepts_])
        # Long steps learn quickly but end near the best weights, not on them. Their mean is nearer.
        for array, *seen in zip(self.layers_.coefs_ + self.layers_.intercepts_, *kept, strict=True):
            array[:] = np.mean(seen, axis=0)
        return self

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float32]:
        # In parts, because the hidden layers are wider than most tables.
        parts = np.array_split(X, len(X) // 50_000 + 1)
        return np.concatenate([self.layers_.predict_proba(_compressed(part)) for part in parts])


def _compressed(standardised: NDArray[np.float64]) -> NDArray[np.float32]:
    """Long tails are compressed."""
    return np.arcsinh(standardised).astype(np.float32)
