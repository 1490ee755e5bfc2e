"""Running a dbt model's SQL, without dbt."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from bitao.compiler.engines.base import SCRATCH_TABLE, Database
from bitao.compiler.sql import runner
from bitao.compiler.sql.columns import qualified
from bitao.compiler.sql.dialects import DIALECTS, dialect_name
from bitao.compiler.verification.artefacts import Artefact, Rejected, Runner


@contextmanager
def running(artefact: Artefact, server: Database | None) -> Iterator[Runner]:
    """The model's SQL, compiled as dbt would with the scratch table for its relation."""
    scratch = qualified(DIALECTS[dialect_name(artefact.stamp["dialect"])], SCRATCH_TABLE)
    try:
        template = SandboxedEnvironment().from_string(artefact.content.decode("utf-8-sig", errors="replace"))
        sql = template.render(ref=lambda *_: scratch, source=lambda *_: scratch, config=lambda **_: "")
    except TemplateError as error:
        raise Rejected(str(error)) from None
    sql = sql.replace(f"FROM (SELECT * FROM {scratch}) source", f"FROM {scratch} source")
    stamp = artefact.stamp | {"table": [SCRATCH_TABLE], "view": None}
    with runner.running(replace(artefact, content=sql.encode(), stamp=stamp), server) as loaded:
        yield loaded
