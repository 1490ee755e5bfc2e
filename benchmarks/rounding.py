"""What round numbers cost: 16 leaves as they are fitted, against the same without the last pass."""

import re
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import numpy as np
import record
from joblib import Parallel, delayed
from peers import error_of, fitted
from protocol import EIGHT, REGRESSIONS, SEEDS, data_folder, trials

from bitao import Model


def digits(model: Model) -> list[int]:
    """Of each number that a printed test compares with. Programs' wording has it after the sign."""
    tests = (model.tree.nodes[node].side(True, model.schema) for node in model.tree.decision_nodes)
    numbers = re.findall(r"(?:<|>=) (-?[\d.]+(?:e[-+]?\d+)?)", "\n".join(t.text(model.schema) for t in tests))
    return [len(Decimal(number).normalize().as_tuple().digits) for number in numbers]


def measure(folder: Path, name: str, seed: int) -> tuple[float, list[int]]:
    (trial,) = trials(folder, name, (seed,))
    ours = fitted(trial, max_leaves=16, n_jobs=1)
    with patch("bitao.trainer.training.rounded", lambda _, tree, noise: tree):
        exact = fitted(trial, max_leaves=16, n_jobs=1)
    if trial.is_regression:
        return error_of(ours, trial) / error_of(exact, trial), digits(ours.model_)
    return trial.auc(ours) - trial.auc(exact), digits(ours.model_)


def main(folder: Path) -> None:
    classes, numbers = (
        Parallel(-1)(delayed(measure)(folder, name, seed) for name in names for seed in SEEDS)
        for names in (EIGHT, REGRESSIONS)
    )
    short = np.mean([count <= 3 for _, counts in classes + numbers for count in counts])
    auc, rmse = np.mean([change for change, _ in classes]), record.geometric_mean(r for r, _ in numbers)
    record.save(
        "rounding",
        "## Round numbers\n\n`python benchmarks/rounding.py --data DIR`. At 16 leaves on three splits, "
        f"{short:.0%} of thresholds have up to three digits. Rounding changes AUC on the eight by "
        f"{auc:+.4f}, and RMSE on the regressions by {rmse - 1:+.2%}.",
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
