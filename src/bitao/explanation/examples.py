"""Two lifelike rows on either side of a crossing, which differ in one feature alone."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import islice, product
from operator import and_
from typing import Any

from bitao.errors import DataError
from bitao.explanation.crossings import Crossing, SumRegions
from bitao.explanation.inequalities import Inequality, Limit, inequality, renamed, solve
from bitao.explanation.regions import Region
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature
from bitao.model.statistics import ColumnSummary

Row = dict[str, Any]
# A region with choices has many pieces, and the first few are enough to find an example in.
_PIECES_TRIED = 8
# How lifelike an example is asked to be, in turn: (with no fraction in a column of whole numbers,
# within training's ranges, with no needless missing value).
_STANDARDS = tuple(product((True, False), repeat=3))


def features_on_paths(model: Ensemble, crossing: Crossing) -> list[int]:
    features: set[int] = set()
    for index, leaves in crossing.items():
        tree = model.trees[index]
        for leaf in leaves:
            path = tree.path_to(int(tree.leaf_nodes[leaf]))
            features.update(feature for node, _ in path for feature in tree.nodes[node].features)
    return sorted(features)


def examples(
    model: Ensemble, regions: SumRegions, feature: int, crossings: Sequence[Crossing]
) -> Iterator[tuple[Crossing, tuple[Row, Row]]]:
    """Rows that the predictor confirms, the most lifelike first."""
    name, raised = model.schema.names[feature], len(model.schema)
    rising = Region(1 << feature, 0, {}, ((0, inequality((feature, raised), (1.0, -1.0), 0.0, strict=True)),))
    counts = [
        one for one, seen in zip(model.schema.names, model.statistics.columns, strict=True) if seen.whole
    ]
    for (whole, in_range, complete), crossing in product(_STANDARDS, crossings):
        low, high = (
            reduce(and_, (regions.leaf_region(tree, leaves[side]) for tree, leaves in crossing.items()))
            for side in (0, 1)
        )
        moved = high.with_limits(lambda limit: renamed(limit, feature, raised))
        for both in islice((low & moved & rising).pieces(), _PIECES_TRIED):
            present = both.present
            if complete:
                barred = both.absent | sum(1 << f for f, codes in both.levels.items() if not codes)
                present |= sum(1 << f for f in features_on_paths(model, crossing)) & ~barred
            try:
                rows = _rows_in(model, both, present, feature, in_range)
                if not rows or (whole and any((row.get(one) or 0) % 1 for row in rows for one in counts)):
                    continue
                reached = model.leaves_in(model.encode(list(rows)))
            except (OverflowError, DataError):  # The leaves meet only beyond the largest double.
                continue
            is_shown = all(tuple(reached[:, tree]) == leaves for tree, leaves in crossing.items())
            if is_shown and rows[0][name] < rows[1][name]:
                rest = _typical_rest(model, crossing)
                yield crossing, (rows[0] | rest, rows[1] | rest)


def _typical_rest(model: Ensemble, crossing: Crossing) -> Row:
    """Values for the trees that take no part. They add alike to both rows, and so set the level of risk."""
    read = {f for index, tree in enumerate(model.trees) if index not in crossing for f in tree.used_features}
    row: Row = {}
    for index in sorted(read.difference(features_on_paths(model, crossing))):
        feature, column = model.schema[index], model.statistics.columns[index]
        if feature.is_numeric:
            row[feature.name] = float(math.ceil(column.typical)) if column.whole else column.typical
        else:
            row[feature.name] = _level(feature, column, allowed=-1)
    return row


def _rows_in(
    model: Ensemble, region: Region, present: int, feature: int, in_range: bool
) -> tuple[Row, Row] | None:
    """Two rows from a region in which one more variable, after the last feature, is the raised value."""
    schema, raised = model.schema, len(model.schema)
    system = region.system(present)
    if system is None:
        return None
    numeric = {f: f for f in range(raised) if present >> f & 1 and schema[f].is_numeric} | {raised: feature}
    if in_range:
        system += [limit for v, f in numeric.items() for limit in _range(v, model.statistics.columns[f])]

    def choose(variable: int, low: Limit, high: Limit) -> Fraction:
        index = numeric[variable]
        return _round_value(low, high, schema[index], model.statistics.columns[index])

    values = solve(system, choose)
    if values is None:
        return None
    row: Row = dict.fromkeys(model.used_features)
    for index in model.used_indices:
        if index in numeric:
            row[schema.names[index]] = float(values[index] if index in values else choose(index, None, None))
        elif present >> int(index) & 1:
            allowed = region.levels.get(index, -1)
            row[schema.names[index]] = _level(schema[index], model.statistics.columns[index], allowed)
    return row, row | {schema.names[feature]: float(values[raised])}


def _range(variable: int, column: ColumnSummary) -> list[Inequality]:
    if column.minimum is None or column.maximum is None:
        return []
    ends = ((-1.0, -column.minimum), (1.0, column.maximum))
    return [inequality((variable,), (sign,), end, strict=False) for sign, end in ends]


def _round_value(low: Limit, high: Limit, feature: Feature, column: ColumnSummary) -> Fraction:
    """A short decimal well inside the limits, so that rounding cannot carry it over a line."""
    span = 4 * Fraction(column.std or 1.0)
    start = low.value if low else high.value - span if high else Fraction(column.minimum or 0.0)
    # Columns of amounts have long upper tails, so a wide range is most lifelike near its start.
    width = min(high.value - start, span) if high else span
    if width <= 0:
        return start
    if column.whole and width < 40:
        wholes = range(math.ceil(start), math.floor(start + width) + 1)
        for whole in sorted(wholes, key=lambda whole: abs(whole - start - width / 2)):
            if (whole, True) not in (low, high) and whole not in feature.missing_numbers:
                return Fraction(whole)
    middle, unit = (
        start + width / 2,
        Fraction(10) ** (len(str(width.numerator)) - len(str(width.denominator))),
    )
    for _ in range(6):
        nearest = round(middle / unit) * unit
        for value in (nearest, nearest + unit):
            if abs(value - middle) <= width / 4 and float(value) not in feature.missing_numbers:
                return value
        unit /= 10
    return middle


def _level(feature: Feature, column: ColumnSummary, allowed: int) -> str:
    """The commonest allowed level, or else a text that training never saw."""
    codes = [code for code in range(len(feature.levels or ())) if allowed >> code & 1]
    if feature.levels and codes:
        return feature.levels[max(codes, key=lambda code: column.level_rows[code])]
    text = "unseen"
    while text in feature.codes:
        text += "?"
    return text
