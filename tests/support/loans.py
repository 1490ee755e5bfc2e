"""A tree of four leaves whose every figure can be worked out by hand."""

import numpy as np

from bitao.faces import Model
from bitao.model.splits import Leaf, LevelSet, Line
from bitao.model.statistics import ColumnSummary
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from support.trees import MIXED, count_nodes

# Only income had gaps. The typical income is 3000, and the typical debt 1000.
COLUMNS = (
    ColumnSummary(7, 50, 9000, 900, True, cuts=(3000,), bin_rows=(200, 193)),
    ColumnSummary(0, 0, 8000, 800, True, cuts=(1000,), bin_rows=(200, 200)),
    ColumnSummary(0, level_rows=(200, 100, 100)),
    ColumnSummary(0, 18, 80, 12, True),
    ColumnSummary(0, level_rows=(100, 100, 100, 100)),
    ColumnSummary(0, 100, 5000, 700, True),
)


def loans_model():
    """100 rows in each leaf, whose rates of `bad` are 5%, 20%, 40% and 90%."""
    tree = Tree(
        [
            Line(1, 0, 1.0, -0.42, 1250.5),
            Leaf(),
            LevelSet(2, levels=(0,)),
            Leaf(),
            Line(3, w1=-1.0, threshold=-25.5, missing_left=True),
            Leaf(),
            Leaf(),
        ]
    )
    target, rates = Target("status", ("bad", "good"), 0), np.array([0.05, 0.2, 0.4, 0.9])
    y = (np.arange(100) >= 100 * rates[:, None]).astype(int).ravel()
    probabilities = np.column_stack([rates, 1 - rates])
    statistics = count_nodes(COLUMNS, tree, target, np.arange(4).repeat(100), y)
    return Model.of_tree(
        MIXED, tree, target, Predictions(target.decide(probabilities), probabilities), statistics
    )
