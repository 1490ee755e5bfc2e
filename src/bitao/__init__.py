"""Bivariate decision trees: train one, read it as rules, and run it anywhere with the same answer."""

from typing import TYPE_CHECKING

from bitao.lazy import lazy_names
from bitao.version import __version__ as __version__

if TYPE_CHECKING:
    from bitao.errors import BitaoError, BitaoWarning, DataError, ModelFileError
    from bitao.evaluation.evaluation import evaluate
    from bitao.evaluation.monitoring import monitor
    from bitao.evaluation.results import Evaluation, Monitoring, Stability
    from bitao.explanation.effects import Effect, effects
    from bitao.explanation.reasons import ReasonCode
    from bitao.explanation.results import Explanation
    from bitao.explanation.rules import Rule, Rules
    from bitao.explanation.wording.labels import Label
    from bitao.faces import Model, Scorecard, load
    from bitao.intervals import Estimate
    from bitao.trainer import (
        BivariateSurvivalTree,
        BivariateTreeClassifier,
        BivariateTreeRegressor,
        ScorecardClassifier,
        ScorecardRegressor,
    )

__all__ = [
    "BitaoError",
    "BitaoWarning",
    "BivariateSurvivalTree",
    "BivariateTreeClassifier",
    "BivariateTreeRegressor",
    "DataError",
    "Effect",
    "Estimate",
    "Evaluation",
    "Explanation",
    "Label",
    "Model",
    "ModelFileError",
    "Monitoring",
    "ReasonCode",
    "Rule",
    "Rules",
    "Scorecard",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "Stability",
    "effects",
    "evaluate",
    "load",
    "monitor",
]

# Imported on first use, so that loading a model never pays for scikit-learn.
_HOMES = {
    "BitaoError": "errors",
    "BitaoWarning": "errors",
    "BivariateSurvivalTree": "trainer",
    "BivariateTreeClassifier": "trainer",
    "BivariateTreeRegressor": "trainer",
    "DataError": "errors",
    "Effect": "explanation.effects",
    "Estimate": "intervals",
    "Evaluation": "evaluation.results",
    "Explanation": "explanation.results",
    "Label": "explanation.wording.labels",
    "Model": "faces",
    "ModelFileError": "errors",
    "Monitoring": "evaluation.results",
    "ReasonCode": "explanation.reasons",
    "Rule": "explanation.rules",
    "Rules": "explanation.rules",
    "Scorecard": "faces",
    "ScorecardClassifier": "trainer",
    "ScorecardRegressor": "trainer",
    "Stability": "evaluation.results",
    "effects": "explanation.effects",
    "evaluate": "evaluation.evaluation",
    "load": "faces",
    "monitor": "evaluation.monitoring",
}

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
