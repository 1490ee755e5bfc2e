"""The report: one HTML file that needs no network, and prints."""

from typing import Any

from bitao.data.dataset import Dataset
from bitao.errors import BitaoError, DataError
from bitao.evaluation.evaluation import evaluate_dataset, labelled_rows
from bitao.evaluation.priors import PriorChoice
from bitao.evaluation.results import Stability
from bitao.evaluation.rivals import Rival, rival_of
from bitao.explanation import effects as monotone
from bitao.explanation.crossings import TooIntricateError
from bitao.explanation.overview import broken_directions, overview
from bitao.explanation.reasons import ReasonCodes, reason_table
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.report import listings
from bitao.report.charts.evaluation import bands_chart, captioned_charts
from bitao.report.charts.path import by_size, path_chart
from bitao.report.charts.survival import survival_chart
from bitao.report.decisions.counts import FEWEST_IN_A_CELL
from bitao.report.decisions.enlarged import decisions
from bitao.report.graphics.chart import Chart
from bitao.report.listings import BandRow
from bitao.report.scene import Scene, columns_of
from bitao.report.scores import Scores
from bitao.report.templating import render
from bitao.report.tree.drawing import MOST_DECISIONS, Drawing
from bitao.report.tree.layout import DESK, PAPER, PHONE
from bitao.results.evaluation import EvaluationRecord, TrainedOn

MOST_LEAVES = 5000
# The exact check of directions compares leaves in pairs.
MOST_LEAVES_CHECKED = 256
MOST_CLASSES_IN_A_MATRIX = 40


def html_report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    density: bool = True,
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
    counts: Any = None,
    prior: PriorChoice = None,
    against: Any = None,
) -> str:
    """The report of a tree or a scorecard, as one self-contained page.

    Each decision shows the density of rows `X`; `density=False` draws each real row as a dot. With labels `y`
    they are scored; the arguments that `bitao.evaluate` also has mean the same here.
    A row is given up to `reasons` reasons, in the wording of `reason_codes`. `labels` names the columns in
    words. `stability` adds a section from the results of `bitao.trainer.stability`.
    """
    model = ensemble_of(model)
    sides = {
        "sample_weight": sample_weight,
        "groups": groups,
        "by": by,
        "exposure": exposure,
        "counts": counts,
    }
    if y is None and any(given is not None for given in (trained_on, prior, against, *sides.values())):
        raise DataError(
            "Weights, counts, groups, exposure, a comparison and whether rows were trained on "
            "apply only to labelled rows."
        )
    rows = columns_of(model, X, y) if X is None or y is None else labelled_rows(model, X, y, **sides)
    return report_of(
        Scene(model, rows, density, labels),
        trained_on=trained_on,
        prior=prior,
        against=rival_of(model, against, X, rows.line) if isinstance(rows, Dataset) else None,
        reasons=reasons,
        reason_codes=reason_codes,
        stability=stability,
        title=title,
    )


def report_of(
    scene: Scene,
    *,
    trained_on: TrainedOn | None,
    reasons: int,
    reason_codes: ReasonCodes | None,
    stability: Stability | None,
    title: str | None,
    prior: PriorChoice = None,
    against: Rival | None = None,
) -> str:
    """As `html_report`, for rows that have been read."""
    model = scene.model
    if (n_leaves := sum(tree.n_leaves for tree in model.trees)) > MOST_LEAVES:
        raise BitaoError(f"A report holds at most {MOST_LEAVES:,} leaves, and this model has {n_leaves:,}.")
    if stability is not None and stability.fingerprint != model.fingerprint:
        raise BitaoError(
            f"These stability results are of the model {stability.fingerprint[:12]}, "
            f"and this model is {model.fingerprint[:12]}."
        )
    score = None
    if isinstance(scene.rows, Dataset):
        score = evaluate_dataset(
            model, scene.rows, trained_on=trained_on, prior=prior, against=against, label="this report's data"
        )
    scores, history = Scores.of(model, score, scene.density), model.history
    fresh = scores.fresh(model.band_rows.tolist())
    bands = listings.band_rows(scene, fresh)
    has_risk = model.target.has_risk
    event_is_unnamed = model.event_is_guessed and not reason_codes
    has_reasons = reasons and has_risk and not event_is_unnamed
    effects, unchecked = _checked_effects(model) if has_risk else ([], "")
    findings = scores.stored.findings if scores.stored else ()
    return render(
        "report.html",
        title=title or f"A {scene.listing.model_noun} for {scene.subject}",
        fingerprint=model.fingerprint,
        model=model,
        scene=scene,
        overview=overview(scene.listing, scores.unseen, findings, effects),
        warnings=broken_directions(effects),
        **_picture(scene, bands, fresh),
        bands=bands,
        fresh=fresh,
        scores=scores,
        has_risk=has_risk,
        event_is_unnamed=event_is_unnamed,
        reasons=reason_table(model, reasons, reason_codes, scene.wording.labels) if has_reasons else None,
        curves=_curves(scene, bands),
        effects=effects,
        unchecked=unchecked,
        features=listings.feature_rows(scene, effects),
        steps=by_size(history.path),
        path=path_chart(history.path, history.training.loss) if len(history.path) > 1 else None,
        stability=stability,
        listings=listings,
        monotone=monotone,
        captioned_charts=captioned_charts,
        FEWEST_IN_A_CELL=FEWEST_IN_A_CELL,
        MOST_CLASSES_IN_A_MATRIX=MOST_CLASSES_IN_A_MATRIX,
    )


def _checked_effects(model: Ensemble) -> tuple[list[monotone.Effect], str]:
    """Each feature's effect; or none, and why."""
    if sum(tree.n_leaves for tree in model.trees) > MOST_LEAVES_CHECKED:
        advice = "bitao verify checks the required ones in a larger model too"
        return [], f"Directions are left out above {MOST_LEAVES_CHECKED} leaves; {advice}."
    try:
        return monotone.effects(model), ""
    except TooIntricateError as refusal:
        return [], f"Directions are left out. {refusal}"


def _picture(scene: Scene, bands: list[BandRow], fresh: EvaluationRecord | None) -> dict[str, Any]:
    """A tree is drawn, for three widths. A scorecard has its table of points, and a chart of its bands."""
    splits = scene.listing.splits()
    if not scene.model.is_single_tree:
        chart = bands_chart(scene.evidence, [band.training for band in bands], fresh)
        # The table shows all there is to a characteristic, unless a split of it weighs two features at once.
        trees = scene.model.trees
        plotted = {
            one.number: one for one in splits[::-1] if len(trees[one.tree].nodes[one.node].features) == 2
        }
        return {
            "drawings": None,
            "bands_chart": chart,
            "decisions": decisions(scene, sorted(plotted.values())[:MOST_DECISIONS]),
        }
    sheets = {"desk": DESK, "paper": PAPER, "phone": PHONE}
    drawings = {name: Drawing(scene, sheet=sheet) for name, sheet in sheets.items()}
    drawn = [split for split in splits if split.node in drawings["desk"].decisions]
    return {"drawings": drawings, "decisions": decisions(scene, drawn)}


def _curves(scene: Scene, bands: list[BandRow]) -> list[tuple[BandRow, Chart]]:
    if (survival := scene.model.statistics.survival) is None:
        return []
    largest = sorted(bands, key=lambda band: -band.rows)[: MOST_DECISIONS + 1]
    return [(band, survival_chart(survival, band.node, scene.time_title)) for band in sorted(largest)]
