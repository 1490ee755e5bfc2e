"""Finding the few ratios and pairs that, on held-out rows, clearly beat their two columns apart."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.design import Codes, Design, sums_by
from bitao.trainer.scorecard.segments import Binner, Histogram
from bitao.trainer.scorecard.smooth import SmoothFit, TermPrior, adapted_values, best_values
from bitao.trainer.scorecard.terms import Amounts, CardTerm, Pair, TermMaker
from bitao.trainer.tuning import scorecard as tuning

# The rows that each fold trains on, and those that it holds out.
Folds = Sequence[tuple[NDArray[np.bool_], NDArray[np.bool_]]]


@dataclass(frozen=True, eq=False)
class PairRules:
    """`as_ratio` and `as_pair` are `[features, features]`: whether two may be joined in that way."""

    as_ratio: NDArray[np.bool_]
    as_pair: NDArray[np.bool_]
    # How many times the usual bar a pair must clear.
    strictness: float
    least_weight: float
    learn_missing: bool


class _Candidate(NamedTuple):
    """Two of the smooth model's terms, and how promising it looks to join them."""

    promise: float
    # How many tries the two columns give to chance.
    choices: int
    first: int
    second: int
    joined: Callable[[], CardTerm | None]


class PairSearch:
    def __init__(self, smooth: SmoothFit, maker: TermMaker, rules: PairRules) -> None:
        self._smooth, self._maker, self._rules = smooth, maker, rules
        self._gradient = smooth.gradient
        usable = [
            index
            for index in np.argsort(-smooth.importances, kind="stable").tolist()
            for term in [smooth.terms[index]]
            if smooth.weight[smooth.design.spans[index]][-1] <= tuning.MOST_MISSING * smooth.weight[0]
            if len(term.features) == 1 and not term.n_special and 1 < term.n_cells <= tuning.MOST_PAIRED_CELLS
        ]
        self._columns = usable[: tuning.MOST_PAIRED_COLUMNS]

    def terms(self, most: int, folds: Callable[[], Folds]) -> list[CardTerm]:
        """The best first. Each is judged beside those before it, so that one effect is not found twice."""
        joined = []
        for candidates in (self._ratios(), self._pairs()):
            ranked = sorted(candidates, key=lambda one: math.log(one.choices) - one.promise)
            for one in ranked[: tuning.PAIRS_TRIED]:
                bar = self._bar(one.choices * len(ranked))
                if one.promise > tuning.PROMISE * bar and (term := one.joined()):
                    joined.append((term, one.first, one.second, bar))
        trials = [self._trial(*one, folds()) for one in joined]
        found: list[CardTerm] = []
        for place in sorted(range(len(joined)), key=lambda place: -trials[place][0]):
            term, (gain, change) = joined[place][0], trials[place]
            if gain and len(found) < most and all({*term.features} != {*one.features} for one in found):
                gain, change = self._trial(*joined[place], folds()) if found else (gain, change)
                if gain:
                    found.append(term)
                    self._gradient = self._gradient - self._smooth.curvature * change
        return found

    def _bar(self, tries: int) -> float:
        """The best of many gains about the log of their number by chance, and all rows helped pick it."""
        least = max(tuning.CLEAR_PAIR + math.log(tries), tuning.PAIR_BINS * self._smooth.bin_penalty)
        return self._rules.strictness * least

    def _trial(
        self, term: CardTerm, first: int, second: int, bar: float, folds: Folds
    ) -> tuple[float, Reals]:
        """The gain on held-out rows, or 0 if it is not clear; and the change that it makes to the scores."""
        smooth, curvature = self._smooth, self._smooth.curvature
        terms, now = (
            [smooth.terms[first], smooth.terms[second], term],
            smooth.effect(first) + smooth.effect(second),
        )
        design, place = Design([one.codes for one in terms], [one.size for one in terms], len(now)).distinct()
        response, weight = self._gradient + curvature * now, design.sums(sums_by(place, self._maker.weight))

        def histograms(is_counted: NDArray[np.bool_] | bool) -> tuple[Reals, Reals]:
            sizes, sums = (sums_by(place, part * is_counted) for part in (curvature, response))
            return design.gram(sizes), design.sums(sums)

        gram, moment = histograms(True)
        # Steps would be placed with the held-out rows in view, which must not flatter the pair.
        *beside, alone = (
            TermPrior(terms[at], weight[design.spans[at]], self._rules.learn_missing, may_step=at < 2)
            for at in (0, 1, 2, 2)
        )
        values = adapted_values(design, beside, gram, moment, best_values(design, beside, gram, moment))
        models: list[Sequence[TermPrior | None]] = [
            [smooth.priors[first], smooth.priors[second], None],
            beside,
        ]
        if term.n_runs == 1:  # A ratio may also take the place of both its columns.
            alone.adapt(
                *(part[design.spans[2]] for part in (moment - gram[0] * moment[0] / gram[0, 0], gram[0]))
            )
            models.append([None, None, alone])
        scores = np.zeros((len(models), len(now)))
        for training, held_out in folds:
            own, rows = histograms(training), np.flatnonzero(held_out)
            for score, priors in zip(scores, models, strict=True):
                score[rows] = design.scores(best_values(design, priors, *own)).take(place[rows])
        likelihood = scores * (response - curvature * scores / 2)
        gains = likelihood[1:] - likelihood[0]
        totals, errors = gains.sum(axis=1), np.sqrt((gains**2 / self._maker.weight).sum(axis=1))
        # Two columns whose effects mostly cancel lose far more by being put in bins than their ratio does.
        alike = smooth.centred_gram[smooth.design.spans[first], smooth.design.spans[second]]
        overlap = (
            smooth.values[smooth.design.spans[first]] @ alike @ smooth.values[smooth.design.spans[second]]
        )
        totals[1:] -= (
            tuning.BINNING_LOSS
            * min(float(overlap), 0)
            * np.mean(np.any([held for _, held in folds], axis=0))
        )
        is_clear = (totals > bar) & (totals > tuning.PAIR_ERRORS * errors)
        return float(np.max(totals * is_clear)), design.scores(values).take(place) - now

    def _ratios(self) -> Iterator[_Candidate]:
        """Of amounts that are never negative. Each is judged roughly, on some of the rows."""
        smooth, maker = self._smooth, self._maker
        rows = slice(None, None, len(maker.weight) // tuning.ROWS_SCREENED + 1)
        gradient, curvature = smooth.gradient[rows], smooth.curvature[rows]
        amounts = {
            index: term
            for index in self._columns
            if isinstance(term := smooth.terms[index], Amounts) and term.values[0] >= 0
            if len(term.values) > tuning.FEWEST_AMOUNTS
        }
        effects = {index: smooth.effect(index)[rows] for index in amounts}
        with np.errstate(divide="ignore"):
            logs = {index: np.log(maker.encoded[rows, term.features[0]]) for index, term in amounts.items()}
        for pair in combinations(amounts, 2):
            # The denominator is never 0, and if both could be it, it is the larger.
            first, second = sorted(pair, key=lambda at: (amounts[at].values[0] > 0, amounts[at].typical))
            (above,), (below,) = amounts[first].features, amounts[second].features
            if (
                amounts[second].values[0] > 0
                and self._rules.as_ratio[above, below]
                and maker.can_divide(above, below)
            ):
                cells, now = _rough_cells(logs[first] - logs[second]), effects[first] + effects[second]
                now = now - now @ curvature / curvature.sum()
                sizes = np.bincount(cells, curvature) + 1e-9
                beside, alone = (
                    np.bincount(cells, part) ** 2 / sizes for part in (gradient, gradient + curvature * now)
                )
                instead = alone.sum() - (1 - tuning.BINNING_LOSS) * (2 * gradient + curvature * now) @ now
                promise = (max(beside.sum(), instead) - len(sizes) / 2) / 2 * (rows.step or 1)
                joined = partial(maker.ratio, above, below)
                yield _Candidate(promise, tuning.RATIO_CHOICES, first, second, joined)

    def _pairs(self) -> Iterator[_Candidate]:
        """Each is judged by how well one cut of each column divides the residuals into quarters."""
        smooth, terms = self._smooth, [self._smooth.terms[index] for index in self._columns]
        design = Design([term.codes for term in terms], [term.size for term in terms], len(smooth.score))
        moments = design.gram(smooth.gradient)
        for pair in combinations(range(len(terms)), 2):
            # The groups are of the plainer column, and never of one that has a direction.
            outer, inner = sorted(
                pair, key=lambda at: (bool(terms[at].direction), min(terms[at].n_cells, 8), -at)
            )
            if (
                self._rules.as_pair[terms[outer].features[0], terms[inner].features[0]]
                and not terms[outer].direction
            ):
                first, second = self._columns[outer], self._columns[inner]
                moment = moments[design.spans[outer], design.spans[inner]][:-1, :-1]
                curvature = smooth.gram[smooth.design.spans[first], smooth.design.spans[second]][:-1, :-1]
                promise, side = _best_quarters(moment, curvature, terms[outer], terms[inner])
                joined = partial(self._pair, first, second, moment, curvature, side)
                yield _Candidate(promise, _choices(terms[outer], terms[inner]), first, second, joined)

    def _pair(self, first: int, second: int, moment: Reals, curvature: Reals, side: Reals) -> CardTerm | None:
        """The first's cells are grouped by how their residuals differ between the two sides of the second."""
        outer, span = self._smooth.terms[first], self._smooth.design.spans[first]
        contrast = side - (curvature @ side).sum() / curvature.sum()
        histogram = Histogram(moment @ contrast, curvature @ contrast**2, self._smooth.weight[span][:-1])
        binner = Binner(
            2 * self._rules.least_weight,
            max(tuning.CLEAR_PAIR, tuning.PAIR_BINS * self._smooth.bin_penalty / 2),
            tuning.MOST_GROUPS,
            must_cut=True,
        )
        found = (
            binner.of_levels(histogram)
            if outer.positions is None
            else binner.in_order(histogram, outer.cut_costs, 0)
        )
        if len(found.values) == 1:
            return None
        # Unseen levels join the largest group.
        rarity = 1 / np.bincount(found.bins, histogram.weight)
        return Pair(outer, found.bins, rarity, self._smooth.terms[second])


def _choices(*terms: CardTerm) -> int:
    """Neighbouring cuts of numbers are so alike that few of them count. Every grouping of levels does."""
    cuts = [2 ** (term.n_cells - 1) - 1 if term.positions is None else term.n_cells - 1 for term in terms]
    return int(max(min(math.prod(cuts), tuning.PAIR_CHOICES), *cuts))


def _rough_cells(values: Reals) -> Codes:
    """About equal numbers of rows, and a last cell for missing values."""
    some = np.sort(values[:: len(values) // 300 + 1])
    cuts = some[np.arange(1, tuning.ROUGH_CELLS) * np.count_nonzero(some == some) // tuning.ROUGH_CELLS]
    return np.searchsorted(np.append(cuts, np.inf), values, "right")


def _best_quarters(moment: Reals, curvature: Reals, outer: CardTerm, inner: CardTerm) -> tuple[float, Reals]:
    """The gain, and for each of the inner term's cells whether it is past its cut."""
    orders = [np.arange(size) for size in moment.shape]
    unordered = [term.positions is None and term.n_cells > 2 for term in (outer, inner)]
    if any(unordered):  # Levels are put in the order of the table's strongest pattern.
        roots = [np.sqrt(curvature.sum(axis=1 - axis) + 1e-9) for axis in (0, 1)]
        left, _, right = np.linalg.svd(moment / np.outer(*roots), full_matrices=False)
        for axis, pattern in enumerate((left[:, 0], right[0])):
            orders[axis] = np.argsort(pattern / roots[axis]) if unordered[axis] else orders[axis]
        moment, curvature = moment[np.ix_(*orders)], curvature[np.ix_(*orders)]
    corner = np.array([moment, curvature]).cumsum(axis=1).cumsum(axis=2)
    rows, columns = corner[:, :, -1:], corner[:, -1:]
    quarters = np.array(
        [corner, rows - corner, columns - corner, corner[:, -1:, -1:] - rows - columns + corner]
    )
    gains = (quarters[:, 0] ** 2 / (quarters[:, 1] + 1)).sum(axis=0)[:-1, :-1] / 2
    _, cut = np.unravel_index(gains.argmax(), gains.shape)
    return float(gains.max()), (np.argsort(orders[1]) > cut).astype(np.float64)
