"""Each class's share of the population, for rows that were sampled by class."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Reals
from bitao.errors import BitaoError, Option
from bitao.model.ensemble import Ensemble
from bitao.model.target import Target

Prior = float | Mapping[Any, float]
# None for the model's own, and False for none.
PriorChoice = Prior | Literal[False] | None


class ClassShare(NamedTuple):
    """One class's share in a message: `bad=0.1` after a flag, and a mapping in Python."""

    name: str
    share: float

    def __str__(self) -> str:
        return f"{self.name}={self.share}"

    def __repr__(self) -> str:
        return repr({self.name: self.share})


def prior_shares(model: Ensemble, prior: PriorChoice) -> Reals | None:
    """Each class's share of the population: as given, or else as the model was corrected for."""
    if prior is None:
        prior = model.history.training.prior
    if prior is None or prior is False:
        return None
    if not isinstance(prior, Mapping) and model.event_is_unclear:
        first, second = (Option("prior", ClassShare(name, prior)) for name in model.target.class_texts)
        untold = "This model was trained without ", Option("pos_label")
        raise BitaoError(*untold, ", so name the class: ", first, ", or ", second, ".")
    return class_shares(model.target, prior)


def class_lift(shares: Reals, classes: NDArray[Any], weight: Reals) -> Reals:
    """How many times commoner each class is in the population than in these rows; 0 if it is absent."""
    found = np.bincount(classes, weight, len(shares)) / weight.sum()
    return np.divide(shares, found, out=np.zeros(len(shares)), where=found > 0)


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
