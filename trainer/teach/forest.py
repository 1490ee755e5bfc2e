"""A small forest of extra trees: the cheapest model that is much more accurate than one tree."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import ExtraTreeClassifier

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.tuning.teach import FOREST_COLUMN_SHARE, MOST_FOREST_COLUMNS


def forest_votes(
    rows: Rows,
    points: NDArray[np.float32],
    asked: NDArray[np.float32],
    n_trees: int,
    settings: Settings,
    job: Job,
) -> Reals:
    """`[asked, classes]` shares of the votes. Each tree votes as it is grown, so that none is kept."""
    n_columns = int(np.clip(FOREST_COLUMN_SHARE * points.shape[1], 1, MOST_FOREST_COLUMNS))
    by_column = np.asfortranarray(points)

    def vote(seed: int, job: Job) -> NDArray[np.int32]:
        job.check()
        tree = ExtraTreeClassifier(max_features=n_columns, random_state=seed).fit(
            by_column, rows.y, rows.weight
        )
        # Through the leaves' classes, because `predict` first copies every class's probability for each row.
        classes = tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)].astype(np.int32)
        return classes[tree.apply(asked)]

    votes, each = np.zeros((len(asked), settings.n_classes)), np.arange(len(asked))
    seeds = np.random.default_rng(settings.seed).integers(2**31 - 1, size=n_trees).tolist()
    for classes in job.run_each([partial(vote, seed) for seed in seeds]):
        votes[each, classes] += 1
    return votes / n_trees
