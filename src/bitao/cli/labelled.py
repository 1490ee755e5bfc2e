"""The options of the commands that take labelled rows for a model, and the reading of those rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bitao.cli.options import StoredTable
from bitao.cli.printing.console import notices, progress
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.databases.dataset import LabelledRows
    from bitao.data.dataset import Dataset
    from bitao.data.files import ReadOptions
    from bitao.data.files.scoring import FileRows
    from bitao.evaluation.rivals import Rival
    from bitao.model.ensemble import Ensemble

GroupColumn = Annotated[
    str | None,
    typer.Option(
        "--group",
        metavar="COLUMN",
        help="Rows with the same value are not independent, such as a patient's visits.",
    ),
]
ByColumn = Annotated[
    str | None,
    typer.Option(
        "--by", metavar="COLUMN", help="Also give results for each value of this column. Dates go by month."
    ),
]
Against = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN_OR_MODEL",
        help="Compare with the model in use: a column that holds its score, or a model file.",
    ),
]
TrainedOnFlag = Annotated[
    bool | None,
    typer.Option(
        "--trained-on/--held-out",
        show_default=False,
        help="Whether the model was trained on these rows. The complete training file is recognised.",
    ),
]


def claim_of(trained_on: bool | None) -> Literal["yes", "no"] | None:
    return None if trained_on is None else "yes" if trained_on else "no"


def read_labelled(
    path: Path, model: "Ensemble", reading: "ReadOptions", all_features: bool, **names: Any
) -> "Dataset":
    """A file's rows for a model. `names` has the column that the user gave for each role, or None."""
    from bitao.data.files import read_for_model

    rows = read_for_model(path, model, reading, labelled=True, all_features=all_features, **names)
    notices(rows.notices)
    assert rows.dataset is not None
    return rows.dataset


@contextmanager
def labelled_rows(
    data: "Path | StoredTable",
    model: "Ensemble",
    reading: "ReadOptions",
    all_features: bool,
    **names: Any,
) -> Iterator["LabelledRows"]:
    """As `read_labelled`; or a table, which is open meanwhile."""
    from bitao.data.databases.dataset import TableDataset

    if isinstance(data, StoredTable):
        with progress("Adding up"), data.opened() as table:
            yield TableDataset.for_model(model, table, **names)
    else:
        yield read_labelled(data, model, reading, all_features, **names)


def read_with_rival(
    path: Path, model: "Ensemble", reading: "ReadOptions", against: str | None, **options: Any
) -> "tuple[FileRows, Rival | None]":
    """A file's rows for a model, and what `--against` gives for each of them."""
    from bitao import load
    from bitao.data.files import read_for_model
    from bitao.evaluation.rivals import OldScore, other_model

    other = load(against) if against and names_a_model(against) else None
    if other and (str(path) == "-" or path.is_fifo()):
        raise BitaoError("To compare two models, DATA is read twice. Save it as a file first.")
    rows = read_for_model(path, model, reading, against=None if other else against, **options)
    notices(rows.notices)
    if against is None:
        return rows, None
    if other is None:
        return rows, OldScore(against, rows.sides["against"])
    theirs = read_for_model(path, other, reading)
    notices(f"For {against}: {text}" for text in theirs.notices if text not in rows.notices)
    return rows, other_model(model, other, theirs.columns, theirs.numbers.searchsorted(rows.numbers), against)


def names_a_model(against: str) -> bool:
    return against.endswith(".json") or os.path.isfile(against)
