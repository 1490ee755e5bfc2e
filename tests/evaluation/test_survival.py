import json

import numpy as np
import pandas as pd
import pytest

from bitao.data.follow_up import read_follow_up
from bitao.errors import DataError, ModelFileError
from bitao.model.records.base import converted
from bitao.model.records.statistics import CurvesRecord
from bitao.model.survival import count_survival, kaplan_meier
from support.trees import random_model


def followed(seed, n_rows=200):
    rng = np.random.default_rng(seed)
    event, leaving = rng.exponential(10, n_rows).round(), rng.uniform(0, 25, n_rows).round()
    return np.minimum(event, leaving), event <= leaving


@pytest.mark.parametrize("seed", range(3))
def test_the_curve_and_its_band_are_scikit_survivals(seed):
    reference = pytest.importorskip("sksurv.nonparametric").kaplan_meier_estimator
    duration, is_event = followed(seed)
    times, survival, (low, high) = reference(is_event, duration, conf_type="log-log")
    curve, inside = kaplan_meier(duration, is_event, np.full(200, 0.3), times), survival > 0
    assert curve.survival == pytest.approx(survival)
    assert curve.low[inside] == pytest.approx(low[inside])
    assert curve.high[inside] == pytest.approx(high[inside])
    assert curve.at_risk.tolist() == [(duration >= time).sum() for time in times]


def test_a_band_admits_what_was_not_seen():
    curve = kaplan_meier(np.full(20, 5.0), np.zeros(20), np.ones(20), np.array([4.0, 6.0]))
    assert curve.survival.tolist() == curve.high.tolist() == [1, 1]
    assert curve.low == pytest.approx([0.8316, 0], abs=1e-4)


def test_curves_survive_their_file_and_an_empty_leaf_has_no_risk():
    tree, (duration, is_event) = random_model(0, 4).tree, followed(0)
    found = count_survival(tree, np.arange(200) % 3, duration, is_event, np.ones(200), 7.0)
    stored = json.loads(json.dumps(CurvesRecord.of(found).to_dict(), allow_nan=False))
    again = converted(stored, CurvesRecord).build(tree.n_nodes)
    assert CurvesRecord.of(again) == CurvesRecord.of(found)
    assert again.enough[tree.leaf_nodes].tolist() == [True] * 3 + [False] * (tree.n_leaves - 3)
    assert again.risk(tree.leaf_nodes[3]).value is None
    for key in stored:
        for damage in (None, [], "x", [[-1]], -1, 10**40):
            with pytest.raises(ModelFileError, match=f"{key}|horizon"):
                converted(stored | {key: damage}, CurvesRecord).build(tree.n_nodes)


def test_outcomes_are_read_from_each_usual_form():
    event, time = [True, False, True], [1.0, 0.0, 3.5]
    record = np.array(list(zip(event, time, strict=True)), [("died", "?"), ("days", "f8")])
    frame = pd.DataFrame({"died": ["Yes", "no", "TRUE"], "days": time})
    for y in (record, frame, (event, time), np.column_stack([event, time]), record.tolist()):
        assert [part.tolist() for part in read_follow_up(y)[:2]] == [event, time]
    assert read_follow_up(([2, 1, 2], time), event=2)[0].tolist() == event


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.0, 2.0, 3.0], "two columns"),
        ({"died": [1, 0], "days": [1, -2]}, "Row 2 .* 'days'"),
        ({"died": [1, None], "days": [1, 2]}, "Row 2 has no value for 'died'"),
        ({"days": [1, 20], "died": [1, 0]}, "Row 2 has '20' for 'days'.*event before the time"),
    ],
)
def test_bad_outcomes_name_their_column_and_row(y, message):
    with pytest.raises(DataError, match=message):
        read_follow_up(y)
