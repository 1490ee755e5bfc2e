"""Models of rates and of time to an event say what their numbers are, by every route."""

import numpy as np
import pandas as pd
import pytest

from bitao import BivariateSurvivalTree, BivariateTreeRegressor
from bitao.runtime import create_app

rng = np.random.default_rng(0)
X = pd.DataFrame({"age": rng.integers(20, 80, 600)})
RATE, OLD = np.where(X.age < 50, 0.2, 0.8), {"age": 70}
PLAIN = {"max_leaves": 2, "alpha": 0, "denoise": False, "random_state": 0}


def served(model, folder):
    model.save(folder / "m.json")
    client = create_app(folder).test_client()
    [answer] = client.post("/v1/models/m:predict", json=OLD).json["predictions"]
    assert answer["prediction"] == model.predict([OLD])[0]
    assert client.post("/v1/models/m:explain", json=OLD).json["explanations"] == [
        model.explain(OLD).to_dict()
    ]
    return client.get("/v1/models/m").json


def test_a_rate_is_for_a_unit_of_exposure_and_rests_on_events(tmp_path):
    exposure = rng.uniform(0.1, 1, len(X))
    claims = pd.Series(rng.poisson(RATE * exposure), name="claims")
    model = BivariateTreeRegressor(loss="poisson", **PLAIN).fit(X, claims, exposure=exposure).model_
    explanation, alike = model.explain(OLD, at_most=0.5), model.apply(X) == model.apply([OLD])
    assert "per unit of exposure" in explanation.summary
    assert f"{claims[alike].sum()} events, exposure {exposure[alike].sum():.4g}" in explanation.summary
    assert explanation.interval[0] < claims[alike].sum() / exposure[alike].sum() < explanation.interval[1]
    assert "per unit of exposure" in explanation.counterfactuals[0].text
    served(model, tmp_path)


def test_survival_is_a_risk_by_the_horizon(tmp_path):
    times, censored = rng.exponential(1 / RATE), rng.uniform(0, 6, len(X))
    y = pd.DataFrame({"death": times < censored, "years": np.minimum(times, censored)})
    model = BivariateSurvivalTree(horizon=2, **PLAIN).fit(X, y).model_
    explanation = model.explain(OLD, at_most=0.5)
    assert explanation.summary.startswith("risk of death by 2 years = ")
    assert "Kaplan-Meier" in explanation.summary
    assert explanation.interval[0] < 1 - np.exp(-1.6) < explanation.interval[1]
    assert explanation.counterfactuals[0].prediction <= 0.5
    with pytest.raises(ValueError, match="30 is not a probability"):
        model.explain(OLD, at_most=30)
    assert served(model, tmp_path)["horizon"] == 2
