"""Which two columns an edit may put in one condition."""

from bitao.errors import BitaoError
from bitao.model.ensemble import Ensemble


def check_pair(model: Ensemble, names: tuple[str, ...], is_ratio: bool) -> None:
    """An edit keeps to the constraints that the model was trained under."""
    constraints = model.history.constraints
    pairs = constraints.pairs
    for name in set(names).intersection(constraints.unpaired):
        raise BitaoError(f"{name!r} is unpaired in this model, so it cannot share a condition.")
    if pairs is not None and names not in pairs and names[::-1] not in pairs:
        allowed = "; ".join(" with ".join(pair) for pair in pairs) or "none"
        raise BitaoError(f"{names[0]!r} with {names[1]!r} is not among this model's pairs: {allowed}.")
    for above, below in constraints.ratios:
        if {above, below} == set(names) and not is_ratio:
            raise BitaoError(
                f"This model compares {above!r} with {below!r} only as a ratio: {above}/{below} < 0.5."
            )
