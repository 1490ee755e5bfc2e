"""Models with their training rows, for tests of pictures."""

from functools import cache

import numpy as np
from bs4 import BeautifulSoup

from bitao import monitor
from bitao.faces import Model
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, Line
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from bitao.report import html_report
from support.trees import MIXED, decoded, gather, random_encoded, random_scorecard, random_tree


def show(*case, **options):
    """A report, parsed."""
    return BeautifulSoup(html_report(*case, **options), "html.parser")


def texts(page, selector):
    return [" ".join(element.text.split()) for element in page.select(selector)]


def counted_model(schema, tree, target, encoded, y, **provenance):
    """A model whose leaves are plain counts of the rows, with the columns and labels that a user has."""
    statistics = gather(schema, tree, target, encoded, y)
    if target.classes is None:
        leaves, labels = Predictions(statistics.mean[tree.leaf_nodes]), y
    else:
        counts = statistics.class_rows[tree.leaf_nodes] + 1e-9
        probabilities = counts / counts.sum(axis=1, keepdims=True)
        leaves, labels = (
            Predictions(target.decide(probabilities), probabilities),
            np.array(target.classes, object)[y],
        )
    return (
        Model.of_tree(schema, tree, target, leaves, statistics, provenance),
        decoded(schema, encoded),
        labels,
    )


def random_case(
    seed, n_decisions=11, classes=("bad", "good"), schema=MIXED, n_rows=600, name="status", **options
):
    rng = np.random.default_rng(seed)
    encoded = random_encoded(rng, schema, n_rows)
    tree = random_tree(rng, schema, n_decisions, encoded[:5000], **options)
    reached = tree.apply(encoded)
    if classes is None:
        y = rng.normal(100, 30, tree.n_leaves)[reached] + rng.normal(0, 20, n_rows)
    else:
        usual = rng.integers(len(classes), size=tree.n_leaves)[reached]
        y = np.where(rng.random(n_rows) < 0.6, usual, rng.integers(len(classes), size=n_rows))
    target = Target(name, classes, 0 if classes and len(classes) == 2 else None)
    return counted_model(schema, tree, target, encoded, y)


def loans(**provenance):
    """Three leaves of 40 rows, with 0, 30 and 10 bad. Risk rises with amount, and then falls again."""
    schema = Schema((Feature("amount"), Feature("price"), Feature("age")))
    tree = Tree([Line(0, 1, 1.0, -0.5, 0.25), Leaf(), Line(0, threshold=900.5), Leaf(), Leaf()])
    step = np.arange(40.0)
    amount = np.concatenate([100 + step, 700 + step, 1000 + step])
    encoded = np.column_stack([amount, np.tile(1000 + 3 * step, 3), np.tile(20 + step, 3)])
    bad = np.concatenate([step < 0, step < 30, step < 10])
    return counted_model(schema, tree, Target("status", ("bad", "good"), 0), encoded, 1 - bad, **provenance)


def scorecard_case(classes=("bad", "good")):
    card, rng = random_scorecard(0, classes=classes), np.random.default_rng(1)
    X = decoded(MIXED, random_encoded(rng, MIXED, 800))
    if classes is None:
        return card, X, card.predict(X) + rng.normal(size=800)
    return card, X, np.where(rng.random(800) < card.predict_proba(X)[:, 0], *classes)


@cache
def drifting(by="month", months=("2025-01", "2025-02", "2025-03", "2025-04")):
    """What the monitor finds when debts rise in the later half of the months."""
    model, X, _ = random_case(0, n_rows=2000)
    X = X | {"debt": X["debt"] + 25 * (np.arange(2000) >= 1000), "month": np.repeat(months, 500)}
    return monitor(model, X, by=by)
