"""A small forest of extra trees: the cheapest model that is much more accurate than one tree."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search._kernels import ExtraTree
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
    n_tried = int(np.clip(FOREST_COLUMN_SHARE * points.shape[1], 1, MOST_FOREST_COLUMNS))
    by_class = np.argsort(rows.y, kind="stable")
    labels, weight = rows.y[by_class].astype(np.int32), rows.weight[by_class]
    columns = np.empty((points.shape[1], len(points) + len(asked)), np.float32)
    np.concatenate([points[by_class].T, asked.T], axis=1, out=columns)

    def vote(seed: int, job: Job) -> NDArray[np.int32]:
        classes = ExtraTree(columns, labels, weight, n_tried, seed, job.stop).predict()
        job.check()
        return classes

    votes, firsts = np.zeros(len(asked) * settings.n_classes), np.arange(len(asked)) * settings.n_classes
    seeds = np.random.default_rng(settings.seed).integers(2**31 - 1, size=n_trees).tolist()
    for classes in job.on_threads([partial(vote, seed) for seed in seeds]):
        np.add.at(votes, firsts + classes, 1.0)
    votes /= n_trees
    return votes.reshape(len(asked), settings.n_classes)
