"""The speed of the exports, each beside its peer in the same run, on one thread.

Trees have 15, 250 and 2,000 decision nodes over 20 numeric features, and a batch has 100,000 rows without
missing values. A peer's tree is scikit-learn's, fitted to that many nodes. Ours has the same shape, with a
random two-feature line at every node that divides the rows in the same proportion, so paths are equally long.
Like a trained tree it has stand-ins, and their cost is measured against the same tree without them.
Each figure is the best of several alternating runs, and each answer is checked against the reference.

- C: `model_leaves` at -O3 -march=native, against TL2cgen with the same flags and a matrix made beforehand.
- ONNX: all outputs of a regression, against skl2onnx's float32 tree.
- SQL: the sum of the leaves, planning included, against the same for the smallest tree.

Engines that are absent are left out. Needs the extras `bench` and `ci`.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import record
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor

from bitao.compiler import to_c, to_onnx, to_sql
from bitao.compiler.engines.base import SCRATCH_TABLE
from bitao.faces import Model
from bitao.model.splits import Leaf, Line, Node
from bitao.model.stand_ins import NO_STAND_INS
from bitao.model.tree import Tree

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.servers import absent, connected
from support.trees import model_of, numeric_schema

SIZES = (15, 250, 2000)
N_ROWS, N_FEATURES = 100_000, 20
ENGINES = ("duckdb", "clickhouse", "spark")
TARGETS = ("python", "c", "onnx", *ENGINES)
FLAGS = ["-O3", "-march=native"]

Matrix = NDArray[np.float64]
Times = dict[str, float]


def twin_trees(n_nodes: int, rows: Matrix) -> tuple[Model, DecisionTreeRegressor]:
    random = np.random.default_rng(n_nodes)
    peer = DecisionTreeRegressor(max_leaf_nodes=n_nodes + 1, random_state=0)
    shape = peer.fit(rows, np.tanh(rows) @ random.normal(size=N_FEATURES)).tree_
    nodes: list[Node] = []
    pending = [(0, rows)]
    while pending:
        at, here = pending.pop()
        left, right = shape.children_left[at], shape.children_right[at]
        if left < 0:
            nodes.append(Leaf())
            continue
        first, second = random.choice(N_FEATURES, 2, replace=False).tolist()
        w2 = float(f"{random.normal():.2g}")
        totals = here[:, first] + w2 * here[:, second]
        threshold = float(f"{np.quantile(totals, shape.n_node_samples[left] / shape.n_node_samples[at]):.4g}")
        x, y = np.median(here[:, [first, second]], axis=0).round(1).tolist() if len(here) else (0.0, 0.0)
        nodes.append(Line(first, second, 1.0, w2, threshold, stand_ins=(x, y)))
        pending += [(right, here[totals >= threshold]), (left, here[totals < threshold])]
    return model_of(numeric_schema(N_FEATURES), Tree(nodes), classes=None, encoded=rows), peer


def bare(model: Model) -> Model:
    nodes = [replace(node, stand_ins=NO_STAND_INS) if node.features else node for node in model.tree.nodes]
    return replace(model, trees=(Tree(nodes),))


def best_times(jobs: Mapping[str, Callable[[], Any]], repeats: int) -> Times:
    """Nanoseconds a row. Slow jobs are repeated less, but at least twice."""
    best, deadline = dict.fromkeys(jobs, np.inf), time.perf_counter() + 20
    for done in range(repeats):
        if done >= 2 and time.perf_counter() > deadline:
            break
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], (time.perf_counter() - start) / N_ROWS * 1e9)
    return best


def time_python(model: Model, rows: Matrix) -> Times:
    without = bare(model)
    return best_times({"bitao": lambda: model.apply(rows), "bare": lambda: without.apply(rows)}, 30)


def time_c(model: Model, peer: DecisionTreeRegressor, rows: Matrix) -> Times:
    import tl2cgen
    import treelite
    from sklearn.ensemble import RandomForestRegressor

    # Treelite reads only ensembles, so the peer is a forest of that one tree.
    forest = RandomForestRegressor(1, max_depth=1).fit(rows[:9], rows[:9, 0])
    forest.estimators_ = [peer]
    leaves = np.empty(N_ROWS, np.int32)

    def job(model: Model, library: Path) -> Callable[[], Any]:
        (source := library.with_suffix(".c")).write_text(to_c(model))
        subprocess.run(["gcc", *FLAGS, "-shared", "-fPIC", source, "-o", library], check=True)
        loaded = ctypes.CDLL(str(library))
        return lambda: loaded.model_leaves(rows.ctypes, ctypes.c_size_t(N_ROWS), leaves.ctypes)

    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "bare": job(bare(model), Path(folder, "bare.so")),
            "bitao": job(model, Path(folder, "ours.so")),
        }
        theirs = Path(folder, "theirs.so")
        tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", theirs, options=FLAGS, nthread=1)
        predictor, matrix = tl2cgen.Predictor(theirs, nthread=1), tl2cgen.DMatrix(rows)
    times = best_times(jobs | {"TL2cgen": lambda: predictor.predict(matrix)}, 30)
    assert (leaves == model.apply(rows)).all()
    return times


def time_onnx(model: Model, peer: DecisionTreeRegressor, rows: Matrix) -> Times:
    import onnxruntime
    import skl2onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def job(exported: Any, feeds: dict[str, Any]) -> Callable[[], Any]:
        session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
        return lambda: session.run(None, feeds)

    singles, columns = rows.astype(np.float32), dict(zip(model.feature_names, rows.T.copy(), strict=True))
    jobs = {
        "named": job(to_onnx(model), columns),
        "bare": job(to_onnx(bare(model)), columns),
        "packed": job(to_onnx(model, packed=True), {"rows": rows}),
        "skl2onnx": job(skl2onnx.to_onnx(peer, singles[:1]), {"X": singles}),
    }
    assert all((jobs[name]()[0] == model.apply(rows)).all() for name in ("named", "packed"))
    return best_times(jobs, 30)


def time_engine(engine: str, models: list[Model], rows: Matrix) -> tuple[str, list[Times]]:
    columns = dict(zip(models[0].feature_names, rows.T, strict=True))
    with connected(engine, java_options="") as database, database.holding(columns):
        if engine == "duckdb":
            database.execute("SET threads = 1")
        elif engine == "spark":
            # Otherwise the planner interprets the query over the local rows, and no task runs.
            database.execute(f"CACHE TABLE {SCRATCH_TABLE}")

        def job(model: Model) -> Callable[[], None]:
            query = f"SELECT SUM(leaf) FROM ({to_sql(model, dialect=engine, table=SCRATCH_TABLE)}) q"
            total = model.apply(rows).sum()

            def run() -> None:
                assert int(database.execute(query)[1][0][0]) == total

            return run

        queried = [*models, *map(bare, models)]
        times = list(best_times({str(at): job(model) for at, model in enumerate(queried)}, 6).values())
        pairs = zip(times, times[len(models) :], strict=False)
        return database.version, [{"bitao": own, "bare": other, "smallest": times[0]} for own, other in pairs]


def line(title: str, times: list[Times], over: str, under: str) -> list[str]:
    ours = under if under == "bitao" else over
    return [title, *(f"{each[over] / each[under]:.2f} ({each[ours]:,.0f} ns)" for each in times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", help="Unused: the rows are random.")
    parser.add_argument("--only", nargs="+", choices=TARGETS, help="Print these, saving nothing.")
    only = parser.parse_args().only
    chosen = only or TARGETS
    rows = np.random.default_rng(0).normal(size=(N_ROWS, N_FEATURES))
    twins = [twin_trees(size, rows) for size in SIZES]

    lines, costs = [], []
    if "python" in chosen:
        costs.append(line("Python", [time_python(model, rows) for model, _ in twins], "bitao", "bare"))
    if "c" in chosen:
        times = [time_c(*pair, rows) for pair in twins]
        lines.append(line("C: speed over TL2cgen", times, "TL2cgen", "bitao"))
        costs.append(line("C", times, "bitao", "bare"))
    if "onnx" in chosen:
        times = [time_onnx(*pair, rows) for pair in twins]
        lines += [
            line(f"ONNX, {form}: time over skl2onnx", times, form, "skl2onnx") for form in ("named", "packed")
        ]
        costs.append(line("ONNX, named", times, "named", "bare"))
    for engine in (engine for engine in ENGINES if engine in chosen and not absent(engine)):
        version, times = time_engine(engine, [model for model, _ in twins], rows)
        lines.append(line(f"{version}: time over 15 nodes", times, "bitao", "smallest"))
        costs.append(line(version, times, "bitao", "bare"))

    sizes = [f"{size:,} nodes" for size in SIZES]
    cost_table = record.table(["Time on whole rows, over the same tree without stand-ins", *sizes], costs)
    table = f"{record.table(['Ratio', *sizes], lines)}\n\n{cost_table}"
    method = (
        "`python benchmarks/exports.py`. One thread and 100,000 rows of 20 numbers; in brackets is "
        "bitao's time for a row. The peers' trees have the same shape, but test one feature a node. "
        "Ours have stand-ins, as trained trees do. A time over skl2onnx's above 1 is a loss."
    )
    if only:
        print(table)
    else:
        record.save("exports", f"## Exports\n\n{method}\n\n{table}")


if __name__ == "__main__":
    main()
