"""Whether rows without labels still look like those that a model was trained on."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from bitao.columns import Columns, TextColumn, warn_if_misaligned
from bitao.data.databases.dataset import table_for_model, weight_range
from bitao.data.databases.totals import Number, Table
from bitao.data.dataset import read_counts, read_weights, side_values
from bitao.data.outcome import Reals
from bitao.data.roles import SIZE_ROLES, ColumnChoice
from bitao.errors import BitaoError, DataError, Option
from bitao.evaluation import bands, shifts, unseen
from bitao.evaluation.counts import (
    FIRST,
    MISSING,
    UNSEEN,
    BinCounts,
    count_rows,
    count_table,
    cuts_of,
    in_training,
)
from bitao.evaluation.groups import are_times, grouping, named_groups
from bitao.evaluation.population import training_bands, training_bins
from bitao.evaluation.results import Monitoring
from bitao.evaluation.shifts import SMALL_SHIFT
from bitao.formatting import counted, level_text, number_text, shown_list
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.levels import fold
from bitao.model.statistics import ColumnSummary
from bitao.results.monitoring import Period, Shift, ShiftKind

# Rarer levels are counted as one, which keeps the result short and the test keen.
MOST_LEVELS = 30
_MOST_NAMED = 5


class _Check(NamedTuple):
    """A thing to test. `now` is `[groups, bins]`, and `order` lists the bins that have one."""

    name: str
    kind: ShiftKind
    labels: list[str]
    training: NDArray[Any]
    now: NDArray[Any]
    order: Any = ()
    # The training counts to test against, where those that are shown would flatter.
    expected: NDArray[Any] | None = None


def monitor(
    model: Ensemble,
    X: Any,
    *,
    by: Any = None,
    threshold: float = SMALL_SHIFT,
    sample_weight: Any = None,
    counts: Any = None,
) -> Monitoring:
    """Compare rows with the training rows: in the leaves or bands, and in each feature that is used.

    `by` is a column of `X`, or a value for each row; dates count by month. The result's `drifted` is true
    when some shift is beyond chance, allowing for all that is tested, and has a population stability index
    of at least `threshold`. `sample_weight` and `counts` are as in `evaluate`.
    """
    warn_if_misaligned(X=X, by=by, sample_weight=sample_weight, counts=counts)
    model = ensemble_of(model)
    columns = model.schema.select(X, model.used_indices)
    given = {"weight": sample_weight, "count": counts}
    sides, _ = side_values(model, X, columns.n_rows, given)
    name, periods = (None, None) if by is None else grouping(X, by, columns.n_rows)
    weight = read_weights(sides["weight"], columns.n_rows)
    if sides["count"] is not None:
        columns, periods, weight = _taken(
            read_counts(sides["count"], columns), model, columns, periods, weight
        )
    return monitor_columns(model, columns, name, periods, threshold, weight)


def monitor_columns(
    model: Ensemble,
    columns: Columns,
    by: str | None,
    values: TextColumn | None,
    threshold: float,
    weight: Reals | None = None,
) -> Monitoring:
    """As `monitor`, for rows that have been read. `values` are those of the column `by`."""
    if weight is not None and not weight.all():
        columns, values, weight = _taken(weight > 0, model, columns, values, weight)
    if not columns.n_rows:
        raise DataError("There are no rows to monitor.")
    periods = None if by is None else named_groups(by, values)
    found = count_rows(model, columns, periods, weight)
    return monitor_counts(model, found, by, threshold, unseen.in_rows(model, found, columns, periods))


def monitor_table(
    model: Ensemble,
    table: Table,
    *,
    by: str | None = None,
    threshold: float = SMALL_SHIFT,
    **given: ColumnChoice,
) -> Monitoring:
    """As `monitor`, where the table's database does the counting. `given` names a weight or a count."""
    table, names = table_for_model(model, table, given, SIZE_ROLES)
    weight = None
    if name := names.get("weight"):
        if (found := weight_range(table, name)).unusable:
            raise DataError(
                f"The table has {counted(found.unusable, 'row')} with a missing or negative {name!r}."
            )
        weight = Number(name) / found.most
    cells = count_table(model, table, by, weight)
    return monitor_counts(model, cells, by, threshold, unseen.in_table(model, cells, table, by, weight))


def _taken(rows: NDArray[Any], model: Ensemble, columns: Columns, *sides: Any) -> tuple[Any, ...]:
    used = Columns({name: columns.by_name[name] for name in model.used_features}, columns.n_rows)
    return used.take(rows), *(None if side is None else side[rows] for side in sides)


def monitor_counts(
    model: Ensemble,
    counted: BinCounts,
    by: str | None,
    threshold: float,
    new_levels: unseen.UnseenLevels | None = None,
) -> Monitoring:
    if not isinstance(threshold, Real) or not 0 <= threshold < np.inf:
        raise BitaoError(Option("threshold"), f" must be a number from 0, not {threshold!r}.")
    checks = list(_checks(model, counted))
    is_by_time = by is not None and are_times(by, counted.periods)
    # The groups of a feature were unlike each other in training too, and only their total is stored.
    known = model.used_features if is_by_time else model.feature_names
    are_tested = by is None or fold(by) not in map(fold, known)
    # One period is all rows over again, and no further chance of a false alarm.
    n_tests = len(checks) * (1 + len(counted.periods) if are_tested and len(counted.periods) > 1 else 1)
    predictions, event = model.predictions.prediction[counted.index], model.target.event
    risk = model.risks[counted.index] if model.target.has_risk else None

    def shift_of(check: _Check, groups: slice, is_tested: bool) -> Shift:
        shift = _shift(check, counted.effective(check.now, groups), n_tests, threshold)
        levels = (new_levels or {}).get(check.name, []) if check.kind == "unseen" else []
        names = unseen.commonest_first(levels[groups])
        return structs.replace(
            shift, drifted=is_tested and shift.drifted, levels=tuple(names[:_MOST_NAMED]), n_levels=len(names)
        )

    def period(name: str, groups: slice, is_tested: bool = True) -> Period:
        rows = counted.by_prediction[groups].sum(axis=0)
        found = [shift_of(check, groups, is_tested) for check in checks]
        moved = sorted(
            (shift for shift in found if any(shift.now)),
            key=lambda shift: (not shift.drifted, shift.p_value * n_tests > shifts.FALSE_ALARMS, -shift.psi),
        )
        predicted = None if risk is None else float(rows / rows.sum() @ risk)
        flagged = None if event is None else float(rows @ (predictions == event) / rows.sum())
        return Period(
            name, int(counted.rows[groups].sum()), moved[0].drifted, predicted, flagged, tuple(moved)
        )

    overall = period("all rows", slice(None))
    periods = tuple(
        period(name, slice(index, index + 1), are_tested) for index, name in enumerate(counted.periods)
    )
    drifted, notes = any(one.drifted for one in (overall, *periods)), _notes(model)
    if model.history.training.prior:
        notes += ("The training rows are weighted to the population of the model's prior.",)
    if not are_tested:
        notes += (
            f"Training had the column {by!r}, and its groups already differed from each other. "
            "So the groups are listed here, but only all the rows together are tested for drift.",
        )
    is_risk = event is not None or model.statistics.survival is not None
    about = by, float(threshold), int(model.band_rows.sum()), is_risk
    return Monitoring(model.fingerprint, drifted, *about, overall, periods, notes, is_by_time, are_tested)


def _shift(check: _Check, now: NDArray[Any], n_tests: int, threshold: float) -> Shift:
    expected = check.training if check.expected is None else check.expected
    size, chance = shifts.psi(expected, now), shifts.p_value(expected, now, check.order)
    before, after = (tuple((rows / (rows.sum() or 1)).tolist()) for rows in (check.training, now))
    # The half rows that keep the index finite would make a shift of two equal shares.
    size = 0.0 if np.allclose(before, after, rtol=0, atol=1e-12) else size
    drifted = shifts.is_alarm(size, chance, n_tests, threshold)
    return Shift(check.name, check.kind, size, chance, drifted, tuple(check.labels), before, after)


def _checks(model: Ensemble, counted: BinCounts) -> Iterator[_Check]:
    then, now = training_bands(model), counted.by_band(model)
    kind: ShiftKind = "leaves" if model.is_single_tree else "bands"
    names = [*bands.points_names(model)] or [f"leaf {number}" for number in range(len(then))]
    yield _Check(kind, kind, names, then, now, bands.in_order(model))
    for index, now in counted.by_feature.items():
        feature, then = model.schema[index], training_bins(model, index)
        if feature.levels is None:
            labels = _bin_labels(model.statistics.columns[index])
            if feature.boolean and model.statistics.columns[index].cuts == (1.0,):
                labels = ["false", "true"]
            yield _Check(feature.name, "values", labels, then[FIRST:], now[:, FIRST:], range(len(labels)))
            if index in counted.by_range:
                yield _of_range(feature.name, model.statistics.columns[index], then, counted.by_range[index])
        else:
            yield _of_levels(feature.name, feature.levels, feature.ordered, then[FIRST:], now[:, FIRST:])
            check = _share_of(feature.name, "unseen", ["unseen", "known"], then[UNSEEN:], now[:, UNSEEN:])
            # Levels that training saw once are as common as those that it missed (Good and Turing).
            raw = in_training(model, index)
            once = np.count_nonzero(raw[FIRST:] == 1) * then.sum() / max(raw.sum(), 1)
            yield check._replace(expected=check.training + np.array([once, -once]))
        yield _share_of(feature.name, "gaps", ["missing", "present"], then[MISSING:], now[:, MISSING:])


def _share_of(name: str, kind: ShiftKind, labels: list[str], then: NDArray[Any], now: NDArray[Any]) -> _Check:
    """The first bin against the rest."""
    return _Check(
        name,
        kind,
        labels,
        *(np.stack([rows[..., 0], rows[..., 1:].sum(axis=-1)], -1) for rows in (then, now)),
    )


def _of_range(name: str, summary: ColumnSummary, then: Reals, now: Reals) -> _Check:
    """The outermost bins are open, so values could leave the range and stay in their bin."""
    training = np.array([0.0, then[FIRST:].sum(), 0.0])
    # A new value is the least of all, or the greatest, as often as any one of training's.
    return _Check(
        name, "range", _range_labels(summary), training, now, expected=training + np.array([1, 0, 1])
    )


def _range_labels(summary: Any) -> list[str]:
    low, high = number_text(summary.minimum), number_text(summary.maximum)
    return [f"under {low}", f"{low} to {high}", f"over {high}"]


def _of_levels(
    name: str, levels: tuple[str, ...], ordered: bool, then: NDArray[Any], now: NDArray[Any]
) -> _Check:
    labels = [level_text(level) for level in levels]
    if ordered or len(levels) <= MOST_LEVELS:
        return _Check(name, "values", labels, then, now, range(len(levels)) if ordered else ())
    # By their rows then and now together: those of training alone would be picked by chance.
    commonest = np.argsort(-(then + now.sum(axis=0)), kind="stable")
    kept, rest = commonest[: MOST_LEVELS - 1], commonest[MOST_LEVELS - 1 :]
    then, now = (
        np.concatenate([rows[..., kept], rows[..., rest].sum(-1, keepdims=True)], -1) for rows in (then, now)
    )
    return _Check(
        name, "values", [*(labels[level] for level in kept), f"{len(rest):,} rarer levels"], then, now
    )


def _bin_labels(summary: Any) -> list[str]:
    if not (cuts := cuts_of(summary)):
        return ["any value"]
    if not summary.cuts:
        return _range_labels(summary)[: len(cuts) + 1]
    texts = [number_text(cut) for cut in cuts]
    middle = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return [f"under {texts[0]}", *middle, f"{texts[-1]} or more"]


def _notes(model: Ensemble) -> tuple[str, ...]:
    numbers = [index for index in model.used_indices if model.schema[index].is_numeric]
    bare = [model.schema.names[index] for index in numbers if not model.statistics.columns[index].bin_rows]
    if not bare:
        return ()
    return (
        f"This model does not store how the values of {shown_list(bare)} were spread, so only their missing "
        "values and their range in training are checked. A model that is trained or refitted again "
        "stores it.",
    )
