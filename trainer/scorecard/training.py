"""One training run of a scorecard, from prepared rows to whole points and a cut-off."""

import warnings
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoWarning, DataError, Option
from bitao.faces import Scorecard
from bitao.model.ensemble import add_points
from bitao.model.links import OddsLink, StepLink
from bitao.model.splits import Leaf, Node
from bitao.model.statistics import Totals
from bitao.model.tree import Tree, leaves_in
from bitao.trainer.context import TrainingContext
from bitao.trainer.jobs import Job, one_blas_thread
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.scorecard.points import Points, fit_effects
from bitao.trainer.scorecard.search import SumSearch
from bitao.trainer.select import cutoff as cutoffs
from bitao.trainer.tuning import scorecard as tuning


class _Card(NamedTuple):
    trees: list[Tree]
    points: Points
    base: int
    scale: OddsLink | StepLink


class ScorecardTraining:
    """`scale` is None for a regression, whose step is chosen."""

    def __init__(self, context: TrainingContext, max_tests: int, scale: OddsLink | None) -> None:
        self._context, self._max_tests, self._scale = context, max_tests, scale
        settings, denoised = context.settings, context.denoised
        if settings.picks_least_leaf:
            least = min(tuning.LEAST_SHARE_OF_ROWS * context.given.rows.count.sum(), tuning.MOST_LEAST_ROWS)
            least = max(settings.min_samples_leaf, int(least), denoised.recipe.steady_rows if denoised else 0)
            settings = replace(settings, min_samples_leaf=least)
        self._settings = settings

    def fit(self) -> Scorecard:
        context, settings = self._context, self._settings
        if context.wants_cutoff and not context.folds:
            raise DataError("There are too few rows to measure a cut-off out of fold.")
        folds = [None, *range(len(context.folds) if context.wants_cutoff else 0)]
        cards = []
        with one_blas_thread():
            context.progress("Fitting the scorecard", 0, len(folds))
            for found in context.job.run_each([partial(self._card, fold) for fold in folds]):
                cards.append(found)
                context.progress("Fitting the scorecard", len(cards), len(folds))
        card = self._counted(cards[0])
        training: dict[str, Any] = {
            "rows": int(card.statistics.rows[0]),
            "loss": settings.loss,
            "weight_unit": context.weight_unit,
            "least_leaf": settings.min_samples_leaf,
        }
        if context.denoised:
            training["denoising"] = context.denoised.recipe.to_dict()
        if context.wants_cutoff:
            cutoff = self._cutoff(cards)
            card, training["cutoff"] = (
                replace(card, target=replace(card.target, cutoff=cutoff.value)),
                asdict(cutoff),
            )
        self._warn_if_constant(card)
        return replace(card, provenance=context.provenance(training))

    def _card(self, fold: int | None, job: Job) -> _Card:
        """The scorecard of all the rows, or of those that a fold trains on."""
        context, settings = self._context, self._settings
        real = context.given.rows if fold is None else context.given.part(context.folds[fold][0])
        rows, active = context.denoised.rows(fold) if context.denoised else real, real.active
        rows = replace(rows, y=self._natural(rows.y) if self._scale else rows.y)
        # The noise of a real label, in the loss's unit. That of log loss is known.
        noise = 0.5 if self._scale else context.denoised.recipe.dispersion / 2 if context.denoised else 0.0
        trees = SumSearch(_searched(rows, settings.seed), settings, job, noise).trees(self._max_tests)
        y, mean = (
            rows.y[active] * rows.unit + rows.centre,
            np.average(self._natural(real.y), weights=real.weight),
        )
        while True:
            leaves = leaves_in(trees, rows.X)[active]
            parts = leaves, y, rows.weight[active], rows.count[active]
            effects = fit_effects(LOSSES[settings.loss], trees, settings.schema, settings.directions, *parts)
            points, base, scale = replace(effects, mean=float(mean)).in_points(self._scale)
            busy = [_without_idle_splits(tree, own) for tree, own in zip(trees, points, strict=True)]
            if all(tree.n_nodes == before.n_nodes for tree, before in zip(busy, trees, strict=True)):
                order = _reading_order(trees, points, leaves)
                return _Card([trees[i] for i in order], [points[i] for i in order], base, scale)
            trees = [tree for tree in busy if tree.n_leaves > 1]

    def _natural(self, y: Reals) -> Reals:
        """The event's probability, or the value in its own unit."""
        rows = self._context.given.rows
        return 1 - y if self._settings.target.event == 0 else y * rows.unit + rows.centre

    def _counted(self, card: _Card) -> Scorecard:
        given, settings = self._context.given, self._settings
        kept, target = given.weight > 0, settings.target
        totals = Totals.of_rows(target, given.labels[kept], given.weight[kept])
        leaves = leaves_in(card.trees, given.encoded)[kept]
        return Scorecard.of_totals(
            settings.schema, card.trees, target, *card[1:], self._context.columns, leaves, totals
        )

    def _risks(self, card: _Card, rows: Rows) -> tuple[NDArray[np.intp], Reals, Reals]:
        """Each row's place among the totals; and each total's risk, and its weight of events in `rows`."""
        target, leaves = self._settings.target, leaves_in(card.trees, rows.X)
        totals = add_points(card.points, card.base, leaves)
        span = range(totals.min(), totals.max() + 1)
        probabilities = card.scale.predictions(span, target).probabilities
        assert probabilities is not None
        place = totals - span.start
        events = np.bincount(place, rows.weight * (rows.y == target.event), len(span))
        return place, probabilities[:, target.event], events.astype(np.float64)

    def _cutoff(self, cards: list[_Card]) -> cutoffs.Cutoff:
        context, parts = self._context, []
        for card, (training, held_out) in zip(cards[1:], context.folds, strict=True):
            (place, risk, events), held = (
                self._risks(card, context.given.part(training)),
                context.given.part(held_out),
            )
            rows, at = held.active, place[held.active]
            is_event = held.y[rows] == self._settings.target.event
            standing = cutoffs.standings(risk, events, risk[at], is_event)
            parts.append((standing, is_event, held.weight[rows], held.count[rows]))
        pooled = cutoffs.HeldOut(*map(np.hstack, zip(*parts, strict=True)))
        _, risk, events = self._risks(cards[0], context.given.rows)
        return cutoffs.choose_cutoff(pooled, risk, events, context.cutoff, context.min_sensitivity)

    def _warn_if_constant(self, card: Scorecard) -> None:
        if not card.trees:
            warning = BitaoWarning("No test did better than luck, so every row gets the same points.")
        elif card.is_classifier and len(set(card.predicted_labels)) == 1 and not self._context.wants_cutoff:
            same = f"Every total predicts {card.predicted_labels[0]!r}. The points still rank the rows; set "
            warning = BitaoWarning(
                same, Option("cutoff"), " or ", Option("min_sensitivity"), " to flag some."
            )
        else:
            return
        warnings.warn(warning, stacklevel=4)


def _searched(rows: Rows, seed: int) -> Rows:
    """The rows with weight or, of too many, a weighted sample that keeps those far from the mean."""
    active, chance = rows.active, 1.0
    if len(active) > tuning.MOST_ROWS:
        weight, y = rows.weight[active], rows.y[active]
        distance = np.abs(y - np.average(y, weights=weight))
        size = weight * (distance + np.average(distance, weights=weight) + 1e-100)
        chances = np.minimum(size * (tuning.MOST_ROWS / size.sum()), 1)
        drawn = np.random.default_rng(seed).random(len(active)) < chances
        active, chance = active[drawn], chances[drawn]
    return replace(
        rows,
        X=rows.X[active],
        y=rows.y[active],
        weight=rows.weight[active] / chance,
        count=rows.count[active],
    )


def _without_idle_splits(tree: Tree, points: NDArray[np.int64]) -> Tree:
    """The tree without the splits below which all leaves have the same points."""
    nodes: list[Node] = []
    node = 0
    while node < tree.n_nodes:
        below = tree.leaf_number[tree.subtree(node)]
        is_idle = not np.ptp(points[below[below >= 0]])
        nodes.append(Leaf() if is_idle else tree.nodes[node])
        node += len(below) if is_idle else 1
    return Tree(nodes)


def _reading_order(trees: list[Tree], points: Points, leaves: NDArray[np.int32]) -> list[int]:
    """Trees that begin with one feature stand together by threshold, and those that move most come first."""
    moved: dict[int, float] = {}
    for tree, own, reached in zip(trees, points, leaves.T, strict=True):
        moved[tree.nodes[0].feature1] = moved.get(tree.nodes[0].feature1, 0.0) + float(own[reached].std())
    roots = [tree.nodes[0] for tree in trees]
    keys = [(-moved[root.feature1], root.feature1, root.feature2, root.threshold) for root in roots]
    return sorted(range(len(trees)), key=keys.__getitem__)
