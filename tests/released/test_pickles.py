"""What a release pickled still opens whole. If this fails, mend the code, never the files."""

import json
import pickle
import pickletools
import subprocess
import sys
from copy import copy
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bitao
from bitao.trainer import HeldOutScore, Revision

PICKLES = Path(__file__).parents[2] / "models" / "pickles"
ANSWERS = {
    f"{path.parent.name}/{name}": answer
    for path in sorted(PICKLES.glob("*/answers.json"))
    for name, answer in json.loads(path.read_bytes()).items()
}
PREDICTORS = [name for name, answer in ANSWERS.items() if "predictions" in answer]
ESTIMATORS = [name for name in PREDICTORS if Path(name).stem not in ("model", "card")]


def opened(name):
    path = PICKLES / name
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


@pytest.fixture(params=["as released", "pickled again"])
def reopened(request):
    return opened if request.param == "as released" else lambda name: pickle.loads(pickle.dumps(opened(name)))


@pytest.fixture
def file_of(tmp_path):
    def saved(model):
        model.save(tmp_path / "model.json")
        return json.loads((tmp_path / "model.json").read_bytes())

    return saved


def holds(now, then):
    """Whether JSON has all that it had. Keys may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


@pytest.mark.parametrize("name", PREDICTORS)
def test_it_opens_whole_and_answers_alike(name, reopened, file_of):
    kept, stored = reopened(name), ANSWERS[name]
    rows, model = pd.DataFrame(stored["rows"]), getattr(kept, "model_", kept)
    assert type(model) is (bitao.Scorecard if "trees" in stored["file"]["model"] else bitao.Model)
    assert kept.apply(rows).tolist() == stored["leaves"]
    assert kept.predict(rows).tolist() == stored["predictions"]
    assert [model.explain(row).prediction for row in stored["rows"]] == stored["predictions"]
    if type(model) is bitao.Model:
        assert [model.explain(row, counterfactuals=0).leaf for row in stored["rows"]] == stored["leaves"]
    if "probabilities" in stored:
        assert kept.predict_proba(rows).tolist() == stored["probabilities"]
    if "rules" in stored:
        assert [rule.text for rule in model.rules()] == stored["rules"]
    assert file_of(model) == stored["file"]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_has_todays_arguments_and_its_fitted_attributes(name, reopened):
    estimator, file = reopened(name), ANSWERS[name]["file"]
    arguments, recorded = estimator.get_params(deep=False), file["provenance"]["arguments"]
    assert arguments.keys() == type(estimator)().get_params(deep=False).keys()
    assert {key: arguments[key] for key in recorded} == recorded
    # An older scikit-learn cannot print a teacher of its own that a newer one pickled.
    printable = copy(estimator)
    printable.teacher = None
    assert "random_state=0" in repr(printable)
    names = [feature["name"] for feature in file["model"]["features"]]
    assert (estimator.feature_names_in_.tolist(), estimator.n_features_in_) == (names, len(names))
    assert list(getattr(estimator, "classes_", [])) == file["model"]["target"].get("classes", [])
    for key in ("alpha", "lambda"):
        assert getattr(estimator, f"{key}_", None) == file["provenance"]["training"].get(key)


@pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
@pytest.mark.parametrize(
    "name", ["1.0.0/classifier.pickle", "1.0.0/regressor.joblib", "1.1.0/regressor.joblib"]
)
def test_an_estimator_fits_again(name):
    estimator, stored = opened(name), ANSWERS[name]
    X, y = pd.DataFrame(stored["rows"] * 10), stored["predictions"] * 10
    # Copies of a few rows are too little evidence for a chosen size.
    assert clone(estimator).set_params(alpha=0).fit(X, y).model_.n_leaves > 1


def test_arguments_that_are_objects_come_back(reopened):
    unfitted = reopened("1.1.0/unfitted.pickle")
    assert unfitted.init.fingerprint == ANSWERS["1.1.0/unfitted.pickle"]["init"]
    assert (unfitted.unpaired, unfitted.max_depth) == (["bp"], 2)
    assert not hasattr(unfitted, "model_")
    assert list(reopened("1.1.0/taught.joblib").teacher.named_steps) == [
        "standardscaler",
        "logisticregression",
    ]


def test_a_revision_keeps_its_models_and_evaluations(reopened, file_of):
    revision, stored = reopened("1.1.0/revision.pickle"), ANSWERS["1.1.0/revision.pickle"]
    assert (type(revision), type(revision.before)) == (Revision, bitao.Evaluation)
    assert holds(revision.to_dict(), stored["result"])
    assert file_of(revision.model) == stored["file"]
    assert file_of(revision.parent) == ANSWERS["1.1.0/classifier.pickle"]["file"]


def test_a_held_out_score_keeps_its_model_and_baselines(reopened, file_of):
    score, stored = reopened("1.1.0/held_out.joblib"), ANSWERS["1.1.0/held_out.joblib"]
    assert (type(score), type(score.evaluation.measures["r2"])) == (HeldOutScore, bitao.Estimate)
    assert holds([one.to_dict() for one in (score.evaluation, *score.baselines)], stored["scores"])
    assert file_of(score.model) == stored["file"]
    assert stored["scores"][0]["source"] in repr(score)


@pytest.mark.parametrize("kind", ["Evaluation", "Monitoring", "Stability"])
def test_a_result_keeps_its_figures(kind, reopened):
    name = f"1.1.0/{kind.lower()}.pickle"
    result = reopened(name)
    assert type(result) is getattr(bitao, kind)
    assert holds(result.to_dict(), ANSWERS[name]["result"])


def test_labels_and_reason_codes_come_back(reopened):
    assert reopened("1.1.0/wording.pickle") == {
        "labels": {"age": bitao.Label("Age", "years")},
        "reason_codes": {"age": bitao.ReasonCode("R1", "Young")},
    }


def test_a_pickle_opens_in_a_program_that_has_not_imported_bitao():
    code = """
import pickle, sys
for path in sys.argv[1:]:
    print(pickle.load(open(path, "rb")).fingerprint)
assert "sklearn" not in sys.modules
"""
    names = ["1.0.0/model.pickle", "1.1.0/card.pickle"]
    printed = subprocess.check_output([sys.executable, "-c", code, *names], cwd=PICKLES, text=True)
    assert printed.split() == [ANSWERS[name]["file"]["fingerprint"] for name in names]


def globals_in(content):
    texts = {text for _, text, _ in pickletools.genops(content) if isinstance(text, str)}
    return {text for text in texts if text.startswith(("bitao", "numpy"))}


@pytest.mark.parametrize("name", [name for name in PREDICTORS if "taught" not in name])
def test_a_new_pickle_names_only_the_module_that_opens_it(name):
    assert globals_in(pickle.dumps(opened(name))) == {"bitao.pickles"}


class OwnTree(bitao.BivariateTreeRegressor):
    pass


def test_a_subclass_and_what_a_user_attached_survive_pickling():
    X = np.arange(40.0).reshape(-1, 1)
    estimator = OwnTree(alpha=0, max_leaves=2, n_jobs=1).fit(X, X[:, 0] > 9)
    estimator.note = "approved"
    again = pickle.loads(pickle.dumps(estimator))
    assert (type(again), again.note, again.max_leaves) == (OwnTree, "approved", 2)
    assert again.predict(X).tolist() == estimator.predict(X).tolist()
    assert not hasattr(again, "feature_names_in_")


def test_a_path_is_pickled_with_its_models():
    X = np.arange(60.0).reshape(-1, 1)
    path = bitao.BivariateTreeRegressor(max_leaves=3, n_jobs=1, random_state=0).path(X, X[:, 0] // 20)
    again = pickle.loads(pickle.dumps(path))
    assert again.to_records() == path.to_records()
    assert [step.model.fingerprint for step in again] == [step.model.fingerprint for step in path]
