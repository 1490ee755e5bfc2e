"""Counts the untrue reasons that scorecards give on the credit tables, by trying other values in each row."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import record
from numpy.typing import NDArray
from protocol import data_folder, trials

from bitao import Scorecard, ScorecardClassifier

TABLES = ("credit", "german_credit", "hmda", "lending_club")
MOST_ROWS, REASONS = 300, 4


def values_of(card: Scorecard, feature: int, seen: NDArray[np.float64], steps: int) -> NDArray[np.float64]:
    """Every level; or numbers across the training range, evenly and by quantile."""
    if levels := card.schema[feature].levels:
        return np.arange(float(len(levels)))
    shares, column = np.linspace(0, 1, steps), seen[:, feature]
    even = np.nanmin(column) + shares * (np.nanmax(column) - np.nanmin(column))
    return np.union1d(even, np.nanquantile(column, shares, method="nearest"))


def is_true(card: Scorecard, row: NDArray[np.float64], reason: str, seen: NDArray[np.float64]) -> bool:
    """Whether other values of the columns that it names, in any direction that it states, gain a point."""
    subject = reason.split(" (")[0]
    named = [
        at
        for at, name in enumerate(card.schema.names)
        if re.search(rf'(^|value of |relative to |together with )"?{re.escape(name)}"?( |$)', subject)
    ]
    choices = [values_of(card, feature, seen, 400 if len(named) == 1 else 30) for feature in named]
    if way := re.search(r" too (high|low)$", reason):
        (values,), own = choices, row[named[0]]
        choices = [values[values < own if way[1] == "high" else values > own]]
    tried = np.array([row[named], *product(*choices)])
    rows = np.tile(row, (len(tried), 1))
    rows[:, named] = tried
    totals = card.total_of(card.apply_encoded(rows))
    return bool(totals.max() > totals[0])


def counts(card: Scorecard, seen: NDArray[np.float64], X: object) -> list[int]:
    """The reasons given, those with a direction, and those that are untrue."""
    given = [
        (row, text) for row, own in zip(card.encode(X), card.reasons(X, REASONS), strict=True) for text in own
    ]
    directed = sum(text.endswith((" too high", " too low")) for _, text in given)
    return [len(given), directed, sum(not is_true(card, row, text, seen) for row, text in given)]


def main(folder: Path) -> None:
    lines = []
    for table in TABLES:
        (trial,) = trials(folder, table, (0,))
        X, y = trial.X.iloc[trial.fitting], trial.y[trial.fitting]
        rarer = min(np.unique(y).tolist(), key=lambda label: (y == label).sum())
        card = ScorecardClassifier(pos_label=rarer, random_state=0).fit(X, y).model_
        found = counts(card, card.encode(X), trial.X.iloc[trial.test[:MOST_ROWS]])
        lines.append([table, *(f"{count:,}" for count in found)])
    record.save(
        "reasons",
        "## True reasons\n\n`python benchmarks/reasons.py --data DIR`. The default scorecard's reasons for "
        "test rows. A reason is untrue if no other value of its columns, in any direction that it states, "
        "would gain points.\n\n" + record.table(["Table", "Reasons", "With a direction", "Untrue"], lines),
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
