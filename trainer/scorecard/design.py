"""Rows as the cells that they fall in. Fitting needs only the histograms of each term and of each two."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bitao.trainer.losses.loss import Reals

Codes = NDArray[np.intp]


def sums_by(codes: Codes, values: Reals, size: int = 0) -> Reals:
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


class Design:
    """Several terms, each of which puts every row in one of its cells.

    A vector over the design has one entry for the constant, and then one for each cell of each term.
    """

    def __init__(self, codes: Sequence[Codes], sizes: Sequence[int], n_rows: int) -> None:
        self._terms, self._n_rows = list(zip(codes, sizes, strict=True)), n_rows
        ends = np.cumsum([1, *sizes]).tolist()
        self.spans, self.size = [slice(start, end) for start, end in pairwise(ends)], ends[-1]

    def distinct(self) -> tuple["Design", Codes]:
        """One row for each combination of cells that occurs, and each row's place. For a few terms only."""
        codes, sizes = zip(*self._terms, strict=True)
        joint = np.ravel_multi_index(codes, sizes)
        occurs = np.bincount(joint) > 0
        cells = np.unravel_index(np.flatnonzero(occurs), sizes)
        return Design(cells, sizes, len(cells[0])), (occurs.cumsum() - 1).take(joint)

    def sums(self, values: Reals) -> Reals:
        """The total of a quantity over the rows of each cell."""
        return np.concatenate(
            [[values.sum()], *(np.bincount(own, values, size) for own, size in self._terms)]
        )

    def gram(self, weight: Reals) -> Reals:
        """The weight of the rows that each two cells share."""
        gram, widest = np.zeros((self.size, self.size)), max((size for _, size in self._terms), default=0)
        joint = np.empty(self._n_rows, np.intp)
        for first, (codes, size) in enumerate(self._terms):
            shifted = codes * widest
            for (others, width), span in zip(self._terms[:first], self.spans, strict=False):
                table = np.bincount(np.add(shifted, others, out=joint), weight, size * widest)
                gram[self.spans[first], span] = table.reshape(size, widest)[:, :width]
        gram[:, 0] = sums = self.sums(weight)
        gram += gram.T
        np.fill_diagonal(gram, sums)
        return gram

    def scores(self, values: Reals) -> Reals:
        """For each row, the constant and the values of its cells added up."""
        total = np.full(self._n_rows, values[0])
        for (codes, _), span in zip(self._terms, self.spans, strict=True):
            total += values[span].take(codes)
        return total


def without_constant(gram: Reals) -> Reals:
    """A Gram matrix whose quadratic form is the loss once the constant has been fitted again."""
    return gram - np.outer(gram[0], gram[0] / gram[0, 0])
