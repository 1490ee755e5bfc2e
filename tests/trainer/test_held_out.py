"""The one estimate of how a model will do, its baselines, and what it says."""

import numpy as np
import pandas as pd
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor, evaluate
from bitao.columns import Columns
from bitao.data.dataset import Dataset
from bitao.data.outcome import ClassOutcome
from bitao.errors import BitaoError
from bitao.evaluation.measures.ranking import area
from bitao.evaluation.sample import WeightedSample
from bitao.trainer import held_out_score
from bitao.trainer.select.copies import copies
from bitao.trainer.select.folds import score_folds

QUICK = {"algorithm": "cart", "denoise": False, "random_state": 0, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:Every leaf predicts")


def additive(n_rows, seed, shift=-1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    return X, rng.logistic(size=n_rows) < shift + 0.6 * X.sum(axis=1)


def test_the_score_is_of_the_saved_size_and_covers_the_truth():
    (X, y), covered, errors = additive(20_000, 99), [], []
    for seed in range(15):
        found = held_out_score(
            BivariateTreeClassifier(max_leaves=6, alpha=0, **QUICK), *additive(400, seed), baselines=False
        )
        assert f"5 trees of {found.model.n_leaves} leaves" in found.evaluation.source
        assert found.evaluation.rows == 400
        assert [score.to_dict() for score in found.model.history.scores] == [found.evaluation.to_dict()]
        truth = evaluate(found.model, X, y).measures
        covered += [one.low <= truth[key].value <= one.high for key, one in found.evaluation.measures.items()]
        errors.append(found.evaluation.measures["auc"].value - truth["auc"].value)
    assert np.mean(covered) >= 0.93
    assert -0.03 < np.mean(errors) < 0.01


def test_a_tree_that_flags_everyone_is_scored_as_one():
    estimator = BivariateTreeClassifier(max_leaves=3, alpha=0, cutoff=0.01, **QUICK)
    score = held_out_score(estimator, *additive(400, 0), baselines=False).evaluation
    assert (score.measures["sensitivity"].value, score.measures["specificity"].value) == (1, 0)
    assert "No useful rule was found at this cut-off: the tree flags every row" in score.findings[0]


def test_a_loss_to_a_baseline_is_said_and_a_scorecard_suggested():
    estimator = BivariateTreeClassifier(max_leaves=6, alpha=0, min_sensitivity=0.8, **QUICK)
    found = held_out_score(estimator, *additive(1500, 0))
    assert "loses to logistic regression" in str(found)
    assert "A scorecard is likely to do clearly better" in str(found)
    for baseline in found.baselines:
        assert 0.77 < baseline.measures["sensitivity"].value < 0.9
        gap = found.evaluation.measures["auc"].value - baseline.measures["auc"].value
        assert baseline.differences["auc"].value == pytest.approx(gap)


def test_a_tree_that_fits_its_table_is_not_told_to_change():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=600) * 1e200,
            "b": rng.normal(size=600) * 1e-200,
            "c": rng.choice(["x", "y", None], 600),
        }
    )
    y = 1e100 * ((X["a"] > 0) * (1 + 2 * (X["b"] > 0)) + rng.normal(0, 0.3, 600))
    found = held_out_score(BivariateTreeRegressor(max_leaves=3, alpha=0, **QUICK), X, y, holdout=0.3)
    assert found.evaluation.findings == ("No baseline is clearly better in R squared.",)
    assert [one.measures["r2"].value > 0.85 for one in found.baselines] == [True, False, True]


@pytest.mark.parametrize("estimator", [BivariateTreeClassifier, BivariateTreeRegressor])
def test_copies_do_not_make_a_rule_of_noise(estimator):
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.random((100, 3)), (4, 1)), np.tile(rng.integers(0, 2, 100), 4)
    score = held_out_score(estimator(max_leaves=30, alpha=0, **QUICK), X, y, baselines=False).evaluation
    assert score.findings[0].startswith("No useful rule was found")
    assert "300 of the 400 rows repeat others" in score.findings[1]


def test_rows_that_are_equal_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    bits, zone = 1.0 * rng.integers(0, 2, (500, 3)), rng.integers(0, 30, 500)
    assert copies(bits, bits.sum(axis=1) % 2) is None
    assert copies(rng.random((30, 5))[zone], rng.random(500) < 0.3) is None


def test_a_paired_difference_is_covered_and_narrower_than_its_parts():
    def compared(n_rows, seed):
        (X, y), sample, folds = (
            additive(n_rows, seed),
            WeightedSample.of_rows(np.ones(n_rows)),
            np.zeros(n_rows, int),
        )
        first, second = (area(sample, X[:, :used].sum(axis=1).round(), y, ~y, folds) for used in (6, 5))
        return sample.difference(first, second), first.estimate

    truth, found = compared(200_000, 999)[0].value, [compared(60, seed) for seed in range(300)]
    assert 0.93 <= np.mean([gap.low <= truth <= gap.high for gap, _ in found]) < 0.995
    assert np.mean([(gap.high - gap.low) / (own.high - own.low) for gap, own in found]) < 0.8


@pytest.mark.slow
def test_a_required_sensitivity_holds_on_new_rows():
    (X, y), found = additive(20_000, 99), []
    for seed in range(30):
        tree = BivariateTreeClassifier(max_leaves=12, min_sensitivity=0.8, **QUICK).fit(*additive(500, seed))
        found.append(tree.predict(X[y]).mean())
    assert 0.8 <= np.mean(found) < 0.9
    assert np.sum(np.array(found) < 0.72) <= 1


@pytest.mark.parametrize("seed", range(20))
def test_no_group_or_later_time_leaks_into_a_fit(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(0, rng.integers(2, 60), 300) if seed % 3 != 1 else None
    time = rng.integers(0, rng.integers(4, 40), 300).astype(float) if seed % 3 else None
    data = Dataset(Columns({}, 300), ClassOutcome().read(rng.integers(0, 2, 300)), groups=group, time=time)
    for share in (None, 0.2):
        folds = score_folds(data, share, seed)
        assert folds
        for fitted, held in folds:
            assert group is None or not set(group[fitted]) & set(group[held])
            assert time is None or time[fitted].max() < time[held].min()


@pytest.mark.parametrize(
    ("options", "message"), [({"holdout": 1}, "holdout must be"), ({"time": [1, 2]}, "time must have")]
)
def test_mistakes_are_named(options, message):
    with pytest.raises(BitaoError, match=message):
        held_out_score(BivariateTreeClassifier(), *additive(30, 0), **options)


def test_the_score_is_the_same_on_any_number_of_threads():
    def scored(n_jobs):
        estimator = BivariateTreeClassifier(max_leaves=4, alpha=0, **QUICK | {"n_jobs": n_jobs})
        return held_out_score(estimator, *additive(120, 0)).model.provenance["scores"]

    assert scored(1) == scored(2)
