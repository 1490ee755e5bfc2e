"""`bitao report`, and the pictures of trees from the real trainer."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.report import html_report, plot_path, plot_phase_diagram
from support.cli import bitao
from support.figures import rated, timed
from support.pictures import loans, random_case
from support.trees import MIXED, decoded


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X, y = loans()
    model.save("m.json")
    pd.DataFrame(X).assign(status=y).to_csv("all.csv", index=False)
    pd.DataFrame(X).assign(status=y)[::2].to_csv("half.csv", index=False, sep=";", decimal=",")
    pd.DataFrame(X).to_csv("unlabelled.csv", index=False)
    return model, X, y


def test_the_file_is_the_page_that_python_gives(case, tmp_path):
    run = bitao("report", "m.json", "all.csv", "-o", "r.html")
    assert (run.code, run.out) == (0, "")
    assert "real rows" not in run.err
    assert (tmp_path / "r.html").read_text("utf-8").strip() == html_report(*case).strip()
    assert bitao("report", "m.json", "-o", "-").out.strip() == html_report(case[0]).strip()
    run = bitao("report", "m.json", "all.csv", "--no-density", "-o", "-")
    assert "holds real rows" in run.err
    assert run.out.strip() == html_report(*case, density=False).strip()


def test_options_reach_the_page(case, tmp_path):
    (tmp_path / "codes.csv").write_text("feature,code,text\namount,A1,Size of loan\n")
    options = ("--density", "--held-out", "--title", "Loans & co", "--reason-codes", "codes.csv")
    run = bitao("report", "m.json", "half.csv", *options, "-o", "-")
    assert "real rows" not in run.err + run.out
    for text in ("from 60 rows not trained on", "<h1>Loans &amp; co</h1>", "A1: Size of loan"):
        assert text in run.out


def test_labels_and_groups_reach_the_page(case, tmp_path):
    _, X, y = case
    pd.DataFrame(X).assign(status=y, region=["north", "south"] * 60).to_csv("regions.csv", index=False)
    (tmp_path / "labels.csv").write_text("feature,label,unit\namount,size of loan,EUR\n")
    run = bitao("report", "m.json", "regions.csv", "--by", "region", "--labels", "labels.csv", "-o", "-")
    for text in ("for each value of region", "south <small>60 rows", "size of loan &lt; 900.5 EUR"):
        assert text in run.out


def test_a_rate_s_exposure_and_a_survival_tree_s_times_are_read(case):
    model, encoded, counts, years = rated("poisson", 200)
    model.save("rate.json")
    pd.DataFrame(decoded(MIXED, encoded)).assign(target=counts, years=years).to_csv("claims.csv", index=False)
    assert "Gini index" in bitao("report", "rate.json", "claims.csv", "--exposure", "years", "-o", "-").out
    assert "--exposure" in bitao("report", "rate.json", "claims.csv", "-o", "-").err
    model, encoded, seen, days = timed(200)
    model.save("timed.json")
    pd.DataFrame(decoded(MIXED, encoded)).assign(target=seen * 1, days=days).to_csv("times.csv", index=False)
    assert "C-index" in bitao("report", "timed.json", "times.csv", "--duration", "days", "-o", "-").out


def test_rows_without_labels_are_drawn_but_not_scored(case):
    run = bitao("report", "m.json", "unlabelled.csv", "-o", "-")
    assert "drawn but not scored" in run.err
    assert "since they have no labels" in run.out
    assert 'id="results"' not in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--held-out"], "need DATA"),
        (["unlabelled.csv", "--held-out"], "'status'"),
        (["--stability", "all.csv"], "is not the JSON"),
        (["--stability", "m.json"], "not what `bitao stability` writes"),
        (["--reasons", "99"], "from 1 to 20"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(case, tmp_path, arguments, message):
    run = bitao("report", "m.json", *arguments, "-o", "r.html")
    assert run.code == 1
    assert message in run.err
    assert not (tmp_path / "r.html").exists()


def test_the_data_is_never_overwritten(case, tmp_path):
    before = (tmp_path / "all.csv").read_bytes()
    assert bitao("report", "m.json", "all.csv", "-o", "all.csv").code == 1
    assert (tmp_path / "all.csv").read_bytes() == before


def test_stability_and_a_revision_show_for_their_own_model(case):
    _, X, y = case
    trained = BivariateTreeClassifier(max_leaves=3, alpha=0, pos_label="bad", random_state=0, n_jobs=1)
    parent = trained.fit(X, y, target_name="status").model_
    parent.save("t.json")
    assert bitao("stability", "t.json", "all.csv", "--resamples", 3, "--jobs", 1, "-o", "s.json").code == 0
    page = bitao("report", "t.json", "--stability", "s.json", "-o", "-").out
    assert "3 resamples of 120 rows" in page
    assert "3 of 3" in page
    assert bitao("refit", "t.json", "half.csv", "-o", "new.json").code == 0
    assert parent.fingerprint in bitao("report", "new.json", "-o", "-").out
    assert parent.fingerprint[:12] in bitao("report", "new.json", "--stability", "s.json", "-o", "-").err


def test_the_trainer_s_results_can_be_drawn():
    plt.switch_backend("agg")
    _, X, y = random_case(0, 3, classes=None, n_rows=300)
    estimator = BivariateTreeRegressor(max_leaves=6, random_state=0, n_jobs=1).fit(X, y)
    chosen = f"chosen: {estimator.model_.n_leaves} leaves"
    assert chosen in html_report(estimator, X, y)
    assert plot_path(estimator).texts[0].get_text() == chosen
    path = estimator.path(X, y)
    assert plot_path(path).texts[0].get_text() == f"chosen: {path.best.leaves} leaves"
    assert plot_path(path).get_ylabel() == "mean squared error"
    diagram = estimator.phase_diagram(X, y, alphas=[0.01, 1], costs=[1, 3])
    assert [
        int(text.get_text()) for text in plot_phase_diagram(diagram).texts
    ] == diagram.leaves.ravel().tolist()
    plt.close("all")
