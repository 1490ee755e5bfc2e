"""The box of each kind of node, with its corner at the origin."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bitao.formatting import class_name, counted, figure_text, grouped, percent_text, rounded_text
from bitao.model.splits import Cases
from bitao.model.target import class_text
from bitao.report.decisions.panels import SMALL
from bitao.report.decisions.plots import decision_chart
from bitao.report.fitted_words import FittedWording
from bitao.report.graphics.chart import Chart, framed
from bitao.report.graphics.colours import BORDER, GRID, INK, MUTED, OTHER, PAPER, ink_on
from bitao.report.graphics.lettering import shortened, width_of, wrapped
from bitao.report.graphics.marks import Dots, Group, Mark, RoundedBox, Text, boxes
from bitao.report.scene import Scene
from bitao.report.tree.layout import LEAF_WIDTH, POINTER_HEIGHT

CARD_WIDTH = 212
_PADDING = 7
_CONDITION_SIZE = 12.5
_SMALL_SIZE = 10.5
_PLOT_HEIGHT = 150
# A space after a comma, outside any set of levels.
_BETWEEN_CASES = re.compile(r"(?<=,) (?![^{]*\})")


@dataclass(frozen=True)
class Box:
    width: float
    height: float
    marks: list[Mark]
    tooltip: str

    @property
    def size(self) -> tuple[float, float]:
        return self.width, self.height


def average_text(scene: Scene, node: int) -> str:
    """What a node's training rows were like: `23.3% bad`, `mean 412`; empty when it had none."""
    evidence = scene.evidence
    average, rated = evidence.estimate(node).value, evidence.rated_class(node)
    if average is None:
        return ""
    figure = grouped(figure_text(evidence.kind, average))
    if rated is None:
        return f"{evidence.average_noun} {figure}"
    return f"{figure} {class_name(scene.model.target.class_texts[rated])}"


def mixture(scene: Scene, node: int, x: float, y: float, width: float, height: float) -> list[Mark]:
    """A bar of the classes among a node's training rows; for a regression, of its mean's colour."""
    counts, rated = scene.model.statistics.class_rows, scene.evidence.rated_class(node)
    if counts is None or rated is None or not counts[node].any():
        return [
            boxes(x, y, x + width, y + height, scene.legend.node_colour(node) if counts is None else GRID)
        ]
    colours = scene.legend.colours
    if scene.legend.repeats:
        pieces = [(counts[node, rated], colours[rated]), (counts[node].sum() - counts[node, rated], OTHER)]
    else:
        order = [rated, 1 - rated] if len(colours) == 2 else np.flatnonzero(counts[node]).tolist()
        pieces = [(counts[node, index], colours[index]) for index in order]
    edges = x + width * np.cumsum([0] + [count for count, _ in pieces]) / counts[node].sum()
    return [boxes(edges[i], y, edges[i + 1], y + height, colour) for i, (n, colour) in enumerate(pieces) if n]


def key_marks(chart: Chart, width: float, size: float) -> tuple[list[Mark], float]:
    """A chart's own key in as many lines as it needs, and their height."""
    marks: list[Mark] = []
    x, y = 0.0, 0.8 * size
    for colour, meaning in chart.key:
        text = shortened(meaning, width / 2 - 18, size)
        if x + 10 + width_of(text, size) > width:
            x, y = 0.0, y + 1.3 * size
        marks += [Dots(np.array([[x + 4, y]]), colour, 7), Text(x + 10, y, text, size, anchor="start")]
        x += 17 + width_of(text, size)
    return marks, y + 0.7 * size if marks else 0.0


def _condition_lines(scene: Scene, node: int, width: float) -> list[str]:
    """A line or more for each case."""
    split = scene.model.tree.nodes[node]
    condition = FittedWording(scene.wording, 1.5 * CARD_WIDTH, _CONDITION_SIZE).question(split)
    cases = _BETWEEN_CASES.split(condition) if isinstance(split, Cases) else [condition]
    return [line for case in cases for line in wrapped(case, width, _CONDITION_SIZE, bold=True)]


def decision_box(scene: Scene, node: int, plotted: bool) -> Box:
    condition = scene.wording.question(scene.model.tree.nodes[node])
    caption = f"Node {node} · {counted(int(scene.model.statistics.rows[node]), 'row')}"
    needed = (
        max(width_of(condition, _CONDITION_SIZE, bold=True), width_of(caption, _SMALL_SIZE))
        + 2 * _PADDING
        + 6
    )
    width = CARD_WIDTH if plotted else min(round(needed), CARD_WIDTH)
    inner = width - 2 * _PADDING
    marks: list[Mark] = [Text(width / 2, 13, caption, _SMALL_SIZE, MUTED)]
    y = 21.0
    for line in _condition_lines(scene, node, inner):
        marks.append(Text(width / 2, y + 8, line, _CONDITION_SIZE, bold=True))
        y += 15
    y += 5
    if plotted:
        chart = decision_chart(scene, node, SMALL)
        key, key_height = key_marks(chart, inner, 10)
        marks += [
            Group(framed(chart, inner, _PLOT_HEIGHT, 9.5), _PADDING, y),
            Group(key, _PADDING, y + _PLOT_HEIGHT),
        ]
        y += _PLOT_HEIGHT + key_height + 4
    else:
        marks += mixture(scene, node, _PADDING, y, inner, 5)
        y += 12
    return Box(width, y, [RoundedBox(0, 0, width, y, PAPER, BORDER), *marks], f"Node {node}: {condition}")


def prediction_text(scene: Scene, index: int) -> str:
    """A class is unquoted here, since it stands alone."""
    label = scene.model.predicted_labels[index]
    return class_text(label) if scene.model.is_classifier else grouped(scene.evidence.prediction_text(index))


def leaf_box(scene: Scene, node: int) -> Box:
    model, leaf = scene.model, int(scene.model.tree.leaf_number[node])
    colour, middle, inner = scene.legend.leaf_colour(leaf), LEAF_WIDTH / 2, LEAF_WIDTH - 5
    name = prediction_text(scene, leaf)
    lines = wrapped(name, inner, 13, 3, bold=True)
    y = 9.0 + 15 * len(lines)
    marks: list[Mark] = [RoundedBox(0, 0, LEAF_WIDTH, y, colour), boxes(0, y - 6, LEAF_WIDTH, y, colour)]
    marks += [Text(middle, 12 + 15 * i, line, 13, ink_on(colour), bold=True) for i, line in enumerate(lines)]
    for text, is_main in _leaf_lines(scene, node, inner):
        for line in wrapped(text, inner, 11.5 if is_main else 10, 3):
            marks.append(
                Text(middle, y := y + 12.5, line, 11.5 if is_main else 10, INK if is_main else MUTED)
            )
    if model.is_classifier:
        marks += mixture(scene, node, _PADDING, y + 8, LEAF_WIDTH - 2 * _PADDING, 5)
        y += 9
    marks.append(Text(middle, y + 14, counted(int(model.statistics.rows[node]), "row"), _SMALL_SIZE, MUTED))
    marks.append(Text(middle, y + 27, f"Leaf {leaf}", _SMALL_SIZE, INK, bold=True))
    counts = scene.evidence.node_text(node, named=True)
    tooltip = f"Leaf {leaf}: {scene.evidence.statement(leaf)} (in training: {counts})"
    return Box(LEAF_WIDTH, y + 37, [RoundedBox(0, 0, LEAF_WIDTH, y + 37, PAPER, colour), *marks], tooltip)


def _leaf_lines(scene: Scene, node: int, width: float) -> Iterator[tuple[str, bool]]:
    """What goes under a leaf's prediction, and for each line whether it is the main one."""
    model, evidence, statistics = scene.model, scene.evidence, scene.model.statistics
    if evidence.average_noun == "mean" and statistics.std is not None:
        yield (
            f"sd {grouped(rounded_text(statistics.std[node], 3))}" if statistics.rows[node] > 1 else "–",
            True,
        )
        return
    seen, figure = evidence.estimate(node), average_text(scene, node)
    if model.is_classifier:
        figure = _rate_first(figure.partition(" ")[0] if len(model.target.class_texts) > 2 else figure, width)
    else:
        by = f"risk by {evidence.horizon}" if evidence.horizon else evidence.per_exposure("rate")
        yield f"predicted {by}", False
        figure = figure.replace(evidence.average_noun, "observed")
    yield figure or "–", True
    if seen.value is not None and seen.low is not None and seen.high is not None:
        low, high = (grouped(figure_text(evidence.kind, end)) for end in (seen.low, seen.high))
        yield f"{low.removesuffix('%')}–{high}", False
        fitted = evidence.fitted_probability(model.tree.leaf_number[node])
        # Without this, a prediction that weights or a constraint decided would look wrong.
        if fitted is not None and not seen.low <= fitted <= seen.high:
            yield f"fitted {percent_text(fitted)}", False
    if (survival := statistics.survival) is None:
        yield from ((grouped(total), False) for total in evidence.totals(node))
        return
    # Its count of events is from all follow-up, and would be taken for the numerator of the risk.
    yield f"{survival.at_horizon.at_risk[node]:,} still followed", False
    if not survival.enough[node]:
        yield "too little follow-up", False


def _rate_first(text: str, width: float) -> str:
    """Shorten the class's name, and never the number before it."""
    number, space, name = text.replace("100.0%", "100%", 1).partition(" ")
    return number + space + shortened(name, width - width_of(number + space, 11.5), 11.5)


def pointer_box(scene: Scene, node: int, heading: str) -> Box:
    """Stands for a branch that is drawn elsewhere, or not at all."""
    below = scene.leaves_below(node)
    leaves = f"Leaves {below[0]}–{below[-1]}"
    marks: list[Mark] = [
        RoundedBox(0, 0, LEAF_WIDTH, POINTER_HEIGHT, GRID, MUTED),
        Text(LEAF_WIDTH / 2, 14, heading, _CONDITION_SIZE, bold=True),
        Text(LEAF_WIDTH / 2, 31, counted(int(scene.model.statistics.rows[node]), "row"), _SMALL_SIZE, MUTED),
        Text(LEAF_WIDTH / 2, 45, leaves, 10, MUTED),
    ]
    return Box(LEAF_WIDTH, POINTER_HEIGHT, marks, f"Node {node}: {leaves}")
