"""Pickle estimators, models and results as users would, into the current folder, after make_tables.py."""

import json
import pickle
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bitao
from bitao.trainer import held_out_score, refit, stability

answers: dict[str, Any] = {}


def keep(name: str, kept: Any, answer: Any) -> None:
    answers[name] = answer
    if name.endswith(".joblib"):
        joblib.dump(kept, name)
    else:
        Path(name).write_bytes(pickle.dumps(kept))


def file_of(model: Any) -> Any:
    model.save("model.tmp")
    return json.loads(Path("model.tmp").read_bytes())


def keep_predictor(name: str, kept: Any, X: pd.DataFrame) -> None:
    model = getattr(kept, "model_", kept)
    rows = json.loads(X[~pd.DataFrame(model.apply(X)).duplicated()].to_json(orient="records"))
    answer = {
        "rows": rows,
        "leaves": model.apply(rows).tolist(),
        "predictions": model.predict(rows).tolist(),
        "file": file_of(model),
    }
    if model.is_classifier:
        answer["probabilities"] = model.predict_proba(rows).tolist()
    keep(name, kept, answer)


policies, diabetes = pd.read_csv("policies.csv").head(2000), pd.read_csv("diabetes.csv")
X, y = policies[["age", "power", "area", "use", "fuel"]], policies["claimed"]
numbers, body, progression = X[["age", "power"]], diabetes[["bmi", "bp", "s5"]], diabetes["progression"]
small = {"max_leaves": 3, "random_state": 0}

tree = bitao.BivariateTreeClassifier(pos_label="yes", min_sensitivity=0.7, **small).fit(X, y)
card = bitao.ScorecardClassifier(max_tests=3, pos_label="yes", random_state=0).fit(X, y)
teacher = make_pipeline(StandardScaler(), LogisticRegression())
keep_predictor("classifier.pickle", tree, X)
keep_predictor(
    "taught.joblib", bitao.BivariateTreeClassifier(teacher=teacher, **small).fit(numbers, y), numbers
)
regressor = bitao.BivariateTreeRegressor(monotonic_cst={"bmi": 1}, **small).fit(body, progression)
keep_predictor("regressor.joblib", regressor, body)
rates = bitao.BivariateTreeRegressor(loss="poisson", **small)
keep_predictor("rates.pickle", rates.fit(X, policies["claims"], exposure=policies["years"]), X)
survival = bitao.BivariateSurvivalTree(horizon=1, max_leaves=2, random_state=0)
keep_predictor("survival.joblib", survival.fit(X, policies[["claimed", "followed"]]), X)
keep_predictor("scorecard.joblib", card, X)
steps = bitao.ScorecardRegressor(max_tests=3, random_state=0).fit(body, progression)
keep_predictor("steps.pickle", steps, body)
keep_predictor("model.joblib", regressor.model_, body)
keep_predictor("card.pickle", card.model_, X)

unfitted = bitao.BivariateTreeRegressor(init=regressor.model_, unpaired=["bp"], max_depth=2)
keep("unfitted.pickle", unfitted, {"init": regressor.model_.fingerprint})

revision = refit(tree, X.head(500), y.head(500))
keep("revision.pickle", revision, {"result": revision.to_dict(), "file": file_of(revision.model)})
score = held_out_score(bitao.BivariateTreeRegressor(**small), body, progression, baselines=True)
scores = [one.to_dict() for one in (score.evaluation, *score.baselines)]
keep("held_out.joblib", score, {"scores": scores, "file": file_of(score.model)})
for name, result in {
    "evaluation.pickle": bitao.evaluate(tree, X, y, by=X["use"]),
    "monitoring.pickle": bitao.monitor(tree, X, by=X["use"]),
    "stability.pickle": stability(regressor, body, progression, n_resamples=3),
}.items():
    keep(name, result, {"result": result.to_dict()})
wording = {
    "labels": {"age": bitao.Label("Age", "years")},
    "reason_codes": {"age": bitao.ReasonCode("R1", "Young")},
}
keep("wording.pickle", wording, {"reasons": tree.model_.reasons(X.head(8), 2, **wording)})
Path("answers.json").write_text(json.dumps(answers) + "\n")
