"""The estimators' arguments, each with its default and what it must be; and their record in the model."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import attrs
import numpy as np

from bitao.errors import BitaoError, Option
from bitao.faces import Model
from bitao.model.losses import losses_for
from bitao.model.target import class_text
from bitao.trainer.teach.recipe import Recipe

T = TypeVar("T")

# A twentieth of a degree, which is finer than a coefficient's three digits.
MOST_ORIENTATIONS = 3600


class Requirement(NamedTuple):
    """What an argument must be: in words, and as a check of its value."""

    words: str
    is_met: Callable[[Any], bool]

    def or_none(self) -> "Requirement":
        return Requirement(self.words, lambda value: value is None or self.is_met(value))


def argument(*, default: Any, must_be: Requirement | list[Requirement]) -> Any:
    """An argument that `fit` checks. scikit-learn asks that `__init__` check nothing."""
    return attrs.field(
        default=default, metadata={"must_be": must_be if isinstance(must_be, list) else [must_be]}
    )


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(argument,))
def takes_arguments(cls: type[T]) -> type[T]:
    """Write the `__init__` that keeps the fields of a class and of its bases, each given by keyword.

    Not a dataclass: Dask takes one to be no more than its fields, and would confuse two fitted estimators.
    """
    return attrs.define(cls, kw_only=True, slots=False, eq=False, repr=False)


def is_between(value: Any, low: float, high: float = sys.float_info.max, kind: Any = Real) -> bool:
    return isinstance(value, kind) and type(value) is not bool and low <= value <= high


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def one_of(*words: str) -> Requirement:
    return Requirement(" or ".join(map(repr, words)), lambda value: _is_word(value, *words))


def loss_of(task: str) -> Requirement:
    return one_of("auto", *losses_for(task))


def _whole_from(least: int) -> Requirement:
    return Requirement(f"a whole number from {least}", lambda value: is_between(value, least, kind=Integral))


OPTIONAL_CAP = _whole_from(1).or_none()
_ABOVE_ZERO = Requirement("a number above 0", lambda value: is_between(value, 1e-9))
_PROBABILITY = Requirement("above 0 and at most 1", lambda value: is_between(value, 1e-12, 1))
_BOOLEAN = Requirement("True or False", lambda value: isinstance(value, bool | np.bool_))
BY_COLUMN = Requirement("a mapping from column to list", lambda value: isinstance(value, Mapping))
_ALPHA = Requirement(
    "'auto' or a number from 0", lambda value: _is_word(value, "auto") or is_between(value, 0)
)
_FOLDS = Requirement(
    "at least 2 folds, or a splitter",
    lambda value: not isinstance(value, Real) or is_between(value, 2, kind=Integral),
)
_DENOISE = Requirement(
    "'auto', True or False",
    lambda value: _is_word(value, "auto") or isinstance(value, bool | np.bool_ | Recipe),
)
_JOBS = Requirement("a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0)
_START = Requirement(
    "'bivariate', 'univariate' or a bitao.Model",
    lambda value: _is_word(value, "bivariate", "univariate") or value.is_single_tree,
)
_TEACHER = Requirement(
    "'auto' or an estimator", lambda value: _is_word(value, "auto") or hasattr(value, "fit")
)
_NOT_TOO_FINE = Requirement(f"at most {MOST_ORIENTATIONS:,}", lambda value: value <= MOST_ORIENTATIONS)


@takes_arguments
class CommonArguments:
    """Those of every estimator."""

    cv: Any = argument(default=None, must_be=_FOLDS)
    bivariate_cost: float = argument(default=1.25, must_be=_ABOVE_ZERO)
    max_depth: int | None = argument(default=None, must_be=OPTIONAL_CAP)
    min_samples_leaf: int = argument(default=1, must_be=_whole_from(1))
    denoise: bool | str = argument(default="auto", must_be=_DENOISE)
    monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None
    pairs: Sequence[Sequence[str | int]] | None = None
    unpaired: Sequence[str | int] | None = None
    pair_levels: bool = argument(default=True, must_be=_BOOLEAN)
    learn_missing: bool = argument(default=True, must_be=_BOOLEAN)
    ratios: Sequence[Sequence[str | int]] | None = None
    missing_values: Mapping[Any, Any] | None = argument(default=None, must_be=BY_COLUMN.or_none())
    ordinal_features: Mapping[Any, Sequence[Any]] | None = argument(default=None, must_be=BY_COLUMN.or_none())
    categorical_features: Sequence[str | int] | None = None
    fold_levels: bool = True
    n_jobs: int | None = argument(default=None, must_be=_JOBS.or_none())
    random_state: Any = None
    verbose: int = 0


@takes_arguments
class TreeArguments:
    """Those of every single tree."""

    algorithm: str = argument(default="tao", must_be=one_of("tao", "cart"))
    alpha: float | str = argument(default="auto", must_be=_ALPHA)
    max_leaves: int | None = argument(default=None, must_be=OPTIONAL_CAP)
    init: Model | str = argument(default="bivariate", must_be=_START)


@takes_arguments
class SearchArguments:
    """The paper's searches, and a teacher."""

    search: str = argument(default="fast", must_be=one_of("fast", "exhaustive", "augmented"))
    n_orientations: int = argument(default=60, must_be=[_whole_from(3), _NOT_TOO_FINE])
    teacher: Any = argument(default=None, must_be=_TEACHER.or_none())


@takes_arguments
class ClassifierArguments:
    """Those of every classifier."""

    pos_label: Any = None
    cutoff: float | None = argument(default=None, must_be=_PROBABILITY.or_none())
    min_sensitivity: float | None = argument(default=None, must_be=_PROBABILITY.or_none())
    class_weight: Mapping[Any, float] | str | None = None


@takes_arguments
class TreeClassifierArguments:
    loss: str = argument(default="auto", must_be=loss_of("classification"))
    criterion: str = argument(default="entropy", must_be=one_of("entropy", "gini"))


@takes_arguments
class TreeRegressorArguments:
    loss: str = argument(default="auto", must_be=loss_of("regression"))
    softmax_weights: bool = False


def defaults(*owners: type) -> dict[str, Any]:
    return {field.name: field.default for owner in owners for field in attrs.fields(owner)}


# What an estimator without one of these arguments is trained with.
_IMPLIED = defaults(
    TreeArguments, SearchArguments, ClassifierArguments, TreeClassifierArguments, TreeRegressorArguments
)


def checked_arguments(estimator: Any) -> dict[str, Any]:
    """An estimator's own arguments, with those that it implies."""
    arguments = dict(_IMPLIED)
    for field in attrs.fields(type(estimator)):
        value = arguments[field.name] = getattr(estimator, field.name)
        for requirement in field.metadata.get("must_be", ()):
            if not requirement.is_met(value):
                raise BitaoError(Option(field.name), f" must be {requirement.words}, not {value!r}.")
    if arguments["cutoff"] is not None and arguments["min_sensitivity"] is not None:
        raise BitaoError(
            "Give a cut-off or a minimum sensitivity, not both. The sensitivity sets the cut-off."
        )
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
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError
