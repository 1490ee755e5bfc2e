"""BiDT, the paper's last baseline: a greedy tree whose every split is the best line on any two features.

Bollwein and Westphal find that line by branch and bound. Here a rotating sweep does, in n^2 log n steps for
each pair of features, so the tables are cut to a few hundred rows.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pandas as pd
import record
from joblib import Parallel, delayed
from numpy.typing import NDArray
from peers import cart, error_of, fitted
from protocol import SEEDS, Trial, data_folder, trials
from scipy import special

from bitao import BivariateTreeClassifier

TABLES, N_ROWS, N_LEAVES = ("segment", "pendigits", "magic", "dry_bean"), 400, 12
# Smaller nodes say little about a search: many lines part their rows equally well.
LEAST_ROWS_COMPARED = 50

Reals = NDArray[np.float64]


@numba.njit
def best_line(u: Reals, v: Reals, y: NDArray[np.intp], x_log_x: Reals) -> tuple[float, float, int]:
    """The least entropy of any split by a line, the line's angle, and the rows below it.

    As the direction turns, the rows' order changes only where two neighbours swap, and each swap changes
    one of the splits. No two rows may share a point, and no three a line.
    """
    n, n_classes, order = len(y), y.max() + 1, np.argsort(u)
    place, below = np.argsort(order), np.zeros((n + 1, n_classes), np.int64)
    for k in range(n):
        below[k + 1] = below[k]
        below[k + 1, y[order[k]]] += 1
    first, second = np.triu_indices(n, 1)
    # Along cos(a)*u + sin(a)*v two rows swap where -cot(a) is their slope, which rises with a.
    slopes = (v[first] - v[second]) / (u[first] - u[second])
    swaps = np.argsort(slopes)
    best = (np.inf, 0.0, 0)
    for step in range(len(swaps) - 1):
        one, other = first[swaps[step]], second[swaps[step]]
        if place[one] > place[other]:
            one, other = other, one
        k = place[other]
        place[one], place[other] = place[other], place[one]
        below[k, y[one]] -= 1
        below[k, y[other]] += 1
        entropy = x_log_x[k] + x_log_x[n - k]
        for label in range(n_classes):
            entropy -= x_log_x[below[k, label]] + x_log_x[below[n, label] - below[k, label]]
        if entropy < best[0]:
            best = (entropy, np.arctan2(1.0, -(slopes[swaps[step]] + slopes[swaps[step + 1]]) / 2), k)
    return best


def entropy_of(y: NDArray[np.intp]) -> float:
    counts = np.bincount(y)
    return float(special.xlogy(len(y), len(y)) - special.xlogy(counts, counts).sum())


@dataclass(frozen=True, eq=False)
class Leaf:
    """Its training and test rows, and its best split: the gain, and which rows of the table go left."""

    rows: NDArray[np.intp]
    test: NDArray[np.intp]
    gain: float
    goes_left: NDArray[np.bool_]


def searched(X: Reals, y: NDArray[np.intp], rows: NDArray[np.intp], test: NDArray[np.intp]) -> Leaf:
    if len(rows) < 3 or not np.ptp(y[rows]):
        return Leaf(rows, test, 0.0, np.ones(len(y), bool))
    counts = np.arange(len(rows) + 1.0)
    entropy, angle, n_left, first, second = min(
        (*best_line(X[rows, first], X[rows, second], y[rows], special.xlogy(counts, counts)), first, second)
        for first, second in combinations(range(X.shape[1]), 2)
    )
    along = np.cos(angle) * X[:, first] + np.sin(angle) * X[:, second]
    threshold = np.sort(along[rows])[n_left - 1 : n_left + 1].mean()
    return Leaf(rows, test, entropy_of(y[rows]) - entropy, along < threshold)


def our_gain(X: pd.DataFrame, y: NDArray[np.intp]) -> float:
    """Of the split that our greedy tree makes, with its margin for pairs and its round numbers."""
    stump = BivariateTreeClassifier(algorithm="cart", loss="log", alpha=0, max_leaves=2, n_jobs=1)
    leaf = stump.fit(X, y).apply(X)
    return entropy_of(y) - sum(entropy_of(y[leaf == own]) for own in np.unique(leaf))


def bidt(trial: Trial) -> dict[str, float]:
    """Its test error, and its large nodes' gains beside those that our search finds on the same rows."""
    X, y = trial.X.loc[:, trial.X.std() > 0], np.unique(trial.y, return_inverse=True)[1]
    # A trace of noise puts the rows in general position.
    points = ((X - X.mean()) / X.std()).to_numpy() + np.random.default_rng(0).normal(0, 1e-6, X.shape)
    leaves, exact, found = [searched(points, y, trial.fitting, trial.test)], 0.0, 0.0
    while len(leaves) < N_LEAVES and (leaf := max(leaves, key=lambda leaf: leaf.gain)).gain > 0:
        leaves.remove(leaf)
        for side in (leaf.goes_left, ~leaf.goes_left):
            leaves.append(searched(points, y, leaf.rows[side[leaf.rows]], leaf.test[side[leaf.test]]))
        if len(leaf.rows) >= LEAST_ROWS_COMPARED:
            exact, found = exact + leaf.gain, found + our_gain(X.iloc[leaf.rows], y[leaf.rows])
    wrong = sum((y[leaf.test] != np.bincount(y[leaf.rows]).argmax()).sum() for leaf in leaves)
    return {"BiDT": wrong / len(trial.test), "exact": exact, "found": found}


def measure(folder: Path, name: str, seed: int) -> dict[str, Any]:
    (whole,) = trials(folder, name, (seed,))
    trial = replace(whole, training=whole.training[:N_ROWS], validation=whole.validation[:0])
    plain = cart(trial, criterion="entropy", max_leaf_nodes=N_LEAVES)
    plain.fit(trial.X.iloc[trial.fitting], trial.y[trial.fitting])
    size = {"max_leaves": N_LEAVES, "alpha": 0, "n_jobs": 1}
    return bidt(trial) | {
        "CART": error_of(plain, trial),
        "bitao, greedy": error_of(fitted(trial, algorithm="cart", loss="log", **size), trial),
        "bitao": error_of(fitted(trial, **size), trial),
    }


def main(folder: Path) -> None:
    runs = pd.MultiIndex.from_product([TABLES, SEEDS])
    found = pd.DataFrame(Parallel(-1)(delayed(measure)(folder, *run) for run in runs), runs)
    mean, learners = found.groupby(level=0, sort=False).mean(), ["CART", "BiDT", "bitao, greedy", "bitao"]
    mean.loc["**Geometric mean**"] = mean.apply(record.geometric_mean)
    record.save(
        "bidt",
        "## The exactly best line\n\n`python benchmarks/bidt.py --data DIR`. BiDT is a greedy tree whose "
        "every split is the best line on any two features. It is slow, so all learners train on "
        f"{N_ROWS} rows. Test error at {N_LEAVES} leaves, over three splits. The last column is the share "
        "of the best line's gain in entropy that our greedy split has, at BiDT's nodes of "
        f"{LEAST_ROWS_COMPARED} rows or more.\n\n"
        + record.table(
            ["Data", *learners, "Gain found"],
            (
                [name, *(f"{row[who]:.1%}" for who in learners), f"{row.found / row.exact:.1%}"]
                for name, row in mean.iterrows()
            ),
        ),
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
