"""Trees that also learn from a stronger model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, r2_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

from bitao import BitaoError, BivariateTreeClassifier, BivariateTreeRegressor
from bitao.trainer.search._kernels import ExtraTree
from bitao.trainer.teach.network import Network
from support.tables import applicants, slanted, smooth

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
SMALL = {"alpha": 0, "max_leaves": 4, "random_state": 0}


@pytest.mark.parametrize(("loss", "measure"), [("zero_one", "accuracy"), ("log", "roc_auc")])
def test_a_teacher_helps_and_counts_stay_real(loss, measure):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5200, 3))
    y = X.sum(axis=1) + rng.normal(0, 0.7, 5200) > 0
    common = {"loss": loss, "alpha": 0, "max_leaves": 24, "algorithm": "cart", "random_state": 0}
    alone = BivariateTreeClassifier(**common).fit(X[:200], y[:200])
    taught = BivariateTreeClassifier(teacher=LogisticRegression(), **common).fit(X[:200], y[:200])
    scores = [get_scorer(measure)(tree, X[200:], y[200:]) for tree in (taught, alone)]
    assert scores[0] > scores[1] + 0.01
    assert taught.model_.statistics.class_rows[0].tolist() == np.bincount(y[:200]).tolist()


def test_the_automatic_teacher_takes_text_gaps_and_values():
    X, y = applicants(0, 400)
    common = {"teacher": "auto", "max_leaves": 6, "cv": 2, "random_state": 0}
    fresh, truth = applicants(1)
    assert roc_auc_score(truth, BivariateTreeClassifier(**common).fit(X, y).predict_proba(fresh)[:, 1]) > 0.7
    assert BivariateTreeRegressor(**common).fit(*smooth(0, 300)).score(*smooth(1)) > 0.7


def test_the_teachers_network_follows_the_weights():
    X, y = slanted(0, 300)
    both, opposed, weights = np.vstack([X, X]), np.r_[y, 1 - y], np.repeat([1.0, 0.05], 300)
    for weight, truth in ((weights, y), (weights[::-1], 1 - y)):
        assert (Network().fit(both, opposed, weight).predict_proba(X).argmax(axis=1) == truth).mean() > 0.85


def test_an_extra_tree_learns_its_rows_their_weights_and_what_is_missing():
    def asked_about(X, y, weight, others):
        order, columns = np.argsort(y), np.empty((X.shape[1], len(X) + len(others)), np.float32)
        columns[:] = np.vstack([X[order], others]).T
        return ExtraTree(
            columns, y[order].astype(np.int32), weight[order], X.shape[1], 0, np.zeros(1, np.uint8)
        ).predict()

    (X, y), (fresh, truth) = slanted(0, 600), slanted(1, 600)
    assert (asked_about(X, y, np.ones(600), X) == y).all()
    assert (asked_about(X, y, np.ones(600), fresh) == truth).mean() > 0.7
    heavier_opposite = np.vstack([X, X]), np.r_[y, 1 - y], np.repeat([1.0, 2.0], 600)
    assert (asked_about(*heavier_opposite, X) != y).all()
    only_missing_tells = np.column_stack([np.where(y, np.nan, 3.0), np.full(600, np.nan)])
    assert (asked_about(only_missing_tells, y, np.ones(600), only_missing_tells) == y).all()


def test_a_teacher_is_seeded_and_sees_the_real_labels():
    X, y = applicants(0, 300)
    teacher = RandomForestClassifier(5, class_weight={"bad": 2, "good": 1})
    estimator = BivariateTreeClassifier(teacher=teacher, alpha=0, max_leaves=4, random_state=0)
    assert estimator.fit(X, y).model_.fingerprint == estimator.fit(X, y).model_.fingerprint


def test_a_teacher_that_cannot_teach_is_refused():
    X, y = slanted(0)
    for teacher, message in (
        (Ridge(), "must be a classifier, and Ridge"),
        (FrozenEstimator(Ridge().fit(X, y)), "must be a classifier, and Ridge"),
        (FrozenEstimator(LogisticRegression().fit(X, y + 5)), "frozen teacher failed.*5"),
        (FrozenEstimator(LogisticRegression().fit(X[:, :2], y)), "must take the tree's columns"),
        (make_pipeline(make_column_transformer(("drop", ["age"])), LogisticRegression()), "FrozenEstimator"),
    ):
        with pytest.raises(BitaoError, match=message):
            BivariateTreeClassifier(teacher=teacher).fit(X, y)


class Rule(ClassifierMixin, BaseEstimator):
    """A model from elsewhere, which notes what it is asked."""

    def fit(self, X, y):
        self.classes_, self.asked_ = np.array([False, True]), []
        return self

    def predict(self, X):
        self.asked_.append(X)
        return np.asarray(X["debt"], float) > 40


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_fitted_teacher_is_asked_on_the_users_own_columns(convert):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "home": pd.Categorical(rng.choice([" Rent", "owner"], 200)),
            "debt": rng.integers(100, size=200).astype(np.int16),
            "income": np.where(rng.random(200) < 0.2, -999, rng.random(200)),
            "insured": rng.random(200) < 0.5,
        }
    )
    X, y = convert(frame), (frame["debt"] + rng.normal(0, 30, 200) > 60).to_numpy()
    rule = Rule().fit(X, y)
    tree = BivariateTreeClassifier(teacher=FrozenEstimator(rule), missing_values={"income": [-999]}, **SMALL)
    tree.set_params(max_leaves=2).fit(X, y)
    given, asked = rule.asked_
    assert given.equals(X)
    assert type(asked) is type(X)
    asked = asked if isinstance(asked, pd.DataFrame) else asked.to_pandas()
    assert asked.dtypes.astype(str).equals(frame.dtypes.astype(str))
    assert set(asked["home"]) == {" Rent", "owner"}
    assert asked["income"].nunique() > 1000
    assert set(asked["income"][asked["income"] < 0]) == {-999}
    assert tree.teacher_agreement_ == np.mean(tree.predict(X) == (frame["debt"] > 40)) > 0.97


def test_agreement_is_with_the_teacher_as_it_was_given():
    X, y = applicants(0, 400)
    X = pd.DataFrame(X).apply(
        lambda column: column if column.dtype.kind in "fi" else column.astype("category")
    )
    boosting = HistGradientBoostingClassifier(max_iter=20, max_depth=2).fit(X, y)
    tree = BivariateTreeClassifier(teacher=FrozenEstimator(boosting), **SMALL).fit(X, y)
    assert tree.teacher_agreement_ == pytest.approx(np.mean(tree.predict(X) == boosting.predict(X)))
    assert tree.model_.history.training.teacher_agreement == tree.teacher_agreement_ > 0.8
    assert tree.set_params(teacher=None).fit(X, y).teacher_agreement_ is None
    X, y = smooth(0, 200)
    ridge = Ridge().fit(X, y)
    tree = BivariateTreeRegressor(teacher=FrozenEstimator(ridge), **SMALL).fit(X, y)
    assert tree.teacher_agreement_ == pytest.approx(r2_score(ridge.predict(X), tree.predict(X)))


def test_agreement_follows_both_cutoffs():
    X, y = slanted(0, 200)
    teacher = FixedThresholdClassifier(LogisticRegression(), threshold=0.6).fit(X, y)
    tree = BivariateTreeClassifier(teacher=FrozenEstimator(teacher), cutoff=0.35, cv=2, **SMALL).fit(X, y)
    assert tree.teacher_agreement_ == pytest.approx(np.mean(tree.predict(X) == teacher.predict(X)))


def test_class_weights_count_under_a_frozen_teacher():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    y = X[:, 0] + rng.logistic(size=300) > 2
    common = {"class_weight": "balanced", "loss": "zero_one", **SMALL}
    tree = BivariateTreeClassifier(teacher=FrozenEstimator(LogisticRegression().fit(X, y)), **common).fit(
        X, y
    )
    balanced = LogisticRegression(class_weight="balanced").fit(X, y)
    assert np.mean(tree.predict(X) == balanced.predict(X)) > 0.9
