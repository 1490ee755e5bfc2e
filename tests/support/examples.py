"""Running a page's `python` and `sh` blocks in order. Its Python blocks share their variables."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import chdir, redirect_stdout

from support.cli import bitao
from support.needs import need

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUN = {"python", "sh"}
SETUP = """
bitao demo --data-only
bitao train loans.csv --target status --event bad --max-leaves 12 -o loans.json
"""


def blocks(page):
    """Each block's language and code, after enough blank lines that errors give the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    return [(one[1], "\n" * text.count("\n", 0, one.start(2)) + one[2]) for one in BLOCK.finditer(text)]


def shell(code, folder):
    need(shutil.which("bash"), "bash")
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    command = ["bash", "-euo", "pipefail", "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, input=b"", capture_output=True)
    assert done.returncode == 0, f"{code.strip()}\n{done.stderr.decode()}"
    return done.stdout.decode()


def commands(code, folder):
    """Run a block, and give what it printed.

    A block of nothing but plain commands of ours runs in this process, which saves seconds on each. Only its
    last command's output is given.
    """
    lines = code.replace("\\\n", " ").strip().splitlines()
    unquoted = re.sub(r'"[^"$`]*"|\'[^\']*\'', "", " ".join(lines))
    if re.search(r"[|&;<>$`*?(){}~]", unquoted) or not all(line.startswith("bitao ") for line in lines):
        return shell(code, folder)
    with chdir(folder):
        for line in lines:
            done = bitao(*shlex.split(line, comments=True)[1:])
            assert done.code == 0, f"{line}\n{done.err}"
    return done.out


def examples(page):
    return [(language, code.strip()) for language, code in blocks(page) if language in RUN]


def run_examples(page, folder):
    """Give, for each `output` block in order, what the example before it printed."""
    variables, outputs, printed = {"__name__": "__main__"}, [], ""
    for language, code in blocks(page):
        if language == "sh":
            printed = commands(code, folder)
        elif language == "python":
            with redirect_stdout(io.StringIO()) as stream:
                exec(compile(code, page, "exec"), variables)
            printed = stream.getvalue()
        elif language == "output":
            outputs.append("".join(f"{line.rstrip()}\n" for line in printed.splitlines()))
    return outputs
