"""Training on more rows than memory holds: the splits come from a sample, and the leaves from all rows."""

import math
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from bitao.compiler.engines.table import open_table
from bitao.data.databases.counted import CountedTable
from bitao.data.databases.totals import Encoded, Table, Value
from bitao.data.files import TypedTable
from bitao.data.files.large import ALL_ROWS
from bitao.errors import DataError
from bitao.model.ensemble import Ensemble
from bitao.model.statistics import ColumnSummary, summarise_column
from bitao.trainer.context import Progress
from bitao.trainer.revise.refit import exact_leaves


def on_all_rows(model: Any, table: TypedTable, progress: Progress | None = None) -> Any:
    """The model with the counts and predictions of the whole table, if it was fitted on a sample of that."""
    if (sample := table.sample) is None:
        return model
    if progress is not None:
        progress(f"Counting all {sample.n_all:,} rows in the model's leaves", 0, 1)
    is_stored = hasattr(sample.all_rows, "totals")
    with nullcontext(sample.all_rows) if is_stored else open_table(sample.all_rows, [ALL_ROWS]) as rows:
        written = CountedTable(rows, sample.roles["count"]) if "count" in sample.roles else rows
        model = exact_leaves(model, rows, _summaries(model, table, written), **sample.roles)
    return model.with_provenance(
        training=model.provenance["training"] | {"sampled_rows": table.columns.n_rows}
    )


def _summaries(model: Ensemble, table: TypedTable, rows: Table) -> tuple[ColumnSummary, ...]:
    """Counts and ranges are those of all rows. Spreads and bins are the sample's."""
    assert table.sample is not None
    ranges = {
        feature.name: Encoded(index) for index, feature in enumerate(model.schema) if feature.is_numeric
    }
    (whole,) = rows.totals(
        model, [], sums={name: term * 0.0 + 1.0 for name, term in ranges.items()}, ranges=ranges
    )
    # Rare events were drawn too often, and are thinned again at even steps.
    repeats = table.sample.repeats
    even = np.flatnonzero(np.diff(np.cumsum(repeats) // repeats.max(), prepend=0))
    summaries = []
    for feature in model.schema:
        if feature.levels is not None:
            (cells,) = rows.totals(None, [Value(feature.name)])
            codes = feature.encode(cells.keys[0])
            counts = np.bincount(
                codes[codes >= 0].astype(np.intp), cells.rows[codes >= 0], len(feature.levels)
            )
            summaries.append(
                ColumnSummary(int(cells.rows[np.isnan(codes)].sum()), level_rows=tuple(map(int, counts)))
            )
            continue
        least, most, present = (
            float(part[feature.name][0]) for part in (whole.least, whole.most, whole.sums)
        )
        if math.isinf(least) or math.isinf(most):
            raise DataError(f"Column {feature.name!r} holds infinity, which is not a usable value.")
        summary = summarise_column(feature, feature.encode(table.columns.by_name[feature.name][even]))
        if present > 0:
            missing = int(whole.rows[0] - present)
            summary = replace(summary, missing=missing, minimum=least, maximum=most, std=summary.std or 0.0)
        summaries.append(summary if present > 0 else ColumnSummary(int(whole.rows[0])))
    return tuple(summaries)
