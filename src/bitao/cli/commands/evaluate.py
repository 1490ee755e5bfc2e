"""`bitao evaluate`, and the options of every command that takes labelled rows for a model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bitao.cli.options import Format, FormatOption, ModelPath, StoredTable, reads_tables, takes_data
from bitao.cli.printing.console import notices, progress, result
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions
    from bitao.data.files.scoring import FileRows
    from bitao.model.ensemble import Ensemble

TargetColumn = Annotated[
    str | None, typer.Option("--target", metavar="COLUMN", help="The labels, if not named as in training.")
]
WeightColumn = Annotated[str | None, typer.Option("--weight", metavar="COLUMN", help="Each row's weight.")]
GroupColumn = Annotated[
    str | None,
    typer.Option("--group", metavar="COLUMN", help="Rows that belong together, such as a patient's visits."),
]
ExposureColumn = Annotated[
    str | None, typer.Option("--exposure", metavar="COLUMN", help="For rates, if not named as in training.")
]
DurationColumn = Annotated[
    str | None, typer.Option("--duration", metavar="COLUMN", help="Follow-up, if not named as in training.")
]
ByColumn = Annotated[
    str | None,
    typer.Option("--by", metavar="COLUMN", help="Also for each of its values. Dates count by month."),
]
TrainedOnFlag = Annotated[
    bool | None,
    typer.Option(
        "--trained-on/--held-out",
        show_default=False,
        help="Whether training saw these rows. Only the whole training file is recognised unaided.",
    ),
]


def print_json(figures: dict[str, Any], output: Path | None = None) -> None:
    result(json.dumps(figures, indent=2, ensure_ascii=False, allow_nan=False), output)


def outcome_columns(model: "Ensemble", exposure: str | None, duration: str | None) -> dict[str, Any]:
    """The columns that complete this model's labels: those given, or else those of training."""
    training = model.history.training
    given = {"exposure": exposure, "duration": duration}
    names = {role: name or getattr(training, role) for role, name in given.items()}
    if model.statistics.survival is not None and names["duration"] is None:
        raise BitaoError("This model is of the time to an event: name the column of times in --duration.")
    if model.statistics.survival is None and duration is not None:
        raise BitaoError("--duration needs a model of the time to an event.")
    return {role: name for role, name in names.items() if name is not None}


def labels_of(rows: "FileRows") -> Any:
    """`y`, as an estimator takes it."""
    return rows.target if rows.duration is None else (rows.target, rows.duration)


@reads_tables
@takes_data
def evaluate(
    model_path: ModelPath,
    *,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    group: GroupColumn = None,
    by: ByColumn = None,
    exposure: ExposureColumn = None,
    duration: DurationColumn = None,
    trained_on: TrainedOnFlag = None,
    form: FormatOption = Format.text,
    data: "Path | StoredTable",
    reading: "ReadOptions",
) -> None:
    """Score a model on labelled rows.

    Prints the task's measures with 95% intervals, the confusion matrix, calibration, and each leaf's or
    band's share and rate now against training.

    \b
    Example:
      bitao evaluate loans.json march.csv --held-out --by region
      bitao evaluate loans.json --database postgresql://localhost/risk --table matured
    """
    from bitao import load
    from bitao.cli.printing.evaluation import print_evaluation
    from bitao.evaluation import evaluation

    model = load(model_path)
    columns: dict[str, Any] = {"target": target, "weight": weight, "by": by}
    columns |= outcome_columns(model, exposure, duration)
    claim: Literal["yes", "no"] | None = None if trained_on is None else "yes" if trained_on else "no"
    if isinstance(data, StoredTable):
        with progress("Adding up"), data.opened() as table:
            figures = evaluation.evaluate_table(model, table, **columns, group=group, trained_on=claim)
    else:
        from bitao.data.files import read_for_model
        from bitao.evaluation.groups import Named

        rows = read_for_model(data, model, reading, labelled=True, group=group, **columns)
        notices(rows.notices)
        sides: dict[str, Any] = {
            "sample_weight": rows.weight,
            "groups": rows.group,
            "exposure": rows.exposure,
        }
        named = None if by is None else Named(by, rows.by)
        figures = evaluation.evaluate(
            model, rows.columns, labels_of(rows), **sides, by=named, trained_on=claim
        )
    if claim == "no" and figures.trained_on == "yes":
        notices(["These rows are not held out: they match the training rows in every leaf."])
    if form == Format.json:
        print_json({"fingerprint": model.fingerprint} | figures.to_dict())
    else:
        print_evaluation(figures)


COMMANDS = [evaluate]
