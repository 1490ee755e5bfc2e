"""Hiding from the search that values are missing, by filling each with one of a similar row.

A rule for missing values is not enough: a search would still choose the splits that gather those rows.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

# Keeps the regression of a column on the others steady where they are collinear, or the rows are few.
_RIDGE = 0.01


def imputed(X: NDArray[np.float64], is_donor: NDArray[np.bool_], seed: int) -> NDArray[np.float64]:
    """Predictive mean matching: the value comes from the donor for whom the other columns predict the same.

    No label is read. A column that no donor has stays missing.
    """
    rng, is_missing, filled = np.random.default_rng(seed), np.isnan(X), X.copy()
    donors = ~is_missing & is_donor[:, None]
    columns = np.flatnonzero(is_missing.any(axis=0) & donors.any(axis=0))
    if not len(columns):
        return X
    for column in columns:
        lacking = is_missing[:, column]
        filled[lacking, column] = rng.choice(X[donors[:, column], column], lacking.sum())
    ranks = rankdata(np.nan_to_num(filled), axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1)
    # Each column of the inverse holds one column's regression on the others, up to a factor.
    inverse = np.linalg.inv(ranks.T @ ranks / len(X) + _RIDGE * np.eye(X.shape[1]))
    np.fill_diagonal(inverse, 0)
    for column in columns:
        # Rounded, so that the last digits of a sum, which vary with the machine, choose no donor.
        predicted = np.round(ranks @ inverse[:, column], 3)
        order = np.lexsort([rng.random(len(X)), predicted])
        places = np.flatnonzero(donors[order, column])
        lacking = np.flatnonzero(is_missing[order, column])
        nearest = places[np.minimum(np.searchsorted(places, lacking), len(places) - 1)]
        filled[order[lacking], column] = X[order[nearest], column]
    return filled
