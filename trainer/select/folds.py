"""Which rows each fold trains on and holds out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from bitao.errors import BitaoError, Option
from bitao.model.schema import as_text_column
from bitao.trainer.prepare.rows import TrainingSet
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.tuning.select import ALL_FOLDS_UP_TO, AMPLE_ROWS, N_FOLDS, TWO_FOLDS_UP_TO
from bitao.trainer.tuning.teach import SYNTHETIC_PER_ROW

Fold = tuple[NDArray[np.integer], NDArray[np.integer]]
Groups = NDArray[np.intp] | None


def group_numbers(groups: Any, n_rows: int) -> Groups:
    if groups is None:
        return None
    if len(groups) != n_rows:
        raise BitaoError(Option("groups"), f" has {len(groups):,} entries for {n_rows:,} rows.")
    if ((codes := as_text_column(np.asarray(groups)).codes) < 0).any():
        raise BitaoError(f"Row {codes.argmin() + 1} has no group.")
    return codes.astype(np.intp)


def make_folds(cv: Any, given: TrainingSet, groups: Any, settings: Settings, wants_all: bool) -> list[Fold]:
    """By default five shuffled, stratified folds; of a big table only the first few are run."""
    is_classifier = settings.n_classes > 0
    if cv is not None and not isinstance(cv, int | np.integer):
        splits = check_cv(cv, given.labels, classifier=is_classifier).split(
            given.encoded, given.labels, groups
        )
        folds = [(np.asarray(training), np.asarray(held_out)) for training, held_out in splits]
    else:
        n_folds = int(cv or N_FOLDS)
        n_run = n_folds if cv else _folds_needed(given, settings, wants_all or groups is not None)
        fold_of = _deal(given, groups, n_folds, is_classifier, settings.seed)
        masks = (fold_of == fold for fold in range(n_run))
        folds = [
            (np.flatnonzero(~mask).astype(np.int32), np.flatnonzero(mask).astype(np.int32)) for mask in masks
        ]
    folds = [fold for fold in folds if all(given.weight[part].any() for part in fold)]
    if not folds and not isinstance(cv, int | np.integer | None):
        raise BitaoError(
            Option("cv"), " gave no split with rows on both sides. A generator of splits works only once."
        )
    return folds


def _folds_needed(given: TrainingSet, settings: Settings, wants_all: bool) -> int:
    """Enough for a choice of size. A cut-off wants every event, and groups differ."""
    n_rows = len(given.labels)
    if n_rows > TWO_FOLDS_UP_TO:
        return 1
    if n_rows * (1 if settings.teacher is None else 1 + SYNTHETIC_PER_ROW) > ALL_FOLDS_UP_TO:
        return 2
    worth = given.worth(settings.n_classes)
    return N_FOLDS if wants_all or worth < AMPLE_ROWS else 2


def _deal(
    given: TrainingSet, groups: Groups, n_folds: int, is_classifier: bool, seed: int
) -> NDArray[np.int32]:
    """Deal rows or groups round like cards, class by class, in an order that is not the file's."""
    rows = np.flatnonzero(given.weight)
    if given.place is not None:
        rows = rows[np.argsort(given.place[rows], kind="stable")]
    cards, card_of, sizes = rows, np.arange(len(rows)), None
    if groups is not None:
        _, first, card_of, sizes = np.unique(
            groups[rows], return_index=True, return_inverse=True, return_counts=True
        )
        if len(cards := rows[first]) < 2:
            raise BitaoError("All rows are in one group, so none can be held out.")
    order = np.random.default_rng(seed).permutation(len(cards))
    if sizes is not None:
        order = order[np.argsort(-sizes[order], kind="stable")]
    if is_classifier:
        order = order[np.argsort(given.labels[cards[order]], kind="stable")]
    dealt, fold_of = np.empty(len(cards), np.int32), np.full(len(given.labels), -1, np.int32)
    dealt[order] = np.arange(len(cards)) % n_folds
    fold_of[rows] = dealt[card_of]
    return fold_of
