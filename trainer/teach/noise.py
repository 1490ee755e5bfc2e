"""Whether a table's labels are mostly noise, as in credit or medicine, or mostly follow from its columns.

A noisy table is served by a small tree of steady risks, and a clean one by getting each row's class right.
"""

import numpy as np

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.grow import Grower
from bitao.trainer.search.problem import Problem
from bitao.trainer.tuning import teach as tuning
from bitao.trainer.tuning.search import ROUGH


def is_noisy(rows: Rows, denoised: Rows | None, settings: Settings, job: Job) -> bool:
    """By the denoised labels; or for two classes without them, by a small greedy tree."""
    if settings.n_classes == 2 and denoised is not None:
        return _error_share(denoised.y, denoised.weight) > tuning.NOISY_EXPECTED_ERRORS
    if settings.n_classes == 2 and settings.augments and settings.loss == "log":
        problem = Problem(rows, settings, job, effort=ROUGH)
        tree = Grower(problem, problem.stump, 0).grow(tuning.NOISE_PROBE_LEAVES)
        return (
            _error_share(tree.values[tree.is_leaf, 1], tree.weight[tree.is_leaf]) > tuning.NOISY_TREE_ERRORS
        )
    if denoised is None:
        return False
    explained, whole = (Problem(own, settings, job).stump.loss for own in (denoised, rows))
    return explained < tuning.NOISY_EXPLAINED * whole


def _error_share(risk: Reals, weight: Reals) -> float:
    """The errors that these risks expect, over those of a single leaf."""
    mean = np.average(risk, weights=weight)
    return float(np.average(np.minimum(risk, 1 - risk), weights=weight) / (min(mean, 1 - mean) or 1))
