"""Labelled rows in memory, as a source of new leaves."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import warn_if_misaligned
from bitao.data.exposure import checked_exposure
from bitao.errors import DataError
from bitao.evaluation.evaluation import check_labelled, checked_weights, evaluate_encoded
from bitao.evaluation.results import Evaluation
from bitao.model.ensemble import Ensemble
from bitao.model.statistics import ColumnSummary, summarise_column
from bitao.model.survival import read_outcomes
from bitao.model.tree import Tree, leaves_in
from bitao.trainer.losses.leaves import row_totals
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.weights import weight_unit
from bitao.trainer.revise.evidence import Cells, check_exposure_given, loss_of


class LabelledRows:
    """Rows for a model that descends from `model`. `needed` are the features that either of them tests."""

    def __init__(
        self, model: Ensemble, X: Any, y: Any, sample_weight: Any, exposure: Any, needed: set[int]
    ) -> None:
        warn_if_misaligned(X=X, y=y, sample_weight=sample_weight, exposure=exposure)
        self._model, self._loss, encoded = model, loss_of(model), _encode(model, X, needed)
        if model.statistics.survival is None:
            labels, duration = model.target.encode(y), None
        else:
            labels, duration = read_outcomes(y, model.history.arguments.get("pos_label"))
        check_labelled(len(encoded), labels)
        check_exposure_given(model, exposure)
        exposure = checked_exposure(
            self._loss.name if duration is None else "", labels, model.target.name, exposure
        )
        weight = checked_weights(sample_weight, len(labels))
        kept = slice(None) if weight is None else weight > 0
        self.encoded, self._y, self.is_weighted = encoded[kept], labels[kept], weight is not None
        self._exposure, self._duration = (
            None if part is None else part[kept] for part in (exposure, duration)
        )
        self._weight = np.ones(len(self._y)) if weight is None else weight[kept] / weight_unit(weight)

    def cells(self, trees: Sequence[Tree]) -> Cells:
        totals = row_totals(self._loss, self._model.target, self._y, self._weight, self._exposure)
        return Cells(leaves_in(trees, self.encoded), totals, self._y, self._duration)

    def columns(self, tested: Collection[int]) -> tuple[ColumnSummary, ...]:
        parts = enumerate(
            zip(self._model.schema, self.encoded.T, self._model.statistics.columns, strict=True)
        )
        return tuple(
            old if index not in tested and np.isnan(values).all() else summarise_column(feature, values)
            for index, (feature, values, old) in parts
        )

    def evaluate(self, model: Ensemble, lift: Reals | None) -> Evaluation:
        weight = (
            self._weight * lift[self._y] if lift is not None else self._weight if self.is_weighted else None
        )
        y = self._y if self._duration is None else (self._y, self._duration)
        return evaluate_encoded(model, self.encoded, y, sample_weight=weight, exposure=self._exposure)


def _encode(model: Ensemble, X: Any, needed: set[int]) -> NDArray[np.float64]:
    """The needed features, and those others that are there and usable, which only the statistics want."""
    schema = model.schema
    encoded = schema.encode(X, sorted(needed))
    for index in set(range(len(schema))) - needed:
        with suppress(DataError):
            encoded[:, index] = schema[index].encode(schema.select(X, [index]).by_name[schema.names[index]])
    return encoded
