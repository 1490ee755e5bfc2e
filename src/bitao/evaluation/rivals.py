"""What a model is compared against: the score that is in use, or another model."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.columns import as_column, series_name
from bitao.data.missing_codes import EVERY_COLUMN, declared_codes, numbers_among
from bitao.data.outcome import Outcome, Reals, outcome_of
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation.groups import column_of
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.schema import Feature
from bitao.model.target import Predictions, class_text


@dataclass(frozen=True, eq=False)
class OldScore:
    """A number for each row, which may run either way and be missing. A table keeps them in its column."""

    name: str
    values: Reals | None = None


@dataclass(frozen=True, eq=False)
class OtherModel:
    """Its prediction for each row, with classes in our order."""

    name: str
    predictions: Predictions
    # False if its numbers are of something else, such as the risk by another horizon.
    is_on_our_scale: bool = True


Rival = OldScore | OtherModel


def rival_of(model: Ensemble, against: Any, X: Any, line: NDArray[Any] | None = None) -> Rival | None:
    """`against` as `evaluate` takes it. `line` picks the row of `X` for each labelled row."""
    if against is None:
        return None
    rows: Any = slice(None) if line is None else line
    if isinstance(getattr(against, "model_", against), Ensemble):
        return other_model(model, ensemble_of(against), X, rows)
    if hasattr(against, "predict"):
        return OtherModel(type(against).__name__, _estimator_predictions(model, against, X).take(rows))
    name, values = series_name(against) or "the old score", against
    if isinstance(against, str):
        name, values = against, column_of(X, against, "compare against")
    n_rows = model.schema.select(X, ()).n_rows
    if not hasattr(values, "__len__") or len(column := as_column(values, name)) != n_rows:
        raise DataError(
            Option("against"),
            f" must be a model, name a column, or give a number for each of {counted(n_rows, 'row')}.",
        )
    return OldScore(name, Feature(name).encode(column)[rows])


def other_model(model: Ensemble, other: Ensemble, X: Any, rows: Any, name: str = "") -> OtherModel:
    """Another of our models, on these `rows` of `X`."""
    name = name or f"{other.kind} {other.fingerprint[:12]}"
    ours, theirs = outcome_of(model), outcome_of(other)
    if type(ours) is not type(theirs):
        raise BitaoError(f"This model predicts {_subject(ours)}, and {name} predicts {_subject(theirs)}.")
    if other.target.name != model.target.name:
        message = f"{name} was trained on {other.target.name!r}, and is judged here on {model.target.name!r}."
        warnings.warn(message, BitaoWarning, stacklevel=4)
    given = other.predictions.take(other.prediction_index(other.leaves_in(other.encode(X)))[rows])
    if given.probabilities is None:
        return OtherModel(name, given, ours.horizon == theirs.horizon)
    place = _class_places(model, other.classes or (), name)
    return OtherModel(name, Predictions(place[given.prediction], given.probabilities[:, np.argsort(place)]))


def missing_codes(model: Ensemble, name: str) -> tuple[float, ...]:
    """The numbers that training was told are no score: in this column, or in any."""
    declared = model.history.arguments.get("missing_values")
    codes = numbers_among(declared_codes(declared, EVERY_COLUMN)) if isinstance(declared, dict) else ()
    own = (feature for feature in model.schema if feature.name == name)
    return (*codes, *(code for one in own for code in (*one.missing_numbers, *one.special_numbers)))


def _estimator_predictions(model: Ensemble, estimator: Any, X: Any) -> Predictions:
    """Of anything that predicts as scikit-learn's estimators do."""
    name = type(estimator).__name__
    if model.statistics.survival is not None or model.is_classifier != hasattr(estimator, "predict_proba"):
        raise BitaoError(
            f"{name} does not predict what this model does. Give its score for each row as ",
            Option("against"),
            ".",
        )
    names = getattr(estimator, "feature_names_in_", None)
    X = X if names is None else X[list(names)]
    if not model.is_classifier:
        return Predictions(np.asarray(estimator.predict(X), np.float64).ravel())
    order = np.argsort(_class_places(model, estimator.classes_.tolist(), name))
    chances = np.asarray(estimator.predict_proba(X), np.float64)[:, order]
    return Predictions(model.target.encode(estimator.predict(X)), chances)


def _class_places(model: Ensemble, classes: Any, name: str) -> NDArray[np.intp]:
    """The index among our classes of each of theirs."""
    try:
        places = [model.target.class_index(label) for label in classes]
    except DataError:
        places = []
    if sorted(places) != list(range(len(model.target.class_texts))):
        ours, theirs = (", ".join(map(class_text, own)) for own in (model.classes or (), classes))
        raise BitaoError(f"This model's classes are {ours}, and those of {name} are {theirs}.")
    return np.array(places, np.intp)


def _subject(outcome: Outcome) -> str:
    if outcome.is_number:
        return "a value" if outcome.power is None else "a rate"
    return "a class" if outcome.horizon is None else "the time to an event"
