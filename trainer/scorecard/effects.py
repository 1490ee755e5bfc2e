"""What each bin adds to the score, fitted for all bins together by penalised Newton steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls

from bitao.errors import BitaoError
from bitao.explanation.regions import Regions
from bitao.model.bin_trees import leaf_groups
from bitao.model.schema import Schema
from bitao.model.tree import Tree
from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import Codes, Design
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.tuning import scorecard as tuning

# Pairs of bins, of which the first may not have a higher risk than the second.
Order = list[tuple[int, int]]
# A prior this many times as strong as all the rows holds a value where it is.
_HELD = 1e7


@dataclass(frozen=True, eq=False)
class BinLayout:
    """The bins of one tree, in the order of `leaf_groups`, and the rows in them."""

    of_leaf: Codes
    of_row: Codes
    weight: Reals
    # A bin that is not ordinary holds a special code or missing values.
    is_ordinary: NDArray[np.bool_]
    may_differ: NDArray[np.bool_]
    order: Order

    @classmethod
    def of(
        cls,
        tree: Tree,
        schema: Schema,
        leaves: NDArray[np.int32],
        weight: Reals,
        directions: dict[int, int],
        learn_missing: bool,
    ) -> "BinLayout":
        groups, of_leaf = leaf_groups(tree, schema), np.empty(tree.n_leaves, np.intp)
        for place, group in enumerate(groups):
            of_leaf[list(group.leaves)] = place
        of_row = of_leaf.take(leaves)
        weights = np.bincount(of_row, weight, len(groups)).astype(np.float64)
        is_ordinary = np.array([group.is_ordinary for group in groups])
        is_evidence = np.array([learn_missing or not group.missing_in for group in groups])
        may_differ = is_ordinary | (is_evidence & (weights >= tuning.LEAST_ROWS_APART))
        pairs = {
            (int(of_leaf[low]), int(of_leaf[high])) for low, high in _leaf_order(tree, schema, directions)
        }
        return cls(of_leaf, of_row, weights, is_ordinary, may_differ, sorted(pairs))

    def ordered(self, more: Order) -> "BinLayout":
        return replace(self, order=sorted({*self.order, *more}))

    @property
    def shares(self) -> Reals:
        """Each bin's part in the neutral value, which is the mean over the rows of the ordinary bins."""
        weight = np.where(self.is_ordinary, self.weight + 1e-100, 0.0)
        return weight / weight.sum()

    @property
    def basis(self) -> Reals:
        """Turns coefficients into values. A special or missing bin's is its distance from neutral."""
        return np.eye(len(self.weight)) + np.outer(~self.is_ordinary, self.shares)


@dataclass(frozen=True, eq=False)
class Effects:
    """`values`, `is_neutral` and `gram` are over the design of the bins."""

    layouts: Sequence[BinLayout]
    design: Design
    values: Reals
    is_neutral: NDArray[np.bool_]
    gram: Reals

    def by_tree(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        return [values[span] for span in self.design.spans]

    def settled(self, index: int, points: Reals) -> Reals:
        """One tree's whole points, or rows of them, with each neutral bin at the ordinary ones' mean."""
        neutral = np.rint(points @ self.layouts[index].shares)[..., None]
        return np.where(self.is_neutral[self.design.spans[index]], neutral, points)


def fit_effects(
    layouts: Sequence[BinLayout], observed: Observed, typed: Reals | None = None, guide: Reals | None = None
) -> Effects:
    """`typed` has, for each bin, a value that it must keep, or NaN.

    With a `guide` of smooth scores, the bins are fitted to what those predict, and not to the labels.
    """
    design = Design([one.of_row for one in layouts], [len(one.weight) for one in layouts], len(observed))
    typed = np.full(design.size, np.nan) if typed is None else np.append(np.nan, typed)
    is_typed, basis = ~np.isnan(typed), block_diag(1.0, *(one.basis for one in layouts))
    is_apart = ~np.concatenate([[True], *(one.is_ordinary for one in layouts)]) & ~is_typed
    is_neutral = is_apart & ~np.concatenate([[True], *(one.may_differ for one in layouts)])
    basis[is_typed] = np.eye(design.size)[is_typed]
    expected, rises = np.zeros(design.size), []
    for layout, span in zip(layouts, design.spans, strict=True):
        if (known := is_typed[span] & layout.is_ordinary).any():
            expected[span] = layout.is_ordinary * typed[span][known].mean()
        for low, high in layout.order:
            if not is_typed[span][[low, high]].all():
                rises.append(basis[span][high] - basis[span][low])
    expected[is_typed] = typed[is_typed]

    score = observed.flat if guide is None else guide
    labels, noise = observed if guide is None else observed.expected(guide), observed.noise(score)
    is_settled, measured_at = False, np.full(len(score), np.inf)
    for _ in range(tuning.MOST_NEWTON_STEPS):
        gradient, curvature = labels.newton(score, noise)
        # The curvature only sets the length of a step, so it is counted again only once it has moved far.
        if np.abs(curvature - measured_at).sum() > tuning.CURVATURE_DRIFT * curvature.sum():
            measured_at, gram = curvature, design.gram(curvature)
        prior = np.where(is_typed | is_neutral, _HELD * (gram[0, 0] + 1), tuning.BIN_DEVIATION**-2)
        prior[0] = 1e-9
        hessian = basis.T @ gram @ basis + np.diag(prior)
        moment = basis.T @ design.sums(measured_at * score + gradient) + prior * expected
        coefficients = _best_in_order(hessian, moment, np.reshape(rises, (-1, design.size)))
        step = design.scores(basis @ coefficients) - score
        score = score + observed.shortened(step)
        noise = observed.noise(score) if guide is None else noise
        if is_settled := np.abs(step).max() < tuning.SETTLED_STEP:
            unclear = _unclear(hessian, coefficients, is_apart & ~is_neutral)
            is_neutral, is_settled = is_neutral | unclear, not unclear.any()
        if is_settled:
            break
    return Effects(layouts, design, basis @ coefficients, is_neutral, gram)


def order_of(values: Iterable[float], first: int = 0) -> Order:
    """The order that neighbouring bins with these values are in. They are numbered from `first`."""
    steps = enumerate(pairwise(values), first)
    return [
        (at, at + 1) if after > before else (at + 1, at) for at, (before, after) in steps if after != before
    ]


def is_contradicted(effects: Effects, index: int, order: Order) -> bool:
    """Whether the rows clearly speak against this order of one tree's bins."""
    if not order:
        return False
    span = effects.design.spans[index]
    values, curvature = effects.values[span], np.diag(effects.gram.diagonal()[span] + 1e-9)
    low, high = np.eye(len(values))[np.transpose(order)]
    change = _best_in_order(curvature, curvature @ values, high - low) - values
    return bool(change @ curvature @ change / 2 > tuning.CLEAR_APART)


def _best_in_order(hessian: Reals, moment: Reals, rises: Reals) -> Reals:
    """The best coefficients at which no rise is negative. The dual problem is one of least squares from 0."""
    lower = cholesky(hessian, lower=True, check_finite=False)
    if len(rises):
        columns, target = (solve_triangular(lower, part, lower=True) for part in (rises.T, -moment))
        moment = moment + nnls(columns, target, maxiter=100 * len(rises))[0] @ rises
    return cho_solve((lower, True), moment, check_finite=False)


def _unclear(hessian: Reals, coefficients: Reals, in_doubt: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of these coefficients are not clearly other than 0.

    They go one at a time, since columns that are missing together would each hide the other's evidence.
    """
    unclear, places = np.zeros(len(in_doubt), bool), np.flatnonzero(in_doubt)
    covariance, values = np.linalg.inv(hessian)[np.ix_(places, places)], coefficients[places]
    while len(places):
        gains = values**2 / covariance.diagonal() / 2
        if gains[weakest := gains.argmin()] >= tuning.CLEAR_APART:
            break
        unclear[places[weakest]], rest = True, np.arange(len(places)) != weakest
        slopes = covariance[rest, weakest] / covariance[weakest, weakest]
        covariance = covariance[np.ix_(rest, rest)] - np.outer(slopes, covariance[weakest, rest])
        places, values = places[rest], values[rest] - slopes * values[weakest]
    return unclear


def _leaf_order(tree: Tree, schema: Schema, directions: dict[int, int]) -> Order:
    """Each pair of leaves whose first may not be above its second. A sum of trees in order is in order."""
    constrained = directions.keys() & tree.used_features
    for feature in constrained:
        if levels := schema[feature].levels:
            if len(tree.used_features) > 1:
                raise BitaoError(
                    f"{schema.names[feature]!r} has a direction, so its levels cannot be paired."
                )
            reached = tree.apply(np.arange(float(len(levels)))[:, None].repeat(len(schema), axis=1))
            return [(low, high) for low, high in pairwise(reached[:: directions[feature]]) if low != high]
    if not constrained:
        return []
    regions, ranks = Regions(tree, schema), np.arange(tree.n_leaves)
    return [pair for values in (ranks, -ranks) for pair in regions.disorders(values.tolist(), directions)]
