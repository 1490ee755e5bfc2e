"""Leaves shrunk towards their denoised labels, in training and in a refit alike."""

import numpy as np

from bitao.model.history import DenoisedLeaves
from bitao.trainer.losses.loss import Loss, Reals
from bitao.trainer.tuning import teach as tuning


def towards_denoised(
    loss: Loss, values: Reals, size: Reals, overall: float, denoised: DenoisedLeaves
) -> Reals:
    """`values` and `size` are each leaf's, and `overall` is the mean of all their rows, in the search's unit.

    Where that mean is not training's, the denoised labels move with it.
    """
    own = values[:, -1]
    means = loss.mean(loss.link(np.array(denoised.means)) + loss.link(overall) - loss.link(denoised.overall))
    score = loss.link(own)
    information = size * loss.newton(own, loss.link((own + means) / 2))[1] / denoised.dispersion
    shrunk = own + (means - own) * tuning.PRIOR_INFORMATION / (tuning.PRIOR_INFORMATION + information)
    reach = tuning.MOST_SHIFT / np.sqrt(information)
    shrunk = np.clip(shrunk, loss.mean(score - reach), loss.mean(score + reach))
    if loss.power:  # Predicted events add up to the observed ones.
        shrunk *= (size * own).sum() / (size * shrunk).sum()
    return np.column_stack([1 - shrunk, shrunk])[:, -values.shape[1] :]
