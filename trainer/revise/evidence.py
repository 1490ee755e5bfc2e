"""What new leaves are made from: totals of labelled rows, wherever those are kept."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError, Option
from bitao.evaluation.results import Evaluation
from bitao.model.ensemble import Ensemble
from bitao.model.statistics import ColumnSummary, Totals
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.losses import LOSSES, Loss
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.weights import as_evidence

Prior = float | Mapping[Any, float]


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows, or groups of rows that share a leaf in every tree. A weight of 1 is one row of evidence."""

    leaves: NDArray[np.int32]  # [cells, trees]
    # A regression's include the sums of `weighted_moments`.
    totals: Totals
    # Only where all the rows of each cell share them.
    y: NDArray[Any] | None = None
    duration: Reals | None = None


class Source(Protocol):
    """Labelled rows, in memory or in a database."""

    @property
    def is_weighted(self) -> bool: ...

    def cells(self, trees: Sequence[Tree]) -> Cells: ...

    def columns(self, tested: Collection[int]) -> tuple[ColumnSummary, ...]:
        """Each feature's summary. One that is neither tested nor there keeps its old one."""

    def evaluate(self, model: Ensemble, lift: Reals | None) -> Evaluation:
        """The model's figures, with each class's rows weighing `lift` times more."""


def loss_of(model: Ensemble) -> Loss:
    """The loss that a model was trained by, as smooth as it was then."""
    training = model.history.training
    loss = LOSSES.get(training.loss or "", LOSSES["log" if model.is_classifier else "squared"])
    return replace(loss, smoothing=training.smoothing or 0.0)


def check_exposure_given(model: Ensemble, exposure: Any) -> None:
    old = model.statistics
    if exposure is not None and old.exposure is None:
        raise BitaoError(Option("exposure"), " goes with a model of rates, and this is not one.")
    if exposure is None and old.exposure is not None and not np.array_equal(old.exposure, old.rows):
        raise BitaoError("The model's rates are for one unit of exposure, so give ", Option("exposure"), ".")


def directions_of(model: Ensemble) -> dict[int, int]:
    return {model.schema.index(name): way for name, way in model.monotonic_cst.items()}


class Evidence:
    """A source's cells under these trees, with the classes weighed as the model's training weighed them."""

    def __init__(self, model: Ensemble, source: Source, trees: Sequence[Tree], prior: Prior | None) -> None:
        self.model, self.source, self.cells = model, source, source.cells(trees)
        self.prior = None if prior is None else _class_shares(model.target, prior)
        # How many times commoner each class is in the population than in these rows.
        self.lift: Reals | None = None
        self.fitted = self.counted = totals = self.cells.totals
        self.n_rows, self.absent_classes = int(totals.rows.sum()), []
        if totals.classes is None:
            return
        names = model.target.class_texts
        found = np.bincount(totals.classes, totals.weight, len(names)).astype(np.float64)
        self.absent_classes = [name for name, weight in zip(names, found, strict=True) if not weight]
        if self.prior is None:
            factors = as_evidence(self._class_weights(found), found)
            self.fitted = self.counted = replace(totals, weight=totals.weight * factors[totals.classes])
        elif self.absent_classes:
            raise DataError(f"A prior needs rows of every class, and none is {self.absent_classes[0]!r}.")
        else:
            self.lift = self.prior / (found / found.sum())
            self.counted = replace(totals, weight=totals.weight * self.lift[totals.classes])

    def _class_weights(self, found: Reals) -> Reals:
        setting = self.model.history.arguments.get("class_weight")
        if setting == "balanced":
            return 1 / np.where(found > 0, found, 1.0)
        factors = np.ones(len(found))
        for label, factor in setting.items() if isinstance(setting, dict) else ():
            if not isinstance(factor, Real) or not 0 <= float(factor) < math.inf:
                raise BitaoError(
                    f"The model's provenance gives class_weight as {factor!r}, not a number from 0."
                )
            factors[self.model.target.class_index(label)] = factor
        if not (factors * found).any():
            raise DataError("The model's class weights leave these rows with no weight.")
        return factors

    @property
    def has_lost_weights(self) -> bool:
        model, old = self.model, self.model.statistics
        by_class = model.history.arguments.get("class_weight") or model.history.training.prior
        was_weighted = not np.allclose(old.weight / (old.weight[0] or 1), old.rows / (old.rows[0] or 1))
        return was_weighted and not by_class and not self.source.is_weighted


def _class_shares(target: Target, prior: Prior) -> NDArray[np.float64]:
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
