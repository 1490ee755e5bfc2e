"""The scikit-learn estimators of scorecards."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, clone

from bitao.errors import BitaoError, DataError, Option
from bitao.model.scorecard import OddsLink, Scorecard
from bitao.trainer.base import Estimator
from bitao.trainer.scorecard.training import ScorecardTraining
from bitao.trainer.study import Progress, Study
from bitao.trainer.teach.recipe import Recipe

# Far past what anyone adds up by hand. The joint fit takes the square of this for each row.
MOST_TESTS = 200
_RANGES = {
    "max_tests": (Integral, 1, MOST_TESTS),
    "base_score": (Real, -1_000_000, 1_000_000),
    "base_odds": (Real, 1e-9, 1_000_000_000),
    "points_to_double": (Real, 0.1, 10_000),
}


class _Scorecard(Estimator):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the scorecard. The arguments are those of `BivariateTreeClassifier.fit`."""
        study = self._study(X, y, sample_weight, groups, target_name, progress)
        self._adopt(ScorecardTraining(study, self.max_tests, self._scale(study)).fit(), study)
        return self

    def points(self, X: Any) -> NDArray[np.int64]:
        """Each row's total, as a sum by hand from the printed table gives it."""
        table = self._checked(X)
        return self.model_.points(table)

    def sized_as(self, model: Scorecard) -> Self:
        """An unfitted copy that makes a scorecard as `model` was made, and of no more tests."""
        training = model.provenance["training"]
        return clone(self).set_params(
            max_tests=max(model.n_tests, 1),
            min_samples_leaf=training["least_leaf"],
            denoise="denoising" in training and Recipe(**training["denoising"]),
        )

    def _arguments(self) -> dict[str, Any]:
        arguments = super()._arguments()
        for name, (kind, least, most) in _RANGES.items():
            value = arguments.get(name, least)
            if not isinstance(value, kind) or isinstance(value, bool) or not least <= value <= most:  # type: ignore[operator]
                noun = "a whole number" if kind is Integral else "a number"
                raise BitaoError(Option(name), f" must be {noun} from {least:,} to {most:,}, not {value!r}.")
        return arguments

    def _scale(self, study: Study) -> OddsLink | None:
        return None


class ScorecardClassifier(ClassifierMixin, _Scorecard):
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

    def __init__(
        self,
        *,
        max_tests: int = 15,
        base_score: float = 600,
        base_odds: float = 50,
        points_to_double: float = 20,
        bivariate_cost: float = 1.25,
        max_depth: int | None = 4,
        min_samples_leaf: int = 1,
        denoise: bool | str = "auto",
        cv: Any = None,
        pos_label: Any = None,
        cutoff: float | None = None,
        min_sensitivity: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        pairs: Sequence[Sequence[str | int]] | None = None,
        unpaired: Sequence[str | int] | None = None,
        pair_levels: bool = True,
        ratios: Sequence[Sequence[str | int]] | None = None,
        missing_values: Mapping[Any, Any] | None = None,
        ordinal_features: Mapping[Any, Sequence[Any]] | None = None,
        categorical_features: Sequence[str | int] | None = None,
        fold_levels: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """`[rows, 2]` probabilities, in the order of `classes_`."""
        table = self._checked(X)
        return self.model_.predict_proba(table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _scale(self, study: Study) -> OddsLink:
        if (target := study.settings.target).event is None:
            raise DataError(
                f"Only binary classification is supported by a scorecard, and {target.name!r} has "
                f"{len(target.class_texts)} classes. A tree takes any number."
            )
        return OddsLink(float(self.base_score), float(self.base_odds), float(self.points_to_double))


class ScorecardRegressor(RegressorMixin, _Scorecard):
    """A table of points for a number. Each point is worth a short step of the target's unit.

    Its parameters are those of `ScorecardClassifier` that speak neither of classes nor of odds.
    """

    def __init__(
        self,
        *,
        max_tests: int = 15,
        bivariate_cost: float = 1.25,
        max_depth: int | None = 4,
        min_samples_leaf: int = 1,
        denoise: bool | str = "auto",
        cv: Any = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        pairs: Sequence[Sequence[str | int]] | None = None,
        unpaired: Sequence[str | int] | None = None,
        pair_levels: bool = True,
        ratios: Sequence[Sequence[str | int]] | None = None,
        missing_values: Mapping[Any, Any] | None = None,
        ordinal_features: Mapping[Any, Sequence[Any]] | None = None,
        categorical_features: Sequence[str | int] | None = None,
        fold_levels: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
