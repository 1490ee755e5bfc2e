"""What a URL's options ask of TLS, for each driver.

Left to themselves, the drivers take some of these options and then check nothing, or do not encrypt. Here a
URL that names an authority is always checked against it, and one that speaks of TLS never goes without.
"""

import os
import ssl
from typing import Any
from urllib.parse import urlencode

from bitao.compiler.engines.url import DatabaseUrl
from bitao.errors import BitaoError

MYSQL_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_cert", "ssl_verify_identity")
_SWITCHES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def _switch(url: DatabaseUrl, name: str, default: bool) -> bool:
    if name not in url.options:
        return default
    if url.options[name].lower() not in _SWITCHES:
        raise BitaoError(f"The URL's option {name} is true or false.")
    return _SWITCHES[url.options[name].lower()]


def _names_a_file(url: DatabaseUrl, *names: str) -> bool:
    """A shell's unset variable leaves an option empty, which drivers take for no option."""
    for name in names:
        if url.options.get(name) == "":
            raise BitaoError(f"The URL's option {name} is empty. It names a file.")
    return any(name in url.options for name in names)


def mysql_context(url: DatabaseUrl) -> ssl.SSLContext | None:
    """As MySQL's own client: `ssl_ca` checks who signed, and `ssl_verify_identity` the host's name too."""
    has_authority, has_own = _names_a_file(url, "ssl_ca"), _names_a_file(url, "ssl_cert", "ssl_key")
    if url.options.keys().isdisjoint(MYSQL_OPTIONS):
        return None
    checks_signer = _switch(url, "ssl_verify_cert", has_authority)
    # The system's authorities sign for anybody, so only the name tells one server from another.
    checks_name = _switch(url, "ssl_verify_identity", checks_signer and not has_authority)
    try:
        context = ssl.create_default_context(cafile=url.options.get("ssl_ca"))
        if has_own:
            context.load_cert_chain(url.options.get("ssl_cert", ""), url.options.get("ssl_key"))
    except OSError as error:
        raise BitaoError(f"A certificate or key that the URL names cannot be read: {error}") from None
    # The certificates that MySQL makes for itself lack extensions that Python 3.13 asks for.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = checks_name
    context.verify_mode = ssl.CERT_REQUIRED if checks_signer or checks_name else ssl.CERT_NONE
    return context


def postgresql_arguments(url: DatabaseUrl) -> dict[str, str]:
    """By default libpq goes on in plain text when a check fails, and `require` ignores an absent file."""
    has_authority, has_own = _names_a_file(url, "sslrootcert"), _names_a_file(url, "sslcert", "sslkey")
    mode = url.options.get("sslmode", os.environ.get("PGSSLMODE"))
    if mode is None and ("service" in url.options or url.options.get("sslrootcert") == "system"):
        return {}  # The service's file has the mode, and the system's authorities imply verify-full.
    if has_authority and mode in (None, "require"):
        return {"sslmode": "verify-ca"}
    return {"sslmode": "require"} if has_own and mode is None else {}


def clickhouse_arguments(url: DatabaseUrl) -> dict[str, Any]:
    """The driver picks HTTPS by the port before it reads the options, and takes a strange word for false."""
    options = dict(url.options)
    protocols = (url.driver, options.pop("protocol", None), options.pop("interface", None))
    has_files = _names_a_file(url, "ca_cert", "client_cert", "client_cert_key")
    if options.get("verify") != "proxy":
        _switch(url, "verify", True)
    is_secure = _switch(url, "secure", has_files or "verify" in options or "https" in protocols)
    options.pop("secure", None)
    return {"dsn": f"{url.text.partition('?')[0]}?{urlencode(options)}", "secure": is_secure}


def check_spark(url: DatabaseUrl) -> None:
    """The client ignores what follows a question mark, and any other spelling than `use_ssl=true`."""
    settings = [part.partition("=") for part in url.path.split(";")]
    is_unread = any(
        ("ssl" in name.lower() or "tls" in name.lower())
        and (name != "use_ssl" or value.lower() not in ("true", "false"))
        for name, _, value in settings
    )
    if url.options or is_unread:
        raise BitaoError("Spark's options follow semicolons, and TLS is sc://HOST:PORT/;use_ssl=true")
