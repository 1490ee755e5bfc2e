"""What a teacher gains and costs, beside the default tree on the same rows."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import record
from peers import error_of, fitted
from protocol import SEVEN, Trial, data_folder, trials
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator


def outcome(trial: Trial, teacher: Any) -> tuple[float, int, float]:
    """The test error, the leaves, and the seconds."""
    start = time.perf_counter()
    estimator = fitted(trial, teacher=teacher)
    seconds = time.perf_counter() - start
    return error_of(estimator, trial), estimator.model_.tree.n_leaves, seconds


def agreement(trial: Trial) -> tuple[float, float, float]:
    """With a fitted forest: as reported on the training rows; on test rows; and there without teaching."""
    X, test = trial.X.iloc[trial.fitting], trial.X.iloc[trial.test]
    forest = ExtraTreesClassifier(50, random_state=trial.seed).fit(X, trial.y[trial.fitting])
    taught, alone = fitted(trial, teacher=FrozenEstimator(forest)), fitted(trial)
    on_test = (np.mean(tree.predict(test) == forest.predict(test)) for tree in (taught, alone))
    return taught.teacher_agreement_, *on_test


def main(folder: Path) -> None:
    rows, ratios = [], []
    for name in SEVEN:
        found = [[outcome(trial, teacher) for teacher in (None, "auto")] for trial in trials(folder, name)]
        alone, taught = np.mean(found, axis=0)
        ratios.append(taught / alone)
        errors, leaves = f"{alone[0]:.1%} to {taught[0]:.1%}", f"{alone[1]:.0f} to {taught[1]:.0f}"
        rows.append([name, errors, leaves, f"{ratios[-1][2]:.1f}"])
    rows.append(["Mean ratio", *(f"{record.geometric_mean(one):.2f}" for one in np.transpose(ratios))])
    reported, on_test, alone = agreement(next(trials(folder, "spambase")))
    record.save(
        "teacher",
        "## A teacher\n\n`python benchmarks/teacher.py --data DIR`. From the default tree to one with "
        '`teacher="auto"`, over three splits. The last row has geometric means.\n\n'
        + record.table(["Data", "Test error", "Leaves", "Time, in default fits"], rows)
        + f"\n\nOn spambase, a tree that a fitted forest teaches agrees with it on {reported:.1%} of the "
        f"training rows and {on_test:.1%} of the test rows. The default tree agrees on {alone:.1%} of those.",
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
