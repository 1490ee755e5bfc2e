"""A scorecard's reason is a characteristic on which the row fell short, and what it says is true."""

from dataclasses import replace

import numpy as np
import pytest

from bitao.errors import BitaoWarning
from bitao.explanation.files import read_reason_codes
from bitao.explanation.reasons import ReasonCode, moves, reason_table
from bitao.faces import face_of
from bitao.model.bin_trees import chain, level_groups, ranges, ratio_ranges, with_missing_bin
from bitao.model.links import OddsLink, RiskLink, StepLink
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, Line
from bitao.model.statistics import summarise_column
from bitao.model.target import Target
from bitao.model.tree import Tree
from support.trees import MIXED, counted_scorecard, decoded, random_encoded, random_scorecard

SCHEMA = Schema(
    (
        Feature("months", special_numbers=(-7.0,)),
        Feature("job", ("a", "b", "c")),
        *map(Feature, ("amount", "price")),
    )
)
rng = np.random.default_rng(0)
ENCODED = np.column_stack([rng.integers(0, 12, 600), rng.integers(0, 3, 600), *rng.uniform(1, 9, (2, 600))])
ENCODED[:30, 0] = -7
ENCODED[rng.random(ENCODED.shape) < 0.05] = np.nan
MONTHS = with_missing_bin([0], ranges(SCHEMA, 0, [4, 8]))
JOB = with_missing_bin([1], chain(level_groups(1, [[1], [0, 2]], takes_unseen=1)))
RATIO = with_missing_bin([2, 3], ratio_ranges(2, 3, [0.5, 1.5], (9, 9)))
AMOUNT = with_missing_bin([2], ranges(SCHEMA, 2, [3, 6]))
WORST = {"months": 1, "job": "b", "amount": 8, "price": 2}


def card_of(*parts, link=None, cutoff=None):
    """Each part is a tree and its leaves' points."""
    link = link or OddsLink()
    target = Target("cost") if isinstance(link, StepLink) else Target("status", ("bad", "good"), 0, cutoff)
    trees, points = [tree for tree, _ in parts], [np.array(own) for _, own in parts]
    columns, base = tuple(map(summarise_column, SCHEMA, ENCODED.T)), 500 * isinstance(link, OddsLink)
    return face_of(
        counted_scorecard(SCHEMA, trees, target, points, base, link, columns, ENCODED, np.arange(600) % 2)
    )


# The leaves of months: missing, under -7, over -7 and under 4, -7, 4 to 8, and from 8.
PARTS = (MONTHS, [-9, -20, -20, -30, 0, 20]), (JOB, [0, -6, 3]), (RATIO, [-9, -9, 40, 10, -40])
CARD = card_of(*PARTS)


def test_reasons_are_the_characteristics_below_the_training_mean_largest_shortfall_first():
    assert CARD.reasons([WORST], 4) == [["amount relative to price", "months too low", "job = b"]]
    rows = decoded(SCHEMA, ENCODED)
    parts = CARD.contributions(rows)
    for shortfalls, texts in zip(parts.mean(axis=0) - parts, CARD.reasons(rows, 4), strict=True):
        expected = [("months", "job", "amount")[at] for at in np.argsort(-shortfalls) if shortfalls[at] > 0]
        assert [text.split()[0] for text in texts] == expected


def test_a_missing_value_and_a_special_code_are_named_without_a_direction():
    assert CARD.reasons([WORST | {"months": -7, "job": "a", "price": None}, WORST | {"months": None}], 2) == [
        ["months = -7", "amount relative to price (price not supplied)"],
        ["amount relative to price", "months not supplied"],
    ]
    never = replace(CARD, provenance={"arguments": {"learn_missing": False}})
    assert never.reasons([dict.fromkeys(WORST)], 3) == [[]]


def test_the_best_value_is_no_reason_even_if_a_missing_one_scores_more():
    card = card_of((JOB, [300, -6, 3]), (RATIO, [900, 900, 5, 0, 0]))
    assert card.reasons([{"job": "a", "amount": 1, "price": 9}], 2) == [[]]


def test_trees_on_one_column_are_one_reason_and_offset_each_other():
    stumps = [Tree([Line(feature, threshold=5.0), Leaf(), Leaf()]) for feature in (0, 2, 2, 3, 3)]
    card = card_of(*zip(stumps, ([0, -25], [0, -15], [5, -10], [0, -60], [0, 70]), strict=True))
    assert card.reasons([{"months": 9, "amount": 9, "price": 9}], 3) == [
        ["amount too high", "months too high"]
    ]


def test_a_direction_counts_every_characteristic_that_reads_the_column():
    card = card_of((AMOUNT, [0, -10, 0, 10]), (RATIO, [0, 0, 50, 50, -50]))
    dear, cheap = {"amount": 2.9, "price": 8}, {"amount": 2.9, "price": 1.95}
    assert card.reasons([dear, cheap], 2) == [["amount too low"], []]


def test_a_regression_is_told_what_lowered_it_and_a_risk_score_what_raised_it():
    cost, risk = card_of(*PARTS, link=StepLink(1.0)), card_of(*PARTS, link=RiskLink(0.1, 1.05))
    assert cost.reasons([WORST], 2)[0][1] == "months is low, which lowers the predicted cost"
    assert risk.reasons([WORST, WORST | {"months": 9}], 2) == [[], ["months too high"]]
    assert [reason_table(card, 1).purpose for card in (cost, risk)] == ["a lower cost", "bad"]


def test_a_row_that_a_low_cutoff_flags_has_a_reason_though_it_reaches_every_mean():
    card = card_of(*PARTS, cutoff=0.08)
    rows = decoded(SCHEMA, ENCODED)
    parts, flagged = card.contributions(rows), card.predict(rows) == "bad"
    assert (flagged & (parts >= parts.mean(axis=0)).all(axis=1)).any()
    assert all(own for own, is_flagged in zip(card.reasons(rows, 1), flagged, strict=True) if is_flagged)


def test_a_pair_has_its_own_code_or_else_that_of_a_column(tmp_path):
    (path := tmp_path / "codes.csv").write_text(
        "feature,code,text,high_text\namount / price,R7,Loan and price,Loan too large\n"
    )
    assert CARD.reasons([WORST], 1, reason_codes=read_reason_codes(path, CARD)) == [["R7: Loan too large"]]
    codes = {"price": ReasonCode("R2", "Price too low")}
    assert CARD.reasons([WORST], 1, reason_codes=codes) == [["R2: amount relative to price"]]


def test_one_text_is_not_used_for_both_too_high_and_too_low():
    card = card_of((AMOUNT, [0, -5, 20, -20]))
    with pytest.warns(BitaoWarning, match="'amount' moves the risk both ways.*too high"):
        found = card.reasons([{"amount": 1}, {"amount": 8}], 1, reason_codes={"amount": "Too much"})
    assert found == [["amount too low"], ["Too much"]]


def test_where_trees_are_too_intricate_no_direction_is_stated(monkeypatch):
    monkeypatch.setattr(moves, "_MOST_TRIES", 0)
    assert card_of(PARTS[0]).reasons([WORST], 1) == [["value of months"]]


def random_bins(seed):
    rng = np.random.default_rng(seed)
    trees = (
        MONTHS,
        JOB,
        RATIO,
        AMOUNT,
        with_missing_bin([1, 2], chain(level_groups(1, [[1], [0, 2]], 0), [ranges(SCHEMA, 2, [2, 7])] * 2)),
    )
    parts = [(tree, rng.integers(-30, 30, tree.n_leaves)) for tree in trees[: 4 + seed % 2]]
    parts[0][1][1] = parts[0][1][2]
    return card_of(*parts), ENCODED[:150]


def random_trees(seed):
    """As format 2 holds them: on any columns, many times over."""
    encoded = random_encoded(np.random.default_rng(seed), MIXED, 150, gaps=0.15)
    return face_of(random_scorecard(seed, 2 + seed % 5)), encoded


@pytest.mark.parametrize("make", [random_bins, random_trees])
@pytest.mark.parametrize("seed", range(12))
def test_a_column_is_named_only_if_another_value_would_gain_and_a_direction_only_if_that_way_would(
    make, seed
):
    card, encoded = make(seed)
    schema, table = card.schema, reason_table(card, 20)
    codes = {
        name: ReasonCode(f"#{at}", "level", "missing", "high", "low") for at, name in enumerate(schema.names)
    }
    for row, own in zip(encoded, card.reasons(decoded(schema, encoded), 20, reason_codes=codes), strict=True):
        plain = table.for_row(row, card.leaves_of(row.tolist()))
        assert len(plain) == len(set(plain)) == len(own)
        for code, way in (text.split(": ", 1) for text in own if text.startswith("#")):
            if way not in ("level", "missing", "high", "low"):
                continue
            feature, column = int(code[1:]), card.statistics.columns[int(code[1:])]
            assert (way == "missing") == np.isnan(row[feature])
            if way == "missing":
                continue
            levels = schema[feature].levels
            values = np.arange(len(levels)) if levels else np.linspace(column.minimum, column.maximum, 401)
            values = values[{"high": values < row[feature], "low": values > row[feature]}.get(way, ...)]
            moved = np.tile(row, (len(values) + 1, 1))
            moved[1:, feature] = values
            before, *after = card.total_of(card.apply_encoded(moved))
            assert max(after) > before
