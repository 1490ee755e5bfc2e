"""Time and peak memory as rows, features, classes and levels are added, on synthetic clusters.

Each is a default fit, in a process of its own. Memory is the input, plus the rise in peak resident size.
"""

import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import psutil
import record
from numpy.typing import NDArray
from protocol import seconds
from synthetic import blobs

from bitao import BitaoWarning, BivariateTreeClassifier

USUAL = {"rows": 10_000, "features": 20, "classes": 2, "levels": 0}
SERIES = {
    "rows": (10_000, 100_000, 1_000_000),
    "features": (10, 100, 1000),
    "classes": (2, 10, 100),
    "levels": (10, 100, 1000),
}


def table(rows: int, features: int, classes: int, levels: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """With `levels`, three of the features that matter are cut into so many, in no order."""
    X, y = blobs(rows, features, classes)
    for column in X.T[: 3 if levels else 0]:
        column[:] = np.random.default_rng(0).permutation(levels)[column.argsort().argsort() * levels // rows]
    return X, y


def measure(shape: dict[str, int]) -> tuple[float, float, float]:
    """Seconds, and the bytes of the input and of the peak."""
    warnings.simplefilter("ignore", BitaoWarning)
    estimator = BivariateTreeClassifier(random_state=0).fit(*blobs(200))
    estimator.set_params(categorical_features=[0, 1, 2] if shape["levels"] else None)
    X, y = table(**shape)
    before = psutil.Process().memory_info().rss
    time = seconds(partial(estimator.fit, X, y), 1)
    rise = max(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, 0)
    return time, X.nbytes + y.nbytes, X.nbytes + y.nbytes + rise


def main() -> None:
    figure, axes = plt.subplots(
        2, len(SERIES), figsize=(11, 5), sharex="col", sharey="row", layout="constrained"
    )
    rows = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for column, (name, sizes) in enumerate(SERIES.items()):
            time, given, peak = np.array(list(pool.map(measure, (USUAL | {name: n} for n in sizes)))).T
            figures = (
                f"{n:,}: {s:.1f} s, {size / 1e6:,.0f} MB"
                for n, s, size in zip(sizes, time, peak, strict=True)
            )
            rows.append([name.capitalize(), *figures])
            axes[0, column].loglog(sizes, time, "o-")
            axes[1, column].loglog(sizes, peak / 1e6, "o-", label="peak")
            axes[1, column].loglog(sizes, given / 1e6, "--", color="grey", label="input")
            axes[1, column].set_xlabel(name)
    for panel in axes.flat:
        record.plain_ticks(panel)
    axes[0, 0].set_ylabel("seconds")
    axes[1, 0].set_ylabel("MB")
    axes[1, 0].legend(frameon=False)
    record.save(
        "growth",
        "## Growth\n\n`python benchmarks/growth.py`. A default fit on synthetic clusters of 10,000 rows, 20 "
        "features and two classes, with one of them varied, or with three features cut into levels. Memory "
        "is the peak, with the input. Each thread needs tens of megabytes, which outweighs a small input.\n\n"
        + record.picture(figure, "growth", "Time and memory against rows, features, classes and levels")
        + record.table(["Varied", "Few", "More", "Most"], rows),
    )


if __name__ == "__main__":
    main()
