"""Each loss's name, task and words, for all who read a model. The trainer's `Loss` adds the fitting."""

from typing import Literal, NamedTuple


class LossKind(NamedTuple):
    name: str
    task: Literal["classification", "regression", "survival"]
    # The mean loss of a row, in words.
    label: str
    # For rates and skewed amounts: the variance grows as the mean to this power.
    power: float | None = None


LOSS_KINDS = {
    kind.name: kind
    for kind in (
        LossKind("zero_one", "classification", "error rate"),
        LossKind("log", "classification", "log loss"),
        LossKind("squared", "regression", "mean squared error"),
        LossKind("absolute", "regression", "mean absolute error"),
        LossKind("poisson", "regression", "Poisson deviance", 1.0),
        LossKind("gamma", "regression", "gamma deviance", 2.0),
        LossKind("tweedie", "regression", "Tweedie deviance", 1.5),
        # Poisson's, with the baseline's cumulative hazard for each row's exposure.
        LossKind("survival", "survival", "deviance", 1.0),
    )
}


def losses_for(task: str) -> list[str]:
    return [kind.name for kind in LOSS_KINDS.values() if kind.task == task]
