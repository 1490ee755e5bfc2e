"""A model's answers in words, and what the training rows showed at each node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bitao.formatting import counted, level_text, number_text, rounded_text, telling_digits
from bitao.intervals import Estimate
from bitao.model.statistics import Statistics
from bitao.model.target import class_text

if TYPE_CHECKING:
    from bitao.explanation.wording.people import Wording


class Evidence:
    """Figures have the fewest digits that tell this model's leaves, or bands, apart."""

    def __init__(
        self, wording: Wording, statistics: Statistics, rates: list[float], values: list[float]
    ) -> None:
        self._wording, self._statistics, self._model = wording, statistics, wording.model
        self._rate_digits = telling_digits([*rates, 1.0], kind="%", least=0, most=3)
        self._value_digits = telling_digits(values, kind="g", least=4, most=8)

    def rate_text(self, rate: float) -> str:
        """Only a rate of exactly none or all prints so."""
        digits = max(self._rate_digits, telling_digits([rate, 1.0], kind="%", least=0, most=6))
        return f"{rate:.{digits}%}"

    def figure_text(self, figure: float) -> str:
        """A share for classes and for risks, and otherwise a number."""
        if self._model.is_classifier or self._statistics.survival:
            return self.rate_text(figure)
        return rounded_text(figure, self._value_digits)

    @property
    def subject(self) -> str:
        """What is predicted: `status`, `risk of death by 1825 days`."""
        name, survival = self._wording.column(self._model.target.name), self._statistics.survival
        if survival is None:
            return name
        duration = self._model.history.training.duration or ""
        horizon = self._wording.amount(duration, number_text(survival.horizon))
        if duration and not self._wording.unit(duration):
            horizon += f" ({self._wording.column(duration)})"
        return f"risk of {name} by {horizon}"

    def prediction_text(self, answer: int) -> str:
        label = self._model.predicted_labels[answer]
        return level_text(class_text(label)) if self._model.is_classifier else self.figure_text(float(label))

    def answer_text(self, answer: int) -> str:
        """`status = bad`, `price = 21500 EUR`."""
        text = self.prediction_text(answer)
        if not (self._model.is_classifier or self._statistics.survival):
            text = self._wording.amount(self._model.target.name, text)
        exposure = self._statistics.exposure
        if exposure is not None and (exposure != self._statistics.rows).any():
            column = self._model.history.training.exposure
            text += f" per unit of {self._wording.column(column) if column else 'exposure'}"
        return f"{self.subject} = {text}"

    def interval_text(self, estimate: Estimate) -> str:
        if estimate.value is None or estimate.low is None or estimate.high is None:
            return ""
        return f"{self.figure_text(estimate.low)} to {self.figure_text(estimate.high)}"

    def node_text(self, node: int, rated: int | None, *, interval: bool = False, named: bool = False) -> str:
        """`23 of 113, 20%`, counting the class `rated`; which is `named` where no caption says it."""
        statistics, rows = self._statistics, int(self._statistics.rows[node])
        estimate = statistics.estimate(node, rated)
        if not rows or estimate.value is None:
            return counted(rows, "row")
        figure = self.figure_text(estimate.value)
        if interval and (span := self.interval_text(estimate)):
            figure += f" [{span}]"
        if statistics.class_rows is not None and rated is not None:
            which = f" with {self.subject} = {level_text(self._model.target.class_texts[rated])}"
            return f"{statistics.class_rows[node, rated]:,} of {rows:,}{which * named}, {figure}"
        if survival := statistics.survival:
            followed = f"{survival.at_horizon.at_risk[node]:,} still followed"
            events = counted(int(survival.events[node]), "event")
            doubt = "" if survival.enough[node] else ": too little follow-up"
            return f"{counted(rows, 'row')}, {events}, Kaplan-Meier {figure}, {followed}{doubt}"
        if statistics.events is not None and statistics.exposure is not None:
            events, exposure = (rounded_text(part[node]) for part in (statistics.events, statistics.exposure))
            total = (
                f"{events} event{'s' * (events != '1')}" if statistics.are_counts else f"a total of {events}"
            )
            return f"{counted(rows, 'row')}, {total} in an exposure of {exposure}, rate {figure}"
        return f"{counted(rows, 'row')}, mean {figure}"

    def caption(self, *, interval: bool = False) -> str:
        """What the counts are."""
        target = self._model.target
        text = f"Counts are of the {counted(int(self._statistics.rows[0]), 'training row')}"
        if target.event is not None:
            text += (
                f": how many had {self.subject} = {level_text(target.class_texts[target.event])}, of how many"
            )
        elif target.classes is not None:
            text += ": how many were of the predicted class, of how many"
        return text + ". Square brackets hold 95% intervals" * interval + "."
