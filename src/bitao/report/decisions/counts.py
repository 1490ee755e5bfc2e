"""Rows counted by cell and colour, less what a page made to be passed on must withhold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import counted
from bitao.report.graphics.colours import OTHER
from bitao.report.scene import Scene

# In a density, anything drawn for fewer rows could point to a person.
FEWEST_IN_A_CELL = 5
# Cells are made larger rather than lose more than this share of either of the two commonest colours.
_MOST_WITHHELD = 0.15
_FEWEST_BINS = 4


class Tally(NamedTuple):
    colours: list[str]
    # [cells, colours]
    counts: NDArray[np.intp]
    withheld: int = 0
    too_fine: bool = False


def tally(cells: NDArray[np.intp], n_cells: int, groups: NDArray[np.intp], colours: tuple[str, ...]) -> Tally:
    """The rows of each distinct colour in each cell."""
    distinct = sorted(dict.fromkeys(colours), key=lambda colour: colour == OTHER)
    paint = np.array([distinct.index(colour) for colour in colours])[groups]
    counts = np.bincount(cells * len(distinct) + paint, minlength=n_cells * len(distinct))
    return Tally(distinct, counts.reshape(n_cells, len(distinct)))


def disclosed(scene: Scene, whole: Tally) -> Tally:
    """In a density, no colour is drawn for only a few rows. On a scale, a cell has its rows' mean colour."""
    if not scene.density:
        return whole
    counts = by_kind = whole.counts
    if scene.legend.is_scale:
        by_kind, steps = counts.sum(axis=1, keepdims=True), np.arange(len(whole.colours))
        counts = by_kind * (steps == np.rint(counts @ steps[:, None] / np.maximum(by_kind, 1)))
    totals, lost = by_kind.sum(axis=0), (by_kind * (by_kind < FEWEST_IN_A_CELL)).sum(axis=0)
    telling = [kind for kind in np.argsort(totals)[-2:] if totals[kind] >= 3 * FEWEST_IN_A_CELL]
    too_fine = bool((lost > _MOST_WITHHELD * totals)[telling].any())
    return Tally(whole.colours, counts * (counts >= FEWEST_IN_A_CELL), int(lost.sum()), too_fine)


def coarser(bins: int) -> Iterator[int]:
    """Numbers of bins to try in turn."""
    yield bins
    while bins > _FEWEST_BINS:
        yield (bins := max(3 * bins // 4, _FEWEST_BINS))


def omissions(scene: Scene, *, missing: int = 0, beyond: int = 0, withheld: int = 0) -> list[str]:
    """A sentence for each reason why rows are not in a plot."""
    thin = "in cells of" if scene.legend.is_scale else "whose class has"
    sentences = {
        f"Withheld: {counted(withheld, 'row')} {thin} fewer than {FEWEST_IN_A_CELL}"
        + ("." if scene.legend.is_scale else " in their cell."): withheld,
        f"Not drawn: {counted(missing, 'row')} with a missing value.": missing,
        f"Beyond the axes: {counted(beyond, 'row')}.": beyond,
    }
    return [sentence for sentence, rows in sentences.items() if rows]
