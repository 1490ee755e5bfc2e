"""Seeded random models and rows, for tests that need no trainer."""

from dataclasses import replace

import numpy as np

from bitao.faces import Model, Scorecard
from bitao.model.conditions import ByCase, Levels, Presence, stand_ins_of
from bitao.model.links import OddsLink, StepLink
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Case, Cases, IsMissing, Leaf, LevelSet, Line
from bitao.model.stand_ins import NO_STAND_INS
from bitao.model.statistics import Totals, summarise_column
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree, leaves_in

MIXED = Schema(
    (
        Feature("income", missing_numbers=(-999.0,), missing_texts=("NA",)),
        Feature("debt"),
        Feature(
            "job", ("fixed", "freelance", "part time"), (("FIXED", "Fixed"), (), ()), missing_texts=("?",)
        ),
        Feature("age"),
        Feature("stage", ("I", "II", "III", "IV"), ordered=True),
        Feature("loan amount"),
    )
)


def numeric_schema(n_features):
    return Schema(tuple(Feature(f"x{index}") for index in range(n_features)))


def random_encoded(rng, schema, n_rows, gaps=0.1):
    """Encoded rows; a share `gaps` of the cells is missing, and half as many levels are unseen."""
    encoded = np.round(rng.normal(0, 10, (n_rows, len(schema))), 2)
    for index, feature in enumerate(schema):
        if feature.levels is not None:
            codes = rng.integers(0, len(feature.levels), n_rows)
            encoded[:, index] = np.where(rng.random(n_rows) < gaps / 2, -1, codes)
    encoded[rng.random(encoded.shape) < gaps] = np.nan
    return encoded


def decoded(schema, encoded):
    """Encoded rows as the columns that a user would pass."""
    columns = {}
    for feature, values in zip(schema, encoded.T, strict=True):
        if feature.levels is None:
            columns[feature.name] = values.copy()
        else:
            texts = np.array([*feature.levels, None, "never seen"], dtype=object)
            columns[feature.name] = texts[np.nan_to_num(values, nan=-2).astype(int)]
    return columns


def meets(condition, encoded):
    """Which rows meet a condition, worked out apart from the code under test."""
    encoded = encoded.copy()
    for feature, stand_in in stand_ins_of(condition).items():
        is_level = isinstance(condition, ByCase) and isinstance(
            condition.cases[0][condition.features.index(feature)], Levels
        )
        encoded[np.isnan(encoded[:, feature]) | (is_level & (encoded[:, feature] == -1)), feature] = stand_in
    if isinstance(condition, ByCase):
        condition = replace(condition, stand_ins=NO_STAND_INS)
        met = [np.all([meets(part, encoded) for part in parts], axis=0) for parts in condition.alternatives()]
        return np.any([np.zeros(len(encoded), bool), *met], axis=0)
    values = encoded[:, condition.features]
    gap = np.isnan(values).any(axis=1)
    if isinstance(condition, Presence):
        return gap == condition.missing
    if isinstance(condition, Levels):
        inside = np.isin(values[:, 0], list(condition.codes)) | ((values[:, 0] == -1) & condition.unseen)
    else:
        total = (values * condition.weights).sum(axis=1)
        inside = (condition.low <= total) & (total < condition.high)
    return np.where(gap, condition.missing, inside)


def random_cases(rng, schema, rows):
    """A test by cases of any sort: levels or a number choose, and levels or a number are tested."""
    first, second = rng.choice(len(schema), 2, replace=False).tolist()

    def plain(feature, extreme=0.0):
        if schema[feature].levels is not None:
            codes = rng.permutation(len(schema[feature].levels))
            n_left = rng.integers(len(codes) + 1) if extreme else rng.integers(1, max(len(codes), 2))
            return LevelSet(feature, tuple(sorted(codes[:n_left].tolist())))
        if rng.random() < extreme:
            return Line(feature, threshold=float(rng.choice([-np.inf, np.inf])))
        return Line(
            feature, threshold=float(rng.choice([0.0, *rows[:, feature][~np.isnan(rows[:, feature])]]))
        )

    if schema[first].levels is None:
        whens = [plain(first)]
    else:
        codes = rng.permutation(len(schema[first].levels))
        groups = np.array_split(codes, min(int(rng.integers(2, 4)), max(len(codes), 2)))
        whens = [LevelSet(first, tuple(sorted(group.tolist()))) for group in groups[:-1]]
    cases = [Case(when, plain(second, 0.25 * bool(at))) for at, when in enumerate([*whens, None])]
    return Cases(tuple(cases), bool(rng.integers(2)))


def random_node(rng, schema, rows, missing_nodes=True, cases=0.0):
    if cases and rng.random() < cases:
        return random_cases(rng, schema, rows)
    first = int(rng.integers(len(schema)))
    missing_left = bool(rng.integers(2))
    if missing_nodes and rng.random() < 0.08:
        return IsMissing(first)
    if schema[first].levels is not None:
        n_levels = len(schema[first].levels)
        codes = rng.choice(n_levels, rng.integers(1, max(n_levels, 2)), replace=False)
        return LevelSet(first, levels=tuple(sorted(codes.tolist())), missing_left=missing_left)
    partners = [index for index, feature in enumerate(schema) if feature.is_numeric and index != first]
    second = int(rng.choice(partners)) if partners and rng.random() < 0.7 else -1
    w1 = float(rng.choice([1.0, 1.0, -1.0]))
    w2 = float(f"{rng.normal():.3g}") if second >= 0 else 0.0
    totals = Line(first, second, w1, w2).project(rows[:, first], rows[:, second])
    totals = totals[~np.isnan(totals)]
    middle = np.quantile(totals, rng.uniform(0.3, 0.7)) if len(totals) else rng.normal()
    return Line(first, second, w1, w2, round(float(middle), 3), missing_left)


def with_random_stand_ins(rng, schema, node, share):
    """Each feature of a pair has one with this chance."""
    if node.feature2 < 0:
        return node

    def stand_in(feature):
        levels = schema[feature].levels
        value = round(rng.normal(0, 6), 1) + 0.0 if levels is None else float(rng.integers(len(levels)))
        return value if rng.random() < share else None

    return replace(node, stand_ins=tuple(map(stand_in, node.features)))


def random_tree(
    rng, schema, n_decisions, encoded, lopsided=False, missing_nodes=True, cases=0.0, stand_ins=0.7
):
    """A tree whose splits fall among the rows, a share `cases` of them by cases. Lopsided is a chain."""
    nodes, pending = [], [(n_decisions, encoded)]
    while pending:
        budget, rows = pending.pop()
        if budget == 0:
            nodes.append(Leaf())
            continue
        nodes.append(random_node(rng, schema, rows, missing_nodes, cases))
        left = nodes[-1].goes_left(rows)
        share = float(left.mean()) if len(rows) else 0.5
        n_left = (budget - 1) * (share > 0.5) if lopsided else int(rng.binomial(budget - 1, share))
        pending += [(budget - 1 - n_left, rows[~left]), (n_left, rows[left])]
    (own_rng,) = rng.spawn(1)  # The same seed gives the same splits, with stand-ins or without.
    return Tree([with_random_stand_ins(own_rng, schema, node, stand_ins) for node in nodes])


def count_nodes(columns, tree, target, leaves, y, weight=None, exposure=None, loss="squared"):
    """The statistics of rows whose leaves and column summaries are known."""
    return Totals.of_rows(target, y, weight, exposure, loss).statistics(columns, tree, target, leaves)


def gather(schema, tree, target, encoded, y, weight=None):
    """The statistics of encoded rows and their labels."""
    columns = tuple(summarise_column(feature, encoded[:, index]) for index, feature in enumerate(schema))
    return count_nodes(columns, tree, target, tree.apply(encoded), y, weight)


def model_of(schema, tree, classes=("bad", "good"), seed=0, encoded=None):
    """A model around a given tree, with random leaves. `classes=None` makes a regression."""
    rng = np.random.default_rng(seed)
    encoded = random_encoded(rng, schema, 1000) if encoded is None else encoded
    reached = tree.apply(encoded)
    target = Target("target", classes, 0 if classes and len(classes) == 2 else None)
    if classes is None:
        leaves = Predictions(rng.normal(100, 30, tree.n_leaves))
        y = leaves.prediction[reached] + rng.normal(0, 5, len(encoded))
    else:
        probabilities = rng.dirichlet(np.ones(len(classes)), tree.n_leaves)
        leaves = Predictions(target.decide(probabilities), probabilities)
        y = (probabilities[reached].cumsum(axis=1)[:, :-1] < rng.random((len(encoded), 1))).sum(axis=1)
    return Model.of_tree(schema, tree, target, leaves, gather(schema, tree, target, encoded, y))


def random_model(seed, n_decisions=15, schema=MIXED, classes=("bad", "good"), **tree_options):
    rng = np.random.default_rng(seed)
    encoded = random_encoded(rng, schema, max(1000, 8 * n_decisions))
    return model_of(
        schema, random_tree(rng, schema, n_decisions, encoded, **tree_options), classes, seed, encoded
    )


def counted_scorecard(schema, trees, target, points, base, link, columns, encoded, y):
    """A scorecard with the statistics of these rows."""
    leaves, totals = leaves_in(trees, encoded), Totals.of_rows(target, y)
    return Scorecard.of_totals(schema, trees, target, points, base, link, columns, leaves, totals)


def random_scorecard(seed, n_trees=5, schema=MIXED, classes=("bad", "good"), cases=0.3, cutoff=None):
    """Trees of one to three tests, with random points."""
    rng = np.random.default_rng(seed)
    encoded = random_encoded(rng, schema, 1000)
    trees = [random_tree(rng, schema, int(rng.integers(1, 4)), encoded, cases=cases) for _ in range(n_trees)]
    points = [rng.integers(-40, 41, tree.n_leaves) for tree in trees]
    totals = sum((own[tree.apply(encoded)] for own, tree in zip(points, trees, strict=True)), np.zeros(1000))
    if classes is None:
        target, scale, y = Target(), StepLink(0.1), (500 + totals) / 10 + rng.normal(0, 2, 1000)
    else:
        target, scale = Target("target", classes, 0, cutoff), OddsLink()
        y = (rng.random(1000) > 1 / (1 + 50 * 2 ** ((totals - 100) / 20))).astype(int)
    columns = tuple(summarise_column(feature, encoded[:, index]) for index, feature in enumerate(schema))
    return counted_scorecard(schema, trees, target, points, 500, scale, columns, encoded, y)
