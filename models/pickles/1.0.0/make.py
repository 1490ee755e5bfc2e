"""Pickle estimators and models as users would, into the current folder. Run make_tables.py there first."""

import json
import pickle
from pathlib import Path

import joblib
import pandas as pd

import bitao


def table(name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_csv(f"{name}.csv")
    return rows.drop(columns=target), rows[target]


claims, diabetes, wine = (
    table("claims", "outcome"),
    table("diabetes", "progression"),
    table("wine", "cultivar"),
)
screen = bitao.BivariateTreeClassifier(
    max_leaves=8,
    pos_label="disputed",
    cutoff=0.3,
    missing_values={"years": [-999]},
    ordinal_features={"damage": ["none", "light", "heavy", "total"]},
    random_state=0,
).fit(*claims)
start = bitao.BivariateTreeRegressor(max_leaves=4, random_state=0).fit(*diabetes).model_
regressor = bitao.BivariateTreeRegressor(init=start, monotonic_cst={"bmi": 1}, random_state=0).fit(*diabetes)
cultivars = bitao.BivariateTreeClassifier(max_leaves=4, random_state=0).fit(*wine).model_

answers = {}
for name, kept, (X, _) in [
    ("classifier.pickle", screen, claims),
    ("regressor.joblib", regressor, diabetes),
    ("model.pickle", cultivars, wine),
    ("model.joblib", screen.model_, claims),
]:
    model = getattr(kept, "model_", kept)
    rows = json.loads(X.groupby(model.apply(X)).head(2).to_json(orient="records"))
    # Answering first fills the caches, which a pickle then holds too.
    answers[name] = {
        "rows": rows,
        "leaves": model.apply(rows).tolist(),
        "predictions": model.predict(rows).tolist(),
        "rules": [rule.text for rule in model.rules()],
    }
    model.save("model.tmp")
    answers[name]["file"] = json.loads(Path("model.tmp").read_bytes())
    if name.endswith(".joblib"):
        joblib.dump(kept, name)
    else:
        Path(name).write_bytes(pickle.dumps(kept))
Path("answers.json").write_text(json.dumps(answers) + "\n")
