"""Scorecards against their targets. With --peers, also beside the results that scorecard_peers.py kept."""

import json
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import record
from peers import cart, error_of, ours, peer_auc
from protocol import EIGHT, FIVE_SEEDS, REGRESSIONS, Trial, load, one_hot, options, split, trials
from rates import standardised
from scipy.special import expit
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from bitao import Scorecard, ScorecardClassifier, ScorecardRegressor, SurvivalScorecard

# Rows, numeric columns and levels: a usual table, and then many times more of each.
SIZES = ((20_000, 20, 50), (200_000, 20, 50), (20_000, 200, 50), (20_000, 20, 500), (50_000, 20, 5000))
MADE_ROWS, MADE_FITS = 4000, 10
# What each made table adds to the log odds, and the columns of its true pair.
MADE: dict[str, tuple[Callable[[pd.DataFrame], Any], set[str]]] = {
    "Slopes that only add": (lambda X: (X.tenure - 50) / 25 - np.log(X.income / 3000) + X.debt / 2500, set()),
    "Steps that only add": (lambda X: 1.5 * (X.tenure > 60) - 1.5 * (X.income > 3000) + X.owner, set()),
    "A step in a ratio": (lambda X: 1.5 * (X.debt / X.income > 0.45), {"debt", "income"}),
    "A slope in a ratio": (lambda X: 4 * (X.amount / X.price - 0.65), {"amount", "price"}),
    "Two conditions at once": (lambda X: 1.8 * ((X.tenure > 55) & (X.income < 3000)), {"tenure", "income"}),
    "A slope that depends on a level": (lambda X: (X.job == "a") * (X.tenure - 50) / 13, {"job", "tenure"}),
}


def fitted(trial: Trial, **arguments: Any) -> tuple[Any, float]:
    """A scorecard, and the CPU time that it took."""
    kind = ScorecardRegressor if trial.is_regression else ScorecardClassifier
    return timed(kind(random_state=trial.seed, n_jobs=1, **arguments), trial)


def timed(estimator: Any, trial: Trial) -> tuple[Any, float]:
    start = time.process_time()
    return estimator.fit(trial.X.iloc[trial.fitting], trial.y[trial.fitting]), time.process_time() - start


def n_pairs(card: Scorecard) -> int:
    return sum(len(one.features) == 2 for one in card.characteristics)


def on_the_eight(folder: Path) -> pd.DataFrame:
    rows = []
    for name in EIGHT:
        for trial in trials(folder, name, FIVE_SEEDS):
            (full, seconds), (small, _) = fitted(trial), fitted(trial, max_points=20)
            rows.append(
                {
                    "table": name,
                    "seed": trial.seed,
                    "bitao": trial.auc(full),
                    "20 points": trial.auc(small),
                    "Logistic": peer_auc("Logistic", folder, name, trial.seed),
                    "size": len(full.model_.characteristics),
                    "pairs": n_pairs(full.model_),
                    "lines": sum(line.points > 0 and line.rows > 0 for line in small.model_.rules()),
                    "seconds": seconds,
                    "tree seconds": np.nan if trial.seed else timed(ours(trial, n_jobs=1), trial)[1],
                }
            )
    return pd.DataFrame(rows).set_index(["table", "seed"])


def kept(peers: Path | None, name: str) -> pd.DataFrame | None:
    """A peer's score and seconds, by table and seed."""
    if peers is None or not (path := peers / f"{name}.json").exists():
        return None
    runs = {
        (table, seed): one
        for table, own in json.loads(path.read_text()).items()
        for seed, one in enumerate(own)
    }
    return pd.DataFrame.from_dict(runs, orient="index").rename_axis(["table", "seed"])


def classes(folder: Path, peers: Path | None) -> str:
    found = on_the_eight(folder)
    if peers is not None:
        (peers / "lines.json").write_text(json.dumps(found["lines"].groupby("table").agg(list).to_dict()))
    means = found.groupby("table", sort=False).mean()
    means.loc["Mean"] = means.mean()
    columns = {"bitao": ".3f", "size": ".1f", "pairs": ".1f", "20 points": ".3f", "Logistic": ".3f"}
    rows = (
        [name, *(format(row[key], form) for key, form in columns.items())] for name, row in means.iterrows()
    )
    table = record.table(["Test AUC", "bitao", "Characteristics", "Pairs", "20 points", "Logistic"], rows)
    in_trees = record.geometric_mean((found["seconds"] / found["tree seconds"]).dropna())
    text = f"{table}\n\nA fit takes {in_trees:.2f} of the CPU time of our default tree."
    beside = []
    for name, own in (("optbinning", "bitao"), ("EBM", "bitao"), ("FasterRisk", "20 points")):
        if (theirs := kept(peers, name)) is not None:
            same = found.loc[theirs.index]
            speed = f"{record.geometric_mean(theirs['seconds'] / same['seconds']):.1f}"
            means = (f"{part.mean():.4f}" for part in (theirs["score"], same[own]))
            beside.append([name, len(theirs), *means, speed])
    if not beside:
        return text
    header = [
        "Peer",
        "Splits",
        "Its mean AUC",
        "Ours on the same splits",
        "Its CPU time, over our default card's",
    ]
    return f"""{text}

{record.table(header, beside)}

optbinning keeps the columns with an information value of at least 0.02, and EBM has two bags. FasterRisk is
compared with our card of 20 points. It has as many lines with points, no cap on the total, and a beam of 3
on at most 10,000 rows."""


def numbers(folder: Path, peers: Path | None) -> str:
    cubist, ratios = kept(peers, "Cubist"), {}
    for name in REGRESSIONS:
        errors = []
        for trial in trials(folder, name, FIVE_SEEDS):
            X = one_hot(trial.X)
            tree = cart(trial, max_leaf_nodes=16).fit(X.iloc[trial.fitting], trial.y[trial.fitting])
            theirs = np.nan if cubist is None else cubist["score"][name, trial.seed]
            errors.append(
                [
                    error_of(fitted(trial)[0], trial),
                    theirs,
                    trial.error(tree.predict(X.iloc[trial.test]), trial.test),
                ]
            )
        *own, of_cart = np.mean(errors, axis=0)
        ratios[name] = np.array(own) / of_cart
    card, rules = (record.geometric_mean(one[at] for one in ratios.values()) for at in (0, 1))
    text = f"On the eight regressions, a card has {card:.3f} of the RMSE of CART with 16 leaves."
    return (
        text if cubist is None else f"{text} Cubist's 16 rules, each with a linear model, have {rules:.3f}."
    )


def made_table(seed: int) -> pd.DataFrame:
    rng, n = np.random.default_rng(seed), MADE_ROWS
    X = pd.DataFrame(
        rng.lognormal([8, 7, 7], [0.5, 0.6, 0.5], (n, 3)).round(), columns=["income", "debt", "price"]
    )
    return X.assign(
        amount=(X.price * rng.uniform(0.3, 1, n)).round(),
        age=rng.normal(50, 12, n).round(),
        tenure=rng.integers(20, 81, n),
        owner=rng.integers(0, 2, n),
        job=rng.choice(list("abcd"), n),
        noise=rng.normal(size=n),
    )


def made() -> str:
    rows = []
    for name, (effect, true_pair) in MADE.items():
        right = 0
        for seed in range(MADE_FITS):
            X = made_table(seed)
            risk = expit(effect(X) + (X.age - 50) / 20 + 0.6 * (X.job == "b") - 1.3)
            y = np.random.default_rng([seed, 1]).random(len(X)) < risk
            card = ScorecardClassifier(random_state=seed).fit(X, y).model_
            pairs = [set(one.features) for one in card.characteristics if len(one.features) == 2]
            right += true_pair in pairs if true_pair else not pairs
        rows.append([name, "the pair" if true_pair else "no pair", f"{right} of {MADE_FITS}"])
    return record.table([f"Made tables of {MADE_ROWS:,} rows", "The card should have", "It has, in"], rows)


def rates_and_times(folder: Path) -> str:
    (cars, claims), (people, logged), (patients, died) = (
        load(folder, name) for name in ("car_claims", "medical_spend", "rotterdam")
    )
    years, followed = cars.pop("exposure").to_numpy(), Surv.from_arrays(died == 1, patients.pop("time"))

    def rates(X: pd.DataFrame, y: Any, exposure: Any, loss: str, fit: Any, test: Any) -> list[float]:
        power, numbers = {"poisson": 1, "tweedie": 1.5}[loss], standardised(X)
        card = ScorecardRegressor(loss=loss, random_state=0).fit(X.iloc[fit], y[fit], exposure=exposure[fit])
        glm = TweedieRegressor(power=power, link="log", alpha=1e-4, max_iter=1000)
        glm.fit(numbers.iloc[fit], (y / exposure)[fit], exposure[fit])
        return [
            d2_tweedie_score((y / exposure)[test], predicted, sample_weight=exposure[test], power=power)
            for predicted in (card.predict(X.iloc[test]), glm.predict(numbers.iloc[test]))
        ]

    def times(fit: Any, test: Any) -> list[float]:
        tables = (patients, standardised(patients))
        models = (SurvivalScorecard(horizon=1825, random_state=0), CoxPHSurvivalAnalysis(alpha=0.1))
        return [
            model.fit(X.iloc[fit], followed[fit]).score(X.iloc[test], followed[test])
            for model, X in zip(models, tables, strict=True)
        ]

    def line(name: str, n_rows: int, trial: Callable[..., list[float]], *given: Any) -> list[str]:
        splits = (split(n_rows, seed) for seed in FIVE_SEEDS)
        found = [trial(*given, np.concatenate(parts[:2]), parts[2]) for parts in splits]
        return [name, *(f"{score:.4f}" for score in np.mean(found, axis=0))]

    spending = people, np.expm1(logged), np.ones(len(people)), "tweedie"
    rows = [
        line("car_claims: Poisson deviance explained", len(cars), rates, cars, claims, years, "poisson"),
        line("medical_spend: Tweedie deviance explained", len(people), rates, *spending),
        line("rotterdam: C-index", len(patients), times),
    ]
    return record.table(["", "Scorecard", "GLM or Cox"], rows)


def cost_of_a_fit(n_rows: int, n_numbers: int, n_levels: int) -> list[str]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_numbers))).add_prefix("x")
    codes = rng.integers(0, n_levels, n_rows)
    score = X.iloc[:, :8] @ np.linspace(1, 0.2, 8) + rng.normal(0, 0.5, n_levels)[codes] - 1
    X["code"], y = np.char.add("c", codes.astype(str)), rng.random(n_rows) < expit(score)
    estimator, start = ScorecardClassifier(random_state=0, n_jobs=1), time.process_time()
    estimator.fit(X, y)
    seconds = time.process_time() - start
    # Tracing slows a fit, so the memory is that of a second one.
    tracemalloc.start()
    estimator.fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return [f"{n_rows:,}", str(n_numbers), f"{n_levels:,}", f"{seconds:.1f}", f"{peak / 1e6:.0f}"]


def larger_tables() -> str:
    header = ["Rows", "Numeric columns", "Levels of a text column", "CPU seconds", "Peak MB"]
    return record.table(header, (cost_of_a_fit(*size) for size in SIZES))


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--peers", type=Path, help="the folder in which scorecard_peers.py keeps its results")
    given = parser.parse_args()
    command = "`python benchmarks/scorecards.py --data DIR --peers FOLDER`. Five seeds, at the defaults."
    parts = classes(given.data, given.peers), numbers(given.data, given.peers), rates_and_times(given.data)
    record.save("scorecards", "\n\n".join(["## Scorecards", command, *parts, made(), larger_tables()]))
