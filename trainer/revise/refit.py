"""New leaves from new rows, under the same tests."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.totals import Table
from bitao.errors import BitaoError, DataError
from bitao.formatting import counted, level_text, number_text, percent_text
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.statistics import ColumnSummary
from bitao.model.target import Target
from bitao.trainer.revise.database import TableRows
from bitao.trainer.revise.evidence import Evidence, Prior, Source
from bitao.trainer.revise.labelled import LabelledRows
from bitao.trainer.revise.leaves import renewed_scorecard, renewed_tree
from bitao.trainer.revise.revision import Revision, listed, revision, warn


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
    """Renew every leaf, or a scorecard's points, from these rows. Tests, constraints and cut-off stay.

    `prior` corrects a case-control sample: it is the event's share of the population, or a mapping from
    classes to their shares. It takes the place of the model's class weights. `cutoff` sets a new cut-off.
    """
    model = ensemble_of(model)
    return _refit(
        model, LabelledRows(model, X, y, sample_weight, exposure, {*model.used_indices}), prior, cutoff
    )


def refit_table(
    model: Ensemble,
    table: Table,
    *,
    prior: Prior | None = None,
    cutoff: float | None = None,
    **names: str | None,
) -> Revision:
    """As `refit`, from a database's totals. `names` are the columns, as in `TableRows`."""
    return _refit(model, TableRows.of(model, table, **names), prior, cutoff)


def exact_leaves(
    model: Ensemble, table: Table, columns: tuple[ColumnSummary, ...] | None = None, **names: str | None
) -> Ensemble:
    """A model whose tests were found on a sample of the table, with the counts and answers of all of it.

    That takes one pass, and two more unless the features' `columns` are given. Medians stay the sample's.
    """
    source = TableRows.of(model, table, **names)
    evidence = Evidence(model, source, model.trees, None)
    columns = columns or source.columns(model.used_indices)
    new: Any
    if model.is_single_tree and model.history.training.loss == "absolute":
        statistics = evidence.counted.statistics(
            columns, model.tree, model.target, evidence.cells.leaves[:, 0]
        )
        new = replace(model, statistics=statistics)
    else:
        new, _ = _renewed(evidence, model.target, columns)
    training = model.provenance.get("training", {}) | {"rows": evidence.n_rows}
    return replace(new, provenance=model.provenance | {"training": training})


def _renewed(
    evidence: Evidence, target: Target, columns: tuple[ColumnSummary, ...]
) -> tuple[Ensemble, list[str]]:
    if evidence.model.is_single_tree:
        return renewed_tree(evidence, evidence.model.tree, target, columns)
    return renewed_scorecard(evidence, target, columns)


def _refit(model: Ensemble, source: Source, prior: Prior | None, cutoff: float | None) -> Revision:
    target = _with_cutoff(model.target, cutoff)
    evidence = Evidence(model, source, model.trees, prior)
    if absent := evidence.absent_classes:
        if len(absent) == len(target.class_texts) - 1:
            raise DataError(f"The rows are all of one class, and none is {absent[0]!r}.")
        warn(f"No row is of {listed(map(level_text, absent))}, which the new model never predicts.")
    if prior is None and model.history.training.prior:
        warn("The model was corrected for a prior. This refit is not, so its rates are those of these rows.")
    what = counted(model.tree.n_leaves, "leaf") if model.is_single_tree else "the points"
    changes = [f"Renewed {what} from {counted(evidence.n_rows, 'row')}."]
    if evidence.prior is not None:
        shares = zip(target.class_texts, evidence.prior.tolist(), strict=True)
        population = listed(f"{percent_text(share)} {level_text(name)}" for name, share in shares)
        changes.append(f"Corrected the probabilities to a population of {population}.")
    if cutoff is not None:
        changes.append(f"Set the cut-off to {number_text(cutoff)}.")
    new, notes = _renewed(evidence, target, source.columns(model.used_indices))
    # A smooth model drew more from these same rows than totals can.
    is_kept = prior is None and "denoising" in model.provenance.get("training", {}) and _same_rows(model, new)
    if is_kept:
        new, notes = (
            _with_target(model, target),
            ["They are the rows that it was trained on, so its answers stay."],
        )
    leaves = evidence.cells.leaves[:, 0] if model.is_single_tree else evidence.cells.leaves
    was, now = (one.predictions.prediction[one.prediction_index(leaves)] for one in (model, new))
    return revision("refit", evidence, new, was, now, changes + notes, is_kept)


def _same_rows(old: Ensemble, new: Ensemble) -> bool:
    def counts(model: Ensemble) -> NDArray[np.float64]:
        parts: list[Any] = [[]]
        for own in model.tree_statistics:
            parts += [own.rows, own.weight, own.mean if own.class_rows is None else own.class_rows]
            parts += [] if own.survival is None else own.survival.at_horizon
        return np.concatenate([np.ravel(part) for part in parts])

    return bool(old.trees) and np.allclose(counts(old), counts(new), rtol=1e-9, atol=0)


def _with_target(model: Any, target: Target) -> Ensemble:
    return model.with_cutoff(target.cutoff)


def _with_cutoff(target: Target, cutoff: float | None) -> Target:
    if cutoff is None:
        return target
    if target.event is None:
        raise BitaoError("A cut-off needs a model of two classes.")
    if not isinstance(cutoff, Real) or not 0 <= cutoff <= 1:
        raise BitaoError(f"The cut-off is a probability from 0 to 1, not {cutoff!r}.")
    return replace(target, cutoff=float(cutoff))
