"""PostgreSQL, MariaDB and MySQL servers of the tests' own, on loopback, in a folder that is then removed."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest import mock
from urllib.parse import quote

from bitao.compiler.engines.databases import connect
from bitao.compiler.engines.url import DatabaseUrl
from bitao.errors import BitaoError

PASSWORD = "s3cr@t/word"
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
_DRIVERS = {
    "postgresql": ["psycopg"],
    "mysql": ["pymysql"],
    "mariadb": ["pymysql"],
    "clickhouse": ["clickhouse_connect", "chdb"],
    "spark": ["pyspark", "pyarrow", "grpc"],
}


def _program(engine):
    """The server's program, from BITAO_MYSQLD and the like, or from the path."""
    name = {"postgresql": "postgres", "mysql": "mysqld", "mariadb": "mariadbd", "spark": "java"}[engine]
    folders = [*os.get_exec_path(), "/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]]
    found = os.environ.get(f"BITAO_{name.upper()}") or shutil.which(
        name, path=os.pathsep.join(map(str, folders))
    )
    # MariaDB installs a mysqld of its own.
    if found and engine == "mysql" and b"MariaDB" in subprocess.check_output([found, "--version"]):
        return None
    return found and Path(found).resolve()


def absent(engine):
    """What an engine lacks on this machine, or None."""
    for module in _DRIVERS.get(engine, ()):
        if not find_spec(module):
            return f"the package {module}"
    needs_program = engine in ("postgresql", "mysql", "mariadb", "spark")
    return f"the program that runs {engine}" if needs_program and not _program(engine) else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _postgresql(folder, port):
    program = _program("postgresql")
    (folder / "password").write_text(PASSWORD)
    setup = [program.with_name("initdb"), "-D", folder / "data", "-U", "tester", "-E", "UTF8", "--locale=C"]
    setup += ["--no-sync", "-A", "scram-sha-256", f"--pwfile={folder / 'password'}"]
    return setup, [program, "-D", folder / "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]


def _mysql(engine, folder, port):
    program = _program(engine)
    (folder / "init.sql").write_text(
        "CREATE DATABASE test CHARACTER SET utf8mb4;\n"
        f"CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        "GRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;\n"
    )
    common = ["--no-defaults", f"--datadir={folder / 'data'}", *["--user=root"] * IS_ROOT]
    common += ["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0"]
    serve = [program, *common, f"--port={port}", "--bind-address=127.0.0.1", "--skip-name-resolve"]
    serve += [f"--socket={folder / 'socket'}", f"--init-file={folder / 'init.sql'}"]
    if engine == "mariadb":
        return ["mariadb-install-db", *common, "--skip-test-db"], serve
    return [program, *common, "--initialize-insecure"], [*serve, "--mysqlx=0", "--skip-log-bin"]


@contextmanager
def serving(engine, certificates=None):
    """Start a server, and yield its URL. It offers TLS with the `server.pem` of the folder `certificates`."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="bitao-") as name:
        folder, owner = Path(name), None
        is_postgresql = engine == "postgresql"
        setup, serve = _postgresql(folder, port) if is_postgresql else _mysql(engine, folder, port)
        if is_postgresql and IS_ROOT:  # It refuses to run as root.
            owner = "nobody"
            shutil.chown(folder, owner)
        if certificates:
            pem = shutil.copy(certificates / "server.pem", folder)
            os.chmod(pem, 0o600)
            shutil.chown(pem, owner or os.geteuid())
            names = ("--ssl_cert_file", "--ssl_key_file") if is_postgresql else ("--ssl-cert", "--ssl-key")
            serve += [f"{name}={pem}" for name in names] + (["--ssl=on"] if is_postgresql else [])
        url = f"{engine}://tester:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/"
        url += "postgres" if is_postgresql else "test"
        with (folder / "log").open("wb") as log:
            options = {"stdout": log, "stderr": log, "user": owner, "cwd": folder}
            assert subprocess.run(setup, **options).returncode == 0, (folder / "log").read_text()
            with subprocess.Popen(serve, **options) as server:
                try:
                    wait_until_ready(server, url, folder / "log")
                    yield url
                finally:
                    server.terminate()


def wait_until_ready(server, url, log):
    parsed = DatabaseUrl.parse(url)
    for _ in range(600):
        try:
            return connect(parsed.engine, parsed).close()
        except BitaoError as error:
            assert server.poll() is None, log.read_text()
            last = error
            time.sleep(0.2)
    raise last


@contextmanager
def connected(engine, java_options="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"):
    """A connection to any of the seven engines. By default, Java is set up for many small queries."""
    if engine in ("postgresql", "mysql", "mariadb"):
        with serving(engine) as url, closing(connect(engine, DatabaseUrl.parse(url))) as database:
            yield database
    else:
        # Spark also listens for Spark Connect, so that it can stand in for a user's cluster.
        settings = ["plugins=org.apache.spark.sql.connect.SparkConnectPlugin"]
        settings += [f"connect.grpc.binding.{part}" for part in ("address=127.0.0.1", f"port={free_port()}")]
        arguments = " ".join(f"--conf spark.{setting}" for setting in settings)
        arguments += f" --driver-java-options '{java_options}' pyspark-shell"
        with mock.patch.dict(os.environ, PYSPARK_SUBMIT_ARGS=arguments):
            database = connect(engine)
        with closing(database):
            yield database
