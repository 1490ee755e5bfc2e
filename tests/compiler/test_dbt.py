"""The dbt export, built by real dbt on DuckDB."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from bitao import BitaoError
from bitao.compiler import to_dbt
from bitao.model.schema import Feature, Schema
from support.cli import bitao
from support.exports import AWKWARD_LEVELS, trial_of
from support.needs import need
from support.trees import random_model, random_scorecard

JINJA = ("{{ 1/0 }}", "{% endraw %}", "{# x", "{{{", "a\\", "b; c")
SCHEMA = Schema((Feature("{{ x }}"), Feature("kind", (*JINJA, *AWKWARD_LEVELS)), Feature("y")))
TREE, CARD = random_model(0, 12, SCHEMA, classes=("it's", "{{ no }}")), random_scorecard(0, schema=SCHEMA)
PROJECT = {
    "dbt_project.yml": "name: risk\nprofile: risk\nflags: {send_anonymous_usage_stats: false}",
    "profiles.yml": "risk: {target: dev, outputs: {dev: {type: duckdb, path: risk.duckdb}}}",
    "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: applications}]}]",
    "models/loans.sql": "select * from {{ source('raw', 'applications') }}",
}


@pytest.mark.slow
def test_dbt_builds_a_tree_and_a_scorecard_and_its_tests_can_fail(tmp_path, monkeypatch):
    dbt = os.environ.get("BITAO_DBT") or shutil.which("dbt")
    need(dbt, "dbt with its adapter for DuckDB, on the path or in BITAO_DBT")
    monkeypatch.chdir(tmp_path)
    TREE.save("tree.json")
    CARD.save("card.json")
    for arguments in (
        ("tree.json", "--table", "{{ ref('loans') }}", "-o", "models", "--rule", "--output-prefix", "my_"),
        (
            "card.json",
            "--table",
            "raw.applications",
            "-o",
            "models/risk/points.sql",
            "--reasons",
            2,
            "--keep",
            "KIND",
        ),
        ("card.json", "--table", "loans", "-o", "models/edited.sql"),
    ):
        assert bitao("export", *arguments, "--to", "dbt", "--keep", "id").code == 0
    edited = Path("models/edited.sql")
    edited.write_text(edited.read_text().replace(" < ", " > "))
    for name, text in PROJECT.items():
        Path(name).write_text(text)
    sample = trial_of(TREE, n_random=100).sample
    with duckdb.connect("risk.duckdb") as connection:
        connection.from_df(pd.DataFrame(sample.given | {"id": range(len(sample))})).create("applications")

    built = subprocess.run(
        [dbt, "build", "--profiles-dir", ".", "--no-use-colors"], capture_output=True, text=True
    )
    assert Path("target/run_results.json").exists(), built.stdout
    results = json.loads(Path("target/run_results.json").read_text())["results"]
    statuses = {result["unique_id"]: result["status"] for result in results}
    failed = {
        name: status for name, status in statuses.items() if status not in ("pass", "success", "skipped")
    }
    assert failed == {"unit_test.risk.edited.edited_gives_the_answers_of_the_model": "fail"}, built.stdout
    assert list(statuses.values()).count("pass") == 8
    with duckdb.connect("risk.duckdb") as connection:
        leaves, points = (
            connection.sql(f"FROM {name} ORDER BY id").df() for name in ("loans_scored", "points")
        )
    assert leaves["my_leaf"].tolist() == TREE.tree.apply(sample.encoded).tolist()
    assert leaves["my_rule"].tolist() == [TREE.rules()[leaf].text for leaf in leaves["my_leaf"]]
    assert points["points"].tolist() == CARD.total_of(CARD.apply_encoded(sample.encoded)).tolist()
    assert [
        bitao("verify", "card.json", "--file", path).code for path in ("models/risk/points.sql", edited)
    ] == [0, 1]


@pytest.mark.parametrize(("output", "mine"), [("risk.sql", "risk.yml"), (".", "data_scored.sql")])
def test_a_hand_written_file_that_was_not_named_is_kept(output, mine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CARD.save("card.json")
    Path(mine).write_text("mine")
    run = bitao("export", "card.json", "--to", "dbt", "-o", output)
    assert (run.code, f"{mine}, which bitao did not write" in run.err) == (1, True)
    assert (Path(mine).read_text(), len(os.listdir())) == ("mine", 2)
    Path(mine).unlink()
    assert [bitao("export", "card.json", "--to", "dbt", "-o", output).code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("table", "call"),
    [
        ("loans", "ref('loans')"),
        ('source("raw", "loans")', "source('raw', 'loans')"),
        ("{{ref('a','loans')}}", "ref('a', 'loans')"),
    ],
)
def test_a_table_becomes_a_call(table, call):
    assert f"FROM {{{{ {call} }}}})" in to_dbt(CARD, table=table)["loans_scored.sql"]


@pytest.mark.parametrize(
    "options",
    [{"table": "a.b.c"}, {"table": "x') }}"}, {"table": "source('a')"}, {"name": "../x"}, {"name": "data"}],
)
def test_what_dbt_cannot_name_is_refused(options):
    with pytest.raises(BitaoError, match="dbt model"):
        to_dbt(CARD, **options)
