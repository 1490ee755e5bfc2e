"""What a model was trained with holds in every verb: weights, counts, exposure, the event and the prior."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV

import bitao
from bitao import (
    BitaoError,
    BivariateSurvivalTree,
    BivariateTreeClassifier,
    BivariateTreeRegressor,
    ScorecardClassifier,
    ScorecardRegressor,
    SurvivalScorecard,
)
from bitao.report import html_report
from bitao.trainer import edit, held_out_score, refit, stability
from support.cli import bitao as command

QUICK = {"denoise": False, "n_jobs": 1, "random_state": 0}
SMALL = {"max_leaves": 3, "alpha": 0, **QUICK}
FEATURES = ["x", "job"]


def loans(n_rows=600, seed=0):
    """Few values in every column, so that rows repeat. Good rows were sampled at a twentieth of the rate."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.integers(0, 5, n_rows), "job": rng.choice(["a", "b"], n_rows)})
    is_bad = rng.random(n_rows) < 0.05 + 0.17 * rows.x
    return rows.assign(
        status=np.where(is_bad, "bad", "good"),
        loss=is_bad * 2.0 + rows.x,
        claims=is_bad * 1,
        years=rng.choice([0.5, 1.0], n_rows),
        w=np.where(is_bad, 1, 20),
    )


ROWS = loans()
# Each kind's estimator, the columns of its y, and its flags.
KINDS = {
    "tree": (BivariateTreeClassifier(**SMALL), "status", "--max-leaves 3 --alpha 0"),
    "card": (ScorecardClassifier(**QUICK), "status", "--scorecard"),
    "values": (BivariateTreeRegressor(**SMALL), "loss", "--max-leaves 3 --alpha 0 --task regression"),
    "rates": (BivariateTreeRegressor(loss="poisson", **SMALL), "claims", "--max-leaves 3 --exposure years"),
    "times": (BivariateSurvivalTree(**SMALL), ["claims", "years"], "--max-leaves 3 --duration years"),
    "card of rates": (ScorecardRegressor(loss="poisson", **QUICK), "claims", "--scorecard --exposure years"),
    "card of times": (SurvivalScorecard(**QUICK), ["claims", "years"], "--scorecard --duration years"),
}


def slow(kind):
    return pytest.param(kind, marks=pytest.mark.slow)


def fit(kind, rows, **given):
    estimator, target, _ = KINDS[kind]
    return estimator.__sklearn_clone__().fit(rows[FEATURES], rows[target], **exposure(kind, rows), **given)


def exposure(kind, rows):
    return {"exposure": rows.years} if kind.endswith("rates") else {}


def tallied(rows):
    table = rows.groupby(list(rows.columns)).size().rename("n").reset_index()
    table.loc[0, "n"] = 0
    return table, table.loc[table.index.repeat(table.n)].drop(columns="n").reset_index(drop=True)


def values(evaluation):
    return {key: one.value for key, one in evaluation.measures.items() if one.value is not None}


def run(line):
    done = command(*line.split())
    assert done.code == 0, done.err
    return done


def stored(name, rows):
    """A file and a database's table of the same rows, as a command names them."""
    rows.to_csv(f"{name}.csv", index=False)
    with closing(sqlite3.connect(f"{name}.db")) as database:
        rows.to_sql("t", database, index=False)
    return f"{name}.csv", f"--database sqlite:///{name}.db --table t"


def train(kind, source, more, output):
    _, target, flags = KINDS[kind]
    target = target if isinstance(target, str) else target[0]
    unused = {"status", "loss", "claims", "years", "w"} - {target, *f"{flags} {more}".split()}
    options = f"--drop {','.join(unused)} --holdout 0 --no-denoise --jobs 1"
    done = run(f"train {source} --target {target} {flags} {more} {options} -o {output}")
    return bitao.load(output), done.out


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_read_unasked_or_their_absence_is_refused(kind):
    fitted = fit(kind, ROWS, sample_weight=ROWS.w)
    model, y, bare, sides = fitted.model_, ROWS[KINDS[kind][1]], ROWS[FEATURES], exposure(kind, ROWS)
    told = bitao.evaluate(model, bare, y, sample_weight=ROWS.w, **sides)
    assert bitao.evaluate(model, ROWS, y) == told
    assert (told.trained_on, told.drifted) == ("yes", False)
    assert [leaf.now.value for leaf in told.leaves] == pytest.approx(
        [one.training.value for one in told.leaves]
    )
    assert refit(model, ROWS, y).model.predictions.prediction[0] == pytest.approx(
        model.predictions.prediction[0], rel=1e-6
    )
    assert fitted.score(ROWS, y) == fitted.score(bare, y, ROWS.w, **sides) != fitted.score(ROWS, y, False)
    assert max(shift.psi for shift in bitao.monitor(model, ROWS).overall.shifts) < 0.01
    for verb in (
        lambda: bitao.evaluate(model, bare, y, **sides),
        lambda: refit(model, bare, y, **sides),
        lambda: edit(model, bare, y, prune=0, **sides),
        lambda: stability(fitted, bare, y, model=model, **sides),
        lambda: html_report(model, bare, y, **sides),
        lambda: bitao.monitor(model, bare),
        lambda: fitted.score(bare, y, **sides),
    ):
        with pytest.raises(BitaoError, match=r"no column 'w'.*sample_weight=False"):
            verb()


def test_a_population_is_no_drift_from_its_weighted_sample():
    model, population = fit("tree", ROWS, sample_weight=ROWS.w).model_, ROWS.loc[ROWS.index.repeat(ROWS.w)]
    assert not bitao.monitor(model, population, sample_weight=False).drifted
    assert bitao.monitor(model, ROWS, sample_weight=False).drifted
    found = bitao.evaluate(model, population, population.status, sample_weight=False)
    assert not found.drifted
    assert not any(leaf.moved for leaf in found.leaves)


def test_weights_worked_out_from_the_target_or_a_feature_are_not_read_from_it():
    for weight in (ROWS.status.map({"bad": 1, "good": 3}), 1 / (1 + ROWS.x).astype(float)):
        with pytest.raises(BitaoError, match="give sample_weight"):
            bitao.evaluate(fit("tree", ROWS, sample_weight=weight), ROWS, ROWS.status)
    assert not bitao.evaluate(fit("tree", ROWS, sample_weight=np.full(600, 2.0)), ROWS, ROWS.status).weighted


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("kind", ["tree", "times", *map(slow, ["card", "card of rates", "card of times"])])
def test_commands_carry_weights_from_a_file_and_a_database(kind):
    sources, bare = stored("all", ROWS), stored("bare", ROWS.drop(columns="w"))
    model, _ = train(kind, sources[0], "--weight w", "m.json")
    for source, without in zip(sources, bare, strict=True):
        run(f"refit m.json {source} -o new.json")
        assert bitao.load("new.json").risks == pytest.approx(model.risks)
        assert json.loads(run(f"evaluate m.json {source} --format json").out)["weighted"]
        assert (
            json.loads(run(f"monitor m.json {source} --format json").out)["overall"]["shifts"][0]["psi"]
            < 0.01
        )
        for verb in ("evaluate", "monitor", "refit -o new.json"):
            assert "--no-weight" in command(*f"{verb} m.json {without}".split()).err
            run(f"{verb} m.json {without} --no-weight")
    for verb in ("edit --prune 0", "stability", "report -o r.html"):
        assert "--no-weight" in command(*f"{verb} m.json bare.csv".split()).err


@pytest.mark.parametrize("kind", KINDS)
def test_counts_give_exactly_what_the_rows_written_out_would(kind):
    table, rows = tallied(ROWS)
    target = KINDS[kind][1]
    short, long = fit(kind, table, counts=table.n), fit(kind, rows)
    assert short.model_.fingerprint == long.model_.fingerprint
    assert short.model_.statistics.columns == long.model_.statistics.columns
    for model in (short.model_, long.model_):
        counted = bitao.evaluate(model, table, table[target], counts=table.n, by="job")
        assert counted == bitao.evaluate(model, rows, rows[target], by="job")
        assert bitao.monitor(model, table, counts=table.n, by="job") == bitao.monitor(model, rows, by="job")
    assert refit(short, table, table[target]).changes == refit(long, rows, rows[target]).changes
    assert short.score(table, table[target]) == pytest.approx(long.score(rows, rows[target]))
    with pytest.raises(BitaoError, match=r"no column 'n'.*counts=False"):
        refit(short, table.drop(columns="n"), table[target])


def test_counts_give_the_same_held_out_score_and_stability():
    (table, rows), tree = tallied(ROWS), KINDS["tree"][0]
    for verb, more in ((held_out_score, {"baselines": False}), (stability, {"n_resamples": 2, "n_jobs": 1})):
        counted = verb(tree, table[FEATURES], table.status, counts=table.n, **more)
        assert repr(counted) == repr(verb(tree, rows[FEATURES], rows.status, **more))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("kind", ["tree", "rates", "times", *map(slow, ["card", "card of times"])])
def test_commands_count_in_a_file_and_in_a_database(kind):
    table, rows = tallied(ROWS)
    long, _ = train(kind, stored("long", rows)[0], "--weight w", "long.json")
    expected = bitao.evaluate(long, rows, rows[KINDS[kind][1]])
    for source in stored("short", table):
        short, said = train(kind, source, "--weight w --count n", "m.json")
        assert short.fingerprint == long.fingerprint
        assert f"{len(rows)} rows" in said
        found = bitao.Evaluation.from_dict(json.loads(run(f"evaluate m.json {source} --format json").out))
        assert (found.rows, found.trained_on) == (len(rows), "yes")
        assert values(found) == pytest.approx(values(expected), abs=1e-9)
        assert found.leaves[0].now.high == pytest.approx(expected.leaves[0].now.high)
        assert json.loads(run(f"monitor m.json {source} --format json").out)["overall"]["rows"] == len(rows)
        run(f"refit m.json {source} -o new.json")
        assert bitao.load("new.json").risks == pytest.approx(long.risks)


@pytest.mark.usefixtures("folder")
def test_counts_past_memory_are_sampled_and_every_row_is_counted():
    table = tallied(ROWS)[0]
    table["n"] *= 10**7
    truth = table.n[(table.status == "bad")].sum()
    for source in stored("huge", table):
        model, _ = train("tree", source, "--count n --memory 2MB", "m.json")
        assert model.statistics.class_rows[0].tolist() == [truth, table.n.sum() - truth]
    assert json.loads(run(f"evaluate m.json {source} --format json").out)["rows"] == table.n.sum()


@pytest.mark.parametrize(
    ("counts", "message"),
    [([1, 2.5], "whole number"), ([1, -1], "whole number"), ([0, 0], "zero"), ([1, 1e15], "more than")],
)
def test_counts_that_cannot_be_used_are_refused(counts, message):
    with pytest.raises(BitaoError, match=message):
        BivariateTreeClassifier().fit([[0], [1]], [0, 1], counts=counts)


@pytest.mark.usefixtures("folder")
def test_whole_weights_on_a_few_distinct_rows_raise_the_question():
    table = tallied(ROWS[[*FEATURES, "status"]])[0]
    with pytest.raises(BitaoError, match=r"give them as counts.*counts=False"):
        fit("tree", table, sample_weight=table.n)
    assert fit("tree", table, sample_weight=table.n, counts=False).model_.statistics.rows[0] == len(table) - 1
    line = f"train {stored('few', table)[0]} --target status --weight n --holdout 0 -o m.json"
    assert "--count in place of --weight" in command(*line.split()).err
    run(f"{line} --no-count")
    survey = ROWS.assign(x=np.random.default_rng(0).random(600))
    fit("tree", survey, sample_weight=survey.w * 100)


@pytest.mark.parametrize(
    "estimator",
    [
        BivariateTreeClassifier(max_leaves=6, alpha=0, random_state=0, n_jobs=1),
        BivariateTreeClassifier(**SMALL, class_weight="balanced"),
        BivariateTreeClassifier(**SMALL | {"max_leaves": 6}, pos_label="bad", monotonic_cst={"x": 1}),
        ScorecardClassifier(**QUICK),
    ],
)
@pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
def test_a_prior_is_one_factor_on_all_odds_and_is_kept(estimator):
    X, y = ROWS[FEATURES], ROWS.status
    model = estimator.fit(X, y).model_
    plain, corrected = (refit(model, X, y, prior=prior).model for prior in (None, {"bad": 0.05}))
    before, after = (np.divide(*one.predict_proba(X).T) for one in (plain, corrected))
    assert after / before == pytest.approx((after / before)[0])
    assert refit(corrected, X, y).model.fingerprint == corrected.fingerprint
    found = bitao.evaluate(corrected, X, y)
    assert "prior of 5.0% bad" in repr(found)
    assert found.measures["calibration_intercept"].value == pytest.approx(0, abs=0.1)
    assert bitao.evaluate(corrected, X, y, prior=False).measures["calibration_intercept"].value > 2


def test_a_cutoff_for_a_sensitivity_keeps_it_under_a_prior():
    X, y = ROWS[FEATURES], ROWS.status
    model = BivariateTreeClassifier(**SMALL, pos_label="bad", min_sensitivity=0.7).fit(X, y).model_
    corrected = refit(model, X, y, prior=0.03)
    assert corrected.model.target.cutoff < model.target.cutoff / 5
    assert corrected.changed == 0


def test_scikit_learn_can_route_an_exposure_to_the_score():
    with config_context(enable_metadata_routing=True):
        tree = BivariateTreeRegressor(loss="poisson", **SMALL)
        tree.set_fit_request(exposure=True).set_score_request(exposure=True)
        search = GridSearchCV(tree, {"max_leaves": [1, 2]}, cv=2, error_score="raise")
        assert search.fit(ROWS[FEATURES], ROWS.claims, exposure=ROWS.years).best_params_ == {"max_leaves": 2}


def test_a_row_fewer_hardly_moves_the_other_leaves_of_a_refit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).round(2)
    y = X.sum(axis=1) / 2 + rng.logistic(size=400) > 0
    model = BivariateTreeClassifier(max_leaves=8, denoise=True, random_state=0, n_jobs=1).fit(X, y).model_
    whole, short = (refit(model, X[first:], y[first:]).model.risks for first in (0, 1))
    assert whole == pytest.approx(model.risks, rel=1e-9)
    assert np.delete(np.abs(whole - short), model.apply(X[:1])).max() < 0.005


def test_a_rate_is_scored_with_its_exposure():
    fitted = fit("rates", ROWS)
    expected = bitao.evaluate(fitted, ROWS, ROWS.claims).measures["deviance_explained"].value
    assert fitted.score(ROWS[FEATURES], ROWS.claims, exposure=ROWS.years) == expected > 0
    with pytest.raises(BitaoError, match=r"give exposure.*exposure=False"):
        fitted.score(ROWS[FEATURES], ROWS.claims)
    assert bitao.evaluate(fitted, ROWS, ROWS.claims, exposure=False).rows == 600


@pytest.mark.parametrize(
    ("rare", "common", "event"),
    [
        ("bad", "good", "bad"),
        ("z", "a", "z"),
        (0, 1, 1),
        (False, True, True),
        ("No", "Yes", "Yes"),
        (1, 2, 1),
    ],
)
def test_the_event_is_the_class_that_says_yes_or_else_the_rarer(rare, common, event):
    y = np.where(ROWS.status == "bad", rare, common)
    model = BivariateTreeClassifier(**SMALL).fit(ROWS[FEATURES], y).model_
    assert model.classes[model.target.event] == event


def test_a_direction_without_an_event_keeps_its_meaning_or_is_refused():
    X, y = ROWS[FEATURES], ROWS.status
    tree = BivariateTreeClassifier(**SMALL, monotonic_cst={"x": -1}).fit(X, y)
    assert np.diff(tree.predict_proba({"x": [0, 4], "job": ["a", "a"]})[:, 1]) < 0
    with pytest.raises(BitaoError, match="pos_label='bad'"):
        ScorecardClassifier(cutoff=0.3).fit(X, y)
    card = fit("card", ROWS)
    assert np.diff(card.points({"x": [0, 4], "job": ["a", "a"]})) < 0
    for given in ({"cutoff": 0.3}, {"prior": 0.1}):
        with pytest.raises(BitaoError, match="pos_label"):
            refit(card, X, y, **given)


@pytest.mark.usefixtures("folder")
def test_a_survival_model_names_its_event_and_refuses_a_new_status():
    rows = ROWS.assign(claims=np.where(ROWS.claims, "Dead", np.where(ROWS.job == "a", "Alive", "Lost")))
    model, said = train("times", stored("old", rows)[0], "--event Dead --horizon 1", "m.json")
    assert "claims = Dead; censored: Alive and Lost" in said
    assert "pass --horizon" not in said
    assert "risk of claims = Dead by 1" in str(model.rules())
    assert "risk of claims = Dead" in run("evaluate m.json old.csv").out
    later = rows.replace("Dead", "Deceased")
    for source in stored("new", later):
        assert "'Deceased'" in command(*f"refit m.json {source} -o new.json".split()).err
    with pytest.raises(BitaoError, match="'Deceased' for 'claims', which training never saw"):
        bitao.evaluate(model, later, later[["claims", "years"]])


def test_the_usual_horizon_is_the_median_time_of_the_rows_that_the_weights_stand_for():
    rows = ROWS.assign(years=np.where(ROWS.claims, 1, 5) + ROWS.index % 4)
    survival = fit("times", rows, sample_weight=rows.w).model_.statistics.survival
    assert survival.horizon == np.median(rows.years.repeat(rows.w)) != np.median(rows.years)


def test_a_refit_with_hardly_a_row_followed_to_the_horizon_is_refused():
    model = fit("times", ROWS).model_
    later = ROWS.assign(years=np.where(ROWS.index < 3, 1.0, 0.2))
    for verb in (refit, lambda *given: edit(*given, prune=0)):
        with pytest.raises(BitaoError, match="reached by only 3 rows"):
            verb(model, later, later[["claims", "years"]])


@pytest.mark.usefixtures("folder")
def test_a_tree_that_must_not_learn_from_missing_values_does_not_in_a_refit():
    rows = loans(6000)[["x", "status"]]
    rows["x"] = rows.x.mask((rows.status == "bad") & (rows.index % 2 == 0))
    file, table = stored("all", rows)
    flags = "--target status --no-learn-missing --max-leaves 2 --alpha 0 --no-denoise --holdout 0 --jobs 1"
    run(f"train {file} {flags} -o m.json")
    run(f"train {table} {flags} --memory 1MB -o sampled.json")
    run(f"refit m.json {file} -o refitted.json")
    assert bitao.load("m.json").predict_proba([{"x": 0}])[0, 0] < 0.35  # Repeats were not filled as one.
    assert bitao.load("refitted.json").risks == pytest.approx(bitao.load("m.json").risks, abs=0.03)
    for model in map(bitao.load, ("sampled.json", "refitted.json")):
        leaf = model.apply([{"x": None}])[0]
        assert model.risks[leaf] < (rows.status[model.apply(rows) == leaf] == "bad").mean() - 0.02
        assert model.statistics.rows[0] == len(rows)
    assert "cannot hide them" in command(*f"refit m.json {table} -o new.json".split()).err
