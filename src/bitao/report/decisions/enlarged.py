"""The enlarged plots, each with its condition and the training rows of its two sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bitao.explanation.formats import PrintedSplit
from bitao.report.decisions.pairs import sum_chart
from bitao.report.decisions.panels import LARGE, Detail
from bitao.report.decisions.plots import decision_chart
from bitao.report.graphics.chart import Chart
from bitao.report.graphics.marks import Picture
from bitao.report.scene import Scene
from bitao.report.tree import cards

# Shared among the plots, so that the file's size does not follow the model's or the data's.
_DOTS = 70_000


class Side(NamedTuple):
    name: str
    outcome: str
    rows: int
    average: str
    mixture: Picture


@dataclass(frozen=True)
class Decision:
    split: PrintedSplit
    leaves: range
    question: str
    chart: Chart
    sums: Chart | None
    sides: list[Side]


def decisions(scene: Scene, splits: Sequence[PrintedSplit]) -> list[Decision]:
    scenes = {index: scene.of_tree(index) for index in {split.tree for split in splits}}
    detail = LARGE._replace(dots=min(LARGE.dots, _DOTS // max(len(splits), 1)))
    return [_decision(scenes[split.tree], split, detail) for split in splits]


def _decision(scene: Scene, printed: PrintedSplit, detail: Detail) -> Decision:
    model, node, sides = scene.model, printed.node, []
    split = model.tree.nodes[node]
    for word, left, outcome in zip(("true", "false"), (True, False), printed.outcomes, strict=True):
        child = int((model.tree.left if left else model.tree.right)[node])
        mixture = Picture(32, 8, cards.mixture(scene, child, 0, 0, 32, 8), "Its training rows")
        name, rows = scene.wording.side_name(word, split, left), int(model.statistics.rows[child])
        sides.append(Side(name, outcome, rows, cards.average_text(scene, child), mixture))
    chart, sums = decision_chart(scene, node, detail), sum_chart(scene, node, detail)
    return Decision(printed, scene.leaves_below(node), printed.words, chart, sums, sides)
