"""The smooth model: its members, and the recipe that mixes them with the real labels."""

from dataclasses import replace
from functools import partial

import numpy as np

from bitao.trainer.jobs import Job
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.grow import Grower
from bitao.trainer.search.problem import Problem
from bitao.trainer.teach.members import Additive, Boosted, Fit, binned
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.tuning import teach as tuning
from bitao.trainer.tuning.search import ROUGH


class SmoothModel:
    """The members, bound to the rows that have weight. Other weights on the same rows give a fold."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self.loss, self.active = LOSSES[settings.loss], rows.active
        self.y, self.weight = rows.y[self.active], rows.weight[self.active]
        self.clipped = _winsorised(self.y, self.weight) if settings.loss == "squared" else self.y
        table = binned(rows.X[self.active], self.weight, settings)
        boosted = partial(Boosted, table, loss=self.loss, seed=settings.seed)
        additive = Additive(table, self.clipped, self.weight, self.loss)
        self.members: list[Additive | Boosted] = [additive, boosted(self.clipped)]
        if self.clipped is not self.y:  # The extremes may be predictable after all.
            self.members.append(boosted(self.y))
        self._rows, self.settings = rows, settings

    def flat(self, weight: Reals) -> Fit:
        return Fit(np.full(len(weight), self.loss.link(np.average(self.y, weights=weight))))

    def scores(self, recipe: Recipe, weight: Reals, job: Job) -> list[Reals]:
        """Each member's scores, after as many stages as the recipe says."""

        def advance(member: Additive | Boosted, n_stages: int, job: Job) -> Reals:
            fit = self.flat(weight)
            for stage in range(n_stages):
                fit = member.advance(fit, stage, weight, job)
            return fit.score

        return list(
            job.run_each([partial(advance, *pair) for pair in zip(self.members, recipe.rungs, strict=False)])
        )

    def plain_trees(self, weight: Reals, job: Job) -> list[Reals]:
        """The scores of greedy trees of a few sizes. Their stacking weight sets the real labels' share."""
        y, weights = self._rows.y.copy(), np.zeros(len(self._rows.y))
        y[self.active], weights[self.active] = self.clipped, weight
        problem = Problem(replace(self._rows, y=y, weight=weights), self.settings, job, effort=ROUGH)
        grown = Grower(problem, problem.stump, 0).grow(max(tuning.PLAIN_SIZES))
        trees = (problem.prune(grown, 0, size) for size in tuning.PLAIN_SIZES)
        return [
            self.loss.link(tree.values[:, -1])[problem.kernels.reach(tree.nodes, self.active)]
            for tree in trees
        ]

    def labelled(self, recipe: Recipe, scores: list[Reals], weight: Reals) -> Rows:
        """All the rows with their denoised labels, by members that learned from `weight`."""
        loss, flat = self.loss, self.flat(weight).score
        score = flat + sum(share * (own - flat) for share, own in zip(recipe.weights, scores, strict=False))
        for _ in range(3):  # The level is that of the real labels.
            gradient, curvature = loss.newton(self.y, score)
            score = score + np.clip((weight * gradient).sum() / (weight * curvature).sum(), -1, 1)
        mixed = (1 - recipe.label_share) * loss.mean(score) + recipe.label_share * self.clipped
        y = self._rows.y.copy()
        y[self.active] = mixed + recipe.tail_share * (self.y - self.clipped)
        return replace(self._rows, y=y)


def _winsorised(y: Reals, weight: Reals) -> Reals:
    """Standardised values with their extremes clipped; or the same array, where the tails are light."""
    size = np.abs(y)
    order = np.argsort(size)
    inner = size[order[np.searchsorted(weight[order].cumsum(), (1 - tuning.TAIL_SHARE) * weight.sum())]]
    clipped = np.clip(y, -max(inner, tuning.LEAST_FENCE), max(inner, tuning.LEAST_FENCE))
    return clipped if (weight * clipped**2).sum() < tuning.LIGHT_TAILS * (weight * y**2).sum() else y
