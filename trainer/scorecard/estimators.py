"""The scikit-learn estimators of scorecards."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from bitao.errors import BitaoError, DataError, Option
from bitao.evaluation.population import with_weighted_rows
from bitao.faces import Scorecard
from bitao.model.links import OddsLink
from bitao.model.target import Target
from bitao.trainer.base import Classifier, Estimator, Regressor
from bitao.trainer.context import Progress, TrainingContext
from bitao.trainer.prepare.arguments import OPTIONAL_CAP, Requirement, argument, is_between, takes_arguments
from bitao.trainer.scorecard.training import ScorecardTraining
from bitao.trainer.teach.recipe import Recipe

# Far past what anyone adds up by hand. The joint fit takes the square of this for each row.
MOST_TESTS = 200


def _within(least: float, most: float, kind: type = Real) -> Requirement:
    noun = "a whole number" if kind is Integral else "a number"
    return Requirement(
        f"{noun} from {least:,} to {most:,}", lambda value: is_between(value, least, most, kind)
    )


@takes_arguments
class _Scorecard(Estimator):
    max_tests: int = argument(default=15, must_be=_within(1, MOST_TESTS, Integral))
    max_depth: int | None = argument(default=4, must_be=OPTIONAL_CAP)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the scorecard. The arguments are those of `BivariateTreeClassifier.fit`."""
        data = self.dataset(X, y, sample_weight, counts=counts, groups=groups, target_name=target_name)
        return self._fit(self._context(data, progress, groups))

    def points(self, X: Any) -> NDArray[np.int64]:
        """Each row's total, as a sum by hand from the printed table gives it."""
        table = self._checked(X)
        return self.model_.points(table)

    def sized_as(self, model: Scorecard) -> Self:
        """An unfitted copy that makes a scorecard as `model` was made, and of no more tests."""
        training = model.provenance["training"]
        return clone(self).set_params(
            max_tests=max(model.n_splits, 1),
            min_samples_leaf=training["least_leaf"],
            denoise="denoising" in training and Recipe(**training["denoising"]),
        )

    def _train(self, context: TrainingContext) -> Scorecard:
        card = ScorecardTraining(context, self.max_tests, self._scale(context)).fit()
        return with_weighted_rows(card, context.source)

    def _scale(self, context: TrainingContext) -> OddsLink | None:
        return None


@takes_arguments
class ScorecardClassifier(Classifier, _Scorecard):
    """A table of points for two classes: a sum of small bivariate trees. More points mean less risk.

    After `fit`, `model_` is the `bitao.Scorecard`. Its other parameters are `BivariateTreeClassifier`'s.

    Parameters
    ----------
    max_tests : int
        The most tests in all. One that does no better than luck is left out.
    base_score, base_odds, points_to_double : float
        At `base_score` the odds against the event are `base_odds` to 1, and so many more points double them.
    bivariate_cost : float
        How many one-feature tests' worth a test on two features must gain.
    max_depth : int, optional
        The most tests that one line of the table may depend on. With 1 the points simply add up.
    """

    base_score: float = argument(default=600, must_be=_within(-1_000_000, 1_000_000))
    base_odds: float = argument(default=50, must_be=_within(1e-9, 1_000_000_000))
    points_to_double: float = argument(default=20, must_be=_within(0.1, 10_000))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _event_of_a_direction(self, target: Target) -> int:
        """The last class is here the usual one, so taking it would give the best scores to the worst rows."""
        first, second = target.classes or ()
        raise BitaoError(
            "A direction or a cut-off speaks of the risk of one class. Pass ",
            Option("pos_label", first),
            " or ",
            Option("pos_label", second),
            ".",
        )

    def _scale(self, context: TrainingContext) -> OddsLink:
        if (target := context.settings.target).event is None:
            raise DataError(
                f"Only binary classification is supported by a scorecard, and {target.name!r} has "
                f"{len(target.class_texts)} classes. A tree takes any number."
            )
        return OddsLink(float(self.base_score), float(self.base_odds), float(self.points_to_double))


@takes_arguments
class ScorecardRegressor(Regressor, _Scorecard):
    """A table of points for a number. Each point is worth a short step of the target's unit.

    Its parameters are those of `ScorecardClassifier` that speak neither of classes nor of odds.
    """
