"""The same random trees and rows through every target, run for real."""

from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import pytest

from bitao.compiler.verification.exports import export, running
from bitao.compiler.verification.probes import sample_of
from bitao.compiler.verification.proof import ExportTrial
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCode
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, Line
from bitao.model.tree import Tree
from support.exports import (
    AWKWARD,
    AWKWARD_LEVELS,
    AWKWARD_SCHEMA,
    TARGETS,
    assert_agrees,
    leaf_for_each_level,
    server_for,
    trial_of,
)
from support.trees import model_of, numeric_schema, random_model, random_scorecard

on_every_target = pytest.mark.parametrize("target", TARGETS)

CODES = {
    "income": ReasonCode("R1", "Income", "No income given", "Too much", "It isn't enough"),
    "job": "Kind of work",
}
MANY_LEVELS = Schema((Feature("town", tuple(f"t{code}" for code in range(300))), Feature("x"), Feature("y")))
MANY_CODES = Schema((Feature("x", missing_numbers=(-1.0, 0.0, 99.5)), Feature("y", missing_numbers=(1e6,))))


def chain_of(nodes, n_features):
    return model_of(
        numeric_schema(n_features), Tree([*(n for node in nodes for n in (node, Leaf())), Leaf()])
    )


def extreme_constants():
    rng = np.random.default_rng(0)
    sizes = [
        *(rng.normal(size=12) * 10.0 ** rng.integers(-100, 100, 12)),
        0.0,
        1e22,
        1e23,
        2.0**63,
        0.1 + 0.2,
    ]
    nodes = [
        Line(2 * at, 2 * at + 1, (-1.0) ** at, float(sizes[at - 5]) or -1.0, float(size), at % 3 == 0)
        for at, size in enumerate(sizes)
    ]
    return chain_of(nodes, 2 * len(nodes))


CASES = {
    **{f"mixed {seed}": (lambda seed=seed: random_model(seed, 10 + 12 * seed), {}) for seed in range(4)},
    "rule and reasons": (lambda: random_model(5, 90), {"rule": True, "reasons": 3}),
    "reason codes": (lambda: random_model(6, 25), {"reasons": 2, "reason_codes": CODES}),
    "regression": (lambda: random_model(7, 40, classes=None), {"reasons": 1}),
    "whole classes": (lambda: random_model(8, 40, classes=(-3, 7, 2**60 + 1)), {}),
    "fractional classes": (lambda: random_model(9, 6, classes=(0.1, 2.0)), {}),
    "boolean classes": (lambda: random_model(10, 6, classes=(False, True)), {}),
    "cases": (lambda: random_model(19, 30, cases=0.6), {"rule": True, "reasons": 3}),
    "cases with codes": (lambda: random_model(20, 14, cases=0.5), {"reasons": 4, "reason_codes": CODES}),
    "large, with every kind": (lambda: random_model(21, 260, cases=0.2), {}),
    "scorecard": (lambda: random_scorecard(0, 7), {"reasons": 3, "reason_codes": CODES}),
    "scorecard with a cut-off": (lambda: random_scorecard(1, 15, classes=(0, 1), cutoff=0.1), {}),
    "regression scorecard": (lambda: random_scorecard(2, classes=None), {"reasons": 8}),
    "contributions": (lambda: random_scorecard(4, 3), {"contributions": True}),
    "contributions and reasons": (lambda: random_scorecard(5, 2), {"contributions": True, "reasons": 2}),
    "scorecard without a test": (
        lambda: random_scorecard(3, 0, cutoff=0.0),
        {"reasons": 1, "contributions": True},
    ),
    "one leaf": (lambda: random_model(11, 0), {"rule": True, "reasons": 1}),
    "depth 40": (lambda: random_model(12, 40, lopsided=True), {}),
    "depth 300": (lambda: chain_of([Line(0, threshold=at / 10) for at in range(300)], 1), {}),
    "300 columns": (lambda: random_model(13, 300, numeric_schema(300)), {}),
    "300 levels": (lambda: random_model(14, 8, MANY_LEVELS), {}),
    "missing codes": (lambda: random_model(15, 12, MANY_CODES), {"reasons": 2}),
    "extreme constants": (extreme_constants, {}),
    "awkward names": (
        lambda: random_model(16, 45, AWKWARD_SCHEMA, classes=(AWKWARD[0], AWKWARD[7])),
        {"rule": True, "reasons": 2},
    ),
    "awkward classes": (lambda: random_model(17, 30, classes=tuple(sorted(AWKWARD))), {}),
    "awkward levels": (lambda: leaf_for_each_level(Feature("x", AWKWARD_LEVELS)), {"rule": True}),
    "dotted and plain i": (lambda: leaf_for_each_level(Feature("x", ("İzmir", "izmir", "İnci", " "))), {}),
    "levels like numbers": (lambda: leaf_for_each_level(Feature("x", ("1", "01", "1.0", "2.5"))), {}),
}


CASES["2000 nodes"] = lambda: random_model(18, 2000, numeric_schema(20)), {}
LARGE = ("2000 nodes", "depth 300", "300 columns", "large, with every kind")
SLOW = (*LARGE, "rule and reasons", "awkward names", "mixed 2", "mixed 3")
SLOW += ("scorecard", "scorecard with a cut-off")
# Loading cells into these takes far longer than scoring them, so they get a share of the rows.
MOST_CELLS = dict.fromkeys(("postgresql", "mysql", "mariadb", "spark"), 250_000) | {"pmml": 5_000}


@cache
def prepared(case, most_cells=None):
    if most_cells:
        model, trial = prepared(case, None)
        sample = trial.sample[:: 1 + trial.sample.encoded.size // most_cells]
        return model, ExportTrial(sample, len(sample))
    make, outputs = CASES[case]
    return (model := make()), trial_of(model, **outputs)


@pytest.mark.parametrize(
    ("case", "target"),
    [
        pytest.param(case, target, marks=[pytest.mark.slow] if case in SLOW else [])
        for case in CASES
        for target in TARGETS
        # PMML has no separate form for a large tree, and its engine is slow.
        if not (target == "pmml" and case in LARGE)
    ],
)
def test_every_target_gives_the_references_outputs(case, target, reach):
    assert_agrees(target, reach, *prepared(case, MOST_CELLS.get(target)), **CASES[case][1])


@cache
def on_printed_lines():
    """A scorecard of one line a tree, rows of short decimals on and beside each, and their points by hand."""
    rng, trees, columns, points = np.random.default_rng(0), [], {}, np.zeros(300, int)
    for at, (weight, bound) in enumerate(
        [("-0.8", "0"), ("0.93", "59"), ("-280", "165"), ("1", "0.3"), ("0.07", "-12.5")]
    ):
        y = [Decimal(int(cents)) / 100 for cents in rng.integers(1, 10**7, 300)]
        x = [
            Decimal(bound) - Decimal(weight) * own + Decimal(row % 3 - 1) / 10**4 for row, own in enumerate(y)
        ]
        columns |= {f"x{2 * at}": np.array(x, float), f"x{2 * at + 1}": np.array(y, float)}
        line = Line(2 * at, 2 * at + 1, 1.0, float(weight), float(bound), at % 2 == 0)
        trees.append(Tree([line.stated(float(max(map(abs, x))), float(max(y))), Leaf(), Leaf()]))
        points += [2**at * (a + Decimal(weight) * b < Decimal(bound)) for a, b in zip(x, y, strict=True)]
    card = random_scorecard(0, 5, numeric_schema(10), classes=None)
    worth = tuple(np.array([2**at, 0]) for at in range(5))
    return replace(card, trees=tuple(trees), leaf_values=worth, base=0), columns, points


@on_every_target
def test_a_row_on_a_printed_line_goes_where_decimal_arithmetic_sends_it(target, reach):
    card, columns, points = on_printed_lines()
    with running(export(target, Outputs(card)), server_for(target, reach)) as runner:
        answers = runner.predict(sample_of(card, columns))
    assert answers["points"].tolist() == answers.get("points in a batch", points).tolist() == points.tolist()


@pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
@on_every_target
def test_ascii_case_and_outer_spaces_are_read_as_python_reads_them(target, reach):
    model = leaf_for_each_level(
        Feature("x", ("rent", "Own Home", "École", "a", "A", "c++ "), missing_texts=("n.k",))
    )
    leaf_of = {
        "Rent": 1,
        "  RENT ": 1,
        "own home ": 2,
        " ÉCOLE": 3,
        "a": 4,
        "A": 5,
        "C++": 6,
        " N.K": 0,
        "  ": 0,
    }
    leaf_of |= dict.fromkeys(["a ", "ren t", "ecole", "nxk", "cc", "rent\nx"], 7)
    rows = {"x": list(leaf_of)}
    with running(export(target, Outputs(model)), server_for(target, reach)) as runner:
        found = runner.predict(sample_of(model, rows))["leaf"].tolist()
    assert found == model.apply(rows).tolist() == list(leaf_of.values())


@on_every_target
def test_an_empty_batch_gives_empty_answers(target, reach):
    model, trial = prepared("reason codes", None)
    outputs = Outputs(model, True, 2)
    with running(export(target, outputs), server_for(target, reach)) as runner:
        answers = runner.predict(trial.sample[:0])
    assert {name: len(answers[name]) for name in outputs.names} == dict.fromkeys(outputs.names, 0)
