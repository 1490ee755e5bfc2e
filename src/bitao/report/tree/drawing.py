"""The tree as pictures: one for each part, and a map of the whole when there are several."""

import math
from collections.abc import Sequence
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from bitao.errors import BitaoError
from bitao.formatting import counted
from bitao.model.splits import Line
from bitao.report.decisions.counts import FEWEST_IN_A_CELL
from bitao.report.graphics.colours import INK, MUTED, OTHER, PAPER, ink_on, tint
from bitao.report.graphics.lettering import shortened, width_of
from bitao.report.graphics.marks import Group, Mark, Picture, Points, RoundedBox, Stroke, Text, boxes
from bitao.report.scene import Scene
from bitao.report.tree.cards import Box, decision_box, leaf_box, pointer_box, prediction_text
from bitao.report.tree.layout import BETWEEN_ROWS, DESK, MARGIN, Layout, Part, Sheet, centres

FADED = 0.2
# What lies below the decisions with most rows is left to the table of rules.
MOST_DECISIONS = 120
_LEAST_PITCH_ON_A_MAP = 5.5


class Drawing:
    """The pictures of one tree on one size of sheet. With `lit`, all but that leaf's path is faded."""

    def __init__(self, scene: Scene, lit: int | None = None, sheet: Sheet = DESK) -> None:
        tree = scene.model.tree
        self.scene, self.tree, self.lit, self.sheet = scene, tree, lit, sheet
        if lit is not None and not (isinstance(lit, Integral) and 0 <= int(lit) < tree.n_leaves):
            raise BitaoError(f"There is no leaf {lit!r}: they count from 0 to {tree.n_leaves - 1}.")
        path: set[int] = (
            set() if lit is None else {node for node, _ in tree.path_to(int(tree.leaf_nodes[lit]))}
        )
        rows = scene.model.statistics.rows
        ranked = sorted(tree.decision_nodes.tolist(), key=lambda node: (node not in path, -rows[node]))
        self.decisions: list[int] = sorted(ranked[:MOST_DECISIONS])
        self._card = cache(self._new_card)
        layout = Layout(tree, sheet, lambda node: self._card(node).size, frozenset(self.decisions))
        self.parts = layout.parts()
        self._part_number = {part.root: number for number, part in enumerate(self.parts, 1)}

    def whole(self) -> Picture:
        """The key and every part, in one picture."""
        pictures = [self.key(), *map(self.picture, self.parts)]
        width = max(picture.width for picture in pictures)
        marks: list[Mark] = []
        y = 0.0
        for index, picture in enumerate(pictures):
            y += 36 * (index > 1)
            marks.append(Group(picture.marks, (width - picture.width) / 2, y))
            y += picture.height
        if (
            self._has_hexagons()
        ):  # Without the report's text around them, they could be taken for single rows.
            marks.append(
                Text(width / 2, y + 12, f"A hexagon stands for {FEWEST_IN_A_CELL} rows or more.", 10.5, MUTED)
            )
            y += 24
        description = f"A tree of {counted(self.tree.n_leaves, 'leaf')} for {self.scene.subject}"
        return Picture(width, y, [RoundedBox(0, 0, width, y, PAPER), *marks], description)

    def _has_hexagons(self) -> bool:
        splits = (self.tree.nodes[node] for node in self.decisions)
        has_pairs = any(isinstance(split, Line) and len(split.features) == 2 for split in splits)
        return has_pairs and self.sheet.plots and self.scene.has_rows and self.scene.density

    def key(self) -> Picture:
        """What is predicted, and what the colours mean."""
        title = shortened(self.scene.subject, min(340, self.sheet.width - 20), 12, bold=True)
        marks: list[Mark] = [Text(MARGIN, 16, title, 12, anchor="start", bold=True)]
        x, y, width = width_of(title, 12, bold=True) + 20, 16.0, 0.0
        for colour, meaning in self.scene.legend.entries(of_rows=self.sheet.plots and self.scene.has_rows):
            text = shortened(meaning, 200, 12)
            if x + 30 + width_of(text, 12) > self.sheet.width:
                x, y, width = MARGIN, y + 18, self.sheet.width
            marks += [
                RoundedBox(x, y - 6, 12, 12, colour, radius=3),
                Text(x + 17, y, text, 12, anchor="start"),
            ]
            x += width_of(text, 12) + 30
        return Picture(max(x, width), y + 16, marks, "Key")

    def picture(self, part: Part) -> Picture:
        middle = {slot: place + MARGIN for slot, place in centres(part, self.sheet.width).items()}
        width = max(place + slot.width / 2 for slot, place in middle.items()) + MARGIN
        heading = self._heading(part)
        marks: list[Mark] = []
        if heading:
            half = width_of(heading, 13, bold=True) / 2
            width = max(width, 2 * half)
            marks.append(
                Text(min(max(middle[part.rows[0][0]], half), width - half), 14, heading, 13, bold=True)
            )
        top = MARGIN + 24.0 * bool(heading)
        # For each node still to be seated, the route of its edge so far.
        routes: dict[int, Points] = {}
        for row in part.rows:
            content = {slot: self._box(part, slot.node) for slot in row if not slot.passing}
            for slot in row:
                node, x = slot.node, middle[slot]
                if node in routes:
                    routes[node] = _continued(routes[node], x, top)
                if slot.passing:
                    continue
                if node in routes:
                    marks.append(self._edge(part, node, routes.pop(node)))
                box, kind = content[slot], "leaf" if self.tree.leaf_number[node] >= 0 else "pointer"
                if node in part.opened:
                    kind = "decision"
                    for child, shift in (
                        (node + 1, -box.width / 4),
                        (int(self.tree.right[node]), box.width / 4),
                    ):
                        routes[child] = np.array([[x + shift, top + box.height]])
                marks.append(self._group(node, box.marks, kind, box.tooltip, x - box.width / 2, top))
            top += max(box.height for box in content.values()) + BETWEEN_ROWS
        return Picture(math.ceil(width), math.ceil(top - BETWEEN_ROWS) + MARGIN, marks, heading or "The tree")

    def overview(self) -> Picture | None:
        """The shape of a tree that comes in parts: every leaf, and where each part begins."""
        tree = self.tree
        pitch = self.sheet.width / tree.n_leaves
        if len(self.parts) == 1 or pitch < _LEAST_PITCH_ON_A_MAP:
            return None
        drop = min(22, 260 / tree.max_depth)
        x = np.zeros(tree.n_nodes)
        x[tree.leaf_nodes] = (np.arange(tree.n_leaves) + 0.5) * pitch
        for node in tree.decision_nodes[::-1]:
            x[node] = (x[tree.left[node]] + x[tree.right[node]]) / 2
        y = 12 + drop * np.where(tree.leaf_number >= 0, tree.max_depth, tree.depth)
        marks: list[Mark] = []
        for node in range(1, tree.n_nodes):
            above = tree.parent[node]
            elbow = np.array([[x[above], y[above]], [x[node], y[above]], [x[node], y[node]]])
            marks.append(
                self._group(node, [Stroke(elbow, self._edge_colour(node), 1 + 5 * self._share(node, 0))])
            )
        half = min(0.46 * pitch, 40)
        for leaf, node in enumerate(tree.leaf_nodes.tolist()):
            colour, box = self.scene.legend.leaf_colour(leaf), self._card(node)
            chip: list[Mark] = [boxes(-half, 0, half, 20, colour)]
            name = prediction_text(self.scene, leaf)
            if width_of(name, 10, bold=True) <= 2 * half:
                chip.append(Text(0, 10, name, 10, ink_on(colour), bold=True))
            if width_of(str(tree.n_leaves - 1), 10) < pitch or leaf % 5 == 0:
                chip.append(Text(0, 29, str(leaf), 10, MUTED))
            marks.append(self._group(node, chip, "leaf", box.tooltip, x[node], y[node]))
        for node, number in self._part_number.items():
            badge: list[Mark] = [
                RoundedBox(-10, -9, 20, 18, INK, radius=9),
                Text(0, 0, str(number), 11, PAPER, bold=True),
            ]
            marks.append(self._group(node, badge, "pointer", f"Part {number}", x[node], y[node]))
        return Picture(self.sheet.width, y.max() + 38, marks, "A map of the tree's parts")

    def _heading(self, part: Part) -> str:
        if part.root == 0:
            return f"Part 1 of {len(self.parts)}" if len(self.parts) > 1 else ""
        above = next(other for other in self.parts if self.tree.parent[part.root] in other.opened)
        return f"Part {self._part_number[part.root]}, from part {self._part_number[above.root]}"

    def _new_card(self, node: int) -> Box:
        if self.tree.leaf_number[node] >= 0:
            return leaf_box(self.scene, node)
        return decision_box(self.scene, node, self.sheet.plots and self.scene.has_rows)

    def _box(self, part: Part, node: int) -> Box:
        if node in part.opened or self.tree.leaf_number[node] >= 0:
            return self._card(node)
        number = self._part_number.get(node)
        return pointer_box(self.scene, node, f"To part {number}" if number else "See the rules")

    def _share(self, node: int, root: int) -> float:
        rows = self.scene.model.statistics.rows
        return float(rows[node] / max(rows[root], 1))

    def _edge_colour(self, node: int) -> str:
        legend = self.scene.legend
        return OTHER if legend.repeats else tint(legend.node_colour(node), 0.7)

    def _edge(self, part: Part, node: int, route: Points) -> Group:
        """The edge to a node, as wide as the rows that take it."""
        band = Stroke(route, self._edge_colour(node), 1.5 + 20 * self._share(node, part.root))
        above, (x, y) = int(self.tree.parent[node]), route[-1]
        left = node == above + 1
        name = self.scene.wording.side_name("true" if left else "false", self.tree.nodes[above], left)
        half = width_of(name, 10.5) / 2 + 5
        pill = RoundedBox(x - half, y - 18, 2 * half, 15, PAPER, band.colour, radius=7.5)
        return self._group(node, [band, pill, Text(x, y - 11, name, 10.5, MUTED)])

    def _group(
        self,
        node: int,
        marks: Sequence[Mark],
        kind: str = "edge",
        tooltip: str = "",
        x: float = 0,
        y: float = 0,
    ) -> Group:
        below = self.scene.leaves_below(node)
        attributes: dict[str, Any] = {
            "class": "part leaf lit" if kind == "leaf" and self.lit in below else f"part {kind}",
            "data-node": node,
            "data-first": below[0],
            "data-last": below[-1],
        }
        return Group(marks, x, y, 1 if self.lit is None or self.lit in below else FADED, tooltip, attributes)


def _continued(route: Points, x: float, top: float) -> Points:
    """A route taken straight down past its row, and then across the space above the next row's cards."""
    start, y = route[-1, 0], top - BETWEEN_ROWS
    t, turned = np.linspace(0, 1, 21 if abs(x - start) > 0.1 else 2)[:, None], top - 8
    bezier = np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    controls = np.array([[start, y], [start, y + 22], [x, turned - 26], [x, turned]])
    return np.vstack([route, bezier @ controls, [x, top]])
