"""What a command leaves on the disk: after a slip in a name, a failure or a signal."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bitao.atomic import replacing, write_all, write_whole
from bitao.cli.signals import ending_on_signals
from bitao.errors import BitaoError
from support.cli import bitao
from support.trees import numeric_schema, random_model

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and /dev/fd")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_model(0, 3, numeric_schema(2)).save("m.json")
    Path("t.csv").write_text("x0,x1\n1,2\n")
    Path("own").write_text("mine")
    Path("link").symlink_to("own")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "command",
    [
        "train t.csv --target x1 --init own",
        "train t.csv --target x1 --test own",
        "path t.csv --target x1 --init link",
        "train --database sqlite:///own --table t --target x1",
        "monitor m.json --database mysql://127.0.0.1:1/d?ssl_key=own --table t",
        "verify m.json --database duckdb:///own",
        "verify m.json --file own",
        "predict m.json t.csv --labels own",
        "export m.json --to c --reasons 1 --reason-codes own",
        "report m.json --stability own",
        "refit own t.csv",
        "edit m.json own --prune 1",
        "stability m.json link",
        "rules own",
    ],
)
def test_no_input_can_be_the_output(command):
    before = contents()
    assert "this command reads it" in bitao(*command.split(), "-o", "own").err
    assert contents() == before


@pytest.mark.parametrize("name", ["/dev/fd/{}", "out"])
def test_a_file_that_the_shell_opened_is_added_to(name):
    with open("own", "a") as log:
        Path("out").symlink_to(f"/dev/fd/{log.fileno()}")
        assert bitao("predict", "m.json", "t.csv", "-o", name.format(log.fileno())).code == 0
        write_whole(name.format(log.fileno()), "end")
    assert Path("own").read_text() == f"mine{bitao('predict', 'm.json', 't.csv').out}end"


def test_a_file_is_private_until_it_is_whole():
    with replacing("new") as file:
        assert os.stat(file.fileno()).st_mode & 0o777 == 0o600
    assert Path("new").stat().st_mode == Path("own").stat().st_mode


@pytest.mark.parametrize("failing", range(4))
def test_several_files_are_written_all_or_none(failing, monkeypatch):
    before, rename, calls = contents(), Path.replace, []

    def rename_or_fail(source, target):
        calls.append(target)
        if len(calls) == failing + 1:
            raise KeyboardInterrupt
        return rename(source, target)

    files = {Path("a/b/new"): b"1", Path("own"): b"2", Path("last"): b"3"}
    monkeypatch.setattr(Path, "replace", rename_or_fail)
    with pytest.raises(KeyboardInterrupt):
        write_all(files, make_folders=True)
    assert contents() == before
    write_all(files, make_folders=True)
    assert contents() == before | files | {Path("a"): False, Path("a/b"): False, Path("link"): b"2"}


def test_two_names_for_one_output_are_refused():
    with pytest.raises(BitaoError, match="one file"):
        write_all({Path("own"): b"1", Path("link"): b"2"})


@pytest.mark.parametrize("reaction", ["wraps", "swallows", "tidies"])
def test_ctrl_c_gives_130_whatever_a_library_does_with_it(reaction):
    done = []

    def work():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if reaction == "wraps":
                raise RuntimeError("Query interrupted") from None
            if reaction == "tidies":
                signal.raise_signal(signal.SIGINT)
                done.append(reaction)
                raise
        for _ in range(500):
            time.sleep(0.01)
        done.append("went on")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(SystemExit) as stop, ending_on_signals():
        work()
    signal.signal(signal.SIGINT, before)
    assert (stop.value.code, done) == (130, ["tidies"] if reaction == "tidies" else [])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGTERM"])
def test_a_signal_leaves_no_output_and_no_copy_of_the_input(name):
    number = getattr(signal, name)
    Path("t.csv").write_text("x0,x1\n" + "1,2\n" * 2_000_000)
    Path("tmp").mkdir()
    before = contents()
    code = f"import signal; signal.signal({int(number)}, signal.SIG_DFL); from bitao.cli import main; main()"
    command = [sys.executable, "-c", code, "predict", "m.json", "-", "--keep", "*", "-o", "own"]
    environment = os.environ | {"TMPDIR": str(Path("tmp").absolute())}
    with (
        open("t.csv") as rows,
        subprocess.Popen(command, stdin=rows, stderr=subprocess.PIPE, env=environment) as process,
    ):
        while process.poll() is None and not any(Path().glob(".*.tmp")):
            time.sleep(0.005)
        process.send_signal(number)
        process.send_signal(number)
        assert (process.communicate()[1], process.returncode) == (b"", 128 + number)
    assert contents() == before
