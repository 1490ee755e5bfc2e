"""`bitao explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bitao.cli.options import (
    DataPath,
    Format,
    ModelPath,
    reads_tables,
)
from bitao.cli.printing.console import notices, print_json, result
from bitao.cli.wording_options import LabelsPath, ReasonCodesPath, Reasons, labels_from, reason_codes
from bitao.errors import BitaoError, DataError

if TYPE_CHECKING:
    from collections.abc import Iterable

    import numpy as np
    from numpy.typing import NDArray

    from bitao.data.files import FileRows, ReadOptions


@reads_tables
def explain(
    model_path: ModelPath,
    data: DataPath,
    *,
    row: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The number of the row to explain, counting data rows from 1."),
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN=VALUE", help="Explain the one row that has this value, such as id=L10007."
        ),
    ] = None,
    counterfactuals: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Suggest up to N changes that would give another prediction."),
    ] = 3,
    fixed: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that cannot change. Repeatable.")
    ] = None,
    only_up: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that can only rise. Repeatable.")
    ] = None,
    only_down: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that can only fall. Repeatable.")
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=LOW..HIGH", help="Keep a changed value in this range. Repeatable."),
    ] = None,
    wanted: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that the changes should lead to.")
    ] = None,
    at_least: Annotated[
        float | None,
        typer.Option(metavar="X", help="The lowest value or probability that changes may lead to."),
    ] = None,
    at_most: Annotated[
        float | None,
        typer.Option(metavar="X", help="The highest value or probability that changes may lead to."),
    ] = None,
    reasons: Reasons = 0,
    codes: ReasonCodesPath = None,
    labels: LabelsPath = None,
    form: Annotated[Format, typer.Option("--format", help="Text, or the service's JSON.")] = Format.text,
    reading: "ReadOptions",
) -> None:
    """Explain one row's prediction, and show what would change it.

    \b
    Example:
      bitao explain loans.json loans.csv --row 7 --fixed age --reasons 2
      bitao explain loans.json loans.csv --where id=L10007 --only-up seniority --within amount=5000..
    """
    from bitao.data.files import read_for_model
    from bitao.data.files.formats.header import Names
    from bitao.faces import load
    from bitao.runtime.counterfactuals.goal import read_ranges

    model = load(model_path)
    wording = reason_codes(codes, model, reasons)
    column, _, value = (where or "").partition("=")
    if where is not None and (row is not None or not column or not value):
        raise BitaoError("Choose the row either with --row N, or with --where COLUMN=VALUE, as in id=L10007.")
    features = Names(tuple(model.feature_names), "the model")

    def named(names: "Iterable[str]", flag: str) -> list[str]:
        return [features.names[features.require(name, f" for {flag}")] for name in names]

    ranges = read_ranges(within or (), model.schema)
    rows = read_for_model(data, model, reading, keep=[column] if where else ())
    explanation = model.explain(
        rows.columns.take(_row_holding(rows, value) if where else _row_numbered(rows, row)),
        counterfactuals=counterfactuals,
        fixed=named(features.split(fixed or ()), "--fixed"),
        only_up=named(features.split(only_up or ()), "--only-up"),
        only_down=named(features.split(only_down or ()), "--only-down"),
        within=dict(zip(named(ranges, "--within"), ranges.values(), strict=True)),
        wanted=wanted,
        at_least=at_least,
        at_most=at_most,
        reasons=reasons,
        reason_codes=wording,
        labels=labels_from(labels, model),
    )
    notices(rows.notices)
    if form == Format.json:
        print_json(explanation.to_dict())
    else:
        result(str(explanation))


def _row_numbered(rows: "FileRows", row: int | None) -> "NDArray[np.bool_]":
    if row is None and len(rows.numbers) > 1:
        raise DataError(
            f"The table has {len(rows.numbers):,} rows: choose one with --row N or --where COLUMN=VALUE."
        )
    chosen = rows.numbers == (row or rows.numbers[0])
    if not chosen.any():
        last = int(rows.numbers[-1])
        why = "it is blank, or was left out" if row and row < last else f"the last data row is {last:,}"
        raise DataError(f"There is no row {row:,} to explain: {why}.")
    return chosen


def _row_holding(rows: "FileRows", value: str) -> "NDArray[np.bool_]":
    """The one row whose kept column has this text, outer spaces aside."""
    import numpy as np

    if len(rows.kept) != 1:
        raise BitaoError("--where takes one column.")
    [(name, column)] = rows.kept.items()
    codes = [code for code, text in enumerate(column.values) if text.strip() == value.strip()]
    chosen = np.isin(column.codes, codes)
    numbers = rows.numbers[chosen]
    if not len(numbers):
        raise DataError(f"No row has {value!r} in the column {name!r}.")
    if len(numbers) > 1:
        raise DataError(
            f"{len(numbers):,} rows have {value!r} in the column {name!r}, starting with rows "
            f"{numbers[0]:,} and {numbers[1]:,}. Choose one with --row N."
        )
    return chosen
