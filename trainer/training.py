"""One tree's training, from a context to a model, a path or a phase diagram."""

import math
import warnings
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoWarning, DataError
from bitao.faces import Model
from bitao.trainer.context import TrainingContext
from bitao.trainer.finish import finish
from bitao.trainer.jobs import Job
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.results import PathStep, PhaseDiagram, RegularisationPath
from bitao.trainer.search.monotone import monotone
from bitao.trainer.search.readable import rounded
from bitao.trainer.search.restarts import best_of_restarts
from bitao.trainer.search.start import start_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.select.path import along, alpha_grid, around, whole_path
from bitao.trainer.select.size import least_rows, size_penalty
from bitao.trainer.select.validation import Validation, cross_validate
from bitao.trainer.teach.distillation import Distillation
from bitao.trainer.tuning import select as tuning


class Training:
    def __init__(self, context: TrainingContext) -> None:
        self.context, self.job, denoised = context, context.job, context.denoised
        self.settings = replace(context.settings, min_samples_leaf=least_rows(context))
        labels = (denoised.whole.y, denoised.recipe) if denoised else None
        if self.settings.teacher is not None:
            context.progress("Teaching", 0, 1)
        self._distillation = self.job.run(
            lambda _: Distillation(context.given.rows, self.settings, self.job, labels)
        )
        self._problem, self._stump = self._distillation.problem, self._distillation.real.stump
        self._size_penalty = size_penalty(context, self._stump)
        self._loss_unit = context.given.rows.loss_unit(self.settings.loss)

    def fit(self, alpha: float | str) -> Model:
        """The model at this alpha, or of the size that cross-validation prefers."""
        if alpha == "auto" and self.context.folds:
            model = self._fit_size()
        else:
            model = self._fit_alpha(0.0 if alpha == "auto" else float(alpha))
        self.context.progress("Fitting the tree", 1, 1)
        if model.is_classifier and len(set(model.predicted_labels)) == 1:
            advice = " Its probabilities still rank the rows; set a cut-off or a sensitivity to flag some."
            message = f"Every leaf predicts the same class, {model.predicted_labels[0]!r}."
            ranks = (
                model.tree.n_leaves > 1 and model.target.event is not None and not self.context.wants_cutoff
            )
            warnings.warn(message + advice * ranks, BitaoWarning, stacklevel=3)
        return model

    def path(self) -> RegularisationPath:
        problem, validation = (
            self._problem,
            self._validate(alpha_grid(self._distillation.real), is_whole=True),
        )
        self.context.progress("Following the path", 0, 1)
        found = self.job.run(lambda _: whole_path(problem, start_tree(problem, 0)))
        trees, chosen = self.job.run(lambda _: [self._final(tree) for _, tree in found]), 0
        if validation is not None:
            size = validation.sizes[validation.choose(self._size_penalty, self.context.min_sensitivity)]
            chosen = min(
                reversed(range(len(trees))), key=lambda step: abs(math.log(trees[step].n_leaves / size))
            )
        alphas = np.array([lambda_ for lambda_, _ in found]) / (self._stump.loss or 1)
        return RegularisationPath(self._steps(alphas, trees, validation, chosen))

    def phase_diagram(self, alphas: NDArray[np.float64], costs: NDArray[np.float64]) -> PhaseDiagram:
        problem, lambdas = self._problem, self._lambdas(alphas)
        start = self.job.run(lambda _: start_tree(problem, lambdas[0]))
        grid, validated = [], []
        for cost in costs.tolist():
            varied = problem.varied(bivariate_cost=cost)
            trees = self.job.run(lambda _, varied=varied: list(along(varied, start, lambdas)))  # type: ignore[misc]
            grid.append([self._distillation.leaves(tree) for tree in trees])
            validated.append(self._validate(alphas, True, varied.settings))

        def of_each(name: str) -> NDArray[Any]:
            return np.array([[getattr(tree, name) for tree in trees] for trees in grid])

        means = [validation.mean * self._loss_unit for validation in validated if validation]
        return PhaseDiagram(
            alphas,
            lambdas * self._loss_unit,
            costs,
            leaves=of_each("n_leaves"),
            univariate=of_each("n_univariate"),
            bivariate=of_each("n_bivariate"),
            training_loss=of_each("loss") * self._loss_unit / self._stump.weight[0],
            validation_loss=np.array(means) if means else None,
        )

    def _lambdas(self, alphas: Any) -> Any:
        """No split can gain more than the whole loss, so a higher penalty changes nothing."""
        return np.minimum(alphas, 1 / min(self.settings.bivariate_cost, 1)) * self._stump.loss

    def _validate(
        self, alphas: NDArray[np.float64], is_whole: bool = False, settings: Settings | None = None
    ) -> Validation | None:
        """None when there are too few rows to hold any out."""
        if self.context.folds:
            return cross_validate(
                self.context, settings or self.settings, alphas, self._size_penalty, is_whole
            )
        if self.context.wants_cutoff:
            raise DataError("There are too few rows to measure a cut-off out of fold.")
        return None

    def _fit_alpha(self, alpha: float) -> Model:
        validation = self._validate(np.array([alpha])) if self.context.wants_cutoff else None
        self.context.progress("Fitting the tree", 0, 1)
        problem, lambda_ = self._problem, self._lambdas(alpha)
        grown = self.job.run(lambda _: start_tree(problem, lambda_))
        tree = self.job.run(lambda _: next(along(problem, grown, [lambda_])))
        if self.settings.use_tao:
            tree = best_of_restarts(problem, tree, lambda_, min(grown.n_leaves, self.settings.max_leaves))
        return self.job.run(lambda _: self._model(self._final(tree), alpha, validation, []))

    def _fit_size(self) -> Model:
        """The folds pass on a size, not a penalty: with more rows the same penalty buys another tree."""
        problem, alphas = self._problem, alpha_grid(self._distillation.real)
        validation, lambdas = self._validate(alphas), self._lambdas(alphas)
        assert validation is not None
        self.context.progress("Fitting the tree", 0, 1)
        chosen = validation.choose(self._size_penalty, self.context.min_sensitivity)
        size, enough = validation.sizes[chosen], validation.leaves.max()
        grown = self.job.run(lambda _: start_tree(problem, lambdas[0], lambda tree: tree.n_leaves >= enough))
        trees = self.job.run(lambda _: around(problem, grown, lambdas, chosen, is_whole=False))
        lowest = np.searchsorted(lambdas, tuning.TAO_FROM * lambdas[chosen])
        # Take the lowest nearby penalty that gives this size: at the highest, a good split only just pays.
        is_capped = tuning.SPARE_LEAVES * size >= self.settings.max_leaves
        while chosen > lowest and (
            is_capped
            or trees[chosen].n_leaves < round(size)
            or trees[chosen - 1].n_leaves == trees[chosen].n_leaves
        ):
            chosen -= 1
        most = min(round(tuning.SPARE_LEAVES * size), self.settings.max_leaves)
        best = problem.prune(trees[chosen], lambdas[chosen], most)
        if self.settings.use_tao:
            best = best_of_restarts(problem, best, lambdas[chosen], most)

        def finished(_: Job) -> Model:
            fitted = list(map(cache(self._distillation.leaves), trees))
            fitted[chosen] = self._final(best)
            return RegularisationPath(self._steps(alphas, fitted, validation, chosen)).best.model

        return self.job.run(finished)

    def _steps(
        self,
        alphas: NDArray[np.float64],
        trees: list[WorkingTree],
        validation: Validation | None,
        chosen: int,
    ) -> list[PathStep]:
        """A step for each size of tree, largest first. `trees` have their final leaves."""
        unit, records = self._loss_unit, list[dict[str, Any]]()
        steps: dict[tuple[int, int], PathStep] = {}
        for index, (alpha, tree) in enumerate(zip(alphas.tolist(), trees, strict=True)):
            size = (tree.n_leaves, tree.n_bivariate)
            if size in steps and index != chosen:
                continue
            steps.pop(size, None)
            loss, error = validation.at_size(tree.n_leaves) if validation else (None, None)
            steps[size] = PathStep(
                alpha=alpha,
                lambda_=float(self._lambdas(alpha) * unit),
                leaves=tree.n_leaves,
                univariate=tree.n_univariate,
                bivariate=tree.n_bivariate,
                training_loss=float(tree.loss * unit / self._stump.weight[0]),
                validation_loss=loss and loss * unit,
                validation_se=error and error * unit,
                chosen=index == chosen,
                _build=partial(self._model, tree, alpha, validation, records),
            )
        largest_first = sorted(steps.values(), key=lambda step: -step.leaves)
        records += [step.to_record() for step in largest_first]
        return largest_first

    def _final(self, tree: WorkingTree) -> WorkingTree:
        """With round numbers, and leaves from the real rows that obey the constraints."""
        return monotone(self._distillation.real, self._distillation.leaves(rounded(self._problem, tree)))

    def _model(
        self, tree: WorkingTree, alpha: float, validation: Validation | None, path: list[dict[str, Any]]
    ) -> Model:
        record: dict[str, Any] = {"alpha": alpha, "lambda": float(self._lambdas(alpha) * self._loss_unit)}
        if (
            validation
            and self._size_penalty.doubling
            and any(s["chosen"] and s["alpha"] == alpha for s in path)
        ):
            larger = validation.larger_than(validation.choose(self._size_penalty))
            record |= {"larger": larger} if larger else {}
        model = finish(self.context, self._distillation.real, tree, validation, **record)
        marked = {"path": [step | {"chosen": step["alpha"] == alpha} for step in path]} if path else {}
        return replace(model, provenance=model.provenance | marked)
