"""What the default tree gives a reviewer to read: on the eight noisy tables, and where the truth is known."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import record
from joblib import Parallel, delayed
from peers import fitted
from protocol import EIGHT, FIVE_SEEDS, data_folder, trials

from bitao import BivariateTreeClassifier, Model

N_RATIO_FITS, ROWS = 20, (1000, 4000, 16_000, 64_000)


def lines_of(model: Model) -> list[Any]:
    return [node for node in model.tree.nodes if node.feature2 >= 0 and node.kind.name == "LINE"]


def is_ratio(line: Any) -> bool:
    return line.w2 < 0 and line.printed_threshold == 0


def contradictions(model: Model) -> int:
    """Leaves whose rows favour the other class by more than two standard errors."""
    counts = model.statistics.class_rows[model.tree.leaf_nodes]
    own = counts[np.arange(len(counts)), model.predictions.prediction]
    return int((counts.max(axis=1) - own > 2 * np.sqrt(counts.sum(axis=1))).sum())


def noisy_table(folder: Path, name: str, seed: int) -> dict[str, float]:
    (trial,) = trials(folder, name, (seed,))
    estimator = fitted(trial, n_jobs=1)
    model = estimator.model_
    return {
        "auc": trial.auc(estimator),
        "leaves": model.n_leaves,
        "pairs": sum(node.feature2 >= 0 for node in model.tree.nodes),
        "free": sum(not is_ratio(line) for line in lines_of(model)),
        "contradictions": contradictions(model),
    }


def households(rng: np.random.Generator, n_rows: int) -> pd.DataFrame:
    income, debt = rng.lognormal(8, 0.5, n_rows).round(), rng.lognormal(7, 0.6, n_rows).round()
    return pd.DataFrame({"income": income, "debt": debt, "age": rng.integers(18, 80, n_rows)})


def prints_ratio(seed: int) -> bool:
    """The truth is `debt / income > 0.4`. In turn, labels are flipped or the threshold is blurred."""
    rng = np.random.default_rng(seed)
    X = households(rng, 3000)
    if seed % 2:
        y = (X.debt / X.income > 0.4) ^ (rng.random(len(X)) < 0.15)
    else:
        y = X.debt / X.income + rng.normal(0, 0.1, len(X)) > 0.4
    model = BivariateTreeClassifier(random_state=seed, n_jobs=1).fit(X, y).model_
    return any(line is model.tree.nodes[0] and is_ratio(line) for line in lines_of(model))


def leaves_for_small_tree(n_rows: int, seed: int) -> int:
    """The truth has four leaves."""
    rng = np.random.default_rng(seed)
    X = households(rng, n_rows)
    risk = np.where(
        X.debt / X.income > 0.4, np.where(X.age < 35, 0.8, 0.5), np.where(X.income < 2500, 0.3, 0.05)
    )
    return (
        BivariateTreeClassifier(random_state=seed, n_jobs=1).fit(X, rng.random(n_rows) < risk).model_.n_leaves
    )


def main(folder: Path) -> None:
    parallel, runs = Parallel(-1), pd.MultiIndex.from_product([EIGHT, FIVE_SEEDS])
    found = pd.DataFrame(parallel(delayed(noisy_table)(folder, *run) for run in runs), runs)
    n_ratios = sum(parallel(delayed(prints_ratio)(seed) for seed in range(N_RATIO_FITS)))
    sizes = parallel(delayed(leaves_for_small_tree)(n_rows, seed) for n_rows in ROWS for seed in range(3))

    def line(title: str, fits: pd.DataFrame) -> list[str]:
        shares = (f"{fits[kind].sum() / (fits.leaves - 1).sum():.0%}" for kind in ("pairs", "free"))
        size = f"{fits.leaves.mean():.1f} ({fits.leaves.min()} to {fits.leaves.max()})"
        return [title, f"{fits.auc.mean():.4f}", size, *shares]

    record.save(
        "readable",
        "## What there is to read\n\n`python benchmarks/readable.py --data DIR`. The default tree, over five "
        "splits. A free line is a condition on two numbers that is no ratio.\n\n"
        + record.table(
            ["Data", "Test AUC", "Leaves", "Conditions on two features", "Free lines"],
            [*(line(name, found.loc[name]) for name in EIGHT), line("**The eight**", found)],
        )
        + f"\n\nOf these {found.leaves.sum()} leaves, {found.contradictions.sum()} predict a class that "
        "their own rows contradict by two standard errors. Where the truth is `debt / income > 0.4` with "
        f"noise, the root is a ratio in {n_ratios} fits of {N_RATIO_FITS}. Where it is a tree of four "
        "leaves, the mean size is "
        + ", ".join(
            f"{np.mean(own):.1f} on {n_rows:,} rows"
            for n_rows, own in zip(ROWS, np.reshape(sizes, (len(ROWS), -1)), strict=True)
        )
        + ".",
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
