"""The SQL on a real Trino, from conda-forge. It is slow to start and to plan, so it has few cases."""

import os
import subprocess
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

from bitao.compiler import to_sql, verify
from bitao.compiler.engines.databases import connect
from bitao.compiler.engines.url import DatabaseUrl
from bitao.explanation.outputs import Outputs
from bitao.model.schema import Feature
from bitao.model.splits import Line
from support.cli import bitao
from support.exports import (
    AWKWARD_LEVELS,
    AWKWARD_SCHEMA,
    assert_passed,
    leaf_for_each_level,
    stump,
    trial_of,
)
from support.needs import need
from support.servers import free_port, wait_until_ready
from support.trees import random_model, random_scorecard

pytestmark = pytest.mark.slow

SETTINGS = """
coordinator=true
node.environment=test
node.id=only
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port={port}
discovery.uri=http://127.0.0.1:{port}
"""


@pytest.fixture(scope="module")
def trino(tmp_path_factory):
    home = os.environ.get("BITAO_TRINO")
    need(
        home and find_spec("trino"), "the package trino, and in BITAO_TRINO an environment with trino-server"
    )
    folder, port = tmp_path_factory.mktemp("trino"), free_port()
    (folder / "plugin").mkdir()  # It needs no connector, since the rows come in the query.
    (folder / "settings").write_text(SETTINGS.format(port=port))
    java = [Path(home, "bin/java"), "-Xmx2G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Dconfig=settings"]
    java += ["-Dfile.encoding=UTF-8", "-Djdk.attach.allowAttachSelf=true"]
    command = [*java, "-cp", f"{home}/opt/trino-server/lib/*", "io.trino.server.TrinoServer"]
    url = f"trino://tester@127.0.0.1:{port}"
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={}) as server,
    ):
        try:
            wait_until_ready(server, url, folder / "log")
            with closing(connect("trino", DatabaseUrl.parse(url))) as database:
                yield database
        finally:
            server.kill()


CASES = {
    "tree": (lambda: random_model(19, 30, cases=0.3), {"rule": True, "reasons": 2}),
    "scorecard": (lambda: random_scorecard(0, 7), {"reasons": 2, "contributions": True}),
    "regression scorecard": (lambda: random_scorecard(2, 3, classes=None), {}),
    "awkward names": (lambda: random_model(16, 8, AWKWARD_SCHEMA, classes=(False, True)), {}),
    "awkward levels": (lambda: leaf_for_each_level(Feature("x", AWKWARD_LEVELS)), {"rule": True}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_references_outputs(case, trino):
    make, outputs = CASES[case]
    model = make()
    assert_passed(trial_of(model, **outputs).fresh("trino", Outputs(model, **outputs), trino))


@pytest.mark.parametrize(
    ("model", "cells", "leaves"),
    [
        (stump(Feature("x"), Line(0, threshold=0.1)), "DECIMAL '0.099', DECIMAL '0.100', NULL", [0, 1, 1]),
        (stump(Feature("x"), Line(0, threshold=0.1)), "' 0 ', '1e3', 'NA', ''", [0, 1, 1, 1]),
        (leaf_for_each_level(Feature("x", ("a", "A", "bc"))), "CHAR 'A   ', CHAR 'Bc', CHAR ' '", [2, 3, 0]),
        (leaf_for_each_level(Feature("x", ("01", "2.5"))), "1e0, 2.5e0, 3e0, nan()", [1, 2, 3, 0]),
        (leaf_for_each_level(Feature("x", ("Yes", "No"))), "TRUE, FALSE, NULL", [1, 2, 0]),
    ],
)
def test_a_column_of_any_type_is_read(model, cells, leaves, trino):
    rows = trino.execute(f"WITH data (x) AS (VALUES {cells})\n{to_sql(model, dialect='trino')}")[1]
    assert [row[0] for row in rows] == leaves


def test_verify_runs_there_and_other_verbs_say_that_they_do_not(trino, tmp_path):
    (model := random_model(0, 3)).save(tmp_path / "m.json")
    found = verify(model, targets=["sqlite"], database=trino.url.text)
    assert (found.passed, found.results[-1].version.split()[0]) == (True, "Trino")
    run = bitao("monitor", tmp_path / "m.json", "--database", trino.url.text, "--table", "loans")
    assert (run.code, "does not read tables" in run.err) == (1, True)
