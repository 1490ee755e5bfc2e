"""ROC, calibration, the decision curve and Kaplan-Meier on matplotlib axes."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.metrics import roc_curve

from bitao import BitaoError, evaluate
from bitao.report import plot_calibration, plot_decision_curve, plot_kaplan_meier, plot_roc
from support.figures import rated, timed
from support.pictures import loans, random_case, scorecard_case
from support.trees import MIXED, decoded


@pytest.fixture(autouse=True)
def _without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def curves(ax):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]


@pytest.mark.parametrize("case", [loans, scorecard_case])
def test_the_roc_curve_is_scikit_learn_s(case):
    model, X, y = case()
    weight = 1.0 + np.arange(len(y)) % 3
    ax = plot_roc(model, X, y, sample_weight=weight)
    theirs = roc_curve(
        y == "bad", model.predict_proba(X)[:, 0], sample_weight=weight, drop_intermediate=False
    )
    assert curves(ax)[0] == pytest.approx(np.transpose(theirs[:2]))
    assert (
        f"AUC {evaluate(model, X, y, sample_weight=weight).measures['auc'].value:.3f}"
        in ax.texts[0].get_text()
    )


@pytest.mark.parametrize("is_stored", [False, True])
def test_calibration_and_the_decision_curve_are_those_of_evaluate(is_stored):
    model, X, y = scorecard_case()
    score = evaluate(model, X, y)
    case = (model.with_provenance(scores=[score.to_dict()]),) if is_stored else (model, X, y)
    ax = plot_calibration(*case)
    assert ax.lines[-1].get_xydata().tolist() == [
        [one.predicted, one.observed.value] for one in score.calibration
    ]
    assert ax.get_xlabel() == "predicted probability of bad"
    given = plt.subplots()[1]
    assert plot_decision_curve(*case, ax=given) is given
    assert curves(given)[-1][0].tolist() == [
        score.decision_curve[0].threshold,
        score.decision_curve[0].model.value,
    ]


def test_calibration_names_an_exposure_and_a_horizon():
    model, encoded, counts, years = rated("poisson", 300)
    ax = plot_calibration(model, decoded(MIXED, encoded), counts, exposure=years)
    assert ax.get_xlabel() == "predicted target per unit of exposure"
    model, encoded, seen, time = timed(300)
    for plot in (plot_calibration, plot_decision_curve):
        assert (
            plot(model, decoded(MIXED, encoded), (seen, time))
            .get_xlabel()
            .endswith("risk of target by time 1")
        )


def test_each_leaf_s_kaplan_meier_curve_passes_through_its_risk():
    model = timed(2000)[0]
    together = plot_kaplan_meier(model)
    assert len(together.get_legend().get_texts()) == len(curves(together)) == model.tree.n_leaves
    for leaf, (curve, node) in enumerate(zip(curves(together), model.tree.leaf_nodes, strict=True)):
        if model.statistics.survival.enough[node]:
            assert curve[curve[:, 0] == 1][-1, 1] == pytest.approx(
                1 - model.statistics.survival.risk(node).value
            )
        if leaf == 1:
            assert curves(plot_kaplan_meier(model, leaf=1))[-1].tolist() == curve.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_roc(*random_case(0, 2, classes=None)), "two classes"),
        (lambda: plot_roc(*loans()[:2], ["bad"] * 120), "both classes"),
        (lambda: plot_decision_curve(*random_case(0, 2, classes=tuple("abc"))), "two classes"),
        (lambda: plot_calibration(loans()[0]), "no score from training"),
        (lambda: plot_calibration(*loans()[:2]), "both X and y"),
        (lambda: plot_kaplan_meier(loans()[0]), "time to an event"),
        (lambda: plot_kaplan_meier(timed(50)[0], leaf=6), "no leaf 6"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(BitaoError, match=message):
        call()
