"""An estimator's arguments and data, made into what any kind of model is trained from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np

from bitao.data.dataset import Dataset, warn_of_few_groups
from bitao.model.statistics import ColumnSummary, summarise_column
from bitao.trainer.jobs import Job
from bitao.trainer.prepare.imputation import imputed
from bitao.trainer.prepare.rows import EncodedData, encode_data
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.select.copies import copies
from bitao.trainer.select.folds import Fold, Groups, group_numbers, make_folds
from bitao.trainer.teach.denoise import Denoised, denoise
from bitao.trainer.teach.recipe import Recipe

Progress = Callable[[str, int, int], None]
T = TypeVar("T")


class _Kept(Generic[T]):
    """A `cached_property` without Python 3.11's lock, under which fits on different threads take turns."""

    def __init__(self, find: Callable[[Any], T]) -> None:
        self._find = find

    def __get__(self, instance: Any, _: type) -> T:
        return vars(instance).setdefault(self._find.__name__, self._find(instance))


@dataclass(eq=False)
class TrainingContext:
    # Its weights are in units of one row, and include those of the classes.
    data: Dataset
    # The same rows with the weights that the user gave.
    source: Dataset
    given: EncodedData
    settings: Settings
    job: Job
    cv: Any
    # As the user gave them, since a splitter in `cv` may read their values.
    groups: Any
    cutoff: float | None
    min_sensitivity: float | None
    weight_unit: float
    # As the model records them.
    arguments: dict[str, Any]
    constraints: dict[str, Any]
    progress: Progress

    def provenance(self, training: dict[str, Any]) -> dict[str, Any]:
        """How a model was made, given what its own `training` found."""
        provenance = {
            "arguments": self.arguments,
            "constraints": self.constraints,
            "training": training | self.source.remembered,
        }
        return provenance | ({"skipped": dict(self.data.skipped)} if self.data.skipped else {})

    @property
    def wants_cutoff(self) -> bool:
        return self.cutoff is not None or self.min_sensitivity is not None

    @property
    def learns_missing(self) -> bool:
        return self.arguments.get("learn_missing", True)

    def with_missing_hidden(self) -> "TrainingContext":
        """The search gets rows whose missing values are filled in. `given.encoded` still has them."""
        given, X = self.given, np.empty_like(self.given.encoded)
        # Repeats are filled one by one, or all would get one value; and sorted, so that order has no say.
        order = slice(None) if given.place is None else np.lexsort([given.weight, given.place])
        X[order] = imputed(given.encoded[order], given.weight[order] > 0, self.settings.seed)
        settings = replace(self.settings, has_missing=np.isnan(X.max(axis=0)).astype(np.uint8))
        return replace(
            self, given=replace(encode_data(self.data, X), encoded=given.encoded), settings=settings
        )

    @_Kept
    def _groups(self) -> Groups:
        """The user's groups; or else, where rows were copied, each row with its copies."""
        if self.groups is None:
            return copies(self.given.encoded, self.given.labels)
        groups = group_numbers(self.groups)
        if self.cv is None:
            warn_of_few_groups(groups)
        return groups

    @_Kept
    def folds(self) -> list[Fold]:
        groups = self._groups if isinstance(self.cv, Integral | None) else self.groups
        # A cut-off wants every event, and the user's groups may differ from each other.
        wants_all = self.wants_cutoff or self.groups is not None
        return make_folds(self.cv, self.given, groups, self.settings, wants_all)

    @_Kept
    def denoised(self) -> Denoised | None:
        if not self.settings.denoise:
            return None
        self.progress("Denoising", 0, 1)
        needs_folds = not isinstance(self.settings.denoise, Recipe) or self.wants_cutoff
        return denoise(self.given, self.settings, self.folds if needs_folds else [], self._groups, self.job)

    @_Kept
    def columns(self) -> tuple[ColumnSummary, ...]:
        rows = slice(None) if self.given.weight.all() else self.given.weight > 0
        encoded = self.given.encoded
        return tuple(summarise_column(f, encoded[rows, i]) for i, f in enumerate(self.settings.schema))
