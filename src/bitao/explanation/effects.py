"""The exact check that a feature's effect is monotone, and two rows that show it when it is not."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, product
from typing import Any, Literal

from bitao.errors import BitaoError, DataError
from bitao.explanation.inequalities import Inequality, Limit, inequality, renamed, solve
from bitao.explanation.regions import Region, Regions
from bitao.formatting import (
    level_text,
    name_text,
    number_text,
    percent_text,
    rounded_text,
    telling_digits,
    value_text,
)
from bitao.model.ensemble import Ensemble, single_tree_of
from bitao.model.schema import Feature
from bitao.model.statistics import ColumnSummary

Row = dict[str, Any]
# How many pairs of leaves are weighed in search of a telling example. The verdict needs only the first.
_EXAMPLES_WEIGHED = 32
# A region with choices has many pieces, and the first few are enough to find an example in.
_PIECES_TRIED = 8
# How lifelike an example is asked to be, in turn: (with no fraction in a column of whole numbers,
# within training's ranges, with no needless gap).
_STANDARDS = tuple(product((True, False), repeat=3))


@dataclass(frozen=True)
class Violation:
    """Two leaves between which the risk moves against `direction` when only `feature` rises.

    Each pair gives the lower value of the feature first. `rows` have been run through the predictor, and are
    None only where the leaves meet in a sliver too thin for a double. Features outside `relevant` are on
    neither path, so any value would do for them.
    """

    feature: str
    direction: int
    leaves: tuple[int, int]
    risks: tuple[float, float]
    rows: tuple[Row, Row] | None
    relevant: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Effect:
    """Whether the risk ever falls, and ever rises, as one feature rises. `required` is the constraint."""

    feature: str
    required: int | None
    falls: Violation | None
    rises: Violation | None

    @property
    def shape(self) -> Literal["increasing", "decreasing", "flat", "mixed"]:
        if self.falls is None:
            return "flat" if self.rises is None else "increasing"
        return "decreasing" if self.rises is None else "mixed"


def effects(model: Ensemble) -> list[Effect]:
    """The effect of each numeric feature that the tree uses, over all its present values."""
    model = single_tree_of(model, "The exact check of effects")
    regions, required = Regions(model.tree, model.schema), model.monotonic_cst
    return [
        Effect(name, required.get(name), *(find_violation(model, name, way, regions) for way in (1, -1)))
        for name in model.used_features
        if model.schema[model.schema.index(name)].is_numeric
    ]


def violations(model: Ensemble) -> list[Violation]:
    """One violation for each of the model's own constraints that fails. None means that all hold.

    A scorecard is held to them in each of its trees, which is enough for their sum.
    """
    found = []
    for part in model.parts if not model.is_single_tree else [single_tree_of(model)]:
        regions = Regions(part.tree, part.schema)
        found += [find_violation(part, name, way, regions) for name, way in model.monotonic_cst.items()]
    return [violation for violation in found if violation is not None]


def find_violation(
    model: Ensemble, name: str, direction: int, regions: Regions | None = None
) -> Violation | None:
    """None if the risk never falls (direction 1), or never rises (-1), with a feature."""
    regions = regions or Regions(model.tree, model.schema)
    feature, risk = model.schema.index(name), model.risks.tolist()
    if not model.schema[feature].is_numeric:
        raise BitaoError(f"{name!r} holds text, so its effect has no direction.")
    if direction not in (1, -1):
        raise BitaoError(f"The direction of {name!r} must be 1 or -1, not {direction!r}.")
    disorders = islice(regions.disorders(risk, {feature: direction}), _EXAMPLES_WEIGHED)
    pairs = [(first, second) if direction > 0 else (second, first) for first, second in disorders]
    if not pairs:
        return None
    pairs.sort(key=lambda pair: -abs(risk[pair[0]] - risk[pair[1]]))
    leaves, rows = next(_examples(model, regions, feature, pairs), (pairs[0], None))
    relevant = tuple(model.schema.names[index] for index in _on_paths(model, leaves))
    risks = risk[leaves[0]], risk[leaves[1]]
    return Violation(
        name, direction, leaves, risks, rows, relevant, _sentence(model, name, leaves, rows, relevant)
    )


def _on_paths(model: Ensemble, leaves: tuple[int, int]) -> list[int]:
    tree = model.tree
    steps = (node for leaf in leaves for node, _ in tree.path_to(int(tree.leaf_nodes[leaf])))
    return sorted({int(feature) for node in steps for feature in tree.nodes[node].features})


def _examples(
    model: Ensemble, regions: Regions, feature: int, pairs: list[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], tuple[Row, Row]]]:
    """Rows that the predictor confirms, the most lifelike first."""
    name, raised = model.schema.names[feature], len(model.schema)
    rising = Region(1 << feature, 0, {}, ((0, inequality((feature, raised), (1.0, -1.0), 0.0, strict=True)),))
    counts = [
        one for one, seen in zip(model.schema.names, model.statistics.columns, strict=True) if seen.whole
    ]
    for (whole, in_range, complete), leaves in product(_STANDARDS, pairs):
        low, high = (regions.region(int(model.tree.leaf_nodes[leaf])) for leaf in leaves)
        moved = high.with_limits(lambda limit: renamed(limit, feature, raised))
        for both in islice((low & moved & rising).pieces(), _PIECES_TRIED):
            present = both.present
            if complete:
                barred = both.absent | sum(1 << f for f, codes in both.levels.items() if not codes)
                present |= sum(1 << f for f in _on_paths(model, leaves)) & ~barred
            try:
                rows = _rows_in(model, both, present, feature, in_range)
                if not rows or (whole and any((row.get(one) or 0) % 1 for row in rows for one in counts)):
                    continue
                if rows[0][name] < rows[1][name] and tuple(model.apply(list(rows))) == leaves:
                    yield leaves, rows
            except (OverflowError, DataError):  # The leaves meet only beyond the largest double.
                continue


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
    for index in model.tree.used_features:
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


def risk_name(model: Ensemble) -> str:
    """What directions and reasons speak of."""
    if model.target.event is None:
        return f"the predicted {name_text(model.target.name)}"
    return f"the probability of {level_text(model.target.class_texts[model.target.event])}"


def risk_texts(model: Ensemble, risks: Sequence[float]) -> list[str]:
    """Two leaves' risks, with enough digits to differ."""
    if not model.is_classifier:
        return [rounded_text(risk, telling_digits(risks, kind="g", least=4, most=17)) for risk in risks]
    texts = [percent_text(risk) for risk in risks]
    return texts if texts[0] != texts[1] else [number_text(risk) for risk in risks]


def _sentence(
    model: Ensemble,
    name: str,
    leaves: tuple[int, int],
    rows: tuple[Row, Row] | None,
    relevant: tuple[str, ...],
) -> str:
    risks = model.risks[list(leaves)].tolist()
    before, after = risk_texts(model, risks)
    verb = "falls" if risks[1] < risks[0] else "rises"
    change = f"{risk_name(model)} {verb} from {before} (leaf {leaves[0]}) to {after} (leaf {leaves[1]})"
    if rows is None:
        return f"As {name_text(name)} rises, {change}, in a region too thin to give an example."
    rise = f"As {name_text(name)} rises from {number_text(rows[0][name])} to {number_text(rows[1][name])}"
    others = ", ".join(_fact(other, rows[0][other]) for other in relevant if other != name)
    return f"{rise}, {change}" + f", where {others}" * bool(others) + "."


def _fact(name: str, value: float | str | None) -> str:
    return f"{name_text(name)} {'is' if value is None else '='} {value_text(value)}"
