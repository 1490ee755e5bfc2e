"""`bitao rules`."""

from enum import StrEnum
from typing import Annotated

import typer

from bitao.cli.options import (
    ModelPath,
    OutputPath,
    Raw,
    refuse_overwriting,
)
from bitao.cli.printing.console import notices, result
from bitao.cli.wording_options import LabelsPath, labels_from


class RulesFormat(StrEnum):
    text = "text"
    tree = "tree"
    card = "card"
    markdown = "markdown"
    csv = "csv"
    json = "json"


def rules(
    model_path: ModelPath,
    form: Annotated[
        RulesFormat | None, typer.Option("--format", help="By default text, or what the name after -o says.")
    ] = None,
    labels: LabelsPath = None,
    output: OutputPath = None,
    raw: Raw = False,
) -> None:
    """Print the model: a rule for each leaf, the tree, a card to decide by, or a scorecard's points.

    The printed rule is the model: no number in it is rounded. csv and json are for programs.

    \b
    Example:
      bitao rules loans.json --format card --labels labels.csv
    """
    from bitao import load
    from bitao.cli.printing import rulebook

    refuse_overwriting(output, model_path, labels)
    by_suffix = {".md": RulesFormat.markdown, ".csv": RulesFormat.csv, ".json": RulesFormat.json}
    form = form or by_suffix.get(output.suffix.lower() if output else "", RulesFormat.text)
    model = load(model_path)
    listing = model.rules(labels=labels_from(labels, model))
    if form == RulesFormat.csv:
        text, said = rulebook.as_csv(listing, raw)
        notices(said)
    elif form == RulesFormat.json:
        text = rulebook.as_json(listing)
    else:
        text = rulebook.as_markdown(listing) if form == RulesFormat.markdown else listing.format(form)
    result(text, output)


COMMANDS = [rules]
