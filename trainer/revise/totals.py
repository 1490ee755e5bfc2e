"""What new leaves are fitted to: the totals of labelled rows, wherever those are kept."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.dataset import LabelledRows, TableDataset
from bitao.data.databases.totals import LeafNumber, Term
from bitao.data.dataset import Dataset
from bitao.data.outcome import Outcome, Reals
from bitao.errors import BitaoError, DataError, ModelFileError
from bitao.evaluation.priors import class_lift
from bitao.model.ensemble import Ensemble
from bitao.model.history import DenoisedLeaves
from bitao.model.statistics import ColumnSummary, Totals, moments, summarise_column, weighted_moments
from bitao.model.tree import Tree, leaves_in
from bitao.trainer.losses import LOSSES, Loss
from bitao.trainer.prepare.weights import as_evidence, weight_unit


@dataclass(frozen=True, eq=False)
class LeafTotals:
    """An entry for each cell: one row, or rows that share a leaf in each of `trees` and any class or time.

    A weight of 1 counts as one row.
    """

    parent: Ensemble
    trees: tuple[Tree, ...]
    # `[cells, trees]`.
    leaves: NDArray[np.int32]
    # Each cell's place in the parent's predictions.
    parent_index: NDArray[Any]
    # It has no rows where those of a cell differ.
    outcome: Outcome
    # What the leaves are fitted to, and what the statistics count. Only a prior sets the two apart.
    fitted: Totals
    counted: Totals
    # Each class's share of the population, and how many times commoner it is there than in `fitted`.
    prior: Reals | None = None
    lift: Reals | None = None
    # The rows, where each cell is one.
    encoded: Reals | None = None

    @property
    def n_rows(self) -> int:
        return int(self.counted.rows.sum())

    @property
    def denoised_leaves(self) -> DenoisedLeaves | None:
        """They hold for the parent's own leaves, and not for an edit's."""
        denoised = self.parent.history.training.denoised_leaves
        if denoised is None or self.trees is not self.parent.trees:
            return None
        if len(denoised.means) != self.trees[0].n_leaves:
            raise ModelFileError("The model's provenance.training.denoised_leaves does not fit its leaves.")
        return denoised

    @property
    def absent_classes(self) -> list[str]:
        if (classes := self.counted.classes) is None:
            return []
        seen = set(np.unique(classes).tolist())
        return [name for index, name in enumerate(self.parent.target.class_texts) if index not in seen]

    def with_classes_weighed(self, prior: Reals | None) -> Self:
        """As the parent's training weighed them. A prior then moves all odds from there by one factor."""
        target, totals = self.parent.target, self.counted
        if totals.classes is None:
            return self
        found = np.bincount(totals.classes, totals.weight, len(target.class_texts)).astype(np.float64)
        factors = as_evidence(_training_class_weights(self.parent, found), found)
        fitted = replace(totals, weight=totals.weight * factors[totals.classes])
        if prior is None:
            return replace(self, fitted=fitted, counted=fitted)
        if not (lift := class_lift(prior, totals.classes, fitted.weight)).all():
            absent = target.class_texts[lift.argmin()]
            raise DataError(f"A prior needs rows of every class, and none is {absent!r}.")
        counted = replace(fitted, weight=fitted.weight * lift[totals.classes])
        return replace(self, fitted=fitted, counted=counted, prior=prior, lift=lift)


def _training_class_weights(model: Ensemble, found: Reals) -> Reals:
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


def loss_of(model: Ensemble) -> Loss:
    """The loss that a model was trained by, as smooth as it was then."""
    training = model.history.training
    loss = LOSSES.get(training.loss or "", LOSSES["log" if model.is_classifier else "squared"])
    return replace(loss, smoothing=training.smoothing or 0.0, class_shrinkage=training.class_shrinkage or 0.0)


def leaf_totals(model: Ensemble, data: LabelledRows, prior: Reals | None = None) -> LeafTotals:
    """Under the model's own trees."""
    if isinstance(data, TableDataset):
        return _table_totals(model, data).with_classes_weighed(prior)
    data = data.without_weightless_rows()
    return row_leaf_totals(model, data, model.encode(data.columns), model.trees, prior)


def row_leaf_totals(
    model: Ensemble, data: Dataset, encoded: Reals, trees: tuple[Tree, ...], prior: Reals | None
) -> LeafTotals:
    """Under any trees, for rows that all have weight."""
    outcome, weight = data.outcome, data.weight_or_ones
    weight = weight / weight_unit(weight)
    totals = Totals.of_rows(model.target, outcome.y, weight, outcome.exposure, loss_of(model).name)
    leaves = leaves_in(trees, encoded)
    index = model.prediction_index(leaves if trees is model.trees else leaves_in(model.trees, encoded))
    found = LeafTotals(model, trees, leaves, index, outcome, totals, totals, encoded=encoded)
    return found.with_classes_weighed(prior)


def _table_totals(model: Ensemble, data: TableDataset) -> LeafTotals:
    loss, weight, centre = loss_of(model), data.weight, 0.0
    sums: dict[str, Term] = {} if weight is None else {"w": weight}
    if data.outcome.is_number:
        centre = 0.0 if loss.power else float(model.statistics.estimate(0, None).value or 0)
        y = data.y - centre
        sums |= moments(y, data.exposure) | weighted_moments(y, weight or 1.0, data.exposure)
    if weight is not None and data.outcome.task == "survival":
        sums["ww"] = weight * weight
    found = data.totals(model, [LeafNumber(tree) for tree in range(len(model.trees))], sums)
    rows, added, outcome = found.rows, found.sums, found.outcome
    if weight is not None:
        # As `weight_unit` does: whole weights are repeats, and others are relative to their mean.
        least, most, are_whole, _ = data.weight_range
        factor = most / least if are_whole and most < 2**53 else rows.sum() / added["w"].sum()
        added = {name: part * factor ** name.count("w") for name, part in added.items()}
    weights = added.pop("w", rows.astype(np.float64))
    if outcome.duration is not None:  # A cell's rows all had the event, or none did.
        added |= dict.fromkeys(("y", "yy"), (rows * outcome.y).astype(np.float64))
        added |= weighted_moments(outcome.y, weights, None)
    classes = outcome.y if model.is_classifier else None
    totals = Totals(rows, weights, classes, added, centre, loss.name == "poisson")
    leaves = np.array(found.keys, np.int32).reshape(len(model.trees), len(rows)).T
    return LeafTotals(model, model.trees, leaves, model.prediction_index(leaves), outcome, totals, totals)


def column_summaries(
    model: Ensemble, data: LabelledRows, needed: Collection[int]
) -> tuple[ColumnSummary, ...]:
    """Of each feature over these rows. One that is not `needed` and has no value here keeps the model's."""
    if isinstance(data, TableDataset):
        new = data.summaries(model, needed)
    else:
        columns, new = data.without_weightless_rows().columns.by_name, {}
        for index, feature in enumerate(model.schema):
            if feature.name in columns:
                values = feature.encode(columns[feature.name])
                if index in needed or not np.isnan(values).all():
                    new[index] = summarise_column(feature, values)
    return tuple(new.get(index, old) for index, old in enumerate(model.statistics.columns))
