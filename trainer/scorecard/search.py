"""The search for a sum's splits. Each is proposed by a tree's own search, on the others' residuals."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.jobs import Job
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.rows import Rows
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.scorecard.sums import Approximation, Sum, TreeTerm, leaf_order
from bitao.trainer.search.problem import Problem
from bitao.trainer.search.readable import readable_tree, rounded
from bitao.trainer.search.records import LEAF, NODE, Nodes, to_tree
from bitao.trainer.search.tao import tao_pass
from bitao.trainer.search.working_tree import compact
from bitao.trainer.tuning import scorecard as tuning
from bitao.trainer.tuning.search import ROUNDING_SLACK


class Component(TreeTerm):
    """A tree of the sum, in the kernels' form."""

    def __init__(self, problem: Problem, nodes: Nodes) -> None:
        self._problem, settings = problem, problem.settings
        self.nodes, (_, depth, _) = compact(nodes)
        directions, schema = settings.directions, settings.schema
        order = leaf_order(to_tree(self.nodes, schema), schema, directions) if directions else ()
        reached = problem.kernels.reach(self.nodes, problem.active)
        super().__init__(self.nodes["right"], reached, problem.rows.weight, order)
        self.open_leaves = self.leaves[depth[self.leaves] < settings.max_depth].tolist()
        self.cost = len(self.splits) + (settings.bivariate_cost - 1) * int(
            (self.nodes["feature2"] >= 0).sum()
        )
        # The gain that its leaves last proposed. That seldom rises, so most trees need not be asked again.
        self.last_gain = math.inf

    def grafted(self, leaf: int, split: Nodes) -> "Component":
        nodes = np.concatenate([self.nodes, LEAF, LEAF], dtype=NODE)
        nodes[leaf] = split[0]
        nodes["left"][leaf], nodes["right"][leaf] = len(self.nodes), len(self.nodes) + 1
        return Component(self._problem, nodes)

    @cached_property
    def cuts(self) -> dict[int, "Component"]:
        """For each split that has only leaves below it, the tree without it."""
        last = [node for node in self.splits.tolist() if (self.nodes["left"][node + 1 : node + 3] < 0).all()]
        marks = np.eye(len(self.nodes), dtype=np.uint8)
        return {node: Component(self._problem, compact(self.nodes, marks[node])[0]) for node in last}


class Proposal(NamedTuple):
    """A split for a leaf, with its gain for each unit of cost while all other values stay."""

    gain: float
    part: Component
    leaf: int
    split: Nodes


class SumSearch:
    """Lowers the paper's E = loss + lambda * phi, with lambda the worth of the last split that had room.

    Every row must have weight. `noise` is the variance of a real label's loss, where the rows' are denoised.
    """

    def __init__(self, rows: Rows, settings: Settings, job: Job, noise: float) -> None:
        self._rows, self._evidence = rows, float(rows.weight.sum())
        self._problem = Problem(rows, replace(settings, target=Target(), loss="squared"), job)
        self._empty = Component(self._problem, LEAF)
        self._flat: Sum[Component] = Sum.of(
            Approximation.flat(LOSSES[settings.loss], rows.y, rows.weight), ()
        )
        self._negligible = max(tuning.LEAST_WORTH * noise, tuning.LEAST_SHARE * self._flat.loss)
        self._lambda, self._noise, self._rng = math.inf, noise, np.random.default_rng(settings.seed)

    def trees(self, max_splits: int) -> list[Tree]:
        """Grow to the budget; then, in rounds, put new splits in the place of some, and keep what gains."""
        best, idle = self._alternated(self._grown(self._flat, max_splits)), 0
        spare = max(round(tuning.SPARE_SHARE * max_splits), 1)
        for turn in range(tuning.MOST_ROUNDS):
            if idle == tuning.IDLE_ROUNDS or not best.terms:
                break
            lambda_ = self._lambda
            if turn % tuning.OVERGROW_EVERY:
                larger = self._grown(self._thinned(best, spare), max_splits + 1)
            else:
                larger = self._grown(best, max_splits + spare)
            self._lambda = lambda_
            found = self._alternated(self._shrunk(larger, max_splits))
            before = Sum.of(found.near, best.terms)
            gain = self._objective(before) - self._objective(found)
            best = found if gain > 0 else before
            idle = 0 if gain > max(tuning.CLEAR_GAIN * self._noise, self._least_gain(best)) else idle + 1
        return self._readable(self._shrunk(best, max_splits))

    def _thinned(self, found: Sum[Component], n_splits: int) -> Sum[Component]:
        """Without some trees that share a feature: none of them can move far while the others stay."""
        features = [{*part.nodes["feature1"], *part.nodes["feature2"]} - {-1} for part in found.terms]
        first = self._rng.integers(len(features))
        nearness = np.array([bool(own & features[first]) for own in features]) + self._rng.random(
            len(features)
        )
        nearness[first], most = 2, found.n_splits - n_splits
        for part in [found.terms[index] for index in np.argsort(-nearness)]:
            if found.n_splits > most:
                found = found.swapped(part, None)
        return found

    def _objective(self, found: Sum[Component]) -> float:
        return found.loss + self._penalty(found) if found.is_distinct else math.inf

    def _penalty(self, found: Sum[Component]) -> float:
        """However cheap splits are, a pair must show some evidence for its second feature."""
        surcharge = max(self._lambda, tuning.PAIR_EVIDENCE * self._noise)
        return self._lambda * found.n_splits + surcharge * (_cost(found) - found.n_splits)

    def _least_gain(self, found: Sum[Component]) -> float:
        return max(self._negligible, tuning.CHANCE_GAIN * found.loss / self._evidence, 1e-9)

    def _residual_problem(
        self, found: Sum[Component], score: Reals, bivariate: bool = True
    ) -> tuple[Problem, float]:
        """The problem of one tree beside this score; and how many times the sum's its losses are."""
        target, weight = found.near.working
        scale = self._evidence / float(weight.sum())
        rows = replace(self._rows, y=target - score, weight=weight * scale)
        return self._problem.varied(rows=rows, bivariate=bivariate), scale

    def _proposals(
        self, found: Sum[Component], score: Reals, places: list[tuple[Component, int]]
    ) -> list[Proposal]:
        """For each of these leaves its best split on one feature, and any better one on two."""
        spans = [self._problem.active[part.reached == leaf] for part, leaf in places]
        ends, proposals = np.cumsum([0, *map(len, spans)]), []
        for is_pair, cost in ((False, 1.0), (True, self._problem.settings.bivariate_cost)):
            problem, scale = self._residual_problem(found, score, is_pair)
            rows, splits = np.concatenate(spans), np.empty(len(spans), NODE)
            gain, n_left = problem.kernels.split_leaves(
                rows, np.empty_like(rows), ends[:-1], ends[1:], 0, splits
            )
            is_new = (n_left > 0) & (n_left < np.diff(ends)) & ((splits["feature2"] >= 0) == is_pair)
            proposals += [
                Proposal(gain[i] / scale / cost, *places[i], splits[i : i + 1])
                for i in np.flatnonzero(is_new)
            ]
        return sorted(proposals, key=lambda proposal: -proposal.gain)

    def _grown(self, found: Sum[Component], n_splits: int) -> Sum[Component]:
        """Add the split that gains most once all values are refitted: as a new tree, or under a leaf."""
        while found.n_splits < n_splits:
            asked = sorted(found.terms, key=lambda part: -part.last_gain)[: tuning.TREES_ASKED]
            places = [(part, leaf) for part in (self._empty, *asked) for leaf in part.open_leaves]
            proposals = self._proposals(found, found.score, places)
            for part in asked:
                part.last_gain = max(
                    (proposal.gain for proposal in proposals if proposal.part is part), default=0.0
                )
            tried = [
                proposal
                for rank, proposal in enumerate(proposals)
                if rank < tuning.OFFERS_TRIED or not len(proposal.part.splits)
            ]
            # A split that was found under a leaf may do as well for all rows, and then reads more simply.
            options = [found.swapped(None, self._empty.grafted(0, proposal.split)) for proposal in tried]
            options += [
                found.swapped(part, part.grafted(leaf, split))
                for _, part, leaf, split in tried
                if len(part.splits)
            ]
            options = [option for option in options if option.is_distinct]
            worth = max(
                ((found.loss - option.loss) / (_cost(option) - _cost(found)) for option in options), default=0
            )
            self._lambda = max(min(self._lambda, worth), self._least_gain(found))
            if worth <= self._least_gain(found):
                break
            found = min(options, key=self._objective).stepped()
        return found

    def _shrunk(self, found: Sum[Component], n_splits: int) -> Sum[Component]:
        """Drop the splits that others can best stand in for, and any that is no better than chance."""
        while found.terms:
            options = [found.swapped(part, cut) for part in found.terms for cut in part.cuts.values()]
            best = min(options, key=lambda option: option.loss + self._penalty(option))
            if found.n_splits <= n_splits and best.loss - found.loss > self._least_gain(found):
                break
            found = best
        return found

    def _alternated(self, found: Sum[Component]) -> Sum[Component]:
        """One pass of TAO over each tree against the rest. Its last splits are also grown afresh."""
        for part in found.terms:
            rest, options = found.score - found.effect(part), [found]
            if len(part.splits) > 1:
                problem, scale = self._residual_problem(found, rest)
                passed = tao_pass(
                    problem, problem.assess(part.nodes), self._lambda * scale * tuning.TAO_PENALTY
                )
                options.append(found.swapped(part, Component(self._problem, passed.nodes)))
            for node, cut in part.cuts.items():
                proposals = self._proposals(found, rest, [(cut, node)])
                options += [found.swapped(part, cut.grafted(node, proposal.split)) for proposal in proposals]
            found = min(options, key=self._objective)
        return found.stepped()

    def _readable(self, found: Sum[Component]) -> list[Tree]:
        trees = []
        for part in found.terms:
            problem, scale = self._residual_problem(found, found.score - found.effect(part))
            working = problem.assess(part.nodes)
            working = rounded(problem, working, ROUNDING_SLACK * scale * found.loss / found.n_splits)
            found = found.swapped(part, Component(self._problem, working.nodes))
            trees.append(readable_tree(problem, working))
        return [tree for tree in trees if tree.n_leaves > 1]


def _cost(found: Sum[Component]) -> float:
    return sum(part.cost for part in found.terms)
