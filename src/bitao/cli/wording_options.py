"""The option that gives columns their names in words, for every command whose output people read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bitao.explanation.wording.labels import Label
    from bitao.model.ensemble import Ensemble

LabelsPath = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="Readable names for columns: a table with the columns feature, label and unit.",
    ),
]


def labels_from(path: Path | None, model: "Ensemble") -> "dict[str, Label] | None":
    if path is None:
        return None
    from bitao.explanation.files import read_labels

    return read_labels(path, model)
