"""Test error on the seven at 16 leaves, with a tenth of the cells blanked at random, beside CART.

It uses only public names, so an earlier release can be measured with --save, and compared with --against.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import record
from joblib import Parallel, delayed
from protocol import FIVE_SEEDS, SEVEN, options, trials
from sklearn.tree import DecisionTreeClassifier

from bitao import BivariateTreeClassifier

BLANK_SHARE, LEAVES = 0.1, 16
SETTINGS = {"scoring": "At scoring only", "training": "In training too"}


def measure(folder: Path, name: str, seed: int) -> dict[str, Any]:
    (trial,) = trials(folder, name, (seed,))
    whole = trial.X.to_numpy(float)
    blanked = np.where(np.random.default_rng([seed, 1]).random(whole.shape) < BLANK_SHARE, np.nan, whole)
    learners = {
        "bitao": BivariateTreeClassifier(max_leaves=LEAVES, loss="zero_one", alpha=0, n_jobs=1),
        "cart": DecisionTreeClassifier(max_leaf_nodes=LEAVES),
    }
    found: dict[str, Any] = {"name": name}
    for who, learner in learners.items():
        for setting, X in (("scoring", whole), ("training", blanked)):
            learner.set_params(random_state=seed).fit(X[trial.fitting], trial.y[trial.fitting])
            found[f"{who} {setting}"] = trial.error(learner.predict(blanked[trial.test]), trial.test)
    return found


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--save", type=Path, help="write each table's errors to this CSV file, and stop")
    parser.add_argument("--against", type=Path, help="the file that an earlier release saved")
    given = parser.parse_args()
    runs = Parallel(-1)(delayed(measure)(given.data, name, seed) for name in SEVEN for seed in FIVE_SEEDS)
    errors = pd.DataFrame(runs).groupby("name").mean()
    if given.save:
        errors.to_csv(given.save)
        return
    peers = {"Over CART's": errors.rename(columns=lambda key: key.replace("cart", "peer"))}
    if given.against:
        earlier = pd.read_csv(given.against, index_col="name")
        peers["Over the last release's"] = earlier.rename(columns=lambda key: key.replace("bitao", "peer"))

    def line(setting: str) -> list[str]:
        ours = errors[f"bitao {setting}"]
        ratios = (record.geometric_mean(ours / peer[f"peer {setting}"]) for peer in peers.values())
        return [SETTINGS[setting], f"{record.geometric_mean(ours):.1%}", *(f"{one:.3f}" for one in ratios)]

    against = " --against FILE" if given.against else ""
    record.save(
        "missing",
        f"## Missing values\n\n`python benchmarks/missing.py --data DIR{against}`. "
        "Geometric means of test error on the seven, over five splits, with a tenth of the cells blanked at "
        'random. Trees have 16 leaves, and ours `loss="zero_one"` and `alpha=0`. CART handles missing values '
        "in its own way.\n\n" + record.table(["Blanks", "Error", *peers], map(line, SETTINGS)),
    )


if __name__ == "__main__":
    main()
