"""`bitao monitor`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bitao.cli.labelled import ByColumn
from bitao.cli.options import ModelPath, OutputPath, StoredTable, reads_tables, takes_data
from bitao.cli.printing.console import is_file, notice, notices, print_json, progress, result
from bitao.cli.roles import Roles, takes_sizes

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions

MonitorFormat = StrEnum("MonitorFormat", ["text", "json", "html"])
_SUFFIXES = {".json": MonitorFormat.json, ".html": MonitorFormat.html, ".htm": MonitorFormat.html}


@reads_tables
@takes_sizes
@takes_data
def monitor(
    model_path: ModelPath,
    *,
    by: ByColumn = None,
    output: OutputPath = None,
    form: Annotated[
        MonitorFormat | None,
        typer.Option("--format", help="Default: taken from the suffix of -o, or else text."),
    ] = None,
    threshold: Annotated[
        float,
        typer.Option(metavar="PSI", min=0, help="The least population stability index that counts as drift."),
    ] = 0.1,
    fail_on_drift: Annotated[
        bool, typer.Option("--fail-on-drift", help="End with status 1 if drift is found.")
    ] = False,
    roles: Roles,
    data: "Path | StoredTable",
    reading: "ReadOptions",
) -> None:
    """Look for drift in new rows, which need no labels.

    Compares the share of rows in each leaf, and each feature's values, missing values and new levels.
    A shift counts as drift if it is both beyond chance and large enough to matter.

    \b
    Example:
      bitao monitor loans.json applications.csv --by month -o trends.html
      bitao monitor loans.json --database postgresql://localhost/risk --table applications --fail-on-drift
    """
    from bitao import load
    from bitao.evaluation import monitoring
    from bitao.explanation.wording.monitoring import verdict

    model = load(model_path)
    if isinstance(data, StoredTable):
        with progress("Counting"), data.opened() as table:
            found = monitoring.monitor_table(model, table, by=by, threshold=threshold, **roles)
    else:
        from bitao.data.files import read_for_model
        from bitao.data.roles import SIZE_ROLES

        with progress("Reading"):
            rows = read_for_model(data, model, reading, roles=SIZE_ROLES, by=by, **roles)
        notices(rows.notices)
        found = monitoring.monitor_columns(
            model, rows.columns, by, rows.by, threshold, rows.sides.get("weight")
        )
    form = form or _SUFFIXES.get(output.suffix.lower() if output else "", MonitorFormat.text)
    if form == MonitorFormat.json:
        print_json(found.to_dict(), output)
    elif form == MonitorFormat.html:
        from bitao.report import monitor_page

        result(monitor_page(found), output)
    else:
        from bitao.cli.printing.monitoring import monitoring_text

        result(monitoring_text(found), output)
    if is_file(output):
        notice(f"Wrote {output}. {verdict(found)}")
    if found.drifted and fail_on_drift:
        raise typer.Exit(1)
