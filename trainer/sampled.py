"""Training on more rows than memory holds: the splits come from a sample, and all else from all rows."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from bitao.compiler.engines.table import open_table
from bitao.data.databases.dataset import TableDataset
from bitao.data.databases.totals import LeafNumber
from bitao.data.dataset import Dataset
from bitao.data.files import TypedTable
from bitao.data.files.large import ALL_ROWS, DrawnSample
from bitao.errors import BitaoWarning
from bitao.evaluation.population import with_weighted_rows
from bitao.faces import face_of
from bitao.model.bins import binned
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.statistics import ColumnSummary
from bitao.trainer.context import Progress
from bitao.trainer.revise.leaves import needs_rows, recounted, renewed
from bitao.trainer.revise.totals import LeafTotals, column_summaries, leaf_totals
from bitao.trainer.select.cutoff import cutoff_catching


def with_sample_limits(estimator: Any, data: Dataset, sample: DrawnSample) -> Any:
    """The estimator for the sample, whose leaves will hold its `min_samples_leaf` rows of the whole table.

    Sampled rows stand for unequal numbers of rows, so the limit is raised until a trial model meets it.
    """
    if (limit := estimator.min_samples_leaf) == 1:
        return estimator
    # The model that is tried must be the one that is made later.
    seed = np.random.randint(2**31) if estimator.random_state is None else estimator.random_state
    least = max(math.ceil(limit / sample.stands_for.max()), 2)
    while least < limit:
        scaled = clone(estimator).set_params(min_samples_leaf=least, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):
            model = clone(scaled).fit_dataset(data).model_
            with _all_rows(model, sample) as rows:
                found = rows.grouped(model, *([LeafNumber(tree)] for tree in range(len(model.trees))))
        sizes = (np.bincount(cells.keys[0].astype(np.intp), cells.rows) for cells in found)
        if (smallest := min((own[own > 0].min() for own in sizes), default=limit)) >= limit:
            return scaled
        least = math.ceil(least * max(limit / smallest, 1.2))
    return estimator


def on_all_rows(
    model: Any, estimator: Any, table: TypedTable, progress: Progress | None = None, *, refit: bool = True
) -> Any:
    """A model of the table's sample with the counts of all its rows, and with `refit` their predictions too.

    `estimator` is the user's, before `with_sample_limits`.
    """
    if (sample := table.sample) is None:
        return model
    if progress is not None:
        progress(f"Counting all {sample.n_all:,} rows in the model's leaves", 0, 1)
    with _all_rows(model, sample) as rows:
        totals = leaf_totals(model, rows)
        columns = column_summaries(_with_even_bins(model, table, sample), rows, range(len(model.schema)))
        if not refit or needs_rows(totals, columns):
            new = recounted(totals, columns)
        else:
            new, _ = renewed(totals, model.target, columns)
            if (sensitivity := model.history.arguments.get("min_sensitivity")) is not None:
                new = _catching_as_many(model, new, totals, sensitivity)
        new = with_weighted_rows(new, rows)
    limits = {} if estimator.min_samples_leaf == 1 else {"least_leaf": estimator.min_samples_leaf}
    new = replace(new, schema=_noting_unlisted_levels(new, columns, totals.n_rows)).with_provenance(
        training=new.provenance["training"]
        | {"rows": totals.n_rows, "sampled_rows": table.columns.n_rows}
        | limits,
        arguments=new.provenance["arguments"] | {"min_samples_leaf": estimator.min_samples_leaf},
    )
    return face_of(new)


@contextmanager
def _all_rows(model: Ensemble, sample: DrawnSample) -> Iterator[TableDataset]:
    is_stored = hasattr(sample.all_rows, "totals")
    with nullcontext(sample.all_rows) if is_stored else open_table(sample.all_rows, [ALL_ROWS]) as table:
        roles: dict[str, Any] = {
            "count": False,
            **sample.roles,
        }  # A database's counts are written out already.
        yield TableDataset.for_model(model, table, **roles)


def _with_even_bins(model: Ensemble, table: TypedTable, sample: DrawnSample) -> Ensemble:
    """Rare events were drawn too often. Thinned again at even steps, the sample gives the table's tenths."""
    even = np.flatnonzero(np.diff(np.cumsum(sample.repeats) // sample.repeats.max(), prepend=0))
    columns = list(model.statistics.columns)
    for index, feature in enumerate(model.schema):
        if feature.is_numeric:
            values = feature.encode(table.columns.by_name[feature.name][even])
            cuts, bin_rows = binned(values[~np.isnan(values)])
            columns[index] = replace(columns[index], cuts=cuts, bin_rows=bin_rows)
    return replace(model, statistics=replace(model.statistics, columns=tuple(columns)))


def _catching_as_many(old: Ensemble, new: Ensemble, totals: LeafTotals, sensitivity: float) -> Ensemble:
    """The cut-off lay just under some risk of the sample's, which all rows may have moved across it."""
    events = totals.counted.weight * (totals.counted.classes == old.target.event)
    is_flagged = old.predictions.prediction[totals.parent_index] == old.target.event
    share = max(events[is_flagged].sum() / events.sum(), sensitivity)
    value = cutoff_catching(new.risks[new.prediction_index(totals.leaves)], events, share)
    training = new.provenance["training"]
    return new.with_cutoff(value).with_provenance(
        training=training | {"cutoff": training["cutoff"] | {"value": value}}
    )


def _noting_unlisted_levels(model: Ensemble, columns: tuple[ColumnSummary, ...], n_rows: int) -> Schema:
    """The table has rare levels that the sample lacked."""
    return Schema(
        tuple(
            replace(feature, partial=True)
            if feature.levels and not feature.ordered and summary.missing + sum(summary.level_rows) < n_rows
            else feature
            for feature, summary in zip(model.schema, columns, strict=True)
        )
    )
