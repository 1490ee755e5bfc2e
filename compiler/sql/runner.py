"""Running an SQL export: on the server if that is of the right kind, and otherwise in this process."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.engines.base import SCRATCH_TABLE, Database
from bitao.compiler.engines.databases import ENGINES, connect
from bitao.compiler.sql.columns import other_columns
from bitao.compiler.sql.dialects import DIALECTS, LOCAL_ENGINES, dialect_name
from bitao.compiler.sql.query import from_clause, view_clause
from bitao.compiler.verification.artefacts import Artefact, OutputColumns, Rejected, Runner, SecondTrial
from bitao.compiler.verification.probes import Probes, as_python_reads
from bitao.errors import BitaoError


@contextmanager
def running(artefact: Artefact, server: Database | None) -> Iterator[Runner]:
    engine = dialect_name(artefact.stamp["dialect"])
    if server is not None and server.speaks(engine):
        yield _runner(artefact, server)
    elif engine in LOCAL_ENGINES:
        with closing(connect(engine)) as database:
            yield _runner(artefact, database)
    elif engine in ENGINES:
        raise BitaoError(f"It needs a server: give the database's URL, as in {engine}://USER@HOST/DATABASE.")
    else:
        raise BitaoError(f"verify has no driver for {DIALECTS[engine].title}.")


def _runner(artefact: Artefact, database: Database) -> Runner:
    """The query, turned from its own table to the scratch table."""
    stamp, dialect = artefact.stamp, database.dialect
    sql = artefact.content.decode("utf-8-sig", errors="replace").rstrip().removesuffix(";")
    source = from_clause(dialect, [SCRATCH_TABLE])
    if stamp["form"] == "expression":
        sql = f"SELECT\n{sql}\nAS {artefact.outputs.key_name} {source} {dialect.ending}"
    else:
        sql = _replace_last(sql, from_clause(dialect, stamp["table"]), source)
    if stamp["view"]:
        sql = _replace_last(sql, view_clause(dialect, stamp["view"]), "")
    model = artefact.outputs.model
    blank = other_columns(dialect, stamp["keep"], model.used_features)

    def predict(sample: Probes) -> OutputColumns:
        columns = {name: np.zeros(len(sample)) for name in blank} | sample.given
        found = list(database.query_rows(sql, columns).values())[len(stamp["keep"]) :]
        # By position, since an engine may shorten a name.
        return dict(zip(artefact.output_names, found, strict=False))

    def narrowed(sample: Probes) -> Probes:
        """Python must agree with the SQL on what it would fetch from such a table."""
        numbers = {name: _in_range(column) for name, column in sample.given.items() if column.dtype != object}
        fetched = {name: database.as_singles(column) for name, column in numbers.items()}
        singles = {name: column.astype(np.float32) for name, column in numbers.items()}
        return replace(
            as_python_reads(model, sample.given | fetched, len(sample)), given=sample.given | singles
        )

    singles = SecondTrial("columns of 32-bit floats", narrowed) if database.printed_single_type else None
    return Runner(database.version, predict, second_trial=singles)


def _in_range(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Without what a 32-bit float cannot hold, nor whole numbers of more digits than every engine prints."""
    return np.where(np.abs(values) < 1e-30, 0.0, np.clip(values, -999_999, 999_999))


def _replace_last(sql: str, old: str, new: str) -> str:
    before, found, after = sql.rpartition(old)
    if not found:
        raise Rejected(f"It no longer says {old}, so verify cannot run it on its own rows. Export it again.")
    return before + new + after
