import numpy as np
import pytest
from scipy.stats import gamma

from bitao.intervals import exposed_interval
from bitao.model.survival import kaplan_meier


@pytest.mark.parametrize("events", [0.05, 0.7, 1, 2, 9, 150, 9_999, 10_001, 1e9])
def test_a_count_has_poissons_exact_interval(events):
    found = exposed_interval(events / 4, 0.0, 4.0, True)
    assert found.low == pytest.approx(gamma.ppf(0.025, events) / 4, rel=1e-7, abs=0)
    assert found.high == pytest.approx(gamma.ppf(0.975, events + 1) / 4, rel=1e-7)


@pytest.mark.parametrize("scheme", ["unrelated", "case-cohort"])
def test_a_survival_band_holds_the_truth_under_sampling_weights(scheme):
    rng, hits = np.random.default_rng(0), []
    for _ in range(400):
        time, leaving = rng.exponential(5, 2000), rng.exponential(4, 2000)
        is_event, duration = time <= leaving, np.minimum(time, leaving)
        if scheme == "unrelated":
            weight = rng.lognormal(0, 1, 2000)
        else:
            weight = np.where(is_event & (time < 1), 1.0, 10.0 * (rng.random(2000) < 0.1))
        kept = weight > 0
        curve = kaplan_meier(duration[kept], is_event[kept], weight[kept], np.array([1.0]))
        hits.append(curve.low[0] <= np.exp(-0.2) <= curve.high[0])
    assert 0.92 <= np.mean(hits) <= 0.98
