"""What the measures of every kind of outcome give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Outcome
from bitao.evaluation.sample import Figure
from bitao.evaluation.scored import ScoredRows
from bitao.intervals import Estimate
from bitao.model.bins import BINS
from bitao.results.evaluation import CalibrationBin

Figures = dict[str, Figure]


@dataclass(frozen=True)
class Measures:
    task: Outcome

    def terms(
        self, y: Any, prediction: Any, exposure: Any, unit: float, log: Callable[[Any], Any]
    ) -> dict[str, Any]:
        """What must be summed to judge a number. The arguments are arrays, or a database's terms."""
        return {}

    def figures(self, scored: ScoredRows) -> Figures:
        raise NotImplementedError

    def ranking(self, scored: ScoredRows) -> Figures:
        """Those of the figures that depend only on the order of the risks, if the outcome has risks."""
        return {}

    def details(self, scored: ScoredRows) -> dict[str, Any]:
        """The fields of an `Evaluation` that only this kind of outcome has."""
        return {}

    def predicted(self, scored: ScoredRows) -> NDArray[np.float64]:
        """What calibration speaks of in each cell: a probability, or a number."""
        return scored.prediction

    def observed(self, scored: ScoredRows, rated: int | None = None) -> Estimate:
        """The counterpart of `predicted` over these rows; or the rate of the class `rated`."""
        raise NotImplementedError

    def mass(self, scored: ScoredRows) -> NDArray[np.float64]:
        """What each cell counts for in a mean of predictions."""
        return scored.sample.weight

    def mean_predicted(self, scored: ScoredRows) -> float | None:
        mass = self.mass(scored)
        return float(mass / mass.sum() @ self.predicted(scored)) if mass.any() else None

    def calibration(self, scored: ScoredRows) -> tuple[CalibrationBin, ...]:
        """Bins of about equal size. Equal predictions stay together, so a bin is made of whole leaves."""
        values, rank = np.unique(self.predicted(scored), return_inverse=True)
        rows = np.bincount(rank, scored.sample.rows)
        middles = (rows.cumsum() - rows / 2) / rows.sum()
        parts = scored.split(rank if len(values) <= BINS else (middles * BINS).astype(np.intp)[rank])
        return tuple(
            CalibrationBin(int(part.sample.rows.sum()), mean, self.observed(part))
            for part in parts.values()
            if (mean := self.mean_predicted(part)) is not None
        )
