"""From a file of points to a card: its trees, the points that were left blank, and its checks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError
from bitao.explanation.points_file import cell_text
from bitao.explanation.regions import Regions
from bitao.model.bin_trees import leaf_groups
from bitao.model.characteristics import Characteristic
from bitao.model.links import MAX_POINTS, MAX_POINTS_RANGE, StepLink
from bitao.model.schema import Schema
from bitao.model.statistics import ColumnSummary
from bitao.model.tree import Tree
from bitao.trainer.scorecard.fitting import Card, Leaves, PointsRules, fit_points
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.scorecard.typed.partition import NO_BIN, Partition, TypedTree
from bitao.trainer.scorecard.typed.sheet import PointsFile, TypedCharacteristic

# The trees of the card that is being edited, each with the characteristic that it printed as.
Known = Sequence[tuple[Tree, Characteristic]]


def typed_trees(
    sheet: PointsFile, schema: Schema, columns: Sequence[ColumnSummary], known: Known = ()
) -> tuple[Schema, list[TypedTree]]:
    """The schema with any new special codes, and the trees. Bins that are `known` keep their very tree."""
    kept = [_as_in(known, typed) for typed in sheet.characteristics]
    found = [
        one or Partition(typed, schema, columns)
        for one, typed in zip(kept, sheet.characteristics, strict=True)
    ]
    for one in found:
        schema = one.with_special_codes(schema) if isinstance(one, Partition) else schema
    return schema, [one.tree(schema) if isinstance(one, Partition) else one for one in found]


def _as_in(known: Known, typed: TypedCharacteristic) -> TypedTree | None:
    texts = [one.text for one in typed.bins]
    for tree, characteristic in known:
        own = [cell_text(one.text) for one in characteristic.bins]
        if sorted(own) == sorted(texts):
            position = np.empty(len(own), np.intp)
            position[np.argsort(own, kind="stable")] = np.argsort(texts, kind="stable")
            return TypedTree(typed, tree, position[characteristic.bin_of_leaf])
    return None


def has_blanks(part: TypedTree) -> bool:
    return any(one.points is None for one in part.typed.bins)


def known_points(part: TypedTree, leaves: NDArray[np.int32], observed: Observed) -> NDArray[np.float64]:
    """By leaf. Where all bins are typed, missing values that have no bin get the rows' mean."""
    points = part.points
    if not has_blanks(part):
        points[part.bin_of_leaf == NO_BIN] = np.rint(
            np.average(np.nan_to_num(points)[leaves], weights=observed.weight)
        )
    return points


def with_points(parts: Sequence[TypedTree], leaves: Leaves, observed: Observed, rules: PointsRules) -> Card:
    """Typed points stay, and the blank ones are fitted around them. The card's level is yet to be set."""
    trees = [part.tree for part in parts]
    typed = [known_points(part, reached, observed) for part, reached in zip(parts, leaves.T, strict=True)]
    if rules.scale and not any(map(has_blanks, parts)):
        return Card(trees, [own.astype(np.int64) for own in typed], 0, rules.scale)
    # Leaves that were typed as one bin are fitted as one: all their rows count in its leading leaf.
    leads = [_leading_leaves(part, rules.schema) for part in parts]
    joined = np.array([lead[reached] for lead, reached in zip(leads, leaves.T, strict=True)], np.int32)
    card = fit_points(trees, joined.reshape(leaves.T.shape).T, observed, rules, typed=typed)
    points = [
        np.where(np.isnan(own), fitted[lead], own).astype(np.int64)
        for own, fitted, lead in zip(typed, card.points, leads, strict=True)
    ]
    return card._replace(points=points, base=0)


def _leading_leaves(part: TypedTree, schema: Schema) -> NDArray[np.intp]:
    first: dict[int, int] = {}
    for group in leaf_groups(part.tree, schema):
        for leaf in group.leaves:
            first.setdefault(int(part.bin_of_leaf[leaf]), leaf)
    return np.array([first[place] for place in part.bin_of_leaf.tolist()], np.intp)


def check_size(card: Card, source: str) -> None:
    reach, size = sum(int(np.ptp(own)) for own in card.points), sum(np.abs(own).max() for own in card.points)
    if reach >= MAX_POINTS_RANGE or abs(card.base) + size >= MAX_POINTS:
        raise BitaoError(
            f"The totals of {source} would be over {MAX_POINTS_RANGE:,} apart, or beyond {MAX_POINTS:,}. "
            "Use smaller points."
        )


def check_directions(card: Card, parts: Sequence[TypedTree], rules: PointsRules) -> None:
    """A model that says that an effect is monotone must keep it so."""
    for part, points in zip(parts, card.points, strict=True):
        for feature, way in rules.directions.items():
            risks = (points * card.link.risk_sign).tolist()
            for leaves in Regions(part.tree, rules.schema).disorders(risks, {feature: way}):
                place, name = part.typed.place(*part.bin_of_leaf[list(leaves)]), rules.schema.names[feature]
                banned, in_points = (
                    "fall" if sign > 0 else "rise" for sign in (way, way * card.link.risk_sign)
                )
                subject = "prediction" if isinstance(card.link, StepLink) else "risk"
                raise DataError(
                    f"{place}: in this model the {subject} must not {banned} as {name!r} rises, so the "
                    f"points must not {in_points}."
                )


def notes_on_missing(card: Card, parts: Sequence[TypedTree]) -> list[str]:
    return [
        f"{part.typed.name} has no bin for missing values, so they get its average, {points[leaves][0]}."
        for part, points in zip(parts, card.points, strict=True)
        if (leaves := part.bin_of_leaf == NO_BIN).any()
    ]
