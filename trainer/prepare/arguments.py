"""Checking an estimator's arguments, and recording them in the model."""

import json
import sys
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from bitao.errors import BitaoError, Option
from bitao.model.losses import LOSS_KINDS
from bitao.model.single import Model
from bitao.model.target import class_text
from bitao.trainer.teach.recipe import Recipe

# What an estimator without one of these arguments is trained with.
_IMPLIED: dict[str, Any] = {
    "algorithm": "tao",
    "alpha": "auto",
    "criterion": "entropy",
    "init": "bivariate",
    "loss": "auto",
    "min_samples_leaf": 1,
    "n_orientations": 60,
    "search": "fast",
    "softmax_weights": False,
} | dict.fromkeys(("cutoff", "max_depth", "max_leaves", "min_sensitivity", "teacher"))
# A twentieth of a degree, which is finer than a coefficient's three digits.
MOST_ORIENTATIONS = 3600
_CHOICES = {
    "algorithm": ("tao", "cart"),
    "search": ("fast", "exhaustive", "augmented"),
    "criterion": ("entropy", "gini"),
}
# The least value, and whether None is allowed.
_WHOLE_NUMBERS = {
    "max_leaves": (1, True),
    "max_depth": (1, True),
    "min_samples_leaf": (1, False),
    "n_orientations": (3, False),
}


def _is_between(value: Any, low: float, high: float = sys.float_info.max, kind: Any = Real) -> bool:
    return isinstance(value, kind) and type(value) is not bool and low <= value <= high


def checked_arguments(own: dict[str, Any], task: str) -> dict[str, Any]:
    """An estimator's own arguments, with those that it implies."""
    arguments, losses = _IMPLIED | own, [kind.name for kind in LOSS_KINDS.values() if kind.task == task]

    def require(name: str, is_right: object, expected: str) -> None:
        if not is_right:
            raise BitaoError(Option(name), f" must be {expected}, not {arguments[name]!r}.")

    def is_one_of(name: str, *options: str) -> bool:
        return isinstance(arguments[name], str) and arguments[name] in options

    for name, options in (_CHOICES | {"loss": ("auto", *losses)}).items():
        require(name, is_one_of(name, *options), " or ".join(map(repr, options)))
    for name, (least, optional) in _WHOLE_NUMBERS.items():
        value = arguments[name]
        require(
            name,
            (optional and value is None) or _is_between(value, least, kind=Integral),
            f"a whole number from {least}",
        )
    require(
        "alpha", is_one_of("alpha", "auto") or _is_between(arguments["alpha"], 0), "'auto' or a number from 0"
    )
    require("bivariate_cost", _is_between(arguments["bivariate_cost"], 1e-9), "a number above 0")
    require(
        "n_orientations", arguments["n_orientations"] <= MOST_ORIENTATIONS, f"at most {MOST_ORIENTATIONS:,}"
    )
    is_denoise = isinstance(arguments["denoise"], bool | np.bool_ | Recipe) or is_one_of("denoise", "auto")
    require("denoise", is_denoise, "'auto', True or False")
    require("pair_levels", isinstance(arguments["pair_levels"], bool | np.bool_), "True or False")
    cv, n_jobs, teacher = arguments["cv"], arguments["n_jobs"], arguments["teacher"]
    require(
        "cv", not isinstance(cv, Real) or _is_between(cv, 2, kind=Integral), "at least 2 folds, or a splitter"
    )
    require(
        "n_jobs",
        n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0),
        "a whole number other than 0",
    )
    is_start = is_one_of("init", "bivariate", "univariate") or isinstance(arguments["init"], Model)
    require("init", is_start, "'bivariate', 'univariate' or a bitao.Model")
    require(
        "teacher",
        teacher is None or is_one_of("teacher", "auto") or hasattr(teacher, "fit"),
        "'auto' or an estimator",
    )
    for name in ("missing_values", "ordinal_features"):
        require(
            name,
            arguments[name] is None or isinstance(arguments[name], Mapping),
            "a mapping from column to list",
        )
    for name in ("cutoff", "min_sensitivity"):
        require(
            name,
            arguments[name] is None or _is_between(arguments[name], 1e-12, 1),
            "above 0 and at most 1",
        )
    if arguments["cutoff"] is not None and arguments["min_sensitivity"] is not None:
        raise BitaoError("Give a cut-off or a least sensitivity, not both: the second chooses the first.")
    return arguments


def recorded(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that shape the tree and can be written as JSON."""
    kept = {}
    for name, value in arguments.items():
        if name in ("n_jobs", "verbose") or (name == "cv" and not isinstance(value, Integral | None)):
            continue
        if isinstance(value, Mapping):
            value = {class_text(key): item for key, item in value.items()}
        try:
            kept[name] = json.loads(json.dumps(value, allow_nan=False, default=_plain))
        except (TypeError, ValueError):
            continue  # An object, such as a teacher or a starting model.
    return kept


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError
