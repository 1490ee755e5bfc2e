"""One peer of our scorecards, kept in a file for scorecards.py.

It does not import bitao, since these peers pin other libraries and each needs an environment of its own.
Afterwards run scorecards.py with the same --peers. FasterRisk needs a run of that beforehand too.
"""

import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import EIGHT, REGRESSIONS, Trial, one_hot, options, trials
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

# FasterRisk takes minutes on more.
MOST_ROWS = 10_000


def optbinning(trial: Trial, X: pd.DataFrame, y: Any, lines: int) -> Any:
    from optbinning import BinningProcess, Scorecard

    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    table = trial.X.astype(dict.fromkeys(text, object))
    binning = BinningProcess(list(X), categorical_variables=text, selection_criteria={"iv": {"min": 0.02}})
    card = Scorecard(binning, LogisticRegression(max_iter=300))
    card.fit(table.iloc[trial.fitting], y, metric_missing="empirical")
    return card.predict_proba(table.iloc[trial.test])[:, 1]


def ebm(trial: Trial, X: pd.DataFrame, y: Any, lines: int) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    peer = ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, random_state=trial.seed).fit(X, y)
    return peer.predict_proba(trial.X.iloc[trial.test])[:, 1]


def fasterrisk(trial: Trial, X: pd.DataFrame, y: Any, lines: int) -> Any:
    """On whether each number is past each of its deciles, each level, and each missing value."""
    from fasterrisk.fasterrisk import RiskScoreOptimizer

    flags = [pd.get_dummies(trial.X.select_dtypes(exclude="number")), trial.X.isna()]
    for name in X.select_dtypes("number"):
        cuts = np.unique(X[name].quantile(np.arange(1, 10) / 10, interpolation="lower"))
        flags += [trial.X[name] > cut for cut in cuts]
    table = np.column_stack(flags).astype(float)
    rows = trial.fitting[:MOST_ROWS]
    table = table[:, table[rows].std(axis=0) > 0]
    peer = RiskScoreOptimizer(X=table[rows], y=2 * y[:MOST_ROWS] - 1, k=lines, parent_size=3, select_top_m=5)
    peer.optimize()
    return table[trial.test] @ peer.get_models(0)[2]


def cubist(trial: Trial, X: pd.DataFrame, y: Any, lines: int) -> Any:
    from cubist import Cubist

    table = one_hot(trial.X)
    table = (
        table.fillna(table.iloc[trial.fitting].median())
        .set_axis(range(table.shape[1]), axis=1)
        .add_prefix("x")
    )
    return (
        Cubist(n_rules=16, random_state=trial.seed)
        .fit(table.iloc[trial.fitting], y)
        .predict(table.iloc[trial.test])
    )


PEERS = {"optbinning": optbinning, "EBM": ebm, "FasterRisk": fasterrisk, "Cubist": cubist}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--peers", type=Path, required=True, help="the folder that scorecards.py reads")
    parser.add_argument("--seeds", type=int, default=5, help="how many of the protocol's splits to run")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    given = parser.parse_args()
    # Some fits take minutes, so each is saved at once, and those that are saved are not run again.
    path = given.peers / f"{given.peer}.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    warnings.simplefilter("ignore")
    # scorecards.py writes how many lines with points our card of 20 points has.
    sizes = json.loads((given.peers / "lines.json").read_text()) if given.peer == "FasterRisk" else None
    for name in given.tables or (REGRESSIONS if given.peer == "Cubist" else EIGHT):
        for trial in trials(given.data, name, tuple(range(len(results.get(name, ())), given.seeds))):
            y = trial.y if trial.is_regression else np.unique(trial.y, return_inverse=True)[1]
            lines, start = sizes[name][trial.seed] if sizes else 0, time.process_time()
            predicted = PEERS[given.peer](trial, trial.X.iloc[trial.fitting], y[trial.fitting], lines)
            seconds = time.process_time() - start
            score = (
                trial.error(predicted, trial.test)
                if trial.is_regression
                else roc_auc_score(y[trial.test], predicted)
            )
            results.setdefault(name, []).append({"score": score, "seconds": seconds})
            print(name, trial.seed, results[name][-1], flush=True)
            path.write_text(json.dumps(results))
