"""Cross-validation along the path."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.context import TrainingContext
from bitao.trainer.jobs import Job, one_blas_thread
from bitao.trainer.prepare.rows import EncodedData
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.monotone import monotone
from bitao.trainer.search.start import start_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.select.cutoff import HeldOut, enough_to_flag_by, standings
from bitao.trainer.select.folds import Fold
from bitao.trainer.select.path import around, pruned_along
from bitao.trainer.select.size import SizePenalty
from bitao.trainer.teach.distillation import Distillation
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.tuning.search import ROUGH
from bitao.trainer.tuning.select import CLEARLY_LARGER, GROWN_PAST, MOST_ROWS_HELD_OUT, NOISE_ALLOWED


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

    def step_of(self, leaves: int) -> int:
        """The largest alpha whose trees are nearest to this size."""
        return len(self.sizes) - 1 - int(np.abs(np.log(self.sizes[::-1] / leaves)).argmin())

    def held_out(self, leaves: int) -> HeldOut:
        """How the rows rank under trees of about this size."""
        return HeldOut(self.standing[self.step_of(leaves)], self.is_event, self.weight, self.count)

    def choose(self, penalty: SizePenalty, min_sensitivity: float | None = None) -> int:
        """The step that loses least; or a larger tree, if that one must flag far more to catch enough."""
        step = self._least_loss(penalty)
        if min_sensitivity is None:
            return step
        folds = [HeldOut(one, self.is_event, self.weight, self.count) for one in self.standing[: step + 1]]
        return enough_to_flag_by(folds, min_sensitivity)

    def _least_loss(self, penalty: SizePenalty) -> int:
        """The largest alpha that is best with its size penalty, or not clearly worse than the best of all."""
        is_denoised = self.denoised_losses.size > 0
        costs = (self._means(self.denoised_losses) if is_denoised else self.mean) + penalty.of(self.sizes)
        cheapest = int(np.flatnonzero(costs <= costs.min() + 1e-12)[-1])
        smaller = () if is_denoised else range(len(costs) - 1, cheapest, -1)
        return next((step for step in smaller if not self._trails_best(step, NOISE_ALLOWED)), cheapest)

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
        deviation = values - np.average(values, weights=self.weight)
        return float(np.sqrt((self.weight * deviation**2).sum()) / self.weight.sum())


def cross_validate(
    context: TrainingContext,
    settings: Settings,
    alphas: NDArray[np.float64],
    penalty: SizePenalty,
    is_whole: bool,
) -> Validation:
    """With `is_whole`, TAO follows the path to its end; otherwise only near the likely choice."""
    folds, denoised, parts = context.folds, context.denoised, []
    works = [
        partial(
            _run_fold,
            context.given,
            settings,
            fold,
            (denoised.by_fold[number], denoised.recipe) if denoised else None,
            alphas,
            penalty,
            context.wants_cutoff,
            is_whole,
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
    penalty: SizePenalty,
    keep_risk: bool,
    is_whole: bool,
    job: Job,
) -> Validation:
    held = given.part(fold[1][:: len(fold[1]) // MOST_ROWS_HELD_OUT + 1])
    rows = held.active
    weight, count = held.weight[rows], held.count[rows]
    del held
    distillation = Distillation(given.part(fold[0]), settings, job, denoised, ROUGH)
    problem, real = distillation.problem, distillation.real
    lambdas, fitted = alphas * real.stump.loss, cache(distillation.leaves)

    searched_loss = cache(lambda tree: problem.row_losses(tree, rows).astype(np.float32))
    real_loss = (
        cache(lambda tree: real.row_losses(fitted(tree), rows).astype(np.float32))
        if denoised
        else searched_loss
    )

    mean_loss = cache(lambda tree: np.average(problem.row_losses(tree, rows), weights=weight))

    @cache
    def best_pruning(grown: WorkingTree) -> tuple[int, list[WorkingTree]]:
        trees = pruned_along(problem, grown, lambdas)
        means = np.array([mean_loss(tree) for tree in trees])
        return int(np.argmin(means + penalty.of(np.array([tree.n_leaves for tree in trees])))), trees

    def is_enough(grown: WorkingTree) -> bool:
        best, trees = best_pruning(grown)
        return GROWN_PAST * trees[best].n_leaves < grown.n_leaves

    grown = start_tree(problem, lambdas[0], is_enough if len(alphas) > 1 else None)
    trees = around(problem, grown, lambdas, best_pruning(grown)[0], is_whole)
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
    )


def _scores(distillation: Distillation, tree: WorkingTree, rows: NDArray[np.int32]) -> NDArray[np.float64]:
    problem = distillation.real
    tree = monotone(problem, tree)
    risk, events, _ = problem.leaf_risks(tree)
    leaf = (tree.is_leaf.cumsum() - 1)[problem.kernels.reach(tree.nodes, rows)]
    return standings(risk, events, risk[leaf], problem.rows.y[rows] == problem.settings.target.event)
