"""A model's table of reasons."""

import warnings

from bitao.errors import BitaoError, BitaoWarning, Option
from bitao.explanation.reasons.cards import CardReasons
from bitao.explanation.reasons.codes import Coding, ReasonCodes
from bitao.explanation.reasons.phrases import Phrases
from bitao.explanation.reasons.shortfalls import adverse_sign
from bitao.explanation.reasons.table import ReasonTable
from bitao.explanation.reasons.trees import TreeReasons
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.people import Wording
from bitao.formatting import level_text
from bitao.model.ensemble import Ensemble

MAX_REASONS = 20


def reason_table(
    model: Ensemble, count: int, codes: ReasonCodes | None = None, labels: Labels | None = None
) -> ReasonTable:
    if not 1 <= count <= MAX_REASONS:
        raise BitaoError(f"The number of reasons must be from 1 to {MAX_REASONS}, not {count}.")
    if model.event_is_unclear:
        guess = model.target.class_texts[model.target.event or 0]
        advice = f"These reasons say what made {guess!r} likelier, as training was not told the event."
        warnings.warn(BitaoWarning(f"{advice} Name it with ", Option("pos_label"), "."), stacklevel=3)
    sign, coding = adverse_sign(model), Coding(model, codes or {})
    phrases = Phrases(Wording(model, labels), raising=sign == model.link.risk_sign)
    writer = TreeReasons(phrases, coding) if model.is_single_tree else CardReasons(phrases, coding, sign)
    event, always = model.target.event, ""
    if event is not None and (model.predictions.prediction == event).all():
        always = f"The model predicts {level_text(model.target.class_texts[event])} for every row"
    return ReasonTable(count, writer.by_leaf(), always, phrases.purpose, sign)


def support_table(wording: Wording) -> ReasonTable:
    """For a scorecard of two classes, the reasons for the class that is not the event."""
    phrases, sign = Phrases(wording, raising=False), -adverse_sign(wording.model)
    by_leaf = CardReasons(phrases, Coding(wording.model, {}), sign).by_leaf()
    return ReasonTable(MAX_REASONS, by_leaf, purpose=phrases.purpose, sign=sign)
