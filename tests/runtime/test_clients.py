"""Other people's clients against the real server: tritonclient, kserve and schemathesis."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from bitao.runtime.service.local import running
from support.needs import need
from support.served import LEAVES, LOANS, ROW, ROWS
from support.trees import random_model, random_scorecard

DIRECT = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    LOANS.save(folder / "loans.json")
    random_model(0, classes=None).save(folder / "prices.json")
    random_scorecard(0, 2).save(folder / "points.json")
    with running(folder) as address:
        yield address


@pytest.fixture(scope="module")
def got(url):
    python = os.environ.get("BITAO_CLIENTS_PYTHON")
    need(python, "BITAO_CLIENTS_PYTHON, the Python of an environment with kserve and tritonclient[http]")
    command = [python, Path(__file__).with_name("real_clients.py"), url, json.dumps(ROWS * 20)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=DIRECT, timeout=120).stdout
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize("name", ["triton", "kserve"])
@pytest.mark.slow
def test_v2_clients_get_answers_health_and_errors(got, name):
    expected = {
        "leaf": LEAVES * 20,
        "prediction": LOANS.predict(ROWS * 20).tolist(),
        "probabilities": LOANS.predict_proba(ROWS * 20).tolist(),
    }
    for answer in got[name]["answers"]:
        assert answer == expected
    assert all(got[name]["health"])
    assert got[name]["absent"] is False
    assert "needs the input 'debt'" in got[name]["error"]


@pytest.mark.slow
def test_triton_reads_the_metadata_and_kserve_speaks_v1(got):
    assert got["triton"]["inputs"] == LOANS.feature_names
    assert [answer["leaf"] for answer in got["kserve"]["v1"]["predictions"]] == LEAVES * 20
    assert got["kserve"]["explained"]["explanations"] == [LOANS.explain(ROW).to_dict()]


@pytest.mark.slow
def test_schemathesis_finds_no_failure_and_no_reply_outside_the_description(url, tmp_path):
    need(find_spec("schemathesis"), "schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = [f"--checks={checks}", "--phases=examples,fuzzing", "--max-examples=8", "--seed=1"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=DIRECT, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 29" in run.stdout
