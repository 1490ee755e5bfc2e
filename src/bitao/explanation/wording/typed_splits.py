"""The split that a typed condition stands for."""

import math
from collections.abc import Sequence

from bitao.errors import BitaoError
from bitao.explanation.wording.parsing import RuleReader, joined, parse_rule
from bitao.model.conditions import (
    Bounds,
    ByCase,
    Levels,
    Presence,
)
from bitao.model.schema import Schema
from bitao.model.splits import Case, Cases, IsMissing, LevelSet, Line, Node
from bitao.model.statistics import ColumnSummary


def parse_split(text: str, schema: Schema, columns: Sequence[ColumnSummary] = ()) -> Node:
    """The node that divides rows as a condition does. That of either side gives the same division.

    With the training `columns`, a pair's line is stated for their sizes, as the trainer's lines are.
    """
    conditions = parse_rule(text, schema)
    if len(conditions) == 2 and (both := joined(conditions[0], conditions[1], schema, either=False)):
        conditions = [both]
    if len(conditions) != 1:
        raise BitaoError(f"A node has one condition, and {text!r} has {len(conditions)}.")
    condition = conditions[0]
    if isinstance(condition, Presence):
        return IsMissing(condition.features[0])
    if isinstance(condition, ByCase):
        return _cases_node(condition, text)
    node = _plain_node(condition, text)
    if isinstance(node, Line) and node.feature2 >= 0 and columns:
        return node.stated(*(columns[feature].largest for feature in node.features))
    return node


def says_missing_side(text: str, schema: Schema) -> bool:
    """Whether a condition says in so many words which side missing values take."""
    reader = RuleReader(text, schema)
    return any(condition.missing for condition in reader.rule()) or reader.excludes_missing


def _plain_node(condition: Bounds | Levels, text: str) -> Line | LevelSet:
    if isinstance(condition, Levels):
        # A node sends missing values and unseen levels the same way, so naming either takes both.
        return LevelSet(
            condition.features[0], tuple(sorted(condition.codes)), condition.missing or condition.unseen
        )
    if math.isfinite(condition.low) and math.isfinite(condition.high):
        raise BitaoError(f"A node has one threshold, and {text!r} has two.")
    is_left = condition.low == -math.inf
    second, w2 = (condition.features[1], condition.weights[1]) if len(condition.features) == 2 else (-1, 0.0)
    threshold = condition.high if is_left else condition.low
    missing_left = condition.missing == is_left
    return Line(
        condition.features[0], second, condition.weights[0], w2, threshold, missing_left, condition.stand_ins
    )


def _cases_node(condition: ByCase, text: str) -> Cases:
    """The rows of `x >= t` go right, as in a plain line; those of `x < t` or of a set go left."""
    bounds = [then for _, then in condition.cases if isinstance(then, Bounds)]
    lines = [then for then in bounds if math.isfinite(then.low) or math.isfinite(then.high)]
    faces = {math.isfinite(then.high) for then in lines}
    if len(faces) > 1:
        raise BitaoError(f"The cases of {text!r} must all face one way: write each with <, or each with >=.")
    is_left = all(faces)
    cases = []
    for when, then in condition.cases:
        node = _plain_node(then, text)
        if isinstance(node, Line) and then not in lines:
            node = Line(node.feature1, threshold=node.threshold if is_left else -node.threshold)
        cases.append(Case(_plain_node(when, text), node))
    first = condition.cases[0][0]
    if isinstance(first, Bounds) and first.high == math.inf:
        cases.reverse()
    return Cases(
        (*cases[:-1], Case(None, cases[-1].split)), condition.missing == is_left, condition.stand_ins
    )
