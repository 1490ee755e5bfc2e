"""Evaluating a made-up model on rows that are drawn as it encodes them."""

import numpy as np

from bitao import evaluate
from support.trees import decoded


def evaluate_encoded(model, encoded, y, **options):
    """A classifier's `y` is the index of each row's class."""
    labels = y if model.classes is None else np.array(model.classes)[y]
    return evaluate(model, decoded(model.schema, encoded), labels, **options)
