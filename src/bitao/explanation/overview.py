"""A model in plain words, for a reviewer who reads nothing else."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bitao.explanation.effects import Effect
from bitao.explanation.formats import Listing
from bitao.explanation.wording.evaluation import performance_text
from bitao.explanation.wording.evidence import Evidence
from bitao.formatting import counted, figure_text, grouped, listed, percent_text, sentences
from bitao.results.evaluation import EvaluationRecord

_SHAPES = {
    "increasing": "An increase in {names} can only raise {risk}, or leave it as it is.",
    "decreasing": "An increase in {names} can only lower {risk}, or leave it as it is.",
    "mixed": "An increase in {names} can raise or lower {risk}.",
}


def overview(
    listing: Listing[Any], score: EvaluationRecord | None, findings: Sequence[str], effects: Sequence[Effect]
) -> dict[str, str]:
    """A paragraph under each heading for which there is something to say. `score` is on unseen rows."""
    said = {
        "What it does": sentences(_purpose(listing.evidence), _procedure(listing)),
        "What it uses": _inputs(listing),
        "What it found": _training_rows(listing),
        "How well it does": performance_text(score),
        "Worth knowing": sentences(*findings),
        "Which way it leans": _directions(listing.evidence, effects),
    }
    return {heading: text for heading, text in said.items() if text}


def broken_directions(effects: Sequence[Effect]) -> list[str]:
    broken = (effect.falls if effect.required == 1 else effect.rises for effect in effects if effect.required)
    return [f"A direction that training required does not hold. {one}" for one in broken if one]


def _purpose(evidence: Evidence) -> str:
    target, name = evidence.model.target, evidence.subject
    if target.event is not None:
        event, other = map(evidence.class_text, (target.event, 1 - target.event))
        return f"It predicts whether {name} is {event} or {other}."
    if target.classes is not None:
        return f"It predicts {name}, one of {counted(len(target.classes), 'class')}."
    if evidence.horizon:
        return f"It predicts the {name}, allowing for rows whose follow-up ended sooner."
    return (
        f"It predicts {evidence.per_exposure(name)}."
        if evidence.exposure
        else f"It predicts {name}, a number."
    )


def _procedure(listing: Listing[Any]) -> str:
    if not listing.model.n_splits:
        return "It has no conditions, and gives every row the same prediction."
    return listing.procedure()


def _inputs(listing: Listing[Any]) -> str:
    model, shares = listing.model, listing.model.importances()
    if not model.n_splits:
        return ""
    ranked = sorted(model.used_features, key=lambda name: -shares[name])
    order = ", the most important first" if len(ranked) > 1 else ""
    names = listed(map(listing.wording.column, ranked))
    text = f"It uses {len(ranked)} of {counted(len(shares), 'feature')}{order}: {names}."
    return sentences(text, listing.pairs_note())


def _training_rows(listing: Listing[Any]) -> str:
    model, evidence, rows = listing.model, listing.evidence, listing.model.statistics.rows
    if not rows[0]:
        return ""
    text = f"It learned from {counted(int(rows[0]), 'row')}"
    if len(model.target.class_texts) > 2:
        return f"{text}. {_many_classes(evidence)}"
    nodes = model.bands.leaf_nodes.tolist()

    def average(node: int) -> float:
        return evidence.estimate(node).value or 0.0

    def figure(node: int) -> str:
        return grouped(figure_text(evidence.kind, average(node)))

    def described(node: int) -> str:
        place = listing.band_place(nodes.index(node))
        return f"{figure(node)}, for the {counted(int(rows[node]), 'row')} {place}"

    if totals := evidence.totals(0):
        text += f" ({grouped(', '.join(totals))})"
    text += f". Overall, the {evidence.average_name} was {figure(0)}."
    low, high = (pick(filter(rows.item, nodes), key=average, default=0) for pick in (min, max))
    if low == high:
        return text
    return f"{text} The lowest was {described(low)}. The highest was {described(high)}."


def _many_classes(evidence: Evidence) -> str:
    model, counts = evidence.model, evidence.model.statistics.class_rows
    assert counts is not None
    name, share = evidence.class_text(counts[0].argmax()), percent_text(counts[0].max() / counts[0].sum())
    text = f"The commonest class was {name}, at {share}."
    unused = np.setdiff1d(np.arange(len(model.target.class_texts)), model.predictions.prediction)
    return f"{text} No leaf predicts {listed(map(evidence.class_text, unused), 6)}." if len(unused) else text


def _directions(evidence: Evidence, effects: Sequence[Effect]) -> str:
    said = []
    for shape, pattern in _SHAPES.items():
        if names := [evidence.wording.column(effect.feature) for effect in effects if effect.shape == shape]:
            either = " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
            said.append(pattern.format(names=either, risk=evidence.risk_name))
    return sentences(*said, "This is with all other values held the same.") if said else ""
