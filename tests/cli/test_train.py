"""`bitao train`, `bitao path` and `bitao demo`."""

import json
import shlex

import numpy as np
import polars as pl
import pytest

from bitao import BivariateTreeClassifier, load
from bitao.explanation.effects import violations
from support.cli import bitao

QUICK = "--max-leaves 5 --alpha 0 --algorithm cart --no-denoise --no-baselines --jobs 1"


@pytest.fixture(autouse=True)
def loans(demo_loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.read_csv(demo_loans)
    frame.write_csv("loans.csv")
    return frame


def train(flags="", data="loans.csv", target="status"):
    return bitao("train", data, "--target", target, "-o", "m.json", *shlex.split(f"{QUICK} {flags}"))


def trained(*arguments, **named):
    run = train(*arguments, **named)
    assert run.code == 0, run.err
    return load("m.json"), " ".join(run.out.split()), run.err


def test_the_saved_tree_is_the_estimators_on_all_rows(loans):
    model, out, _ = trained("--baselines")
    estimator = BivariateTreeClassifier(
        max_leaves=5, alpha=0, algorithm="cart", denoise=False, random_state=0
    )
    estimator.fit(loans.drop("id", "status"), loans["status"])
    assert model.fingerprint == estimator.model_.fingerprint
    for said in (
        "1,200 rows, 8 features",
        "classification of status",
        "Levels job and home",
        "id (an identifier)",
    ):
        assert said in out
    for said in (
        "fitted on all 1,200 rows",
        "5 trees of 5 leaves",
        "scored on all 1,200 rows",
        "bitao minus",
    ):
        assert said in out
    assert model.provenance["skipped"] == {"id": "an identifier"}
    labels = [score.label for score in model.history.scores]
    assert labels[2:] == ["logistic regression", "gradient boosting"]
    assert labels[1].startswith("CART")
    assert all(
        score.measures["auc"].value > 0.55 and score.label in f"held out {out}"
        for score in model.history.scores
    )


def test_the_score_is_honest_on_noise(loans):
    loans.with_columns(status=np.random.default_rng(0).integers(0, 2, len(loans))).write_csv("noise.csv")
    model, _, _ = trained("--max-leaves 200", "noise.csv")
    assert (model.predict(loans) == pl.read_csv("noise.csv")["status"].to_numpy()).mean() > 0.75
    assert all(score["measures"]["accuracy"]["low"] < 0.52 for score in model.provenance["scores"])


def test_which_rows_are_fitted_and_scored(loans):
    model, out, _ = trained("--no-refit --holdout 0.25")
    assert model.statistics.rows[0] == 900
    assert "fitted on 900 of the 1,200 rows" in out
    assert "scores" not in trained("--holdout 0")[0].provenance

    loans[:800].write_csv("early.csv")
    loans[800:].write_parquet("late.parquet")
    model, out, _ = trained("--test late.parquet", "early.csv")
    accuracy = (model.predict(loans[800:]) == loans["status"][800:].to_numpy()).mean()
    assert model.provenance["scores"][0]["measures"]["accuracy"]["value"] == pytest.approx(accuracy)
    assert "400 rows, not trained on" in out
    model, _, err = trained("--test late.parquet")
    assert "400 of the test file's 400 rows are in the training file" in err
    assert model.provenance["scores"][0]["trained_on"] == "yes"


def test_group_time_and_weight(loans):
    row = pl.int_range(len(loans))
    loans.with_columns(client=row // 3, month=pl.date(2024, 1 + row // 100, 1), w=1 + row % 2).write_csv(
        "t.csv"
    )
    model, out, _ = trained("--group client --time month --weight w --alpha auto", "t.csv")
    assert model.provenance["skipped"].keys() == {"id", "client", "month", "w"}
    assert "from later times and other groups" in out
    assert "weighted rows, not trained on" in out


def test_a_validators_tree():
    flags = "--event BAD --min-sensitivity 0.8 --decreasing Income,seniority --increasing amount"
    model, out, _ = trained(f"{flags} --pair amount,price --unpaired age")
    assert model.monotonic_cst == {"income": -1, "amount": 1, "seniority": -1}
    assert not violations(model)
    pairs = {frozenset(model.feature_names[f] for f in node.features) for node in model.tree.nodes}
    assert {pair for pair in pairs if len(pair) == 2} == {frozenset({"amount", "price"})}
    assert model.provenance["training"]["cutoff"]["sensitivity"] >= 0.8
    assert "Cut-off predicts bad at a probability of" in out
    assert out.lower().count("sensitivity") == 1
    assert "out of fold, sensitivity" in trained("--event bad --cutoff 0.2 --holdout 0")[1]


def test_column_flags_reach_the_model():
    flags = (
        "--drop debt --missing age=19,20 --categorical seniority --ordinal 'home=other,rent,parents,owner'"
    )
    model, _, _ = trained(f"{flags} --class-weight bad=3 --loss zero_one --init univariate --seed 7")
    features = {feature.name: feature for feature in model.schema}
    assert "debt" not in features
    assert features["age"].missing_numbers == (19, 20)
    assert features["seniority"].levels is not None
    # A model lists the levels only of a column that it uses, so the order is read from its arguments.
    assert features["home"].ordered
    assert model.history.arguments["ordinal_features"] == {"home": ["other", "rent", "parents", "owner"]}
    assert model.provenance["arguments"]["class_weight"] == {"bad": 3}


def test_regression_and_many_classes(loans):
    model, out, _ = trained("--loss absolute --increasing price", target="amount")
    assert not model.is_classifier
    assert "regression of amount" in out
    row = pl.int_range(len(loans))
    loans.with_columns(job=pl.when(row == 1199).then(pl.lit("new")).otherwise("job"), at=row).write_csv(
        "t.csv"
    )
    model, _, err = trained("--time at --baselines", "t.csv", "job")
    assert "'new' in one row only" in err
    assert [score["classes"] for score in model.provenance["scores"]] == [model.classes] * 4


@pytest.mark.slow
def test_scorecards_rates_and_times_are_trained_scored_and_evaluated(loans):
    rng, loans = np.random.default_rng(0), loans[:600]
    years, hazard = rng.uniform(0.1, 2, len(loans)), np.where(loans["age"] < 35, 0.8, 0.2)
    wait = rng.exponential(1 / hazard)
    outcomes = {"claims": rng.poisson(hazard * years), "years": years, "futime": np.minimum(wait, years)}
    table = loans.select("age", "job", "income").with_columns(
        **outcomes, fate=np.where(wait < years, "died", "left")
    )
    for target, flags, said in (
        ("claims", "--exposure years --drop futime,fate", "Poisson regression Deviance explained"),
        (
            "fate",
            "--duration futime --event died --horizon 1 --drop claims,years",
            "proportional hazards C-index",
        ),
    ):
        table.write_csv("t.csv")
        assert said in trained(f"{flags} --baselines", "t.csv", target)[1]
        score = load("m.json").history.scores[0]
        assert not any("No useful" in finding for finding in score.findings)
        again = json.loads(bitao("evaluate", "m.json", "t.csv", "--format", "json").out)
        assert again["trained_on"] == "yes"
        assert again["measures"][score.headline]["value"] == pytest.approx(
            score.measures[score.headline].value, abs=0.1
        )
        assert "not trained on" not in trained(f"{flags} --test t.csv", "t.csv", target)[1]
    assert (
        "looks like a count. For that, pass --loss poisson"
        in trained("--drop futime,fate --holdout 0", "t.csv", "claims")[2]
    )
    assert "Pass --duration futime" in trained("--drop claims,years --holdout 0", "t.csv", "fate")[2]
    notes = trained("--time futime --holdout 0", "t.csv", "fate")[2]
    assert "'futime', which looks like a follow-up time" in notes

    run = bitao(
        *shlex.split(
            "train loans.csv --target status --event bad --scorecard --max-tests 2 --no-baselines -o m.json"
        )
    )
    assert "5 scorecards of" in run.out
    assert "Bands of points" in bitao("evaluate", "m.json", "loans.csv").out


def test_warnings(loans):
    loans.with_columns(written_off=pl.col("status") == "bad").write_csv("t.csv")
    assert "'written_off' alone predicts 'status' almost perfectly" in trained("", "t.csv")[2]
    assert "written_off" in load("m.json").history.scores[0].findings[-1]
    _, out, err = trained("--max-leaves 1")
    assert err.count("Every leaf predicts the same class") == 1
    assert "No useful rule was found" in out
    assert trained("--group job")[2].count("--group has only 4 groups") == 1
    loans.filter(pl.int_range(pl.len()).over("status") < 3).write_csv("t.csv")
    assert "no score on held-out rows" in trained("", "t.csv")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target statu", "Did you mean 'status'"),
        ("--drop incom", "for --drop. Did you mean 'income'"),
        ("--drop status", "is the target"),
        ("--cutoff 0.2", "Pass --event 'bad' or --event 'good'"),
        ("--increasing age", "Pass --event"),
        ("--event bda", "not a class of 'status'"),
        ("--event bad --cutoff 20", "--cutoff"),
        ("--event bad --increasing job", "'job' is a text column"),
        ("--event bad --increasing id", "not a feature (an identifier)"),
        ("--event bad --increasing agee", "Did you mean 'age'"),
        ("--event bad --increasing age --decreasing AGE", "both --increasing and --decreasing"),
        ("--pair amount", "two columns"),
        ("--pair amount,age --unpaired age", "both in a pair and unpaired"),
        ("--missing income", "income=-999"),
        ("--ordinal home=rent,owner", "not in its order"),
        ("--class-weight heavy", "bad=5"),
        ("--alpha lots", "--alpha is auto or a number"),
        ("--alpha -1", "--alpha must be"),
        ("--init random", "--init is bivariate"),
        ("--target amount --event bad", "--event does not apply"),
        ("--softmax-weights", "--softmax-weights does not apply"),
        ("--test absent.csv", "no file absent.csv"),
        ("-o loans.csv", "this command reads it"),
        ("-o absent/m.json", "does not exist"),
    ],
)
def test_a_mistake_names_its_cause_and_writes_nothing(flags, message, tmp_path):
    run = train(flags)
    assert (run.code, run.err.count("\n")) == (1, 1)
    assert message in run.err
    assert [path.name for path in tmp_path.iterdir()] == ["loans.csv"]


def test_a_size_is_picked_from_the_path():
    command = shlex.split("path loans.csv --target status --max-leaves 6 --cv 2 --algorithm cart")
    steps = json.loads(bitao(*command, "--format", "json", "--leaves", 4, "-o", "m.json").out)
    assert load("m.json").n_leaves == max(step["leaves"] for step in steps if step["leaves"] <= 4)
    (preferred,) = (line for line in bitao(*command, "-o", "m.json").out.splitlines() if "preferred" in line)
    assert [step["leaves"] for step in steps if step["chosen"]] == [int(preferred.split()[0])]
    assert load("m.json").n_leaves == int(preferred.split()[0])


def test_the_loans_of_the_manual_never_replace_a_users(tmp_path):
    assert "already another loans.csv" in bitao("demo", "--data-only").err
    for _ in range(2):
        assert bitao("demo", "--data-only", "-o", "new").code == 0
    made = pl.read_csv("new/loans.csv")
    assert 0.11 < (made["status"] == "bad").mean() < 0.13
    assert made["income"].has_nulls()


@pytest.mark.slow
def test_the_demo_goes_the_whole_way(tmp_path):
    run = bitao("demo", "-o", "tour")
    assert run.code == 0, run.err
    assert {path.suffix for path in (tmp_path / "tour").iterdir()} >= {
        ".json",
        ".onnx",
        ".c",
        ".sql",
        ".html",
    }
    assert "Passed" in run.out
    model = load("tour/cancer.json")
    assert f"Leaf {model.n_leaves - 1}" in run.out
    assert "diagnosis = malignant" in run.out.partition(":explain")[2]


def test_a_survival_model_names_its_event_and_not_only_its_column(loans):
    alive = pl.when(pl.col("status") == "bad").then(pl.lit("no")).otherwise(pl.lit("yes"))
    loans.select("debt", days="age", alive=alive).write_csv("t.csv")
    assert "To choose, pass --event" in trained("--duration days --holdout 0", "t.csv", "alive")[1]
    out = trained("--duration days --event no --holdout 0", "t.csv", "alive")[1]
    assert "time to an event in alive" in out
    assert "pass --event" not in out
    out = bitao("evaluate", "m.json", "t.csv").out
    assert out.count("alive") == out.count("alive = no") > 2
