"""Synthetic rows, scattered between real rows and their near neighbours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.tuning import teach as tuning


class SyntheticRows(NamedTuple):
    X: Reals
    # The real row that each was made from, and whose levels and missing values it has.
    source: NDArray[np.intp]
    weight: Reals


class Standardiser:
    """Standardises columns and compresses their tails, so that distances and thresholds have no unit."""

    def __init__(self, X: Reals) -> None:
        # Powers of two change no digit, and keep the squares of very large or small values finite.
        self._powers = np.frexp(np.nan_to_num(np.fmax.reduce(np.abs(X))))[1]
        present = np.ma.masked_invalid(np.ldexp(X, -self._powers))
        self._mean, spread = present.mean(axis=0).filled(0), present.std(axis=0).filled(0)
        self._spread = np.where(spread > 0, spread, 1)

    def __call__(self, X: Reals) -> NDArray[np.float32]:
        standardised = (np.ldexp(X, -self._powers) - self._mean) / self._spread
        return np.arcsinh(standardised.astype(np.float32))


def within_bounds(
    n_rows: int, rows: Rows, most_per_row: int = tuning.MOST_MARGIN_PER_ROW, n_classes: int = 0
) -> int:
    """No more synthetic rows than are of use beside these real ones, or than fit in memory."""
    most = tuning.MOST_SYNTHETIC_CELLS // (rows.X.shape[1] + n_classes)
    return min(n_rows, most_per_row * int(rows.count.sum()), most)


def synthetic_rows(
    rows: Rows, points: NDArray[np.float32], n_rows: int, settings: Settings, job: Job
) -> SyntheticRows:
    """`points` are the standardised rows. A new row weighs as much as an average real one."""
    rng, X, traits = np.random.default_rng(settings.seed), rows.X, settings.traits
    # Systematic sampling: each real row is the source of its own share, to within one.
    shares = rows.weight.cumsum() / rows.weight.sum()
    source = np.searchsorted(shares, (np.arange(n_rows) + 0.5) / n_rows)
    near = _neighbours(points, job)
    own, other = X[source], X[near[source, rng.integers(near.shape[1], size=n_rows)]]
    along = rng.uniform(0, 0.5, (n_rows, 1)) + tuning.SCATTER * rng.standard_normal(own.shape, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        mixed = np.clip(own + along * (other - own), np.fmin.reduce(X), np.fmax.reduce(X))
    mixed = np.where(traits.step == 1, np.rint(mixed), mixed)
    is_kept = [not feature.is_numeric for feature in settings.schema] | ~np.isnan(traits.halfway)
    weight = np.full(n_rows, rows.weight.sum() / rows.count.sum())
    return SyntheticRows(np.where(is_kept | np.isnan(mixed), own, mixed), source, weight)


def _neighbours(points: NDArray[np.float32], job: Job) -> NDArray[np.intp]:
    """Each row's nearest others within its own block of rows, which takes about linear time.

    Coordinates are whole numbers, so that every sum is exact and no BLAS can change the result.
    """
    grid = np.rint(32 * np.nan_to_num(points)).astype(np.float64)
    count = max(min(tuning.N_NEIGHBOURS, len(grid) - 1), 1)
    near, blocks = np.empty((len(grid), count), np.intp), [np.arange(len(grid))]
    while blocks:
        job.check()
        block = blocks.pop()
        own = grid[block]
        if len(block) > tuning.BLOCK_ROWS:
            blocks += np.array_split(block[_along_longest_axis(own)], 2)
            continue
        # Each key ends in its row's number, which settles ties.
        distances = (own * own).sum(axis=1) - 2 * own @ own.T
        keys = distances.astype(np.int64) * len(block) + np.arange(len(block))
        np.fill_diagonal(keys, 2**62)
        near[block] = block[np.sort(np.partition(keys, count - 1)[:, :count]) % len(block)]
    return near


def _along_longest_axis(grid: Reals) -> NDArray[np.intp]:
    """The rows in order along the line between the means of their two halves, after a few rounds."""
    order = np.argsort(grid[:, np.abs(grid - np.rint(grid.mean(axis=0))).sum(axis=0).argmax()], kind="stable")
    for _ in range(2):
        low, high = (grid[half].mean(axis=0) for half in np.array_split(order, 2))
        order = np.argsort(grid @ np.rint(high - low), kind="stable")
    return order
