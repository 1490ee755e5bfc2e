"""A request's rows, typed by the model's own schema and walked to their predictions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bitao.columns import TextColumn
from bitao.errors import DataError, suggest
from bitao.explanation.outputs import Outputs
from bitao.explanation.results import Row
from bitao.formatting import shown
from bitao.model.levels import TRUTH_VALUES, fold
from bitao.model.schema import UNSEEN, Feature, as_level
from bitao.model.statistics import blank_rows_notices, new_missing_notices
from bitao.runtime.service.served import Served
from bitao.runtime.service.settings import MAX_QUOTED_CHARACTERS

_MAY_BE_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*").fullmatch


class Batch:
    """Some records' places in the model's `predictions`, with what was odd about them.

    Records are objects keyed by column, or lists in the order of the model's features. They are read in
    plain Python, value by value: for one row that is far quicker than making columns, and for many it costs
    about as much as their JSON did. No encoded row is kept, so memory does not follow the model's width.
    """

    def __init__(self, served: Served, records: Iterable[Any], outputs: Outputs | None = None) -> None:
        reasons, with_points = (outputs.reason_table, outputs.contributions) if outputs else (None, False)
        self._served, self._records = served, records
        self.indices: list[int] = []
        self.reasons: list[list[str]] = []
        self.contributions: list[list[int]] = []
        # Rows by feature.
        self.missing: dict[int, int] = {}
        self.unseen: dict[int, int] = {}
        self._strange: dict[int, Counter[str]] = defaultdict(Counter)
        self._doubts: dict[int, str] = {}
        self._n_blank = 0
        for number, record in enumerate(records, 1):
            encoded, unseen = self._read(record, number)
            self.indices.append(served.model.prediction_index_of(encoded))
            if reasons:
                self.reasons.append(reasons.for_row(encoded, served.model.leaves_of(encoded)))
            if with_points:
                self.contributions.append(served.contributions(encoded))
            if missing := [index for index, code in encoded.items() if code != code]:
                self._n_blank += len(missing) == len(encoded)
                for index in missing:
                    self.missing[index] = self.missing.get(index, 0) + 1
            for index in unseen:
                self.unseen[index] = self.unseen.get(index, 0) + 1
        self.notices = self._notices() if self.missing or self._strange or self._doubts else []

    def rows(self) -> Iterator[Row]:
        """The rows once more, for explaining and for the log."""
        return (Row(*self._read(record, number)) for number, record in enumerate(self._records, 1))

    def _read(self, record: Any, number: int) -> tuple[dict[int, float], dict[int, str]]:
        """A record's used features, encoded; and the text of its unseen levels."""
        schema, is_named = self._served.model.schema, type(record) is dict
        if not is_named and not isinstance(record, list | tuple):
            raise DataError(
                f"Row {number} must be an object of columns and their values, or a list of values."
            )
        if not is_named and len(record) != len(schema):
            raise DataError(
                f"Row {number} has {len(record)} values, but the model has {len(schema)} features."
            )
        encoded, unseen = {}, {}
        try:
            for index, feature in self._served.features:
                value = record[feature.name if is_named else index]
                code = feature.encode_value(value)
                if feature.levels is None:
                    if type(value) in (str, bool) and code == code:
                        self._doubt(index, feature, value, code)
                elif code == UNSEEN:
                    # As the file reader does, so that JSON and CSV get the same leaf.
                    self._strange[index][text := as_level(value) or ""] += 1
                    if (code := feature.encode_value(feature.normalise(text))) == UNSEEN:
                        unseen[index] = text[:MAX_QUOTED_CHARACTERS]
                encoded[index] = code
        except KeyError:
            others = [name for name in list(record)[:1000] if name not in schema.names]
            raise DataError(
                f"The model needs the column {feature.name!r}, which is absent from row {number}."
                + (suggest(feature.name, others) or " Send null for a missing value.")
            ) from None
        except DataError as error:
            raise DataError(f"Column {feature.name!r}, row {number}: {error}.") from None
        return encoded, unseen

    def _doubt(self, index: int, feature: Feature, value: str | bool, number: float) -> None:
        """Note a number that was read in a way that its sender may not have meant."""
        seen, text = self._served.model.statistics.columns[index], str(value)
        if fold(text) in TRUTH_VALUES and not seen.is_flag:
            doubt = "though it held quantities in training, not yes and no"
        elif not _MAY_BE_THOUSANDS(text):
            return
        elif seen.whole:
            doubt = "with a decimal point, though it held whole numbers in training"
        elif 30 * abs(number) < seen.largest:  # Then a thousand times as much is nearer to the largest.
            doubt = "with a decimal point, though the point could mark thousands"
        else:
            return
        self._doubts.setdefault(
            index, f"Column {shown(feature.name)}: read {shown(text)} as {number:g}, {doubt}."
        )

    def _notices(self) -> list[str]:
        model = self._served.model
        notices = [*blank_rows_notices(self._n_blank), *self._doubts.values()]
        notices += new_missing_notices(model.schema, model.statistics, self.missing)
        for index, rows in self._strange.items():
            normaliser = model.schema[index].normaliser()
            normaliser.normalise(TextColumn(np.repeat(np.arange(len(rows)), list(rows.values())), list(rows)))
            notices += normaliser.notices()
        return notices
