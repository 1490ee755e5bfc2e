"""A scorecard goes to a spreadsheet and back, and a published score comes in the same way."""

import csv
import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bitao
from bitao.compiler import verify
from bitao.errors import BitaoError, BitaoWarning
from bitao.faces import face_of, loads
from bitao.model.storage.modelfile import dumps
from bitao.trainer import edit, refit
from support.cli import bitao as run
from support.trees import MIXED, decoded, random_encoded, random_scorecard

N = 2000
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(18, 90, N),
        "months": rng.choice([-7, *range(-3, 20)], N),
        "job": rng.choice(["fixed", "freelance", "part time"], N),
        "amount": np.where(rng.random(N) < 0.05, np.nan, rng.uniform(1, 9, N).round(2)),
        "price": rng.uniform(2, 9, N).round(2),
        "flag": rng.integers(0, 2, N),
    }
)
SCORE = (X.age >= 65) * 1.0 + (X.age >= 75) + X.flag + (X.months == -7) - (X.job == "fixed") - 2
Y = pd.Series(rng.random(N) < expit(SCORE + (X.amount > X.price)), name="bad").astype(int)
TYPED = """characteristic,bin,points
start,always,500
age,age < 65,10
age,65 <= age < 75,-10
age,age >= 75,-30
age,age is missing,0
months,months < -2,1
months,if -2 <= months < 6,2
months,months >= 6,3
months,months = -7,-25
months,months is missing,0
job,job = fixed,15
job,job != fixed,-8
job,job is missing,0
amount / price,amount / price < 1,12
amount / price,amount / price >= 1,-12
amount / price,amount or price is missing,4
"""
AGE = "age,age < 65,10\nage,65 <= age < 75,-10\nage,age >= 75,-30\nage,age is missing,0\n"


@pytest.fixture
def file(tmp_path):
    def written(text, encoding="utf-8"):
        (path := tmp_path / "card.csv").write_text(text, encoding)
        return path

    return written


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    (path := tmp_path_factory.mktemp("typed") / "typed.csv").write_text(TYPED)
    return bitao.ScorecardClassifier(points_file=path, base_odds=40).fit(X, Y).model_


def lines_of(card):
    return {one.text: one.points for characteristic in card.characteristics for one in characteristic.bins}


def test_a_typed_card_is_written_as_it_was_typed(card):
    written = list(csv.reader(io.StringIO(card.rules().format("points"))))
    assert written[0] == ["characteristic", "bin", "points", "rows", "rate"]
    assert [row[:3] for row in written] == list(csv.reader(io.StringIO(TYPED)))
    assert [float(cell) for cell in written[2][3:]] == pytest.approx(
        [(X.age < 65).sum(), Y[X.age < 65].mean()], abs=1e-4
    )


@cache
def trained(kind):
    if kind == "survival":
        times = np.random.default_rng(1).exponential(np.exp(-SCORE))
        y = pd.DataFrame({"died": times < 9, "days": times.clip(max=9)})
        return bitao.SurvivalScorecard(horizon=3, n_jobs=1).fit(X, y).model_, y
    estimator = {
        "odds": bitao.ScorecardClassifier(special_values={"months": [-7]}),
        "bedside": bitao.ScorecardClassifier(max_points=10),
        "value": bitao.ScorecardRegressor(),
        "rate": bitao.ScorecardRegressor(loss="poisson"),
    }[kind]
    return estimator.set_params(n_jobs=1, random_state=0).fit(X, Y).model_, Y


KINDS = ["odds", "bedside", "value", "rate", "survival"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_untouched_file_gives_the_same_model_and_so_do_its_bins_typed_anew(kind, file):
    card, y = trained(kind)
    text = card.rules().format("points")
    same = edit(card, X, y, points=file(text))
    assert (same.model.fingerprint, same.changed) == (card.fingerprint, 0)
    respaced = text.replace(" is missing", "  is missing")
    assert (edit(card, X, y, points=file(respaced)).model.points(X) == card.points(X)).all()
    blank = "\n".join(line and ",".join(line.split(",")[:-3]) + ",,," for line in text.splitlines()[1:])
    refitted = edit(card, X, y, points=file(f"{text.splitlines()[0]}\n{blank}")).model
    assert np.corrcoef(refitted.points(X), card.points(X))[0, 1] > 0.95


@pytest.mark.parametrize("seed", range(6))
def test_any_sum_of_trees_comes_back_untouched(seed, file):
    card, rng = face_of(random_scorecard(seed, 6)), np.random.default_rng(seed)
    rows, y = decoded(MIXED, random_encoded(rng, MIXED, 200)), rng.choice(["bad", "good"], 200)
    text = card.rules().format("points")
    assert not any(row[1].startswith(tuple("-+=@'")) for row in csv.reader(io.StringIO(text)))
    assert edit(card, rows, y, points=file(text)).model.fingerprint == card.fingerprint


def test_typed_changes_move_just_their_rows(card, file):
    text = TYPED.replace("65", "60").replace("job = fixed,15", "job = fixed,20")
    text = "".join(line for line in text.splitlines(keepends=True) if not line.startswith("months"))
    revision = edit(card, X, Y, points=file(text))
    expected = (
        card.points(X) - card.contributions(X)[:, 1] + 5 * (X.job == "fixed") - 20 * X.age.between(60, 64)
    )
    assert (revision.model.points(X) == expected).all()
    assert revision.changes[:3] == (
        "Struck months.",
        "Changed the bins of age, which now has 3 bins and one for missing values.",
        "Set the points of 1 bin of job.",
    )
    assert "leave the start blank" in revision.changes[3]


def test_blank_points_are_fitted_around_the_typed_and_merged_bins_as_one(card, file):
    text = TYPED.replace("< 1,12", "< 1 or missing,").replace(
        "amount / price,amount or price is missing,4\n", ""
    )
    new = edit(card, X, Y, points=file(text + "flag,0,\n,1,\n")).model
    points = lines_of(new)
    assert points["flag < 1"] - points["flag >= 1"] == pytest.approx(
        23, abs=3
    )  # As logistic regression has it.
    assert points["amount / price < 1"] == points["amount or price is missing"] == pytest.approx(17, abs=6)
    assert new.contributions(X)[:, :3].tolist() == card.contributions(X)[:, :3].tolist()
    assert new.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.005)


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        (["<= 64", "65 <= age <= 74", ">= 75"], lambda x: (x.age >= 65) * 1 + (x.age >= 75)),
        (
            ["age > 40", "age <= 20", "20 < age <= 40"],
            lambda x: (x.age <= 40) * 1 + x.age.between(20, 40, "right"),
        ),
        (["age < 30 or age >= 70", "otherwise"], lambda x: x.age.between(30, 70, "left")),
        (["age != 30", "age = 30"], lambda x: x.age == 30),
        (["job = Fixed", '"job in {freelance, part time}"'], lambda x: x.job != "fixed"),
        (
            ["age < 30", "job = fixed and age >= 30", "job != fixed and 30 <= age < 50", "otherwise"],
            lambda x: np.select([x.age < 30, x.job == "fixed", x.age < 50], [0, 1, 2], 3),
        ),
        (["months >= 6", "months < 6 or missing"], lambda x: x.months < 6),
        (["flag = no", "flag = yes"], lambda x: x.flag),
    ],
)
def test_bins_mean_what_they_say_and_survive_another_trip(card, file, bins, expected):
    text = "characteristic,bin,points\n" + "".join(f"age,{one},{at}\n" for at, one in enumerate(bins))
    new = loads(dumps(edit(card, X, Y, points=file(text)).model))
    rows = pd.concat([X, X.assign(age=X.age + 0.5)])
    assert new.contributions(rows)[:, 0].tolist() == np.asarray(expected(rows), int).tolist()
    again = edit(card, X, Y, points=file(new.rules().format("points"))).model
    assert (again.points(rows) == new.points(rows)).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("age < 65", "age < 70", r"Rows 2 and 3 of .*overlap: both take 65 <= age < 70\."),
        ("age < 65", "age <= 65", r"Rows 2 and 3 .*both take age = 65\."),
        ("age < 65", "age < 60", r"Rows 2 and 3 .*hole: none takes 60 <= age < 65\."),
        ("age >= 75", "75 <= age < 99", r"Row 4 .*hole: none takes age >= 99\."),
        ("job != fixed", "job = freelance", r"Rows 11 to 13 .*none takes job = part time"),
        ("job != fixed", "job != freelance", r"Rows 11 and 12 .*both take job = fixed"),
        ("age >= 75", "age >= 75 or missing", r"Rows 4 and 5 .*both take rows where age is missing"),
        ("amount / price,amount or price is missing,4\n", "", "hole.*Add the bin 'amount is missing'"),
        ("age < 65", "agee < 65", r"Row 2 of .*Did you mean 'age'"),
        ("age < 65", "age - 2*months < 65", "Row 2 of .*not on a sum"),
        ("age < 65", "age < 65 and job = fixed and flag = 1", "one column, one ratio or one pair"),
        ("age < 65", "#NAME?", "Row 2 of "),
        ("age < 65,10", ",10", "Row 2 of .* has no bin"),
        ("65,10", "65,1.5", "Row 2 of .*whole number"),
        ("65,10", "65,1.000", "Row 2 of .*whole number"),
        ("65,10", "65,90000", "over 20,000 apart"),
        ("months < -2,1\nmonths,if -2", "months < -7,1\nmonths,if -7", "-7 is a special code"),
        ("bin,points", "bin,pionts", "Did you mean 'points'"),
    ],
)
def test_a_faulty_file_is_refused_by_row(card, file, old, new, message):
    with pytest.raises(BitaoError, match=message):
        edit(card, X, Y, points=file(TYPED.replace(old, new)))


def test_typed_points_must_keep_a_monotone_effect(file):
    card = bitao.ScorecardClassifier(points_file=file(TYPED), monotonic_cst={"age": 1}, pos_label=1).fit(X, Y)
    with pytest.raises(
        BitaoError, match=r"Rows 3 and 4 .*risk must not fall as 'age' rises, so the points must not rise"
    ):
        edit(card, X, Y, points=file(TYPED.replace("75,-30", "75,0")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_may_be_saved_as_excel_saves_it(card, file, encoding):
    rows = [line.split(",") for line in TYPED.splitlines()]
    lines = [
        f"{name};{text};{points}{',00' * (at > 0)};geprüft" for at, (name, text, points) in enumerate(rows)
    ]
    text = "\r\n".join([*lines[:6], ";;;", *lines[6:]])
    assert edit(card, X, Y, points=file(text, encoding)).model.fingerprint == card.fingerprint


def test_capitals_in_a_name_do_not_start_another_characteristic(card, file):
    text = TYPED.replace("age,age < 65", "Age,age < 65")
    assert edit(card, X, Y, points=file(text)).model.fingerprint == card.fingerprint


def test_rows_typed_in_an_editor_may_leave_off_the_counts(card, file):
    text = card.rules().format("points") + "flag,flag = 0,4\nflag,flag = 1,-4\n"
    assert (edit(card, X, Y, points=file(text)).model.points(X) == card.points(X) + 4 - 8 * X.flag).all()


def test_otherwise_takes_missing_values_whether_or_not_training_had_any(card, file):
    text = "characteristic,bin,points\nage,< 65,0\nage,otherwise,9\namount,< 5,0\namount,otherwise,7\n"
    new = edit(card, X, Y, points=file(text)).model
    assert new.contributions([{"age": None, "amount": None}]).tolist() == [[9, 7]]


def test_a_reason_gives_the_value_of_a_column_of_0_and_1(file):
    score = file("characteristic,bin,points\nflag,1,1\nflag,0,0\nflag,missing,0\n")
    card = bitao.ScorecardClassifier(points_file=score, cutoff=0.4).fit(X, Y).model_
    assert card.reasons([{"flag": 1}, {"flag": 0}], 1) == [["flag = 1"], []]


def test_a_published_score_keeps_its_totals_and_is_calibrated_exported_and_served(file, tmp_path):
    score = file("characteristic,bin,points\nage,< 65,0\n,65 <= age < 75,1\n,>= 75,2\nflag,1,1\nflag,0,0\n")
    X.assign(bad=Y).to_csv(data := tmp_path / "rows.csv", index=False)
    run(
        "train",
        data,
        "--target",
        "bad",
        "--scorecard",
        "--points",
        score,
        "-o",
        saved := tmp_path / "score.json",
    )
    card = bitao.load(saved)
    assert (card.points(X) == (X.age >= 65) * 1 + (X.age >= 75) + X.flag).all()
    assert card.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=1e-4)
    assert card.link.factor == pytest.approx(np.e, rel=0.2)
    assert card.reasons([{"age": 80, "flag": 0}], 2) == [["age too high"]]
    run("verify", saved, "--to", "sql", "--reasons", "2")
    run("rules", saved, "--format", "points", "-o", score)
    run("edit", saved, data, "--points", score, "-o", again := tmp_path / "again.json")
    assert bitao.load(again).fingerprint == card.fingerprint


def test_a_published_card_keeps_a_scale_that_is_given_even_if_it_is_the_usual_one(file):
    kept, fitted = (
        bitao.ScorecardClassifier(points_file=file(TYPED), **scale).fit(X, Y)
        for scale in ({"base_score": 600}, {})
    )
    usual = 1 / (1 + 50 * 2 ** ((kept.points(X) - 600) / 20))
    assert (kept.points(X) == fitted.points(X)).all()
    assert kept.predict_proba(X)[:, 1] == pytest.approx(usual)
    assert fitted.predict_proba(X)[:, 1] != pytest.approx(usual, abs=0.01)


def test_verify_counts_the_bins_that_a_card_prints(card):
    assert "reaching 15 of 15 bins." in str(verify(card, targets=["onnx"]))


def test_a_published_score_may_fall_with_risk_leave_blanks_or_predict_a_number(file):
    falling = bitao.ScorecardClassifier(points_file=file(TYPED)).fit(X, Y)
    assert falling.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=1e-3)
    assert falling.model_.base == 500
    path = file("characteristic,bin,points\nage,< 65,0\n,65 <= age < 75,5\n,>= 75,10\nflag,1,\nflag,0,\n")
    with pytest.warns(BitaoWarning, match="no bin for a missing value of age and flag"):
        points = lines_of(bitao.ScorecardClassifier(points_file=path).fit(X, Y).model_)
    assert (points["flag < 1"], points["flag >= 1"]) == (0, pytest.approx(5, abs=1))
    with pytest.warns(BitaoWarning, match="no bin for a missing value"):
        value = bitao.ScorecardRegressor(points_file=path).fit(
            X, y := SCORE + (X.job == "fixed") - (X.months == -7)
        )
    assert value.predict(X) == pytest.approx(y, abs=0.02)


@pytest.mark.parametrize("kind", [*KINDS[:4], "tree", "regression tree"])
def test_intercept_only_moves_the_level_and_no_ranking(kind):
    trees = {"tree": bitao.BivariateTreeClassifier, "regression tree": bitao.BivariateTreeRegressor}
    model = trees[kind](max_leaves=4, n_jobs=1).fit(X, Y).model_ if kind in trees else trained(kind)[0]
    later = (Y == 1) | (np.arange(N) % 3 == 0)
    new = refit(model, X[later], Y[later], intercept_only=True).model
    before, after = (one.risks[one.prediction_index(one.apply(X))] for one in (model, new))
    assert after[later].mean() == pytest.approx(Y[later].mean(), abs=0.005)
    assert pd.Series(before).rank().equals(pd.Series(after).rank())
    assert [own.tolist() for own in new.leaf_values] == [own.tolist() for own in model.leaf_values]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_cutoff_in_points_moves_only_the_decisions(kind):
    card, _ = trained(kind)
    total = int(np.median(card.points(X)))
    new = loads(dumps(edit(card, X[:500], Y[:500], cutoff_points=total).model))
    assert (new.predict_proba(X) == card.predict_proba(X)).all()
    assert ((new.predict(X) == 1) == ((card.points(X) >= total) == (kind == "bedside"))).all()
    assert (new.history.parent, new.history.training.rows) == (card.fingerprint, N)
    assert new.reasons(X[:50], 2) == card.with_cutoff(new.target.cutoff).reasons(X[:50], 2)
    with pytest.raises(BitaoError, match="must be a whole number from"):
        edit(card, X, Y, cutoff_points=5000)


def test_a_trees_cutoff_moves_only_its_decisions(tmp_path):
    tree = bitao.BivariateTreeClassifier(max_leaves=4, n_jobs=1).fit(X, Y).model_
    tree.save(old := tmp_path / "old.json")
    X.assign(bad=Y)[:300].to_csv(data := tmp_path / "rows.csv", index=False)
    assert run("edit", old, data, "--cutoff", 0.2, "-o", tmp_path / "new.json").code == 0
    new, risk = bitao.load(tmp_path / "new.json"), tree.predict_proba(X)[:, 1]
    assert (new.predict_proba(X)[:, 1] == risk).all()
    assert (new.predict(X) == (risk >= 0.2)).all()


def test_striking_a_required_column_is_said(file):
    card = bitao.ScorecardClassifier(required_features=["flag"], n_jobs=1).fit(X, Y).model_
    text = "".join(line for line in card.rules().format("points").splitlines(True) if "flag" not in line)
    assert "Struck flag, which training was told to require." in edit(card, X, Y, points=file(text)).changes


def test_a_file_may_name_levels_that_the_model_does_not_list(file):
    rows = X.assign(town=[f"t{at % 70}" for at in range(N)])
    card = bitao.ScorecardClassifier(points_file=file(TYPED)).fit(rows, Y).model_
    text = TYPED + 'town,"town in {t1, t2}",-5\ntown,otherwise,0\n'
    new = edit(card, rows, Y, points=file(text)).model
    assert (new.contributions(rows)[:, -1] == -5 * rows.town.isin(["t1", "t2"])).all()
    text = new.rules().format("points")
    assert edit(new, rows, Y, points=file(text)).model.fingerprint == new.fingerprint
    again = edit(new, rows, Y, points=file(text.replace("t1, t2", "t1, t2, t3"))).model
    assert (again.contributions(rows)[:, -1] == -5 * rows.town.isin(["t1", "t2", "t3"])).all()
