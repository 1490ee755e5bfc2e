"""A scorecard as the table of points that people add up."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bitao.explanation.formats import Listing, PrintedSplit
from bitao.explanation.wording import markdown
from bitao.explanation.wording.labels import Labels
from bitao.formatting import counted, number_text, paragraphs, sentences
from bitao.model.conditions import conjunction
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

    @property
    def lead(self) -> str:
        """The word that joins it to the line that it stands under."""
        return "and " if self.depth else ""

    @property
    def points_text(self) -> str:
        return f"{self.points:+}" if self.points else ""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class PointsTable(Listing[PointsLine]):
    """Every row has the points of `start`. At each split, the side that most rows took adds none."""

    model_noun, split_noun, band_noun = "scorecard", "line", "band"

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        super().__init__(model, labels)
        self._node_worths = [self._worths(index) for index in range(len(model.trees))]
        self.start: int = model.base + sum(worth[0] for worth in self._node_worths)
        self._entries = tuple(line for index in range(len(model.trees)) for line in self._tree_lines(index))

    def points_at(self, tree: int, node: int) -> int:
        return self._node_worths[tree][node] - self._node_worths[tree][self.model.trees[tree].parent[node]]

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

    def _tree_lines(self, index: int) -> Iterator[PointsLine]:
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
                    index, node, depth, side.text(schema), words, self.points_at(index, node), rows
                )
            if tree.leaf_number[node] < 0:
                rarer, commoner = self._children(index, node)
                if tree.leaf_number[commoner] < 0:
                    pending.append((commoner, depth + 1))
                pending.append((rarer, depth + 1))

    def _nested(self) -> Iterator[tuple[PointsLine, list[PointsLine]]]:
        """Each line, with those that it stands under."""
        path: list[PointsLine] = []
        for line in self:
            path[line.depth :] = [line]
            yield line, path[:-1]

    def splits(self) -> list[PrintedSplit]:
        """Each as its first line words it, so that the true side is the one that gains the points."""
        found: dict[tuple[int, int], PrintedSplit] = {}
        for number, (line, above) in enumerate(self._nested(), 1):
            node = int(self.model.trees[line.tree].parent[line.node])
            outcomes, under = (f"{line.points:+} points", "none"), tuple(one.words for one in above)
            split = PrintedSplit(number, line.tree, node, line.node == node + 1, line.words, outcomes, under)
            found.setdefault((line.tree, node), split)
        return list(found.values())

    def importance_basis(self) -> str:
        return "the points by which conditions move the training rows"

    def total_text(self, total: int) -> str:
        return f"{total} points"

    def band_text(self, band: int) -> str:
        totals = self.model.band_totals(band)
        return f"{totals[0]} to {totals[-1]}" if len(totals) > 1 else str(totals[0])

    def band_place(self, band: int) -> str:
        return f"at {self.band_text(band)} points"

    def procedure(self) -> str:
        gains = f"gains or loses some by {counted(self.model.n_splits, 'condition')}"
        return f"A row starts with {self.start} points, and {gains}. {self.link_note()}"

    def link_note(self) -> str:
        """How a total becomes the prediction."""
        model, link, subject = self.model, self.model.link, self.evidence.subject
        if isinstance(link, StepLink):
            worth = self.wording.amount(model.target.name, number_text(link.step))
            return f"The predicted {subject} is the total times {worth}."
        assert isinstance(link, OddsLink)
        assert model.target.event is not None
        event, other = map(self.evidence.class_text, (model.target.event, 1 - model.target.event))
        n_flagged = int(np.sum(model.predictions.prediction == model.target.event))
        decision = f"{event if n_flagged else other} at every total"
        if 0 < n_flagged < len(model.totals):
            decision = f"{event} at a total of {model.totals[n_flagged - 1]} or less, and {other} above"
        score, odds, doubling = map(number_text, (link.base_score, link.base_odds, link.points_to_double))
        return (
            f"The model predicts {subject} = {decision}. At {score} points the odds against {event} are "
            f"{odds} to 1, and they double with every {doubling}."
        )

    def notes(self) -> list[str]:
        adding = "Add the points of every line that is true of the row."
        if any(line.depth for line in self):
            adding += " An indented line counts only if the line that it stands under does."
        return [adding, self.link_note(), *self.wording.notes()]

    def to_dict(self) -> dict[str, Any]:
        lines = [line.to_dict() for line in self]
        return super().to_dict() | {"start": self.start, "scale": asdict(self.model.link), "lines": lines}

    def to_records(self) -> list[dict[str, Any]]:
        """Each record's rule is whole, so that the points of those that hold add up to the total."""
        start = {"rule": "always", "points": self.start, "rows": int(self.model.statistics.rows[0])}
        return [start] + [
            {
                "rule": conjunction([one.text for one in (*above, line)]),
                "points": line.points,
                "rows": line.rows,
            }
            for line, above in self._nested()
            if line.points
        ]

    def _laid_out(self, form: str) -> str:
        if form == "markdown":
            return self._as_markdown()
        cells = [("Start", str(self.start))]
        cells += [("   " * line.depth + line.lead + line.words, line.points_text) for line in self]
        width = max(len(words) + len(points) for words, points in cells) + 4
        table = "\n".join((words + points.rjust(width - len(words))).rstrip() for words, points in cells)
        notes = paragraphs(*self.notes(), *(self.wording.value_notes() if form == "card" else ()))
        return "\n\n".join([table, notes] if form == "tree" else [table, notes, self._bands_text()])

    def _as_markdown(self) -> str:
        rows = [["Condition", "Points"], [":--", "--:"], ["Start", str(self.start)]]
        rows += [
            ["&emsp;" * one.depth + one.lead + markdown.code(one.words), one.points_text] for one in self
        ]
        return markdown.table(rows, sentences(*self.notes()))

    def _bands_text(self) -> str:
        nodes = self.model.bands.leaf_nodes.tolist()
        names = [self.band_text(band) for band in range(len(nodes))]
        width = max(map(len, [*names, "Total"]))
        lines = [f"{'Total':<{width}}  In training"]
        for name, node in zip(names, nodes, strict=True):
            lines.append(f"{name:<{width}}  {self.evidence.node_text(node, interval=True)}")
        return "\n".join([*lines, paragraphs(self.evidence.caption(interval=True))])
