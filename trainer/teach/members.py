"""The two learners that the smooth model stacks: an additive model, and boosted trees.

Both work on bins. Each is fitted in ever more flexible stages, so that cross-validation can stop it early.
Rows of weight 0 are scored, but not learned from.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from bitao.trainer.jobs import Job
from bitao.trainer.losses import Loss
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search import _kernels
from bitao.trainer.tuning import teach as tuning

BYTES_PER_CELL = 24
N_BINS = 64  # As in kernels/boosting.pxi. Bin 0 holds the missing values.


class Fit(NamedTuple):
    """Every row's score on the link's scale; and what the next stage starts from."""

    score: Reals
    coefficients: Reals | None = None


@dataclass(frozen=True, eq=False)
class Binned:
    bins: NDArray[np.uint8]
    has_order: NDArray[np.uint8]
    directions: NDArray[np.int8]
    # For each column, the value that stands for each bin from 1.
    values: list[Reals]


def binned(X: Reals, weight: Reals, settings: Settings) -> Binned:
    """Numbers in bins of about equal weight; levels by their codes, with the rarest together."""
    bins, values = np.zeros(X.shape, np.uint8), []
    for index, feature in enumerate(settings.schema):
        present = ~np.isnan(X[:, index])
        distinct, place = np.unique(X[present, index], return_inverse=True)
        weights, number = np.bincount(place, weight[present]), np.arange(len(distinct))
        if not (feature.is_numeric or feature.ordered):
            number = np.minimum(number, N_BINS - 2)
        elif len(distinct) >= N_BINS:
            middles = (weights.cumsum() - weights / 2) / weights.sum()
            number = np.unique(
                np.minimum(middles * (N_BINS - 1), N_BINS - 2).astype(int), return_inverse=True
            )[1]
        bins[present, index] = 1 + number[place]
        # A bin's middle value, not its mean: the tails are then clipped.
        sizes = np.bincount(number)
        values.append(distinct[sizes.cumsum() - sizes // 2 - 1])
    has_order = np.array([f.is_numeric or f.ordered for f in settings.schema], np.uint8)
    return Binned(bins, has_order, settings.kernel_directions, values)


class Additive:
    """A ridge regression: a slope and a few gentle bends for each number, and an effect for each level."""

    n_stages = len(tuning.RIDGES)

    def __init__(self, table: Binned, y: Reals, weight: Reals, loss: Loss) -> None:
        self.y, self._loss = y, loss
        n_rows, n_columns = table.bins.shape
        cells = table.bins + np.arange(n_columns, dtype=np.int32) * N_BINS
        starts = np.arange(0, cells.size + 1, n_columns, dtype=np.int32)
        self._cells = sparse.csr_matrix(
            (np.ones(cells.size), cells.ravel(), starts), (n_rows, n_columns * N_BINS)
        )
        shares = (self._cells.T @ weight).reshape(n_columns, N_BINS) / weight.sum()
        blocks = [_terms(*column) for column in zip(table.values, shares, table.has_order, strict=True)]
        signs = [way * is_slope for way, (_, is_slope) in zip(table.directions, blocks, strict=True)]
        self._signs = np.concatenate([[0], *signs])
        terms = sparse.block_diag([block for block, _ in blocks])
        # The first term is the intercept, spread over the columns.
        self._terms = sparse.hstack([np.full((terms.shape[0], 1), 1 / n_columns), terms], format="csr")
        self._variance = np.concatenate([[1], self._terms.power(2).T[1:] @ shares.ravel()])

    def advance(self, fit: Fit, stage: int, weight: Reals, job: Job) -> Fit:
        y, loss, cells, terms = self.y, self._loss, self._cells, self._terms
        curvature = float((weight * loss.newton(y, fit.score)[1]).sum())
        ridge = np.full(len(self._signs), tuning.RIDGES[stage] * curvature / weight.sum())
        ridge[0] = 0
        scale, cells_t, terms_t = (curvature * self._variance + ridge) ** -0.5, cells.T, terms.T

        def objective(scaled: Reals) -> tuple[float, Reals]:
            job.check()
            coefficients = scale * scaled
            score = cells @ (terms @ coefficients)
            slope = ridge * coefficients - terms_t @ (cells_t @ (weight * loss.newton(y, score)[0]))
            return (weight * loss.score_losses(y, score)).sum() + (
                ridge * coefficients**2
            ).sum() / 2, scale * slope

        start = fit.coefficients
        if start is None:
            start = np.append(fit.score[0], np.zeros(len(ridge) - 1))
        bounds = optimize.Bounds(np.where(self._signs > 0, 0, -np.inf), np.where(self._signs < 0, 0, np.inf))
        found = optimize.minimize(
            objective,
            start / scale,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds if self._signs.any() else None,
            options={"maxiter": tuning.MOST_STEPS, "gtol": tuning.SLOPE_LEFT},
        )
        return Fit(cells @ (terms @ (scale * found.x)), scale * found.x)


def _terms(values: Reals, shares: Reals, has_order: bool) -> tuple[Reals, NDArray[np.bool_]]:
    """A column's terms at each of its bins, centred; and which of them rise with the column."""
    rising, n = np.zeros((N_BINS, 0)), len(values)
    if has_order and n > 1:
        own = shares[1 : n + 1] / shares[1 : n + 1].sum()
        ranks, scaled = own.cumsum() - own / 2, values / np.abs(values).max()
        shapes = np.column_stack([scaled, ranks])
        shapes -= (own[:, None] * shapes).sum(axis=0)
        shapes *= tuning.SLOPE_SCALE / np.sqrt((own[:, None] * shapes**2).sum(axis=0) + 1e-300)
        ramps = np.clip(ranks[:, None] * tuning.N_BENDS - np.arange(tuning.N_BENDS), 0, 1)
        ramps -= (own[:, None] * ramps).sum(axis=0)
        rising = np.pad(np.hstack([shapes, tuning.BEND_SCALE * ramps]), ((1, N_BINS - n - 1), (0, 0)))
    alone = np.flatnonzero(shares[: 1 if has_order else N_BINS])
    flags = tuning.LEVEL_SCALE * (np.eye(N_BINS)[:, alone] - shares[alone])
    flags[shares == 0] = 0
    return np.hstack([rising, flags]), np.arange(rising.shape[1] + len(alone)) < rising.shape[1]


class Boosted:
    """Small, slow-learning boosted trees, each on some of the columns."""

    n_stages = len(tuning.ROUNDS)

    def __init__(self, table: Binned, y: Reals, loss: Loss, seed: int) -> None:
        self._table, self.y, self._loss, self._seed = table, y, loss, seed

    def advance(self, fit: Fit, stage: int, weight: Reals, job: Job) -> Fit:
        table, score, rng = self._table, fit.score.copy(), np.random.default_rng([self._seed, stage])
        n_columns, per_row = (
            table.bins.shape[1],
            np.average(self._loss.newton(self.y, score)[1], weights=weight),
        )
        leaves = int(np.clip(weight.sum() ** 0.5 / tuning.LEAF_ROOT, *tuning.BOOSTED_LEAVES))
        booster = _kernels.Booster(
            table.bins,
            table.has_order,
            table.directions,
            leaves,
            tuning.STEP_RIDGE * per_row,
            tuning.LEAST_ROWS * per_row,
        )
        n_rounds, rate = tuning.ROUNDS[stage]
        for _ in range(n_rounds):
            job.check()
            gradient, curvature = self._loss.newton(self.y, score)
            columns = np.sort(rng.permutation(n_columns)[: max(round(tuning.COLUMN_SHARE * n_columns), 3)])
            booster.add_tree(weight * gradient, weight * curvature, columns, rate, score)
        return Fit(score)
