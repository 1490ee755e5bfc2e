"""An explanation is the path that the row took, with the row's own values."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bitao import DataError
from bitao.explanation.narrator import Narrator
from bitao.explanation.reasons import reason_table
from bitao.explanation.results import read_row
from bitao.model.splits import Case, Cases, Leaf, LevelSet, Line
from bitao.model.tree import Tree
from bitao.runtime.counterfactuals.goal import Goal
from bitao.runtime.explainer import Explainer
from support.served import LOANS, ROW
from support.trees import MIXED, decoded, model_of, random_encoded, random_model

PRINTED = """\
status = bad (probability of bad 80.0%)
Leaf 2, in training [95% interval]: 122 of 144 with status = bad, 85% [78% to 90%]
Rule: debt >= 25.5 + 0.5*income and job != fixed

Path
  1. debt >= 25.5 + 0.5*income  (debt = 90, income = 100; limit for debt 75.5; margin 14.5)
  2. job != fixed  (job = freelance)

Reasons for bad
  1. debt relative to income (debt >= 25.5 + 0.5*income)
  2. job != fixed

What would change it
  - debt from 90 to 75: status = good (probability of bad 10.0%), leaf 0
  - income from 100 to 130: status = good (probability of bad 10.0%), leaf 0
  - job from freelance to fixed: status = good (probability of bad 25.0%), leaf 1"""


@pytest.mark.parametrize("event", [0, 1])
def test_a_refusal_has_its_grounds_whichever_class_is_the_event(event):
    model = replace(LOANS, target=replace(LOANS.target, event=event))
    refusal = model.explain(ROW, reasons=2)
    grounds, others = (refusal.support, refusal.reasons) if event else (refusal.reasons, refusal.support)
    assert (refusal.prediction, len(grounds), others) == ("bad", 2, ())
    assert "job != fixed" in " ".join(grounds)
    assert ("In favour of bad\n  1. " in str(refusal)) == bool(event)
    assert model.explain(ROW).support == ()


def test_the_printed_form():
    assert str(LOANS.explain(ROW, reasons=2)) == PRINTED


def test_each_step_has_the_rows_values_and_margin():
    first, second = LOANS.explain(ROW).conditions
    assert (first.node, first.values, first.total, first.margin) == (0, {"debt": 90, "income": 100}, 40, 14.5)
    assert (second.values, second.decided_by, second.margin) == ({"job": "freelance"}, "value", None)


def test_gaps_unseen_levels_and_far_values_are_pointed_out():
    explanation = LOANS.explain({"income": -999, "debt": 500, "job": "pilot"})
    assert [step.decided_by for step in explanation.conditions] == ["missing", "unseen"]
    assert explanation.conditions[1].values == {"job": "pilot"}
    assert explanation.notes == (
        "debt = 500 lies outside the training range, 0 to 100.",
        "income is missing, which it never was in training.",
        "job = pilot was never seen in training.",
    )


def test_an_odd_value_off_the_path_is_noted_but_a_gap_there_is_not():
    low_debt = ROW | {"debt": 0}
    assert LOANS.explain(low_debt | {"job": "pilot"}).notes[0] == "job = pilot was never seen in training."
    assert LOANS.explain(low_debt | {"job": None}).notes == ()


def test_labels_and_units_are_used_in_all_that_people_read():
    labels = {"debt": ("Amount owed", "EUR"), "income": ("Pay", "EUR"), "job": "Work", "status": "Outcome"}
    explanation = LOANS.explain(ROW | {"debt": 500}, reasons=2, labels=labels)
    assert not any(name in str(explanation) for name in labels)
    assert "Amount owed from 500 to 75 EUR: Outcome = good" in str(explanation)
    assert explanation.conditions[0].text == LOANS.explain(ROW).conditions[0].text


def test_a_condition_is_worded_so_that_it_is_true_of_the_row():
    gap, unseen = LOANS.explain(ROW | {"income": None, "job": "pilot"}).conditions
    assert (gap.words, unseen.words) == ("debt >= 25.5 + 0.5*income or missing", "job != fixed or unseen")
    ratio = Tree([Line(1, 0, 1.0, -0.5, 0.0), Leaf(), Leaf()])
    model = model_of(LOANS.schema, ratio, encoded=np.array([[10.0, 1, 0, 30], [20, 19, 1, 40]]))
    [step], [negative] = (model.explain(ROW | {"income": income}).conditions for income in (100, -100))
    assert (
        str(step) == "debt / income >= 0.5  (debt = 90, income = 100 give 0.9; limit for debt 50; margin 40)"
    )
    assert negative.words == "debt / income >= 0.5, read as debt - 0.5*income >= 0"


def test_a_row_without_any_tested_value_is_told_so_first():
    explanation = LOANS.explain({"income": None, "debt": None, "job": None, "age": 30})
    assert str(explanation).startswith("Every value on this row's path is missing")
    assert str(explanation).count(explanation.warning) == 1
    assert explanation.notes[0] == explanation.warning
    assert LOANS.explain(ROW | {"income": None, "debt": None}).warning is None


def test_a_step_with_cases_names_the_rows_own():
    by_job = (Case(LevelSet(2, (0,)), Line(3, threshold=45)), Case(None, Line(3, threshold=30)))
    model = model_of(LOANS.schema, Tree([Cases(by_job), Leaf(), Leaf()]))
    steps = [
        model.explain(ROW | {"job": job, "age": 40}).conditions[0] for job in ("fixed", "freelance", "x")
    ]
    assert [step.margin for step in steps] == [5, 10, None]
    assert steps[0].detail == "job = fixed, age = 40; in this case age < 45; margin 5"
    assert steps[2].decided_by == "unseen"


def test_a_row_on_the_printed_line_has_no_margin():
    model = model_of(LOANS.schema, Tree([Line(1, 0, 1.0, -0.1, 0.0).stated(100, 100), Leaf(), Leaf()]))
    [step] = model.explain(ROW | {"debt": 0.3, "income": 3}).conditions
    assert (">=" in step.text, step.total, step.margin) == (True, 0, 0)


def test_a_row_may_come_in_any_form():
    frame = pd.DataFrame([ROW])
    values = [ROW[name] for name in LOANS.feature_names]
    forms = [
        frame,
        frame.iloc[0],
        pl.DataFrame([ROW]),
        [ROW],
        values,
        [values],
        np.array(values, dtype=object),
        pd.Series(values),
        {name: [value] for name, value in ROW.items()},
        {name: ROW[name] for name in LOANS.used_features},
    ]
    for form in forms:
        assert LOANS.explain(form) == LOANS.explain(ROW)
    with pytest.raises(DataError, match="one row, and this table has 2"):
        LOANS.explain([ROW, ROW])


@pytest.mark.parametrize("classes", [("bad", "good"), (False, True), None])
@pytest.mark.parametrize("n_decisions", [0, 40])
def test_explanations_agree_with_the_predictor_and_the_rules(classes, n_decisions):
    model = random_model(3, n_decisions, classes=classes, cases=0.3)
    frame = pd.DataFrame(decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 60, gaps=0.2)))
    expected = zip(model.apply(frame), model.predict(frame), model.reasons(frame, 3), strict=True)
    explainer = Explainer(Narrator(model), Goal(0), reason_table(model, 3))
    for row, (leaf, prediction, reasons) in zip(frame.to_dict("records"), expected, strict=True):
        explanation = explainer(read_row(model, row))
        assert (explanation.leaf, explanation.prediction) == (leaf, prediction)
        assert (explanation.rule, list(explanation.reasons)) == (model.rules()[leaf].text, reasons)
        assert json.loads(json.dumps(explanation.to_dict(), allow_nan=False)) == explanation.to_dict()
