"""The rows of the report's tables: leaves, bands, reasons, features, pairs and settings."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from bitao.explanation.effects import Effect
from bitao.explanation.formats import PrintedSplit
from bitao.explanation.listing import listing_of
from bitao.explanation.reasons import Reason, ReasonTable
from bitao.formatting import grouped, level_text, listed, number_text, percent_text, rounded_text
from bitao.intervals import Estimate
from bitao.model.conditions import Levels, Presence
from bitao.model.ensemble import Ensemble
from bitao.report.decisions.ranges import rough_range
from bitao.report.scene import Scene
from bitao.report.tree.cards import prediction_text
from bitao.results.evaluation import EvaluationRecord, LeafFigures

_FIT = {
    "rows": "rows",
    "count_lines": "lines in the table of counts",
    "sampled_rows": "rows sampled to find the conditions",
    "loss": "loss",
    "alpha": "penalty on size (alpha)",
    "smoothing": "smoothing of the leaves",
    "least_leaf": "fewest rows allowed in a leaf or bin",
    "teacher_agreement": "agreement with the teacher",
    "prior": "shares of the classes in the population",
    "weight": "column of weights",
    "count": "column of counts",
    "exposure": "column of exposures",
    "duration": "column of durations",
    "horizon": "horizon",
    "censored": "values that mean censored",
    "max_points": "most points in all",
}


class ReasonRow(NamedTuple):
    text: str
    # Which of the leaf's rows are given it, if not all; and how much its conditions raised the risk.
    where: str
    rise: float


class BandRow(NamedTuple):
    """A tree's leaf, or a scorecard's band of points."""

    band: int
    node: int
    name: str
    # For a band with several totals, these run from that of its lowest to that of its highest.
    prediction: str
    # Empty in a regression.
    probability: str
    rows: int
    totals: list[str]
    training: Estimate
    now: LeafFigures | None


class FeatureRow(NamedTuple):
    name: str
    importance: float
    numbers: list[int]
    values: str
    missing: str
    missing_share: float
    effect: Effect | None


class PairRow(NamedTuple):
    names: tuple[str, ...]
    splits: list[PrintedSplit]
    # None when training had no limit on pairs.
    allowed: bool | None


def band_rows(scene: Scene, now: EvaluationRecord | None) -> list[BandRow]:
    model, evidence, rows = scene.model, scene.evidence, []
    for band, node in enumerate(model.bands.leaf_nodes.tolist()):
        totals = model.band_totals(band)
        ends = [total - model.lowest_total for total in (*totals[:1], *totals[-1:])]
        predictions = dict.fromkeys(prediction_text(scene, end) for end in ends)
        fitted = (evidence.fitted_probability(end) for end in ends)
        rows.append(
            BandRow(
                band=band,
                node=node,
                name=scene.listing.band_text(band),
                prediction=(" or " if model.is_classifier else " to ").join(predictions),
                probability=" to ".join(
                    dict.fromkeys(percent_text(one) for one in fitted if one is not None)
                ),
                rows=int(model.statistics.rows[node]),
                totals=list(map(grouped, evidence.totals(node))),
                training=evidence.estimate(node),
                now=now.leaves[band] if now else None,
            )
        )
    return rows


def leaf_reasons(scene: Scene, table: ReasonTable, leaf: int) -> list[ReasonRow]:
    """All that a row of the leaf could be told, down to the last that could be among its first few."""
    rows: list[ReasonRow] = []
    certain = 0
    for reason in table.by_leaf[0][leaf]:
        if certain == table.count:
            break
        wordings = _for_values(reason)
        certain += any(not gate for gate, _ in wordings)
        gates = defaultdict(list)
        for gate, text in wordings:
            parts = [part for part in gate if not isinstance(part, Presence) or part.missing]
            gates[text].append(" and ".join(map(scene.wording.condition, parts)))
        for text, some in gates.items():
            rows.append(ReasonRow(text, "; or ".join(some) if all(some) else "", reason.rise))
    if table.always and certain < table.count:
        rows.append(ReasonRow(table.always, "", 0))
    return rows


def _for_values(reason: Reason) -> list[Any]:
    """A reason's wordings, less those for a missing value or an unseen level unless it has no other."""

    def is_unknown(part: Any) -> bool:
        return part.missing if isinstance(part, Presence) else isinstance(part, Levels) and not part.codes

    return [one for one in reason.wordings if not any(map(is_unknown, one[0]))] or list(reason.wordings)


def reason_costs(table: ReasonTable | None) -> list[tuple[str, float]]:
    """A scorecard's reasons, each with its largest shortfall, in points."""
    costs: dict[str, float] = {}
    for reason in (one for tree in (table.by_leaf if table else ()) for leaf in tree for one in leaf):
        for _, text in _for_values(reason):
            if text:
                costs[text] = max(costs.get(text, 0), round(reason.rise, 1))
    return sorted(costs.items(), key=lambda cost: -cost[1])


def bands_axis(bands: list[BandRow]) -> tuple[float, float]:
    return strip_axis([band.training for band in bands] + [band.now.now for band in bands if band.now])


def strip_axis(estimates: Iterable[Estimate], *held: float) -> tuple[float, float]:
    """The start and the length of an axis that holds these figures, for the strips in a table."""
    parts = [part for one in estimates if one.value is not None for part in (one.value, one.low, one.high)]
    ends = [part for part in (*parts, *held) if part is not None] or [0.0]
    return min(ends), max(ends) - min(ends) or 1.0


def feature_rows(scene: Scene, effects: list[Effect]) -> list[FeatureRow]:
    """The features that the model uses, the most important first."""
    model, splits = scene.model, scene.listing.splits()
    shares, by_name = model.importances(), {effect.feature: effect for effect in effects}
    rows = []
    for index in model.used_indices:
        feature, column = model.schema[index], model.statistics.columns[index]
        if feature.levels is not None:
            values = listed([level_text(level) for level in feature.levels], 8)
        elif feature.boolean:
            values = "true and false"
        elif column.minimum is None or column.maximum is None:
            values = "numbers"
        elif scene.density:
            values = grouped("within {} to {}".format(*map(rounded_text, rough_range(column))))
        else:
            values = grouped(f"{rounded_text(column.minimum, 5)} to {rounded_text(column.maximum, 5)}")
        share = column.missing / max(model.statistics.rows[0], column.missing, 1)
        missing = percent_text(share) if share else "none"
        if codes := [*map(number_text, feature.missing_numbers), *map(level_text, feature.missing_texts)]:
            missing += f"; written as {listed(codes, 4)}"
        numbers = list(dict.fromkeys(split.number for split in splits if index in split.features))
        rows.append(
            FeatureRow(
                feature.name, shares[feature.name], numbers, values, missing, share, by_name.get(feature.name)
            )
        )
    return sorted(rows, key=lambda row: -row.importance)


def fractions(scene: Scene, rows: Iterable[dict[str, Any]]) -> list[str]:
    """The columns of whole numbers to which these made-up rows give a fraction."""
    columns = dict(zip(scene.model.schema.names, scene.model.statistics.columns, strict=True))
    cells = ((name, value) for row in rows for name, value in row.items() if columns[name].whole and value)
    return scene.names(dict.fromkeys(name for name, value in cells if value % 1))


def pair_rows(scene: Scene) -> list[PairRow]:
    limits, splits = scene.model.history.constraints, defaultdict(list)
    for split in scene.listing.splits():
        if len(split.features) == 2:
            splits[tuple(scene.model.schema.names[index] for index in sorted(split.features))].append(split)

    def allowed(names: set[str]) -> bool | None:
        if limits.pairs is None and not limits.unpaired:
            return None
        named = limits.pairs is None or names in map(set, limits.pairs)
        return names in map(set, limits.ratios) or (named and names.isdisjoint(limits.unpaired))

    return [PairRow(names, own, allowed(set(names))) for names, own in splits.items()]


def settings(stored: dict[str, Any]) -> list[tuple[str, str]]:
    """Stored settings as text. Those left at None are omitted, and the parts of an object are spelled out."""

    def text(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name}: {text(part)}" for name, part in value.items() if part is not None)
        if isinstance(value, list | tuple) and all(isinstance(part, float) for part in value):
            return f"[{', '.join(map(text, value))}]"
        if isinstance(value, float):
            return rounded_text(value, 6)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)

    return [(name, text(value)) for name, value in stored.items() if value is not None]


def fit(model: Ensemble) -> dict[str, Any]:
    """What training chose, in words. Its working figures stay in the model file."""
    recorded = model.provenance.get("training") or {}
    return {words: recorded[name] for name, words in _FIT.items() if name in recorded} | (
        {"labels": "denoised before the search"} if "denoising" in recorded else {}
    )


def arguments(model: Ensemble) -> dict[str, Any]:
    """As they were given, except that a default which leaves the choice to training says so."""
    given, chosen = dict(model.history.arguments), model.history.training.least_leaf
    if given.get("min_samples_leaf") == 1 and chosen not in (None, 1):
        given["min_samples_leaf"] = f"automatic (training chose {chosen})"
    return given


def shape(model: Ensemble) -> list[tuple[str, str]]:
    """What can be said of any model, whatever its provenance."""
    target = model.target
    facts: dict[str, Any] = {
        "predicts": target.name,
        "classes": listed([level_text(text) for text in target.class_texts], 30) or None,
        "event": None if target.event is None else target.class_texts[target.event],
        "cut-off": None if target.cutoff is None else number_text(target.cutoff),
        "training rows": f"{model.statistics.rows[0]:,}",
        "size": listing_of(model).size_text(),
    }
    if model.is_single_tree:
        facts["splits on one feature"] = model.n_splits - model.n_pairs
        facts["splits on two features"] = model.n_pairs
    for heading, direction in (("must never fall with", 1), ("must never rise with", -1)):
        facts[heading] = (
            listed([name for name, d in model.monotonic_cst.items() if d == direction], 60) or None
        )
    return settings(facts)
