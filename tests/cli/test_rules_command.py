import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from bitao.explanation.wording.parsing import parse_rule
from bitao.intervals import rate_interval
from bitao.model.schema import Feature, Schema
from support.cli import bitao
from support.loans import loans_model
from support.trees import MIXED, decoded, meets, random_encoded, random_model, random_scorecard


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("classes", [("bad", "good"), ("a", "b", "c"), None])
def test_rules_say_the_same_in_every_format(classes):
    model = random_model(1, 12, classes=classes)
    model.save("m.json")
    rules = model.rules()
    shown = {
        form: bitao("rules", "m.json", "--format", form, "--raw").out
        for form in ("text", "markdown", "csv", "json")
    }
    records, table = (
        json.loads(shown["json"])["rules"],
        pd.read_csv(io.StringIO(shown["csv"]), dtype=str),
    )
    assert [record["text"] for record in records] == table["rule"].tolist() == [rule.text for rule in rules]
    for rule, record in zip(rules, records, strict=True):
        for words in rules.wording.conditions_to(model.tree, rule.node):
            assert words in shown["text"]
            assert words in shown["markdown"]
        if classes and rule.rows:
            interval = rate_interval(rule.class_rows[rule.rate_class], rule.rows)
            assert (record["rate_low"], float(table["rate_high"][rule.leaf])) == (interval.low, interval.high)
            for form in ("text", "markdown"):
                assert (
                    f"{rules.evidence.rate_text(interval.low)} to {rules.evidence.rate_text(interval.high)}"
                    in shown[form]
                )
            fitted = rules.evidence.rate_text(rule.probabilities[rule.rate_class])
            assert f"; fitted {fitted})" in shown["text"]
            assert f"| {fitted} |\n" in shown["markdown"]


def test_names_stay_text_in_markdown(tmp_path):
    schema = Schema((Feature("a|b `` <script>"), Feature("[x](y)")))
    random_model(0, 3, schema, classes=("*a*", "<b>|")).save("m.json")
    assert bitao("rules", "m.json", "-o", "r.md").code == 0
    page = MarkdownIt().enable("table").render((tmp_path / "r.md").read_text())
    assert page.count("<td") == 4 * 5
    assert "a|b `` &lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<b>", "<em>", "<a "))


def test_a_scorecards_table_adds_up_to_its_points():
    card = random_scorecard(2)
    card.save("m.json")
    encoded, totals = random_encoded(np.random.default_rng(0), MIXED, 200), np.zeros(200, int)
    for line in pd.read_csv(
        io.StringIO(bitao("rules", "m.json", "--format", "csv", "--raw").out)
    ).itertuples():
        totals += line.points * np.all([meets(one, encoded) for one in parse_rule(line.rule, MIXED)], axis=0)
    assert (totals == card.points(decoded(MIXED, encoded))).all()
    assert json.loads(bitao("rules", "m.json", "--format", "json").out)["start"] == card.rules().start
    for form in ("text", "tree", "card", "markdown"):
        shown = " ".join(bitao("rules", "m.json", "--format", form).out.split())  # A long bin is wrapped.
        assert all(line.words in shown for line in card.rules())


@pytest.mark.parametrize(
    "labels",
    [
        "feature,label,unit\nage,Age of the applicant,years\n",
        "\ufeffColumn;Name;Units;Notes\r\n"
        " AGE ;Age of the applicant;years;from the form\r\npostcode;Postcode;;\r\n",
    ],
)
def test_labels_give_names_in_words_and_units(labels):
    loans_model().save("m.json")
    Path("labels.csv").write_text(labels, encoding="utf-8", newline="")
    done = bitao("rules", "m.json", "--format", "card", "--labels", "labels.csv")
    assert "3. Age of the applicant > 25.5 years?" in done.out
    assert ("no column 'postcode'" in done.err) == ("postcode" in labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("feature,lable\nage,Age\n", "Did you mean 'label'"),
        ("feature,label\nincom,Pay\n", "--labels: the model has no column 'incom'. Did you mean 'income'"),
        ("feature,label\nage,Age\nAge,Years\n", "Row 2 of labels.csv words the feature 'Age' a second time"),
        ("feature,label\nage,\n", "no label and no unit"),
    ],
)
def test_a_labels_file_that_cannot_be_meant_is_refused(labels, message):
    loans_model().save("m.json")
    Path("labels.csv").write_text(labels)
    done = bitao("rules", "m.json", "--labels", "labels.csv")
    assert (done.code, done.out) == (1, "")
    assert message in done.err
