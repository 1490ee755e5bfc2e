"""Lower bounds on the cost of getting from a region's corner to a wanted total.

Both come from linear programs that relax the problem. Moves are resources that cost 1 a unit. The lines that
must be crossed claim a share of that cost first, as a feasible solution of the dual does, and the points that
must be gained are then bought at what is left of it, as in a fractional knapsack.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bitao.runtime.counterfactuals.region import Demand, Move, least_cost


class Ramp(NamedTuple):
    """A gain of `slope` for each unit of a move, up to `length` units."""

    length: float
    slope: float


class Gains(NamedTuple):
    """The most that one tree can add to the total, and the ramps whose sum is never below what it adds."""

    most: int
    ramps: dict[Move, list[Ramp]]

    @classmethod
    def of(cls, leaves: Iterable[tuple[int, Demand]]) -> "Gains":
        """Given each leaf's gain, and a demand that must be met to reach it."""
        most, offers = 0, defaultdict(list)
        for gain, demand in leaves:
            most = max(most, gain)
            for move, cost in demand.items() if gain > 0 else ():
                offers[move].append((cost, gain))
        return cls(most, {move: _concave_cover(own) for move, own in offers.items()})


def _concave_cover(offers: list[tuple[float, int]]) -> list[Ramp]:
    """The least concave function through zero that is nowhere below these costs and gains."""
    edges: list[tuple[float, float]] = []
    cost, gain = 0.0, 0
    while offers := [(c, g) for c, g in offers if g > gain and c > cost]:
        slope, cost, gain = max(((g - gain) / (c - cost), c, g) for c, g in offers)
        edges.append((cost, slope))
    slopes_after = [slope for _, slope in edges[1:]] + [0.0]
    return [Ramp(end, slope - after) for (end, slope), after in zip(edges, slopes_after, strict=True)]


def cost_of_crossing(demands: list[Demand]) -> tuple[float, dict[Move, float]]:
    """The least cost of meeting all demands, and the share of each move's cost that this leaves unclaimed."""
    total = 0.0
    shares: dict[Move, float] = {}
    for demand in sorted(demands, key=least_cost, reverse=True):
        claim = min(shares.get(move, 1.0) * cost for move, cost in demand.items())
        total += claim
        for move, cost in demand.items():
            shares[move] = max(shares.get(move, 1.0) - claim / cost, 0.0)
    return total, shares


def cost_of_gaining(needed: float, trees: list[Gains], shares: Mapping[Move, float]) -> float:
    """The least cost of so many points, where a move costs only its unclaimed share."""
    if needed == math.inf or sum([gains.most for gains in trees]) < needed:
        return math.inf
    by_move: dict[Move, list[Ramp]] = defaultdict(list)
    for gains in trees:
        for move, ramps in gains.ramps.items():
            by_move[move] += ramps
    # Each stretch of a move between the ends of two ramps, as its cost a point and its points.
    stretches = []
    for move, ramps in by_move.items():
        ramps.sort()
        share, slope = shares.get(move, 1.0), 0.0
        for at in reversed(range(len(ramps))):
            slope += ramps[at].slope
            if slope > 0:
                stretches.append(
                    (share / slope, slope * (ramps[at].length - (ramps[at - 1].length if at else 0)))
                )
    cost = 0.0
    for unit_cost, points in sorted(stretches):
        cost += unit_cost * min(points, needed)
        if (needed := needed - points) <= 0:
            break
    return cost
