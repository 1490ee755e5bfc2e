"""A model against the score in use."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import bitao
from bitao.explanation.wording.comparison import cutoff_table
from bitao.report import html_report
from bitao.report.scores import Scores
from support.cli import bitao as run

FEATURES = ["a", "b"]
QUICK = {"alpha": 0, "max_leaves": 6, "algorithm": "cart", "n_jobs": 1, "random_state": 0}


def drawn(n_rows, seed):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n_rows)).round(2)
    old, years = 0.5 * a + 0.5 * noise - 1, rng.uniform(0.5, 2, n_rows).round(2)
    time, leaves = rng.exponential(np.exp(-a - b / 2)), rng.exponential(3, n_rows)
    columns = {
        "status": np.where(rng.random(n_rows) < expit(1.5 * a + b - 1.5), "bad", "good"),
        "points": (600 - 40 * old).round(-1),
        "pd": expit(old + np.arange(n_rows) * 1e-9),
        "price": 3 * a + b + rng.normal(size=n_rows),
        "old_price": 2 * a + noise,
        "claims": rng.poisson(years * np.exp(a / 2 + b / 2 - 1)),
        "old_rate": np.exp(old),
        "died": time < leaves,
        "days": np.minimum(time, leaves).round(2),
        "w": rng.integers(1, 4, n_rows),
        "region": rng.choice(["north", "south"], n_rows),
    }
    return pd.DataFrame({"a": a, "b": b, "years": years} | columns)


@pytest.fixture(scope="module")
def rows():
    return drawn(800, 1)


@pytest.fixture(scope="module")
def models():
    d = drawn(1000, 0)
    X = d[FEATURES]
    fitted = {
        "status": bitao.BivariateTreeClassifier(**QUICK, pos_label="bad").fit(X, d.status),
        "other": bitao.BivariateTreeClassifier(**QUICK, pos_label="good").fit(d[["a", "years"]], d.status),
        "price": bitao.BivariateTreeRegressor(**QUICK).fit(X, d.price),
        "claims": bitao.BivariateTreeRegressor(**QUICK, loss="poisson").fit(X, d.claims, exposure=d.years),
        "died": bitao.BivariateSurvivalTree(**QUICK, horizon=1).fit(X, d[["died", "days"]]),
    }
    return {name: one.model_ for name, one in fitted.items()}


def risks(model, rows):
    return model.predict_proba(rows)[:, model.classes.index("bad")]


def test_gini_ks_and_cutoffs(models, rows):
    found, risk = bitao.evaluate(models["status"], rows, rows.status), risks(models["status"], rows)
    bad = (rows.status == "bad").to_numpy()
    assert found.measures["gini"].value == pytest.approx(2 * metrics.roc_auc_score(bad, risk) - 1)
    assert found.measures["ks"].value == pytest.approx(ks_2samp(risk[bad], risk[~bad]).statistic)
    assert len(found.cutoffs) > 2
    for one in found.cutoffs:
        accepted = risk < one.risk
        expected = accepted.mean(), bad[accepted].mean(), 1 - accepted[bad].mean()
        assert (one.share, one.rate.value, one.caught.value) == pytest.approx(expected)
        assert one.is_own == np.array_equal(accepted, models["status"].predict(rows) == "good")


@pytest.mark.parametrize("event", ["bad", "good"])
@pytest.mark.parametrize("kind", ["tree", "scorecard"])
def test_a_printed_cutoff_gives_its_own_line_whichever_class_is_the_event(rows, kind, event):
    estimator = bitao.BivariateTreeClassifier(**QUICK, pos_label=event)
    if kind == "scorecard":
        estimator = bitao.ScorecardClassifier(pos_label=event, denoise=False, pairs=[], n_jobs=1)
    model, some = estimator.fit(rows[FEATURES], rows.status).model_, rows[:150]
    other = "good" if event == "bad" else "bad"
    found = bitao.evaluate(model, some, some.status)
    table = cutoff_table(found)
    assert len(table.rows) > 2
    for line, one in zip(table.rows, found.cutoffs, strict=True):
        cells = dict(zip(table.header, line, strict=True))
        cut = model.with_cutoff(float(cells["cut-off"]))
        assert cells[f"predicted {other}"] == f"{(cut.predict(some) == other).mean():.1%}"
        assert len(cells["cut-off"]) <= 6
        (own,) = (again for again in bitao.evaluate(cut, some, some.status).cutoffs if again.is_own)
        assert (own.risk, own.points, own.rows) == (one.risk, one.points, one.rows)
        assert one.risk == 0.5 or not one.is_own or 0.5 in model.risks


def test_a_model_that_reads_the_old_score_says_so(models, rows):
    for column, is_used in (("a", True), ("points", False)):
        found = bitao.evaluate(models["status"], rows, rows.status, against=column)
        assert found.against.is_used_by_model is is_used
        assert (f"The model uses {column} as a feature" in repr(found)) is is_used


def test_a_report_has_no_figure_that_rests_on_a_groups_few_events(models, rows):
    few = rows.index.isin([*rows.index[rows.status == "bad"][:3], *rows.index[rows.status == "good"][:6]])
    by = np.where(few, "few", "many")
    found = bitao.evaluate(models["status"], rows, rows.status, by=by, against="points")
    shown = Scores.of(models["status"], found, density=True).now
    hidden = [{key for key, one in group.measures.items() if one.value is None} for group in shown.groups]
    assert hidden[0] >= {"sensitivity", "false_negative_rate", "auc", "gini", "ks"}
    flagged = (models["status"].predict(rows[few]) == "bad").sum()
    assert ("ppv" in hidden[0], "npv" in hidden[0]) == (flagged < 5, 9 - flagged < 5)
    assert hidden[0].isdisjoint({"specificity", "accuracy", "observed_rate"})
    assert not hidden[1]
    assert [one.ours.value is None for one in shown.against.groups] == [True, False]


def test_points_that_fall_with_risk_on_the_weighted_rows_that_have_them(models, rows):
    rows = rows.assign(points=rows.points.mask(rows.index < 50))
    found = bitao.evaluate(models["status"], rows, rows.status, sample_weight=rows.w, against="points")
    both, against = rows[50:], found.against
    ours, theirs = (
        metrics.roc_auc_score(both.status == "bad", score, sample_weight=both.w)
        for score in (risks(models["status"], both), -both.points)
    )
    assert (against.rises, against.is_prediction, against.rows, against.rows_without) == (
        False,
        False,
        750,
        50,
    )
    assert against.auc_difference.value == pytest.approx(ours - theirs)
    assert list(against.differences) == ["auc", "gini", "ks"]
    assert "The model is better than points" in repr(found)
    assert "That is on the 750 rows with a value for points, of 800." in repr(found)
    assert "A higher value of points means a lower probability of bad." in repr(found)
    assert bitao.Evaluation.from_dict(found.to_dict()) == found
    for one in against.swaps:  # Ties are shared out, so what is gained is what was swapped.
        gained = one.swapped * (one.rate_out.value - one.rate_in.value)
        assert one.share * (one.theirs.value - one.ours.value) == pytest.approx(gained)


@pytest.mark.parametrize("flipped", [False, True])
def test_a_probability_is_taken_at_its_word(models, rows, flipped):
    score = 1 - rows.pd if flipped else rows.pd
    against = bitao.evaluate(models["status"], rows, rows.status, against=score).against
    bad, risk = (rows.status == "bad").to_numpy(), risks(models["status"], rows)
    assert against.theirs["brier"].value == pytest.approx(metrics.brier_score_loss(bad, rows.pd))
    assert "accuracy" not in against.theirs
    for one in against.swaps:
        n_rows = round(one.share * len(rows))
        ours, theirs = risk <= np.sort(risk)[n_rows - 1], rows.pd.rank().to_numpy() <= n_rows
        assert one.rows_in == one.rows_out == (ours & ~theirs).sum()
        assert one.rate_in.value == pytest.approx(bad[ours & ~theirs].mean())
        assert one.rate_out.value == pytest.approx(bad[theirs & ~ours].mean())


def test_other_models_whatever_their_event(models, rows):
    linear = LogisticRegression().fit(rows[FEATURES], rows.status)
    for other, X in ((models["other"], rows), (linear, rows[FEATURES])):
        theirs = bitao.evaluate(models["status"], rows, rows.status, against=other).against.theirs
        auc = metrics.roc_auc_score(rows.status == "bad", other.predict_proba(X)[:, 0])
        assert theirs["auc"].value == pytest.approx(auc)
        assert theirs["accuracy"].value == pytest.approx((other.predict(X) == rows.status).mean())
    itself = bitao.evaluate(models["status"], rows, rows.status, against=models["status"]).against
    assert itself.auc_difference == bitao.Estimate(0, 0, 0)


def test_many_classes_and_a_prior(models, rows):
    grade, X = pd.cut(rows.price, [-99, -1, 1, 99], labels=["c", "a", "b"]).astype(str), rows[FEATURES]
    tree, linear = bitao.BivariateTreeClassifier(**QUICK).fit(X, grade), LogisticRegression().fit(X, grade)
    found = bitao.evaluate(tree, X, grade, against=linear)
    assert found.against.differences["accuracy"].value == pytest.approx(
        tree.score(X, grade) - linear.score(X, grade)
    )
    assert "was trained on these rows, which flatters it" in repr(found)
    with pytest.raises(bitao.DataError, match="more than two classes"):
        bitao.evaluate(tree, rows, grade, against="points")
    rare = bitao.evaluate(models["status"], rows, rows.status, prior=0.02, against="points")
    assert rare.against.ours["auc"].value == pytest.approx(rare.measures["auc"].value)
    assert [one.ours.value for one in rare.against.swaps] == pytest.approx(
        [one.rate.value for one in rare.cutoffs]
    )
    assert rare.cutoffs[-1].rate.value < 0.02


def test_counts_are_rows_and_groups_are_not(models, rows):
    def compared(rows, **more):
        return bitao.evaluate(models["status"], rows, rows.status, against="points", **more).against

    assert compared(rows, counts=rows.w) == compared(rows.loc[rows.index.repeat(rows.w)])
    copies = rows.loc[rows.index.repeat(4)]
    once, grouped = compared(rows).auc_difference, compared(copies, groups=copies.index).auc_difference
    assert grouped.high - grouped.low == pytest.approx(once.high - once.low, rel=0.1)


def test_values_rates_and_times(models, rows):
    value = bitao.evaluate(models["price"], rows, rows.price, against="old_price").against
    ours, theirs = (metrics.r2_score(rows.price, p) for p in (models["price"].predict(rows), rows.old_price))
    assert value.differences["r2"].value == pytest.approx(ours - theirs)
    rate = bitao.evaluate(models["claims"], rows, rows.claims, against="old_rate").against
    deviance = metrics.mean_poisson_deviance(
        rows.claims / rows.years, rows.old_rate, sample_weight=rows.years
    )
    assert rate.theirs["deviance"].value == pytest.approx(deviance)
    time = bitao.evaluate(models["died"], rows, rows[["died", "days"]], against="points").against
    days, died, points = (rows[name].to_numpy() for name in ("days", "died", "points"))
    pairs = died[:, None] & ((days[:, None] < days) | ((days[:, None] == days) & ~died))
    in_order = (np.sign(points - points[:, None]) + 1) / 2
    assert time.theirs["c_index"].value == pytest.approx(in_order[pairs].mean())


@pytest.mark.parametrize(
    ("name", "column"), [("status", "points"), ("price", "old_price"), ("claims", "old_rate"), ("died", "pd")]
)
def test_a_file_and_a_table_agree(models, rows, tmp_path, name, column):
    models[name].save(path := tmp_path / "model.json")
    rows.assign(**{column: rows[column].mask(rows.index < 9)}).to_csv(
        file := tmp_path / "rows.csv", index=False
    )
    with duckdb.connect(tmp_path / "rows.duckdb") as database:
        database.execute("CREATE TABLE loans AS FROM read_csv(?)", [str(file)])
    table = "--database", f"duckdb:///{tmp_path / 'rows.duckdb'}", "--table", "loans"
    flags = "--against", column, "--weight", "w", "--by", "region"
    first, second = (
        json.loads(run("evaluate", path, *source, *flags, "--format", "json").out)["against"]
        for source in ([file], table)
    )
    assert first["rows_without"] == second["rows_without"] == 9
    for key, difference in first["differences"].items():
        assert second["differences"][key] == pytest.approx(difference, abs=2e-3)
    assert [one["rows_in"] for one in first["swaps"]] == [one["rows_in"] for one in second["swaps"]]
    assert f"Against {column}" in run("evaluate", path, file, *flags).out
    assert "takes a column" in run("evaluate", path, *table, "--against", path).err


def test_a_model_file_meets_the_same_rows(models, rows, tmp_path):
    ours, theirs, file = (tmp_path / name for name in ("ours.json", "theirs.json", "rows.csv"))
    models["status"].save(ours)
    models["other"].save(theirs)
    rows.assign(status=rows.status.mask(rows.index % 7 == 0)).to_csv(file, index=False)
    found = json.loads(
        run("evaluate", ours, file, "--against", theirs, "--count", "w", "--format", "json").out
    )
    kept = rows[rows.index % 7 > 0]
    expected = bitao.evaluate(models["status"], kept, kept.status, counts=kept.w, against=models["other"])
    assert found["against"]["auc_difference"] == pytest.approx(expected.against.auc_difference.to_dict())
    assert "swapped in" in run("report", ours, file, "--against", theirs, "-o", "-").out
    assert "this command reads it" in run("report", ours, file, "--against", theirs, "-o", theirs).err
    assert "'region'" in run("evaluate", ours, file, "--against", "region").err


def test_a_name_stays_text_in_the_report(models, rows):
    page = html_report(models["status"], rows, rows.status, against=rows.points.rename("<i>old"))
    assert "&lt;i&gt;old" in page
    assert "<i>old" not in page


def test_what_cannot_be_compared_is_refused(models, rows):
    refusals = {
        "Did you mean 'points'": "pionts",
        "each of 800 rows": [1, 2],
        "No labelled row has a number": np.full(800, np.nan),
        "predicts a value": models["price"],
    }
    for message, against in refusals.items():
        with pytest.raises(bitao.BitaoError, match=message):
            bitao.evaluate(models["status"], rows, rows.status, against=against)
