"""Training on a file or a database's table, of any size. `bitao train` and `bitao path` are these calls."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

from bitao.compiler.engines.table import open_table
from bitao.data.counts import ask_if_counts
from bitao.data.databases.counted import CountedTable
from bitao.data.databases.totals import Table
from bitao.data.dataset import Dataset
from bitao.data.files import ReadOptions, TypedTable, read_for_model, read_training
from bitao.data.files.formats.source import source_name
from bitao.data.files.large import OWN_BYTES, Bounded, bytes_of
from bitao.data.files.typing.advice import date_notices, loss_notices, time_notices
from bitao.data.files.typing.labels import Task
from bitao.data.files.typing.leaks import leak_notices
from bitao.data.missing_codes import declared_codes, holds_declared
from bitao.data.roles import ColumnChoice
from bitao.errors import BitaoError, BitaoWarning, DataError, Message, Option
from bitao.model.ensemble import Ensemble
from bitao.trainer.base import require_estimator
from bitao.trainer.context import Progress
from bitao.trainer.memory import available_bytes
from bitao.trainer.results import PathStep, RegularisationPath
from bitao.trainer.sampled import on_all_rows, with_sample_limits
from bitao.trainer.score.heldout import HeldOutScore, HeldOutScorer

_IN_TEST = ("In the ", Option("test"), " file: ")
_ON_A_SAMPLE = "The score is on the weighted sample, of models whose leaves came from the sample too."


@contextmanager
def open_data(
    source: Any,
    target: str,
    *,
    table: str | None = None,
    task: Task | None = None,
    weight: str | None = None,
    count: ColumnChoice = None,
    group: str | None = None,
    time: str | None = None,
    exposure: str | None = None,
    duration: str | None = None,
    drop: Collection[str] = (),
    use: Collection[str] = (),
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    missing: Mapping[str, Sequence[Any]] | None = None,
    memory: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> Iterator[TypedTable]:
    """Read and type a file, or the `table` of the database whose URL is `source`, for `train`.

    The arguments are the flags of `bitao train`; `reading` takes those such as `sheet` and `encoding`. If the
    rows do not fit in `memory`, a sample is drawn with this `seed`. The source stays open within the `with`
    block, for a last pass over all of them.
    """
    limit = _memory_limit(memory)
    with ExitStack() as stack:
        if table is None:
            bounded = Bounded(source, source_name(source), limit, seed, stack)
        else:
            stored: Table = stack.enter_context(open_table(source, table))
            stored = CountedTable(stored, count) if count else stored
            bounded = Bounded(stored, f"the table {table}", limit, seed, stack)
        typed = read_training(
            bounded,
            target,
            ReadOptions(**reading),
            task=task or (None if duration is None else "classification"),
            drop=drop,
            use=use,
            categorical=categorical,
            numeric=numeric,
            missing={name: list(map(str, codes)) for name, codes in (missing or {}).items()},
            weight=weight,
            count=count if count and table is None else None,
            group=group,
            time=time,
            exposure=exposure,
            duration=duration,
        )
        if count and table is not None:
            typed = replace(typed, side_names=typed.side_names | {"count": count})
        elif weight is not None and count is None and typed.sample is None:
            features = list(typed.columns.by_name.values())
            labels = [typed.target, *([typed.sides["duration"]] if duration else [])]
            ask_if_counts(typed.sides["weight"], features, labels, typed.side_names["weight"])
        doubts = leak_notices(typed) + time_notices(typed)
        _warn([*typed.notices, *date_notices(typed), *doubts])
        # The model keeps what was found, for readers who have neither flags nor arguments.
        yield replace(typed, doubts=[str(doubt.parts[0]).strip() for doubt in doubts])


def train(
    estimator: Any,
    data: TypedTable,
    *,
    test: str | Path | None = None,
    holdout: float | None = None,
    refit: bool = True,
    baselines: bool = True,
    progress: Progress | None = None,
) -> HeldOutScore:
    """Fit a copy of the estimator to what `open_data` read, and say how that model will do on other rows.

    The score is on the file `test`, or else as in `held_out_score`. After a sample, the splits come from
    the sample, and the leaves and their counts from all rows.
    """
    if test is not None and holdout:
        raise BitaoError(
            Option("test"), " gives the rows to score on, so ", Option("holdout"), " is not needed. Pass one."
        )
    scorer = HeldOutScorer(*_prepared(estimator, data), baselines, progress, data.doubts)
    if test is not None:
        model = on_all_rows(scorer.fit(scorer.data), estimator, data, progress)
        return scorer.on_test(model, _test_rows(test, model, data), source_name(test))
    if data.sample is not None:
        scorer = replace(scorer, notes=[*scorer.notes, _ON_A_SAMPLE])
    score = scorer.on_held_out(holdout, refit)
    return replace(
        score, model=on_all_rows(score.model, estimator, data, progress, refit=refit or holdout == 0)
    )


def train_path(estimator: Any, data: TypedTable, *, progress: Progress | None = None) -> RegularisationPath:
    """As the estimator's `path`, for what `open_data` read. Take a step's `model` within the `with` block."""
    prepared, dataset = _prepared(estimator, data)

    def on_whole_table(step: PathStep) -> PathStep:
        return replace(step, _build=lambda: on_all_rows(step.model, estimator, data, progress))

    return RegularisationPath(list(map(on_whole_table, prepared.path_of_dataset(dataset, progress))))


def _prepared(estimator: Any, data: TypedTable) -> tuple[Any, Dataset]:
    """A copy of the estimator that knows how the source spells a missing value; and its rows."""
    require_estimator(estimator)
    estimator, missing = clone(estimator), dict(estimator.missing_values or {})
    if holds_declared(data.target, declared_codes(missing, data.target_name)).any():
        raise DataError(
            "The target holds a code of ",
            Option("missing_values"),
            ". Give it to open_data as ",
            Option("missing"),
            ", which leaves those rows out.",
        )
    for name, codes in data.missing_values.items():
        own = missing.get(name, [])
        missing[name] = list(dict.fromkeys([*(own if isinstance(own, list | tuple) else [own]), *codes]))
    dataset = data.dataset(estimator.blank_outcome())
    if estimator.get_params().get("loss") == "auto":
        _warn(loss_notices(data))
    estimator.set_params(missing_values=missing or None)
    return estimator if data.sample is None else with_sample_limits(estimator, dataset, data.sample), dataset


def _test_rows(test: str | Path, model: Ensemble, data: TypedTable) -> Dataset:
    names: dict[str, Any] = {role: data.side_names.get(role) for role in ("weight", "group")}
    reading = replace(data.options, skip_rows=())
    try:
        rows = read_for_model(test, model, reading, labelled=True, all_features=True, **names)
    except DataError as mistake:
        raise DataError(*_IN_TEST, *mistake.parts) from None
    _warn(rows.notices, *_IN_TEST)
    assert rows.dataset is not None
    return rows.dataset


def _memory_limit(memory: str | None) -> int:
    limit = available_bytes() + OWN_BYTES
    if memory is not None and (limit := min(limit, bytes_of(memory))) < OWN_BYTES:
        own = f"The program itself takes up to {OWN_BYTES // 10**6} MB, so "
        _warn([Message(own, Option("memory"), " bounds only the rows.")])
    return limit


def _warn(notices: Iterable[str | Message], *opening: str | Option) -> None:
    for notice in notices:
        parts = notice.parts if isinstance(notice, Message) else [notice]
        warnings.warn(BitaoWarning(*opening, *parts), stacklevel=4)
