"""Greedy growth: bivariate CART, best leaves first."""

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.search.problem import Problem
from bitao.trainer.search.records import LEAF, NODE
from bitao.trainer.search.working_tree import WorkingTree
from bitao.trainer.tuning.search import WAVE_SHARE

# A leaf that can be split: its node, its span of rows, and the split found for it.
CANDIDATE = np.dtype(
    [*((name, np.int64) for name in ("node", "depth", "start", "middle", "end")), ("gain", np.float64)]
)


class Grower:
    """Grows the leaves of a tree, or `only` some, and can go on from where it stopped."""

    def __init__(
        self, problem: Problem, start: WorkingTree, lambda_: float, only: NDArray[np.intp] | None = None
    ) -> None:
        self._problem, self._lambda, settings = problem, lambda_, problem.settings
        # The paper's growth takes the best gain, and leaves the penalty to pruning.
        self._pair_penalty = lambda_ * (settings.bivariate_cost - 1) if settings.search == "fast" else 0.0
        self._rows, self._spare, offsets = problem.grouped(start)
        self._nodes, self._n_nodes = start.nodes.copy(), len(start.nodes)
        self._candidates, self._splits = np.empty(0, CANDIDATE), np.empty(0, NODE)
        leaves = np.flatnonzero(start.is_leaf) if only is None else only
        self._unsearched = (leaves, start.depth[leaves], offsets[leaves], offsets[leaves + 1])
        self.is_complete = False

    @property
    def n_leaves(self) -> int:
        return (self._n_nodes + 1) // 2

    def grow(self, max_leaves: int) -> WorkingTree:
        """Split leaves in waves, best first. The leaves of a wave are searched in parallel."""
        while self.n_leaves < max_leaves and not self.is_complete:
            self._search(*self._unsearched)
            gain, room = self._candidates["gain"], max_leaves - self.n_leaves
            ranked = np.argsort(-gain, kind="stable")[:room]
            if room < len(self._rows) and len(ranked):
                ranked = ranked[gain[ranked] >= min(WAVE_SHARE * gain[ranked[0]], gain[ranked[0]])]
            self._split(ranked)
            self.is_complete = not len(ranked)
        return self._problem.assess(self._nodes[: self._n_nodes])

    def _search(
        self,
        node: NDArray[np.integer],
        depth: NDArray[np.integer],
        start: NDArray[np.int64],
        end: NDArray[np.int64],
    ) -> None:
        open_ = (depth < self._problem.settings.max_depth) & (end - start > 1)
        if not open_.any():
            return
        candidates, splits = np.empty(open_.sum(), CANDIDATE), np.empty(open_.sum(), NODE)
        start, end = start[open_], end[open_]
        gain, n_left = self._problem.kernels.split_leaves(
            self._rows, self._spare, start, end, self._lambda, splits, self._pair_penalty
        )
        candidates["node"], candidates["depth"], candidates["gain"] = node[open_], depth[open_], gain
        candidates["start"], candidates["middle"], candidates["end"] = start, start + n_left, end
        found = (n_left > 0) & (n_left < end - start)
        self._candidates = np.concatenate([self._candidates, candidates[found]], dtype=CANDIDATE)
        self._splits = np.concatenate([self._splits, splits[found]], dtype=NODE)

    def _split(self, chosen: NDArray[np.intp]) -> None:
        candidates, splits = self._candidates[chosen], self._splits[chosen]
        waiting = np.ones(len(self._candidates), bool)
        waiting[chosen] = False
        self._candidates, self._splits = self._candidates[waiting], self._splits[waiting]
        children = np.arange(self._n_nodes, self._n_nodes + 2 * len(candidates))
        self._n_nodes += len(children)
        if self._n_nodes > len(self._nodes):
            self._nodes = np.concatenate([self._nodes, LEAF.repeat(self._n_nodes + 64)], dtype=NODE)
        splits["left"], splits["right"] = children[: len(candidates)], children[len(candidates) :]
        self._nodes[candidates["node"]] = splits
        starts, ends = (
            np.concatenate([candidates[a], candidates[b]])
            for a, b in (("start", "middle"), ("middle", "end"))
        )
        self._unsearched = (children, np.tile(candidates["depth"] + 1, 2), starts, ends)
