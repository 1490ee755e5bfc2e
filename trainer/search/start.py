"""The tree that pruning and TAO start from."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bitao.errors import BitaoError
from bitao.model.splits import Kind
from bitao.model.tree import Tree
from bitao.trainer.memory import require_memory
from bitao.trainer.prepare.settings import UNLIMITED
from bitao.trainer.search.grow import Grower
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.records import NODE, from_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning.search import FIRST_STAGE, OVERGROWTH


def start_tree(
    problem: Problem, lambda_: float, is_enough: Callable[[WorkingTree], bool] | None = None
) -> WorkingTree:
    """A given tree, or an overgrown one. With `is_enough` it grows in stages until that is satisfied."""
    settings = problem.settings
    if isinstance(settings.init, Tree):
        return _within_limits(problem, problem.assess(from_tree(settings.init)))
    if settings.search == "augmented" and settings.init == "bivariate":
        return _within_limits(problem, _augmented_cart(problem))
    growing = problem if settings.init == "bivariate" else problem.varied(bivariate=False)
    grower, limit = Grower(growing, problem.stump, lambda_), min(OVERGROWTH * settings.max_leaves, UNLIMITED)
    stage = FIRST_STAGE if is_enough else limit
    while True:
        tree = grower.grow(min(stage, limit))
        if grower.is_complete or stage >= limit or (is_enough and is_enough(tree)):
            return tree
        stage *= 2


def _within_limits(problem: Problem, tree: WorkingTree) -> WorkingTree:
    """A tree from elsewhere, cut where it is too deep, has too small a leaf or pairs what it may not."""
    settings, nodes, rows = problem.settings, tree.nodes, problem.real_rows(tree)
    stops = tree.depth >= settings.max_depth
    stops |= problem.pairing.forbids(nodes)
    if settings.min_samples_leaf > 1:
        stops |= np.minimum(rows[nodes["left"]], rows[nodes["right"]]) < settings.min_samples_leaf
    return tree.cut(stops.astype(np.uint8))


def _augmented_cart(problem: Problem) -> WorkingTree:
    """The paper's second form: scikit-learn's CART on the features and H projections of every pair."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    settings, rows = problem.settings, problem.active
    if settings.directions or not all(feature.is_numeric for feature in settings.schema):
        raise BitaoError('search="augmented" takes numeric columns only, and no monotone constraint.')
    n_features, turns = len(settings.schema), settings.n_orientations
    slopes = [np.tan(np.pi * turn / turns) for turn in range(1, turns) if 2 * turn != turns]
    n_columns = n_features + len(slopes) * int(np.triu(problem.pairing.lines, 1).sum())
    require_memory(4 * n_columns * len(rows), f'search="augmented", with {n_columns:,} projected columns,')
    X = problem.rows.X[rows]
    spread = np.nan_to_num(np.ma.masked_invalid(X).std(axis=0).filled(0))
    lines = [(feature, -1, 0.0) for feature in range(n_features)]
    for first, second in combinations(np.flatnonzero(spread).tolist(), 2):
        if problem.pairing.lines[first, second]:
            lines += [
                (first, second, float(f"{slope * spread[first] / spread[second]:.3g}")) for slope in slopes
            ]
    # CART works in single precision with an absolute tolerance, so each column is standardised for it.
    projected, centre, unit = np.empty((len(rows), len(lines)), np.float32, order="F"), [], []
    for column, (first, second, w2) in enumerate(lines):
        values = X[:, first] + w2 * X[:, second] if second >= 0 else X[:, first]
        present = values[~np.isnan(values)]
        centre.append(present.mean() if len(present) else 0.0)
        unit.append(spread[first] or 1.0)
        projected[:, column] = (values - centre[-1]) / unit[-1]
    cart = (
        DecisionTreeClassifier(criterion=settings.criterion)
        if settings.n_classes
        else DecisionTreeRegressor()
    )
    cart.set_params(
        max_depth=settings.max_depth,
        max_leaf_nodes=None if settings.max_leaves == UNLIMITED else max(OVERGROWTH * settings.max_leaves, 2),
        min_samples_leaf=settings.min_samples_leaf,
        random_state=settings.seed,
    )
    grown = cart.fit(projected, problem.rows.y[rows], problem.rows.weight[rows]).tree_
    nodes = np.zeros(grown.node_count, NODE)
    nodes["left"], nodes["right"] = grown.children_left, grown.children_right
    for index in np.flatnonzero(grown.children_left >= 0):
        node, column = nodes[index], grown.feature[index]
        node["kind"], node["missing_left"] = Kind.LINE, grown.missing_go_to_left[index]
        node["feature1"], node["feature2"], node["w2"] = lines[column]
        node["threshold"] = centre[column] + unit[column] * min(grown.threshold[index], 1e30)
    return problem.assess(nodes)
