"""Honest probabilities: shrunk enough to hold on new rows, and never at odds with a node's own.

Arrays are `[nodes, classes]`, and `counts` holds the classes' weights.
"""

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.losses.loss import Reals
from bitao.trainer.tuning.losses import CHANCE_ERRORS


def keeping_classes(probabilities: Reals, classes: NDArray[np.intp], counts: Reals) -> Reals:
    """Raise each node's class until it is the likeliest, so that shrinkage changes no prediction.

    Where the node's own rows favour another class beyond chance, that one is raised instead.
    """
    nodes, commonest = np.arange(len(counts)), counts.argmax(axis=1)
    own, most = counts[nodes, classes], counts[nodes, commonest]
    classes = np.where(most - own > CHANCE_ERRORS * np.sqrt(most + own), commonest, classes)
    behind = np.flatnonzero(probabilities.argmax(axis=1) != classes)
    raised = probabilities.copy()
    raised[behind, classes[behind]] = 1.02 * probabilities[behind].max(axis=1)
    raised[behind] /= raised[behind].sum(axis=1, keepdims=True)
    return raised


def within_chance(probabilities: Reals, counts: Reals) -> Reals:
    """Of two classes, each node's probability within Wilson's interval of its own rows."""
    if counts.shape[1] != 2:
        return probabilities
    weight, z = counts.sum(axis=1), CHANCE_ERRORS
    centre = (counts[:, 1] + z * z / 2) / (weight + z * z)
    reach = z * np.sqrt(counts.prod(axis=1) / np.maximum(weight, 1e-300) + z * z / 4) / (weight + z * z)
    second = np.clip(probabilities[:, 1], centre - reach, centre + reach)
    return np.where(
        (second == probabilities[:, 1])[:, None], probabilities, np.column_stack([1 - second, second])
    )
