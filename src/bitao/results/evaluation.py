"""How well a model did on labelled rows."""

from typing import Literal, get_args

import msgspec

from bitao.errors import BitaoError
from bitao.intervals import Estimate
from bitao.results.record import Count, Record

TrainedOn = Literal["yes", "no", "unknown"]
# The first of these that an evaluation has is the one that it is judged by.
_HEADLINES = ("c_index", "deviance_explained", "r2", "auc")


class ClassFigures(Record, frozen=True):
    """One class of several: the share of its rows that were found, and of its predictions that were right."""

    name: str
    rows: Count
    sensitivity: Estimate
    ppv: Estimate


class CalibrationBin(Record, frozen=True):
    """Rows with like predictions: of the event's probability, the predicted class's, or the value."""

    rows: Count
    predicted: float
    observed: Estimate


class NetBenefit(Record, frozen=True):
    """What is gained for each row by acting from this risk up, and by acting on everyone. Nobody gains 0."""

    threshold: float
    model: Estimate
    everyone: float


class GroupFigures(Record, frozen=True):
    """The rows that have one value of the column `by`."""

    name: str
    rows: Count
    measures: dict[str, Estimate]
    # For a measure that rests on only some of the rows, such as the events: how many.
    rests_on: dict[str, Count] = msgspec.field(default_factory=dict)


class LeafFigures(Record, frozen=True):
    """One leaf or band now and in training. Rows are raw; shares, rates and means follow any weights."""

    leaf: Count
    rows: Count
    share: float
    training_rows: Count
    training_share: float
    rate_class: str | None
    now: Estimate
    training: Estimate
    # A scorecard's band of points, such as `520 to 539`.
    band: str | None = None
    # The mean probability or value that is predicted for the rows.
    predicted: float | None = None

    @property
    def moved(self) -> bool:
        return self.now.is_apart_from(self.training)


class Cutoff(Record, frozen=True):
    """The rows whose probability of the event is under `risk`, and so would be predicted the other class."""

    # A round number, which gives these same rows as the model's cut-off.
    risk: float
    # A scorecard's totals for those rows, such as `520 or more`.
    points: str | None
    # Whether the model's own predictions part the rows here.
    is_own: bool
    rows: Count
    share: float
    # The event's rate among them, and the share of all events that are not among them.
    rate: Estimate
    caught: Estimate


class Swap(Record, frozen=True):
    """Two scores each take the same share of rows, lowest risk first. Only ours takes those swapped in."""

    is_own: bool
    share: float
    # The observed rate among the rows that each takes.
    ours: Estimate
    theirs: Estimate
    # The share of all that is swapped in, and so also out.
    swapped: float
    rows_in: Count
    rows_out: Count
    rate_in: Estimate
    rate_out: Estimate


class GroupComparison(Record, frozen=True):
    """A comparison's headline measure, in the rows that have one value of the column `by`."""

    name: str
    rows: Count
    ours: Estimate
    theirs: Estimate
    difference: Estimate
    # The rows of the rarest class, or the events, if the measure rests on those.
    rests_on: Count | None = None


class Comparison(Record, frozen=True):
    """The model against an old score or another model, on the `rows` that have both."""

    name: str
    kind: Literal["column", "model"]
    # Whether a higher score goes with more of the outcome, and whether that is beyond chance.
    rises: bool
    direction_is_clear: bool
    # Whether its numbers are taken at their word. If not, only their order is compared.
    is_prediction: bool
    rows: Count
    rows_without: Count
    headline: str
    ours: dict[str, Estimate]
    theirs: dict[str, Estimate]
    # Ours less theirs, with paired intervals.
    differences: dict[str, Estimate]
    auc_difference: Estimate | None = None
    swaps: tuple[Swap, ...] = ()
    groups: tuple[GroupComparison, ...] = ()
    # Whether the model itself reads the old score, and so cannot replace it.
    is_used_by_model: bool = False


class EvaluationRecord(Record, frozen=True):
    """Figures with 95% intervals, which always say whether their rows were trained on."""

    label: str
    trained_on: TrainedOn
    rows: Count
    weighted: bool
    target: str
    classes: tuple[str, ...] | None
    event: str | None
    measures: dict[str, Estimate]
    # Raw counts, as [true class][predicted class].
    confusion: tuple[tuple[Count, ...], ...] | None = None
    per_class: tuple[ClassFigures, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    leaves: tuple[LeafFigures, ...] = ()
    # The population stability index of the leaves' shares against training.
    psi: float | None = None
    # Whether that shift is beyond chance, and large enough to matter.
    drifted: bool | None = None
    decision_curve: tuple[NetBenefit, ...] = ()
    # From the lowest predicted rate up: the running shares of exposure, and of events.
    lorenz: tuple[tuple[float, float], ...] = ()
    horizon: float | None = None
    # The shares of the population that the classes were weighted to.
    prior: tuple[float, ...] | None = None
    by: str | None = None
    groups: tuple[GroupFigures, ...] = ()
    # The least flagged group.
    reference: str | None = None
    # What these rows cannot give, and why.
    left_out: tuple[str, ...] = ()
    # Of a held-out score: where it comes from, and what it shows, in sentences.
    source: str = ""
    findings: tuple[str, ...] = ()
    # Of a baseline: the model's figures less its own, on the same rows.
    differences: dict[str, Estimate] = msgspec.field(default_factory=dict)
    cutoffs: tuple[Cutoff, ...] = ()
    against: Comparison | None = None

    def __post_init__(self) -> None:
        if self.trained_on not in get_args(TrainedOn):
            raise BitaoError(f"trained_on must be 'yes', 'no' or 'unknown', not {self.trained_on!r}.")
        if self.confusion is None:
            return
        if {len(self.confusion), *map(len, self.confusion)} != {len(self.classes or ())}:
            raise BitaoError("The confusion matrix must have a row and a column for each class.")

    @property
    def headline(self) -> str:
        """The key of the measure that says most: how well risks are ranked, or how much is explained."""
        if len(self.classes or ()) > 2:
            return "accuracy"
        return next((key for key in _HEADLINES if key in self.measures), "accuracy")
