"""A table that stays in its database, as a source of new leaves. Only totals come back."""

import math
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases import totals as asked
from bitao.data.databases.totals import Bin, Encoded, Key, Leaf, Number, Table, Term, Value
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation.evaluation import evaluate_table
from bitao.evaluation.results import Evaluation
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble
from bitao.model.levels import means_missing
from bitao.model.schema import as_level
from bitao.model.statistics import ColumnSummary, Totals, moments
from bitao.model.survival import read_outcomes
from bitao.model.tree import Tree
from bitao.trainer.losses.leaves import weighted_moments
from bitao.trainer.losses.loss import Reals
from bitao.trainer.revise.evidence import Cells, check_exposure_given, loss_of

# The bins of a number's sign. The second edge is the least that every engine takes for a double.
_SIGN_EDGES, _NEGATIVE, _ZERO = (0.0, 1e-300), 0, 1


@dataclass(frozen=True, eq=False)
class TableRows:
    """The other fields name the table's columns."""

    model: Ensemble
    table: Table
    target: str
    weight: str | None = None
    exposure: str | None = None
    duration: str | None = None

    @staticmethod
    def of(model: Ensemble, table: Table, target: str | None = None, **names: str | None) -> "TableRows":
        rows = TableRows(model, table, target or model.target.name, **names)
        check_exposure_given(model, rows.exposure)
        if (rows.duration is None) != (model.statistics.survival is None):
            raise BitaoError(Option("duration"), " goes with a model of time to an event, and with no other.")
        return rows

    @property
    def is_weighted(self) -> bool:
        return self.weight is not None

    def cells(self, trees: Sequence[Tree]) -> Cells:
        """`trees` must be the model's own."""
        model, loss = self.model, loss_of(self.model)
        is_value = not model.is_classifier and self.duration is None
        numbers = [
            name for name in (is_value and self.target, self.weight, self.exposure, self.duration) if name
        ]
        keys: dict[Any, Key] = {index: Leaf(index) for index in range(len(trees))}
        keys |= {name: Bin(Number(name), _SIGN_EDGES) for name in numbers}
        if not is_value:
            keys[self.target] = Value(self.target)
        if self.duration:
            keys["time", self.duration] = Number(self.duration)
        centre = float(model.statistics.estimate(0, None).value or 0) if is_value and not loss.power else 0.0
        weight, rescale = self._weight()
        sums = {} if weight is None else {"w": weight}
        if is_value:
            y = Number(self.target) - centre
            exposure = Number(self.exposure) if self.exposure else y * 0.0 + 1.0 if loss.power else None
            sums |= moments(y, exposure) | weighted_moments(y, 1.0 if weight is None else weight, exposure)
        [found] = self.table.totals(model, list(keys.values()), sums=sums)
        values = dict(zip(keys, found.keys, strict=True))
        kept = self._usable(found.rows, values, is_value)
        rows, added = found.rows[kept], {name: np.nan_to_num(part[kept]) for name, part in found.sums.items()}
        if weight is not None:
            factor = rescale or rows.sum() / added["w"].sum()
            added = {name: part * (factor if name.startswith("w") else 1) for name, part in added.items()}
        leaves = (
            np.array([values[index][kept] for index in range(len(trees))], np.int32).reshape(-1, len(rows)).T
        )
        totals = Totals(
            rows, added.pop("w", rows.astype(np.float64)), None, added, centre, loss.name == "poisson"
        )
        if is_value:
            return Cells(leaves, totals)
        labels = values[self.target][kept]
        if self.duration is None:
            return Cells(leaves, replace(totals, classes=model.target.encode(labels)))
        columns = {self.target: labels, self.duration: values["time", self.duration][kept]}
        is_event, duration = read_outcomes(columns, model.history.arguments.get("pos_label"))
        return Cells(
            leaves,
            replace(totals, sums=dict.fromkeys(("y", "yy"), (rows * is_event).astype(np.float64))),
            is_event,
            duration,
        )

    def _weight(self) -> tuple[Term | None, float | None]:
        """Weights of at most 1, whose sums cannot overflow; and for whole numbers, what undoes that."""
        if self.weight is None:
            return None, None
        weight = Number(self.weight)
        ranges = {"weight": weight, "fraction": weight - weight.floor()}
        [found] = self.table.totals(None, [Bin(weight, _SIGN_EDGES)], ranges=ranges)
        if not (positive := found.keys[0] > _ZERO).any():
            raise DataError(f"No row has a {self.weight!r} above zero.")
        least, most = float(found.least["weight"][positive][0]), float(found.most["weight"][positive][0])
        are_repeats = not found.most["fraction"][positive][0] and most < 2**53
        return weight / most, most / least if are_repeats else None

    def _usable(
        self, rows: NDArray[np.int64], values: dict[Any, NDArray[Any]], is_value: bool
    ) -> NDArray[np.bool_]:
        """The cells that have an answer and a weight, once none is seen to hold what a file may not."""
        labels, loss = values[self.target], loss_of(self.model)
        kept = self._are_labels(labels)
        if not kept.all():
            message = f"Left out {counted(int(rows[~kept].sum()), 'row')} with no value for {self.target!r}."
            warnings.warn(message, BitaoWarning, stacklevel=2)
        sides = filter(None, (self.weight, self.exposure, self.duration))
        faults = {f"a missing or negative {name!r}": ~(values[name] >= _ZERO) for name in sides}
        if is_value and loss.power:
            exposed = values[self.exposure] > _ZERO if self.exposure else np.ones(len(rows), bool)
            faults[f"a negative {self.target!r}"] = labels == _NEGATIVE
            faults[f"a {self.target!r} above 0, and no {self.exposure!r}"] = (labels > _ZERO) & ~exposed
            faults[f"a {self.target!r} of 0, which needs the tweedie loss"] = (
                (labels == _ZERO) & exposed & (loss.name == "gamma")
            )
        for fault, cells in faults.items():
            if n_rows := int(rows[cells & kept].sum()):
                raise DataError(f"The table has {counted(n_rows, 'row')} with {fault}.")
        kept &= values[self.weight] > _ZERO if self.weight else True
        if not kept.any():
            raise DataError("There are no labelled rows.")
        return kept

    def _are_labels(self, keys: NDArray[Any]) -> NDArray[np.bool_]:
        """As in a file, text such as NA is no label, unless it is a class."""
        texts, classes = (as_level(key) or "" for key in keys), self.model.target.class_texts
        return np.array([text in classes or not means_missing(text) for text in texts], bool)

    def columns(self, tested: Collection[int]) -> tuple[ColumnSummary, ...]:
        """Of the rows that have an answer and a weight. The bins stay where they were."""
        schema, summaries = self.model.schema, list(self.model.statistics.columns)
        there = [i for i, name in enumerate(schema.names) if i in tested or name in self.table.columns]
        terms = {i: Encoded(i) for i in there}
        numbers = {str(i): terms[i] for i in there if schema[i].is_numeric}
        # About the middle and over the size of the old range, so that squares neither cancel nor overflow.
        scaled = {
            i: (term - _middle(summaries[int(i)])) / (summaries[int(i)].largest or 1.0)
            for i, term in numbers.items()
        }
        sums = scaled | {f"{i} squared": term * term for i, term in scaled.items()}
        ranges = numbers | {f"{i} fraction": term - term.floor() for i, term in numbers.items()}
        used: list[Key] = [
            Value(self.target) if self.model.is_classifier or self.duration else Bin(Number(self.target), ())
        ]
        used += [Bin(Number(self.weight), _SIGN_EDGES)] if self.weight else []

        def kept(found: asked.Cells) -> NDArray[np.bool_]:
            return self._are_labels(found.keys[0]) & (found.keys[1] > _ZERO if self.weight else True)

        [whole] = self.table.totals(self.model, used, sums=sums, ranges=ranges)
        keys = [Bin(terms[i], summaries[i].cuts) if str(i) in numbers else terms[i] for i in there]
        by_feature = self.table.totals(self.model, *([*used, key] for key in keys)) if keys else []
        for index, found in zip(there, by_feature, strict=True):
            old, name, feature = summaries[index], str(index), schema[index]
            codes, rows = found.keys[-1][kept(found)], found.rows[kept(found)]
            size = len(old.cuts) + 1 if feature.levels is None else len(feature.levels)
            counts = tuple(
                np.bincount(codes[codes >= 0].astype(np.intp), rows[codes >= 0], size).astype(int).tolist()
            )
            missing, present = int(rows[np.isnan(codes)].sum()), sum(counts)
            if np.isnan(codes).all() and index not in tested:
                continue
            summaries[index] = ColumnSummary(missing, level_rows=() if feature.is_numeric else counts)
            if feature.is_numeric and present:
                mean, square = (
                    float(np.nansum(whole.sums[key][kept(whole)])) / present
                    for key in (name, f"{name} squared")
                )
                summaries[index] = ColumnSummary(
                    missing,
                    float(np.nanmin(whole.least[name][kept(whole)])),
                    float(np.nanmax(whole.most[name][kept(whole)])),
                    math.sqrt(max(square - mean * mean, 0)) * (old.largest or 1.0),
                    not np.nanmax(whole.most[f"{name} fraction"][kept(whole)]),
                    cuts=old.cuts,
                    bin_rows=counts if old.bin_rows else (),
                )
        return tuple(summaries)

    def evaluate(self, model: Ensemble, lift: Reals | None) -> Evaluation:
        names: dict[str, Any] = {"weight": self.weight, "exposure": self.exposure, "duration": self.duration}
        return evaluate_table(model, self.table, target=self.target, class_weight=lift, **names)


def _middle(summary: ColumnSummary) -> float:
    return (summary.minimum or 0.0) / 2 + (summary.maximum or 0.0) / 2
