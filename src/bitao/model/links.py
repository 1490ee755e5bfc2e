"""Links, each of which turns a row's total into its prediction."""

from dataclasses import dataclass
from decimal import Context, Decimal
from typing import ClassVar

import numpy as np

from bitao.model.target import Predictions, Target

# From the lowest total of points to the highest. Every export holds a prediction for each total between.
MAX_POINTS_RANGE = 20_000
# The size of any total, so that it fits every export's 32-bit integers.
MAX_POINTS = 10**9


@dataclass(frozen=True, eq=False)
class Link:
    # What outputs call the total.
    total_name: ClassVar[str] = "points"
    # 1 if a higher total has a higher risk or value, -1 if a lower one, and 0 if totals are in no order.
    risk_sign: ClassVar[int]

    def predictions(self, totals: range, target: Target) -> Predictions:
        """The prediction for each of these totals."""
        raise NotImplementedError

    def deciding_by(self, target: Target) -> "Link":
        """This link for a target with another cut-off. Only a link that stores its classes has to change."""
        return self


@dataclass(frozen=True, eq=False)
class LeafLink(Link):
    """A single tree's: the total is the number of the row's leaf, and a table has each leaf's prediction."""

    total_name = "leaf"
    risk_sign = 0
    table: Predictions

    def predictions(self, totals: range, target: Target) -> Predictions:
        return self.table

    def deciding_by(self, target: Target) -> "LeafLink":
        probabilities = self.table.probabilities
        return (
            self
            if probabilities is None
            else LeafLink(Predictions(target.decide(probabilities), probabilities))
        )


@dataclass(frozen=True)
class OddsLink(Link):
    """At `base_score` the odds against the event are `base_odds` to 1, and more points are safer."""

    risk_sign = -1
    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0

    def predictions(self, totals: range, target: Target) -> Predictions:
        # Decimal arithmetic gives the same bits on every machine, and a library's `pow` does not.
        exact, doubling = Context(prec=34, traps=[]), Decimal(self.points_to_double)
        doublings = exact.divide(exact.subtract(totals.start, Decimal(self.base_score)), doubling)
        odds = exact.multiply(Decimal(self.base_odds), exact.power(2, doublings))
        growth, chances = exact.power(2, exact.divide(1, doubling)), []
        for _ in totals:
            chances.append(
                [float(exact.divide(1, exact.add(1, one))) for one in (odds, exact.divide(1, odds))]
            )
            odds = exact.multiply(odds, growth)
        probabilities = np.ascontiguousarray(np.array(chances)[:, :: -1 if target.event else 1])
        return Predictions(target.decide(probabilities), probabilities)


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
