"""A database's URL, whose secrets never reach a message."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from bitao.errors import BitaoError

_ENGINES = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mariadb",
    "clickhouse": "clickhouse",
    "sc": "spark",
    "trino": "trino",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
}
_SECRET_OPTION = re.compile(r"(?:password|passwd|token|secret)\w*=([^&;]+)", re.IGNORECASE)


@dataclass(frozen=True)
class DatabaseUrl:
    engine: str
    host: str | None
    port: int | None
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)
    path: str = field(repr=False)
    options: dict[str, str] = field(repr=False)
    # The URL for a driver that reads it itself, without any "+driver" in the scheme.
    text: str = field(repr=False)
    driver: str = ""

    @classmethod
    def parse(cls, url: str) -> "DatabaseUrl":
        scheme, found, rest = url.strip().partition("://")
        scheme, _, driver = scheme.lower().partition("+")
        if not found or scheme not in _ENGINES:
            schemes = ", ".join(f"{scheme}://" for scheme in _ENGINES)
            raise BitaoError(f"A database's URL must start with one of {schemes}")
        try:
            parts = urlsplit(f"//{rest}")
            port = parts.port
            # An unescaped / ? # or @ would make part of the password pass for a host or a path.
            is_clear = not parts.netloc or rest.count("@") == parts.netloc.count("@") <= 1
        except ValueError:
            is_clear = False
        if not is_clear:
            raise BitaoError(
                f"The database's URL does not read as {scheme}://USER:PASSWORD@HOST:PORT/DATABASE. "
                "In a name or a password, write @ as %40, / as %2F, ? as %3F, # as %23 and [ as %5B."
            )
        user, password = (part and unquote(part) for part in (parts.username, parts.password))
        path, options = unquote(parts.path[1:]), dict(parse_qsl(parts.query, keep_blank_values=True))
        text = f"{scheme}://{rest}"
        return cls(_ENGINES[scheme], parts.hostname, port, user, password, path, options, text, driver)

    @property
    def place(self) -> str:
        """The server and database, fit to print."""
        server = (self.host or "") + (f":{self.port}" if self.port else "")
        return "/".join(filter(None, (server, self.path.partition(";")[0]))) or "this machine"

    def without_secrets(self, message: str) -> str:
        typed = [urlsplit(self.text).password or "", *_SECRET_OPTION.findall(self.text)]
        for secret in sorted(filter(None, {*typed, *map(unquote, typed)}), key=len, reverse=True):
            message = message.replace(secret, "***")
        return message
