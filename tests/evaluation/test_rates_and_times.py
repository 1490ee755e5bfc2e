"""The measures of counts, amounts and times to an event, against scikit-learn and scikit-survival."""

from importlib.util import find_spec

import numpy as np
import pytest
from sklearn import metrics

from bitao.errors import BitaoError
from support.evaluating import evaluate_encoded
from support.figures import rated, timed
from support.needs import need


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_deviance_gini_and_actual_against_expected(loss, power):
    model, encoded, y, exposure = rated(loss, 700)
    weight, rate = np.arange(700) % 3 + 1.0, model.predictions.prediction[model.tree.apply(encoded)]
    found = evaluate_encoded(model, encoded, y, exposure=exposure, sample_weight=weight)
    given = {"y_true": y / exposure, "y_pred": rate, "sample_weight": weight * exposure, "power": power}
    rank = np.unique(rate, return_inverse=True)[1]
    shares = [
        np.append(0, np.bincount(rank, weight * part).cumsum() / (weight @ part)) for part in (exposure, y)
    ]
    expected = {
        "deviance": metrics.mean_tweedie_deviance(**given),
        "deviance_explained": metrics.d2_tweedie_score(**given),
        "gini": 1 - 2 * metrics.auc(*shares),
        "actual_to_expected": (weight @ y) / (weight @ (rate * exposure)),
        "rmse": metrics.root_mean_squared_error(y, rate * exposure, sample_weight=weight),
    }
    assert {key: found.measures[key].value for key in expected} == pytest.approx(expected)
    assert np.array(found.lorenz) == pytest.approx(np.transpose(shares))
    assert found.trained_on == "yes"
    with pytest.raises(BitaoError, match="give exposure"):
        evaluate_encoded(model, encoded, y)


@pytest.mark.parametrize("digits", [9, 1])
def test_survival_measures_are_scikit_survivals(digits):
    need(find_spec("sksurv"), "scikit-survival")
    from sksurv import metrics as peer
    from sksurv import nonparametric as curves

    model, encoded, seen, time = timed(600, digits)
    leaves, horizon = model.tree.apply(encoded), model.statistics.survival.horizon
    risk, y = model.predictions.prediction[leaves], np.rec.fromarrays([seen, time])
    found = evaluate_encoded(model, encoded, y)
    assert found.measures["c_index"].value == pytest.approx(
        peer.concordance_index_censored(seen, time, risk)[0]
    )
    # Where times tie, scikit-survival lets the losses of an event's own day raise its weight.
    brier = peer.brier_score(y, y, 1 - risk, horizon)[1][0]
    assert found.measures["brier"].value == pytest.approx(brier, rel=1e-9 if digits == 9 else 0.03)
    for leaf in (one for one in found.leaves if one.rows > 30):
        times, survival = curves.kaplan_meier_estimator(seen[leaves == leaf.leaf], time[leaves == leaf.leaf])
        assert leaf.now.value == pytest.approx(1 - survival[times <= horizon][-1])
    assert (
        sum(one.observed.low < one.predicted < one.observed.high for one in found.calibration)
        >= len(found.calibration) - 1
    )
    assert found.trained_on == "yes"
    assert found.decision_curve


def test_short_follow_up_leaves_the_horizon_out_by_name():
    model, encoded, seen, time = timed(300)
    horizon = model.statistics.survival.horizon
    for stop, is_known in ((horizon / 2, False), (horizon, True)):
        found = evaluate_encoded(model, encoded, (seen & (time <= stop), np.minimum(time, stop)))
        assert found.measures["c_index"].value > 0.5
        assert ("brier" in found.measures, not found.left_out) == (is_known, is_known)


def test_weights_count_as_repeats():
    model, encoded, seen, time = timed(200, 1)
    times = np.arange(200) % 3
    weighted = evaluate_encoded(model, encoded, (seen, time), sample_weight=times)
    repeated = evaluate_encoded(model, encoded.repeat(times, 0), (seen.repeat(times), time.repeat(times)))
    for key, estimate in repeated.measures.items():
        assert weighted.measures[key].value == pytest.approx(estimate.value)
