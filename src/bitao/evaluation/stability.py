"""What refitting on resamples showed: the figures, their wording and their JSON form."""

from dataclasses import dataclass
from typing import Any

from bitao.errors import BitaoError
from bitao.evaluation import records
from bitao.formatting import counted, figure_text, measure_name, name_text


@dataclass(frozen=True)
class Spread:
    """A figure's mean over the resamples, with its least and greatest value."""

    mean: float
    least: float
    most: float

    def text(self, key: str) -> str:
        mean, least, most = (figure_text(key, value) for value in (self.mean, self.least, self.most))
        return f"{mean} (from {least} to {most})"


@dataclass(frozen=True)
class Recurrence:
    """In how many resamples a feature, or a pair in one node, was tested; and in how many at the root."""

    features: tuple[str, ...]
    fits: int
    at_root: int
    in_model: bool

    @property
    def name(self) -> str:
        return " with ".join(map(name_text, self.features))


@dataclass(frozen=True, repr=False)
class Stability:
    """Trees fitted on resamples, against one model. Each is judged on the rows that its resample left out."""

    fingerprint: str
    rows: int
    resamples: int
    is_classifier: bool
    features: tuple[Recurrence, ...]
    pairs: tuple[Recurrence, ...]
    leaves: Spread
    # The share of decisions that are the model's; in a regression, the mean distance from its prediction.
    agreement: Spread
    # The same within each of the model's leaves, or None where no row was left out.
    leaf_agreement: tuple[float | None, ...]
    # A key of MEASURES, and that measure.
    measure: str
    score: Spread

    @property
    def agreement_name(self) -> str:
        return "Decisions that agree with the model" if self.is_classifier else "Mean distance from the model"

    def agreement_text(self, value: float | None) -> str:
        return figure_text("rate" if self.is_classifier else "mean", value)

    @property
    def caption(self) -> str:
        drawn = f"{counted(self.resamples, 'resample')} of {counted(self.rows, 'row')}"
        return f"{drawn}. Each tree is judged on the rows that it was not trained on."

    def summary(self) -> list[tuple[str, str]]:
        """The main figures as (name, text)."""
        return [
            (self.agreement_name, self.agreement.text("rate" if self.is_classifier else "mean")),
            (measure_name(self.measure), self.score.text(self.measure)),
            ("Leaves", self.leaves.text("mean")),
        ]

    def to_dict(self) -> dict[str, Any]:
        return records.plain(self)

    @classmethod
    def from_dict(cls, stored: Any) -> "Stability":
        """Read what `to_dict` gave, or `bitao stability -o` wrote."""
        try:
            found = records.read(cls, stored)
            if found.resamples < 1:
                raise ValueError("there are no resamples")
        except ValueError as error:
            raise BitaoError(f"This is not what `bitao stability` writes: {error}.") from None
        return found

    def __repr__(self) -> str:
        lines = [self.caption, *(f"{name}: {text}" for name, text in self.summary())]
        found = (
            one for one in (*self.features, *self.pairs) if one.in_model or 2 * one.fits >= self.resamples
        )
        return "\n".join([*lines, *(f"{one.name}: in {one.fits} of {self.resamples}" for one in found)])
