"""The manual's examples run and print what it shows, and its links lead somewhere.

A page's `python` and `sh` blocks run in order, in a folder that holds only `loans.csv` and `loans.json`.
Its Python blocks share their variables. What cannot run so goes in a `console` or `text` block.

An `output` block shows what the example before it prints on standard output, with a line of `...` for each
part that is left out. Leave out what differs between machines, such as versions and the baselines' scores.
To write the real output into these blocks, run this file with `UPDATE_MANUAL=1`.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.examples import BLOCK, RUN, SETUP, blocks, commands, examples, run_examples
from support.shown import agrees, refreshed

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "models" / "README.md"]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The examples of the released manuals. If one fails, mend the code, never the example.
RELEASED = sorted(ROOT.glob("tests/released/manual/*/*.md"))
DISTINCT = {tuple(examples(page)): page for page in [*RELEASED, *MANUAL] if examples(page)}
OUTPUT = re.compile(r"(?<=^```output\n).*?(?=^```$)", re.MULTILINE | re.DOTALL)
SHOWN = {"output", "console", "text", "json", "c", "sql", "bibtex"}


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    commands(SETUP, folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", DISTINCT.values(), ids=name)
def test_examples_print_what_is_shown(page, loans, tmp_path, monkeypatch):
    shutil.copytree(loans, tmp_path, dirs_exist_ok=True)
    if page in RELEASED and "bitao demo" not in page.read_text(encoding="utf-8"):
        # These examples need only run, and fewer rows train several times sooner.
        table = tmp_path / "loans.csv"
        table.write_text("".join(table.read_text().splitlines(keepends=True)[:600]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    outputs = run_examples(page, tmp_path)
    if os.environ.get("UPDATE_MANUAL") and page in MANUAL:
        write_outputs(page, outputs)
    for shown, real in zip(OUTPUT.findall(page.read_text(encoding="utf-8")), outputs, strict=True):
        assert agrees(shown, real), f"Shown:\n{shown}\nPrinted:\n{real}\nTo update, set UPDATE_MANUAL=1."


def write_outputs(page, outputs):
    real = iter(outputs)
    text = OUTPUT.sub(lambda shown: refreshed(shown[0], next(real)), page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("old\n", "3 leaves\nleaf 0\nleaf 1\n\nAUC 0.8\nversion 2\n"),
        ("2 leaves\n...\n", "3 leaves\n...\n"),
        ("2 leaves\nleaf 0\n\n...\n", "3 leaves\nleaf 0\nleaf 1\n\n...\n"),
        ("...\nAUC 0.7\n...\n", "...\nAUC 0.8\n...\n"),
    ],
)
def test_outdated_output_is_noticed_and_refreshed(shown, expected):
    real = "3 leaves\nleaf 0\nleaf 1\n\nAUC 0.8\nversion 2\n"
    assert not agrees(shown, real)
    assert refreshed(shown, real) == expected
    assert agrees(expected, real)


@pytest.mark.parametrize("page", MANUAL, ids=name)
def test_no_example_escapes_under_another_name(page):
    assert dict(blocks(page)).keys() <= RUN | SHOWN


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The headings' anchors, as GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src="|href=")(?!\w+:)([^)"\s]+)', re.sub("`.*?`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
