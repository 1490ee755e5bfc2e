"""How later rows differ from the training rows: the figures, their wording and their JSON form."""

from dataclasses import dataclass
from typing import Any, Literal

from bitao.evaluation import records
from bitao.formatting import counted, name_text, percent_text

ShiftKind = Literal["leaves", "bands", "values", "gaps", "unseen"]
_TITLES = {
    "leaves": "the leaves",
    "bands": "the bands of points",
    "values": "{}",
    "gaps": "gaps in {}",
    "unseen": "unseen levels of {}",
}
_MOST_NAMED = 3


@dataclass(frozen=True)
class Shift:
    """One thing that is tested: the shares of rows in its bins, in training and now."""

    # The feature; or the kind again, for leaves and bands.
    name: str
    kind: ShiftKind
    psi: float
    # For this thing alone. The alarm also allows for the number of things tested.
    p_value: float
    drifted: bool
    labels: tuple[str, ...]
    training: tuple[float, ...]
    now: tuple[float, ...]

    @property
    def title(self) -> str:
        return _TITLES[self.kind].format(name_text(self.name))

    @property
    def text(self) -> str:
        """The bin that changed most: `under 1200: from 10.0% to 31.5%`."""
        changes = [abs(new - old) for new, old in zip(self.now, self.training, strict=True)]
        most = 0 if self.kind in ("gaps", "unseen") else changes.index(max(changes))
        return (
            f"{self.labels[most]}: from {percent_text(self.training[most])} to {percent_text(self.now[most])}"
        )


@dataclass(frozen=True)
class Period:
    """All rows, or those with one value of `by`. What moved most comes first among the shifts."""

    name: str
    rows: int
    drifted: bool
    # The mean risk or value that is predicted, and the share of rows predicted to be the event.
    predicted: float | None
    flagged: float | None
    shifts: tuple[Shift, ...]

    @property
    def moved(self) -> str:
        """The first few things that raise the alarm."""
        titles = [shift.title for shift in self.shifts if shift.drifted]
        return ", ".join(titles[:_MOST_NAMED]) + f" and {len(titles) - _MOST_NAMED} more" * (
            len(titles) > _MOST_NAMED
        )


@dataclass(frozen=True, repr=False)
class Monitoring:
    """Rows without labels, against a model's training rows. `drifted` is the alarm."""

    fingerprint: str
    drifted: bool
    by: str | None
    # The least population stability index that can raise the alarm.
    threshold: float
    training_rows: int
    is_risk: bool
    overall: Period
    periods: tuple[Period, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        rows = f"{counted(self.overall.rows, 'row')} against {self.training_rows:,} in training"
        if not self.drifted:
            return f"No drift was found in {rows}: no shift is both beyond chance and large enough to matter."
        moved = [period for period in self.periods if period.drifted]
        verdict = f"Drift was found in {rows}"
        verdict += (
            f". What moved most: {self.overall.moved}." if self.overall.drifted else ", though not overall."
        )
        if not moved:
            return verdict
        worst = max(moved, key=lambda period: period.shifts[0].psi)
        where = f"{len(moved):,} of {counted(len(self.periods), 'value')} of {name_text(self.by or '')}"
        return f"{verdict} It shows in {where}, and most in {worst.name!r}: {worst.moved}."

    def to_dict(self) -> dict[str, Any]:
        """Plain lists, numbers and text."""
        return records.plain(self)

    def __repr__(self) -> str:
        moved = (f"{shift.title}, {shift.text}" for shift in self.overall.shifts if shift.drifted)
        return "\n".join([self.verdict, *moved, *self.notes])
