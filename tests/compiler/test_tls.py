"""A URL that asks for TLS gets it, and one that names an authority is checked against it."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bitao.compiler.engines import tls
from bitao.compiler.engines.databases import connect
from bitao.compiler.engines.url import DatabaseUrl
from bitao.errors import BitaoError
from support.needs import need
from support.servers import absent, serving


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """`server.pem` is for the name localhost, and signed by `ours.pem`. `other.pem` signed nothing."""
    folder = tmp_path_factory.mktemp("certificates")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    for name in ("ours", "other"):
        command = f"{new} -keyout {name}.key -out {name}.pem -subj /CN={name} -addext keyUsage=keyCertSign"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    command = f"{new} -keyout key -out cert -subj /CN=localhost -CA ours.pem -CAkey ours.key"
    command += " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "server.pem").write_text((folder / "cert").read_text() + (folder / "key").read_text())
    return folder


def opened(url):
    parsed = DatabaseUrl.parse(url)
    return closing(connect(parsed.engine, parsed))


def outcome(url):
    query = {"p": "SELECT ssl, ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"}
    try:
        with opened(url) as database:
            rows = database.execute(query.get(url[0], "SHOW SESSION STATUS LIKE 'Ssl_cipher'"))[1]
    except BitaoError as error:
        return "refused" if "certificate" in str(error).lower() or "SSL" in str(error) else str(error)
    return "encrypted" if rows[0][1] else "plain"


MYSQL = {
    "ssl_ca=ours.pem": "encrypted",
    "ssl_ca=other.pem": "refused",
    "ssl_ca=absent.pem": "refused",
    "ssl_ca=other.pem&ssl_verify_identity=false": "refused",
    "ssl_ca=ours.pem&ssl_verify_identity=false": "encrypted",
    "ssl_ca=ours.pem&ssl_verify_identity=true": "refused",
    "ssl_verify_identity=true": "refused",
    "ssl_verify_cert=true": "refused",
    "ssl_verify_cert=false": "encrypted",
}
POSTGRESQL = {
    "sslrootcert=ours.pem": "encrypted",
    "sslrootcert=other.pem": "refused",
    "sslrootcert=absent.pem": "refused",
    "sslrootcert=absent.pem&sslmode=require": "refused",
    "sslrootcert=ours.pem&sslmode=verify-full": "refused",
    "sslmode=require": "encrypted",
}


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["postgresql", "mysql", "mariadb"])
def test_a_server_is_checked_as_the_url_asks(engine, certificates, monkeypatch):
    need(not absent(engine), absent(engine))
    monkeypatch.chdir(certificates)
    expected = POSTGRESQL if engine == "postgresql" else MYSQL
    with serving(engine, certificates) as url:
        assert {options: outcome(f"{url}?{options}") for options in expected} == expected
        by_name = next(
            options for options in expected if "ours" in options and expected[options] == "refused"
        )
        assert outcome(f"{url.replace('127.0.0.1', 'localhost')}?{by_name}") == "encrypted"


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "option"), [("postgresql", "sslrootcert"), ("mariadb", "ssl_ca")])
def test_a_server_without_tls_is_refused_when_an_authority_is_named(engine, option, certificates):
    need(not absent(engine), absent(engine))
    with serving(engine) as url:
        assert outcome(f"{url}?{option}={certificates / 'ours.pem'}") == "refused"


@contextmanager
def listening(certificates=None):
    """An HTTP server that refuses every request. Yields its port, and the requests that reached it."""
    reached = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reached.append(self.path)
            self.send_error(403)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_port, reached
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("scheme", "options", "has_tls", "is_sent"),
    [
        ("clickhouse", "", False, True),
        ("clickhouse", "secure=true", False, False),
        ("clickhouse", "protocol=https", False, False),
        ("clickhouse+https", "", False, False),
        ("clickhouse", "ca_cert=ours.pem", False, False),
        ("clickhouse", "ca_cert=ours.pem", True, True),
        ("clickhouse", "ca_cert=other.pem", True, False),
        ("clickhouse", "secure=true", True, False),
        ("clickhouse", "secure=true&verify=ours.pem", True, False),
        ("clickhouse", "secure=true&verify=false", True, True),
    ],
)
def test_clickhouse_gets_the_password_only_as_asked(
    scheme, options, has_tls, is_sent, certificates, monkeypatch
):
    pytest.importorskip("clickhouse_connect")
    monkeypatch.chdir(certificates)
    with listening(certificates if has_tls else None) as (port, reached), pytest.raises(BitaoError):
        opened(f"{scheme}://me:secret@localhost:{port}/risk?{options}")
    assert bool(reached) == is_sent


@pytest.mark.parametrize(
    ("read", "url", "message"),
    [
        (tls.mysql_context, "mysql://h/d?ssl_ca=", "is empty"),
        (tls.mysql_context, "mysql://h/d?ssl_verify_cert=ture", "true or false"),
        (tls.postgresql_arguments, "postgresql://h/d?sslrootcert=", "is empty"),
        (tls.check_spark, "sc://h/?use_ssl=true", "use_ssl=true"),
        (tls.check_spark, "sc://h/;use_ssl=1", "use_ssl=true"),
        (tls.check_spark, "sc://h/;ssl=true", "use_ssl=true"),
    ],
)
def test_an_option_that_its_driver_would_pass_over_is_refused(read, url, message):
    with pytest.raises(BitaoError, match=message):
        read(DatabaseUrl.parse(url))
