"""Our trees and their peers, fitted by the protocol."""

import warnings
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import Trial, one_hot, seconds, trials
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bitao import BitaoWarning, BivariateTreeClassifier, BivariateTreeRegressor

# The tables go in as they are, whatever bitao advises.
warnings.simplefilter("ignore", BitaoWarning)


def cart(trial: Trial, **arguments: Any) -> Any:
    kind = DecisionTreeRegressor if trial.is_regression else DecisionTreeClassifier
    return kind(random_state=trial.seed, **arguments)


def ours(trial: Trial, **arguments: Any) -> Any:
    kind = BivariateTreeRegressor if trial.is_regression else BivariateTreeClassifier
    return kind(random_state=trial.seed, **arguments)


def fitted(trial: Trial, **arguments: Any) -> Any:
    """Our tree needs no validation rows, so it trains on them too."""
    return ours(trial, **arguments).fit(trial.X.iloc[trial.fitting], trial.y[trial.fitting])


def error_of(estimator: Any, trial: Trial) -> float:
    return trial.error(estimator.predict(trial.X.iloc[trial.test]), trial.test)


def pruned_cart(trial: Trial) -> Any:
    """CART with the cost-complexity pruning, of 30 along its path, that does best on the validation rows."""
    X = one_hot(trial.X).to_numpy()
    training = X[trial.training], trial.y[trial.training]
    alphas = np.unique(np.maximum(cart(trial).cost_complexity_pruning_path(*training).ccp_alphas, 0))
    picks = np.unique(np.geomspace(1, len(alphas), 30).round().astype(int))
    whole = cart(trial).fit(*training)
    smallest_first = [copy(whole).set_params(ccp_alpha=alphas[-pick]) for pick in picks]
    for tree in smallest_first:
        tree._prune_tree()  # What `fit` ends with, which spares growing the same tree 30 times.
    return min(
        smallest_first, key=lambda tree: trial.error(tree.predict(X[trial.validation]), trial.validation)
    )


def oblique_tree(trial: Trial, **arguments: Any) -> tuple[float, int, float]:
    """The test error, leaves and seconds of the obliquetree package."""
    import obliquetree

    X, y = trial.X.to_numpy(float), np.unique(trial.y, return_inverse=True)[1]
    tree = obliquetree.Classifier(random_state=trial.seed, **arguments)
    time = seconds(lambda: tree.fit(X[trial.fitting], y[trial.fitting]), 1)
    error = float(np.mean(tree.predict(X[trial.test]) != y[trial.test]))
    return error, len(np.unique(tree.apply(X[trial.fitting]))), time


def plain_numbers(trial: Trial) -> pd.DataFrame:
    """Standardised one-hot columns, with missing values flagged and filled by the median."""
    X = one_hot(trial.X)
    flags = X.loc[:, X.isna().any()].isna().add_suffix("_missing").astype(float)
    X = pd.concat([X.fillna(X.iloc[trial.fitting].median()), flags], axis=1)
    return (X - X.iloc[trial.fitting].mean()) / X.iloc[trial.fitting].std().replace(0, 1)


def peer_auc(name: str, folder: Path, table: str, seed: int, leaves: int = 16) -> float:
    """A peer's test AUC on two classes. The trees have at most `leaves` leaves, of 20 rows where they can."""
    (trial,) = trials(folder, table, (seed,))
    X = plain_numbers(trial)
    if name == "CART":
        X, peer = (
            one_hot(trial.X),
            cart(trial, criterion="entropy", max_leaf_nodes=leaves, min_samples_leaf=20),
        )
    elif name == "Logistic":
        strengths = {"C": np.geomspace(1e-3, 10, 5)}
        peer = GridSearchCV(LogisticRegression(max_iter=300), strengths, cv=3, scoring="neg_log_loss")
    elif name == "FIGS":
        from imodels import FIGSClassifier

        peer = FIGSClassifier(max_rules=leaves - 1, random_state=seed)
    elif name == "sgtlearn":
        from sgtlearn import SGTClassifier

        size = {"max_leaf_nodes": leaves, "min_samples_leaf": 20}
        peer = SGTClassifier(criterion="entropy", pairwise_candidates=10, random_state=seed, **size)
    elif name == "STreeD":
        from pystreed import STreeDRegressor

        # Its classifier counts errors, and ranks rare events badly; squared error on 0 and 1 ranks them.
        size = {"max_depth": 4, "max_num_nodes": leaves - 1, "min_leaf_node_size": 20, "cost_complexity": 0.0}
        peer = STreeDRegressor(
            continuous_binarize_strategy="tree", n_thresholds=3, max_num_binary_features=30, **size
        )
    is_event = np.unique(trial.y, return_inverse=True)[1]
    return trial.auc(peer.fit(X.iloc[trial.fitting], is_event[trial.fitting]), X)
