"""How later rows differ from the training rows."""

from typing import Literal

from bitao.results.record import Count, Record

# "gaps" is the share of missing values, and "unseen" that of levels which training never saw.
# "range" is the share of a number's values beyond those of training.
ShiftKind = Literal["leaves", "bands", "values", "range", "gaps", "unseen"]


class Shift(Record, frozen=True):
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
    # Of unseen levels: the commonest by name, and how many there are.
    levels: tuple[str, ...] = ()
    n_levels: Count = 0


class Period(Record, frozen=True):
    """All rows, or those with one value of `by`. What moved most comes first among the shifts."""

    name: str
    rows: Count
    drifted: bool
    # The mean risk or value that is predicted, and the share of rows predicted to be the event.
    predicted: float | None
    flagged: float | None
    shifts: tuple[Shift, ...]


class MonitoringRecord(Record, frozen=True):
    """Rows without labels, against a model's training rows. `drifted` is the alarm."""

    fingerprint: str
    drifted: bool
    by: str | None
    # The least population stability index that can raise the alarm.
    threshold: float
    training_rows: Count
    is_risk: bool
    overall: Period
    periods: tuple[Period, ...] = ()
    notes: tuple[str, ...] = ()
    # Whether the values of `by` are times, which `periods` then has from the earliest on.
    is_by_time: bool = False
    # False for groups that training had too. Each differs from the whole, so none can raise the alarm.
    periods_are_tested: bool = True
