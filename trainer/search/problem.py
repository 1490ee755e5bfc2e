"""Rows and settings bound to the kernels: a tree's leaves, loss and objective on them."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.jobs import Job
from bitao.trainer.losses import LOSSES, NodeSums
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search import _kernels
from bitao.trainer.search.pairing import pairing
from bitao.trainer.search.records import LEAF, Nodes, feature_types
from bitao.trainer.search.working_tree import WorkingTree, compact
from bitao.trainer.tuning.search import CAREFUL, PAIR_MARGIN, Effort


class Problem:
    """It holds the kernels' scratch memory, so each thread makes its own."""

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        job: Job,
        *,
        bivariate: bool = True,
        effort: Effort = CAREFUL,
        scratch: _kernels.Scratch | None = None,
    ) -> None:
        self.rows, self.settings, self.job, self.effort = rows, settings, job, effort
        self.active, loss = rows.active, LOSSES[settings.loss]
        smoothing = loss.smoothing * settings.smoothing_share
        self.loss = replace(loss, smoothing=smoothing, error_weight=settings.error_weight)
        is_soft = settings.n_classes == 2 and bool(((rows.y > 0) & (rows.y < 1)).any())
        # Soft labels hold little noise to guard against, and errors fall only by many small moves.
        is_guarded = settings.search == "fast" and not (is_soft or settings.error_weight)
        self.significance = loss.significance if is_guarded else 0.0
        self.pairing = pairing(settings, bivariate)
        self.kernels = _kernels.Kernels(
            rows.X,
            rows.y,
            rows.weight,
            rows.count,
            types=feature_types(settings.schema),
            has_missing=settings.has_missing,
            directions=settings.kernel_directions,
            pairable=self.pairing.lines,
            casable=self.pairing.cases,
            effort=effort._asdict(),
            ratios=self.pairing.ratios,
            halfway=settings.traits.halfway,
            lowest=settings.traits.lowest,
            line_penalty=settings.line_penalty,
            stop=job.stop,
            n_classes=settings.n_classes,
            is_soft=is_soft,
            loss=self.loss.kernel,
            power=self.loss.power,
            saturated=self.loss.saturated(rows.y),
            criterion=settings.criterion,
            min_samples_leaf=settings.min_samples_leaf,
            min_weight_leaf=settings.min_weight_leaf,
            n_orientations=settings.n_orientations,
            exhaustive=settings.search != "fast",
            bivariate=self.pairing.lines.any(),
            pair_margin=PAIR_MARGIN if settings.search == "fast" else 0.0,
            softmax_unit=settings.softmax_weights * rows.loss_unit(settings.loss),
            scratch=scratch or _kernels.Scratch(job.n_threads),
            n_sharing=job.n_sharing,
        )

    def varied(
        self,
        *,
        bivariate: bool = True,
        rows: Rows | None = None,
        effort: Effort | None = None,
        **changes: Any,
    ) -> "Problem":
        """Another problem for the same thread, in the same scratch memory."""
        settings, scratch = replace(self.settings, **changes), self.kernels.scratch
        return Problem(
            rows or self.rows,
            settings,
            self.job,
            bivariate=bivariate,
            effort=effort or self.effort,
            scratch=scratch,
        )

    @cached_property
    def stump(self) -> WorkingTree:
        """The tree of one leaf."""
        return self.assess(LEAF)

    @cached_property
    def _rows_by_y(self) -> NDArray[np.int32]:
        return self.active[np.argsort(self.rows.y[self.active], kind="stable")]

    def assess(self, nodes: Nodes) -> WorkingTree:
        """Fit every node's value to the rows that reach it, and drop branches that none reaches."""
        nodes, (_, depth, past) = compact(nodes)
        sums = self.node_sums(nodes, self.active, self.kernels.reach(nodes, self.active))
        left, right, weight = sums[:3]
        if not weight.all():
            nodes["left"] = np.where((left >= 0) & (weight[left] == 0), right, left)
            nodes["right"] = np.where((left >= 0) & (weight[right] == 0), left, right)
            return self.assess(nodes)
        return WorkingTree(nodes, depth, past, weight, *self.loss.fit(sums))

    def node_sums(self, nodes: Nodes, rows: NDArray[np.int32], reached: NDArray[np.int32]) -> NodeSums:
        sums = self.kernels.node_sums(nodes, rows, reached)
        left, right, weight = nodes["left"].copy(), nodes["right"].copy(), sums[:, 0].copy()
        return NodeSums(left, right, weight, sums[:, 1:].copy(), partial(self._medians, nodes, weight))

    def _medians(self, nodes: Nodes, weight: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.kernels.medians(nodes, self._rows_by_y, weight)

    def row_losses(self, tree: WorkingTree, rows: NDArray[np.int32]) -> NDArray[np.float64]:
        """The unweighted loss of each of these rows, trained on or not."""
        return self.loss.row_losses(tree.values, self.kernels.reach(tree.nodes, rows), self.rows.y[rows])

    def leaf_risks(self, tree: WorkingTree) -> NDArray[np.float64]:
        """Three rows: each leaf's fitted risk, and the weights of its real events and non-events."""
        real, event = self.active[self.rows.count[self.active] > 0], self.settings.target.event or 0
        sums = self.kernels.node_sums(tree.nodes, real, self.kernels.reach(tree.nodes, real))
        return np.array([tree.values[:, event], sums[:, 1 + event], sums[:, 2 - event]])[:, tree.is_leaf]

    def real_rows(self, tree: WorkingTree) -> NDArray[np.int64]:
        """The number of real rows at each node."""
        reached = self.kernels.reach(tree.nodes, self.active)
        running = np.bincount(reached + 1, self.rows.count[self.active], len(tree.nodes) + 1).cumsum()
        return (running[tree.past] - running[:-1]).astype(np.int64)

    def grouped(self, tree: WorkingTree) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int64]]:
        """The rows and their leaves in leaf order, and where each node's rows start."""
        return self.kernels.group(self.active, self.kernels.reach(tree.nodes, self.active), len(tree.nodes))

    def objective(self, tree: WorkingTree, lambda_: float) -> float:
        return tree.objective(lambda_, self.settings.bivariate_cost, self.settings.line_penalty)

    def prune(self, tree: WorkingTree, lambda_: float, max_leaves: int | None = None) -> WorkingTree:
        settings = self.settings
        return tree.pruned(
            lambda_, settings.bivariate_cost, settings.line_penalty, max_leaves or settings.max_leaves
        )
