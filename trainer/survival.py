"""The scikit-learn estimator of time to an event."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from bitao.errors import BitaoError, DataError, Option
from bitao.evaluation.evaluation import evaluate
from bitao.faces import Model
from bitao.model.links import LeafLink
from bitao.model.statistics import Totals
from bitao.model.survival import outcome_columns, read_outcomes
from bitao.trainer.estimators import _BivariateTree
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.hazards import check_follow_up, cumulative_hazard, survival_leaves
from bitao.trainer.losses.leaves import fitted_leaves
from bitao.trainer.prepare.arguments import Requirement, argument, is_between, takes_arguments
from bitao.trainer.prepare.inputs import read_weights
from bitao.trainer.prepare.weights import weight_unit
from bitao.trainer.results import PathStep, RegularisationPath
from bitao.trainer.study import Progress, Study
from bitao.trainer.training import Training
from bitao.trainer.tuning.losses import LEAST_HAZARD

_TIME = Requirement("a time above 0", lambda value: is_between(value, 0) and value > 0)


@takes_arguments
class BivariateSurvivalTree(_BivariateTree):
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

    horizon: float | None = argument(default=None, must_be=_TIME.or_none())
    pos_label: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the tree. `groups`, `target_name` and `progress` are as in `BivariateTreeRegressor.fit`."""
        study = self._study(X, y, sample_weight, groups, target_name, progress, exposure)
        self._adopt(self._with_curves(Training(study).fit(self.alpha), study, y), study)
        self.alpha_, self.lambda_ = (self.model_.provenance["training"][key] for key in ("alpha", "lambda"))
        return self

    def path(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> RegularisationPath:
        """Every size of tree, each cross-validated. The estimator is unchanged."""
        study = self._study(X, y, sample_weight, groups, target_name, progress, exposure)

        def built(step: PathStep) -> Model:
            return self._with_curves(step.model, study, y)

        return RegularisationPath(
            [replace(step, _build=partial(built, step)) for step in Training(study).path()]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C-index."""
        found = evaluate(self, self._checked(X), y, sample_weight=sample_weight).measures["c_index"].value
        return math.nan if found is None else found

    def sized_as(self, model: Model) -> Self:
        return super().sized_as(model).set_params(horizon=model.history.training.horizon)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"loss": "survival"}

    def _study(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
        exposure: Any = None,
    ) -> Study:
        """As rpart does: the events are counts, and the baseline's cumulative hazard is their exposure."""
        if exposure is not None:
            raise BitaoError("A survival tree takes no ", Option("exposure"), ": each row's time is its own.")
        self._arguments()
        is_event, duration = read_outcomes(y, self.pos_label)
        (name, time_name), weight = outcome_columns(y), read_weights(sample_weight, len(duration))
        name = target_name or name
        check_follow_up(is_event * weight, duration, self._horizon(duration), (name, time_name))
        hazard = cumulative_hazard(duration, is_event, weight / weight_unit(weight), 1.0, duration)
        return super()._study(
            X,
            is_event * 1.0,
            weight,
            groups,
            name,
            progress,
            np.maximum(hazard, LEAST_HAZARD * hazard.mean()),
        )

    def _horizon(self, duration: Any) -> float:
        if self.horizon is None and not np.median(duration) > 0:
            raise DataError("Most of the times are 0, so give the ", Option("horizon"), ".")
        return float(self.horizon or min(float(f"{np.median(duration):.2g}"), duration.max()))

    def _with_curves(self, model: Model, study: Study, y: Any) -> Model:
        """The model of relative hazards as one of risks by the horizon."""
        assert study.given.amounts is not None
        (is_event, duration), weight = read_outcomes(y, self.pos_label), study.given.amounts[1]
        tree, target, horizon, kept = model.tree, model.target, self._horizon(duration), weight > 0
        reached, is_event, duration = tree.apply(study.given.encoded)[kept], is_event[kept], duration[kept]
        totals = Totals.of_rows(target, is_event * 1.0, weight[kept])
        guide = model.predictions.prediction if study.denoised else None
        risks, curves = survival_leaves(
            LOSSES["survival"], tree, reached, totals, is_event, duration, horizon, guide
        )
        statistics = replace(totals.statistics(study.columns, tree, target, reached), survival=curves)
        leaves = fitted_leaves(
            tree, model.schema, target, risks, statistics.weight[tree.leaf_nodes], study.settings.directions
        )
        _, time_name = outcome_columns(y)
        known = {"horizon": horizon, "duration": time_name, "rows": len(reached)}
        training = model.provenance["training"] | known
        return replace(
            model,
            link=LeafLink(leaves),
            statistics=statistics,
            provenance=model.provenance | {"training": training},
        )
