import json
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from bitao import BivariateTreeClassifier
from bitao.cli.printing.monitoring import monitoring_text
from bitao.compiler.engines.table import open_table
from bitao.errors import BitaoError
from bitao.evaluation import counts, shifts
from bitao.evaluation.evaluation import evaluate
from bitao.evaluation.monitoring import monitor, monitor_counts, monitor_table
from bitao.explanation.wording.monitoring import shift_title, verdict
from bitao.faces import loads
from bitao.formatting import listed
from bitao.model.storage.modelfile import dumps
from bitao.report import monitor_page


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.03, np.nan, rng.normal(100, 20, n_rows)),
            "debts": rng.poisson(1, n_rows),
            "job": rng.choice(["fixed", "free", "none"], n_rows, p=[0.6, 0.3, 0.1]),
            "town": np.char.add("t", np.minimum(rng.zipf(1.7, n_rows), 150).astype(str)),
        }
    )
    odds = (
        -(X["income"].fillna(100) - 100) / 15
        + X["debts"]
        + 2 * (X["job"] == "none")
        + 2 * (X["town"] == "t2")
        - 2
    )
    return X, rng.logistic(size=n_rows) < odds


def fitted(n_rows, seed=0):
    return (
        BivariateTreeClassifier(max_leaves=16, alpha=0, algorithm="cart", random_state=0)
        .fit(*loans(n_rows, seed))
        .model_
    )


@pytest.fixture(scope="module")
def model():
    return loads(dumps(fitted(3000)))


@pytest.mark.slow
def test_false_alarms_are_rare_at_any_size():
    alarms, by_leaves = [], []
    for seed in range(12):
        model = fitted((300, 2000)[seed % 2], seed)
        for n_rows in (3, 50, 100, 200, 5000):
            X, y = loans(n_rows, 100 * seed + n_rows)
            alarms += [monitor(model, X).drifted, monitor(model, X, by=np.arange(n_rows) % 12).drifted]
            by_leaves.append(evaluate(model, X, y).drifted)
    assert np.mean(alarms) <= 0.05
    assert np.mean(by_leaves) <= 0.05


def test_the_test_of_one_share_is_no_bolder_than_fishers():
    for table in ([[0, 1000], [3, 47]], [[10, 990], [4, 46]], [[300, 700], [90, 110]], [[1, 20], [5, 2]]):
        exact = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
        assert exact < shifts.p_value(*np.array(table)) < 40 * exact


@pytest.mark.parametrize(
    ("change", "title"),
    [
        (lambda X: X.assign(income=X["income"] + 15), "income"),
        (lambda X: X.assign(income=X["income"].mask(X.index % 5 == 0)), "missing values in income"),
        (lambda X: X.assign(job=X["job"].mask(X.index % 10 == 0, "gig")), "unseen levels of job"),
        (lambda X: X.assign(job=X["job"].mask(X.index % 3 == 0, "free")), "job"),
    ],
)
def test_what_moved_is_named_in_its_month(model, change, title):
    months = [loans(400, seed)[0].assign(day=f"2025-0{seed}-1{seed}") for seed in (1, 2, 3)]
    found = monitor(model, pd.concat([*months[:2], change(months[2])]), by="day")
    assert [(one.name, one.drifted) for one in found.periods] == [
        ("2025-01", False),
        ("2025-02", False),
        ("2025-03", True),
    ]
    assert shift_title(found.periods[2].shifts[0]) == title
    assert f"largest in '2025-03'. What moved there: {title}" in verdict(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["drifted"] is True
    assert found.periods[0].predicted == pytest.approx(model.predict_proba(months[0])[:, 1].mean())
    assert found.periods[0].flagged == pytest.approx(model.predict(months[0]).mean())


def test_a_features_own_values_differ_without_drift(model):
    X = loans(2000, 1)[0]
    found = monitor(model, X, by="job")
    assert not found.drifted
    assert not any(shift.drifted for one in found.periods for shift in one.shifts)
    assert "tag alarm" not in monitor_page(found)
    assert "drifted" not in monitoring_text(found)
    found = monitor(model, X.assign(income=X["income"].mask(X.index % 3 == 0)), by="job")
    marks = sum(shift.drifted for shift in found.overall.shifts)
    assert monitor_page(found).count("tag alarm") == monitoring_text(found).count("drifted") == marks > 0


def test_the_first_month_and_all_that_moved_in_it_are_named(model):
    X = loans(4000, 1)[0].assign(month=np.repeat(["Nov 2024", "Dec 2024", "Jan 2025", "Feb 2025"], 1000))
    X["income"] += np.repeat([0, 15, 60, 15], 1000)
    for name in model.used_features:
        X[name] = X[name].mask((X["month"] == "Jan 2025") & (X.index % 3 == 0))
    found = monitor(model, X, by="month")
    assert "first shows in 'Dec 2024'. It is largest in 'Jan 2025'" in verdict(found)
    moved = [shift_title(shift) for shift in found.periods[2].shifts if shift.drifted]
    line = next(line for line in monitoring_text(found).splitlines() if line.startswith("Jan 2025"))
    assert len(moved) > 5
    assert line.endswith(listed(moved))
    assert listed(moved) in monitor_page(found)


def test_unseen_levels_and_long_groups_are_named_in_full(model):
    X = loans(2000, 1)[0].assign(region=np.repeat(["North-west and the islands", "South"], 1000))
    X.loc[:299, "job"], X.loc[300:399, "job"], X.loc[1999, "job"] = "gig", "<intern>", "other"
    found = monitor(model, X, by="region")
    with duckdb.connect() as database:
        database.from_arrow(pa.table(X)).create("loans")
        with open_table(database, "loans") as table:
            stored = monitor_table(model, table, by="region")
    for one in (found, stored):
        levels = [shift.levels for own in one.periods for shift in own.shifts if shift.name == "job"]
        assert list(filter(None, levels)) == [("gig", "<intern>"), ("other",)]
    assert 'unseen levels of job (gig and "<intern>")' in verdict(found)
    assert "first in" not in verdict(found)
    assert "…" not in (page := monitor_page(found))
    assert "&lt;intern&gt;" in page


def test_a_shift_too_small_to_matter_raises_no_alarm_on_millions():
    model, X = fitted(40_000), loans(40_000, 1)[0]
    counted = counts.count_rows(model, model.schema.select(X.assign(income=X["income"] + 2)))
    millions = replace(
        counted,
        by_prediction=100 * counted.by_prediction,
        by_feature={f: 100 * n for f, n in counted.by_feature.items()},
    )
    found = monitor_counts(model, millions, None, shifts.SMALL_SHIFT)
    assert found.overall.shifts[0].p_value < 1e-20
    assert not found.drifted
    assert monitor_counts(model, millions, None, 0.005).drifted


def test_a_model_without_bins_checks_ranges_and_says_so(model):
    document = json.loads(dumps(model))
    for column in document["statistics"]["columns"]:
        column.pop("cuts", None), column.pop("bin_rows", None)
    old, X = loads(json.dumps(document)), loans(500, 1)[0]
    assert old.fingerprint == model.fingerprint
    assert not monitor(old, X).drifted
    assert not monitor(model, X).notes
    found = monitor(old, X.assign(income=X["income"] * 100))
    assert shift_title(found.overall.shifts[0]) == "income"
    assert "does not store how the values of 'income'" in str(found)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (0, {}, "no rows"),
        (1500, {"by": "income"}, "at most 1,000"),
        (5, {"threshold": -1}, "from 0"),
        (5, {"by": "mnth"}, "no column"),
    ],
)
def test_mistakes_are_named(model, rows, options, message):
    with pytest.raises(BitaoError, match=message):
        monitor(model, loans(1500, 1)[0][:rows], **options)


@pytest.mark.parametrize(("end", "code"), [(0, -99999), (9, 99999)])
def test_values_that_leave_the_range_but_not_their_bin_are_drift(end, code):
    x = np.random.default_rng(0).integers(0, 10, 2000)
    tree = BivariateTreeClassifier(max_leaves=2, alpha=0, denoise=False).fit({"x": x}, x > 4)
    assert not monitor(tree, {"x": x}).drifted
    (shift,) = (
        one for one in monitor(tree, {"x": np.where(x == end, code, x)}).overall.shifts if one.drifted
    )
    assert (shift.name, shift.kind, shift.labels) == ("x", "range", ("under 0", "0 to 9", "over 9"))
