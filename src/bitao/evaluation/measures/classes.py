"""The measures of a classifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.evaluation.measures.base import Figures, Measures
from bitao.evaluation.measures.ranking import area, ks_statistic, mean_area
from bitao.evaluation.measures.risks import decision_curve, risk_figures
from bitao.evaluation.sample import Figure, linear, reweighted
from bitao.evaluation.scored import ScoredRows
from bitao.intervals import Estimate
from bitao.results.evaluation import ClassFigures

_TINY = np.finfo(np.float64).eps


class ClassMeasures(Measures):
    """Calibration speaks of the event or, with more than two classes, of the one that is predicted."""

    def predicted(self, scored: ScoredRows) -> NDArray[np.float64]:
        assert scored.probabilities is not None
        return scored.probabilities[np.arange(len(scored.sample)), self._rated(scored)]

    def observed(self, scored: ScoredRows, rated: int | None = None) -> Estimate:
        assert scored.label is not None
        return scored.sample.rate(scored.label == (self._rated(scored) if rated is None else rated)).estimate

    def details(self, scored: ScoredRows) -> dict[str, Any]:
        assert scored.label is not None
        n_classes = len(self.task.target.class_texts)
        pairs = scored.label.astype(np.intp) * n_classes + scored.prediction
        rows = np.bincount(pairs, scored.sample.rows, n_classes**2).astype(np.int64)
        return {"confusion": tuple(map(tuple, rows.reshape(n_classes, -1).tolist()))}

    def _rated(self, scored: ScoredRows) -> Any:
        return scored.prediction if self.task.target.event is None else self.task.target.event


class TwoClassMeasures(ClassMeasures):
    def figures(self, scored: ScoredRows) -> Figures:
        assert scored.label is not None
        sample, event, risk = scored.sample, self.task.target.event, self.predicted(scored)
        is_event, flagged = scored.label == event, scored.prediction == event
        right = is_event == flagged
        among = {"sensitivity": is_event, "specificity": ~is_event, "ppv": flagged, "npv": ~flagged}
        return {
            "accuracy": sample.rate(right),
            **self.ranking(scored),
            **{key: sample.rate(right, rows) for key, rows in among.items()},
            "log_loss": _log_loss(scored),
            **risk_figures(sample, risk, is_event),
        }

    def ranking(self, scored: ScoredRows) -> Figures:
        assert scored.label is not None
        risk, is_event = self.predicted(scored), scored.label == self.task.target.event
        auc = area(scored.sample, risk, is_event, ~is_event, scored.fold_codes)
        return {"auc": auc, "gini": linear(auc, 2, -1), "ks": ks_statistic(scored.sample, risk, is_event)}

    def details(self, scored: ScoredRows) -> dict[str, Any]:
        assert scored.label is not None
        curve = decision_curve(scored.sample, self.predicted(scored), scored.label == self.task.target.event)
        return super().details(scored) | {"decision_curve": curve}


class ManyClassMeasures(ClassMeasures):
    def figures(self, scored: ScoredRows) -> Figures:
        sample, label = scored.sample, scored.label
        assert label is not None
        assert scored.probabilities is not None
        right, evened = label == scored.prediction, 1 / np.bincount(label, sample.weight)[label]
        balanced = sample.times(evened).rate(right)
        return {
            "accuracy": sample.rate(right),
            "balanced_accuracy": reweighted(balanced, evened),
            "auc": mean_area(sample, scored.probabilities, label, scored.fold_codes),
            "log_loss": _log_loss(scored),
        }

    def details(self, scored: ScoredRows) -> dict[str, Any]:
        return super().details(scored) | {"per_class": _of_each_class(scored, self.task.target.class_texts)}


def _log_loss(scored: ScoredRows) -> Figure:
    assert scored.probabilities is not None
    chances = scored.probabilities
    least, most = -np.log(np.maximum([chances.max(), chances.min()], _TINY))
    of_truth = chances[np.arange(len(chances)), scored.label]
    return scored.sample.mean(-np.log(np.maximum(of_truth, _TINY)), (least + 0.0, most))


def _of_each_class(scored: ScoredRows, names: tuple[str, ...]) -> tuple[ClassFigures, ...]:
    assert scored.label is not None
    sample, right, found = scored.sample, scored.label == scored.prediction, []
    for index, name in enumerate(names):
        actual, chosen = scored.label == index, scored.prediction == index
        rates = (sample[rows].rate(right[rows]).estimate for rows in (actual, chosen))
        found.append(ClassFigures(name, int(sample.rows[actual].sum()), *rates))
    return tuple(found)
