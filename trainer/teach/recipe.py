"""How a table was denoised, as the model records it."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """What cross-validation chose. The first two have an entry for each member."""

    # The number of stages that each member is fitted for.
    rungs: tuple[int, ...]
    weights: tuple[float, ...]
    # The real labels' share of the mix; and that of their extremes, which may be mostly noise.
    label_share: float
    tail_share: float
    # The noise that turns a loss into a log likelihood: of the labels, and of those that the members learned.
    dispersion: float
    taught_dispersion: float
    # The rows that a leaf's mean needs to be steady.
    steady_rows: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"rungs": list(self.rungs), "weights": list(self.weights)}


# For a copy of a tree whose labels did better alone.
DECLINED = Recipe(
    (), (), label_share=1.0, tail_share=1.0, dispersion=1.0, taught_dispersion=1.0, steady_rows=0
)
