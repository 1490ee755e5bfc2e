"""The density of a pair's rows, as hexagons whose area follows the number of rows that they stand for.

The rows of hexagons run along the split's line, so none holds rows of both sides. Where rows are too sparse
to fill a cell, those nearby are pooled. All that is drawn follows from the counts in the cells, and from no
row's own values.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bitao.model.splits import Node
from bitao.report.decisions.counts import FEWEST_IN_A_CELL, POOLS, by_kind, mean_coloured, paints_of
from bitao.report.decisions.panels import Detail
from bitao.report.decisions.polygons import excess
from bitao.report.graphics.chart import Axis
from bitao.report.graphics.marks import Area, ChartMark, Points

Cells = NDArray[np.intp]  # [n, 2]: a cell's row of the lattice, and its place along the row.

_ROW_HEIGHT = math.sqrt(3) / 2
_CORNERS = np.array([[math.cos(a), math.sin(a)] for a in np.arange(6) * math.pi / 3]) / math.sqrt(3)
# Plots are about this much wider than high, and their hexagons should look regular.
_SHAPE = np.array([1.35, 1.0])
# A hexagon fills its cell with no fewer rows than this, so that a small table's plot stays light.
_FULL = 12
_MOST_RINGS = 3
# A rare class stays in sight.
_SMALLEST_RING = 0.28
# What a plot may spend on rings, for each dot that it could hold.
_RINGS_PER_DOT = 0.45
# As shares of a cell's width.
_SMALLEST, _LARGEST = 0.42, 0.95


@dataclass(frozen=True)
class Lattice:
    """Cells over a plot. A place on it is (distance from the line, distance along it), in cells."""

    axes: list[Axis]
    # Rows are the directions across and along the line.
    turn: NDArray[np.float64]
    offset: float
    # The number of cells in the plot's height.
    fineness: int

    @classmethod
    def along(cls, split: Node, axes: list[Axis], fineness: int) -> "Lattice":
        features, (low, size) = sorted(split.features), _frame(axes)
        normal = np.array([split.w1, split.w2])[np.argsort(split.features)] * size
        length = math.hypot(*normal)
        with np.errstate(over="ignore"):  # A line far outside the plot is as good as one just outside it.
            offset = float(np.clip(excess(low[None], split, features)[0] / length, -3, 3))
        x, y = normal / length
        return cls(axes, np.array([[x, y], [-y, x]]), offset, fineness)

    def places(self, points: Points) -> Points:
        low, size = _frame(self.axes)
        return ((points - low) / size @ self.turn.T + [self.offset, 0]) * self.fineness

    def points(self, places: NDArray[np.float64]) -> NDArray[np.float64]:
        low, size = _frame(self.axes)
        return low + size * ((places / self.fineness - [self.offset, 0]) @ self.turn).clip(0, _SHAPE)


def _frame(axes: list[Axis]) -> NDArray[np.float64]:
    """The plot's corner, and what each axis covers in a length equal to the plot's height."""
    low, high = np.array([[axis.low, axis.high] for axis in axes]).T
    return np.array([low, (high - low) / _SHAPE])


def _cells(places: Points, left: NDArray[np.bool_]) -> Cells:
    row = np.floor(places[:, 0] / _ROW_HEIGHT).astype(np.intp)
    row = np.where(left, np.minimum(row, -1), np.maximum(row, 0))  # Rounding must not change a row's side.
    return np.column_stack([row, np.floor(places[:, 1] + row % 2 / 2).astype(np.intp)])


def _centres(cells: Cells) -> Points:
    row, column = cells.T
    return np.column_stack([(row + 0.5) * _ROW_HEIGHT, column + 0.5 - row % 2 / 2])


def _distinct(cells: Cells) -> tuple[Cells, NDArray[np.intp]]:
    """The distinct cells, and the place of each given one among them."""
    _, first, inverse = np.unique(cells @ [1 << 20, 1], return_index=True, return_inverse=True)
    return cells[first], inverse


def _pooled(cells: Cells, rows: NDArray[np.intp]) -> tuple[Cells, NDArray[np.bool_]]:
    """The cell in which the `rows` of each cell are drawn, and whether they found enough company to be."""
    goals, shown = cells.copy(), np.zeros(len(cells), bool)
    for reach in POOLS:
        if not len(waiting := np.flatnonzero(~shown)):
            break
        _, pool = _distinct(cells[waiting] // reach)
        total = np.bincount(pool, rows[waiting])
        sums = [np.bincount(pool, rows[waiting] * part) for part in _centres(cells[waiting]).T]
        middles = (np.transpose(sums) / total[:, None])[pool]
        goals[waiting], shown[waiting] = _cells(middles, middles[:, 0] < 0), total[pool] >= FEWEST_IN_A_CELL
    return goals, shown


def hexagons(
    split: Node,
    axes: list[Axis],
    points: Points,
    groups: NDArray[np.intp],
    colours: tuple[str, ...],
    is_scale: bool,
    detail: Detail,
) -> tuple[list[ChartMark], int]:
    """The marks, and the number of rows that are withheld.

    A hexagon has a ring for each class, with the rarest in the middle. On a scale it has one colour.
    """
    distinct, paints = paints_of(groups, colours)
    left = excess(points, split, sorted(split.features)) < 0
    fineness = int(np.clip(np.sqrt(len(points)) / 2.5, 0.7 * detail.hexagons, detail.hexagons))
    while True:
        lattice = Lattice.along(split, axes, fineness)
        cells, cell = _distinct(_cells(lattice.places(points), left))
        counts = np.bincount(cell * len(distinct) + paints, minlength=len(cells) * len(distinct))
        cells, counts = _disclosed(cells, counts.reshape(len(cells), len(distinct)), is_scale)
        withheld, counts = len(points) - int(counts.sum()), mean_coloured(counts) if is_scale else counts
        # Many classes in every cell make many rings, and so a large file.
        rings = np.count_nonzero(counts, axis=1).clip(max=_MOST_RINGS).sum()
        if rings <= _RINGS_PER_DOT * detail.dots:
            return _rings(lattice, cells, counts, distinct) if rings else [], withheld
        fineness = int(fineness * min(0.9, math.sqrt(_RINGS_PER_DOT * detail.dots / rings)))


def _disclosed(cells: Cells, counts: NDArray[np.intp], is_scale: bool) -> tuple[Cells, NDArray[np.intp]]:
    """`[cells, colours]` counts, pooled by class, or on a scale all together."""
    goals, moved = [cells[:0]], [counts[:0]]
    for own in by_kind(counts, is_scale):
        filled = np.flatnonzero(own.any(axis=1))
        goal, shown = _pooled(cells[filled], own[filled].sum(axis=1))
        goals.append(goal[shown])
        moved.append(own[filled[shown]])
    cells, cell = _distinct(np.vstack(goals))
    counts = np.zeros((len(cells), counts.shape[1]), np.intp)
    np.add.at(counts, cell, np.vstack(moved))
    return cells, counts


def _rings(lattice: Lattice, cells: Cells, counts: NDArray[np.intp], colours: list[str]) -> list[ChartMark]:
    totals, order = counts.sum(axis=1), np.argsort(-counts, axis=1, kind="stable")
    ranked = np.take_along_axis(counts, order, axis=1)
    outer = np.sqrt(totals / max(np.quantile(totals, 0.8), _FULL)).clip(_SMALLEST, _LARGEST)
    sizes = outer[:, None] * np.sqrt(ranked[:, ::-1].cumsum(axis=1)[:, ::-1] / totals[:, None])
    centres = _centres(cells)
    marks: list[ChartMark] = []
    for ring in range(min(len(colours), _MOST_RINGS)):
        for paint, colour in enumerate(colours):
            if (some := (order[:, ring] == paint) & (ranked[:, ring] > 0)).any():
                corners = centres[some, None] + sizes[some, ring, None, None].clip(_SMALLEST_RING) * _CORNERS
                marks.append(Area(lattice.points(corners), colour))
    return marks
