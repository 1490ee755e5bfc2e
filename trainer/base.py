"""What every estimator shares: preparing its data, and answering through its `model_`."""

import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from bitao.columns import warn_if_misaligned
from bitao.data.exposure import checked_exposure
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.model.target import Target
from bitao.trainer.jobs import Job, thread_count
from bitao.trainer.prepare import inputs
from bitao.trainer.prepare.arguments import (
    ClassifierArguments,
    CommonArguments,
    checked_arguments,
    defaults,
    recorded,
)
from bitao.trainer.prepare.features import infer_schema
from bitao.trainer.prepare.rows import rate_set, training_set
from bitao.trainer.prepare.settings import resolve
from bitao.trainer.prepare.weights import weigh_classes, weight_unit
from bitao.trainer.study import Progress, Study

_RECODED = (
    " A scikit-learn wrapper, such as VotingClassifier, StackingClassifier or BaggingClassifier, recodes the"
    " classes as 0 and 1 in sorted order. Inside one, name the event by that number."
)


class Estimator(CommonArguments, BaseEstimator):
    """A subclass declares its arguments with `takes_arguments`, and calls `_adopt` at the end of `fit`."""

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value."""
        table = self._checked(X)
        return self.model_.predict(table)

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An argument that is newer than the pickle takes its default."""
        super().__setstate__(defaults(type(self)) | state)

    def _adopt(self, model: Any, study: Study) -> None:
        self.model_, self.n_features_in_ = model, len(model.schema)
        self.__dict__.pop("feature_names_in_", None)
        if study.named:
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

    def _study(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        target_name: str | None = None,
        progress: Progress | None = None,
        exposure: Any = None,
    ) -> Study:
        own, arguments = self.get_params(deep=False), self._arguments()
        warn_if_misaligned(X=X, y=y, sample_weight=sample_weight, groups=groups, exposure=exposure)
        X = inputs.checked_table(X)
        columns = inputs.training_columns(X)
        target, labels = inputs.read_target(y, target_name, columns.n_rows, is_classifier(self))
        weight = inputs.read_weights(sample_weight, columns.n_rows)
        unit = weight_unit(weight)
        weight = weight / unit
        if is_classifier(self):
            target = _with_event(target, arguments, is_bare=target_name is None and type(y) is np.ndarray)
            weight = weigh_classes(arguments["class_weight"], target, labels, weight)
        schema, columns = infer_schema(
            columns,
            categorical=arguments["categorical_features"],
            ordinal=arguments["ordinal_features"],
            missing=arguments["missing_values"],
            fold_levels=arguments["fold_levels"],
        )
        encoded = inputs.encode(X, columns, schema)
        if (exposure := checked_exposure(arguments["loss"], labels, target.name, exposure)) is None:
            given = training_set(encoded, labels, weight, not is_classifier(self))
        else:
            given = rate_set(encoded, labels, weight, exposure, target.name)
        settings, constraints = resolve(arguments, schema, target, given)
        return Study(
            given=given,
            settings=settings,
            job=Job(thread_count(arguments["n_jobs"])),
            cv=arguments["cv"],
            groups=groups,
            cutoff=arguments["cutoff"],
            min_sensitivity=arguments["min_sensitivity"],
            weight_unit=unit,
            provenance={"arguments": recorded(own), "constraints": constraints},
            progress=progress or self._report,
            named=columns.named,
        )

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.verbose:
            print(f"[bitao] {stage}: {done} of {total}", file=sys.stderr)


class Classifier(ClassifierArguments, ClassifierMixin, Estimator):
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """`[rows, classes]` probabilities, in the order of `classes_`."""
        table = self._checked(X)
        return self.model_.predict_proba(table)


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
        raise DataError(Option("pos_label"), f": {error}", _RECODED * is_recoded) from None
    if is_recoded and isinstance(event, str):
        doubt = f" is text, and the classes are the numbers 0 and 1: the event is taken to be {index}."
        warnings.warn(BitaoWarning(Option("pos_label", event), doubt, _RECODED), stacklevel=4)
    return replace(target, event=index)
