"""The rule for a tree's size, which `fit`, `path` and the folds share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.context import TrainingContext
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.settings import UNLIMITED
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning import select as tuning


class SizeRule(NamedTuple):
    """The smallest tree that held-out rows cannot tell from the best. Penalties are in mean loss."""

    # Denoised labels never punish a spare leaf, so there each has a penalty.
    leaf_penalty: float
    # For the first doubling of the leaves past a readable number.
    doubling_penalty: float
    readable_leaves: float
    # A cap says how much the user will read, so under one the least loss is taken.
    is_capped: bool
    is_noisy: bool

    def choose(self, means: Reals, leaves: NDArray[Any], error: float) -> int:
        """Of trees from the largest to one leaf, given their mean losses and the standard error of one."""
        means = _smoothed(means, leaves)
        costs, gain = means + self.leaf_penalty * leaves, means[-1] - means.min()
        if self.is_capped:
            return _smallest_within(costs, 0.0)
        if self.is_noisy:
            # A standard error is then a poor guide: large on few rows, and on many it would keep any leaf.
            by_share = means + tuning.LEAF_SHARE * gain * leaves**2 / 2
            return max(_smallest_within(costs, 0.0), _smallest_within(by_share, 0.0))
        doublings = np.maximum(np.log2(leaves / self.readable_leaves), 0)
        by_doubling = costs + self.doubling_penalty * doublings * (doublings + 1) / 2
        tolerance = min(tuning.CLEAN_ERRORS * error, tuning.MOST_GAIN_FORGONE * gain)
        return max(_smallest_within(costs, tolerance), _smallest_within(by_doubling, 0.0))


def _smoothed(means: Reals, leaves: NDArray[Any]) -> Reals:
    """A local line through the losses by the log of the size, since the bumps of one curve are chance.

    Small trees keep their own, where the curve may have a true corner.
    """
    x, first, place = np.unique(np.log(leaves), return_index=True, return_inverse=True)
    (fewest, most), y = np.log(tuning.SMOOTHED_LEAVES), means[first]
    width = tuning.SMOOTHING_WIDTH * np.clip((x - fewest) / (most - fewest), 1e-6, 1)
    apart = x - x[:, None]
    weight = np.exp(-0.5 * np.minimum((apart / width[:, None]) ** 2, 200))
    weight /= weight.sum(axis=1, keepdims=True)
    centre = (weight * apart).sum(axis=1)
    apart -= centre[:, None]
    slope = (weight * apart * y).sum(axis=1) / ((weight * apart**2).sum(axis=1) + 1e-9)
    return ((weight * y).sum(axis=1) - slope * centre)[place]


def _smallest_within(costs: Reals, tolerance: float) -> int:
    return int(np.flatnonzero(costs <= costs.min() + tolerance + 1e-12)[-1])


def standard_error(losses: NDArray[np.floating], weight: Reals, n_rows: float) -> float:
    """Of a mean of these losses over so many rows, taking a weight as so many rows."""
    variance = np.average((losses - np.average(losses, weights=weight)) ** 2, weights=weight)
    return float(np.sqrt(variance / n_rows))


def size_rule(context: TrainingContext, stump: WorkingTree, is_noisy: bool) -> SizeRule:
    evidence = tuning.NOISY_LEAF_PENALTY if is_noisy else tuning.LEAF_PENALTY
    leaf = evidence * context.denoised.recipe.taught_dispersion if context.denoised else 0.0
    is_capped, doubling = context.settings.max_leaves != UNLIMITED, tuning.DOUBLING_PENALTY * stump.loss
    readable = tuning.READABLE_LEAVES / (2 if context.denoised else 1)
    readable = max(readable, tuning.LEAVES_PER_CLASS * context.settings.n_classes)
    return SizeRule(leaf / stump.weight[0], doubling / stump.weight[0], readable, is_capped, is_noisy)


def least_rows(context: TrainingContext, is_noisy: bool) -> int:
    """The fewest rows in a leaf. Noisy labels need more, and a mean with heavy tails many."""
    settings, denoised = context.settings, context.denoised
    if not settings.picks_least_leaf:
        return settings.min_samples_leaf
    n_rows = int(context.given.rows.count.sum())
    noisy = min(n_rows // tuning.ROWS_PER_LEAST_ROW, tuning.LEAST_NOISY_LEAF) if is_noisy else 0
    steady = min(denoised.recipe.steady_rows, int(tuning.MOST_LEAST_SHARE * n_rows)) if denoised else 0
    return max(settings.min_samples_leaf, noisy, steady)


def evidence_unit(context: TrainingContext) -> float:
    """The loss that a unit of log likelihood comes to, when it is traded for easier reading; 0 if unknown.

    Where the rows explain little in all, a whole unit would give away too much of that.
    """
    settings, denoised = context.settings, context.denoised
    if not denoised:
        return 1.0 if settings.augments and settings.loss == "log" else 0.0
    loss, y, weight = LOSSES[settings.loss], denoised.whole.y, denoised.whole.weight
    flat = np.full(len(y), loss.link(np.average(y, weights=weight)))
    explained = (weight * (loss.score_losses(y, flat) - loss.score_losses(y, loss.link(y)))).sum()
    return min(denoised.recipe.dispersion, tuning.MOST_UNIT_SHARE * max(float(explained), 0.0))
