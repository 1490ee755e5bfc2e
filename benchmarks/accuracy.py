"""Test error and size against scikit-learn's CART, on the seven and on the regressions.

Pruned CART is fitted on the training rows, with its pruning chosen on the validation rows.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import record
from joblib import Parallel, delayed
from peers import cart, error_of, fitted, pruned_cart
from protocol import REGRESSIONS, SEEDS, SEVEN, data_folder, one_hot, trials
from sklearn.metrics import log_loss

# The larger tables on which pruned CART is hardest to beat.
HARD = ("spambase", "letter", "magic", "dry_bean")
MANY_CLASSES = ("segment", "letter", "pendigits", "dry_bean")


def measure(folder: Path, name: str, seed: int) -> dict[str, Any]:
    (trial,) = trials(folder, name, (seed,))
    X, found = one_hot(trial.X).to_numpy(), dict[str, Any](name=name)
    peers = {"cart16": cart(trial, max_leaf_nodes=16).fit(X[trial.fitting], trial.y[trial.fitting])}
    by_errors = {} if trial.is_regression else {"loss": "zero_one", "alpha": 0}
    ours = {"at16": fitted(trial, n_jobs=1, max_leaves=16, **by_errors)}
    if seed == SEEDS[0] or not trial.is_regression:  # Large regression trees take most of the time.
        peers["pruned"], ours["default"] = pruned_cart(trial), fitted(trial, n_jobs=1)
    for key, peer in peers.items():
        found[key] = trial.error(peer.predict(X[trial.test]), trial.test)
        found[f"{key}_leaves"] = peer.get_n_leaves()
    for key, estimator in ours.items():
        found[key], found[f"{key}_leaves"] = error_of(estimator, trial), estimator.model_.n_leaves
    if name in MANY_CLASSES:
        probabilities = ours["default"].predict_proba(trial.X.iloc[trial.test])
        found["claimed"] = 1 - probabilities.max(axis=1).mean()
        found["log_loss"] = log_loss(trial.y[trial.test], probabilities)
    return found


def main(folder: Path) -> None:
    works = [(name, seed) for name in (*SEVEN, *REGRESSIONS) for seed in SEEDS]
    runs = pd.DataFrame(Parallel(-1)(delayed(measure)(folder, *work) for work in works))
    by_table = runs.groupby("name").mean()

    def line(title: str, names: tuple[str, ...]) -> list[str]:
        mean = by_table.loc[list(names)].apply(record.geometric_mean)
        return [
            title,
            f"{mean.at16 / mean.cart16:.3f}",
            f"{mean.default / mean.pruned:.3f}",
            f"{mean.default_leaves:.0f}/{mean.pruned_leaves:.0f}",
        ]

    lines = [line(name, (name,)) for name in SEVEN]
    lines += [line("**The seven**", SEVEN), line(f"**{', '.join(HARD)}**", HARD)]
    lines += [*(line(name, (name,)) for name in REGRESSIONS), line("**The regressions**", REGRESSIONS)]
    many = by_table.loc[list(MANY_CLASSES)].apply(record.geometric_mean)
    record.save(
        "accuracy",
        "## Accuracy\n\n`python benchmarks/accuracy.py --data DIR`. "
        "Test error or RMSE, as a share of CART's, over three splits. At 16 leaves, classes have "
        '`loss="zero_one"` and `alpha=0`. Our defaults meet a pruned CART; in a regression, on one split.\n\n'
        + record.table(["Data", "16 leaves", "Defaults", "Leaves, ours/CART's"], lines)
        + f"\n\nOn the four tables of many classes, the default's probabilities claim {many.claimed:.1%} "
        f"errors. It makes {many.default:.1%}, with a log loss of {many.log_loss:.3f}.",
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
