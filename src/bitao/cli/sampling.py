"""Training on more rows than memory holds: the tests come from a sample, and the leaves from all rows."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bitao.cli.options import StoredTable
from bitao.cli.printing.console import notice, progress
from bitao.data.databases.totals import Encoded, Table, Value
from bitao.data.files import TrainingTable
from bitao.data.files.formats.source import source_name
from bitao.data.files.large import ALL_ROWS, OWN_BYTES, Bounded
from bitao.errors import BitaoError, DataError
from bitao.model.ensemble import Ensemble
from bitao.model.statistics import ColumnSummary, summarise_column
from bitao.trainer.memory import available_bytes
from bitao.trainer.revise.refit import exact_leaves

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?) ?([kmgt])(i?)b?\s*", re.I)


def bytes_of(text: str) -> int:
    found = _SIZE.fullmatch(text)
    if found is None or not float(found[1]):
        raise BitaoError(f"--memory is a size with its unit, such as 2GB or 500MB, not {text!r}.")
    return int(
        min(float(found[1]), 1e9) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2].lower()) + 1)
    )


@contextmanager
def bounded(data: Path | StoredTable, memory: str | None, seed: int) -> Iterator[Bounded]:
    """The rows to train on, open until the last pass over them is done."""
    limit = available_bytes() + OWN_BYTES
    if memory is not None and (limit := min(limit, bytes_of(memory))) < OWN_BYTES:
        notice(f"The program itself takes up to {OWN_BYTES // 10**6} MB, so --memory bounds only the rows.")
    with ExitStack() as stack:
        if isinstance(data, StoredTable):
            yield Bounded(stack.enter_context(data.opened()), str(data), limit, seed, stack, notice)
        else:
            yield Bounded(data, source_name(data), limit, seed, stack, notice)


def on_all_rows(model: Ensemble, table: TrainingTable) -> Any:
    """The model with the counts and answers of the whole table, if it was fitted on a sample of that."""
    from bitao.compiler.engines.table import open_table

    if (sample := table.sample) is None:
        return model
    notice(f"Counting all {sample.n_all:,} rows in the model's leaves.")
    is_stored = hasattr(sample.all_rows, "totals")
    with (
        progress("Counting"),
        nullcontext(sample.all_rows) if is_stored else open_table(sample.all_rows, [ALL_ROWS]) as rows,
    ):
        model = exact_leaves(model, rows, _summaries(model, table, rows), **sample.roles)
    training = model.provenance["training"] | {"sampled_rows": table.columns.n_rows}
    return replace(model, provenance=model.provenance | {"training": training})


def _summaries(model: Ensemble, table: TrainingTable, rows: Table) -> tuple[ColumnSummary, ...]:
    """Gaps, ranges and the counts of levels are those of all rows. Spreads and bins are the sample's."""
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
