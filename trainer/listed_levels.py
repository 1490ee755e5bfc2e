"""Which of a column's levels a model lists. They are people's data, so it keeps only those that it needs."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from bitao.columns import Columns
from bitao.errors import BitaoWarning, DataError
from bitao.evaluation.counts import FIRST, MISSING, UNSEEN
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature, Schema, as_text_column
from bitao.model.splits import Cases, LevelSet, Node
from bitao.model.statistics import ColumnSummary
from bitao.model.tree import Tree
from bitao.trainer.prepare.features import categorical_feature

# A column with few levels is a set of categories, all of which a reader, a form and `monitor` want to see.
# With more, a level under this share or number of rows may well be a person or a place.
_MANY_LEVELS, _RARE_SHARE, _RARE_ROWS = 64, 0.01, 20

AnyModel = TypeVar("AnyModel", bound=Ensemble)


def without_idle_levels(model: AnyModel) -> AnyModel:
    """The same predictions, without the levels of unused columns or the rare ones that go as unseen does."""
    splits: dict[int, list[Node]] = {}
    for node in (node for tree in model.trees for node in tree.nodes):
        for index in node.features:
            splits.setdefault(index, []).append(node)
    features = [
        _narrowed(feature, index, splits.get(index, []), summary) if feature.levels else feature
        for index, (feature, summary) in enumerate(zip(model.schema, model.statistics.columns, strict=True))
    ]
    return _with_features(model, features)


def with_levels_of(model: AnyModel, columns: Columns) -> AnyModel:
    """The same predictions, with the levels that these rows hold and the model left out, for an edit."""
    arguments, features = model.history.arguments, list(model.schema)
    orders: dict[str, Any] = arguments.get("ordinal_features") or {}
    # Here a new level would fall in the last case, and an unseen one is of none.
    cases = (node for tree in model.trees for node in tree.nodes if isinstance(node, Cases))
    closed = {node.feature1 for node in cases if node.stand_ins[0] is None}
    for index, feature in enumerate(features):
        if feature.lists_all_levels or feature.name not in columns.by_name or index in closed:
            continue
        order = orders.get(feature.name) or orders.get(str(index)) or columns.orders.get(feature.name)
        column = as_text_column(columns.by_name[feature.name], feature.level_of)
        given = list(feature.missing_texts), arguments.get("fold_levels", True)
        with warnings.catch_warnings(action="ignore", category=BitaoWarning):
            try:
                found = categorical_feature(feature.name, column, order, *given)
            except (
                DataError
            ):  # These rows do not fit the order, so no condition can name the column's levels.
                continue
        features[index] = _joined(feature, found) if feature.levels else found
    return _with_features(model, features)


def _narrowed(feature: Feature, index: int, splits: list[Node], summary: ColumnSummary) -> Feature:
    if not splits:
        return replace(feature, levels=(), spellings=(), partial=False)
    rows = summary.level_rows
    if feature.ordered or not (feature.partial or len(rows) > _MANY_LEVELS):
        return feature
    least = max(_RARE_SHARE * sum(rows), _RARE_ROWS)
    needed = {code for code, count in enumerate(rows) if count >= least}
    for split in splits:
        needed |= _told_from_unseen(split, index, len(rows))
    # A level that would pass for a slip of another, or for a missing value, stays itself.
    short = _only(feature, needed)
    needed |= {
        int(code) for text, code in feature.codes.items() if code >= 0 and short.normalise(text) != text
    }
    return feature if len(needed) == len(rows) else _only(feature, needed)


def _told_from_unseen(split: Node, index: int, n_levels: int) -> set[int]:
    """The levels of a feature that this split treats otherwise than an unseen one."""
    every, found = set(range(n_levels)), set[int]()
    if isinstance(split, Cases):
        stand_in = split.stand_ins[split.features.index(index)]
        if stand_in is None and index == split.feature1:
            return every  # An unseen level is of no case.
        found = set() if stand_in is None else {int(stand_in)}
    for part in split.parts():
        if isinstance(part, LevelSet) and part.feature1 == index:
            found |= every - set(part.levels) if part.missing_left else set(part.levels)
    return found


def _only(feature: Feature, codes: set[int]) -> Feature:
    levels = tuple(level for code, level in enumerate(feature.levels or ()) if code in codes)
    spellings = tuple(own for code, own in enumerate(feature.spellings) if code in codes)
    return replace(feature, levels=levels, spellings=spellings if any(spellings) else (), partial=True)


def _joined(feature: Feature, found: Feature) -> Feature:
    new = tuple(level for level in found.levels or () if feature.normalise(level) not in feature.codes)
    spellings = feature.spellings and (*feature.spellings, *[()] * len(new))
    return replace(feature, levels=(*(feature.levels or ()), *new), spellings=spellings)


def _with_features(model: AnyModel, features: Sequence[Feature]) -> AnyModel:
    old, new = model.schema, Schema(tuple(features))
    if new == old:
        return model
    columns = tuple(map(_recounted, model.statistics.columns, old, new))
    trees = tuple(
        Tree([node.renumbered(old, new) for node in tree.nodes])
        if any(old[index] != new[index] for index in tree.used_features)
        else tree
        for tree in model.trees
    )
    statistics, *by_tree = (
        replace(one, columns=columns) for one in (model.statistics, *model.tree_statistics)
    )
    model = replace(model, schema=new, trees=trees, statistics=statistics, tree_statistics=tuple(by_tree))
    if not (weighted := model.provenance.get("weighted")):
        return model
    by_feature = {
        name: _reweighed(rows, old[old.index(name)], new[old.index(name)])
        for name, rows in weighted["features"].items()
    }
    return model.with_provenance(weighted=weighted | {"features": by_feature})


def _reweighed(rows: list[float], old: Feature, new: Feature) -> list[float]:
    """The weight of missing values, of unseen levels and of each level. Those that go count as unseen."""
    if old == new:
        return rows
    by_level = dict(zip(old.levels or (), rows[FIRST:], strict=True))
    listed = [by_level.pop(level, 0.0) for level in new.levels or ()]
    return [rows[MISSING], rows[UNSEEN] + sum(by_level.values()), *listed]


def _recounted(summary: ColumnSummary, old: Feature, new: Feature) -> ColumnSummary:
    if old == new:
        return summary
    rows = dict(zip(old.levels or (), summary.level_rows, strict=True))
    return replace(summary, level_rows=tuple(rows.get(level, 0) for level in new.levels or ()))
