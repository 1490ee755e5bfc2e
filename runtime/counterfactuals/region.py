"""A set of rows that one row may be changed into, and a lower bound on what that costs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from bitao.model.conditions import Bounds, Plain
from bitao.runtime.counterfactuals.polytope import FAR, Coordinate

# A feature, and whether it falls (-1), rises (1), or changes in a way that has no direction (0).
Move = tuple[int, int]
# A demand that any of several moves can meet, alone or in shares: what it costs by each alone.
Demand = dict[Move, float]

# No demand is free, so that gains can be divided by their cost.
_LEAST_COST = 1e-9


class Domain:
    """The values that one feature may still take, as options with the cheapest first."""

    def __init__(self, options: Sequence[Coordinate]) -> None:
        self.options, self.cheapest = options, options[0]
        self.value = self.cheapest.nearest
        self.cost, self.is_missing = self.cheapest.least_cost(), math.isnan(self.value)
        present = [option for option in options if not math.isnan(option.start)]
        self.low = min((option.low for option in present), default=math.inf)
        self.high = max((option.high for option in present), default=-math.inf)
        self._narrowed: dict[Plain, Domain | None] = {}

    def meeting(self, condition: Plain) -> "Domain | None":
        """What is left under a condition on this feature alone."""
        if condition not in self._narrowed:
            left = [part for option in self.options if (part := option.meeting(condition))]
            left.sort(key=Coordinate.least_cost)
            self._narrowed[condition] = self if left == self.options else Domain(left) if left else None
        return self._narrowed[condition]


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    """A domain for each feature, and conditions on two features, the lines.

    Its corner has each feature's cheapest value. That is its nearest row, unless a line cuts it off.
    """

    domains: Mapping[int, Domain]
    lines: tuple[Bounds, ...] = ()

    def meeting(self, conditions: Iterable[Plain]) -> "Neighbourhood | None":
        """The part that meets these conditions too, or None if there plainly is none."""
        domains, lines = dict(self.domains), self.lines
        for condition in conditions:
            own: Iterable[Plain] = [condition]
            if isinstance(condition, Bounds) and len(condition.features) == 2:
                lines += (condition,)
                may_stay = condition.missing or not any(domains[f].is_missing for f in condition.features)
                own = () if may_stay else (Bounds((feature,), (1.0,)) for feature in condition.features)
            for one in own:
                if (domain := domains[one.features[0]].meeting(one)) is None:
                    return None
                domains[one.features[0]] = domain
        return Neighbourhood(domains, lines)

    def narrowed_to(self, part: "Neighbourhood") -> "Neighbourhood":
        """Given a part of what this region holds for some of its features."""
        return Neighbourhood({**self.domains, **part.domains}, self.lines + part.lines)

    @property
    def corner(self) -> dict[int, float]:
        return {feature: domain.value for feature, domain in self.domains.items()}

    @property
    def corner_cost(self) -> float:
        return sum(map(attrgetter("cost"), self.domains.values()))

    def binding_lines(self) -> Iterator[Bounds]:
        """A value that may stay missing is best so, and then its lines hold whatever the other value is."""
        for line in self.lines:
            first, second = line.features
            if not (self.domains[first].is_missing or self.domains[second].is_missing):
                yield line

    def crossings(self) -> list[Demand] | None:
        """What each line that cuts the corner off demands. None if one is out of reach."""
        demands = []
        for line in self.binding_lines():
            (first, second), (w1, w2) = line.features, line.weights
            total = w1 * self.domains[first].value + w2 * self.domains[second].value
            if line.low <= total < line.high or math.isnan(total):
                continue
            must_rise = total < line.low
            distance, demand, furthest = line.low - total if must_rise else total - line.high, {}, 0.0
            for feature, weight in zip(line.features, line.weights, strict=True):
                domain, rises = self.domains[feature], (weight > 0) == must_rise
                end = domain.high if rises else domain.low
                furthest += weight * end
                if end != domain.value:
                    cost = distance / abs(weight) / domain.cheapest.spread
                    demand[feature, 1 if rises else -1] = _bounded(cost)
            if not demand or (furthest < line.low if must_rise else furthest >= line.high):
                return None
            demands.append(demand)
        return demands

    def hardest_demand(self, wider: "Neighbourhood") -> Demand | None:
        """The dearest thing that the corner of a wider region must do to get here. Empty if it is here."""
        if (crossings := self.crossings()) is None:
            return None

        def move(feature: int, direction: int) -> Move:
            old = wider.domains[feature]
            return feature, 0 if old.is_missing or old.cheapest.is_level else direction

        demands = [{move(*key): cost for key, cost in crossing.items()} for crossing in crossings]
        for feature, domain in self.domains.items():
            if domain.cheapest is not (old := wider.domains[feature]).cheapest and domain.value != old.value:
                direction = 1 if domain.value > old.value else -1
                demands.append({move(feature, direction): _bounded(domain.cost - old.cost)})
        return max(demands, key=least_cost, default={})


def least_cost(demand: Demand) -> float:
    return min(demand.values())


def _bounded(cost: float) -> float:
    return min(max(cost, _LEAST_COST), FAR)
