"""SQL, as `bitao export` and `bitao verify` know it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bitao.compiler.sql.dialects import LOCAL_ENGINES
from bitao.compiler.sql.flags import QUERY_FLAGS, dialect_notices
from bitao.compiler.target import Export, ExportTarget, Flag

if TYPE_CHECKING:
    from bitao.compiler.engines.base import Database
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


class SqlTarget(ExportTarget):
    name, position, suffix = "sql", 3, ".sql"
    flags = (
        *QUERY_FLAGS,
        Flag("--view", "SQL: create a view of this name.", str, "NAME"),
        Flag(
            "--expression",
            "SQL: write only an expression for the leaf or the points.",
            renamed="form",
            parse=lambda _: "expression",
        ),
    )
    stamped: ClassVar = {"dialect": str, "form": str, "table": list, "view": list | None, "keep": list}
    trials: ClassVar = {engine: {"dialect": engine} for engine in LOCAL_ENGINES}
    default_trials = ("sqlite", "duckdb")

    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        from bitao.compiler.sql.query import to_sql

        return Export(
            to_sql(model, **options).encode(), path, notices=dialect_notices(options.get("dialect"))
        )

    def running(self, artefact: Artefact, server: Database | None) -> AbstractContextManager[Runner]:
        from bitao.compiler.sql.runner import running

        return running(artefact, server)


TARGET = SqlTarget()
