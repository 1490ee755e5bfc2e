"""The measures of a risk by a horizon, when some rows leave before it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.evaluation.measures.base import Figures, Measures
from bitao.evaluation.measures.ranking import concordance
from bitao.evaluation.measures.risks import decision_curve, risk_figures
from bitao.evaluation.sample import reweighted
from bitao.evaluation.scored import ScoredRows
from bitao.intervals import Estimate


class AtHorizon(NamedTuple):
    """Rows whose fate is known stand, by their weight's `factor`, for those lost to follow-up before it."""

    factor: NDArray[np.float64]
    is_event: NDArray[np.bool_]


class SurvivalMeasures(Measures):
    def figures(self, scored: ScoredRows) -> Figures:
        sample, risk, found = scored.sample, scored.prediction, self.ranking(scored)
        if (known := self._at_horizon(scored)) is None:
            return found
        standing, is_event = sample.times(known.factor), known.is_event
        expected = risk_figures(standing, risk, is_event) | {
            "actual_to_expected": standing.ratio(is_event, risk)
        }
        return found | {key: reweighted(figure, known.factor) for key, figure in expected.items()}

    def ranking(self, scored: ScoredRows) -> Figures:
        assert scored.label is not None
        assert scored.duration is not None
        risk, seen = scored.prediction, scored.label == 1
        return {"c_index": concordance(scored.sample, risk, seen, scored.duration, scored.fold_codes)}

    def details(self, scored: ScoredRows) -> dict[str, Any]:
        if (known := self._at_horizon(scored)) is None:
            return {"left_out": ("the Brier score and calibration, since no row is followed to the horizon",)}
        standing = scored.sample.times(known.factor)
        return {"decision_curve": decision_curve(standing, scored.prediction, known.is_event)}

    def observed(self, scored: ScoredRows, rated: int | None = None) -> Estimate:
        known = self._at_horizon(scored)
        return (
            Estimate() if known is None else scored.sample.times(known.factor).rate(known.is_event).estimate
        )

    def _at_horizon(self, scored: ScoredRows) -> AtHorizon | None:
        """Inverse chances of not being censored, which give Kaplan and Meier's rate. None if unknown."""
        assert scored.duration is not None
        assert scored.label is not None
        horizon = self.task.horizon
        assert horizon is not None
        seen, weight = scored.label == 1, scored.sample.weight
        times, rank = np.unique(scored.duration, return_inverse=True)
        lost, leaving = np.bincount(rank, weight * ~seen), np.bincount(rank, weight)
        if times[-1] < horizon and lost[-1] > 0:
            return None
        # At one time, events come before losses.
        after = np.append(leaving[::-1].cumsum()[-2::-1], 0.0)
        kept = np.append(1.0, (after[:-1] / (after + lost)[:-1]).cumprod())
        is_known = seen | (scored.duration >= horizon)
        chance = kept[np.minimum(rank, np.searchsorted(times, horizon))]
        return AtHorizon(is_known / chance, seen & (scored.duration <= horizon))
