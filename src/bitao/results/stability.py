"""What training again on resamples showed."""

from typing import Annotated

import msgspec

from bitao.results.record import Count, Record


class Spread(Record, frozen=True):
    """A figure's mean over the resamples, with its least and greatest value."""

    mean: float
    least: float
    most: float


class Recurrence(Record, frozen=True):
    """How many resamples split on a feature, or on a pair in one node; and how many did so at a root."""

    features: tuple[str, ...]
    fits: Count
    at_root: Count
    in_model: bool


class StabilityRecord(Record, frozen=True):
    """Models fitted on resamples, against one model. Each is judged on the rows that it left out."""

    fingerprint: str
    rows: Count
    resamples: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
    is_classifier: bool
    features: tuple[Recurrence, ...]
    pairs: tuple[Recurrence, ...]
    # Of all its trees, for a scorecard.
    leaves: Spread
    # The share of decisions that are the model's; in a regression, the mean distance from its prediction.
    agreement: Spread
    # The same within each of the model's leaves or bands, or None where no row was left out.
    leaf_agreement: tuple[float | None, ...]
    # The key of a measure, and that measure.
    measure: str
    score: Spread
    # Only for a scorecard: the number of its splits, and the name of each band of points.
    splits: Spread | None = None
    bands: tuple[str, ...] = ()
