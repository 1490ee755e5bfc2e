"""The parts of a model file that are a scorecard's own."""

from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

import numpy as np

from bitao.model.ensemble import Ensemble, band_tree
from bitao.model.links import MAX_POINTS, MAX_POINTS_RANGE, OddsLink, StepLink
from bitao.model.schema import Schema
from bitao.model.storage.entry import Entry
from bitao.model.storage.nodes import node_entries, read_tree
from bitao.model.storage.statistics import read_statistics, statistics_entry
from bitao.model.target import Target


def scorecard_entries(card: Ensemble) -> dict[str, Any]:
    trees = zip(card.trees, card.leaf_values, strict=True)
    return {
        "base": int(card.base),
        "scale": {key: float(value) for key, value in asdict(card.link).items()},
        "trees": [{"nodes": node_entries(tree), "points": points.tolist()} for tree, points in trees],
    }


def scorecard_statistics(card: Ensemble) -> dict[str, Any]:
    by_tree = [statistics_entry(replace(statistics, columns=())) for statistics in card.tree_statistics]
    for entry in by_tree:
        del entry["columns"]
    return statistics_entry(card.statistics) | {"band_cuts": list(map(int, card.band_cuts)), "trees": by_tree}


def read_scorecard(
    part: Entry, counts: Entry, schema: Schema, target: Target, provenance: dict[str, Any]
) -> Ensemble:
    def points(entry: Entry) -> int:
        return entry.integer(-MAX_POINTS, MAX_POINTS)

    part.require(len(target.class_texts) <= 2, "have two classes, or none")
    entries = part["trees"].each(lambda entry: entry)
    trees = tuple(read_tree(entry["nodes"], schema) for entry in entries)
    leaf_values = tuple(
        np.array(entry["points"].each(points, tree.n_leaves), np.int64)
        for entry, tree in zip(entries, trees, strict=True)
    )
    for entry in entries:
        entry.refuse_unread()
    cuts = counts["band_cuts"].each(points)
    by_tree = counts["trees"].each(lambda entry: entry, len(trees))
    statistics = read_statistics(counts, schema, band_tree(cuts), target)
    tree_statistics = tuple(
        replace(
            read_statistics(_without_columns(entry), Schema(()), tree, target), columns=statistics.columns
        )
        for entry, tree in zip(by_tree, trees, strict=True)
    )
    base, scale = points(part["base"]), _scale(part["scale"], target)
    card = Ensemble(
        schema, trees, target, leaf_values, base, scale, tree_statistics, cuts, statistics, provenance
    )
    largest = abs(base) + sum(int(np.abs(own).max()) for own in leaf_values)
    part.require(largest <= MAX_POINTS, f"have totals of at most {MAX_POINTS:,} points")
    part.require(
        len(card.totals) <= MAX_POINTS_RANGE, f"have totals within {MAX_POINTS_RANGE:,} points of each other"
    )
    ends = (card.totals.start, *cuts, card.totals.stop)
    counts["band_cuts"].require(
        all(low < high for low, high in pairwise(ends)), "rise, among the possible totals"
    )
    return card


def _without_columns(entry: Entry) -> Entry:
    return Entry(entry.unread() | {"columns": []}, entry.place)


def _scale(entry: Entry, target: Target) -> OddsLink | StepLink:
    def positive(key: str) -> float:
        entry[key].require(1e-200 <= entry[key].number() <= 1e200, "be from 1e-200 to 1e200")
        return entry[key].number()

    scale = (
        StepLink(positive("step"))
        if target.classes is None
        else OddsLink(entry["base_score"].number(), positive("base_odds"), positive("points_to_double"))
    )
    if isinstance(scale, OddsLink):
        entry.require(scale.points_to_double >= 0.01, "take at least 0.01 points to double the odds")
    entry.refuse_unread()
    return scale
