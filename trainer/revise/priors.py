"""What each class weighs in a refit: as it did in training, or by its share of the population."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Reals
from bitao.errors import BitaoError, DataError
from bitao.model.ensemble import Ensemble
from bitao.model.target import Target

Prior = float | Mapping[Any, float]


def training_class_weights(model: Ensemble, found: Reals) -> Reals:
    """The factor that training would give each class, if its rows had these total weights."""
    setting = model.history.arguments.get("class_weight")
    if setting == "balanced":
        return 1 / np.where(found > 0, found, 1.0)
    factors = np.ones(len(found))
    for label, factor in setting.items() if isinstance(setting, dict) else ():
        if not isinstance(factor, Real) or not 0 <= float(factor) < math.inf:
            raise BitaoError(f"The model's provenance gives class_weight as {factor!r}, not a number from 0.")
        factors[model.target.class_index(label)] = factor
    if not (factors * found).any():
        raise DataError("The model's class weights leave these rows with no weight.")
    return factors


def class_shares(target: Target, prior: Prior) -> NDArray[np.float64]:
    """Each class's share of the population. One class may be left to take the rest."""
    if target.classes is None:
        raise BitaoError("A prior gives the shares of classes, and this model is a regression.")
    if not isinstance(prior, Mapping):
        if target.event is None:
            raise BitaoError("With more than two classes, the prior must give each class's share.")
        prior = {target.classes[target.event]: prior}
    shares = np.full(len(target.classes), np.nan)
    for label, share in prior.items():
        index = target.class_index(label)
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise BitaoError(f"A prior is a share between 0 and 1, such as 0.03, not {share!r}.")
        if not np.isnan(shares[index]):
            raise BitaoError(f"The prior gives the share of {target.class_texts[index]!r} twice.")
        shares[index] = share
    unnamed, total = np.flatnonzero(np.isnan(shares)), float(np.nansum(shares))
    if len(unnamed) > 1:
        raise BitaoError(f"The prior lacks the share of {target.class_texts[unnamed[0]]!r}.")
    if total >= 1 if len(unnamed) else abs(total - 1) > 0.005:
        raise BitaoError(f"The prior's shares must add up to 1, and those given add up to {total:g}.")
    shares[unnamed] = 1 - total
    return shares / shares.sum()
