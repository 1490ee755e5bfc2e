"""The enlarged plots, each with its test and the training rows of its two sides."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from bitao.explanation.points import PointsTable
from bitao.report.decisions.pairs import sum_chart
from bitao.report.decisions.panels import LARGE, Detail, negated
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
    evidence: str
    mixture: Picture


@dataclass(frozen=True)
class Decision:
    """`number` is that of a tree's node, or of a scorecard's line."""

    number: int
    leaves: range
    question: str
    chart: Chart
    sums: Chart | None
    sides: list[Side]
    # The lines that a scorecard's line stands under.
    under: tuple[str, ...] = ()


def of_tree(scene: Scene, nodes: list[int]) -> list[Decision]:
    tree, found = scene.model.tree, []
    for node in nodes:
        children = int(tree.left[node]), int(tree.right[node])
        goals = [f"leaf {tree.leaf_number[n]}" if tree.leaf_number[n] >= 0 else f"node {n}" for n in children]
        found.append(_decision(scene, node, True, goals, _detail(len(nodes))))
    return found


def of_scorecard(scene: Scene, table: PointsTable, most: int) -> list[Decision]:
    """Each test as its first line words it, so that what is true in the plot is what gains the points."""
    scenes = [scene.of_tree(index, part) for index, part in enumerate(table.model.parts)]
    found: dict[tuple[int, int], Decision] = {}
    above: list[str] = []
    for number, line in enumerate(table, 1):
        own, above[line.depth :] = scenes[line.tree], [line.words]
        node = int(own.model.tree.parent[line.node])
        if (line.tree, node) not in found and len(found) < most:
            goals = [f"{line.points:+} points", "none"]
            decision = _decision(own, node, line.node == node + 1, goals, _detail(min(len(table), most)))
            found[line.tree, node] = replace(decision, number=number, under=tuple(above[:-1]))
    return list(found.values())


def _detail(n_plots: int) -> Detail:
    return LARGE._replace(dots=min(LARGE.dots, _DOTS // n_plots))


def _decision(scene: Scene, node: int, left_is_true: bool, outcomes: list[str], detail: Detail) -> Decision:
    tree, sides = scene.model.tree, []
    test = tree.nodes[node]
    for holds, outcome in zip((True, False), outcomes, strict=True):
        left = holds == left_is_true
        child = int((tree.left if left else tree.right)[node])
        mixture = Picture(32, 8, cards.mixture(scene, child, 0, 0, 32, 8), "Its training rows")
        name = cards.side_text(holds, scene.wording.takes_gaps(test, left))
        sides.append(
            Side(
                name, outcome, int(scene.model.statistics.rows[child]), cards.evidence(scene, child), mixture
            )
        )
    chart, sums = decision_chart(scene, node, detail), sum_chart(scene, node, detail)
    if not left_is_true:
        chart, sums = negated(chart), sums and negated(sums)
    question = scene.wording.condition(test.side(left_is_true, scene.model.schema), gaps=False)
    return Decision(node, scene.leaves_below(node), question, chart, sums, sides)
