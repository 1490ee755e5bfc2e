"""Made-up tables of any size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def blobs(n_rows: int, n_features: int = 20, n_classes: int = 2) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Overlapping Gaussian clusters, four or more to a class, that differ in the first ten features."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 1.0, (max(8, 4 * n_classes), 10))
    X, cluster = (
        rng.standard_normal((n_rows, n_features)),
        rng.integers(len(centres), size=n_rows, dtype=np.int32),
    )
    for first in range(0, n_rows, 10_000):  # In blocks, so that making the table sets no memory peak.
        X[first : first + 10_000, :10] += centres[cluster[first : first + 10_000]]
    return X, cluster % n_classes
