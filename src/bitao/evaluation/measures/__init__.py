"""How each kind of outcome is measured."""

from bitao.data.outcome import ClassOutcome, Outcome, RateOutcome, SurvivalOutcome, ValueOutcome
from bitao.evaluation.measures.base import Figures, Measures
from bitao.evaluation.measures.classes import ManyClassMeasures, TwoClassMeasures
from bitao.evaluation.measures.numbers import RateMeasures, ValueMeasures
from bitao.evaluation.measures.survival import SurvivalMeasures
from bitao.evaluation.scored import ScoredRows

_MEASURES: dict[type[Outcome], type[Measures]] = {
    ClassOutcome: ManyClassMeasures,
    ValueOutcome: ValueMeasures,
    RateOutcome: RateMeasures,
    SurvivalOutcome: SurvivalMeasures,
}


def measures_of(outcome: Outcome) -> Measures:
    kind = _MEASURES[type(outcome)] if outcome.target.event is None else TwoClassMeasures
    return kind(outcome)


def figures_of(scored: ScoredRows) -> Figures:
    return measures_of(scored.task).figures(scored)
