"""Paths, cross-validation, cut-offs and weights."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, RepeatedKFold, TimeSeriesSplit

from bitao import BitaoError, BitaoWarning, BivariateTreeClassifier, BivariateTreeRegressor
from support.tables import applicants, slanted, smooth

quiet = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def test_the_size_is_found():
    X, y = slanted(0, 3000, noise=0.2)
    assert 4 <= BivariateTreeClassifier(random_state=0).fit(X, y).model_.n_leaves <= 5


def test_noise_gets_one_leaf_and_a_notice():
    X, _ = slanted(0)
    with pytest.warns(BitaoWarning, match="Every leaf predicts the same class"):
        fitted = BivariateTreeClassifier(random_state=0).fit(X, np.random.default_rng(1).random(600) < 0.3)
    assert fitted.model_.n_leaves == 1


@quiet
@pytest.mark.parametrize("cv", [None, 3, GroupKFold(4)])
def test_groups_keep_repeat_visits_from_leaking(cv):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 8)
    X, y = (
        rng.normal(size=(150, 4))[patient] + rng.normal(0, 0.001, (1200, 4)),
        (rng.random(150) < 0.3)[patient],
    )
    assert BivariateTreeClassifier(random_state=0).fit(X, y).model_.n_leaves > 10
    assert BivariateTreeClassifier(random_state=0, cv=cv).fit(X, y, groups=patient).model_.n_leaves <= 2


def test_time_splits_are_taken():
    X, y = slanted(1, 2000)
    assert (
        BivariateTreeClassifier(cv=TimeSeriesSplit(3), random_state=0).fit(X, y).score(*slanted(2, noise=0))
        > 0.95
    )


@quiet
def test_rare_events_give_a_tree_that_ranks():
    (X, y), (fresh, truth) = applicants(0, 8000, offset=-4.7), applicants(1, 20_000, offset=-4.7)
    assert 0.015 < (y == "bad").mean() < 0.025
    fitted = BivariateTreeClassifier(random_state=0).fit(X, y)
    assert fitted.model_.n_leaves >= 3
    assert roc_auc_score(truth, fitted.predict_proba(fresh)[:, 1]) > 0.74
    assert fitted.predict_proba(fresh).min() > 0


def test_a_required_sensitivity_is_met_without_flagging_everyone():
    (X, y), (fresh, truth) = applicants(0, 6000), applicants(1, 20_000)
    fitted = BivariateTreeClassifier(pos_label="bad", min_sensitivity=0.85, random_state=0).fit(X, y)
    figures, flagged = fitted.model_.provenance["training"]["cutoff"], fitted.predict(fresh) == "bad"
    assert figures["sensitivity"] == figures["caught"] / (y == "bad").sum() >= 0.85
    assert flagged[truth == "bad"].mean() > 0.82
    assert 1 - flagged[truth == "good"].mean() > 0.45


def test_a_cutoff_sets_the_prediction():
    X, y = applicants(0)
    fitted = BivariateTreeClassifier(pos_label="bad", cutoff=0.2, alpha=0.005, random_state=0).fit(X, y)
    risk = fitted.predict_proba(X)[:, 0]
    assert ((risk > 0.2) & (risk < 0.5)).any()
    assert ((fitted.predict(X) == "bad") == (risk >= 0.2)).all()


def test_weights_move_probabilities_but_not_counts():
    X, y = applicants(0, offset=-2.5)
    model = BivariateTreeClassifier(class_weight="balanced", max_leaves=5, alpha=0).fit(X, y).model_
    assert model.statistics.class_rows[0].tolist() == [(y == "bad").sum(), (y == "good").sum()]
    assert model.statistics.class_weight[0] == pytest.approx([model.statistics.weight[0] / 2] * 2)
    assert (model.predict(X) == "bad").mean() > 1.5 * (y == "bad").mean()


@pytest.mark.parametrize("loss", ["zero_one", "log", "squared"])
def test_a_path_runs_from_a_large_tree_to_one_leaf(loss):
    kind, (X, y) = (
        (BivariateTreeRegressor, smooth(0)) if loss == "squared" else (BivariateTreeClassifier, slanted(0))
    )
    path = kind(loss=loss, random_state=0).path(X, y)
    leaves = [step.leaves for step in path]
    assert leaves == sorted(leaves, reverse=True)
    assert leaves[0] > 15
    assert leaves[-1] == 1
    assert (np.diff([step.alpha for step in path]) > 0).all()
    assert 4 <= path.best.leaves < leaves[0] / 2
    assert path.best.validation_loss < 0.5 * path[-1].validation_loss
    step = path.at_most(5)
    assert step.model.n_leaves == step.leaves == step.univariate + step.bivariate + 1 <= 5
    if loss != "log":
        errors = step.model.predict(X) != y if loss == "zero_one" else (step.model.predict(X) - y) ** 2
        assert step.training_loss == pytest.approx(errors.mean())


def test_the_path_jumps_to_each_critical_lambda():
    # The last split saves 20 errors and the one before it 5, so those are the only values that matter.
    x = np.arange(100.0)
    path = BivariateTreeClassifier(loss="zero_one", random_state=0).path({"x": x}, np.digitize(x, [75, 95]))
    assert [(step.leaves, round(step.lambda_, 4)) for step in path] == [(3, 0), (2, 5), (1, 20)]


def test_the_phase_diagram_has_the_papers_regions():
    diagram = BivariateTreeClassifier(loss="zero_one", random_state=0).phase_diagram(
        *slanted(0), alphas=[0.02, 1.0], costs=[1, 200]
    )
    assert (diagram.leaves[:, 1] == 1).all()
    assert diagram.bivariate[0, 0] >= 3
    assert diagram.bivariate[1, 0] == 0 < diagram.univariate[1, 0]
    assert diagram.validation_loss[0, 0] < diagram.validation_loss[1, 0]


def logistic(seed, n_rows, offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, rng.random(n_rows) < 1 / (1 + np.exp(-X[:, 0] - X[:, 1] - offset))


@pytest.mark.slow
def test_the_recorded_rates_hold_on_new_rows_when_leaves_are_coarse():
    fresh, truth = logistic(99, 20_000)
    found = []
    for seed in range(6):
        fitted = BivariateTreeClassifier(min_sensitivity=0.8, random_state=0).fit(*logistic(seed, 1000))
        flagged, recorded = fitted.predict(fresh), fitted.model_.provenance["training"]["cutoff"]
        found.append((flagged[truth].mean(), 1 - flagged[~truth].mean(), recorded["specificity"]))
    sensitivity, specificity, recorded = np.transpose(found)
    assert sensitivity.mean() > 0.79
    assert specificity.min() > 0.4
    assert abs(specificity.mean() - recorded.mean()) < 0.05


@quiet
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_few_dozen_events_are_enough(class_weight):
    fresh, truth = logistic(99, 30_000, -4.6)
    estimator = BivariateTreeClassifier(class_weight=class_weight, random_state=0)
    risks = [estimator.fit(*logistic(seed, 2000, -4.6)).predict_proba(fresh)[:, 1] for seed in range(3)]
    assert np.mean([roc_auc_score(truth, risk) for risk in risks]) > 0.66


def test_repeated_folds_count_each_row_once():
    X, y = slanted(0)
    fitted = BivariateTreeClassifier(
        cutoff=0.4, cv=RepeatedKFold(n_splits=3, n_repeats=3), random_state=0
    ).fit(X, y)
    assert fitted.model_.provenance["training"]["cutoff"]["events"] == y.sum()


def test_splits_and_groups_that_cannot_be_used_are_refused():
    X, _ = slanted(0, 4)
    with pytest.raises(BitaoError, match="cv gave no split"):
        BivariateTreeClassifier(cv=[]).fit(X, [0, 1, 0, 1])
    with pytest.raises(BitaoError, match="Row 3 has no group"):
        BivariateTreeClassifier().fit(X, [0, 1, 0, 1], groups=["a", "b", None, "c"])
