"""What the report says."""

import re
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from msgspec import structs

from bitao.evaluation.evaluation import evaluate
from bitao.explanation.effects import effects
from bitao.explanation.reasons import ReasonCode
from bitao.explanation.wording.monitoring import verdict
from bitao.formatting import figure_text
from bitao.intervals import Estimate
from bitao.model.links import LeafLink
from bitao.model.splits import Leaf, Line
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from bitao.report import monitor_page
from support.figures import rated, timed
from support.pictures import counted_model, drifting, loans, random_case, scorecard_case, show, texts
from support.trees import MIXED, decoded, numeric_schema


def test_leaves_have_intervals_and_reasons():
    page = show(*loans())
    assert texts(page, "#rule-0 .estimate") == ["0.0% 0.0% to 8.8%"]
    assert texts(page, "#rule-1 .reasons li") == [
        "amount < 900.5 (risk up by 25.0 percentage points)",
        "amount relative to price (amount >= 0.25 + 0.5*price) (risk up by 16.7 percentage points)",
    ]
    page = show(
        *loans(), reasons=1, reason_codes={"amount": ReasonCode("A1", "", "", "Size of loan", "Size of loan")}
    )
    assert texts(page, "#rule-1 .reasons li") == ["A1: Size of loan (risk up by 41.7 percentage points)"]


def test_there_are_no_reasons_when_the_event_was_never_named():
    page = show(*loans(arguments={"pos_label": None}))
    assert texts(page, ".reasons") == []
    assert "not told which class is the event" in texts(page, "#rules .lead")[0]


def test_every_score_says_whether_its_rows_were_trained_on_and_only_new_rows_get_a_headline():
    model, X, y = loans()
    half = {name: column[::2] for name, column in X.items()}, y[::2]
    for page, origin in (
        (show(model, X, y, trained_on="no"), "trained on"),
        (show(model, *half), "not known whether trained on"),
    ):
        assert texts(page, "#results .tag, .headlines .tag") == [origin]
        assert "no score on rows that are known to have been kept out" in texts(page, "#summary")[0]
    scores = [evaluate(model, *half, trained_on="no", label="test file").to_dict()]
    page = show(replace(model, provenance={"scores": scores}), X, y)
    assert texts(page, "#results .tag") == ["not trained on", "trained on"]
    assert (
        "60 rows not trained on (test file). The prediction was right for 83.3%" in texts(page, "#summary")[0]
    )
    assert texts(page, "#rule-1 .estimate b") == ["75.0%", "75.0%"]


def test_there_is_one_score_with_its_source_and_its_baselines():
    model, X, y = loans()
    ours = structs.replace(
        evaluate(model, X, y), trained_on="no", source="From five folds.", findings=("We lose.",)
    )
    theirs = structs.replace(
        ours,
        label="logistic model",
        measures={"auc": Estimate(0.9, 0.8, 0.95)},
        differences={"auc": Estimate(-0.03, -0.05, -0.01)},
    )
    cutoff = {"value": 0.2, "sensitivity": 1.0, "specificity": 0.5, "events": 40, "non_events": 80}
    provenance = {"scores": [ours.to_dict(), theirs.to_dict()], "training": {"cutoff": cutoff}}
    page = show(replace(model, provenance=provenance, target=replace(model.target, cutoff=0.2)))
    assert re.search(
        r"From five folds\. The prediction was right for 83\.3%.*We lose\.", texts(page, "#summary")[0]
    )
    assert texts(page, ".measures thead th") == ["Measure", "This model", "Logistic model"]
    assert "0.900 -0.030 (-0.050 to -0.010)" in texts(page, ".measures td")
    assert texts(page, "#results")[0].count("Sensitivity") == 1
    assert "sensitivity: 1" not in page.text


def test_the_summary_names_every_column_that_is_used():
    model = random_case(0, 40, schema=numeric_schema(12))[0]
    assert set(re.findall(r"x\d+", texts(show(model), ".prose dd")[1])) == set(model.used_features)


def test_a_class_that_is_a_number_is_not_run_together_with_a_figure():
    page = show(replace(loans()[0], target=Target("default", (0, 1), 0)))
    assert "75.0% class 0" in texts(page, ".desk .leaf text")
    assert "share of class 0 was 33.3%" in texts(page, "#summary")[0]


def test_labels_name_the_columns_in_rules_plots_and_tables():
    page = show(*loans(), labels={"amount": ("loan", "EUR"), "price": ("cost", "EUR"), "status": "outcome"})
    assert texts(page, "#rule-1 .test li") == ["loan >= 0.25 + 0.5*cost", "loan < 900.5 EUR"]
    assert {"loan (EUR)", "cost (EUR)", "loan - 0.5*cost"} <= set(texts(page, "#node-0 text"))
    for section in ("h1", "#summary", "#tree", "#rules", "#decisions", ".witnesses", ".pairs"):
        assert not re.search("amount|price|status", texts(page, section)[0])


def test_an_example_that_needs_a_fraction_says_so():
    tree = Tree([Line(0, threshold=3.1), Leaf(), Line(0, threshold=3.3), Leaf(), Leaf()])
    model = counted_model(numeric_schema(1), tree, Target(), np.arange(8.0)[:, None], np.ones(8))[0]
    page = show(replace(model, link=LeafLink(Predictions(np.array([1.0, 5.0, 1.0])))))
    assert all("No example was found in whole numbers" in row for row in texts(page, ".witnesses tbody tr"))
    assert "whole numbers" not in texts(show(loans()[0]), ".witnesses")[0]


def test_each_group_has_each_measure_as_evaluate_gives_it():
    model, X, y = loans()
    region = np.where(np.arange(120) % 3, "north", "<b>south")
    found, page = evaluate(model, X, y, by=region), show(model, X, y, by=region)
    for measure in found.groups[0].measures:
        rows = f".forest[data-measure={measure}] tbody"
        assert texts(page, f"{rows} th") == ["<b>south 40 rows", "north 80 rows"]
        assert texts(page, f"{rows} b") == [
            figure_text(measure, g.measures[measure].value) for g in found.groups
        ]


def test_a_leaf_of_rates_has_its_events_exposure_and_rate():
    model, encoded, counts, years = rated("poisson", 600)
    page = show(model, decoded(MIXED, encoded), counts, exposure=years)
    own = model.tree.apply(encoded) == 1
    events, exposure = counts[own].sum(), years[own].sum()
    said = {f"{events:.0f} events", f"exposure {exposure:.4g}"}
    assert said | {f"observed {events / exposure:.4g}"} <= set(
        texts(page, ".desk .leaf[data-first='1'] text")
    )
    assert said <= set(texts(page, "#rule-1 small"))
    assert {"Deviance explained", "Gini index", "Actual / expected"} <= set(texts(page, ".measures th"))
    assert texts(page, "#results figcaption b") == ["Actual against expected.", "Lorenz curve."]


def test_a_survival_tree_has_a_curve_for_each_leaf_and_says_where_follow_up_is_short():
    model, encoded, seen, time = timed(100)
    page = show(model, decoded(MIXED, encoded), (seen, time))
    short = ~model.statistics.survival.enough[model.tree.leaf_nodes]
    assert [bool(figure.select(".caution")) for figure in page.select("#survival figure")] == short.tolist()
    assert 0 < len(texts(page, ".rules .answer .tag")) == short.sum()
    assert {"C-index", "Brier score at time 1", "Calibration slope at time 1"} <= set(
        texts(page, ".measures th")
    )
    assert texts(page, "#results figcaption b") == ["Calibration.", "Decision curve."]


@pytest.mark.parametrize("classes", [("bad", "good"), None])
def test_a_scorecard_has_its_points_its_bands_and_a_plot_of_each_pair(classes):
    card, X, y = scorecard_case(classes)
    page, table = show(card, X, y, trained_on="no"), card.rules()
    assert texts(page, ".points .gain") == [
        str(table.start),
        *(table.points_text(n.points) for n in table),
    ]
    assert texts(page, ".points .test") == [n.words for n in table]
    bands = card.band_of(card.points(X))
    for band, row in enumerate(page.select(".bands tbody tr")):
        observed = np.mean(y[bands == band] == "bad" if classes else y[bands == band])
        assert float(row.select(".estimate")[1]["data-sort"]) == pytest.approx(observed)
    assert texts(page, ".conversions dd") == [one.text for one in table.conversions]
    paired = [any(len(node.features) == 2 for node in tree.nodes) for tree in card.trees]
    figures = page.select("#decisions figure")
    assert [figure["id"] for figure in figures] == [f"node-{at + 1}" for at in np.flatnonzero(paired)]


@pytest.mark.parametrize("by", [None, "month"])
def test_the_monitor_s_page_leads_with_what_moved(by):
    page = BeautifulSoup(monitor_page(drifting(by)), "html.parser")
    assert texts(page, "#verdict") == [verdict(drifting(by))]
    assert texts(page, "#shifts figcaption b")[0] == "debt drift"
    assert len(page.select("#shifts figure:first-child svg")) == bool(by)
    assert [bool(row.select(".alarm")) for row in page.select(".periods tbody tr")] == [
        False,
        False,
        True,
        True,
    ] * bool(by)


def test_the_printed_witnesses_reach_the_printed_leaves():
    model = loans()[0]
    page = show(model)
    assert texts(page, ".features .direction") == ["↕ goes both ways", "↘ never rises"]
    cells = texts(page, ".witnesses td")
    assert [cell.split()[0] for cell in cells[1::4]] == ["rises", "falls"]
    for amounts, leaves, rest in zip(cells[0::4], cells[2::4], cells[3::4], strict=True):
        rows = [
            {"amount": float(amount), "price": float(rest.removeprefix("price = "))}
            for amount in amounts.split("→")
        ]
        assert " → ".join(map(str, model.apply(rows))) == leaves


def test_constraints_pairs_and_the_parent_are_shown():
    kept = {"monotonic": {"price": -1}, "pairs": [["price", "amount"]], "unpaired": ["age"]}
    page = show(*loans(constraints=kept, parent="ab" * 32, revision={"changes": ["Pruned node 4."]}))
    assert texts(page, "#features .tag") == ["as required", "allowed"]
    assert texts(page, "#pair-limits") == [
        "Only these could share a condition: price with amount. Never paired: age."
    ]
    assert "ab" * 32 in texts(page, "#parent")[0]
    assert texts(page, "#parent li") == ["Pruned node 4."]
    assert texts(page, ".alarm") == []
    page = show(*loans(constraints={"monotonic": {"amount": 1}, "unpaired": ["price"]}))
    assert texts(page, "#features .alarm") == ["breaks its constraint", "not allowed"]
    assert "does not hold. As amount rises" in texts(page, "#summary .alarm")[0]


def test_a_cut_off_has_its_out_of_fold_figures_with_intervals():
    stored = {"value": 0.2, "sensitivity": 1.0, "specificity": 0.5, "events": 40, "non_events": 80}
    model = loans(training={"cutoff": stored})[0]
    page = show(replace(model, target=replace(model.target, cutoff=0.2)))
    assert texts(page, ".measures td") == ["100.0% 91.2% to 100.0%", "50.0% 39.3% to 60.7%"]
    assert texts(show(model), ".measures") == []


def test_the_page_says_what_rows_it_holds():
    model, X, y = loans()
    for page_of, saying, has_dots in (
        (lambda: show(model, X, y, density=False), "holds real rows", True),
        (lambda: show(model, X, density=False), "holds real rows", True),
        (lambda: show(model, X, y), "counts, not single rows", False),
        (lambda: show(model), "no rows of data", False),
    ):
        page = page_of()
        assert saying in texts(page, "#disclosure")[0]
        assert bool(texts(page, ":is(#tree, #decisions) [stroke-linecap=round]")) == has_dots


def test_a_rate_names_its_exposure_wherever_it_is_given():
    model, encoded, counts, years = rated("poisson", 600)
    model = model.with_provenance(training={"loss": "poisson", "exposure": "years"})
    page = show(model, decoded(MIXED, encoded), counts, exposure=years, by=["a", "b"] * 300)
    places = ("h1", ".prose", ".desk > svg", "#rules th:nth-child(2)", "#rules th:nth-child(5)", ".reasons")
    for place in (*places, "#results figcaption", "#groups .lead", "#features .lead"):
        assert "per unit of years" in texts(page, place)[0], place
    assert "predicted rate per unit of years observed" in " ".join(texts(page, ".desk .parts .leaf text"))


def test_a_risk_names_its_horizon_and_a_leaf_says_which_risk_is_which():
    model, encoded, seen, time = timed(400)
    model = model.with_provenance(training={"loss": "survival", "duration": "t"})
    page = show(model, decoded(MIXED, encoded), (seen, time), labels={"t": ("follow-up", "year")})
    places = ("h1", ".prose", "#tree .lead", "#rules th:nth-child(2)", "#rules th:nth-child(5)")
    for place in (*places, "#results figcaption", "#features .lead", "#decisions .lead"):
        assert "by 1 year" in texts(page, place)[0], place
    own, observed = model.tree.apply(encoded) == 1, model.statistics.survival.risk(model.tree.leaf_nodes[1])
    card = " ".join(texts(page, ".desk .parts .leaf[data-first='1'] text"))
    assert card.startswith(f"70% predicted risk by 1 year observed {observed.value:.1%}")
    assert f"{(time[own] >= 1).sum()} still followed" in card
    assert f"{seen[own].sum()} events in all follow-up" in texts(page, "#rule-1 small")


def test_a_scorecard_has_its_directions_and_is_held_to_the_required_ones():
    card = scorecard_case()[0]
    found = {effect.feature: effect for effect in effects(card)}
    name = next(name for name, effect in found.items() if effect.falls)
    page = show(card.with_provenance(constraints={"monotonic": {name: 1}}))
    assert len([text for text in texts(page, ".features .direction") if text]) == len(found)
    assert texts(page, "#features .alarm") == ["breaks its constraint"]
    assert "can raise or lower the probability of bad" in texts(page, "#summary")[0]
