"""Distillation: synthetic rows that a stronger model labels."""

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
from bitao.trainer.jobs import Job
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import EncodedData, Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.teach.forest import forest_votes
from bitao.trainer.teach.margins import by_margin, with_own_class
from bitao.trainer.teach.network import Network
from bitao.trainer.teach.synthetic import Standardiser, synthetic_rows, within_bounds
from bitao.trainer.tuning import teach as tuning


class Taught(NamedTuple):
    """Synthetic rows with the teacher's labels; and the real rows with its labels, to compare with."""

    synthetic: Rows
    real: Rows


def taught(given: EncodedData, columns: Columns, settings: Settings, job: Job) -> Taught | None:
    """None without a teacher, or where all rows have one label."""
    real = given.rows.take(given.rows.active)
    if settings.teacher is None or not np.ptp(real.y):
        return None
    n_real = len(real.y)
    n_rows = within_bounds(max(tuning.TAUGHT_PER_ROW * n_real, tuning.FEWEST_TAUGHT_ROWS), real)
    standardise = Standardiser(real.X)
    made = synthetic_rows(real, standardise(real.X), n_rows, settings, job)
    asked = np.concatenate([real.X, made.X])
    is_ours = isinstance(settings.teacher, str)
    wants_classes = settings.n_classes > 2 or settings.loss == "zero_one"
    # On one thread, because scikit-learn's sums depend on the number of threads and our file must not.
    with threadpool_limits(1), job.interruptible():
        if isinstance(settings.teacher, FrozenEstimator):
            places = given.merged(np.arange(columns.n_rows))[given.rows.active]
            table = _as_given(
                columns, places[np.append(np.arange(n_real), made.source)], asked, given, settings
            )
            predicted = _ask(_checked(settings.teacher, settings), table, real, settings)
        elif is_ours and wants_classes:
            predicted = _forest_and_network(real, asked, standardise, settings, job)
        else:
            predicted = _fit_and_ask(real, asked, settings)
    own, predicted = predicted[:n_real], predicted[n_real:]
    if wants_classes:
        synthetic = by_margin(real, made, with_own_class(predicted, real, made) if is_ours else predicted)
    else:
        # No rate is negative.
        y = (
            np.maximum(predicted[:, -1], real.y.min())
            if LOSSES[settings.loss].power
            else predicted[:, -1].copy()
        )
        synthetic = replace(real, X=made.X, y=y, weight=made.weight, count=np.zeros(n_rows, np.int32))
    synthetic = replace(synthetic, weight=synthetic.weight * tuning.SYNTHETIC_WEIGHT)
    return Taught(
        synthetic, replace(real, y=own.argmax(axis=1) * 1.0 if settings.n_classes else own[:, 0].copy())
    )


def agreement(real: Problem, tree: WorkingTree, teacher: Taught) -> float:
    """The share of the real rows where the tree predicts the teacher's class; or R squared to its values."""
    values, y, weight = (
        tree.values[real.kernels.reach(tree.nodes, real.active)],
        teacher.real.y,
        teacher.real.weight,
    )
    if real.settings.n_classes:
        return float(np.average(values.argmax(axis=1) == y, weights=weight))
    return float(r2_score(y, values[:, 0], sample_weight=weight))


def _forest_and_network(
    real: Rows, asked: Reals, standardise: Standardiser, settings: Settings, job: Job
) -> Reals:
    """Our teacher of classes. The network sees the slanted boundaries that a forest misses."""
    votes = forest_votes(real, standardise(real.X), standardise(asked), tuning.TEACHER_TREES, settings, job)
    plain = _plain_numbers(real.X, settings)
    network = Network(settings.seed).fit(plain.transform(real.X), real.y, real.weight)
    votes[:, network.classes_.astype(np.intp)] += tuning.NETWORK_VOTE * network.predict_proba(
        plain.transform(asked)
    )
    return votes / (1 + tuning.NETWORK_VOTE)


def _fit_and_ask(real: Rows, asked: Reals, settings: Settings) -> Reals:
    """Fit a copy of the user's teacher, or ours for probabilities and values."""
    is_ours = isinstance(settings.teacher, str)
    teacher = (
        _forest_and_boosting(settings)
        if is_ours
        else _seeded(_checked(clone(settings.teacher), settings), settings.seed)
    )
    takes_weights = is_ours or has_fit_parameter(teacher, "sample_weight")
    weights = {"sample_weight": real.weight} if takes_weights and np.ptp(real.weight) else {}
    # A user's teacher sees the target in its own unit. Ours works in single precision, and so does without.
    real = replace(real, centre=0.0, unit=1.0) if is_ours else real
    classes, plain = settings.target.classes, _plain_numbers(real.X, settings)
    truth = real.y * real.unit + real.centre if classes is None else np.array(classes)[real.y.astype(np.intp)]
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
    # Powers of two change no digit, and keep the squares of very large or small values finite.
    powers = np.frexp(np.nan_to_num(np.fmax.reduce(np.abs(X[:, ~is_level]))))[1]
    numbers = make_pipeline(
        FunctionTransformer(lambda values: np.ldexp(values, -powers)),
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
    return make_column_transformer(
        (numbers, np.flatnonzero(~is_level)), (indicators, np.flatnonzero(is_level))
    ).fit(X)


def _as_given(
    columns: Columns, rows: NDArray[np.intp], X: Reals, given: EncodedData, settings: Settings
) -> Any:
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
