"""Denoising: soft labels that mix a smooth model's predictions with the real ones."""

from dataclasses import dataclass, replace

import numpy as np

from bitao.trainer.jobs import Job, one_blas_thread
from bitao.trainer.losses.loss import Reals
from bitao.trainer.memory import require_memory
from bitao.trainer.prepare.rows import EncodedData, Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.select.folds import Fold, Groups
from bitao.trainer.teach.members import BYTES_PER_CELL
from bitao.trainer.teach.recipe import Recipe
from bitao.trainer.teach.recipe_search import RecipeSearch
from bitao.trainer.teach.smooth import SmoothModel


@dataclass(frozen=True, eq=False)
class Denoised:
    """Rows with denoised labels, on the real ones' scale. A fold's come from its own smooth model."""

    recipe: Recipe
    given: EncodedData
    folds: list[Fold]
    whole: Rows
    by_fold: list[Reals]

    def rows(self, fold: int | None = None) -> Rows:
        """All the rows, or those that a fold trains on. Its held-out rows have a label too, and no weight."""
        return (
            self.whole
            if fold is None
            else replace(self.given.part(self.folds[fold][0]), y=self.by_fold[fold])
        )

    def held_out(self, fold: int) -> Rows:
        return replace(self.given.part(self.folds[fold][1]), y=self.by_fold[fold])


def denoise(
    given: EncodedData, settings: Settings, folds: list[Fold], groups: Groups, job: Job
) -> Denoised | None:
    """None where the real labels are better alone. A recipe in the settings needs no folds."""
    recipe = settings.denoise if isinstance(settings.denoise, Recipe) else None
    if not (recipe or folds) or not np.ptp(given.rows.y[given.rows.active]):
        return None
    require_memory(BYTES_PER_CELL * given.rows.X.size, "Denoising")
    with one_blas_thread():
        smooth = job.run(lambda _: SmoothModel(given.rows, settings))
        weights = [given.part(training).weight[smooth.active] for training, _ in folds]
        if recipe:
            scores = [smooth.scores(recipe, weight, job) for weight in weights]
        else:
            held_out = [given.part(held).weight[smooth.active] for _, held in folds]
            merged = None if groups is None else given.merged(groups)[smooth.active]
            if (chosen := RecipeSearch(smooth, weights, held_out, merged).run(job)) is None:
                return None
            recipe, scores = chosen
        whole = smooth.labelled(recipe, smooth.scores(recipe, smooth.weight, job), smooth.weight)
    by_fold = [smooth.labelled(recipe, *fold).y for fold in zip(scores, weights, strict=True)]
    return Denoised(recipe, given, folds, whole, by_fold)
