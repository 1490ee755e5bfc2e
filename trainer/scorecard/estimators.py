"""The scikit-learn estimators of scorecards."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError, Option
from bitao.evaluation.population import with_weighted_rows
from bitao.model.ensemble import Ensemble
from bitao.model.links import OddsLink
from bitao.model.target import Target
from bitao.trainer.base import Classifier, Estimator, Regressor
from bitao.trainer.context import Progress, TrainingContext
from bitao.trainer.prepare.arguments import (
    BY_COLUMN,
    OPTIONAL_CAP,
    Requirement,
    argument,
    is_between,
    one_of,
    takes_arguments,
)
from bitao.trainer.scorecard.training import ScorecardTraining
from bitao.trainer.scorecard.typed.published import PublishedTraining
from bitao.trainer.survival import SurvivalEstimator

# Far past what anyone adds up by hand.
MOST_CHARACTERISTICS, MOST_TESTS, MOST_POINTS = 50, 200, 1000


def _within(least: float, most: float, kind: type = Real) -> Requirement:
    noun = "a whole number" if kind is Integral else "a number"
    return Requirement(
        f"{noun} from {least:,} to {most:,}", lambda value: is_between(value, least, most, kind)
    )


_POINTS = _within(1, MOST_POINTS, Integral).or_none()
_SCALE = ("base_score", "base_odds", "points_to_double")
_PATH = Requirement("the path of a file", lambda value: isinstance(value, str | os.PathLike))


@takes_arguments
class _Scorecard(Estimator):
    max_characteristics: int = argument(default=14, must_be=_within(1, MOST_CHARACTERISTICS, Integral))
    max_tests: int | None = argument(default=None, must_be=_within(1, MOST_TESTS, Integral).or_none())
    max_depth: int | None = argument(default=4, must_be=OPTIONAL_CAP)
    required_features: Sequence[str | int] | None = None
    special_values: Mapping[Any, Any] | None = argument(default=None, must_be=BY_COLUMN.or_none())
    points_file: str | os.PathLike[str] | None = argument(default=None, must_be=_PATH.or_none())

    _orders_levels = True

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        exposure: Any = None,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the scorecard. The arguments are those of `BivariateTreeClassifier.fit`."""
        data = self.dataset(
            X, y, sample_weight, counts=counts, exposure=exposure, groups=groups, target_name=target_name
        )
        return self._fit(self._context(data, progress, groups))

    def points(self, X: Any) -> NDArray[np.int64]:
        """Each row's total, as a sum by hand from the printed table gives it."""
        table = self._checked(X)
        return self.model_.points(table)

    def _train(self, context: TrainingContext) -> Ensemble:
        training = ScorecardTraining if self.points_file is None else PublishedTraining
        card = training(context, self._arguments(), self._scale(context)).fit()
        return with_weighted_rows(card, context.source)

    def _scale(self, context: TrainingContext) -> OddsLink | None:
        return None


@takes_arguments
class ScorecardClassifier(Classifier, _Scorecard):
    """A table of points for two classes: a few characteristics, each a list of bins.

    After `fit`, `model_` is the `bitao.Scorecard`. Its other parameters are `BivariateTreeClassifier`'s.

    Parameters
    ----------
    max_characteristics : int
        The most columns, ratios and pairs on the card. One that is not worth reading is left out.
    required_features : list, optional
        Columns that always have a characteristic of their own.
    special_values : mapping, optional
        `{"months": [-7, -8]}`: each of these codes is a bin, outside the order of the other numbers.
    points_file : path, optional
        A published score, as `rules().format("points")` writes one. Nothing is searched for: only its blank
        points are fitted, and the risk for each total.
    base_score, base_odds, points_to_double : float, optional
        At `base_score` the odds against the event are `base_odds` to 1, and so many more points double them.
        Those not given are 600, 50 and 20. With `points_file` and none of the three, the scale is fitted.
    max_points : int, optional
        In place of that scale: small whole points from 0 that rise with risk, and no total above this.
        The card may then have ratios, but other pairs only from a list in `pairs`.
    max_tests : int, optional
        The most boundaries between bins, on the whole card.
    max_depth : int, optional
        The most conditions in one bin. With 1 the card may have ratios, but no other pairs.
    bivariate_cost : float
        The gain that a ratio or a pair must show grows with this.
    denoise : "auto" or bool
        Fit the points to a smooth model's predictions. With False they are fitted to the labels.
    """

    max_points: int | None = argument(default=None, must_be=_POINTS)
    base_score: float | None = argument(default=None, must_be=_within(-1_000_000, 1_000_000).or_none())
    base_odds: float | None = argument(default=None, must_be=_within(1e-9, 1_000_000_000).or_none())
    points_to_double: float | None = argument(default=None, must_be=_within(0.1, 10_000).or_none())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _event_of_a_direction(self, target: Target) -> int:
        """The last class is here the usual one, so taking it would give the best scores to the worst rows."""
        first, second = target.classes or ()
        raise BitaoError(
            "A monotone constraint or a cut-off needs a positive class. Pass ",
            Option("pos_label", first),
            " or ",
            Option("pos_label", second),
            ".",
        )

    def _scale(self, context: TrainingContext) -> OddsLink | None:
        if (target := context.settings.target).event is None:
            raise DataError(
                f"Only binary classification is supported by a scorecard, and {target.name!r} has "
                f"{len(target.class_texts)} classes. A tree takes any number."
            )
        given = {name: float(value) for name in _SCALE if (value := getattr(self, name)) is not None}
        if given and self.max_points is not None:
            raise BitaoError(
                "With ", Option("max_points"), " the scale is fitted, so leave out ", Option(min(given)), "."
            )
        return OddsLink(**given) if given else None


@takes_arguments
class ScorecardRegressor(Regressor, _Scorecard):
    """A table of points for a number, or of rating factors for a rate.

    Its parameters are those of `ScorecardClassifier` that speak neither of classes nor of risk, and this.

    Parameters
    ----------
    loss : "auto", "squared", "poisson", "gamma" or "tweedie"
        "auto" is squared, and each point is then worth a short step of the target's unit. Under the others
        each point adds 1% to the rate, and `fit` takes an `exposure`.
    """

    loss: str = argument(default="auto", must_be=one_of("auto", "squared", "poisson", "gamma", "tweedie"))


@takes_arguments
class SurvivalScorecard(SurvivalEstimator, _Scorecard):
    """A table of points for the time to an event, under proportional hazards. More points mean more risk.

    It predicts the risk by a horizon. `y`, `horizon` and `pos_label` are as for `BivariateSurvivalTree`, and
    the other parameters are those of `ScorecardClassifier` that speak neither of classes nor of odds.
    """

    max_points: int | None = argument(default=None, must_be=_POINTS)
