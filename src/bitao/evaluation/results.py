"""The results that users get: their records, which also print themselves."""

from typing import Any

from bitao.errors import BitaoError
from bitao.explanation.wording.comparison import basis, verdict
from bitao.explanation.wording.evaluation import evaluation_text
from bitao.explanation.wording.monitoring import drift_text
from bitao.explanation.wording.stability import stability_text
from bitao.results.evaluation import EvaluationRecord
from bitao.results.monitoring import MonitoringRecord
from bitao.results.stability import StabilityRecord


class Evaluation(EvaluationRecord, frozen=True):
    """Figures with 95% intervals, which always say whether their rows were trained on."""

    @classmethod
    def from_dict(cls, stored: Any) -> "Evaluation":
        """Read what `to_dict` gave, such as an entry of a model's `provenance["scores"]`."""
        try:
            return cls.decode(stored)
        except ValueError as error:
            raise BitaoError(f"The stored scores are malformed: {error}.") from None

    def __repr__(self) -> str:
        compared = () if self.against is None else (verdict(self), basis(self))
        return "\n".join([evaluation_text(self), *compared])


class Monitoring(MonitoringRecord, frozen=True):
    """Rows without labels, against a model's training rows. `drifted` is the alarm."""

    def __repr__(self) -> str:
        return drift_text(self)


class Stability(StabilityRecord, frozen=True):
    """Models fitted on resamples, against one model. Each is judged on the rows that it left out."""

    @classmethod
    def from_dict(cls, stored: Any) -> "Stability":
        """Read what `to_dict` gave, or `bitao stability -o` wrote."""
        try:
            return cls.decode(stored)
        except ValueError as error:
            raise BitaoError(f"This is not what `bitao stability` writes: {error}.") from None

    def __repr__(self) -> str:
        return stability_text(self)
