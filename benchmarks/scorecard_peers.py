"""One peer of our scorecards on the eight, kept in a file for scorecards.py.

It does not import bitao, since these peers pin other libraries and each needs an environment of its own.
"""

import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import EIGHT, Trial, options, trials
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


PEERS = {"optbinning": optbinning, "EBM": ebm, "FasterRisk": fasterrisk}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--peers", type=Path, required=True, help="the folder that scorecards.py reads")
    parser.add_argument("--seeds", type=int, default=5, help="how many of the protocol's splits to run")
    given, results = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    # scorecards.py writes how many lines with points our card of 20 points has.
    sizes = json.loads((given.peers / "lines.json").read_text())
    for name in EIGHT:
        for trial in trials(given.data, name, tuple(range(given.seeds))):
            is_event, start = np.unique(trial.y, return_inverse=True)[1], time.process_time()
            rows = trial.X.iloc[trial.fitting], is_event[trial.fitting]
            risk = PEERS[given.peer](trial, *rows, sizes[name][trial.seed])
            seconds, auc = time.process_time() - start, roc_auc_score(is_event[trial.test], risk)
            results.setdefault(name, []).append({"auc": auc, "seconds": seconds})
            print(name, trial.seed, results[name][-1], flush=True)
    (given.peers / f"{given.peer}.json").write_text(json.dumps(results))
