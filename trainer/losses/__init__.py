"""What a wrong answer costs, and so what a leaf answers. `bitao.model.losses` has each loss's words."""

from bitao.model.losses import LOSS_KINDS
from bitao.trainer.losses.loss import (
    AbsoluteLoss,
    LogLoss,
    Loss,
    SquaredLoss,
    Tally,
    TweedieLoss,
    ZeroOneLoss,
)
from bitao.trainer.tuning.losses import CAUTION, RATE_CAUTION, SMOOTHING, SMOOTHING_EVENTS

__all__ = ["LOSSES", "Loss", "Tally"]

_CLASSES: dict[str, type[Loss]] = {
    "zero_one": ZeroOneLoss,
    "log": LogLoss,
    "squared": SquaredLoss,
    "absolute": AbsoluteLoss,
}
LOSSES = {name: kind(name, SMOOTHING[name], CAUTION[name]) for name, kind in _CLASSES.items()} | {
    kind.name: TweedieLoss(kind.name, SMOOTHING_EVENTS, RATE_CAUTION, kind.power)
    for kind in LOSS_KINDS.values()
    if kind.power
}
