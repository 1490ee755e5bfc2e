"""The leaf values of several trees, fitted together by penalised Newton steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from bitao.explanation.regions import Regions
from bitao.model.schema import Schema
from bitao.model.tree import Tree
from bitao.trainer.losses.loss import Loss, Reals
from bitao.trainer.tuning import scorecard as tuning


def leaf_order(tree: Tree, schema: Schema, directions: dict[int, int]) -> list[tuple[int, int]]:
    """Each pair of leaves whose first may not be above its second. A sum of trees in order is in order."""
    if directions.keys().isdisjoint(tree.used_features):
        return []
    regions, ranks = Regions(tree, schema), np.arange(tree.n_leaves)
    return sorted(
        {pair for values in (ranks, -ranks) for pair in regions.disorders(values.tolist(), directions)}
    )


class TreeTerm:
    """One tree of a sum. It has a coefficient for each split: the right side's mean less the left's."""

    def __init__(
        self, right: NDArray[Any], reached: NDArray[Any], weight: Reals, order: Sequence[Any]
    ) -> None:
        """`right` is each node's right child, in preorder, and `reached` each row's node."""
        self.reached = reached
        self.splits, self.leaves = np.flatnonzero(right >= 0), np.flatnonzero(right < 0)
        below, self.basis = np.eye(len(right)), np.zeros((len(right), len(self.splits)))
        weights = np.bincount(reached, weight, len(right))
        for column, node in reversed(list(enumerate(self.splits))):
            sides = below[[node + 1, right[node]]]
            below[node], (on_left, on_right) = sides.sum(axis=0), sides @ weights
            share = on_right / ((on_left + on_right) or 1)
            self.basis[:, column] = (1 - share) * sides[1] - share * sides[0]
        low, high = self.leaves[np.array(order, np.intp).reshape(-1, 2).T]
        self.rises = self.basis[high] - self.basis[low]

    @cached_property
    def columns(self) -> Reals:
        return self.basis.T.take(self.reached, axis=1)


T = TypeVar("T", bound=TreeTerm)


@dataclass(frozen=True, eq=False)
class Approximation:
    """A loss near given scores, as the weighted least squares of a working target."""

    loss: Loss
    y: Reals
    weight: Reals
    score: Reals

    @staticmethod
    def flat(loss: Loss, y: Reals, weight: Reals) -> "Approximation":
        return Approximation(loss, y, weight, np.full(len(y), loss.link(np.average(y, weights=weight))))

    @cached_property
    def working(self) -> tuple[Reals, Reals]:
        gradient, curvature = self.loss.newton(self.y, self.score)
        curvature = np.maximum(curvature, 1e-6)
        return self.score + gradient / curvature, self.weight * curvature / 2

    @cached_property
    def squares(self) -> float:
        target, weight = self.working
        return float((weight * target) @ target)


@dataclass(frozen=True, eq=False)
class Sum(Generic[T]):
    """Terms, with the products of their columns. The first column is the constant."""

    near: Approximation
    terms: tuple[T, ...]
    gram: Reals
    moment: Reals

    @staticmethod
    def of(near: Approximation, terms: Sequence[T]) -> "Sum[T]":
        (target, weight), columns = near.working, _stacked(terms, len(near.y))
        weighted = columns * weight
        found = Sum(near, tuple(terms), weighted @ columns.T, weighted @ target)
        vars(found)["columns"] = columns
        return found

    @cached_property
    def columns(self) -> Reals:
        return _stacked(self.terms, len(self.near.y))

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([1, *(len(term.splits) for term in self.terms)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    @property
    def n_splits(self) -> int:
        return len(self.moment) - 1

    def swapped(self, old: T | None, new: T | None) -> "Sum[T]":
        """The sum without `old` and with `new`, at the cost of the new columns alone."""
        kept, terms = np.ones(len(self.moment), bool), tuple(term for term in self.terms if term is not old)
        if old is not None:
            kept[self.spans[self.terms.index(old)]] = False
        gram, moment = self.gram[kept][:, kept], self.moment[kept]
        if new is None or not len(new.splits):
            return Sum(self.near, terms, gram, moment)
        target, weight = self.near.working
        weighted = new.columns * weight
        cross = (self.columns @ weighted.T)[kept]
        gram = np.vstack([np.hstack([gram, cross]), np.hstack([cross.T, weighted @ new.columns.T])])
        return Sum(self.near, (*terms, new), gram, np.append(moment, weighted @ target))

    @cached_property
    def _penalised(self) -> Reals:
        return self.gram + np.diag([0.0] + [tuning.RIDGE] * self.n_splits)

    @cached_property
    def coefficients(self) -> Reals:
        """The best that keep each tree's leaves in order: the dual problem is one of least squares from 0."""
        moment = self.moment
        if any(len(term.rises) for term in self.terms):
            parts = zip(self.terms, self.spans, strict=True)
            rises = np.vstack([term.rises @ np.eye(len(moment))[span] for term, span in parts])
            whiten = np.linalg.inv(np.linalg.cholesky(self._penalised))
            moment = moment + nnls(whiten @ rises.T, -whiten @ moment, maxiter=100 * len(rises))[0] @ rises
        return np.linalg.solve(self._penalised, moment).astype(np.float64, copy=False)

    @cached_property
    def loss(self) -> float:
        """With the ridge's penalty. It compares only with those of the same approximation."""
        return self.near.squares - float(self.coefficients @ self.moment)

    @cached_property
    def score(self) -> Reals:
        return self.coefficients @ self.columns

    @cached_property
    def is_distinct(self) -> bool:
        """Whether no two splits say nearly the same thing."""
        spread = np.sqrt(self.gram.diagonal())
        are_alike = np.abs(self.gram) > tuning.ALIKE * np.outer(spread, spread)
        return int(are_alike.sum()) <= len(spread)

    def effect(self, term: T) -> Reals:
        """One tree's part of each row's score."""
        return self._own(term) @ term.columns

    def leaf_values(self, term: T) -> Reals:
        return term.basis[term.leaves] @ self._own(term)

    def _own(self, term: T) -> Reals:
        return self.coefficients[self.spans[self.terms.index(term)]]

    def stepped(self) -> "Sum[T]":
        """One Newton step on. A long one overshoots where events are rare, so it is cut short."""
        near = self.near
        step = np.clip(self.score - near.score, -tuning.LONGEST_STEP, tuning.LONGEST_STEP)
        return Sum.of(replace(near, score=near.score + step), self.terms)

    def converged(self) -> "Sum[T]":
        found = self
        for _ in range(100):
            if np.abs(found.score - found.near.score).max() < 1e-4:
                break
            found = found.stepped()
        return found


def _stacked(terms: Sequence[TreeTerm], n_rows: int) -> Reals:
    return np.vstack([np.ones(n_rows), *(term.columns for term in terms)])
