"""A scorecard is explained and served as a tree is, and its suggestions are the nearest there are."""

import csv
import io
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from bitao.faces import face_of
from bitao.model.links import OddsLink, StepLink
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Line
from bitao.model.statistics import summarise_column
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.runtime import create_app
from support.cli import bitao
from support.trees import (
    MIXED,
    counted_scorecard,
    decoded,
    numeric_schema,
    random_encoded,
    random_scorecard,
    random_tree,
)

SMALL = Schema((*numeric_schema(3), Feature("kind", ("a", "b", "c"))))
AXES = [range(9), range(-6, 7), range(20), range(3)]
EVERYWHERE = np.array(list(product(*AXES)), float)


def records(schema, encoded):
    return pd.DataFrame(decoded(schema, encoded)).to_dict("records")


def small_card(rng, is_classifier):
    trees = [random_tree(rng, SMALL, int(rng.integers(1, 4)), EVERYWHERE, cases=0.3) for _ in range(6)]
    trees = [Tree([n.stated(20, 20) if isinstance(n, Line) else n for n in tree.nodes]) for tree in trees]
    points = [rng.integers(-40, 41, tree.n_leaves) for tree in trees]
    target, scale = (Target("y", (0, 1), 1), OddsLink(500, 1)) if is_classifier else (Target(), StepLink())
    columns = tuple(summarise_column(feature, EVERYWHERE[:, index]) for index, feature in enumerate(SMALL))
    y = np.arange(len(EVERYWHERE)) % 2
    return counted_scorecard(SMALL, trees, target, points, 500, scale, columns, EVERYWHERE, y)


@pytest.mark.parametrize("seed", range(8))
def test_the_first_suggestion_is_the_nearest_of_all_whole_points(seed):
    rng = np.random.default_rng(seed)
    card = small_card(rng, seed % 2)
    starts = EVERYWHERE[rng.choice(len(EVERYWHERE), 8)]
    starts[0, 0], starts[1, 1], starts[2, 2], starts[3, 3], starts[4, 3] = 2.5, 30, np.nan, np.nan, -1
    for at, (start, row) in enumerate(zip(starts, records(SMALL, starts), strict=True)):
        # Any value may stay as it is, even one that could not be suggested.
        points = np.array(list(product(*([*axis, own] for axis, own in zip(AXES, start, strict=True)))))
        stays = (points == start) | np.isnan(points)
        steps = np.abs(points - np.nan_to_num(start)) / EVERYWHERE.std(axis=0) + np.isnan(start)
        steps[:, 3] = 1
        distances = np.where(stays, 0, steps).sum(axis=1)
        answers, own = (
            card.predictions.prediction[card.prediction_index(card.apply_encoded(points))],
            card.predict([row]),
        )
        goal, allowed = {}, answers != own
        if not card.is_classifier and at % 2:
            goal, allowed = {"at_least": own[0] + 30}, answers >= own + 30
        if at >= 6:
            goal |= {"only_up": ["x0"], "fixed": ["kind"], "within": {"x2": (5, 12)}}
            allowed &= (
                (points[:, 0] >= start[0]) & stays[:, 3] & (stays[:, 2] | (abs(points[:, 2] - 8.5) < 4))
            )
        found = card.explain(row, counterfactuals=1, **goal).counterfactuals
        assert [option.distance for option in found] == pytest.approx(
            sorted(distances[allowed])[:1], rel=2e-4
        )


@pytest.mark.parametrize("seed", range(8))
def test_each_later_suggestion_is_the_nearest_that_does_not_do_more_of_an_earlier_one(seed):
    rng = np.random.default_rng(seed)
    card = small_card(rng, is_classifier=True)
    predictions = card.predictions.prediction[card.prediction_index(card.apply_encoded(EVERYWHERE))]
    for at in rng.choice(len(EVERYWHERE), 4):
        steps = (EVERYWHERE - EVERYWHERE[at])[:, :3]
        distances = np.abs(steps) @ (1 / EVERYWHERE.std(axis=0)[:3])
        left = (predictions != predictions[at]) & (EVERYWHERE[:, 3] == EVERYWHERE[at, 3])
        [row] = records(SMALL, EVERYWHERE[[at]])
        for option in card.explain(row, counterfactuals=20, fixed=["kind"]).counterfactuals:
            assert option.distance == pytest.approx(distances[left].min(), abs=0.011)
            signs = {SMALL.index(c.feature): np.sign(c.suggested - c.current) for c in option.changes}
            left &= (np.sign(steps[:, list(signs)]) != list(signs.values())).any(axis=1)
        assert not left.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_suggestions_lead_where_they_say_and_hold_no_needless_change(seed):
    card, n_found = random_scorecard(seed, 7), 0
    encoded = random_encoded(np.random.default_rng(seed), MIXED, 8, gaps=0.15)
    encoded[0, [0, 1]], encoded[1, 3] = [1.7e308, -1e30], 5e-324
    for row in records(MIXED, encoded):
        explanation = card.explain(row)
        assert not any("stopped" in note for note in explanation.notes)
        for option in explanation.counterfactuals:
            n_found += 1
            for size in range(1, len(option.changes) + 1):
                for part in combinations(option.changes, size):
                    changed = [row | {change.feature: change.suggested for change in part}]
                    assert (card.predict(changed)[0] == option.prediction) == (part == option.changes)
            assert (card.points(changed)[0], option.leaf) == (option.points, None)
    assert n_found > 8


@pytest.mark.parametrize("classes", [("bad", "good"), None])
def test_every_route_gives_the_same_points_and_reasons(tmp_path, classes):
    card = random_scorecard(1, classes=classes)
    card.save(tmp_path / "card.json")
    client = create_app(tmp_path, reasons=2).test_client()
    frame = pd.DataFrame(decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 50)))
    rows, table = (
        frame.astype(object).where(frame.notna(), None).to_dict("records"),
        frame.to_csv(index=False),
    )
    points, reasons = card.points(frame).tolist(), card.reasons(frame, 2)

    answers = client.post("/v1/models/card:predict", json=rows).json["predictions"]
    assert [(a["points"], a["prediction"], a["reasons"]) for a in answers] == list(
        zip(points, card.predict(frame), reasons, strict=True)
    )
    lines = csv.DictReader(io.StringIO(client.post("/v1/models/card:predict", data=table).text))
    assert [int(line["points"]) for line in lines] == points
    matrix = {
        "name": "X",
        "datatype": "BYTES",
        "shape": [50, 6],
        "data": [list(row.values()) for row in rows],
    }
    outputs = client.post("/v2/models/card/infer", json={"inputs": [matrix]}).json["outputs"]
    assert {output["name"]: output["data"] for output in outputs}["points"] == points
    assert "no one rule" in client.post("/v1/models/card:predict?rule=1", json=rows).json["error"]
    explained = client.post("/v1/models/card:explain?counterfactuals=0", json=rows).json["explanations"]
    for one, total in zip(explained, points, strict=True):
        assert one["start"] + sum(step["points"] for step in one["conditions"]) == one["points"] == total
    printed = bitao("explain", tmp_path / "card.json", "-", "--row=1", "--reasons=2", stdin=table.encode())
    assert printed.out == f"{card.explain(rows[0], reasons=2)}\n"
    assert f"{points[0]}  Total" in printed.out
    assert client.get("/v1/models/card/rules").json["start"] == card.rules().start
    assert f'leaf="{card.rules().band_text(card.band_of(points[0]))}"' in client.get("/metrics").text
    assert "/v1/models/card:explain" in client.get("/openapi.json").json["paths"]


def test_contributions_are_the_same_by_every_route(tmp_path):
    card = face_of(random_scorecard(0, 3))
    card.save(path := tmp_path / "card.json")
    frame = pd.DataFrame(decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 20, gaps=0)))
    frame.to_csv(data := tmp_path / "rows.csv", index=False)
    expected, names = card.contributions(frame).tolist(), [one.name for one in card.characteristics]
    client, url = create_app(path).test_client(), "/v1/models/card:predict?contributions=true"

    answers = client.post(url, json={"instances": frame.to_dict("records")}).json["predictions"]
    assert [one["contributions"] for one in answers] == [
        dict(zip(names, own, strict=True)) for own in expected
    ]
    inputs = [
        {
            "name": one.name,
            "shape": [20],
            "datatype": "FP64" if one.is_numeric else "BYTES",
            "data": frame[one.name].tolist(),
        }
        for one in MIXED
    ]
    matrix = client.post("/v2/models/card/infer", json={"inputs": inputs}).json["outputs"][-1]
    assert np.reshape(matrix["data"], matrix["shape"]).tolist() == expected
    bitao("predict", path, data, "--contributions", "-o", scored := tmp_path / "scored.csv")
    for text in (scored.read_text(), client.post(url, data=data.read_bytes(), content_type="text/csv").text):
        assert (
            pd.read_csv(io.StringIO(text))[[f"points_{name}" for name in names]].values.tolist() == expected
        )
