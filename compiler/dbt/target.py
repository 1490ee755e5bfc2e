"""dbt, as `bitao export` and `bitao verify` know it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bitao.compiler.sql.flags import QUERY_FLAGS, dialect_notices
from bitao.compiler.stamp import WRITTEN_BY
from bitao.compiler.target import Export, ExportTarget
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.compiler.engines.base import Database
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


class DbtTarget(ExportTarget):
    name, position, flags = "dbt", 4, QUERY_FLAGS
    makes_folders = True
    stamped: ClassVar = {"dialect": str, "form": str, "keep": list}

    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        """`path` is a folder of models, or the model's own file."""
        from bitao.compiler.dbt.export import to_dbt

        is_named = path is not None and path.suffix == ".sql"
        (sql_name, sql), (schema_name, schema) = to_dbt(
            model, name=path.stem if path and is_named else None, **options
        ).items()
        notices = dialect_notices(options.get("dialect"))
        if path is None:
            notices.append("This is the model's SQL alone. -o FOLDER writes it there, with its schema file.")
            return Export(sql.encode(), None, notices=notices)
        sql_path = path if is_named else path / sql_name
        schema_path = sql_path.with_name(schema_name)
        for unnamed in {sql_path, schema_path} - {path}:
            _refuse_if_hand_written(unnamed)
        notices.append(f"Wrote {sql_path} and {schema_path}.")
        return Export(sql.encode(), sql_path, {schema_path: schema.encode()}, notices)

    def running(self, artefact: Artefact, server: Database | None) -> AbstractContextManager[Runner]:
        from bitao.compiler.dbt.runner import running

        return running(artefact, server)


def _refuse_if_hand_written(path: Path) -> None:
    if path.is_file() and WRITTEN_BY.encode() not in path.read_bytes():
        raise BitaoError(
            f"The export would replace {path}, which bitao did not write. "
            "Move that file, or give the model another name with -o FOLDER/NAME.sql."
        )


TARGET = DbtTarget()
