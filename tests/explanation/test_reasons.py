"""A reason is true of its row."""

from dataclasses import replace

import numpy as np
import pytest

from bitao.errors import BitaoError, BitaoWarning
from bitao.explanation.reasons import ReasonCode, reason_table
from bitao.model.links import LeafLink
from bitao.model.splits import Case, Cases, Leaf, LevelSet, Line
from bitao.model.target import Predictions
from bitao.model.tree import Tree
from support.loans import loans_model
from support.trees import (
    MIXED,
    decoded,
    model_of,
    numeric_schema,
    random_encoded,
    random_model,
)

MODEL = loans_model()
APPLICANT = {"debt": 5000, "income": 100, "job": "freelance", "age": 22}
CODES = {
    name: ReasonCode(str(index), "level", "missing", "high", "low") for index, name in enumerate(MIXED.names)
}


def test_reasons_are_the_steps_that_raised_the_risk_largest_first():
    # The mean risk along the path is 38.75%, 50%, 65% and 90%.
    assert [reason.rise for reason in reason_table(MODEL, 3).by_leaf[0][3]] == pytest.approx(
        [0.25, 0.15, 0.1125]
    )
    assert MODEL.reasons([APPLICANT, APPLICANT | {"age": 60}, APPLICANT | {"debt": 0}], 2) == [
        ["age <= 25.5", "job != fixed"],
        ["job != fixed", "debt relative to income (debt >= 1250.5 + 0.42*income)"],
        [],
    ]


def test_a_gap_that_decided_is_named():
    reasons = MODEL.reasons([APPLICANT | {"income": -999, "job": None}], 3)[0]
    assert reasons[1:] == ["job not supplied", "income not supplied"]


def test_of_a_pair_only_the_values_that_are_worse_than_typical_count():
    codes = {"income": ReasonCode("R1", "Income too low", "No income given"), "debt": "Debt too high"}
    rows = [APPLICANT, APPLICANT | {"income": 6000}, APPLICANT | {"income": None}]
    assert [reasons[2:] for reasons in MODEL.reasons(rows, 9, reason_codes=codes)] == [
        ["R1: Income too low", "Debt too high"],
        ["Debt too high"],
        ["R1: No income given"],
    ]


def with_risks(model, risks, cutoff=None):
    target, probabilities = (
        replace(model.target, cutoff=cutoff),
        np.column_stack([risks, 1 - np.array(risks)]),
    )
    return replace(
        model, target=target, link=LeafLink(Predictions(target.decide(probabilities), probabilities))
    )


@pytest.mark.parametrize("share", [0.03, 0.5, 0.97])
@pytest.mark.parametrize("threshold", [-1.5, 0.0, 2.5])
def test_a_flag_that_is_off_is_never_a_reason(share, threshold):
    rng = np.random.default_rng(0)
    encoded = np.column_stack([rng.normal(size=500), rng.random(500) < share])
    tree = Tree([Line(0, 1, 1.0, 2.0, threshold), Leaf(), Leaf()])
    model = with_risks(model_of(numeric_schema(2), tree, encoded=encoded), [0.1, 0.9])
    reasons = model.reasons(encoded, 2, reason_codes={"x0": "debt", "x1": "bankrupt"})
    assert [bool(own) for own in reasons] == (model.predict(encoded) == "bad").tolist()
    assert {row[1] for row, own in zip(encoded, reasons, strict=True) if "bankrupt" in own} == {1.0}


def test_one_text_is_not_used_for_both_too_high_and_too_low():
    encoded = np.arange(100.0)[:, None]
    tree = Tree([Line(0, threshold=30), Leaf(), Line(0, threshold=95), Leaf(), Leaf()])
    model = with_risks(model_of(numeric_schema(1), tree, encoded=encoded), [0.9, 0.1, 0.9])
    with pytest.warns(BitaoWarning, match="'x0' moves the risk both ways.*only where the value is too low"):
        assert model.reasons([[5], [99]], 1, reason_codes={"x0": "Too little"}) == [
            ["Too little"],
            ["x0 >= 95"],
        ]
    both = {"x0": ReasonCode("R", "", high_text="Too much", low_text="Too little")}
    assert model.reasons([[5], [99]], 1, reason_codes=both) == [["R: Too little"], ["R: Too much"]]


def random_models(seed):
    model = random_model(seed, 3 * seed, cases=0.3)
    cutoff = float(np.random.default_rng(seed).uniform(0, 0.6))
    return [with_risks(model, model.risks, cutoff)]


def worsens(model, row, feature, way):
    """Whether some test that the row meets has this feature, and is one that moving it `way` would keep."""
    for tree in model.trees:
        for node, left in tree.path_to(int(tree.leaf_nodes[tree.apply(row[None])[0]])):
            for parts in tree.nodes[node].side(left, MIXED).alternatives():
                for part in (part for part in parts if feature in part.features and hasattr(part, "weights")):
                    upwards = (part.weights[part.features.index(feature)] > 0) == (part.high == np.inf)
                    if upwards == (way == "high"):
                        return True
    return False


@pytest.mark.parametrize("seed", range(12))
def test_coded_reasons_name_a_feature_once_by_its_own_value_and_no_flagged_row_lacks_one(seed):
    encoded = random_encoded(np.random.default_rng(seed), MIXED, 150, gaps=0.15)
    for model in random_models(seed):
        rows, table = decoded(MIXED, encoded), reason_table(model, 20, CODES)
        flagged, coded = model.predict(rows) == "bad", model.reasons(rows, 20, reason_codes=CODES)
        for row, is_flagged, own, plain in zip(encoded, flagged, coded, model.reasons(rows, 20), strict=True):
            assert own == table.for_row(row, model.leaves_of(row.tolist()))
            assert (own and plain) or not is_flagged
            named = [text.split(": ") for text in own if text[0].isdigit() and ": " in text]
            assert len({code for code, _ in named}) == len(named)
            for code, way in named:
                assert (way == "missing") == np.isnan(row[int(code)])
                assert way not in ("high", "low") or worsens(model, row, int(code), way)


def test_a_split_by_cases_is_worded_as_the_rows_own_case():
    cases = (Case(LevelSet(2, (0,)), Line(3, threshold=30.0)), Case(None, Line(3, threshold=np.inf)))
    encoded = random_encoded(np.random.default_rng(0), MIXED, 99)
    model = with_risks(model_of(MIXED, Tree([Cases(cases), Leaf(), Leaf()]), encoded=encoded), [0.9, 0.1])
    rows = [{"job": "fixed", "age": 20}, {"job": "freelance", "age": 50}, {"job": "fixed", "age": 50}]
    assert model.reasons(rows, 1) == [["job = fixed and age < 30"], ["job in {freelance, part time}"], []]
    assert reason_table(model, 1).purpose == "bad"


def test_a_regression_trees_reasons_say_which_way_they_moved_it():
    model = random_model(0, 6, classes=None)
    texts = {
        text
        for own in model.reasons(decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 99)), 3)
        for text in own
    }
    assert texts
    assert all(text.endswith(", which raises the predicted target") for text in texts)
    assert reason_table(model, 1).purpose == "a higher target"


@pytest.mark.parametrize(
    ("classes", "count", "codes", "message"),
    [
        ((0, 1), 0, None, "from 1 to 20"),
        ((0, 1), 2, {"incom": "text"}, "Did you mean 'income'"),
        ((0, 1, 2), 2, None, "more than two classes"),
    ],
)
def test_reasons_that_cannot_be_given_are_refused(classes, count, codes, message):
    with pytest.raises(BitaoError, match=message):
        reason_table(random_model(0, classes=classes), count, codes)


def test_reasons_for_an_event_that_nobody_named_come_with_a_warning():
    guessed = replace(
        MODEL, target=replace(MODEL.target, event=1), provenance={"arguments": {"pos_label": None}}
    )
    with pytest.warns(BitaoWarning, match="made 'good' likelier.*pos_label"):
        guessed.reasons([APPLICANT], 1)
