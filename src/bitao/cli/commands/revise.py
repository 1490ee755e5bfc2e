"""`bitao refit`, `bitao edit` and `bitao stability`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitao.cli.labelled import (
    GroupColumn,
    labelled_rows,
    read_labelled,
)
from bitao.cli.options import (
    DataPath,
    Format,
    FormatOption,
    ModelPath,
    OptionalDataPath,
    OutputPath,
    StoredTable,
    reads_tables,
    takes_data,
)
from bitao.cli.overwriting import CheckedCommand
from bitao.cli.printing.console import is_file, notice, notices, print_json, progress, result
from bitao.cli.roles import Roles, takes_prior, takes_roles
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions
    from bitao.evaluation.priors import PriorChoice
    from bitao.trainer import Revision

_NEW_MODEL = typer.Option("--output", "-o", metavar="NEW", help="The new model file.", show_default=False)


@reads_tables
@takes_roles
@takes_prior
@takes_data
def refit(
    model_path: ModelPath,
    *,
    output: Annotated[Path, _NEW_MODEL],
    cutoff: Annotated[
        float | None,
        typer.Option(metavar="P", help="Also set a new cut-off. To change only that, use `edit --cutoff`."),
    ] = None,
    intercept_only: Annotated[
        bool,
        typer.Option("--intercept-only", help="Move only the overall level of risk, and keep the ranking."),
    ] = False,
    roles: Roles,
    prior: "PriorChoice",
    form: FormatOption = Format.text,
    data: "Path | StoredTable",
    reading: "ReadOptions",
) -> None:
    """Update a tree's leaves, or a scorecard's points, from new rows.

    Keeps the conditions, leaf numbers, constraints and cut-off. Prints how many decisions changed.

    \b
    Example:
      bitao refit loans.json march.csv --prior bad=0.04 -o loans-march.json
      bitao refit loans.json --database postgresql://localhost/risk --table matured -o new.json
    """
    from bitao import load
    from bitao.trainer.revise.refit import refit_dataset

    model = load(model_path)
    with labelled_rows(data, model, reading, all_features=True, **roles) as rows:
        revision = refit_dataset(model, rows, prior=prior, cutoff=cutoff, intercept_only=intercept_only)
    _finish(revision, output, form)


@reads_tables
@takes_roles
@takes_prior
def edit(
    model_path: ModelPath,
    data: OptionalDataPath = None,
    *,
    prune: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="Turn this node into a leaf. Repeatable.")
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NODE CONDITION",
            help="Give this node a new condition, written as the rules print it. Repeatable.",
        ),
    ] = None,
    points: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A scorecard's new bins and points, in the form of `rules --format points`."
        ),
    ] = None,
    cutoff: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Predict the event at this probability or more. Nothing else changes."
        ),
    ] = None,
    cutoff_points: Annotated[
        int | None,
        typer.Option(metavar="N", help="Put a scorecard's cut-off between the totals N and N - 1."),
    ] = None,
    output: Annotated[Path | None, _NEW_MODEL] = None,
    roles: Roles,
    prior: "PriorChoice",
    form: FormatOption = Format.text,
    reading: "ReadOptions",
) -> None:
    """Change a tree or a scorecard by hand, and see the effect.

    With only MODEL, lists the nodes and their numbers. Without -o, shows the effect and writes nothing.
    DATA should be the rows that the model was trained on. With --points, typed points stay and blank ones
    are fitted. After --prune or --split, a scorecard's points are all fitted again.

    \b
    Example:
      bitao edit loans.json
      bitao edit loans.json loans.csv --split 0 "amount - 0.8*price < 0" --prune 5 -o edited.json
      bitao edit card.json loans.csv --points card.csv -o edited.json
      bitao edit card.json loans.csv --cutoff-points 520 -o strict.json
    """
    from bitao import load
    from bitao.cli.printing.revision import node_records, print_nodes
    from bitao.trainer.revise.edit import edit_dataset

    model = load(model_path)
    if not (prune or split or points) and cutoff is None and cutoff_points is None:
        if output is not None:
            raise BitaoError(
                "There is nothing to write: give --prune NODE, --split NODE CONDITION, --points FILE or "
                "--cutoff P."
            )
        if form == Format.json:
            print_json({"nodes": node_records(model)})
        else:
            print_nodes(model)
        return
    if data is None:
        raise BitaoError(
            "An edit needs DATA: labelled rows, to fit the leaves below it and to measure its cost."
        )
    rows = read_labelled(data, model, reading, all_features=True, **roles)
    conditions = list(zip(split[::2], split[1::2], strict=True)) if split else []
    revision = edit_dataset(
        model,
        rows,
        prune=prune or (),
        split=conditions,
        points=points,
        cutoff=cutoff,
        cutoff_points=cutoff_points,
        prior=prior,
    )
    _finish(revision, output, form)


class _EditCommand(CheckedCommand):
    """Typer cannot repeat an option of two values, so each `--split` becomes two options of one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rewritten, rest = [], iter(args)
        for argument in rest:
            option, equals, attached = argument.partition("=")
            if option != "--split":
                rewritten.append(argument)
                continue
            node, condition = attached if equals else next(rest, ""), next(rest, "")
            if not condition or condition.startswith("--") or condition == "-o":
                raise BitaoError(
                    '--split takes a node and a condition in quotes, as in --split 3 "age < 25".'
                )
            rewritten += [f"--split={node}", f"--split={condition}"]
        return super().parse_args(ctx, rewritten)


edit.cls = _EditCommand  # type: ignore[attr-defined]


@reads_tables
@takes_roles
def stability(
    model_path: ModelPath,
    data: DataPath,
    *,
    resamples: Annotated[int, typer.Option(metavar="N", help="How many models to fit.")] = 30,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The random seed for the resamples.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The number of threads. Default: all cores.")
    ] = None,
    roles: Roles,
    group: GroupColumn = None,
    output: OutputPath = None,
    form: FormatOption = Format.text,
    reading: "ReadOptions",
) -> None:
    """See how much of a model recurs in bootstrap resamples.

    Uses the settings that MODEL was trained with. Reports how often each feature and pair is used, and how
    often decisions agree. -o also saves the figures, for `bitao report --stability`.

    \b
    Example:
      bitao stability loans.json loans.csv --resamples 50 -o stability.json
    """
    from bitao import load
    from bitao.cli.printing.revision import print_stability
    from bitao.trainer.revise.stability import estimator_of, stability_of_dataset

    model = load(model_path)
    estimator = estimator_of(model)
    rows = read_labelled(data, model, reading, all_features=True, group=group, **roles)
    with progress("Fitting resamples") as update:
        found = stability_of_dataset(
            estimator,
            model,
            rows,
            n_resamples=resamples,
            seed=seed,
            n_jobs=jobs,
            progress=lambda done, total: update(f"Fitted {done} of {total} resamples"),
        )
    if form == Format.json or str(output) == "-":
        print_json(found.to_dict())
    else:
        print_stability(found)
    if is_file(output):
        print_json(found.to_dict(), output)


def _finish(revision: "Revision", output: Path | None, form: Format) -> None:
    from bitao.cli.printing.revision import print_revision
    from bitao.model.storage.modelfile import dumps

    if output is not None:
        result(dumps(revision.model), output)
    if str(output) == "-":  # Standard output holds the model.
        notices(revision.changes)
    elif form == Format.json:
        print_json(revision.to_dict())
    else:
        print_revision(revision)
    if output is None:
        notice("Nothing was written. Add -o NEW to keep this edit.")
    elif is_file(output):
        new, old = revision.model.fingerprint[:12], revision.parent.fingerprint[:12]
        notice(f"Wrote {output}: fingerprint {new}, parent {old}.")
