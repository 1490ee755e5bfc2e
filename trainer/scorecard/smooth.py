"""A smooth additive model on the terms' fine cells, which the scorecard then follows with few bins.

Each term has a normal prior, whose size and roughness are those that its own histogram supports.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import Design, without_constant
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.scorecard.segments import Binner, Histogram
from bitao.trainer.scorecard.terms import CardTerm
from bitao.trainer.tuning import scorecard as tuning

# The precision that holds a cell at neutral.
_HELD = 1e12


class TermPrior:
    """`precision` is over a term's cells. It starts vague, and `adapt` fits it to the evidence."""

    def __init__(self, term: CardTerm, weight: Reals, learn_missing: bool, may_step: bool = True) -> None:
        self._n = term.n_ordinary
        self._may_differ = weight[self._n :] >= tuning.LEAST_ROWS_APART
        self._may_differ[-1] &= learn_missing
        self._weight = weight[: self._n]
        self._may_step = may_step and term.positions is not None and term.n_cells > 3
        self._shapes = _shapes(term, self._weight)
        self.precision = np.zeros((term.size, term.size))
        # The parameters that it is worth, and the log of how much likelier the rows are with it than without.
        self.freedom, self.evidence = 0.0, 0.0
        self._set(
            self._shapes.mean(axis=0) * tuning.FIRST_DEVIATION**2, np.zeros(len(self._may_differ), bool)
        )

    def adapt(self, moment: Reals, curvature: Reals) -> Reals:
        """The term's values, given the histogram of what the other terms leave over."""
        root, variances = (
            np.sqrt(curvature[: self._n] + 1e-12),
            np.geomspace(*tuning.EFFECT_DEVIATIONS, 12) ** 2,
        )
        shapes, chance = self._with_steps(moment[: self._n], curvature[: self._n])
        sizes, vectors = np.linalg.eigh(shapes * np.outer(root, root))
        spread = variances[:, None, None] * sizes.clip(0)
        kept = spread / (1 + spread)
        evidence = (kept * ((moment[: self._n] / root) @ vectors) ** 2 - np.log1p(spread)).sum(axis=2) / 2
        evidence[:, -1] -= chance
        belief = np.exp(evidence - evidence.max())
        belief /= belief.sum()
        self.freedom = float((belief * kept.sum(axis=2)).sum())
        # A special or missing cell is compared with the mean of the ordinary ones.
        others, apart = curvature[: self._n].sum() + 1e-12, curvature[self._n :] + 1e-12
        difference = moment[self._n :] / apart - moment[: self._n].sum() / others
        gain = difference**2 / (1 / apart + 1 / others + 1e-12) / 2
        differs = self._may_differ & (gain >= tuning.CLEAR_APART)
        self.evidence = float(evidence.max() + (gain - tuning.CLEAR_APART / 2) @ differs)
        self._set(np.tensordot(variances @ belief, shapes, 1), differs)
        return np.linalg.solve(self.precision + np.diag(curvature), moment).astype(np.float64)

    def _with_steps(self, moment: Reals, curvature: Reals) -> tuple[Reals, float]:
        """The shapes and, last, one of the few steps that fit best; and what choosing those is worth."""
        if not self._may_step:
            return self._shapes, 0.0
        choice = math.log(self._n)
        binner = Binner(tuning.LEAST_ROWS_APART, choice, tuning.MOST_STEPS + 1)
        bins = binner.freely(Histogram(moment, curvature, self._weight), np.ones(self._n - 1)).bins
        if not bins[-1]:
            return self._shapes, 0.0
        steps = _centred(np.equal.outer(bins, bins)[None] * 1.0, _shares(self._weight))
        return np.vstack([self._shapes, steps]), choice * bins[-1]

    def _set(self, covariance: Reals, differs: NDArray[np.bool_]) -> None:
        self.differs, n = differs, self._n
        self.precision[:n, :n] = np.linalg.inv(covariance + np.eye(n) * (1e-5 * covariance.max() + 1e-12))
        self.precision[n:, n:] = np.diag(np.where(differs, tuning.APART_DEVIATION**-2, _HELD))


def _shapes(term: CardTerm, weight: Reals) -> Reals:
    """`[shapes, cells, cells]` covariances, from nearly straight to rough. Each has a mean of 0."""
    share = _shares(weight)
    in_run = share.reshape(term.n_runs, -1).sum(axis=0)
    if term.positions is None or term.n_cells < 3:
        shapes = np.eye(term.n_cells)[None]
    else:
        rank = in_run.cumsum() - in_run / 2
        # Each cell also counts for itself, so that a rare value can differ from its neighbour.
        steps = (rank + np.linspace(0, 1, term.n_cells)) / 2
        lines = np.array([rank, term.positions])
        lines -= (lines @ in_run)[:, None]
        lines /= np.sqrt(lines**2 @ in_run)[:, None] + 1e-100
        distance = np.abs(np.subtract.outer(steps, steps))
        # Once centred, the last two are Matérn's covariance and that of a random walk.
        reach = distance / tuning.BEND_LENGTH
        parts = lines.T @ lines / 2, 3 * (1 + reach) * np.exp(-reach), -3 * distance
        shapes = np.tensordot(tuning.SHAPES, parts, 1)
        shapes = _centred(shapes, in_run) + (term.n_runs > 1)
    return _centred(np.kron(np.eye(term.n_runs), shapes), share)


def _shares(weight: Reals) -> Reals:
    return (weight + 1e-9) / (weight + 1e-9).sum()


def _centred(shapes: NDArray[Any], share: Reals) -> Reals:
    means = shapes @ share
    return shapes - means[:, None, :] - means[:, :, None] + (means @ share)[:, None, None]


def best_values(design: Design, priors: Sequence[TermPrior | None], gram: Reals, moment: Reals) -> Reals:
    """All terms together. One without a prior is left out."""
    hessian = gram.copy()
    hessian[0, 0] += 1e-9
    for prior, span in zip(priors, design.spans, strict=True):
        hessian[span, span] += np.eye(span.stop - span.start) * _HELD if prior is None else prior.precision
    return cho_solve(cho_factor(hessian, overwrite_a=True, check_finite=False), moment, check_finite=False)


def adapted_values(
    design: Design, priors: Sequence[TermPrior], gram: Reals, moment: Reals, values: Reals
) -> Reals:
    """Adapt each prior in turn, starting from these values, and then fit all terms together."""
    left_over = moment - gram @ values
    for prior, span in zip(priors, design.spans, strict=True):
        curvature = gram.diagonal()[span]
        own = left_over[span] + curvature * values[span]
        change = prior.adapt(own - curvature * (own.sum() / gram[0, 0]), curvature) - values[span]
        left_over -= change @ gram[span]
    return best_values(design, priors, gram, moment)


@dataclass(frozen=True, eq=False)
class SmoothFit:
    """`values`, `gram` and `weight` are over the design. The last three arrays have an entry for each row."""

    terms: Sequence[CardTerm]
    priors: Sequence[TermPrior]
    design: Design
    values: Reals
    gram: Reals
    weight: Reals
    score: Reals
    gradient: Reals
    curvature: Reals

    @cached_property
    def centred_gram(self) -> Reals:
        return without_constant(self.gram)

    @cached_property
    def importances(self) -> Reals:
        """The log likelihood that each term's values are worth, if nothing stood in for them."""
        gram, values = self.centred_gram, self.values
        return np.array([values[span] @ gram[span, span] @ values[span] / 2 for span in self.design.spans])

    @cached_property
    def bin_penalty(self) -> float:
        """What a bin must gain to be worth reading: a share of what is explained, or of what is not."""
        explained = float(self.values @ self.centred_gram @ self.values) / 2
        return max(tuning.LEAST_BIN_GAIN, tuning.BIN_SHARE * min(explained, self.weight[0] / 2))

    def effect(self, index: int) -> Reals:
        """One term's part of each row's score."""
        return self.values[self.design.spans[index]].take(self.terms[index].codes)


def fit_smooth(
    terms: Sequence[CardTerm], observed: Observed, learn_missing: bool, start: SmoothFit | None = None
) -> SmoothFit:
    """A `start` on the same rows lends its scores, and the priors of the terms that it shares."""
    design = Design([term.codes for term in terms], [term.size for term in terms], len(observed))
    weight, known = (
        design.sums(observed.weight),
        dict(zip(start.terms, start.priors, strict=True)) if start else {},
    )
    priors = [
        known.get(term) or TermPrior(term, weight[span], learn_missing)
        for term, span in zip(terms, design.spans, strict=True)
    ]
    score, measured_at = start.score if start else observed.flat, np.full(len(observed), np.inf)
    noise, values, n_adapted = observed.noise(score), None, 0
    for _ in range(tuning.MOST_SMOOTH_STEPS):
        gradient, curvature = observed.newton(score, 1.0)
        if np.abs(curvature - measured_at).sum() > tuning.SMOOTH_DRIFT * curvature.sum():
            measured_at, counted = curvature, design.gram(curvature)
        gram, moment = counted / noise, design.sums(measured_at * score + gradient) / noise
        values = best_values(design, priors, gram, moment)
        step = design.scores(values) - score
        if np.average(step**2, weights=curvature) < tuning.NEAR_STEP**2:
            values, n_adapted = adapted_values(design, priors, gram, moment, values), n_adapted + 1
            step = design.scores(values) - score
        score = score + observed.shortened(step)
        noise = observed.noise(score, sum(prior.freedom for prior in priors))
        # New terms take over part of the others' effects, and the others' priors must then follow.
        if n_adapted == (1 if start and len(terms) == len(start.terms) else 2):
            break
    assert values is not None
    return SmoothFit(terms, priors, design, values, gram, weight, score, *observed.newton(score, noise))
