"""An evaluation on the terminal."""

from collections.abc import Mapping

from bitao.cli.printing.console import print_table, result
from bitao.explanation.wording import comparison
from bitao.explanation.wording import evaluation as words
from bitao.formatting import figure_text, level_text, measure_text, name_text, paragraphs, percent_text
from bitao.results.evaluation import EvaluationRecord, GroupFigures

# A wider confusion matrix would wrap, so its largest cells are listed instead.
_WIDEST_MATRIX = 12
_CONFUSIONS_LISTED = 15
_THRESHOLDS_LISTED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
# With two classes, groups are compared in three tables, which fit a terminal where one would not.
_GROUP_TABLES = {
    "Decisions": ("flagged", "flagged_ratio", "unflagged_ratio", "ratio_to_most_flagged"),
    "Errors": ("false_positive_rate", "false_negative_rate", "ppv"),
    "Calibration": ("predicted_rate", "observed_rate", "calibration_intercept", "auc"),
}
_GROUP_MEASURES = {
    "predicted_rate",
    "observed_rate",
    "predicted_mean",
    "observed_mean",
    "actual_to_expected",
    "bias",
    "mae",
}


def print_measures(columns: Mapping[str, EvaluationRecord]) -> None:
    """Measures side by side. Each column says how many rows it has, and whether they were trained on."""
    evaluations = list(columns.values())
    names = {key: words.measure_title(one, key) for one in evaluations for key in one.measures}
    rows = [["Measured on", *(words.caption(one) for one in evaluations)]]
    for key, name in names.items():
        cells = (measure_text(key, one.measures[key]) if key in one.measures else "" for one in evaluations)
        rows.append([name, *cells])
    print_table(["With 95% intervals", *columns], rows)


def _target_text(evaluation: EvaluationRecord) -> str:
    """With a survival model's event, since the risk of `alive = no` is not that of `alive`."""
    name = name_text(evaluation.target)
    if evaluation.event is None or evaluation.classes:
        return name
    return f"{name} = {level_text(evaluation.event)}"


def print_evaluation(evaluation: EvaluationRecord) -> None:
    """Measures, confusion matrix, calibration, leaves and groups."""
    result(f"Predicting {_target_text(evaluation)} on {words.caption(evaluation)}. Intervals are 95%.\n\n")
    rows = [
        [words.measure_title(evaluation, key), measure_text(key, one)]
        for key, one in evaluation.measures.items()
    ]
    print_table(rows[0], rows[1:])
    for measure in evaluation.left_out:
        result(f"Left out: {measure}.")
    sections = (
        _print_comparison,
        _print_confusion,
        _print_cutoffs,
        _print_classes,
        _print_calibration,
        _print_benefit,
        _print_leaves,
        _print_groups,
    )
    for section in sections:
        section(evaluation)


def _print_text_table(table: comparison.TextTable) -> None:
    result(f"\n{table.title}")
    print_table(table.header, table.rows)
    if table.note:
        result(paragraphs(table.note))


def _print_comparison(evaluation: EvaluationRecord) -> None:
    if evaluation.against is None:
        return
    result(f"\nAgainst {evaluation.against.name}")
    result(paragraphs(comparison.verdict(evaluation)))
    result(paragraphs(comparison.basis(evaluation)))
    for table in comparison.comparison_tables(evaluation):
        _print_text_table(table)


def _print_cutoffs(evaluation: EvaluationRecord) -> None:
    if evaluation.cutoffs:
        _print_text_table(comparison.cutoff_table(evaluation))


def _print_confusion(evaluation: EvaluationRecord) -> None:
    if evaluation.confusion is None or evaluation.classes is None:
        return
    names = [level_text(name) for name in evaluation.classes]
    by_actual = list(zip(names, evaluation.confusion, strict=True))
    if len(names) <= _WIDEST_MATRIX:
        result("\nConfusion matrix (numbers of rows)")
        rows = ([name, *(f"{count:,}" for count in counts)] for name, counts in by_actual)
        print_table(["actual \\ predicted", *names], rows, right=range(1, len(names) + 1))
        return
    mistakes = [
        (count, actual, predicted)
        for actual, counts in by_actual
        for predicted, count in zip(names, counts, strict=True)
        if count and actual != predicted
    ]
    mistakes.sort(key=lambda mistake: -mistake[0])
    result("\nCommonest confusions (the JSON has the whole matrix)")
    listed = ([actual, predicted, f"{count:,}"] for count, actual, predicted in mistakes[:_CONFUSIONS_LISTED])
    print_table(["actual", "predicted", "rows"], listed, right=[2])


def _print_classes(evaluation: EvaluationRecord) -> None:
    if not evaluation.per_class:
        return
    result("\nClasses")
    rows = (
        [
            level_text(one.name),
            f"{one.rows:,}",
            *(measure_text("rate", r) for r in (one.sensitivity, one.ppv)),
        ]
        for one in evaluation.per_class
    )
    print_table(["class", "rows", "sensitivity", "positive predictive value"], rows, right=[1])


def _print_calibration(evaluation: EvaluationRecord) -> None:
    if not evaluation.calibration:
        return
    kind = words.calibration_kind(evaluation)
    result(f"\nCalibration: {words.calibration_subject(evaluation)}")
    rows = (
        [f"{one.rows:,}", figure_text(kind, one.predicted), measure_text(kind, one.observed)]
        for one in evaluation.calibration
    )
    print_table(["rows", "predicted", "observed"], rows, right=[0, 1])


def _print_benefit(evaluation: EvaluationRecord) -> None:
    rows = [
        [
            percent_text(one.threshold, 0),
            measure_text("net_benefit", one.model),
            figure_text("net_benefit", one.everyone),
        ]
        for one in evaluation.decision_curve
        if one.threshold in _THRESHOLDS_LISTED and one.model.value
    ]
    if rows:
        result("\nDecision curve: net benefit per row at each threshold of risk (acting on nobody gives 0)")
        print_table(["threshold", "using the model", "acting on everyone"], rows, right=[0, 2])


def _print_leaves(evaluation: EvaluationRecord) -> None:
    if not evaluation.leaves:
        return
    kind, is_tree = words.calibration_kind(evaluation), evaluation.leaves[0].band is None
    title, unit = ("Leaves", "leaf") if is_tree else ("Bands of points", "band")
    result(f"\n{title}, now and in training")
    noun = "risk" if evaluation.horizon is not None else "rate" if "deviance" in evaluation.measures else kind
    rated = [
        _target_text(evaluation) if one.rate_class is None else level_text(one.rate_class)
        for one in evaluation.leaves
    ]
    # With many classes, each leaf's rate is of the class that it predicts.
    varies = len(set(rated)) > 1
    figures = ["predicts", "accuracy now"] if varies else [f"{noun} of {rated[0]} now"]
    header = [unit, "rows", "share now", "in training", *figures, "in training", ""]
    rows = (
        [
            one.band or str(one.leaf),
            f"{one.rows:,}",
            percent_text(one.share),
            percent_text(one.training_share),
            *[name] * varies,
            measure_text(kind, one.now) if one.rows else "no rows",
            measure_text(kind, one.training) if one.training_rows else "no rows",
            "moved" if one.moved else "",
        ]
        for one, name in zip(evaluation.leaves, rated, strict=True)
    )
    print_table(header, rows, right=range(4))
    if any(one.moved for one in evaluation.leaves):
        result(f'A {unit} is marked "moved" if its interval now does not overlap its interval in training.')
    result(paragraphs(words.psi_text(evaluation)))


def _print_groups(evaluation: EvaluationRecord) -> None:
    if not evaluation.groups:
        return
    by, tables = name_text(evaluation.by or ""), _GROUP_TABLES
    if evaluation.reference is None:
        known = evaluation.groups[0].measures
        tables = {
            "Measures": tuple(key for key in known if key in _GROUP_MEASURES or key == evaluation.headline)
        }

    def cells(group: GroupFigures, keys: tuple[str, ...]) -> list[str]:
        return [measure_text(key, group.measures[key]) if key in group.measures else "" for key in keys]

    for title, keys in tables.items():
        result(f"\n{title}, by {by}")
        rows = ([one.name, f"{one.rows:,}", *cells(one, keys)] for one in evaluation.groups)
        print_table([by, "rows", *(words.measure_title(evaluation, key) for key in keys)], rows, right=[1])
        if "flagged" in keys:
            result(paragraphs(words.reference_text(evaluation)))
