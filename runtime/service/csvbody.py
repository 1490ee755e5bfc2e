"""Requests whose body is CSV. They are read and answered as `bitao predict` reads and answers a file."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import msgspec
import numpy as np
from flask import Response
from werkzeug.exceptions import UnsupportedMediaType

from bitao.columns import Columns, TextColumn
from bitao.data.files import CsvWriter, ReadOptions, stream_for_model
from bitao.data.files.scoring import RowStream
from bitao.errors import DataError
from bitao.model.schema import UNSEEN
from bitao.runtime.service.batch import Batch
from bitao.runtime.service.bodies import GZIP_MAGIC, require_at_most
from bitao.runtime.service.call import Call
from bitao.runtime.service.parameters import CsvReading, CsvWriting, GivenOptions, PredictOptions, spelled
from bitao.runtime.service.settings import MAX_SPARE_CSV_COLUMNS

# These unpack inside the reader, where the limit on bytes could not be held.
_PACKED = (GZIP_MAGIC, b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Proxies refuse a reply whose headers pass 4 KiB.
_NOTICE_BYTES = 2500
# Predictions take many times their text in memory until they are written, so this much is made at a time.
_PART_BYTES = 2**21
_FREE_CELLS, _CELLS_A_BYTE = 500_000, 2


def _read_options(call: Call, reading: CsvReading) -> ReadOptions:
    options = msgspec.structs.asdict(reading)
    # Clients say UTF-8 of anything, so the reader judges that.
    charset = call.request.mimetype_params.get("charset", "utf-8")
    if reading.encoding is None and charset.lower() not in ("utf-8", "utf8"):
        options["encoding"] = charset
    return ReadOptions(skip_rows=options.pop("skip_row"), **options)


def _opened(
    call: Call, body: bytes, reading: CsvReading, keep: Sequence[str] = ()
) -> AbstractContextManager[RowStream]:
    if body.startswith(_PACKED):
        raise UnsupportedMediaType(
            "The body must be JSON or CSV. `bitao predict` reads workbooks and Parquet."
        )
    if b"\n" not in body and b"\r" not in body:
        raise DataError(
            "The body is not JSON, and as CSV it has one line. With curl, use --data-binary, not -d."
        )
    model = call.served.model

    def admit(n_lines: int, n_columns: int) -> None:
        advice = "Leave out those that the model does not use."
        require_at_most(n_columns, len(model.schema) + MAX_SPARE_CSV_COLUMNS, "columns", advice)
        # A cell that a short row lacks costs as much as one that it has, and takes no byte to send.
        most_cells = _FREE_CELLS + _CELLS_A_BYTE * len(body)
        advice = "Leave out the empty rows, and give the others all their cells."
        require_at_most(n_lines * n_columns, most_cells, "cells, most of them absent", advice)

    return stream_for_model(body, model, _read_options(call, reading), keep=keep, admit=admit)


def read_batch(call: Call, body: bytes, reading: CsvReading, limit: int) -> Batch:
    """All the rows at once, for explaining."""
    records: list[dict[str, Any]] = []
    with _opened(call, body, reading) as stream:
        require_at_most(stream.n_rows, limit, "rows to explain")
        for rows in stream:
            records += _records(rows.columns)
        batch = Batch(call.served, records)
        batch.notices = [spelled(notice) for notice in stream.notices]
    return batch


def _records(columns: Columns) -> list[dict[str, Any]]:
    values = {
        name: (column.to_objects() if isinstance(column, TextColumn) else column).tolist()
        for name, column in columns.by_name.items()
    }
    return [{name: column[row] for name, column in values.items()} for row in range(columns.n_rows)]


def predict(call: Call, body: bytes, given: GivenOptions) -> Response:
    """CSV in, CSV out. The reply is made whole first, so that a fault cannot cut it short."""
    served, reply = call.served, io.BytesIO()
    options, writing = given.read(PredictOptions), given.read(CsvWriting)
    outputs = served.outputs(options.rule, options.reasons, options.contributions)
    writer = CsvWriter(reply, raw=writing.raw)
    numbers, missing, unseen = Counter[int](), Counter[int](), Counter[int]()
    to_log = []
    with _opened(call, body, given.read(CsvReading), writing.keep) as stream:
        bytes_a_row = served.bytes_a_row(outputs) + len(stream.kept_names)
        call.require_room(stream.n_rows, bytes_a_row)
        if clash := sorted(set(stream.kept_names) & set(outputs.names)):
            raise DataError(f"The column {clash[0]!r} cannot be kept, since the reply has one of that name.")
        for rows in stream:
            n_rows = rows.columns.n_rows
            n_parts = 1 + n_rows * (bytes_a_row + len(served.model.schema)) // _PART_BYTES
            for part in np.array_split(np.arange(n_rows), n_parts):
                encoded = served.model.encode(rows.columns.take(part))
                predicted = outputs.of(encoded)
                writer.write({name: column[part] for name, column in rows.kept.items()} | predicted)
                numbers.update((np.asarray(predicted[outputs.key_name]) - served.model.lowest_total).tolist())
                for index, feature in served.features:
                    missing[index] += int(np.isnan(encoded[:, index]).sum())
                    unseen[index] += 0 if feature.is_numeric else int((encoded[:, index] == UNSEEN).sum())
            if call.settings.log_rows:
                to_log.append(rows.columns)
        notices = [spelled(notice) for notice in stream.notices + writer.notices()]
    call.service.metrics.count_rows(served, numbers, +missing, +unseen)
    for columns in to_log:
        call.log_rows(Batch(served, _records(columns)))
    headers = {"Bitao-Notices": _header_text(notices)} if notices else {}
    return Response(reply.getvalue(), headers=headers, mimetype="text/csv")


def _header_text(notices: list[str]) -> str:
    """A JSON list in ASCII, of as many notices as fit."""
    shown = list(notices)
    for kept in reversed(range(len(notices))):
        if len(json.dumps(shown)) <= _NOTICE_BYTES:
            break
        shown[kept:] = [f"And {len(notices) - kept} more."]
    return json.dumps(shown)
