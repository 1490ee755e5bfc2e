"""Wide margins for a tree with small leaves, from synthetic rows that a quick forest labels.

Deep in a tree a few rows decide each split, and many lines part them equally well. TAO cannot tell those
apart, so alone it does no better than greedy growth there. Rows made around the real ones can.
"""

from dataclasses import replace

import numpy as np

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.teach.forest import forest_votes
from bitao.trainer.teach.synthetic import Standardiser, SyntheticRows, synthetic_rows, within_bounds
from bitao.trainer.tuning import teach as tuning


def n_margin_rows(rows: Rows, n_leaves: int, n_classes: int) -> int:
    """Enough to fill each leaf; or none, where the real rows nearly do or the tree is very small."""
    n_real = int(rows.count.sum())
    ample = min(tuning.AMPLE_PER_LEAF[n_classes > 2] * n_leaves, tuning.MOST_MARGIN_ROWS)
    if n_real > ample or n_leaves < tuning.FEWEST_MARGIN_LEAVES:
        return 0
    lacking = min(tuning.ROWS_PER_LEAF * n_leaves - n_real, tuning.MOST_MARGIN_ROWS)
    return within_bounds(max(lacking, tuning.FEWEST_MARGIN_ROWS), rows)


def margin_rows(rows: Rows, n_rows: int, settings: Settings, job: Job) -> Rows:
    real = rows.take(rows.active)
    standardise = Standardiser(real.X)
    points = standardise(real.X)
    made = synthetic_rows(real, points, n_rows, settings, job)
    votes = forest_votes(real, points, standardise(made.X), tuning.MARGIN_TREES, settings, job)
    return by_margin(real, made, with_own_class(votes, real, made))


def with_own_class(votes: Reals, real: Rows, made: SyntheticRows) -> Reals:
    """The class of a row's source has a vote too. Far from all rows, it is a better guess than a forest's."""
    votes[np.arange(len(votes)), real.y[made.source].astype(np.intp)] += tuning.OWN_VOTE
    return votes / (1 + tuning.OWN_VOTE)


def by_margin(real: Rows, made: SyntheticRows, probabilities: Reals) -> Rows:
    """Each row takes its likeliest class, and weighs by that one's lead: what a wrong class would cost."""
    second, first = np.partition(probabilities, -2)[:, -2:].T
    kept = first - second > tuning.LEAST_LEAD
    y, weight = probabilities.argmax(axis=1).astype(np.float64), made.weight * (first - second)
    return replace(real, X=made.X[kept], y=y[kept], weight=weight[kept], count=np.zeros(kept.sum(), np.int32))
