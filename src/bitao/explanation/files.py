"""The two small tables in which users word a model's columns: reason codes, and labels."""

from collections.abc import Iterator, Sequence

from bitao.columns import TextColumn
from bitao.data.files.formats.header import Names
from bitao.data.files.formats.opening import open_cells, require_rows
from bitao.data.files.options import ReadOptions, Source
from bitao.data.files.typing.spellings import name_key
from bitao.errors import DataError, suggest
from bitao.explanation.reasons import ReasonCode
from bitao.explanation.reasons.codes import pair_names
from bitao.explanation.wording.labels import Label, checked_labels, labelled_columns
from bitao.formatting import shown, shown_list
from bitao.model.ensemble import Ensemble

_CODE_COLUMNS = ("feature", "code", "text", "missing_text", "high_text", "low_text")
_LABEL_COLUMNS = ("feature", "label", "unit")
# Other headings that people give these columns.
_HEADINGS = {
    "feature": ("column", "variable"),
    "label": ("name", "words"),
    "unit": ("units",),
    "high_text": ("text_high", "too_high", "high"),
    "low_text": ("text_low", "too_low", "low"),
}


def read_reason_codes(source: Source, model: Ensemble) -> dict[str, ReasonCode]:
    """Each row gives a feature or a pair its `text`, or its `high_text` and `low_text`, or all three."""
    features, codes = Names(tuple(dict.fromkeys([*model.schema.names, *pair_names(model)])), "the model"), {}
    for place, (feature, *parts) in _rows(source, _CODE_COLUMNS, "Reason codes"):
        if (index := features.find(feature)) is None:
            hint = (
                suggest(feature, features.names) or f" Its features are {shown_list(model.schema.names, 12)}."
            )
            raise DataError(f"{place}: the model has no feature {shown(feature)}.{hint}")
        code = ReasonCode(*parts)
        if not (code.text or code.high_text or code.low_text):
            raise DataError(f"{place} has no text for {shown(feature)}.")
        codes[features.names[index]] = code
    return codes


def read_labels(source: Source, model: Ensemble) -> dict[str, Label]:
    """Each row gives a feature, or the target, a `label` or a `unit` or both."""
    columns, labels = Names(tuple(dict.fromkeys(labelled_columns(model))), "the model"), {}
    for place, (column, *parts) in _rows(source, _LABEL_COLUMNS, "Labels"):
        if not any(parts):
            raise DataError(f"{place} has no label and no unit for {shown(column)}.")
        index = columns.find(column)
        labels[column if index is None else columns.names[index]] = Label(*parts)
    return checked_labels(labels, model)


def _rows(source: Source, wanted: Sequence[str], title: str) -> Iterator[tuple[str, list[str]]]:
    """Where each row stands, and its cells in the order of `wanted`. No feature comes twice."""
    (name, rows), seen = read_rows(source, wanted, title, required=["feature"]), set()
    for number, cells in rows:
        place = f"Row {number} of {name}"
        if name_key(cells[0]) in seen:
            raise DataError(f"{place} words the feature {shown(cells[0])} a second time.")
        seen.add(name_key(cells[0]))
        yield place, cells


def read_rows(
    source: Source, wanted: Sequence[str], title: str, required: Sequence[str], pad_rows: bool = False
) -> tuple[str, list[tuple[int, list[str]]]]:
    """A small table's name, and each row's number with its texts in the order of `wanted`."""
    with open_cells(source, wanted, ReadOptions(skip_footer=0, pad_rows=pad_rows)) as cells:
        names = cells.names
        found = (
            (name, names.find(heading)) for name in wanted for heading in (*_HEADINGS.get(name, ()), name)
        )
        positions = {name: position for name, position in found if position is not None}
        # Other columns may hold the user's notes, but a slip must not lose the wording silently.
        for position, name in enumerate(names.names):
            if position not in positions.values() and (hint := suggest(name, set(wanted) - positions.keys())):
                raise DataError(f"{title} have no column {shown(name)}.{hint}")
        for name in (name for name in required if name not in positions):
            names.require(name, f" ({title.lower()} have the columns {', '.join(wanted)})")
        cells.load(positions.values(), positions.values())
        cells.check_rows()
        require_rows(cells)
        columns, numbers = cells.fetch({name: f"c{position}" for name, position in positions.items()})
    texts = {name: column.to_objects() for name, column in columns.items() if isinstance(column, TextColumn)}
    return names.source, [
        (int(number), [(texts[name][row] or "").strip() if name in texts else "" for name in wanted])
        for row, number in enumerate(numbers)
    ]
