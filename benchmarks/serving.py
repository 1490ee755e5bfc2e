"""`bitao serve` against MLServer, on loopback with one worker each.

wrk holds 16 connections and sends one row of the credit table at a time. The servers take turns, and each
figure is the median of the rounds. CPU is that of the server's processes, for each request answered.

MLServer runs in-process (its fastest setting for one worker) with logging off, and gets the very same V2
request as bitao: one matrix for a bare 16-leaf tree on the numeric columns, and an input for each column for
a pipeline that one-hot encodes the text. It lives in its own environment, which is made on the first run
unless --mlserver names one. The first answer is timed from the start of the process.

Explaining is timed in this process, in CPU time: a default scorecard and a default tree take turns on the
same rows of credit, and each figure is the median of the rounds.

The soak sends 20,000 requests, a tenth of them bad, while the model's file changes between two versions
and a broken one. Each reply must have its expected status, and the leaf of the version that it names.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import pandas as pd
import protocol
import psutil
import record

from bitao import BivariateTreeClassifier, Model, ScorecardClassifier
from bitao.model.storage.modelfile import dumps
from bitao.runtime.service.server import free_address

HOST = "127.0.0.1"
ROUNDS, SECONDS = 5, 2
EXPLAINED_ROWS = 100
SOAK_REQUESTS, SOAK_CLIENTS = 20_000, 4
PEER_MODELS = """
import joblib, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

X = pd.read_csv("credit.csv")
y, numbers = X.pop("target") == "bad", X.select_dtypes("number")
tree = lambda: DecisionTreeClassifier(max_leaf_nodes=16, random_state=0)
text = (OneHotEncoder(handle_unknown="ignore", sparse_output=False), X.columns.difference(numbers.columns))
joblib.dump(tree().fit(numbers.to_numpy(), y), "bare/model.joblib")
pipeline = make_pipeline(make_column_transformer(text, remainder="passthrough"), tree())
joblib.dump(pipeline.fit(X, y), "text/model.joblib")
"""


@dataclass
class Server:
    process: psutil.Process
    port: int
    seconds_to_answer: float

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._family())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self._family()) / 1e6


def post(connection: HTTPConnection, path: str, body: str) -> tuple[int, bytes]:
    kind = "text/csv" if path.endswith("keep=age") else "application/json"
    connection.request("POST", path, body, {"Content-Type": kind})
    reply = connection.getresponse()
    return reply.status, reply.read()


def free_port() -> int:
    return free_address(HOST, 0)[1]


@contextmanager
def started(command: list[Any], folder: Path, path: str, body: str) -> Iterator[Server]:
    """Run a server until the block ends. It is told its port in every way that one of them understands."""
    port = free_port()
    ports = {"HTTP": port, "GRPC": free_port(), "METRICS": free_port()}
    environment = {name: value for name, value in os.environ.items() if name != "BITAO_TOKEN"}
    environment |= {f"MLSERVER_{name}_PORT": str(number) for name, number in ports.items()}
    arguments = [str(part).replace("{port}", str(port)) for part in command]
    start = time.perf_counter()
    with (
        (folder / f"{port}.log").open("w+") as log,
        subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            while process.poll() is None and time.perf_counter() < start + 120:
                with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=30)) as connection:
                    if post(connection, path, body)[0] == 200:
                        break
                time.sleep(0.005)
            else:
                sys.exit(f"{arguments[0]} did not answer:\n{Path(log.name).read_text()[-3000:]}")
            yield Server(psutil.Process(process.pid), port, time.perf_counter() - start)
        finally:
            process.terminate()


def load_test(server: Server, path: str, body: str, folder: Path, seconds: int) -> tuple[float, float]:
    """Requests a second, and microseconds of CPU for each."""
    script = folder / "request.lua"
    script.write_text(
        f'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\nwrk.body = [==[{body}]==]'
    )
    before = server.cpu_seconds()
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", str(script), f"http://{HOST}:{server.port}{path}"]
    output = subprocess.check_output(command, text=True)
    cpu = server.cpu_seconds() - before
    counts = re.search(r"(\d+) requests in.*Requests/sec: +(\S+)", output, re.S)
    if not counts or "Non-2xx" in output:
        sys.exit(f"Requests failed:\n{output}")
    return float(counts[2]), cpu / int(counts[1]) * 1e6


def prepare_mlserver(environment: Path, folder: Path) -> None:
    if not (environment / "bin" / "mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [environment / "bin" / "pip", "install", "-q", "mlserver", "mlserver-sklearn"], check=True
        )
    for name in ("bare", "text"):
        (folder / name).mkdir()
        model = {
            "name": name,
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": "model.joblib"},
        }
        (folder / name / "model-settings.json").write_text(json.dumps(model))
        settings = {"host": HOST, "parallel_workers": 0, "debug": False}
        (folder / name / "settings.json").write_text(json.dumps(settings))
    subprocess.run([environment / "bin" / "python", "-c", PEER_MODELS], cwd=folder, check=True)


def requests_for(row: dict[str, Any]) -> dict[str, tuple[str, str]]:
    numbers = [value for value in row.values() if not isinstance(value, str)]
    matrix = {"name": "X", "datatype": "FP64", "shape": [1, len(numbers)], "data": numbers}
    as_text = {"datatype": "BYTES", "parameters": {"content_type": "str"}}
    columns = [
        {"name": name, "datatype": "FP64", "shape": [1], "data": [value]}
        | (as_text if isinstance(value, str) else {})
        for name, value in row.items()
    ]
    return {
        "v1": ("/v1/models/text:predict", json.dumps({"instances": [row]})),
        "bare": ("/v2/models/bare/infer", json.dumps({"inputs": [matrix]})),
        "text": (
            "/v2/models/text/infer",
            json.dumps({"parameters": {"content_type": "pd"}, "inputs": columns}),
        ),
    }


def soak(server: Server, file: Path, versions: list[Model], X: pd.DataFrame) -> str:
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    leaves = {model.fingerprint: model.apply(X) for model in versions}
    route, used = "/v1/models/text:predict", versions[0].used_features[0]
    bad = [(route, "{"), (route, json.dumps({used: []})), (route, "[" * 999), ("/v2/models/text/infer", "{}")]
    tallies = [Counter[str]() for _ in range(SOAK_CLIENTS)]
    memory = []

    def request(number: int) -> tuple[str, str]:
        row = number % len(rows)
        if number % 1000 == 1:
            return f"{route}?keep=age", X[row : row + 20].to_csv(index=False)
        if number % 500 == 2:
            return "/v1/models/text:explain", json.dumps(rows[row])
        return bad[number // 10 % len(bad)] if number % 10 == 0 else (route, json.dumps(rows[row]))

    def client(first: int) -> None:
        with closing(HTTPConnection(HOST, server.port, timeout=60)) as connection:
            for number in range(first, SOAK_REQUESTS, SOAK_CLIENTS):
                path, body = request(number)
                try:
                    status, reply = post(connection, path, body)
                except (OSError, HTTPException):
                    tallies[first]["lost"] += 1
                    connection.close()
                    continue
                if status != (200 if number % 10 else 400):
                    tallies[first]["500" if status >= 500 else "wrong"] += 1
                elif status == 200 and path == route:
                    answer = json.loads(reply)
                    expected = leaves[answer["fingerprint"]][number % len(rows)]
                    tallies[first]["wrong"] += int(answer["predictions"][0]["leaf"] != expected)
                if number % (SOAK_REQUESTS // 5) == 0 and number:
                    memory.append(server.megabytes())

    with ThreadPoolExecutor(SOAK_CLIENTS) as pool:
        clients = [pool.submit(client, first) for first in range(SOAK_CLIENTS)]
        for content in itertools.cycle([dumps(versions[1]), "{", dumps(versions[0])]):
            file.write_text(content)
            if not wait(clients, 1.1).not_done:
                break
        for finished in clients:
            finished.result()
    total, log = sum(tallies, Counter[str]()), (file.parent / f"{server.port}.log").read_text()
    return (
        f"{total['500']} failed, {total['lost']} lost and {total['wrong']} wrong, over "
        f"{log.count('Loaded') - 2} reloads; memory went from {memory[0]:.0f} to {server.megabytes():.0f} MB"
    )


def explaining(X: pd.DataFrame, y: Any) -> str:
    kinds = ScorecardClassifier, BivariateTreeClassifier
    models = [kind(pos_label="bad", random_state=0).fit(X, y).model_ for kind in kinds]
    rows = X.astype(object).where(X.notna(), None).sample(EXPLAINED_ROWS, random_state=0).to_dict("records")

    def milliseconds(model: Any, counterfactuals: int) -> float:
        start = time.process_time()
        for row in rows:
            model.explain(row, counterfactuals=counterfactuals)
        return (time.process_time() - start) / len(rows) * 1e3

    figures = []
    for name, counterfactuals in (("The path alone", 0), ("With three counterfactuals", 3)):
        rounds = [[milliseconds(model, counterfactuals) for model in models] for _ in range(ROUNDS)]
        card, tree = map(statistics.median, zip(*rounds, strict=True))
        figures.append([name, f"{card:.1f}", f"{tree:.1f}", f"{card / tree:.1f}"])
    return record.table(["Explaining a row of credit", "Scorecard (ms)", "Tree (ms)", "Ratio"], figures)


def measure(data: Path, mlserver: Path, folder: Path) -> str:
    X, y = protocol.load(data, "credit")
    X.assign(target=y).to_csv(folder / "credit.csv", index=False)
    text, bare, smaller = (
        BivariateTreeClassifier(alpha=0, max_leaves=leaves, random_state=0).fit(table, y).model_
        for table, leaves in ((X, 16), (X.select_dtypes("number"), 16), (X, 8))
    )
    text.save(folder / "text.json")
    bare.save(folder / "bare.json")
    prepare_mlserver(mlserver, folder)
    asks = requests_for(X.dropna().to_dict("records")[0])
    ours = [Path(sys.executable).with_name("bitao"), "serve", "text.json", "bare.json", "--port={port}"]
    peer = {name: [mlserver / "bin" / "mlserver", "start", name] for name in ("bare", "text")}

    with ExitStack() as stack:

        def start(command: list[Any], ask: str) -> Server:
            return stack.enter_context(started(command, folder, *asks[ask]))

        bitao = start(ours, "v1")
        runs = {
            "bitao, numbers": (bitao, "bare"),
            "bitao, with text": (bitao, "text"),
            "MLServer, bare tree": (start(peer["bare"], "bare"), "bare"),
            "MLServer, pipeline": (start(peer["text"], "text"), "text"),
        }
        rounds = [
            [load_test(server, *asks[ask], folder, seconds) for server, ask in runs.values()]
            for seconds in [1, *[SECONDS] * ROUNDS]
        ][1:]
        rate, cpu = (
            [statistics.median(one[run][part] for one in rounds) for run in range(len(runs))]
            for part in (0, 1)
        )
        firsts = [server.seconds_to_answer for server, _ in runs.values()]
    with started(ours, folder, *asks["v1"]) as server:
        soaked = soak(server, folder / "text.json", [text, smaller], X)

    figures = [
        [name, f"{requests:,.0f}", f"{spent:,.0f}", f"{first:.1f}"]
        for name, requests, spent, first in zip(runs, rate, cpu, firsts, strict=True)
    ]
    return "\n\n".join(
        [
            "## Serving",
            "`python benchmarks/serving.py --data DIR`. wrk sends one row of credit a request, on 16 "
            f"connections, to one worker. bitao answers {rate[0] / rate[2]:.1f} times as many as MLServer "
            f"with a bare tree, and {rate[1] / rate[3]:.0f} times with text.",
            record.table(["Server", "Requests/s", "CPU (µs)", "Start (s)"], figures),
            f"Of {SOAK_REQUESTS:,} requests, a tenth of them bad: {soaked}.",
            explaining(X, y),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of NAME.csv.gz files")
    default = Path(__file__).parent.parent / "build" / "mlserver"
    parser.add_argument("--mlserver", type=Path, default=default, help="MLServer's virtual environment")
    arguments = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk.")
    with tempfile.TemporaryDirectory() as folder:
        record.save("serving", measure(arguments.data, arguments.mlserver.absolute(), Path(folder)))


if __name__ == "__main__":
    main()
