"""The charts of scores and of survival show the figures that they are given."""

import numpy as np
import pytest

from bitao.evaluation.evaluation import evaluate
from bitao.report.charts.evaluation import decision_curve
from bitao.report.charts.survival import survival_chart
from bitao.report.graphics.colours import HIGH, LOW
from bitao.report.graphics.marks import Area, Stroke, Text
from support.figures import timed
from support.pictures import loans


def curve_of(chart, colour):
    return next(mark.points for mark in chart.marks if isinstance(mark, Stroke) and mark.colour == colour)


def test_a_leaf_s_curve_and_numbers_at_risk_are_those_of_its_rows():
    model, encoded, seen, time = timed(600)
    chart = survival_chart(model.statistics.survival, model.tree.leaf_nodes[1], "years")
    own = model.tree.apply(encoded) == 1
    seen, time = seen[own], time[own]
    counts = [
        (mark.x, int(mark.text)) for mark in chart.marks if isinstance(mark, Text) and mark.text.isdigit()
    ]
    assert counts == [(place, (time >= place).sum()) for place, _ in chart.x.marked]
    assert 1.0 in dict(counts)
    curve = curve_of(chart, LOW)
    for place, share in curve[::2]:
        assert share == pytest.approx(
            np.prod([1 - 1 / (time >= t).sum() for t in time[seen & (time <= place)]])
        )
    high = next(mark.points[0] for mark in chart.marks if isinstance(mark, Area))[::-1][: len(curve)]
    assert (high[:, 1] >= curve[:, 1]).all()


def test_the_decision_curve_has_the_net_benefits_and_stays_within_its_axes():
    chart = decision_curve(evaluate(*loans()), "probability of bad")
    for threshold, benefit in curve_of(chart, HIGH)[:-1]:
        assert benefit == pytest.approx(1 / 3 - 2 / 3 * threshold / (1 - threshold))
    assert np.interp(0.5, *curve_of(chart, LOW).T) == pytest.approx((30 - 10) / 120)
    assert min(mark.points[..., 1].min() for mark in chart.marks) >= chart.y.low
