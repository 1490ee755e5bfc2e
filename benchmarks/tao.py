"""What TAO gains over our greedy tree of the same size, under each loss."""

from pathlib import Path

import pandas as pd
import record
from joblib import Parallel, delayed
from peers import error_of, fitted
from protocol import FIVE_SEEDS, SEVEN, data_folder, trials
from sklearn.metrics import log_loss

SIZES, LOSSES = (16, 64, 128), {"zero_one": "0/1 loss", "log": "Log loss"}
TWO_CLASSES = ("breast_cancer", "spambase", "magic")
# The other table has too few rows to fill these sizes.
LARGER = tuple(name for name in SEVEN if name != "breast_cancer")


def over_greedy(folder: Path, name: str, loss: str, size: int) -> float:
    splits, common = list(trials(folder, name)), {"loss": loss, "max_leaves": size, "alpha": 0, "n_jobs": 1}
    tao, greedy = (
        sum(error_of(fitted(trial, algorithm=way, **common), trial) for trial in splits)
        for way in ("tao", "cart")
    )
    return tao / greedy


def two_classes(folder: Path, name: str, seed: int) -> dict[str, float]:
    (trial,) = trials(folder, name, (seed,))
    default, by_errors = (fitted(trial, max_leaves=16, loss=loss, n_jobs=1) for loss in ("auto", "zero_one"))
    found = {"default": error_of(default, trial), "by_errors": error_of(by_errors, trial)}
    for key, estimator in (("default_log", default), ("by_errors_log", by_errors)):
        found[key] = log_loss(trial.y[trial.test], estimator.predict_proba(trial.X.iloc[trial.test]))
    return found


def main(folder: Path) -> None:
    runs = pd.MultiIndex.from_product([LARGER, list(LOSSES), SIZES])
    ratios = pd.Series(Parallel(-1)(delayed(over_greedy)(folder, *run) for run in runs), runs)
    mean = ratios.groupby(level=[1, 2]).agg(record.geometric_mean)
    runs = pd.MultiIndex.from_product([TWO_CLASSES, FIVE_SEEDS])
    two = pd.DataFrame(Parallel(-1)(delayed(two_classes)(folder, *run) for run in runs), runs)
    two = two.groupby(level=0).mean().apply(record.geometric_mean)
    record.save(
        "tao",
        "## TAO against greedy growth\n\n`python benchmarks/tao.py --data DIR`. Test error as a share of our "
        "greedy tree's, with `alpha=0` and a cap on leaves. Geometric means over the seven without "
        "breast_cancer, on three splits.\n\n"
        + record.table(
            ["", *(f"{size} leaves" for size in SIZES)],
            ([title, *(f"{mean[loss, size]:.2f}" for size in SIZES)] for loss, title in LOSSES.items()),
        )
        + f"\n\nOn {', '.join(TWO_CLASSES)}, at 16 leaves and over five splits, the default makes "
        f"{two.default / two.by_errors:.2f} times the errors of 0/1 loss. Its log loss is "
        f"{two.default_log:.3f}, against {two.by_errors_log:.3f}.",
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
