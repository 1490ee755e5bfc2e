"""How well a model did on labelled rows: the figures, their wording and their JSON form."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bitao.errors import BitaoError
from bitao.evaluation import records
from bitao.formatting import counted, level_text, measure_name, measure_text, name_text, number_text
from bitao.intervals import Estimate

TrainedOn = Literal["yes", "no", "unknown"]

TRAINED_ON_TEXTS = {"yes": "trained on", "no": "not trained on", "unknown": "not known whether trained on"}
# The first of these that an evaluation has is the one that it is judged by.
_HEADLINES = ("c_index", "deviance_explained", "r2", "auc")


@dataclass(frozen=True)
class ClassFigures:
    """One class of several: the share of its rows that were found, and of its predictions that were right."""

    name: str
    rows: int
    sensitivity: Estimate
    ppv: Estimate


@dataclass(frozen=True)
class CalibrationBin:
    """Rows with like predictions: of the event's probability, the predicted class's, or the value."""

    rows: int
    predicted: float
    observed: Estimate


@dataclass(frozen=True)
class NetBenefit:
    """What is gained for each row by acting from this risk up, and by acting on everyone. Nobody gains 0."""

    threshold: float
    model: Estimate
    everyone: float


@dataclass(frozen=True)
class GroupFigures:
    """The rows that have one value of the column `by`."""

    name: str
    rows: int
    measures: dict[str, Estimate]


@dataclass(frozen=True)
class LeafFigures:
    """One leaf or band in raw counts: the rate of `rate_class`, or the target's mean, now and in training."""

    leaf: int
    rows: int
    share: float
    training_rows: int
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


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Figures with 95% intervals, which always say whether their rows were trained on."""

    label: str
    trained_on: TrainedOn
    rows: int
    weighted: bool
    target: str
    classes: tuple[str, ...] | None
    event: str | None
    measures: dict[str, Estimate]
    # Raw counts, as [true class][predicted class].
    confusion: tuple[tuple[int, ...], ...] | None = None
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
    differences: dict[str, Estimate] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.trained_on not in TRAINED_ON_TEXTS:
            raise BitaoError(f"trained_on must be 'yes', 'no' or 'unknown', not {self.trained_on!r}.")
        sides = {
            len(self.classes or ()),
            *(() if self.confusion is None else map(len, (self.confusion, *self.confusion))),
        }
        if len(sides) > 1:
            raise BitaoError("The confusion matrix must have a row and a column for each class.")

    @property
    def headline(self) -> str:
        """The key of the measure that says most: how well risks are ranked, or how much is explained."""
        if len(self.classes or ()) > 2:
            return "accuracy"
        return next((key for key in _HEADLINES if key in self.measures), "accuracy")

    @property
    def calibration_kind(self) -> str:
        """How calibration and the leaves' figures print: as a `"rate"`, or as a `"mean"`."""
        return "mean" if self.classes is None and self.horizon is None else "rate"

    @property
    def calibration_subject(self) -> str:
        if self.horizon is not None:
            return f"risk of {name_text(self.target)} by {number_text(self.horizon)}"
        if self.classes is not None:
            return f"probability of {'the predicted class' if self.event is None else level_text(self.event)}"
        return (
            f"{name_text(self.target)} for each unit of exposure"
            if "deviance" in self.measures
            else f"mean {name_text(self.target)}"
        )

    @property
    def reference_text(self) -> str:
        """How to read the groups' ratios, whichever way the event counts for a person."""
        if self.reference is None or self.event is None:
            return ""
        return (
            f"Flagged means predicted {level_text(self.event)}. If that is against a person, the "
            f"best-treated group is the least flagged, where {name_text(self.by or '')} is {self.reference}: "
            "two ratios are to that group. If it is in their favour, read the ratio to the most flagged."
        )

    @property
    def stability_text(self) -> str:
        """What the population stability index says, allowing for the number of rows."""
        if self.psi is None:
            return ""
        text = f"The population stability index of the shares is {self.psi:.3f}"
        if self.drifted is None:
            return f"{text}."
        if self.drifted:
            return f"{text}: they have drifted, by more than chance."
        return f"{text}: stable" + (", since chance can do that in so few rows." if self.psi >= 0.1 else ".")

    @property
    def caption(self) -> str:
        """`test file: 890 rows, not trained on`."""
        rows = counted(self.rows, "weighted row" if self.weighted else "row")
        return f"{self.label}: " * bool(self.label) + f"{rows}, {TRAINED_ON_TEXTS[self.trained_on]}"

    def measure_name(self, key: str) -> str:
        """A measure's name, with the class that it speaks of."""
        name = measure_name(key)
        if self.horizon is not None and key in (
            "brier",
            "calibration_slope",
            "calibration_intercept",
            "actual_to_expected",
        ):
            return f"{name} at {number_text(self.horizon)}"
        if self.event is None or key not in ("sensitivity", "specificity", "ppv", "npv"):
            return name
        return f"{name} for {level_text(self.event)}"

    def to_dict(self) -> dict[str, Any]:
        """Plain lists, numbers and text, with None for what is undefined."""
        return records.plain(self)

    @classmethod
    def from_dict(cls, stored: Any) -> "Evaluation":
        """Read what `to_dict` gave, such as an entry of a model's `provenance["scores"]`."""
        try:
            return records.read(cls, stored, "a score")
        except ValueError as error:
            raise BitaoError(f"The stored scores are malformed: {str(error).rstrip('.')}.") from None

    def __repr__(self) -> str:
        names = {key: self.measure_name(key) for key in self.measures}
        width = max(map(len, names.values()), default=0)
        lines = [f"{names[key]:<{width}}  {measure_text(key, value)}" for key, value in self.measures.items()]
        return "\n".join([self.caption, *lines])
