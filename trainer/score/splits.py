"""Which rows to hold out."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, Columns
from bitao.evaluation.bundles import Truth
from bitao.trainer.select.folds import Fold
from bitao.trainer.tuning.score import ENOUGH_EVENTS, ENOUGH_ROWS, SCORE_FOLDS, TIME_FOLDS


@dataclass(frozen=True)
class Labelled:
    """Rows with their answers, and whatever else is known of each."""

    columns: Columns
    target: Column
    weight: NDArray[np.float64] | None = None
    group: NDArray[np.int64] | None = None
    time: NDArray[np.float64] | None = None
    exposure: NDArray[np.float64] | None = None
    duration: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return self.columns.n_rows

    def __getitem__(self, rows: NDArray[Any]) -> "Labelled":
        _, *others = vars(self).values()
        return Labelled(self.columns.take(rows), *(None if part is None else part[rows] for part in others))  # type: ignore[arg-type]

    @property
    def y(self) -> Any:
        """As an estimator takes it."""
        return self.target if self.duration is None else (self.target, self.duration)


def score_folds(rows: Labelled, strata: NDArray[np.intp], share: float | None, seed: int) -> list[Fold]:
    """One fold that holds out this share; or else as many folds as a steady score needs."""
    n_folds, rarer = 1, len(rows) - np.bincount(strata).max()
    if share is None:
        needed = max(ENOUGH_ROWS / len(rows), ENOUGH_EVENTS / (rarer or math.inf))
        n_folds, share = min(math.ceil(needed * SCORE_FOLDS), SCORE_FOLDS), 1 / SCORE_FOLDS
    rng = np.random.default_rng(seed)
    if rows.time is not None:
        folds = time_folds(rows, TIME_FOLDS, seed) if n_folds > 2 else []
        folds = folds or [_by_time(rows.time, rows.group, 1 - share, 1.0, rng)]
    else:
        turn = _turns(np.arange(len(rows)) if rows.group is None else rows.group, strata, rng)
        # A share is every so-manyth turn, and never the first.
        is_held = np.floor((turn + 1) * share + 1e-9) > np.floor(turn * share + 1e-9)
        is_held = is_held if is_held.any() else turn == 1
        masks = [turn % SCORE_FOLDS == fold for fold in range(n_folds)] if n_folds > 1 else [is_held]
        folds = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    return [fold for fold in folds if len(fold[0]) and len(fold[1])]


def inner_folds(truth: Truth, n_folds: int) -> list[Fold]:
    """The first few of three folds, for a baseline's own choices."""
    group = np.arange(len(truth.y)) if truth.groups is None else truth.groups
    turn = _turns(group, np.unique(truth.y, return_inverse=True)[1], np.random.default_rng(0)) % 3
    folds = [(np.flatnonzero(turn != fold), np.flatnonzero(turn == fold)) for fold in range(n_folds)]
    return [fold for fold in folds if len(fold[0]) and len(fold[1])]


def _turns(group: NDArray[Any], strata: NDArray[np.intp], rng: Any) -> NDArray[np.intp]:
    """Each row's group's place when they are shuffled, and then stood class by class to be dealt round."""
    _, codes, sizes = np.unique(group, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(sizes)), np.bincount(codes, strata) / sizes))
    return np.argsort(order)[codes]


def time_folds(rows: Labelled, n_folds: int, seed: int) -> list[Fold]:
    """Each fold holds out a stretch of the later half of time, and fits on what came before it."""
    assert rows.time is not None
    rng = np.random.default_rng(seed)
    edges = np.linspace(0.5, 1, n_folds + 1)
    folds = [_by_time(rows.time, rows.group, start, stop, rng) for start, stop in pairwise(edges)]
    return [fold for fold in folds if len(fold[0]) and len(fold[1])]


def _by_time(
    time: NDArray[np.float64], group: NDArray[np.int64] | None, start: float, stop: float, rng: Any
) -> Fold:
    """Hold out the stretch between two shares of the rows. Rows of one time stay together."""
    ordered = np.append(np.sort(time), np.inf)
    first, last = ordered[[min(round(start * len(time)), len(time) - 1), round(stop * len(time))]]
    if first == ordered[0]:
        first = ordered[np.searchsorted(ordered, first, side="right")]
    fitted, held = time < first, (time >= first) & (time < last)
    if group is not None:
        late = _group_places(group, time, rng) >= start
        fitted, held = fitted & ~late, held & late
    return np.flatnonzero(fitted), np.flatnonzero(held)


def _group_places(group: NDArray[np.int64], time: NDArray[np.float64], rng: Any) -> NDArray[np.float64]:
    """For each row, the share of rows up to its group's middle; groups stand in order of first appearance."""
    _, codes, sizes = np.unique(group, return_inverse=True, return_counts=True)
    first = np.full(len(sizes), np.inf)
    np.minimum.at(first, codes, time)
    order = np.lexsort((rng.random(len(sizes)), first))
    places = np.empty(len(sizes))
    places[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(group)
    places[order[0]], places[order[-1]] = 0, len(sizes) > 1  # Each side gets a group, however few there are.
    return places[codes]
