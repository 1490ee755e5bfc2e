"""The options that word a model for people: its reasons, their codes, and the names of its columns."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.explanation.reasons import ReasonCode
    from bitao.explanation.wording.labels import Label
    from bitao.model.ensemble import Ensemble

Reasons = Annotated[
    int,
    typer.Option(
        "--reasons",
        metavar="N",
        min=0,
        show_default=False,
        help="Add up to N reasons: the things that counted most against each row.",
    ),
]
ReasonCodesPath = Annotated[
    Path | None,
    typer.Option(
        "--reason-codes",
        metavar="FILE",
        help="Your own wording for reasons: a table with the columns feature, code and text. It may also "
        "have high_text, low_text and missing_text.",
    ),
]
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


def reason_codes(path: Path | None, model: "Ensemble", count: int) -> "dict[str, ReasonCode] | None":
    """Check that the model can give `count` reasons, and read the user's wording for them."""
    if path is not None and not count:
        raise BitaoError("--reason-codes only sets the wording of reasons. Add --reasons N to get them.")
    if count and model.event_is_guessed:
        first, second = model.target.class_texts
        raise BitaoError(
            f"Reasons say what raised the risk of one class, and this model does not say whether that is "
            f"{first!r} or {second!r}. Train it with --event."
        )
    if path is None:
        return None
    from bitao.explanation.files import read_reason_codes

    return read_reason_codes(path, model)
