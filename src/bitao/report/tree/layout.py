"""Where the nodes of a tree go.

A drawing is never shrunk to fit. Where a row of cards would be wider than the page, some wait for a lower
row, and only their edges pass through. A tree too tall or tangled even so is cut into parts.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.model.tree import Tree

LEAF_WIDTH = 100
POINTER_HEIGHT = 58
LANE_WIDTH = 8.0
SPACING = 10
MARGIN = 4
BETWEEN_ROWS = 48
# More edges than this passing through one row are hard to follow.
_MOST_LANES = 3


class Sheet(NamedTuple):
    """The room for one part of a drawing, in pixels, and whether its cards hold plots."""

    width: float
    height: float = math.inf
    rows: int = 11
    plots: bool = True


DESK = Sheet(1100)
# A part fits on one page of A4 or Letter, under the section's heading, so no leaf is parted from its parent.
PAPER = Sheet(690, 820, plots=False)
PHONE = Sheet(340, rows=16, plots=False)


def sheet_of(width: float | None) -> Sheet:
    """The sheet for a picture that is at most `width` pixels wide, with its margins."""
    if width is None:
        return DESK
    if not isinstance(width, int | float) or not 300 <= width <= 10_000:
        raise BitaoError(f"The width must be from 300 to 10,000 pixels, not {width!r}.")
    return Sheet(width - 2 * MARGIN - 1, rows=PHONE.rows if width < PAPER.width else DESK.rows)


class Slot(NamedTuple):
    """A node's card in a row, or the lane by which its edge passes through the row."""

    row: int
    node: int
    width: float
    passing: bool
    # The position, in the row above, of the slot from which the edge comes.
    source: int


@dataclass(frozen=True)
class Part:
    """One drawing. A decision outside `opened` only points to another part."""

    rows: list[list[Slot]]
    opened: frozenset[int]

    @property
    def root(self) -> int:
        return self.rows[0][0].node

    def above(self, slot: Slot) -> Slot:
        return self.rows[slot.row - 1][slot.source]


@dataclass(frozen=True)
class Layout:
    """`size` gives the width and height of a node's card. Only the decisions in `drawn` are opened."""

    tree: Tree
    sheet: Sheet
    size: Callable[[int], tuple[float, float]]
    drawn: frozenset[int]

    def parts(self) -> list[Part]:
        """Parts in the order of reading."""
        parts, roots = [], deque([0])
        while roots:
            parts.append(self._part_from(roots.popleft()))
            roots += self._closed(parts[-1].opened)
        return sorted(parts, key=lambda part: part.root)

    def _children(self, node: int) -> tuple[int, int]:
        return int(self.tree.left[node]), int(self.tree.right[node])

    def _closed(self, opened: frozenset[int]) -> list[int]:
        return sorted({child for node in opened for child in self._children(node)} & self.drawn - opened)

    def _below(self, node: int) -> frozenset[int]:
        span = self.tree.subtree(node)
        return frozenset(other for other in self.drawn if span.start <= other < span.stop)

    def _card(self, node: int, opened: frozenset[int]) -> tuple[float, float]:
        is_pointer = node not in opened and self.tree.leaf_number[node] < 0
        return (LEAF_WIDTH, POINTER_HEIGHT) if is_pointer else self.size(node)

    def _fits(self, root: int, opened: frozenset[int]) -> bool:
        if len(opened) * LEAF_WIDTH > self.sheet.rows * self.sheet.width:
            return False
        rows = self._rows(root, opened)
        cards = [[self._card(slot.node, opened)[1] for slot in row if not slot.passing] for row in rows]
        return (
            len(rows) <= self.sheet.rows
            and all(
                seated and len(row) - len(seated) <= _MOST_LANES
                for row, seated in zip(rows, cards, strict=True)
            )
            and sum(map(max, cards)) + BETWEEN_ROWS * (len(rows) - 1) <= self.sheet.height
        )

    def _part_from(self, root: int) -> Part:
        opened = self._below(root)
        if not self._fits(root, opened):
            # Open only what no part could hold whole, and then take in the smallest branches,
            # so that the other parts are few and none is a scrap.
            opened = frozenset({root})
            pending = deque(self._closed(opened))
            while pending:
                node = pending.popleft()
                if self._fits(root, opened | {node}) and not self._fits(node, self._below(node)):
                    opened |= {node}
                    pending += self._closed(frozenset({node}))
            for branch in sorted(map(self._below, self._closed(opened)), key=len):
                if self._fits(root, opened | branch):
                    opened |= branch
        return Part(self._rows(root, opened), opened)

    def _rows(self, root: int, opened: frozenset[int]) -> list[list[Slot]]:
        """Rows, up to one too many. Leaves are seated first, and then the decisions with most below them."""
        height: dict[int, int] = {}
        for node in sorted(opened, reverse=True):
            height[node] = 1 + max(height.get(child, 0) for child in self._children(node))
        rows: list[list[Slot]] = []
        waiting = {root: 0}
        while waiting and len(rows) <= self.sheet.rows:
            room, seated = self.sheet.width + SPACING - len(waiting) * (LANE_WIDTH + SPACING), {}
            for node in sorted(waiting, key=lambda node: -height.get(node, math.inf)):
                card = self._card(node, opened)[0]
                if card - LANE_WIDTH <= room:
                    seated[node] = card
                    room -= card - LANE_WIDTH
            row = [
                Slot(len(rows), node, seated.get(node, LANE_WIDTH), node not in seated, source)
                for node, source in waiting.items()
            ]
            rows.append(row)
            waiting = {}
            for position, slot in enumerate(row):
                if slot.passing or slot.node in opened:
                    waiting |= dict.fromkeys(
                        [slot.node] if slot.passing else self._children(slot.node), position
                    )
        return rows


def centres(part: Part, width: float) -> dict[Slot, float]:
    """Each slot's middle, from the drawing's left edge: least squares on the edges, a row at a time."""
    # For each slot, its neighbours along edges, and how far to their right it would best stand.
    ties: dict[Slot, list[tuple[Slot, float]]] = {slot: [] for row in part.rows for slot in row}
    for row in part.rows[1:]:
        for slot in row:
            above, pair = part.above(slot), [other for other in row if other.source == slot.source]
            spread = max(sum(other.width + SPACING for other in pair), above.width) / 4 * (len(pair) - 1)
            offset = -spread if slot == pair[0] else spread
            ties[slot].append((above, offset))
            ties[above].append((slot, -offset))
    place = dict.fromkeys(ties, width / 2)
    for _ in range(40):
        for row in part.rows + part.rows[::-1]:
            wishes = [[place[other] + offset for other, offset in ties[slot]] or [0.0] for slot in row]
            place.update(
                zip(row, _packed(wishes, np.array([slot.width for slot in row]), width).tolist(), strict=True)
            )
    margin = min(middle - slot.width / 2 for slot, middle in place.items())
    return {slot: middle - margin for slot, middle in place.items()}


def _packed(wishes: list[list[float]], widths: NDArray[np.float64], room: float) -> NDArray[np.float64]:
    """The middles nearest to those wished for, in order and apart: pool adjacent violators."""
    tight = np.cumsum(widths + SPACING) - widths / 2 - SPACING
    pools: list[tuple[float, int, int]] = []  # The sum of wished shifts, their number, and the nodes.
    for wished, start in zip(wishes, tight.tolist(), strict=True):
        total, weight, size = sum(wished) - start * len(wished), len(wished), 1
        while pools and pools[-1][0] / pools[-1][1] > total / weight:
            before = pools.pop()
            total, weight, size = total + before[0], weight + before[1], size + before[2]
        pools.append((total, weight, size))
    shifts = np.repeat([total / weight for total, weight, _ in pools], [size for _, _, size in pools])
    return tight + shifts.clip(0, room - tight[-1] - widths[-1] / 2)
