"""The training rows, encoded and weighted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.dataset import Dataset
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.hazards import cumulative_hazard
from bitao.trainer.losses.rates import as_rates
from bitao.trainer.tuning.losses import LEAST_HAZARD

# Up to this many cells, sorting the rows costs little beside the fit.
MOST_CELLS_MERGED = 2_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows with a weight of zero take no part, so a fold is the same rows with other weights."""

    X: NDArray[np.float64]
    # A class's index, or the value less `centre` and over `unit`, so that no tolerance has a unit.
    y: NDArray[np.float64]
    weight: NDArray[np.float64]
    # The real rows behind each: several where repeats were merged, none where a teacher made it.
    count: NDArray[np.int32]
    centre: float = 0.0
    unit: float = 1.0

    def loss_unit(self, loss: str) -> float:
        """What a loss of 1 on these rows is in the target's own unit."""
        return self.unit ** LOSSES[loss].unit_power

    @property
    def active(self) -> NDArray[np.int32]:
        return np.flatnonzero(self.weight).astype(np.int32)

    def take(self, rows: NDArray[np.integer]) -> "Rows":
        return replace(self, X=self.X[rows], y=self.y[rows], weight=self.weight[rows], count=self.count[rows])

    def followed_by(self, other: "Rows") -> "Rows":
        X, y = np.concatenate([self.X, other.X]), np.append(self.y, other.y)
        return replace(
            self,
            X=X,
            y=y,
            weight=np.append(self.weight, other.weight),
            count=np.append(self.count, other.count),
        )


@dataclass(frozen=True, eq=False)
class EncodedData:
    """A dataset as the numbers that the search takes: row for row, and in `rows` with repeats merged.

    For rates and survival, `labels` are rates and `weight` includes the exposure.
    """

    encoded: NDArray[np.float64]
    labels: NDArray[Any]
    weight: NDArray[np.float64]
    rows: Rows
    # For each given row, its place in `rows`; None when they are the same.
    place: NDArray[np.intp] | None

    def worth(self, n_classes: int) -> float:
        """How many well-behaved rows these are worth: a rare event or a heavy tail makes it fewer."""
        y, weight = self.rows.y, self.rows.weight
        n_rows = min(float(self.rows.count.sum()), weight.sum() ** 2 / (self.weight**2).sum())
        if n_classes > 2:
            return n_rows
        squares = (y - np.average(y, weights=weight)) ** 2
        variance = np.average(squares, weights=weight)
        return (
            n_rows / max(np.average((squares / variance) ** 2, weights=weight) / 3, 1) if variance else n_rows
        )

    def merged(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each of `rows`, the value of one of the given rows behind it."""
        if self.place is None:
            return values
        kept = np.empty(len(self.rows.y), values.dtype)
        kept[self.place] = values
        return kept

    def part(self, given: NDArray[np.integer]) -> Rows:
        """Some of the given rows, as weights on `rows`."""
        places = given if self.place is None else self.place[given]
        weights, size = self.weight[given], len(self.rows.y)
        count = np.bincount(places, weights > 0, size).astype(np.int32)
        return replace(
            self.rows, weight=np.bincount(places, weights, size).astype(float, copy=False), count=count
        )


def encode_data(data: Dataset, encoded: NDArray[np.float64]) -> EncodedData:
    """`encoded` holds the data's columns."""
    outcome, weight = data.outcome, data.weight_or_ones
    exposure = outcome.exposure
    if outcome.duration is not None:
        # As rpart does: the events are counts, and the baseline's cumulative hazard is their exposure.
        hazard = cumulative_hazard(outcome.duration, outcome.y, weight, 1.0, outcome.duration)
        exposure = np.maximum(hazard, LEAST_HAZARD * hazard.mean())
    if exposure is None:
        return _merged(encoded, outcome.y, weight, is_centred=outcome.is_number)
    # Rates get a mean of 1. Zero must stay zero, so they are not centred.
    rates = as_rates(outcome.y * 1.0, weight, exposure, outcome.target.name)
    given = _merged(encoded, *rates, is_centred=False)
    unit = float(np.average(given.rows.y, weights=given.rows.weight))
    return replace(given, rows=replace(given.rows, y=given.rows.y / unit, unit=unit))


def _merged(
    encoded: NDArray[np.float64], labels: NDArray[Any], weight: NDArray[np.float64], is_centred: bool
) -> EncodedData:
    """Merge repeats and sort what is left, so that the order of the rows cannot change the tree."""
    X, y, merged, count, place = (
        encoded,
        labels.astype(np.float64),
        weight,
        (weight > 0).astype(np.int32),
        None,
    )
    if encoded.size <= MOST_CELLS_MERGED:
        first, place = _distinct_rows(np.column_stack([encoded, y]))
        X, y = encoded[first], y[first]
        merged, count = np.bincount(place, weight).astype(float), np.bincount(place, count).astype(np.int32)
    centre, unit = 0.0, 1.0
    if is_centred:
        values, shares = y[merged > 0], merged[merged > 0] / merged[merged > 0].sum()
        centre = float((shares * values).sum())
        unit = float((shares * np.abs(values - centre)).sum()) or 1.0
        y = (y - centre) / unit
    return EncodedData(encoded, labels, weight, Rows(X, y, merged, count, centre, unit), place)


def _distinct_rows(cells: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """np.unique's index and inverse, without its three copies of the table. `cells` is overwritten."""
    cells += 0.0  # One bit pattern for every zero, and one for every NaN.
    cells[np.isnan(cells)] = np.nan
    order = cells.view(f"V{cells.shape[1] * cells.itemsize}").ravel().argsort(kind="stable")
    is_first, place = np.arange(len(cells)) == 0, np.empty_like(order)
    for column in cells.view(np.uint64).T:
        ordered = column[order]
        is_first[1:] |= ordered[1:] != ordered[:-1]
    place[order] = is_first.cumsum() - 1
    return order[is_first], place
