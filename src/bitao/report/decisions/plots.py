"""One decision as a chart: a scatter plot for two numbers, a histogram for one, and bars for levels."""

from dataclasses import replace

from bitao.errors import BitaoError
from bitao.model.conditions import Levels
from bitao.model.splits import Cases, IsMissing, LevelSet, Line
from bitao.report.decisions.histograms import histograms
from bitao.report.decisions.levels import level_bars
from bitao.report.decisions.pairs import pair_plot
from bitao.report.decisions.panels import Detail, Panel
from bitao.report.graphics.chart import Chart
from bitao.report.scene import Scene


def decision_chart(scene: Scene, node: int, detail: Detail) -> Chart:
    test, rows = scene.model.tree.nodes[node], scene.rows_at(node)
    match test:
        case Line() if len(test.features) == 2:
            chart = pair_plot(scene, node, detail)
        case Line():
            chart = histograms(scene, node, [Panel(test, rows)], detail)
        case LevelSet() | IsMissing():
            chart = level_bars(scene, node, [Panel(test, rows)], detail)
        case Cases():
            draw = histograms if isinstance(test.cases[0].test, Line) else level_bars
            chart = draw(scene, node, _cases(scene, node, test), detail)
        case _:
            raise BitaoError(f"There is no plot for a node of the kind {type(test).__name__}.")
    return (
        replace(chart, notes=["None of these rows comes here."])
        if scene.has_rows and not len(rows)
        else chart
    )


def _cases(scene: Scene, node: int, test: Cases) -> list[Panel]:
    schema, rows = scene.model.schema, scene.rows_at(node)
    numbers, levels = test.case_of(scene.encoded, rows), schema[test.feature1].levels or ()
    names = [
        ", ".join(levels[code] for code in sorted(when.codes)) or "(none)"
        if isinstance(when, Levels)
        else scene.wording.condition(when).removeprefix(
            f"{scene.wording.column(schema.names[test.feature1])} "
        )
        for when in test.case_conditions(schema)
    ]
    title = scene.axis_title(test.feature1)
    return [Panel(case.test, rows[numbers == n], names[n], title) for n, case in enumerate(test.cases)]
