"""The rows of the report's tables: leaves, bands, reasons, features, pairs and settings."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from bitao.explanation.effects import Effect
from bitao.explanation.points import PointsTable
from bitao.explanation.reasons import Reason, ReasonTable
from bitao.explanation.rules import Rule, Rules, training_estimate
from bitao.formatting import figure_text, grouped, level_text, listed, number_text, percent_text, rounded_text
from bitao.intervals import Estimate
from bitao.model.conditions import Levels, Presence
from bitao.model.ensemble import Ensemble
from bitao.model.splits import Node
from bitao.report.scene import Scene
from bitao.report.tree.cards import leaf_answer, totals
from bitao.results.evaluation import EvaluationRecord, LeafFigures


class ReasonRow(NamedTuple):
    text: str
    # Which of the leaf's rows are given it, if not all; and how much its tests raised the risk.
    where: str
    rise: float


class LeafRow(NamedTuple):
    rule: Rule
    answer: str
    conditions: list[str]
    # The fitted probability of the rule's `rate_class`, which smoothing and weights set apart from the rate.
    probability: float | None
    rows: int
    totals: list[str]
    training: Estimate
    now: LeafFigures | None
    reasons: list[ReasonRow]


class BandRow(NamedTuple):
    points: str
    # The answers to the band's lowest and highest totals.
    answer: str
    predicted: str
    rows: int
    training: Estimate
    now: LeafFigures | None
    totals: tuple[str, ...] = ()


class FeatureRow(NamedTuple):
    name: str
    importance: float
    numbers: list[int]
    values: str
    missing: str
    effect: Effect | None


class PairRow(NamedTuple):
    names: tuple[str, ...]
    # (number, words) for each test.
    tests: list[tuple[int, str]]
    # None when training had no limit on pairs.
    allowed: bool | None


def leaf_rows(scene: Scene, now: EvaluationRecord | None, reasons: ReasonTable | None) -> list[LeafRow]:
    model = scene.model
    return [
        LeafRow(
            rule,
            leaf_answer(scene, rule.leaf),
            scene.wording.conditions_to(model.tree, rule.node),
            rule.probabilities[rule.rate_class] if rule.probabilities and rule.rate_class else None,
            rule.rows,
            totals(model.statistics, rule.node),
            training_estimate(model, rule.node),
            now.leaves[rule.leaf] if now else None,
            _leaf_reasons(scene, reasons, rule.leaf) if reasons else [],
        )
        for rule in Rules(model)
    ]


def _leaf_reasons(scene: Scene, table: ReasonTable, leaf: int) -> list[ReasonRow]:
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
        rows += [ReasonRow(text, "; or ".join(some) * all(some), reason.rise) for text, some in gates.items()]
    return rows + [ReasonRow(table.always, "", 0)] * (bool(table.always) and certain < table.count)


def _for_values(reason: Reason) -> list[Any]:
    """A reason's wordings, less those for a gap or an unseen level unless it has no other."""

    def is_gap(part: Any) -> bool:
        return part.missing if isinstance(part, Presence) else isinstance(part, Levels) and not part.codes

    return [one for one in reason.wordings if not any(map(is_gap, one[0]))] or list(reason.wordings)


def reason_costs(table: ReasonTable | None) -> list[tuple[str, float]]:
    """A scorecard's reasons, each with the most points that one test can lose for it."""
    costs: dict[str, float] = {}
    for reason in (one for tree in (table.by_leaf if table else ()) for leaf in tree for one in leaf):
        for _, text in _for_values(reason):
            costs[text] = max(costs.get(text, 0), reason.rise)
    return sorted(costs.items(), key=lambda cost: -cost[1])


def band_rows(table: PointsTable, now: EvaluationRecord | None) -> list[BandRow]:
    card, rows = table.model, []
    kind = "rate" if card.is_classifier else "mean"
    for band, node in enumerate(card.bands.leaf_nodes.tolist()):
        totals = card.band_totals(band)
        ends = [total - card.lowest_total for total in (totals[0], totals[-1])] if totals else []
        answers = dict.fromkeys(map(table.evidence.prediction_text, ends)) if card.is_classifier else {}
        risks = dict.fromkeys(grouped(figure_text(kind, card.risks[end])) for end in ends)
        rows.append(
            BandRow(
                table.band_text(band),
                " or ".join(answers),
                " to ".join(risks),
                int(card.statistics.rows[node]),
                card.statistics.estimate(node, card.target.event),
                now.leaves[band] if now else None,
            )
        )
    return rows


def strip_axis(estimates: Iterable[Estimate], *held: float) -> tuple[float, float]:
    """The start and the length of an axis that holds these figures, for the strips in a table."""
    parts = [part for one in estimates if one.value is not None for part in (one.value, one.low, one.high)]
    ends = [part for part in (*parts, *held) if part is not None] or [0.0]
    return min(ends), max(ends) - min(ends) or 1.0


def _tests(scene: Scene) -> list[tuple[int, Node, str]]:
    """Each test with its words, and its number: that of a tree's node, or of a scorecard's first line."""
    if not isinstance(scene.rules, PointsTable):
        nodes = enumerate(scene.model.tree.nodes)
        return [(number, test, scene.wording.question(test)) for number, test in nodes if test.features]
    tests: dict[tuple[int, int], tuple[int, Node, str]] = {}
    for number, line in enumerate(scene.rules, 1):
        tree = scene.whole.trees[line.tree]
        tests.setdefault((line.tree, node := tree.parent[line.node]), (number, tree.nodes[node], line.words))
    return list(tests.values())


def feature_rows(scene: Scene, effects: list[Effect] | None) -> list[FeatureRow]:
    """The features that the model uses, the most important first."""
    model, tests = scene.whole, _tests(scene)
    shares, by_name = model.importances(), {effect.feature: effect for effect in effects or []}
    rows = []
    for index in model.used_indices:
        feature, column = model.schema[index], model.statistics.columns[index]
        if feature.levels is not None:
            values = listed([level_text(level) for level in feature.levels], 8)
        elif not scene.density and column.minimum is not None and column.maximum is not None:
            values = grouped(f"{rounded_text(column.minimum, 5)} to {rounded_text(column.maximum, 5)}")
        else:
            values = "whole numbers" if column.whole else "numbers"
        missing = (
            percent_text(column.missing / max(model.statistics.rows[0], column.missing, 1))
            if column.missing
            else "none"
        )
        if codes := [*map(number_text, feature.missing_numbers), *map(level_text, feature.missing_texts)]:
            missing += f"; written as {listed(codes, 4)}"
        numbers = [number for number, test, _ in tests if index in test.features]
        rows.append(
            FeatureRow(
                feature.name, shares[feature.name], numbers, values, missing, by_name.get(feature.name)
            )
        )
    return sorted(rows, key=lambda row: -row.importance)


def fractions(scene: Scene, rows: Iterable[dict[str, Any]]) -> list[str]:
    """The columns of whole numbers to which these made-up rows give a fraction."""
    columns = dict(zip(scene.whole.schema.names, scene.whole.statistics.columns, strict=True))
    cells = ((name, value) for row in rows for name, value in row.items() if columns[name].whole and value)
    return scene.names(dict.fromkeys(name for name, value in cells if value % 1))


def pair_rows(scene: Scene) -> list[PairRow]:
    limits, tests = scene.whole.history.constraints, defaultdict(list)
    for number, test, words in _tests(scene):
        if len(test.features) == 2:
            tests[tuple(scene.whole.schema.names[index] for index in sorted(test.features))].append(
                (number, words)
            )

    def allowed(names: set[str]) -> bool | None:
        if limits.pairs is None and not limits.unpaired:
            return None
        named = limits.pairs is None or names in map(set, limits.pairs)
        return names in map(set, limits.ratios) or (named and names.isdisjoint(limits.unpaired))

    return [PairRow(names, own, allowed(set(names))) for names, own in tests.items()]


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
    """All that training recorded. The cut-off's own figures are a score, and so belong with the results."""
    return {
        name: value for name, value in (model.provenance.get("training") or {}).items() if name != "cutoff"
    }


def shape(model: Ensemble) -> list[tuple[str, str]]:
    """What can be said of any model, whatever its provenance."""
    target, sizes = model.target, [len(test.features) for tree in model.trees for test in tree.nodes]
    size = (
        {"leaves": model.tree.n_leaves, "depth": model.tree.max_depth}
        if model.is_single_tree
        else {"trees": len(model.trees)}
    )
    facts = {
        "predicts": target.name,
        "classes": listed([level_text(text) for text in target.class_texts], 30) or None,
        "event": None if target.event is None else target.class_texts[target.event],
        "cut-off": None if target.cutoff is None else number_text(target.cutoff),
        "training rows": f"{model.statistics.rows[0]:,}",
        **size,
        "tests of one feature": sizes.count(1),
        "tests of two features": sizes.count(2),
    }
    for heading, direction in (("must never fall with", 1), ("must never rise with", -1)):
        facts[heading] = (
            listed([name for name, d in model.monotonic_cst.items() if d == direction], 60) or None
        )
    return settings(facts)
