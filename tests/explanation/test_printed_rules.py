"""The printed rule is the model: reading it back selects exactly the leaf's rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bitao.errors import BitaoError
from bitao.explanation.wording.parsing import parse_rule
from bitao.explanation.wording.typed_splits import parse_split
from bitao.model.conditions import Bounds, ByCase
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Kind
from bitao.model.tree import conditions_to
from support.trees import MIXED, meets, random_encoded, random_model

AWKWARD = Schema(
    (
        Feature("a"),
        Feature("b"),
        Feature("a - b"),
        Feature("if"),
        Feature("if only 2"),
        Feature("x or missing", ("in", "a, b", "{", "1e5", "and-more", "a or", "年収", "<=50K")),
        Feature('say "no"\n'),
        Feature("island is.land", ("in.side", "a in-law", "-1")),
        Feature("2*e"),
    )
)


def selects(text, schema, encoded):
    return np.all(
        [np.ones(len(encoded), bool), *(meets(c, encoded) for c in parse_rule(text, schema))], axis=0
    )


def rows_on_and_off_the_lines(model, rng):
    blocks = [random_encoded(rng, model.schema, 1500, gaps=0.2)]
    for node in model.tree.nodes:
        for towards in (-np.inf, None, np.inf) if node.kind == Kind.LINE else ():
            rows = random_encoded(rng, model.schema, 20)
            on_line = (node.threshold - (node.w2 * rows[:, node.feature2] if node.w2 else 0)) * node.w1
            rows[:, node.feature1] = on_line if towards is None else np.nextafter(on_line, towards)
            blocks.append(rows)
    return np.vstack(blocks)


def normalised(condition):
    """A case that no row meets may hold either infinity as its bound."""
    if not isinstance(condition, ByCase):
        return condition
    cases = [
        (when, None if isinstance(then, Bounds) and then.low == then.high else then)
        for when, then in condition.cases
    ]
    return condition.features, cases, condition.missing


def assert_rules_are_the_model(model, rng):
    encoded = rows_on_and_off_the_lines(model, rng)
    leaves = model.tree.apply(encoded)
    for rule in model.rules():
        assert (selects(rule.text, model.schema, encoded) == (leaves == rule.leaf)).all(), rule.text
        # What people read leaves unseen levels to a note, and is exact for all other rows.
        lines = model.rules().wording.conditions_to(model.tree, rule.node)
        if not any("never seen" in line for line in lines):
            met = np.all([selects(line, model.schema, encoded) for line in ["always", *lines]], axis=0)
            assert (met == (leaves == rule.leaf))[(encoded != -1).all(axis=1)].all(), lines
        conditions = conditions_to(model.tree, model.schema, rule.node)
        assert [read.text(model.schema) for read in parse_rule(rule.text, model.schema)] == list(
            rule.conditions
        )
        assert list(map(normalised, parse_rule(rule.text, model.schema))) == list(map(normalised, conditions))


# With few features, a path tests each many times, and its conditions merge.
@pytest.mark.parametrize("schema", [MIXED, AWKWARD, Schema(MIXED.features[1:4]), Schema(MIXED.features[1:3])])
def test_printed_rules_give_the_same_leaves_as_predict(schema):
    for seed in range(25):
        model = random_model(seed, seed, schema, lopsided=seed % 3 == 0, cases=0.4 * (seed % 2))
        assert_rules_are_the_model(model, np.random.default_rng(seed))


TEXTS = st.text(min_size=1, max_size=6) | st.lists(
    st.sampled_from(["a", "b", "if", "in", "or", "missing", " ", " - ", "-", "1", ".", "*", "(", "<", "e"]),
    min_size=1,
    max_size=4,
).map("".join)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    st.lists(TEXTS, min_size=4, max_size=4, unique=True), st.lists(TEXTS, min_size=3, max_size=3, unique=True)
)
def test_any_names_and_levels_read_back(names, levels):
    schema = Schema((*map(Feature, names[:3]), Feature(names[3], tuple(levels))))
    model = random_model(5, 12, schema)
    for rule in model.rules():
        assert parse_rule(rule.text, schema) == conditions_to(model.tree, schema, rule.node)


def sides(node):
    return {node.side(left, MIXED) for left in (True, False)}


def test_either_side_of_a_node_reads_back_as_the_same_division():
    model, encoded = random_model(1, 90, cases=0.4), random_encoded(np.random.default_rng(0), MIXED, 500)
    for node in (model.tree.nodes[index] for index in model.tree.decision_nodes):
        for left in (True, False):
            read = parse_split(node.side(left, MIXED).text(MIXED), MIXED)
            assert len(set(read.goes_left(encoded) == node.goes_left(encoded))) == 1
            assert sides(read) == sides(node)
            if node.kind in (Kind.LINE, Kind.MISSING):  # A set of levels may come back as its complement.
                assert read == node


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("debt-0.42*income<1250.5", "debt - 0.42*income < 1250.5"),
        ("  -0.42 * income + debt ≥ 1e3   or  missing ", "debt - 0.42*income >= 1000 or missing"),
        ("debt + -2*age < -.5", "debt - 2*age < -0.5"),
        ("loan amount < 0.8*income", "loan amount - 0.8*income < 0"),
        ("loan amount/income < 0.9", "loan amount - 0.9*income < 0"),
        ("debt < 165 + 280*age", "debt - 280*age < 165"),
        ("debt >= 2*age - 7", "debt - 2*age >= -7"),
        ("age >= 45 if freelance, else age >= 30", "age >= 45 if job = freelance, else age >= 30"),
        (
            "never if job = fixed, stage != I if job = freelance, else always or missing",
            "never if job = fixed, stage in {II, III, IV} if job = freelance, else always,"
            " or unseen or missing",
        ),
        ("age > 30", "-age < -30"),
        ("age <= 30", "-age >= -30"),
        ('"age" is not missing', "age is present"),
        ("job == FIXED", "job = fixed"),
        ("job in {Part Time,fixed}", "job in {fixed, part time}"),
    ],
)
def test_what_people_type_means_what_the_rules_print(typed, printed):
    assert [condition.text(MIXED) for condition in parse_rule(typed, MIXED)] == [printed]


def test_a_name_with_punctuation_needs_quotes_only_where_it_could_be_a_sum():
    assert parse_split("capital-gain < 5", Schema((Feature("capital-gain"),))).features == (0,)
    with pytest.raises(BitaoError, match='write "a-b" in double quotes'):
        parse_split("a-b < 5", Schema((Feature("a"), Feature("b"), Feature("a-b"))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a feature's name at the end"),
        ("incme < 5", "no feature 'incme'. Did you mean 'income'"),
        ("income", "expected '<' or '>=' at the end"),
        ("income = 5", "expected '<' or '>=' at '= 5'"),
        ("income < 1,250", "plain number"),
        ("income < 12%", "plain number"),
        ("income < 1.2.3", "plain number"),
        ("income < 5k", "plain number"),
        ("income < 1e999", "too large"),
        ("income < nan", "no feature 'nan'"),
        ("income < debt + age", "plain number"),
        ("age < 3 if job = fixed", "else"),
        ("age < 3 if job = fixed, else debt < 3", "one other feature"),
        ("age < 3 if job = fixed, else age >= 3", "face one way"),
        ("age < 3 if job = fixed, age < 4 if job = fixed, else never", "in two cases"),
        ("age < 3 if debt < 1, age < 4 if debt < 2, else never", "two cases, at one threshold"),
        ("income < 5 or income > 9", "each on one feature"),
        ("income < 5 and debt < 3 and age < 3", "one condition"),
        ("1 <= income < 5", "one threshold"),
        ("income + debt + age < 5", "at most two features"),
        ("income - income < 5", "twice"),
        ("income - 0*debt < 5", "weight is zero"),
        ("2*income - 3*debt < 5", "without a weight"),
        ("income + job < 5", "'job' holds text"),
        ("job < 5", "'job' holds text"),
        ("job = freelancer", "no level 'freelancer'. Did you mean 'freelance'"),
        ('job = "?"', "no level"),
        ("job in {fixed", "expected ',' or '}'"),
        ("job in (fixed)", "braces"),
        ("job is null", "'missing' or 'present'"),
        ('"job = fixed', "double quotes"),
        ("(age < 3", "expected '\\)'"),
    ],
)
def test_a_test_that_does_not_parse_names_the_cause(text, message):
    with pytest.raises(BitaoError, match=message):
        parse_split(text, MIXED)
