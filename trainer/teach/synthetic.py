"""Synthetic rows, scattered between real rows and their near neighbours."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.tuning import teach as tuning

_BLOCK_CELLS = 40_000


class SyntheticRows(NamedTuple):
    X: Reals
    # The real row that each was made from, and whose levels and missing values it has.
    source: NDArray[np.intp]
    weight: Reals


def powers_of_two(X: Reals) -> NDArray[np.int32]:
    """Each column's. Dividing by it changes no digit, and keeps the squares of extreme values finite."""
    return np.frexp(np.nan_to_num(np.fmax.reduce(np.abs(X))))[1]


class Standardiser:
    """Standardises columns and compresses their tails, so that distances and thresholds have no unit."""

    def __init__(self, X: Reals) -> None:
        self._scale = np.ldexp(1.0, -powers_of_two(X).clip(-1000))
        scaled, is_present = X * self._scale, ~np.isnan(X)
        n_present = np.maximum(is_present.sum(axis=0), 1)
        self._mean = scaled.sum(axis=0, where=is_present) / n_present
        spread = np.sqrt(((scaled - self._mean) ** 2).sum(axis=0, where=is_present) / n_present)
        self._spread = np.where(spread > 0, spread, 1)

    def __call__(self, X: Reals) -> NDArray[np.float32]:
        points = np.empty(X.shape, np.float32)
        for block in _blocks(*X.shape):
            z = ((X[block] * self._scale - self._mean) / self._spread).astype(np.float32)
            # Nearly arcsinh, but faster, and with the same bits on every processor.
            points[block] = z / np.sqrt(np.sqrt(1 + z * z))
        return points


def _blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Spans of rows that stay in the cache through several passes."""
    size = _BLOCK_CELLS // n_columns + 1
    return [slice(start, start + size) for start in range(0, n_rows, size)]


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
    neighbour = near[source, rng.integers(near.shape[1], size=n_rows)]
    made, lowest, highest = np.empty((n_rows, X.shape[1])), np.fmin.reduce(X), np.fmax.reduce(X)
    is_kept = [not feature.is_numeric for feature in settings.schema] | ~np.isnan(traits.halfway)
    is_whole = np.flatnonzero(traits.step == 1)

    def scatter(block: slice, job: Job) -> None:
        job.check()
        rng, own = np.random.default_rng([settings.seed, block.stop]), X.take(source[block], axis=0)
        along = tuning.SCATTER * rng.standard_normal(own.shape, np.float32)
        along += 0.5 * rng.random((len(own), 1), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            mixed = own + along * (X.take(neighbour[block], axis=0) - own)
        mixed = np.minimum(np.maximum(mixed, lowest), highest)
        mixed[:, is_whole] = np.rint(mixed[:, is_whole])
        made[block] = np.where(is_kept | np.isnan(mixed), own, mixed)

    list(job.on_threads([partial(scatter, block) for block in _blocks(*made.shape)]))
    return SyntheticRows(made, source, np.full(n_rows, rows.weight.sum() / rows.count.sum()))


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
