"""The bodies of the V1 protocol and of errors. /openapi.json describes them from here."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from msgspec import UNSET, Struct, UnsetType

from bitao.explanation.results import Explanation
from bitao.model.target import ClassLabel

Item = TypeVar("Item")


class ErrorReply(Struct):
    error: str


class ModelNames(Struct):
    models: list[str]


class FeatureDescription(Struct, kw_only=True):
    """A column. Only those that the model uses are `required`. A number has its range in training."""

    name: str
    label: str
    unit: str
    required: bool
    type: Literal["numeric", "categorical", "ordinal"]
    minimum: float | UnsetType | None = UNSET
    maximum: float | UnsetType | None = UNSET
    whole: bool | UnsetType = UNSET
    boolean: bool | UnsetType = UNSET
    levels: tuple[str, ...] | UnsetType = UNSET
    missing_codes: list[float | str]


class ModelDescription(Struct, kw_only=True):
    """All that a client needs to ask for a row, and to make sense of the prediction.

    `reasons` is how many a prediction has by default, or null if the model can give none. `lowest` is the
    least value that it predicts, or 0 for a probability.
    """

    name: str
    ready: bool = True
    stale: bool
    kind: Literal["tree", "scorecard"]
    target: str
    subject: str
    lowest: float
    size: str
    classes: list[ClassLabel] | None
    event: ClassLabel | None
    cutoff: float | None
    horizon: float | None
    reasons: int | None
    why_no_reasons: str | None
    leaves: int
    tests: int
    features: list[FeatureDescription]
    fingerprint: str


class RulesReply(Struct, Generic[Item], kw_only=True):
    """A tree's rules, or a scorecard's lines of points with the points that every row starts with."""

    start: int | None
    notes: list[str]
    rules: list[Item]
    fingerprint: str


class RowPrediction(Struct, kw_only=True, frozen=True, gc=False):
    """A tree gives the `leaf`, and a scorecard the `points`. What follows `probabilities` is optional."""

    prediction: ClassLabel
    leaf: int | UnsetType = UNSET
    points: int | UnsetType = UNSET
    probabilities: dict[str, float] | None
    rule: str | UnsetType = UNSET
    reasons: list[str] | UnsetType = UNSET
    contributions: dict[str, int] | UnsetType = UNSET


class PredictReply(Struct, omit_defaults=True):
    predictions: list[RowPrediction]
    fingerprint: str
    notices: list[str] = []


@dataclass(frozen=True, kw_only=True)
class RowExplanation(Explanation):
    """A row's prediction and its grounds, with their printed form under `text`."""

    text: str


class ExplainReply(Struct, Generic[Item], omit_defaults=True):
    explanations: list[Item]
    fingerprint: str
    notices: list[str] = []
