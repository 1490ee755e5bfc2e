"""Exact solving of linear inequalities that have at most two variables each.

Fourier-Motzkin elimination in Python's unbounded integers. Eliminating a variable between two such
inequalities gives another, and dropping those that their neighbours imply keeps the system small.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from math import gcd
from typing import NamedTuple

NONE = -1


class Inequality(NamedTuple):
    """`a*x[i] + b*x[j] < c`, or `<= c` where not strict.

    Either i > j, or both are NONE. A term whose variable is NONE has the coefficient 0.
    """

    i: int
    a: int
    j: int
    b: int
    c: int
    strict: bool

    def coefficient(self, variable: int) -> int:
        return self.a if self.i == variable else self.b if self.j == variable else 0


class End(NamedTuple):
    """One end of a variable's range, which it may not reach if `strict`."""

    value: Fraction
    strict: bool


# The tightest end on one side. None is no limit.
Limit = End | None

_PRUNE_FROM = 8


def inequality(variables: Sequence[int], weights: Sequence[float], bound: float, strict: bool) -> Inequality:
    """`sum(weights * variables) < bound`, or `<=`, with each double taken at its exact value."""
    ratios = [number.as_integer_ratio() for number in (*weights, bound)]
    scale = max(denominator for _, denominator in ratios)  # All are powers of two.
    *whole, c = (numerator * (scale // denominator) for numerator, denominator in ratios)
    if len(variables) == 1:
        return Inequality(variables[0], whole[0], NONE, 0, c, strict)
    return _ordered(variables[0], whole[0], variables[1], whole[1], c, strict)


def _ordered(i: int, a: int, j: int, b: int, c: int, strict: bool) -> Inequality:
    if i == j:
        return Inequality(i if a + b else NONE, a + b, NONE, 0, c, strict)
    return Inequality(i, a, j, b, c, strict) if i > j else Inequality(j, b, i, a, c, strict)


def renamed(given: Inequality, old: int, new: int) -> Inequality:
    i, a, j, b, c, strict = given
    return _ordered(new if i == old else i, a, new if j == old else j, b, c, strict)


def combined(upper: Inequality, lower: Inequality, variable: int) -> Inequality:
    """What an upper and a lower limit on a variable imply for the other variables."""
    i, a, j, p, c, strict = upper
    if i == variable:
        i, a, p = j, p, a
    j, b, k, q, d, also_strict = lower
    if j == variable:
        j, b, q = k, q, b
    return _ordered(i, -q * a, j, p * b, p * d - q * c, strict or also_strict)


def is_feasible(system: Iterable[Inequality]) -> bool:
    return _eliminate(system) is not None


def solve(
    system: Iterable[Inequality], choose: Callable[[int, Limit, Limit], Fraction]
) -> dict[int, Fraction] | None:
    """A solution, or None if there is none. `choose` picks a variable's value between its limits."""
    steps = _eliminate(system)
    if steps is None:
        return None
    values = {NONE: Fraction(0)}
    for variable, limits in reversed(steps):
        lower: list[End] = []
        upper: list[End] = []
        for i, a, j, b, c, strict in limits:
            if i != variable:
                a, j, b = b, i, a
            if j not in values:  # Its last inequalities went with this variable, so it is free.
                values[j] = choose(j, None, None)
            (upper if a > 0 else lower).append(End((c - b * values[j]) / a, strict))
        tightest_upper = min(upper, key=lambda limit: (limit.value, not limit.strict), default=None)
        values[variable] = choose(variable, max(lower, default=None), tightest_upper)
    del values[NONE]
    return values


def _eliminate(system: Iterable[Inequality]) -> list[tuple[int, list[Inequality]]] | None:
    """Each variable in its turn with the inequalities that then held it, or None on a contradiction."""
    # For each variable, its tightest limits alone: these are the boxes, and most contradictions show here.
    upper: dict[int, Inequality] = {}
    lower: dict[int, Inequality] = {}
    pairs: list[Inequality] = []
    steps = []
    while True:
        for new in system:
            i, a, j, _, c, strict = new
            if j != NONE:
                pairs.append(new)
            elif i == NONE:
                if c < strict:
                    return None
            else:
                same, opposite = (upper, lower) if a > 0 else (lower, upper)
                old = same.get(i)
                if old is None or c * abs(old.a) - old.c * abs(a) < strict:
                    same[i] = new
                    old = opposite.get(i)
                    if old is not None and c * abs(old.a) + old.c * abs(a) < (strict or old.strict):
                        return None
        if not pairs:
            break
        variable = _cheapest(pairs, upper, lower)
        held = [pair for pair in pairs if variable in (pair.i, pair.j)]
        pairs = [pair for pair in pairs if variable not in (pair.i, pair.j)]
        if len(held) >= _PRUNE_FROM:
            held = _without_implied(held)
        held += [limits.pop(variable) for limits in (upper, lower) if variable in limits]
        steps.append((variable, held))
        above = [one for one in held if one.coefficient(variable) > 0]
        below = [one for one in held if one.coefficient(variable) < 0]
        system = [combined(high, low, variable) for high in above for low in below]
    for variable in upper.keys() | lower.keys():
        steps.append((variable, [limits[variable] for limits in (upper, lower) if variable in limits]))
    return steps


def _cheapest(pairs: list[Inequality], upper: dict[int, Inequality], lower: dict[int, Inequality]) -> int:
    """The variable whose elimination makes the fewest new inequalities."""
    signs: dict[int, list[int]] = {}
    for i, a, j, b, _, _ in pairs:
        if i not in signs:
            signs[i] = [i in lower, i in upper]
        if j not in signs:
            signs[j] = [j in lower, j in upper]
        signs[i][a > 0] += 1
        signs[j][b > 0] += 1
    return min([(below * above, variable) for variable, (below, above) in signs.items()])[1]


def _without_implied(pairs: list[Inequality]) -> list[Inequality]:
    """Of the lines that bound one variable from one side in terms of another, keep the envelope."""
    families = defaultdict(list)
    for i, a, j, b, c, strict in pairs:
        common = gcd(a, b, c)
        families[i, j, b > 0].append(Inequality(i, a // common, j, b // common, c // common, strict))
    kept = []
    for family in families.values():
        family.sort(
            key=lambda one: (Fraction(one.a, abs(one.b)), Fraction(one.c, abs(one.b)), not one.strict)
        )
        envelope: list[Inequality] = []
        for new in family:
            if envelope and _turn(envelope[-1], new) == 0:
                continue
            while len(envelope) > 1 and _is_implied(envelope[-2], envelope[-1], new):
                envelope.pop()
            envelope.append(new)
        kept += envelope
    return kept


def _turn(first: Inequality, second: Inequality) -> int:
    return second.a * abs(first.b) - first.a * abs(second.b)


def _is_implied(before: Inequality, middle: Inequality, after: Inequality) -> bool:
    """Whether the mixture of the outer two that is parallel to the middle one is at least as tight."""
    mixed = _turn(middle, after) * before.c + _turn(before, middle) * after.c
    slack = _turn(before, after) * middle.c - mixed
    return slack > 0 or (slack == 0 and (before.strict or after.strict or not middle.strict))
