"""A model's statistics to and from its file, with any keys that a later release added."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar

from msgspec import UNSET

from bitao.model.ensemble import Ensemble, band_tree
from bitao.model.links import LeafLink
from bitao.model.records.base import PartError, each, require
from bitao.model.records.definition import Definition
from bitao.model.records.statistics import ColumnRecord, CountsRecord, StatisticsRecord
from bitao.model.statistics import ColumnSummary, Statistics
from bitao.model.tree import Tree

Part = TypeVar("Part", ColumnSummary, Statistics)


def statistics_entry(model: Ensemble) -> dict[str, Any]:
    entry = {"columns": [_entry(column) for column in model.statistics.columns]} | _entry(model.statistics)
    if model.is_single_tree:
        return entry
    by_tree = [_entry(statistics) for statistics in model.tree_statistics]
    return entry | {"band_cuts": list(map(int, model.band_cuts)), "trees": by_tree}


def with_statistics(
    definition: Definition, record: StatisticsRecord, entry: dict[str, Any], provenance: dict[str, Any]
) -> Ensemble:
    """The whole model. `entry` is what `record` was read from."""
    columns = each("columns", ColumnRecord.build, record.columns, list(definition.schema))
    columns = tuple(map(_with_unknown_keys, columns, entry["columns"]))

    def counted(counts: CountsRecord, stored: dict[str, Any], tree: Tree) -> Statistics:
        return _with_unknown_keys(counts.build(tree, definition.target, columns), stored)

    def without(*keys: str) -> dict[str, Any]:
        return {key: value for key, value in entry.items() if key not in keys}

    if isinstance(definition.link, LeafLink):
        (tree,) = definition.trees
        cuts, statistics = tuple(range(1, tree.n_leaves)), counted(record, without("columns"), tree)
        by_tree: tuple[Statistics, ...] = (statistics,)
    else:
        if record.band_cuts is UNSET or record.trees is UNSET:
            raise PartError("must have the keys 'band_cuts' and 'trees', for a scorecard")
        cuts, by_tree = (
            record.band_cuts,
            each("trees", counted, record.trees, entry["trees"], definition.trees),
        )
        statistics = counted(record, without("columns", "band_cuts", "trees"), band_tree(cuts))
    model = Ensemble(
        **definition._asdict(),
        tree_statistics=by_tree,
        band_cuts=cuts,
        statistics=statistics,
        provenance=provenance,
    )
    ends = (model.totals.start, *cuts, model.totals.stop)
    require(all(low < high for low, high in pairwise(ends)), "rise, among the possible totals", "band_cuts")
    return model


def _entry(part: ColumnSummary | Statistics) -> dict[str, Any]:
    record = ColumnRecord.of(part) if isinstance(part, ColumnSummary) else CountsRecord.of(part)
    return _merged(record.to_dict(), part.unknown)


def _with_unknown_keys(part: Part, stored: dict[str, Any]) -> Part:
    return replace(part, unknown=_beyond(stored, _entry(part)))


def _beyond(stored: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    """The keys of `stored` that `known` lacks, at any depth of objects."""
    nested = {key: _beyond(stored[key], value) for key, value in known.items() if isinstance(value, dict)}
    own = {key: value for key, value in stored.items() if key not in known}
    return own | {key: value for key, value in nested.items() if value}


def _merged(known: dict[str, Any], unknown: dict[str, Any]) -> dict[str, Any]:
    merged = dict(known)
    for key, value in unknown.items():
        merged[key] = (
            _merged(known[key], value) if isinstance(known.get(key), dict) else known.get(key, value)
        )
    return merged
