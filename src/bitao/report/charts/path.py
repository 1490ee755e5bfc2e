"""The chart of size against error."""

from collections.abc import Sequence

import numpy as np

from bitao.formatting import counted
from bitao.model.history import PathPoint
from bitao.model.losses import LOSS_KINDS
from bitao.report.graphics.chart import Axis, Chart, around
from bitao.report.graphics.colours import HIGH, LOW, MUTED
from bitao.report.graphics.marks import ChartMark, Dots, Stroke, Text, band


def by_size(steps: Sequence[PathPoint]) -> list[PathPoint]:
    return sorted(steps, key=lambda step: (step.leaves, -step.alpha))


def loss_name(loss: str | None) -> str:
    return LOSS_KINDS[loss].label if loss in LOSS_KINDS else "loss per row"


def path_chart(steps: Sequence[PathPoint], loss: str | None) -> Chart:
    steps = by_size(steps)
    figures = [(s.leaves, s.training_loss, s.validation_loss, s.validation_se or 0) for s in steps]
    points = np.array(figures, np.float64)
    sizes, judged, spread = points[np.isfinite(points[:, 2])][:, [0, 2, 3]].T
    most = steps[-1].leaves
    x = (
        Axis(0.9, 1.15 * most, "leaves", log=True)
        if most > 30
        else Axis(0.5, most + 0.5, "leaves", whole=True)
    )
    y = around([*points[:, 1], *(judged - spread), *(judged + spread)], loss_name(loss), above=0.14)
    marks: list[ChartMark] = [Stroke(points[:, :2], LOW, 1.8), Dots(points[:, :2], LOW, 5.5)]
    key = [(LOW, "rows trained on")]
    if len(judged):
        curve = np.column_stack([sizes, judged])
        marks += [
            band(sizes, judged - spread, judged + spread, HIGH),
            Stroke(curve, HIGH, 1.8),
            Dots(curve, HIGH, 5.5),
        ]
        key.append(
            (HIGH, "rows not trained on, ± one standard error" if spread.any() else "rows not trained on")
        )
    for size in (step.leaves for step in steps if step.chosen):
        way, text = -1 if x.share(size) > 0.5 else 1, f"chosen: {counted(size, 'leaf')}"
        marks.insert(0, Stroke(np.array([[size, y.low], [size, y.high]]), MUTED, dashed=True))
        marks.append(
            Text(
                size,
                y.high,
                text,
                anchor="end" if way < 0 else "start",
                bold=True,
                halo=True,
                nudge=(6.0 * way, 9.0),
            )
        )
    return Chart(x, y, marks, key, grid=True)
