"""A small model whose answers can be worked out by hand."""

from itertools import product

import numpy as np

from bitao.faces import Model
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, LevelSet, Line
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree
from support.trees import gather


def loans(threshold=25.5):
    """Leaf 0 (good) has low debt for its income; of the rest, leaf 1 (good) has a fixed job, and 2 is bad."""
    schema = Schema(
        (
            Feature("income", missing_numbers=(-999.0,), missing_texts=("NA",)),
            Feature("debt"),
            Feature("job", ("fixed", "freelance", "part time")),
            Feature("age"),
        )
    )
    line, fixed_job = Line(1, 0, 1.0, -0.5, threshold), LevelSet(2, levels=(0,))
    tree, target = Tree([line, Leaf(), fixed_job, Leaf(), Leaf()]), Target("status", ("bad", "good"), 0)
    encoded = np.array(list(product(range(0, 201, 20), range(0, 101, 10), range(3), [30, 50])), float)
    probabilities = np.array([[0.1, 0.9], [0.25, 0.75], [0.8, 0.2]])
    labels = (np.arange(len(encoded)) % 19 / 19 >= probabilities[tree.apply(encoded), 0]).astype(np.int32)
    leaves = Predictions(target.decide(probabilities), probabilities)
    return Model.of_tree(schema, tree, target, leaves, gather(schema, tree, target, encoded, labels))


LOANS = loans()
ROW = {"income": 100, "debt": 90, "job": "freelance", "age": 30}
ROWS = [ROW, ROW | {"job": "fixed"}, ROW | {"debt": 10.5}, ROW | {"income": None, "job": None}]
LEAVES = [2, 1, 0, 2]
