"""How a model was made: the typed reading of its `provenance`, which is checked when a file is loaded."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from bitao.errors import ModelFileError
from bitao.model.losses import LOSS_KINDS
from bitao.model.schema import Schema
from bitao.model.target import Target
from bitao.results.evaluation import EvaluationRecord


@dataclass(frozen=True)
class CutoffChoice:
    """A cut-off, and how it did out of fold."""

    value: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    events: int = 0
    non_events: int = 0
    caught: int = 0
    cleared: int = 0


@dataclass(frozen=True)
class LargerTree:
    """The size that did best on held-out rows, and the share of the loss there that it would save."""

    leaves: int
    gain: float


@dataclass(frozen=True)
class Training:
    rows: int | None = None
    loss: str | None = None
    alpha: float | None = None
    smoothing: float | None = None
    # Set where the tests were found on a sample of the rows.
    sampled_rows: int | None = None
    least_leaf: int | None = None
    larger: LargerTree | None = None
    # The weight that counts as one row.
    weight_unit: float | None = None
    cutoff: CutoffChoice | None = None
    # Each class's share of the population, after a refit to it.
    prior: dict[str, float] | None = None
    # The names of these columns, where they are known.
    exposure: str | None = None
    duration: str | None = None
    horizon: float | None = None


@dataclass(frozen=True)
class Constraints:
    monotonic: dict[str, float] = field(default_factory=dict)
    # None allows every pair.
    pairs: tuple[tuple[str, str], ...] | None = None
    unpaired: tuple[str, ...] = ()
    ratios: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class PathPoint:
    """The tree at one penalty."""

    alpha: float
    leaves: int
    univariate: int
    bivariate: int
    training_loss: float
    validation_loss: float | None = None
    validation_se: float | None = None
    chosen: bool = False


@dataclass(frozen=True)
class RevisionRecord:
    action: str = ""
    changes: tuple[str, ...] = ()
    rows: int | None = None
    changed: int | None = None


@dataclass(frozen=True)
class History:
    """Any part may be absent from a file, and keys that this release does not know are passed over."""

    training: Training = Training()
    constraints: Constraints = field(default_factory=Constraints)
    path: tuple[PathPoint, ...] = ()
    # Ours first, then any baselines.
    scores: tuple[EvaluationRecord, ...] = ()
    # The columns that training left out, and why.
    skipped: dict[str, str] = field(default_factory=dict)
    # The fingerprint of the model that this one was refitted or edited from.
    parent: str | None = None
    revision: RevisionRecord | None = None
    # The estimator's, which it checks again whenever they are used.
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, provenance: dict[str, Any], schema: Schema, target: Target) -> "History":
        typed = {key: part for key, part in provenance.items() if key != "arguments" and part is not None}
        try:
            history = msgspec.convert(typed, cls)
            history = replace(history, arguments=provenance.get("arguments", {}))
            history._check(schema, target)
        except (ValueError, msgspec.ValidationError) as error:
            raise ModelFileError(f"{str(error).replace('$', 'provenance').rstrip('.')}.") from None
        return history

    def _check(self, schema: Schema, target: Target) -> None:
        training, monotonic = self.training, self.constraints.monotonic
        numeric = {feature.name for feature in schema if feature.is_numeric}
        sizes = (training.rows, training.alpha, training.smoothing, *(training.prior or {}).values())
        demands = {
            "arguments must be an object": isinstance(self.arguments, dict),
            "constraints.monotonic must map numeric features to 1 or -1": monotonic.keys() <= numeric
            and set(monotonic.values()) <= {1, -1},
            "constraints.monotonic must be empty with more than two classes": not monotonic
            or len(target.class_texts) <= 2,
            "training must have no negative figure": all(size >= 0 for size in sizes if size is not None),
            "training.loss must be one for this kind of target": training.loss not in LOSS_KINDS
            or (LOSS_KINDS[training.loss].task == "classification") == (target.classes is not None),
            "path must have at least one leaf at each step": all(point.leaves > 0 for point in self.path),
        }
        for demand, is_met in demands.items():
            if not is_met:
                raise ValueError(f"provenance.{demand}")
