"""Distillation: learning also from a stronger model's predictions on synthetic rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from bitao.errors import BitaoError
from bitao.trainer.jobs import Job
from bitao.trainer.losses import LOSSES
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.teach.network import Network
from bitao.trainer.tuning import teach as tuning


def taught(rows: Rows, settings: Settings, job: Job) -> Rows:
    """The rows, followed by synthetic ones that the teacher labelled; or as they are, with no teacher."""
    if settings.teacher is None:
        return rows
    real = rows.active
    X, y, weight = rows.X[real], rows.y[real], rows.weight[real]
    if not np.ptp(y):
        return rows
    is_level = np.array([not feature.is_numeric for feature in settings.schema])
    # Powers of two change no digit, and keep sums and squares of very large or small values finite.
    powers = np.where(is_level, 0, np.frexp(np.nan_to_num(np.fmax.reduce(np.abs(X))))[1])
    X = np.ldexp(X, -powers)
    n_synthetic = min(tuning.SYNTHETIC_PER_ROW * len(real), tuning.MOST_SYNTHETIC_CELLS // X.shape[1])
    plain = _plain_numbers(is_level).fit(X)
    teacher = _default_teacher(settings) if isinstance(settings.teacher, str) else _own_teacher(settings)
    takes_weights = isinstance(settings.teacher, str) or has_fit_parameter(teacher, "sample_weight")
    weights = {"sample_weight": weight} if takes_weights and np.ptp(weight) else {}
    classes = settings.target.classes
    # A user's teacher sees the target in its own unit. Ours works in single precision, and so does without.
    centre, unit = (0.0, 1.0) if isinstance(settings.teacher, str) else (rows.centre, rows.unit)
    truth = y * unit + centre if classes is None else np.array(classes)[y.astype(np.intp)]
    # On one thread, because scikit-learn's sums depend on the number of threads and our file must not.
    with threadpool_limits(1), job.interruptible():
        rng = np.random.default_rng(settings.seed)
        synthetic = _mix_neighbours(rng, X, weight, plain, is_level, n_synthetic)
        teacher.fit(plain.transform(X), truth, **weights)
        source, predicted, shares = _ask(teacher, plain.transform(synthetic), settings)
    # Encoding refuses a prediction that is no class or no finite number, which the kernels must never see.
    labels = (settings.target.encode(predicted) - centre) / unit
    if LOSSES[settings.loss].power:
        labels = np.maximum(labels, y.min())  # No rate is negative.
    return replace(
        rows,
        X=np.concatenate([rows.X, np.ldexp(synthetic[source], powers)]),
        y=np.concatenate([rows.y, labels]),
        weight=np.concatenate([rows.weight, shares * tuning.SYNTHETIC_WEIGHT * weight.sum() / n_synthetic]),
        count=np.concatenate([rows.count, np.zeros(len(labels), np.int32)]),
    )


def _own_teacher(settings: Settings) -> Any:
    teacher, kind = clone(settings.teacher), "classifier" if settings.n_classes else "regressor"
    if teacher is settings.teacher:
        raise BitaoError("The teacher cannot be frozen: it is fitted anew in each fold, on prepared columns.")
    if not (is_classifier if settings.n_classes else is_regressor)(teacher):
        raise BitaoError(f"The teacher must be a {kind}, and {type(teacher).__name__} is not.")
    arguments = teacher.get_params().items()
    unseeded = [name for name, value in arguments if name.endswith("random_state") and value is None]
    return teacher.set_params(**dict.fromkeys(unseeded, settings.seed))


def _default_teacher(settings: Settings) -> Any:
    """Extra trees for smooth boundaries, boosting for noise and, where only a class is asked, a network."""
    # Probabilities and values need leaves of several rows; a class does not.
    forest = {
        "max_features": tuning.FOREST_COLUMN_SHARE,
        "min_samples_leaf": 1 if settings.loss == "zero_one" else 3,
    }
    boosting, votes = tuning.TEACHER_BOOSTING, list(tuning.TEACHER_VOTES)
    kind = "Classifier" if settings.n_classes else "Regressor"
    members = [
        ("forest", getattr(ensemble, f"ExtraTrees{kind}")(**forest)),
        ("boosting", getattr(ensemble, f"HistGradientBoosting{kind}")(early_stopping=False, **boosting)),
    ]
    seeded = [(name, member.set_params(random_state=settings.seed)) for name, member in members]
    if settings.loss == "zero_one":
        seeded.append(("network", Network(settings.seed)))
        return ensemble.VotingClassifier(seeded, voting="soft", weights=votes)
    if settings.n_classes:
        return ensemble.VotingClassifier(seeded, voting="soft", weights=votes[:2])
    return ensemble.VotingRegressor(seeded)


def _plain_numbers(is_level: NDArray[np.bool_]) -> Any:
    """A transformer to standardised numbers without missing values, which any estimator can take."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), np.flatnonzero(~is_level)),
        (indicators, np.flatnonzero(is_level)),
    )


def _mix_neighbours(
    rng: np.random.Generator,
    X: NDArray[np.float64],
    weight: NDArray[np.float64],
    plain: Any,
    is_level: NDArray[np.bool_],
    n_synthetic: int,
) -> NDArray[np.float64]:
    """Rows scattered about the way from a real row to one of its near neighbours."""
    pool = np.sort(rng.permutation(len(X))[: tuning.MOST_ROWS_MIXED])
    X, weight = X[pool], weight[pool]
    points = plain.transform(X)
    index = NearestNeighbors(n_neighbors=min(tuning.N_NEIGHBOURS + 1, len(X))).fit(points)
    # In parts, so that Ctrl-C is heard between them.
    parts = np.array_split(points, len(points) * points.size // 10**9 + len(points) // 1000 + 1)
    near = np.concatenate([index.kneighbors(part, return_distance=False) for part in parts])
    first = rng.choice(len(X), n_synthetic, p=weight / weight.sum())
    rank = rng.integers(min(1, len(X) - 1), near.shape[1], n_synthetic)
    one, other = X[first], X[near[first, rank]]
    along = rng.uniform(0, 0.5, (n_synthetic, 1)) + rng.normal(0, 0.5, one.shape)
    mixed = np.clip(one + along * (other - one), np.fmin.reduce(X), np.fmax.reduce(X))
    return np.where(is_level | np.isnan(mixed), np.where(along < 0.5, one, other), mixed)


def _ask(
    teacher: Any, asked: NDArray[np.float64], settings: Settings
) -> tuple[NDArray[np.intp], NDArray[Any], NDArray[np.float64]]:
    """Rows' numbers, labels and shares. Under log loss a row is shared among its likely classes."""
    if settings.loss != "log" or not hasattr(teacher, "predict_proba"):
        return np.arange(len(asked)), np.ravel(teacher.predict(asked)), np.ones(len(asked))
    probabilities = teacher.predict_proba(asked)
    least = 0.001 if settings.n_classes == 2 else min(0.02, 1 / settings.n_classes)
    row, column = np.nonzero(probabilities >= least)
    return row, teacher.classes_[column], probabilities[row, column]
