"""What a wrong prediction costs, and so what a leaf predicts.

A new loss is a subclass of `Loss`, with its constants, and an entry in `LOSSES`. A model file names its loss
and is read without the trainer, so the name and its words also have a line in `bitao.model.losses`.
"""

from bitao.model.losses import LOSS_KINDS
from bitao.trainer.losses.loss import (
    AbsoluteLoss,
    LogLoss,
    Loss,
    NodeSums,
    SquaredLoss,
    TweedieLoss,
    ZeroOneLoss,
)

__all__ = ["LOSSES", "Loss", "NodeSums"]

LOSSES: dict[str, Loss] = {
    loss.name: loss
    for loss in (
        # Log loss punishes a rash probability hardest, so it is smoothed most.
        LogLoss("log", smoothing=32.0, significance=1.5),
        # Only enough smoothing to break ties.
        ZeroOneLoss("zero_one", smoothing=1.0, significance=0.0),
        SquaredLoss("squared", smoothing=16.0, significance=0.0),
        # A median is steady as it is.
        AbsoluteLoss("absolute", smoothing=0.0, significance=0.75),
        # These count events: about as many as log loss's rows hold at a risk of one in four.
        *(
            TweedieLoss(kind.name, smoothing=8.0, significance=1.5, power=kind.power)
            for kind in LOSS_KINDS.values()
            if kind.power
        ),
    )
}
