"""`bitao export` and `bitao verify`."""

import sys
from enum import StrEnum
from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitao.atomic import write_all
from bitao.cli.options import (
    Format,
    ModelPath,
    OptionalDataPath,
    OutputPath,
    option_group,
    reads_tables,
)
from bitao.cli.overwriting import FolderCommand, refuse_overwriting
from bitao.cli.printing.console import is_file, notices, print_json, progress, result
from bitao.cli.wording_options import LabelsPath, ReasonCodesPath, Reasons, labels_from, reason_codes
from bitao.compiler.target import ExportTarget, Flag
from bitao.compiler.targets import FLAGS, TARGETS, TRIALS
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions
    from bitao.model.ensemble import Ensemble


To = StrEnum("To", list(TARGETS))  # type: ignore[misc]


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def _typed_flags(**typed: Any) -> dict[Flag, Any]:
    return {FLAGS[name]: value for name, value in typed.items() if value not in (None, False, [])}


def _parameter(flag: Flag) -> Parameter:
    option = typer.Option(flag.name, metavar=flag.metavar, help=flag.help, show_default=False)
    annotation = Annotated[flag.type | None, option]  # type: ignore[name-defined]
    return Parameter(flag.identifier, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_typed_flags.__signature__ = Signature([*map(_parameter, FLAGS.values())])  # type: ignore[attr-defined]


@option_group("flags", _typed_flags)
def export(
    context: typer.Context,
    model_path: ModelPath,
    to: Annotated[
        To | None,
        typer.Option(case_sensitive=False, help="The format. Default: taken from the suffix of -o."),
    ] = None,
    output: OutputPath = None,
    rule: Annotated[
        bool, typer.Option("--rule", help="Also output the rule that each row met. C always has it.")
    ] = False,
    contributions: Annotated[
        bool,
        typer.Option("--contributions", help="Also output a scorecard's points for each characteristic."),
    ] = False,
    reasons: Reasons = 0,
    codes_path: ReasonCodesPath = None,
    labels_path: LabelsPath = None,
    *,
    flags: dict[Flag, Any],
) -> None:
    """Write a model as ONNX, C, SQL, a dbt model or PMML.

    \b
    Example:
      bitao export loans.json --to onnx -o loans.onnx
      bitao export loans.json --to c -o loans.c --header loans.h --prefix loans
      bitao export loans.json --to c -o loans.c --integer --scale rate=100 --no-text
      bitao export loans.json --to sql --dialect postgresql --table risk.loans --keep id
      bitao export loans.json --to dbt --table loans --keep id -o models/
    """
    from bitao import load

    target = TARGETS[to] if to else _target_of(output)
    options = _arguments(target, flags)
    model = load(model_path)
    exported = target.export(
        model,
        output if is_file(output) else None,
        rule=rule,
        contributions=contributions,
        reasons=reasons,
        reason_codes=reason_codes(codes_path, model, reasons),
        labels=labels_from(labels_path, model),
        **options,
    )
    files = dict(exported.companions)
    if exported.path:
        files[exported.path] = exported.content
    for path in files:  # A target may name files of its own.
        refuse_overwriting(context, path)
    write_all(files, make_folders=target.makes_folders)
    if not exported.path:
        _print(exported.content)
    notices(exported.notices)


export.cls = FolderCommand  # type: ignore[attr-defined]


def _print(content: bytes) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
    elif b"\0" in content:
        raise BitaoError("This export is not text: name a file with -o FILE.")
    else:
        result(content.decode())


def _target_of(output: Path | None) -> ExportTarget:
    for target in TARGETS.values():
        if output and output.suffix.lower() == target.suffix:
            return target
    raise BitaoError(f"Say what to export with {' or '.join(f'--to {name}' for name in TARGETS)}.")


def _arguments(target: ExportTarget, flags: dict[Flag, Any]) -> dict[str, Any]:
    """The flags that were typed, as the emitter's arguments."""
    for flag in flags:
        if flag not in target.flags:
            owners = " or ".join(other.name for other in TARGETS.values() if flag in other.flags)
            raise BitaoError(f"{flag.name} is for --to {owners}, not {target.name}.")
    return {flag.argument: flag.parse(value) for flag, value in flags.items()}


@reads_tables
def verify(
    model_path: ModelPath,
    data: OptionalDataPath = None,
    target: Annotated[
        list[str] | None,
        _text("NAME", f"Run only this target: {', '.join(TRIALS)}. Repeatable."),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="BITAO_DATABASE_URL",
            help="Also run the SQL on your server, such as postgresql://user@host/database.",
        ),
    ] = None,
    file: Annotated[
        list[Path] | None, _text("FILE", "Check this exported file instead of fresh exports. Repeatable.")
    ] = None,
    reasons: Reasons = 0,
    codes_path: ReasonCodesPath = None,
    labels_path: LabelsPath = None,
    format: Annotated[
        Format, typer.Option(help="json gives a record to keep with an approval.")
    ] = Format.text,
    output: OutputPath = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Check that each export predicts exactly what the model does.

    It makes rows that reach every leaf, lie on both sides of every threshold, and have every kind of missing
    value and level. DATA adds your own rows. It also proves monotone constraints. If anything differs, the
    exit status is 1.

    \b
    Example:
      bitao verify loans.json loans.csv
      bitao verify loans.json --file loans.sql --database postgresql://analyst@db/risk
    """
    from bitao import compiler, load

    model = load(model_path)
    # A file says for itself how many reasons it gives.
    codes = reason_codes(codes_path, model, reasons or int(bool(file and codes_path)))
    rows = {} if data is None else _read_rows(data, model, reading)
    with progress("Verifying") as update:
        found = compiler.verify(
            model,
            **rows,
            targets=target,
            database=database,
            files=file or (),
            reasons=reasons,
            reason_codes=codes,
            labels=labels_from(labels_path, model),
            progress=update,
        )
    if format == Format.json:
        print_json(found.to_dict(), output)
    else:
        result(str(found), output)
    if not found.passed:
        raise typer.Exit(1)


def _read_rows(data: Path, model: "Ensemble", reading: "ReadOptions") -> dict[str, Any]:
    """The rows as `bitao predict` reads them, and as they stand in the file."""
    from bitao.data.files import read_for_model

    source = sys.stdin.buffer.read() if str(data) == "-" else data
    read = read_for_model(source, model, reading)
    notices(read.notices)
    raw = read_for_model(source, model, reading, raw=True)
    return {"X": read.columns, "raw": raw.columns, "row_numbers": read.numbers}
