"""Each kind of model, trained and then refitted from a file and from a database, as a user would."""

import json
import shlex
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from bitao import Scorecard, load
from bitao.model.storage.modelfile import dumps
from support.cli import bitao
from support.figures import numbers


def table(seed, n_rows=900):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(50, 12, (n_rows, 2)).round(1), columns=["debt", "km/h"])
    rows["job"], rows["years"] = rng.choice(["fixed", "none"], n_rows), rng.uniform(0.5, 2, n_rows).round(2)
    rate = np.exp((rows.debt - rows["km/h"]) / 20 + (rows.job == "none") - 1 + seed / 2)
    rows["claims"], rows["w"] = rng.poisson(rate * rows.years), rng.uniform(0, 3, n_rows).round(1)
    rows["status"] = np.where(rows.claims > 0, "bad", "good")
    rows.loc[::17, "debt"] = np.nan
    return rows


KINDS = {
    "classes": "--target status --event bad --drop claims,years --class-weight balanced --max-leaves 4",
    "values": "--target claims --task regression --drop status,years --max-leaves 4 --no-denoise",
    "counts": "--target claims --exposure years --drop status --max-leaves 4",
    "amounts": "--target claims --loss tweedie --drop status,years --max-leaves 4 --no-pair-levels",
    "times": "--target status --event bad --duration years --horizon 1 --drop claims --max-leaves 4",
    "points": "--target status --event bad --drop claims,years --scorecard --max-tests 4 --ratio debt/km/h",
    "steps": "--target claims --task regression --drop status,years --scorecard --max-tests 4",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, later = tmp_path_factory.mktemp("flags"), table(1)
    later.loc[:4, ["status", "claims"]] = None
    table(0).to_csv(folder / "old.csv", index=False)
    later.to_csv(folder / "new.csv", index=False)
    with closing(sqlite3.connect(folder / "new.db")) as connection:
        later.to_sql("loans", connection, index=False)
        later.assign(w=later.w - 0.25).to_sql("negative", connection, index=False)
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def run(line):
    done = bitao(*shlex.split(line))
    assert done.code == 0, done.err
    return done


def answers(path):
    """All of a model file but what a database cannot give: the last bits of sums, and new bins."""
    stored = json.loads(dumps(load(path)))
    stored["provenance"].pop("revision")
    flat = numbers(stored)
    return {
        key: value
        for key, value in flat.items()
        if not any(
            map(key.__contains__, ("/cuts", "bin_rows", "weighted/features", "fingerprint", "checksum"))
        )
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_refit_in_a_database_equals_one_from_a_file(kind):
    run(f"train old.csv {KINDS[kind]} --drop w --holdout 0 -o {kind}.json")
    model = load(f"{kind}.json")
    assert isinstance(model, Scorecard) == ("scorecard" in KINDS[kind])
    assert (model.statistics.survival is not None) == (kind == "times")
    assert (model.statistics.exposure is not None) == (kind in ("counts", "amounts"))
    for more in ("", "--weight w" + " --prior 0.1" * (kind in ("classes", "points"))):
        printed = [
            json.loads(run(f"refit {kind}.json {data} {more} --format json -o {name}").out)
            for data, name in (("new.csv", "a.json"), ("--database sqlite:///new.db --table loans", "b.json"))
        ]
        assert answers("b.json") == pytest.approx(answers("a.json"))
        assert printed[0]["changes"] == printed[1]["changes"]


def test_what_totals_cannot_give_and_what_a_table_may_not_hold_are_refused():
    run(f"train old.csv {KINDS['values']} --loss absolute --holdout 0 -o medians.json")
    for more, message in [("loans", "holds its median"), ("negative --weight w", "missing or negative 'w'")]:
        done = bitao(
            *shlex.split(f"refit medians.json --database sqlite:///new.db --table {more} -o no.json")
        )
        assert done.code
        assert message in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --max-tests 4", "--max-tests does not apply without --scorecard"),
        ("train --scorecard --max-leaves 4", "whose size is --max-characteristics"),
        ("train --special debt=-1", "--special does not apply without --scorecard"),
        ("train --horizon 4", "--horizon does not apply without --duration"),
        ("train --duration years --event bad --horizon 4", "--horizon of 4 is past all follow-up"),
        ("train --duration years --event bad --cutoff 0.2", "--cutoff does not apply to a survival tree"),
        ("train --ratio debt", "a slash between them"),
        ("train --ratio debt/yaers", "Did you mean 'years'"),
        ("path --scorecard", "For a scorecard, use"),
    ],
)
def test_a_flag_that_cannot_apply_says_why(line, message):
    done = bitao(*shlex.split(f"{line} old.csv --target status --drop claims -o no.json"))
    assert done.code
    assert message in " ".join(done.err.split())
