"""Which rows each fold trains on and holds out: to choose a size, to score, and to tune a baseline."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from bitao.data.dataset import Dataset
from bitao.errors import BitaoError, DataError, Option
from bitao.model.schema import as_text_column
from bitao.trainer.prepare.rows import EncodedData
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.tuning.score import ENOUGH_EVENTS, ENOUGH_ROWS, SCORE_FOLDS, TIME_FOLDS
from bitao.trainer.tuning.select import ALL_FOLDS_UP_TO, AMPLE_ROWS, N_FOLDS, ONE_FOLD_ROWS, TWO_FOLDS_UP_TO

Fold = tuple[NDArray[np.integer], NDArray[np.integer]]
Groups = NDArray[np.intp] | None


def group_numbers(groups: Any) -> NDArray[np.intp]:
    if ((codes := as_text_column(np.asarray(groups)).codes) < 0).any():
        raise BitaoError(f"Row {codes.argmin() + 1} has no group.")
    return codes.astype(np.intp)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def keeping_to_time(cv: Any, data: Dataset, random_state: Any) -> Any:
    """A number of folds becomes folds that hold out later rows, if the rows have times."""
    if data.time is None or not isinstance(cv, int | np.integer | None):
        return cv
    if not (folds := _time_folds(data.time, data.groups, int(cv or TIME_FOLDS), seed_of(random_state))):
        raise DataError(Option("time"), " has too few different times to hold the later ones out.")
    return folds


def make_folds(cv: Any, given: EncodedData, groups: Any, settings: Settings, wants_all: bool) -> list[Fold]:
    """By default five shuffled, stratified folds; of a big table only the first few are run."""
    is_classifier = settings.n_classes > 0
    if cv is not None and not isinstance(cv, int | np.integer):
        splits = check_cv(cv, given.labels, classifier=is_classifier).split(
            given.encoded, given.labels, groups
        )
        folds = [(np.asarray(training), np.asarray(held_out)) for training, held_out in splits]
    else:
        n_folds = int(cv or N_FOLDS)
        n_run = n_folds if cv else _folds_needed(given, settings, wants_all)
        fold_of = _deal(given, groups, n_folds, is_classifier, settings.seed)
        folds = _holding_out(fold_of == fold for fold in range(n_run))
    folds = [fold for fold in folds if all(given.weight[part].any() for part in fold)]
    if not folds and not isinstance(cv, int | np.integer | None):
        raise BitaoError(
            Option("cv"), " gave no split with rows on both sides. A generator of splits works only once."
        )
    return folds


def score_folds(data: Dataset, share: float | None, seed: int) -> list[Fold]:
    """One fold that holds out this share; or else as many folds as a steady score needs."""
    strata = data.outcome.strata
    n_folds, rarer = 1, len(data) - np.bincount(strata).max()
    if share is None:
        needed = max(ENOUGH_ROWS / len(data), ENOUGH_EVENTS / (rarer or math.inf))
        n_folds, share = min(math.ceil(needed * SCORE_FOLDS), SCORE_FOLDS), 1 / SCORE_FOLDS
    rng = np.random.default_rng(seed)
    if data.time is not None:
        folds = _time_folds(data.time, data.groups, TIME_FOLDS, seed) if n_folds > 2 else []
        return folds or _two_sided([_by_time(data.time, data.groups, 1 - share, 1.0, rng)])
    turn = _turns(data.groups, strata, rng)
    if n_folds > 1:
        return _holding_out(turn % SCORE_FOLDS == fold for fold in range(n_folds))
    # A share is every so-manyth turn, and never the first.
    is_held = np.floor((turn + 1) * share + 1e-9) > np.floor(turn * share + 1e-9)
    return _holding_out([is_held if is_held.any() else turn == 1])


def baseline_folds(data: Dataset, n_folds: int) -> list[Fold]:
    """The first few of three folds, for a baseline's own choices."""
    turn = _turns(data.groups, np.unique(data.outcome.y, return_inverse=True)[1], np.random.default_rng(0))
    return _holding_out(turn % 3 == fold for fold in range(n_folds))


def _holding_out(masks: Iterable[NDArray[np.bool_]]) -> list[Fold]:
    return _two_sided(
        (np.flatnonzero(~mask).astype(np.int32), np.flatnonzero(mask).astype(np.int32)) for mask in masks
    )


def _two_sided(folds: Iterable[Fold]) -> list[Fold]:
    return [fold for fold in folds if len(fold[0]) and len(fold[1])]


def _folds_needed(given: EncodedData, settings: Settings, wants_all: bool) -> int:
    """Enough for a choice of size, unless all are wanted and the table is not too large for that."""
    n_rows = len(given.labels)
    if n_rows > TWO_FOLDS_UP_TO:
        return 1
    if n_rows > ALL_FOLDS_UP_TO:
        return 2
    worth = given.worth(settings.n_classes)
    if wants_all or worth < AMPLE_ROWS:
        return N_FOLDS
    return 2 if worth < ONE_FOLD_ROWS else 1


def _deal(
    given: EncodedData, groups: Groups, n_folds: int, is_classifier: bool, seed: int
) -> NDArray[np.int32]:
    """Deal rows or groups round like cards, class by class, in an order that is not the file's."""
    rows = np.flatnonzero(given.weight)
    if given.place is not None:
        rows = rows[np.argsort(given.place[rows], kind="stable")]
    cards, card_of, sizes = rows, np.arange(len(rows)), np.ones(len(rows), np.intp)
    if groups is not None:
        _, first, card_of, sizes = np.unique(
            groups[rows], return_index=True, return_inverse=True, return_counts=True
        )
        if len(cards := rows[first]) < 2:
            raise BitaoError("All rows are in one group, so none can be held out.")
    shuffled = np.argsort(np.random.default_rng(seed).permutation(len(cards)))
    classes = given.labels[cards] if is_classifier else np.zeros(len(cards))
    fold_of = np.full(len(given.labels), -1, np.int32)
    fold_of[rows] = _ranks(classes, -sizes, shuffled)[card_of] % n_folds
    return fold_of


def _turns(groups: Groups, strata: NDArray[np.intp], rng: Any) -> NDArray[np.intp]:
    """Each row's group's turn to be dealt, class by class.

    Unlike in `_deal`, large groups do not go first: a score's folds would then be the same for every seed.
    """
    groups = np.arange(len(strata)) if groups is None else groups
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return _ranks(np.bincount(codes, strata) / sizes, rng.random(len(sizes)))[codes]


def _ranks(*keys: NDArray[Any]) -> NDArray[np.intp]:
    """Each item's place in the order of the first key, with ties settled by the next."""
    return np.argsort(np.lexsort(keys[::-1]))


def _time_folds(time: NDArray[np.float64], groups: Groups, n_folds: int, seed: int) -> list[Fold]:
    """Each fold holds out a stretch of the later half of time, and fits on what came before it."""
    rng, edges = np.random.default_rng(seed), np.linspace(0.5, 1, n_folds + 1)
    return _two_sided(_by_time(time, groups, start, stop, rng) for start, stop in pairwise(edges))


def _by_time(time: NDArray[np.float64], group: Groups, start: float, stop: float, rng: Any) -> Fold:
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


def _group_places(group: NDArray[np.intp], time: NDArray[np.float64], rng: Any) -> NDArray[np.float64]:
    """For each row, the share of rows up to its group's middle; groups stand in order of first appearance."""
    _, codes, sizes = np.unique(group, return_inverse=True, return_counts=True)
    first = np.full(len(sizes), np.inf)
    np.minimum.at(first, codes, time)
    order = np.lexsort((rng.random(len(sizes)), first))
    places = np.empty(len(sizes))
    places[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(group)
    places[order[0]], places[order[-1]] = 0, len(sizes) > 1  # Each side gets a group, however few there are.
    return places[codes]
