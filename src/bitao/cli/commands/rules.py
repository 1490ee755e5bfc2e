"""`bitao rules`."""

import io
from enum import StrEnum
from typing import Annotated, Any

import typer

from bitao.cli.options import (
    ModelPath,
    OutputPath,
    Raw,
)
from bitao.cli.printing.console import notices, print_json, result
from bitao.cli.wording_options import LabelsPath, labels_from


class RulesFormat(StrEnum):
    text = "text"
    tree = "tree"
    card = "card"
    markdown = "markdown"
    points = "points"
    csv = "csv"
    json = "json"


def rules(
    model_path: ModelPath,
    form: Annotated[
        RulesFormat | None,
        typer.Option("--format", help="Default: taken from the suffix of -o, or else text."),
    ] = None,
    labels: LabelsPath = None,
    output: OutputPath = None,
    raw: Raw = False,
) -> None:
    """Print a tree's rules, or a scorecard's points.

    No number in a condition is rounded. The formats text and markdown give a rule for each leaf, tree gives
    an indented tree, and card gives numbered questions for deciding by hand. csv and json are for programs.
    points is a scorecard as CSV, to change in a spreadsheet and read back with `bitao edit --points`.

    \b
    Example:
      bitao rules loans.json --format card --labels labels.csv
    """
    from bitao import load

    by_suffix = {".md": RulesFormat.markdown, ".csv": RulesFormat.csv, ".json": RulesFormat.json}
    form = form or by_suffix.get(output.suffix.lower() if output else "", RulesFormat.text)
    model = load(model_path)
    listing = model.rules(labels=labels_from(labels, model))
    if form == RulesFormat.csv:
        result(_as_csv(listing.to_records(), raw), output)
    elif form == RulesFormat.json:
        print_json(listing.to_dict(), output)
    else:
        result(listing.format(form), output)


def _as_csv(records: list[dict[str, Any]], raw: bool) -> str:
    from bitao.data.files import CsvWriter

    writer = CsvWriter(file := io.BytesIO(), raw=raw)
    writer.write_rows([list(records[0]), *(list(record.values()) for record in records)])
    notices(writer.notices())
    return file.getvalue().decode()
