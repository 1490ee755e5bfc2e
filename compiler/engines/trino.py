"""A connection to Trino. It has no temporary tables, so each query brings its rows in a WITH clause."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.engines.base import CONNECT_SECONDS, SCRATCH_TABLE, Database, Result, driver
from bitao.compiler.engines.url import DatabaseUrl
from bitao.compiler.sql.columns import quoted
from bitao.compiler.sql.literals import plain_string
from bitao.compiler.verification.artefacts import OutputColumns
from bitao.errors import BitaoError

# By default a query may have a million characters.
_MOST_CHARACTERS = 950_000
_ONLY_VERIFIES = (
    "bitao runs its exports on Trino, but does not read tables from it. Save the rows as Parquet."
)


class Trino(Database):
    text_type, drop = "VARCHAR", ""
    _rows = ""

    def connect(self, url: DatabaseUrl | None) -> None:
        assert url is not None
        trino = driver("trino", "trino")
        if not url.host or not url.user or url.options.keys() - {"verify"}:
            raise BitaoError(
                "The URL must name a user and a host. Its one option is verify, a file of certificates."
            )
        # A password is never sent in the clear.
        is_secure = bool(url.password or url.options or url.port == 443 or url.driver == "https")
        catalog, _, schema = url.path.partition("/")
        self.connection = trino.dbapi.connect(
            host=url.host,
            port=url.port or (443 if is_secure else 8080),
            user=url.user,
            catalog=catalog or None,
            schema=schema or None,
            http_scheme="https" if is_secure else "http",
            auth=trino.auth.BasicAuthentication(url.user, url.password) if url.password else None,
            verify=url.options.get("verify") or True,
            request_timeout=(CONNECT_SECONDS, None),
            max_attempts=1,
            # One thread keeps the rows in order.
            session_properties={"task_concurrency": "1"},
        )

    def only_read(self) -> None:
        raise BitaoError(_ONLY_VERIFIES)

    def lots(self, seed: int) -> str:
        raise BitaoError(_ONLY_VERIFIES)

    def create(self, names: list[str], types: list[str]) -> None:
        """A WITH clause needs no declaring."""

    def insert(self, names: list[str], types: list[str], columns: list[list[Any]]) -> None:
        # One string parses far faster than a constant for each value. JSON has NaN only as text.
        lists = (
            json.dumps([value if value == value else "NaN" for value in column], ensure_ascii=False)
            for column in columns
        )
        arrays = (
            f"CAST(json_parse({plain_string(text)}) AS ARRAY({kind}))"
            for text, kind in zip(lists, types, strict=True)
        )
        heading = ", ".join(quoted(self.dialect, name) for name in names)
        self._rows = f"WITH {SCRATCH_TABLE} ({heading}) AS (SELECT * FROM UNNEST({', '.join(arrays)}))\n"

    def execute(self, sql: str) -> Result:
        if sql == self.drop:
            self._rows = ""
            return [], []
        return super().execute(self._rows + sql)

    def query_rows(self, sql: str, columns: Mapping[str, NDArray[Any]]) -> OutputColumns:
        n_rows = len(next(iter(columns.values())))
        size = sum(len(json.dumps(column.tolist())) for column in columns.values())
        if n_rows <= 1 or len(sql) + 2 * size <= _MOST_CHARACTERS:
            return super().query_rows(sql, columns)
        first, second = (
            self.query_rows(sql, {name: column[half] for name, column in columns.items()})
            for half in (slice(n_rows // 2), slice(n_rows // 2, None))
        )
        return {name: np.concatenate([first[name], second[name]]) for name in first}
