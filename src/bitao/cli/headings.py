"""The headings under which `--help` lists a command's flags."""

from enum import StrEnum
from typing import Any

import typer
from typer.core import TyperCommand


class Heading(StrEnum):
    """In the order of the help page."""

    GENERAL = "Options"
    OUTCOME = "What to predict"
    CLASSES = "Classes and cut-offs"
    COLUMNS = "Columns"
    SIZE = "Size of a tree"
    SCORECARD = "Scorecards"
    CONSTRAINTS = "Constraints"
    VALIDATION = "Validation"
    FITTING = "Fitting"
    AS_IN_TRAINING = "If these rows differ from the training rows"
    READING = "Reading the data"
    PAPER = "To reproduce the paper"

    def option(self, metavar: str | None, text: str, *flags: str, **more: Any) -> Any:
        """A flag that is listed under this heading. A switch or a choice needs no `metavar`."""
        return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=self.value, **more)


class HeadedCommand(TyperCommand):
    """Typer groups flags only in its rich help, which is slow to load and takes brackets for markup."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Arguments", *Heading)}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else Heading.GENERAL
            if record := parameter.get_help_record(ctx):
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
