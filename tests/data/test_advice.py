"""Leaks, and targets or times that call for other flags."""

import numpy as np
import pytest

from bitao.columns import Columns, TextColumn
from bitao.data.files import TypedTable
from bitao.data.files.typing.advice import loss_notices, time_notices
from bitao.data.files.typing.leaks import leak_notices

RNG = np.random.default_rng(0)
NOISE, CHANCE = RNG.normal(size=1000), RNG.random(1000)
COMMON, RARE = 1.0 * (CHANCE < 0.4), 1.0 * (CHANCE < 0.05)
SLIP = np.arange(1000) % 40 == 0


def table(y, task="classification", time=None, **columns):
    columns = Columns({"age": RNG.random(1000)} | columns, 1000)
    return TypedTable(
        columns,
        y,
        "y",
        task,
        {},
        {},
        [],
        np.arange(1000),
        {} if time is None else {"time": time},
        {"time": "t"},
    )


@pytest.mark.parametrize(
    ("y", "column", "leaks"),
    [
        (COMMON, TextColumn(np.where((COMMON > 0) ^ SLIP, RNG.integers(0, 4, 1000), -1), list("ABCD")), True),
        (COMMON, np.where((COMMON > 0) ^ SLIP, NOISE, np.nan), True),
        (RARE, ((RARE > 0) ^ SLIP) * np.exp(NOISE), True),
        (RARE, RARE * 5 + NOISE, True),
        (COMMON, COMMON * 2 + NOISE, False),
        (RARE, RARE * 2 + NOISE, False),
        (RARE, TextColumn(np.arange(1000), list(map(str, range(1000)))), False),
        (NOISE, np.where(SLIP, 0, 3 * NOISE), True),
        (NOISE, NOISE + CHANCE, False),
        (RARE * 0.4 * np.exp(NOISE), NOISE[::-1], False),
    ],
)
def test_a_near_perfect_column_is_named_and_a_good_one_is_not(y, column, leaks):
    task = "classification" if len(np.unique(y)) == 2 else "regression"
    assert ["'after' alone" in str(text) for text in leak_notices(table(y, task, after=column))] == [
        True
    ] * leaks


@pytest.mark.parametrize(
    ("y", "task", "advice"),
    [
        (1.0 * RNG.poisson(0.2, 1000), "classification", "poisson"),
        (1.0 * RNG.poisson(2, 1000), "regression", "poisson"),
        (np.exp(NOISE), "regression", "gamma"),
        (np.exp(NOISE) * COMMON, "regression", "tweedie"),
        (NOISE + 10, "regression", None),
        (1.0 * RNG.integers(0, 5, 1000), "classification", None),
        (RARE, "classification", None),
    ],
)
def test_a_loss_is_suggested_for_counts_and_skewed_amounts(y, task, advice):
    assert [f"loss={advice!r}" in str(text) for text in loss_notices(table(y, task))] == [True] * bool(advice)


def test_follow_up_is_told_from_a_calendar():
    waited = RNG.exponential(1000, 1000) * (1 - 0.6 * COMMON)
    assert "duration='t'" in str(time_notices(table(COMMON, time=waited))[0])
    assert not time_notices(table(COMMON, time=RNG.permutation(waited)))
    assert not time_notices(table(COMMON, time=waited + 1.7e9))
