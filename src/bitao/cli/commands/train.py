"""`bitao train` and `bitao path`."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bitao.cli.headings import Heading
from bitao.cli.options import Memory, StoredTable, reads_tables, takes_data
from bitao.cli.printing.console import notice, print_json, progress, result
from bitao.cli.training_flags import TrainingFlags, takes_settings
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions

PathFormat = StrEnum("PathFormat", ["text", "csv", "json"])


@reads_tables
@takes_data
@takes_settings
def train(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.", show_default=False),
    ],
    alpha: Annotated[
        str, Heading.SIZE.option("A", "The penalty for each split, 0 or more. auto uses cross-validation.")
    ] = "auto",
    test: Annotated[
        Path | None, Heading.VALIDATION.option("FILE", "Score the model on this file, and hold no rows out.")
    ] = None,
    holdout: Annotated[
        float | None,
        Heading.VALIDATION.option(
            "SHARE",
            "Score on this share of the rows, not by cross-validation. 0 skips the score.",
            min=0,
            max=0.9,
        ),
    ] = None,
    refit: Annotated[
        bool,
        Heading.VALIDATION.option(
            None, "Save a model fitted on all rows. With --no-refit, save the one that was scored."
        ),
    ] = True,
    baselines: Annotated[
        bool,
        Heading.VALIDATION.option(None, "Compare the score with those of CART, a linear model and boosting."),
    ] = True,
    memory: Memory = None,
    *,
    data: "Path | StoredTable",
    settings: TrainingFlags,
    reading: "ReadOptions",
) -> None:
    """Train a tree or a scorecard, and estimate its score.

    \b
    Example:
      bitao train loans.csv --target status --event bad --max-leaves 12 -o loans.json
      bitao train loans.csv --target status --event bad --scorecard -o card.json
      bitao train loans.csv --target status --event bad --min-sensitivity 0.8 \\
          --decreasing income --increasing amount -o loans.json
    """
    _check_output(output)
    if test is not None and holdout:
        raise BitaoError("--test gives the rows to score on, so --holdout is not needed. Pass one of them.")
    if test is not None and not test.exists():
        raise BitaoError(f"There is no file {test} for --test.")
    try:
        penalty = alpha if alpha == "auto" else float(alpha)
    except ValueError:
        raise BitaoError(f"--alpha is auto or a number from 0, not {alpha!r}.") from None
    with _without_collecting():
        from bitao import trainer
        from bitao.cli.printing import account
    from bitao.model.storage.modelfile import save

    with ExitStack() as stack:
        with progress("Reading"):
            table = stack.enter_context(settings.opened(data, reading, memory))
        estimator = settings.estimator(table, alpha=penalty)
        result(account.of_table(table))
        with _stages() as report:
            outcome = trainer.train(
                estimator,
                table,
                test=test,
                holdout=holdout,
                refit=refit,
                baselines=baselines,
                progress=report,
            )
    save(outcome.model, output)
    account.print_outcome(outcome, table, output)


@reads_tables
@takes_data
@takes_settings
def path(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="Save the preferred tree, or the one that --leaves picks."
        ),
    ] = None,
    leaves: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Save the largest tree with at most N leaves.")
    ] = None,
    form: Annotated[PathFormat, typer.Option("--format", help="How to print the path.")] = PathFormat.text,
    memory: Memory = None,
    *,
    data: "Path | StoredTable",
    settings: TrainingFlags,
    reading: "ReadOptions",
) -> None:
    """Show the loss for each size of tree, and save one of them.

    \b
    Example:
      bitao path loans.csv --target status --max-leaves 16
      bitao path loans.csv --target status --max-leaves 16 --leaves 6 -o small.json
    """
    if leaves is not None and output is None:
        raise BitaoError("--leaves picks the tree to save: name a file for it with -o.")
    if output is not None:
        _check_output(output)
    with _without_collecting():
        from bitao import trainer
        from bitao.cli.printing import account
    from bitao.data.files import csv_text
    from bitao.explanation.listing import listing_of
    from bitao.model.storage.modelfile import save

    with ExitStack() as stack:
        with progress("Reading"):
            table = stack.enter_context(settings.opened(data, reading, memory))
        with _stages() as report:
            steps = trainer.train_path(settings.estimator(table, for_path=True), table, progress=report)
        records = steps.to_records()
        if form == PathFormat.json:
            print_json(records)
        elif form == PathFormat.csv:
            result(csv_text(list(records[0]), [list(record.values()) for record in records]))
        else:
            result(account.of_table(table))
            account.print_path(steps)
        if output is not None:
            model = (steps.best if leaves is None else steps.at_most(leaves)).model
            save(model, output)
            notice(f"Saved {output}: {listing_of(model).size_text()}, fitted on all rows.")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """scikit-learn loads a tenth sooner if Python does not keep searching it for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _stages() -> Iterator[Callable[[str, int, int], None]]:
    with progress("Training") as show:
        yield lambda stage, done, total: show(f"{stage}, {done} of {total}" if total > 1 else stage)


def _check_output(output: Path) -> None:
    if str(output) == "-":
        raise BitaoError("The model goes to a file: give -o a name, such as model.json.")
