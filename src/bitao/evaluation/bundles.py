"""Labelled rows with a model's answers, as totals. Rows in memory and in a database both come to this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import TextColumn
from bitao.evaluation.sample import Quantity, Sample
from bitao.model.target import Predictions, Target


@dataclass(frozen=True)
class Task:
    """What is predicted: a class, a number, a rate whose variance has a `power`, or a risk by a `horizon`."""

    target: Target
    power: float | None = None
    horizon: float | None = None

    @property
    def is_number(self) -> bool:
        return self.target.classes is None and self.horizon is None

    def terms(
        self, y: Any, prediction: Any, exposure: Any, unit: float, log: Callable[[Any], Any]
    ) -> dict[str, Any]:
        """What must be summed to judge a number. The arguments are arrays, or a database's terms."""
        error = (prediction if exposure is None else prediction * exposure) / unit - y / unit
        terms = {"squared": error * error, "absolute": abs(error)}
        if self.power is None:
            return terms | {"error": error}
        exposure = y * 0.0 + 1.0 if exposure is None else exposure
        # The part of the deviance that no prediction changes.
        rate = y / exposure
        if self.power in (1, 2):
            own = (y if self.power == 1 else exposure) * log(rate)
        else:
            own = exposure * rate ** (2 - self.power)
        return terms | {"actual": y, "exposure": exposure, "own": own}


@dataclass(frozen=True, eq=False)
class Bundles:
    """The rows of a bundle have one answer, and one class or one time to the event."""

    sample: Sample
    # A class's index, or a number.
    prediction: NDArray[Any]
    probabilities: NDArray[np.float64] | None = None
    # A class's index, or whether the event was seen.
    label: NDArray[Any] | None = None
    duration: NDArray[np.float64] | None = None
    # Errors are in this unit, so that their powers neither overflow nor vanish.
    unit: float = 1.0
    terms: dict[str, Quantity] = field(default_factory=dict)
    # The same rows without weights, and the leaf or band that they fall in.
    plain: Sample | None = None
    segment: NDArray[np.intp] | None = None
    by: TextColumn | None = None
    # Which of several models gave the answer.
    folds: NDArray[np.intp] | None = None

    def __getitem__(self, kept: NDArray[Any]) -> Bundles:
        parts = {
            one.name: getattr(self, one.name) for one in fields(self) if one.name not in ("unit", "terms")
        }
        taken = {name: part[kept] for name, part in parts.items() if part is not None}
        return replace(self, terms={name: term[kept] for name, term in self.terms.items()}, **taken)

    @property
    def fold_codes(self) -> NDArray[np.intp]:
        return np.zeros(len(self.sample), np.intp) if self.folds is None else self.folds

    def split(self, codes: NDArray[Any]) -> dict[int, Bundles]:
        """The bundles of each code that occurs."""
        order = np.argsort(codes, kind="stable")
        found, firsts = np.unique(codes[order], return_index=True)
        return {int(code): self[part] for code, part in zip(found, np.split(order, firsts[1:]), strict=False)}


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known of each row: `y` is a class's index, a number, or whether the event was seen."""

    y: NDArray[Any]
    weight: NDArray[np.float64] | None = None
    groups: NDArray[np.intp] | None = None
    exposure: NDArray[np.float64] | None = None
    duration: NDArray[np.float64] | None = None

    def __getitem__(self, rows: NDArray[Any]) -> Truth:
        return replace(self, **{name: part[rows] for name, part in vars(self).items() if part is not None})

    @property
    def relative_weight(self) -> NDArray[np.float64]:
        """At most 1. What is so light beside the heaviest that its powers would vanish counts as nothing."""
        weight = np.ones(len(self.y)) if self.weight is None else self.weight / (self.weight.max() or 1)
        return np.where(weight > 1e-60, weight, 0.0)


def of_rows(task: Task, truth: Truth, answers: Predictions) -> Bundles:
    """A bundle for each row."""
    sample = Sample.of_rows(truth.relative_weight, truth.groups)
    plain = sample if truth.weight is truth.groups is None else Sample.of_rows(np.ones(len(truth.y)))
    bundles = Bundles(sample, answers.prediction, answers.probabilities, plain=plain)
    if not task.is_number:
        return replace(bundles, label=truth.y.astype(np.intp), duration=truth.duration)
    unit = float(max(np.abs(truth.y).max(), np.abs(answers.prediction).max())) or 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = task.terms(truth.y, answers.prediction, truth.exposure, unit, np.log)
    # As in a database, a term that is undefined, such as 0 times its logarithm, is left out of the sum.
    known = {name: np.where(np.isfinite(term), term, 0.0)[:, None] for name, term in terms.items()}
    return replace(bundles, terms=known, unit=unit)


def of_classes(
    truth: Truth, keys: NDArray[Any], answers: Callable[[NDArray[np.intp]], Predictions]
) -> tuple[Bundles, NDArray[np.intp]]:
    """A bundle for the independent rows that share a key and a class; and a row of each, for `answers`."""
    weight = truth.relative_weight
    alike = (keys * (int(truth.y.max()) + 1) + truth.y) * 2 + (weight > 0)
    _, first, bundle, rows = np.unique(alike, return_index=True, return_inverse=True, return_counts=True)
    sums, squares = (np.bincount(bundle, part).astype(np.float64) for part in (weight, weight**2))
    ones = rows.astype(np.float64)
    plain = Sample(rows, ones[:, None], ones[:, None, None])
    given = answers(first)
    sample = Sample(rows, sums[:, None], squares[:, None, None])
    return Bundles(sample, given.prediction, given.probabilities, truth.y[first], plain=plain), first
