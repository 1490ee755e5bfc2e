"""How a model was made: the typed reading of its `provenance`, which is checked when a file is loaded."""

from typing import Annotated, Any, Self

from msgspec import UNSET, Meta, Struct, UnsetType, field

from bitao.intervals import Estimate
from bitao.model.links import MAX_POINTS_RANGE
from bitao.model.losses import LOSS_KINDS
from bitao.model.records.base import Size, converted, inside, require
from bitao.model.schema import Schema
from bitao.model.target import Target
from bitao.results.evaluation import EvaluationRecord
from bitao.results.record import Count


class CutoffChoice(Struct, frozen=True):
    """A cut-off, and how it did out of fold."""

    value: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    events: Count = 0
    non_events: Count = 0
    caught: Count = 0
    cleared: Count = 0


class LargerTree(Struct, frozen=True):
    """The size that did best on held-out rows, and the share of the loss there that it would save."""

    leaves: Count
    gain: float


class DenoisedLeaves(Struct, frozen=True):
    """What a tree's leaves were shrunk towards. Values are in the search's `unit`, from any origin."""

    # The mean of each leaf's denoised labels, and that of all the real ones.
    means: tuple[float, ...]
    overall: float
    dispersion: Annotated[float, Meta(gt=0)]
    unit: Annotated[float, Meta(gt=0)]


class TrainingRecord(Struct, frozen=True):
    rows: Count | None = None
    loss: str | None = None
    alpha: Size | None = None
    smoothing: Size | None = None
    # How far the probabilities of many classes are shrunk, as held-out rows chose.
    class_shrinkage: Size | None = None
    # The share of the training rows where the tree predicts its teacher's class; or R squared to its values.
    teacher_agreement: float | None = None
    # Set where the splits were found on a sample of the rows.
    sampled_rows: Count | None = None
    least_leaf: Count | None = None
    larger: LargerTree | None = None
    denoised_leaves: DenoisedLeaves | None = None
    # The weight that counts as one row.
    weight_unit: float | None = None
    cutoff: CutoffChoice | None = None
    # Each class's share of the population, after a refit to it.
    prior: dict[str, Size] | None = None
    # The names of these columns, where they are known.
    exposure: str | None = None
    duration: str | None = None
    count: str | None = None
    # None says that the rows all weighed the same. Earlier releases did not say.
    weight: str | UnsetType | None = UNSET
    # The length of the table of counts.
    count_lines: Count | None = None
    horizon: float | None = None
    # The values of a survival target that meant a row had left without the event.
    censored: tuple[str, ...] | None = None
    # A scorecard's budget of points, which a refit keeps to.
    max_points: Annotated[int, Meta(ge=1, le=MAX_POINTS_RANGE)] | None = None


class WeightedRows(Struct, frozen=True):
    """The population that weights or a prior made of the training rows.

    Its counts are scaled to add up to as many unweighted rows as would be equally informative.
    """

    bands: tuple[Size, ...]
    # Each band's rate, mean or risk.
    estimates: tuple[Estimate, ...]
    # For each used feature: the missing values, the unseen levels, and each level or bin.
    features: dict[str, tuple[Size, ...]]


class ConstraintsRecord(Struct, frozen=True):
    monotonic: dict[str, float] = field(default_factory=dict)
    # None allows every pair.
    pairs: tuple[tuple[str, str], ...] | None = None
    unpaired: tuple[str, ...] = ()
    ratios: tuple[tuple[str, str], ...] = ()


class PathPoint(Struct, frozen=True):
    """The tree at one penalty."""

    alpha: float
    leaves: Annotated[int, Meta(ge=1, le=2**63 - 1)]
    univariate: Count
    bivariate: Count
    training_loss: float
    validation_loss: float | None = None
    validation_se: float | None = None
    chosen: bool = False


class RevisionRecord(Struct, frozen=True):
    action: str = ""
    changes: tuple[str, ...] = ()
    rows: Count | None = None
    changed: Count | None = None


class History(Struct, frozen=True):
    """Any part may be absent from a file, and keys that this release does not know are passed over."""

    training: TrainingRecord = field(default_factory=TrainingRecord)
    constraints: ConstraintsRecord = field(default_factory=ConstraintsRecord)
    path: tuple[PathPoint, ...] = ()
    # Ours first, then any baselines.
    scores: tuple[EvaluationRecord, ...] = ()
    weighted: WeightedRows | None = None
    # The columns that training left out, and why.
    skipped: dict[str, str] = field(default_factory=dict)
    # The fingerprint of the model that this one was refitted or edited from.
    parent: str | None = None
    revision: RevisionRecord | None = None
    # The estimator's, which it checks again whenever they are used.
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, provenance: dict[str, Any], schema: Schema, target: Target) -> Self:
        with inside("provenance"):
            history = converted({key: part for key, part in provenance.items() if part is not None}, cls)
            history._check(schema, target)
        return history

    def _check(self, schema: Schema, target: Target) -> None:
        if monotonic := self.constraints.monotonic:
            ordered = {feature.name for feature in schema if feature.is_numeric or feature.ordered}
            with inside("constraints.monotonic"):
                require(monotonic.keys() <= ordered, "name numeric features, or ordered ones")
                require(set(monotonic.values()) <= {1, -1}, "give each direction as 1 or -1")
                require(len(target.class_texts) <= 2, "be empty with more than two classes")
        if loss := LOSS_KINDS.get(self.training.loss or ""):
            is_fitting = (loss.task == "classification") == (target.classes is not None)
            require(is_fitting, "be one for this kind of target", "training.loss")
