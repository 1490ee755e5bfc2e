"""Test AUC on the eight noisy, mixed tables, beside small trees and beside models of any size."""

from pathlib import Path

import pandas as pd
import record
from joblib import Memory, Parallel, delayed
from peers import fitted, peer_auc
from protocol import EIGHT, FIVE_SEEDS, options, trials

OURS = {"bitao": 16, "bitao, 8 leaves": 8}
QUICK, SLOW = ("CART", "Logistic"), ("STreeD", "sgtlearn", "FIGS")


def our_auc(learner: str, folder: Path, name: str, seed: int) -> float:
    (trial,) = trials(folder, name, (seed,))
    return trial.auc(fitted(trial, n_jobs=1, max_leaves=OURS[learner]))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--all-peers", action="store_true", help=f"also {', '.join(SLOW)}, which are slow")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results between runs")
    given = parser.parse_args()
    learners, kept = [*OURS, *QUICK, *SLOW * given.all_peers], Memory(given.cache, verbose=0).cache(peer_auc)
    runs = pd.MultiIndex.from_product([learners, EIGHT, FIVE_SEEDS])
    found = Parallel(-1)(
        delayed(our_auc if who in OURS else kept)(who, given.data, *run) for who, *run in runs
    )
    auc = pd.Series(found, runs).groupby(level=[1, 0]).mean().unstack().loc[list(EIGHT), learners]
    auc.loc["Mean"] = auc.mean()
    record.save(
        "noisy",
        f"## Noisy tables\n\n`python benchmarks/noisy.py --data DIR{' --all-peers' * given.all_peers}`. "
        "Test AUC over five splits. Trees have at most 16 leaves, and bitao is otherwise at its defaults. "
        "CART uses entropy and leaves of 20 rows. Logistic regression has all columns and a tuned ridge."
        + " STreeD is optimal at depth 4 on 30 binary features, and sgtlearn has pairs." * given.all_peers
        + "\n\n"
        + record.table(
            ["Data", *learners],
            ([name, *(f"{one:.{3 + (name == 'Mean')}f}" for one in row)] for name, row in auc.iterrows()),
        ),
    )


if __name__ == "__main__":
    main()
