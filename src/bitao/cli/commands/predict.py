"""`bitao predict`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bitao.cli.options import (
    DataPath,
    ModelPath,
    OutputPath,
    Raw,
    reads_tables,
)
from bitao.cli.printing.console import is_file, notices, progress
from bitao.cli.wording_options import LabelsPath, ReasonCodesPath, Reasons, labels_from, reason_codes
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import CsvWriter, ReadOptions
    from bitao.data.files.writing import ParquetWriter


class TableFormat(StrEnum):
    csv = "csv"
    parquet = "parquet"


@reads_tables
def predict(
    model_path: ModelPath,
    data: DataPath,
    output: OutputPath = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Copy this column to the output. Repeat it, or give '*' for all."
        ),
    ] = None,
    rule: Annotated[bool, typer.Option("--rule", help="Add the rule that each row met.")] = False,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Add a scorecard's points for each characteristic.")
    ] = False,
    reasons: Reasons = 0,
    codes_path: ReasonCodesPath = None,
    labels_path: LabelsPath = None,
    form: Annotated[
        TableFormat | None, typer.Option("--format", help="By default CSV, or Parquet for -o NAME.parquet.")
    ] = None,
    raw: Raw = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Predict each row of a file.

    Writes each row's leaf or points, its prediction and its probabilities. Rows keep their order, and a file
    of any size is handled in constant memory.

    \b
    Example:
      bitao predict loans.json loans.csv --keep id --reasons 2 -o scored.csv
    """
    from bitao import load
    from bitao.data.files import stream_for_model
    from bitao.explanation.outputs import Outputs

    model = load(model_path)
    codes, labels = reason_codes(codes_path, model, reasons), labels_from(labels_path, model)
    outputs = Outputs(model, rule, reasons, codes, labels, contributions)
    varied = {*outputs.reason_names, *outputs.contribution_names}
    alike = [name for name in outputs.names if name not in varied]
    output = output if is_file(output) else None
    is_parquet = _is_parquet(output, form)
    with stream_for_model(data, model, reading, keep=keep or (), typed=is_parquet) as stream:
        for name in stream.kept_names:
            if name.casefold() in map(str.casefold, outputs.names):
                raise BitaoError(f"Cannot keep the column {name!r}: the output has one of that name.")
        with (
            _table_writer(output, is_parquet, raw) as writer,
            progress("Scoring", output is not None) as show,
        ):
            for rows in stream:
                writer.write(rows.kept | outputs.of(model.encode(rows.columns)), alike)
                if len(rows.numbers):
                    show(f"Scoring: row {rows.numbers[-1]:,}")
        notices(stream.notices)
    if outputs.reason_table:
        notices([f"The reasons are those for {outputs.reason_table.purpose}."])


def _is_parquet(output: Path | None, form: TableFormat | None) -> bool:
    suffix = "" if output is None else output.suffix.lower()
    if form is None and suffix in (".xlsx", ".xls", ".ods", ".json"):
        raise BitaoError(f"Predictions are written as CSV or Parquet, not {suffix}. Name the file .csv.")
    if form == TableFormat.parquet and output is None:
        raise BitaoError("Parquet goes to a file: name one with -o.")
    return form == TableFormat.parquet or (form is None and suffix in (".parquet", ".pq"))


@contextmanager
def _table_writer(output: Path | None, is_parquet: bool, raw: bool) -> "Iterator[CsvWriter | ParquetWriter]":
    import gzip

    from bitao.atomic import replacing
    from bitao.data.files.writing import CsvWriter, ParquetWriter

    if is_parquet and output is not None:
        with replacing(output) as file, closing(ParquetWriter(file)) as parquet:
            yield parquet
        return
    if output is None:
        yield (writer := CsvWriter(sys.stdout.buffer, raw=raw))
    else:
        delimiter = "\t" if ".tsv" in map(str.lower, output.suffixes) else ","
        with (
            replacing(output) as file,
            gzip.GzipFile("", "wb", 6, file, mtime=0) if output.suffix.lower() == ".gz" else file as sink,
        ):
            yield (writer := CsvWriter(sink, raw=raw, delimiter=delimiter))
    notices(writer.notices())
