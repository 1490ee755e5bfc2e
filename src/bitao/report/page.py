"""The report: one HTML file that needs no network, and prints."""

from typing import Any

from bitao.errors import BitaoError, DataError
from bitao.evaluation.evaluation import evaluate_encoded
from bitao.evaluation.groups import grouping
from bitao.evaluation.results import Stability
from bitao.explanation import effects as monotone
from bitao.explanation.points import PointsTable
from bitao.explanation.reasons import ReasonCodes, ReasonTable, reason_table
from bitao.explanation.rules import Rules
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.report import listings, summary
from bitao.report.charts.evaluation import bands_chart, captioned_charts
from bitao.report.charts.path import by_size, path_chart
from bitao.report.charts.survival import survival_chart
from bitao.report.decisions import enlarged
from bitao.report.decisions.counts import FEWEST_IN_A_CELL
from bitao.report.scene import Scene
from bitao.report.scores import Scores
from bitao.report.templating import render
from bitao.report.tree.drawing import MOST_DECISIONS, Drawing
from bitao.report.tree.layout import DESK, PAPER, PHONE
from bitao.results.evaluation import TrainedOn

MOST_LEAVES = 5000
# The exact check of directions compares leaves in pairs.
MOST_LEAVES_CHECKED = 256
MOST_CLASSES_IN_A_MATRIX = 40


def html_report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    density: bool = False,
    trained_on: TrainedOn | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    reasons: int = 3,
    reason_codes: ReasonCodes | None = None,
    stability: Stability | None = None,
    title: str | None = None,
    labels: Labels | None = None,
    by: Any = None,
    exposure: Any = None,
) -> str:
    """The report of a tree or a scorecard, as one self-contained page.

    Rows `X` are drawn at each decision: one by one, or as counts with `density`. With labels `y` they are
    also scored; `trained_on`, `sample_weight`, `groups`, `by` and `exposure` are as in `bitao.evaluate`.
    A row is given up to `reasons` reasons, in the wording of `reason_codes`. `labels` names the columns in
    words. `stability` adds a section from the results of `bitao.trainer.stability`.
    """
    model = ensemble_of(model)
    if (n_leaves := sum(tree.n_leaves for tree in model.trees)) > MOST_LEAVES:
        raise BitaoError(f"A report holds at most {MOST_LEAVES:,} leaves, and this model has {n_leaves:,}.")
    if stability is not None and stability.fingerprint != model.fingerprint:
        raise BitaoError(
            f"These stability results are of the model {stability.fingerprint[:12]}, "
            f"and this model is {model.fingerprint[:12]}."
        )
    scene, now = Scene(model, X, y, density, labels, exposure), None
    options = {
        "sample_weight": sample_weight,
        "groups": groups,
        "trained_on": trained_on,
        "exposure": exposure,
    }
    if scene.labelled:
        named = None if by is None else grouping(X, by, len(scene.encoded))
        now = evaluate_encoded(model, scene.encoded, scene.y, label="this report's data", by=named, **options)
    elif any(option is not None for option in (by, *options.values())):
        raise DataError(
            "Weights, groups, exposure and whether rows were trained on apply only to labelled rows."
        )
    scores = Scores.of(model, now)
    has_risk = model.target.classes is None or model.target.event is not None
    unnamed = model.event_is_guessed and not reason_codes
    table = (
        reason_table(model, reasons, reason_codes, labels) if reasons and has_risk and not unnamed else None
    )
    if isinstance(scene.rules, PointsTable):
        own = _of_scorecard(scene, scene.rules, scores, table)
    else:
        own = _of_tree(scene, scene.model, scores, table, has_risk)
    return render(
        "report.html",
        title=title or f"A {'decision tree' if model.is_single_tree else 'scorecard'} for {scene.subject}",
        fingerprint=model.fingerprint,
        model=model,
        scene=scene,
        scores=scores,
        has_risk=has_risk,
        event_is_unnamed=unnamed,
        reasons=table,
        features=listings.feature_rows(scene, own["effects"]),
        stability=stability,
        **own,
        listings=listings,
        monotone=monotone,
        summary=summary,
        captioned_charts=captioned_charts,
        FEWEST_IN_A_CELL=FEWEST_IN_A_CELL,
        MOST_CLASSES_IN_A_MATRIX=MOST_CLASSES_IN_A_MATRIX,
        MOST_LEAVES_CHECKED=MOST_LEAVES_CHECKED,
    )


def _of_tree(
    scene: Scene, model: Ensemble, scores: Scores, reasons: ReasonTable | None, has_risk: bool
) -> dict[str, Any]:
    sheets = {"desk": DESK, "paper": PAPER, "phone": PHONE}
    drawings = {name: Drawing(scene, sheet=sheet) for name, sheet in sheets.items()}
    fresh, history = scores.fresh(model.statistics.rows[model.tree.leaf_nodes].tolist()), model.history
    curves = []
    if (survival := model.statistics.survival) is not None:
        largest = sorted(Rules(model), key=lambda rule: -rule.rows)[: MOST_DECISIONS + 1]
        time = scene.name(history.training.duration or "time")
        curves = [
            (rule, survival_chart(survival, rule.node, time))
            for rule in sorted(largest, key=lambda rule: rule.leaf)
        ]
    return {
        "drawings": drawings,
        "decisions": enlarged.of_tree(scene, drawings["desk"].decisions),
        "leaves": listings.leaf_rows(scene, fresh, reasons),
        "fresh": fresh,
        "curves": curves,
        "effects": monotone.effects(model)
        if has_risk and model.tree.n_leaves <= MOST_LEAVES_CHECKED
        else None,
        "steps": by_size(history.path),
        "path": path_chart(history.path, history.training.loss) if len(history.path) > 1 else None,
    }


def _of_scorecard(
    scene: Scene, table: PointsTable, scores: Scores, reasons: ReasonTable | None
) -> dict[str, Any]:
    card = table.model
    fresh = scores.fresh(card.statistics.rows[card.bands.leaf_nodes].tolist())
    bands = listings.band_rows(table, fresh)
    return {
        "decisions": enlarged.of_scorecard(scene, table, MOST_DECISIONS),
        "bands": bands,
        "bands_chart": bands_chart(card, [band.training for band in bands], fresh, scene.legend.figure),
        "fresh": fresh,
        "costs": listings.reason_costs(reasons),
    } | dict.fromkeys(["drawings", "curves", "effects", "path"])
