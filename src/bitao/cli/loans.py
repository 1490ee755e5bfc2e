"""A made-up table of loans, for the demo and the manual. No row is a real person's."""

import numpy as np

from bitao.data.files import csv_text

_JOBS = {"fixed": 0.6, "freelance": 0.22, "part time": 0.11, "other": 0.07}
_HOMES = {"owner": 0.46, "rent": 0.3, "parents": 0.17, "other": 0.07}


def loans_csv(n_rows: int = 4000) -> str:
    """Risk rises with loan-to-value and with debt against income: ratios, which take two features."""
    rng = np.random.RandomState(2024)  # NumPy promises that this generator's stream never changes.
    age = np.clip(19 + rng.gamma(3.2, 6, n_rows), 19, 74).round()
    seniority = ((age - 18) * rng.beta(1.2, 2.6, n_rows)).round()
    job = rng.choice(list(_JOBS), n_rows, p=list(_JOBS.values()))
    home = rng.choice(list(_HOMES), n_rows, p=list(_HOMES.values()))
    home = np.where((home == "parents") & (age > 45), "owner", home)
    level = 10.4 + 0.14 * np.log1p(seniority) - 0.45 * (job == "part time") - 0.2 * (job == "other")
    income = rng.lognormal(level, 0.36).round(-2)
    debt = (income * rng.beta(1.6, 4, n_rows) * (rng.random_sample(n_rows) > 0.18)).round(-1)
    price = rng.lognormal(9.8 + 0.4 * (np.log(income) - 10.6), 0.4).round(-2)
    amount = (price * (0.3 + 0.7 * rng.beta(2.6, 1.7, n_rows))).round(-1)
    unstated = rng.random_sample(n_rows) < np.where(job == "freelance", 0.17, 0.03)

    def above(ratio: np.ndarray, edge: float, width: float) -> np.ndarray:
        return 1 / (1 + np.exp((edge - ratio) / width))

    log_odds = (
        -4.05
        + 2.9 * above(amount / price, 0.85, 0.015)
        + 2.8 * above(debt / income, 0.45, 0.02)
        + 1.3 * (seniority < 2)
        + 0.9 * np.isin(job, ["part time", "other"])
        - 0.6 * (home == "owner")
        + 1.1 * unstated
    )
    status = np.where(rng.random_sample(n_rows) < 1 / (1 + np.exp(-log_odds)), "bad", "good")
    columns = {
        "id": np.char.add("L", (10001 + np.arange(n_rows)).astype(str)),
        "income": np.where(unstated, np.nan, income),
        "debt": debt,
        "amount": amount,
        "price": price,
        "age": age,
        "seniority": seniority,
        "job": job,
        "home": home,
        "status": status,
    }
    return csv_text(list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))
