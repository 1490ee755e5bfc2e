"""What a tree's splits are fitted to, and how its leaves then follow from the real rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.model.history import DenoisedLeaves
from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.losses.probabilities import keeping_classes, within_chance
from bitao.trainer.losses.shrinkage import towards_denoised
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.tuning import teach as tuning
from bitao.trainer.tuning.search import CAREFUL, ROUGH, Effort


class Distillation:
    """Splits are searched on `problem`, and leaves are fitted on `real`.

    The search may have denoised labels, synthetic rows after the real ones, and a loss that counts errors.
    """

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        job: Job,
        denoised: tuple[Reals, Recipe] | None,
        effort: Effort = CAREFUL,
    ) -> None:
        self.real = self.problem = Problem(rows, settings, job, effort=effort)
        self._recipe = None
        if denoised is not None:
            labels, self._recipe = denoised
            # Smoothing would hold a pure node back, and so reward splitting it for nothing.
            share = max(self._recipe.label_share**2, tuning.LEAST_SMOOTHING)
            self.problem = self.real.varied(rows=replace(rows, y=labels), smoothing_share=share)
        if settings.aims_at_classes and settings.loss == "log" and not settings.has_cutoff:
            self.problem = self.problem.varied(error_weight=tuning.ERROR_WEIGHT)

    def add(self, synthetic: Rows, effort: Effort = ROUGH) -> None:
        """Their labels are estimates, so the most careful search of them gains nothing."""
        self.problem = self.problem.varied(rows=self.problem.rows.followed_by(synthetic), effort=effort)

    @property
    def has_synthetic_rows(self) -> bool:
        return len(self.problem.rows.y) > len(self.real.rows.y)

    @property
    def loss_scale(self) -> float:
        """How many times the real rows' loss that of the search is, and so its penalties must be."""
        problem = self.problem
        if problem.settings.error_weight or self.has_synthetic_rows:
            return problem.stump.loss / (self.real.stump.loss or 1)
        return 1.0

    def leaves(self, tree: WorkingTree, class_shrinkage: float = 0.0) -> WorkingTree:
        """The tree with its leaves fitted to the real rows. A branch that none of them reaches is dropped."""
        real, settings = self.real, self.real.settings
        if self.problem is real and not settings.n_classes:
            return tree
        fitted = real.assess(tree.nodes)
        rows, leaves = real.active, fitted.is_leaf
        reached, values = real.kernels.reach(fitted.nodes, rows), fitted.values.copy()
        searched = tree if len(tree.nodes) == len(fitted.nodes) else self.problem.assess(fitted.nodes)
        if self._recipe is not None:
            denoised = self._denoised_leaves(fitted, reached, self._recipe)
            size = fitted.weight[leaves]
            values[leaves] = towards_denoised(real.loss, values[leaves], size, denoised.overall, denoised)
        elif settings.teacher is not None and not settings.is_taught_classes:
            values = searched.values.copy()
        if settings.n_classes:
            sums = real.node_sums(fitted.nodes, rows, reached)
            if class_shrinkage:
                values = replace(real.loss, class_shrinkage=class_shrinkage).fit(sums)[0]
            if settings.n_classes > 2 or settings.loss == "zero_one" or settings.is_taught_classes:
                values = keeping_classes(values, searched.values.argmax(axis=1), sums.sums)
            values = within_chance(values, sums.sums)
        losses = real.rows.weight[rows] * real.loss.row_losses(values, reached, real.rows.y[rows])
        own_loss = np.where(leaves, np.bincount(reached, losses, len(leaves)), fitted.own_loss)
        return replace(fitted, values=values, own_loss=own_loss)

    def denoised_leaves(self, tree: WorkingTree) -> DenoisedLeaves | None:
        """What a refit needs, to shrink this tree's leaves as `leaves` does."""
        if self._recipe is None:
            return None
        fitted = self.real.assess(tree.nodes)
        return self._denoised_leaves(
            fitted, self.real.kernels.reach(fitted.nodes, self.real.active), self._recipe
        )

    def _denoised_leaves(
        self, tree: WorkingTree, reached: NDArray[np.int32], recipe: Recipe
    ) -> DenoisedLeaves:
        rows, active, leaves = self.real.rows, self.real.active, tree.is_leaf
        labels = rows.weight[active] * self.problem.rows.y[active]
        means = np.bincount(reached, labels, len(leaves))[leaves] / tree.weight[leaves]
        return DenoisedLeaves(tuple(means.tolist()), float(tree.values[0, -1]), recipe.dispersion, rows.unit)
