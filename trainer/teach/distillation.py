"""What a tree's splits are fitted to, and how its leaves then follow from the real rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.jobs import Job
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.teach.members import Reals
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.teach.teacher import taught
from bitao.trainer.tuning.search import CAREFUL, Effort
from bitao.trainer.tuning.teach import LEAST_SMOOTHING, MOST_SHIFT, PRIOR_INFORMATION


class Distillation:
    """Splits are searched on `problem`; leaves and penalties come from `real`. They differ if denoised."""

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        job: Job,
        denoised: tuple[Reals, Recipe] | None,
        effort: Effort = CAREFUL,
    ) -> None:
        self.real = self.problem = Problem(taught(rows, settings, job), settings, job, effort=effort)
        self._recipe = None
        if denoised is not None:
            labels, self._recipe = denoised
            # Smoothing would hold a pure node back, and so reward splitting it for nothing.
            share = max(self._recipe.label_share**2, LEAST_SMOOTHING)
            self.problem = self.real.varied(rows=replace(rows, y=labels), smoothing_share=share)

    def leaves(self, tree: WorkingTree) -> WorkingTree:
        """The tree with each leaf fitted to its real rows, and shrunk towards their denoised labels."""
        if self._recipe is None:
            return tree
        real, loss, tree = self.real, self.real.loss, self.real.assess(tree.nodes)
        rows, leaves = real.active, tree.is_leaf
        reached, weight = real.kernels.reach(tree.nodes, rows), real.rows.weight[rows]

        def by_leaf(values: Reals) -> NDArray[Any]:
            return np.bincount(reached, weight * values, len(leaves))[leaves]

        own, size = tree.values[leaves, -1], tree.weight[leaves]
        denoised = by_leaf(self.problem.rows.y[rows]) / size
        score = loss.link(own)
        information = size * loss.newton(own, loss.link((own + denoised) / 2))[1] / self._recipe.dispersion
        shrunk = own + (denoised - own) * PRIOR_INFORMATION / (PRIOR_INFORMATION + information)
        reach = MOST_SHIFT / np.sqrt(information)
        shrunk = np.clip(shrunk, loss.mean(score - reach), loss.mean(score + reach))
        if loss.power:  # Predicted events add up to the observed ones.
            shrunk *= (size * own).sum() / (size * shrunk).sum()
        values, own_loss = tree.values.copy(), tree.own_loss.copy()
        values[leaves] = np.column_stack([1 - shrunk, shrunk])[:, -values.shape[1] :]
        own_loss[leaves] = by_leaf(loss.row_losses(values, reached, real.rows.y[rows]))
        return replace(tree, values=values, own_loss=own_loss)
