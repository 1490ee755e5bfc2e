"""The rule for a tree's size, which `fit` and `path` share.

Take the smallest tree within the noise of the least held-out loss; but with no cap, each doubling past a
readable size has a rising penalty. Denoised labels have no noise to speak of, so there each leaf has one too.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.context import TrainingContext
from bitao.trainer.prepare.settings import UNLIMITED
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning import select as tuning


class SizePenalty(NamedTuple):
    """In mean loss: for each leaf, and for the first doubling of the leaves past a readable number."""

    leaf: float
    doubling: float
    readable: float

    def of(self, leaves: NDArray[Any]) -> NDArray[np.float64]:
        doublings = np.maximum(np.log2(leaves / self.readable), 0)
        return self.leaf * leaves + self.doubling * doublings * (doublings + 1) / 2


def size_penalty(context: TrainingContext, stump: WorkingTree) -> SizePenalty:
    leaf = tuning.LEAF_PENALTY * context.denoised.recipe.taught_dispersion if context.denoised else 0.0
    doubling = tuning.DOUBLING_PENALTY * stump.loss * (context.settings.max_leaves == UNLIMITED)
    readable = tuning.READABLE_LEAVES / (2 if context.denoised else 1)
    return SizePenalty(leaf / stump.weight[0], doubling / stump.weight[0], readable)


def least_rows(context: TrainingContext) -> int:
    """The fewest rows in a leaf. Where the noise has heavy tails, a mean needs many."""
    settings, denoised = context.settings, context.denoised
    if denoised is None or not settings.picks_least_leaf:
        return settings.min_samples_leaf
    most = int(tuning.MOST_LEAST_SHARE * context.given.rows.count.sum())
    return max(settings.min_samples_leaf, min(denoised.recipe.steady_rows, most))
