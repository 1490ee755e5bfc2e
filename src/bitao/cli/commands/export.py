"""`bitao export` and `bitao verify`."""

import csv
import json
import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitao.atomic import write_whole
from bitao.cli.options import (
    Format,
    ModelPath,
    OptionalDataPath,
    OutputPath,
    ReasonCodesPath,
    Reasons,
    reads_tables,
    reason_codes,
    refuse_overwriting,
)
from bitao.cli.printing.console import notice, notices, progress, result
from bitao.cli.wording_options import LabelsPath, labels_from
from bitao.compiler.targets import TARGETS, TRIALS, Target
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions
    from bitao.model.ensemble import Ensemble


To = StrEnum("To", list(TARGETS))  # type: ignore[misc]
# The flags that are not an emitter's argument of the same name.
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "expression": {"form": "expression"},
    "ignore_limits": {"check_limits": False},
    "header": {},
}


class Inputs(StrEnum):
    all = "all"
    used = "used"


def _kept(entries: list[str]) -> list[str]:
    """`a,b` as two names, as `predict` takes it. No table is at hand, so a name with a comma needs quotes."""
    return [
        name
        for entry in entries
        for name in (next(csv.reader([entry], skipinitialspace=True)) if "," in entry else [entry])
    ]


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def export(
    model_path: ModelPath,
    to: Annotated[
        To | None, typer.Option(case_sensitive=False, help="The target, if FILE's suffix does not say.")
    ] = None,
    output: OutputPath = None,
    rule: Annotated[bool, typer.Option("--rule", help="Add a tree's rule. C always has it.")] = False,
    reasons: Reasons = 0,
    codes_path: ReasonCodesPath = None,
    labels_path: LabelsPath = None,
    packed: Annotated[bool, typer.Option("--packed", help="ONNX: one matrix, not named columns.")] = False,
    inputs: Annotated[Inputs | None, typer.Option(help="ONNX: all features, or the used ones.")] = None,
    prefix: Annotated[str | None, _text("NAME", "C: what every name starts with. [default: model]")] = None,
    header: Annotated[Path | None, _text("FILE", "C: also write a header.")] = None,
    dialect: Annotated[
        str | None,
        _text(
            "NAME",
            "SQL: duckdb (the default), sqlite, postgresql, mysql, mariadb, clickhouse or spark; "
            "or, never run on a server: sqlserver, bigquery, snowflake, oracle or trino.",
        ),
    ] = None,
    table: Annotated[
        str | None,
        _text("NAME", "SQL: the table, or SCHEMA.TABLE. dbt: a model, or SOURCE.TABLE. [default: data]"),
    ] = None,
    keep: Annotated[list[str] | None, _text("COLUMN", "SQL: pass a column through. Repeatable.")] = None,
    view: Annotated[str | None, _text("NAME", "SQL: create a view of this name.")] = None,
    expression: Annotated[
        bool, typer.Option("--expression", help="SQL: only the leaf or the points.")
    ] = False,
    ignore_limits: Annotated[
        bool, typer.Option("--ignore-limits", help="SQL: your server takes more than the engine's defaults.")
    ] = False,
    exact_names: Annotated[
        bool,
        typer.Option(
            "--exact-names", help="Snowflake, Oracle: names are stored in lower case, as pandas loads them."
        ),
    ] = False,
) -> None:
    """Write a model as ONNX, C, SQL or a dbt model.

    \b
    Example:
      bitao export loans.json --to onnx -o loans.onnx
      bitao export loans.json --to c -o loans.c --header loans.h --prefix loans
      bitao export loans.json --to sql --dialect postgresql --table risk.loans --keep id
      bitao export loans.json --to dbt --table loans --keep id -o models/
    """
    from bitao import compiler, load

    target = TARGETS[to] if to else _target_of(output)
    options = _own_options(
        target,
        packed=packed,
        inputs=inputs and inputs.value,
        prefix=prefix,
        header=header,
        dialect=dialect,
        table=table,
        keep=_kept(keep or []) or None,
        view=view,
        expression=expression,
        ignore_limits=ignore_limits,
        exact_names=exact_names,
    )
    if header and output and header.resolve() == output.resolve():
        raise BitaoError("The header needs a file of its own.")
    inputs_read = model_path, codes_path, labels_path
    for written in (output, header) if target.suffix else ():
        refuse_overwriting(written, *inputs_read)
    model = load(model_path)
    options |= {"reasons": reasons, "reason_codes": reason_codes(codes_path, model, reasons)}
    options |= {"labels": labels_from(labels_path, model)} | (
        {"rule": rule} if "rule" in target.options else {}
    )
    if target.suffix is None:
        _write_files(partial(target.emit, model, **options), output, inputs_read)
    else:
        content = target.emit(model, **options)
        if header:
            write_whole(header, compiler.to_c_header(model, **options))
        _write(content, output)
    _warn_if_not_run(dialect)


def _write(content: bytes, output: Path | None) -> None:
    if output is not None and str(output) != "-":
        write_whole(output, content)
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
    elif b"\0" in content:
        raise BitaoError("This export is not text: name a file with -o FILE.")
    else:
        result(content.decode())


def _write_files(
    emit: Callable[..., dict[str, str]], output: Path | None, read: Sequence[Path | None]
) -> None:
    """Into a folder, or beside the first of them if that is named."""
    if output is None or str(output) == "-":
        result(next(iter(emit().values())))
        notice("This is the model's SQL alone. -o FOLDER writes it there, with its schema file.")
        return
    folder, files = (output.parent, emit(name=output.stem)) if output.suffix == ".sql" else (output, emit())
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BitaoError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    for name in files:
        refuse_overwriting(folder / name, *read)
    for name, text in files.items():
        write_whole(folder / name, text)
    notice(f"Wrote {' and '.join(str(folder / name) for name in files)}.")


def _target_of(output: Path | None) -> Target:
    for target in TARGETS.values():
        if output and output.suffix.lower() == target.suffix:
            return target
    raise BitaoError(f"Say what to export with {' or '.join(f'--to {name}' for name in TARGETS)}.")


def _own_options(target: Target, **flags: Any) -> dict[str, Any]:
    """The flags that were given, as the emitter's arguments."""
    given = {name: value for name, value in flags.items() if value not in (None, False)}
    for name in (name for name in given if name not in target.options):
        owners = " or ".join(other.name for other in TARGETS.values() if name in other.options)
        raise BitaoError(f"--{name.replace('_', '-')} is for --to {owners}, not {target.name}.")
    return {k: v for name, value in given.items() for k, v in _ARGUMENTS.get(name, {name: value}).items()}


def _warn_if_not_run(given: str | None) -> None:
    from bitao.compiler.sql.dialects import DIALECTS, dialect_name

    if given and not (dialect := DIALECTS[dialect_name(given)]).is_run:
        notice(
            f"The {dialect.title} dialect follows its manual and has never been run on a server. "
            "Compare its answers with those of `bitao predict`."
        )


@reads_tables
def verify(
    model_path: ModelPath,
    data: OptionalDataPath = None,
    target: Annotated[
        list[str] | None,
        _text("NAME", f"Run only this: {', '.join(TRIALS)}. Repeatable."),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="BITAO_DATABASE_URL",
            help="Also run on your server, as in postgresql://user@host/database. Nothing is left behind.",
        ),
    ] = None,
    file: Annotated[
        list[Path] | None, _text("FILE", "Check this exported file instead of fresh exports. Repeatable.")
    ] = None,
    reasons: Reasons = 0,
    codes_path: ReasonCodesPath = None,
    labels_path: LabelsPath = None,
    format: Annotated[Format, typer.Option(help="json gives a record to file.")] = Format.text,
    output: OutputPath = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Run each export for real, and prove that it gives the model's answers.

    The rows reach every leaf, lie on both sides of every line and take every route for gaps and levels.
    DATA adds your own. Monotone constraints are checked exactly. Any difference ends in status 1.

    \b
    Example:
      bitao verify loans.json loans.csv
      bitao verify loans.json --file loans.sql --database postgresql://analyst@db/risk
    """
    from bitao import compiler, load

    refuse_overwriting(output, model_path, data, codes_path, labels_path, *(file or ()))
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
    as_json = format == Format.json
    result(json.dumps(found.to_dict(), indent=2, ensure_ascii=False) if as_json else str(found), output)
    if not found.passed:
        raise typer.Exit(1)


def _read_rows(data: Path, model: "Ensemble", reading: "ReadOptions") -> dict[str, Any]:
    """The rows as `bitao predict` reads them, and as they stand in the file."""
    from bitao.data.files import read_for_model

    source = sys.stdin.buffer.read() if str(data) == "-" else data
    mended = read_for_model(source, model, reading)
    notices(mended.notices)
    raw = read_for_model(source, model, reading, raw=True)
    return {"X": mended.columns, "raw": raw.columns, "row_numbers": mended.numbers}


COMMANDS = [export, verify]
