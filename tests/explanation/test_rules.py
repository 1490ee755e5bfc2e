"""What people read: rules, the tree, the card and the table of points."""

import re
from dataclasses import replace

import numpy as np
import pytest

from bitao.errors import BitaoError, BitaoWarning
from bitao.explanation.wording.parsing import parse_rule
from bitao.explanation.wording.people import Wording
from bitao.explanation.wording.typed_splits import parse_split
from bitao.formatting import level_text, name_text, number_text, rounded_text
from bitao.model.conditions import without_stand_in
from bitao.model.links import LeafLink
from bitao.model.splits import Leaf
from bitao.model.target import Predictions
from bitao.model.tree import Tree
from support.loans import loans_model
from support.trees import MIXED, decoded, meets, model_of, random_encoded, random_model, random_scorecard

MODEL = loans_model()
LABELS = {
    "debt": ("Debt", "EUR"),
    "income": ("Monthly income", "EUR"),
    "age": ("Age", "years"),
    "status": "Loan",
}


def test_rules_read_as_text_and_programs_keep_their_grammar():
    assert str(MODEL.rules()).split("\n\n")[3] == (
        "Leaf 3: status = bad  (90 of 100, 90% [83% to 94%]; fitted 90%)\n"
        "   if debt >= 1250.5 + 0.42*income or missing\n"
        "  and job != fixed\n"
        "  and age <= 25.5"
    )
    assert MODEL.rules()[1].text == "(debt - 0.42*income >= 1250.5 or missing) and job = fixed"


def test_the_tree_has_each_test_once_and_says_once_where_gaps_go():
    drawn, notes = MODEL.rules().format("tree", labels=LABELS).split("\n\n")
    assert drawn.splitlines() == [
        "Debt < 1250.5 + 0.42*Monthly income",
        "├─ yes: Loan = good  (5 of 100, 5%)  leaf 0",
        "└─ no or missing: job = fixed",
        "   ├─ yes: Loan = good  (20 of 100, 20%)  leaf 1",
        "   └─ no: Age > 25.5 years",
        "      ├─ yes: Loan = good  (40 of 100, 40%)  leaf 2",
        "      └─ no: Loan = bad  (90 of 100, 90%)  leaf 3",
    ]
    # The last test's sides are level, so "the side that more rows took" would not say.
    assert " ".join(notes.split()).endswith(
        "more training rows took; but it counts as meeting Age > 25.5 years."
    )


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("debt - 0.48*income < 0", "debt / income < 0.48"),
        ("-debt + 0.48*income < 0", "debt / income > 0.48"),
        ("income - 2*debt >= 0", "income >= 2*debt"),  # Debt can be zero.
        ("debt - 120*age < -733.5", "debt < 120*age - 733.5"),
        ("income - debt >= 25", "income - debt >= 25"),
        ("income + 0.93*debt < 59", "income + 0.93*debt < 59"),
        ("-30 <= -age < -20", "20 < age <= 30"),
        ("age < 30 or missing", "age < 30"),
    ],
)
def test_each_feature_is_on_its_natural_side(typed, said):
    assert Wording(MODEL).condition(*parse_rule(typed, MIXED)) == said


@pytest.mark.parametrize("seed", range(8))
def test_following_the_card_gives_the_models_answer(seed):
    model = random_model(seed, 12, cases=0.3, classes=None)
    card = model.rules().format("card")
    questions = re.findall(r"^ *\d+\. (.*)\?\n +yes +(.*)\n +no +(.*)$", card, re.M)
    yes_at = re.search(r"answer (?:yes at (.*), and no at any other|no)\.", " ".join(card.split()))[1] or ""
    encoded = random_encoded(np.random.default_rng(seed), MIXED, 60)
    for row, leaf in zip(encoded, model.tree.apply(encoded), strict=True):
        then = "go to 1"
        while then.startswith("go to"):
            question, yes, no = questions[int(number := then.split()[-1]) - 1]
            conditions = parse_rule(question, MIXED)
            values = [
                None if row[f] == -1 and MIXED[f].levels else row[f]
                for one in conditions
                for f in without_stand_in(one)
            ]
            is_unknown = not question.endswith("is missing") and any(x is None or np.isnan(x) for x in values)
            then = (
                yes
                if (
                    number in yes_at.split(", ")
                    if is_unknown
                    else all(meets(one, row[None])[0] for one in conditions)
                )
                else no
            )
        assert then.startswith(f"STOP: target = {model.rules().evidence.prediction_text(leaf)} ")


def chain_of(*typed):
    """A tree of these conditions, in whose training rows only debt was ever missing."""
    encoded = random_encoded(np.random.default_rng(0), MIXED, 500, gaps=0)
    encoded[:50, MIXED.index("debt")] = np.nan
    nodes = [node for text in typed for node in (parse_split(text, MIXED), Leaf())]
    return model_of(MIXED, Tree([*nodes, Leaf()]), encoded=encoded)


def questions_and_notes(model):
    card = model.rules().format("card")
    return re.findall(r"^ *\d+\. (.*)\?$", card, re.M), " ".join(card.split())


def test_stand_ins_of_columns_that_training_had_are_in_one_note():
    model = chain_of(
        "income + debt < 1 [missing income = 5] or missing",
        "income + 2*debt < 2 [missing income = 5, debt = 7]",
        "income + age < 3 [missing income = 6, age = 40]",
        "income + 3*debt < 4 [missing income = 8, debt = 9]",
        "job = fixed and age < 5 [missing job = fixed, age = 40]",
    )
    questions, text = questions_and_notes(model)
    assert questions == [
        "income + debt < 1",
        "income + 2*debt < 2 [missing debt = 7]",
        "income + age < 3",
        "income + 3*debt < 4 [missing debt = 9]",
        "job = fixed and age < 5",
    ]
    note = (
        "it counts as this value: income = 5 (6 with age); job = fixed; age = 40. "
        "Exception: income + 3*debt < 4 [missing income = 8]."
    )
    assert text.endswith(note)
    assert all(" ".join(model.rules().format(form).split()).endswith(note) for form in ("text", "tree"))


def test_a_rule_on_one_line_brackets_each_or():
    model = chain_of("job = fixed and age < 5", "income + debt < 1 [missing income = 5] or missing")
    rule = "(job in {freelance, part time} or age >= 5) and (income + debt < 1 or debt is missing)"
    row = dict.fromkeys(MIXED.names) | {"job": "freelance", "age": 9, "income": -9, "debt": 0}
    assert f"Rule: {rule}" in " ".join(str(model.explain(row)).split())
    assert f"`{rule}`" in model.rules().format("markdown")


@pytest.mark.parametrize(
    "second", ["income + age < 3 [missing income = 6, age = 40]", "income + age < 9 [missing age = 40]"]
)
def test_stand_ins_that_a_note_would_misstate_stay_in_their_conditions(second):
    model = chain_of("income + age < 3 [missing income = 5, age = 40]", second)
    questions, text = questions_and_notes(model)
    assert questions[0] == "income + age < 3 [missing income = 5]"
    assert text.endswith("it counts as this value: age = 40.")


@pytest.mark.parametrize(
    ("typed", "other_side"),
    [
        ("job = fixed and age < 30", "job in {freelance, part time} or age >= 30"),
        (
            "stage = I or income < 900, with neither missing",
            "stage in {II, III, IV} and income >= 900, or missing",
        ),
    ],
)
def test_a_case_that_needs_no_test_reads_as_and_or_or(typed, other_side):
    test, wording = parse_split(typed, MIXED), Wording(MODEL)
    assert [wording.condition(test.side(left, MIXED)) for left in (True, False)] == [typed, other_side]


def test_a_ratio_that_is_typed_prints_back_and_is_exact_on_its_line():
    test = parse_split("loan amount/income < 0.8", MIXED, MODEL.statistics.columns)
    assert Wording(MODEL).question(test) == "loan amount / income < 0.8"
    rows = np.zeros((9000, 6))
    rows[:, 0], rows[:, 5] = np.arange(1, 9001), np.arange(1, 9001) * 8 / 10
    assert not test.goes_left(rows).any()


@pytest.mark.parametrize("seed", range(8))
def test_the_printed_points_add_up_to_the_total(seed):
    card = random_scorecard(seed, seed)
    encoded, table = random_encoded(np.random.default_rng(seed), MIXED, 300, gaps=0.2), card.rules()
    totals, applying = np.full(300, table.start), np.zeros((seed, 300))
    for line in table:
        holds = np.all([meets(condition, encoded) for condition in parse_rule(line.text, MIXED)], axis=0)
        totals, applying[line.tree] = totals + line.points * holds, applying[line.tree] + holds
    assert (applying == 1).all()
    assert (totals == card.points(decoded(MIXED, encoded))).all()


def test_labels_that_cannot_be_meant_are_named():
    with pytest.raises(BitaoError, match="Did you mean 'income'"):
        MODEL.rules(labels={"incme": "Income"})
    with pytest.raises(BitaoError, match="two columns read as 'debt'"):
        MODEL.rules(labels={"income": "debt"})
    with pytest.warns(BitaoWarning, match="no column 'postcode'"):
        MODEL.rules(labels={"postcode": "Postcode"})
    with pytest.raises(BitaoError, match="text, tree, card"):
        MODEL.rules().format("cards")


def test_a_rate_is_raw_counts_and_a_leaf_without_rows_has_none():
    model = random_model(2, 120)
    assert any(rule.rows == 0 for rule in model.rules())
    for rule in model.rules():
        assert rule.rate == (rule.class_rows["bad"] / rule.rows if rule.rows else None)


def test_close_values_print_apart():
    model = replace(
        random_model(0, 1, classes=None), link=LeafLink(Predictions(np.array([1.00001, 1.00002])))
    )
    assert [model.rules().evidence.prediction_text(leaf) for leaf in (0, 1)] == ["1.00001", "1.00002"]


def test_numbers_and_names_print_so_that_they_read_back():
    assert list(map(number_text, (3.0, -0.0, 0.1 + 0.2, 1e-7))) == ["3", "0", "0.30000000000000004", "1e-07"]
    assert list(map(rounded_text, (123456.7, 0.000123456))) == ["123457", "0.0001235"]
    names = ("loan amount", "年収", "a-b", "a or b", "2x", "a\x1b[0m", "a\u202e")
    assert list(map(name_text, names)) == [
        "loan amount",
        "年収",
        '"a-b"',
        '"a or b"',
        '"2x"',
        '"a\\u001b[0m"',
        '"a\\u202e"',
    ]
    assert list(map(level_text, ("part-time", "1", "a, b", ">50K"))) == ["part-time", "1", '"a, b"', '">50K"']
