"""The time of a default fit and of `bitao train`, over that of another build, such as the last release.

Each timing is a process of its own, and the builds take turns.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import record
from protocol import EIGHT, options, seconds, trials

COMMANDS = (("credit",), ("adult",), ("adult", "--scorecard"))
Environment = dict[str, str]


def print_fit_times(folder: Path) -> None:
    """A first small fit loads the libraries, and is not timed."""
    from peers import fitted

    fitted(next(trials(folder, "titanic")))
    print(*(seconds(partial(fitted, next(trials(folder, name))), 2) for name in EIGHT))


def fit_times(folder: Path, environment: Environment) -> list[float]:
    command = [sys.executable, __file__, "--data", folder]
    return list(map(float, subprocess.check_output(command, env=environment).split()))


def train_time(folder: Path, name: str, flags: list[str], environment: Environment) -> float:
    """The whole command at its defaults: imports, reading, the fit, its score and the baselines."""
    with tempfile.TemporaryDirectory() as place:
        command = [sys.executable, "-c", "from bitao.cli import main; main()", "train", *flags]
        command += [f"{folder.absolute()}/{name}.csv.gz", "--target", "target", "-o", "model.json"]
        run = partial(subprocess.run, command, cwd=place, env=environment, check=True, capture_output=True)
        return seconds(run, 1)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--other", type=Path, help="a folder that holds the other build's package, bitao")
    given = parser.parse_args()
    if given.other is None:
        print_fit_times(given.data)
        return
    builds = dict(os.environ), os.environ | {"PYTHONPATH": str(given.other.absolute())}

    def row(work: str, timed: Callable[[Environment], float]) -> list[str]:
        ours, theirs = map(timed, builds)
        return [work, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]

    rows = [
        row("Default fit on the eight", lambda build: record.geometric_mean(fit_times(given.data, build)))
    ]
    for name, *flags in COMMANDS:
        work = f"`{' '.join(['bitao train', *flags])}` on {name}"
        rows.append(row(work, partial(train_time, given.data, name, flags)))
    record.save(
        "builds",
        "## Training time against the last release\n\n`python benchmarks/builds.py --data DIR --other "
        "RELEASE`, where the last is a folder that holds the release's package. Seconds on two threads. The "
        "fit is a geometric mean over the eight noisy tables. `bitao train` is the whole process, with its "
        "imports, its held-out score and its baselines.\n\n"
        + record.table(["Work", "Now", "The release", "Ratio"], rows),
    )


if __name__ == "__main__":
    main()
