"""`bitao evaluate`, `refit`, `edit` and `stability`, as a user runs them."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor, ScorecardClassifier, load
from bitao.evaluation.evaluation import evaluate
from bitao.evaluation.results import Stability
from bitao.explanation.wording.stability import agreement_name
from bitao.trainer import refit
from support.cli import bitao


def table(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(50, 15, (600, 3)).round(1), columns=["income", "debt", "age"])
    rows["job"] = rng.choice(["fixed", "[bold]none"], 600)
    rows["loss"] = (rows.debt - rows.income + rng.normal(10 * seed, 12, 600)).round(2)
    rows["status"] = np.where(rows.loss > 5, "bad", "good")
    rows["grade"] = rows.loss.rank(method="first").astype(int) % 14 + (rows.loss > 0)
    return rows.assign(exposure=rng.uniform(1, 3, 600).round(2), customer=np.arange(600) // 3)


OLD, NEW, FEATURES = table(0), table(1), ["income", "debt", "age", "job"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, size = (
        tmp_path_factory.mktemp("upkeep"),
        {"max_leaves": 6, "alpha": 0, "random_state": 0, "denoise": False},
    )
    OLD.to_csv(folder / "old.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False, sep=";", decimal=",")
    for name, target, estimator in [
        ("status", "status", BivariateTreeClassifier(pos_label="bad", monotonic_cst={"income": -1}, **size)),
        ("unnamed", "status", BivariateTreeClassifier(**size)),
        ("grade", "grade", BivariateTreeClassifier(**size)),
        ("card", "status", ScorecardClassifier(pos_label="bad", max_tests=4, denoise=False, random_state=0)),
        ("loss", "loss", BivariateTreeRegressor(**size)),
    ]:
        estimator.fit(OLD[FEATURES], OLD[target], target_name=target).model_.save(folder / f"{name}.json")
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    Path("out.json").unlink(missing_ok=True)


def run(line):
    done = bitao(*shlex.split(line))
    assert done.code == 0, done.err
    return done


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        (
            "status",
            [
                "Sensitivity for bad",
                "Calibration: probability of bad",
                "rate of bad now",
                "moved",
                "Confusion matrix",
            ],
        ),
        ("grade", ["Balanced accuracy", "Commonest confusions", "Classes", "accuracy now"]),
        ("loss", ["R squared", "Calibration: mean loss", "mean of loss now"]),
    ],
)
def test_evaluate_prints_the_figures_that_python_gives(name, sections):
    printed = run(f"evaluate {name}.json new.csv").out
    assert all(text in printed for text in [*sections, "600 rows, not known whether trained on"])
    model, options = load(f"{name}.json"), {"sample_weight": NEW.exposure, "groups": NEW.customer}
    found = json.loads(
        run(f"evaluate {name}.json new.csv --held-out --weight exposure --group customer --format json").out
    )
    expected = evaluate(model, NEW, NEW[name], trained_on="no", **options).to_dict()
    assert (found["trained_on"], found["leaves"]) == ("no", expected["leaves"])
    for key, estimate in expected["measures"].items():
        assert found["measures"][key] == pytest.approx(estimate)


def test_the_training_file_cannot_pass_for_held_out():
    done = run("evaluate status.json old.csv --held-out")
    assert "600 rows, trained on" in done.out
    assert "not held out" in done.err


@pytest.mark.parametrize("prior", ["0.2", "20%", "good=0.8", "bad=0.2 --prior good=80%"])
def test_refit_writes_what_python_makes(prior):
    done = run(f"refit status.json new.csv --prior {prior} --weight exposure -o out.json")
    expected = refit(load("status.json"), NEW, NEW.status, prior=0.2, sample_weight=NEW.exposure)
    assert load("out.json").risks == pytest.approx(expected.model.risks)
    assert load("out.json").provenance["parent"] == load("status.json").fingerprint
    assert f"{expected.changed} of 600 decisions changed" in done.out


def test_a_regression_says_how_far_predictions_moved():
    assert "600 of 600 predictions changed (100.0%), by " in run("refit loss.json new.csv -o out.json").out


def test_a_model_on_standard_output_is_alone_there():
    assert (
        json.loads(run("refit status.json new.csv -o -").out)["provenance"]["revision"]["action"] == "refit"
    )


def test_edit_lists_the_nodes_that_it_takes():
    nodes = json.loads(run("edit status.json --format json").out)["nodes"]
    lines = run("edit status.json").out.splitlines()[1:]
    assert [int(line.split()[0]) for line in lines] == [node["node"] for node in nodes] == list(range(11))
    last = max(node["parent"] or 0 for node in nodes)
    trial = run(f"edit status.json old.csv --prune {last}")
    assert "After (leaves: 5)" in trial.out
    assert "Nothing was written" in trial.err


def test_edit_lists_and_changes_a_scorecards_nodes():
    card, nodes = load("card.json"), json.loads(run("edit card.json --format json").out)["nodes"]
    lines = run("edit card.json").out.splitlines()[1:]
    assert (
        [int(line.split()[0]) for line in lines] == [node["node"] for node in nodes] == [*range(len(nodes))]
    )
    points = [node["points"] for node in nodes if node["leaf"] is not None]
    assert points == np.concatenate(card.leaf_values).tolist()
    done = run(f"edit card.json old.csv --split {nodes[-1]['node']} 'age < 30' -o out.json")
    assert f"After (bins: {len(load('out.json').rules())})" in done.out
    assert "age" in load("out.json").used_features
    assert load("out.json").n_splits == card.n_splits + 1


def test_edit_takes_several_tests_even_one_that_looks_like_an_option():
    splits = """--split 0 "-age < -40" status.json old.csv --split=10 'job = "[bold]none"'"""
    done = run(f"edit {splits} -o out.json --format json")
    rules = str([rule.conditions for rule in load("out.json").rules()])
    assert "-age < -40" in rules
    assert 'job = "[bold]none"' in rules
    assert json.loads(done.out)["fingerprint"] == load("out.json").fingerprint


@pytest.mark.parametrize("name", ["status", "grade", "loss", "card"])
def test_stability_prints_and_saves_its_figures(name):
    done = run(f"stability {name}.json old.csv --resamples 3 --jobs 1 --group customer -o out.json")
    found = Stability.from_dict(json.loads(Path("out.json").read_text()))
    assert (found.fingerprint, found.resamples) == (load(f"{name}.json").fingerprint, 3)
    assert agreement_name(found) in done.out
    assert all(one.features[0] in done.out for one in found.features)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate status.json new.csv --target job", "not one of the model's classes"),
        ("refit status.json new.csv -o status.json", "this command reads it"),
        ("refit status.json new.csv -o ./new.csv", "this command reads it"),
        ("refit status.json new.csv -o out.json --prior 3", "between 0 and 1"),
        ("refit status.json new.csv -o out.json --prior low", "such as 0.03"),
        ("refit status.json new.csv -o out.json --prior 0.1 --prior 0.2", "its own class"),
        ("refit unnamed.json new.csv -o out.json --prior 0.1", "--prior bad=0.1"),
        ("refit unnamed.json new.csv -o out.json --cutoff 0.1", "--event"),
        ("refit grade.json new.csv -o out.json --prior 0.1", "each class's share"),
        ("refit loss.json new.csv -o out.json --prior 0.1", "regression"),
        ("edit status.json old.csv -o out.json", "nothing to write"),
        ("edit status.json --prune 1 -o out.json", "needs DATA"),
        ("edit status.json old.csv --split 0 -o out.json", "a node and a condition"),
        ("edit status.json old.csv --split 0 'age << 3' -o out.json", "Cannot read 'age << 3'"),
        ("edit status.json old.csv --prune 40 -o out.json", "no node 40"),
        ("stability status.json old.csv --resamples 1", "from 2 to"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(line, message):
    before = Path("status.json").read_bytes()
    done = bitao(*shlex.split(line))
    assert (done.code, done.out, done.err.count("Error:")) == (1, "", 1)
    assert message in done.err
    assert not Path("out.json").exists()
    assert Path("status.json").read_bytes() == before
