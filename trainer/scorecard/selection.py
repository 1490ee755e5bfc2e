"""Choosing the characteristics and their bins, so that the card is as near to the smooth model as it can be.

The distance between the two is a quadratic form in the cells' values, so no step here reads a row.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bitao.model.tree import Tree
from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.effects import Order, order_of
from bitao.trainer.scorecard.segments import Binner, Histogram, Segments
from bitao.trainer.scorecard.smooth import SmoothFit
from bitao.trainer.scorecard.terms import CardTerm
from bitao.trainer.tuning import scorecard as tuning

MOST_CHARACTERISTICS_OF_A_COLUMN = 2


@dataclass(frozen=True)
class Limits:
    max_characteristics: int
    max_tests: int
    least_weight: float
    required: frozenset[int]


@dataclass(frozen=True, eq=False)
class Binning:
    """A term with the bins of each of its runs."""

    term: CardTerm
    runs: list[Segments]

    @cached_property
    def starts(self) -> list[int]:
        """The place of each run's first bin, and last the number of ordinary bins."""
        return np.cumsum([0, *(len(run.values) for run in self.runs)]).tolist()

    @property
    def is_cut(self) -> bool:
        return self.starts[-1] > len(self.runs)

    @property
    def order(self) -> Order:
        """Keeps the rises and falls that were chosen, so that no later fit brings in a zigzag."""
        if self.term.positions is None:
            return []
        runs = zip(self.runs, self.starts, strict=False)
        return [pair for run, start in runs for pair in order_of(run.values, start)]

    def tree(self) -> Tree:
        return self.term.tree([run.bins for run in self.runs], [run.values for run in self.runs])

    def merged(self, points: NDArray[np.int64]) -> "Binning":
        """With one bin for neighbours, or for groups of levels, to which `points` gives the same."""
        runs = []
        for start, run in zip(self.starts, self.runs, strict=False):
            own = points[start : start + len(run.values)]
            if self.term.positions is None:
                _, first, new = np.unique(own, return_index=True, return_inverse=True)
                new = np.argsort(np.argsort(first))[new]
            else:
                new = np.append(0, np.diff(own) != 0).cumsum()
            values = np.bincount(new, run.values) / np.bincount(new)
            runs.append(run._replace(bins=new[run.bins], values=values))
        return replace(self, runs=runs)


@dataclass(frozen=True, eq=False)
class _Member:
    """A binning on the card. `basis` gives its cells' values, and `moments` is the Gram matrix times that."""

    binning: Binning
    basis: Reals
    moments: Reals
    gain: float
    cost: float

    @property
    def n_tests(self) -> int:
        return max(self.binning.starts[-1] - 1, 1)


def _repeats(term: CardTerm, other: CardTerm) -> bool:
    """Whether a term is a column that a pair already bins. Its effect would be told in two places."""
    return other.n_runs > 1 and term.features == other.features[1:]


class Selection:
    """`n_columns` is the number of columns that the smooth model's were chosen from."""

    def __init__(self, smooth: SmoothFit, limits: Limits, n_columns: int) -> None:
        self._chance = math.log(max(n_columns / len(smooth.terms), 1))
        self._smooth, self._limits, self._spans = smooth, limits, smooth.design.spans
        self._gram, self._penalty = smooth.centred_gram, smooth.bin_penalty
        self._wanted = self._gram @ smooth.values
        self._required = {
            index
            for index, term in enumerate(smooth.terms)
            if len(term.features) == 1 and term.features[0] in limits.required
        }
        self._most_bins = [
            tuning.MOST_BINS if one.n_runs == 1 else tuning.MOST_RUN_BINS for one in smooth.terms
        ]
        self._card: dict[int, _Member] = {}
        self._solve()

    def binnings(self) -> list[Binning]:
        """Add the best term while one gains, a few too many; then take out what others can stand in for."""
        for index in sorted(self._required):
            self._put(index, self._binned(index))
        most = self._limits.max_characteristics
        self._grow(most + tuning.SPARE_CHARACTERISTICS)
        self._bin_again()
        self._shrink(most)
        self._bin_again()
        self._shrink(most)
        while sum(member.n_tests for member in self._card.values()) > self._limits.max_tests:
            if not self._give_up_a_test():
                break
        return [member.binning for member in self._card.values()]

    def _grow(self, size: int) -> None:
        evidence = np.array([prior.evidence for prior in self._smooth.priors]) - self._chance
        # Of many columns that say nothing, one will seem to say a little.
        if evidence.clip(0).sum() < tuning.CARD_EVIDENCE + tuning.CHANCE_EVIDENCE * len(evidence):
            return
        tried = set(np.flatnonzero(evidence < tuning.LEAST_EVIDENCE).tolist())
        while len(self._card) < size:
            uses = Counter(one for index in self._card for one in self._smooth.terms[index].features)
            # No bins can gain more than all of a term's cells do.
            squares = self._left_over**2 / (self._smooth.gram.diagonal() + 1e-9) / 2
            bounds = {
                index: squares[self._spans[index]].sum()
                for index, term in enumerate(self._smooth.terms)
                if index not in tried
                and index not in self._card
                and self._most_bins[index]
                and not any(_repeats(term, self._smooth.terms[other]) for other in self._card)
                and max(uses[one] for one in term.features) < MOST_CHARACTERISTICS_OF_A_COLUMN
            }
            options = {
                index: self._binned(index)
                for index in sorted(bounds, key=bounds.__getitem__, reverse=True)[: tuning.TERMS_TRIED]
            }
            if not options:
                return
            tried |= {index for index, member in options.items() if not self._pays(member)}
            best = max(options, key=lambda index: (index not in tried, options[index].gain))
            if best not in tried:
                self._put(best, options[best])
                terms = self._smooth.terms
                for index in [
                    at for at in self._card.keys() - self._required if _repeats(terms[at], terms[best])
                ]:
                    self._put(index, None)
                    self._rebin(best)

    def _pays(self, member: _Member) -> bool:
        term = member.binning.term
        return member.gain > 0 and (
            member.binning.is_cut or (len(term.features) == 1 and member.basis.shape[1] > 1)
        )

    def _bin_again(self) -> None:
        for index in list(self._card):
            self._rebin(index)

    def _rebin(self, index: int) -> None:
        member = self._binned(index)
        self._put(index, member if self._pays(member) or index in self._required else None)

    def _shrink(self, size: int) -> None:
        while losses := self._losses():
            margins = {index: loss - self._bar(index) for index, loss in losses.items()}
            weakest = min(margins, key=margins.__getitem__)
            if len(self._card) <= size and margins[weakest] > 0:
                return
            self._put(weakest, None)

    def _bar(self, index: int) -> float:
        """What a term must be worth. A reviewer doubts points that run against the bins' own event rates."""
        member = self._card[index]
        values = member.basis @ self._coefficients[self._places[index]]
        is_reversed = values @ self._wanted[self._spans[index]] < 0 and not member.binning.term.direction
        return member.cost + tuning.CLEAR_REVERSAL * bool(is_reversed)

    def _losses(self) -> dict[int, float]:
        """What it would cost to take out each term that may go, once the others have made up for it."""
        covariance, losses = np.linalg.inv(self._hessian), {}
        for index, own in self._places.items():
            if index not in self._required:
                values = self._coefficients[own]
                losses[index] = float(values @ np.linalg.solve(covariance[own, own], values)) / 2
        return losses

    def _give_up_a_test(self) -> bool:
        """The cheapest boundary goes, or else the term that gains least for each of its tests."""
        options = [(loss / self._card[index].n_tests, index, 0) for index, loss in self._losses().items()]
        for index, member in self._card.items():
            if (most := max(len(run.values) for run in member.binning.runs)) > 2:
                now, fewer = self._binned(index, most), self._binned(index, most - 1)
                loss = now.gain + now.cost - fewer.gain - fewer.cost
                options.append((loss / max(member.n_tests - fewer.n_tests, 1), index, most - 1))
        if not options:
            return False
        _, index, self._most_bins[index] = min(options)
        if self._most_bins[index]:
            self._rebin(index)
        else:
            self._put(index, None)
            if len(self._smooth.terms[index].features) > 1:  # Its columns may now be worth a place apart.
                self._grow(self._limits.max_characteristics)
        return True

    def _binned(self, index: int, most_bins: int | None = None) -> _Member:
        """The best bins of a term while all others stay as they are."""
        term, span, smooth = self._smooth.terms[index], self._spans[index], self._smooth
        moment, curvature = self._left_over[span], smooth.gram.diagonal()[span]
        if index in self._card:
            moment = moment + self._card[index].moments[span] @ self._coefficients[self._places[index]]
        histogram = Histogram(moment, curvature, smooth.weight[span])
        most_bins = most_bins or self._most_bins[index]
        thin_penalty = tuning.THIN_BINS * self._penalty
        binner = Binner(
            self._limits.least_weight, self._penalty, most_bins, index in self._required, thin_penalty
        )
        runs = [
            binner.of_levels(own)
            if term.positions is None
            else binner.in_order(own, term.cut_costs, term.direction)
            for start in range(0, term.n_ordinary, term.n_cells)
            for own in [histogram.take(slice(start, start + term.n_cells))]
        ]
        binning, differs = Binning(term, runs), smooth.priors[index].differs
        cells = np.concatenate([run.bins + start for run, start in zip(runs, binning.starts, strict=False)])
        n_bins, apart = binning.starts[-1], term.n_ordinary + np.flatnonzero(differs)
        basis = np.zeros((term.size, n_bins + len(apart)))
        basis[np.arange(term.n_ordinary), cells] = 1
        shares = np.bincount(cells, histogram.weight[: term.n_ordinary] + 1e-100)
        basis[term.n_ordinary :, :n_bins] = np.outer(~differs, shares / shares.sum())
        basis[apart, n_bins + np.arange(len(apart))] = 1
        fixed = self._penalty * tuning.CHARACTERISTIC_BINS
        gain = sum(run.gain for run in runs) + (moment * histogram.means)[apart].sum() / 2 - fixed
        return _Member(binning, basis, self._gram[span].T @ basis, gain, fixed + self._penalty * (n_bins - 1))

    def _put(self, index: int, member: _Member | None) -> None:
        if member is None:
            del self._card[index]
        else:
            self._card[index] = member
        self._solve()

    def _solve(self) -> None:
        """The values of all the bins on the card, and what they leave over in each cell."""
        ends = np.cumsum([0, *(member.basis.shape[1] for member in self._card.values())]).tolist()
        self._places = dict(zip(self._card, map(slice, ends, ends[1:]), strict=True))
        moments = np.hstack([*(member.moments for member in self._card.values()), self._wanted[:, None]])
        products = np.vstack(
            [moments[:0], *(member.basis.T @ moments[self._spans[i]] for i, member in self._card.items())]
        )
        self._hessian = products[:, :-1] + np.eye(ends[-1]) * tuning.BIN_DEVIATION**-2
        self._coefficients = np.linalg.solve(self._hessian, products[:, -1])
        self._left_over = self._wanted - moments[:, :-1] @ self._coefficients
