import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from bitao.errors import BitaoError, BitaoWarning, DataError
from bitao.evaluation.evaluation import evaluate
from bitao.evaluation.measures.ranking import area
from bitao.evaluation.results import Evaluation
from bitao.evaluation.sample import WeightedSample
from bitao.faces import loads
from bitao.formatting import percent_text
from bitao.intervals import mean_interval, rate_interval, student_quantile
from bitao.model.storage.modelfile import dumps
from support.evaluating import evaluate_encoded
from support.figures import labelled, numbers
from support.needs import need
from support.trees import MIXED, count_nodes, decoded, gather, random_encoded, random_model, random_scorecard

TASKS = [("bad", "good"), ("a", "b", "c", "d"), None]


@pytest.mark.parametrize(("hits", "rows"), [(0, 40), (40, 40), (1, 1), (7, 31), (5000, 10**6)])
def test_rates_have_wilsons_interval(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    found = rate_interval(hits, rows)
    assert (found.value, found.low, found.high) == pytest.approx((hits / rows, expected.low, expected.high))


def test_no_rows_say_nothing_of_a_rate():
    assert rate_interval(0, 0).to_dict() == {"value": None, "low": 0, "high": 1}


@pytest.mark.parametrize("events", [0, 5, 40, 3000])
def test_a_leafs_rate_of_counts_has_the_exact_poisson_interval_unless_they_vary_more(events):
    model, leaves = random_model(0, 1, classes=None), np.zeros(4000, np.int32)

    def estimate(y):
        counted = count_nodes(
            model.statistics.columns, model.tree, model.target, leaves, y, None, np.full(4000, 0.5), "poisson"
        )
        return loads(dumps(replace(model, statistics=counted))).statistics.estimate(0, None)

    found = estimate(1.0 * (np.arange(4000) < events))
    exact = stats.gamma.ppf(0.025, events) if events else 0, stats.gamma.ppf(0.975, events + 1)
    assert [2000 * part for part in found.to_dict().values()] == pytest.approx([events, *exact], rel=0.01)
    assert not events or estimate(5.0 * (np.arange(4000) < events / 5)).high > found.high * 1.02


def test_means_have_students_interval():
    for freedom in (1, 2, 3, 4, 9, 100):
        assert student_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=2e-3)
    values = np.random.default_rng(0).normal(size=12)
    expected = tuple(stats.ttest_1samp(values, 0).confidence_interval())
    for found in (
        mean_interval(values.mean(), values.std(), 12),
        WeightedSample.of_rows(np.ones(12)).mean(values).estimate,
    ):
        assert (found.low, found.high) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", TASKS)
def test_measures_are_scikit_learns(classes, weighted):
    model = random_model(0, classes=classes)
    encoded, y = labelled(model, 800)
    options = {"sample_weight": np.random.default_rng(2).integers(0, 4, 800) if weighted else None}
    leaves = model.tree.apply(encoded)
    answer = model.predictions.prediction[leaves]
    if classes is None:
        expected = {
            "rmse": metrics.root_mean_squared_error(y, answer, **options),
            "mae": metrics.mean_absolute_error(y, answer, **options),
            "r2": metrics.r2_score(y, answer, **options),
            "bias": np.average(answer - y, weights=options["sample_weight"]),
        }
    else:
        proba = model.predictions.probabilities[leaves]
        expected = {
            "accuracy": metrics.accuracy_score(y, answer, **options),
            "log_loss": metrics.log_loss(y, proba, **options),
        }
        if len(classes) == 2:  # The event is the first class.
            expected["auc"] = metrics.roc_auc_score(y == 0, proba[:, 0], **options)
            expected["brier"] = metrics.brier_score_loss(y == 0, proba[:, 0], **options)
            for key, label in (("sensitivity", 0), ("specificity", 1)):
                expected[key] = metrics.recall_score(y, answer, pos_label=label, **options)
            for key, label in (("ppv", 0), ("npv", 1)):
                expected[key] = metrics.precision_score(y, answer, pos_label=label, **options)
        else:
            expected["auc"] = metrics.roc_auc_score(y, proba, multi_class="ovr", **options)
            expected["balanced_accuracy"] = metrics.balanced_accuracy_score(y, answer, **options)
    found = evaluate_encoded(model, encoded, y, **options)
    assert {key: found.measures[key].value for key in expected} == pytest.approx(expected)
    assert all(one.low < one.value < one.high for one in found.measures.values())
    n_rows = np.count_nonzero(options["sample_weight"]) if weighted else 800
    assert found.rows == n_rows
    assert sum(one.rows for one in found.calibration) == sum(one.rows for one in found.leaves) == n_rows
    if classes and not weighted:
        assert np.array_equal(found.confusion, metrics.confusion_matrix(y, answer))


@pytest.mark.parametrize("classes", TASKS)
@pytest.mark.parametrize("unit", [1e-308, 4e307])
def test_the_size_of_weights_does_not_matter(classes, unit):
    model, weight = random_model(0, classes=classes), np.arange(200) % 4 + 1.0
    usual, extreme = (
        evaluate_encoded(model, *labelled(model, 200), sample_weight=w) for w in (weight, weight * unit)
    )
    assert numbers(extreme.to_dict()) == pytest.approx(numbers(usual.to_dict()))
    weight[0] = 1e308
    assert evaluate_encoded(model, *labelled(model, 200), sample_weight=weight).to_dict()["rows"] == 1


@pytest.mark.parametrize("classes", TASKS)
def test_training_rows_are_recognised_in_any_order_whatever_is_claimed(classes):
    model = random_model(0, classes=classes)
    encoded, y = labelled(model, 500)
    model = replace(model, statistics=gather(MIXED, model.tree, model.target, encoded, y))
    again = evaluate_encoded(model, encoded[::-1], y[::-1], trained_on="no")
    assert repr(again).splitlines()[0] == "500 rows, trained on"
    assert again.psi == 0
    assert not any(leaf.moved for leaf in again.leaves)
    assert evaluate_encoded(model, encoded[1:], y[1:]).trained_on == "unknown"
    more = np.arange(550) % 500
    weight = 1.0 * (np.arange(550) < 500)
    assert evaluate_encoded(model, encoded[more], y[more], sample_weight=weight).trained_on == "yes"
    assert evaluate_encoded(model, encoded, np.roll(y, 1)).trained_on == "unknown"
    assert evaluate_encoded(model, encoded[1:], y[1:], trained_on="no").trained_on == "no"


def test_a_leaf_whose_rate_has_shifted_is_marked():
    model = random_model(0, 3)
    encoded, y = labelled(model, 3000)
    leaves = model.tree.apply(encoded)
    y[leaves == 1] = 1 - model.predictions.prediction[1]
    found = evaluate(model, decoded(MIXED, encoded), np.array(model.classes)[y])
    assert [leaf.leaf for leaf in found.leaves if leaf.moved] == [1]
    assert found.leaves[2].now.value == (y[leaves == 2] == 0).mean()
    assert found.leaves[2].share == (leaves == 2).mean()


@pytest.mark.parametrize("n_rows", [1, 2, 300])
@pytest.mark.parametrize("classes", TASKS)
def test_figures_are_strict_json_and_read_back(classes, n_rows):
    model = random_model(0, classes=classes)
    found = evaluate_encoded(model, *labelled(model, n_rows), label="test file")
    assert Evaluation.from_dict(json.loads(json.dumps(found.to_dict(), allow_nan=False))) == found
    assert str(found).startswith(f"test file: {n_rows} row")


def test_one_class_leaves_figures_undefined_rather_than_zero():
    model = random_model(0, 0)
    found = evaluate_encoded(model, labelled(model, 40)[0], np.ones(40, int))
    assert [found.measures[key].value for key in ("auc", "sensitivity", "calibration_slope")] == [None] * 3
    assert found.calibration[0].observed.high == pytest.approx(0.0876, abs=1e-4)


def test_a_perfect_auc_on_few_rows_is_not_certain():
    is_event = np.arange(10) > 6
    found = area(
        WeightedSample.of_rows(np.ones(10)), np.arange(10.0), is_event, ~is_event, np.zeros(10, int)
    ).estimate
    assert found.value == pytest.approx(1)
    assert found.low < 0.5


def test_the_calibration_line_and_the_decision_curve():
    model = random_model(0)
    encoded, y = labelled(model, 900)
    y[:100] = 0
    found, risk, is_event = (
        evaluate_encoded(model, encoded, y),
        model.risks[model.tree.apply(encoded)],
        y == 0,
    )
    odds = special.logit(risk)
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(odds[:, None], is_event).coef_[0, 0]
    assert found.measures["calibration_slope"].value == pytest.approx(slope, rel=1e-5)
    assert special.expit(odds + found.measures["calibration_intercept"].value).sum() == pytest.approx(
        is_event.sum()
    )
    assert len(found.decision_curve) > 20
    for point in found.decision_curve:
        harm, treated = point.threshold / (1 - point.threshold), risk >= point.threshold
        assert point.model.value == pytest.approx(
            np.mean(treated & is_event) - harm * np.mean(treated & ~is_event)
        )
        assert point.everyone == pytest.approx(is_event.mean() - harm * (1 - is_event.mean()))


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_are_fairlearns(weighted):
    need(find_spec("fairlearn"), "fairlearn")
    from fairlearn import metrics as fair

    model, rng = random_model(0), np.random.default_rng(3)
    encoded, y = labelled(model, 900)
    region = np.where(
        model.tree.apply(encoded) % 2, rng.choice(["north", "south"], 900), rng.choice(["south", "west"], 900)
    )
    weight = rng.uniform(0.5, 3, 900) if weighted else np.ones(900)
    X = decoded(MIXED, encoded) | {"region": region}
    found = evaluate(model, X, np.array(model.classes)[y], by="region", sample_weight=weight)
    rates = {
        "flagged": fair.selection_rate,
        "false_positive_rate": fair.false_positive_rate,
        "false_negative_rate": fair.false_negative_rate,
    }
    given = {"y_true": y == 0, "y_pred": model.predict(X) == "bad", "sensitive_features": region}
    weights = {key: {"sample_weight": weight} for key in rates}
    frame = fair.MetricFrame(metrics=rates, **given, sample_params=weights).by_group
    assert [(one.name, one.rows) for one in found.groups] == [
        (name, (region == name).sum()) for name in frame.index
    ]
    assert found.reference == frame["flagged"].idxmin()
    frame["flagged_ratio"] = frame["flagged"] / frame["flagged"].min()
    frame["unflagged_ratio"] = (1 - frame["flagged"]) / (1 - frame["flagged"]).max()
    for key in frame:
        assert [one.measures[key].value for one in found.groups] == pytest.approx(frame[key].tolist())
    least = min(one.measures["ratio_to_most_flagged"].value for one in found.groups)
    assert least == pytest.approx(fair.demographic_parity_ratio(**given, sample_weight=weight))


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([10, 9.0, None, 9], ["9", "10", "(missing)"]),
        (["Mar 2024", "Dec 2023", "Jan 2024", "NA"], ["Dec 2023", "Jan 2024", "Mar 2024", "(missing)"]),
        (["2024-02-01", "2024-01-31 10:00", "2024-01-02", "2023-12-30"], ["2023-12", "2024-01", "2024-02"]),
        (
            np.array(["2024-02-01", "NaT", "2024-02-09", "2024-01-05"], "M8[ns]"),
            ["2024-01", "2024-02", "(missing)"],
        ),
        (["yes", "Yes ", "yes", "no"], ["no", "yes"]),
        ([True, False, True, True], ["false", "true"]),
    ],
)
def test_groups_have_plain_names_in_their_natural_order(values, names):
    model = random_model(0, classes=None)
    assert [one.name for one in evaluate_encoded(model, *labelled(model, 4), by=values).groups] == names


@pytest.mark.parametrize("classes", [("bad", "good"), None])
def test_a_scorecard_is_judged_in_its_bands_of_points(classes):
    card, rng = random_scorecard(0, 4, classes=classes), np.random.default_rng(0)
    X = decoded(MIXED, random_encoded(rng, MIXED, 600))
    y = rng.choice(classes, 600) if classes else rng.normal(size=600)
    found, points = evaluate(card, X, y), card.points(X)
    assert len(found.leaves) > 3
    for band in found.leaves:
        low, _, high = band.band.partition(" to ")
        inside = (int(low) <= points) & (points <= int(high or low))
        assert (band.rows, band.now.value) == pytest.approx(
            (inside.sum(), np.mean(y[inside] == "bad" if classes else y[inside]))
        )
    if classes:
        assert found.measures["auc"].value == pytest.approx(metrics.roc_auc_score(y == "bad", -points))


def test_a_few_groups_are_named_as_a_mistake():
    model = random_model(0)
    with pytest.warns(BitaoWarning, match="groups has only 3 groups"):
        evaluate_encoded(model, *labelled(model, 90), groups=np.arange(90) % 3)


def test_a_small_rate_never_prints_as_none():
    assert [percent_text(rate) for rate in (0, 0.0004, 0.5, 0.99996)] == ["0.0%", "0.04%", "50.0%", "99.996%"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["bad", "good"], {}, "3 rows but 2 labels"),
        (["bad", "good", "god"], {}, "Did you mean 'good'"),
        (["bad", None, "good"], {}, "Row 2 has no value"),
        (["bad"] * 3, {"sample_weight": [1, -1, 1]}, "row 2 is missing or negative"),
        (["bad"] * 3, {"sample_weight": [0, 0, 0]}, "Every weight is zero"),
        (["bad"] * 3, {"groups": [1]}, "3 groups"),
        (["bad"] * 3, {"by": "jobs"}, "Did you mean 'job'"),
        (["bad"] * 3, {"by": [1, 2]}, "each of 3 rows"),
    ],
)
def test_bad_labels_and_weights_are_named(labels, options, message):
    rows = decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 3))
    with pytest.raises(DataError, match=message):
        evaluate(random_model(0), rows, labels, **options)


@pytest.mark.parametrize("stored", [None, {}, [], {"classes": 3, "confusion": None, "label": ""}])
def test_malformed_stored_scores_are_refused(stored):
    with pytest.raises(BitaoError, match="malformed"):
        Evaluation.from_dict(stored)
