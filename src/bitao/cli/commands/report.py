"""`bitao report`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bitao.cli.labelled import (
    Against,
    ByColumn,
    GroupColumn,
    TrainedOnFlag,
    claim_of,
    read_with_rival,
)
from bitao.cli.options import (
    ModelPath,
    OptionalDataPath,
    reads_tables,
)
from bitao.cli.printing.console import notice, result
from bitao.cli.roles import Roles, takes_prior, takes_roles
from bitao.cli.wording_options import LabelsPath, ReasonCodesPath, labels_from, reason_codes
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions
    from bitao.evaluation.priors import PriorChoice
    from bitao.evaluation.results import Stability


@reads_tables
@takes_roles
@takes_prior
def report(
    model_path: ModelPath,
    data: OptionalDataPath = None,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write, or - to print it.")
    ],
    density: Annotated[
        bool, typer.Option(help="Draw the density of the rows. With --no-density, each dot is a real row.")
    ] = True,
    trained_on: TrainedOnFlag = None,
    roles: Roles,
    prior: "PriorChoice",
    group: GroupColumn = None,
    by: ByColumn = None,
    against: Against = None,
    labels_path: LabelsPath = None,
    reasons: Annotated[int, typer.Option(metavar="N", min=0, help="How many reasons to show.")] = 3,
    codes_path: ReasonCodesPath = None,
    stability: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the results that bitao stability -o wrote.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")] = None,
    reading: "ReadOptions",
) -> None:
    """Write a report for a reviewer, as one HTML file.

    With DATA, each decision shows the rows that reach it, and rows with labels are scored.

    \b
    Example:
      bitao report loans.json loans.csv -o loans.html
      bitao report loans.json march.csv --held-out --by region -o march.html
    """
    from bitao import load
    from bitao.report.page import report_of
    from bitao.report.scene import Scene

    model = load(model_path)
    rows = rival = None
    scored = trained_on is not None or any((group, by, against, prior, *roles.values()))
    if data is not None:
        read, rival = read_with_rival(
            data, model, reading, against, labelled=scored or "optional", group=group, by=by, **roles
        )
        rows = read.dataset or read.columns
        if read.dataset is None:
            notice(f"There is no column {model.target.name!r}, so the rows are drawn but not scored.")
    elif scored:
        raise BitaoError("--held-out, --trained-on and the options that name a column need DATA.")
    page = report_of(
        Scene(model, rows, density, labels_from(labels_path, model)),
        trained_on=claim_of(trained_on),
        prior=prior,
        against=rival,
        reasons=reasons,
        reason_codes=reason_codes(codes_path, model, reasons) if codes_path else None,
        stability=_read_stability(stability) if stability else None,
        title=title,
    )
    result(page, output)
    if data is not None and not density:
        notice("The report holds real rows. Share it as you would the data.")


def _read_stability(path: Path) -> "Stability":
    from bitao.evaluation.results import Stability

    try:
        stored = json.loads(path.read_bytes())
    except (RecursionError, ValueError) as error:
        raise BitaoError(f"{path} is not the JSON that `bitao stability -o` writes: {error}.") from None
    return Stability.from_dict(stored)
