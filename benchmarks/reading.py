"""Reading and scoring a CSV against pandas, and training on more rows than memory holds.

Every file is made here from a seed. Times are wall times, and in `reading` the least of three runs.

    python benchmarks/reading.py [reading] [large] [sampled] [--rows N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import record

import bitao
from bitao.data.files import read_training

BITAO = [sys.executable, "-c", "from bitao.cli import main; main()"]
# How DuckDB writes each form.
FORMS = {
    "a clean file": "",
    "`NA` for a missing value, and text in quotes": ", NULL 'NA', FORCE_QUOTE (t16, t17, t18, y)",
}


def make_table(n_rows: int, path: Path, settings: str = "", first: int = 0) -> None:
    """Twelve columns of decimals, three with blanks; four of whole numbers; three of levels; a class."""

    def lot(column: int, size: int) -> str:
        return f"hash(32 * i + {column}) % {size}"

    columns = [
        f"CASE WHEN {k > 2} OR {lot(k + 21, 20)} > 0 THEN ({lot(k, 100_000)}) / 100 END AS x{k}"
        for k in range(12)
    ]
    columns += [f"({lot(k, 10 ** (k - 11))})::INTEGER AS n{k}" for k in range(12, 16)]
    columns += [f"'level ' || {lot(k, size)} AS t{k}" for k, size in ((16, 4), (17, 12), (18, 50))]
    odds = "exp((coalesce(x0, 500) - x3) / 300 + x4 * x5 / 4e5 + (t16 = 'level 1')::INTEGER - 4)"
    duckdb.sql(
        f"COPY (SELECT * EXCLUDE u, if(u < 1e6 / (1 + 1 / {odds}), 'bad', 'good') AS y FROM (SELECT "
        f"{', '.join(columns)}, {lot(20, 10**6)} AS u FROM range({first}, {first + n_rows}) t(i))) "
        f"TO '{path}' (FORMAT {path.suffix[1:]}{settings})"
    )


def run(*command: Any) -> tuple[float, int]:
    """The seconds that a process takes, and its peak of memory in bytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def least_times(*jobs: Callable[[], object], runs: int = 3) -> list[str]:
    times = np.empty((runs, len(jobs)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[index]()
        times[turn, index] = time.perf_counter() - start
    ours, theirs = times.min(axis=0)
    return [f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}"]


def reading(folder: Path, n_rows: int) -> str:
    path, model, rows = folder / "table.csv", folder / "model.json", []
    for form, settings in reversed(FORMS.items()):
        make_table(n_rows, path, settings)
        table = read_training(path, "y")
        np.testing.assert_allclose(table.columns.by_name["x2"], pd.read_csv(path)["x2"], rtol=1e-12)
        rows.insert(
            0,
            [
                f"Read and type {form}",
                *least_times(partial(read_training, path, "y"), partial(pd.read_csv, path)),
            ],
        )
    some = np.arange(20_000)
    tree = bitao.BivariateTreeClassifier(max_leaves=16, alpha=0, denoise=False, random_state=0)
    tree.fit(table.columns.take(some), table.target[some]).model_.save(model)
    predict = partial(run, *BITAO, "predict", model, path, "-o", folder / "scored.csv")
    only_read = partial(run, sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r})")
    rows.append(["`bitao predict` with 16 leaves, process against process", *least_times(predict, only_read)])
    about = (
        f"{n_rows:,} rows of 20 columns in CSV, by `python benchmarks/reading.py reading`. pandas only reads."
    )
    return f"## Reading a file\n\n{about}\n\n" + record.table(["", "bitao", "pandas", "Ratio"], rows)


def train(path: Path, memory: str, *flags: str) -> tuple[float, int]:
    return run(
        *BITAO, "train", path, "--target", "y", "--memory", memory, "-o", path.with_suffix(".json"), *flags
    )


def large(folder: Path, n_rows: int) -> str:
    make_table(n_rows, path := folder / "table.parquet")
    start = time.perf_counter()
    duckdb.sql(f"SELECT max(COLUMNS(*)) FROM (SELECT hash(COLUMNS(*)) FROM '{path}')").fetchall()
    scan, rows = time.perf_counter() - start, []
    for name, flags in {"`train`": (), "With `--holdout 0`": ("--holdout", "0")}.items():
        seconds, peak = train(path, "2GB", *flags)
        rows.append([name, f"{seconds:.0f} s", f"{seconds / scan:.1f}", f"{peak / 1e9:.2f} GB"])
    about = (
        f"{n_rows:,} rows of 20 columns in Parquet with `--memory 2GB`, "
        "by `python benchmarks/reading.py large`. "
        f"DuckDB's scan, which hashes every value, takes {scan:.1f} s."
    )
    return f"## Larger than memory\n\n{about}\n\n" + record.table(
        ["", "Time", "In scans", "Peak memory"], rows
    )


def sampled(folder: Path, n_rows: int) -> str:
    make_table(n_rows, path := folder / "table.parquet")
    make_table(1_000_000, test := folder / "test.parquet", first=n_rows)
    rows, losses = pd.read_parquet(test), []
    for memory in ("2GB", "1TB"):
        train(path, memory, "--holdout", "0", "--max-leaves", "16", "--alpha", "0")
        model = bitao.load(path.with_suffix(".json"))
        if ("sampled_rows" in model.provenance["training"]) != (memory == "2GB"):
            raise SystemExit(
                f"{n_rows:,} rows must be too many for 2 GB, and few enough for the free memory."
            )
        losses.append(bitao.evaluate(model, rows, rows["y"]).measures["log_loss"].value)
    return (
        f"## Training on a sample\n\nOn {n_rows:,} rows, 16 leaves from a sample have "
        f"{losses[0] / losses[1]:.4f} times "
        "the test log loss of 16 from all rows, by `python benchmarks/reading.py sampled`."
    )


SECTIONS = {"reading": (reading, 1_000_000), "large": (large, 100_000_000), "sampled": (sampled, 10_000_000)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["reading", "large"], help=", ".join(SECTIONS))
    parser.add_argument("--data", help="not used: the files are synthetic")
    parser.add_argument("--rows", type=int, help="in place of each section's own number")
    arguments = parser.parse_args()
    for name in arguments.sections:
        measure, n_rows = SECTIONS[name]
        with tempfile.TemporaryDirectory() as folder:
            record.save(name, measure(Path(folder), arguments.rows or n_rows))


if __name__ == "__main__":
    main()
