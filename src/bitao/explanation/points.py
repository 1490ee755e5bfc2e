"""A scorecard as the table of points that people add up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np

from bitao.errors import BitaoError
from bitao.explanation.wording.evidence import Evidence
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.layouts import LAYOUTS, paragraphs
from bitao.explanation.wording.people import Wording
from bitao.formatting import level_text, number_text
from bitao.model.ensemble import Ensemble
from bitao.model.links import OddsLink, StepLink


@dataclass(frozen=True)
class PointsLine:
    """A row gains `points` if it meets this line and each less deep line that it stands under.

    A line of 0 points only leads to those under it. `node` is where its rows arrive in its tree.
    `text` is in the grammar that programs read, and `words` is for people.
    """

    tree: int
    node: int
    depth: int
    text: str
    words: str
    points: int
    rows: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class PointsTable(Sequence[PointsLine]):
    """Every row has the points of `start`. At each test, the side that most rows took adds none."""

    def __init__(self, card: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.wording = card, Wording(card, labels)
        worths = [self._worths(index) for index in range(len(card.trees))]
        self.start = card.base + sum(worth[0] for worth in worths)
        self._lines = tuple(
            line for index, worth in enumerate(worths) for line in self._tree_lines(index, worth)
        )

    def __len__(self) -> int:
        return len(self._lines)

    @overload
    def __getitem__(self, index: int) -> PointsLine: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PointsLine]: ...
    def __getitem__(self, index: int | slice) -> PointsLine | Sequence[PointsLine]:
        return self._lines[index]

    def _children(self, index: int, node: int) -> tuple[int, int]:
        """The child with fewer rows, and the other."""
        tree, rows = self.model.trees[index], self.model.tree_statistics[index].rows
        left, right = int(tree.left[node]), int(tree.right[node])
        return (right, left) if rows[left] >= rows[right] else (left, right)

    def _worths(self, index: int) -> list[int]:
        """For each node, the points of the leaf that the commoner sides lead to."""
        tree = self.model.trees[index]
        worth = self.model.leaf_values[index][tree.leaf_number].tolist()
        for node in reversed(tree.decision_nodes.tolist()):
            worth[node] = worth[self._children(index, node)[1]]
        return worth

    def _tree_lines(self, index: int, worth: list[int]) -> Iterator[PointsLine]:
        tree, schema = self.model.trees[index], self.model.schema
        pending = [(0, -1)]
        while pending:
            node, depth = pending.pop()
            if node:
                parent = int(tree.parent[node])
                side = tree.nodes[parent].side(node == parent + 1, schema)
                rows = int(self.model.tree_statistics[index].rows[node])
                words = self.wording.clause(side) if depth else self.wording.condition(side)
                yield PointsLine(
                    index, node, depth, side.text(schema), words, worth[node] - worth[parent], rows
                )
            if tree.leaf_number[node] < 0:
                rarer, commoner = self._children(index, node)
                pending += [(commoner, depth + 1)] * bool(tree.leaf_number[commoner] < 0) + [
                    (rarer, depth + 1)
                ]

    @cached_property
    def evidence(self) -> Evidence:
        """Of the bands: the nodes of `card.bands`."""
        return Evidence(self.wording, self.model.statistics, [], [])

    def band_text(self, band: int) -> str:
        """`520 to 539`."""
        totals = self.model.band_totals(band)
        return f"{totals[0]} to {totals[-1]}" if len(totals) > 1 else str(totals[0])

    def scale_note(self) -> str:
        """How a total becomes the answer."""
        card, scale, subject = self.model, self.model.link, self.evidence.subject
        assert isinstance(scale, OddsLink | StepLink)
        if isinstance(scale, StepLink):
            worth = self.wording.amount(card.target.name, number_text(scale.step))
            return f"The predicted {subject} is the total times {worth}."
        assert card.target.event is not None
        event, other = (
            level_text(card.target.class_texts[at]) for at in (card.target.event, 1 - card.target.event)
        )
        n_flagged = int(np.sum(card.predictions.prediction == card.target.event))
        decision = f"{subject} = {event if n_flagged else other} at every total"
        if 0 < n_flagged < len(card.totals):
            decision = (
                f"{subject} = {event} at a total of {card.totals[n_flagged - 1]} or less, and {other} above"
            )
        score, odds, doubling = map(number_text, (scale.base_score, scale.base_odds, scale.points_to_double))
        return (
            f"The model predicts {decision}. At {score} points the odds against {event} are {odds} to 1, "
            f"and they double with every {doubling}."
        )

    def notes(self) -> list[str]:
        nested = " An indented line counts only if the line that it stands under does." * any(
            line.depth for line in self
        )
        return [
            f"Add the points of every line that is true of the row.{nested}",
            self.scale_note(),
            *self.wording.notes(),
        ]

    def format(self, form: str = "text", *, labels: Labels | None = None) -> str:
        """The table. `text` and `card` add the training rows in each band of totals."""
        if form not in LAYOUTS:
            raise BitaoError(f"The format must be one of {', '.join(LAYOUTS)}, not {form!r}.")
        if labels:
            return PointsTable(self.model, labels).format(form)
        cells = [("Start", str(self.start))]
        cells += [
            (
                "   " * line.depth + "and " * bool(line.depth) + line.words,
                f"{line.points:+}" * bool(line.points),
            )
            for line in self
        ]
        width = max(len(words) + len(points) for words, points in cells) + 4
        blocks = ["\n".join((words + points.rjust(width - len(words))).rstrip() for words, points in cells)]
        blocks.append(paragraphs([*self.notes(), *(self.wording.value_notes() if form == "card" else ())]))
        if form != "tree":
            blocks.append(self._bands_text())
        return "\n\n".join(blocks)

    def _bands_text(self) -> str:
        nodes, event = self.model.bands.leaf_nodes.tolist(), self.model.target.event
        names = [self.band_text(band) for band in range(len(nodes))]
        width = max(map(len, [*names, "Total"]))
        lines = [f"{'Total':<{width}}  In training"]
        for name, node in zip(names, nodes, strict=True):
            lines.append(f"{name:<{width}}  {self.evidence.node_text(node, event, interval=True)}")
        return "\n".join([*lines, paragraphs([self.evidence.caption(interval=True)])])

    def __str__(self) -> str:
        return self.format()

    __repr__ = __str__
