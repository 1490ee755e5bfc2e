"""A model in plain words, for a reviewer who reads nothing else."""

import numpy as np

from bitao.explanation.effects import Effect
from bitao.explanation.points import PointsTable
from bitao.formatting import (
    counted,
    figure_text,
    grouped,
    level_text,
    listed,
    measure_text,
    number_text,
    percent_text,
)
from bitao.intervals import Estimate
from bitao.report.legend import class_name
from bitao.report.scene import Scene
from bitao.report.scores import Scores
from bitao.report.tree.cards import totals
from bitao.results.evaluation import EvaluationRecord

_HEADLINES = (
    "c_index",
    "deviance_explained",
    "gini",
    "actual_to_expected",
    "auc",
    "accuracy",
    "balanced_accuracy",
    "sensitivity",
    "specificity",
    "r2",
    "rmse",
    "mae",
    "brier",
)
_MOST_HEADLINES = 4


def headlines(evaluation: EvaluationRecord) -> list[tuple[str, Estimate]]:
    return [(key, evaluation.measures[key]) for key in _HEADLINES if key in evaluation.measures][
        :_MOST_HEADLINES
    ]


def paragraphs(scene: Scene, scores: Scores, effects: list[Effect] | None) -> list[tuple[str, str]]:
    """(heading, text) for each thing that there is to say."""
    said = [
        ("What it does", _purpose(scene)),
        ("What it uses", _inputs(scene)),
        ("What it found", _findings(scene)),
        ("How well it does", _performance(scores.unseen)),
        ("Worth knowing", " ".join(scores.stored.findings if scores.stored else ())),
        ("Which way it leans", _directions(scene, effects or [])),
    ]
    return [(heading, text) for heading, text in said if text]


def risk_name(scene: Scene) -> str:
    """What directions and reasons speak of."""
    target = scene.whole.target
    if target.event is None:
        return f"the predicted {scene.evidence.subject}"
    return f"the probability of {class_name(level_text(target.class_texts[target.event]))}"


def warnings(effects: list[Effect] | None) -> list[str]:
    broken = (
        effect.falls if effect.required == 1 else effect.rises for effect in effects or [] if effect.required
    )
    return [
        f"A direction that training required does not hold. {violation}" for violation in broken if violation
    ]


def _purpose(scene: Scene) -> str:
    model, target = scene.whole, scene.whole.target
    name, classes = scene.evidence.subject, [level_text(text) for text in target.class_texts]
    if target.event is not None:
        text = f"It predicts whether {name} is {classes[target.event]} or {classes[1 - target.event]}."
    elif classes:
        text = f"It predicts {name}, one of {counted(len(classes), 'class')}."
    elif model.statistics.survival:
        text = f"It predicts the {name}, allowing for rows whose follow-up ended sooner."
    elif len(totals(model.statistics, 0)) > 1:
        exposure = scene.wording.column(model.history.training.exposure or "exposure")
        text = f"It predicts {name} for each unit of {exposure}."
    else:
        text = f"It predicts {name}, a number."
    if not model.used_features:
        return f"{text} It has no tests, and gives every row the same answer."
    if isinstance(table := scene.rules, PointsTable):
        tests = counted(table.model.n_splits, "true-or-false test")
        text += f" A row starts with {table.start} points, and gains or loses some by {tests}."
        return f"{text} {table.scale_note()}"
    tests, leaves = (
        counted(scene.model.tree.max_depth, "true-or-false test"),
        counted(scene.model.tree.n_leaves, "leaf"),
    )
    text += f" A row is put to at most {tests}, and so reaches one of {leaves}."
    text += " Every row in a leaf gets the same answer."
    if target.event is not None and target.cutoff is not None:
        event, cutoff = class_name(classes[target.event]), number_text(target.cutoff)
        text += f" The answer is {event} where the probability of {event} is at least {cutoff}."
    return text


def _inputs(scene: Scene) -> str:
    model, shares = scene.whole, scene.whole.importances()
    if not model.used_features:
        return ""
    ranked = [
        scene.wording.column(name) for name in sorted(model.used_features, key=lambda name: -shares[name])
    ]
    order = ", the most important first" * (len(ranked) > 1)
    text = (
        f"It uses {len(ranked)} of {counted(len(shares), 'feature')}{order}: {listed(ranked, len(ranked))}."
    )
    sizes = [len(test.features) for tree in model.trees for test in tree.nodes if test.features]
    if not (pairs := sizes.count(2)):
        return f"{text} Each test is of one feature."
    verb = "weighs" if pairs == 1 else "weigh"
    return f"{text} Of its {counted(len(sizes), 'test')}, {pairs} {verb} two features together."


def _findings(scene: Scene) -> str:
    model = scene.whole
    statistics, target = model.statistics, model.target
    if not statistics.rows[0]:
        return ""
    text = f"It learned from {counted(int(statistics.rows[0]), 'row')}"
    if statistics.class_rows is not None and target.event is None:
        commonest = int(statistics.class_rows[0].argmax())
        share = percent_text(statistics.class_rows[0, commonest] / statistics.rows[0])
        unused = np.setdiff1d(np.arange(len(target.class_texts)), model.predictions.prediction)
        never = listed([level_text(target.class_texts[index]) for index in unused], 6)
        text += f". The commonest class was {level_text(target.class_texts[commonest])}, at {share}."
        return text + f" No leaf predicts {never}." * bool(never)

    def level(node: int) -> float:
        return statistics.estimate(node, target.event).value or 0.0

    def figure(node: int) -> str:
        return grouped(figure_text(scene.kind, level(node)))

    if isinstance(table := scene.rules, PointsTable):
        places = {
            node: f"at {table.band_text(n)} points"
            for n, node in enumerate(table.model.bands.leaf_nodes.tolist())
        }
    else:
        places = {node: f"in leaf {leaf}" for leaf, node in enumerate(scene.model.tree.leaf_nodes.tolist())}
    counts = ", ".join(totals(statistics, 0))
    text += f" ({counts})" * bool(counts) + f", whose {scene.legend.figure} was {figure(0)}."
    low, high = (pick(filter(statistics.rows.item, places), key=level, default=0) for pick in (min, max))
    if low == high:
        return text
    ends = [f"{figure(n)} {places[n]} ({counted(int(statistics.rows[n]), 'row')})" for n in (low, high)]
    return f"{text} Among them it runs from {ends[0]} to {ends[1]}."


def _performance(score: EvaluationRecord | None) -> str:
    """The figures are not said to be the model's own, since they may be of others that were made like it."""
    if score is None:
        return (
            "This report has no score on rows that are known to have been kept out of training. "
            "Figures from training rows flatter a model."
        )
    texts = {
        key: grouped(measure_text(key, one)) for key, one in score.measures.items() if one.value is not None
    }
    event = class_name(level_text(score.event or ""))
    patterns = {
        "c_index": "The C-index, the share of pairs whose events came in the predicted order, was {}.",
        "deviance_explained": "The deviance explained was {}.",
        "actual_to_expected": "The actual total was {} times the expected.",
        "accuracy": "The answer was right for {}.",
        "sensitivity": "Of the {event} rows, {} were found.",
        "ppv": "Of the rows called {event}, {} were.",
    }
    if "deviance_explained" not in texts:
        patterns["mae"] = "The answers were off by {} on average."
    origin = (
        f"These figures are from {counted(score.rows, 'row')} not trained on"
        + f" ({score.label})" * bool(score.label)
        + "."
    )
    figures = [pattern.format(texts[key], event=event) for key, pattern in patterns.items() if key in texts]
    return " ".join([score.source or origin, *figures, "Ranges are 95% intervals."])


def _directions(scene: Scene, effects: list[Effect]) -> str:
    wording = {"increasing": "never falls as {} rises", "decreasing": "never rises as {} rises"}
    wording["mixed"] = "can move either way as {} rises"
    clauses = []
    for shape, pattern in wording.items():
        if names := [scene.wording.column(effect.feature) for effect in effects if effect.shape == shape]:
            clauses.append(pattern.format("any of " * (len(names) > 1) + listed(names, len(names))))
    return f"All else equal, {risk_name(scene)} {'; it '.join(clauses)}." if clauses else ""
