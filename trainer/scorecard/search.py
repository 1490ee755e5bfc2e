"""From encoded rows to a card: the terms, their smooth model, any pairs, the bins, and the points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from bitao.model.bin_trees import leaf_groups
from bitao.model.tree import leaves_in
from bitao.trainer.jobs import Job
from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import sums_by
from bitao.trainer.scorecard.fitting import Card, PointsRules, fit_points
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.scorecard.pairs import Folds, PairRules, PairSearch
from bitao.trainer.scorecard.segments import Binner, Histogram
from bitao.trainer.scorecard.selection import Binning, Limits, Selection
from bitao.trainer.scorecard.smooth import SmoothFit, fit_smooth
from bitao.trainer.scorecard.terms import CardTerm, TermMaker
from bitao.trainer.tuning import scorecard as tuning


@dataclass(frozen=True, eq=False)
class CardSearch:
    rules: PointsRules
    limits: Limits
    pair_rules: PairRules
    # These need not beat their columns: the user has said that they mean something.
    ratios: tuple[tuple[int, int], ...]
    denoise: bool
    seed: int
    # The rows are a weighted sample, so their weights overstate the evidence.
    is_drawn: bool

    def card(self, encoded: Reals, observed: Observed, folds: Callable[[], Folds], job: Job) -> Card:
        """`folds` is asked for only if some pair looks promising."""
        rows, factor, worth = _sample(observed, self.seed)
        worth *= _evidence_of_a_weight(observed) if self.is_drawn else 1
        sample, least = observed.take(rows, factor * worth), self.limits.least_weight * worth
        limits, pair_rules = (
            replace(self.limits, least_weight=least),
            replace(self.pair_rules, least_weight=least),
        )
        maker = TermMaker(encoded[rows], sample.weight, self.rules.schema, self.rules.directions)
        smooth = self._of_columns(maker, sample, job)
        job.check()
        most = max(self.limits.max_characteristics // tuning.CHARACTERISTICS_PER_PAIR, tuning.PAIRS_ALLOWED)
        pairs = PairSearch(smooth, maker, pair_rules).terms(
            most, cache(lambda: [(training[rows], held_out[rows]) for training, held_out in folds()])
        )
        job.check()
        terms = [term.sharpened(smooth.gradient, smooth.curvature) for term in [*smooth.terms, *pairs]]
        smooth = fit_smooth(terms, sample, self.rules.learn_missing, smooth)
        guide = smooth.score if self.denoise and len(sample) == len(observed) else None
        binnings = Selection(smooth, limits, len(self.rules.schema)).binnings()
        return self._with_points(binnings, encoded, observed, guide)

    def _of_columns(self, maker: TermMaker, observed: Observed, job: Job) -> SmoothFit:
        """Of a wide table, each round takes the columns that best fit what is left over."""
        waiting = [maker.column(feature) for feature in range(len(maker.schema))]
        taken = [term for term in waiting if term.features[0] in self.limits.required]
        taken += [maker.ratio(*pair) for pair in self.ratios if maker.can_divide(*pair)]
        waiting = [term for term in waiting if term not in taken]
        room, smooth = max(tuning.MOST_COLUMNS, 2 * self.limits.max_characteristics), None
        if len(waiting) <= room:
            return fit_smooth(taken + waiting, observed, self.rules.learn_missing)
        for _ in range(tuning.SCREENING_ROUNDS):
            job.check()
            newton = observed.newton(smooth.score if smooth else observed.flat, 1.0)
            waiting.sort(key=lambda term: -self._promise(term, *newton, observed.weight))
            size = room // tuning.SCREENING_ROUNDS
            taken, waiting = taken + waiting[:size], waiting[size:]
            smooth = fit_smooth(taken, observed, self.rules.learn_missing, smooth)
        assert smooth is not None
        return smooth

    def _promise(self, term: CardTerm, gradient: Reals, curvature: Reals, weight: Reals) -> float:
        """The gain of its best three bins, and of those that stand apart. Levels pay for being sorted."""
        histogram = Histogram(
            *(sums_by(term.codes, part, term.size) for part in (gradient, curvature, weight))
        )
        ordinary, binner = histogram.take(slice(term.n_ordinary)), Binner(tuning.LEAST_ROWS_APART, 0.0, 3)
        gains = histogram.moment * histogram.means / 2
        apart = gains[term.n_ordinary : None if self.rules.learn_missing else -1].sum()
        if term.positions is None:
            chance = (gradient**2 / weight).sum() / curvature.sum() * (term.n_cells - 2) / 2
            return float(gains[: term.n_ordinary].sum() - max(chance, 0) + apart)
        return binner.in_order(ordinary, np.zeros(term.n_cells - 1), term.direction).gain + apart

    def _with_points(
        self, binnings: list[Binning], encoded: Reals, observed: Observed, guide: Reals | None
    ) -> Card:
        """Bins that come out with the same points are merged, and what then says nothing is left out."""
        rules = self.rules
        while True:
            trees = [binning.tree() for binning in binnings]
            leaves, orders = leaves_in(trees, encoded), [binning.order for binning in binnings]
            card = fit_points(trees, leaves, observed, rules, guide=guide, orders=orders)
            kept = []
            for binning, tree, points in zip(binnings, trees, card.points, strict=True):
                merged = binning.merged(
                    points[[group.leaves[0] for group in leaf_groups(tree, rules.schema)]]
                )
                is_required = (
                    len(merged.term.features) == 1 and merged.term.features[0] in self.limits.required
                )
                if np.ptp(points) or is_required:
                    kept.append(merged if merged.is_cut or len(merged.term.features) == 1 else binning)
            if [one.starts for one in kept] == [one.starts for one in binnings]:
                break
            binnings = kept
        # Those that move the rows most are read first.
        moved = [
            np.sqrt(np.cov(own[at], aweights=observed.weight, ddof=0))
            for own, at in zip(card.points, leaves.T, strict=True)
        ]
        order = np.argsort(np.negative(moved), kind="stable")
        return card._replace(trees=[trees[at] for at in order], points=[card.points[at] for at in order])


def _evidence_of_a_weight(observed: Observed) -> float:
    """The variance that a mean would have if weights were repeats, over the variance that it has."""
    squares = observed.exposed * (observed.y - np.average(observed.y, weights=observed.exposed)) ** 2 + 1e-100
    return float(squares.sum() / (squares @ observed.weight))


def _sample(observed: Observed, seed: int) -> tuple[NDArray[np.intp] | slice, Reals | float, float]:
    """All the rows or, of too many, a sample that keeps those far from the mean.

    The other results are how many rows each stands for, and the share of the evidence that is left.
    """
    if len(observed) <= tuning.MOST_ROWS:
        return slice(None), 1.0, 1.0
    distance = np.abs(observed.y - np.average(observed.y, weights=observed.exposed))
    size = observed.exposed * (distance + np.average(distance, weights=observed.exposed) + 1e-100)
    chances = np.minimum(size * (tuning.MOST_ROWS / size.sum()), 1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(observed)) < chances)
    information = observed.exposed * (distance + 1e-100) ** 2
    return rows, 1 / chances[rows], float(information.sum() / (information / chances.clip(1e-100)).sum())
