"""The regularisation path and the phase diagram, as users get them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.faces import Model


@dataclass(frozen=True, eq=False)
class PathStep:
    """One tree of a path. Losses are means over rows; the validation loss is out of fold."""

    alpha: float
    lambda_: float
    leaves: int
    univariate: int
    bivariate: int
    training_loss: float
    validation_loss: float | None
    validation_se: float | None
    chosen: bool
    _build: Callable[[], Model] = field(repr=False)

    @cached_property
    def model(self) -> Model:
        return self._build()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model, and not the training rows from which it would be built."""
        return vars(self) | {"model": self.model, "_build": None}

    def to_record(self) -> dict[str, Any]:
        fields = (name for name in self.__dataclass_fields__ if not name.startswith("_"))
        return {name.rstrip("_"): getattr(self, name) for name in fields}


class RegularisationPath(Sequence[PathStep]):
    """The trees from lambda 0 to the single leaf, largest first."""

    def __init__(self, steps: Sequence[PathStep]) -> None:
        self._steps = tuple(steps)

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> PathStep: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PathStep]: ...
    def __getitem__(self, index: int | slice) -> PathStep | Sequence[PathStep]:
        return self._steps[index]

    @property
    def best(self) -> PathStep:
        """The step that cross-validation prefers."""
        return next(step for step in self._steps if step.chosen)

    def at_most(self, leaves: int) -> PathStep:
        """The largest tree with no more leaves than this."""
        if leaves < 1:
            raise BitaoError(f"A tree has at least one leaf, not {leaves}.")
        return max((step for step in self._steps if step.leaves <= leaves), key=lambda step: step.leaves)

    def to_records(self) -> list[dict[str, Any]]:
        """A dictionary for each step, as `pandas.DataFrame` takes them."""
        return [step.to_record() for step in self._steps]

    def __repr__(self) -> str:
        return (
            f"<bitao path of {len(self)} trees, from {self[0].leaves} leaves; {self.best.leaves} preferred>"
        )


@dataclass(frozen=True, eq=False)
class PhaseDiagram:
    """Trees over a grid of lambda and C. The two-dimensional arrays are `[costs, alphas]`."""

    alphas: NDArray[np.float64]
    lambdas: NDArray[np.float64]
    costs: NDArray[np.float64]
    leaves: NDArray[np.int64]
    univariate: NDArray[np.int64]
    bivariate: NDArray[np.int64]
    training_loss: NDArray[np.float64]
    validation_loss: NDArray[np.float64] | None
