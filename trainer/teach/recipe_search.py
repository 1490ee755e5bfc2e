"""Choosing a recipe out of fold: each member's number of stages, its weight, and the real labels' share."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.select.folds import Groups
from bitao.trainer.teach.members import Additive, Boosted
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.teach.smooth import SmoothModel
from bitao.trainer.tuning import teach as tuning


class RecipeSearch:
    """The folds' held-out rows, end to end. `training` and `held_out` have each fold's weights."""

    def __init__(
        self, smooth: SmoothModel, training: list[Reals], held_out: list[Reals], groups: Groups
    ) -> None:
        self._smooth, self._loss, self._training = smooth, smooth.loss, training
        # An event that happens at most once has no noise of its own to estimate.
        self._has_dispersion = smooth.settings.loss not in ("log", "survival")
        self._may_decline = smooth.settings.denoise == "auto"
        self._held = [np.flatnonzero(weight) for weight in held_out]
        self._y, self._clipped = self._of_held(smooth.y), self._of_held(smooth.clipped)
        self._groups = None if groups is None else self._of_held(groups)
        self._flat = self._pooled([smooth.flat(weight).score for weight in training])
        # A row that repeated folds hold out several times is still one row of evidence.
        weight = self._pooled(held_out)
        self._weight = weight * min(1, smooth.weight.sum() / weight.sum())

    def run(self, job: Job) -> tuple[Recipe, list[list[Reals]]] | None:
        """The recipe, and each fold's members' scores; or None where the real labels are better alone."""
        rungs, by_member = [], []
        for member in self._smooth.members:
            n_stages, scores = self._fit_stages(member, job)
            if self._is_ample(scores):
                return None
            rungs.append(n_stages)
            by_member.append(scores)
        trees = job.run_each([partial(self._smooth.plain_trees, weight) for weight in self._training])
        by_size = [self._pooled(list(folds)) for folds in zip(*trees, strict=True)]
        members, total = [self._pooled(scores) for scores in by_member], partial(self._total, self._clipped)
        # Where a tiny tree is the truth, a smooth model has only its own mistakes to teach.
        flat, tiny = total(self._flat), min(map(total, by_size[: tuning.N_TINY_SIZES]))
        stacked = self._stack(self._clipped, members[:2])
        if self._may_decline and flat - tiny > tuning.TINY_SHARE * (flat - total(stacked[1])):
            return None
        recipe = self._recipe(tuple(rungs), members, stacked, min(by_size, key=total))
        return (recipe, [list(fold) for fold in zip(*by_member, strict=True)]) if recipe else None

    def _fit_stages(self, member: Additive | Boosted, job: Job) -> tuple[int, list[Reals]]:
        """How many rungs lower the member's held-out loss, and each fold's scores there."""
        fits, least = [self._smooth.flat(weight) for weight in self._training], np.inf
        for stage in range(member.n_stages):
            works = [
                partial(member.advance, fit, stage, w) for fit, w in zip(fits, self._training, strict=True)
            ]
            higher = list(job.run_each(works))
            scores = [fit.score for fit in higher]
            loss = self._total(self._of_held(member.y), self._pooled(scores))
            if not loss < least:
                return stage, [fit.score for fit in fits]
            if loss > least * (1 - tuning.LEAST_STAGE_GAIN) or self._is_ample(scores):
                break
            fits, least = higher, loss
        return stage + 1, scores

    def _recipe(
        self, rungs: tuple[int, ...], members: list[Reals], stacked: tuple[Reals, Reals], tree: Reals
    ) -> Recipe | None:
        y, clipped = self._y, self._clipped
        rivals, clipped_score = self._stack(clipped, [*members[:2], tree])
        tree_share = float(rivals[2] / (rivals.sum() or 1))
        taught, (weights, score) = clipped, stacked
        if len(members) > 2:  # Extreme values are learned from only if they are clearly predictable.
            unclipped, steady = self._stack(y, members), self._stack(y, members[:2])
            if self._evidence(y, unclipped[1]) > self._evidence(y, steady[1]) + tuning.CLEAR_EVIDENCE:
                taught, (weights, score) = y, unclipped
        if max(self._evidence(y, score), self._evidence(clipped, clipped_score)) <= tuning.LEAST_EVIDENCE:
            return None
        if self._may_decline and tree_share > tuning.MOST_TREE_SHARE:
            return None
        sufficiency = self._sufficiency(score)
        label_share = 1 - min((1 - tree_share) / (1 - tuning.FREE_TREE_SHARE), 1) * (1 - sufficiency)
        return Recipe(
            rungs=rungs,
            weights=tuple(weights.tolist()),
            label_share=label_share,
            tail_share=label_share * sufficiency,
            dispersion=self._dispersion(y, score),
            taught_dispersion=self._dispersion(taught, score),
            steady_rows=self._steady_rows(score),
        )

    def _stack(self, y: Reals, scores: list[Reals]) -> tuple[Reals, Reals]:
        """The weights from 0 with the least held-out loss, shrunk towards the mean of the first two."""
        loss, effects = self._loss, np.column_stack(scores) - self._flat[:, None]
        even = np.array([0.5, 0.5, 0.0][: len(scores)])
        weight = self._weight / self._dispersion(y, self._flat + effects @ even)

        def objective(weights: Reals) -> tuple[float, Reals]:
            score, shrinkage = self._flat + effects @ weights, tuning.EVEN_SHRINKAGE * (weights - even)
            total = (weight * loss.score_losses(y, score)).sum() + shrinkage @ (weights - even) / 2
            return total, shrinkage - (weight * loss.newton(y, score)[0]) @ effects

        found = optimize.minimize(objective, even, jac=True, method="L-BFGS-B", bounds=[(0, 3)] * len(even))
        return found.x, self._flat + effects @ found.x

    def _is_ample(self, scores: list[Reals]) -> bool:
        return self._may_decline and self._sufficiency(self._pooled(scores)) > 0.5

    def _sufficiency(self, score: Reals) -> float:
        """From 0 to 1, how little the whole table's labels need denoising."""
        evidence = self._evidence(self._y, score) * self._smooth.weight.sum() / self._weight.sum()
        return float(evidence / (evidence + tuning.AMPLE_EVIDENCE))

    def _evidence(self, y: Reals, score: Reals) -> float:
        """The gain in log likelihood over a single leaf. Rows of a group that gain alike count as fewer."""
        gains = self._loss.score_losses(y, self._flat) - self._loss.score_losses(y, score)
        mean, alike = np.average(gains, weights=self._weight), 1.0
        if self._groups is not None:
            by_group = np.bincount(self._groups, self._weight * (gains - mean))
            alike = max((by_group**2).sum() / ((self._weight * (gains - mean) ** 2).sum() or 1), 1)
        gain = max(mean, 0) / self._dispersion(y, score)
        if self._has_dispersion:  # The single leaf has a larger dispersion of its own.
            gain = np.log1p(2 * gain) / 2
        return float(gain * self._weight.sum() / alike)

    def _dispersion(self, y: Reals, score: Reals) -> float:
        if not self._has_dispersion:
            return 1.0
        gradient, curvature = self._loss.newton(y, score)
        return float(np.average(gradient**2 / curvature, weights=self._weight)) + 1e-12

    def _steady_rows(self, score: Reals) -> int:
        """The heavier the tails of what cannot be predicted, the more rows a mean needs."""
        if self._loss.name != "squared":
            return 0
        noise, whole = (self._total(self._y, fitted) + 1e-100 for fitted in (score, self._flat))
        shares = (self._y - score) ** 2 / noise
        kurtosis = (self._weight * shares**2).sum() * self._weight.sum()
        return int(tuning.ROWS_PER_KURTOSIS * kurtosis * min(noise / whole, 1) ** 2)

    def _total(self, y: Reals, score: Reals) -> float:
        return float((self._weight * self._loss.score_losses(y, score)).sum())

    def _pooled(self, by_fold: list[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([values[held] for values, held in zip(by_fold, self._held, strict=True)])

    def _of_held(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[np.concatenate(self._held)]
