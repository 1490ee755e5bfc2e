"""Help, version, completion, and how a run ends."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import typer

import bitao as package
from bitao.cli.app import build_app
from support.cli import bitao
from support.trees import numeric_schema, random_model

COMMANDS = typer.main.get_command(build_app()).commands
RUN = [sys.executable, "-c", "from bitao.cli import main; main()"]


def test_help_loads_nothing_heavy():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from bitao.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    assert "Commands:" in done.stdout
    assert not {"numpy", "sklearn", "onnx", "numba", "duckdb", "flask", "rich"} & set(done.stdout.split())


def test_a_command_loads_no_other():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from bitao.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "predict", "-h"], capture_output=True, text=True)
    assert re.findall(r"bitao\.cli\.commands\.(\w+)", done.stdout) == ["predict"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_that_uses_real_flags(name):
    shown = bitao(name, "--help").out
    examples = shown.partition("Example")[2].partition("\n\n")[0].replace("\\\n", " ").splitlines()
    own = [shlex.split(line) for line in examples if line.strip().startswith(f"bitao {name}")]
    flags = {flag for one in COMMANDS[name].params for flag in (*one.opts, *one.secondary_opts)}
    assert own
    assert {word for words in own for word in words if word.startswith("--")} <= flags


@pytest.mark.parametrize("name", ["train", "path"])
def test_flags_are_listed_under_headings_and_the_papers_come_last(name):
    _, *parts = re.split(r"^(\w.*):\n", bitao(name, "--help").out, flags=re.MULTILINE)
    listed = {
        heading: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }
    flags = [one.opts[0] for one in COMMANDS[name].params if one.param_type_name == "option"]
    assert sorted(flag for some in listed.values() for flag in some) == sorted([*flags, "--help"])
    assert max(map(len, listed.values())) <= 12
    assert list(listed)[-1] == "To reproduce the paper"
    assert {"--search", "--n-orientations", "--softmax-weights"} <= set(listed["To reproduce the paper"])


def test_version():
    assert bitao("--version").out == f"bitao {package.__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("bitao pr", "predict"),
        ("bitao train --max-l", "--max-leaves"),
        ("bitao rules --format m", "markdown"),
    ],
)
def test_shell_completion(typed, offered, monkeypatch):
    monkeypatch.setenv("_BITAO_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split()) - 1))
    assert bitao().out.split() == [offered]


def test_a_mistake_is_one_message_that_cannot_steer_the_terminal(tmp_path):
    run = bitao("rules", tmp_path / "[red]\x1b[2J.json")
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1)
    assert "[red]\\x1b[2J.json" in run.err


@pytest.fixture
def scoring(tmp_path):
    random_model(0, 3, numeric_schema(2), classes=("élevé", "低")).save(tmp_path / "m.json")
    (tmp_path / "t.csv").write_text("x0,x1\n" + "1,2\n" * 50_000)
    return [*RUN, "predict", tmp_path / "m.json", tmp_path / "t.csv"]


def test_a_reader_that_leaves_early_is_no_error_and_output_is_utf8_in_any_locale(scoring):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with subprocess.Popen(scoring, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=ascii_only) as process:
        assert process.stdout.readline().decode() == "leaf,prediction,p_élevé,p_低\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_is_a_message(scoring, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with open("/dev/full", "w") as full:
        done = subprocess.run(scoring, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: No space left on device.\n")
