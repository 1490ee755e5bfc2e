import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bitao import BitaoError, BitaoWarning, BivariateTreeClassifier, BivariateTreeRegressor
from bitao.explanation.effects import violations
from bitao.faces import loads
from bitao.model.splits import Kind
from bitao.model.storage.modelfile import dumps
from bitao.trainer import edit, refit

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def loans(seed, n_rows=1500, shift=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(50, 15, (n_rows, 4)).round(1), columns=["income", "debt", "amount", "age"])
    X["job"] = rng.choice(["fixed", "freelance", "none"], n_rows)
    score = (
        (X.debt - X.income + X.amount / 2 - 35) / 15 + (X.job == "none") + shift + rng.logistic(size=n_rows)
    )
    X.loc[rng.random(n_rows) < 0.05, "income"] = np.nan
    return X, np.where(score > 0, "bad", "good"), score.to_numpy()


X, Y, SCORE = loans(0)


def classifier(y=Y, sample_weight=None, **options):
    options = {"max_leaves": 8, "alpha": 0, "pos_label": "bad", "random_state": 0} | options
    return BivariateTreeClassifier(**options).fit(X, y, sample_weight).model_


@pytest.fixture(scope="module")
def model():
    return classifier(
        cutoff=0.3, alpha="auto", unpaired=["age"], pairs=[("income", "debt"), ("amount", "debt")]
    )


def unsmoothed(model):
    return replace(model, provenance=model.provenance | {"training": {"smoothing": 0.0}})


@pytest.mark.parametrize("weights", [None, "repeats", "relative"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"class_weight": "balanced"},
        {"class_weight": {"bad": 3}, "cutoff": 0.6},
        {"monotonic_cst": {"income": -1, "age": 1}},
        {"loss": "zero_one"},
        {"loss": "squared"},
        {"loss": "absolute"},
    ],
)
def test_a_refit_on_the_training_rows_changes_nothing(options, weights):
    options = options | {"denoise": "auto" if weights != "repeats" else False}
    repeats = np.random.default_rng(0).integers(0, 4, len(X))
    weight = {None: None, "repeats": repeats, "relative": repeats / 7}[weights]
    if options.get("loss") in ("squared", "absolute"):
        y = SCORE
        model = (
            BivariateTreeRegressor(max_leaves=8, alpha=0, random_state=0, **options).fit(X, y, weight).model_
        )
    else:
        y, model = Y, classifier(Y, weight, **options)
    revision = refit(model, X, y, sample_weight=weight)
    assert revision.changed == 0
    assert revision.model.risks == pytest.approx(model.risks, rel=1e-9)
    assert revision.model.statistics.weight == pytest.approx(model.statistics.weight)
    assert revision.before.trained_on == "yes"


def test_a_refit_keeps_the_tests_renews_the_leaves_and_names_its_parent(model):
    new_X, new_y, _ = loans(1, shift=3.0)
    parent = unsmoothed(model)
    parent.provenance.update(scores=[], note="approved")
    revision = refit(parent, new_X, new_y)
    new = loads(dumps(revision.model))
    assert new.tree.nodes == model.tree.nodes
    assert new.risks == pytest.approx(pd.Series(new_y == "bad").groupby(model.apply(new_X)).mean())
    assert (new.predict(new_X) == "bad").tolist() == (new.predict_proba(new_X)[:, 0] >= 0.3).tolist()
    assert revision.changed == (new.predict(new_X) != model.predict(new_X)).sum() > 0
    assert f"{revision.changed:,} from good to bad" in str(revision)
    assert new.provenance["parent"] == model.fingerprint != new.fingerprint
    assert new.provenance.keys() == {"arguments", "constraints", "training", "note", "parent", "revision"}
    assert (revision.before.trained_on, revision.after.trained_on) == ("unknown", "yes")
    assert "cutoff" not in refit(model, new_X, new_y).model.provenance["training"]
    assert json.loads(json.dumps(revision.to_dict(), allow_nan=False))["changed"] == revision.changed


def test_a_prior_recovers_the_population_from_a_case_control_sample(model):
    population, y, _ = loans(2, 6000, shift=-1.5)
    # Every case four times over is a case-control sample without sampling noise.
    sample = np.repeat(np.arange(len(y)), np.where(y == "bad", 4, 1))
    truth, share = refit(unsmoothed(model), population, y).model, (y == "bad").mean()
    for prior in (share, {"good": 1 - share}, {"bad": share, "good": 1 - share}):
        corrected = refit(unsmoothed(model), population.iloc[sample], y[sample], prior=prior).model
        assert corrected.risks == pytest.approx(truth.risks)
    assert corrected.statistics.class_rows[0, 0] == 4 * (y == "bad").sum()
    pruned = edit(corrected, population.iloc[sample], y[sample], prune=0).model
    assert pruned.risks == pytest.approx([share])
    assert refit(corrected, population.iloc[sample], y[sample]).model.risks == pytest.approx(truth.risks)
    assert "prior" not in refit(corrected, population, y, prior=False).model.provenance["training"]


def test_a_prior_takes_the_place_of_class_weights_for_any_number_of_classes():
    y = np.digitize(SCORE, [-1, 1])
    model = unsmoothed(classifier(y, pos_label=None, class_weight="balanced"))
    new = refit(model, X, y, prior={0: 0.7, 2: 0.1}).model
    weight = new.statistics.weight[new.tree.leaf_nodes]
    assert np.average(new.predictions.probabilities, axis=0, weights=weight) == pytest.approx([0.7, 0.2, 0.1])


def test_a_new_cutoff_moves_decisions_but_not_probabilities(model):
    new = refit(model, X, Y, cutoff=0.6).model
    assert new.risks == pytest.approx(refit(model, X, Y).model.risks)
    assert [label == "bad" for label in new.predicted_labels] == (new.risks >= 0.6).tolist()


def test_what_a_refit_decides_for_the_user_is_said(model):
    others = model.apply(X) != 0
    with pytest.warns(BitaoWarning, match="No row reaches leaf 0"):
        assert refit(model, X[others], Y[others]).model.rules()[0].rate is None
    with pytest.warns(BitaoWarning, match="Every leaf now predicts 'good'"):
        refit(model, X, Y, prior=1e-4)
    with pytest.raises(BitaoError, match="pass sample_weight=False"):
        refit(classifier(Y, np.arange(len(Y))), X, Y)


@pytest.mark.parametrize("weight", [[1e308], [1e308, 1.7e308], [1e308, 0.5], [1, 1e308], [5e-324, 1e-323]])
def test_weights_of_any_size_give_a_model_that_can_be_saved(model, weight):
    regression = BivariateTreeRegressor(max_leaves=3, alpha=0, denoise=False).fit(X, SCORE)
    for parent, y in ((model, Y), (regression, SCORE * 1e6)):
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            revision = refit(parent, X, y, sample_weight=np.resize(weight, len(X)))
        json.dumps(revision.to_dict(), allow_nan=False)
        assert np.isfinite(loads(dumps(revision.model)).risks).all()


def test_a_ratio_can_be_typed_and_a_models_ratio_stays_one():
    model = classifier(ratios=[("debt", "income")], max_leaves=2)
    new = edit(model, X, Y, split={0: "debt/income < 0.9"}).model
    assert len(set(new.apply(X[X.debt / X.income < 0.9]))) == 1
    with pytest.raises(BitaoError, match="only as a ratio"):
        edit(model, X, Y, split={0: "debt - income < 4"})


def test_only_the_tested_columns_are_needed(model):
    stump = edit(model, X, Y, prune=[1, int(model.tree.right[0])]).model
    unused = sorted(set(X) - set(stump.used_features))
    for table in (X[stump.used_features], X.assign(**{unused[0]: np.inf}), X.to_numpy()):
        assert refit(stump, table, Y).model.statistics.columns == stump.statistics.columns


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"prior": 3}, "between 0 and 1"),
        (Y, {"prior": float("nan")}, "between 0 and 1"),
        (Y, {"prior": {"bad": 0.3, "good": 0.3}}, "add up to 1"),
        (Y, {"prior": {"bda": 0.3}}, "not a class"),
        (Y, {"prior": {}}, "lacks the share"),
        (Y, {"cutoff": 30}, "from 0 to 1"),
        (Y[:5], {}, "5 labels"),
        (["good"] * len(Y), {}, "all of one class"),
        (["good"] * len(Y), {"prior": 0.1}, "none is 'bad'"),
    ],
)
def test_a_refit_that_cannot_be_done_names_the_cause(model, y, options, message):
    with pytest.raises(BitaoError, match=message):
        refit(model, X, y, **options)


def test_pruning_touches_only_the_rows_below_the_node(model):
    node = int(model.tree.decision_nodes[1])
    below = np.isin(model.apply(X), model.tree.leaf_number[model.tree.subtree(node)])
    with warnings.catch_warnings(action="error"):
        revision = edit(model, X, Y, prune=node)
    new = revision.model
    assert len(set(new.apply(X[below]))) == 1
    assert (new.predict_proba(X[~below]) == model.predict_proba(X[~below])).all()
    assert revision.after.measures["log_loss"].value > revision.before.measures["log_loss"].value
    assert revision.changed == (new.predict(X) != model.predict(X)).sum()
    assert (
        edit(model, X, Y, prune=new.rules()[int(new.apply(X[below])[0])].text).model.fingerprint
        == new.fingerprint
    )


def test_an_edit_on_other_rows_says_which_leaves_are_new(model):
    new_X, new_y, _ = loans(3)
    with pytest.warns(BitaoWarning, match="refit to renew the others"):
        new = edit(model, new_X, new_y, prune=1).model
    assert new.risks[-1] == model.risks[-1]


def test_retyping_either_side_of_any_test_changes_no_answer():
    model = classifier(max_leaves=16, denoise=False)
    assert {Kind.LINE, Kind.CASES} <= set(model.tree.kind)
    for node in model.tree.decision_nodes:
        for left in (True, False):
            text = model.tree.nodes[node].side(left, model.schema).text(model.schema)
            new = edit(model, X, Y, split={node: text}).model
            assert new.tree.nodes == model.tree.nodes, text
            assert new.risks == pytest.approx(model.risks)


def test_branches_follow_their_rows_whichever_way_a_test_is_typed(model):
    def later_steps(model, row):
        path = model.tree.path_to(model.tree.leaf_nodes[model.apply(X[:1].assign(**row))[0]])
        return [(model.tree.nodes[node], left) for node, left in path[1:]]

    base = edit(model, X, Y, split={0: "debt - income < 5.03"}).model
    for text in ("debt - income < 30.03", "debt - income >= -9.03", "income - debt < -5.03", "debt > income"):
        new = edit(base, X, Y, split={0: text}).model
        for row in ({"debt": 0.0, "income": 99.0}, {"debt": 99.0, "income": 0.0}):
            assert later_steps(new, row) == later_steps(base, row)


def test_splitting_a_leaf_adds_a_rule_as_typed(model):
    revision = edit(model, X, Y, split={int(model.tree.leaf_nodes[0]): "age < 25 or missing"})
    assert revision.model.n_leaves == model.n_leaves + 1
    assert "age < 25 or missing" in revision.model.rules()[0].conditions
    assert (revision.model.risks[2:] == model.risks[1:]).all()


def test_an_edit_that_cannot_be_done_names_the_cause(model):
    leaf, below = int(model.tree.leaf_nodes[0]), int(model.tree.decision_nodes[1])
    for options, message in [
        ({}, "nothing to edit"),
        ({"prune": 99}, "no node 99"),
        ({"prune": "-1"}, "no node -1"),
        ({"prune": 1.5}, "no node 1.5"),
        ({"prune": "age < 1"}, "No node has the rule"),
        ({"prune": leaf}, "is leaf 0.*Its parent is node"),
        ({"prune": [0, below]}, "below node 0"),
        ({"prune": 0, "split": {0: "age < 3"}}, "two edits"),
        ({"split": {0: "agee < 3"}}, "Did you mean 'age'"),
        ({"split": {0: "debt - age < 3"}}, "'age' is unpaired"),
        ({"split": {0: "income - amount < 3"}}, "not among this model's pairs: income with debt"),
    ]:
        with pytest.raises(BitaoError, match=message):
            edit(model, X, Y, **options)
    with pytest.raises(BitaoError, match="no row has a value"):
        edit(model, X.assign(age=np.nan), Y, split={0: "age < 3"})


def assert_monotone(model, rng):
    assert violations(model) == []
    encoded = model.schema.encode(loans(int(rng.integers(100)), 600)[0].replace("none", "never seen"))
    encoded[rng.random(encoded.shape) < 0.05] = np.nan
    for name, direction in model.monotonic_cst.items():
        moved, risks = encoded.copy(), []
        for values in np.sort(rng.normal(50, 30, (12, len(encoded))), axis=0):
            moved[:, model.schema.index(name)] = values
            risks.append(model.risks[model.tree.apply(moved)])
        assert (np.diff(risks, axis=0) * direction >= 0).all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_directions_hold_after_training_refitting_and_editing(seed):
    rng = np.random.default_rng(seed)
    (rows, labels, score), (later, later_labels, later_score) = loans(seed, 400), loans(seed + 50, 150)
    # Random directions, so that the data often pulls the other way.
    names = rng.choice(["income", "debt", "amount", "age"], rng.integers(1, 4), replace=False).tolist()
    options = {
        "monotonic_cst": {name: int(rng.choice([-1, 1])) for name in names},
        "algorithm": str(rng.choice(["tao", "tao", "cart"])),
        "alpha": "auto" if seed % 8 == 0 else 0,
        "teacher": "auto" if seed == 2 else None,
        "max_leaves": int(rng.integers(4, 25)),
        "random_state": seed,
    }
    if seed % 2:
        y, later_y, prior = score, later_score, None
        estimator = BivariateTreeRegressor(loss=str(rng.choice(["squared", "absolute"])), **options)
    else:
        y, later_y, prior = labels, later_labels, 0.05
        estimator = BivariateTreeClassifier(pos_label=str(rng.choice(["bad", "good"])), **options)
    model = estimator.fit(rows, y).model_
    assert model.monotonic_cst == options["monotonic_cst"]
    assert_monotone(model, rng)
    model = refit(model, later, later_y, prior=prior, sample_weight=rng.random(150)).model
    assert_monotone(model, rng)
    for test in (f"{names[0]} < 50", "amount - 0.8*debt >= 9 or missing", "income + age < 99", "job = none"):
        split = {int(rng.integers(model.tree.n_nodes)): test}
        model = edit(model, rows, y, split=split, sample_weight=False).model
        assert_monotone(model, rng)
    model = edit(model, rows, y, prune=int(model.tree.decision_nodes[-1])).model
    assert_monotone(loads(dumps(model)), rng)
