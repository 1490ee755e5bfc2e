"""What every estimator shares: preparing its data, and answering through its `model_`."""

import sys
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bitao import pickles
from bitao.columns import SourceTable, series_name, to_columns, warn_if_misaligned
from bitao.data.classes import likely_event
from bitao.data.dataset import Dataset
from bitao.data.missing_codes import declared_codes, without_target_codes
from bitao.data.outcome import ClassOutcome, Outcome, RateOutcome, ValueOutcome
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.model.losses import LOSS_KINDS
from bitao.model.target import Target
from bitao.trainer.context import Progress, TrainingContext
from bitao.trainer.jobs import Job, thread_count
from bitao.trainer.listed_levels import without_idle_levels
from bitao.trainer.prepare import inputs
from bitao.trainer.prepare.arguments import (
    ClassifierArguments,
    CommonArguments,
    checked_arguments,
    defaults,
    recorded,
)
from bitao.trainer.prepare.features import infer_schema
from bitao.trainer.prepare.rows import encode_data
from bitao.trainer.prepare.settings import resolve
from bitao.trainer.prepare.weights import weigh_classes, weight_unit
from bitao.trainer.score.single import single_score
from bitao.trainer.select.folds import keeping_to_time

_RECODED = (
    " A scikit-learn wrapper, such as VotingClassifier, StackingClassifier or BaggingClassifier, recodes the"
    " classes as 0 and 1 in sorted order. Inside one, name the event by that number."
)

# The index of the second of two classes.
_LAST = 1
_ADOPTED = ("classes_", "feature_names_in_", "n_features_in_")


class Estimator(CommonArguments, BaseEstimator):
    """A subclass declares its arguments with `takes_arguments`, and makes its model in `_train`."""

    # Whether it can hold the risk monotone in ordered levels.
    _orders_levels = False

    def dataset(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        exposure: Any = None,
        groups: Any = None,
        time: Any = None,
        target_name: str | None = None,
    ) -> Dataset:
        """The arguments of `fit`, read and checked. With `time`, folds hold out later rows."""
        warn_if_misaligned(
            X=X, y=y, sample_weight=sample_weight, counts=counts, groups=groups, time=time, exposure=exposure
        )
        columns = to_columns(inputs.checked_table(X))
        inputs.check_size(columns)
        if isinstance(getattr(self, "teacher", None), FrozenEstimator):
            columns = replace(columns, source=SourceTable(X, np.arange(columns.n_rows)))
        target_name = target_name or (series_name(y) if self.missing_values else None)
        codes = declared_codes(self._arguments()["missing_values"], target_name)
        y, labelled = without_target_codes(y, codes)
        outcome = self._read_outcome(y, None if exposure is False else exposure, target_name)
        data = Dataset.of(columns, outcome, sample_weight, groups, time, counts)
        if counts is None:
            data.ask_if_weights_are_counts()
        return data.weighing_only(labelled)

    def fit_dataset(self, data: Dataset, progress: Progress | None = None) -> Self:
        """As `fit`, for rows that have been read."""
        return self._fit(self._context(data, progress))

    def blank_outcome(self) -> Outcome:
        """What this estimator predicts, with no rows."""
        kind = LOSS_KINDS.get(self._arguments()["loss"])
        return ValueOutcome() if kind is None or kind.power is None else RateOutcome(loss=kind.name)

    def sized_as(self, model: Any) -> Self:
        """An unfitted copy that makes a model as `model` was made."""
        return clone(self)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value."""
        table = self._checked(X)
        return self.model_.predict(table)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        exposure: Any = None,
    ) -> float:
        """Accuracy for classes, R² for numbers, the deviance explained with an exposure, or the C-index.

        The rows need the weights and the exposure that training had, as in `bitao.evaluate`.
        """
        table = self._checked(X)
        sides = {"sample_weight": sample_weight, "counts": counts, "exposure": exposure}
        return single_score(self.model_, table, y, **sides)

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row reaches."""
        table = self._checked(X)
        return self.model_.apply(table)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return np.array(list(self.model_.importances().values()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle finds one of our estimators by its public name, and a user's subclass in the usual way."""
        if type(self).__module__.startswith("bitao."):
            return pickles.estimator, (type(self).__name__,), self.__getstate__()
        return object.__new__, (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        """The arguments and the model, without what `_adopt` reads from it."""
        state = {name: value for name, value in vars(self).items() if name not in _ADOPTED}
        return state | {"has_feature_names": hasattr(self, "feature_names_in_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An argument that is newer than the pickle takes its default."""
        self.__dict__.update(defaults(type(self)) | state)
        has_feature_names = self.__dict__.pop("has_feature_names", "feature_names_in_" in state)
        if "model_" in state:
            self._adopt(self.model_, has_feature_names)

    def _train(self, context: TrainingContext) -> Any:
        raise NotImplementedError

    def _fit(self, context: TrainingContext) -> Self:
        self._adopt(without_idle_levels(self._train(context)), context.data.columns.named)
        return self

    def _adopt(self, model: Any, has_feature_names: bool) -> None:
        self.model_, self.n_features_in_ = model, len(model.schema)
        self.__dict__.pop("feature_names_in_", None)
        if has_feature_names:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        if (classes := model.classes) is not None:
            self.classes_ = np.array(classes, dtype=object if isinstance(classes[0], str) else None)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        X = inputs.checked_table(X)
        if not hasattr(self, "feature_names_in_"):
            X = inputs.by_position(X, self.model_.feature_names)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise DataError(f"X has {X.shape[1]} features, but {expected}.")
        return X

    def _arguments(self) -> dict[str, Any]:
        return checked_arguments(self)

    def _read_outcome(self, y: Any, exposure: Any, target_name: str | None) -> Outcome:
        return self.blank_outcome().named(target_name or series_name(y)).read(inputs.flat_labels(y), exposure)

    def _outcome_to_fit(self, data: Dataset) -> Outcome:
        return data.outcome.for_training(data.weight_or_ones)

    def _context(
        self, data: Dataset, progress: Progress | None = None, groups: Any = None
    ) -> TrainingContext:
        """`groups` are the dataset's, as the user gave them."""
        arguments = self._arguments()
        if type(data.outcome) is not type(self.blank_outcome()):
            raise BitaoError(f"These rows have another kind of outcome than {self!r} predicts.")
        inputs.check_size(data.columns)
        outcome, unit = self._outcome_to_fit(data), weight_unit(data.weight_or_ones)
        weight = weigh_classes(arguments.get("class_weight"), outcome, data.weight_or_ones / unit)
        schema, columns = infer_schema(
            data.columns,
            categorical=arguments["categorical_features"],
            ordinal=arguments["ordinal_features"],
            missing=arguments["missing_values"],
            fold_levels=arguments["fold_levels"],
            outcome=outcome,
        )
        source = replace(data, outcome=outcome)
        data = replace(source, weight=weight)
        given = encode_data(data, inputs.encode(columns, schema))
        settings, constraints = resolve(arguments, schema, outcome.target, given, self._orders_levels)
        return TrainingContext(
            data=data,
            source=source,
            given=given,
            settings=settings,
            job=Job(thread_count(arguments["n_jobs"])),
            cv=keeping_to_time(arguments["cv"], data, arguments["random_state"]),
            groups=data.groups if groups is None else _written_out(groups, data),
            cutoff=arguments["cutoff"],
            min_sensitivity=arguments["min_sensitivity"],
            weight_unit=unit,
            arguments=recorded(self.get_params(deep=False)),
            constraints=constraints,
            progress=progress or self._report,
        )

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.verbose:
            print(f"[bitao] {stage}: {done} of {total}", file=sys.stderr)


class Regressor(RegressorMixin):
    score = Estimator.score


class Classifier(ClassifierArguments, ClassifierMixin, Estimator):
    score = Estimator.score

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """`[rows, classes]` probabilities, in the order of `classes_`."""
        table = self._checked(X)
        return self.model_.predict_proba(table)

    def blank_outcome(self) -> Outcome:
        return ClassOutcome()

    def _read_outcome(self, y: Any, exposure: Any, target_name: str | None) -> Outcome:
        outcome = super()._read_outcome(y, exposure, target_name)
        is_bare = target_name is None and type(y) is np.ndarray
        return replace(outcome, target=_with_event(outcome.target, self._arguments(), is_bare))

    def _outcome_to_fit(self, data: Dataset) -> Outcome:
        outcome = super()._outcome_to_fit(data)
        target = _with_event(outcome.target, arguments := self._arguments(), is_bare=False)
        if arguments["pos_label"] is None and target.event is not None:
            guess = likely_event(target.class_texts, np.bincount(outcome.y, data.relative_weight, 2))
            needs_event = any(arguments[name] is not None for name in ("cutoff", "min_sensitivity"))
            if guess != _LAST and (needs_event or _has_direction(arguments["monotonic_cst"])):
                guess = self._event_of_a_direction(target)
            target = replace(target, event=guess)
        return replace(outcome, target=target)

    def _event_of_a_direction(self, target: Target) -> int:
        """A direction or a cut-off without an event speaks of the last class, as in scikit-learn."""
        return _LAST


def require_estimator(given: Any) -> Estimator:
    if not isinstance(given, Estimator):
        raise BitaoError(f"Expected one of bitao's estimators, got {type(given).__name__}.")
    return given


def _has_direction(monotonic_cst: Any) -> bool:
    if hasattr(monotonic_cst, "items"):
        return any(direction for _, direction in monotonic_cst.items())
    return monotonic_cst is not None and any(monotonic_cst)


def _written_out(groups: Any, data: Dataset) -> Any:
    return groups if data.line is None else np.asarray(groups)[data.line]


def _with_event(target: Target, arguments: dict[str, Any], is_bare: bool) -> Target:
    """A wrapper that recodes the classes passes them on as a bare array."""
    event, classes = arguments["pos_label"], target.classes or ()
    if target.event is None and any(
        arguments[n] is not None for n in ("pos_label", "cutoff", "min_sensitivity")
    ):
        raise BitaoError(
            f"An event, a cut-off or a sensitivity needs two classes, and there are {len(classes)}."
        )
    if event is None:
        return target
    is_recoded = is_bare and classes == (0, 1) and type(classes[0]) is int
    try:
        index = target.class_index(event)
    except DataError as error:
        raise DataError(Option("pos_label"), f": {error}", _RECODED if is_recoded else "") from None
    if is_recoded and isinstance(event, str):
        doubt = f" is text, and the classes are the numbers 0 and 1: the event is taken to be {index}."
        warnings.warn(BitaoWarning(Option("pos_label", event), doubt, _RECODED), stacklevel=5)
    return replace(target, event=index)
