"""One decision as a chart: a scatter plot for two numbers, a histogram for one, and bars for levels."""

from dataclasses import replace

from bitao.errors import BitaoError
from bitao.model.conditions import Levels, stand_in_text, stand_ins_of
from bitao.model.splits import Cases, IsMissing, LevelSet, Line, Node
from bitao.report.decisions.histograms import histograms
from bitao.report.decisions.levels import level_bars
from bitao.report.decisions.pairs import pair_plot
from bitao.report.decisions.panels import Detail, Panel
from bitao.report.graphics.chart import Chart
from bitao.report.scene import Scene


def decision_chart(scene: Scene, node: int, detail: Detail) -> Chart:
    split, rows = scene.model.tree.nodes[node], scene.rows_at(node)
    match split:
        case Line() if len(split.features) == 2:
            chart = pair_plot(scene, node, detail)
        case Line():
            chart = histograms(scene, node, [Panel(split, rows)], detail)
        case LevelSet() | IsMissing():
            chart = level_bars(scene, node, [Panel(split, rows)], detail)
        case Cases():
            draw = histograms if isinstance(split.cases[0].split, Line) else level_bars
            chart = draw(scene, node, _cases(scene, node, split), detail)
        case _:
            raise BitaoError(f"There is no plot for a node of the kind {type(split).__name__}.")
    if scene.has_rows and not len(rows):
        return replace(chart, notes=["None of these rows comes here."])
    return replace(chart, notes=[*chart.notes, *_stand_in_notes(scene, split)])


def _stand_in_notes(scene: Scene, split: Node) -> list[str]:
    schema = scene.model.schema
    stand_ins = ((schema[at], one) for at, one in stand_ins_of(split.side(True, schema)).items())
    return [
        f"A missing {scene.wording.column(feature.name)} counts as {stand_in_text(feature, one)}."
        for feature, one in stand_ins
    ]


def _cases(scene: Scene, node: int, split: Cases) -> list[Panel]:
    schema, rows = scene.model.schema, scene.rows_at(node)
    numbers, levels = split.case_of(scene.encoded, rows), schema[split.feature1].levels or ()
    names = [
        ", ".join(levels[code] for code in sorted(when.codes)) or "(none)"
        if isinstance(when, Levels)
        else scene.wording.condition(when).removeprefix(
            f"{scene.wording.column(schema.names[split.feature1])} "
        )
        for when in split.case_conditions(schema)
    ]
    title = scene.axis_title(split.feature1)
    return [Panel(case.split, rows[numbers == n], names[n], title) for n, case in enumerate(split.cases)]
