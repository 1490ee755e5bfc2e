"""Links, each of which turns a row's total into its prediction."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from decimal import Context, Decimal
from itertools import accumulate, repeat
from typing import ClassVar, Literal

import numpy as np

from bitao.model.target import Predictions, Target

# From the lowest total of points to the highest. Every export holds a prediction for each total between.
MAX_POINTS_RANGE = 20_000
# The size of any total, so that it fits every export's 32-bit integers.
MAX_POINTS = 10**9
# Decimal arithmetic gives the same bits on every machine, and a library's `pow` does not.
_EXACT = Context(prec=34, traps=[])


@dataclass(frozen=True, eq=False)
class Link:
    # What a model with this link is called, and what outputs call its total.
    model_kind: ClassVar[Literal["tree", "scorecard"]] = "scorecard"
    total_name: ClassVar[str] = "points"
    # 1 if a higher total has a higher risk or value, -1 if a lower one, and 0 if totals are in no order.
    risk_sign: ClassVar[int]

    def predictions(self, totals: range, target: Target) -> Predictions:
        """The prediction for each of these totals."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, float]:
        """A scorecard's `scale`, as its file has it."""
        return {key: float(value) for key, value in asdict(self).items()}

    def deciding_by(self, target: Target) -> "Link":
        """This link for a target with another cut-off. Only a link that stores its classes has to change."""
        return self


@dataclass(frozen=True, eq=False)
class LeafLink(Link):
    """A single tree's: the total is the number of the row's leaf, and a table has each leaf's prediction."""

    model_kind = "tree"
    total_name = "leaf"
    risk_sign = 0
    table: Predictions

    def predictions(self, totals: range, target: Target) -> Predictions:
        return self.table

    def deciding_by(self, target: Target) -> "LeafLink":
        probabilities = self.table.probabilities
        return self if probabilities is None else LeafLink(target.predictions(probabilities))


@dataclass(frozen=True)
class OddsLink(Link):
    """At `base_score` the odds against the event are `base_odds` to 1, and more points are safer."""

    risk_sign = -1
    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0

    def predictions(self, totals: range, target: Target) -> Predictions:
        doubling = Decimal(self.points_to_double)
        doublings = _EXACT.divide(_EXACT.subtract(totals.start, Decimal(self.base_score)), doubling)
        odds = _EXACT.multiply(Decimal(self.base_odds), _EXACT.power(2, doublings))
        growth = _EXACT.power(2, _EXACT.divide(1, doubling))
        return _of_odds_against(_growing(odds, growth, len(totals)), target)


@dataclass(frozen=True)
class StepLink(Link):
    """Each point is worth `step` of the target's unit."""

    risk_sign = 1
    step: float = 1.0

    @property
    def fraction(self) -> tuple[float, float]:
        """The value is `points * numerator / denominator` in doubles: 3 steps of 0.1 are 0.3."""
        numerator, denominator = Decimal(repr(float(self.step))).as_integer_ratio()
        return (float(numerator), float(denominator)) if denominator < 2**53 else (self.step, 1.0)

    def predictions(self, totals: range, target: Target) -> Predictions:
        numerator, denominator = self.fraction
        return Predictions(np.array(totals, np.float64) * numerator / denominator)


@dataclass(frozen=True)
class FactorLink(Link):
    """Something is `at_zero` at a total of 0, and each point multiplies it by `factor`."""

    risk_sign = 1
    # What is multiplied, which is also the key of `at_zero` in a file.
    quantity: ClassVar[str]
    at_zero: float
    factor: float

    def to_dict(self) -> dict[str, float]:
        return {self.quantity: float(self.at_zero), "factor": float(self.factor)}

    def _amounts(self, totals: range) -> Iterator[Decimal]:
        factor = Decimal(self.factor)
        first = _EXACT.multiply(Decimal(self.at_zero), _EXACT.power(factor, totals.start))
        return _growing(first, factor, len(totals))


class RiskLink(FactorLink):
    """Points multiply the odds of the event, so that they rise with its risk."""

    quantity = "odds"

    def predictions(self, totals: range, target: Target) -> Predictions:
        return _of_odds_against((_EXACT.divide(1, odds) for odds in self._amounts(totals)), target)


class RateLink(FactorLink):
    """Points multiply the rate for each unit of exposure, so that each bin is a rating factor."""

    quantity = "rate"

    def predictions(self, totals: range, target: Target) -> Predictions:
        return Predictions(np.array([float(rate) for rate in self._amounts(totals)]))


class HazardLink(FactorLink):
    """Points multiply the cumulative hazard by the horizon. The risk by then is `1 - exp(-hazard)`."""

    quantity = "hazard"

    def predictions(self, totals: range, target: Target) -> Predictions:
        spared = (_EXACT.exp(_EXACT.minus(hazard)) for hazard in self._amounts(totals))
        return Predictions(np.array([float(_EXACT.subtract(1, share)) for share in spared]))


def _growing(first: Decimal, factor: Decimal, length: int) -> Iterator[Decimal]:
    return accumulate(repeat(factor, length - 1), _EXACT.multiply, initial=first)


def _of_odds_against(all_odds: Iterable[Decimal], target: Target) -> Predictions:
    chances = [
        [float(_EXACT.divide(1, _EXACT.add(1, one))) for one in (odds, _EXACT.divide(1, odds))]
        for odds in all_odds
    ]
    probabilities = np.ascontiguousarray(np.array(chances)[:, :: -1 if target.event else 1])
    return target.predictions(probabilities)
