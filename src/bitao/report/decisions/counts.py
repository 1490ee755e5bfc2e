"""Rows counted by cell and colour, less what a page made to be passed on must withhold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import counted
from bitao.report.graphics.colours import OTHER
from bitao.report.scene import Scene

# In a density, anything drawn for fewer rows could point to a person.
FEWEST_IN_A_CELL = 5
# How many cells wide the neighbourhoods are in which sparse rows are pooled, in turn.
POOLS = (1, 2, 3, 5, 8, 13, 21)


class Tally(NamedTuple):
    colours: list[str]
    # [cells, colours]
    counts: NDArray[Any]
    withheld: int = 0


def paints_of(groups: NDArray[np.intp], colours: tuple[str, ...]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct colours, with grey last, and the number of each row's."""
    distinct = sorted(dict.fromkeys(colours), key=lambda colour: colour == OTHER)
    return distinct, np.array([distinct.index(colour) for colour in colours])[groups]


def tally(cells: NDArray[np.intp], n_cells: int, groups: NDArray[np.intp], colours: tuple[str, ...]) -> Tally:
    """The rows of each distinct colour in each cell."""
    distinct, paint = paints_of(groups, colours)
    counts = np.bincount(cells * len(distinct) + paint, minlength=n_cells * len(distinct))
    return Tally(distinct, counts.reshape(n_cells, len(distinct)))


def by_kind(counts: NDArray[np.intp], is_scale: bool) -> list[NDArray[np.intp]]:
    """The parts of `[cells, colours]` counts that each need enough rows: each class, or a whole scale."""
    return [counts] if is_scale else [counts * one for one in np.eye(counts.shape[1], dtype=np.intp)]


def mean_coloured(counts: NDArray[Any]) -> NDArray[Any]:
    """All the rows of each cell under their mean colour, so that no row's own value shows."""
    totals, steps = counts.sum(axis=1, keepdims=True), np.arange(counts.shape[1])
    return totals * (steps == np.rint(counts @ steps[:, None] / np.where(totals > 0, totals, 1)))


def disclosed(scene: Scene, whole: Tally, places: NDArray[np.intp] | None = None) -> Tally:
    """In a density, no colour is drawn for only a few rows.

    Cells that have an order have `places`, counted from a threshold. Thin ones are then pooled with their
    neighbours on the same side of it, and the pool's rows are spread evenly over them.
    """
    if not scene.density:
        return whole
    pools = [np.arange(len(whole.counts))] if places is None else [places // reach for reach in POOLS]
    # A pool is not spread past the last few rows at either end, where there may be no such values at all.
    totals = whole.counts.sum(axis=1)
    usual = np.minimum(totals.cumsum(), totals[::-1].cumsum()[::-1]) >= FEWEST_IN_A_CELL
    shown, withheld = np.zeros(whole.counts.shape), 0
    for own in by_kind(whole.counts, scene.legend.is_scale):
        waiting = np.ones(len(own), bool)
        for numbers in pools if own.any() else ():
            pool = numbers - numbers.min()
            rows = np.bincount(pool, own.sum(axis=1) * waiting)
            for full in np.flatnonzero(rows >= FEWEST_IN_A_CELL):
                members = waiting & (pool == full)
                goals = members & usual if (members & usual).any() else members
                shown[goals] += own[members].sum(axis=0) / goals.sum()
                waiting[members] = False
        withheld += int(own[waiting].sum())
    return Tally(whole.colours, mean_coloured(shown) if scene.legend.is_scale else shown, withheld)


def omissions(*, missing: int = 0, beyond: int = 0, withheld: int = 0) -> list[str]:
    """A sentence for each reason why rows are not in a plot."""
    sentences = {
        f"Not drawn, for privacy: {counted(withheld, 'isolated row')}.": withheld,
        f"Not drawn: {counted(missing, 'row')} with a missing value.": missing,
        f"Beyond the axes: {counted(beyond, 'row')}.": beyond,
    }
    return [sentence for sentence, rows in sentences.items() if rows]
