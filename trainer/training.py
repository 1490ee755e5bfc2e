"""One tree's training, from a context to a model, a path or a phase diagram."""

import math
import warnings
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from bitao.errors import BitaoWarning, DataError
from bitao.evaluation.population import with_weighted_rows
from bitao.faces import Model
from bitao.model.tree import Tree
from bitao.trainer.context import TrainingContext
from bitao.trainer.finish import finish
from bitao.trainer.jobs import Job
from bitao.trainer.prepare.settings import UNLIMITED, Settings
from bitao.trainer.results import PathStep, PhaseDiagram, RegularisationPath
from bitao.trainer.search.grow import Grower
from bitao.trainer.search.monotone import monotone
from bitao.trainer.search.plainer import plainer
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.readable import rounded, with_missing_reviewed
from bitao.trainer.search.restarts import best_of_restarts
from bitao.trainer.search.sized import pilot, with_pairs_at
from bitao.trainer.search.start import start_tree
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.select.cutoff import coarse_leaves
from bitao.trainer.select.path import along, alpha_grid, pruned_along, whole_path
from bitao.trainer.select.size import evidence_unit, least_rows, size_rule
from bitao.trainer.select.validation import Validation, cross_validate
from bitao.trainer.teach.distillation import Distillation
from bitao.trainer.teach.margins import margin_rows, n_margin_rows
from bitao.trainer.teach.noise import is_noisy
from bitao.trainer.teach.teacher import agreement, taught
from bitao.trainer.tuning import select as tuning
from bitao.trainer.tuning.losses import SYNTHETIC_SHRINKAGE, USUAL_CLASS_SHRINKAGE
from bitao.trainer.tuning.search import TAUGHT

# Growth, TAO, and the restarts with the finishing.
_FITTING_STEPS = 3


class Training:
    def __init__(self, context: TrainingContext) -> None:
        context = context if context.learns_missing else context.with_missing_hidden()
        self.context, self.job, denoised = context, context.job, context.denoised
        noisy = self.job.run(
            partial(is_noisy, context.given.rows, denoised.whole if denoised else None, context.settings)
        )
        self._evidence_unit = evidence_unit(context)
        self.settings = replace(
            context.settings,
            min_samples_leaf=least_rows(context, noisy),
            line_penalty=(tuning.NOISY_LINE_EVIDENCE if noisy else tuning.LINE_EVIDENCE)
            * self._evidence_unit,
            is_noisy=noisy,
        )
        labels = (denoised.whole.y, denoised.recipe) if denoised else None
        self._distillation = Distillation(context.given.rows, self.settings, self.job, labels)
        self._stump = self.job.run(lambda _: self._distillation.real.stump)
        self._size_rule = size_rule(context, self._stump, noisy)
        self._loss_unit = context.given.rows.loss_unit(self.settings.loss)
        self._taught = None
        if self.settings.teacher is not None:
            context.progress("Teaching", 0, 1)
            self._taught = self.job.run(partial(taught, context, self.settings))
        if self._taught:
            self._distillation.add(self._taught.synthetic, TAUGHT)

    @property
    def _problem(self) -> Problem:
        return self._distillation.problem

    def fit(self, alpha: float | str) -> Model:
        """The model at this alpha, or of the size that cross-validation prefers."""
        if alpha == "auto" and self.context.folds:
            model = self._fit_size()
        else:
            model = self._fit_alpha(0.0 if alpha == "auto" else float(alpha))
        self._report(_FITTING_STEPS)
        if model.is_classifier and len(set(model.predicted_labels)) == 1:
            message = f"Every leaf predicts the same class, {model.predicted_labels[0]!r}."
            if model.tree.n_leaves > 1 and model.target.event is not None and not self.context.wants_cutoff:
                message += (
                    " Its probabilities still rank the rows; set a cut-off or a sensitivity to flag some."
                )
            warnings.warn(message, BitaoWarning, stacklevel=3)
        return model

    def path(self) -> RegularisationPath:
        problem, validation = (
            self._problem,
            self._validate(alpha_grid(self._distillation.real), runs_tao=True),
        )
        self.context.progress("Following the path", 0, 1)
        found = self.job.run(lambda _: whole_path(problem, start_tree(problem, 0)))
        trees, chosen = self.job.run(lambda _: [self._final(tree, validation) for _, tree in found]), 0
        if validation is not None:
            size = validation.sizes[validation.choose(self._size_rule, self.context.min_sensitivity)]
            chosen = min(
                reversed(range(len(trees))), key=lambda step: abs(math.log(trees[step].n_leaves / size))
            )
        alphas = np.array([lambda_ for lambda_, _ in found]) / (
            self._stump.loss * self._distillation.loss_scale or 1
        )
        return RegularisationPath(self._steps(alphas, trees, validation, chosen))

    def phase_diagram(self, alphas: NDArray[np.float64], costs: NDArray[np.float64]) -> PhaseDiagram:
        problem, lambdas = self._problem, self._searched_lambdas(alphas)
        start = self.job.run(lambda _: start_tree(problem, lambdas[0]))
        grid, validated = [], []
        for cost in costs.tolist():
            varied = problem.varied(bivariate_cost=cost)
            trees = self.job.run(lambda _, varied=varied: list(along(varied, start, lambdas)))  # type: ignore[misc]
            grid.append([self._distillation.leaves(tree) for tree in trees])
            validated.append(self._validate(alphas, True, replace(self.settings, bivariate_cost=cost)))

        def of_each(name: str) -> NDArray[Any]:
            return np.array([[getattr(tree, name) for tree in trees] for trees in grid])

        means = [validation.mean * self._loss_unit for validation in validated if validation]
        return PhaseDiagram(
            alphas,
            self._lambdas(alphas) * self._loss_unit,
            costs,
            leaves=of_each("n_leaves"),
            univariate=of_each("n_univariate"),
            bivariate=of_each("n_bivariate"),
            training_loss=of_each("loss") * self._loss_unit / self._stump.weight[0],
            validation_loss=np.array(means) if means else None,
        )

    def _report(self, done: int) -> None:
        self.context.progress("Fitting the tree", done, _FITTING_STEPS)

    def _lambdas(self, alphas: Any) -> Any:
        """No split can gain more than the whole loss, so a higher penalty changes nothing."""
        return np.minimum(alphas, 1 / min(self.settings.bivariate_cost, 1)) * self._stump.loss

    def _searched_lambdas(self, alphas: Any) -> Any:
        return self._lambdas(alphas) * self.job.run(lambda _: self._distillation.loss_scale)

    def _validate(
        self, alphas: NDArray[np.float64], runs_tao: bool = False, settings: Settings | None = None
    ) -> Validation | None:
        """None when there are too few rows to hold any out."""
        context = self.context
        if context.folds:
            return cross_validate(
                context, settings or self.settings, context.folds, alphas, self._size_rule, runs_tao
            )
        if context.wants_cutoff:
            raise DataError("There are too few rows to measure a cut-off out of fold.")
        return None

    def _validate_alpha(self, alpha: float) -> Validation | None:
        """What is left to choose at a given alpha: a cut-off, or the shrinkage of many classes."""
        context, alphas = self.context, np.array([alpha])
        if context.wants_cutoff:
            return self._validate(alphas, runs_tao=True)
        if self.settings.n_classes <= 2 or not self.settings.augments or not context.folds:
            return None
        held_out = np.cumsum([len(held) for _, held in context.folds])
        folds = context.folds[: np.searchsorted(held_out, tuning.SHRINKAGE_ROWS) + 1]
        return cross_validate(context, self.settings, folds, alphas, self._size_rule, runs_tao=False)

    def _fit_alpha(self, alpha: float) -> Model:
        validation, settings = self._validate_alpha(alpha), self.settings
        self._report(0)
        most, worth = settings.max_leaves, 0.0
        if most != UNLIMITED and settings.augments and not isinstance(settings.init, Tree):
            supported, worth = self._pilot(alpha)
            if self._add_margins(supported):
                most = min(round(tuning.MARGIN_LEAVES * supported), most)
        _, tree = self._search(max(alpha, tuning.CAPPED_PENALTY * worth), worth, most)
        return self.job.run(lambda _: self._model(self._final(tree, validation), alpha, validation, []))

    def _fit_size(self) -> Model:
        """The folds pass on a size, not a penalty: with more rows the same penalty buys another tree."""
        alphas = alpha_grid(self._distillation.real)
        # TAO changes any other start too much for its sizes to say anything.
        validation = self._validate(alphas, runs_tao=self.settings.init != "bivariate")
        assert validation is not None
        self._report(0)
        size = validation.sizes[validation.choose(self._size_rule, self.context.min_sensitivity)]
        # The least alpha that gives this size is what the best split left out would have gained.
        worth, most = alphas[np.argmax(validation.sizes <= size)], round(size)
        if self._taught:
            most = max(round(tuning.TAUGHT_LEAVES * size), tuning.FEWEST_TAUGHT_LEAVES if size > 1 else 1)
        elif self._add_margins(most) and not self.context.denoised:
            most = round(tuning.MARGIN_LEAVES * size)
        worth *= (size / most) ** 3
        if most >= self.settings.max_leaves:
            most, worth = self.settings.max_leaves, max(worth, self._pilot(0.0)[1])
        grown, best = self._search(tuning.CHOSEN_SIZE_PENALTY * worth, worth, most)
        if (sensitivity := self.context.min_sensitivity) and 1 < best.n_leaves < self.settings.max_leaves:
            best = self.job.run(partial(self._finer_at, best, sensitivity))
        lambdas = self._searched_lambdas(alphas)

        def finished(_: Job) -> Model:
            real, has_synthetic_rows = self._distillation.real, self._distillation.has_synthetic_rows
            # These are only listed, so the synthetic rows need not be sent down each.
            fit_leaves = (
                (lambda tree: real.assess(tree.nodes)) if has_synthetic_rows else self._distillation.leaves
            )
            trees = list(map(cache(fit_leaves), pruned_along(self._problem, grown, lambdas)))
            final = self._final(best, validation)
            chosen = next(step for step, tree in enumerate(trees) if tree.n_leaves <= final.n_leaves)
            trees[chosen] = final
            return RegularisationPath(self._steps(alphas, trees, validation, chosen)).best.model

        return self.job.run(finished)

    def _finer_at(self, tree: WorkingTree, sensitivity: float, _: Job) -> WorkingTree:
        """With one more split, where the cut-off would have to flag all of a large leaf for a few events."""
        tree = self._problem.assess(self._distillation.real.assess(tree.nodes).nodes)
        risk, events, _others = self._distillation.real.leaf_risks(self._distillation.leaves(tree))
        coarse = np.flatnonzero(tree.is_leaf)[coarse_leaves(risk, events, sensitivity)]
        return Grower(self._problem, tree, 0, coarse).grow(tree.n_leaves + 1)

    def _pilot(self, alpha: float) -> tuple[int, float]:
        """The leaves that the rows support within the cap, and the alpha that the cap stands for."""
        lambda_, scale = self._searched_lambdas(np.array([alpha, 1.0])).tolist()
        supported, gain = self.job.run(lambda _: pilot(self._problem, lambda_))
        return supported, gain / (scale or 1)

    def _add_margins(self, n_leaves: int) -> bool:
        """Add synthetic rows, where the leaves of a tree of this size would hold too few real ones."""
        rows = self.context.given.rows
        n_rows = n_margin_rows(rows, n_leaves, self.settings.n_classes)
        if (
            self._taught
            or isinstance(self.settings.init, Tree)
            or not (n_rows and self.settings.aims_at_classes)
        ):
            return False
        self._distillation.add(self.job.run(partial(margin_rows, rows, n_rows, self.settings)))
        return True

    def _search(self, alpha: float, split_worth: float, max_leaves: int) -> tuple[WorkingTree, WorkingTree]:
        """The overgrown tree, and the best one found. A pair is penalised as at the alpha `split_worth`."""
        if self.settings.is_noisy:
            split_worth *= tuning.NOISY_PAIR_FACTOR
        lambda_, worth = self._searched_lambdas(np.array([alpha, split_worth])).tolist()
        penalty = self.settings.line_penalty
        if self.settings.augments and not self.settings.aims_at_classes:
            penalty = max(penalty, tuning.LINE_SPLITS * worth)
        problem = with_pairs_at(
            self._problem.varied(max_leaves=max_leaves, line_penalty=penalty), lambda_, worth
        )
        grown = self.job.run(lambda _: start_tree(problem, lambda_))
        self._report(1)
        tree = self.job.run(lambda _: next(along(problem, grown, [lambda_])))
        self._report(2)
        if self.settings.use_tao:
            tree = best_of_restarts(problem, tree, lambda_, min(grown.n_leaves, max_leaves))
        if self.context.denoised and self.settings.use_tao and not self.settings.aims_at_classes:
            tree = self.job.run(
                lambda _: plainer(problem, self._distillation.real, tree, self._evidence_unit)
            )
        return grown, tree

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

    def _class_shrinkage(self, tree: WorkingTree, validation: Validation | None) -> float:
        if self.settings.n_classes <= 2:
            return 0.0
        strength = validation.class_shrinkage(tree.n_leaves) if validation else USUAL_CLASS_SHRINKAGE
        return strength * (SYNTHETIC_SHRINKAGE if self._distillation.has_synthetic_rows else 1)

    def _final(self, tree: WorkingTree, validation: Validation | None) -> WorkingTree:
        """With round numbers, and leaves from the real rows that obey the constraints."""
        distillation, denoised = self._distillation, self.context.denoised
        if distillation.has_synthetic_rows:
            tree = self._problem.assess(distillation.real.assess(tree.nodes).nodes)
        noise = self._evidence_unit * distillation.loss_scale if denoised else 0.0
        tree = rounded(self._problem, tree, noise)
        tree = self._problem.assess(with_missing_reviewed(distillation.real, tree).nodes)
        return monotone(distillation.real, distillation.leaves(tree, self._class_shrinkage(tree, validation)))

    def _model(
        self, tree: WorkingTree, alpha: float, validation: Validation | None, path: list[dict[str, Any]]
    ) -> Model:
        record: dict[str, Any] = {"alpha": alpha, "lambda": float(self._lambdas(alpha) * self._loss_unit)}
        is_chosen = any(step["chosen"] and step["alpha"] == alpha for step in path)
        if validation and is_chosen and not self._size_rule.is_capped:
            larger = validation.larger_than(validation.step_of(tree.n_leaves))
            record |= {"larger": larger} if larger else {}
        if strength := self._class_shrinkage(tree, validation):
            record["class_shrinkage"] = strength
        if self.context.data.outcome.duration is None and (
            denoised := self._distillation.denoised_leaves(tree)
        ):
            record["denoised_leaves"] = asdict(denoised) | {"means": list(denoised.means)}
        model = finish(self.context, self._distillation.real, tree, validation, **record)
        if self._taught:
            agreed = {"teacher_agreement": agreement(model, self.context, self._taught)}
            model = model.with_provenance(training=model.provenance["training"] | agreed)
        marked = {"path": [step | {"chosen": step["alpha"] == alpha} for step in path]} if path else {}
        return with_weighted_rows(replace(model, provenance=model.provenance | marked), self.context.source)
