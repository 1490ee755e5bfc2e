"""Distillation: synthetic rows that a stronger model labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from bitao.columns import Columns
from bitao.errors import BitaoError, Option
from bitao.faces import Model
from bitao.trainer.context import TrainingContext
from bitao.trainer.jobs import Job
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import EncodedData, Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.teach.forest import forest_votes
from bitao.trainer.teach.margins import by_margin
from bitao.trainer.teach.network import Network
from bitao.trainer.teach.synthetic import (
    Standardiser,
    SyntheticRows,
    powers_of_two,
    synthetic_rows,
    within_bounds,
)
from bitao.trainer.tuning import teach as tuning

_NOT_FITTED = (
    "A copy of the teacher could not be fitted on standardised numbers. To teach with a fitted model on its "
    "own columns, wrap it in scikit-learn's FrozenEstimator. It said"
)


class Taught(NamedTuple):
    """Synthetic rows with the teacher's labels; and its class or value for each of the given rows."""

    synthetic: Rows
    predicted: Reals


def taught(context: TrainingContext, settings: Settings, job: Job) -> Taught | None:
    """None without a teacher, or where all rows have one label."""
    given = context.given
    real = given.rows.take(given.rows.active)
    if settings.teacher is None or not np.ptp(real.y):
        return None
    n_rows = int(np.clip(tuning.TAUGHT_PER_ROW * len(real.y), *tuning.TAUGHT_ROWS))
    n_rows = within_bounds(n_rows, real, tuning.MOST_TAUGHT_PER_ROW, settings.n_classes)
    made = synthetic_rows(real, Standardiser(real.X)(real.X), n_rows, settings, job)
    # On one thread, because scikit-learn's sums depend on the number of threads and our file must not.
    with threadpool_limits(1), job.interruptible():
        if isinstance(settings.teacher, FrozenEstimator):
            own, predicted = _ask_frozen(context, real, made, settings)
        else:
            asked = np.concatenate([given.encoded, made.X])
            if settings.teacher == "auto" and settings.is_taught_classes:
                predicted = _forest_and_network(real, asked, settings, job)
            else:
                predicted = _fit_and_ask(real, asked, settings)
            own, predicted = np.split(predicted, [len(given.encoded)])
            own = own.argmax(axis=1) if settings.n_classes else own[:, 0] * real.unit + real.centre
    if settings.n_classes and not _takes_weights(settings.teacher):
        predicted = _with_class_weights(predicted, context)
    if settings.is_taught_classes:
        synthetic = by_margin(real, made, predicted)
    else:
        least = real.y.min() if LOSSES[settings.loss].power else -np.inf  # No rate is negative.
        y = np.maximum(predicted[:, -1], least)
        synthetic = replace(real, X=made.X, y=y, weight=made.weight, count=np.zeros(n_rows, np.int32))
    return Taught(replace(synthetic, weight=synthetic.weight * tuning.SYNTHETIC_WEIGHT), own)


def agreement(model: Model, context: TrainingContext, teacher: Taught) -> float:
    """The share of rows where the model predicts the teacher's class; or R squared to its values."""
    leaves, weight = model.tree.apply(context.given.encoded), context.source.relative_weight
    ours = model.predictions.prediction[leaves]
    if model.is_classifier:
        return float(np.average(ours == teacher.predicted, weights=weight))
    return float(r2_score(teacher.predicted, ours, sample_weight=weight))


def _takes_weights(teacher: Any) -> bool:
    if isinstance(teacher, FrozenEstimator):
        return False
    return isinstance(teacher, str) or has_fit_parameter(teacher, "sample_weight")


def _with_class_weights(probabilities: Reals, context: TrainingContext) -> Reals:
    """The probabilities that the teacher would give, had it learned with `class_weight` as the tree does."""
    y, n_classes = context.data.outcome.y, probabilities.shape[1]
    weighed, plain = (
        np.bincount(y, one.relative_weight, n_classes) for one in (context.data, context.source)
    )
    odds = probabilities * np.divide(weighed, plain, out=np.zeros(n_classes), where=plain > 0)
    total = odds.sum(axis=1, keepdims=True)
    return np.divide(odds, total, out=probabilities, where=total > 0)


def _ask_frozen(
    context: TrainingContext, real: Rows, made: SyntheticRows, settings: Settings
) -> tuple[Reals, Reals]:
    """What the user's fitted model predicts for the given rows, and what `_ask` gives for the new ones."""
    teacher, given, columns = _checked(settings.teacher, settings), context.given, context.data.columns
    each = np.arange(columns.n_rows)
    sources = given.merged(each)[given.rows.active][made.source]
    table, new = _as_given(columns, each, given.encoded, given), _as_given(columns, sources, made.X, given)
    with _blamed(
        "The frozen teacher failed. It must take the tree's columns, and predict its target. It said"
    ):
        # Its own classes, since it may have a cut-off.
        return settings.target.encode(np.ravel(teacher.predict(table))), _ask(teacher, new, real, settings)


@contextmanager
def _blamed(fault: str) -> Iterator[None]:
    """A mistake in the user's teacher would otherwise seem to be about the tree's own rows."""
    try:
        yield
    except (ValueError, KeyError) as mistake:
        raise BitaoError(f"{fault}: {mistake}") from mistake


def _forest_and_network(real: Rows, asked: Reals, settings: Settings, job: Job) -> Reals:
    """Our teacher of classes. The network sees the slanted boundaries that a forest misses."""

    def forest(job: Job) -> Reals:
        standardise = Standardiser(real.X)
        return forest_votes(
            real, standardise(real.X), standardise(asked), tuning.TEACHER_TREES, settings, job
        )

    def network(job: Job) -> Any:
        with job.interruptible():
            plain = _plain_numbers(real.X, settings)
            fitted = Network(settings.seed).fit(plain.transform(real.X), real.y, real.weight)
            return fitted.predict_proba(plain.transform(asked))

    probabilities, votes = job.on_threads([network, forest])
    votes[:, np.unique(real.y).astype(np.intp)] += tuning.NETWORK_VOTE * probabilities
    return votes / (1 + tuning.NETWORK_VOTE)


def _fit_and_ask(real: Rows, asked: Reals, settings: Settings) -> Reals:
    """Fit a copy of the user's teacher, or ours for probabilities and values."""
    is_ours = isinstance(settings.teacher, str)
    teacher = (
        _forest_and_boosting(settings)
        if is_ours
        else _seeded(_checked(clone(settings.teacher), settings), settings.seed)
    )
    weights = (
        {"sample_weight": real.weight} if _takes_weights(settings.teacher) and np.ptp(real.weight) else {}
    )
    # A user's teacher sees the target in its own unit. Ours works in single precision, and so does without.
    real = replace(real, centre=0.0, unit=1.0) if is_ours else real
    classes, plain = settings.target.classes, _plain_numbers(real.X, settings)
    truth = real.y * real.unit + real.centre if classes is None else np.array(classes)[real.y.astype(np.intp)]
    with _blamed(_NOT_FITTED):
        teacher.fit(plain.transform(real.X), truth, **weights)
    return _ask(teacher, plain.transform(asked), real, settings)


def _ask(teacher: Any, table: Any, real: Rows, settings: Settings) -> Reals:
    """`[rows, classes]` probabilities, or one column of values on the scale of `real`.

    Encoding refuses a prediction that is no class or no finite number, which the kernels must never see.
    """
    encode, n_classes = settings.target.encode, settings.n_classes
    if not n_classes:
        return ((encode(np.ravel(teacher.predict(table))) - real.centre) / real.unit)[:, None]
    if not hasattr(teacher, "predict_proba"):
        return np.eye(n_classes)[encode(np.ravel(teacher.predict(table)))]
    own = np.asarray(teacher.predict_proba(table), np.float64)
    if not ((own >= 0) & (own <= 1 + 1e-6)).all():
        raise BitaoError("The teacher gave probabilities that are not from 0 to 1.")
    probabilities = np.zeros((len(own), n_classes))
    probabilities[:, encode(np.asarray(teacher.classes_))] = np.minimum(own, 1)
    return probabilities


def _checked(teacher: Any, settings: Settings) -> Any:
    if not (is_classifier if settings.n_classes else is_regressor)(teacher):
        kind, inner = "classifier" if settings.n_classes else "regressor", getattr(teacher, "estimator", None)
        name = type(inner if isinstance(teacher, FrozenEstimator) else teacher).__name__
        raise BitaoError(f"The teacher must be a {kind}, and {name} is not.")
    return teacher


def _seeded(teacher: Any, seed: int) -> Any:
    arguments = teacher.get_params().items()
    unseeded = [name for name, value in arguments if name.endswith("random_state") and value is None]
    return teacher.set_params(**dict.fromkeys(unseeded, seed))


def _forest_and_boosting(settings: Settings) -> Any:
    """Extra trees for smooth boundaries, and boosting for noise."""
    kind = "Classifier" if settings.n_classes else "Regressor"
    members = [
        ("forest", getattr(ensemble, f"ExtraTrees{kind}")(**tuning.TEACHER_FOREST)),
        ("boosting", getattr(ensemble, f"HistGradientBoosting{kind}")(**tuning.TEACHER_BOOSTING)),
    ]
    voting = (
        ensemble.VotingClassifier(members, voting="soft")
        if settings.n_classes
        else ensemble.VotingRegressor(members)
    )
    return _seeded(voting, settings.seed)


def _plain_numbers(X: Reals, settings: Settings) -> Any:
    """A fitted transformer to standardised numbers without missing values, which any estimator can take."""
    is_level = np.array([not feature.is_numeric for feature in settings.schema])
    powers = powers_of_two(X[:, ~is_level])
    numbers = make_pipeline(
        FunctionTransformer(lambda values: np.ldexp(values, -powers)),
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
    return make_column_transformer(
        (numbers, np.flatnonzero(~is_level)), (indicators, np.flatnonzero(is_level))
    ).fit(X)


def _as_given(columns: Columns, rows: NDArray[np.intp], X: Reals, given: EncodedData) -> Any:
    """These rows of the user's own table, in its own types, with the numbers of `X` where those differ."""
    if columns.source is None:
        raise BitaoError(
            "A frozen ", Option("teacher"), " needs the frame or the array that it can predict from."
        )
    is_changed = ~np.isnan(X) & (given.encoded[rows] != X)
    table, rows = (
        nw.from_native(columns.source.table, eager_only=True, pass_through=True),
        columns.source.rows[rows],
    )
    if not isinstance(table, nw.DataFrame):
        array = np.asarray(table)[rows]
        array[is_changed] = X[is_changed]
        return array
    table, changed = nw.maybe_reset_index(table[rows]), []
    for index in np.flatnonzero(is_changed.any(axis=0)).tolist():
        old = table[:, index]
        backend = table.implementation
        new = nw.new_series(old.name, np.where(is_changed[:, index], X[:, index], 0), backend=backend)
        mask = nw.new_series(old.name, is_changed[:, index], backend=backend)
        changed.append(new.cast(old.dtype).zip_with(mask, old))
    return table.with_columns(changed).to_native()
