"""What monotone constraints cost, and whether they hold.

Credit and adult at 16 leaves, on the usual three splits; every learner trains on the training and validation
rows. bitao has 16 as a cap on the cross-validated size. The peer is scikit-learn's tree with the same
constraints, one-hot levels and medians for missing values, under whichever of its two criteria has the higher
test AUC.

Violations are counted by the exact check and by a sweep that moves each
constrained feature of test rows over its values. A second sweep does the same for random trees and rows.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import protocol
import record
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from bitao import BivariateTreeClassifier, BivariateTreeRegressor, Model
from bitao.explanation.effects import violations

LEAVES = 16
# The event, and the direction of its probability.
CASES = {
    "credit": ("bad", {"income": -1, "seniority": -1, "amount": 1, "debt": 1}),
    "adult": (">50K", {"education_num": 1, "hours_per_week": 1}),
}
RANDOM_TREES = 50


def wrong_way_rows(model: Model, encoded: NDArray[np.float64], directions: dict[str, int]) -> int:
    """The rows whose risk ever moves against a direction, as that feature passes over its values."""
    wrong = np.zeros(len(encoded), bool)
    for name, direction in directions.items():
        index, moved, risks = model.schema.index(name), encoded.copy(), []
        if index in model.tree.used_features:
            for value in np.unique(np.nanquantile(encoded[:, index], np.linspace(0, 1, 41))):
                moved[:, index] = value
                risks.append(model.risks[model.tree.apply(moved)])
            wrong |= (np.diff(risks, axis=0) * direction < 0).any(axis=0)
    return int(wrong.sum())


def peer_auc(trial: protocol.Trial, event: str, directions: dict[str, int], criterion: str) -> float:
    X = protocol.one_hot(trial.X)
    X, is_event = X.fillna(X.iloc[trial.fitting].median()), trial.y == event
    signs = [directions.get(name, 0) for name in X.columns]
    tree = DecisionTreeClassifier(
        criterion=criterion, max_leaf_nodes=LEAVES, monotonic_cst=signs, random_state=trial.seed
    )
    tree.fit(X.iloc[trial.fitting], is_event[trial.fitting])
    return float(roc_auc_score(is_event[trial.test], tree.predict_proba(X.iloc[trial.test])[:, 1]))


def measure(trial: protocol.Trial, event: str, directions: dict[str, int], held: bool) -> list[float]:
    """Test AUC, seconds, leaves, exact violations and wrong-way rows."""
    estimator = BivariateTreeClassifier(
        max_leaves=LEAVES,
        pos_label=event,
        monotonic_cst=directions if held else None,
        random_state=trial.seed,
    )
    seconds = protocol.seconds(partial(estimator.fit, trial.X.iloc[trial.fitting], trial.y[trial.fitting]), 1)
    model, test = estimator.model_, trial.X.iloc[trial.test]
    auc = roc_auc_score(trial.y[trial.test] == event, model.risks[model.apply(test)])
    return [
        auc,
        seconds,
        model.n_leaves,
        len(violations(model)),
        wrong_way_rows(model, model.encode(test), directions),
    ]


def real_rows(folder: Path) -> Iterator[list[str]]:
    for name, (event, directions) in CASES.items():
        trials = list(protocol.trials(folder, name))
        peer = max(
            np.mean([peer_auc(trial, event, directions, criterion) for trial in trials])
            for criterion in ("gini", "entropy")
        )
        free, held = (
            np.array([measure(trial, event, directions, constrained) for trial in trials])
            for constrained in (False, True)
        )
        auc = held[:, 0].mean()
        yield [
            name,
            f"{held[:, 2].mean():.1f}",
            f"{auc:.4f}",
            f"{auc - free[:, 0].mean():+.4f}",
            f"{auc - peer:+.4f}",
            f"{record.geometric_mean(held[:, 1] / free[:, 1]):.2f}",
            f"{held[:, 3].sum():.0f} and {held[:, 4].sum():.0f}",
            f"{free[:, 4].sum():.0f}",
        ]


def random_sweep() -> tuple[int, int]:
    """Violations in trees fitted to noisy rows, under directions that the rows often oppose."""
    exact = rows = 0
    for seed in range(RANDOM_TREES):
        rng = np.random.default_rng(seed)
        X = np.where(rng.random((1400, 4)) < 0.05, np.nan, rng.normal(size=(1400, 4)).round(2))
        y = np.nan_to_num(X[:400]) @ rng.normal(size=4) + rng.normal(0, 2, 400)
        directions = {f"x{index}": int(rng.choice([-1, 1])) for index in range(1 + seed % 3)}
        kind = BivariateTreeRegressor if seed % 2 else BivariateTreeClassifier
        estimator = kind(max_leaves=LEAVES, alpha=0, monotonic_cst=directions, random_state=seed)
        model = estimator.fit(X[:400], y if seed % 2 else y > 0).model_
        exact, rows = exact + len(violations(model)), rows + wrong_way_rows(model, X[400:], directions)
    return exact, rows


def main() -> None:
    header = ["Data", "Leaves", "AUC", "Less free", "Less scikit-learn's", "Time over free", "Violations"]
    header += ["Rows violating when free"]
    table = record.table(header, real_rows(protocol.data_folder(__doc__)))
    exact, rows = random_sweep()
    record.save(
        "monotone",
        f"## Monotone effects\n\n`python benchmarks/monotone.py --data DIR`\n\n{table}\n\n"
        f"In {RANDOM_TREES} trees fitted to random data, the exact check finds {exact} violations, "
        f"and a sweep of 1,000 new rows for each finds {rows}.",
    )


if __name__ == "__main__":
    main()
