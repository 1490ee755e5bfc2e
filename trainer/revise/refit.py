"""New leaves from new rows, under the same splits."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.dataset import LabelledRows, TableDataset
from bitao.data.databases.totals import Table
from bitao.data.dataset import Dataset
from bitao.errors import BitaoError, BitaoWarning, DataError
from bitao.faces import face_of
from bitao.formatting import counted, level_text, listed, number_text, percent_text
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.statistics import ColumnSummary
from bitao.model.target import Target
from bitao.trainer.revise.leaves import MOST_LISTED, renewed
from bitao.trainer.revise.priors import Prior
from bitao.trainer.revise.revision import Revision, revision
from bitao.trainer.revise.totals import LeafTotals, column_summaries, leaf_totals


def refit(
    model: Ensemble,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    exposure: Any = None,
    prior: Prior | None = None,
    cutoff: float | None = None,
) -> Revision:
    """Renew every leaf, or a scorecard's points, from these rows. Splits, constraints and cut-off stay.

    `prior` corrects a case-control sample: it is the event's share of the population, or a mapping from
    classes to their shares. It takes the place of the model's class weights. `cutoff` sets a new cut-off.
    """
    model = ensemble_of(model)
    data = Dataset.for_model(model, X, y, sample_weight=sample_weight, exposure=exposure, all_features=True)
    return refit_dataset(model, data, prior=prior, cutoff=cutoff)


def refit_dataset(
    model: Ensemble, data: LabelledRows, *, prior: Prior | None = None, cutoff: float | None = None
) -> Revision:
    """As `refit`, for rows in memory or in a database."""
    target, totals = _with_cutoff(model.target, cutoff), leaf_totals(model, data, prior)
    if absent := totals.absent_classes:
        if len(absent) == len(target.class_texts) - 1:
            raise DataError(f"The rows are all of one class, and none is {absent[0]!r}.")
        names = listed(map(level_text, absent), MOST_LISTED)
        warnings.warn(
            f"No row is of {names}, which the new model never predicts.", BitaoWarning, stacklevel=3
        )
    if prior is None and model.history.training.prior:
        message = (
            "The model was corrected for a prior. This refit is not, so its rates are those of these rows."
        )
        warnings.warn(message, BitaoWarning, stacklevel=3)
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # The totals have said it all.
        columns = column_summaries(model, data, model.used_indices)
    new, notes = renewed(totals, target, columns)
    # A smooth model drew more from these same rows than totals can.
    is_kept = prior is None and "denoising" in model.provenance.get("training", {}) and _same_rows(model, new)
    if is_kept:
        new = model.with_cutoff(target.cutoff)
        notes = ["They are the rows that it was trained on, so its predictions stay."]
    return revision("refit", data, totals, new, _changes(totals, cutoff) + notes, is_kept)


def exact_leaves(
    model: Ensemble, table: Table, columns: tuple[ColumnSummary, ...] | None = None, **names: str | None
) -> Ensemble:
    """A model whose splits were found on a sample of the table, with the counts and leaves of all of it.

    That takes one pass, and two more unless the features' `columns` are given. Medians stay the sample's.
    """
    data = TableDataset.for_model(model, table, **names)
    totals = leaf_totals(model, data)
    columns = columns or column_summaries(model, data, model.used_indices)
    if model.history.training.loss == "absolute":
        statistics = totals.counted.statistics(columns, model.tree, model.target, totals.leaves[:, 0])
        new = replace(model, statistics=statistics)
    else:
        new, _ = renewed(totals, model.target, columns)
    return face_of(
        new.with_provenance(training=model.provenance.get("training", {}) | {"rows": totals.n_rows})
    )


def _changes(totals: LeafTotals, cutoff: float | None) -> list[str]:
    model = totals.parent
    what = counted(model.tree.n_leaves, "leaf") if model.is_single_tree else "the points"
    changes = [f"Renewed {what} from {counted(totals.n_rows, 'row')}."]
    if totals.prior is not None:
        shares = zip(model.target.class_texts, totals.prior.tolist(), strict=True)
        population = listed(
            (f"{percent_text(share)} {level_text(name)}" for name, share in shares), MOST_LISTED
        )
        changes.append(f"Corrected the probabilities to a population of {population}.")
    if cutoff is not None:
        changes.append(f"Set the cut-off to {number_text(cutoff)}.")
    return changes


def _same_rows(old: Ensemble, new: Ensemble) -> bool:
    def counts(model: Ensemble) -> NDArray[np.float64]:
        parts: list[Any] = [[]]
        for own in model.tree_statistics:
            parts += [own.rows, own.weight, own.mean if own.class_rows is None else own.class_rows]
            parts += [] if own.survival is None else own.survival.at_horizon
        return np.concatenate([np.ravel(part) for part in parts])

    return bool(old.trees) and np.allclose(counts(old), counts(new), rtol=1e-9, atol=0)


def _with_cutoff(target: Target, cutoff: float | None) -> Target:
    if cutoff is None:
        return target
    if target.event is None:
        raise BitaoError("A cut-off needs a model of two classes.")
    if not isinstance(cutoff, Real) or not 0 <= cutoff <= 1:
        raise BitaoError(f"The cut-off is a probability from 0 to 1, not {cutoff!r}.")
    return replace(target, cutoff=float(cutoff))
