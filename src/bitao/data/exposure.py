"""What the losses for rates and amounts ask of a target and its exposure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import as_column
from bitao.errors import BitaoError, DataError
from bitao.model.losses import LOSS_KINDS
from bitao.model.schema import Feature


def checked_exposure(loss: str, y: NDArray[Any], target: str, exposure: Any) -> NDArray[np.float64] | None:
    """Each row's exposure, 1 where none is given, once `y` is seen to suit the loss. None for others."""
    if loss not in LOSS_KINDS or LOSS_KINDS[loss].power is None:
        if exposure is not None:
            raise BitaoError("An exposure needs the poisson, gamma or tweedie loss.")
        return None
    own_name = getattr(exposure, "name", None)
    name = own_name if isinstance(own_name, str) else "exposure"
    amount = np.ones(len(y)) if exposure is None else Feature(name).encode(as_column(exposure, name))
    if len(amount) != len(y):
        raise DataError(f"{name!r} has {len(amount):,} values for {len(y):,} rows.")
    with np.errstate(all="ignore"):
        faults = {
            f"a negative {target!r}, which the {loss} loss does not allow": y < 0,
            f"a missing or negative {name!r}": ~(amount >= 0),
            f"a {target!r} above 0, and no {name!r}": (y > 0) & ~(y / amount < 1e150),
            f"a {target!r} of 0, which needs the tweedie loss": (y == 0) & (amount > 0) & (loss == "gamma"),
            f"over 1e150 of {name!r}": amount > 1e150,
        }
    for fault, rows in faults.items():
        if rows.any():
            raise DataError(f"Row {rows.argmax() + 1} has {fault}.")
    return amount
