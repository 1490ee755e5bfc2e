"""Solving for the rows that try one tree hardest, node by node."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import product
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.explanation.inequalities import Inequality, Limit, inequality, solve
from bitao.explanation.reasons import Gate
from bitao.explanation.regions import EVERYWHERE, Region, Regions, region_of
from bitao.model.conditions import Bounds
from bitao.model.ensemble import Ensemble
from bitao.model.schema import UNSEEN, Feature
from bitao.model.splits import Cases, IsMissing, Leaf, LevelSet, Line, lines_of
from bitao.model.tree import Tree

Matrix = NDArray[np.float64]
# New values for some of a row's features, as a user would give them.
Change = dict[int, Any]

_SWAP_CASE = str.maketrans(ascii_letters, ascii_letters.swapcase())
# The levels of each feature that are also tried in other spellings.
_RESPELLED = 4
_POINTS_ON_A_LINE = 2
_TRIES_NEAR_A_POINT = 48
# PostgreSQL raises an error when a product underflows or overflows, so probes stay between these sizes.
_TINY, _HUGE = 1e-280, 1e280


def unseen_texts(feature: Feature) -> list[str]:
    """A new level, then those that a lax collation would take for known ones."""
    new = "unseen"
    while feature.normalise(new) in feature.codes:
        new += "!"
    accented = (f"{level}\N{COMBINING ACUTE ACCENT}" for level in (feature.levels or ())[:_RESPELLED])
    return [new, *(text for text in accented if feature.normalise(text) not in feature.codes)]


def slips(feature: Feature) -> list[str]:
    """Some known texts, in other ASCII case and with outer spaces."""
    known = [*(feature.levels or ())[:_RESPELLED], *feature.missing_texts[:1]]
    # A dotted İ is matched exactly where an engine could confuse it with another level's i.
    known = [text for text in known if "İ" not in text]
    swapped = (text.translate(_SWAP_CASE) for text in known)
    found = (
        " ",
        *(f"{text} " for text in known),
        *(slip for text in swapped for slip in (text, f"  {text}")),
    )
    return [text for text in dict.fromkeys(found) if text not in feature.codes]


def encoded_value(feature: Feature, value: Any) -> float:
    """As `predict` reads it, but with no warning of a slip."""
    is_level = not feature.is_numeric and value is not None
    return feature.encode_value(feature.normalise(value) if is_level else value)


def _mask(features: Any) -> int:
    return sum(1 << int(feature) for feature in features)


class Maker:
    def __init__(self, model: Ensemble, tree: Tree) -> None:
        self.model, self.tree = model, tree
        self.regions = Regions(tree, model.schema)
        self.random = np.random.default_rng(0)

    def reaches(self, node: int, rows: Matrix) -> NDArray[np.bool_]:
        reached = np.ones(len(rows), bool)
        for above, left in self.tree.path_to(node):
            reached &= self.tree.nodes[above].goes_left(rows) == left
        return reached

    def at(self, index: int, gates: list[Gate]) -> Iterator[tuple[Matrix, list[Change]]]:
        """Rows that reach a node, with the values in them that are spelled in a way of their own."""
        node, schema, region = self.tree.nodes[index], self.model.schema, self.regions.region(index)
        own_lines = [node] if isinstance(node, Line) else lines_of(node)
        parts: list[tuple[Region, list[Line]]] = [(EVERYWHERE, own_lines)]
        if isinstance(node, Leaf):
            # A leaf's reasons depend on which features of its path are missing or unseen, and on its gates.
            path = sorted(
                {f for above, _ in self.tree.path_to(index) for f in self.tree.nodes[above].features}
            )
            changes = [{f: value} for f in path for value in self._unknown(f)[:2]]
            for part in dict.fromkeys(part for gate in gates for part in gate):
                if isinstance(part, Bounds):
                    ends = (end for end in (part.low, part.high) if math.isfinite(end))
                    (first, second), (w1, w2) = (*part.features, -1)[:2], (*part.weights, 0.0)[:2]
                    parts[0][1].extend(Line(first, second, w1, w2, end) for end in ends)
                elif not schema[part.features[0]].is_numeric:
                    changes += [{part.features[0]: level} for level in schema[part.features[0]].levels or ()]
        elif isinstance(node, Cases):
            whens = [region_of(when, schema) for when in node.case_conditions(schema)]
            parts += [(when, lines_of(case.split)) for when, case in zip(whens, node.cases, strict=True)]
            changes = list(self._in_cases(node))
        elif isinstance(node, Line | LevelSet | IsMissing):
            changes = [{own: value} for own in node.features for value in self._spellings(own)]
            if isinstance(node, Line) and node.feature2 >= 0:
                missing = [
                    (own, code) for own in node.features for code in (math.nan, *schema[own].missing_numbers)
                ]
                changes += [{own: code} | _exposing(node, own, np.nan_to_num(code)) for own, code in missing]
                changes.append(dict.fromkeys(node.features, math.nan))
                parts += [
                    (Region(0, _mask([own]), {}, ()), lines_of(node.without(at)))
                    for at, own in enumerate(node.features)
                    if node.stand_ins[at] is not None
                ]
        else:
            raise BitaoError(f"verify cannot make rows for a split of the kind {type(node).__name__}.")
        for within, lines in parts:
            for line in lines:
                yield self._beside(index, region & within, line), []
            inside = self._inside(region & within, _mask(node.features))
            if inside is not None:
                yield self._changed(index, inside, [{}, *changes])

    def _changed(self, index: int, inside: Matrix, changes: list[Change]) -> tuple[Matrix, list[Change]]:
        rows = np.tile(inside, (len(changes), 1))
        for row, change in zip(rows, changes, strict=True):
            row[list(change)] = [
                encoded_value(self.model.schema[feature], v) for feature, v in change.items()
            ]
        kept = np.flatnonzero(self.reaches(index, rows))
        return rows[kept], [changes[at] for at in kept]

    def _unknown(self, index: int) -> list[Any]:
        feature = self.model.schema[index]
        # NaN comes twice, since a database is given it as NaN and as NULL in turn.
        return (
            [math.nan, math.nan, *feature.missing_numbers]
            if feature.is_numeric
            else [None, *unseen_texts(feature)]
        )

    def _spellings(self, index: int) -> list[Any]:
        """Each way to write a missing value or a level."""
        feature = self.model.schema[index]
        return [*self._unknown(index), *(() if feature.is_numeric else (*feature.codes, *slips(feature)))]

    def _in_cases(self, node: Cases) -> Iterator[Change]:
        """Every value of either feature, with each value of the other that the node tells apart."""
        telling: list[list[Any]] = []
        for splits in ([when for when, _ in node.cases if when], [split for _, split in node.cases]):
            levels = self.model.schema[splits[0].feature1].levels or ()
            by_sets = {
                tuple(code in split.levels for split in splits): level for code, level in enumerate(levels)
            }
            edges = [(line.w1, line.threshold) for split in splits for line in lines_of(split)]
            # Next to zero lie numbers too small for some engines.
            beside = (
                sign * value for sign, edge in edges for value in (edge, math.nextafter(edge, -math.inf))
            )
            telling.append(
                [
                    *by_sets.values(),
                    *(v if not v or abs(v) > _TINY else math.copysign(_TINY, v) for v in beside),
                ]
            )
        (first, second), (firsts, seconds) = node.features, telling
        pairs = [
            *product(firsts + self._spellings(first), seconds),
            *product([*firsts, self._unknown(first)[0]], self._spellings(second)),
        ]
        return ({first: x, second: y} for x, y in pairs)

    def _inside(self, region: Region, own: int) -> Matrix | None:
        """A row in a region, with a node's own features present if they can be."""
        found = (self._point(region, present, []) for present in dict.fromkeys((own, 0)))
        return next((row for row in found if row is not None), None)

    def _point(self, region: Region, own: int, more: list[Inequality]) -> NDArray[np.float64] | None:
        """A row with few missing values, or else with all that the region allows, which only loosen it."""
        if region.choices:
            wanted = region & Region(own, 0, {}, tuple((own, limit) for limit in more))
            region = wanted.any_piece() or region
        if region.choices:
            return None
        impossible = region.absent | _mask(f for f, codes in region.levels.items() if not codes)
        needed = region.present | own
        for present in (needed | _mask(self.model.used_indices) & ~impossible, needed):
            system = region.system(present)
            solved = None if system is None else solve([*system, *more], self._choose)
            if solved is None:
                continue
            row = np.full(len(self.model.schema), np.nan)
            for index in self.model.used_indices:
                if present >> index & 1:
                    row[index] = solved[index] if index in solved else self._free(index, region)
            return row
        return None

    def _free(self, index: int, region: Region) -> float:
        levels = self.model.schema[index].levels
        if levels is None:
            return self.random.uniform(*self._range(index))
        allowed = [code for code in range(len(levels)) if region.levels.get(index, -1) >> code & 1]
        return allowed[self.random.integers(len(allowed))] if allowed else UNSEEN

    def _range(self, index: int) -> tuple[float, float]:
        summary = self.model.statistics.columns[index]
        if summary.minimum is None or summary.maximum is None or summary.minimum == summary.maximum:
            return -1.0, 1.0
        return max(summary.minimum, -_HUGE), min(summary.maximum, _HUGE)

    def _choose(self, index: int, lower: Limit, upper: Limit) -> Fraction:
        """A value well within its limits, and within training's range where the two overlap."""
        least, most = map(Fraction, self._range(index))
        low = max(lower[0], least) if lower else least
        high = min(upper[0], most) if upper else most
        if low >= high:
            low = lower[0] if lower else high - max(most - least, abs(high))
            high = upper[0] if upper else low + max(most - least, abs(low))
        exact = low + (high - low) * Fraction(int(self.random.integers(2**18, 3 * 2**18)), 2**20)
        return Fraction(float(exact)) if low < float(exact) < high else exact

    def _beside(self, index: int, region: Region, node: Line) -> Matrix:
        """Pairs of rows that reach a node and are neighbouring doubles, one on each side of a line."""
        weights = (node.w1, node.w2)[: len(node.features)]
        line = [
            inequality(node.features, [sign * w for w in weights], sign * node.threshold, strict=False)
            for sign in (1.0, -1.0)
        ]
        found = (self._point(region, _mask(node.features), line) for _ in range(_POINTS_ON_A_LINE))
        rows = np.array([row for row in found if row is not None]).reshape(-1, len(self.model.schema))
        if node.feature2 >= 0:
            # Slide along the line by steps of all sizes, to meet many patterns of rounding.
            rows = np.tile(rows, (_TRIES_NEAR_A_POINT, 1))
            slid = rows[_POINTS_ON_A_LINE:, node.feature2]
            slid *= np.exp(self.random.normal(size=len(slid)) * 10 ** self.random.uniform(-4, 1, len(slid)))
        rows = _astride(node, rows)
        rows = np.where((rows != 0) & (np.abs(rows) < _TINY), np.copysign(_TINY, rows), rows)
        rows = rows[self.reaches(index, rows) & ~(np.abs(rows) > _HUGE).any(axis=1)]
        return rows[_most_telling(node, rows)]


def _exposing(node: Line, absent: int, mistaken_for: float) -> dict[int, float]:
    """A value of the other feature with which a missing one would go the wrong way, if read as a number."""
    weights = dict(zip(node.features, (node.w1, node.w2), strict=True))
    rest = node.threshold - weights.pop(absent) * mistaken_for
    ((other, weight),) = weights.items()
    row = np.full((1, max(node.features) + 1), np.nan)
    row[0, other] = rest / weight
    value = (rest + (1 if node.goes_left(row)[0] else -1) * (abs(rest) or 1.0) / 64) / weight
    return {other: value} if abs(value) < _HUGE else {}


def _astride(node: Line, rows: Matrix) -> Matrix:
    """Each row twice, its first feature at the last double that goes left and the first that does not."""
    with np.errstate(over="ignore", invalid="ignore"):
        product = node.w2 * rows[:, node.feature2] if node.feature2 >= 0 else np.zeros(len(rows))
        reach = 4 * np.spacing(np.maximum(np.abs(product), abs(node.threshold)))
        low, high = node.threshold - product - reach, node.threshold - product + reach
        for _ in range(64):
            middle = low + (high - low) / 2
            if ((middle == low) | (middle == high)).all():
                break
            left = middle + product < node.threshold
            low, high = np.where(left, middle, low), np.where(left, high, middle)
    pairs = np.repeat(rows, 2, axis=0)
    pairs[:, node.feature1] = node.w1 * np.column_stack([low, high]).ravel() + 0.0
    return pairs


def _most_telling(node: Line, rows: Matrix) -> list[int]:
    """The first few rows, and one for each slip of a single ulp in a constant that any of them would show."""
    chosen = set(range(min(len(rows), 4 * _POINTS_ON_A_LINE)))
    left = node.goes_left(rows)
    for towards in (-math.inf, math.inf):
        for slipped in (
            replace(node, threshold=math.nextafter(node.threshold, towards)),
            replace(node, w2=math.nextafter(node.w2, towards)),
        ):
            chosen.update(np.flatnonzero(slipped.goes_left(rows) != left)[:1].tolist())
    return sorted(chosen)
