"""The scikit-learn estimator of time to an event."""

from dataclasses import replace
from typing import Any, Self

from bitao.data.dataset import Dataset
from bitao.data.outcome import Outcome, SurvivalOutcome
from bitao.trainer.base import Estimator
from bitao.trainer.estimators import _BivariateTree
from bitao.trainer.losses.hazards import check_follow_up
from bitao.trainer.prepare.arguments import Requirement, argument, is_between, takes_arguments

_TIME = Requirement("a time above 0", lambda value: is_between(value, 0) and value > 0)


@takes_arguments
class SurvivalEstimator(Estimator):
    """What the tree and the scorecard of a time to an event share."""

    horizon: float | None = argument(default=None, must_be=_TIME.or_none())
    pos_label: Any = None

    def sized_as(self, model: Any) -> Self:
        return super().sized_as(model).set_params(horizon=model.history.training.horizon)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"loss": "survival"}

    def blank_outcome(self) -> Outcome:
        horizon = self._arguments()["horizon"]
        return SurvivalOutcome(horizon=horizon and float(horizon), event_label=self.pos_label)

    def _read_outcome(self, y: Any, exposure: Any, target_name: str | None) -> Outcome:
        return self.blank_outcome().named(target_name).read(y, exposure)

    def _outcome_to_fit(self, data: Dataset) -> Outcome:
        outcome = replace(data.outcome, horizon=self.blank_outcome().horizon).for_training(
            data.weight_or_ones
        )
        assert outcome.duration is not None
        assert outcome.horizon is not None
        names = outcome.target.name, outcome.duration_name or "time"
        check_follow_up(outcome.y * data.weight_or_ones, outcome.duration, outcome.horizon, names)
        return outcome


@takes_arguments
class BivariateSurvivalTree(SurvivalEstimator, _BivariateTree):
    """A tree for the time to an event, where some rows leave before it. It predicts the risk by a horizon.

    `y` is scikit-survival's (event, time) record array, or two such columns. Each leaf's Kaplan-Meier curve
    is in `model_.statistics.survival`. The other parameters are those of `BivariateTreeRegressor`.

    Parameters
    ----------
    horizon : float, optional
        In the unit of the times. By default it is their median, to two digits.
    pos_label : optional
        The value that marks an event, where the column does not say yes or no.
    """
