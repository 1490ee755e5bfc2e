"""A model's predictions in words, and what the training rows showed at each node of its bands."""

import re
from typing import Literal

from bitao.data.outcome import RateOutcome, outcome_of
from bitao.explanation.wording.people import Wording
from bitao.formatting import (
    class_name,
    counted,
    level_text,
    number_text,
    rounded_text,
    telling_digits,
)
from bitao.intervals import Estimate
from bitao.model.target import class_text

_UNITS_OF_TIME = ("seconds", "minutes", "hours", "days", "weeks", "months", "years")


class Evidence:
    """Figures have the fewest digits that tell this model's leaves, or bands, apart."""

    def __init__(self, wording: Wording) -> None:
        self.wording, self.model = wording, wording.model
        self._statistics, self._outcome = self.model.statistics, outcome_of(self.model)
        values = [] if self.model.is_classifier else self.model.predictions.prediction.tolist()
        self._rate_digits = telling_digits([*self._rates_to_tell_apart(), 1.0], kind="%", least=0, most=3)
        self._value_digits = telling_digits(values, kind="g", least=4, most=8)

    def _rates_to_tell_apart(self) -> list[float]:
        model = self.model
        nodes = model.bands.leaf_nodes.tolist() if model.is_classifier else []
        rates = [rate for node in nodes if (rate := self.estimate(node).value) is not None]
        if (cutoff := model.target.cutoff) is not None:
            rates += [cutoff, min(model.risks.tolist(), key=lambda risk: abs(risk - cutoff))]
        return rates

    # What is predicted

    @property
    def kind(self) -> Literal["rate", "mean"]:
        """The key by which `figure_text` prints a node's average."""
        return "mean" if self._outcome.is_number else "rate"

    @property
    def horizon(self) -> str:
        """`1825 days`, or `time 1825` if no unit is known, for a model of the time to an event."""
        duration, horizon = self._outcome.duration_name or "", self._outcome.horizon
        if horizon is None:
            return ""
        text = self.wording.amount(duration, number_text(horizon))
        if self.wording.unit(duration):
            return text
        last_word = re.split(r"[\W_]+", duration.casefold())[-1]
        return f"{text} {last_word}" if last_word in _UNITS_OF_TIME else f"time {text}"

    @property
    def exposure(self) -> str:
        """What a rate is for each unit of. It is empty where every row has one unit."""
        if not (isinstance(self._outcome, RateOutcome) and self._outcome.needs_exposure):
            return ""
        return self.wording.column(self._outcome.exposure_name or "exposure")

    @property
    def subject(self) -> str:
        """`status`, `risk of death by 1825 days`."""
        name = self.wording.column(self.model.target.name)
        if self.horizon and (event := self._outcome.event_text) is not None:
            name += f" = {level_text(event)}"
        return f"risk of {name} by {self.horizon}" if self.horizon else name

    @property
    def risk_name(self) -> str:
        """What directions and reasons speak of."""
        if (event := self.model.target.event) is not None:
            return f"the probability of {class_name(self.class_text(event))}"
        return f"the predicted {self.per_exposure(self.subject)}"

    @property
    def calibration_subject(self) -> str:
        """What is compared with what happened: `probability of bad`, `claims per unit of years`."""
        target = self.model.target
        if target.classes is not None:
            name = "the predicted class" if target.event is None else self.class_text(target.event)
            return f"probability of {name}"
        return self.per_exposure(self.subject) if self.horizon or self.exposure else f"mean {self.subject}"

    @property
    def average_noun(self) -> str:
        """`rate`, `mean` or `risk`."""
        return self._outcome.average_name

    @property
    def average_name(self) -> str:
        """What sums up a node's training rows: `share of bad`, `mean`, `rate per unit of years`."""
        target = self.model.target
        if target.event is not None:
            return f"share of {class_name(target.class_texts[target.event])}"
        if target.classes is not None:
            return "share right"
        if self.horizon:
            return f"Kaplan-Meier risk by {self.horizon}"
        return "mean" if self._statistics.exposure is None else self.per_exposure("rate")

    def per_exposure(self, text: str) -> str:
        return f"{text} per unit of {self.exposure}" if self.exposure else text

    def class_text(self, index: int) -> str:
        return level_text(self.model.target.class_texts[index])

    # Figures

    def rate_text(self, rate: float) -> str:
        """Only a rate of exactly none or all prints so."""
        digits = max(self._rate_digits, telling_digits([rate, 1.0], kind="%", least=0, most=6))
        return f"{rate:.{digits}%}"

    def figure_text(self, figure: float) -> str:
        """A share for classes and for risks, and otherwise a number."""
        return self.rate_text(figure) if self.kind == "rate" else rounded_text(figure, self._value_digits)

    def interval_text(self, estimate: Estimate) -> str:
        if estimate.value is None or estimate.low is None or estimate.high is None:
            return ""
        return f"{self.figure_text(estimate.low)} to {self.figure_text(estimate.high)}"

    # One of the model's predictions, by its index

    def prediction_text(self, index: int) -> str:
        """The class or the value, alone."""
        label = self.model.predicted_labels[index]
        return level_text(class_text(label)) if self.model.is_classifier else self.figure_text(float(label))

    def statement(self, index: int) -> str:
        """`status = bad`, `price = 21500 EUR`."""
        text = self.prediction_text(index)
        if self._outcome.is_number:
            text = self.per_exposure(self.wording.amount(self.model.target.name, text))
        return f"{self.subject} = {text}"

    def fitted_class(self, index: int) -> int | None:
        """The class whose probability speaks for a prediction: the event, or else the predicted class."""
        event = self.model.target.event
        return (
            int(self.model.predictions.prediction[index]) if event is None and self.model.classes else event
        )

    def fitted_probability(self, index: int) -> float | None:
        """That class's probability, which smoothing and weights can set apart from its rate in training."""
        probabilities = self.model.predictions.probabilities
        return None if probabilities is None else float(probabilities[index, self.fitted_class(index)])

    def decision_note(self) -> str:
        """Why a prediction need not follow the counts beside it."""
        target = self.model.target
        if target.cutoff is not None and target.event is not None:
            event, cutoff = self.class_text(target.event), number_text(target.cutoff)
            return f"The model predicts {event} from a fitted probability of {cutoff}."
        if self.model.is_classifier:
            return "A prediction follows the fitted probability, which may differ from the raw rate."
        return ""

    # The training rows at a node

    def rated_class(self, node: int) -> int | None:
        """The class whose rate speaks for a node: the event, a leaf's prediction, or the commonest."""
        counts, leaf = self._statistics.class_rows, self.model.bands.leaf_number[node]
        if counts is None or self.model.target.event is not None:
            return self.model.target.event
        return self.fitted_class(leaf) if leaf >= 0 else int(counts[node].argmax())

    def estimate(self, node: int) -> Estimate:
        """A node's rate, mean or risk."""
        return self._statistics.estimate(node, self.rated_class(node))

    def totals(self, node: int) -> list[str]:
        """A node's events and exposure, for the models that have them."""
        statistics = self._statistics
        if statistics.survival is not None:
            return [f"{counted(int(statistics.survival.events[node]), 'event')} in all follow-up"]
        if statistics.events is None or statistics.exposure is None:
            return []
        events = statistics.events[node]
        is_count = statistics.are_counts and events % 1 == 0
        total = counted(int(events), "event") if is_count else f"total {rounded_text(events)}"
        return [total, f"exposure {rounded_text(statistics.exposure[node])}"] if self.exposure else [total]

    def node_text(self, node: int, *, interval: bool = False, named: bool = False) -> str:
        """`23 of 113, 20%`. The class that is counted is `named` where no caption says it."""
        statistics, rows, estimate = self._statistics, int(self._statistics.rows[node]), self.estimate(node)
        if not rows or estimate.value is None:
            return counted(rows, "row")
        figure = self.figure_text(estimate.value)
        if interval and (span := self.interval_text(estimate)):
            figure += f" [{span}]"
        if statistics.class_rows is not None and (rated := self.rated_class(node)) is not None:
            which = f" with {self.subject} = {self.class_text(rated)}" if named else ""
            return f"{statistics.class_rows[node, rated]:,} of {rows:,}{which}, {figure}"
        counts = ", ".join([counted(rows, "row"), *self.totals(node)])
        if survival := statistics.survival:
            followed = f"{survival.at_horizon.at_risk[node]:,} still followed"
            text = f"{counts}; at the horizon, Kaplan-Meier {figure} and {followed}"
            return text if survival.enough[node] else f"{text}: too little follow-up"
        return f"{counts}, {self.average_noun} {figure}"

    def caption(self, *, interval: bool = False) -> str:
        """What the counts are."""
        target = self.model.target
        text = f"Counts are of the {counted(int(self._statistics.rows[0]), 'training row')}"
        if target.event is not None:
            text += f": how many had {self.subject} = {self.class_text(target.event)}, of how many"
        elif target.classes is not None:
            text += ": how many were of the predicted class, of how many"
        return f"{text}. Square brackets hold 95% intervals." if interval else f"{text}."
