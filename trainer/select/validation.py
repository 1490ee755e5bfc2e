"""Cross-validation along the path."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.context import TrainingContext
from bitao.trainer.jobs import Job, one_blas_thread
from bitao.trainer.losses.loss import shrunk_probabilities
from bitao.trainer.prepare.rows import EncodedData
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.monotone import monotone
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.start import start_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.select.cutoff import HeldOut, enough_to_flag_by, standings
from bitao.trainer.select.folds import Fold
from bitao.trainer.select.path import along, pruned_along
from bitao.trainer.select.size import SizeRule, standard_error
from bitao.trainer.teach.distillation import Distillation
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.tuning.losses import CLASS_SHRINKAGES
from bitao.trainer.tuning.search import ROUGH
from bitao.trainer.tuning.select import (
    CLEARLY_LARGER,
    GROWN_PAST,
    MOST_ROWS_COMPARED,
    MOST_ROWS_HELD_OUT,
    NOISE_ALLOWED,
    TAO_FROM,
)


@dataclass(frozen=True, eq=False)
class Validation:
    """Held-out rows under the tree of each alpha. Arrays are `[alphas, rows]` or `[rows]`."""

    losses: NDArray[np.float32]
    # Only with denoising: the losses against the denoised labels, which tell sizes apart with less noise.
    denoised_losses: NDArray[np.float32]
    weight: NDArray[np.float64]
    # Only where a cut-off is wanted: `cutoff.standings` at each alpha.
    standing: NDArray[np.float64]
    is_event: NDArray[np.bool_]
    count: NDArray[np.float64]
    leaves: NDArray[np.int64]  # [alphas, folds]
    # Only for many classes: [alphas, CLASS_SHRINKAGES, folds] sums of the log loss.
    class_losses: NDArray[np.float64]

    @cached_property
    def mean(self) -> NDArray[np.float64]:
        return self._means(self.losses)

    @cached_property
    def _errors(self) -> NDArray[np.float64]:
        return np.array([self._standard_error(losses) for losses in self.losses])

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """The folds' typical number of leaves at each alpha."""
        return np.exp(np.log(self.leaves).mean(axis=1))

    def at_size(self, leaves: int) -> tuple[float, float]:
        """The held-out loss of a tree of this size, and its standard error."""
        sizes, last = np.unique(np.log(self.sizes[::-1]), return_index=True)
        loss, error = (
            np.interp(np.log(leaves), sizes, figures[::-1][last]) for figures in (self.mean, self._errors)
        )
        return float(loss), float(error)

    def step_of(self, leaves: float) -> int:
        """The largest alpha whose trees are nearest to this size."""
        return len(self.sizes) - 1 - int(np.abs(np.log(self.sizes[::-1] / leaves)).argmin())

    def held_out(self, leaves: int) -> HeldOut:
        """How the rows rank under trees of about this size."""
        return HeldOut(self.standing[self.step_of(leaves)], self.is_event, self.weight, self.count)

    def choose(self, rule: SizeRule, min_sensitivity: float | None = None) -> int:
        """The rule's step; or a larger tree, if that one must flag far more rows to catch enough."""
        step = self._by_loss(rule)
        if min_sensitivity is None:
            return step
        folds = [HeldOut(one, self.is_event, self.weight, self.count) for one in self.standing[: step + 1]]
        return enough_to_flag_by(folds, min_sensitivity)

    def _by_loss(self, rule: SizeRule) -> int:
        is_denoised, best = self.denoised_losses.size > 0, self.mean.argmin()
        error = standard_error(self.losses[best], self.weight, min(self.weight.sum(), MOST_ROWS_COMPARED))
        step = rule.choose(self._means(self.denoised_losses) if is_denoised else self.mean, self.sizes, error)
        # Even under a cap, a smaller tree is taken where the real rows hardly tell it from the best.
        smaller = () if is_denoised else range(len(self.sizes) - 1, step, -1)
        return next((other for other in smaller if not self._trails_best(other, NOISE_ALLOWED)), step)

    def class_shrinkage(self, leaves: float) -> float:
        """The strength under which trees of about this size gave the least log loss."""
        return CLASS_SHRINKAGES[self.class_losses[self.step_of(leaves)].sum(axis=1).argmin()]

    def larger_than(self, step: int) -> dict[str, float] | None:
        """The size that did best and the share of the loss that it saves, if clearly larger and better."""
        best = int(self.mean.argmin())
        if self.sizes[best] < CLEARLY_LARGER * self.sizes[step] or not self._trails_best(step, 1):
            return None
        return {"leaves": round(self.sizes[best]), "gain": float(1 - self.mean[best] / self.mean[step])}

    def _trails_best(self, step: int, n_errors: float) -> bool:
        """By more than so many standard errors, on the same rows."""
        best = self.mean.argmin()
        noise = self._standard_error(self.losses[step] - self.losses[best])
        return self.mean[step] - self.mean[best] > n_errors * noise + 1e-12

    def _means(self, losses: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.array([np.average(step, weights=self.weight) for step in losses])

    def _standard_error(self, values: NDArray[np.floating]) -> float:
        """Of a mean over the rows, taking a weight as so many rows."""
        return standard_error(values, self.weight, self.weight.sum())


def cross_validate(
    context: TrainingContext,
    settings: Settings,
    folds: list[Fold],
    alphas: NDArray[np.float64],
    rule: SizeRule,
    runs_tao: bool,
) -> Validation:
    """On the first folds of the context.

    Without `runs_tao` the trees are only pruned. TAO lowers every size's loss about alike, so a choice of
    size can do without it.
    """
    denoised, parts = context.denoised, []
    works = [
        partial(
            _run_fold,
            context.given,
            settings,
            fold,
            (denoised.by_fold[number], denoised.recipe) if denoised else None,
            alphas,
            rule,
            context.wants_cutoff,
            runs_tao,
        )
        for number, fold in enumerate(folds)
    ]
    context.progress("Cross-validating", 0, len(folds))
    with one_blas_thread():
        for part in context.job.run_each(works):
            parts.append(vars(part).values())
            context.progress("Cross-validating", len(parts), len(folds))
    pooled = Validation(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
    # A row that repeated folds hold out several times is still one row of evidence.
    times_held = np.bincount(np.concatenate([held_out for _, held_out in folds]))
    repeats = times_held.sum() / np.count_nonzero(times_held)
    return replace(pooled, weight=pooled.weight / repeats, count=pooled.count / repeats)


def _run_fold(
    given: EncodedData,
    settings: Settings,
    fold: Fold,
    denoised: tuple[NDArray[np.float64], Recipe] | None,
    alphas: NDArray[np.float64],
    rule: SizeRule,
    keep_risk: bool,
    runs_tao: bool,
    job: Job,
) -> Validation:
    held = given.part(fold[1][:: len(fold[1]) // MOST_ROWS_HELD_OUT + 1])
    rows = held.active
    weight, count = held.weight[rows], held.count[rows]
    del held
    distillation = Distillation(given.part(fold[0]), settings, job, denoised, ROUGH)
    problem, real = distillation.problem, distillation.real
    lambdas, fitted = alphas * real.stump.loss * distillation.loss_scale, cache(distillation.leaves)
    # The search may also count errors, but trees are judged by the loss that was asked for.
    judge = problem.varied(error_weight=0.0) if problem.settings.error_weight else problem

    @cache
    def searched_loss(tree: WorkingTree) -> NDArray[np.float32]:
        return judge.row_losses(tree, rows).astype(np.float32)

    @cache
    def real_loss(tree: WorkingTree) -> NDArray[np.float32]:
        return real.row_losses(fitted(tree), rows).astype(np.float32) if denoised else searched_loss(tree)

    @cache
    def best_pruning(grown: WorkingTree) -> tuple[int, list[WorkingTree]]:
        trees = pruned_along(problem, grown, lambdas)
        means = np.array([searched_loss(tree) @ weight for tree in trees]) / weight.sum()
        error = standard_error(real_loss(trees[means.argmin()]), weight, MOST_ROWS_COMPARED)
        return rule.choose(means, np.array([tree.n_leaves for tree in trees]), error), trees

    def is_enough(grown: WorkingTree) -> bool:
        best, trees = best_pruning(grown)
        return GROWN_PAST * trees[best].n_leaves < grown.n_leaves

    @cache
    def class_losses(tree: WorkingTree) -> NDArray[np.float64]:
        return _shrunk_losses(real, tree, rows, weight) if settings.n_classes > 2 else np.empty(0)

    grown = start_tree(problem, lambdas[0], is_enough if len(alphas) > 1 else None)
    best, trees = best_pruning(grown)
    if runs_tao:
        first = int(np.searchsorted(lambdas, TAO_FROM * lambdas[best]))
        trees = trees[:first] + list(along(problem, grown, lambdas[first:]))
    scores = np.array(
        [_scores(distillation, fitted(tree), rows) if keep_risk else np.empty((3, 0)) for tree in trees]
    )
    return Validation(
        losses=np.array([real_loss(tree) for tree in trees]),
        denoised_losses=np.array([searched_loss(tree) if denoised else [] for tree in trees], np.float32),
        weight=weight,
        standing=scores,
        is_event=real.rows.y[rows] == settings.target.event,
        count=count.astype(np.float64),
        leaves=np.array([[tree.n_leaves] for tree in trees]),
        class_losses=np.array([class_losses(tree) for tree in trees])[:, :, None],
    )


def _shrunk_losses(
    real: Problem, tree: WorkingTree, rows: NDArray[np.int32], weight: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The log loss of these held-out rows, under each strength of shrinkage."""
    sums = real.node_sums(tree.nodes, real.active, real.kernels.reach(tree.nodes, real.active))
    cells = real.kernels.reach(tree.nodes, rows), real.rows.y[rows].astype(np.intp)
    shrunk = (shrunk_probabilities(sums, strength)[cells] for strength in CLASS_SHRINKAGES)
    return np.array([-np.log(np.maximum(own, 1e-15)) @ weight for own in shrunk])


def _scores(distillation: Distillation, tree: WorkingTree, rows: NDArray[np.int32]) -> NDArray[np.float64]:
    problem = distillation.real
    tree = monotone(problem, tree)
    risk, events, _ = problem.leaf_risks(tree)
    leaf = (tree.is_leaf.cumsum() - 1)[problem.kernels.reach(tree.nodes, rows)]
    return standings(risk, events, risk[leaf], problem.rows.y[rows] == problem.settings.target.event)
