import json

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bitao import (
    BitaoError,
    BivariateTreeClassifier,
    BivariateTreeRegressor,
    ScorecardClassifier,
    ScorecardRegressor,
)
from bitao.evaluation.results import Stability
from bitao.trainer import stability
from bitao.trainer.revise.stability import estimator_of

pytestmark = pytest.mark.filterwarnings("ignore:Every leaf predicts")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 5))
SIGNAL, NOISE = X[:, 1] - X[:, 3] > 0, RNG.random(400) < 0.5
STUMP = BivariateTreeClassifier(max_leaves=2, alpha=0, denoise=False)


def test_a_real_pair_always_returns_and_noise_does_not():
    real, lucky = (stability(STUMP, X, y, n_resamples=12, n_jobs=1) for y in (SIGNAL, NOISE))
    assert [(one.features, one.fits, one.at_root, one.in_model) for one in real.pairs] == [
        (("x1", "x3"), 12, 12, True)
    ]
    assert [one.features for one in real.features] == [("x1",), ("x3",)]
    assert min(real.agreement.least, real.score.least, *real.leaf_agreement) > 0.95
    assert max(one.fits for one in lucky.pairs) < 12
    assert lucky.agreement.mean < 0.9
    assert lucky.score.mean < 0.56  # Rows that were trained on would flatter it.
    assert not hasattr(STUMP, "model_")


def test_the_seed_fixes_the_result_whatever_the_threads():
    runs = [
        stability(STUMP, X, NOISE, n_resamples=4, random_state=s, n_jobs=n)
        for s, n in ((0, 1), (0, 2), (1, 1))
    ]
    assert runs[0] == runs[1] != runs[2]
    assert Stability.from_dict(json.loads(json.dumps(runs[0].to_dict()))) == runs[0]


def test_repeat_patients_stay_on_one_side():
    rows, deep = np.arange(100).repeat(5), BivariateTreeClassifier(alpha=0, denoise=False, algorithm="cart")
    leaky, honest = (
        stability(deep, X[rows], NOISE[rows], n_resamples=6, groups=g, n_jobs=1) for g in (None, rows)
    )
    assert leaky.score.mean > 0.9
    assert honest.score.mean < 0.65


def test_a_class_of_two_rows_is_in_every_resample():
    y = SIGNAL.astype(int)
    y[:2] = 2
    found = stability(STUMP, X, y, n_resamples=20, n_jobs=1)
    assert (found.measure, found.resamples) == ("accuracy", 20)


def test_a_regression_reports_distance_in_the_targets_unit():
    estimator, seen = BivariateTreeRegressor(max_leaves=4, alpha=0, denoise=False), []
    small = stability(
        estimator, X, X[:, 0], n_resamples=3, n_jobs=1, progress=lambda *step: seen.append(step)
    )
    large = stability(estimator, X, X[:, 0] * 1024, n_resamples=3, n_jobs=1)
    assert large.agreement.mean == pytest.approx(1024 * small.agreement.mean)
    assert "Mean distance from the model" in str(small)
    assert seen == [(1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize("kind", [ScorecardClassifier, ScorecardRegressor])
def test_a_scorecards_real_features_return_and_it_is_judged_by_band(kind):
    value = 2.0 * (X[:, 0] > 0) + 2.0 * (X[:, 2] > 0.5) + np.random.default_rng(1).normal(0, 0.5, len(X))
    y = value > 1 if kind is ScorecardClassifier else value
    card = kind(max_tests=3, denoise=False, random_state=0).fit(X, y).model_
    found = stability(estimator_of(card), X, y, model=card, n_resamples=4, n_jobs=1)
    assert {one.features for one in found.features if one.fits == 4 and one.in_model} >= {("x0",), ("x2",)}
    assert len(found.bands) == len(found.leaf_agreement) == card.bands.n_leaves
    assert 1 <= found.splits.least <= found.splits.most <= 3
    assert "Each scorecard is judged" in str(found)
    assert Stability.from_dict(found.to_dict()) == found
    with pytest.raises(BitaoError, match=f"made by a {kind.__name__}"):
        stability(STUMP, X, SIGNAL, model=card)


def test_threads_leave_blas_as_it_was():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        stability(ScorecardClassifier(max_tests=2, denoise=False), X, SIGNAL, n_resamples=6, n_jobs=2)
        assert [one for one in threadpool_info() if one in before] == before


def test_a_models_provenance_trains_it_again():
    options = {
        "monotonic_cst": {1: 1},
        "missing_values": {0: [-999]},
        "pairs": [(1, 3)],
        "class_weight": {True: 2},
    }
    model = BivariateTreeClassifier(max_leaves=4, random_state=3, **options).fit(X, SIGNAL).model_
    assert estimator_of(model).fit(X, SIGNAL).model_.fingerprint == model.fingerprint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 1}, "from 2 to"),
        ({"groups": np.zeros(400)}, "too few rows, or groups|in one group"),
        ({"groups": [1]}, "400 groups"),
    ],
)
def test_what_cannot_be_resampled_is_refused(options, message):
    with pytest.raises(BitaoError, match=message):
        stability(STUMP, X, SIGNAL, **{"n_resamples": 2, "n_jobs": 1} | options)


def test_another_file_is_not_taken_for_stability_figures():
    with pytest.raises(BitaoError, match="not what `bitao stability` writes"):
        Stability.from_dict({"rows": 3})
