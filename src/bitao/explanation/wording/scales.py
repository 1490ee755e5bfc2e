"""How a scorecard's total becomes its prediction: in words, as a formula, and as a table."""

import math
from typing import NamedTuple

import numpy as np

from bitao.explanation.wording.evidence import Evidence
from bitao.formatting import class_name, number_text, percent_text, rounded_text
from bitao.model.links import FactorLink, HazardLink, OddsLink, RiskLink, StepLink

# A table with more totals than this shows them in round steps.
MOST_TOTALS_PRINTED = 31


class Conversion(NamedTuple):
    total: int
    # The risk, or the rate.
    text: str


def scale_note(evidence: Evidence) -> str:
    """What a total means, and the formula that gives its prediction."""
    model, link, subject = evidence.model, evidence.model.link, evidence.subject
    if isinstance(link, StepLink):
        worth = evidence.wording.amount(model.target.name, number_text(link.step))
        return f"The predicted {subject} is the total times {worth}."
    if isinstance(link, OddsLink):
        score, odds, doubling = map(number_text, (link.base_score, link.base_odds, link.points_to_double))
        event = evidence.class_text(model.target.event or 0)
        excess = f"total - {score}" if link.base_score >= 0 else f"total + {score[1:]}"
        formula = f"1 / (1 + {odds} * 2^(({excess}) / {doubling}))"
        return (
            f"{_decision(evidence)} At {score} points the odds against {class_name(event)} are {odds} to 1, "
            f"and they double with every {doubling}. Its probability is {formula}."
        )
    assert isinstance(link, FactorLink)
    factor = number_text(link.factor)
    product = f"{number_text(link.at_zero)} * {factor}^total"
    if isinstance(link, RiskLink):
        event = class_name(evidence.class_text(model.target.event or 0))
        formula = f"The odds of {event} are {product}, and its probability is odds / (1 + odds)."
        return f"{_decision(evidence)} {formula}"
    if isinstance(link, HazardLink):
        return f"Each point multiplies the hazard by {factor}. The {subject} is 1 - exp(-{product})."
    return (
        f"The predicted {evidence.per_exposure(subject)} is {product}. That is the start's factor times the "
        "factor of each bin that applies, before the factors are rounded for print."
    )


def conversion_heading(evidence: Evidence) -> str:
    return evidence.risk_name.removeprefix("the ").removeprefix("predicted ")


def conversions(evidence: Evidence) -> list[Conversion]:
    """The risk at each total, or at round ones if there are many. A step needs no table."""
    model = evidence.model
    if isinstance(model.link, StepLink):
        return []
    steps = (digit * 10**power for power in range(5) for digit in (1, 2, 5))
    step = next(step for step in steps if len(model.totals) <= step * MOST_TOTALS_PRINTED)
    totals = range(math.ceil(model.totals.start / step) * step, model.totals.stop, step)
    text = percent_text if evidence.kind == "rate" else rounded_text
    return [Conversion(total, text(float(model.risks[total - model.lowest_total]))) for total in totals]


def _decision(evidence: Evidence) -> str:
    model, event = evidence.model, evidence.model.target.event or 0
    flagged, other = evidence.class_text(event), evidence.class_text(1 - event)
    n_flagged = int(np.sum(model.predictions.prediction == event))
    if not 0 < n_flagged < len(model.totals):
        decision = f"{flagged if n_flagged else other} at every total"
    elif model.link.risk_sign < 0:
        decision = f"{flagged} at a total of {model.totals[n_flagged - 1]} or less, and {other} above"
    else:
        decision = f"{flagged} at a total of {model.totals[-n_flagged]} or more, and {other} below"
    return f"The model predicts {evidence.subject} = {decision}."
