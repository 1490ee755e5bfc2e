"""`bitao serve` as a real process on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil
import pytest

from bitao import BitaoError
from bitao.runtime.service.local import ask_why, running, wait_until_ready
from bitao.runtime.service.server import free_address, warn_if_exposed
from support.cli import bitao
from support.served import LOANS, ROW, loans
from support.trees import numeric_schema, random_model, random_scorecard

PREDICT = "/v1/models/loans:predict"
BODY = json.dumps(ROW).encode()
TOKEN = {"Authorization": "Bearer s3cret"}
CUT = b"job,debt,income\nfixed,90,14"


@contextmanager
def served(*arguments, **environment):
    """The process, whose log can be read, and its port."""
    command = [sys.executable, "-c", "from bitao.cli import main; main()", "serve", "--port=0", *arguments]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            log = ""
            while not (found := re.search(r"Serving on (http://127.0.0.1:(\d+))", log)):
                log += (line := process.stderr.readline())
                assert line, log
            assert wait_until_ready(process, found[1])
            yield process, int(found[2])
        finally:
            process.terminate()
            process.communicate(timeout=60)


def call(port, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def half_sent(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", PREDICT, BODY[:10], {"Content-Length": len(BODY)})
    return connection


def test_the_demo_gets_an_explanation_and_a_bad_model_one_message(model_path):
    with running(model_path) as url:
        assert ask_why(url, "loans", ROW | {"debt": np.int64(90)}) == LOANS.explain(ROW).to_dict()
        with pytest.raises(BitaoError, match=r"answered 400\. The model needs the column"):
            ask_why(url, "loans", {})
    model_path.write_text("{")
    with pytest.raises(BitaoError, match=r"did not start\. Error: Cannot use the model"), running(model_path):
        pass


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server, for the tests that leave it as it was."""
    folder = tmp_path_factory.mktemp("models")
    LOANS.save(folder / "loans.json")
    random_model(0, 550, numeric_schema(12)).save(folder / "large.json")
    (folder / "token").write_text("\ufeffs3cret\r\n")
    with served(folder, "--token-file", folder / "token", "--max-bytes=400000") as (_, port):
        yield port


def soon(condition):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.05)
    pytest.fail("It never happened.")


def counted(port, route, status):
    """How many such requests have been answered."""
    pattern = rf'^bitao_requests_total{{.*route="{route}",status="{status}"}} (.+)'
    return sum(map(float, re.findall(pattern, call(port, "/metrics", **TOKEN)[1].decode(), re.M)))


def begun(port, path, framing, content):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer s3cret\r\n{framing}\r\n\r\n"
    connection.sendall(head.encode() + content)
    return connection


@pytest.mark.parametrize(
    ("framing", "content"),
    [
        ("Transfer-Encoding: chunked", b"30\r\n" + CUT),
        ("Transfer-Encoding: chunked", b"%x\r\n%s\r\n" % (len(CUT), CUT)),
        ("Transfer-Encoding: chunked", b"%x\r\n%s\r\nnot a size\r\n0\r\n\r\n" % (len(CUT), CUT)),
        ("Content-Length: 48", CUT),
        ("Content-Length: 48000", CUT),
    ],
    ids=["in a chunk", "between chunks", "broken chunk", "short", "long"],
)
def test_a_body_that_is_cut_off_is_never_scored(shared, framing, content):
    refused, answered = counted(shared, "predict", 400), counted(shared, "predict", 200)
    with begun(shared, PREDICT, framing, content) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(100).startswith(b"HTTP/1.1 200")
    soon(lambda: counted(shared, "predict", 400) > refused)
    assert counted(shared, "predict", 200) == answered


def test_explaining_stops_when_the_client_leaves(shared):
    body = json.dumps(np.random.default_rng(0).normal(0, 10, (1000, 12)).round(2).tolist()).encode()
    with begun(shared, "/v1/models/large:explain?counterfactuals=20", f"Content-Length: {len(body)}", body):
        time.sleep(0.3)
        assert call(shared, PREDICT, BODY, **TOKEN)[0] == 200
    soon(lambda: counted(shared, "explain", 400))  # Run to its end, it would count as a 200.


def test_killed_workers_are_replaced_and_none_outlives_a_killed_parent(model_path, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with served(model_path, "--workers=2", TMPDIR=str(scratch)) as (process, port):
        killed = []

        def workers():
            family = psutil.Process(process.pid).children()
            found = [
                one for one in family if one not in killed and "resource_tracker" not in str(one.cmdline())
            ]
            return found if len(found) == 2 else None

        for _ in range(3):
            killed.append(max(soon(workers), key=psutil.Process.create_time))
            killed[-1].kill()
        left = soon(workers)
        assert soon(lambda: call(port, PREDICT, BODY))[0] == 200
        process.kill()
        soon(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in left))
        assert free_address("127.0.0.1", port)
    assert not list(scratch.iterdir())


@pytest.mark.slow
def test_two_workers_lose_no_request_to_reloads_and_count_together(model_path):
    lenient = loans(threshold=45.5)
    leaf_by_version = {LOANS.fingerprint: 2, lenient.fingerprint: 0}
    sent = 0

    def ask(_):
        status, reply = call(port, PREDICT, BODY)
        assert status == 200
        answer = json.loads(reply)
        assert answer["predictions"][0]["leaf"] == leaf_by_version[answer["fingerprint"]]
        return answer["fingerprint"]

    with served(model_path, "--workers=2") as (_, port), ThreadPoolExecutor(4) as pool:
        for version in (lenient, LOANS):
            model_path.write_text("{")
            list(pool.map(ask, range(40)))
            version.save(model_path)
            for _ in range(300):
                sent += 40
                if set(pool.map(ask, range(40))) == {version.fingerprint}:
                    break
                time.sleep(0.05)
            else:
                pytest.fail("The new file was never loaded.")
        for _ in range(6):
            counts = re.findall(rb"^bitao_leaf_rows_total\S+ (.+)", call(port, "/metrics")[1], re.M)
            assert sum(map(float, counts)) == sent + 80


def test_a_chunked_body_over_the_limit_is_refused_rather_than_cut(shared):
    parts = [BODY.ljust(100_000), *[b" " * 100_000] * 3]
    status, reply = call(shared, PREDICT, iter(parts), **TOKEN)
    assert (status, json.loads(reply)["predictions"][0]["leaf"]) == (200, 2)
    assert call(shared, PREDICT, iter([*parts, b" "]), **TOKEN)[0] == 413


def test_sigterm_finishes_the_request_in_flight_and_leaves_nothing_behind(model_path, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with served(model_path, "--access-log", TMPDIR=str(scratch)) as (process, port):
        workers = psutil.Process(process.pid).children()
        with closing(half_sent(port)) as slow, closing(HTTPConnection("127.0.0.1", port)) as idle:
            idle.request("GET", "/v2")  # Answered while the other is stalled.
            assert idle.getresponse().read()
            process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            slow.send(BODY[10:])
            assert json.loads(slow.getresponse().read())["predictions"][0]["leaf"] == 2
            assert process.wait(60) == 0
        log = process.stderr.read()
    assert f"POST {PREDICT} 200" in log
    assert "freelance" not in log
    assert not any(worker.is_running() for worker in workers)
    assert not list(scratch.iterdir())


def test_a_worker_finishes_its_request_when_the_parent_is_killed(model_path):
    with served(model_path) as (process, port), closing(half_sent(port)) as slow:
        assert call(port, PREDICT, BODY)[0] == 200
        process.kill()
        time.sleep(1)
        slow.send(BODY[10:])
        assert json.loads(slow.getresponse().read())["predictions"][0]["leaf"] == 2


def test_the_token_comes_from_a_file(shared):
    assert call(shared, PREDICT, BODY)[0] == 401
    assert call(shared, PREDICT, BODY, **TOKEN)[0] == 200


def test_json_needs_only_the_libraries_for_serving_and_csv_says_what_it_lacks(model_path):
    random_model(0, classes=None, cases=0.3).save(model_path.with_name("prices.json"))
    random_scorecard(0).save(model_path.with_name("points.json"))
    script = Path(__file__).with_name("light_service.py")
    subprocess.run([sys.executable, script, model_path.parent, "--hide-the-rest"], check=True)


def test_the_libraries_for_serving_are_asked_for_as_the_package_asks():
    root = Path(__file__).parents[2]
    lines = (root / "requirements-serve.txt").read_text().splitlines()
    everything = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    without_extras = {re.sub(r"\[.*\]", "", requirement) for requirement in everything}
    assert {line for line in lines if not line.startswith("#")} < without_extras


def test_no_route_loads_the_heavy_libraries(model_path):
    script = f"""
import sys
from bitao.runtime import create_app
client = create_app(sys.argv[1]).test_client()
assert client.post("{PREDICT}", data="income,debt,job\\n" + "1,2,fixed\\n" * 120_000).status_code == 200
assert not sys.modules.keys() & {{"sklearn", "onnx", "numba", "matplotlib"}}
"""
    subprocess.run([sys.executable, "-c", script, model_path], check=True)


def test_a_port_in_use_is_refused_even_where_it_could_be_shared(model_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        run = bitao("serve", model_path, "--port", port)
    assert (run.code, run.err) == (
        1,
        f"Error: Port {port} on 127.0.0.1 is in use. Choose another with --port.\n",
    )


@pytest.mark.parametrize(
    ("address", "token", "warns"),
    [("127.0.0.1", None, False), ("::1", None, False), ("0.0.0.0", None, True), ("0.0.0.0", "s3cret", False)],
)
def test_listening_beyond_loopback_without_a_token_is_warned_of(address, token, warns, caplog):
    warn_if_exposed(address, token)
    assert ("BITAO_TOKEN" in caplog.text) == warns
