"""The measures of a regression: of any value, or of a rate for each unit of exposure."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.evaluation.measures.base import Figures, Measures
from bitao.evaluation.measures.ranking import area, lorenz
from bitao.evaluation.sample import Figure, Quantity, WeightedSample, linear, root
from bitao.evaluation.scored import ScoredRows
from bitao.intervals import Estimate

# A few large errors make up most of a sum of squares, and most samples lack their share of them.
_UNSEEN_SQUARES = 4


class ValueMeasures(Measures):
    def terms(
        self, y: Any, prediction: Any, exposure: Any, unit: float, log: Callable[[Any], Any]
    ) -> dict[str, Any]:
        error = prediction / unit - y / unit
        return _error_terms(error) | {"error": error}

    def figures(self, scored: ScoredRows) -> Figures:
        sample, error, squared = scored.sample, scored.terms["error"], scored.terms["squared"]
        # A row's distance from the mean is its prediction's distance from that mean, less its error.
        prediction = scored.prediction / scored.unit
        offset = prediction - sample.average(prediction) + sample.average(error)
        spread = sample.spread(offset**2) - 2 * offset[:, None] * error + squared
        varies = sample.total(spread) > 1e-13 * sample.total(squared) + 1e-28 * sample.total(prediction**2)
        return _errors(scored) | {
            "r2": _explained(sample, squared, spread) if varies else Figure(),
            "bias": linear(sample.skewed_mean(error, squared), scored.unit),
        }

    def observed(self, scored: ScoredRows, rated: int | None = None) -> Estimate:
        actual = scored.sample.spread(scored.prediction / scored.unit) - scored.terms["error"]
        return linear(scored.sample.mean(actual), scored.unit).estimate


class RateMeasures(Measures):
    @property
    def power(self) -> float:
        assert self.task.power is not None
        return self.task.power

    def terms(
        self, y: Any, prediction: Any, exposure: Any, unit: float, log: Callable[[Any], Any]
    ) -> dict[str, Any]:
        # `own` is the part of the deviance that no prediction changes.
        rate = y / exposure
        if self.power in (1, 2):
            own = (y if self.power == 1 else exposure) * log(rate)
        else:
            own = exposure * rate ** (2 - self.power)
        error = prediction * exposure / unit - y / unit
        return _error_terms(error) | {"actual": y, "exposure": exposure, "own": own}

    def figures(self, scored: ScoredRows) -> Figures:
        sample, power, rate = scored.sample, self.power, np.maximum(scored.prediction, 1e-100)
        actual, exposure, own = (scored.terms[name] for name in ("actual", "exposure", "own"))

        def deviance(mean: Any) -> Quantity:
            if power == 1:
                return 2 * (own - actual * np.log(mean) - actual + exposure * mean)
            if power == 2:
                return 2 * (exposure * np.log(mean) - own + actual / mean - exposure)
            first, second = 1 - power, 2 - power
            return 2 * (
                own / (first * second) - actual * mean**first / first + exposure * mean**second / second
            )

        left, overall = deviance(rate[:, None]), sample.total(actual) / (sample.total(exposure) or math.inf)
        return {
            "deviance_explained": _explained(sample, left, deviance(overall)) if overall > 0 else Figure(),
            **self.ranking(scored),
            "actual_to_expected": sample.ratio(actual, exposure * rate[:, None]),
            "deviance": sample.ratio(left, exposure, _UNSEEN_SQUARES / 2),
            **_errors(scored),
        }

    def ranking(self, scored: ScoredRows) -> Figures:
        actual, exposure = scored.terms["actual"], scored.terms["exposure"]
        ranked = area(scored.sample, scored.prediction, actual, exposure, scored.fold_codes)
        return {"gini": linear(ranked, 2, -1)}

    def details(self, scored: ScoredRows) -> dict[str, Any]:
        return {
            "lorenz": lorenz(
                scored.sample, scored.prediction, scored.terms["actual"], scored.terms["exposure"]
            )
        }

    def observed(self, scored: ScoredRows, rated: int | None = None) -> Estimate:
        return scored.sample.ratio(scored.terms["actual"], scored.terms["exposure"]).estimate

    def mass(self, scored: ScoredRows) -> NDArray[np.float64]:
        return scored.sample.each(scored.terms["exposure"])


def _error_terms(error: Any) -> dict[str, Any]:
    return {"squared": error * error, "absolute": abs(error)}


def _errors(scored: ScoredRows) -> Figures:
    sample, ones, unit = scored.sample, np.ones(len(scored.sample)), scored.unit
    return {
        "rmse": linear(root(sample.ratio(scored.terms["squared"], ones, _UNSEEN_SQUARES)), unit),
        "mae": linear(sample.ratio(scored.terms["absolute"], ones, 1), unit),
    }


def _explained(sample: WeightedSample, left: Quantity, whole: Quantity) -> Figure:
    return linear(sample.ratio(left, whole), -1, 1)
